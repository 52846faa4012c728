"""Sequential loops over levels, as generated code writes them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..operations.carry import Carry, inside
from ..operations.faults import handing_on, nan_outside
from ..operations.indexing import at
from ..operations.lists import Values, chosen, pieces, present, spread
from ..operations.operation import Function, is_real
from ..operations.values import as_array, cast
from .paths import Path, Route, nth
from .sweep import sweep


@dataclass(frozen=True)
class Level:
    """The slice of `array` at `k + offset` along `axis`, and for a written array those of the last `behind` trips."""

    array: Any
    offset: int
    axis: int = 0
    behind: int = 0
    revises: bool = False  # the body returns new values for the slices behind too


def slices(array: Any, *offsets: int, axis: int = 0, revises: bool = False) -> list[Level]:
    """For `scan`: the slices of an array at `k + offset`. A trip writes the first, or if it `revises`, all of them."""
    return [Level(array, offset, axis, revises=revises) for offset in offsets]


def scan(
    body: Function,
    steps: range,
    carry: Values = (),
    read: Sequence[Any] = (),
    write: Sequence[Any] = (),
    running: int | None = None,
    between: Values = (),
) -> tuple[Any, ...]:
    """Run `*carry, *new_slices = body(k, *carry, *read_slices, *written_slices)` for each k in `steps`.

    `read` and `write` list arrays, of which the body gets `array[k]`, or else their `slices`.
    Returns the carry and the written arrays. A position outside an array reads NaN and is not written.
    `carry[running]` tells which points are still in the loop. Once none is, the other trips may be skipped.
    So may those that lie for no point `between` its first and its last k.
    """
    reads, writes = ([x if isinstance(x, list) else slices(x, 0) for x in arrays] for arrays in (read, write))
    written = [replace(first, behind=len(earlier)) for first, *earlier in writes]
    return scan_levels(body, steps, carry, [level for levels in reads for level in levels], written, running, between)


def scan_levels(
    body: Function,
    steps: range,
    carry: Values = (),
    read: Sequence[Level] = (),
    write: Sequence[Level] = (),
    running: int | None = None,
    between: Values = (),
) -> tuple[Any, ...]:
    if not steps:
        return (*carry, *(level.array for level in write))
    places = [(level, -lag * steps.step) for level in (*read, *write) for lag in range(1 + level.behind)]

    def with_nan(k: Any, *values: Any) -> Values:
        given = zip(values[len(carry) :], places, strict=True)
        return body(k, *values[: len(carry)], *(nan_outside(x, _has(*place, k, steps)) for x, place in given))

    def run(step: Function, carry: Values) -> Values:
        return _scan(step, steps, carry, read, write, running, between)

    return handing_on(run, with_nan, carry, 1)  # type: ignore[no-any-return]


def _has(level: Level, shift: int, k: Any, steps: range) -> Any:
    """Whether the array has the slice at `k + offset + shift`. True if it does on every trip, or has no NaN."""
    if level.array is None or not is_real(level.array):
        return True
    size, offset = level.array.shape[level.axis], int(level.offset) + shift
    below, above = min(steps[0], steps[-1]) + offset < 0, max(steps[0], steps[-1]) + offset >= size
    return (k >= -offset if below else True) & (k < size - offset if above else True)


def _scan(
    body: Function,
    steps: range,
    carry: Values,
    read: Sequence[Level],
    write: Sequence[Level],
    running: int | None,
    between: Values = (),
) -> tuple[Any, ...]:
    if any(level.array is None for level in (*read, *write)):
        return _without_absent(body, steps, carry, read, write)
    if any(level.revises for level in write):
        return _revising(body, steps, carry, read, write)
    carried = Carry(carry)
    count = len(carried.arrays)
    counter = np.int32 if all(-(2**31) <= k < 2**31 for k in (steps[0], steps[-1])) else np.int64

    def step(trip: Any, *values: Any) -> Values:
        results = body(cast(nth(steps, trip), counter), *carried.unpack(values[:count]), *values[count:])
        return [*carried.pack(results[: len(carry)]), *results[len(carry) :]]

    def route(level: Level) -> Route:
        array, offset = as_array(level.array), int(level.offset)
        positions = range(steps.start + offset, steps.stop + offset, steps.step)
        return Path(positions, level.axis % array.ndim, level.behind), array

    with inside():
        flag = running and sum(carried.given[:running])
        limits = [(cast(k, np.int64) - steps.start) * steps.step for k in between if abs(steps.step) == 1]
        results = sweep(step, len(steps), carried.arrays, [*map(route, read)], [*map(route, write)], flag, limits)
    return (*carried.unpack(results[:count]), *results[count:])


def _without_absent(
    body: Function, steps: range, carry: Values, read: Sequence[Level], write: Sequence[Level]
) -> tuple[Any, ...]:
    """The slices of an absent or unallocated array are None."""
    parts = tuple(level.array is not None for level in (*read, *write) for _ in range(1 + level.behind))
    inputs = (True,) * len(carry) + parts
    changed = [level.array is not None for level in write for _ in range(1 + level.behind * level.revises)]
    returned, outputs = ((True,) * len(carry) + tuple(x) for x in (changed, present([x.array for x in write])))
    read, write = ([level for level in levels if level.array is not None] for levels in (read, write))
    results = _scan(
        lambda k, *values: chosen(body(k, *spread(inputs, values)), returned), steps, carry, read, write, None
    )
    return tuple(spread(outputs, results))


def _revising(
    body: Function, steps: range, carry: Values, read: Sequence[Level], write: Sequence[Level]
) -> tuple[Any, ...]:
    """The slices that later trips still change are carried, and each is written once, when the sweep leaves it."""
    place = next(place for place, level in enumerate(write) if level.revises)
    level, before = write[place], write[:place]
    array, depth = as_array(level.array), level.behind
    path = Path(range(steps.start + int(level.offset), 2**62 * steps.step, steps.step), level.axis % array.ndim)
    taken = len(read) + sum(1 + other.behind for other in before)
    given = len(carry) + sum(1 + other.behind * other.revises for other in before)

    def step(k: Any, *values: Any) -> Values:
        window, own, (ahead,), earlier, _, rest = pieces(values, depth, len(carry), 1, taken, 1)
        first, changed, last = pieces(body(k, *own, *earlier, ahead, *window, *rest), given, 1 + depth)
        return [*changed[:-1], *first, changed[-1], *last]

    window = [path.load(array, -lag) for lag in range(1, 1 + depth)]
    leaving = Level(array, level.offset - depth * steps.step, level.axis)
    arriving = Level(array, level.offset, level.axis)
    swept = _scan(step, steps, [*window, *carry], [arriving, *read], [*before, leaving, *write[place + 1 :]], None)
    results = list(swept[depth:])
    for lag, value in enumerate(swept[:depth], 1):
        if (position := nth(path.positions, len(steps) - lag)) in range(array.shape[path.axis]):
            index = (slice(None),) * path.axis + (position,)
            results[len(carry) + place] = at(results[len(carry) + place])[index].set(value)
    return tuple(results)
