"""Choosing base classes: the rules, the names, the table and the command."""

import csv
import shutil
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import constants
from PIL import Image
from scipy.spatial.distance import cdist
from support import SMALL, by_class, smooth_picture
from typer.testing import CliRunner

from manyway.cli import app
from manyway.errors import LearnerError, ManywayError, ManywayWarning
from manyway.images.tables import Columns, read_table, write_table
from manyway.learners.names import DEFAULT_ENCODER, embed_names
from manyway.selection.base_classes import choose_classes, select_classes

ANIMALS = ["n02129604_tiger", "lion", "wolf", "zebra", "giraffe", "leopard", "rabbit"]
TOOLS = ["hammer", "wrench", "screwdriver", "power_drill", "pliers", "chisel", "saw"]


def at(*degrees):
    return np.stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))], axis=1)


def make_classes(root, names):
    for name in names:
        (root / name).mkdir(parents=True)
        smooth_picture().save(root / name / "0.png")
    return root


def run(*arguments):
    words = ["select-classes", *map(str, arguments)]
    return CliRunner().invoke(app, words, catch_exceptions=False)


def labels_in(table):
    return {label for _, label in read_table(Path(table), Columns())}


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_classes(tmp_path / "animals", ANIMALS)
    make_classes(tmp_path / "tools", TOOLS)
    Path("names.txt").write_text("cheetah\n\nelephant\nfox\nkangaroo\n")
    return ["--domain", "tools", "--domain", "zoo=animals", "--novel", "names.txt"]


@pytest.mark.parametrize(("mode", "kept"), [("ranking", [0, 1]), ("cover", [0])])
def test_ranking_fills_the_budget_and_cover_does_not(mode, kept):
    with pytest.warns(ManywayWarning, match="every domain"):
        found = select_classes(at(0, 30, 90), np.zeros(3, int), at(10), 2, mode)
    assert found.tolist() == kept


@pytest.mark.parametrize(
    ("size", "retained", "stays"),
    [(70, 7, False), (70, 8, True), (20, 5, False), (20, 6, True)],
)
def test_a_domain_that_retains_little_is_dropped_unrefilled(size, retained, stays):
    base = at(*[0] * retained, *[90] * (size - retained), *[10] * 20, *[20] * 5)
    domains = np.repeat([0, 1], [size, 25])
    kept = select_classes(base, domains, at(0), retained + 20)
    assert kept.tolist() == [*range(retained * stays), *range(size, size + 20)]


def test_if_every_domain_would_go_the_one_with_most_stays():
    with pytest.warns(ManywayWarning, match=r"most \(2\)"):
        kept = select_classes(at(0, 80, 5, 10), np.array([0, 0, 1, 1]), at(0), 3)
    assert kept.tolist() == [2, 3]


def test_ranking_matches_summed_cosine_distances():
    random = np.random.default_rng(0)
    base, novel = random.normal(size=(53, 7)), random.normal(size=(11, 7))
    expected = np.argsort(cdist(base, novel, "cosine").sum(axis=1))[:20]
    assert choose_classes(base, novel, 20, "ranking", 0).tolist() == sorted(expected)


@pytest.mark.parametrize("mode", ["ranking", "cover"])
def test_repeats_count_and_ties_go_to_the_lowest(mode):
    base = at(0, 90, 90, 0)
    assert choose_classes(base, at(0, 80), 1, mode, 0).tolist() == [0]
    assert choose_classes(base, at(0, 80, 80), 1, mode, 0).tolist() == [1]


@pytest.mark.parametrize("seed", range(8))
def test_a_tight_cover_keeps_the_budget_and_is_near_the_best_subset(seed):
    random = np.random.default_rng(seed)
    base, novel = random.normal(size=(16, 12)), random.normal(size=(40, 12))
    costs = cdist(base, novel, "cosine")
    kept = choose_classes(base, novel, 3, "cover", 0)
    best = min(costs[[*rows]].min(axis=0).sum() for rows in combinations(range(16), 3))
    assert len(kept) == 3
    assert costs[kept].min(axis=0).sum() < 1.03 * best


def test_random_draws_are_uniform_and_repeatable():
    def draw(seed):
        return select_classes(
            at(*range(20)), np.zeros(20, int), at(0), 10, "random", seed
        )

    draws = np.array([draw(seed) for seed in range(400)])
    assert (np.diff(draws) > 0).all()
    assert (draws[7] == draw(7)).all()
    assert np.bincount(draws.ravel()) == pytest.approx(np.full(20, 200), abs=40)


@pytest.mark.parametrize("novel", [at(np.nan), at(), np.ones((1, 3))])
def test_unusable_vectors_are_refused(novel):
    with pytest.raises(ManywayError, match=r"NaN|shapes"):
        select_classes(at(0, 30), np.zeros(2, int), novel, 1)


def test_a_name_averages_its_tokens_with_sep_and_without_cls(capfd):
    from transformers import AutoModel, AutoTokenizer

    found = embed_names(["European_fire_salamander", "n01443537_goldfish", "ox", "ox"])
    assert capfd.readouterr().err == ""
    tokenizer = AutoTokenizer.from_pretrained(DEFAULT_ENCODER)
    model = AutoModel.from_pretrained(DEFAULT_ENCODER)
    texts = ["European fire salamander", "goldfish", "ox", "ox"]
    for vector, text in zip(found, texts, strict=True):
        states = model(**tokenizer(text, return_tensors="pt")).last_hidden_state
        assert vector == pytest.approx(states[0, 1:].mean(0).detach().numpy(), abs=1e-4)


def test_an_encoder_folder_must_be_whole_and_unpickled(tmp_path):
    from transformers import BertConfig, BertModel

    config = BertConfig(hidden_size=12, num_hidden_layers=1, intermediate_size=8)
    BertModel(config).save_pretrained(tmp_path)
    with pytest.raises(LearnerError, match="vocabulary"):
        embed_names(["ox"], str(tmp_path))
    (tmp_path / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nox\n")
    assert embed_names(["ox"], str(tmp_path)).shape == (1, 12)
    config.num_hidden_layers = 2
    config.save_pretrained(tmp_path)
    with pytest.raises(LearnerError, match="weights are missing"):
        embed_names(["ox"], str(tmp_path))
    (tmp_path / "model.safetensors").rename(tmp_path / "pytorch_model.bin")
    with pytest.raises(LearnerError, match=r"no file named model\.safetensors"):
        embed_names(["ox"], str(tmp_path))


def test_an_encoder_that_cannot_be_fetched_is_one_line(monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(LearnerError, match=r"^some/encoder: cannot fetch[^\n]*$"):
        embed_names(["ox"], "some/encoder")


def test_a_table_round_trips_and_holds_no_formula(tmp_path):
    names = ["=SUM(A1)", "+1", "-1", "@x", " =x", 'a,"b";=c', "back\\slash", "é"]
    folder = make_classes(tmp_path / "deep" / "er", names)
    (tmp_path / "link").symlink_to(folder)
    elsewhere = make_classes(tmp_path, ["ox"]) / "ox" / "0.png"
    rows = [(folder / name / "0.png", f"d/{name}") for name in names]
    rows.append((elsewhere, "d/ox"))
    table = tmp_path / "link" / "t.csv"
    with pytest.warns(ManywayWarning, match="cannot hold"):
        assert write_table(table, [*rows, (folder / "a\nb.png", "d/x")]) == len(rows)
    assert [(p.resolve(), label) for p, label in read_table(table, Columns())] == rows
    cells = [
        c for row in csv.reader(table.read_text("utf-8").splitlines()) for c in row
    ]
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells)


def test_names_find_the_related_domain(home):
    more = ["monkey", "camel", "deer", "panda", "hyena"]
    make_classes(Path("animals"), more)
    done = run(*home, "--budget", 8, "-o", "s.csv", "--heat-map", "s.png")
    kept = labels_in("s.csv")
    assert len(kept) >= 6
    assert kept <= {f"zoo/{name}" for name in ANIMALS + more}
    tools, zoo, _ = done.stdout.splitlines()
    assert tools.endswith("of 7 classes, dropped")
    assert zoo.endswith(f"{len(kept)} of 12 classes")
    assert Image.open("s.png").format == "PNG"


def test_numbered_names_are_warned_of(home):
    make_classes(Path("letters"), ["character01", "character02", "7", "Boeing_747"])
    with pytest.warns(ManywayWarning, match="letters: .*mean nothing") as caught:
        run(*home, "--domain", "letters", "--budget", 18, "-o", "s.csv")
    assert len(caught) == 1


def test_centroids_find_the_same_classes_without_unreadable_pictures(glyphs, tmp_path):
    base = shutil.copytree(glyphs / "support", tmp_path / "base")
    wanted = list(by_class(base))[1::2]
    for name in wanted:
        shutil.copytree(base / name, tmp_path / "novel" / name[::-1])
    for broken in base / "a" / "0.png", base / wanted[0] / "broken.png":
        broken.parent.mkdir(exist_ok=True)
        broken.write_bytes(b"no picture")
    table = tmp_path / "s.csv"
    with pytest.warns(ManywayWarning, match="left out"):
        run(
            *("--domain", base, "--novel", tmp_path / "novel", "--budget", 13),
            *("--by", "centroid", "--mode", "cover", "--learner", SMALL, "-o", table),
        )
    assert labels_in(table) == {f"base/{name}" for name in wanted}
    assert len(read_table(table, Columns())) == 6 * 5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--budget", 0], "from 1 to the 14"),
        (["--budget", 15], "from 1 to the 14"),
        (["--mode", "best"], "no mode"),
        (["--seed", -1], "seed"),
        (["--by", "colour"], "name or centroid"),
        (["--by", "centroid"], "no centroids"),
        (["--learner", SMALL], "--by centroid"),
        (["--novel", "empty.txt"], "no names"),
        (["-o", "s.mw"], r"ends in \.csv"),
        (["-o", "old.csv"], "--force"),
        (["-o", "old.csv", "--force", "--domain", "x=old.csv"], "one of the inputs"),
        (["--heat-map", "tools/saw/0.png", "--force"], "one of the inputs"),
        (["--heat-map", "nowhere/s.png"], "does not exist"),
    ],
)
def test_bad_requests_change_nothing(home, arguments, message):
    def files():
        return {path: path.read_bytes() for path in Path().rglob("*.*")}

    Path("old.csv").write_text("path,label\ntools/saw/0.png,saw\n")
    Path("empty.txt").touch()
    before = files()
    with pytest.raises(ManywayError, match=message):
        run(*home, "--budget", 7, "-o", "s.csv", *arguments)
    assert files() == before


def test_force_replaces_and_a_txt_may_be_a_table(home, cli):
    Path("names.txt").write_text("path,label\ntools/saw/0.png,saw\n")
    Path("s.csv").write_text("earlier")
    by_centroid = ["--by", "centroid", "--mode", "random"]
    cli("select-classes", *home, *by_centroid, "--budget", 14, "-o", "s.csv", "--force")
    assert len(labels_in("s.csv")) == 14
