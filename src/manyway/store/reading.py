"""Opening a model. Nothing in the file is run, and no path in it is followed."""

import json
import sqlite3
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from manyway.arrays import Floats
from manyway.errors import ManywayError, ModelFileError, first_line
from manyway.heads.confidence import Confidence, Shortcut
from manyway.heads.source import View
from manyway.heads.state import Branch, Projection, ScoringState, Term
from manyway.learners.spec import Learner, LearnerSpec
from manyway.store.connection import connect, is_model
from manyway.store.contents import Contents, Enrolled, Findings, Picture, Recipe
from manyway.store.locking import locked
from manyway.store.schema import FORMAT, METHOD, TABLES, unsealed
from manyway.store.shelf import Key, Shelf


@dataclass(frozen=True)
class Version:
    """``lineage`` lasts as long as a fitted model does; each change has a revision."""

    lineage: str
    revision: str


class Reader:
    """A model file held open, so that it outlives being replaced or deleted.

    Changes made in place only ever add to the shelf, so what was there stays readable.
    """

    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise ModelFileError(f"{path}: no such file.")
        if not (path.is_file() and is_model(path)):
            raise ModelFileError(
                f"{path}: not a manyway model. `manyway fit` makes one."
            )
        self._name, self.path = path, path.resolve()
        with self._blaming():
            self._database = connect(self.path, "ro")
        weakref.finalize(self, self._database.close)
        self._reading(self._check_format)

    def version(self) -> Version:
        return self._reading(lambda: Version(**_read_facts(self._database, "version")))

    def contents(self) -> tuple[Contents, Version]:
        def read() -> tuple[Contents, Version]:
            self._database.execute("BEGIN")
            try:
                contents = _read_contents(self._database, Shelf(self))
                return contents, Version(**_read_facts(self._database, "version"))
            finally:
                self._database.rollback()

        return self._reading(read)

    def get(self, key: Key, /) -> bytes | None:
        return self._reading(lambda: read_shelf(self._database, key))

    def _check_format(self) -> None:
        (version,) = self._database.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise ModelFileError(
                f"{self._name}: has format {version}, but this manyway reads up to "
                f"{FORMAT}. Upgrade manyway."
            )
        # A view or a trigger would be a stranger's code.
        found = self._database.execute("SELECT sql FROM sqlite_master WHERE sql > ''")
        if {sql for (sql,) in found} != set(TABLES):
            raise ValueError("its tables are not a model's")

    def _reading[T](self, read: Callable[[], T]) -> T:
        with self._blaming():
            try:
                return read()
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_READONLY_ROLLBACK:
                    raise
            try:
                with locked(self.path):
                    return read()
            except (OSError, sqlite3.OperationalError) as error:
                raise ModelFileError(
                    f"{self._name}: a change to it was cut short, and cannot be undone "
                    f"({first_line(error)}). Open it once with leave to write there."
                ) from error

    @contextmanager
    def _blaming(self) -> Iterator[None]:
        try:
            yield
        except ManywayError:
            raise
        except (
            *(sqlite3.Error, ArithmeticError, AttributeError, LookupError),
            *(MemoryError, RecursionError, TypeError, ValueError),
        ) as error:
            raise ModelFileError(
                f"{self._name}: the model is damaged ({first_line(error)}). Restore a "
                "copy, or fit it again."
            ) from error


def read_model(path: Path) -> Contents:
    return Reader(path).contents()[0]


def read_shelf(database: sqlite3.Connection, key: Key) -> bytes | None:
    query = "SELECT * FROM shelf WHERE digest = ? AND kind = ?"
    rows = database.execute(query, key).fetchall()
    return unsealed(rows[0])[2] if rows else None


def _rows(database: sqlite3.Connection, source: str, *values: Any) -> Iterator[Any]:
    return map(unsealed, database.execute(f"SELECT * FROM {source}", values))


def _read_facts(database: sqlite3.Connection, name: str) -> Any:
    ((_, value),) = _rows(database, "facts WHERE name = ?", name)
    return json.loads(value)


def _read_contents(database: sqlite3.Connection, shelf: Shelf) -> Contents:
    layout = _read_facts(database, "layout")
    rows = [
        (json.loads(label), json.loads(details), means)
        for label, details, means in _rows(database, "classes")
    ]
    labels, details, means = zip(*sorted(rows, key=lambda row: row[0]), strict=True)
    settings = list(_rows(database, "terms ORDER BY id"))
    if (len(labels), len(settings)) != (layout["classes"], layout["terms"]):
        raise LookupError("a part is missing")
    terms = _build_terms([row for row in settings if row[1] is None], means, 0)
    start = sum(term.view.width for term in terms)
    branches = []
    branch_of = np.array([each["branch"] for each in details], float)
    for index, weight in enumerate(layout["root_weights"]):
        members = np.flatnonzero(branch_of == index)
        own = [row for row in settings if row[1] == index]
        branch_terms = _build_terms(own, [means[at] for at in members], start)
        branches.append(Branch(classes=members, terms=branch_terms, root_weight=weight))
    state = ScoringState(
        terms=terms,
        gain=np.array([each["gain"] for each in details], np.float32),
        bias=np.array([each["bias"] for each in details], np.float32),
        branches=tuple(branches),
        confidence=Confidence(**_read_facts(database, "confidence")),
        shortcut=Shortcut(**layout["shortcut"]) if layout.get("shortcut") else None,
    )
    learners = _read_learners(database)
    if not state.terms or state.learners - {each.spec.name for each in learners}:
        raise LookupError("a learner is missing")
    return Contents(
        recipe=Recipe(**_read_facts(database, "recipe")),
        classes=dict(zip(labels, map(_enrolled, details), strict=True)),
        label_type=layout["label_type"],
        learners=learners,
        state=state,
        findings=Findings(**_read_facts(database, "findings")),
        shelf=shelf,
        assets=_read_assets(database, METHOD),
    )


def _enrolled(details: dict[str, Any]) -> Enrolled:
    pictures, field = (
        tuple([Picture(bytes.fromhex(digest), path) for digest, path in details[role]])
        for role in ("pictures", "field")
    )
    return Enrolled(tuple(details["place"]), pictures, field)


def _read_learners(database: sqlite3.Connection) -> list[Learner]:
    return [
        Learner(LearnerSpec.from_json(json.dumps(spec)), _read_assets(database, index))
        for index, spec in enumerate(_read_facts(database, "learners"))
    ]


def _read_assets(database: sqlite3.Connection, owner: int) -> dict[str, bytes]:
    assets: dict[str, bytes] = defaultdict(bytes)
    query = "assets WHERE learner = ? ORDER BY name, piece"
    for _, name, _, content in _rows(database, query, owner):
        assets[name] += content
    return dict(assets)


def _build_terms(
    rows: Sequence[Any], means: Sequence[bytes], start: int
) -> tuple[Term, ...]:
    """Terms whose means lie side by side in each class's, from column ``start``."""
    terms = []
    for _, _, text, centre, basis, stretch in rows:
        settings = json.loads(text)
        parts = tuple((first, last) for first, last in settings["parts"])
        view = View(learner=settings["learner"], name=settings["view"], parts=parts)
        rank, span = len(stretch) // 4, slice(2 * start, 2 * (start + view.width))
        term = Term(
            view=view,
            projection=Projection(
                centre=_array(centre, view.width),
                basis=_array(basis, view.width, rank),
                stretch=_array(stretch, rank),
                normalises=settings.get("normalises", True),
            ),
            means=np.frombuffer(b"".join(each[span] for each in means), "<f2")
            .reshape(len(means), view.width)
            .astype(np.float32),
            weight=float(settings["weight"]),
            balanced=settings["balanced"],
            shrinkage=float(settings["shrinkage"]),
            blend=tuple(map(float, settings.get("blend", ()))),
        )
        terms.append(term)
        start += view.width
    return tuple(terms)


def _array(blob: bytes, *shape: int) -> Floats:
    return np.frombuffer(blob, "<f4").reshape(shape)
