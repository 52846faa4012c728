"""Derivatives for conjugate gradients and their like, which update a residual r along with the solution y.

Whatever their state, a trip changes r by -A times what it changes y by. So the exact solution is y + inverse(A) r, and
A can be had from a trip on made-up values, even if the solver never took one.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ..operations.lists import Values
from ..operations.masks import any_active
from ..operations.operation import Function, is_real
from .solver import Loop

_SMALL = 1e-3  # for a residual, by itself or as a part of the solution


def corrected(
    trip: Callable[[Values], Values], last: Values, solution: list[int], residual: list[int], loop: Loop
) -> tuple[Values, Any]:
    """`last`, with the derivatives of the exact solution; and whether its residual fails to determine that."""
    trip = jax.jit(trip)
    base, free = _made_up(lambda state: [*map(lax.stop_gradient, trip(state))], last, residual)

    def changes(*kicks: Any) -> tuple[Values, Values]:
        """Of r and y in the trip after r is kicked. The first one makes directions and halos consistent."""
        state = list(base)
        for i, kick, where in zip(residual, kicks, free, strict=True):
            state[i] += jnp.where(where, kick, 0)
        before = trip(state)
        after = trip(before)
        of_residual = [jnp.where(where, after[i] - before[i], 0) for i, where in zip(residual, free, strict=True)]
        return of_residual, [after[i] - before[i] for i in solution]

    zeros = [jnp.where(where, 0, jnp.zeros_like(base[i])) for i, where in zip(residual, free, strict=True)]
    _, tangent = jax.linearize(changes, *zeros)
    linear = jax.jit(tangent)

    def matrix(kicks: Values) -> Values:
        return linear(*kicks)[0]  # type: ignore[no-any-return]

    # If the residual determines the solution, then two kicks that change r alike change y alike.
    still = jax.jit(lax.stop_gradient(tangent))
    test, expected = still(*still(*(noise(x, 1) for x in zeros))[0])
    kicks, _ = _least_squares(lambda kicks: still(*kicks)[0], test, loop.steps)
    misfit = _square([a - b for a, b in zip(still(*kicks)[1], expected, strict=True)])
    failed = ~(misfit <= _precision(zeros) ** 0.6 * _square(expected))

    solver = partial(_solved, loop)
    left = [jnp.where(where, -last[i], 0) for i, where in zip(residual, free, strict=True)]
    of_residual, of_solution = linear(*lax.custom_linear_solve(matrix, left, solver, solver))
    if not loop.strict:
        # A loop that drains one store into another has the same form, but ends with much left.
        scale = jnp.min(jnp.stack([_square([last[i]]) for i in solution]))
        failed |= _square(left) > _SMALL**2 * jnp.maximum(scale, 1)
    results = list(last)
    for i, change in zip((*residual, *solution), (*of_residual, *of_solution), strict=True):
        results[i] -= jnp.where(jnp.isfinite(change), lax.stop_gradient(change) - change, 0)
    return results, failed


def noise(like: Any, seed: int) -> Any:
    phase = jnp.arange(1, like.size + 1, dtype=float).reshape(like.shape)
    return (0.5 + (jnp.sin(phase * 12.9898 + seed) * 43758.5453) % 1).astype(like.dtype)


def _made_up(trip: Callable[[Values], Values], last: Values, residual: list[int]) -> tuple[Values, Values]:
    """A state that is far from converged, and the elements of the residual that a trip changes.

    What no trip changes, such as a boundary, stays as it is. The vectors are all in the range of A.
    """
    last = [*map(lax.stop_gradient, last)]
    drawn = [noise(x, i) if is_real(x) else x for i, x in enumerate(last)]
    after = trip(drawn)
    changed = [old != new for old, new in zip(drawn, after, strict=True)]
    step = jnp.nan_to_num(after[residual[0]] - drawn[residual[0]])
    step /= jnp.maximum(jnp.max(abs(step), initial=0), np.finfo(step.dtype).tiny)
    state = [
        jnp.where(where, step.astype(x.dtype) if x.shape == step.shape else made, x) if is_real(x) else x
        for x, made, where in zip(last, drawn, changed, strict=True)
    ]
    return state, [changed[i] for i in residual]


def _square(vectors: Values) -> Any:
    return sum(jnp.sum(abs(x) ** 2, dtype=float) for x in vectors)


def _precision(vectors: Values) -> float:
    return max(float(np.finfo(x.dtype).eps) for x in vectors)


def _solved(loop: Loop, matrix: Function, right: Values) -> Values:
    found, unsettled = _least_squares(matrix, right, loop.steps)
    return loop.settled(unsettled, found)


def _least_squares(matrix: Function, right: Values, most: int) -> tuple[Values, Any]:
    """The least solution of `matrix(x) = right` by CGLS, which needs no symmetry; and whether steps ran out."""
    pull = jax.linear_transpose(matrix, right)
    size = jnp.sqrt(_square(right))
    size = jnp.where(size > 0, size, 1)

    def plus(first: Values, factor: Any, second: Values) -> Values:
        return [a + factor.astype(a.dtype) * b for a, b in zip(first, second, strict=True)]

    def step(now: Any) -> Any:
        going, count, x, left, direction, before, norm = now
        (descent,) = pull(left)
        slope, small = _square(descent), (100 * _precision(right)) ** 2
        going &= (_square(left) > small) & (slope > small * norm * _square(left))
        direction = plus(descent, jnp.where(going, slope / before, 0), direction)
        image = matrix(direction)
        length = jnp.where(going, slope / _square(image), 0)
        norm = jnp.maximum(norm, jnp.where(going, 1 / length, 0))
        return going, count + 1, plus(x, length, direction), plus(left, -length, image), direction, slope, norm

    left = [(x / size).astype(x.dtype) for x in right]
    zeros = [x * 0 for x in left]
    start = (size > 0, 0, zeros, left, zeros, size, size * 0)
    going, _, found, *_ = lax.while_loop(lambda now: any_active(now[0]) & (now[1] < most), step, start)
    return [(x * size).astype(x.dtype) for x in found], any_active(going)
