"""The ImageNet-MNC recipe: novel classes, dealt into validation and test."""

import json
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from manyway.errors import ManywayError
from manyway.files import replacing
from manyway.images.labelled import Labelled, as_label, find_labelled

# ImageNet-MNC's: 1,712 of 16,712.
VALIDATION_SHARE = 1712 / 16712


@dataclass(frozen=True)
class Split:
    seed: int
    base: list[str]
    # The collection's classes that are left out, and why.
    in_base: list[str]
    too_small: list[str]
    validation: list[str]
    test: list[str]

    @property
    def novelness(self) -> float:
        return len(self.test) / len(self.base)


def base_classes(path: Path) -> list[str]:
    """From a ``.txt`` of one name a line, or from labelled pictures."""
    if path.suffix.lower() != ".txt":
        return sorted(set(find_labelled([path]).labels))
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise ManywayError(f"{path}: is not in UTF-8. Save it so.") from error
    if not (names := sorted({as_label(line.strip()) for line in lines} - {""})):
        raise ManywayError(f"{path}: lists no base class.")
    return names


def split_classes(
    sizes: Mapping[str, int],
    base: Collection[str],
    fewest: int = 20,
    validation: int | None = None,
    seed: int = 0,
) -> Split:
    known = set(base)
    novel = sorted(sizes.keys() - known)
    kept = [name for name in novel if sizes[name] >= fewest]
    if validation is None:
        validation = round(VALIDATION_SHARE * len(kept))
    if validation >= len(kept):
        raise ManywayError(
            f"only {len(kept):,} classes are novel and have {fewest} pictures, which "
            f"leaves none to test on after {validation:,} for validation."
        )
    dealt = [kept[at] for at in np.random.default_rng(seed).permutation(len(kept))]
    return Split(
        seed=seed,
        base=sorted(known),
        in_base=sorted(known & sizes.keys()),
        too_small=[name for name in novel if sizes[name] < fewest],
        validation=sorted(dealt[:validation]),
        test=sorted(dealt[validation:]),
    )


def write_split(split: Split, found: Labelled, root: Path, output: Path) -> None:
    """``split.json``, and a folder for each part with a link to each of its classes."""
    folders = {
        k: path.parent for k, path in zip(found.labels, found.paths, strict=True)
    }
    if nested := set(folders.values()) & {
        p for f in folders.values() for p in f.parents
    }:
        raise ManywayError(
            f"{min(nested)}: is a class and also holds classes, so it cannot be linked "
            "to alone. Move its own pictures into a folder."
        )
    with replacing(output) as draft:
        for part, labels in [("validation", split.validation), ("test", split.test)]:
            for label in labels:
                link = draft / part / folders[label].relative_to(root)
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(folders[label].resolve(), target_is_directory=True)
        (draft / "split.json").write_text(json.dumps(asdict(split), indent=1))
