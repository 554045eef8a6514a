"""Very many files, very large ones, and being told to stop."""

import os
import signal
import struct
import subprocess
import zlib

import pytest
from PIL import Image
from support import command, difference, encoded, smooth_picture

from manyway.errors import PictureError
from manyway.images.decode import decode
from manyway.images.pictures import read


def linked(folder, count):
    """Many files at the cost of one picture's features."""
    folder.mkdir()
    for index in range(count):
        if index % 50_000 == 0:
            smooth_picture(size=(8, 8)).save(first := folder / f"{index}.png")
        else:
            os.link(first, folder / f"{index}.png")
    return folder


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    return linked(tmp_path_factory.mktemp("many") / "files", 100_000)


def predicting(*arguments):
    return subprocess.Popen(
        command("predict", *arguments, "--format=csv"),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A test run started in the background would pass on its deafness to Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def memory_of(process):
    """The most that it has held so far, in MB."""
    with open(f"/proc/{process.pid}/status") as status:  # noqa: PTH123
        return next(int(line.split()[1]) for line in status if "VmHWM" in line) / 1000


linux = pytest.mark.skipif(not os.path.exists("/proc/self"), reason="reads /proc")  # noqa: PTH110


@linux
def test_a_hundred_thousand_files_stream_in_flat_memory(cli, model_file, many):
    cli("predict", model_file, many / "0.png")
    with predicting(model_file, many) as process:
        # A full pipe holds the process back, so it is alive at both readings.
        memory = [
            memory_of(process)
            for row, _ in enumerate(process.stdout)
            if row in {2000, 97_000}
        ]
    assert process.returncode == 0
    assert memory[1] - memory[0] < 10


def test_a_closed_pipe_ends_it_quietly(model_file, many):
    with predicting(model_file, many) as process:
        assert process.stdout.readline().startswith("path,")
        process.stdout.close()
        said = process.stderr.read()
    assert [line for line in said.splitlines() if "Classifying" not in line] == []


def test_ctrl_c_ends_it_with_whole_rows(model_file, many):
    with predicting(model_file, many) as process:
        rows = [process.stdout.readline() for _ in range(300)]
        process.send_signal(signal.SIGINT)
        rows += process.stdout.readlines()
        said = process.stderr.read()
    assert process.returncode == 130 and "Traceback" not in said
    assert len(rows) < 50_000
    assert all(row.count(",") == 4 and row.endswith("\n") for row in rows)


def test_strict_stops_at_a_damaged_picture(cli, shop, glyphs, tmp_path):
    (tmp_path / "new" / "x").mkdir(parents=True)
    (tmp_path / "new" / "x" / "cut.jpg").write_bytes(b"\xff\xd8\xff")
    before, folders = shop.read_bytes(), (tmp_path / "new", glyphs / "query")
    for name in ("predict", "evaluate", "add"):
        done = cli(name, shop, *folders, "--strict", ok=False)
        assert "cut.jpg: " in done.stderr.splitlines()[-1]
    assert shop.read_bytes() == before


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_a_200_megapixel_photo_is_read(kind):
    small, usual = smooth_picture(size=(160, 120)).convert("L"), Image.MAX_IMAGE_PIXELS
    large = small.resize((16320, 12240), Image.Resampling.NEAREST)
    shown = decode(encoded(large, kind, compress_level=1), 336)
    assert difference(shown.convert("L").resize(small.size), small) < 2
    assert usual == Image.MAX_IMAGE_PIXELS


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [17_000, 1_000_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    content = bytearray(encoded(smooth_picture(), "PNG"))
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = zlib.crc32(content[12:29]).to_bytes(4)
    with pytest.raises(PictureError, match="limit of 260 megapixels"):
        decode(bytes(content), 336)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_a_jpeg_is_judged_by_its_full_size():
    content = bytearray(encoded(smooth_picture(), "JPEG"))
    frame = content.index(b"\xff\xc0")
    content[frame + 5 : frame + 9] = struct.pack(">HH", 17_000, 17_000)
    with pytest.raises(PictureError, match="limit of 260 megapixels"):
        decode(bytes(content), 336)


def test_too_many_bytes_are_refused_unread(tmp_path):
    with (tmp_path / "vast.jpg").open("wb") as file:
        file.truncate(10**12)
    with pytest.raises(PictureError, match="past the limit of 1,000"):
        read(tmp_path / "vast.jpg")
