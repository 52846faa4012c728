"""Derivatives of an iteration at its solution, by the implicit function theorem.

A loop that marks a `trial` point and its `residual` brackets a root: the trial point gets the root's derivative.
Any other loop is taken to have reached a fixed point of one trip, run with the exits marked by `leaves` disabled.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from .jax_carry import inside, scope
from .jax_derivatives import protected
from .jax_guard import any_active
from .jax_operation import Body, Function, TwoForms, Values, chosen, is_real, replaced, trace
from .jax_stop import checked
from .jax_values import as_array, broadcast, cast, per_device, select
from .jax_while import Trips, holding, repeat

__all__ = ["leaves", "residual", "trial"]


@dataclass
class _Marks:
    settled: Any  # whether exits are disabled
    free: Any  # the points whose trial takes its derivative from `shift`, which is zero
    shift: Any
    trial: Any = None
    residual: Any = None


def leaves(condition: Any) -> Any:
    """The condition on which an implicit loop is left from inside its body."""
    return condition & ~scope.get().marks.settled


def trial(point: Any) -> Any:
    """The point at which an implicit loop tries its equation next."""
    marks, point = scope.get().marks, as_array(point)
    marks.trial = point
    return select(marks.free, lax.stop_gradient(point) + cast(marks.shift, point.dtype), point)


def residual(value: Any) -> None:
    """What is left of the equation at the trial point."""
    scope.get().marks.residual = value


def solve(step: Function, state: Values, trips: Trips, site: str, bound: int) -> Values:
    """The last state of the loop that `repeat` would run, with the derivatives of its solution."""
    points = state[0].shape

    def marked(settled: Any, free: Any, shift: Any, *values: Any) -> Values:
        marks = _Marks(settled, free, shift)
        with inside(marks=marks):
            results = step(*values)
        found = () if marks.residual is None else (marks.trial, marks.residual)
        return [*results, *(broadcast(cast(value, np.float64), points) for value in found)]

    body, captured = trace(marked, *_plain(points), *state)
    loop = _Solver(protected(body), len(state), trips, site, bound)
    types, effects = [jax.typeof(value) for value in state], body.jaxpr.effects

    def fixed_point(*args: Any) -> Values:
        # Through `solution`, so that under vmap every result is batched, as custom_root's rule will make it.
        return loop.fixed_point(solution(*map(lax.stop_gradient, args)), *args)

    brackets = len(body.jaxpr.outvars) > len(state)
    solution = TwoForms(loop.values, loop.root if brackets else fixed_point, types, effects)
    return solution(*captured, *state)


def _plain(points: tuple[int, ...], settled: bool = False) -> Values:
    """The arguments of `_Marks` for a trip whose trial point is left alone."""
    return [np.bool_(settled), per_device(np.zeros(points, bool)), per_device(np.zeros(points))]


@dataclass(frozen=True)
class _Solver:
    """Its loops take what the body closed over, then the first state."""

    body: Body
    width: int
    trips: Trips
    site: str
    bound: int

    def _split(self, args: Values) -> tuple[Values, Values]:
        return args[: -self.width], args[-self.width :]

    def _trip(self, captured: Values, *state: Any, settled: bool = False) -> Values:
        return self.body(*captured, *_plain(state[0].shape, settled), *state)[: self.width]

    def values(self, *args: Any) -> Values:
        captured, state = self._split(args)
        return repeat(holding(partial(self._trip, captured)), state, self.trips)

    def fixed_point(self, last: Values, *args: Any) -> Values:
        captured, first = self._split(args)
        reals = tuple(is_real(value) for value in first)
        # Zeros with the first state's derivatives, which survive wherever a trip leaves a value as it is.
        inherited = [jnp.where(jnp.isfinite(x), x - lax.stop_gradient(x), 0) for x in chosen(first, reals)]
        settled_trip = holding(partial(self._trip, captured, settled=True), live=lambda flag: flag)

        def whole(unknowns: Values) -> list[Any]:
            return replaced(last, reals, list(map(lax.add, unknowns, inherited)))

        def defect(unknowns: Values) -> Values:
            state = whole(unknowns)
            return list(map(lax.sub, chosen(state, reals), chosen(settled_trip(first[0], *state[1:]), reals)))

        def linear(matrix: Any, right: Values) -> Any:
            return lax.custom_linear_solve(matrix, right, self._series, self._series)

        return whole(lax.custom_root(defect, chosen(last, reals), lambda _, found: found, linear))

    def _series(self, matrix: Any, right: Values) -> Values:
        """Solves with `matrix`, which is 1 - A, by summing powers of A. That converges as fast as the loop does."""

        def add_term(now: Any) -> Any:
            _, count, terms, totals, peaks = now
            changes = matrix(terms)
            terms = list(map(lax.sub, terms, changes))
            peaks = [jnp.maximum(peak, abs(term)) for peak, term in zip(peaks, terms, strict=True)]
            moving = [jnp.any(abs(c) > np.finfo(p.dtype).eps * p) for c, p in zip(changes, peaks, strict=True)]
            return any_active(jnp.stack(moving)), count + 1, terms, list(map(lax.add, totals, terms)), peaks

        start = (per_device(np.True_), 0, right, right, list(map(abs, right)))
        moving, _, _, totals, _ = lax.while_loop(lambda now: now[0] & (now[1] < self.bound), add_term, start)
        failed = checked(moving, moving, self._diverged)
        return [jnp.where(failed, np.nan, total) for total in totals]

    def _diverged(self, _: Any) -> None:
        raise RuntimeError(
            f"{self.site}: the derivative at the loop's solution did not settle in {self.bound} steps. If the loop "
            "converges slowly, raise --max-iterations; if it does not converge, do not mark it as implicit."
        )

    def _probe(self, captured: Values, state: Values) -> tuple[Values, Any, Any, Any]:
        """One trip: the next state, the trial point, its residual, and the residual's slope."""
        settled, nowhere, zero = _plain(state[0].shape)
        trip = partial(self.body, *map(lax.stop_gradient, captured), settled, ~nowhere)
        state = [lax.stop_gradient(value) for value in state]
        results, slopes = jax.jvp(lambda shift: trip(shift, *state), (zero,), (zero + 1,))
        return results[: self.width], results[-2], results[-1], slopes[-1]

    def _has_root(self, captured: Values, first: Values) -> Any:
        """Where the loop closed in on a root. Elsewhere it ran into an end of the bracket, and has its derivative."""

        def watch(*now: Any) -> Values:
            state, (before, above, below, near) = now[: self.width], now[self.width :]
            results, point, value, slope = self._probe(captured, state)
            active = state[0]
            near = jnp.where(active, abs(value) <= 2 * abs(slope * (point - before)), near)
            return [*results, point, above | (active & (value >= 0)), below | (active & (value <= 0)), near]

        nowhere = np.zeros(first[0].shape, bool)
        start = [*map(lax.stop_gradient, first), np.full(nowhere.shape, np.inf), nowhere, nowhere, nowhere]
        *_, above, below, near = repeat(holding(watch), start, self.trips)
        return (above & below) | near

    def root(self, *args: Any) -> Values:
        captured, first = self._split(args)
        has_root = self._has_root(captured, first)

        def step(*state: Any) -> Values:
            _, _, value, slope = self._probe(captured, state)
            free = has_root & jnp.isfinite(slope) & (slope != 0)

            def trip(shift: Any) -> Values:
                return self.body(*captured, np.False_, free, shift, *state)

            shift = lax.custom_root(
                lambda shift: select(free, trip(shift)[-1] - value, shift),
                select(free, np.float64(0), np.float64(0)),  # batched whenever its derivative is
                lambda _, zero: zero,
                lambda line, right: right / line(jnp.ones_like(right)),
            )
            return trip(shift)[: self.width]

        return repeat(holding(step), first, self.trips)
