"""Sequence association: a dummy array that takes the elements of an argument in storage order."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..intrinsics.namespace import promote
from .faults import fail_if, unset
from .lanes import extents
from .subscripts import outside

Lanes = tuple[int, int]  # how many axes of points stand before the array's own, and after them


def flat(array: Any, lanes: Lanes) -> Any:
    end = array.ndim - lanes[1]
    return array.reshape(*array.shape[: lanes[0]], math.prod(array.shape[lanes[0] : end]), *array.shape[end:])


def fitted(shape: tuple[Any, ...], available: int) -> tuple[int, ...]:
    """A slowest extent of None takes all there is."""
    rest = extents(shape[1:])
    if shape[0] is not None:
        return extents(shape)
    return (-(-max(available, 0) // math.prod(rest)) if math.prod(rest) else 0, *rest)


def along(axis: int, start: int, stop: int | None = None) -> tuple[slice, ...]:
    return (*[slice(None)] * axis, slice(start, stop))


def filled_out(line: Any, axis: int, before: int, after: int) -> Any:
    """With no values in these many places at either end."""
    if not before and not after:
        return line
    widths = [(before, after) if place == axis else (0, 0) for place in range(line.ndim)]
    return promote(line)[0].pad(line, widths, constant_values=unset(line.dtype))


def is_set(values: Any) -> Any:
    return values == values if values.dtype.kind in "fc" else values != unset(values.dtype)


def view(array: Any, offset: Any, shape: tuple[Any, ...], lanes: Lanes = (0, 0)) -> Any:
    """Old code declares dummies larger than what it passes. What lies outside the array has no value."""
    if array is None:
        return None
    line, axis, offset = flat(promote(array)[1], lanes), lanes[0], int(offset)
    shape = fitted(shape, line.shape[axis] - offset)
    span = range(offset, offset + math.prod(shape))
    before, after = outside(span, line.shape[axis])
    piece = filled_out(line[along(axis, span.start + before, span.stop - after)], axis, before, after)
    return piece.reshape(*line.shape[:axis], *shape, *line.shape[axis + 1 :])


def held(piece: Any, offset: int, available: int, axis: int, fail_if: Callable[[Any], None]) -> tuple[int, Any]:
    """The part of a flat view that the array holds, and its offset. A value outside that part is an error."""
    first, after = outside(range(offset, offset + piece.shape[axis]), available)
    end = piece.shape[axis] - after
    for beyond in (piece[along(axis, 0, first)], piece[along(axis, end)]):
        if beyond.size:
            fail_if(is_set(beyond))
    return max(offset, 0), piece[along(axis, first, end)]


def overrun(site: str) -> str:
    return f"{site}: the callee writes outside the array that it is given"


def unview(array: Any, *views: tuple[Any, Any], lanes: Lanes = (0, 0), site: str = "") -> Any:
    """Put back what a callee wrote to views of `array`, each given with its offset."""
    if array is None:
        return None
    array = promote(array)[1]
    copies = [(int(offset), flat(each, lanes)) for offset, each in views if not np.may_share_memory(array, each)]
    if copies:
        old, axis = flat(array, lanes).copy(), lanes[0]
        new = old.copy()
        for offset, piece in copies:
            offset, piece = held(piece, offset, old.shape[axis], axis, lambda bad: fail_if(bad, overrun(site)))
            place = along(axis, offset, offset + piece.shape[axis])
            new[place] = np.where(is_same(piece, old[place]), new[place], piece) if len(views) > 1 else piece
        array[...] = new.reshape(array.shape)
    return array


def is_same(a: Any, b: Any) -> Any:
    """Views may overlap, so each puts back only what it has changed."""
    return (a == b) | ((a != a) & (b != b))
