"""The command line. Commands import their work late, so that ``--help`` is quick."""

import os
import sys
import warnings
from typing import Annotated, Any

import typer

from manyway.cli import (
    audit,
    bench,
    changes,
    demo,
    embed,
    evaluate,
    export,
    fit,
    info,
    predict,
    refit,
    select_classes,
    serve,
    split,
    sync,
    train,
)
from manyway.cli.text import say
from manyway.errors import ManywayError, ManywayWarning
from manyway.progress import showing
from manyway.threads import VARIABLE, set_threads

app = typer.Typer(
    help="Learn many picture classes from a few examples each.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    demo.demo,
    fit.fit,
    predict.predict,
    evaluate.evaluate,
    audit.audit,
    changes.add,
    changes.remove,
    changes.rename,
    changes.relabel,
    sync.sync,
    refit.refit,
    embed.embed,
    info.info,
    serve.serve,
    export.export,
    bench.bench,
    split.split,
    select_classes.select_classes,
):
    app.command()(command)
app.add_typer(train.train, name="train")


def _threads(
    threads: Annotated[
        int | None,
        typer.Option(
            envvar=VARIABLE,
            help="Cores to use; by default all.",
            expose_value=False,
            callback=lambda value: None if value is None else set_threads(value),
        ),
    ] = None,
) -> None:
    """Holds the option, which acts before any library is loaded."""


def _command_line() -> Any:
    """The commands, each with ``--threads``."""
    holder = typer.Typer(add_completion=False)
    holder.command()(_threads)
    option, root = typer.main.get_command(holder).params[0], typer.main.get_command(app)
    commands: list[Any] = [root]
    for command in commands:
        if hasattr(command, "commands"):
            commands += command.commands.values()
        else:
            command.params.append(option)
    return root


def main() -> None:
    # Other libraries' warnings are addressed to programmers.
    warnings.simplefilter("ignore")
    warnings.simplefilter("always", ManywayWarning)
    warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
    # A terminal that lacks a label's script should still get its row.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        with showing():
            _command_line()(prog_name="manyway")
    except ManywayError as error:
        say(f"error: {error}")
        sys.exit(1)
    except OSError as error:
        place = f"{os.fsdecode(error.filename)}: " if error.filename else ""
        say(f"error: {place}{error.strerror or error}.")
        sys.exit(1)
