"""Users' text, written so that it stays text."""

import re
import sys
from collections.abc import Iterable, Mapping, Sequence

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def for_terminal(text: object) -> str:
    """Escape whatever a terminal would obey rather than show."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], str(text))


def for_spreadsheet(value: object) -> object:
    """Mark as text whatever a spreadsheet would take for a formula."""
    if not isinstance(value, str):
        return value
    shown = for_terminal(value)
    return f"'{shown}" if shown.lstrip().startswith(("=", "+", "-", "@")) else shown


def counted(count: int, noun: str) -> str:
    plural = "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{'' if count == 1 else plural}"


def print_facts(facts: Iterable[tuple[str, object]]) -> None:
    for heading, text in facts:
        print(f"{heading:<18} {for_terminal(text)}")


def print_table(rows: Sequence[Mapping[str, object]]) -> None:
    """Aligned columns; one with nothing in it is left out."""
    columns = [
        [
            heading,
            *(
                "" if row[heading] is None else for_terminal(row[heading])
                for row in rows
            ),
        ]
        for heading in rows[0]
    ]
    columns = [cells for cells in columns if any(cells[1:])]
    widths = [max(map(len, cells)) for cells in columns]
    for line in zip(*columns, strict=True):
        print("  ".join(map(str.ljust, line, widths, strict=False)).rstrip())


def say(message: str) -> None:
    """One line on standard error."""
    print(for_terminal(message), file=sys.stderr)
