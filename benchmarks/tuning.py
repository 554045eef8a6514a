"""The quick fine-tuning loop beside the literal one, on the same episodes."""

import argparse
import resource

import numpy as np
from common import SETS, header, points, row, whole_set

from manyway.benchmark.cells import Cell, Domain
from manyway.benchmark.results import estimate
from manyway.benchmark.running import Bench
from manyway.learners.extractor import Extractor
from manyway.learners.pool import DINOV2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--learner", default=DINOV2)
    parser.add_argument("--ways", type=int, default=80)
    parser.add_argument("--shots", type=int, default=5)
    parser.add_argument("--queries", type=int, default=5, help="or all that there are")
    parser.add_argument("--episodes", type=int, default=2)
    parser.add_argument("--quick", default="sha-cpcc")
    parser.add_argument("--literal", default="sha-cpcc:tuning=literal", help="or none")
    options = parser.parse_args()

    methods = {"Frozen": "protonet", "Quick": options.quick, "Literal": options.literal}
    methods = {name: each for name, each in methods.items() if each != "none"}
    bench = Bench(
        methods=[*methods.values()],
        pools={"": [options.learner]},
        extractor=Extractor(),
    )
    shape = {k: getattr(options, k) for k in ("ways", "shots", "episodes")}
    header("Set", *methods, "Quick less the last", "Quick (s)", "Last (s)", "Ratio")
    gaps = []
    for name in options.sets:
        domain = Domain.of(name, whole_set(name))
        spare = min(map(len, domain.members)) - options.shots
        cell = Cell(domain=domain, queries=min(options.queries, spare), **shape)
        results = bench.run([cell])
        quick, last = (
            np.mean([t.adapting for t in r.trials]) for r in (results[1], results[-1])
        )
        gaps.append(results[1].accuracies - results[-1].accuracies)
        means = (result.accuracies.mean() for result in results)
        times = f"{quick:.1f}", f"{last:.1f}", f"{last / quick:.1f}x"
        row(name, *means, points(estimate(gaps[-1]), "+"), *times)
    print(f"\nMean difference: {points(estimate(np.concatenate(gaps)), '+')}")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"Peak resident memory: {peak / 1e6:.1f} GB")


if __name__ == "__main__":
    main()
