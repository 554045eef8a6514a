"""Fetching weights from Hugging Face."""

import hashlib
import logging
from contextlib import suppress
from pathlib import Path

import huggingface_hub
from huggingface_hub import constants

from manyway.errors import LearnerError, first_line

WEIGHTS_FILE = "model.safetensors"

# For programs that imported the client before manyway could set its switch.
constants.HF_HUB_DISABLE_TELEMETRY = True
# Mirrors may ask for a timeout of decades, and past 24 days httpcore2 cannot connect.
constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 86_400)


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


def fetch_files(repository: str, patterns: list[str]) -> None:
    """Put those at the top of a repository in the hub's cache."""
    huggingface_hub.snapshot_download(
        repository, allow_patterns=patterns, ignore_patterns="*/*"
    )


def file_hash(path: Path) -> str:
    with path.open("rb") as weights:
        return hashlib.file_digest(weights, "sha256").hexdigest()


def _download(repository: str, revision: str | None) -> Path:
    # The hub client logs each retry; users get one line instead.
    log = logging.getLogger("huggingface_hub")
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        # Asked once first: with no network, a download retries for half a minute.
        address = huggingface_hub.hf_hub_url(
            repository, WEIGHTS_FILE, revision=revision
        )
        huggingface_hub.get_hf_file_metadata(address, timeout=60)
        return Path(
            huggingface_hub.hf_hub_download(repository, WEIGHTS_FILE, revision=revision)
        )
    except Exception as error:  # The client lets its HTTP library's errors through.
        raise LearnerError(
            f"{repository}: cannot fetch the weights from huggingface.co "
            f"({first_line(error)}). Connect to the network once, or give a folder of "
            "weights as the learner."
        ) from error
    finally:
        log.setLevel(level)
