"""Saving a model, so that the file is wholly the old one or wholly the new."""

import json
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import numpy as np

from manyway.arrays import Floats, blocks
from manyway.errors import ModelFileError
from manyway.files import check_writable, replacing
from manyway.heads.state import Term
from manyway.learners.spec import Learner
from manyway.store.contents import Contents, SupportPicture
from manyway.store.schema import SCHEMA, is_model

# SQLite refuses values past a gigabyte, which large backbones exceed.
_PIECE_BYTES = 2**27


def check_destination(path: Path) -> None:
    check_writable(path)
    if path.exists() and path.stat().st_size and not is_model(path):
        raise ModelFileError(
            f"{path}: exists and is not a manyway model. Choose another name."
        )


def write_model(contents: Contents, path: Path) -> None:
    check_destination(path)
    try:
        with replacing(path) as draft, closing(sqlite3.connect(draft)) as database:
            # The draft is renamed whole or thrown away, so it needs no journal.
            database.executescript(
                "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;" + SCHEMA
            )
            with database:
                _write_facts(database, contents)
                _write_learners(database, contents.learners)
                _write_scoring(database, contents)
                _write_support(database, contents.support)
    except sqlite3.Error as error:
        raise ModelFileError(f"{path}: could not be saved ({error}).") from error


def _write_facts(database: sqlite3.Connection, contents: Contents) -> None:
    facts = {
        "method": contents.method,
        "label_type": contents.labels.dtype.str,
        "temperature": contents.state.temperature,
        "threshold": contents.state.threshold,
        "findings": asdict(contents.findings),
    }
    database.executemany(
        "INSERT INTO facts VALUES (?, ?)",
        [(name, json.dumps(value)) for name, value in facts.items()],
    )


def _write_learners(database: sqlite3.Connection, learners: Sequence[Learner]) -> None:
    for index, learner in enumerate(learners):
        database.execute(
            "INSERT INTO learners VALUES (?, ?)", (index, learner.spec.to_json())
        )
        for name, content in learner.assets.items():
            for piece, block in enumerate(blocks(len(content), _PIECE_BYTES)):
                database.execute(
                    "INSERT INTO assets VALUES (?, ?, ?, ?)",
                    (index, name, piece, memoryview(content)[block]),
                )


def _write_scoring(database: sqlite3.Connection, contents: Contents) -> None:
    state = contents.state
    for term in state.terms:
        _write_term(database, term, None, range(len(contents.labels)))
    branch_of: dict[int, int] = {}
    for index, branch in enumerate(state.branches):
        database.execute(
            "INSERT INTO branches VALUES (?, ?)", (index, branch.root_weight)
        )
        branch_of |= dict.fromkeys(branch.classes.tolist(), index)
        for term in branch.terms:
            _write_term(database, term, index, branch.classes.tolist())
    database.executemany(
        "INSERT INTO classes VALUES (?, ?, ?, ?, ?, ?)",
        (
            (
                index,
                json.dumps(label),
                json.dumps(contents.taxonomy[index]),
                float(state.gain[index]),
                float(state.bias[index]),
                branch_of.get(index),
            )
            for index, label in enumerate(contents.labels.tolist())
        ),
    )


def _write_term(
    database: sqlite3.Connection, term: Term, branch: int | None, classes: Iterable[int]
) -> None:
    settings = {
        "learner": term.view.learner,
        "view": term.view.name,
        "parts": term.view.parts,
        "weight": term.weight,
        "balanced": term.balanced,
        "shrinkage": term.shrinkage,
    }
    arrays = (term.projection.centre, term.projection.basis, term.projection.stretch)
    index = database.execute(
        "INSERT INTO terms VALUES (NULL, ?, ?, ?, ?, ?)",
        (branch, json.dumps(settings), *map(_blob, arrays)),
    ).lastrowid
    database.executemany(
        "INSERT INTO means VALUES (?, ?, ?)",
        (
            (index, label, _blob(mean, "<f2"))
            for label, mean in zip(classes, term.means, strict=True)
        ),
    )


def _write_support(
    database: sqlite3.Connection, support: Iterable[SupportPicture]
) -> None:
    for index, picture in enumerate(support):
        database.execute(
            "INSERT INTO pictures VALUES (?, ?, ?, ?, ?)",
            (index, picture.label, picture.path, picture.digest, picture.thumbnail),
        )
        database.executemany(
            "INSERT INTO features VALUES (?, ?, ?)",
            [
                (index, learner, _blob(row, "<f2"))
                for learner, row in enumerate(picture.features)
            ],
        )


def _blob(array: Floats, dtype: str = "<f4") -> bytes:
    return np.asarray(array, dtype).tobytes()
