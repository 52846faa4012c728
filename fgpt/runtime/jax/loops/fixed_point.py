"""Derivatives of an iteration at its solution, by the implicit function theorem.

The trips that were taken give a first derivative, which is then corrected as if the loop had gone on for ever.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ..derivatives.underivable import derivative_error
from ..operations.lists import Values, chosen, replaced
from ..operations.masks import any_active
from ..operations.operation import Function, is_real
from ..operations.values import broadcast, per_device, select
from .krylov import corrected, noise
from .solver import Loop, Solver
from .while_loop import holding, repeat

_FEW, _AT_ONCE = 8, 2  # trips


@dataclass(frozen=True, eq=False)
class FixedPoint(Solver):
    """While the carried value `settled` is true, a trip ignores its tests for convergence."""

    marked: bool = True  # if not, the trips taken give the derivative, unless they are few and have converged
    settled: int | None = None
    entered: Any = None
    doubtful: bool = False  # some points that took no trip may not have converged, but be left out
    flags: tuple[int, ...] = ()  # they note what has converged
    solution: tuple[int, ...] = ()  # with `residual`, for a solver that updates its residual
    residual: tuple[int, ...] = ()
    sweeps: int = 1  # the trips that it takes to come to every unknown
    unknowns: tuple[int, ...] = ()  # an unmarked loop is a solver only where it would go on if any of these were off
    tolerance: float = 0.0
    unmet: int | None = None  # the loop's condition, on the values with which a trip starts

    def derivatives(self, loop: Loop, place: Callable[[int], int], entered: Any, *args: Any) -> Values:
        (captured, first), (*last, counts) = loop.split(args), _counting(loop, *args)
        fixed = {place(i): first[place(i)] for i in self.flags}

        def trip(settled: Any, active: Any, state: Values) -> Values:
            given = fixed | {0: active}
            if self.settled is not None:
                given[place(self.settled)] = jnp.full_like(first[place(self.settled)], settled)
            step = holding(partial(loop.quiet, *captured), live=lambda flag: flag)
            return step(*(per_device(given.get(i, value)) for i, value in enumerate(state)))

        def solved(loop: Loop, entered: Any) -> tuple[Values, Any]:
            further = partial(trip, True, entered)
            if not self.solution:
                return _at_fixed_point(further, last, self.sweeps, self.tolerance, loop)
            solution, residual = ([*map(place, part)] for part in (self.solution, self.residual))
            return corrected(further, last, solution, residual, loop)

        def goes_on(settled: Any, active: Any, state: Values) -> tuple[Any, Values]:
            # With the counters as they were at first, a loop that only ran out of trips would go on.
            state = trip(settled, active, [new if is_real(new) else old for old, new in zip(first, state, strict=True)])
            return state[0] if self.unmet is None else state[0] | state[place(self.unmet)], state

        def at_rest(resting: Any) -> Values:
            results, failed = solved(replace(loop, strict=False), resting)
            return [select(failed, old, new) for old, new in zip(last, results, strict=True)]

        def if_at_rest() -> Values:
            unknowns = [*map(place, self.unknowns)]
            resting = _resting(goes_on, entered, [*map(lax.stop_gradient, last)], unknowns, self.tolerance)
            return lax.cond(any_active(resting), partial(at_rest, resting), lambda: last)  # type: ignore[no-any-return]

        entered = broadcast(entered, first[0].shape)
        if not self.marked:
            entered &= counts <= (_AT_ONCE if _is_counted(loop) and not self.solution else _FEW)
            return lax.cond(any_active(entered), jax.checkpoint(if_at_rest), lambda: last)  # type: ignore[no-any-return]
        if self.doubtful:
            entered &= first[0] | ~trip(False, entered, last)[0]
        results, failed = solved(loop, entered)
        message = (
            f"{loop.site}: the derivative at this loop's solution cannot be worked out from one of its trips. "
            "Do not mark it as implicit, and the trips that it takes are differentiated."
        )
        return derivative_error(message, failed, args, *results)


def _is_counted(loop: Loop) -> bool:
    return loop.trips.most < loop.bound


def _counting(loop: Loop, *args: Any) -> Values:
    """The last state, and the number of trips that each point took."""
    captured, first = loop.split(args)

    def step(*now: Any) -> Values:
        return [*loop.body(*captured, *now[:-1]), now[-1] + now[0]]

    return repeat(holding(step), [*first, np.zeros(first[0].shape, np.int32)], loop.trips)


def _nudge(value: Any, tolerance: float) -> Any:
    """A change that is small, but far above the tolerance, even if that is one for a sum of squares."""
    return max(tolerance, float(np.finfo(value.dtype).eps)) ** (1 / 3) * jnp.maximum(abs(value), 1)


def _resting(goes_on: Function, entered: Any, last: Values, unknowns: list[int], tolerance: float) -> Any:
    """The points that have ended, but would go on if any one of the unknowns were a little off.

    Elsewhere the loop was left for another reason, or does not wait for all that it changes. Other inputs would not
    make it take the trips that a correction stands for.
    """

    def nudged(value: Any) -> Any:
        # The sign stays, and so does a fraction below 1.
        direction = jnp.where((value.real < 0) == (abs(value) < 0.5), -1, 1)
        return value + (direction * noise(value, 1) * _nudge(value, tolerance)).astype(value.dtype)

    def attempt(now: Any) -> Any:
        """The state as it is, and then with each unknown off, gets a trip with the tests, and one without and with."""
        number, resting, noticed, state = now
        which, phase = jnp.divmod(number, 3)
        state = [select(phase == 2, new, old) for old, new in zip(last, state, strict=True)]
        for index, i in enumerate(unknowns):
            state[i] = select((which == index) & (phase < 2), nudged(last[i]), state[i])
        going, state = goes_on(phase == 1, resting, state)
        noticed = (noticed & (phase > 0)) | (going & (phase != 1))
        resting &= jnp.where(which < 0, ~noticed, noticed | (phase < 2))
        number = jnp.where(any_active(resting & ~noticed) & bool(unknowns), number + 1, 3 * which + 3)
        return lax.stop_gradient((number, resting, noticed, state))

    start = jax.tree.map(per_device, (np.int64(-3), entered, entered, last))
    return lax.while_loop(lambda now: any_active(now[1]) & (now[0] < 3 * len(unknowns)), attempt, start)[1]


def _at_fixed_point(
    trip: Callable[[Values], Values], last: Values, sweeps: int, tolerance: float, loop: Loop
) -> tuple[Values, Any]:
    """`last`, with derivatives that a trip does not change; and whether a trip is not defined there."""
    reals = tuple(map(is_real, last))
    found = [*map(lax.stop_gradient, chosen(last, reals))]
    # Zeros with the derivatives of the trips taken, which survive wherever a trip leaves a value as it is.
    taken = [jnp.where(jnp.isfinite(x), x - new, 0) for new, x in zip(chosen(last, reals), found, strict=True)]

    def whole(unknowns: Values) -> list[Any]:
        return replaced(last, reals, list(map(lax.sub, unknowns, taken)))

    def defect(unknowns: Values) -> Values:
        state: Values = whole(unknowns)
        start = chosen(state, reals)
        for _ in range(sweeps):
            state = trip(state)
        return list(map(lax.sub, start, chosen(state, reals)))

    def linear(matrix: Any, right: Values) -> Any:
        series = partial(_series, loop)
        return lax.custom_linear_solve(matrix, right, series, series)

    defects = defect(found)
    failed = jnp.any(jnp.stack([jnp.any(jnp.isfinite(x) & jnp.isnan(d)) for x, d in zip(found, defects, strict=True)]))
    # Under vmap, custom_root's rule batches all results if it batches one, so they must come in that way.
    found = [select(failed, x, x) for x in found]
    roots = lax.custom_root(defect, found, lambda _, start: start, linear)
    if not loop.strict:
        # What a trip would move, such as the length of the last step, is no part of a solution.
        moved = (abs(d) > _nudge(x, tolerance) for x, d in zip(found, defects, strict=True))
        roots = list(map(select, moved, found, roots))
    return whole(roots), failed


def _series(loop: Loop, matrix: Any, right: Values) -> Values:
    """Solves with `matrix`, which is 1 - A, by summing powers of A. That converges as fast as the loop does."""

    def add_term(now: Any) -> Any:
        _, count, terms, totals, peaks = now
        changes = matrix(terms)
        terms = list(map(lax.sub, terms, changes))
        peaks = [jnp.maximum(peak, abs(term)) for peak, term in zip(peaks, terms, strict=True)]
        moving = [jnp.any(abs(c) > np.finfo(p.dtype).eps * p) for c, p in zip(changes, peaks, strict=True)]
        return any_active(jnp.stack(moving)), count + 1, terms, list(map(lax.add, totals, terms)), peaks

    start = (per_device(np.True_), 0, right, right, list(map(abs, right)))
    # An unmarked loop with a count may be stepping in time. With other inputs it would take no more trips than those.
    counted = not loop.strict and _is_counted(loop)
    steps = loop.trips.most - 2 if counted else loop.steps
    moving, _, _, totals, peaks = lax.while_loop(lambda now: now[0] & (now[1] < steps), add_term, start)
    grown = [jnp.any(jnp.isfinite(x) & ~jnp.isfinite(peak)) for x, peak in zip(right, peaks, strict=True)]
    return loop.settled((moving & (not counted)) | any_active(jnp.stack(grown)), totals)
