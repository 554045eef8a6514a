import pytest
from support import SMALL, encoded, smooth_picture

import manyway
from manyway.errors import ManywayWarning
from manyway.learners import file_cache
from manyway.learners.embedding_cache import EmbeddingCache
from manyway.learners.engines.on_openvino import OpenVinoEngine


@pytest.fixture
def runs(monkeypatch):
    """Grows by one for each picture that reaches a backbone."""
    seen, run = [], OpenVinoEngine.run

    def counting(self, pixels, _):
        seen.extend(pixels)
        return run(self, pixels)

    monkeypatch.setattr(OpenVinoEngine, "run", counting)
    return seen


def embed(pictures, learner=SMALL):
    return manyway.Embedder(learner, engine="openvino").fit().transform(pictures)


def test_content_not_path_is_the_key(tmp_path, runs):
    first, second = tmp_path / "a.png", tmp_path / "b.png"
    smooth_picture(100).save(first)
    before = embed([first])
    first.rename(second)
    assert (embed([second]) == before).all()
    assert len(runs) == 1
    smooth_picture(101).save(second)
    assert (embed([second]) != before).any()
    embed([second], SMALL.replace("112", "64"))
    assert len(runs) == 3


def test_an_interrupted_run_resumes(runs):
    pictures = [encoded(smooth_picture(200 + seed), "PNG") for seed in range(40)]
    with pytest.raises(manyway.ManywayError, match="picture 30"):
        embed([*pictures[:30], b"damaged", *pictures[30:]])
    runs.clear()
    embed(pictures)
    assert len(runs) == 10


def test_the_least_recently_used_go_first(empty_cache, monkeypatch):
    monkeypatch.setenv("MANYWAY_CACHE_GB", "0.001")
    for index in range(300):
        cache = EmbeddingCache()
        cache.put(b"%d" % index, bytes(10_000))
        assert index == 0 or cache.get(b"0")
        cache.close()
    cache = EmbeddingCache()
    assert cache.get(b"299") and not cache.get(b"1")
    cache.close()
    assert sum(path.stat().st_size for path in empty_cache.iterdir()) <= 1e6


def test_graphs_are_bounded_and_checked(empty_cache, monkeypatch):
    monkeypatch.setenv("MANYWAY_CACHE_GB", "0.001")
    for name in "abc":
        file_cache.keep(name, name.encode() * 400_000)
    assert sum(file_cache.recall(name) is not None for name in "abc") == 2
    file_cache.keep("d", b"whole")
    path = empty_cache / "learners" / "d"
    path.write_bytes(path.read_bytes()[:-1])
    assert file_cache.recall("d") is None


def test_a_damaged_cache_starts_afresh(empty_cache):
    empty_cache.mkdir()
    (empty_cache / "embeddings.sqlite").write_bytes(b"junk" * 1000)
    cache = EmbeddingCache()
    cache.put(b"key", b"value")
    cache.close()
    assert EmbeddingCache().get(b"key") == b"value"


def test_work_goes_on_where_no_cache_can_be_made(tmp_path, monkeypatch):
    expected = embed([smooth_picture()])
    (tmp_path / "file").touch()
    monkeypatch.setenv("MANYWAY_CACHE", str(tmp_path / "file" / "cache"))
    with pytest.warns(ManywayWarning, match="without the embedding cache"):
        assert (embed([smooth_picture()]) == expected).all()
