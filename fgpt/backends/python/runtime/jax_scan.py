"""Sequential loops over levels.

Slices come straight from their arrays and go straight into them. The derivative of a scan is another scan, which
recomputes each trip from those arrays and from the carry, the only thing stored.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import mapped_aval

from .jax_carry import Carry, inside
from .jax_cells import SHORT
from .jax_index import at
from .jax_operation import (
    Body,
    Flags,
    Function,
    Operation,
    Values,
    axes,
    chosen,
    filled,
    is_real,
    present,
    pull_back,
    push_forward,
    spread,
    trace,
    with_axis,
)
from .jax_straighten import straightened
from .jax_values import as_array, cast, conform, per_device, select, total_bytes
from .jax_while import Trips, repeat

__all__ = ["Level", "scan"]

HISTORY_BYTES = 2**28  # past this, a carry that dwarfs the levels is recomputed from snapshots, not stored
UNROLLED = 2000  # the most operations that a short loop is unrolled to


@dataclass(frozen=True)
class Level:
    """The slice of `array` at `k + offset` along `axis`, and for a written array those of the last `behind` trips."""

    array: Any
    offset: int
    axis: int = 0
    behind: int = 0
    revises: bool = False  # the body returns new values for the slices behind too


def scan(
    body: Function,
    steps: range,
    carry: Values = (),
    read: Sequence[Level] = (),
    write: Sequence[Level] = (),
    running: int | None = None,
) -> tuple[Any, ...]:
    """Run `*carry, *new_slices = body(k, *carry, *read_slices, *written_slices)` for each k in `steps`.

    Returns the carry and the written arrays. A position outside an array reads some finite value and is not written.
    `carry[running]` tells which points are still in the loop. Once none is, the other trips may be skipped.
    """
    if not steps:
        return (*carry, *(level.array for level in write))
    if any(level.array is None for level in (*read, *write)):
        return _without_absent(body, steps, carry, read, write)
    if any(level.revises for level in write):
        return _revising(body, steps, carry, read, write)
    carried = Carry(carry)
    count = len(carried.arrays)
    counter = np.int32 if all(-(2**31) <= k < 2**31 for k in (steps[0], steps[-1])) else np.int64

    def step(trip: Any, *values: Any) -> Values:
        results = body(cast(_nth(steps, trip), counter), *carried.unpack(values[:count]), *values[count:])
        return [*carried.pack(results[: len(carry)]), *results[len(carry) :]]

    def route(level: Level) -> Route:
        array, offset = as_array(level.array), int(level.offset)
        positions = range(steps.start + offset, steps.stop + offset, steps.step)
        return _Path(positions, level.axis % array.ndim, level.behind), array

    with inside():
        flag = running and sum(carried.given[:running])
        results = _run(step, len(steps), carried.arrays, list(map(route, read)), list(map(route, write)), flag)
    return (*carried.unpack(results[:count]), *results[count:])


def _without_absent(
    body: Function, steps: range, carry: Values, read: Sequence[Level], write: Sequence[Level]
) -> tuple[Any, ...]:
    """The slices of an absent or unallocated array are None."""
    slices = tuple(level.array is not None for level in (*read, *write) for _ in range(1 + level.behind))
    inputs = (True,) * len(carry) + slices
    changed = [level.array is not None for level in write for _ in range(1 + level.behind * level.revises)]
    returned, outputs = ((True,) * len(carry) + tuple(x) for x in (changed, present([x.array for x in write])))
    read, write = ([level for level in levels if level.array is not None] for levels in (read, write))
    results = scan(lambda k, *values: chosen(body(k, *spread(inputs, values)), returned), steps, carry, read, write)
    return tuple(spread(outputs, results))


def _revising(
    body: Function, steps: range, carry: Values, read: Sequence[Level], write: Sequence[Level]
) -> tuple[Any, ...]:
    """The slices that later trips still change are carried, and each is written once, when the sweep leaves it."""
    place = next(place for place, level in enumerate(write) if level.revises)
    level, before = write[place], write[:place]
    array, depth = as_array(level.array), level.behind
    path = _Path(range(steps.start + int(level.offset), 2**62 * steps.step, steps.step), level.axis % array.ndim)
    taken = len(read) + sum(1 + other.behind for other in before)
    given = len(carry) + sum(1 + other.behind * other.revises for other in before)

    def step(k: Any, *values: Any) -> Values:
        window, own, (ahead,), slices, _, rest = _pieces(values, depth, len(carry), 1, taken, 1)
        first, changed, last = _pieces(body(k, *own, *slices, ahead, *window, *rest), given, 1 + depth)
        return [*changed[:-1], *first, changed[-1], *last]

    window = [path.load(array, -lag) for lag in range(1, 1 + depth)]
    leaving = Level(array, level.offset - depth * steps.step, level.axis)
    arriving = Level(array, level.offset, level.axis)
    swept = scan(step, steps, [*window, *carry], [arriving, *read], [*before, leaving, *write[place + 1 :]])
    results = list(swept[depth:])
    for lag, value in enumerate(swept[:depth], 1):
        if (position := _nth(path.positions, len(steps) - lag)) in range(array.shape[path.axis]):
            index = (slice(None),) * path.axis + (position,)
            results[len(carry) + place] = at(results[len(carry) + place])[index].set(value)
    return tuple(results)


def _nth(positions: range, trip: Any) -> Any:
    moved = trip if positions.step == 1 else trip * positions.step
    return moved + positions.start if positions.start else moved


@dataclass(frozen=True)
class _Path:
    """The position along one axis of an array at each trip."""

    positions: range
    axis: int = 0
    behind: int = 0

    def type(self, array: Any) -> Any:
        """The type of a slice."""
        return mapped_aval(array.shape[self.axis], self.axis, jax.typeof(array))

    def zeros(self, array: Any) -> Any:
        return per_device(jnp.zeros(self.type(array).shape, array.dtype))

    def shifted(self, trips: int) -> _Path:
        """The path that is `trips` behind this one."""
        start, stop, step = self.positions.start, self.positions.stop, self.positions.step
        return _Path(range(start - trips * step, stop - trips * step, step), self.axis)

    def backwards(self) -> _Path:
        return _Path(self.positions[::-1], self.axis)

    def load(self, array: Any, trip: Any) -> Any:
        size, position = array.shape[self.axis], _nth(self.positions, trip)
        if not size:
            return self.zeros(array)
        if isinstance(position, int):
            return lax.index_in_dim(array, min(max(position, 0), size - 1), self.axis, keepdims=False)
        return lax.dynamic_index_in_dim(array, position, self.axis, keepdims=False, allow_negative_indices=False)

    def store(self, array: Any, trip: Any, value: Any) -> Any:
        if not array.size:
            return array
        position = _nth(self.positions, trip)
        return lax.dynamic_update_index_in_dim(array, value, position, self.axis, allow_negative_indices=False)

    def if_inside(self, array: Any, trip: Any, value: Any, otherwise: Any) -> Any:
        inside = range(array.shape[self.axis])
        if self.positions[0] in inside and self.positions[-1] in inside:
            return value
        position = _nth(self.positions, trip)
        return select((position >= 0) & (position < len(inside)), value, otherwise)


Route = tuple[_Path, Any]


def _run(
    step: Function, trips: int, carry: Values, read: Sequence[Route], write: Sequence[Route], running: int | None = None
) -> Values:
    """`scan` on arrays only, with the number of the trip in place of k."""
    carry = [per_device(value) for value in carry]
    read, write = ([(path, per_device(array)) for path, array in routes] for routes in (read, write))
    slices = [path.type(array) for path, array in (*read, *write) for _ in range(1 + path.behind)]

    def conformed(*args: Any) -> Values:
        results = step(*args)
        new = [
            conform(value, path.type(array)) for value, (path, array) in zip(results[len(carry) :], write, strict=True)
        ]
        return [per_device(value) for value in (*results[: len(carry)], *new)]

    body, captured = trace(conformed, np.int64(0), *carry, *slices)
    loop = _Scan(body, trips, len(carry), [path for path, _ in read], [path for path, _ in write], running)
    return loop(*captured, *carry, *(array for _, array in (*read, *write)))


def _pieces(values: Values, *lengths: int) -> list[Any]:
    """Consecutive pieces of the given lengths, and the rest."""
    rest = iter(values)
    return [*(tuple(islice(rest, length)) for length in lengths), tuple(rest)]


def _routes(paths: Sequence[_Path], arrays: Values) -> list[Route]:
    return [(path, array) for path, array in zip(paths, arrays, strict=True) if array is not None]


class _Scan(Operation):
    """From what the body closed over, the carry, the read and the written arrays, to the carry and the written."""

    def __init__(
        self, body: Body, trips: int, carries: int, read: list[_Path], write: list[_Path], running: int | None
    ) -> None:
        self.body, self.trips, self.carries, self.read, self.write = body, trips, carries, read, write
        self.running, self.effects = running, body.jaxpr.effects
        self.captured = len(body.jaxpr.invars) - 1 - carries - sum(1 + path.behind for path in (*read, *write))

    def split(self, args: Values) -> list[Any]:
        return _pieces(args, self.captured, self.carries, len(self.read))

    def for_body(self, flags: Flags) -> Flags:
        """Flags for the body's arguments, from flags for the scan's."""
        captured, carry, read, write = self.split(flags)
        slices = [flag for path, flag in zip(self.write, write, strict=True) for _ in range(1 + path.behind)]
        return (*captured, False, *carry, *read, *slices)

    def types(self, *args: Any) -> Values:
        _, carry, _, targets = self.split(args)
        return [*carry, *targets]

    def compute(self, *args: Any) -> Values:
        def goes_on(now: Values) -> Any:
            return now[0] if self.running is None else now[0] & jnp.any(now[2 + self.running])

        def run(step: Function, state: Values) -> Any:
            return lax.while_loop(goes_on, lambda now: step(*now), state)

        return self._loop(args, run, straightened(self.body))

    @property
    def unrolled(self) -> Function | None:
        def run(step: Function, state: Values) -> Values:
            for trip in range(self.trips):
                state = step(True, np.int64(trip), *state[2:])
            return state

        short = self.trips <= SHORT and self.trips * self.body.size <= UNROLLED
        return (lambda *args: self._loop(args, run, self.body)) if short else None

    @property
    def size(self) -> float:
        return self.body.size * self.trips if self.unrolled else np.inf

    def _loop(self, args: Values, run: Any, body: Function) -> Values:
        captured, carry, sources, targets = self.split(args)
        depths = [1 + path.behind for path in self.write]

        def step(_: Any, trip: Any, *state: Any) -> Values:
            carry, arrays, window = _pieces(state, self.carries, len(targets))
            read = [path.load(array, trip) for path, array in zip(self.read, sources, strict=True)]
            carry, new = _pieces(body(*captured, trip, *carry, *read, *window), self.carries)
            updated, ahead = [], []
            for path, array, value, slices in zip(self.write, arrays, new, _pieces(window, *depths), strict=False):
                value = path.if_inside(array, trip, value, slices[0])
                updated.append(path.store(array, trip, value))
                # Reading an array only after its update, for the next trip, keeps XLA from copying it to be safe.
                ahead += [path.load(updated[-1], trip + 1), *[value, *slices[1:]][:-1]]
            return [trip + 1 < self.trips, trip + 1, *carry, *updated, *ahead]

        window = [path.load(a, -j) for path, a in _routes(self.write, targets) for j in range(1 + path.behind)]
        return run(step, [np.True_, np.int64(0), *carry, *targets, *window])[2 : 2 + len(carry) + len(targets)]  # type: ignore[no-any-return]

    def prune(self, used: Flags) -> tuple[Operation, Flags, Flags]:
        slices = [number for number, path in enumerate(self.write, self.carries) for _ in range(1 + path.behind)]
        feeds = [-1] * (self.captured + 1) + [*range(self.carries)] + [-1] * len(self.read) + slices
        body, inputs, outputs = self.body.pruned(used, feeds, tuple(i == self.captured for i in range(len(feeds))))
        captured, _, carry, read, _ = _pieces(inputs, self.captured, 1, self.carries, len(self.read))
        write = outputs[self.carries :]
        running = sum(carry[: self.running]) if self.running is not None and carry[self.running] else None
        smaller = _Scan(body, self.trips, sum(carry), chosen(self.read, read), chosen(self.write, write), running)
        return smaller, (*captured, *carry, *read, *write), outputs

    def batch(self, args: Values, batched: Flags) -> tuple[Values, Flags]:
        size = chosen(args, batched)[0].shape[0]
        fixed, _, read, _ = self.split(batched)
        wanted = (*fixed, *[True] * self.carries, *read, *[True] * len(self.write))
        captured, carry, sources, targets = self.split(with_axis(args, batched, wanted, size))
        body = jax.vmap(self.body, axes(self.for_body(wanted)), axis_size=size)
        results = _run(
            lambda *values: body(*captured, *values),
            self.trips,
            carry,
            _routes(
                [replace(path, axis=path.axis + flag) for path, flag in zip(self.read, read, strict=True)], sources
            ),
            _routes([replace(path, axis=path.axis + 1) for path in self.write], targets),
            self.running,
        )
        return results, (True,) * len(results)

    def jvp(self, args: Values, tangents: Values) -> tuple[Values, Values]:
        captured, carry, sources, targets = self.split(args)
        if self.trips * total_bytes(carry) > max(HISTORY_BYTES, 16 * total_bytes([*carry, *sources, *targets])):
            trips = Trips(self.trips)
            return push_forward(lambda *a: self._loop(a, partial(repeat, trips=trips), self.body), args, tangents)

        def recording(trip: Any, *values: Any) -> Values:
            return [*self.body(*captured, trip, *values[: len(values) - len(carry)]), *values[: len(carry)]]

        history = [(_Path(range(self.trips)), jnp.zeros((self.trips, *value.shape), value.dtype)) for value in carry]
        read, write = _routes(self.read, sources), _routes(self.write, targets)
        results = _run(recording, self.trips, carry, read, write + history)
        fixed, _, given, _ = self.split(present(tangents))
        moving = (*fixed, *map(is_real, carry), *given, *map(is_real, targets))
        linear = filled(chosen(tangents, moving), chosen(args, moving))
        pushed = _Tangent(self, moving)(*args, *results[len(carry) :], *linear)
        return results[: len(carry) + len(targets)], spread(tuple(self.types(*moving)), pushed)


class _Tangent(Operation):
    """From a scan's arguments, written arrays, carry at each trip and the tangents of the arguments that are
    `moving`, to the tangents of its real results."""

    def __init__(self, loop: _Scan, moving: Flags) -> None:
        self.loop, self.moving, self.effects = loop, moving, loop.effects
        self.inputs, self.outputs = loop.for_body(moving), tuple(loop.types(*moving))

    def types(self, *args: Any) -> Values:
        return chosen(self.loop.types(*args[: len(self.moving)]), self.outputs)

    def _replay(self, args: Values) -> tuple[Values, list[Route], Values]:
        """What the body closed over, where to read the rest of its arguments, and the tangents."""
        loop = self.loop
        primals, written, history, tangents = _pieces(args, len(self.moving), len(loop.write), loop.carries)
        captured, _, sources, targets = loop.split(primals)
        routes = [(_Path(range(loop.trips)), array) for array in history] + _routes(loop.read, sources)
        for path, before, after in zip(loop.write, targets, written, strict=True):
            routes += [(path.shifted(j), after if j else before) for j in range(1 + path.behind)]
        return captured, routes, tangents

    def compute(self, *args: Any) -> Values:
        loop = self.loop
        captured, replay, tangents = self._replay(args)
        fixed, carry, sources, targets = loop.split(spread(self.moving, tangents))
        fixed, carry = (chosen(part, present(part)) for part in (fixed, carry))

        def step(trip: Any, *values: Any) -> Values:
            carried, primals, slices = _pieces(values, len(carry), len(replay))
            given = spread(self.inputs, [*fixed, *carried, *slices])
            return chosen(push_forward(loop.body, [*captured, trip, *primals], given)[1], self.outputs)

        return _run(step, loop.trips, carry, replay + _routes(loop.read, sources), _routes(loop.write, targets))

    def transpose(self, cotangents: Values, args: Values) -> Values:
        loop = self.loop
        captured, replay, _ = self._replay(args)
        like = spread(self.moving, chosen(args[: len(self.moving)], self.moving))
        fixed, carry, sources, targets = loop.split(like)
        carry, written = _pieces(filled(cotangents, chosen(loop.types(*like), self.outputs)), sum(present(carry)))
        sums = [jnp.zeros_like(value) for value in chosen(fixed, present(fixed))]
        read = [(path.backwards(), jnp.zeros_like(array)) for path, array in _routes(loop.read, sources)]
        write = [(path, array) for (path, _), array in zip(_routes(loop.write, targets), written, strict=True)]
        # What later trips owe to the slices behind them, until the sweep gets there.
        owed = [path.zeros(array) for path, array in write for _ in range(path.behind)]
        depths = [path.behind for path, _ in write]

        def step(undone: Any, *values: Any) -> Values:
            totals, carried, debts, primals, _, old = _pieces(values, *map(len, (sums, carry, owed, replay, read)))
            trip, debts = loop.trips - 1 - undone, _pieces(debts, *depths)
            new = [
                path.if_inside(array, trip, value + debt[0] if debt else value, np.zeros((), array.dtype))
                for (path, array), value, debt in zip(write, old, debts, strict=False)
            ]
            pulled = pull_back(loop.body, [*captured, trip, *primals], self.inputs, self.outputs, [*carried, *new])
            more, carried, slices, *windows = _pieces(
                pulled, len(sums), len(carry), len(read), *(1 + d for d in depths)
            )
            left = [
                value + debt[j] if j < len(debt) else value
                for window, debt in zip(windows, debts, strict=True)
                for j, value in enumerate(window[1:], 1)
            ]
            return [*map(lax.add, totals, more), *carried, *left, *slices, *(window[0] for window in windows[:-1])]

        replay, back = ([(path.backwards(), array) for path, array in routes] for routes in (replay, write))
        results = _run(step, loop.trips, [*sums, *carry, *owed], replay, read + back)
        scalars, owed, sources, written = _pieces(results, len(sums) + len(carry), len(owed), len(read))
        settled = [
            _settle(path, a, debt) for (path, _), a, debt in zip(write, written, _pieces(owed, *depths), strict=False)
        ]
        pulled = [*scalars, *sources, *settled]
        return [None] * (len(args) - len(pulled)) + pulled


def _settle(path: _Path, array: Any, debts: Values) -> Any:
    """Add the cotangents of the slices behind the first trip."""
    for j, debt in enumerate(debts, 1):
        if (position := _nth(path.positions, -j)) in range(array.shape[path.axis]):
            array = at(array)[(slice(None),) * path.axis + (position,)].add(debt)
    return array
