"""Roots, exponentials and trigonometry, for the kinds and points where NumPy's or JAX's own will not do."""

import math
from typing import Any

import numpy as np

from .namespace import Function, in_double, namespace


def _rounded(name: str) -> Function:
    host = getattr(np, name)

    def function(x: Any, *more: Any) -> Any:
        if not more and type(x) is np.float64:
            return host(x)
        if not more and type(x) is np.float32:
            return np.float32(host(float(x)))
        return in_double(lambda xp, *held: getattr(xp, name)(*held), x, *more)

    return function


exp, log, log10, hypot = map(_rounded, ("exp", "log", "log10", "hypot"))
sin, cos, tan, sinh, cosh, tanh = map(_rounded, ("sin", "cos", "tan", "sinh", "cosh", "tanh"))
asin, acos, atan, atan2 = map(_rounded, ("arcsin", "arccos", "arctan", "arctan2"))
asinh, acosh, atanh = map(_rounded, ("arcsinh", "arccosh", "arctanh"))
sqrt: Function = np.sqrt


def _turned_sine(degrees: Any, quarters: int) -> Any:
    """The sine of `degrees + 90 * quarters`, exact at right angles."""
    xp = namespace(degrees)
    degrees = xp.fmod(degrees, 360.0)
    turns = xp.round(degrees / 90.0)
    rest, turns = (degrees - 90.0 * turns) * (math.pi / 180), (turns + quarters) % 4
    value = xp.where(turns % 2 == 0, xp.sin(rest), xp.cos(rest))
    return xp.where(turns < 2, value, 0.0 - value)


def sind(x: Any) -> Any:
    return in_double(lambda _, x: _turned_sine(x, 0), x)


def cosd(x: Any) -> Any:
    return in_double(lambda _, x: _turned_sine(x, 1), x)


def tand(x: Any) -> Any:
    return in_double(lambda _, x: _turned_sine(x, 0) / _turned_sine(x, 1), x)


def in_degrees(inverse: Function) -> Function:
    return lambda *values: inverse(*values) * (180 / math.pi)


asind, acosd, atand, atan2d = map(in_degrees, (asin, acos, atan, atan2))
