"""Label tables as spreadsheets save them."""

import unicodedata

import pytest

from manyway.errors import ManywayError, ManywayWarning
from manyway.images.labelled import find_labelled
from manyway.images.tables import Columns

LABELS = ["007", 'a, "b"; c', "NA", "Cèpe"]
PATHS = ["x/1.jpg", "2.jpg", "3.jpg", "x/é.jpg"]
CLEAN = 'path,label\nx/1.jpg,007\n2.jpg,"a, ""b""; c"\n3.jpg,NA\nx/é.jpg,Cèpe\n'


def with_delimiter(delimiter):
    return CLEAN.replace(",", delimiter).replace(f"a{delimiter} ", "a, ")


def read(folder, text, name="labels.csv", **columns):
    content = text if isinstance(text, bytes) else text.encode()
    (folder / name).write_bytes(content)
    return find_labelled([folder / name], columns=Columns(**columns))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").rstrip(),
        with_delimiter(";"),
        with_delimiter("\t"),
        "sep=;\n" + with_delimiter(";"),
        "Stock, by label; spring\n;\n\n" + with_delimiter(";"),
        CLEAN.replace("\n", ",,\n\n,,,\n"),
        CLEAN.replace("path,label", " File Name , CLASS "),
        CLEAN.replace("x/", "x\\"),
        CLEAN.replace("x/", ".\\x\\"),
        CLEAN.replace("3.jpg", "path,label\n3.jpg"),
        "".join(f"{at},{line}\n" for at, line in enumerate(CLEAN.splitlines())),
        unicodedata.normalize("NFD", CLEAN),
    ],
)
def test_every_spelling_reads_as_the_clean_table(tmp_path, text):
    (tmp_path / "x").mkdir()
    for path in PATHS:
        (tmp_path / path).touch()
    found = read(tmp_path, text)
    assert found.labels == LABELS
    assert found.paths == [tmp_path / path for path in PATHS]


def test_columns_can_be_named(tmp_path):
    text = "SKU\tlabel\tFoto\n12\tpaper\t1.jpg\n"
    found = read(tmp_path, text, "stock.TSV", path="foto", label="sku")
    assert (found.paths, found.labels) == ([tmp_path / "1.jpg"], ["12"])


def test_a_row_with_no_label_is_named(tmp_path):
    with pytest.warns(ManywayWarning, match="line 3: 2.jpg has no label"):
        assert read(tmp_path, "path,label\n1.jpg,a\n2.jpg,\n").labels == ["a"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"foto,sku\n1.jpg,a\n", "--path-column"),
        (b"1.jpg,a\n2.jpg,b\n", "no header"),
        (b"path,class,category\n1.jpg,a,b\n", "'class' and 'category'"),
        (b"path,label\n1.jpg,red,large\n", "line 2"),
        (b'path,label\n1.jpg,"a\n2.jpg,b\n3.jpg,c\n', "line 2.*stray quote"),
        (b"path,label\n1.jpg,caf\xe9\n", "UTF-8"),
        ("path,label\n".encode("utf-16"), "UTF-8"),
        (b"path,label\n", "no pictures"),
        (b"", "no header"),
    ],
)
def test_unclear_tables_name_the_cause(tmp_path, content, cause):
    with pytest.raises(ManywayError, match=cause):
        read(tmp_path, content)
