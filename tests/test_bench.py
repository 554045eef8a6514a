"""``manyway bench``."""

import json

import numpy as np
import pytest
from PIL import Image
from support import RESNET, SHALLOW, SMALL, VIT

import manyway
from manyway.benchmark.cells import Cell, Domain
from manyway.benchmark.results import Result, tabulate
from manyway.benchmark.running import Bench
from manyway.benchmark.trials import Trial
from manyway.images.labelled import Labelled, find_labelled
from manyway.learners.extractor import Extractor
from manyway.training.settings import RATES

SHAPE = ["--shots=2", "--queries=3", "--learner", SMALL]


def domain(folder):
    return Domain.of("glyphs", find_labelled([folder]))


def test_episodes_score_as_a_fitted_classifier_does(hundred):
    cell = Cell(
        domain=domain(hundred / "support"), ways=30, shots=2, queries=3, episodes=2
    )
    methods = ["simpleshot", "adaptive"]
    results = Bench(methods=methods, pools={"": [SMALL]}, extractor=Extractor()).run(
        [cell]
    )
    episode, paths = cell.episode(1), np.array(cell.domain.paths)
    for method, result in zip(methods, results, strict=True):
        model = manyway.Classifier(method, learners=SMALL, random_state=1)
        model.fit(paths[episode.support], episode.labels)
        expected = model.score(paths[episode.queries], episode.truth)
        assert result.trials[1].accuracy == pytest.approx(expected)
        assert expected < 1


def test_frozen_methods_embed_each_picture_once(glyphs, monkeypatch):
    seen, stream = [], Extractor.stream

    def spy(self, sources, *arguments, **options):
        seen.extend(sources)
        return stream(self, sources, *arguments, **options)

    monkeypatch.setattr(Extractor, "stream", spy)
    tested = domain(glyphs / "support")
    cells = [
        Cell(domain=tested, ways=w, shots=2, queries=2, episodes=9) for w in (3, 9)
    ]
    bench = Bench(
        methods=["protonet", "as3"], pools={"": [SMALL]}, extractor=Extractor()
    )
    first = bench.run(cells)
    assert bench.run(cells) == first
    assert len(seen) == len(set(seen)) > 30


def test_the_rate_is_picked_on_validation_classes(glyphs, spare):
    others = [(path, label) for label in [*spare][:3] for path in spare[label]]
    validation = Domain.of("v", Labelled(*map(list, zip(*others, strict=True))))
    cell = Cell(
        domain=domain(glyphs / "support"), ways=2, shots=1, queries=4, episodes=1
    )
    bench = Bench(
        methods=["pmf:epochs=1,copies=1", "sha-cpcc:rate=0.002,epochs=1"],
        pools={"": [SHALLOW]},
        extractor=Extractor("torch"),
        validation=validation,
    )
    picked, given = bench.run([cell])
    assert picked.rate in RATES and given.rate == 0.002
    assert given.trials[0].flat_steps == 1


def test_intervals_differences_and_fkt(glyphs):
    cell = Cell(domain=domain(glyphs / "support"))

    def result(pool, *accuracies):
        return Result(cell, pool, "as3", None, [Trial(a, 0, 0, []) for a in accuracies])

    whole, part = tabulate([result("all", 0.801, 0.901), result("500", 0.838, 0.918)])[
        "results"
    ]
    assert whole["accuracy"] == pytest.approx({"mean": 0.851, "interval": 1.96 * 0.05})
    assert part["difference"] == pytest.approx({"mean": 0.027, "interval": 1.96 * 0.01})
    assert part["fkt"]["mean"] == pytest.approx(-0.027)
    assert whole["fkt"] is whole["difference"] is None


def test_the_usual_number_of_episodes(glyphs):
    tested = domain(glyphs / "support")
    counts = [Cell(domain=tested, ways=ways).count for ways in (None, 80, 160, 2560)]
    assert counts == [600, 600, 80, 80]


def test_bench_writes_a_table_json_and_plots(cli, glyphs, tmp_path):
    (base := tmp_path / "base.txt").write_text("cat\ndog\nowl")
    arguments = ["bench", glyphs / "support", *SHAPE, "--ways=2,12", "--episodes=3"]
    table = cli(*arguments, "--base", base, "-o", tmp_path / "out").stdout
    assert "Novelness ratio of support: 4" in table
    figures = json.loads((tmp_path / "out" / "results.json").read_text())
    assert [(row["ways"], row["method"]) for row in figures["results"]] == [
        (ways, method)
        for ways in (2, 12)
        for method in ("protonet", "simpleshot", "adaptive")
    ]
    assert f"{100 * figures['means'][2]['accuracy']['mean']:.2f} ± " in table
    for name in ("accuracy.png", "learners.png"):
        assert np.ptp(Image.open(tmp_path / "out" / name).convert("L")) > 200


def test_several_domains_and_pools_share_one_table(cli, glyphs, hundred):
    arguments = ["bench", "--sampler=meta-dataset", "--episodes=2", "--method=as3"]
    arguments += [f"--domain=a={glyphs}/{part}" for part in ("support", "query")]
    arguments += [f"--domain=b={hundred}/support", "--engine=torch"]
    arguments += [f"--pool=all={VIT}", f"--pool=all={RESNET}", f"--pool=few={VIT}"]
    heading, *rows = cli(*arguments).stdout.splitlines()
    assert "FKT" in heading
    assert [row.split()[:2] for row in rows] == [
        [name, pool] for name in ("a", "b", "Mean") for pool in ("all", "few")
    ]


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (["--ways=13"], "need 13 classes"),
        (["--ways=5;6"], "commas between"),
        (["--base", "{glyphs}/query"], "base classes among its own"),
        (["--alphabets=x"], "no domain is named"),
        (["-o", "{glyphs}"], "holds other files"),
    ],
)
def test_bad_benchmarks_are_refused(extra, message, cli, glyphs):
    extra = [each.format(glyphs=glyphs) for each in extra]
    assert message in cli("bench", glyphs / "support", *SHAPE, *extra, ok=False).stderr
