"""Division, powers, remainders, rounding and the other elemental intrinsics of numbers.

Points that a mask leaves out may hold anything, so nothing here raises. Sequential code calls these with scalars,
for which NumPy's functions are slow: hence the short cuts.
"""

import builtins
import functools
import math
from typing import Any

import numpy as np

from .casts import to_integer
from .namespace import in_double, plain, promote
from .strings import extreme_string

_INTEGERS = frozenset({int, np.int32})
_REALS = frozenset({np.float64, np.float32})
_SCALARS = _INTEGERS | _REALS | {np.int64}


# ---------------------------------------------------------------- division and powers


def is_integer(value: Any) -> bool:
    return type(value) is int or (hasattr(value, "dtype") and value.dtype.kind == "i")


def has_round_powers(exponent: float) -> bool:
    """Whether it is a simple fraction such as 1/3, unlike 0.286. Then the powers of some numbers are exact."""
    return not math.isfinite(exponent) or any(
        builtins.abs(math.remainder(exponent * q, 1)) < 1e-5 for q in range(1, 54)
    )


def power(a: Any, b: Any) -> Any:
    """A real or complex base. An integer exponent means repeated squaring, rounded as in gfortran."""
    if type(a) is np.float64 and isinstance(b, float):
        return a**b
    if not is_integer(b):
        # This one calls the C library. NumPy's own `power` misses 10.0**-5.0 by a bit.
        return in_double(lambda xp, x, y: xp.float_power(x, y), a, b)
    if type(a) not in _REALS:
        a = plain(promote(a)[1])
    if type(b) is int or not b.ndim:
        return _by_squaring(a, int(b))
    a, count = np.where((b < 0) & (a.dtype.kind == "c"), 1 / a, a), np.abs(b).astype(f"u{b.itemsize}")
    result = np.ones_like(a)
    while count.any():
        result, a, count = np.where(count & 1, result * a, result), a * a, count >> 1
    return result if a.dtype.kind == "c" else np.where(b < 0, 1 / result, result)


def _by_squaring(a: Any, count: int) -> Any:
    if count < 0:
        return _by_squaring(1 / a, -count) if a.dtype.kind == "c" else 1 / _by_squaring(a, -count)
    if count < 2:
        return a**count
    result = a if count & 1 else None
    while count := count >> 1:
        a = a * a
        if count & 1:
            result = a if result is None else result * a
    return result


# ---------------------------------------------------------------- choosing and signs


def max(a: Any, b: Any, *more: Any) -> Any:
    """The first of the largest. A NaN is passed over, and so is an absent argument."""
    if more:
        return functools.reduce(max, [x for x in (b, *more) if x is not None], a)
    kind = type(a)
    if kind in _SCALARS and (type(b) is kind or (kind in _INTEGERS and type(b) in _INTEGERS)):
        return b if b > a or a != a else a
    if kind in _REALS and type(b) is float:
        return kind(b) if b > a or a != a else a
    if kind is float and type(b) in _REALS:
        return b if b > a or a != a else type(b)(a)
    return _extreme(a, b, 1)


def min(a: Any, b: Any, *more: Any) -> Any:
    if more:
        return functools.reduce(min, [x for x in (b, *more) if x is not None], a)
    kind = type(a)
    if kind in _SCALARS and (type(b) is kind or (kind in _INTEGERS and type(b) in _INTEGERS)):
        return b if b < a or a != a else a
    if kind in _REALS and type(b) is float:
        return kind(b) if b < a or a != a else a
    if kind is float and type(b) in _REALS:
        return b if b < a or a != a else type(b)(a)
    return _extreme(a, b, -1)


def _extreme(a: Any, b: Any, side: int) -> Any:
    constant = type(a) is float and not math.isnan(a)
    xp, a, b = promote(a, b)
    if a.dtype == object:
        return extreme_string(a, b, side)
    if xp is np:
        return np.fmax(a, b) if side > 0 else np.fmin(a, b)
    # A selection, since `maximum` would split the derivative at a tie.
    better = b > a if side > 0 else b < a
    return xp.where(better if constant or a.dtype.kind == "i" else better | xp.isnan(a), b, a)


# ---------------------------------------------------------------- the parts of a real


def exponent(x: Any) -> Any:
    xp, x = promote(x)
    return to_integer(xp.where(xp.isfinite(x), xp.frexp(x)[1], 2**31 - 1), np.int32)
