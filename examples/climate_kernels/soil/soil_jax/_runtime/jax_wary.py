"""For code that came from NumPy, which works values out at all points and only later leaves some out.

A result that is not finite passes no derivative back, so that it cannot spoil the gradient of the others.
"""

from __future__ import annotations

import functools
import operator
from typing import Any

import jax.numpy as jnp
from jax import lax

from .jax_guard import exact, guard
from .jax_numeric import power
from .namespace import Function

__all__ = ["warily", "wary"]


def _guarded(usable: Any, *values: Any) -> list[Any]:
    usable = functools.reduce(operator.and_, map(jnp.isfinite, values), usable)
    return [guard(usable, value) for value in values]


def warily(function: Function, *values: Any) -> Any:
    return function(*_guarded(jnp.isfinite(function(*lax.stop_gradient(values))), *values))


class wary:
    """`wary(a) * b`, `wary(a) / b` and `wary(a) ** b` have the values of the plain operations."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __mul__(self, factor: Any) -> Any:
        return operator.mul(*_guarded(True, self.value, factor))

    def __truediv__(self, divisor: Any) -> Any:
        plain = divisor.divisor if isinstance(divisor, exact) else divisor
        dividend, plain = _guarded(plain != 0, self.value, plain)
        return dividend / (exact(plain) if isinstance(divisor, exact) else plain)

    def __pow__(self, exponent: Any) -> Any:
        return (
            warily(lambda base: power(base, exponent), self.value)
            if _is_fixed(exponent)
            else warily(power, self.value, exponent)
        )


def _is_fixed(exponent: Any) -> bool:
    return isinstance(exponent, int | float)
