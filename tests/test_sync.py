import shutil

import pytest
from support import SMALL, by_class, digest, enrolled

import manyway


@pytest.fixture
def folder(glyphs, tmp_path):
    return shutil.copytree(glyphs / "support", tmp_path / "support")


@pytest.fixture
def shop(folder, tmp_path):
    manyway.Classifier(learners=SMALL).fit(folder).save(tmp_path / "shop.mw")
    return tmp_path / "shop.mw"


def on_disk(folder):
    return {label: set(map(digest, each)) for label, each in by_class(folder).items()}


def test_sync_shows_asks_and_then_matches(cli, shop, folder, spare):
    assert cli("sync", shop, folder).stdout == "Already up to date\n"
    classes, (new, more, *_) = by_class(folder), spare.values()
    shutil.copytree(new[0].parent, folder / "newcomer")
    shutil.copy(more[0], folder / "digit-zero" / "extra.png")
    shutil.rmtree(folder / "digit-one")
    (folder / "digit-two").rename(folder / "two")
    classes["digit-three"][0].rename(folder / "digit-four" / "moved.png")
    classes["digit-five"][0].unlink()
    classes["digit-six"][0].rename(folder / "digit-six" / "refiled.png")
    before = shop.read_bytes()
    shown = cli("sync", shop, folder, "--dry-run").stdout
    verbs = [line[:18].strip() for line in shown.splitlines()]
    assert verbs == [
        "Rename",
        "New class",
        "Add",
        "Move",
        "Update",
        "Remove class",
        "Remove",
    ]
    for typed in ("", "n\n"):
        refused = cli("sync", shop, folder, ok=False, typed=typed)
        assert refused.stdout == shown
        assert "Erase 6 pictures and 1 class?" in refused.stderr
    assert shop.read_bytes() == before
    cli("sync", shop, folder, typed="y\n")
    assert enrolled(shop) == on_disk(folder)
    assert b"digit-one" not in shop.read_bytes()
    assert cli("sync", shop, folder).stdout == "Already up to date\n"


def test_a_damaged_file_does_not_erase_its_picture(cli, shop, folder):
    before, pictures = enrolled(shop), by_class(folder)["digit-one"]
    pictures[0].write_bytes(pictures[0].read_bytes()[:200])
    pictures[1].unlink()
    pictures[1].symlink_to("unplugged-drive")
    done = cli("sync", shop, folder, "--yes")
    assert pictures[0].name in done.stderr and pictures[1].name in done.stderr
    assert enrolled(shop) == before


def test_python_removes_only_when_allowed(shop, folder):
    model = manyway.load(shop)
    shutil.rmtree(folder / "digit-one")
    assert model.sync(folder, dry_run=True).removed_classes == ["digit-one"]
    with pytest.raises(manyway.ManywayError, match="remove=True"):
        model.sync(folder)
    assert len(model.classes_) == 12
    model.sync(folder, remove=True)
    assert len(model.classes_) == 11


def test_regrouping_folders_needs_no_leave(shop, folder):
    (folder / "digits").mkdir()
    (folder / "digit-one").rename(folder / "digits" / "digit-one")
    model = manyway.load(shop)
    assert model.sync(folder).places == {"digit-one": ("digits",)}
    assert not model.sync(folder)
