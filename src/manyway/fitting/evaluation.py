"""Scoring a model's answers against the truth."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from manyway.arrays import Floats, Ints, blocks
from manyway.errors import ManywayError, some_of, warn
from manyway.fitting.answers import Answerer, Identification, Question
from manyway.fitting.enrolment import Enrolment
from manyway.fitting.labels import Names, label_list
from manyway.fitting.model import Model
from manyway.fitting.outcomes import Outcomes, calibration_error
from manyway.fitting.shelved import task_of
from manyway.heads.likeness import Likeness
from manyway.images.pictures import Source, describe
from manyway.images.thumbnails import same_pixels
from manyway.store.contents import Contents, Picture


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """Rates are fractions, and None where no picture bears on them.

    Those down to ``shortlist_size`` are of the pictures of enrolled classes.
    """

    accuracy: float | None
    top5: float | None
    ece: float | None
    known: float | None
    shortlist_coverage: float | None
    shortlist_size: float | None
    # Of pictures whose label the model lacks.
    unknowns_rejected: float | None
    unknown_auroc: float | None
    # Of all pictures: right and called known, or unknown and called so.
    open_accuracy: float
    classes: int
    images: int
    unknown_images: int
    in_support: int
    unreadable: int
    outcomes: Outcomes = field(repr=False, compare=False)

    def as_dict(self) -> dict[str, Any]:
        return {f.name: getattr(self, f.name) for f in fields(self) if f.repr}


def evaluate(
    model: Model, sources: Sequence[Source], labels: Any, question: Question
) -> Evaluation:
    contents, given = model.settled(), label_list(labels, len(sources))
    if not sources:
        raise ManywayError("no pictures to score.")
    names, index = Names(contents), {k: at for at, k in enumerate(contents.classes)}
    number = {name: index.get(names.find(name), -1) for name in set(given)}  # type: ignore[arg-type]
    if lacking := sorted(name for name in number if number[name] < 0):
        warn(
            f"scored as unknowns, since the model lacks them: {some_of(lacking)}. Its "
            f"own classes are named like {contents.labels.item(0)!r}."
        )
    queries = Enrolment(sources, contents.kept, model.extractor, "Classifying")
    queries.report_faults()
    rows = np.setdiff1d(np.arange(len(sources)), list(queries.errors)).astype(np.intp)
    truth = np.array([number[given[row]] for row in rows])
    columns = [
        (
            index[answer.label],
            answer.probability,
            answer.known,
            answer.familiarity,
            label in [index[each] for each, _ in answer.top],
            label in [index[each] for each in answer.shortlist],
            len(answer.shortlist),
        )
        for label, answer in zip(
            truth.tolist(), _answers(contents, queries, rows, question), strict=True
        )
    ]
    guess, confidence, known, familiarity, near, listed, size = np.array(columns).T
    enrolled = truth >= 0
    outcomes = Outcomes(
        contents=contents,
        pictures=[queries.picture(row) for row in rows[enrolled]],
        shelf=queries.shelf + contents.shelf,
        truth=truth[enrolled],
        guess=guess[enrolled].astype(np.intp),
        confidence=confidence[enrolled],
    )
    repeats = _in_support(outcomes)
    if seen := [row for row in rows.tolist() if queries.digests[row] in repeats]:
        listing = some_of([describe(sources[row], row) for row in seen])
        warn(
            f"{len(seen):,} of these pictures are also in the support, or nearly so, "
            f"which flatters the figures: {listing}."
        )
    ece = (
        calibration_error(outcomes.confidence, outcomes.right)
        if any(enrolled)
        else None
    )
    return Evaluation(
        accuracy=_mean(outcomes.right),
        top5=_mean(near[enrolled]),
        ece=ece,
        known=_mean(known[enrolled]),
        shortlist_coverage=_mean(listed[enrolled]),
        shortlist_size=_mean(size[enrolled]),
        unknowns_rejected=_mean(1 - known[~enrolled]),
        unknown_auroc=_auroc(familiarity[enrolled], familiarity[~enrolled]),
        open_accuracy=float(
            np.where(enrolled, known * (guess == truth), 1 - known).mean()
        ),
        classes=len(set(outcomes.truth.tolist())),
        images=len(rows),
        unknown_images=int(np.sum(~enrolled)),
        in_support=len(seen),
        unreadable=len(queries.errors),
        outcomes=outcomes,
    )


def _answers(
    contents: Contents, queries: Enrolment, rows: Ints, question: Question
) -> Iterator[Identification]:
    answerer = Answerer(contents, question)
    for block in blocks(len(rows), 256):
        features = queries.features(rows[block])
        yield from answerer.answer(features, [None] * len(rows[block]))


def _in_support(outcomes: Outcomes) -> set[bytes]:
    """The digests of the support, and of queries that copy one of their class's."""
    contents = outcomes.contents
    digests = contents.support_digests
    classes: dict[int, list[Picture]] = {}
    for label, picture in zip(outcomes.truth.tolist(), outcomes.pictures, strict=True):
        classes.setdefault(label, [*contents.enrolled[label].pictures]).append(picture)
    if len(classes) < 2:
        return digests
    pictures = [picture for each in classes.values() for picture in each]
    task = task_of(list(classes.values()), outcomes.shelf, contents.kept)
    return digests | {
        pictures[second].digest
        for first, second, _ in Likeness.of(task).pairs_within_classes()
        if pictures[first].digest in digests
        and same_pixels(*(outcomes.thumbnail(pictures[at]) for at in (first, second)))
    }


def _mean(values: ArrayLike) -> float | None:
    return float(np.mean(values)) if np.size(values) else None  # type: ignore[arg-type]


def _auroc(enrolled: Floats, strangers: Floats) -> float | None:
    """The chance that an enrolled picture seems more familiar than a stranger."""
    if not (len(enrolled) and len(strangers)):
        return None
    ordered = np.sort(strangers)
    beaten = ordered.searchsorted(enrolled, "left") + ordered.searchsorted(
        enrolled, "right"
    )
    return float(beaten.mean() / 2 / len(strangers))
