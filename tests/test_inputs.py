"""Finding pictures, naming their classes, and reading arrays."""

import os
import unicodedata

import numpy as np
import pytest
from support import smooth_picture

from manyway.errors import ManywayError, ManywayWarning, PictureError, strictly
from manyway.images.labelled import find_labelled
from manyway.images.pictures import as_sources, read


def lay_out(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def test_classes_take_their_own_folder_name_where_those_differ(tmp_path):
    lay_out(tmp_path, "Fruit/Apple/Gala/1.JPG", "Fruit/Lime/1.HeIc", "007/1.png")
    found = find_labelled([tmp_path])
    assert found.labels == ["007", "Gala", "Lime"]
    assert found.taxonomy == {"007": (), "Gala": ("Fruit", "Apple"), "Lime": ("Fruit",)}


def test_classes_take_their_path_where_names_repeat(tmp_path):
    lay_out(tmp_path, "Greek/01/a.png", "Latin/01/a.png", "Latin/02/a.png")
    assert find_labelled([tmp_path]).labels == ["Greek/01", "Latin/01", "Latin/02"]


def test_part_of_a_collection_is_named_as_the_model_names_it(tmp_path):
    lay_out(tmp_path, "Latin/01/a.png", "Latin/02/a.png")
    known = {"Greek/01", "Latin/01", "Latin/02"}
    assert find_labelled([tmp_path], known).labels == ["Latin/01", "Latin/02"]


def test_several_roots_share_classes_across_depths_and_spellings(tmp_path):
    apart = unicodedata.normalize("NFD", "Cèpe")
    lay_out(tmp_path, "shop/Veg/Cèpe/1.jpg", f"studio/Veg/Fungi/{apart}/1.jpg")
    found = find_labelled([tmp_path / "shop", tmp_path / "studio"])
    assert found.labels == ["Cèpe", "Cèpe"]


def test_litter_and_link_loops_are_passed_over(tmp_path):
    lay_out(tmp_path, "a/1.jpg", "a/._1.jpg", "a/Thumbs.db", "__MACOSX/a/1.jpg")
    lay_out(tmp_path, ".git/x/1.jpg", "b/1.jpg")
    (tmp_path / "a/up").symlink_to(tmp_path)
    assert find_labelled([tmp_path]).paths == [
        tmp_path / "a/1.jpg",
        tmp_path / "b/1.jpg",
    ]


@pytest.mark.parametrize("odd", ["loose.jpg", "empty/.keep"])
def test_what_is_left_out_is_named(tmp_path, odd):
    lay_out(tmp_path, "a/1.jpg", "b/1.jpg", odd)
    with pytest.warns(ManywayWarning, match=odd.split("/")[0]):
        assert find_labelled([tmp_path]).labels == ["a", "b"]


@pytest.mark.parametrize(
    "names",
    [
        ("train/a/1.jpg", "test/a/1.jpg"),
        ("Train/a/1.jpg", "Train/b/1.jpg", "test/1.jpg"),
        ("set/train/a/1.jpg", "set/val/a/1.jpg"),
        ("a/train/1.jpg", "a/test/1.jpg"),
    ],
)
def test_train_and_test_are_not_merged(tmp_path, names):
    lay_out(tmp_path, *names)
    with pytest.raises(ManywayError, match="training and a test split"):
        find_labelled([tmp_path])


def test_a_class_may_be_called_train(tmp_path):
    lay_out(tmp_path, "train/1.jpg", "test/1.jpg", "tram/1.jpg")
    assert find_labelled([tmp_path]).labels == ["test", "train", "tram"]


def test_a_link_above_the_root_brings_in_no_neighbours(tmp_path):
    lay_out(tmp_path, "root/a/1.jpg", "root/b/1.jpg", "private/1.jpg")
    (tmp_path / "root/a/up").symlink_to(tmp_path)
    (tmp_path / "root/c").symlink_to(tmp_path / "private")
    assert find_labelled([tmp_path / "root"]).labels == ["a", "b", "c"]


def test_pictures_are_known_by_content_and_other_files_are_named(tmp_path):
    lay_out(tmp_path, "a/1.jpg", "b/1.NEF", "b/notes.txt", "b/desktop.ini")
    (tmp_path / "b/notes.txt").write_text("BMW, P1 and others")
    smooth_picture().save(tmp_path / "a/download", "WEBP")
    with pytest.warns(ManywayWarning, match=r"not pictures: \S+notes.txt.$"):
        found = find_labelled([tmp_path]).paths
    assert [path.name for path in found] == ["1.jpg", "download", "1.NEF"]
    with pytest.raises(PictureError, match="Export it as a JPEG"):
        read(found[2])


def test_links_that_lead_nowhere_and_pipes_are_errors_not_hangs(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a/loop.jpg").symlink_to("loop.jpg")
    (tmp_path / "a/lost.jpg").symlink_to("gone.jpg")
    os.mkfifo(tmp_path / "a/pipe.jpg")
    paths = find_labelled([tmp_path]).paths
    for path, cause in zip(paths, ["links", "No such", "not a file"], strict=True):
        with pytest.raises(PictureError, match=cause):
            read(path)


@pytest.mark.parametrize("odd", ["loose.jpg", "empty/.keep"])
def test_strict_stops_where_something_is_left_out(tmp_path, odd):
    lay_out(tmp_path, "a/1.jpg", "b/1.jpg", odd)
    with strictly(True), pytest.raises(ManywayError, match=odd.split("/")[0]):
        find_labelled([tmp_path])


def test_floats_from_zero_to_one_are_the_same_picture():
    pixels = np.asarray(smooth_picture())
    assert read(pixels / 255).digest == read(pixels).digest


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.zeros((3, 40, 50), np.uint8), "layout"),
        (np.zeros((3, 40, 3), np.uint8), "layout"),
        (np.zeros(7, np.uint8), "layout"),
        (np.full((40, 50, 3), 200.0), "range"),
        (np.full((40, 50, 3), -0.5), "range"),
        (np.full((40, 50, 3), np.nan), "range"),
        (np.zeros((40, 50), np.uint16), "range"),
        (np.zeros((0, 50, 3), np.uint8), "no pixels"),
    ],
)
def test_ambiguous_arrays_get_a_message(array, cause):
    with pytest.raises(PictureError, match=cause):
        read(array)


@pytest.mark.parametrize(
    ("shape", "count"), [((6, 9, 9, 3), 6), ((6, 9, 9), 6), ((9, 9, 3), 1)]
)
def test_stacks_are_split_into_pictures(shape, count):
    assert len(as_sources(np.zeros(shape, np.uint8))) == count


@pytest.mark.parametrize("shape", [(3, 9, 9), (9, 9)])
def test_a_stack_that_may_be_one_picture_gets_a_message(shape):
    with pytest.raises(ManywayError, match="one picture or several"):
        as_sources(np.zeros(shape, np.uint8))


def test_images_that_look_different_have_different_digests():
    first = smooth_picture().quantize(8)
    recoloured, turned = first.copy(), first.copy()
    recoloured.putpalette(first.getpalette()[::-1])
    turned.getexif()[274] = 3
    assert len({read(each).digest for each in (first, recoloured, turned)}) == 3
