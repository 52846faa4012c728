"""Protection of values from the optimiser, and tests of masks that hold under vmap."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from .jax_operation import Flags, Operation, Values
from .jax_strong import quotient_tangent
from .jax_values import any_jax, broadcast, cast, is_traced, per_device

__all__ = ["any_active", "exact", "keep"]


def keep(value: Any) -> Any:
    """`value`, computed as written: XLA may not regroup it with the operations that use it."""
    return lax.optimization_barrier(value) if is_traced(value) else value  # type: ignore[no-untyped-call]


def any_active(mask: Any) -> Any:
    """Whether any point is active. Under vmap it asks all members at once, so a branch on it stays a branch."""
    if not is_traced(mask):
        return bool(np.any(mask))
    return _ANY_MEMBER(jnp.any(mask) if mask.ndim else mask)[0]


def per_member(flag: Any) -> Any:
    """For a loop that runs while the scalar `flag` holds: true, except in members of a vmap that have finished."""
    return _PER_MEMBER(flag)[0]


class _AnyMember(Operation):
    def compute(self, *args: Any) -> Values:
        return args

    types = compute

    def batch(self, args: Values, batched: Flags) -> tuple[Values, Flags]:
        return self(jnp.any(args[0])), (False,)


class _PerMember(Operation):
    def compute(self, *args: Any) -> Values:
        return [lax.full_like(args[0], True)]

    def types(self, *args: Any) -> Values:
        return args

    def batch(self, args: Values, batched: Flags) -> tuple[Values, Flags]:
        return args, batched


class exact:
    """`x / exact(c)` is correctly rounded. XLA would multiply by `1 / c`, or merge the division with another."""

    __array_ufunc__ = None

    def __init__(self, divisor: Any) -> None:
        self.divisor = divisor

    def __rtruediv__(self, dividend: Any) -> Any:
        if not any_jax(dividend, self.divisor):
            with np.errstate(all="ignore"):
                return np.true_divide(dividend, self.divisor)
        dtype = jnp.result_type(dividend, self.divisor, float)
        return _divide(cast(dividend, dtype), cast(self.divisor, dtype))


def _divide(dividend: Any, divisor: Any) -> Any:
    shape = np.broadcast_shapes(dividend.shape, divisor.shape)
    return _DIVISION(per_device(broadcast(dividend, shape)), per_device(broadcast(divisor, shape)))[0]


class _Division(Operation):
    """Of two arrays of one shape. The barriers hide that the divisor is a broadcast, and go before XLA fuses."""

    elementwise = True

    def compute(self, *args: Any) -> Values:
        return [keep(lax.div(keep(args[0]), keep(args[1])))]

    def types(self, *args: Any) -> Values:
        return args[:1]

    def jvp(self, args: Values, tangents: Values) -> tuple[Values, Values]:
        (quotient,) = self(*args)
        return [quotient], [quotient_tangent(quotient, args[1], tangents)]

    def batch(self, args: Values, batched: Flags) -> tuple[Values, Flags]:
        return [_divide(*args)], (True,)


_ANY_MEMBER, _PER_MEMBER, _DIVISION = _AnyMember(), _PerMember(), _Division()
