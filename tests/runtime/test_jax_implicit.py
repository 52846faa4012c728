"""Loops that find a cube root, differentiated at their solution, against the cube root's own derivatives."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from fgpt.runtime.jax.loops.control import iterate
from fgpt.runtime.jax.loops.fixed_point import FixedPoint
from fgpt.runtime.jax.loops.search import Root

jax.config.update("jax_enable_x64", True)
GOALS = np.array([0.5, 1.0, 3.375, 7.0])  # Newton starts on the second root; bisection tries the third first


def newton(goal):
    def body(active, x, settled):
        step = (x**3 - goal) / (3 * x**2)
        active = active & ~((abs(step) < 1e-13) & ~settled)
        return active, jnp.where(active, x - step, x), settled

    return iterate(body, goal > 0, jnp.ones_like(goal), False, solver=FixedPoint(settled=1))[0]


def relaxation(goal):
    """Converges linearly, and skips one point, which keeps the derivative that it came in with."""

    def body(active, x, previous):
        new = x - 0.1 * (x**3 - goal)
        return active & (abs(new - x) > 1e-14), jnp.where(active, new, x), jnp.where(active, x, previous)

    guess = jnp.cbrt(goal) + (goal < 7) * goal / 9
    return iterate(body, goal < 7, guess, guess, solver=FixedPoint())[1]


def bisection(goal):
    def body(active, low, high, _):
        middle = (low + high) / 2
        over = middle**3 > goal
        low, high = jnp.where(active & ~over, middle, low), jnp.where(active & over, middle, high)
        return active & (high - low > 1e-12), low, high, middle**3 - goal

    low, high, _ = iterate(body, goal > 0, goal * 0, goal * 0 + 3, goal * 0, solver=Root((0, 1), (2,)))
    return (low + high) / 2


@pytest.mark.parametrize("solver", [newton, pytest.param(relaxation, marks=pytest.mark.slow), bisection])
def test_derivatives_are_those_of_the_solution(solver):
    def derivatives(function, goals):
        gradient = jax.grad(lambda goals: function(goals).sum())
        slope, curvature = jax.jvp(gradient, (goals,), (np.ones(4),))
        members = jax.grad(lambda goals: jax.vmap(function)(goals).sum())(goals)
        return function(goals), slope, curvature, jax.jvp(function, (goals,), (np.ones(4),))[1], members

    np.testing.assert_allclose(
        jax.jit(derivatives, static_argnums=0)(solver, GOALS), derivatives(jnp.cbrt, GOALS), 1e-9
    )


def test_a_loop_that_does_not_converge_is_an_error():
    def flip(x):
        options = {"site": "c.f90:7", "bound": 50, "solver": FixedPoint()}
        return iterate(lambda _, y, n: (n < 3, x - y, n + 1), True, 0.0, 0, **options)[0]

    with pytest.raises(Exception, match="c.f90:7: the derivative at the loop's solution did not settle in 800"):
        jax.jit(jax.grad(flip))(1.0).block_until_ready()
