"""The support pictures that a new picture most resembles."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from manyway.arrays import Floats, blocks, top_columns, unit
from manyway.fitting.shelved import ShelfSource
from manyway.heads.state import weighted_sum
from manyway.store.contents import Contents


@dataclass(frozen=True, slots=True, kw_only=True)
class Evidence:
    """A support picture; ``similarity`` is its cosine under the model's metrics."""

    id: str
    path: str | None
    label: Any
    similarity: float


def nearest_support(
    contents: Contents,
    features: Mapping[str, Floats],
    probabilities: Floats,
    count: int,
) -> list[tuple[Evidence, ...]]:
    """For each picture, the nearest ``count`` among those of its likeliest classes."""
    if not count:
        return [()] * len(probabilities)
    likeliest = top_columns(probabilities, max(count, 3))
    classes = np.unique(likeliest)
    pictures = [one for at in classes for one in contents.enrolled[at].pictures]
    owners = np.repeat(classes, [len(contents.enrolled[at].pictures) for at in classes])
    source, rows = ShelfSource(contents.shelf, pictures), np.arange(len(pictures))
    terms = [term for term in contents.state.terms if term.weight]
    queries = [
        unit(term.project(term.view.take(features[term.view.learner])))
        for term in terms
    ]
    similarities = np.empty((len(likeliest), len(pictures)), np.float32)
    for block in blocks(len(pictures)):
        parts = (
            query @ unit(term.project(source.read(term.view, rows[block]))).T
            for term, query in zip(terms, queries, strict=True)
        )
        similarities[:, block] = weighted_sum(terms, parts)
    similarities /= sum(term.weight for term in terms)
    found = []
    for own, row in zip(likeliest, similarities, strict=True):
        candidates = np.flatnonzero(np.isin(owners, own))
        nearest = candidates[top_columns(row[None, candidates], count)[0]]
        found.append(
            tuple(
                Evidence(
                    id=pictures[at].id,
                    path=pictures[at].path,
                    label=contents.labels.item(owners[at]),
                    similarity=float(row[at]),
                )
                for at in nearest
            )
        )
    return found
