"""Labels as given, checked so that they come back the same from a model file."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from manyway.arrays import Ints
from manyway.errors import ManywayError


def encode_labels(labels: Any, pictures: int) -> tuple[NDArray[Any], Ints]:
    """The sorted classes, and each picture's index among them."""
    if hasattr(labels, "__array__"):
        array = np.asarray(labels)
        array = array.ravel() if array.shape[1:] == (1,) else array
        values = array.tolist() if array.ndim == 1 else None
    elif isinstance(labels, Iterable) and not isinstance(labels, str | bytes):
        array, values = None, list(labels)
    else:
        array = values = None
    if values is None:
        raise ManywayError("labels must be a list with one label a picture.")
    if len(values) != pictures:
        raise ManywayError(f"got {pictures} pictures but {len(values)} labels.")
    values = [each.item() if isinstance(each, np.generic) else each for each in values]
    _check_values(values)
    array = np.array(values, None if array is None else array.dtype)
    classes, indices = np.unique(array, return_inverse=True)
    check_two_classes(classes)
    return classes, indices


def check_two_classes(classes: NDArray[Any]) -> None:
    if len(classes) < 2:
        found = f"only {classes.tolist()[0]!r}" if len(classes) else "none"
        raise ManywayError(f"need pictures of at least two classes; found {found}.")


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
