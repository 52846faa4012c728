"""Strings that depend on traced values, such as a message with a number in it. They are made when they are printed."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ...intrinsics import strings
from ...io import transfer as numpy_io
from ...io.to_text import UNKNOWN, Unknown
from ...io.transfer import Lanes
from ..operations.values import is_traced


class Text(str):
    """`function(*args)`. As a plain string it has UNKNOWN where the data would show."""

    function: Callable[..., Any]
    args: tuple[Any, ...]

    def __new__(cls, shown: str, function: Callable[..., Any], *args: Any) -> Text:
        text = super().__new__(cls, shown)
        text.function, text.args = function, args
        return text

    def __add__(self, other: str) -> Any:
        return _concatenated(self, other)

    def __radd__(self, other: str) -> Any:
        return _concatenated(other, self)


def _deferring(function: Callable[..., Any]) -> Callable[..., Any]:
    def apply(*args: Any) -> Any:
        shown = function(*(str(arg) if isinstance(arg, Text) else arg for arg in args))
        deferred = isinstance(shown, str) and any(isinstance(arg, Text) for arg in args)
        return Text(shown, function, *args) if deferred else shown

    return apply


pad, trim, adjustl, adjustr = map(_deferring, (strings.pad, strings.trim, strings.adjustl, strings.adjustr))
substring, set_substring, _concatenated = map(_deferring, (strings.substring, strings.set_substring, operator.add))


def later(function: Callable[..., Any], *args: Any) -> Text:
    return Text(UNKNOWN, function, *(arg.copy() if isinstance(arg, np.ndarray) else arg for arg in args))


def element(texts: Any, *places: Any) -> Any:
    """Places count from 0, in Fortran's order."""
    index = tuple(map(int, reversed(places)))
    if not all(place in range(extent) for place, extent in zip(index, texts.shape, strict=True)):
        raise IndexError("the subscript of a string that is printed is out of range")
    return texts[index]


def unknown_text(old: str | None = "") -> Any:
    """In place of a string whose making cannot be followed. Printing it is an error."""
    return None if old is None else UNKNOWN * max(len(old), 1)


def chosen_text(mask: Any, new: Any, old: Any) -> Any:
    if not isinstance(new, str) or not isinstance(old, str):
        return unknown_text(new if isinstance(new, str) else "")
    return Text(unknown_text(new), lambda flag, yes, no: yes if flag else no, mask, new, old)


def written(old: Any, fmt: Any, *items: Any, **specifiers: Any) -> Any:
    def write(*args: Any) -> Any:
        return numpy_io.written(*args, **specifiers)

    blank = " " * len(old) if isinstance(old, str) else old
    if not any(is_traced(item) or isinstance(item, Lanes | Text) for item in (fmt, *items)):
        return write(blank, fmt, *items)
    if not isinstance(old, str):
        return write(old, fmt, *map(known, items))
    kept = (item.copy() if isinstance(item, np.ndarray) else item for item in items)
    return Text(unknown_text(old), write, blank, fmt, *kept)


def known(value: Any) -> Any:
    """With a stand-in for each element that is not known yet."""
    if isinstance(value, Lanes):
        value = value.value[(0,) * value.axes]
    elif not is_traced(value):
        return value
    return np.full(value.size * (2 if value.dtype.kind == "c" else 1), Unknown(), object)
