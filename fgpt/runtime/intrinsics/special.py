"""Error, gamma and Bessel functions, from Python's and the system's mathematics libraries."""

import ctypes
import functools
import math
from typing import Any

import numpy as np

from .namespace import Function, each, in_double, namespace

_MAX_ORDER = 100_000  # the C library takes a step for each order, and a masked point may hold any number


def _elemental(function: Function) -> Function:
    def apply(x: Any) -> Any:
        if type(x) is np.float64:
            return np.float64(function(x))
        return in_double(lambda _, x: each(function, np.float64, x), x)

    return apply


def _gamma(x: float) -> float:
    try:
        return math.gamma(x)
    except (OverflowError, ValueError):
        return math.nan if x <= -1 else math.copysign(math.inf, x)


def _log_gamma(x: float) -> float:
    try:
        return math.lgamma(x)
    except (OverflowError, ValueError):
        return math.inf


erf, erfc, gamma, log_gamma = map(_elemental, (math.erf, math.erfc, _gamma, _log_gamma))


def scaled(complement: Function, x: Any) -> Any:
    """`exp(x**2) * complement(x)`. A continued fraction takes over before the factors lose accuracy."""
    xp = namespace(x)
    near, far = xp.where(x < 5, x, 0.0), xp.where(x < 5, 5.0, x)
    fraction = far
    for term in range(20, 0, -1):
        fraction = far + 0.5 * term / fraction
    return xp.where(x < 5, xp.exp(near * near) * complement(near), 1 / math.sqrt(math.pi) / fraction)


def erfc_scaled(x: Any) -> Any:
    return in_double(lambda _, x: scaled(erfc, x), x)


@functools.cache
def _from_c(name: str) -> Function:
    function = getattr(ctypes.CDLL(None), name)
    function.argtypes, function.restype = (ctypes.c_int, ctypes.c_double), ctypes.c_double
    return lambda order, x: function(order, x) if abs(order) <= _MAX_ORDER else math.nan


def bessel(name: str, n: Any, x: Any) -> Any:
    """The C library's `jn` or `yn`, which gfortran calls too."""
    return in_double(lambda _, x: each(_from_c(name), np.float64, n, x), x)


bessel_jn, bessel_yn = functools.partial(bessel, "jn"), functools.partial(bessel, "yn")
bessel_j0, bessel_j1 = functools.partial(bessel_jn, 0), functools.partial(bessel_jn, 1)
bessel_y0, bessel_y1 = functools.partial(bessel_yn, 0), functools.partial(bessel_yn, 1)
