"""The derivatives of the intrinsics in JAX: right where they exist, finite where they do not."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from fgpt.runtime.intrinsics import elementary, numeric, rearranging
from fgpt.runtime.jax.intrinsics import numeric as jax_numeric
from fgpt.runtime.jax.intrinsics import reductions as jax_reductions
from fgpt.runtime.jax.intrinsics import special as jax_special

jax.config.update("jax_enable_x64", True)

MASK = np.array([True, False, True])

# Functions of three numbers between 0 and 1.
SMOOTH = {
    "roots": lambda v: jax_numeric.sqrt(v[0]) * jax_numeric.hypot(v[1], v[2]) * jax_reductions.norm2(v),
    "real power": lambda v: jax_numeric.power(v[0], v[1]) + jax_numeric.power(v[2], 1.5) + jax_numeric.power(2.0, v[2]),
    "integer power": lambda v: jax_numeric.power(v, jnp.array([3, -2, 0])).sum() + jax_numeric.power(v[0], 5),
    "abs": lambda v: jax_numeric.abs(-v[0]) * jax_numeric.abs(jax_numeric.cmplx(v[1], v[2], np.complex128)),
    "complex": lambda v: jax_numeric.power(jax_numeric.sqrt(v[0] + 1j * v[1]), jax_numeric.sinh(1j * v[2])).imag,
    "arcs": lambda v: jax_numeric.asin(v[0]) * jax_numeric.acos(v[1]) * jax_numeric.acosh(1 + v[2]),
    "angles": lambda v: jax_numeric.atan2(v[0], v[1]) * elementary.sind(200 * v[2]),
    "remainders": lambda v: numeric.mod(7 * v[0], v[1] + 1) * numeric.modulo(-v[2], 0.2),
    "signs": lambda v: numeric.sign(v[0], -v[1]) * numeric.dim(v[2], v[1] / 9) * numeric.max(v[0], v[1], v[2]),
    "parts": lambda v: numeric.fraction(v[0]) * numeric.scale(v[1], 3) * jax_numeric.nearest(v[2], 1.0),
    "extremes": lambda v: jax_reductions.maxval(v * v, mask=MASK) * jax_reductions.minval(v),
    "products": lambda v: jax_reductions.product(v, mask=MASK) * jax_reductions.dot_product(v, v),
    "special": lambda v: jax_special.gamma(v[0] + 1) * jax_special.erfc_scaled(9 * v[1]) * jax_special.erf(v[2]),
    "bessel": lambda v: jax_special.bessel_j0(v[0]) * jax_special.bessel_yn(2, v[1] + 1),
    "moves": lambda v: (
        rearranging.pack(v, v > 0.5, v * v) * rearranging.unpack(v, v < 0.5, 1.0) * rearranging.eoshift(v, 1)
    ).sum(),
}


@pytest.mark.parametrize("name", SMOOTH)
def test_first_and_second_derivatives(name):
    function, step = SMOOTH[name], 1e-6
    inside = np.array([0.31, 0.72, 0.57])
    points = np.array([inside, *(inside + step * np.eye(3)), *(inside - step * np.eye(3)), np.zeros(3), np.ones(3)])
    everything = jax.vmap(lambda v: (*jax.value_and_grad(function)(v), jax.hessian(function)(v)))
    values, slopes, curves = jax.jit(everything)(points)
    np.testing.assert_allclose(slopes[0], (values[1:4] - values[4:7]) / (2 * step), rtol=1e-7, atol=1e-8)
    np.testing.assert_allclose(curves[0], (slopes[1:4] - slopes[4:7]) / (2 * step), rtol=1e-6, atol=1e-7)
    if name != "complex":  # 0**0 has no value
        assert np.isfinite(slopes[7:]).all()
        assert np.isfinite(curves[7:]).all()


@pytest.mark.parametrize(
    ("function", "at", "expected"),
    [
        (lambda v: numeric.max(v[0], v[1], v[2]), [1, 2, 2], [0, 1, 0]),
        (lambda v: numeric.min(v[0], v[1], v[2]), [1, 1, 1], [1, 0, 0]),
        (lambda v: jax_reductions.maxval(v), [1, 2, 2], [0, 1, 0]),
        (lambda v: jax_reductions.minval(v, mask=MASK), [1, 0, 1], [1, 0, 0]),
        (lambda v: jax_reductions.maxval(v, mask=v > 9), [1, 2, 3], [0, 0, 0]),
        (lambda v: jax_reductions.product(v, mask=MASK), [2, np.nan, 3], [3, 0, 2]),
        (lambda v: jax_reductions.sum(v.astype("f4"), mask=MASK), [2, np.nan, 3], [1, 0, 1]),
        (lambda v: jax_reductions.maxval(v, mask=MASK), [2, np.nan, 3], [0, 0, 1]),
        (lambda v: jax_numeric.power(v, np.array([0.5, 1.0, 2.0])).sum(), [0, 0, 0], [0, 1, 0]),
        (lambda v: jax_numeric.power(v, jnp.array([0, 1, 2])).sum(), [0, 0, 0], [0, 1, 0]),
        (lambda v: jax_numeric.sqrt(v[0]) + jax_numeric.abs(v[1]) + jax_reductions.norm2(v), [0, 0, 0], [0, 0, 0]),
    ],
)
def test_the_convention_at_kinks(function, at, expected):
    at = np.array(at, float)
    np.testing.assert_array_equal(jax.grad(function)(at), expected)
    np.testing.assert_array_equal(jax.jacfwd(function)(at), expected)


def test_a_square_is_curved_at_zero():
    assert jax.hessian(lambda x: jax_numeric.power(x, 2.0))(0.0) == 2


def test_pack_with_a_traced_mask_says_what_to_do():
    with pytest.raises(TypeError, match="give PACK its VECTOR argument"):
        jax.jit(lambda v: rearranging.pack(v, v > 0))(np.ones(3))
