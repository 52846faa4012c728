"""A loop of unknown length that differentiates in both directions, to any order.

Values come from a plain `while_loop`. Reverse mode retraces the trips really taken, from a few snapshots placed
by Griewank's binomial rule, so its memory does not grow with their number.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from math import comb
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from .jax_guard import guard, per_member
from .jax_index import take
from .jax_operation import (
    Flags,
    Function,
    Operation,
    Values,
    axes,
    chosen,
    is_real,
    present,
    push_forward,
    replaced,
    spread,
    trace,
)
from .jax_values import as_array, select

__all__: list[str] = []


@dataclass(frozen=True)
class Trips:
    """How many trips reverse mode must be able to retrace."""

    most: int
    check: Callable[[Any], Any] = lambda trips: trips  # raises at run time if there were more


def repeat(step: Function, state: Values, trips: Trips) -> Values:
    """`while any(state[0]): state = step(*state)`. Under vmap, `step` must leave finished members as they are."""
    state = [as_array(value) for value in state]
    body, captured = trace(step, *state)
    return _Loop(body, len(captured), trips, body.jaxpr.effects)(*captured, *state)[1:]


def holding(step: Function, live: Callable[[Any], Any] = per_member) -> Function:
    """Under a scalar flag a step masks nothing, so mask it for finished members. Without a vmap, XLA drops the mask."""

    def held(*state: Any) -> Values:
        if np.ndim(state[0]):
            return step(*state)
        mask = live(state[0])
        body, captured = trace(step, *state)
        results = body(*(guard(mask, value) for value in (*captured, *state)))
        return [select(mask, new, old) for new, old in zip(results, state, strict=True)]

    return held


class _Loop(Operation):
    """From what the body closed over and the first state, to the number of trips and the last state."""

    def __init__(self, body: Function, captured: int, trips: Trips, effects: Any) -> None:
        self.body, self.captured, self.trips, self.effects = body, captured, trips, effects
        self._batched: dict[tuple[int, Flags], tuple[_Loop, Flags]] = {}
        self._tangents: dict[Flags, _Tangent] = {}

    def split(self, args: Values) -> tuple[Values, Values]:
        return args[: self.captured], args[self.captured :]

    def compute(self, *args: Any) -> Values:
        captured, state = self.split(args)
        return lax.while_loop(
            lambda now: jnp.any(now[1]),
            lambda now: [now[0] + 1, *self.body(*captured, *now[1:])],
            [np.int64(0), *state],
        )

    def types(self, *args: Any) -> Values:
        return [jax.typeof(np.int64(0)), *self.split(args)[1]]

    def jvp(self, args: Values, tangents: Values) -> tuple[Values, Values]:
        results = self(*args)
        reals = tuple(is_real(value) for value in self.split(args)[1])
        moving = present(self.split(tangents)[0]) + reals
        if moving not in self._tangents:
            self._tangents[moving] = _Tangent(self, moving)
        given = _filled(chosen(tangents, moving), chosen(args, moving))
        return results, [None, *spread(reals, self._tangents[moving](results[0], *args, *given))]

    def batch(self, args: Values, batched: Flags) -> tuple[Values, Flags]:
        """The batch axis becomes one more axis of points, on the values that come to depend on it."""
        size = chosen(args, batched)[0].shape[0]
        if (size, batched) not in self._batched:
            self._batched[size, batched] = self._over_batch(args, batched, size)
        loop, wanted = self._batched[size, batched]
        return loop(*_with_axis(args, batched, wanted, size)), (False, *self.split(wanted)[1])

    def _over_batch(self, args: Values, batched: Flags, size: int) -> tuple[_Loop, Flags]:
        state = tuple(self.split(batched)[1])
        found: list[bool] = []

        def body(*values: Any) -> Values:
            results = self.body(*values)
            found[:] = (old or new for old, new in zip(state, _which_batched(results), strict=True))
            return chosen(results, tuple(found)), chosen(results, tuple(not flag for flag in found))

        while True:
            wanted = batched[: self.captured] + state
            closed = jax.make_jaxpr(jax.vmap(body, axes(wanted), (0, None)))(*_with_axis(args, batched, wanted, size))
            if tuple(found) == state:
                break
            state = tuple(found)

        def step(*values: Any) -> Values:
            results, count = jax.core.eval_jaxpr(closed.jaxpr, closed.consts, *values), sum(state)
            return replaced(spread(state, results[:count]), tuple(not flag for flag in state), results[count:])

        return _Loop(step, self.captured, self.trips, closed.effects), wanted


def _with_axis(args: Values, batched: Flags, wanted: Flags, size: int) -> Values:
    return [
        lax.broadcast(arg, [size]) if want and not has else arg
        for arg, has, want in zip(args, batched, wanted, strict=True)
    ]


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


def _filled(tangents: Values, like: Values) -> list[Any]:
    return [jnp.zeros_like(value) if t is None else t for t, value in zip(tangents, like, strict=True)]


class _Tangent(Operation):
    """From a loop's trips, arguments and the tangents of those `moving`, to the tangents of its real results."""

    def __init__(self, loop: _Loop, moving: Flags) -> None:
        self.loop, self.moving, self.effects = loop, moving, loop.effects
        self.parameters, self.reals = (tuple(part) for part in loop.split(moving))

    def types(self, *args: Any) -> Values:
        return chosen(self.loop.split(args[1 : 1 + len(self.moving)])[1], self.reals)

    def compute(self, *args: Any) -> Values:
        captured, state = self.loop.split(args[1 : 1 + len(self.moving)])
        fixed, carried = self.loop.split(spread(self.moving, args[1 + len(self.moving) :]))

        def step(*now: Any) -> Values:
            tangents = [*fixed, *spread(self.reals, now[len(state) :])]
            results, pushed = push_forward(self.loop.body, [*captured, *now[: len(state)]], tangents)
            return [*results, *chosen(pushed, self.reals)]

        if not any(self.reals):
            return []
        return repeat(step, [*state, *chosen(carried, self.reals)], self.loop.trips)[len(state) :]

    def transpose(self, cotangents: Values, args: Values) -> Values:
        trips, primals = args[0], args[1 : 1 + len(self.moving)]
        captured, first = self.loop.split(primals)
        count = sum(self.parameters)

        def back(state: Values, adjoints: Values) -> Values:
            values = [*captured, *state]
            _, pull = jax.vjp(
                lambda *moved: chosen(self.loop.body(*replaced(values, self.moving, moved)), self.reals),
                *chosen(values, self.moving),
            )
            pulled = pull(list(adjoints[count:]))
            return [*map(lax.add, adjoints[:count], pulled[:count]), *pulled[count:]]

        adjoints = _retrace(
            lambda *state: self.loop.body(*captured, *state),
            back,
            first,
            _filled([None] * count + list(cotangents), chosen(primals, self.moving)),
            self.loop.trips.check(trips),
            self.loop.trips.most,
        )
        return [None] * (1 + len(self.moving)) + list(adjoints)


def _reach(most: int) -> Any:
    """reach[s, r] trips can be retraced from s snapshots with no trip run more than r times."""
    snapshots = 1
    while comb(2 * snapshots, snapshots) < min(most, 2**60):
        snapshots += 1
    return np.array([[comb(s + r, s) for r in range(snapshots + 1)] for s in range(snapshots + 1)])


def _retrace(
    step: Function, back: Callable[[Values, Values], Values], first: Values, adjoints: Values, trips: Any, most: int
) -> Values:
    """Apply `adjoints = back(state, adjoints)` to the state before each trip, last trip first."""
    reach = _reach(most)
    slots, width = len(reach) - 1, len(first)

    def next_snapshot(top: Any, position: Any, left: Any) -> Any:
        length, free = left - position, slots - top
        sweeps = jnp.sum(take(reach, (free,)) < length) - 1
        ahead = jnp.minimum(take(reach, (free, sweeps)), length - take(reach, (free - 1, sweeps)))
        return position + ahead

    def undo_trip(_: Any, left: Any, top: Any, marks: Any, *rest: Any) -> Values:
        """`marks[top]` is the trip before which snapshot `top` was taken. `left` trips remain to be undone."""

        def advance(_: Any, position: Any, top: Any, marks: Any, *rest: Any) -> Values:
            state = step(*rest[:width])
            position, above = position + 1, top + 1
            # Writing every state above the top, and keeping some, spares a branch around the whole stack.
            stack = [_put(column, value, above) for column, value in zip(rest[width:], state, strict=True)]
            more = position < left - 1
            kept = more & (position == next_snapshot(top, take(marks, (top,)), left))
            return [more, position, lax.select(kept, above, top), _put(marks, position, above), *state, *stack]

        stack, position = rest[:width], take(marks, (top,))
        state = [take(column, (top,)) for column in stack]
        _, _, top, marks, *ends = repeat(
            advance, [position < left - 1, position, top, marks, *state, *stack], Trips(most)
        )
        left = left - 1
        top = lax.select(take(marks, (top,)) == left, top - 1, top)
        return [left > 0, left, top, marks, *ends[width:], *back(ends[:width], rest[width:])]

    stack = [lax.broadcast(value, [slots + 1]) for value in first]
    start = [trips > 0, trips, np.int64(0), np.zeros(slots + 1, np.int64), *stack, *adjoints]
    return repeat(undo_trip, start, Trips(most))[4 + width :]


def _put(stack: Any, value: Any, slot: Any) -> Any:
    return lax.dynamic_update_index_in_dim(stack, value, slot, 0, allow_negative_indices=False)
