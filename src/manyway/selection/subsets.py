"""Finding the non-empty subset with the lowest cost."""

from collections.abc import Callable
from functools import cache
from itertools import combinations

Subset = tuple[int, ...]


def best_subset(
    count: int, cost: Callable[[Subset], float], *, exact_up_to: int = 12
) -> Subset:
    """Minimise ``cost`` over subsets of ``range(count)``; ties go to the smaller.

    Up to ``exact_up_to`` items, every subset is tried. Beyond that, start from the
    best single item and make the best addition, removal or swap until none helps.
    """
    items = range(count)

    @cache
    def rank(subset: Subset) -> tuple[float, int, Subset]:
        return cost(subset), len(subset), subset

    if count <= exact_up_to:
        subsets = (each for size in items for each in combinations(items, size + 1))
        return min(subsets, key=rank)
    best = min(combinations(items, 1), key=rank)
    while True:
        inside = set(best)
        moves = [inside ^ {item} for item in items]
        moves += [inside ^ {old, new} for old in best for new in set(items) - inside]
        neighbour = min((tuple(sorted(move)) for move in moves if move), key=rank)
        if rank(neighbour) >= rank(best):
            return best
        best = neighbour
