"""Sequential loops over levels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from .jax_carry import Carry, inside
from .jax_index import at
from .jax_operation import Body, Function, TwoForms, Values, trace
from .jax_values import as_array, conform, select

__all__ = ["Level", "scan"]


@dataclass(frozen=True)
class Level:
    """The slice of `array` at `k + offset` along `axis`, and for a written array those of the last `behind` trips."""

    array: Any
    offset: int
    axis: int = 0
    behind: int = 0


def scan(
    body: Function, steps: range, carry: Values = (), read: Sequence[Level] = (), write: Sequence[Level] = ()
) -> tuple[Any, ...]:
    """Run `*carry, *new_slices = body(k, *carry, *read_slices, *written_slices)` for each k in `steps`.

    Returns the carry and the written arrays. A position outside an array reads some finite value and is not written.
    """
    if not steps:
        return (*carry, *(level.array for level in write))
    carried = Carry(carry)
    arrays = [as_array(level.array) for level in (*read, *write)]
    paths = [_Path(steps, level, array.shape) for level, array in zip((*read, *write), arrays, strict=True)]
    slices = [path.slice(array, 0) for path, array in zip(paths, arrays, strict=True)]
    count = len(carried.arrays)

    def step(k: Any, *values: Any) -> Values:
        results = body(k, *carried.unpack(values[:count]), *values[count:])
        new = zip(results[len(carry) :], slices[len(read) :], strict=True)
        return [*carried.pack(results[: len(carry)]), *(conform(value, like) for value, like in new)]

    given = [value for path, value in zip(paths, slices, strict=True) for _ in range(1 + path.behind)]
    with inside():
        traced, captured = trace(step, _counter(steps)(0), *carried.arrays, *given)
    loop = _Scan(traced, steps, count, paths[: len(read)], paths[len(read) :])
    types = [jax.typeof(value) for value in (*carried.arrays, *arrays[len(read) :])]
    results = TwoForms(loop.in_place, loop.stacked, types, traced.jaxpr.effects)(*captured, *carried.arrays, *arrays)
    return (*carried.unpack(results[:count]), *results[count:])


def _counter(steps: range) -> Any:
    return np.int32 if all(-(2**31) <= k < 2**31 for k in (steps[0], steps[-1], steps.step)) else np.int64


class _Path:
    """The positions that a loop visits along one axis of an array."""

    def __init__(self, steps: range, level: Level, shape: tuple[int, ...]) -> None:
        self.offset, self.axis, self.behind = int(level.offset), level.axis % len(shape), level.behind
        self.size = shape[self.axis]
        self.positions = range(steps.start + self.offset, steps.stop + self.offset, steps.step)
        rising = self.positions if steps.step > 0 else self.positions[::-1]
        self.below = min(len(rising), len(range(rising.start, 0, rising.step)))
        self.inner = rising[self.below : len(range(rising.start, self.size, rising.step))]
        self.above = len(rising) - self.below - len(self.inner)
        self.index = (slice(None),) * self.axis + (slice(self.inner.start, self.inner.stop, self.inner.step),)

    def slice(self, array: Any, position: Any) -> Any:
        if not self.size:
            return jnp.zeros(array.shape[: self.axis] + array.shape[self.axis + 1 :], array.dtype)
        if isinstance(position, int):
            return lax.index_in_dim(array, min(max(position, 0), self.size - 1), self.axis, keepdims=False)
        return lax.dynamic_index_in_dim(array, position, self.axis, keepdims=False, allow_negative_indices=False)

    def earlier(self, array: Any) -> list[Any]:
        """The slices behind the first position."""
        return [self.slice(array, self.positions.start - j * self.positions.step) for j in range(1, self.behind + 1)]

    def unless_outside(self, k: Any, new: Any, old: Any) -> Any:
        if not self.below and not self.above:
            return new
        return select((k >= -self.offset) & (k < self.size - self.offset), new, old)

    def store(self, array: Any, k: Any, value: Any) -> Any:
        if not self.inner:
            return array
        return lax.dynamic_update_index_in_dim(array, value, k + self.offset, self.axis, allow_negative_indices=False)

    def stack(self, array: Any) -> Any:
        """The slices visited, along a new first axis, in rising order of position."""
        start, stop = (self.inner[0], self.inner[-1] + 1) if self.inner else (0, 0)
        inner = jnp.moveaxis(lax.slice_in_dim(array, start, stop, self.inner.step, self.axis), self.axis, 0)
        if not self.below and not self.above:
            return inner
        return lax.pad(inner, np.zeros((), array.dtype), [(self.below, self.above, 0)] + [(0, 0, 0)] * (inner.ndim - 1))

    def unstack(self, array: Any, stack: Any) -> Any:
        if not self.inner:
            return array
        inner = lax.slice_in_dim(stack, self.below, self.below + len(self.inner))
        return at(array)[self.index].set(jnp.moveaxis(inner, 0, self.axis))


@dataclass(frozen=True)
class _Scan:
    """One loop in two forms. Both take what the body closed over, the carry, the read and the written arrays."""

    body: Body
    steps: range
    carries: int
    read: Sequence[_Path]
    write: Sequence[_Path]

    def _split(self, args: Values) -> tuple[Values, list[Any], Values, list[Any]]:
        first = self.body.captured
        second = first + self.carries
        third = second + len(self.read)
        return args[:first], list(args[first:second]), args[second:third], list(args[third:])

    def _trip(self, captured: Values, k: Any, carry: Values, read: Values, old: Values, earlier: Values) -> Any:
        """The new carry, the new slices, and the slices that the next trip finds behind it."""
        written = [value for now, before in zip(old, earlier, strict=True) for value in (now, *before)]
        results = self.body(*captured, k, *carry, *read, *written)
        new = [p.unless_outside(k, n, o) for p, n, o in zip(self.write, results[self.carries :], old, strict=True)]
        return results[: self.carries], new, [[now, *before][:-1] for now, before in zip(new, earlier, strict=True)]

    def in_place(self, *args: Any) -> Values:
        """For values: slices come straight from the arrays and go straight into them."""
        captured, carry, sources, targets = self._split(args)

        def fetch(paths: Sequence[_Path], arrays: Values, k: Any) -> list[Any]:
            return [path.slice(array, k + path.offset) for path, array in zip(paths, arrays, strict=True)]

        def trip(state: Any, _: None) -> tuple[Any, None]:
            k, carry, old, earlier, arrays = state
            carry, new, earlier = self._trip(captured, k, carry, fetch(self.read, sources, k), old, earlier)
            arrays = [path.store(array, k, value) for path, array, value in zip(self.write, arrays, new, strict=True)]
            # Reading an array only after its update, for the next trip, keeps XLA from copying it to be safe.
            k = k + self.steps.step
            return (k, carry, fetch(self.write, arrays, k), earlier, arrays), None

        start = self.steps.start
        earlier = [path.earlier(array) for path, array in zip(self.write, targets, strict=True)]
        state = (_counter(self.steps)(start), carry, fetch(self.write, targets, start), earlier, targets)
        (_, carry, _, _, targets), _ = lax.scan(trip, state, length=len(self.steps))
        return [*carry, *targets]

    def stacked(self, *args: Any) -> Values:
        """For derivatives: slices are the inputs and outputs of the scan, so no trip touches a whole array."""
        captured, carry, sources, targets = self._split(args)
        steps = self.steps

        @partial(jax.checkpoint, prevent_cse=False)
        def trip(state: Any, slices: Any) -> tuple[Any, Any]:
            k, carry, earlier = state
            carry, new, earlier = self._trip(captured, k, carry, slices[0], slices[1], earlier)
            return (k + steps.step, carry, earlier), new

        earlier = [path.earlier(array) for path, array in zip(self.write, targets, strict=True)]
        slices = [
            [path.stack(array) for path, array in zip(paths, arrays, strict=True)]
            for paths, arrays in ((self.read, sources), (self.write, targets))
        ]
        state = (_counter(steps)(steps.start), carry, earlier)
        (_, carry, _), new = lax.scan(trip, state, slices, len(steps), reverse=steps.step < 0)
        return [*carry, *(p.unstack(array, stack) for p, array, stack in zip(self.write, targets, new, strict=True))]
