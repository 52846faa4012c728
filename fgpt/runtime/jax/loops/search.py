"""Derivatives of a search by comparisons, such as a bisection, by the implicit function theorem.

A first run watches the residuals, to see where the search closes in on a root. There, in a second run, all points of
the search move together so that the residual does not change, and whatever a trip computes from them follows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ..derivatives.strong_zero import divided
from ..derivatives.underivable import derivative_error
from ..operations.lists import Values
from ..operations.masks import any_active
from ..operations.values import cast, per_device, select
from .solver import Loop, Solver
from .while_loop import holding, repeat

_UNSET = -1.75 * 2.0**126  # in a residual that a trip has not computed
_NOISE = 1e-4  # how far from the root an inexact residual may leave a search, as a part of the way that it came
_CLOSE = 0.03  # as a part of the range that the points have covered
_AT_REST = 1e-3  # as a part of their size and their distance


@dataclass(frozen=True, eq=False)
class Root(Solver):
    """The carried `points` close in on a zero of one of the `residuals`, or on an `extremum`."""

    points: tuple[int, ...]
    residuals: tuple[int, ...]
    extremum: bool = False
    entered: Any = None  # given if a first guess that is good enough takes no trip

    def derivatives(self, loop: Loop, place: Callable[[int], int], entered: Any, *args: Any) -> Values:
        search = _Search(loop, [*map(place, self.points)], [*map(place, self.residuals)], self.extremum)
        captured, first = loop.split(args)
        shapes = {first[i].shape for i in (*search.points, *search.residuals)}
        if len(shapes) > 1 or not self.points or not self.residuals:
            failed, last = jnp.any(first[0]), loop.values(*args)
        else:
            found, failed, best = search.verdict(*loop.split([*map(lax.stop_gradient, args)]))
            last = repeat(holding(partial(search.following, captured, found, best)), first, loop.trips)
            if self.entered is not None:
                idle = entered & ~first[0]
                at_rest = jax.checkpoint(lambda: search.at_rest(captured, idle, last))
                last = lax.cond(any_active(idle), at_rest, lambda: list(last))
        goal = "a smooth extremum" if self.extremum else "a point where its residual is zero and has a slope"
        message = (
            f"{loop.site}: this search cannot be differentiated, since it did not end at {goal}, or its points "
            "depend on each other. Make the function that it compares smooth, or --replace the routine. If the loop "
            "is no search, mark it --explicit."
        )
        return derivative_error(message, failed, args, *last)


class _Record(NamedTuple):
    """What a search has done so far. The first fields have a row for each residual."""

    value: Any  # the last one that had a slope
    distance: Any  # from there to the root, by Newton's method
    change: Any  # the last that was not zero
    sloping: Any  # whether the very last one had a slope
    signs: Any  # bits for those seen: not negative, not positive, NaN
    width: Any  # of the bracket at that time
    move: Any  # the last of the points that was not zero
    way: Any
    coupled: Any
    low: Any  # the range that the points have covered
    high: Any


@dataclass(frozen=True)
class _Search:
    loop: Loop
    points: list[int]
    residuals: list[int]
    extremum: bool

    def _trip(self, captured: Values, state: Values, shift: Any, prints: bool = False) -> tuple[Values, Any]:
        """The next state and the residuals, with all points moved by `shift`."""
        moved = list(state)
        for i in self.points:
            moved[i] = state[i] - cast(0 - shift, state[i].dtype)  # subtracting zero keeps the sign of a zero
        for i in self.residuals:
            moved[i] = per_device(jnp.full_like(state[i], _UNSET))
        results = list((self.loop.body if prints else self.loop.quiet)(*captured, *moved))
        found = jnp.stack([cast(results[i], np.float64) for i in self.residuals])
        for i in self.residuals:
            results[i] = state[i]
        return results, found

    def _equations(self, captured: Values, state: Values, shift: Any) -> tuple[Any, tuple[Values, Any]]:
        """What is zero at the solution; then the next state, and which residuals this trip computed."""
        if self.extremum:
            (results, found), (_, slopes) = jax.jvp(partial(self._trip, captured, state), (shift,), (shift * 0 + 1,))
        else:
            results, found = self._trip(captured, state, shift)
        computed = (found != _UNSET) & (state[0] if state[0].shape == shift.shape else True)
        return slopes if self.extremum else found, (results, computed)

    def _probe(self, captured: Values, state: Values, direction: Any = 1.0) -> tuple[Any, Any, Values, Any]:
        """The equations' values, their slopes, the next state, and which were computed."""
        zero = per_device(jnp.zeros(state[self.points[0]].shape))
        equations = partial(self._equations, captured, state)
        values, slopes, (results, computed) = jax.jvp(equations, (zero,), (zero + direction,), has_aux=True)
        return values, slopes, results, computed

    def _watch(self, captured: Values, *now: Any) -> Values:
        state, old = now[: self.loop.width], _Record(*now[self.loop.width :])
        values, slopes, results, computed = self._probe(captured, state)
        sloping = computed & _is_usable(values, slopes)
        coupled, shape = old.coupled, old.move.shape
        if state[0].shape != shape and old.move.size > 1:
            # One run serves all points only if no residual depends on another's point.
            weights = 1.5 + jnp.sin(jnp.arange(old.move.size, dtype=float)).reshape(shape)
            mixed = self._probe(captured, state, weights)[1]
            coupled |= jnp.any(sloping & (abs(mixed - weights * slopes) > 1e-3 * abs(slopes)), 0)
        points = jnp.stack([cast(state[i], np.float64) for i in self.points])
        moves = abs(jnp.stack([results[i] - state[i] for i in self.points]))
        moved = moves > 0
        change = abs(values - old.value)
        record = _Record(
            jnp.where(sloping, values, old.value),
            jnp.where(sloping, abs(values / slopes), old.distance),
            jnp.where(sloping & (change > 0), change, old.change),
            jnp.where(computed, sloping, old.sloping),
            old.signs | jnp.where(computed, (values >= 0) + 2 * (values <= 0) + 4 * jnp.isnan(values), 0),
            jnp.where(sloping, jnp.nanmax(points, 0) - jnp.nanmin(points, 0), old.width),
            jnp.where(moved.any(0), jnp.max(moves, 0, where=moved, initial=0), old.move),
            old.way + jnp.where(moved.any(0), jnp.min(moves, 0, where=moved, initial=np.inf), 0),
            coupled,
            *self._range(results, old.low, old.high),
        )
        return [*results, *(cast(new, like.dtype) for new, like in zip(record, old, strict=True))]

    def _range(self, state: Values, *more: Any) -> tuple[Any, Any]:
        points = jnp.stack([*(cast(state[i], np.float64) for i in self.points), *more])
        return jnp.nanmin(points, 0), jnp.nanmax(points, 0)

    def verdict(self, captured: Values, first: Values) -> tuple[Any, Any, Any]:
        """Where the search found a root; where it ended at neither that nor an end of its range; and whose root."""
        point = first[self.points[0]]
        rows, each = partial(jnp.full, (len(self.residuals), *point.shape)), partial(jnp.full, point.shape)
        low, high = self._range(first)
        residuals = map(rows, (np.nan, np.inf, np.nan, False, np.int32(0), 0.0))
        start = _Record(*residuals, *map(each, (np.inf, 0.0, False, low, high)))
        last = repeat(holding(partial(self._watch, captured)), [*first, *start], self.loop.trips)
        record = _Record(*last[len(first) :])
        size, precision = abs(last[self.points[0]]), float(np.finfo(point.dtype).eps)
        # With a change of sign, a residual that is still far from zero has jumped.
        crossed = jnp.any(lax.population_count(record.signs) > 1, 0)
        noise = max(_NOISE, 10 * precision**0.5) * record.way + 16 * precision * size
        closed = record.distance <= 4 * record.move + noise
        # With none, the search either came to the root from one side, or ran into the end of its range.
        # Points that never moved must have been close from the start. Stores at rest can have a root between them.
        reach = jnp.where(record.way > 0, record.width, jnp.minimum(record.width, _AT_REST * (record.width + size)))
        at_once = record.distance <= jnp.maximum(reach, _NOISE * size)
        near = record.sloping & jnp.where(jnp.isnan(record.change), at_once, abs(record.value) <= 3 * record.change)
        distance = jnp.where(jnp.where(crossed, closed, near), record.distance, np.inf)
        if len(self.points) > 1:
            # Stores that exchange fluxes can look like a bracket. Points that leave theirs must have closed in.
            inside = (record.low >= low - noise) & (record.high <= high + noise)
            distance = jnp.where(inside | (distance <= _CLOSE * (record.high - record.low)), distance, np.inf)
        found = jnp.isfinite(distance).any(0)
        return found, record.coupled | (crossed & ~found), jnp.argmin(distance, 0)

    def following(self, captured: Values, found: Any, best: Any, *state: Any, prints: bool = True) -> Values:
        """One trip, in which the points move with the root."""

        def pick(rows: Any) -> Any:
            return reduce(lambda old, i: select(best == i, rows[i], old), range(1, len(rows)), rows[0])

        values, slopes, _, computed = self._probe(*([*map(lax.stop_gradient, part)] for part in (captured, state)))
        value, free = pick(values), found & pick(computed & _is_usable(values, slopes))
        held = [select(free, lax.stop_gradient(x), x) if i in self.points else x for i, x in enumerate(state)]
        shift = lax.custom_root(
            lambda shift: select(free, pick(self._equations(captured, held, shift)[0]) - value, shift),
            select(free, np.float64(0), np.float64(0)),  # batched whenever its derivative is
            lambda _, zero: zero,
            lambda line, right: divided(right, line(jnp.ones_like(right))),
        )
        return self._trip(captured, held, shift, prints)[0]

    def at_rest(self, captured: Values, idle: Any, last: Values) -> Values:
        """Where the search took no trip and one of its points is the root, they all move with that."""
        still, state = ([*map(lax.stop_gradient, part)] for part in (captured, [idle, *last[1:]]))
        points = jnp.stack([cast(state[i], np.float64) for i in self.points])

        def closed_on(point: Any) -> Values:
            return [cast(point, x.dtype) if i in self.points else x for i, x in enumerate(state)]

        def distance(point: Any) -> Any:
            values, slopes, _, computed = self._probe(still, closed_on(point))
            return jnp.where(computed & _is_usable(values, slopes), abs(values / slopes), np.inf)

        distances = lax.map(distance, points)
        found = (distances.min((0, 1)) < _NOISE * jnp.ptp(points, 0)) & (idle if not idle.ndim else True)
        root = jnp.take_along_axis(points, jnp.argmin(distances.min(1), 0)[None], 0)[0]
        moved = self.following(captured, found, jnp.argmin(distances.min(0), 0), *closed_on(root), prints=False)
        results = list(last)
        for i in self.points:
            results[i] = select(
                found & jnp.isfinite(moved[i]), state[i] - (lax.stop_gradient(moved[i]) - moved[i]), last[i]
            )
        return results


def _is_usable(values: Any, slopes: Any) -> Any:
    return jnp.isfinite(values) & jnp.isfinite(slopes) & (slopes != 0)
