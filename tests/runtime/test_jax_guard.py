"""STOP, and the search for the first NaN."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from fgpt.runtime.jax.derivatives.rules import protecting
from fgpt.runtime.jax.loops.scan import scan
from fgpt.runtime.jax.operations.checks import watch
from fgpt.runtime.jax.operations.stop import RUNNING, Stopped, check_stop, stop
from fgpt.runtime.model.stop import FortranStop

jax.config.update("jax_enable_x64", True)
STOPS = ("a.f90:3: STOP negative", "a.f90:4: STOP large")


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
