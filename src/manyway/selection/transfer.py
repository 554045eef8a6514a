"""AS3's choice of learners: Eq. 3 to 6 of "The More, The Better?"."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from manyway.arrays import Floats, Ints
from manyway.selection.subsets import Subset, best_subset


@dataclass(frozen=True)
class Transfer:
    """How well each learner serves a task's support."""

    costs: Floats  # d: (learners, pictures)
    losses: Floats  # λ: (learners,)
    divergences: Floats  # μ: (learners, learners)

    @classmethod
    def measure(cls, batches: Iterable[tuple[Floats, Ints]]) -> Transfer:
        """From logits (learners, pictures, classes) and labels, a batch at a time."""
        costs, losses, products = [], [], []
        for logits, labels in batches:
            logs = logits - logits.max(axis=2, keepdims=True)
            chances = np.exp(logs)
            totals = chances.sum(axis=2, keepdims=True)
            chances /= totals
            logs -= np.log(totals)
            own = logs[:, np.arange(len(labels)), labels]
            costs.append(np.where(logits.argmax(axis=2) == labels, 1 - np.exp(own), 1))
            losses.append(-own.sum(axis=1, dtype=float))
            flat = len(logits), -1
            products.append(chances.reshape(flat) @ logs.reshape(flat).T)
        cross = np.sum(products, axis=0, dtype=float)
        one_way = np.diag(cross)[:, None] - cross
        every = np.concatenate(costs, axis=1)
        divergences = (one_way + one_way.T) / (2 * every.shape[1])
        return cls(every, np.sum(losses, axis=0), divergences)

    def objective(self, subset: Subset, price: float) -> float:
        """J, with ``price`` as alpha."""
        kept = np.array(subset)
        pairs = self.divergences[kept][:, kept].sum() / 2
        served = self.costs[kept].min(axis=0).sum()
        return float(served + price * (self.losses[kept].sum() + pairs))

    def best(self, price: float) -> Subset:
        return best_subset(len(self.costs), lambda each: self.objective(each, price))
