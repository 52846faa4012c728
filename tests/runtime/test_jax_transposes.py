"""Large arrays change their layout in tiles, and contractions store no products. NumPy gives the right values."""

import jax
import numpy as np
import pytest
from tuning import compiled

from fgpt.runtime.jax.cpu import tuning  # noqa: F401
from fgpt.runtime.jax.intrinsics.sums import ordered_sum
from fgpt.runtime.jax.model.boundary import Boundary
from fgpt.runtime.jax.model.whole import call_whole

RANDOM = np.random.default_rng(0)


def turn(array, ranks=None):
    return Boundary("fortran").turn(array, ranks or (array.ndim,))


@pytest.mark.parametrize("shape", [(1000, 37), (145, 301), (200, 90), (150, 11, 40), (3, 500, 5, 7), (40000, 1)])
def test_a_large_array_is_turned(shape):
    array = RANDOM.random(shape)
    np.testing.assert_array_equal(jax.jit(turn)(array), array.T)


def test_the_axes_of_records_stay_in_front():
    array = RANDOM.integers(0, 2, (4, 3, 100, 150)).astype(bool)
    np.testing.assert_array_equal(jax.jit(lambda x: turn(x, (2, 2)))(array), array.transpose(1, 0, 3, 2))


def test_derivatives_and_batches_are_turned_too():
    arrays, weights = RANDOM.random((2, 700, 50)), RANDOM.random((50, 700))

    def loss(array):
        return (call_whole(lambda: turn(array)) ** 2 * weights).sum()

    np.testing.assert_allclose(jax.jit(jax.vmap(jax.grad(loss)))(arrays), 2 * arrays * weights.T, rtol=1e-15)


def test_the_products_of_a_contraction_are_not_stored():
    left, right = RANDOM.random((9, 24, 1)), RANDOM.random((1, 24, 31))
    program = compiled(lambda a, b: ordered_sum(np.zeros(()), a * b, 1), left, right)
    np.testing.assert_array_equal(program(left, right), np.cumsum(left * right, 1)[:, -1])
    assert "f64[9,24,31]" not in program.as_text()
