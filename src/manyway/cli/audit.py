import json
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from manyway.cli.options import AsJson, ModelPath, Report
from manyway.cli.text import counted, for_terminal

if TYPE_CHECKING:
    from manyway.fitting.audit import Duplicate, Need, Suspect
    from manyway.fitting.outcomes import Confusion


def audit(
    model: ModelPath,
    top: Annotated[
        int | None,
        typer.Option(min=1, help="Rows in each list: by default 10, or all in JSON."),
    ] = None,
    as_json: AsJson = False,
    report: Report = None,
) -> None:
    """Rank doubtful labels, duplicates, confused pairs and thin classes."""
    from manyway.fitting import audit as auditing
    from manyway.report.page import check_report_path, write_report
    from manyway.store.reading import read_model

    contents = read_model(model)
    if report:
        check_report_path(report)
    found = auditing.audit(contents)
    if as_json:
        print(json.dumps(found.as_dict(top), indent=2))
    else:
        lists: list[tuple[str, Sequence[Any], Callable[[Any], str]]] = [
            ("Likely mislabelled", found.mislabelled, _suspect),
            ("The same picture in two classes", found.duplicates, _duplicate),
            ("Most confused", found.confused, _confusion),
            ("Most in need of another photo", found.needs_photos, _need),
        ]
        shown = (_section(name, rows, top or 10, line) for name, rows, line in lists)
        print("\n\n".join(shown))
    if report:
        write_report(found, report, title=model.name)


def _section(
    name: str, rows: Sequence[Any], top: int, line: Callable[[Any], str]
) -> str:
    part = f" ({top} of {len(rows):,})" if len(rows) > top else ""
    lines = [for_terminal(line(row)) for row in rows[:top]] or ["none found"]
    return "\n  ".join([name + part, *lines])


def _suspect(row: Suspect) -> str:
    return (
        f"{row.path or row.id}: {row.label} ({row.probability:.1%}), but looks like "
        f"{row.suggested} ({row.suggested_probability:.0%})"
    )


def _duplicate(row: Duplicate) -> str:
    first, second = (f"{one.path or one.id} ({one.label})" for one in row.pictures)
    return f"{first} {'is' if row.identical else 'is nearly'} {second}"


def _confusion(row: Confusion) -> str:
    mistakes = counted(row.mistakes, "mistake")
    first, second = row.labels
    return f"{first} and {second}: {mistakes}, similarity {row.similarity:.2f}"


def _need(row: Need) -> str:
    facts = [counted(row.images, "picture")]
    if row.distinct < row.images:
        facts.append(f"{row.distinct} distinct")
    if row.held_out_accuracy is not None:
        facts.append(f"{row.held_out_accuracy:.0%} right when held out")
    return f"{row.label}: {', '.join(facts)}"
