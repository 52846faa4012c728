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
from .namespace import Function, in_double, namespace, plain, promote
from .strings import extreme_string

_INTEGERS = frozenset({int, np.int32})
_REALS = frozenset({np.float64, np.float32})
_SCALARS = _INTEGERS | _REALS | {np.int64}

# ---------------------------------------------------------------- division and powers


def idiv(a: Any, b: Any) -> Any:
    """Integer division, which truncates towards zero."""
    if type(a) in _INTEGERS and type(b) in _INTEGERS:
        a, b = int(a), int(b)
        return 0 if not b else a // b if (a < 0) == (b < 0) else -(-a // b)
    xp, a, b = promote(a, b)
    return (a - xp.fmod(a, b)) // b


def mod(a: Any, p: Any) -> Any:
    if type(a) in _INTEGERS and type(p) in _INTEGERS:
        a, p = int(a), builtins.abs(int(p))
        return 0 if not p else a % p if a >= 0 else -(-a % p)
    if type(a) in _REALS and type(p) in (type(a), float) and a > 0 and p > 0:
        return a % p
    xp, a, p = promote(a, p)
    return xp.fmod(a, p)


def modulo(a: Any, p: Any) -> Any:
    if type(a) in _INTEGERS and type(p) in _INTEGERS:
        return int(a) % int(p) if p else 0
    xp, a, p = promote(a, p)
    rest = xp.mod(a, p)
    # A zero has the sign of `p`, which JAX does not give it.
    return rest if xp is np or a.dtype.kind == "i" else xp.where(xp.signbit(rest) == (p < 0), rest, -rest)


def ipow(a: Any, b: Any) -> Any:
    """An integer power of an integer. With a negative exponent it is 0, unless the base is 1 or -1."""
    if type(a) is int and type(b) is int and 0 <= b < 32 and -(2**31) <= (result := a**b) < 2**31:
        return result
    xp, a, b = promote(a, b)
    return plain(xp.where(b >= 0, a ** xp.maximum(b, 0), xp.where(xp.abs(a) == 1, a ** (b & 1), 0)))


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


def abs(a: Any) -> Any:
    if type(a) in _SCALARS:
        return builtins.abs(a)
    xp, a = promote(a)
    return in_double(lambda xp, z: xp.hypot(z.real, z.imag), a) if a.dtype.kind == "c" else xp.abs(a)


def sign(a: Any, b: Any) -> Any:
    if type(a) in _INTEGERS and type(b) in _INTEGERS:
        return builtins.abs(a) if b >= 0 else -builtins.abs(a)
    if type(b) is np.float64 and isinstance(a, float):
        return np.float64(math.copysign(a, b))
    xp, a, b = promote(a, b)
    return plain(xp.where(b < 0, -xp.abs(a), xp.abs(a))) if a.dtype.kind == "i" else xp.copysign(a, b)


def dim(x: Any, y: Any) -> Any:
    xp, x, y = promote(x, y)
    return plain(xp.where(x <= y, 0, x - y))


def cmplx(x: Any, y: Any, dtype: Any) -> Any:
    result = np.empty(np.broadcast_shapes(np.shape(x), np.shape(y)), dtype)
    result.real, result.imag = x, y  # x + 1j * y would turn an infinity into NaN
    return plain(result)


def cmul(a: Any, b: Any, join: Function = cmplx) -> Any:
    """A complex product. NumPy and XLA fuse its steps, after which `z * conjg(z)` is not real."""
    _, a, b = promote(a, b)
    return join(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real, a.dtype)


def cdiv(a: Any, b: Any, join: Function = cmplx) -> Any:
    """A complex quotient by Smith's rule, step for step as in gfortran. NumPy multiplies by a reciprocal."""
    xp, a, b = promote(a, b)
    steep = xp.abs(b.real) < xp.abs(b.imag)
    small, large = xp.where(steep, b.real, b.imag), xp.where(steep, b.imag, b.real)
    ratio = small / large
    first, second, divisor = a.real * ratio, a.imag * ratio, small * ratio + large
    real, imag = xp.where(steep, first + a.imag, second + a.real), xp.where(steep, second - a.real, a.imag - first)
    return join(real / divisor, imag / divisor, a.dtype)


# ---------------------------------------------------------------- rounding


def anint(a: Any) -> Any:
    """Halves go away from zero. Adding 0.5 to `a` would round 0.49999999999999994 up."""
    xp, a = promote(a)
    whole = xp.trunc(a)
    away = (xp.abs(a) >= xp.abs(whole) + 0.5) & (a != whole)
    return plain(xp.where(away, whole + xp.sign(a), whole))


def nint(a: Any, dtype: Any = np.int32) -> Any:
    if type(a) in _REALS and -1e9 < a < 1e9:
        whole = int(a)
        return to_integer(whole + int(2 * (float(a) - whole)), dtype)
    return to_integer(anint(a), dtype)


def floor(a: Any, dtype: Any = np.int32) -> Any:
    return to_integer(math.floor(a) if type(a) in _REALS and -1e9 < a < 1e9 else namespace(a).floor(a), dtype)


def ceiling(a: Any, dtype: Any = np.int32) -> Any:
    return to_integer(math.ceil(a) if type(a) in _REALS and -1e9 < a < 1e9 else namespace(a).ceil(a), dtype)


# ---------------------------------------------------------------- the parts of a real


def exponent(x: Any) -> Any:
    xp, x = promote(x)
    return to_integer(xp.where(xp.isfinite(x), xp.frexp(x)[1], 2**31 - 1), np.int32)


def fraction(x: Any) -> Any:
    xp, x = promote(x)
    return plain(xp.where(xp.isfinite(x), scale(x, -exponent(x)), np.nan))


def scale(x: Any, i: Any) -> Any:
    """`x * 2**i`, exactly."""
    xp = namespace(x, i)
    if xp is np:
        return np.ldexp(x, i)
    # JAX's ldexp goes through a power function. Three factors made from bits reach from one end to the other.
    _, x = promote(x)
    info, bits = np.finfo(x.dtype), np.dtype(f"i{x.dtype.itemsize}")
    for _ in range(3):
        step = xp.clip(xp.asarray(i).astype(bits), info.minexp, info.maxexp - 1)
        factor = ((step + info.maxexp - 1) << info.nmant).view(x.dtype)
        x, i = xp.where(step == 0, x, x * factor), i - step
    return x


def set_exponent(x: Any, i: Any) -> Any:
    return scale(fraction(x), i)


def spacing(x: Any) -> Any:
    xp, x = promote(x)
    info = np.finfo(x.dtype)
    place = xp.where(x == 0, info.minexp, xp.maximum(exponent(x) - info.nmant - 1, info.minexp))
    return plain(xp.where(xp.isfinite(x), scale(xp.ones_like(x), place), np.nan))


def rrspacing(x: Any) -> Any:
    part = builtins.abs(fraction(x))
    return part * 2.0 ** (int(np.finfo(part.dtype).nmant) + 1)


def nearest(x: Any, s: Any) -> Any:
    xp, (_, x) = namespace(x, s), promote(x)
    return xp.nextafter(x, xp.where(xp.signbit(s), -np.inf, np.inf).astype(x.dtype))


def selected_int_kind(r: Any) -> Any:
    xp = namespace(r)
    return to_integer(xp.select([r <= most for most in (2, 4, 9, 18, 38)], [1, 2, 4, 8, 16], -1), np.int32)


def selected_real_kind(p: Any = None, r: Any = None, radix: Any = None) -> Any:
    xp = namespace(p, r, radix)
    p, r = 0 if p is None else p, 0 if r is None else r
    fits = [(p <= digits) & (r <= decades) for digits, decades in ((6, 37), (15, 307), (18, 4931), (33, 4931))]
    kind = xp.select(fits, [4, 8, 10, 16], -1 * (p > 33) - 2 * (r > 4931))
    return to_integer(kind if radix is None else xp.where(radix == 2, kind, -5), np.int32)
