"""Files to features, against timm's usual loop on the same backbone and size."""

import argparse
import os
import tempfile
import time
import timeit
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import torch
from common import PHOTO_SETS, header, row, whole_set
from PIL import Image
from recipe import SIZE, usual_loop

import manyway
from manyway.learners.pool import DEFAULT_BACKBONES


def usual_rate(embed, paths, workers: int, autocast: bool = False) -> float:
    started = time.perf_counter()
    embed(paths, workers, autocast)
    return len(paths) / (time.perf_counter() - started)


def cold_cache_rate(embedder, paths) -> float:
    with tempfile.TemporaryDirectory() as os.environ["MANYWAY_CACHE"]:
        started = time.perf_counter()
        embedder.transform(paths)
        return len(paths) / (time.perf_counter() - started)


def phone_photos(paths, folder: str) -> list[Path]:
    """12-megapixel JPEGs with a sensor's grain, which is what makes them slow."""
    grain = np.random.default_rng(0).integers(-5, 6, (3000, 4000, 1), dtype=np.int16)
    photos = [Path(folder, f"{index}.jpg") for index in range(len(paths))]

    def enlarge(path: Path, photo: Path) -> None:
        large = np.asarray(Image.open(path).convert("RGB").resize((4000, 3000)))
        Image.fromarray((large + grain).clip(0, 255).astype(np.uint8)).save(
            photo, quality=92
        )

    with ThreadPoolExecutor() as pool:
        list(pool.map(enlarge, paths, photos))
    return photos


def peak_gflops() -> float:
    """What one large f32 matrix product reaches: a ceiling for any network."""
    square = np.ones((3000, 3000), np.float32)
    return 2 * 3000**3 / 1e9 / min(timeit.repeat(lambda: square @ square, number=1))


def compare(name: str, inputs: dict[str, list[Path]], has_bf16: bool) -> None:
    with tempfile.TemporaryDirectory() as os.environ["MANYWAY_CACHE"]:
        embedder = manyway.Embedder(f"{name}@{SIZE}").fit()
        warm_up = next(iter(inputs.values()))[:4]
        embedder.transform(warm_up)
    usual = partial(usual_rate, usual_loop(name, embedder.extractor_.runtime.device))
    usual(warm_up, 0)
    for kind, paths in inputs.items():
        eager, workers = max(
            (usual(paths, workers), workers) for workers in (0, os.cpu_count())
        )
        # Emulated bf16 is so slow that a few pictures show its rate.
        autocast = usual(paths if has_bf16 else paths[:2], workers * has_bf16, True)
        ours = cold_cache_rate(embedder, paths)
        rates = [f"{rate:.1f}" for rate in (eager, autocast, ours)]
        row(name, kind, *rates, f"{ours / eager:.1f}x", f"{ours / autocast:.1f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("learners", nargs="*", default=DEFAULT_BACKBONES)
    parser.add_argument("--pictures", type=int, default=128)
    parser.add_argument("--photos", type=int, default=32, help="12-megapixel ones")
    options = parser.parse_args()

    has_bf16 = torch.cuda.is_available() or torch.ops.mkldnn._is_mkldnn_bf16_supported()
    print(f"{torch.get_num_threads()} threads; bf16: {has_bf16}; pictures a second")
    print(f"f32 matrix products reach {peak_gflops():.0f} GFLOPS")
    paths = [path for name in PHOTO_SETS for path in whole_set(name).paths]
    header("Backbone", "Files", "timm", "timm, bf16", "manyway", "Ratio", "To bf16")
    with tempfile.TemporaryDirectory() as folder:
        inputs = {
            "256-pixel JPEG": paths[: options.pictures],
            "12-megapixel JPEG": phone_photos(paths[: options.photos], folder),
        }
        for name in options.learners:
            compare(
                name, {kind: each for kind, each in inputs.items() if each}, has_bf16
            )


if __name__ == "__main__":
    main()
