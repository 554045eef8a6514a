"""Where the caches live and how large they may grow."""

import math
import os
from pathlib import Path

import platformdirs

from manyway.errors import ManywayError

DEFAULT_GIGABYTES = 4.0


def cache_folder() -> Path:
    given = os.environ.get("MANYWAY_CACHE")
    folder = (
        Path(given).expanduser() if given else platformdirs.user_cache_path("manyway")
    )
    # Private: it holds thumbnails of the user's pictures.
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def cache_limit() -> int:
    """Bytes allowed to the embeddings, and as many again to the graphs."""
    given = os.environ.get("MANYWAY_CACHE_GB") or DEFAULT_GIGABYTES
    try:
        gigabytes = float(given)
    except ValueError:
        gigabytes = math.nan
    if not 0 <= gigabytes < math.inf:
        raise ManywayError(f"MANYWAY_CACHE_GB must be a number from 0; got {given!r}.")
    return int(gigabytes * 1e9)
