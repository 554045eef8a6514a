"""Pictures' thumbnails and features, which stay on disk until they are needed."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count, takewhile
from typing import Protocol

from manyway.errors import ModelFileError
from manyway.learners.spec import Learner

THUMBNAIL = "thumbnail"
# A picture's digest, and ``THUMBNAIL`` or a ``features_kind``.
Key = tuple[bytes, str]


def features_kind(learner: str, copy: int = 0) -> str:
    """Names a learner's float16 row of a picture, or of an augmented copy of it."""
    return f"{learner}#{copy}"


class Layer(Protocol):
    def get(self, key: Key, /) -> bytes | None: ...


class Shelf:
    """Looks in each layer in turn: pictures just added, say, and then the file."""

    def __init__(self, *layers: Layer) -> None:
        self._layers = layers

    def get(self, key: Key, /) -> bytes | None:
        for layer in self._layers:
            if (found := layer.get(key)) is not None:
                return found
        return None

    def __getitem__(self, key: Key) -> bytes:
        if (found := self.get(key)) is None:
            raise ModelFileError(
                "the model is damaged (a picture is missing from it). Restore a copy, "
                "or fit it again."
            )
        return found

    def __add__(self, other: Shelf) -> Shelf:
        layers = {id(layer): layer for layer in self._layers + other._layers}
        return Shelf(*layers.values())

    def items(
        self, digests: Iterable[bytes], learners: Sequence[Learner]
    ) -> Iterator[tuple[Key, bytes]]:
        """Everything kept of these pictures."""
        names = [learner.spec.name for learner in learners]
        for digest in digests:
            for kind in (THUMBNAIL, *map(features_kind, names)):
                yield (digest, kind), self[digest, kind]
            for name in names:
                keys = ((digest, features_kind(name, copy)) for copy in count(1))
                yield from ((key, self[key]) for key in takewhile(self.get, keys))
