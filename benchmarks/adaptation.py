"""Adapting to Meta-Dataset's tasks, with eight learners' features given."""

import numpy as np
from common import header, row

from manyway.benchmark.trials import try_frozen
from manyway.episodes import MetaDataset, members_of
from manyway.fitting.methods import method_named
from manyway.heads.source import ArraySource, View

LEARNERS, WIDTH, CLASSES, PICTURES, TASKS = 8, 512, 60, 120, 200


def main() -> None:
    # Only the sizes matter here. Classes this large give tasks of the usual support.
    random, labels = np.random.default_rng(0), np.arange(CLASSES).repeat(PICTURES)
    features = {
        str(at): random.standard_normal((CLASSES, WIDTH), "f")[labels]
        + (2 + at) * random.standard_normal((len(labels), WIDTH), "f")
        for at in range(LEARNERS)
    }
    views = [View(learner=name, name="final", parts=((0, WIDTH),)) for name in features]
    source, sampler = ArraySource(features, views), MetaDataset(members_of(labels))
    tasks = [sampler.draw(random) for _ in range(TASKS)]
    ways, support = np.mean([(len(t.classes), len(t.support)) for t in tasks], axis=0)
    header(f"{ways:.0f} ways, {support:.0f} pictures", "Mean (ms)", "Slowest (ms)")
    for name in ("as3", "as3:form=paper", "sur", "all-learners"):
        method = method_named(name)
        times = [
            1e3 * try_frozen(method, source, task, 0).adapting
            for task in tasks[:1] + tasks
        ][1:]
        row(name, f"{np.mean(times):.1f}", f"{max(times):.1f}")


if __name__ == "__main__":
    main()
