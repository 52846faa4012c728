"""Arrays taken apart along their short axes (species, soil layers, the rows of a small matrix).

XLA cannot fuse across an update of part of an array. With an array for each cell, an update is only a new name.
An array is cut only along the axes on which it is updated, so a grid of few columns stays whole.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np
from jax import lax
from jax.interpreters.ad import add_jaxvals

SHORT = 8  # the longest axis that is taken apart
_MOST = 64  # cells in one array
Shape = tuple[int, ...]


def divides(shape: Shape) -> bool:
    """Whether it could be taken apart along all its short axes."""
    return 1 < prod(extent for extent in shape if extent <= SHORT) <= _MOST


def grid(value: Any) -> Shape:
    """How many cells lie along each axis: its extent, or one."""
    return tuple(value.parts.shape) if isinstance(value, Cells) else (1,) * np.ndim(value)


def finest(*grids: Shape) -> Shape | None:
    """The grid that has the cuts of all these. None if that has one cell, or too many."""
    found = np.broadcast_shapes(*grids)
    return found if 1 < prod(found) <= _MOST else None


def grid_for(size: Shape, shape: Shape) -> Shape | None:
    """The coarsest in which a block of this size consists of whole cells."""
    cuts = tuple(1 if n == extent else extent for n, extent in zip(size, shape, strict=True))
    return finest(cuts) if 0 not in size and max(cuts, default=1) <= SHORT else None


def _cell_shape(shape: Shape, cuts: Shape) -> Shape:
    return tuple(extent // count for extent, count in zip(shape, cuts, strict=True))


@dataclass(eq=False)
class Cells:
    """`parts` is an object array with the shape of the grid. Each part keeps the rank of the whole."""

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


def listed(value: Any, cuts: Shape | None) -> list[Any]:
    """As arrays that a loop or a branch can pass on."""
    return list(_parts(value, cuts).flat) if cuts else [whole(value)]


def from_list(arrays: Sequence[Any], shape: Shape, cuts: Shape | None) -> Any:
    parts = iter(arrays)
    return Cells(shape, _built(cuts, lambda _: next(parts))) if cuts else arrays[0]


def lent(value: Any) -> Any:
    """For use inside a loop or a branch, whose values must not be kept outside it."""
    return replace(value) if isinstance(value, Cells) else value


def _joined(parts: Any, axis: int = 0) -> Any:
    rows = [_joined(row, axis + 1) for row in parts] if parts.ndim > 1 else list(parts)
    return lax.concatenate(rows, axis) if len(rows) > 1 else rows[0]


def spelled_out(array: Any) -> Any:
    """A small known array, built of its elements, so that each cell is known to hold one of them."""
    if isinstance(array, np.ndarray) and divides(array.shape) and max(array.shape) <= SHORT:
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


def _parts(value: Any, cuts: Shape) -> Any:
    """Its cells in this grid."""
    if not isinstance(value, Cells):
        return _refined(_built((1,) * len(cuts), lambda _: value), cuts)
    parts = value.parts
    for axis in (axis for axis, count in enumerate(cuts) if parts.shape[axis] > count):
        lines = np.expand_dims(np.moveaxis(parts, axis, -1), axis)
        parts = _built(lines.shape[:-1], lambda place: lax.concatenate(list(lines[place]), axis))  # noqa: B023
    return _refined(parts, cuts)


def _refined(parts: Any, cuts: Shape) -> Any:
    def piece(place: Shape) -> Any:
        corner = [at if old < new else 0 for at, old, new in zip(place, parts.shape, cuts, strict=True)]
        part = parts[tuple(np.subtract(place, corner))]
        size = _cell_shape(np.shape(part), _cell_shape(cuts, parts.shape))
        return lax.slice(part, corner, np.add(corner, size).tolist())

    return parts if parts.shape == cuts else _built(cuts, piece)


def _within(cuts: Shape, value: Any) -> Shape:
    """The grid for a block of an array, or for an operand that is broadcast against it."""
    shape = value.shape if isinstance(value, Cells) else np.shape(value)
    return tuple(extent if count > 1 else 1 for count, extent in zip(cuts, shape, strict=False))


def elementwise(function: Callable[..., Any], operands: Sequence[Any], shape: Shape, cuts: Shape) -> Any:
    parts = [np.broadcast_to(_parts(operand, _within(cuts, operand)), cuts) for operand in operands]
    age = 1 + max(operand.age for operand in operands if isinstance(operand, Cells))
    return _made(shape, _built(cuts, lambda place: function(*(each[place] for each in parts))), age)


def _box(corner: Sequence[int], size: Shape, cuts: Shape) -> tuple[slice, ...]:
    """The cells that a block covers."""
    return tuple(slice(c, c + n) if count > 1 else slice(None) for c, n, count in zip(corner, size, cuts, strict=True))


def updated(array: Any, block: Any, corner: Sequence[int]) -> Cells | None:
    if not (needed := grid_for(block.shape, array.shape)):
        return None
    inner = tuple(extent if count > 1 else 1 for count, extent in zip(grid(block), array.shape, strict=True))
    if not (cuts := finest(needed, inner, grid(array))):
        return None
    parts, box = _parts(array, cuts).copy(), _box(corner, block.shape, cuts)
    parts[box] = _parts(block, _within(cuts, block))
    base = array.base if isinstance(array, Cells) else array
    changed = np.broadcast_to(array.changed if isinstance(array, Cells) and base is not None else False, cuts).copy()
    changed[box] = True
    return Cells(array.shape, parts, 0, base, changed)


def added(total: Any, block: Any, corner: Sequence[int]) -> Cells | None:
    """With a block added to that part of a cotangent."""
    if not grid_for(block.shape, total.shape):
        return None
    end = np.add(corner, block.shape).tolist()
    old = cut(total, corner, block.shape) if isinstance(total, Cells) else lax.slice(total, corner, end)
    if old is None:
        return None
    if cuts := finest(grid(old), grid(block)):
        return updated(total, elementwise(add_jaxvals, [old, block], block.shape, cuts), corner)
    return updated(total, add_jaxvals(whole(old), whole(block)), corner)


def stacked(arrays: Sequence[Any], shape: Shape, axis: int) -> Cells | None:
    """Joined along a short axis."""
    across = (tuple(shape[axis] if k == axis else count for k, count in enumerate(grid(array))) for array in arrays)
    if shape[axis] > SHORT or any(0 in array.shape for array in arrays) or not (cuts := finest(*across)):
        return None
    return Cells(shape, np.concatenate([_parts(array, _within(cuts, array)) for array in arrays], axis))


def cut(array: Cells, corner: Sequence[int], size: Shape) -> Any:
    needed = grid_for(size, array.shape) if size != array.shape else grid(array)
    if not needed or not (cuts := finest(needed, grid(array))):
        return None
    own = _box(corner, size, grid(array))  # only these are cut further
    shape = tuple(n if count > 1 else extent for n, count, extent in zip(size, grid(array), array.shape, strict=True))
    more = tuple(1 if old > 1 else new for old, new in zip(grid(array), cuts, strict=True))
    block = Cells(shape, array.parts[own])
    return _made(size, _parts(block, _within(cuts, block))[_box(corner, size, more)], array.age)


def reshaped(array: Cells, shape: Shape) -> Any:
    """With axes of length 1 added or removed."""
    counts = iter(count for count, extent in zip(grid(array), array.shape, strict=True) if extent != 1)
    cuts = tuple(1 if extent == 1 else next(counts) for extent in shape)
    parts = _each(array.parts.reshape(cuts), lambda part: lax.reshape(part, _cell_shape(shape, cuts)))
    return _made(shape, parts, array.age)


def transposed(array: Cells, order: Shape) -> Any:
    parts = _each(array.parts.transpose(order), lambda part: lax.transpose(part, order))
    return _made(tuple(array.shape[axis] for axis in order), parts, array.age)


def widened(array: Cells, shape: Shape, axes: Shape) -> Any:
    parts = np.expand_dims(array.parts, tuple(axis for axis in range(len(shape)) if axis not in axes))
    size = _cell_shape(shape, parts.shape)
    return _made(shape, _each(parts, lambda part: lax.broadcast_in_dim(part, size, axes)), array.age)


def reduced(array: Cells, combine: Callable[[Any, Any], Any], axes: Shape) -> Any:
    """None unless it is cut along all these axes."""
    if any(grid(array)[axis] != array.shape[axis] for axis in axes):
        return None
    shape, cuts = (tuple(n for axis, n in enumerate(each) if axis not in axes) for each in (array.shape, grid(array)))
    lines = np.moveaxis(array.parts, axes, range(-len(axes), 0)).reshape(*cuts, -1)
    parts = _built(cuts, lambda place: lax.squeeze(functools.reduce(combine, lines[place]), axes))
    return _made(shape, parts, array.age + 1)
