"""A sweep that carries only scratch runs all its trips at once, and any other stays a loop."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from fgpt.runtime.jax.loops.scan import scan
from fgpt.runtime.jax.operations.indexing import at

ROWS, WEIGHTS = np.random.default_rng(0).normal(size=(10, 16)), np.linspace(0.5, 2, 8)


def butterflies(k, work, row, weights, filled):
    """Four stages, back and forth between the row and a work array of which each stage fills `filled` elements."""
    for _ in range(4):
        even, odd = row[:8], row[:7:-1] * weights
        work = at(work)[0::2].set(even + odd)
        work = at(work)[1:filled:2].set((even - odd)[: filled // 2])
        row, work = work, row
    return work, at(row)[0].set(row[0] + k)


def swept(rows, weights, filled):
    def trip(k, work, row, _):
        return butterflies(k, work, row, weights, filled)

    return scan(trip, range(1, 10), (jnp.ones(16),), read=[rows], write=[jnp.zeros((11, 16))])


def looped(rows, weights, filled):
    work, results = np.ones(16), np.zeros((11, 16))
    for k in range(1, 10):
        work, results[k] = butterflies(k, work, rows[k], weights, filled)
    return work, results


@pytest.mark.parametrize(("filled", "loops"), [(16, False), (14, True)])
def test_only_scratch_lets_the_trips_run_at_once(filled, loops):
    traced = jax.jit(swept, static_argnums=2).trace(ROWS, WEIGHTS, filled)
    assert ("Sweep" in str(traced.jaxpr)) == loops
    for actual, expected in zip(traced.lower().compile()(ROWS, WEIGHTS), looped(ROWS, WEIGHTS, filled), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-13, atol=1e-13)


@pytest.mark.slow
def test_its_gradient_agrees_with_differences():
    slope = jax.jit(jax.grad(lambda weights: (swept(ROWS, weights, 16)[1] ** 2).sum()))(WEIGHTS)
    above, below = ((looped(ROWS, WEIGHTS + step, 16)[1] ** 2).sum() for step in (1e-6, -1e-6))
    assert slope.sum() == pytest.approx((above - below) / 2e-6, rel=1e-7)
