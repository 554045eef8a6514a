"""Python, the command line and HTTP, on small and large pictures and models."""

import argparse
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import ROOT, flatten, header, load_split, row, whole_set
from PIL import Image
from presets import MANYWAY, table, timed
from speed import phone_photos

import manyway
from manyway.learners.cache_folder import cache_folder

sys.path.insert(0, str(ROOT / "tests"))
from serving import serving

# Classes, and pictures a class.
SHAPES = [(2, 1), (2, 200), (20, 200), (200, 1), (200, 20)]


def seconds(work, *arguments, **options) -> float:
    for stale in Path(os.environ["MANYWAY_CACHE"]).glob("embeddings.*"):
        stale.unlink()
    started = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - started


def inputs(folder: Path) -> dict[str, list[Path]]:
    photos = flatten(load_split("caltech").query)[0][::2]
    tiny = [folder / f"tiny-{at}.png" for at in range(len(photos))]
    for photo, path in zip(photos, tiny, strict=True):
        Image.open(photo).convert("RGB").resize((32, 32)).save(path)
    large = phone_photos(photos[:16], folder)
    heics = [path.with_suffix(".heic") for path in large[:4]]
    for photo, path in zip(large, heics, strict=False):
        Image.open(photo).save(
            path, quality=50, tile_size=512, enc_params={"preset": "ultrafast"}
        )
    return {
        "32-pixel PNG": tiny,
        "256-pixel JPEG": photos,
        "12-megapixel JPEG": large,
        "12-megapixel HEIC": heics,
    }


def pictures(folder: Path) -> None:
    model = manyway.Classifier(preset="fast").fit(
        *flatten(load_split("caltech").support)
    )
    model.save(path := folder / "model.mw")
    header("Milliseconds a picture", "Files", "Python", "CLI, less its start", "HTTP")
    with serving(path, "--max-mb=500") as server:
        for name, files in inputs(folder).items():
            start, whole = (
                timed(*MANYWAY, "predict", path, *each)[0]
                for each in (files[:1], files)
            )
            times = [
                seconds(model.identify, files, evidence=0) / len(files),
                (whole - start) / (len(files) - 1),
                seconds(lambda f=files: server.predict(*f).raise_for_status())
                / len(files),
            ]
            row(name, len(files), *(f"{1000 * each:.0f}" for each in times))


def shapes(folder: Path) -> None:
    """Only the sizes matter, so runs of Tiny ImageNet's classes stand for one class."""
    found = whole_set("tiny-imagenet")
    paths = [path for _, path in sorted(zip(found.labels, found.paths, strict=True))]
    learner = "mobilenetv3_large_100.ra_in1k@112"
    header(
        "Classes",
        "Pictures each",
        "Fit (s)",
        "Embedding alone (s)",
        "Add (s)",
        "Audit (s)",
    )
    for classes, shots in SHAPES:
        starts = np.arange(classes) * (len(paths) // classes)
        own = [paths[start + at] for start in starts for at in range(shots)]
        taught = table(folder / "support.tsv", own, np.arange(classes).repeat(shots))
        model = folder / "shape.mw"
        commands = [
            ["fit", taught, "--learner", learner, "-o", model, "--force"],
            ["embed", taught, "--learner", learner, "-o", folder / "x.npz", "--force"],
            ["add", model, paths[-1], "--label=new"],
            ["audit", model],
        ]
        row(classes, shots, *(f"{timed(*MANYWAY, *each)[0]:.1f}" for each in commands))


def many_classes(task: Path, folder: Path) -> None:
    """``task`` is a folder that characters.py made."""
    path = Path(shutil.copy(task / "model.mw", folder))
    header("Many classes", "Result")
    row("Opening", f"{min(seconds(manyway.load, path) for _ in range(3)):.2f} s")
    large = manyway.load(path)
    classes = sorted((task / "support").iterdir())[:100]
    support = [picture for each in classes for picture in each.iterdir()]
    small = manyway.Classifier("all-learners", learners=large.model_.contents.kept)
    small.fit(support, [picture.parent.name for picture in support])
    queries = sorted((task / "query").glob("*/*"))[::20]
    large.predict(queries[:2])
    many, few = np.median(
        [
            [seconds(m.identify, queries, evidence=0) for m in (large, small)]
            for _ in range(3)
        ],
        0,
    )
    row("Predicting, against 100 classes on the same learners", f"{many / few:.2f}x")
    row(
        "Removing a class",
        f"{timed(*MANYWAY, 'remove', path, large.classes_[0])[0]:.0f} s",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["pictures", "shapes"])
    parser.add_argument("--characters", type=Path, help="such as FOLDER/15000")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (graphs := cache_folder() / "learners").mkdir(exist_ok=True)
        os.environ["MANYWAY_CACHE"] = scratch
        Path(scratch, "learners").symlink_to(graphs)
        if options.characters:
            many_classes(options.characters, Path(scratch))
        for part in () if options.characters else options.parts:
            {"pictures": pictures, "shapes": shapes}[part](Path(scratch))


if __name__ == "__main__":
    main()
