"""Tests of masks that hold under vmap."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from .lists import Flags, Values
from .operation import Operation
from .values import is_traced


def any_active(mask: Any) -> Any:
    """Whether any point is active. Under vmap it asks all members at once, so a branch on it stays a branch."""
    if not is_traced(mask):
        return bool(np.any(mask))
    return _ANY_MEMBER(jnp.any(mask) if mask.ndim else mask)[0]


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


_ANY_MEMBER, _PER_MEMBER = _AnyMember(), _PerMember()
