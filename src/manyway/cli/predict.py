import csv
import json
import sys
from collections.abc import Iterable
from dataclasses import asdict
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from manyway.cli.options import Engine, ModelPath, Paths, expand
from manyway.cli.text import for_spreadsheet, for_terminal
from manyway.errors import ManywayError, warn

if TYPE_CHECKING:
    from manyway.fitting.model import Identification

_WIDEST_COLUMN = 100


class Format(StrEnum):
    table = "table"
    csv = "csv"
    jsonl = "jsonl"


def predict(
    model: ModelPath,
    paths: Paths,
    form: Annotated[Format, typer.Option("--format")] = Format.table,
    top: Annotated[
        int | None,
        typer.Option(min=1, help="Classes to list: by default 5 in jsonl, else 1."),
    ] = None,
    engine: Engine = "auto",
) -> None:
    """Classify pictures, one row each."""
    from manyway.fitting.model import Model

    opened = Model.load(model, engine)
    pictures, labels = expand(paths), opened.contents.labels.tolist()
    top = min(top or (5 if form is Format.jsonl else 1), len(labels))
    errors = []

    def answers() -> "Iterable[Identification]":
        for answer in opened.identify(pictures, top):
            if answer.error:
                errors.append(f"{answer.path}: {answer.error}")
            yield answer

    if form is Format.jsonl:
        _write_jsonl(answers())
    elif form is Format.csv:
        _write_csv(answers(), top)
    else:
        _write_table(answers(), _width(pictures), _width([*labels, "label"]))
    if len(errors) == len(pictures):
        raise ManywayError(f"no picture could be read. {errors[0]}")
    if errors:
        warn(f"{len(errors)} of {len(pictures)} pictures not read, such as {errors[0]}")


def _write_jsonl(answers: "Iterable[Identification]") -> None:
    for answer in answers:
        top = [{"label": label, "probability": chance} for label, chance in answer.top]
        print(json.dumps(asdict(answer) | {"top": top}))


def _write_csv(answers: "Iterable[Identification]", top: int) -> None:
    header = ["path", "label", "probability", "known", "error"]
    for rank in range(2, top + 1):
        header += [f"label_{rank}", f"probability_{rank}"]
    _print_csv_row(header)
    for answer in answers:
        cells = [cell for label, p in answer.top for cell in (label, round(p, 6))]
        ranked = cells or [None] * 2 * top
        known = str(answer.known).lower()
        _print_csv_row([answer.path, *ranked[:2], known, answer.error, *ranked[2:]])


def _print_csv_row(cells: Iterable[object]) -> None:
    # A progress bar swaps sys.stdout while it is drawn, so no writer is kept.
    csv.writer(sys.stdout, lineterminator="\n").writerow(map(for_spreadsheet, cells))


def _write_table(
    answers: "Iterable[Identification]", path_width: int, label_width: int
) -> None:
    print(f"{'path':<{path_width}}  {'label':<{label_width}}  probability  known")
    for answer in answers:
        path, known = for_terminal(answer.path), "yes" if answer.known else "no"
        if answer.error:
            print(f"{path:<{path_width}}  error: {for_terminal(answer.error)}")
        for label, chance in answer.top:
            name = f"{for_terminal(label):<{label_width}}"
            print(f"{path:<{path_width}}  {name}  {chance:>11.1%}  {known}".rstrip())
            path = known = ""


def _width(cells: Iterable[object]) -> int:
    return min(max(len(str(cell)) for cell in cells), _WIDEST_COLUMN)
