"""The operation behind `scan`, and its derivatives.

Slices come straight from their arrays and go straight into them. The derivative of a sweep is another sweep, which
recomputes each trip from those arrays, the carry and a few notes.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import Var

from ..derivatives.rules import protected
from ..operations import cells
from ..operations.indexing import at
from ..operations.lists import (
    Flags,
    Values,
    axes,
    batch_size,
    chosen,
    filled,
    pieces,
    present,
    replaced,
    spread,
    with_axis,
)
from ..operations.operation import Body, Function, Operation, is_real, pull_back, push_forward, trace
from ..operations.silence import silenced
from ..operations.unrolling import straightened
from ..operations.values import cast, conform, per_device, total_bytes
from .notes import Notes, Recorder
from .paths import Path, Route, nth
from .scratch import all_trips
from .while_loop import Trips, repeat

HISTORY_BYTES = 2**28  # past this, a carry that dwarfs the levels is recomputed from snapshots, not stored
UNROLLED = 2000  # the most operations that a short loop is unrolled to
_LARGE, _UNROLLED_IF_LARGE = 2**11, 20000  # on arrays of that many elements, a longer compilation is repaid


def sweep(
    step: Function,
    trips: int,
    carry: Values,
    read: Sequence[Route],
    write: Sequence[Route],
    running: int | None = None,
    limits: Values = (),
) -> Values:
    """`scan` on arrays only, with the number of the trip in place of k."""
    loop, args = _prepared(step, trips, carry, read, write, running, limits)
    return loop.at_once(args) or loop(*args)


def _prepared(
    step: Function,
    trips: int,
    carry: Values,
    read: Sequence[Route],
    write: Sequence[Route],
    running: int | None,
    limits: Values,
) -> tuple[Sweep, Values]:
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
    if limits := [*map(per_device, limits)]:
        jaxpr: Any = body.jaxpr
        body = replace(body, jaxpr=jaxpr.replace(invars=[*(Var(jax.typeof(x)) for x in limits), *jaxpr.invars]))
    paths = [path for path, _ in read], [path for path, _ in write]
    loop = Sweep(body, trips, len(carry), *paths, running, len(limits))
    return loop, [*limits, *captured, *carry, *(array for _, array in (*read, *write))]


def _routes(paths: Sequence[Path], arrays: Values) -> list[Route]:
    return [(path, array) for path, array in zip(paths, arrays, strict=True) if array is not None]


class Sweep(Operation):
    """From what the body closed over, the carry, the read and the written arrays, to the carry and the written.

    With `limits`, the first two arguments are the first and the last trip at which each point changes anything.
    """

    body: Body

    def __init__(
        self,
        body: Body,
        trips: int,
        carries: int,
        read: list[Path],
        write: list[Path],
        running: int | None,
        limits: int = 0,
    ) -> None:
        self.body, self.trips, self.carries, self.read, self.write = body, trips, carries, read, write
        self.limits = limits
        self.running, self.effects = running, body.jaxpr.effects
        self.captured = len(body.jaxpr.invars) - 1 - carries - sum(1 + path.behind for path in (*read, *write))
        first = self.captured + carries + len(read)
        self.overwrites = [*range(self.captured, self.captured + carries), *range(first, first + len(write))]

    def split(self, args: Values) -> list[Any]:
        return pieces(args, self.captured, self.carries, len(self.read))

    def for_body(self, flags: Flags) -> Flags:
        """Flags for the body's arguments, from flags for the scan's."""
        captured, carry, read, write = self.split(flags)
        slices = [flag for path, flag in zip(self.write, write, strict=True) for _ in range(1 + path.behind)]
        return (*captured, False, *carry, *read, *slices)

    def types(self, *args: Any) -> Values:
        _, carry, _, targets = self.split(args)
        return [*carry, *targets]

    def compute(self, *args: Any) -> Values:
        return self.run(args, self._while, straightened(self.body))

    def compute_in_place(self, *args: Any) -> Values:
        return self.run(args, self._while, straightened(self.body), False, *self._needed(*args[: self.limits]))

    def _needed(self, *limits: Any) -> Values:
        """The first trip that any point needs, and the one after the last."""
        if not limits:
            return ()
        first, last = (cast(x, np.int64) for x in (limits[0].min(initial=self.trips), limits[1].max(initial=-1)))
        return jnp.maximum(first, 0), jnp.minimum(last + 1, self.trips)

    def at_once(self, args: Values) -> Values | None:
        """The results with no loop, if the trips turn out to be independent."""
        captured, carry, sources, targets = self.split(args)
        routes = [*_routes(self.read, sources), *_routes(self.write, targets)]
        if self.running is not None or any(p.behind or p.positions.step != 1 or not p.stays_in(a) for p, a in routes):
            return None

        def slices() -> Values:
            cut = (lax.slice_in_dim(a, p.positions.start, p.positions.stop, axis=p.axis) for p, a in routes)
            return [jnp.moveaxis(array, path.axis, -1) for array, (path, _) in zip(cut, routes, strict=True)]

        if (results := all_trips(self.body, self.trips, captured, carry, slices)) is None:
            return None
        return results[: self.carries] + [
            lax.dynamic_update_slice_in_dim(array, jnp.moveaxis(new, -1, path.axis), path.positions.start, path.axis)
            for path, array, new in zip(self.write, targets, results[self.carries :], strict=True)
        ]

    def _while(self, step: Function, state: Values) -> Any:
        def goes_on(now: Values) -> Any:
            return now[0] if self.running is None else now[0] & jnp.any(now[2 + self.running])

        return lax.while_loop(goes_on, lambda now: step(*now), state)

    @property
    def unrolled(self) -> Function | None:
        def run(step: Function, state: Values) -> Values:
            for trip in range(self.trips):
                state = step(True, np.int64(trip), *state[2:])
            return state

        large = any(getattr(value.aval, "size", 0) >= _LARGE for value in self.body.jaxpr.invars)
        short = self.trips <= cells.SHORT and self.trips * self.body.size <= (_UNROLLED_IF_LARGE if large else UNROLLED)
        return (lambda *args: self.run(args, run, self.body)) if short else None

    @property
    def size(self) -> float:
        return self.body.size * self.trips if self.unrolled else np.inf

    def divided(self, args: Values, grids: Values, run: Callable[[Body, Values], Values]) -> Values:
        paths = [None] * self.carries + self.read + self.write
        given = [
            _Divided(path, value, cuts if not path or value.shape[path.axis] > cells.SHORT else None)
            for path, value, cuts in zip(paths, args[self.captured :], grids[self.captured :], strict=True)
        ]
        carry, read, write = pieces(given, self.carries, len(self.read))
        if self.running is not None:  # its place among the carried arrays must hold
            carry = [_Divided(None, value, None) for value in self.split(args)[1]]
        given, changed = [*carry, *read, *write], [*carry, *write]

        def step(trip: Any, *values: Any) -> Values:
            groups = pieces(values, *(len(each.arrays) * each.depth for each in given))
            slices = [x for each, group in zip(given, groups, strict=False) for x in each.slices(group)]
            results = run(self.body, [*map(cells.lent, args[: self.captured]), trip, *slices])
            return [x for each, value in zip(changed, results, strict=True) for x in cells.listed(value, each.within)]

        limits = [*map(cells.whole, args[: self.limits])]
        start = [array for each in carry for array in each.arrays]
        sources, targets = ([(each.path, array) for each in group for array in each.arrays] for group in (read, write))
        loop, arrays = _prepared(step, self.trips, start, sources, targets, self.running, limits)
        loop.body = replace(loop.body, straight=True)
        groups = pieces(loop.skipping_unchanged(arrays), *(len(each.arrays) for each in changed))
        return [cells.from_list(group, each.shape, each.cuts) for each, group in zip(changed, groups, strict=False)]

    def skipping_unchanged(self, args: Values) -> Values:
        """The results. Those that no trip changes are the arguments themselves."""
        _, _, carry, _, *windows = pieces(
            self.body.jaxpr.invars, self.captured, 1, self.carries, len(self.read), *(1 + p.behind for p in self.write)
        )
        before = [*carry, *(window[0] for window in windows[:-1])]
        same = tuple(old is new for old, new in zip(before, self.body.jaxpr.outvars, strict=True))
        return replaced(self(*args), same, chosen(self.types(*args), same))

    def run(self, args: Values, run: Any, body: Function, ahead: bool = True, *needed: Any) -> Values:
        """Reading a written array `ahead`, after the last trip's update, keeps XLA from copying it to be safe."""
        captured, carry, sources, targets = self.split(args)
        first, end = needed or (0, self.trips)
        depths = [ahead + path.behind for path in self.write]

        def step(_: Any, trip: Any, *state: Any) -> Values:
            carry, arrays, *windows, _ = pieces(state, self.carries, len(targets), *depths)
            read = [path.load(array, trip) for path, array in zip(self.read, sources, strict=True)]
            if not ahead:
                windows = [
                    (p.load(array, trip), *old) for p, array, old in zip(self.write, arrays, windows, strict=True)
                ]
            carry, new = pieces(body(*captured, trip, *carry, *read, *chain(*windows)), self.carries)
            updated, kept = [], []
            for path, array, value, slices in zip(self.write, arrays, new, windows, strict=True):
                value = path.if_inside(array, trip, value, slices[0])
                updated.append(path.store(array, trip, value))
                kept += [path.load(updated[-1], trip + 1)] if ahead else []
                kept += [value, *slices[1:]][:-1]
            return [trip + 1 < end, trip + 1, *carry, *updated, *kept]

        window = [
            path.load(a, first - j)
            for path, a in _routes(self.write, targets)
            for j in range(not ahead, 1 + path.behind)
        ]
        start = (first < end, first) if needed else (np.True_, np.int64(0))
        return run(step, [*start, *carry, *targets, *window])[2 : 2 + len(carry) + len(targets)]  # type: ignore[no-any-return]

    def prune(self, used: Flags) -> tuple[Operation, Flags, Flags]:
        slices = [number for number, path in enumerate(self.write, self.carries) for _ in range(1 + path.behind)]
        feeds = [-1] * (self.captured + 1) + [*range(self.carries)] + [-1] * len(self.read) + slices
        always = tuple(i == self.captured or i < self.limits for i in range(len(feeds)))
        body, inputs, outputs = self.body.pruned(used, feeds, always)
        captured, _, carry, read, _ = pieces(inputs, self.captured, 1, self.carries, len(self.read))
        write = outputs[self.carries :]
        running = sum(carry[: self.running]) if self.running is not None and carry[self.running] else None
        paths = chosen(self.read, read), chosen(self.write, write)
        smaller = Sweep(body, self.trips, sum(carry), *paths, running, self.limits)
        return smaller, (*captured, *carry, *read, *write), outputs

    def batch(self, args: Values, batched: Flags) -> tuple[Values, Flags]:
        size = batch_size(args, batched)
        fixed, _, read, _ = self.split(batched)
        wanted = (*fixed, *[True] * self.carries, *read, *[True] * len(self.write))
        captured, carry, sources, targets = self.split(with_axis(args, batched, wanted))
        body = jax.vmap(self.body, axes(self.for_body(wanted)), axis_size=size)
        results = sweep(
            lambda *values: body(*captured, *values),
            self.trips,
            carry,
            _routes(
                [replace(path, axis=path.axis + flag) for path, flag in zip(self.read, read, strict=True)], sources
            ),
            _routes([replace(path, axis=path.axis + 1) for path in self.write], targets),
            self.running,
            args[: self.limits],
        )
        return results, (True,) * len(results)

    def limits_of(self, args: Values) -> Values:
        """For derivatives. A trip that changes nothing still hands on what is owed to the slices behind it."""
        return () if any(path.behind for path in self.write) else args[: self.limits]

    def recorder(self, kinds: Values) -> Recorder | None:
        """None if the carry dwarfs the levels, and is too large to keep for each trip."""
        found, held = _Recorder(self), total_bytes(kinds[self.captured :])
        history = total_bytes(found.types())
        if history > max(HISTORY_BYTES, 16 * held):
            return None
        found.notes.add_loops((held + history) // self.trips)
        return found

    def jvp(self, args: Values, tangents: Values) -> tuple[Values, Values]:
        if recorder := self.recorder(args):
            return recorder.replay(args, recorder.record(args), tangents)
        return push_forward(lambda *a: self.run(a, partial(repeat, trips=Trips(self.trips)), self.body), args, tangents)


class _Recorder(Recorder):
    """Keeps the carry before each trip, or what the trip reads of it."""

    def __init__(self, loop: Sweep) -> None:
        self.loop, self.notes = loop, Notes(loop.body)
        carry = loop.body.jaxpr.invars[loop.captured + 1 :][: loop.carries]
        self.whole = tuple(not self.notes.add_reads(array) for array in carry)
        self.carry = chosen(carry, self.whole)
        self.needs_results = any(path.behind for path in loop.write)

    def types(self) -> Values:
        kinds = [*(array.aval for array in self.carry), *self.notes.types()]
        return [jax.core.ShapedArray((self.loop.trips, *kind.shape), kind.dtype) for kind in kinds]

    def record(self, args: Values) -> Values:
        loop, kinds = self.loop, self.types()
        captured, carry, sources, targets = loop.split(args)

        def step(trip: Any, *values: Any) -> Values:
            results, notes = self.notes.taken(*captured, trip, *values[: len(values) - len(kinds)])
            return [*results, *chosen(values[: loop.carries], self.whole), *notes]

        write = _routes(loop.write, targets) + [(Path(range(loop.trips)), jnp.zeros(x.shape, x.dtype)) for x in kinds]
        return sweep(step, loop.trips, carry, _routes(loop.read, sources), write, None, loop.limits_of(args))

    def replay(self, args: Values, recorded: Values, tangents: Values) -> tuple[Values, Values]:
        loop = self.loop
        captured, carry, sources, targets = loop.split(args)
        last, written, history, notes = pieces(recorded, len(carry), len(targets), len(self.carry))
        history = replaced([lax.expand_dims(value, [0]) for value in carry], self.whole, history)
        body, read = self.notes.given(loop.captured + 1 + loop.carries), [Path(range(loop.trips))] * len(notes)
        again = Sweep(body, loop.trips, loop.carries, read + loop.read, loop.write, None, loop.limits)

        fixed, _, given, _ = loop.split(present(tangents))
        before, after = (*fixed, *map(is_real, carry)), (*given, *map(is_real, targets))
        linear = filled(chosen(tangents, before + after), chosen(args, before + after))
        tangent = _Tangent(again, (*before, *[False] * len(notes), *after))
        pushed = tangent(*captured, *carry, *notes, *sources, *targets, *written, *history, *linear)
        return [*last, *written], spread(tuple(loop.types(*before, *after)), pushed)


class _Divided:
    """An argument of a sweep, as one array or as one for each cell."""

    def __init__(self, path: Any, value: Any, cuts: cells.Shape | None) -> None:
        self.path, self.shape, self.cuts, self.arrays = path, np.shape(value), cuts, cells.listed(value, cuts)
        self.depth, self.within = 1 + path.behind if path else 1, cuts and self._of_slice(cuts)

    def _of_slice(self, shape: cells.Shape) -> cells.Shape:
        return tuple(extent for axis, extent in enumerate(shape) if not self.path or axis != self.path.axis)

    def slices(self, values: Values) -> Values:
        shape = self._of_slice(self.shape)
        return [cells.from_list(values[lag :: self.depth], shape, self.within) for lag in range(self.depth)]


class _Tangent(Operation):
    """From a scan's arguments, written arrays, carry at each trip and the tangents of the arguments that are
    `moving`, to the tangents of its real results."""

    def __init__(self, loop: Sweep, moving: Flags) -> None:
        loop = silenced(loop)
        self.loop, self.moving, self.effects = loop, moving, loop.effects
        self.inputs, self.outputs = loop.for_body(moving), tuple(loop.types(*moving))

    def types(self, *args: Any) -> Values:
        return chosen(self.loop.types(*args[: len(self.moving)]), self.outputs)

    def _replay(self, args: Values) -> tuple[Values, list[Route], Values]:
        """What the body closed over, where to read the rest of its arguments, and the tangents."""
        loop = self.loop
        primals, written, history, tangents = pieces(args, len(self.moving), len(loop.write), loop.carries)
        captured, _, sources, targets = loop.split(primals)
        routes = [(Path(range(loop.trips)), array) for array in history] + _routes(loop.read, sources)
        for path, before, after in zip(loop.write, targets, written, strict=True):
            routes += [(path.shifted(j), after if j else before) for j in range(1 + path.behind)]
        return captured, routes, tangents

    def compute(self, *args: Any) -> Values:
        loop = self.loop
        captured, replay, tangents = self._replay(args)
        fixed, carry, sources, targets = loop.split(spread(self.moving, tangents))
        fixed, carry = (chosen(part, present(part)) for part in (fixed, carry))

        def step(trip: Any, *values: Any) -> Values:
            carried, primals, slices = pieces(values, len(carry), len(replay))
            given = spread(self.inputs, [*fixed, *carried, *slices])
            return chosen(push_forward(protected(loop.body), [*captured, trip, *primals], given)[1], self.outputs)

        read, write = replay + _routes(loop.read, sources), _routes(loop.write, targets)
        return sweep(step, loop.trips, carry, read, write, None, loop.limits_of(args))

    def transpose(self, cotangents: Values, args: Values) -> Values:
        loop = self.loop
        captured, replay, tangents = self._replay(args)
        like = spread(self.moving, chosen(args[: len(self.moving)], self.moving))
        fixed, carry, sources, targets = loop.split(like)
        carry, written = pieces(filled(cotangents, chosen(loop.types(*like), self.outputs)), sum(present(carry)))
        sums = [jnp.zeros_like(value) for value in chosen(fixed, present(fixed))]
        read = [(path.backwards(), jnp.zeros_like(array)) for path, array in _routes(loop.read, sources)]
        write = [(path, array) for (path, _), array in zip(_routes(loop.write, targets), written, strict=True)]
        # What later trips owe to the slices behind them, until the sweep gets there.
        owed = [path.zeros(array) for path, array in write for _ in range(path.behind)]
        depths = [path.behind for path, _ in write]
        # An array that came with no tangent has known zeros here, and not None. Nobody asks for its cotangent, so
        # that of its result is only read.
        given = tangents[len(tangents) - len(write) :]
        fresh = tuple(tangent is not None and not depth for tangent, depth in zip(given, depths, strict=True))
        updated = tuple(not flag for flag in fresh)

        def step(undone: Any, *values: Any) -> Values:
            lengths = (*map(len, (sums, carry, owed, replay)), sum(fresh), len(read))
            totals, carried, debts, primals, seeds, _, old = pieces(values, *lengths)
            old = replaced(spread(fresh, seeds), updated, old)
            trip, debts = loop.trips - 1 - undone, pieces(debts, *depths)
            new = [
                path.if_inside(array, trip, value + debt[0] if debt else value, np.zeros((), array.dtype))
                for (path, array), value, debt in zip(write, old, debts, strict=False)
            ]
            pulled = pull_back(
                protected(loop.body), [*captured, trip, *primals], self.inputs, self.outputs, [*carried, *new], totals
            )
            scalars, slices, *windows = pieces(pulled, len(sums) + len(carry), len(read), *(1 + d for d in depths))
            left = [
                value + debt[j] if j < len(debt) else value
                for window, debt in zip(windows, debts, strict=True)
                for j, value in enumerate(window[1:], 1)
            ]
            return [*scalars, *left, *slices, *(window[0] for window in chosen(windows[:-1], updated))]

        replay, back = ([(path.backwards(), array) for path, array in routes] for routes in (replay, write))
        limits = [loop.trips - 1 - trip for trip in loop.limits_of(args)[::-1]]
        routes = replay + chosen(back, fresh), read + chosen(back, updated)
        results = sweep(step, loop.trips, [*sums, *carry, *owed], *routes, None, limits)
        scalars, owed, sources, written = pieces(results, len(sums) + len(carry), len(owed), len(read))
        settled = [
            _settle(path, array, debt)
            for (path, _), array, debt in zip(write, spread(updated, written), pieces(owed, *depths), strict=False)
        ]
        pulled = [*scalars, *sources, *settled]
        return [None] * (len(args) - len(pulled)) + pulled


def _settle(path: Path, array: Any, debts: Values) -> Any:
    """Add the cotangents of the slices behind the first trip."""
    for j, debt in enumerate(debts, 1):
        if (position := nth(path.positions, -j)) in range(array.shape[path.axis]):
            array = at(array)[(slice(None),) * path.axis + (position,)].add(debt)
    return array
