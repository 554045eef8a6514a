"""Adding, removing, renaming and relabelling."""

import pickle
import shutil
import unicodedata

import numpy as np
import pytest
from support import SMALL, by_class, digest, enrolled, pictures_and_labels

import manyway
from manyway import Classifier, ManywayError, ManywayWarning
from manyway.fitting import settling
from manyway.learners.engines.on_openvino import OpenVinoEngine
from manyway.store.reading import read_model


@pytest.fixture
def newcomer(spare):
    return next(iter(spare.items()))


@pytest.fixture
def queries(glyphs):
    return pictures_and_labels(glyphs / "query")[0]


def test_add_embeds_only_the_new_and_keeps_the_metric(
    shop, newcomer, queries, hundred, no_embeddings, monkeypatch
):
    (label, pictures), model = newcomer, manyway.load(shop, engine="openvino")
    before, classes = model.predict_proba(queries), model.classes_
    calls, run = [], OpenVinoEngine.run
    monkeypatch.setattr(
        OpenVinoEngine, "run", lambda s, x, _: calls.append(1) or run(s, x)
    )
    model.add(pictures, label).save(shop)
    assert len(calls) == 5
    for each in (model, manyway.load(shop)):
        assert list(each.classes_) == sorted([*classes, label])
        assert list(each.predict(hundred / "query" / label)) == [label]
        among_old = each.predict_proba(queries)[:, each.classes_ != label]
        np.testing.assert_allclose(
            among_old / among_old.sum(axis=1, keepdims=True), before, atol=1e-5
        )


@pytest.mark.parametrize("method", ["adaptive", "prototypes", "simpleshot"])
def test_a_class_put_back_is_where_fitting_put_it(method, glyphs, queries, monkeypatch):
    model = Classifier(method, learners=SMALL).fit(glyphs / "support")
    before = model.predict_proba(queries)
    monkeypatch.setattr(settling, "STALE_SHARE", 1)
    model.remove("digit-two").add(glyphs / "support" / "digit-two", "digit-two")
    np.testing.assert_allclose(model.predict_proba(queries), before, atol=2e-3)


def test_adding_a_picture_twice_changes_nothing(cli, shop, newcomer):
    label, pictures = newcomer
    command = ("add", shop, *pictures, pictures[0], "--label", label)
    assert cli(*command).stdout == "Added 5 pictures and 1 new class\n"
    saved = shop.read_bytes()
    assert "0 pictures and 0 new classes; 5 already" in cli(*command).stdout
    assert shop.read_bytes() == saved


def test_one_picture_in_two_classes_is_pointed_out(shop, glyphs):
    picture = by_class(glyphs / "support")["digit-one"][0]
    with pytest.warns(ManywayWarning, match="both 'digit-one' and 'digit-two'"):
        model = manyway.load(shop).add(picture, "digit-two")
    model.remove_pictures(picture, "digit-one").save(shop)
    assert [k for k, v in enrolled(shop).items() if digest(picture) in v] == [
        "digit-two"
    ]


def test_a_removed_class_is_erased(cli, shop, newcomer, tmp_path, no_embeddings):
    folder = tmp_path / "where-it-was"
    shutil.copytree(newcomer[1][0].parent, folder)
    cli("add", shop, folder, "--label", "first-secret")
    cli("rename", shop, "first-secret", "second-secret")
    contents = read_model(shop)
    digests = contents.classes["second-secret"].digests
    shelved = [content for (key, _), content in contents.shelved() if key in digests]
    row = list(contents.classes).index("second-secret")
    mean = contents.state.terms[0].means[row].astype("<f2").tobytes()
    # Pieces, since SQLite splits long values over pages.
    traces = [each[-40:] for each in shelved] + [mean[:40], *digests]
    traces += [b"-secret", b"where-it-was", *(each.hex().encode() for each in digests)]
    assert sum(trace in shop.read_bytes() for trace in traces) >= len(traces) - 2
    assert (
        cli("remove", shop, "second-secret").stdout
        == "Removed 5 pictures and 1 class\n"
    )
    for path in (shop, *no_embeddings.glob("embeddings*")):
        assert not [trace for trace in traces if trace in path.read_bytes()]
    assert "second-secret" not in cli("predict", shop, folder, "--top=99").stdout
    assert {path.name for path in tmp_path.iterdir()} == {
        "shop.mw",
        folder.name,
        "cache",
    }


def test_a_removed_class_is_in_no_copy(shop, tmp_path):
    model = manyway.load(shop).remove("digit-one")
    model.save(tmp_path / "copy.mw")
    for content in (pickle.dumps(model), (tmp_path / "copy.mw").read_bytes()):
        assert b"digit-one" not in content and b"digit-two" in content
    assert "digit-one" in enrolled(shop)


def test_rename_changes_only_the_name(model, shop, queries):
    manyway.load(shop).rename("digit-one", "zzz").save(shop)
    renamed = manyway.load(shop)
    order = [*np.flatnonzero(model.classes_ != "digit-one")]
    order.append(list(model.classes_).index("digit-one"))
    np.testing.assert_allclose(
        renamed.predict_proba(queries),
        model.predict_proba(queries)[:, order],
        atol=1e-6,
    )


def test_single_pictures_by_file_old_path_or_id(cli, glyphs, tmp_path):
    folder = shutil.copytree(glyphs / "support", tmp_path / "support")
    Classifier(learners=SMALL).fit(folder).save(shop := tmp_path / "m.mw")
    first, second, third, *rest = by_class(folder)["digit-one"]
    digests = [digest(each) for each in (first, second, third)]
    second.unlink()
    cli("relabel", shop, shutil.copy(first, tmp_path / "copy"), "--label", "other")
    cli("remove", shop, "--picture", second, "--picture", digests[2][:8].hex())
    assert enrolled(shop)["other"] == {digests[0]}
    assert enrolled(shop)["digit-one"] == set(map(digest, rest))
    cli("rename", shop, "other", "digit-one", "--merge")
    assert len(enrolled(shop)) == 12 and digests[0] in enrolled(shop)["digit-one"]


def test_two_classes_must_stay(shop):
    model = manyway.load(shop)
    with pytest.raises(ManywayError, match="fewer than two"):
        model.remove(model.classes_[1:])
    assert len(model.classes_) == 12


def test_numbers_stay_numbers(cli, glyphs, newcomer, tmp_path):
    paths = pictures_and_labels(glyphs / "support")[0]
    model = Classifier(learners=SMALL).fit(paths, np.repeat(np.arange(12), 5))
    model.save(shop := tmp_path / "m.mw")
    cli("add", shop, *newcomer[1], "--label", "100")
    cli("remove", shop, "3")
    assert manyway.load(shop).classes_.tolist() == [0, 1, 2, *range(4, 12), 100]
    for label in ("lime", 2.5, "007"):
        with pytest.raises(ManywayError, match="labels are int64 numbers"):
            model.add(newcomer[1], label)


def test_two_spellings_of_a_name_are_one_class(shop, newcomer):
    apart, pictures = unicodedata.normalize("NFD", "Cèpe"), newcomer[1]
    model = (
        manyway.load(shop).add(pictures[:2], ["Cèpe", apart]).add(pictures[2], apart)
    )
    assert len(model.classes_) == 13
    assert len(model.remove(apart).classes_) == 12


def test_much_change_refreshes_the_head_from_stored_features(
    cli, shop, spare, glyphs, hundred
):
    labels = list(spare)[:2]
    for label, changed in zip(labels, (5, 0), strict=True):
        cli("add", shop, *spare[label], "--label", label)
        assert manyway.load(shop).info()["changed_since_fit"] == changed
    paths, names = pictures_and_labels(glyphs / "support")
    fresh = Classifier(learners=SMALL).fit(
        paths + [path for label in labels for path in spare[label]],
        names + [label for label in labels for _ in spare[label]],
    )
    queries = pictures_and_labels(hundred / "query")[0][:20]
    assert manyway.load(shop).identify(queries) == fresh.identify(queries)


def test_the_change_is_stored_before_the_refresh(shop, spare, monkeypatch):
    def interrupted(contents):
        raise KeyboardInterrupt

    model = manyway.load(shop)
    for label in list(spare)[:3]:
        model.add(spare[label], label)
    monkeypatch.setattr(settling, "refitted", interrupted)
    with pytest.raises(KeyboardInterrupt):
        model.save(shop)
    assert len(enrolled(shop)) == 15


def test_a_one_shot_model_keeps_its_metric_through_refreshes(hundred, tmp_path):
    paths, labels = (each[::5] for each in pictures_and_labels(hundred / "support"))
    queries = pictures_and_labels(hundred / "query")[0]
    Classifier(learners=SMALL).fit(paths[:50], labels[:50]).save(tmp_path / "m.mw")
    grown = manyway.load(tmp_path / "m.mw").add(paths[50:], labels[50:])
    fresh = Classifier(learners=SMALL).fit(paths, labels)
    np.testing.assert_allclose(
        grown.predict_proba(queries), fresh.predict_proba(queries), atol=1e-4
    )


def test_refit_from_pictures_never_drops_what_was_added(cli, shop, glyphs, newcomer):
    label, pictures = newcomer
    cli("add", shop, *pictures, "--label", label)
    before = enrolled(shop)
    assert "not among these" in cli("refit", shop, glyphs / "support", ok=False).stderr
    table = shop.with_name("more.csv")
    table.write_text("path,label\n" + "".join(f"{p},{label}\n" for p in pictures))
    assert "65 (5 a class)" in cli("refit", shop, glyphs / "support", table).stdout
    assert enrolled(shop) == before


def test_saving_keeps_what_others_saved(shop, newcomer):
    first, second = manyway.load(shop), manyway.load(shop)
    first.remove("digit-one").save(shop)
    second.add(newcomer[1], "new").rename("digit-two", "two").save(shop)
    assert {"new", "two"} <= set(enrolled(shop)) == set(second.classes_)
    assert not {"digit-one", "digit-two"} & set(enrolled(shop))


def test_changes_are_not_saved_over_another_model(model, shop, newcomer):
    opened = manyway.load(shop).add(newcomer[1], "new")
    model.save(shop)
    with pytest.raises(ManywayError, match="another model has replaced it"):
        opened.save(shop)
    opened.save(shop.with_name("kept.mw"))
    assert "new" in enrolled(shop.with_name("kept.mw")).keys() - enrolled(shop).keys()


@pytest.mark.filterwarnings("ignore:.*is now in both")
@pytest.mark.parametrize("seed", range(6))
def test_any_sequence_matches_a_dictionary(seed, shop, glyphs, spare):
    random, model = np.random.default_rng(seed), manyway.load(shop)
    pictures = {k: set(v) for k, v in by_class(glyphs / "support").items()}
    saved = {label: set(each) for label, each in pictures.items()}
    stock = [path for each in list(spare.values())[:5] for path in each]
    names = [*pictures, "007", "NA", "=1+1", "漢字", 'a,"b"', "Z"]

    def one_of(options):
        return sorted(options)[random.integers(len(options))]

    for _ in range(30):
        action, name, old = random.integers(8), one_of(names), one_of(pictures)
        picture = one_of(pictures[old])
        if action <= 1:
            batch = list(random.choice(stock, 3))
            model.add(batch, name)
            pictures.setdefault(name, set()).update(batch)
        elif action == 2 and len(pictures) > 2:
            model.remove(old)
            del pictures[old]
        elif action == 3 and len(pictures) > 2:
            model.rename(old, name, merge=True)
            moved = pictures.pop(old)
            pictures.setdefault(name, set()).update(moved)
        elif action == 4 and len(pictures) > 6:
            model.relabel(picture, name) if name < old else model.remove_pictures(
                picture
            )
            pictures = {label: each - {picture} for label, each in pictures.items()}
            pictures.setdefault(name, set()).update([picture] * (name < old))
            pictures = {label: each for label, each in pictures.items() if each}
        elif action in {5, 6}:
            model.save(shop)
            saved = {label: set(each) for label, each in pictures.items()}
            assert manyway.load(shop).identify(stock[:2]) == model.identify(stock[:2])
        elif action == 7:
            model = manyway.load(shop)
            pictures = {label: set(each) for label, each in saved.items()}
        assert list(model.classes_) == sorted(pictures)
        assert enrolled(shop) == {k: set(map(digest, v)) for k, v in saved.items()}
