"""Products and quotients of derivatives, in which zero times anything is zero, even an infinity or NaN.

Enzyme calls this a strong zero. A point whose value is not used has a zero cotangent, so nothing that was computed
there can spoil a gradient. A NaN that is used still gives NaN.
"""

import functools
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from ..operations.lists import Flags, Values, with_axis
from ..operations.operation import Operation
from ..operations.values import broadcast, cast, per_device


def scaled(tangent: Any, slope: Any) -> Any:
    """`tangent * slope`. Here and below, a tangent of None is zero."""
    return _applied(_PRODUCT, tangent, slope)


def divided(tangent: Any, divisor: Any) -> Any:
    return _applied(_QUOTIENT, tangent, divisor)


def added(*tangents: Any) -> Any:
    given = [tangent for tangent in tangents if tangent is not None]
    return functools.reduce(lax.add, given) if given else None


def product_tangent(factors: Values, tangents: Values) -> Any:
    return added(scaled(tangents[0], factors[1]), scaled(tangents[1], factors[0]))


def quotient_tangent(quotient: Any, divisor: Any, tangents: Values) -> Any:
    """`(da - (a/b) * db) / b`. JAX's own rule squares the divisor, which overflows or vanishes much too early."""
    above, below = tangents[0], _applied(_SHARE, tangents[1], quotient)
    if below is not None:
        above = lax.neg(below) if above is None else lax.sub(broadcast(above, below.shape), below)
    return divided(above, divisor)


def _applied(operation: Operation, tangent: Any, other: Any) -> Any:
    if tangent is None:
        return None
    shape, dtype = np.broadcast_shapes(np.shape(tangent), np.shape(other)), jnp.result_type(tangent, other)
    pair = (x if getattr(x, "dtype", None) == dtype else cast(x, dtype) for x in (tangent, other))
    return operation(*(per_device(broadcast(x, shape)) for x in pair))[0]


def _is_zero(value: Any) -> Any:
    return lax.eq(value, np.zeros((), value.dtype))


def _unless(zero: Any, value: Any) -> Values:
    return [lax.select(zero, lax.full_like(value, 0), value)]


class _Strong(Operation):
    """Of two arrays of one shape. Each `compute` is a plain function, so that JAX traces it once for a shape."""

    elementwise = True

    def types(self, *args: Any) -> Values:
        return [args[0].update(weak_type=False)]

    def batch(self, args: Values, batched: Flags) -> tuple[Values, Flags]:
        return self(*with_axis(args, batched)), (True,)


class _Product(_Strong):
    @staticmethod
    def compute(*args: Any) -> Values:
        return _unless(lax.bitwise_or(*map(_is_zero, args)), lax.mul(*args))

    def jvp(self, args: Values, tangents: Values) -> tuple[Values, Values]:
        return self(*args), [product_tangent(args, tangents)]

    def transpose(self, cotangents: Values, args: Values) -> Values:
        return [scaled(cotangents[0], args[args[0] is None])] * 2


class _Share(_Product):
    """The tangent of a divisor, times the quotient.

    Just before EXP overflows, its tangent does. A quotient that has all but vanished there is flat, as it is in
    reverse mode, where `quotient / divisor` underflows.
    """

    @staticmethod
    def compute(*args: Any) -> Values:
        tangent, quotient = args
        vanished = jnp.isinf(tangent) & (abs(quotient) < np.sqrt(jnp.finfo(quotient.dtype).tiny))  # type: ignore[no-untyped-call]
        return _unless(vanished, *_Product.compute(*args))

    def jvp(self, args: Values, tangents: Values) -> tuple[Values, Values]:
        return self(*args), [added(_applied(self, tangents[0], args[1]), scaled(tangents[1], args[0]))]


class _Quotient(_Strong):
    @staticmethod
    def compute(*args: Any) -> Values:
        return _unless(_is_zero(args[0]), lax.div(*args))

    def jvp(self, args: Values, tangents: Values) -> tuple[Values, Values]:
        (quotient,) = self(*args)
        return [quotient], [quotient_tangent(quotient, args[1], tangents)]

    def transpose(self, cotangents: Values, args: Values) -> Values:
        return [divided(cotangents[0], args[1]), None]


_PRODUCT, _SHARE, _QUOTIENT = _Product(), _Share(), _Quotient()
