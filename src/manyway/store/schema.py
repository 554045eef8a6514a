"""The model format. Any change needs a new ``FORMAT`` and a migration from this one."""

import zlib
from typing import Any

# Earlier formats have the same tables, and lack only settings that have defaults. So
# they are read as they are, and take this one when they are next changed.
FORMAT = 3
# In the ``assets`` table, the owner of those that belong to the method.
METHOD = -1
APPLICATION_ID = b"MnWy"

SHELF_TABLE = (
    "CREATE TABLE shelf (digest BLOB, kind TEXT, content BLOB, checksum INTEGER, "
    "PRIMARY KEY (digest, kind))"
)
# Text is JSON. Arrays are little-endian and row-major: features and means float16,
# others float32. SQLite does not notice a changed byte, so each row has a checksum.
TABLES = (
    "CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT, checksum INTEGER)",
    "CREATE TABLE assets (learner INTEGER, name TEXT, piece INTEGER, content BLOB, "
    "checksum INTEGER, PRIMARY KEY (learner, name, piece))",
    "CREATE TABLE terms (id INTEGER PRIMARY KEY, branch INTEGER, settings TEXT, "
    "centre BLOB, basis BLOB, stretch BLOB, checksum INTEGER)",
    # ``means`` holds the class's mean under each root term, then each of its branch's.
    "CREATE TABLE classes (label TEXT PRIMARY KEY, details TEXT, means BLOB, "
    "checksum INTEGER)",
    SHELF_TABLE,
)
HEADER = f"""
PRAGMA page_size = 4096;
PRAGMA application_id = {int.from_bytes(APPLICATION_ID)};
PRAGMA user_version = {FORMAT};
"""


def sealed(*row: Any) -> tuple[Any, ...]:
    """A row with its checksum after it."""
    checksum = 0
    for value in row:
        content = value if isinstance(value, bytes) else str(value).encode()
        checksum = zlib.crc32(content, checksum)
    return (*row, checksum)


def unsealed(row: tuple[Any, ...]) -> tuple[Any, ...]:
    if sealed(*row[:-1])[-1] != row[-1]:
        raise ValueError("a checksum does not match")
    return row[:-1]
