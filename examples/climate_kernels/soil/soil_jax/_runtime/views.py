"""Sequence association: a dummy array that takes the elements of an argument in storage order."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .lanes import extents
from .namespace import promote

__all__ = ["unview", "view"]

Lanes = tuple[int, int]  # how many axes of points stand before the array's own, and after them


def flat(array: Any, lanes: Lanes) -> Any:
    end = array.ndim - lanes[1]
    return array.reshape(*array.shape[: lanes[0]], math.prod(array.shape[lanes[0] : end]), *array.shape[end:])


def fitted(shape: tuple[Any, ...], available: int) -> tuple[int, ...]:
    """Old code declares dummies larger than what it passes. A slowest extent of None takes all there is."""
    rest = extents(shape[1:])
    if not math.prod(rest):
        return (extents(shape[:1])[0] if shape[0] is not None else 0, *rest)
    most = -(-max(available, 0) // math.prod(rest))
    return (most if shape[0] is None else min(extents(shape[:1])[0], most), *rest)


def view(array: Any, offset: Any, shape: tuple[Any, ...], lanes: Lanes = (0, 0)) -> Any:
    if array is None:
        return None
    xp, array = promote(array)
    line, axis = flat(array, lanes), lanes[0]
    offset = max(int(offset), 0)
    shape = fitted(shape, line.shape[axis] - offset)
    piece = line[(*[slice(None)] * axis, slice(offset, offset + math.prod(shape)))]
    if missing := math.prod(shape) - piece.shape[axis]:
        piece = xp.pad(piece, [(0, missing * (place == axis)) for place in range(piece.ndim)])
    return piece.reshape(*line.shape[:axis], *shape, *line.shape[axis + 1 :])


def unview(array: Any, *views: tuple[Any, Any], lanes: Lanes = (0, 0)) -> Any:
    """Put back what a callee wrote to views of `array`, each given with its offset."""
    if array is None:
        return None
    array = promote(array)[1]
    copies = [(int(offset), flat(each, lanes)) for offset, each in views if not np.may_share_memory(array, each)]
    if copies:
        old, axis = flat(array, lanes).copy(), lanes[0]
        new = old.copy()
        for offset, piece in copies:
            count = min(piece.shape[axis], old.shape[axis] - offset)
            place = (*[slice(None)] * axis, slice(offset, offset + count))
            piece = piece[(*[slice(None)] * axis, slice(count))]
            new[place] = np.where(piece != old[place], piece, new[place])  # views may overlap
        array[...] = new.reshape(array.shape)
    return array
