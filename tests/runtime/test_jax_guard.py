"""Guards against the optimiser, STOP, and the search for the first NaN."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from fgpt.backends.python.runtime.jax_derivatives import protecting
from fgpt.backends.python.runtime.jax_guard import exact, keep
from fgpt.backends.python.runtime.jax_scan import scan
from fgpt.backends.python.runtime.jax_stop import RUNNING, Stopped, check_stop, stop, watch
from fgpt.backends.python.runtime.stop import FortranStop

jax.config.update("jax_enable_x64", True)
X = np.random.default_rng(0).uniform(1, 9, 500)
STOPS = ("a.f90:3: STOP negative", "a.f90:4: STOP large")


def test_exact_division():
    def function(x, c):
        return x / exact(0.1), x / exact(c), x / c**0 / exact(c) / 0.5, (x / (x + 1)) / exact(c), 3 / exact(x)

    expected = X / 0.1, X / 0.7, X / 0.7 / 0.5, X / (X + 1) / 0.7, 3 / X
    batched = jax.vmap(function, (0, None))
    for form in (function, jax.jit(function), jax.jit(batched), jax.jit(lambda *a: jax.jvp(batched, a, a)[0])):
        np.testing.assert_array_equal(form(X, 0.7), expected)
    np.testing.assert_allclose(jax.grad(lambda x, c: x / exact(c), (0, 1))(3.0, 2.0), (0.5, -0.75))
    assert isinstance(X / exact(0.1), np.ndarray)
    assert (jnp.float32(1) / exact(3.0)).dtype == np.float32


def test_keep_fixes_the_order():
    rounded = jax.jit(jax.vmap(jax.value_and_grad(lambda x: keep(x + 2.0**52) - 2.0**52)))(X)
    np.testing.assert_array_equal(rounded, (np.rint(X), np.ones_like(X)))


def double(x):
    code = stop(stop(RUNNING, x < 0, 1), abs(x) > 5, 2)
    return check_stop(code, STOPS, {"y": 2 * x.sum(), "size": 2})["y"]


@pytest.mark.parametrize(
    "function",
    [
        double,
        jax.grad(double),
        jax.jacfwd(double),
        jax.vmap(jax.grad(double)),
        jax.grad(lambda x: jax.vmap(double)(x).sum()),
        lambda x: check_stop(stop(RUNNING, x < 0, 1), STOPS, ()) or x,
    ],
)
def test_stop_raises_from_compiled_code(function):
    compiled = jax.jit(function)
    assert np.all(compiled(np.array([1.0, 2.0])) > 0)
    with pytest.raises(Exception, match="a.f90:3: STOP negative"):
        compiled(np.array([1.0, -7.0])).block_until_ready()
    compiled(np.array([1.0, 2.0])).block_until_ready()


def test_a_certain_stop_ends_tracing_but_not_inside_a_loop():
    with pytest.raises(Stopped) as stopped:
        stop(RUNNING, np.array([False, True]), 2)
    assert stopped.value.number == 2
    (code,) = scan(lambda k, code: (stop(stop(code, True, 2), k > 0, 1),), range(2), (RUNNING,))
    with pytest.raises(FortranStop, match="STOP large"):
        check_stop(code, STOPS, None)


@protecting()
def watched(x):
    on = x != 3
    shifted = watch(x - 1, True, "b.f90:1")
    root = watch(jnp.where(on, jnp.sqrt(shifted * (2 - x)), jnp.nan), on, "b.f90:2")
    return jnp.where(on, watch(2 * root, on, "b.f90:3"), 0).sum()


@pytest.mark.parametrize(
    ("function", "bad", "message"),
    [
        (watched, 0.0, "b.f90:2: NaN or Inf in the value"),
        (jax.vmap(watched), 0.0, "b.f90:2: NaN or Inf in the value"),
        (jax.jacfwd(watched), 1.0, "b.f90:2: NaN or Inf in the derivative"),
        (jax.grad(watched), 1.0, "b.f90:1: NaN or Inf in the gradient"),
    ],
)
def test_watch_names_the_first_line(function, bad, message):
    compiled = jax.jit(function)
    assert np.isfinite(compiled(np.array([1.5, 3.0]))).all()
    with pytest.raises(Exception, match=message):
        compiled(np.array([1.5, bad])).block_until_ready()
