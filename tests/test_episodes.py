"""Samplers, and the split of a collection's classes."""

import json

import numpy as np
import pytest

from manyway import ManywayError
from manyway.benchmark.splitting import split_classes
from manyway.episodes import FixedWays, MetaDataset, members_of, uneven_shots
from manyway.images.labelled import find_labelled


def collection(sizes):
    labels = np.random.default_rng(0).permutation(np.repeat(range(len(sizes)), sizes))
    return members_of(labels), labels


def draws(sampler, count=200):
    return [sampler.draw(np.random.default_rng(seed)) for seed in range(count)]


def assert_sound(episode, labels):
    rows = np.r_[episode.support, episode.queries]
    assert len(set(rows)) == len(rows)
    assert (labels[rows] == episode.classes[np.r_[episode.labels, episode.truth]]).all()


def test_fixed_episodes_use_only_classes_that_are_large_enough():
    members, labels = collection([15, 16, 16, 30, 20, 17, 16])
    for episode in draws(FixedWays(members, 5, 1, 15), 30):
        assert (len(episode.support), len(episode.queries)) == (5, 75)
        assert 0 not in episode.classes
        assert_sound(episode, labels)
    with pytest.raises(ManywayError, match="found 6"):
        FixedWays(members, 7, 1, 15)


def test_meta_dataset_gives_the_known_shots():
    shots, queries = uneven_shots(np.full(5, 20), 0.5, np.zeros(5))
    assert (shots.tolist(), queries) == ([6] * 5, 10)


def test_meta_dataset_keeps_its_bounds():
    members, labels = collection(np.random.default_rng(0).integers(6, 200, 70))
    episodes = draws(MetaDataset(members), 400)
    assert {len(each.classes) for each in episodes} == set(range(5, 51))
    for episode in episodes:
        assert_sound(episode, labels)
        smallest = min(len(members[each]) for each in episode.classes)
        assert set(np.bincount(episode.truth)) == {min(10, smallest // 2)}
        assert len(episode.support) <= 500 and np.bincount(episode.labels).min() >= 1


def test_the_alphabet_and_hierarchy_rules():
    places = [("a", "x")] * 6 + [("a", "y")] * 3 + [("b",)] * 400
    members, _ = collection([4] * len(places))
    within = draws(MetaDataset(members, places, "alphabet"))
    assert {frozenset(places[c] for c in e.classes) for e in within} == {
        frozenset([("a", "x")]),
        frozenset([("b",)]),
    }
    nodes = draws(MetaDataset(members, places, "hierarchy"))
    assert {tuple(sorted(e.classes)) for e in nodes} == {(*range(6),), (*range(9),)}
    capped = MetaDataset(members[:99], [("b",)] * 99, "hierarchy")
    assert {len(each.classes) for each in draws(capped, 5)} == {50}


@pytest.mark.parametrize("sizes", [[9] * 4, [9] * 5 + [1]])
def test_meta_dataset_refuses_too_little(sizes):
    with pytest.raises(ManywayError, match="Meta-Dataset's episodes need"):
        MetaDataset(collection(sizes)[0])


def test_the_split_has_imagenet_mncs_sizes():
    sizes = {f"n{at:05}": 19 if at >= 19167 - 1455 else 20 for at in range(19167)}
    base = [*sizes][:1000]
    split = split_classes(sizes, base)
    assert (len(split.test), len(split.validation), split.novelness) == (
        15000,
        1712,
        15,
    )
    assert len({*split.test, *split.validation, *base, *split.too_small}) == 19167
    assert split == split_classes(dict(reversed(sizes.items())), base)
    assert split.test != split_classes(sizes, base, seed=1).test


def test_split_writes_folders_that_other_commands_read(cli, glyphs, tmp_path):
    names = sorted(each.name for each in (glyphs / "support").iterdir())
    (base := tmp_path / "base.txt").write_text(
        "\ufeff" + "\r\n".join(names[:2]), "utf-8"
    )
    arguments = ["split", glyphs / "support", "--base", base, "-o", tmp_path / "s"]
    assert "only 0 classes" in cli(*arguments, ok=False).stderr
    assert "3.5" in cli(*arguments, "--fewest", 5, "--validation", 3).stdout
    record = json.loads((tmp_path / "s" / "split.json").read_text())
    assert sorted(record["test"] + record["validation"]) == names[2:]
    assert find_labelled([tmp_path / "s" / "test"]).labels == sorted(record["test"] * 5)
    assert "already exists" in cli(*arguments, ok=False).stderr
    base.write_text("\n")
    assert "no base class" in cli(*arguments[:-1], tmp_path / "t", ok=False).stderr
