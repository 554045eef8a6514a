import json
from typing import Annotated, Any

import typer

from manyway.cli.options import AsJson, ModelPath
from manyway.cli.text import counted, for_terminal, print_facts


def info(
    model: ModelPath,
    as_json: AsJson = False,
    labels: Annotated[
        bool, typer.Option("--labels", help="List the classes too.")
    ] = False,
) -> None:
    """Say what a model holds."""
    from manyway.fitting.summary import summarise
    from manyway.store.reading import read_model

    contents = read_model(model)
    summary = summarise(contents)
    classes = [(label, contents.shots(label)) for label in contents.classes]
    if as_json:
        listed = [{"label": label, "images": shots} for label, shots in classes]
        print(json.dumps(summary | ({"labels": listed} if labels else {}), indent=2))
        return
    print_summary(summary)
    for label, shots in classes if labels else ():
        print(f"{shots:>6}  {for_terminal(label)}")


def print_summary(summary: dict[str, Any]) -> None:
    shots = sorted({summary["fewest_images"], summary["most_images"]})
    lines = [
        ("Classes", f"{summary['classes']:,}"),
        ("Pictures", f"{summary['images']:,} ({' to '.join(map(str, shots))} a class)"),
        ("Method", summary["method"]),
    ]
    if summary["preset"] != "default":
        lines.append(("Preset", summary["preset"]))
    lines += [("Note", note) for note in summary["notes"]]
    if summary["near_duplicates"]:
        lines.append(
            ("Near-duplicates", f"{summary['near_duplicates']:,}, counted once")
        )
    if summary["branches"]:
        lines.append(("Branches", str(summary["branches"])))
    if share := summary["answered_early"]:
        lines.append(("Answered early", f"{share:.0%}, by the cheapest learner alone"))
    for learner in sorted(summary["learners"], key=lambda each: not each["kept"]):
        views = ", ".join(
            f"{name} {part:.0%}" for name, part in learner["views"].items()
        )
        kept = f"{learner['name']} ({views})"
        lines.append(
            ("Kept", kept) if learner["kept"] else ("Silenced", learner["name"])
        )
    lines += [("Silenced", f"{name} (on a sample)") for name in summary["raced_out"]]
    if (accuracy := summary["expected_accuracy"]) is None:
        expected = "unknown: too few pictures can be held out to test on"
    else:
        kind = "field" if summary["calibrated_on_field"] else "held-out"
        expected = f"{accuracy:.1%} on {summary['held_out_images']:,} {kind} pictures"
    lines.append(("Expected accuracy", expected))
    if (caught := summary["expected_unknowns_rejected"]) is not None:
        lines.append(("Unknowns caught", f"{caught:.0%} of held-out classes' pictures"))
    if changed := summary["changed_since_fit"]:
        lines.append(("Changed since", counted(changed, "picture")))
    print_facts(lines)
