"""Derivatives where a zero meets an infinity or NaN, against those of a harmless formula for the same function."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from fgpt.runtime.jax.derivatives.rules import protecting
from fgpt.runtime.jax.intrinsics import numeric as ft
from fgpt.runtime.jax.intrinsics.reductions import norm2, product
from fgpt.runtime.jax.loops.control import iterate, when
from fgpt.runtime.jax.loops.scan import scan
from fgpt.runtime.jax.model.whole import call_whole

jax.config.update("jax_enable_x64", True)
X = np.array([-1.0, 0.0, 0.7, 2.0])
slow = pytest.mark.slow


def positive(function):
    """The function where x > 0, and the same written so that nothing is NaN elsewhere."""
    return (
        lambda x: jnp.where(x > 0, function(x, x[2]), x),
        lambda x: jnp.where(x > 0, function(jnp.where(x > 0, x, 1), x[2]), x),
    )


def swept(x, rate):
    return scan(lambda k, y: (y * rate + jnp.log(x) * y,), range(20), (x,))[0]


def iterated(x, rate):
    return iterate(lambda on, k, y: (k < 2, k + 1, y * rate / jnp.sqrt(x)), np.True_, np.int32(0), x)[1]


def branched(x, rate):
    return when(x > 0, lambda y: (jnp.log(y) * rate,), x)[0]


def rows(x):
    return jnp.stack([jnp.log(x), x, 1 / x], 1)


CASES = {
    "unused": positive(lambda x, a: ft.abs(ft.log(x)) * a + jnp.sin(a / x) ** 3 + ft.power(x, -2) + jnp.log10(x)),
    "overflow": (
        lambda x: 1 / (1 + jnp.exp(1000 * x)) + ft.power(1 + jnp.exp(900 * x), -0.5) + jnp.tanh(jnp.exp(800 * x)),
        lambda x: jax.nn.sigmoid(-1000 * x) + jnp.exp(-0.5 * jax.nn.softplus(900 * x)) + _tanh_exp(800 * x),
    ),
    "matrices": positive(lambda x, a: rows(x) @ (a * X[1:]) + product(a * rows(x), 1) + norm2(a * rows(x), 1)),
    "sweep": positive(swept),
    "while": positive(iterated),
    "branch": positive(branched),
    "powers": positive(lambda x, a: ft.power(1 / x, a) * ft.atan2(a, jnp.log(x)) + ft.hypot(a, ft.sqrt(x) / x)),
    "complex": positive(lambda x, a: (jnp.exp(1j * a * jnp.log(x)) / (x + 0j)).imag),
    "large and small": (
        lambda x: 1e200 * x / (1e200 * (3 + x)) + 1e-200 / (1e-200 * (3 + x)),
        lambda x: 1 - 2 / (3 + x),
    ),
}
FORMS = {
    "forward": jax.jacfwd,
    "reverse": jax.jacrev,
    "forward over reverse": jax.hessian,
    "reverse over reverse": lambda f: jax.jacrev(jax.jacrev(f)),
    "reverse over forward": lambda f: jax.jacrev(jax.jacfwd(f)),
    "forward over forward": lambda f: jax.jacfwd(jax.jacfwd(f)),
    "of a vmap": lambda f: lambda x: jax.jacrev(jax.vmap(f))(jnp.stack([x, 2 * x])),
    "in a vmap": lambda f: lambda x: jax.vmap(jax.jacrev(f))(jnp.stack([x, 2 * x])),
}
QUICK = {("overflow", "forward"), ("unused", "reverse over reverse"), ("matrices", "in a vmap"), ("sweep", "reverse")}


def _tanh_exp(x):
    return jnp.tanh(jnp.exp(jnp.where(x < 10, x, 10)))


def as_entry(function):
    return lambda x: call_whole(lambda: function(x))


@pytest.mark.parametrize(
    ("case", "form"), [pytest.param(a, b, marks=() if (a, b) in QUICK else slow) for a in CASES for b in FORMS]
)
def test_is_finite_and_right(case, form):
    function, harmless = CASES[case]
    found, expected = (jax.jit(FORMS[form](f))(X) for f in (as_entry(function), harmless))
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(found, expected, rtol=1e-10, atol=1e-100)


def test_code_that_is_not_traced_as_a_whole():
    function, harmless = positive(lambda x, a: jnp.log(x) * a + ft.sqrt(x) / x)
    np.testing.assert_allclose(jax.jacrev(protecting()(function))(X), jax.jit(jax.jacrev(harmless))(X), rtol=1e-14)


def test_a_tangent_that_overflows_before_its_value():
    switch = as_entry(lambda x: 1 / (1 + jnp.exp(500 * x)))
    assert jax.jvp(switch, [np.float32(88.5 / 500)], [np.float32(1)])[1] == 0


@pytest.mark.parametrize("function", [lambda x: jnp.log(x[0]) * x[2], lambda x: jnp.log(x) @ x])
def test_a_nan_that_is_used_stays(function):
    assert np.isnan(jax.jit(jax.grad(as_entry(function)))(X)).any()
