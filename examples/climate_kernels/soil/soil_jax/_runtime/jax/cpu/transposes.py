"""Transposes large arrays a tile at a time. Left alone, XLA draws a transpose into formulas, which then crawl."""

from math import prod
from typing import Any

from jax import lax

from ..operations.lists import Values
from ..operations.values import per_device
from .graph import Shape
from .kernel import pin
from .strips import over_tiles

_SIDE = 72  # elements. The rows of a tile must not share their places in the cache, as they would with a power of 2.
_TILE, _TILED = 2**12, 2**15  # the least elements of a tile, and of an array that is worth tiles


def turned(order: Shape, array: Any, in_tiles: bool) -> Any:
    return _in_tiles(order, array) if in_tiles and array.size >= _TILED else _pinned(order, array)


def _pinned(order: Shape, array: Any) -> Any:
    return pin(lax.transpose(pin(array), order))


def _settled(array: Any) -> Any:
    """In memory, in the order of its axes. XLA is free to choose another for an array with several."""
    return pin(pin(pin(array).reshape(-1)).reshape(array.shape))


def _in_tiles(order: Shape, array: Any) -> Any:
    ends = (order[-1], array.ndim - 1)
    size = [extent if extent < 2 * _SIDE else _SIDE for extent in array.shape]
    for axis in (axis for axis in range(array.ndim) if axis not in ends):
        size[axis] = min(size[axis], max(1, _TILE * size[axis] // prod(size)))
    array, shape = _settled(array), tuple(array.shape[axis] for axis in order)

    def step(corner: Values, results: Values) -> Values:
        tile = lax.dynamic_slice(array, corner, size, allow_negative_indices=False)
        moved = [corner[axis] for axis in order]
        return [lax.dynamic_update_slice(results[0], _pinned(order, tile), moved, allow_negative_indices=False)]

    return _settled(over_tiles(array.shape, tuple(size), step, [per_device(lax.full(shape, 0, array.dtype))])[0])
