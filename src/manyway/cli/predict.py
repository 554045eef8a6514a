import csv
import json
import sys
from collections import deque
from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import asdict
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from manyway.cli.options import Coverage, Engine, FalseReject, ModelPath, Paths, Strict
from manyway.cli.text import for_spreadsheet, for_terminal
from manyway.errors import ManywayError, strictly, warn
from manyway.rates import COVERAGE, FALSE_REJECT

if TYPE_CHECKING:
    from manyway.fitting.answers import Identification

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
    false_reject: FalseReject = FALSE_REJECT,
    coverage: Coverage = COVERAGE,
    evidence: Annotated[
        int, typer.Option(min=0, help="Nearest support pictures to name; not in csv.")
    ] = 0,
    engine: Engine = "auto",
    strict: Strict = False,
) -> None:
    """Classify pictures, one row each."""
    from manyway.fitting.answers import Question, features_for, identify
    from manyway.fitting.model import Model
    from manyway.images.folders import Listing
    from manyway.learners.extractor import Extractor
    from manyway.workers import joined

    opened = Model.load(model, engine)
    pictures, labels = Listing(paths), list(opened.contents.classes)
    top = min(top or (5 if form is Format.jsonl else 1), len(labels))
    question = Question(
        top=top,
        false_reject=false_reject,
        coverage=coverage,
        evidence=0 if form is Format.csv else evidence,
    )
    unread, first_fault = 0, ""

    def answers(extractor: Extractor) -> Generator[Identification]:
        nonlocal unread, first_fault
        for answer in identify(opened.contents, extractor, pictures, question):
            if answer.error:
                unread += 1
                first_fault = first_fault or f"{answer.path}: {answer.error}"
            yield answer
            sys.stdout.flush()

    with joined() as workers, strictly(strict):
        extractor = Extractor(engine, workers)
        if not workers.leads:
            deque(
                features_for(opened.contents, extractor, pictures, question), maxlen=0
            )
            return
        with closing(answers(extractor)) as rows:
            if form is Format.jsonl:
                _write_jsonl(rows)
            elif form is Format.csv:
                _write_csv(rows, top)
            else:
                longest = max(len(str(each)) for each in [*labels, "label"])
                widths = pictures.longest, longest
                _write_table(rows, *(min(width, _WIDEST_COLUMN) for width in widths))
    if unread == len(pictures):
        raise ManywayError(f"no picture could be read. {first_fault}")
    if unread:
        warn(f"{unread} of {len(pictures)} pictures not read, such as {first_fault}")


def _write_jsonl(answers: Iterable[Identification]) -> None:
    for answer in answers:
        top = [{"label": label, "probability": chance} for label, chance in answer.top]
        print(json.dumps(asdict(answer) | {"top": top}))


def _write_csv(answers: Iterable[Identification], top: int) -> None:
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
    answers: Iterable[Identification], path_width: int, label_width: int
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
        for each in answer.evidence:
            note = f"like {each.path or each.id} ({each.label}, {each.similarity:.2f})"
            print(f"{'':<{path_width}}    {for_terminal(note)}")
