"""Fetching timm's weights: manyway's only use of the network."""

import hashlib
import logging
from contextlib import suppress
from pathlib import Path

import huggingface_hub
from huggingface_hub.errors import LocalEntryNotFoundError

from manyway.errors import LearnerError, first_line

WEIGHTS_FILE = "model.safetensors"


def fetch_weights(repository: str, revision: str | None = None) -> Path:
    """The weights on disk, downloaded only if they are not there yet.

    ``revision`` is the commit that a model was fitted with. A mirror may lack it, so
    the main branch is tried next; callers check the hash either way.
    """
    revisions = dict.fromkeys([revision, None])
    for commit in revisions:
        found = huggingface_hub.try_to_load_from_cache(
            repository, WEIGHTS_FILE, revision=commit
        )
        if isinstance(found, str):
            return Path(found)
    if revision:
        with suppress(LearnerError):
            return _download(repository, revision)
    return _download(repository, None)


def file_hash(path: Path) -> str:
    with path.open("rb") as weights:
        return hashlib.file_digest(weights, "sha256").hexdigest()


def _download(repository: str, revision: str | None) -> Path:
    # The hub client logs each retry; users get one line instead.
    log = logging.getLogger("huggingface_hub")
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        return Path(
            huggingface_hub.hf_hub_download(repository, WEIGHTS_FILE, revision=revision)
        )
    except Exception as error:  # The client lets its HTTP library's errors through.
        offline = isinstance(error, LocalEntryNotFoundError)
        cause = "huggingface.co cannot be reached" if offline else first_line(error)
        raise LearnerError(
            f"{repository}: cannot fetch the weights ({cause}). Connect to the "
            "network once, or give a folder of weights as the learner."
        ) from error
    finally:
        log.setLevel(level)
