"""Fortran's strings: a `str` with a code point for each byte, or an object array of them."""

import builtins
from typing import Any

import numpy as np

from ..model.variables import is_object_array, length_of, with_length
from .namespace import Function, each


def _elemental(function: Function, result: Any = object) -> Function:
    def apply(*values: Any) -> Any:
        if any(getattr(value, "ndim", 0) for value in values):
            found = each(function, result, *values)
            return _measured(found, function, values) if result is object else found
        return function(*(value.item() if hasattr(value, "item") else value for value in values))

    return apply


def _measured(texts: Any, function: Function, values: tuple[Any, ...]) -> Any:
    """If there are no results, one that is made from blanks tells their length."""
    if texts.size:
        return with_length(texts, builtins.len(texts.flat[0]))
    samples: list[Any] = []
    for value in values:
        if not is_object_array(value):
            samples.append(0 if np.ndim(value) else value)
        elif (length := length_of(value)) is not None or function is _pad:
            samples.append(" " * (length or 0))
        else:
            return texts
    return with_length(texts, builtins.len(function(*samples)))


def _pad(text: str, length: int) -> str:
    return text[: max(length, 0)].ljust(length)


def _compare(a: str, b: str) -> int:
    a, b = a.ljust(builtins.len(b)), b.ljust(builtins.len(a))
    return (a > b) - (a < b)


def _extreme(a: str, b: str, side: int) -> str:
    return b.ljust(builtins.len(a)) if _compare(b, a) == side else a.ljust(builtins.len(b))


extreme_string = _elemental(_extreme)
