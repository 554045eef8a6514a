import sys
from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer

from manyway.cli.options import (
    Engine,
    Images,
    LabelColumn,
    ModelPath,
    PathColumn,
    Strict,
    labelled,
    open_to_change,
)
from manyway.cli.text import counted, print_facts
from manyway.errors import ManywayError, strictly

if TYPE_CHECKING:
    from manyway.fitting.sync import Plan


def sync(
    model: ModelPath,
    images: Images,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show what would be done.")
    ] = False,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Remove without asking.")
    ] = False,
    engine: Engine = "auto",
    path_column: PathColumn = None,
    label_column: LabelColumn = None,
    strict: Strict = False,
) -> None:
    """Make a model match its folder, asking before anything is removed."""
    from manyway.fitting.model import Model
    from manyway.fitting.sync import carry_out, plan_sync

    opened = (Model.load if dry_run else open_to_change)(model, engine)
    with strictly(strict):
        found = labelled(images, path_column, label_column, opened)
        plan = plan_sync(opened.contents, found)
        if not plan:
            print("Already up to date")
            return
        _show(plan)
        if dry_run:
            return
        if plan.removes and not (yes or _agreed(plan)):
            raise ManywayError("nothing was changed. --yes allows the removals.")
        carry_out(opened, plan, found.paths)
    opened.save(model)
    print("Synced")


def _show(plan: Plan) -> None:
    added = Counter(label for label, _ in plan.added)
    new, gone = set(plan.new_classes), set(plan.removed_classes)
    lines = [("Rename", f"{old} to {name}") for old, name in plan.renamed.items()]
    lines += [
        ("New class", f"{k} ({counted(added[k], 'new picture')})")
        for k in plan.new_classes
    ]
    lines += [("Add", f"{p.path} to {k}") for k, p in plan.added if k not in new]
    lines += [("Move", f"{p.path} from {old} to {k}") for old, (k, p) in plan.moved]
    if plan.refiled:
        lines.append(("Update", counted(len(plan.refiled), "path")))
    if regrouped := plan.places.keys() - new:
        lines.append(
            ("Update", f"the folders above {counted(len(regrouped), 'class')}")
        )
    lines += [("Remove class", str(label)) for label in plan.removed_classes]
    lines += [
        ("Remove", f"{picture.path or picture.id} from {label}")
        for label, picture in plan.removed
        if label not in gone
    ]
    print_facts(lines)
    sys.stdout.flush()


def _agreed(plan: Plan) -> bool:
    pictures = counted(len(plan.removed), "picture")
    classes = counted(len(plan.removed_classes), "class")
    print(
        f"Erase {pictures} and {classes}? [y/N] ", end="", file=sys.stderr, flush=True
    )
    answer = sys.stdin.readline() if sys.stdin else ""
    if not (answer and sys.stdin.isatty()):
        print(file=sys.stderr)
    return answer.strip().lower() in {"y", "yes"}
