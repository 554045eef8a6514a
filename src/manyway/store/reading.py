"""Opening a model. Nothing in the file is run, and no path in it is followed."""

import json
import sqlite3
import weakref
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from manyway.arrays import Floats
from manyway.errors import ManywayError, ModelFileError, first_line
from manyway.heads.source import View
from manyway.heads.state import Branch, Projection, ScoringState, Term
from manyway.learners.spec import Learner, LearnerSpec
from manyway.store.contents import Contents, Findings, Support, SupportPicture
from manyway.store.schema import FORMAT, is_model


class _StoredSupport(Support):
    """Holds the file open, so that it survives being replaced or deleted."""

    def __init__(self, database: sqlite3.Connection, path: Path) -> None:
        self._database, self._path = database, path
        weakref.finalize(self, database.close)

    def __iter__(self) -> Iterator[SupportPicture]:
        with _blaming(self._path):
            for index, label, path, digest, thumbnail in self._database.execute(
                "SELECT id, class, path, digest, thumbnail FROM pictures ORDER BY id"
            ):
                rows = self._database.execute(
                    "SELECT row FROM features WHERE picture = ? ORDER BY learner",
                    (index,),
                )
                features = [np.frombuffer(row, "<f2") for (row,) in rows]
                yield SupportPicture(label, path, digest, thumbnail, features)


def read_model(path: Path) -> Contents:
    if not path.exists():
        raise ModelFileError(f"{path}: no such file.")
    if not (path.is_file() and is_model(path)):
        raise ModelFileError(f"{path}: not a manyway model. `manyway fit` makes one.")
    with _blaming(path):
        database = sqlite3.connect(
            f"{path.resolve().as_uri()}?mode=ro", uri=True, check_same_thread=False
        )
        support = _StoredSupport(database, path)
        database.execute("PRAGMA trusted_schema = OFF")
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise ModelFileError(
                f"{path}: has format {version}, but this manyway reads up to {FORMAT}. "
                "Upgrade manyway."
            )
        return _read_contents(database, support)


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except ManywayError:
        raise
    except (sqlite3.Error, LookupError, TypeError, ValueError) as error:
        raise ModelFileError(
            f"{path}: the model is damaged ({first_line(error)}). Restore a copy, or "
            "fit it again."
        ) from error


def _read_contents(database: sqlite3.Connection, support: Support) -> Contents:
    facts = {
        name: json.loads(value)
        for name, value in database.execute("SELECT name, value FROM facts")
    }
    labels, taxonomy, gain, bias, branch_of, shots = zip(
        *database.execute(
            "SELECT label, taxonomy, gain, bias, coalesce(branch, -1), "
            "(SELECT count(*) FROM pictures WHERE class = classes.id) "
            "FROM classes ORDER BY id"
        ),
        strict=True,
    )
    branches = []
    for index, weight in database.execute(
        "SELECT id, root_weight FROM branches ORDER BY id"
    ):
        classes = np.flatnonzero(np.equal(branch_of, index))
        terms = _read_terms(database, index, len(classes))
        branches.append(Branch(classes=classes, terms=terms, root_weight=weight))
    state = ScoringState(
        terms=_read_terms(database, None, len(labels)),
        gain=np.array(gain, np.float32),
        bias=np.array(bias, np.float32),
        branches=tuple(branches),
        temperature=float(facts["temperature"]),
        threshold=float(facts["threshold"]),
    )
    learners = _read_learners(database)
    if not state.terms or state.learners - {each.spec.name for each in learners}:
        raise LookupError("a learner is missing")
    return Contents(
        method=facts["method"],
        labels=np.array(list(map(json.loads, labels)), facts["label_type"]),
        shots=shots,
        taxonomy=list(map(json.loads, taxonomy)),
        learners=learners,
        state=state,
        findings=Findings(**facts["findings"]),
        support=support,
    )


def _read_learners(database: sqlite3.Connection) -> list[Learner]:
    learners = []
    for index, spec in database.execute("SELECT id, spec FROM learners ORDER BY id"):
        assets: dict[str, bytes] = defaultdict(bytes)
        for name, content in database.execute(
            "SELECT name, content FROM assets WHERE learner = ? ORDER BY name, piece",
            (index,),
        ):
            assets[name] += content
        learners.append(Learner(LearnerSpec.from_json(spec), dict(assets)))
    return learners


def _read_terms(
    database: sqlite3.Connection, branch: int | None, classes: int
) -> tuple[Term, ...]:
    terms = []
    for index, text, centre, basis, stretch in database.execute(
        "SELECT id, settings, centre, basis, stretch FROM terms WHERE branch IS ? "
        "ORDER BY id",
        (branch,),
    ):
        settings = json.loads(text)
        parts = tuple((start, stop) for start, stop in settings["parts"])
        view = View(learner=settings["learner"], name=settings["view"], parts=parts)
        rank = len(stretch) // 4
        means = database.execute(
            "SELECT mean FROM means WHERE term = ? ORDER BY class", (index,)
        )
        term = Term(
            view=view,
            projection=Projection(
                centre=_array(centre, view.width),
                basis=_array(basis, view.width, rank),
                stretch=_array(stretch, rank),
            ),
            means=np.frombuffer(b"".join(mean for (mean,) in means), "<f2")
            .reshape(classes, view.width)
            .astype(np.float32),
            weight=float(settings["weight"]),
            balanced=settings["balanced"],
            shrinkage=settings["shrinkage"],
        )
        terms.append(term)
    return tuple(terms)


def _array(blob: bytes, *shape: int) -> Floats:
    return np.frombuffer(blob, "<f4").reshape(shape)
