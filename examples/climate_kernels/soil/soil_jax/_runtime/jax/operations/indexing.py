"""Loads and stores with subscripts that are computed at run time, and may be anything at inactive points."""

from __future__ import annotations

from copy import copy
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from jax import lax

from .cells import divides, spelled_out
from .lists import Flags, Values, filled
from .operation import Operation
from .text import by_letter, is_chosen, is_text
from .values import any_jax, broadcast, cast, counted, is_traced, per_device, select

TAKE = lax.GatherDimensionNumbers((), (0,), (0,))
_FEW_ROWS = 32


def flat_take(table: Any, offsets: Any) -> Any:
    """Elements of the flattened table, at offsets that are in range."""
    offsets = lax.convert_element_type(offsets, f"u{offsets.dtype.itemsize}")  # XLA checks these faster
    flat = lax.reshape(table, [table.size])
    return lax.gather(flat, lax.expand_dims(offsets, [-1]), TAKE, (1,), mode="promise_in_bounds")


class _Pick(Operation):
    """`table[rows[..., i], i]` for each column `i`. It stays recognisable until blocks of columns have been cut."""

    def compute(self, *args: Any) -> Values:
        table, rows = args
        columns = lax.broadcast_in_dim(np.arange(table.shape[1], dtype=rows.dtype), rows.shape, [rows.ndim - 1])
        return [flat_take(table, rows * np.asarray(table.shape[1], rows.dtype) + columns)]

    def types(self, *args: Any) -> Values:
        return [args[1].update(dtype=args[0].dtype, weak_type=False)]

    def jvp(self, args: Values, tangents: Values) -> tuple[Values, Values]:
        """Among a few rows, a gradient would rather select than scatter."""
        table, rows = args
        if rows.ndim > 1 or len(table) > _FEW_ROWS:
            return super().jvp(args, tangents)
        chosen = rows == np.arange(len(table), dtype=rows.dtype)[:, None]
        return self(*args), [select(chosen, tangents[0], np.zeros((), table.dtype)).sum(0)]


@dataclass(frozen=True, eq=False, repr=False)
class Put(Operation):
    """`table[rows[j, i], i] = values[j, i]` where `mask[j, i]`. `rows` are in range; one column may serve all."""

    repeats: bool  # a column may have a row twice, and then keeps the later value
    overwrites = (0,)

    def compute(self, *args: Any) -> Values:
        table, rows, values, mask = args
        offsets = rows * np.asarray(table.shape[1], rows.dtype) + np.arange(table.shape[1], dtype=rows.dtype)[None]
        return [_scattered(lax.scatter, table, offsets, values, mask, self.repeats)]

    def compute_in_place(self, *args: Any) -> Values:
        """A CPU takes whole rows, and would rather select in a few of them than scatter."""
        table, rows, values, mask = args

        def step(place: Any, table: Any) -> Any:
            row, new, where = (lax.dynamic_slice_in_dim(x, place, 1, allow_negative_indices=False) for x in args[1:])
            corner: list[Any] = [row[0, 0], np.zeros((), row.dtype)]
            new = lax.select(where, new, _cut(table, corner, list(new.shape)))
            return lax.dynamic_update_slice(table, new, corner, allow_negative_indices=False)

        if rows.shape[1] == 1:
            return [counted(len(rows), step, table)]
        if len(rows) > 1 or len(table) > _FEW_ROWS:
            return self.compute(*args)
        return [select(mask & (rows == lax.broadcasted_iota(rows.dtype, (len(table), 1), 0)), values, table)]

    def types(self, *args: Any) -> Values:
        return [args[0].update(weak_type=False)]

    def jvp(self, args: Values, tangents: Values) -> tuple[Values, Values]:
        if self.repeats:
            return super().jvp(args, tangents)
        table, values = filled(tangents[::2], args[::2])
        return self(*args), self(table, args[1], values, args[3])

    def transpose(self, cotangents: Values, args: Values) -> Values:
        (table,), (_, rows, _, mask) = cotangents, args
        if table is None:
            return [None] * 4
        zeros = lax.full_like(mask, 0, table.dtype)
        taken = lax.select(mask, PICK(table, broadcast(rows, mask.shape))[0], zeros)
        return [*self(table, rows, zeros, mask), None, taken, None]


PICK = _Pick()
PUT, _PUT_IN_ORDER = Put(False), Put(True)


@dataclass(frozen=True, eq=False, repr=False)
class LastWins(Operation):
    """The offsets of a scatter, which may repeat. Those at `end` are dropped. A CPU stores in their order anyway."""

    end: int
    members: int = 0  # the axes of vmaps

    def compute(self, *args: Any) -> Values:
        return args

    types = compute

    def batch(self, args: Values, batched: Flags) -> tuple[Values, Flags]:
        return LastWins(self.end, self.members + 1)(*args), batched


def _scattered(operation: Any, array: Any, offsets: Any, values: Any, mask: Any, repeats: bool = False) -> Any:
    offsets = select(mask, offsets, np.asarray(array.size, offsets.dtype))
    offsets = LastWins(array.size)(offsets)[0] if repeats else offsets
    numbers, flat = lax.ScatterDimensionNumbers((), (0,), (0,)), lax.reshape(array, [array.size])
    return lax.reshape(operation(flat, offsets[..., None], values, numbers, mode="drop"), array.shape)


class _Index:
    """A NumPy index, with one part for each axis of the array: a range, a scalar or an integer array."""

    def __init__(self, index: Any, extents: tuple[int, ...]) -> None:
        given = list(index) if isinstance(index, tuple) else [index]
        if not any(item is Ellipsis for item in given):
            given.append(Ellipsis)
        missing = len(extents) - sum(item is not None and item is not Ellipsis for item in given)
        if missing < 0:
            raise IndexError(f"too many subscripts for an array of rank {len(extents)}")
        self.extents = extents
        self.parts: list[Any] = []
        places = [place for place, item in enumerate(given) if not _is_section(item)]
        points = np.broadcast_shapes(*(np.shape(given[place]) for place in places))
        # NumPy puts the axes of the subscript arrays where they stand if they stand together, otherwise first.
        first = places[0] if places and places[-1] - places[0] < len(places) else 0
        shape: list[int] = []
        self.ends: list[int] = []  # for each part, the axis of the result after its last
        for place, item in enumerate(given):
            if place == first:
                shape += points
                after_points = len(shape)
            if item is None:
                shape.append(1)
            elif _is_section(item):
                for section in [slice(None)] * missing if item is Ellipsis else [item]:
                    self.parts.append(range(extents[len(self.parts)])[section])
                    shape.append(len(self.parts[-1]))
                    self.ends.append(len(shape))
            else:
                self.parts.append(_subscript(item, extents[len(self.parts)]))
                self.ends.append(after_points)
        self.shape = tuple(shape)
        self.is_box = points == ()

    def offsets(self, axes: int | None = None, shape: tuple[int, ...] | None = None) -> Any:
        """Where each selected element lies in the array with its first `axes` flattened. Subscripts are clamped."""
        dtype = np.int32 if prod(self.extents) < 2**31 else np.int64
        total: Any = np.zeros((), dtype)
        for part, extent, end in [*zip(self.parts, self.extents, self.ends, strict=True)][:axes]:
            part = np.arange(part.start, part.stop, part.step) if isinstance(part, range) else _clamp(part, extent)
            part = cast(part, dtype)
            total = total * extent + part.reshape(part.shape + (1,) * (len(self.shape) - end))
        return (broadcast if any_jax(total) else np.broadcast_to)(total, shape or self.shape)

    def box(self) -> tuple[list[Any], list[int]]:
        """The corner and the size of the smallest block that holds the selection."""
        corner: list[Any] = [min(p[0], p[-1]) if isinstance(p, range) else p for p in self.parts]
        size = [abs(p[-1] - p[0]) + 1 if isinstance(p, range) else 1 for p in self.parts]
        if any_jax(*corner):
            dtype = np.result_type(np.int32, *(start.dtype for start in corner if any_jax(start)))
            return [cast(start, dtype) for start in corner], size
        return [min(max(int(start), 0), extent - 1) for start, extent in zip(corner, self.extents, strict=True)], size

    @property
    def steps(self) -> list[int]:
        return [part.step if isinstance(part, range) and len(part) > 1 else 1 for part in self.parts]

    def mirrored(self, block: Any) -> Any:
        falling = [axis for axis, step in enumerate(self.steps) if step < 0]
        return lax.rev(block, falling) if falling else block

    @property
    def keeps_columns(self) -> bool:
        """Whether the last subscript counts along all of the last axis, and so does the result."""
        if self.is_box or not isinstance(last := self.parts[-1], np.ndarray) or self.ends[-1] != len(self.shape):
            return False
        return last.size > 1 and np.array_equal(last, np.arange(self.extents[-1]))

    def load(self, array: Any) -> Any:
        if self.keeps_columns:
            table = lax.reshape(array, [array.size // array.shape[-1], array.shape[-1]])
            return PICK(per_device(table), per_device(self.offsets(-1)))[0]
        if not self.is_box:
            return flat_take(array, self.offsets())
        block = _cut(array, *self.box())
        if any(abs(step) > 1 for step in self.steps):
            block = lax.slice(block, [0] * block.ndim, block.shape, [abs(step) for step in self.steps])
        return lax.reshape(self.mirrored(block), self.shape)

    def store(self, array: Any, value: Any, mask: Any) -> Any:
        """For a box: one in-place update, or one selection over the array, which fuses with what follows."""
        corner, size = self.box()
        counts = [len(part) if isinstance(part, range) else 1 for part in self.parts]
        value, mask = (
            None if item is None else self.mirrored(lax.reshape(broadcast(item, self.shape), counts))
            for item in (value, mask)
        )
        if counts != size:
            gaps = [(0, 0, abs(step) - 1) for step in self.steps]
            mask = lax.pad(lax.full(counts, True) if mask is None else mask, False, gaps)
            value = lax.pad(value, np.zeros((), array.dtype), gaps)
        if tuple(size) == array.shape:
            return value if mask is None else lax.select(mask, value, array)
        if mask is not None:
            value = lax.select(mask, value, _cut(array, corner, size))
        return lax.dynamic_update_slice(array, value, corner, allow_negative_indices=False)

    def scatter(self, array: Any, value: Any, mask: Any, add: bool) -> Any:
        value, mask = (broadcast(item, self.shape) for item in (value, np.True_ if mask is None else mask))
        if add or not self.keeps_columns:
            return _scattered(lax.scatter_add if add else lax.scatter, array, self.offsets(), value, mask, not add)
        alike = all(isinstance(part, range) or np.shape(part)[-1:] in ((), (1,)) for part in self.parts[:-1])
        rows = self.offsets(-1, (*self.shape[:-1], 1) if alike else None)
        flat = (per_device(x.reshape(-1, x.shape[-1])) for x in (array, rows, value, mask))
        return lax.reshape((PUT if self._has_own_rows() else _PUT_IN_ORDER)(*flat)[0], array.shape)

    def _has_own_rows(self) -> bool:
        """Whether the subscripts that are known tell apart the elements of a column."""
        known = copy(self)
        known.parts = [np.int32(0) if any_jax(part) else part for part in self.parts]
        rows = np.sort(known.offsets(-1).reshape(-1, self.shape[-1]), axis=0)
        return bool((rows[1:] > rows[:-1]).all())


def _is_section(item: Any) -> bool:
    return item is None or item is Ellipsis or isinstance(item, slice)


def _subscript(item: Any, extent: int) -> Any:
    if any_jax(item):
        return item
    item = np.asarray(item)
    return np.where(item < 0, item + extent, item) if item.dtype.itemsize >= 4 else _subscript(item.astype(int), extent)


def _clamp(part: Any, extent: int) -> Any:
    if not any_jax(part):
        return np.clip(part, 0, extent - 1)
    part = cast(part, np.promote_types(part.dtype, np.int32))
    return lax.clamp(np.zeros((), part.dtype), part, np.asarray(extent - 1, part.dtype))


def _cut(array: Any, corner: list[Any], size: list[int]) -> Any:
    if any_jax(*corner):
        return lax.dynamic_slice(array, corner, size, allow_negative_indices=False)
    return lax.slice(array, corner, [start + length for start, length in zip(corner, size, strict=True)])


def take(array: Any, index: Any) -> Any:
    """`array[index]`, with subscripts that are out of range moved to the nearest bound."""
    selection = _Index(index, array.shape)
    concrete = not any_jax(array, *selection.parts)
    if 0 in selection.shape or 0 in array.shape:
        return np.zeros(selection.shape, array.dtype)[()]
    return array.reshape(-1)[selection.offsets()] if concrete else selection.load(array)


@dataclass(frozen=True)
class at:
    """`at(a)[index].set(value, where=mask)` is a copy of `a` in which `a[index]` is `value` where `mask` holds."""

    array: Any
    index: Any = ...

    def __getitem__(self, index: Any) -> at:
        return at(self.array, index)

    def set(self, value: Any, where: Any = None) -> Any:
        if is_text(self.array) and is_chosen(self.array, value, where):
            return by_letter(lambda old, new: at(old, self.index).set(new, where), self.array, value)
        return self._update(value, where, add=False)

    def add(self, value: Any, where: Any = None) -> Any:
        """Elements that are selected more than once receive every contribution."""
        return self._update(value, where, add=True)

    def _update(self, value: Any, mask: Any, add: bool) -> Any:
        array = self.array if any_jax(self.array) else np.asarray(self.array)
        selection = _Index(self.index, array.shape)
        known = mask is not None and not is_traced(mask)
        if 0 in selection.shape or 0 in array.shape or (known and not np.any(mask)):
            return self.array
        if known and np.all(mask):
            mask = None
        value = cast(value, array.dtype)
        if not any_jax(array, value, mask, *selection.parts):
            return _update_numpy(array, selection, value, mask, add)
        if not selection.is_box:
            return selection.scatter(array, value, mask, add)
        if add:
            value = lax.add(selection.load(array), broadcast(value, selection.shape))
        return selection.store(array, value, spelled_out(mask) if divides(array.shape) else mask)


def _update_numpy(array: Any, selection: _Index, value: Any, mask: Any, add: bool) -> Any:
    offsets, values, active = (
        selection.offsets(),
        np.empty(selection.shape, array.dtype),
        np.ones(selection.shape, bool),
    )
    values[...] = value
    if mask is not None:
        active[...] = mask
    result = array.flatten()
    if add:
        np.add.at(result, offsets[active], values[active])
    else:
        result[offsets[active]] = values[active]
    return result.reshape(array.shape)[()]
