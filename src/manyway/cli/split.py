from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from manyway.cli.options import BASE_OPTION, Seed
from manyway.cli.text import for_terminal, print_facts
from manyway.errors import ManywayError
from manyway.files import check_writable


def split(
    folder: Annotated[Path, typer.Argument(help="A folder of class folders.")],
    base: Annotated[Path, BASE_OPTION],
    output: Annotated[Path, typer.Option("--output", "-o", help="A new folder.")],
    fewest: Annotated[
        int, typer.Option(min=1, help="Drop classes with fewer pictures.")
    ] = 20,
    validation: Annotated[
        int | None, typer.Option(min=0, help="Validation classes; by default 10%.")
    ] = None,
    seed: Seed = 0,
) -> None:
    """Deal the classes that a backbone has not seen into validation and test."""
    from manyway.benchmark.splitting import base_classes, split_classes, write_split
    from manyway.images.labelled import find_labelled

    if output.exists():
        raise ManywayError(f"{output}: already exists. Name a new folder.")
    if not folder.is_dir():
        raise ManywayError(f"{folder}: not a folder.")
    if output.resolve().is_relative_to(folder.resolve()):
        raise ManywayError(f"{output}: is inside {folder}. Name a folder beside it.")
    check_writable(output)
    known, found = base_classes(base), find_labelled([folder])
    dealt = split_classes(Counter(found.labels), known, fewest, validation, seed)
    write_split(dealt, found, folder, output)
    print(f"Saved {for_terminal(output)}")
    print_facts(
        [
            ("In the base", f"{len(dealt.in_base):,} of its {len(dealt.base):,}"),
            ("Too small", f"{len(dealt.too_small):,}"),
            ("Validation", f"{len(dealt.validation):,}"),
            ("Test", f"{len(dealt.test):,}"),
            ("Novelness ratio", f"{dealt.novelness:.3g}"),
        ]
    )
