"""Label tables, as spreadsheets save them."""

import csv
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from io import StringIO
from itertools import islice
from pathlib import Path

from manyway.errors import ManywayError, leave_out
from manyway.files import replacing

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
MOST_BYTES = 250_000_000
_DELIMITERS = ",;\t|"
# The header is looked for among this many lines.
_TITLE_LINES = 50
_PATH_NAMES = ("path", "filepath", "imagepath", "filename", "file", "image", "picture")
_LABEL_NAMES = ("label", "class", "classname", "category")


@dataclass(frozen=True)
class Columns:
    """The headings of a table's two columns, where they are not the usual ones."""

    path: str | None = None
    label: str | None = None


def read_table(table: Path, columns: Columns) -> list[tuple[Path, str]]:
    """Each row's picture and label."""
    text = _text_of(table)
    delimiter, start, header = _find_header(table, text, columns)
    at_path = _column(table, header, "path", columns.path, _PATH_NAMES)
    at_label = _column(table, header, "label", columns.label, _LABEL_NAMES)
    width = max(at for at, cell in enumerate(header) if cell) + 1
    found = []
    for line, row in _rows(table, text, delimiter):
        if line <= start or not any(row) or row == header:
            continue
        if any(row[width:]):
            raise ManywayError(
                f"{table}, line {line}: has more cells than the header. Put quotes "
                f"round any that holds a {delimiter!r}."
            )
        path, label = (row[at] if at < len(row) else "" for at in (at_path, at_label))
        if "\n" in path + label:
            raise ManywayError(
                f"{table}, line {line}: a path or label runs over several lines. Look "
                "for a stray quote."
            )
        if path and label:
            found.append((_locate(table, path), label))
        else:
            lacking = f"{path} has no label" if path else "it has no path"
            leave_out(f"{table}, line {line}: {lacking}.")
    if not found:
        raise ManywayError(f"{table}: lists no pictures.")
    return found


def read_names(path: Path, columns: Columns) -> list[str] | None:
    """The lines of a plain ``.txt`` list; None for a label table or anything else."""
    if path.suffix.lower() != ".txt" or not path.is_file():
        return None
    text = _text_of(path)
    with suppress(ManywayError):
        _find_header(path, text, columns)
        return None
    if names := [line.strip() for line in text.splitlines() if line.strip()]:
        return names
    raise ManywayError(f"{path}: lists no names. Write one class a line.")


def write_table(table: Path, rows: Iterable[tuple[Path, str]]) -> int:
    """Write pictures and labels for ``read_table``, and count those written.

    Labels must not start as a spreadsheet's formulas do.
    """
    # Real folders, since ".." does not lead back through a link.
    home = table.parent.resolve()
    way_to = cache(lambda folder: Path(os.path.relpath(folder.resolve(), home)))
    cells = []
    for picture, label in rows:
        path = (way_to(picture.parent) / picture.name).as_posix()
        if re.search("[\r\n\ud800-\udfff]", path + label) or path != path.rstrip():
            leave_out(f"{str(picture)!r}: a table cannot hold this path or its label.")
        else:
            # "./" keeps a name such as "=1.png" from being taken for a formula.
            cells.append((path if re.match(r"[\w.]", path) else f"./{path}", label))
    if not cells:
        raise ManywayError(f"{table}: no picture is left to list.")
    with (
        replacing(table) as draft,
        draft.open("w", encoding="utf-8", newline="") as file,
    ):
        # Quoted, for the spreadsheets that would start a new cell at a semicolon.
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows([("path", "label"), *cells])
    return len(cells)


def _text_of(table: Path) -> str:
    if table.stat().st_size > MOST_BYTES:
        raise ManywayError(f"{table}: is past the limit of {MOST_BYTES // 10**6} MB.")
    try:
        return table.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise ManywayError(
            f"{table}: is not in UTF-8 ({error.reason} at byte {error.start}). Save it "
            'as "CSV UTF-8".'
        ) from error


def _rows(table: Path, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Rows of trimmed cells, each with the line that it starts on."""
    reader = csv.reader(StringIO(text), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for row in reader:
            yield line, [cell.rstrip("\0").strip() for cell in row]
            line = reader.line_num + 1
    except csv.Error as error:
        raise ManywayError(f"{table}, line {line}: {error}.") from error


def _find_header(
    table: Path, text: str, columns: Columns
) -> tuple[str, int, list[str]]:
    """The delimiter that makes a row of both headings, that row's line, and the row."""
    wanted = [
        {_plain(given)} if given else set(usual)
        for given, usual in [(columns.path, _PATH_NAMES), (columns.label, _LABEL_NAMES)]
    ]
    for delimiter in _DELIMITERS:
        for line, row in islice(_rows(table, text[:100_000], delimiter), _TITLE_LINES):
            if all(names & set(map(_plain, row)) for names in wanted):
                return delimiter, line, row
    first = text.lstrip()[:200].partition("\n")[0]
    raise ManywayError(
        f"{table}: no header has the columns {columns.path or 'path'} and "
        f"{columns.label or 'label'}; it begins {first!r}. Add one, or name the "
        "columns with --path-column and --label-column."
    )


def _column(
    table: Path, header: list[str], role: str, given: str | None, usual: Sequence[str]
) -> int:
    for names in [[_plain(given)]] if given else [usual[:1], usual]:
        found = [at for at, cell in enumerate(header) if _plain(cell) in names]
        if found:
            break
    if len(found) > 1:
        rivals = " and ".join(repr(header[at]) for at in found)
        raise ManywayError(
            f"{table}: {rivals} could each be the {role} column. Name one with "
            f"--{role}-column."
        )
    return found[0]


def _plain(heading: str) -> str:
    return re.sub(r"[\s_-]", "", unicodedata.normalize("NFKC", heading)).casefold()


def _locate(table: Path, written: str) -> Path:
    """The file meant, though the table was made on another system."""
    forward = written.replace("\\", "/")
    spellings = [written, *(unicodedata.normalize(f, forward) for f in ("NFC", "NFD"))]
    paths = (table.parent / each for each in spellings)
    return next(filter(os.path.lexists, paths), table.parent / forward)
