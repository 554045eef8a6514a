"""AS3's claims, on four base domains and two unseen ones. Run it again to resume."""

import argparse
from dataclasses import dataclass
from pathlib import Path

import domain_pools as pools
import numpy as np
from common import header, points, processes, row

from manyway.benchmark.cells import Cell
from manyway.benchmark.journal import Journal
from manyway.benchmark.results import estimate
from manyway.benchmark.running import Entry, run_entries
from manyway.benchmark.trials import try_frozen
from manyway.episodes import MetaDataset
from manyway.fitting.methods import URT_WEIGHTS, method_named
from manyway.heads.task import Task
from manyway.report.heat_map import write_heat_map
from manyway.training import urt

METHODS = ["as3", "as3:form=paper", "sur", "urt", "all-learners", "adaptive"]
FACTORS = [f"as3:factor={factor}" for factor in (0, 0.02, 0.05, 0.2, 0.5)]
# The paper's 500, 1,000 and 1,500 of 3,144, as shares of this study's classes.
BUDGETS = (120, 240, 360)
TESTS = [*pools.BASE, *pools.UNSEEN]
RESNET_TESTS = ["tiny-imagenet", "omniglot"]


@dataclass(frozen=True)
class Job:
    kind: str
    test: str
    by: str = "all"
    budget: int = 0

    @property
    def pool(self) -> str:
        return "all" if self.by == "all" else f"{self.test}-{self.by}-{self.budget}"


def compare(job: Job, options) -> dict[str, list]:
    """Every method's trials with one pool, on one test domain."""
    folder, sets = options.folder, pools.collections()
    cell = Cell(domain=sets.tested[job.test], episodes=options.tasks)
    names = METHODS + FACTORS * (job.kind == "pretrained")
    # Filled only if there is work left; URT reads it when first used.
    assets = {}

    def prepare(_):
        taken = pools.selected(folder, job.test, job.by, job.budget)
        if job.kind == "light":
            source_of = pools.light_learners(folder, taken)
        elif job.kind == "resnet":
            trained = pools.resnet_folders(folder / job.pool, taken)
            source_of = pools.real_learners(folder, trained)
        else:
            source_of = pools.real_learners(folder, pools.PRETRAINED)
        bases = [sets.base[name] for name in taken]
        starts = np.cumsum([0, *(len(each.paths) for each in bases)])
        samplers = [
            MetaDataset([start + rows for rows in members])
            for start, members in zip(starts, taken.values(), strict=False)
        ]
        base = Task(source_of(bases), *[np.arange(starts[-1])] * 2)
        network = urt.train_urt(base, samplers, options.urt_episodes)
        stand_ins = [pools.learner_of(pools.FROZEN)] * len(base.source.views)
        assets[URT_WEIGHTS] = urt.to_bytes(network, stand_ins)
        source = source_of([cell.domain])
        return lambda entry, n: try_frozen(entry.method, source, cell.episode(n), n)

    entries = [Entry(cell, method_named(n, assets=assets), f"{job} {n}") for n in names]
    trials = run_entries(entries, prepare, Journal(folder / "episodes.sqlite"))
    return dict(zip(names, trials, strict=True))


def prepare_features(folder: Path, learner, tests) -> None:
    sets = pools.collections()
    for domain in [*sets.base.values(), *(sets.tested[name] for name in tests)]:
        pools.features(folder, learner, domain)


def prepare_names(folder: Path) -> None:
    for domain in [
        *pools.collections().base.values(),
        *pools.collections().reserved.values(),
    ]:
        pools.class_vectors(folder, "name", domain)


def resnets(job: Job, options) -> dict:
    taken = pools.selected(options.folder, job.test, job.by, job.budget)
    histories = pools.train_resnets(options.folder / job.pool, taken, options.passes)
    return {name: (len(taken[name]), each) for name, each in histories.items()}


def accuracies(trials) -> np.ndarray:
    return np.array([trial.accuracy for trial in trials])


def show_methods(title: str, found: dict[str, dict]) -> None:
    """``found`` has each row's trials, by method."""
    names = list(next(iter(found.values())))
    header(title, *names)
    table = [[accuracies(each[name]) for name in names] for each in found.values()]
    for label, cells in zip(found, table, strict=True):
        row(label, *(each.mean() for each in cells))
    columns = dict(zip(names, zip(*table, strict=True), strict=True))
    row("Mean", *(points(estimate(*each)) for each in columns.values()))
    row(
        "Over as3",
        *(
            points(estimate(*np.subtract(each, columns["as3"])), "+")
            for each in columns.values()
        ),
    )
    counts = (
        [len(t.learners) for each in found.values() for t in each[n]] for n in names
    )
    row("Learners kept", *(f"{np.mean(each):.1f}" for each in counts))


def fkt(found: dict[Job, dict], jobs: list[Job]) -> str:
    pairs = [(found[Job(job.kind, job.test)], found[job]) for job in jobs]
    return points(
        estimate(*(accuracies(a["as3"]) - accuracies(b["as3"]) for a, b in pairs)), "+"
    )


def show_grid(found: dict[Job, dict]) -> None:
    header("Selection", "Budget", *METHODS, "FKT", *(f"FKT, {name}" for name in TESTS))
    for by in ("centroid", "name", "random"):
        for budget in BUDGETS:
            grid = [Job("light", test, by, budget) for test in TESTS]
            jobs = [job for job in grid if job in found]
            means = (np.mean([accuracies(found[j][m]) for j in jobs]) for m in METHODS)
            each = (fkt(found, [job]) if job in found else "" for job in grid)
            row(by, budget, *means, fkt(found, jobs), *each)


def draw_choices(found: dict[str, dict], path: Path) -> None:
    names = sorted(
        {n for each in found.values() for n in each["all-learners"][0].learners}
    )
    shares = [
        [np.mean([name in trial.learners for trial in each["as3"]]) for name in names]
        for each in found.values()
    ]
    title = "Tasks in which AS3 kept each learner"
    write_heat_map(np.array(shares), list(found), names, title, path)


def compare_all(jobs: list[Job], pool, options) -> dict[Job, dict]:
    return dict(zip(jobs, pool.map(compare, jobs, [options] * len(jobs)), strict=True))


def run_light(pool, options):
    pool.submit(prepare_features, options.folder, pools.FROZEN, TESTS).result()
    found = compare_all([Job("light", test) for test in TESTS], pool, options)
    whole = {job.test: trials for job, trials in found.items()}
    show_methods("Light learners, all classes", whole)
    draw_choices(whole, options.folder / "light.png")


def run_grid(pool, options):
    pool.submit(prepare_features, options.folder, pools.FROZEN, TESTS).result()
    pool.submit(prepare_names, options.folder).result()
    jobs = [Job("light", test) for test in TESTS] + [
        Job("light", test, by, budget)
        for by in ("centroid", "name", "random")
        for budget in BUDGETS
        for test in TESTS
        if (by, test) != ("name", "omniglot")
    ]
    show_grid(compare_all(jobs, pool, options))


def run_pretrained(pool, options):
    for each in [
        pool.submit(prepare_features, options.folder, n, TESTS)
        for n in pools.PRETRAINED
    ]:
        each.result()
    jobs = {
        test: pool.submit(compare, Job("pretrained", test), options) for test in TESTS
    }
    found = {test: job.result() for test, job in jobs.items()}
    show_methods("Pretrained learners", found)
    draw_choices(found, options.folder / "pretrained.png")


def run_resnets(pool, options):
    whole = [Job("resnet", test) for test in RESNET_TESTS]
    parts = [Job("resnet", test, "centroid", BUDGETS[1]) for test in RESNET_TESTS]
    header("ResNets", "Classes", "Steps", "Seconds")
    # Every step costs the same; seconds compare only if each job has a core.
    runs = {job: pool.submit(resnets, job, options) for job in [whole[0], *parts]}
    for job, run in runs.items():
        trained = run.result()
        classes = ", ".join(f"{name} {count}" for name, (count, _) in trained.items())
        steps, seconds = np.sum([(h.step, h.seconds) for _, h in trained.values()], 0)
        row(job.pool, classes, round(steps), round(seconds))
    # Two comparisons share these learners, and would both embed their base pictures.
    for each in [
        pool.submit(prepare_features, options.folder, learner, RESNET_TESTS)
        for learner in pools.resnet_folders(options.folder / "all", pools.BASE)
    ]:
        each.result()
    jobs = whole + parts
    found = compare_all(jobs, pool, options)
    show_methods("ResNets", {f"{job.test}, {job.by}": found[job] for job in jobs})
    for job in parts:
        print(f"FKT on {job.test}: {fkt(found, [job])}")


def main() -> None:
    parts = {
        "light": run_light,
        "grid": run_grid,
        "pretrained": run_pretrained,
        "resnets": run_resnets,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--jobs", type=int, default=1, help="processes")
    parser.add_argument("--tasks", type=int, default=600)
    parser.add_argument("--urt-episodes", type=int, default=500)
    parser.add_argument("--passes", type=int, default=4, help="for each ResNet")
    options = parser.parse_args()
    options.folder.mkdir(exist_ok=True)
    with processes(options.jobs) as pool:
        for part in options.parts:
            parts[part](pool, options)


if __name__ == "__main__":
    main()
