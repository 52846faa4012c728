"""The JAX forms of `safe`, `safe_at`, `or_nan` and `run_on`, which use slices and selections where they can."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from ...arrays import faults, subscripts
from ..operations.carry import scope
from ..operations.cells import SHORT
from ..operations.faults import nan_outside
from ..operations.indexing import at, flat_take, take
from ..operations.text import by_letter, is_chosen, is_text
from ..operations.values import any_jax, select


def _as_slices(array: Any, index: tuple[Any, ...]) -> tuple[tuple[Any, ...], list[int]] | None:
    """Known, evenly spaced subscripts along separate axes are slices, which cost far less than a gather.

    Also gives, for each slice, the axis of the result that it stands for.
    """
    rank = max(np.ndim(item) for item in index)
    parts: list[Any] = []
    axes: list[int] = []
    for item in index:
        if np.ndim(item):
            long = [axis for axis, extent in enumerate(item.shape, rank - item.ndim) if extent != 1]
            if any_jax(item) or len(long) != 1 or long[0] in axes or not item.size:
                return None
            steps = np.diff(item.reshape(-1))
            if not steps[0] or (steps != steps[0]).any():
                return None
            axes.append(long[0])
            item = slice(int(item.flat[0]), int(item.flat[-1] + steps[0]), int(steps[0]))
        parts.append(item)
    return (tuple(parts), axes) if len(axes) == rank else None


def _plain(array: Any, index: Any) -> tuple[tuple[Any, ...], list[tuple[int, int]], list[int]]:
    """An index for `take` and `at`, what was cut off its slices, and the order of the axes that it gives."""
    index, axes = subscripts.as_tuple(index), list[int]()
    if any(np.ndim(item) for item in index if not isinstance(item, slice)):
        index, axes = _as_slices(array, index) or (index, axes)
    index, cuts = subscripts.cropped(array, index)
    return tuple(i if isinstance(i, slice) or any_jax(i) else np.maximum(i, 0) for i in index), cuts, axes


def _in_runs(array: Any, index: tuple[Any, ...]) -> Any:
    """Known subscripts such as `max(i, 1)` or `mod(i, n) + 1` are a few slices joined. None for any others."""
    if any(isinstance(item, slice) or any_jax(item) for item in index) or not array.size:
        return None
    long = [place for place, item in enumerate(index) if np.ndim(item)]
    rank = len(long)
    for axis, place in enumerate(long):
        shape = (1,) * (rank - index[place].ndim) + index[place].shape
        if len(shape) != rank or shape[axis] != index[place].size or not index[place].size:
            return None
    lines = [np.clip(np.reshape(item, -1), 0, extent - 1) for item, extent in zip(index, array.shape, strict=False)]
    runs = [np.split(line, np.flatnonzero(np.diff(line) != 1)[:8] + 1) for line in lines]
    if not rank or any(len(each) > 4 for each in runs):
        return None
    for axis, each in enumerate(runs):
        array = lax.concatenate([lax.slice_in_dim(array, run[0], run[-1] + 1, axis=axis) for run in each], axis)
    return lax.squeeze(array, [place for place in range(len(index)) if place not in long])


def _on_grid(index: tuple[Any, ...]) -> tuple[tuple[Any, ...], tuple[int, int]] | None:
    """Where two known subscripts run through a grid along the last axis: an index with two axes there, and the grid."""
    along = [item for item in index if not isinstance(item, slice) and np.shape(item)[-1:] > (1,)]
    if len(along) != 2 or any(any_jax(x) or x.ndim > 1 for x in along) or any(isinstance(x, slice) for x in index):
        return None
    slow, fast = sorted(along, key=lambda line: line[0] != line[1])
    width = int(np.argmax(slow != slow[0]))
    if width < 2 or slow.size % width:
        return None
    rows, columns = slow[::width, None], fast[:width]
    if (slow.reshape(-1, width) != rows).any() or (fast.reshape(-1, width) != columns).any():
        return None
    parts = (rows if x is slow else columns if x is fast else x[..., None] if np.ndim(x) else x for x in index)
    return tuple(parts), (len(rows), width)


def _choices(array: Any, index: tuple[Any, ...]) -> list[tuple[Any, tuple[Any, ...]]]:
    """If each point chooses its own place along one short axis, and the other subscripts are slices in effect:
    for each place, the points that choose it and its index. A few selections cost far less than a scatter."""
    traced = [place for place, item in enumerate(index) if any_jax(item) and item.ndim]
    if len(traced) != 1 or not 0 < array.shape[place := traced[0]] <= SHORT:
        return []
    indices = [(*index[:place], choice, *index[place + 1 :]) for choice in range(array.shape[place])]
    shape = np.broadcast_shapes(*map(np.shape, indices[0]))
    if not shape or shape != np.broadcast_shapes(shape, index[place].shape) or not _as_slices(array, indices[0]):
        return []
    chosen = jnp.clip(index[place], 0, len(indices) - 1)
    return [(chosen == choice, each) for choice, each in enumerate(indices)]


class safe(subscripts.safe):
    def __getitem__(self, index: Any) -> Any:
        if not is_chosen(self.array, *subscripts.as_tuple(index)):
            return super().__getitem__(index)
        if is_text(self.array):
            return by_letter(lambda letters: safe(letters)[index], self.array)
        if grid := _on_grid(subscripts.as_tuple(index)):
            found = self[grid[0]]
            return found.reshape(*found.shape[:-2], math.prod(grid[1]))
        if choices := _choices(self.array, subscripts.as_tuple(index)):
            found = self[choices[0][1]]
            for points, each in choices[1:]:
                found = select(points, self[each], found)
            return found
        if (joined := _in_runs(self.array, subscripts.as_tuple(index))) is not None:
            return joined
        index, cuts, axes = _plain(self.array, index)
        found = take(self.array, index)
        found = jnp.pad(found, cuts) if any(map(any, cuts)) else found
        return found if axes == sorted(axes) else found.transpose(np.argsort(axes).tolist())


class or_nan(faults.or_nan):
    def __getitem__(self, index: Any) -> Any:
        index = subscripts.as_tuple(index)
        if not any_jax(self.array, *index):
            return super().__getitem__(index)
        array, index = _with_nan_ends(self.array, index)
        known = tuple(
            0 if extent > old else item for item, extent, old in zip(index, array.shape, self.array.shape, strict=False)
        )
        return nan_outside(safe(array)[index], faults.in_range(array.shape, known))


class run_on(faults.run_on):
    def __getitem__(self, index: Any) -> Any:
        array, index = self.array, subscripts.as_tuple(index)
        # The first axis is Fortran's last, and has no other to run into.
        if faults.in_range(array.shape, (0, *index[1:])) is True:
            return or_nan(array)[index]
        offsets = faults.flat_offsets(array.shape, index)
        if not any_jax(offsets) or scope.get().conditional or offsets.size < 8 * array.size:
            return or_nan(array.reshape(-1))[offsets]
        offsets = jnp.minimum(offsets.astype(f"u{offsets.dtype.itemsize}"), array.size)  # a negative one is large
        return flat_take(lax.pad(array.reshape(-1), faults.unset(array.dtype), [(0, 1, 0)]), offsets)


def _with_nan_ends(table: Any, index: tuple[Any, ...]) -> tuple[Any, tuple[Any, ...]]:
    """A table that is read many times over gets a NaN after each axis, where subscripts out of range then lead.

    That spares a selection for each element. Inside a loop, the table would be copied on every trip.
    """
    if scope.get().conditional or any(isinstance(item, slice) for item in index):
        return table, index
    if math.prod(np.broadcast_shapes(*map(np.shape, index))) < 8 * table.size:
        return table, index
    ends = [
        int(any_jax(item) and item.ndim > 0 and extent > SHORT)
        for item, extent in zip(index, table.shape, strict=False)
    ]
    widths = [(0, end, 0) for end in ends] + [(0, 0, 0)] * (table.ndim - len(ends))
    led = (
        select((item >= 0) & (item < extent), item, item.dtype.type(extent)) if end else item
        for item, extent, end in zip(index, table.shape, ends, strict=False)
    )
    return lax.pad(table, faults.unset(table.dtype), widths), tuple(led)


class safe_at(subscripts.safe_at):
    """Gives a changed copy."""

    def set(self, value: Any, where: Any = None) -> Any:
        if is_text(self.array) and is_chosen(self.array, value, where, *subscripts.as_tuple(self.index)):
            return by_letter(lambda old, new: safe_at(old, self.index).set(new, where), self.array, value)
        return self._update(value, where, add=False)

    def add(self, value: Any, where: Any = None) -> Any:
        return self._update(value, where, add=True)

    def _update(self, value: Any, where: Any, add: bool) -> Any:
        if grid := _on_grid(subscripts.as_tuple(self.index)):
            value, where = (
                x.reshape(*x.shape[:-1], *(grid[1] if x.shape[-1] > 1 else (1, 1))) if np.ndim(x) else x
                for x in (value, where)
            )
            return safe_at(self.array, grid[0])._update(value, where, add)
        if choices := _choices(self.array, subscripts.as_tuple(self.index)):
            array = self.array
            for points, each in choices:
                array = safe_at(array, each)._update(value, points if where is None else points & where, add)
            return array
        index, cuts, axes = _plain(self.array, self.index)

        def fit(item: Any) -> Any:
            if axes != sorted(axes) and np.ndim(item):
                item = item.reshape((1,) * (len(axes) - item.ndim) + item.shape).transpose(axes)
            return subscripts.crop(item, cuts)

        place = at(self.array)[index]
        return (place.add if add else place.set)(fit(value), fit(where))
