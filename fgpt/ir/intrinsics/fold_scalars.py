"""Folding of elemental intrinsics. Each takes the kind of its first argument, then Python scalars."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import cmp_to_key
from typing import Any

import numpy as np

from fgpt.ir.intrinsics.values import INTEGER_RANGES, REAL_MODELS, NotConstant, narrow, order, quotient, wide, widen

Fold = Callable[..., Any]


def plain(function: Fold) -> Fold:
    """The same for every kind."""
    return lambda kind, *args: function(*args)


def rounded(name: str) -> Fold:
    """mpmath's function of that name, correctly rounded."""
    return lambda kind, *args: narrow(getattr(wide(), name)(*map(widen, args)), args[-1])


def bessel(name: str, fixed: int | None = None) -> Fold:
    return lambda kind, *args: narrow(getattr(wide(), name)(args[0] if fixed is None else fixed, args[-1]), args[-1])


def degrees_in(name: str) -> Fold:
    def fold(kind: int, x: float) -> Any:
        turns = wide().mpf(x) / 180
        sine, cosine = wide().sinpi(turns), wide().cospi(turns)
        return float(sine if name == "sind" else cosine if name == "cosd" else sine / cosine)

    return fold


def degrees_out(name: str) -> Fold:
    return lambda kind, *args: narrow(wide().degrees(getattr(wide(), name)(*map(widen, args))), args[0])


def absolute(kind: int, a: Any) -> Any:
    return float(abs(widen(a))) if isinstance(a, complex) else abs(a)


def log_gamma(kind: int, x: float) -> float:
    return float(wide().loggamma(x).real)


def erfc_scaled(kind: int, x: float) -> float:
    return float(wide().exp(widen(x) ** 2) * wide().erfc(x))


def nint(kind: int, a: float) -> int:
    whole = int(abs(Fraction(a)) + Fraction(1, 2))
    return -whole if a < 0 else whole


def mod(kind: int, a: Any, p: Any) -> Any:
    return a - p * quotient(a, p) if isinstance(a, int) else math.fmod(a, p)


def sign(kind: int, a: Any, b: Any) -> Any:
    return math.copysign(a, b) if isinstance(a, float) else -abs(a) if b < 0 else abs(a)


def extreme(choose: Fold) -> Fold:
    def fold(kind: int, *args: Any) -> Any:
        if isinstance(args[0], str):
            return choose(args, key=cmp_to_key(order)).ljust(max(map(len, args)))
        return choose([x for x in args if not math.isnan(x)] or args)

    return fold


def spacing(kind: int, x: float) -> float:
    model = REAL_MODELS[kind]
    power = math.frexp(x)[1] - model.digits if x else -math.inf
    return 2.0 ** max(power, model.min_exponent - 1)


def nearest(kind: int, x: float, s: float) -> Any:
    held = np.dtype(f"f{kind}").type
    return np.nextafter(held(x), held(math.copysign(math.inf, s)))


def unsigned(kind: int, i: int) -> int:
    return i & ((1 << 8 * kind) - 1)


def ishft(kind: int, i: int, shift: int) -> int:
    if abs(shift) > 8 * kind:
        raise NotConstant
    return i << shift if shift >= 0 else unsigned(kind, i) >> -shift


def ishftc(kind: int, i: int, shift: int, size: int | None) -> int:
    size = min(size or 64, 8 * kind)
    low, shift = i % (1 << size), shift % size
    return i - low + (low << shift | low >> (size - shift)) % (1 << size)


def dshiftl(kind: int, i: int, j: int, shift: int) -> int:
    return ishft(kind, i, shift) | ishft(kind, j, shift - 8 * kind)


def search(wanted: bool) -> Fold:
    """SCAN, or VERIFY."""

    def fold(kind: int, string: str, set: str, back: bool | None) -> int:
        places = [k for k, letter in enumerate(string, 1) if (letter in set) == wanted] or [0]
        return places[-1 if back else 0]

    return fold


def selected_int_kind(kind: int, r: int) -> int:
    return next((found for found, digits in INTEGER_RANGES.items() if digits >= r), -1)


def selected_real_kind(kind: int, p: int | None, r: int | None, radix: int | None) -> int:
    precise = [found for found, model in REAL_MODELS.items() if model.precision >= (p or 0)]
    ranged = [found for found, model in REAL_MODELS.items() if model.range >= (r or 0)]
    if radix not in (None, 2):
        return -5
    return max(precise[0], ranged[0]) if precise and ranged else -(not precise) - 2 * (not ranged)
