"""Tests of masks that hold under vmap."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from .lists import Flags, Values
from .operation import Operation
from .values import is_traced


def any_active(mask: Any, saves_little: bool = False) -> Any:
    """Whether any point is active. Under vmap it asks all members at once, so a branch on it stays a branch.

    If the answer `saves_little`, a device for which the test is costly may say yes.
    """
    if not is_traced(mask):
        return bool(np.any(mask))
    return _ANY_MEMBER[saves_little](mask)[0]


def per_member(flag: Any) -> Any:
    """For a loop that runs while the scalar `flag` holds: true, except in members of a vmap that have finished."""
    return _PER_MEMBER(flag)[0]


class AnyMember(Operation):
    def __init__(self, saves_little: bool) -> None:
        self.saves_little = saves_little

    def compute(self, *args: Any) -> Values:
        return [jnp.any(args[0])]

    def types(self, *args: Any) -> Values:
        return [args[0].update(shape=(), sharding=args[0].sharding.update(spec=()))]

    def batch(self, args: Values, batched: Flags) -> tuple[Values, Flags]:
        return self(*args), (False,)


class _PerMember(Operation):
    def compute(self, *args: Any) -> Values:
        return [lax.full_like(args[0], True)]

    def types(self, *args: Any) -> Values:
        return args

    def batch(self, args: Values, batched: Flags) -> tuple[Values, Flags]:
        return args, batched


_ANY_MEMBER, _PER_MEMBER = (AnyMember(False), AnyMember(True)), _PerMember()
