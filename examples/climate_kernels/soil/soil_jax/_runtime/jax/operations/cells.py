"""Arrays taken apart along their short axes (species, soil layers, the rows of a small matrix).

XLA cannot fuse across an update of part of an array. With an array for each cell, an update is only a new name.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np
from jax import lax

SHORT = 8  # the longest axis that is taken apart
_MOST = 64  # cells in one array
Shape = tuple[int, ...]


def grid(shape: Shape) -> Shape:
    """How many cells lie along each axis."""
    return tuple(extent if extent <= SHORT else 1 for extent in shape)


def cell_shape(shape: Shape) -> Shape:
    return tuple(1 if extent <= SHORT else extent for extent in shape)


def divides(shape: Shape) -> bool:
    return 1 < prod(grid(shape)) <= _MOST


@dataclass(eq=False)
class Cells:
    """`parts` is an object array of shape `grid(shape)`. Each part keeps the rank of the whole."""

    shape: Shape
    parts: Any
    age: int = 0  # operations since the last update
    base: Any = None  # an array that equals this one except in the cells that are `changed`
    changed: Any = None

    @property
    def is_scattered(self) -> bool:
        return self.base is None or 2 * self.changed.sum() > self.parts.size

    def whole(self) -> Any:
        if self.is_scattered:
            self.base = _joined(self.parts)
        else:
            for corner in np.argwhere(self.changed).tolist():
                self.base = lax.dynamic_update_slice(self.base, self.parts[tuple(corner)], corner)
        self.changed = np.zeros(self.parts.shape, bool)
        return self.base


def whole(value: Any) -> Any:
    return value.whole() if isinstance(value, Cells) else value


def listed(value: Any, apart: bool) -> list[Any]:
    """As arrays that a loop or a branch can pass on."""
    return list(_parts(value).flat) if apart else [whole(value)]


def from_list(arrays: Sequence[Any], shape: Shape) -> Any:
    parts = iter(arrays)
    return Cells(shape, _built(grid(shape), lambda _: next(parts))) if len(arrays) > 1 else arrays[0]


def lent(value: Any) -> Any:
    """For use inside a loop or a branch, whose values must not be kept outside it."""
    return replace(value) if isinstance(value, Cells) else value


def _joined(parts: Any, axis: int = 0) -> Any:
    rows = [_joined(row, axis + 1) for row in parts] if parts.ndim > 1 else list(parts)
    return lax.concatenate(rows, axis) if len(rows) > 1 else rows[0]


def spelled_out(array: Any) -> Any:
    """A small known array, built of its elements, so that each cell is known to hold one of them."""
    if isinstance(array, np.ndarray) and divides(array.shape) and grid(array.shape) == array.shape:
        return _joined(_built(array.shape, lambda place: lax.full((1,) * array.ndim, array[place])))
    return array


def _built(shape: Shape, part: Callable[[Shape], Any]) -> Any:
    parts = np.empty(shape, object)
    for place in np.ndindex(shape):
        parts[place] = part(place)
    return parts


def _each(parts: Any, change: Callable[[Any], Any]) -> Any:
    return _built(parts.shape, lambda place: change(parts[place]))


def _made(shape: Shape, parts: Any, age: int) -> Any:
    return parts.flat[0] if parts.size == 1 else Cells(shape, parts, age)


def _parts(value: Any) -> Any:
    if isinstance(value, Cells):
        return value.parts
    shape = np.shape(value)
    if prod(grid(shape)) == 1:
        return _built(grid(shape), lambda _: value)
    return _built(grid(shape), lambda place: lax.slice(value, place, np.add(place, cell_shape(shape)).tolist()))


def elementwise(function: Callable[..., Any], operands: Sequence[Any], shape: Shape) -> Any:
    parts = [np.broadcast_to(_parts(operand), grid(shape)) for operand in operands]
    age = 1 + max(operand.age for operand in operands if isinstance(operand, Cells))
    return _made(shape, _built(grid(shape), lambda place: function(*(each[place] for each in parts))), age)


def _box(corner: Sequence[int], size: Shape, shape: Shape) -> tuple[slice, ...]:
    """The cells that a block covers."""
    return tuple(slice(c, c + n) if e <= SHORT else slice(None) for c, n, e in zip(corner, size, shape, strict=True))


def fills_cells(size: Shape, shape: Shape) -> bool:
    """Whether a block of this size consists of whole cells of the array."""
    return divides(shape) and 0 not in size and cell_shape(size) == cell_shape(shape)


def updated(array: Any, block: Any, corner: Sequence[int]) -> Cells:
    parts, box = _parts(array).copy(), _box(corner, block.shape, array.shape)
    parts[box] = _parts(block)
    base = array.base if isinstance(array, Cells) else array
    changed = array.changed.copy() if isinstance(array, Cells) and base is not None else np.zeros(parts.shape, bool)
    changed[box] = True
    return Cells(array.shape, parts, 0, base, changed)


def stacked(arrays: Sequence[Any], shape: Shape, axis: int) -> Cells:
    """Joined along a short axis."""
    return Cells(shape, np.concatenate([_parts(array) for array in arrays], axis))


def cut(array: Cells, corner: Sequence[int], size: Shape) -> Any:
    return _made(size, array.parts[_box(corner, size, array.shape)], array.age)


def reshaped(array: Cells, shape: Shape) -> Any:
    """With axes of length 1 added or removed."""
    parts = _each(array.parts.reshape(grid(shape)), lambda part: lax.reshape(part, cell_shape(shape)))
    return _made(shape, parts, array.age)


def transposed(array: Cells, order: Shape) -> Any:
    parts = _each(array.parts.transpose(order), lambda part: lax.transpose(part, order))
    return _made(tuple(array.shape[axis] for axis in order), parts, array.age)


def widened(array: Cells, shape: Shape, axes: Shape) -> Any:
    parts = _each(array.parts, lambda part: lax.broadcast_in_dim(part, cell_shape(shape), axes))
    parts = np.expand_dims(parts, tuple(axis for axis in range(len(shape)) if axis not in axes))
    return _made(shape, np.broadcast_to(parts, grid(shape)), array.age)


def reduced(array: Cells, combine: Callable[[Any, Any], Any], axes: Shape) -> Any:
    """Over short axes."""
    shape = tuple(extent for axis, extent in enumerate(array.shape) if axis not in axes)
    lines = np.moveaxis(array.parts, axes, range(-len(axes), 0)).reshape(*grid(shape), -1)
    parts = _built(grid(shape), lambda place: lax.squeeze(functools.reduce(combine, lines[place]), axes))
    return _made(shape, parts, array.age + 1)
