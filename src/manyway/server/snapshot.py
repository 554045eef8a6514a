"""One saved state of the served model, with the indexes that requests look in."""

import secrets
from collections import defaultdict
from contextlib import suppress
from functools import cached_property

from manyway.errors import ManywayError
from manyway.fitting.labels import Names
from manyway.images.labelled import as_label
from manyway.store.contents import Contents, Label, Picture


class NotFoundError(ManywayError):
    """The model has no such class or picture."""


class Snapshot:
    def __init__(self, contents: Contents) -> None:
        self.contents, self.names = contents, Names(contents)
        self.revision = secrets.token_hex(8)

    def label(self, name: str) -> Label:
        """The class that a request's text means; "1" may be the number 1.0."""
        with suppress(ManywayError):
            if (label := self.names.fitting(name)) in self.contents.classes:
                return label
        raise NotFoundError(f"the model has no class {name!r}.")

    def holders(self, picture_id: str) -> dict[Label, Picture]:
        """The classes that have this picture."""
        return self._holders.get(picture_id, {})

    def picture(self, picture_id: str, within: str | None) -> dict[Label, Picture]:
        """Like ``holders``, but it must be there, and may be kept to one class."""
        found = self.holders(picture_id)
        if within is not None:
            label = self.label(within)
            found = {label: found[label]} if label in found else {}
        if not found:
            owner = "the model" if within is None else f"the class {within!r}"
            raise NotFoundError(f"{owner} has no picture {picture_id}.")
        return found

    def search(self, text: str) -> list[Label]:
        """Classes with every word in their name or folders; the closest names first."""
        words = _folded(text).split()
        phrase = " ".join(words)
        found = [
            (name != phrase, not name.startswith(phrase), at, label)
            for at, (label, name, path) in enumerate(self._searchable)
            if all(word in path for word in words)
        ]
        return [label for *_, label in sorted(found)]

    @cached_property
    def _holders(self) -> dict[str, dict[Label, Picture]]:
        holders: dict[str, dict[Label, Picture]] = defaultdict(dict)
        for label, each in self.contents.classes.items():
            for picture in each.pictures:
                holders[picture.id][label] = picture
        return holders

    @cached_property
    def _searchable(self) -> list[tuple[Label, str, str]]:
        return [
            (label, _folded(str(label)), _folded("/".join([*each.place, str(label)])))
            for label, each in self.contents.classes.items()
        ]


def _folded(text: str) -> str:
    return as_label(text).casefold()
