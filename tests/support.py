"""Helpers that several test files share."""

import hashlib
import os
import sys
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image

from manyway.heads.source import ArraySource, View
from manyway.heads.task import Task
from manyway.store.reading import read_model

DATA = Path(
    os.environ.get("MANYWAY_DATA", Path(__file__).parents[2] / "shared" / "data")
)
# A real backbone that is quick to run.
SMALL = "mobilenetv3_large_100.ra_in1k@112"
# A real transformer and a real ResNet, at sizes that are quick to train.
VIT, RESNET = "vit_small_patch16_224.dino@32", "resnet18.a1_in1k@48"
SHALLOW = f"{VIT}:3"


def pictures_and_labels(folder):
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    return paths, [path.parent.name for path in paths]


def smooth_picture(seed=0, size=(96, 64)):
    colours = np.random.default_rng(seed).integers(256, size=(4, 5, 3), dtype=np.uint8)
    return Image.fromarray(colours).resize(size, Image.Resampling.BICUBIC)


def encoded(image, kind, **options):
    content = BytesIO()
    image.save(content, kind, **options)
    return content.getvalue()


def difference(first, second):
    """Mean absolute difference of two pictures, in levels."""
    first, second = np.asarray(first, float), np.asarray(second, float)
    assert first.shape == second.shape
    return np.abs(first - second).mean()


def cosines(first, second):
    first, second = np.asarray(first, float), np.asarray(second, float)
    lengths = np.linalg.norm(first, axis=-1) * np.linalg.norm(second, axis=-1)
    return (first * second).sum(axis=-1) / lengths


def task_of(labels, taxonomy=(), costs=None, **features):
    """A task with one learner and one view for each named array."""
    views = [
        View(
            learner=name,
            name="all",
            parts=((0, array.shape[1]),),
            cost=(costs or {}).get(name, 0.0),
        )
        for name, array in features.items()
    ]
    source = ArraySource(features, views)
    return Task(source, np.arange(len(labels)), np.asarray(labels), taxonomy)


class World:
    """Gaussian classes whose pictures also vary, strongly, along a few directions."""

    def __init__(self, classes, width=48, noise=0.6, nuisance=3.0, seed=0):
        self.random = np.random.default_rng(seed)
        self.centres = self.random.normal(size=(classes, width))
        self.directions = self.random.normal(size=(6, width)) * nuisance / 6**0.5
        self.noise = noise

    def draw(self, shots):
        labels = np.repeat(np.arange(len(self.centres)), shots)
        features = self.centres[labels]
        features += self.noise * self.random.normal(size=features.shape)
        features += self.random.normal(size=(len(labels), 6)) @ self.directions
        return features.astype(np.float32), labels


def domains(count, classes):
    """Support and queries of far-apart worlds, each with its own nuisance."""
    worlds = [World(classes, 24, noise=0.4, seed=seed) for seed in range(count)]
    for world in worlds:
        world.centres += 6 * world.random.normal(size=24)
    drawn = []
    for _ in range(2):
        features = np.concatenate([world.draw(5)[0] for world in worlds])
        drawn.append((features, np.repeat(np.arange(count * classes), 5)))
    return drawn


def enrolled(path):
    """What a model file holds, with every stored row read: label to digests."""
    contents = read_model(Path(path))
    assert all(content for _, content in contents.shelved())
    return {label: each.digests for label, each in contents.classes.items()}


def digest(picture):
    content = picture if isinstance(picture, bytes) else picture.read_bytes()
    return hashlib.sha256(content).digest()


def by_class(folder):
    return {each.name: sorted(each.iterdir()) for each in sorted(folder.iterdir())}


def burst_shot(path, seed):
    """The same scene a moment later, as a JPEG's bytes."""
    image, random = Image.open(path).convert("RGB"), np.random.default_rng(seed)
    left, top, right, bottom = random.uniform(0, 0.03, 4) * np.tile(image.size, 2)
    moved = image.crop((left, top, image.width - right, image.height - bottom))
    return encoded(moved, "JPEG", quality=85)


def command(*arguments):
    return [str(Path(sys.executable).with_name("manyway")), *map(str, arguments)]


def directions(*degrees):
    radians = np.radians(degrees)
    return np.column_stack([np.cos(radians), np.sin(radians)])


def torchrun(*arguments):
    """Two workers on this machine."""
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    meeting = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    return [*launch, *meeting, "--local-addr=127.0.0.1", *map(str, arguments)]
