"""What the page shows of classes. Pictures are bounded, however large the model."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from manyway.fitting.outcomes import Confusion, Outcomes
from manyway.heads.branches import clustered
from manyway.store.contents import Contents, Label, Picture

_EXAMPLES = 4
_MOST_THUMBNAILS = 1000


@dataclass(frozen=True)
class Side:
    """One class of a confused pair: its support, and what was taken for the other."""

    label: Label
    support: tuple[Picture, ...]
    mistaken: list[Picture]


def sides(outcomes: Outcomes, pair: Confusion) -> list[Side]:
    contents = outcomes.contents
    indices = np.searchsorted(
        contents.labels, np.array(pair.labels, contents.label_type)
    )
    found = []
    for label, own, other in zip(pair.labels, indices, indices[::-1], strict=True):
        wrong = np.flatnonzero((outcomes.truth == own) & (outcomes.guess == other))
        mistaken = [outcomes.pictures[at] for at in wrong[:_EXAMPLES]]
        found.append(
            Side(label, contents.classes[label].pictures[:_EXAMPLES], mistaken)
        )
    return found


def class_rows(outcomes: Outcomes) -> list[dict[str, Any]]:
    """Worst first; the first rows have a ``picture``."""
    contents, count = outcomes.contents, len(outcomes.contents.classes)
    tested = np.bincount(outcomes.truth, minlength=count)
    right = np.bincount(outcomes.truth[outcomes.right], minlength=count)
    rivals: dict[int, Counter[int]] = defaultdict(Counter)
    for truth, guess in np.column_stack([outcomes.truth, outcomes.guess])[
        ~outcomes.right
    ]:
        rivals[truth][guess] += 1
    places = _places(contents)
    accuracy = np.where(tested, right / np.maximum(tested, 1), 2)
    return [
        {
            "label": str(contents.labels.item(at)),
            "place": places[at],
            "pictures": len(contents.enrolled[at].pictures),
            "tested": int(tested[at]),
            "right": int(right[at]),
            "rival": str(contents.labels.item(rivals[at].most_common()[0][0]))
            if at in rivals
            else "",
            "picture": contents.enrolled[at].pictures[0]
            if rank < _MOST_THUMBNAILS
            else None,
        }
        for rank, at in enumerate(np.argsort(accuracy, kind="stable").tolist())
    ]


def has_folders(contents: Contents) -> bool:
    return any(each.place for each in contents.enrolled)


def _places(contents: Contents) -> list[Any]:
    """The folders above each class, or else the numbers of its clusters."""
    if has_folders(contents):
        return [each.place for each in contents.enrolled]
    means = max(contents.state.terms, key=lambda term: term.weight).means
    levels = clustered(means, np.random.default_rng(0))
    return np.reshape(levels[::-1], (len(levels), len(means))).T.tolist()
