"""The model format. Any change needs a new ``FORMAT`` and a migration from this one."""

from pathlib import Path

FORMAT = 1
APPLICATION_ID = b"MnWy"

# Arrays are little-endian and row-major: features and means float16, others float32.
SCHEMA = f"""
PRAGMA page_size = 16384;
PRAGMA application_id = {int.from_bytes(APPLICATION_ID)};
PRAGMA user_version = {FORMAT};
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE learners (id INTEGER PRIMARY KEY, spec TEXT NOT NULL);
CREATE TABLE assets (
    learner INTEGER NOT NULL REFERENCES learners,
    name TEXT NOT NULL,
    piece INTEGER NOT NULL,
    content BLOB NOT NULL,
    PRIMARY KEY (learner, name, piece)
);
CREATE TABLE branches (id INTEGER PRIMARY KEY, root_weight REAL NOT NULL);
CREATE TABLE classes (
    id INTEGER PRIMARY KEY,
    label TEXT NOT NULL UNIQUE,
    taxonomy TEXT NOT NULL,
    gain REAL NOT NULL,
    bias REAL NOT NULL,
    branch INTEGER REFERENCES branches
);
CREATE TABLE terms (
    id INTEGER PRIMARY KEY,
    branch INTEGER REFERENCES branches,
    settings TEXT NOT NULL,
    centre BLOB NOT NULL,
    basis BLOB NOT NULL,
    stretch BLOB NOT NULL
);
CREATE TABLE means (
    term INTEGER NOT NULL REFERENCES terms,
    class INTEGER NOT NULL REFERENCES classes,
    mean BLOB NOT NULL,
    PRIMARY KEY (term, class)
);
CREATE TABLE pictures (
    id INTEGER PRIMARY KEY,
    class INTEGER NOT NULL REFERENCES classes,
    path TEXT,
    digest BLOB NOT NULL,
    thumbnail BLOB NOT NULL
);
CREATE INDEX pictures_by_class ON pictures (class);
CREATE TABLE features (
    picture INTEGER NOT NULL REFERENCES pictures,
    learner INTEGER NOT NULL REFERENCES learners,
    row BLOB NOT NULL,
    PRIMARY KEY (picture, learner)
);
"""


def is_model(path: Path) -> bool:
    """Whether the file's header says that manyway wrote it."""
    with path.open("rb") as file:
        header = file.read(72)
    return header.startswith(b"SQLite format 3\0") and header[68:] == APPLICATION_ID
