"""A loop of unknown length that differentiates in both directions, to any order.

Values come from a plain `while_loop`. Reverse mode retraces the trips really taken, from a few snapshots placed
by Griewank's binomial rule, so its memory does not grow with their number.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from math import comb
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ..derivatives.rules import protected
from ..operations.indexing import at, take
from ..operations.jaxprs import opened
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
from ..operations.masks import per_member
from ..operations.operation import Body, Function, Operation, is_real, pull_back, push_forward, trace
from ..operations.silence import silenced
from ..operations.unrolling import straightened
from ..operations.values import as_array, per_device, select, total_bytes

SNAPSHOT_BYTES = 2**23


@dataclass(frozen=True)
class Trips:
    """How many trips reverse mode must be able to retrace."""

    most: int
    check: Callable[[Any], Any] = lambda trips: trips  # raises at run time if there were more
    masked: bool = False  # a trip after the last changes nothing that is used


def repeat(step: Function, state: Values, trips: Trips) -> Values:
    """`while any(state[0]): state = step(*state)`. Under vmap, `step` must leave finished members as they are."""
    state = [per_device(as_array(value)) for value in state]
    body, captured = trace(lambda *now: [per_device(value) for value in step(*now)], *state)
    return WhileLoop(body, trips)(*captured, *state)


def holding(step: Function, live: Callable[[Any], Any] = per_member) -> Function:
    """Under a scalar flag a step masks nothing, so mask it for finished members. Without a vmap, XLA drops the mask."""

    def held(*state: Any) -> Values:
        if np.ndim(state[0]):
            return step(*state)
        mask = live(state[0])
        return [select(mask, new, old) for new, old in zip(step(*state), state, strict=True)]

    return held


class WhileLoop(Operation):
    """From what the body closed over and the first state, to the last state."""

    body: Body

    def __init__(self, body: Body, trips: Trips) -> None:
        self.body, self.trips, self.effects = body, trips, body.jaxpr.effects
        self.captured = len(body.jaxpr.invars) - len(body.jaxpr.outvars)
        self._batched: dict[tuple[int, Flags], tuple[WhileLoop, Flags]] = {}

    @property
    def size(self) -> float:
        return np.inf

    def split(self, args: Values) -> tuple[Values, Values]:
        return args[: self.captured], args[self.captured :]

    def compute(self, *args: Any) -> Values:
        captured, state = self.split(args)
        body = straightened(self.body)
        return lax.while_loop(lambda now: jnp.any(now[0]), lambda now: list(body(*captured, *now)), list(state))

    def types(self, *args: Any) -> Values:
        return self.split(args)[1]

    def jvp(self, args: Values, tangents: Values) -> tuple[Values, Values]:
        """The run that gives the values also counts the trips, and keeps the states before the last few."""
        captured, state = self.split(args)
        width, slots = len(state), _slots(self.trips.most, total_bytes(state))

        def recording(*now: Any) -> Values:
            state, trips, stack = now[:width], now[width], now[width + 1 :]
            kept = [
                _put(column, value, lax.rem(trips, np.int64(slots))) for column, value in zip(stack, state, strict=True)
            ]
            return [*self.body(*captured, *state), trips + 1, *kept]

        stack = [jnp.zeros((slots, *value.shape), value.dtype) for value in state]
        results = repeat(recording, [*state, np.int64(0), *stack], replace(self.trips, masked=False))
        reals = tuple(is_real(value) for value in state)
        moving = present(self.split(tangents)[0]) + reals
        linear = filled(chosen(tangents, moving), chosen(args, moving))
        return results[:width], spread(reals, _Tangent(self, moving)(*args, *results[width:], *linear))

    def prune(self, used: Flags) -> tuple[Operation, Flags, Flags]:
        feeds = [-1] * self.captured + [*range(len(used))]
        body, inputs, outputs = self.body.pruned((True, *used[1:]), feeds, (False,) * len(feeds))
        return WhileLoop(body, self.trips), inputs, outputs

    def batch(self, args: Values, batched: Flags) -> tuple[Values, Flags]:
        """The batch axis becomes one more axis of points, on the values that come to depend on it."""
        size = batch_size(args, batched)
        if (size, batched) not in self._batched:
            self._batched[size, batched] = self._over_batch(args, batched)
        loop, wanted = self._batched[size, batched]
        return loop(*with_axis(args, batched, wanted)), tuple(self.split(wanted)[1])

    def _over_batch(self, args: Values, batched: Flags) -> tuple[WhileLoop, Flags]:
        state = tuple(self.split(batched)[1])
        found: list[bool] = []

        def body(*values: Any) -> Values:
            results = self.body(*values)
            found[:] = (old or new for old, new in zip(state, _which_batched(results), strict=True))
            return chosen(results, tuple(found)), chosen(results, tuple(not flag for flag in found))

        while True:
            wanted = batched[: self.captured] + state
            closed = jax.make_jaxpr(jax.vmap(body, axes(wanted), (0, None)))(*with_axis(args, batched, wanted))
            if tuple(found) == state:
                break
            state = tuple(found)

        results, split = closed.outvars, sum(state)
        in_order = replaced(spread(state, results[:split]), tuple(not flag for flag in state), results[split:])
        return WhileLoop(Body(opened(closed).replace(outvars=in_order), closed.consts), self.trips), wanted


def _which_batched(values: Values) -> Flags:
    """Which of these values the innermost vmap has given its axis."""
    found = [False] * len(values)
    probe = jax.custom_batching.custom_vmap(lambda *args: ())

    @probe.def_vmap
    def _(size: int, batched: Any, *args: Any) -> Any:
        found[:] = batched
        return (), ()

    probe(*values)
    return tuple(found)


class _Tangent(Operation):
    """From a loop's arguments, trips, last states and the tangents of the arguments that are `moving`, to the
    tangents of its real results."""

    def __init__(self, loop: WhileLoop, moving: Flags) -> None:
        loop = silenced(loop)
        self.loop, self.moving, self.effects = loop, moving, loop.effects
        self.parameters, self.reals = (tuple(part) for part in loop.split(moving))
        self.known = len(moving) + 1 + len(self.reals)

    def types(self, *args: Any) -> Values:
        return chosen(self.loop.split(args[: len(self.moving)])[1], self.reals)

    def compute(self, *args: Any) -> Values:
        captured, state = self.loop.split(args[: len(self.moving)])
        fixed, carried = self.loop.split(spread(self.moving, args[self.known :]))

        def step(*now: Any) -> Values:
            tangents = [*fixed, *spread(self.reals, now[len(state) :])]
            results, pushed = push_forward(protected(self.loop.body), [*captured, *now[: len(state)]], tangents)
            return [*results, *chosen(pushed, self.reals)]

        return repeat(step, [*state, *chosen(carried, self.reals)], self.loop.trips)[len(state) :]

    def transpose(self, cotangents: Values, args: Values) -> Values:
        primals, (trips, *stack) = args[: len(self.moving)], args[len(self.moving) : self.known]
        captured, first = self.loop.split(primals)
        fixed = sum(self.parameters)

        def back(state: Values, adjoints: Values) -> Values:
            body, (totals, carried) = protected(self.loop.body), pieces(adjoints, fixed)
            return pull_back(body, [*captured, *state], self.moving, self.reals, carried, totals)

        sweep = _Sweep(partial(self.loop.body, *captured), back, first, self.loop.trips.most, len(stack[0]))
        adjoints = filled([None] * fixed + list(cotangents), chosen(primals, self.moving))
        return [None] * self.known + list(sweep.run(self.loop.trips.check(trips), stack, adjoints))


def _slots(most: int, state_bytes: int) -> int:
    """How many states to keep: more when they are small, or when the loop may be very long."""
    affordable = min(16, SNAPSHOT_BYTES // max(state_bytes, 1))
    return min(most, max(affordable, 4, most.bit_length() // 3))


@dataclass(frozen=True)
class _Sweep:
    """Applies `adjoints = back(state, adjoints)` to the state before each trip, last trip first.

    The stack starts as a ring of the last states. When those are used up it holds snapshots: number 0 is the first
    state, number n is in slot n - 1, and `marks[n]` is the trip before which it was taken.
    """

    step: Function
    back: Callable[[Values, Values], Values]
    first: Values
    most: int
    slots: int

    def run(self, trips: Any, stack: Values, adjoints: Values) -> Values:
        width, slots = len(stack), self.slots

        def undo(_: Any, left: Any, top: Any, marks: Any, *rest: Any) -> Values:
            stack, wanted = rest[:width], left - 1
            ring = lax.rem(wanted, np.int64(slots))
            if self.most <= slots:
                state = [take(column, (ring,)) for column in stack]
            else:
                recorded = wanted >= trips - slots
                slot, position = lax.select(recorded, ring, top - 1), lax.select(recorded, wanted, take(marks, (top,)))
                state = [select(slot < 0, a, take(b, (slot,))) for a, b in zip(self.first, stack, strict=True)]
                start = [position < wanted, position, top, marks, *state, *stack]
                _, _, top, marks, *ends = repeat(partial(self._advance, wanted), start, Trips(self.most))
                state, stack = ends[:width], tuple(ends[width:])
                top = lax.select(take(marks, (top,)) == wanted, top - 1, top)
            return [wanted > 0, wanted, top, marks, *stack, *self.back(state, rest[width:])]

        start = [trips > 0, trips, np.int64(0), np.zeros(slots + 2, np.int64), *stack, *adjoints]
        return repeat(undo, start, Trips(self.most))[4 + width :]

    def _advance(self, wanted: Any, _: Any, position: Any, top: Any, marks: Any, *rest: Any) -> Values:
        """One trip towards the state that is `wanted`, and a snapshot if one is due."""
        width = len(self.first)
        state, position = self.step(*rest[:width]), position + 1
        due = (position < wanted) & (position == self._next_snapshot(top, take(marks, (top,)), wanted))
        stack = [at(column)[top].set(value, due) for column, value in zip(rest[width:], state, strict=True)]
        return [position < wanted, position, top + due, _put(marks, position, top + 1), *state, *stack]

    def _next_snapshot(self, top: Any, mark: Any, wanted: Any) -> Any:
        # reach[s, r] trips can be retraced from s snapshots with no trip run more than r times.
        sweeps = next(r for r in count(1) if comb(self.slots + 1 + r, r) >= self.most)
        reach = np.array([[min(comb(s + r, r), self.most) for r in range(sweeps + 1)] for s in range(self.slots + 2)])
        length, free = wanted + 1 - mark, self.slots + 1 - top
        fewer = jnp.sum(take(reach, (free,)) < length) - 1
        return mark + jnp.minimum(take(reach, (free, fewer)), length - take(reach, (free - 1, fewer)))


def _put(stack: Any, value: Any, slot: Any) -> Any:
    return lax.dynamic_update_index_in_dim(stack, value, slot, 0, allow_negative_indices=False)
