"""Constant values: how each type holds them, and gfortran's arithmetic on them.

A value is a NumPy scalar or array of Fortran's shape. Strings are `str`, records are dicts, and arrays of either
have dtype object. gfortran folds with MPFR, so every operation here is rounded correctly, once.
"""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from fgpt.ir.nodes import Base, Type


class NotConstant(Exception):
    """The expression has no value at compile time."""


@dataclass(frozen=True)
class RealModel:
    digits: int
    min_exponent: int
    max_exponent: int
    precision: int
    range: int


REAL_MODELS = {
    4: RealModel(24, -125, 128, 6, 37),
    8: RealModel(53, -1021, 1024, 15, 307),
    10: RealModel(64, -16381, 16384, 18, 4931),
    16: RealModel(113, -16381, 16384, 33, 4931),
}
INTEGER_RANGES = {1: 2, 2: 4, 4: 9, 8: 18, 16: 38}

_DTYPES: dict[tuple[Base, int], Any] = {
    **{(Base.INTEGER, kind): np.dtype(f"i{kind}") for kind in (1, 2, 4, 8)},
    **{(Base.LOGICAL, kind): np.dtype(bool) for kind in (1, 2, 4, 8)},
    **{(Base.REAL, kind): np.dtype(f"f{kind}") for kind in (4, 8)},
    **{(Base.COMPLEX, kind): np.dtype(f"c{2 * kind}") for kind in (4, 8)},
}


def has_dtype(type: Type) -> bool:
    return type.base in (Base.CHARACTER, Base.DERIVED) or (type.base, type.kind) in _DTYPES


def dtype(type: Type) -> Any:
    if not has_dtype(type):
        raise NotConstant
    return _DTYPES.get((type.base, type.kind), np.dtype(object))


def array(value: Any) -> Any:
    return np.asarray(value, dtype=object if isinstance(value, str | dict) else None)


def store(value: Any, type: Type) -> Any:
    """The value as `type` holds it, converted as assignment does. Integers wrap."""
    target, held = dtype(type), array(value)
    if target.kind in "if" and held.dtype.kind == "c":
        held = held.real
    if target.kind == "i" and held.dtype.kind in "fO":
        half = 1 << (8 * type.kind - 1)
        held = np.array([(int(x) + half) % (2 * half) - half for x in held.flat], target).reshape(held.shape)
    return held.astype(target, copy=False)[()]


def each(function: Callable[..., Any], *operands: Any) -> Any:
    """Apply a function of Python scalars to every element."""
    held = [np.asarray(None) if x is None else array(x).astype(object) for x in operands]
    out = np.empty(np.broadcast_shapes(*(x.shape for x in held)), dtype=object)
    return np.frompyfunc(function, len(held), 1)(*held, out=out)


@cache
def wide() -> Any:
    """An mpmath context with digits to spare. Imported late, since most programs never need it."""
    import mpmath

    context = mpmath.mp.clone()
    context.prec = 160
    return context


def widen(x: float | complex) -> Any:
    """`x` in mpmath, which has no signed zero: a number that rounds back to it picks the side of a branch cut."""
    if isinstance(x, complex):
        return wide().mpc(widen(x.real), widen(x.imag))
    return wide().mpf(x) if x else wide().ldexp(math.copysign(1.0, x), -4000)


def narrow(result: Any, like: float | complex) -> float | complex:
    if isinstance(like, complex):
        return complex(result)
    if result.imag:
        raise NotConstant
    return float(result.real)


def quotient(a: int, b: int) -> int:
    return -(-a // b) if (a < 0) != (b < 0) else a // b


def _integer_power(base: int, exponent: int) -> int:
    return pow(base, exponent, 1 << 64) if exponent >= 0 else quotient(1, base) ** (2 + exponent % 2)


def order(a: str, b: str) -> int:
    width = max(len(a), len(b))
    a, b = a.ljust(width), b.ljust(width)
    return (a > b) - (a < b)


_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "**": operator.pow,
    "==": operator.eq,
    "/=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "and": operator.and_,
    "or": operator.or_,
    "eqv": operator.eq,
    "neqv": operator.ne,
    "//": operator.add,
}


def operate(op: str, a: Any, b: Any, base: Base) -> Any:
    """A binary operator whose left operand has type `base`. The result is yet to be stored."""
    apply = _OPERATORS[op]
    if base is Base.CHARACTER:
        return each(apply if op == "//" else lambda x, y: apply(order(x, y), 0), a, b)
    if base is Base.INTEGER and op in ("/", "**"):
        return each(quotient if op == "/" else _integer_power, a, b)
    if op == "**" or (base is Base.COMPLEX and op in ("*", "/")):
        exact = wide().convert
        return each(lambda x, y: narrow(apply(exact(x), exact(y)), x), a, b)
    return apply(a, b)
