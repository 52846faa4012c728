"""EXP, LOG and real powers of arrays in plain arithmetic.

On a CPU, XLA calls the C library for LOG and powers one element at a time, which also keeps the rest of the loop from
using vector instructions. Its own EXP is slower than this one. EXP and LOG are within 1 ulp, `x**y` within `3 + |y|`.
"""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

__all__: list[str] = []

_ROOT_HALF, _ONE, _TWO_TO_52 = (np.float64(x).view(np.uint64) for x in (math.sqrt(0.5), 1, 2**52))
_LN2_HIGH = 45426 / 2**16  # so few bits that its products with an exponent are exact
_LN2_LOW = 1.4286068203094173e-06
_LOG_TINY, _LOG_HUGE = -708.3964185322641, 709.782712893384  # XLA has no subnormal numbers on a CPU


def _bits(x: Any) -> Any:
    return lax.bitcast_convert_type(x, np.uint64)


def _real(bits: Any) -> Any:
    return lax.bitcast_convert_type(bits, np.float64)


def _split(x: Any) -> tuple[Any, Any]:
    """`e` and `log(m)` such that `x = m * 2**e`, with `m` between the roots of a half and of two."""
    moved = _bits(x) + (_ONE - _ROOT_HALF)
    exponent = _real((moved >> np.uint64(52)) | _TWO_TO_52) - (2.0**52 + 1023)
    excess = _real((moved & np.uint64(2**52 - 1)) + _ROOT_HALF) - 1
    # log(m) = 2 atanh(s), and 2 s = excess - s * excess.
    s = excess / (2 + excess)
    square, series = s * s, 2 / 21
    for odd in range(19, 1, -2):
        series = series * square + 2 / odd
    return exponent, excess - s * (excess - square * series)


def exp(x: Any) -> Any:
    """For values only: the bits have no derivative."""
    twos = jnp.floor(x * (1 / math.log(2)) + 0.5)
    rest = (x - twos * _LN2_HIGH) - twos * _LN2_LOW
    square = rest * rest
    even, odd = 1 / math.factorial(12), 1 / math.factorial(13)  # two chains, which run side by side
    for order in range(10, 0, -2):
        even, odd = even * square + 1 / math.factorial(order), odd * square + 1 / math.factorial(order + 1)
    near = 1 + (rest + square * (even + rest * odd))
    scaled = _real(_bits(near) + (_bits(twos + 1.5 * 2**52) << np.uint64(52)))
    return jnp.where(x <= _LOG_HUGE, jnp.where(x >= _LOG_TINY, scaled, 0), x + np.inf)


def _with_limits(x: Any, logarithm: Any) -> Any:
    return jnp.where(x > 0, jnp.where(x < np.inf, logarithm, np.inf), jnp.where(x == 0, -np.inf, np.nan))


def _log(x: Any) -> Any:
    exponent, rest = _split(x)
    return _with_limits(x, exponent * _LN2_HIGH + (rest + exponent * _LN2_LOW))


def _power(x: Any, y: Any, fractional: bool) -> Any:
    size = x if fractional else jnp.abs(x)
    exponent, rest = _split(size)
    leading = _real(_bits(y) & ~np.uint64(2**27 - 1))
    exact = leading * (exponent * _LN2_HIGH)
    small = (y - leading) * (exponent * _LN2_HIGH) + y * (rest + exponent * _LN2_LOW)
    total = exact + small
    ordinary = (size > 0) & (size < np.inf) & (jnp.abs(total) < 1e3)
    rough = y * _with_limits(size, exponent + rest)  # only its sign matters, where the result is 0 or infinite
    result = jnp.exp(jnp.where(ordinary, total, rough * np.inf)) * jnp.where(ordinary, 1 + ((exact - total) + small), 1)
    if fractional:
        return jnp.where(x == -np.inf, jnp.where(y > 0, np.inf, 0), result)
    whole = y == jnp.floor(y)
    result = jnp.where(jnp.signbit(x) & whole & (y / 2 != jnp.floor(y / 2)), -result, result)
    result = jnp.where((x < 0) & (x > -np.inf) & ~whole, np.nan, result)
    return jnp.where((y == 0) | (x == 1) | ((x == -1) & jnp.isinf(y)), 1, jnp.where(y == 1, x, result))


@jax.jit
def log(x: Any) -> Any:
    return lax.platform_dependent(x, cpu=_log, default=jnp.log)


@partial(jax.jit, static_argnums=2)
def _any_power(x: Any, y: Any, fractional: bool) -> Any:
    x, y = jnp.broadcast_arrays(x, jnp.asarray(y, x.dtype))
    return lax.platform_dependent(x, y, cpu=partial(_power, fractional=fractional), default=jnp.power)


def is_long_base(x: Any) -> bool:
    """Whether `x` is a known number like a Q10 of 2.1. Unlike those of 2, 10 or 0.1, its powers are never round."""
    return isinstance(x, float) and 1 < x < 2**26 and bool(x * 2**26 % 1)


def power_of_long_base(x: float, y: Any) -> Any:
    return _any_power(np.float64(x), y, False)


def power(x: Any, y: Any) -> Any:
    """A known base or a known whole or half exponent may make an exact result, which a logarithm would spoil."""
    known = not isinstance(y, jax.Array) and not np.ndim(y)
    if not isinstance(x, jax.Array) or not x.ndim or x.dtype != np.float64:
        return jnp.power(x, y)
    if known and y in (0.5, 1.5, 2.5, 3.5):
        return jnp.where((x == 0) | (x == -np.inf), jnp.abs(x), x ** int(y) * jnp.sqrt(x))
    return jnp.power(x, y) if known and not (2 * y) % 1 else _any_power(x, y, known and math.isfinite(y))
