"""Writing a model's tables: all of them to a new file, or only what has changed."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from manyway.arrays import Floats, blocks
from manyway.files import replacing
from manyway.heads.state import ScoringState, Term
from manyway.store.connection import connect
from manyway.store.contents import Contents, digests_of
from manyway.store.reading import Version
from manyway.store.schema import FORMAT, HEADER, METHOD, TABLES, sealed
from manyway.store.shelf import Key

# SQLite refuses values past a gigabyte, which large backbones exceed.
_PIECE_BYTES = 2**27


def write_whole(
    contents: Contents, path: Path, version: Version, old: Contents | None = None
) -> None:
    """Put a new file in ``path``'s place, with only what ``contents`` needs.

    ``old`` is what the file there holds, if its shelf is of the same learners.
    """
    wanted = digests_of(contents.enrolled)
    kept = wanted.keys() & digests_of(old.enrolled if old else ())
    with replacing(path) as draft, closing(connect(draft, "rwc")) as database:
        # The draft is renamed whole or thrown away, so it needs no journal.
        database.executescript(
            f"PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; {HEADER}"
            + ";".join(TABLES)
        )
        if kept:
            database.execute("ATTACH ? AS old", [f"{path.as_uri()}?mode=ro"])
        with database:
            database.execute("BEGIN")
            _put(database, "facts", _fact_rows(contents, version))
            _put(database, "assets", _asset_rows(contents))
            _put(database, "terms", _term_rows(contents.state))
            _put(
                database, "classes", _class_rows(contents, range(len(contents.labels)))
            )
            if kept:
                # Within SQLite, which is several times faster than through Python.
                database.create_function("is_kept", 1, kept.__contains__)
                database.execute(
                    "INSERT INTO shelf SELECT * FROM old.shelf WHERE is_kept(digest)"
                )
            fresh = (digest for digest in wanted if digest not in kept)
            write_shelf(database, contents.shelf.items(fresh, contents.learners))


def write_changes(old: Contents, new: Contents, path: Path, version: Version) -> None:
    """Turn the file from ``old`` into ``new`` in one transaction."""
    refitted = not _same_metrics(old.state, new.state)
    changed = [
        index
        for index, (label, each) in enumerate(new.classes.items())
        if refitted or old.classes.get(label) is not each
    ]
    gone = old.classes.keys() - new.classes.keys()
    before = [old.classes.get(new.labels.item(index)) for index in changed]
    stored = digests_of([*filter(None, before), *(old.classes[each] for each in gone)])
    wanted = digests_of([new.enrolled[index] for index in changed])
    # Read first: some may be in this very file, which is about to be locked.
    fresh = list(new.shelf.items(wanted.keys() - stored.keys(), new.learners))
    with closing(connect(path, "rw")) as database, database:
        database.executescript(
            "PRAGMA synchronous = EXTRA; PRAGMA secure_delete = ON; BEGIN IMMEDIATE"
        )
        database.execute(f"PRAGMA user_version = {FORMAT}")
        _put(database, "facts", _fact_rows(new, version))
        if refitted:
            database.execute("DELETE FROM terms")
            _put(database, "terms", _term_rows(new.state))
        database.executemany(
            "DELETE FROM classes WHERE label = ?",
            [(json.dumps(each),) for each in gone],
        )
        _put(database, "classes", _class_rows(new, changed))
        write_shelf(database, fresh)


def write_shelf(
    database: sqlite3.Connection, items: Iterable[tuple[Key, bytes]]
) -> None:
    _put(database, "shelf", ((*key, content) for key, content in items))


def _same_metrics(old: ScoringState, new: ScoringState) -> bool:
    first, second = (
        [id(term.projection) for term in state.all_terms()] for state in (old, new)
    )
    return first == second


def _put(database: sqlite3.Connection, table: str, rows: Iterable[Any]) -> None:
    width = len(database.execute(f"SELECT * FROM {table} LIMIT 0").description)
    database.executemany(
        f"INSERT OR REPLACE INTO {table} VALUES ({', '.join('?' * width)})",
        (sealed(*row) for row in rows),
    )


def _fact_rows(contents: Contents, version: Version) -> Iterator[Any]:
    state = contents.state
    facts = {
        "version": asdict(version),
        "recipe": asdict(contents.recipe),
        "learners": [asdict(learner.spec) for learner in contents.learners],
        "confidence": asdict(state.confidence),
        "findings": asdict(contents.findings),
        "layout": {
            "label_type": contents.label_type,
            "classes": len(contents.classes),
            "terms": len(list(state.all_terms())),
            "shortcut": state.shortcut and asdict(state.shortcut),
            "root_weights": [branch.root_weight for branch in state.branches],
        },
    }
    return ((name, json.dumps(value)) for name, value in facts.items())


def _asset_rows(contents: Contents) -> Iterator[Any]:
    owned = dict(enumerate(learner.assets for learner in contents.learners))
    for index, assets in (owned | {METHOD: contents.assets}).items():
        for name, content in assets.items():
            for piece, block in enumerate(blocks(len(content), _PIECE_BYTES)):
                yield index, name, piece, content[block]


def _term_rows(state: ScoringState) -> Iterator[Any]:
    owned: list[tuple[int | None, Term]] = [(None, term) for term in state.terms]
    for index, branch in enumerate(state.branches):
        owned += [(index, term) for term in branch.terms]
    for index, (owner, term) in enumerate(owned):
        settings = {
            "learner": term.view.learner,
            "view": term.view.name,
            "parts": term.view.parts,
            "weight": term.weight,
            "balanced": term.balanced,
            "shrinkage": term.shrinkage,
            "normalises": term.projection.normalises,
            "blend": term.blend,
        }
        arrays = term.projection.centre, term.projection.basis, term.projection.stretch
        yield index, owner, json.dumps(settings), *map(_blob, arrays)


def _class_rows(contents: Contents, indices: Iterable[int]) -> Iterator[Any]:
    state, branch_of = contents.state, contents.state.branch_of()
    for index in indices:
        enrolled, means = (
            contents.enrolled[index],
            [t.means[index] for t in state.terms],
        )
        if (owner := int(branch_of[index])) >= 0:
            branch = state.branches[owner]
            position = np.searchsorted(branch.classes, index)
            means += [term.means[position] for term in branch.terms]
        details = {
            "place": enrolled.place,
            "pictures": [(digest.hex(), path) for digest, path in enrolled.pictures],
            "field": [(digest.hex(), path) for digest, path in enrolled.field],
            "gain": float(state.gain[index]),
            "bias": float(state.bias[index]),
            "branch": owner if owner >= 0 else None,
        }
        label = json.dumps(contents.labels.item(index))
        yield label, json.dumps(details), _blob(np.concatenate(means), "<f2")


def _blob(array: Floats, dtype: str = "<f4") -> bytes:
    return np.asarray(array, dtype).tobytes()
