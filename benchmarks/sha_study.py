"""SHA-Pipeline's claims, at sizes for two cores. Run it again to resume."""

import argparse
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from common import deal_classes, header, only, points, processes, row, whole_set

from manyway.benchmark.cells import Cell, Domain
from manyway.benchmark.journal import Journal
from manyway.benchmark.results import estimate, tabulate
from manyway.benchmark.running import Bench
from manyway.images.labelled import Labelled
from manyway.learners.extractor import Extractor
from manyway.learners.pool import as_backbones
from manyway.report.curves import write_curves
from manyway.training.runs import run_meta
from manyway.training.settings import MetaTraining

DINO = "vit_small_patch16_224.dino"
BACKBONES = [
    "vit_small_patch14_reg4_dinov2.lvd142m",
    DINO,
    "vit_small_patch16_224.augreg_in21k_ft_in1k",
    "resnet50.a1_in1k",
    "resnet18.a1_in1k",
]
TUNED = {
    "few-shot-baseline": "few-shot-baseline:",
    "P>M>F": "pmf:",
    "P>M>F, z-scored": "pmf:zscore=true,",
    "CPCC, not z-scored": "sha-cpcc:zscore=false,",
    "SHA-CPCC": "sha-cpcc:",
    "Triplet, not z-scored": "sha-triplet:zscore=false,",
    "SHA-triplet": "sha-triplet:",
}
# Episodes at each number of ways.
EPISODES = {5: 6, 40: 3, 160: 1}
SHOTS = (1, 5)


@cache
def alphabets():
    """Omniglot's base, validation and test classes."""
    return deal_classes(whole_set("omniglot"), 0.6, 0.04, 0.3)


def sample_of(name: str, classes: int, pictures: int) -> Labelled:
    found = whole_set(name)
    drawn = np.random.default_rng(0).permutation(sorted(found.taxonomy))
    found = only(found, drawn[:classes])
    rows = np.concatenate([each[:pictures] for each in Domain.of(name, found).members])
    return Labelled([found.paths[r] for r in rows], [found.labels[r] for r in rows])


def meta_train(options, ways: int):
    episodes = 30 * options.scale
    settings = MetaTraining(
        ways=ways, queries=5, epochs=5, episodes=episodes, rate=5e-4
    )
    learner = as_backbones(f"{DINO}@{options.size}")[0].learner
    return run_meta(
        learner, *alphabets()[:2], settings, options.folder / f"meta-{ways}"
    )


def bench(folder: Path, tested: Labelled, learner, methods, shapes):
    domain = Domain.of("Test classes", tested)
    return Bench(
        methods=methods,
        pools={"": [str(learner)]},
        extractor=Extractor(),
        journal=Journal(folder / "episodes.sqlite"),
    ).run([Cell(domain=domain, **shape) for shape in shapes])


def shape_names(shapes) -> list[str]:
    return [f"{each['ways']}-way {each['shots']}-shot" for each in shapes]


def run_meta_training(pool, options) -> None:
    folder = options.folder
    header("Meta-trained at", "Steps", "Seconds", "Validation before", "After")
    for ways, run in {w: pool.submit(meta_train, options, w) for w in (20, 5)}.items():
        past = run.result()
        row(ways, past.step, round(past.seconds), past.scores[0][1], past.best[1])
    learners = {"None": f"{DINO}@{options.size}"}
    learners |= {f"{ways} ways": folder / f"meta-{ways}" for ways in (5, 20)}
    shapes = [
        {"ways": ways, "shots": shots, "episodes": count}
        for shots in SHOTS
        for ways, count in {5: 600, 20: 600, 160: 80}.items()
    ]
    jobs = {
        name: pool.submit(bench, folder, alphabets()[2], each, ["protonet"], shapes)
        for name, each in learners.items()
    }
    found = {name: [r.accuracies for r in job.result()] for name, job in jobs.items()}
    header("Meta-training", *shape_names(shapes))
    for name, cells in found.items():
        row(name, *(points(estimate(each)) for each in cells))
    gaps = map(np.subtract, found["20 ways"], found["5 ways"], strict=True)
    row("20 less 5", *(points(estimate(gap), "+") for gap in gaps))


def run_methods(pool, options) -> None:
    """From the backbone that ``meta`` trained at 20 ways."""
    methods = {"ProtoNet": "protonet", "SimpleShot": "simpleshot"}
    methods |= {name: f"{each}tuning={options.tuning}" for name, each in TUNED.items()}
    methods["manyway's adaptive"] = "adaptive"
    shapes = [
        {"ways": ways, "shots": shots, "episodes": count * options.scale}
        for shots in SHOTS
        for ways, count in EPISODES.items()
    ]
    given = options.folder, alphabets()[2], options.folder / "meta-20"
    jobs = {k: pool.submit(bench, *given, [m], shapes) for k, m in methods.items()}
    found = {name: job.result() for name, job in jobs.items()}
    pooled = {k: np.concatenate([r.accuracies for r in v]) for k, v in found.items()}
    header("Method", *shape_names(shapes), "Over P>M>F")
    for name, results in found.items():
        gap = points(estimate(pooled[name] - pooled["P>M>F"]), "+")
        row(name, *(result.accuracies.mean() for result in results), gap)
    drawn = [
        replace(result, method=name)
        for name, results in found.items()
        for result in results
        if "z-scored" not in name
    ]
    write_curves(tabulate(drawn)["results"], options.folder / "accuracy.png")


def run_backbones(pool, options) -> None:
    sets = {name: sample_of(name, 50, 10) for name in ("cars", "omniglot")}
    shapes = [{"ways": 40, "shots": 5, "queries": 5, "episodes": 100}]
    jobs = {
        backbone: [
            pool.submit(bench, options.folder, each, backbone, ["protonet"], shapes)
            for each in sets.values()
        ]
        for backbone in BACKBONES
    }
    header("ProtoNet, 40-way 5-shot", *sets)
    for backbone, own in jobs.items():
        row(backbone, *(job.result()[0].accuracies.mean() for job in own))


def main() -> None:
    parts = {
        "meta": run_meta_training,
        "methods": run_methods,
        "backbones": run_backbones,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--jobs", type=int, default=1, help="processes")
    parser.add_argument("--size", type=int, default=48, help="in pixels")
    parser.add_argument("--tuning", default="quick", choices=["quick", "literal"])
    parser.add_argument("--scale", type=int, default=1, help="of the episode counts")
    options = parser.parse_args()
    options.folder.mkdir(exist_ok=True)
    with processes(options.jobs) as pool:
        for part in options.parts:
            parts[part](pool, options)


if __name__ == "__main__":
    main()
