"""A method as users ask for it: ``name`` or ``name:option=value,option=value``."""

import inspect
import math
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, get_args, get_origin

from manyway.errors import ManywayError

# These name files, which are read once, while fitting. A model keeps what they held.
FILE_OPTIONS = {"simpleshot": "base", "urt": "weights"}


@dataclass(frozen=True)
class Request:
    name: str
    options: Mapping[str, str]
    file: str | None = None

    @classmethod
    def parse(cls, text: str) -> Request:
        name, _, rest = str(text).partition(":")
        pairs = [
            each.partition("=") for each in re.split(r",(?=\s*\w+=)", rest) if each
        ]
        options = {key.strip(): value.strip() for key, _, value in pairs}
        return cls(name, options, options.pop(FILE_OPTIONS.get(name, ""), None))

    def __str__(self) -> str:
        """Without the file."""
        options = ",".join(f"{key}={value}" for key, value in self.options.items())
        return f"{self.name}:{options}" if options else self.name

    def values_for(self, target: Callable[..., Any], *fixed: str) -> dict[str, Any]:
        """The options, typed as ``target``'s keyword-only parameters are."""
        kinds = {
            name: each.annotation
            for name, each in inspect.signature(target).parameters.items()
            if each.kind is each.KEYWORD_ONLY and name not in fixed
        }
        for name in self.options.keys() - kinds:
            known = [*kinds, *filter(None, [FILE_OPTIONS.get(self.name)])]
            raise ManywayError(
                f"{self.name} has no option {name!r}. It has "
                f"{', '.join(known) or 'none'}."
            )
        return {k: _typed(k, text, kinds[k]) for k, text in self.options.items()}


def _typed(name: str, text: str, kind: Any) -> Any:
    if kind is bool or get_origin(kind) is Literal:
        choices = {each: each for each in get_args(kind)} or {
            "true": True,
            "false": False,
        }
        if text.lower() in choices:
            return choices[text.lower()]
        raise ManywayError(f"{name} must be {' or '.join(choices)}; got {text!r}.")
    number = (get_args(kind) or [kind])[0]
    with suppress(ValueError):
        if 0 <= (value := number(text)) < math.inf:
            return value
    whole = "whole " if number is int else ""
    raise ManywayError(f"{name} must be a {whole}number from 0; got {text!r}.")
