"""Labels as given, checked so that they come back the same from a model file."""

import difflib
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from manyway.arrays import Ints
from manyway.errors import ManywayError
from manyway.images.labelled import as_label, printable
from manyway.store.contents import Contents, Label


def encode_labels(labels: Any, pictures: int) -> tuple[NDArray[Any], Ints]:
    """The sorted classes, and each picture's index among them."""
    values = label_list(labels, pictures)
    dtype = np.asarray(labels).dtype if hasattr(labels, "__array__") else None
    classes, indices = np.unique(np.array(values, dtype), return_inverse=True)
    check_two_classes(classes.tolist())
    return classes, indices


def label_list(labels: Any, pictures: int) -> list[Label]:
    """Plain values; labels that differ only in how accents are composed become one."""
    if hasattr(labels, "__array__"):
        array = np.asarray(labels)
        array = array.ravel() if array.shape[1:] == (1,) else array
        values = array.tolist() if array.ndim == 1 else None
    elif isinstance(labels, Iterable) and not isinstance(labels, str | bytes):
        values = list(labels)
    else:
        values = None
    if values is None:
        raise ManywayError("labels must be a list with one label a picture.")
    if len(values) != pictures:
        raise ManywayError(f"got {pictures} pictures but {len(values)} labels.")
    values = [each.item() if isinstance(each, np.generic) else each for each in values]
    _check_values(values)
    spellings: dict[str, Label] = {}
    return [spellings.setdefault(as_label(str(each)), each) for each in values]


def label_type(classes: NDArray[Any]) -> str:
    # Text is left to size itself, as longer labels may come.
    return "<U" if classes.dtype.kind == "U" else classes.dtype.str


def check_two_classes(labels: Collection[Label]) -> None:
    if len(labels) < 2:
        found = f"only {next(iter(labels))!r}" if labels else "none"
        raise ManywayError(f"need pictures of at least two classes; found {found}.")


class Names:
    """Finds a model's labels from how people and folders spell them."""

    def __init__(self, contents: Contents) -> None:
        self._classes, self._type = contents.classes, np.dtype(contents.label_type)

    @cached_property
    def _own(self) -> dict[Label, Label]:
        # 7.0 equals 7, and must come back as the model has it.
        return {label: label for label in self._classes}

    @cached_property
    def spelt(self) -> dict[str, Label]:
        return {as_label(str(label)): label for label in self._classes}

    def find(self, name: Any) -> Label | None:
        (name,) = label_list([name], 1)
        if name in self._own:
            return self._own[name]
        return self.spelt.get(as_label(str(name)))

    def existing(self, name: Any) -> Label:
        if (label := self.find(name)) is not None:
            return label
        close = difflib.get_close_matches(str(name), self.spelt, n=1)
        hint = f" Did you mean {close[0]!r}?" if close else ""
        raise ManywayError(f"the model has no class {name!r}.{hint}")

    def each_fitting(self, labels: Any, count: int) -> list[Label]:
        given = label_list(labels, count)
        fitting = {name: self.fitting(name) for name in set(given)}
        return [fitting[name] for name in given]

    def fitting(self, name: Any) -> Label:
        """An existing label, or a new one of the model's own kind."""
        if (label := self.find(name)) is not None:
            return label
        kind = type(next(iter(self._classes)))
        if kind is str and isinstance(name, str):
            if not name.strip() or name != printable(name).rstrip("\0"):
                raise ManywayError(f"{name!r} cannot be a label.")
            return str(name)
        with suppress(ValueError, OverflowError):
            label = np.array(kind(name), self._type).item()
            if kind is not str and (kind is float or str(label) == str(name)):
                return label_list([label], 1)[0]
        usual = "text" if kind is str else f"{self._type} numbers"
        raise ManywayError(f"this model's labels are {usual}; got {name!r}.")


def _check_values(values: list[Any]) -> None:
    for position, value in enumerate(values):
        if not isinstance(value, str | int | float) or value != value:
            raise ManywayError(
                f"label {position} is {value!r}. Labels must be text or numbers."
            )
        # NumPy would quietly turn the numbers into text.
        if isinstance(value, str) != isinstance(values[0], str):
            raise ManywayError(
                f"labels mix text and numbers ({values[0]!r}, {value!r}). Use one kind."
            )
