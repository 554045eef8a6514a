"""Class names as vectors, from a text encoder."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from manyway.arrays import Floats, blocks
from manyway.errors import LearnerError, ManywayError, first_line
from manyway.extras import require
from manyway.progress import track

DEFAULT_ENCODER = "google-bert/bert-base-uncased"
_FILES = ["*.json", "*.txt", "*.model", "model*.safetensors"]
_MOST_TOKENS = 128


def as_words(name: str) -> str:
    """A class's name as text, without a WordNet id."""
    return " ".join(re.sub(r"\bn\d{8}[_ -](?=.)|[_/]", " ", name).split()) or name


def embed_names(names: Sequence[str], encoder: str = DEFAULT_ENCODER) -> Floats:
    """Average each name's last-layer tokens, less ``[CLS]``: (n_names, n_features).

    ``encoder`` is a Hugging Face name or a folder, with safetensors weights.
    """
    require("names", "transformers")
    import torch

    if not len(names):
        raise ManywayError("no names to embed.")
    # By length, so that batches need little padding.
    texts = sorted(dict.fromkeys(map(as_words, names)), key=len)
    batches = [texts[block] for block in blocks(len(texts), 64)]
    vectors: dict[str, Floats] = {}
    with _quietly(encoder):
        tokenizer, model = _load(encoder)
        for batch in track(batches, "Reading names", len(texts), len):
            tokens = tokenizer(
                batch,
                padding=True,
                truncation=True,
                max_length=_MOST_TOKENS,
                return_tensors="pt",
            )
            with torch.inference_mode():
                states = model(**tokens).last_hidden_state.numpy()
            counted = tokens.input_ids.numpy() != tokenizer.cls_token_id
            counted &= tokens.attention_mask.numpy() == 1
            means = states.mean(axis=1, where=counted[..., None])
            vectors.update(zip(batch, means, strict=True))
    return np.stack([vectors[as_words(name)] for name in names])


def _load(encoder: str) -> tuple[Any, Any]:
    from manyway.learners.hub import fetch_files

    if Path(encoder).is_dir():
        return _load_from_disk(encoder)
    with suppress(OSError, ValueError):
        return _load_from_disk(encoder)
    # Left to fetch, transformers would ask the hub to convert pickled weights.
    fetch_files(encoder, _FILES)
    return _load_from_disk(encoder)


def _load_from_disk(encoder: str) -> tuple[Any, Any]:
    from transformers import AutoModel, AutoTokenizer

    safely = {"local_files_only": True, "trust_remote_code": False}
    model, loaded = AutoModel.from_pretrained(
        encoder,
        use_safetensors=True,
        dtype="float32",
        output_loading_info=True,
        **safely,
    )
    tokenizer = AutoTokenizer.from_pretrained(encoder, **safely)
    # transformers makes up what is missing, and the vectors would be noise.
    if any("pooler" not in key for key in loaded["missing_keys"]):
        raise ValueError("some of its weights are missing")
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise ValueError("its vocabulary is missing")
    return tokenizer, model.get_encoder() if model.config.is_encoder_decoder else model


@contextmanager
def _quietly(encoder: str) -> Iterator[None]:
    """Silence the libraries, and put their errors in one line."""
    from transformers.utils import logging as chatter

    had_bars, disabled = chatter.is_progress_bar_enabled(), logging.root.manager.disable
    chatter.disable_progress_bar()
    logging.disable(logging.ERROR)
    try:
        yield
    except Exception as error:  # The libraries' errors share no base class.
        raise LearnerError(
            f"{encoder}: cannot fetch or run this text encoder ({first_line(error)}). "
            "Check its name and connect to the network once, or give a folder with "
            "its tokenizer and safetensors weights."
        ) from error
    finally:
        logging.disable(disabled)
        if had_bars:
            chatter.enable_progress_bar()
