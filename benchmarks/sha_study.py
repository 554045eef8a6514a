"""SHA-Pipeline's claims, on Omniglot and Tiny ImageNet. Run it again to resume."""

import argparse
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from common import deal_classes, header, points, processes, row, whole_set

from manyway.benchmark.cells import Cell, Domain
from manyway.benchmark.journal import Journal
from manyway.benchmark.results import estimate, tabulate
from manyway.benchmark.running import Bench
from manyway.learners.extractor import Extractor
from manyway.learners.pool import as_backbones
from manyway.report.curves import write_curves
from manyway.training.runs import run_meta
from manyway.training.settings import MetaTraining

DINO = "vit_small_patch16_224.dino@112"
BACKBONES = [
    "vit_small_patch14_reg4_dinov2.lvd142m",
    "vit_small_patch16_224.dino",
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
EPISODES = {5: 4, 40: 2, 160: 1}
SHOTS = (1, 5)


@cache
def parts(name: str):
    """Base, validation and test classes. Tiny ImageNet's base is ImageNet itself."""
    shares = (0.6, 0.1, 0.3) if name == "omniglot" else (0, 0.2, 0.8)
    return deal_classes(whole_set(name), *shares)


def meta_train(folder: Path, ways: int, scale: float):
    settings = MetaTraining(
        ways=ways, epochs=10, episodes=max(1, round(50 * scale)), rate=2e-4
    )
    base, validation, _ = parts("omniglot")
    learner = as_backbones(DINO)[0].learner
    return run_meta(learner, base, validation, settings, folder / f"meta-{ways}")


def bench(folder: Path, name, learner, methods, whole=False, validate=False, **shape):
    tested = Domain.of(name, whole_set(name) if whole else parts(name)[2])
    return Bench(
        methods=methods,
        pools={"": [str(learner)]},
        extractor=Extractor(),
        journal=Journal(folder / "episodes.sqlite"),
        validation=Domain.of("validation", parts(name)[1]) if validate else None,
    ).run([Cell(domain=tested, **shape)])


class Study:
    """Each part submits its jobs, and returns a function that prints their table."""

    def __init__(self, folder: Path, pool, scale: float) -> None:
        self.folder, self.pool, self.scale = folder, pool, scale

    def submit(self, *arguments, episodes: int, **options):
        episodes = max(1, round(episodes * self.scale))
        return self.pool.submit(
            bench, self.folder, *arguments, episodes=episodes, **options
        )

    def meta(self):
        learners = {"None": DINO} | {
            f"{ways} ways": self.folder / f"meta-{ways}" for ways in (5, 20)
        }
        jobs = {
            (name, shots, ways): self.submit(
                "omniglot",
                learner,
                ["protonet"],
                ways=ways,
                shots=shots,
                episodes=count,
            )
            for name, learner in learners.items()
            for shots in SHOTS
            for ways, count in {5: 600, 20: 600, 160: 80}.items()
        }

        def show():
            found = {key: job.result()[0].accuracies for key, job in jobs.items()}
            cells = [key[1:] for key in found if key[0] == "None"]
            header("Meta-training", *(f"{w}-way {k}-shot" for k, w in cells))
            for name in learners:
                row(name, *(points(estimate(found[name, *cell])) for cell in cells))
            gaps = (found["20 ways", *c] - found["5 ways", *c] for c in cells)
            row("20 less 5", *(points(estimate(gap), "+") for gap in gaps))

        return show

    def methods(self):
        starts = {"omniglot": self.folder / "meta-5", "tiny-imagenet": DINO}
        picks = {
            (name, shots): self.submit(
                name,
                start,
                ["pmf:tuning=literal"],
                validate=True,
                ways=20,
                shots=shots,
                episodes=1,
            )
            for name, start in starts.items()
            for shots in SHOTS
        }
        jobs = {}
        for (name, shots), pick in picks.items():
            rate = pick.result()[0].rate
            methods = [f"{each}tuning=literal,rate={rate}" for each in TUNED.values()]
            for ways, count in reversed(EPISODES.items()):
                jobs[name, shots, ways] = self.submit(
                    name,
                    starts[name],
                    ["protonet", "simpleshot", *methods],
                    ways=ways,
                    shots=shots,
                    episodes=count,
                )

        def show():
            names, every = ["ProtoNet", "SimpleShot", *TUNED], []
            for name in starts:
                cells = [jobs[name, k, w].result() for k in SHOTS for w in EPISODES]
                rates = [picks[name, shots].result()[0].rate for shots in SHOTS]
                shapes = (f"{w}-way {k}-shot" for k in SHOTS for w in EPISODES)
                header(f"{name}, rates {rates}", *shapes, "Over P>M>F", "Flat steps")
                for at, method in enumerate(names):
                    own = [cell[at] for cell in cells]
                    gaps = [cell[at].accuracies - cell[3].accuracies for cell in cells]
                    flat = [
                        sum(t.flat_steps for t in r.trials) / 50 / len(r.trials)
                        for r in own
                    ]
                    means = (result.accuracies.mean() for result in own)
                    row(
                        method,
                        *means,
                        points(estimate(np.concatenate(gaps)), "+"),
                        " ".join(f"{f:.0%}" for f in flat),
                    )
                    if "z-scored" not in method:
                        every += [replace(result, method=method) for result in own]
            write_curves(tabulate(every)["results"], self.folder / "accuracy.png")

        return show

    def largest(self):
        methods = [
            "protonet",
            "simpleshot",
            "few-shot-baseline",
            "pmf",
            "sha-cpcc",
            "sha-triplet",
            "adaptive",
        ]
        jobs = {
            method: self.submit(
                "omniglot", DINO, [method], whole=True, ways=1623, queries=3, episodes=1
            )
            for method in methods
        }

        def show():
            header("1,623-way 5-shot", "Accuracy", "Seconds")
            for method, job in jobs.items():
                (trial,) = job.result()[0].trials
                row(method, trial.accuracy, f"{trial.seconds:.1f}")

        return show

    def backbones(self):
        sets, methods = ["cars", "omniglot"], ["protonet", "sha-cpcc"]
        jobs = {
            (backbone, name): self.submit(
                name, backbone, methods, whole=True, ways=80, queries=5, episodes=4
            )
            for backbone in BACKBONES
            for name in sets
        }

        def show():
            header("80-way 5-shot", *(f"{s}, {m}" for s in sets for m in methods))
            for backbone in BACKBONES:
                results = [r for name in sets for r in jobs[backbone, name].result()]
                row(backbone, *(points(estimate(r.accuracies)) for r in results))

        return show


def main() -> None:
    every = ["meta", "methods", "backbones", "largest"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=every)
    parser.add_argument("--jobs", type=int, default=1, help="processes")
    parser.add_argument("--scale", type=float, default=1, help="of the episode counts")
    options = parser.parse_args()
    options.folder.mkdir(exist_ok=True)
    with processes(options.jobs) as pool:
        if {"meta", "methods"} & {*options.parts}:
            runs = {
                w: pool.submit(meta_train, options.folder, w, options.scale)
                for w in (5, 20)
            }
            header("Meta-trained at", "Steps", "Seconds", "Validation before", "After")
            for ways, run in runs.items():
                history = run.result()
                row(
                    ways,
                    history.step,
                    round(history.seconds),
                    history.scores[0][1],
                    history.best[1],
                )
        study = Study(options.folder, pool, options.scale)
        for show in [getattr(study, part)() for part in options.parts]:
            show()


if __name__ == "__main__":
    main()
