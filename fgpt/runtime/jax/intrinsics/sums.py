"""Sums that take their terms in Fortran's order."""

from functools import cache
from typing import Any

import numpy as np
from jax import lax

from ..operations.cells import SHORT
from ..operations.lists import Flags, Values, with_axis
from ..operations.operation import Function, Operation
from ..operations.values import broadcast, counted, per_device

_GROUP = 16  # the terms of each trip of a loop. Twice as many need none.


def ordered_sum(start: Any, terms: Any, axis: int) -> Any:
    shape = (*terms.shape[:axis], *terms.shape[axis + 1 :])
    return _sum(axis, terms.shape[axis])(per_device(broadcast(start, shape)), per_device(terms))[0]


class OrderedSum(Operation):
    """From a start and the terms along one axis. Its derivative is an ordinary sum."""

    sums = True

    def __init__(self, axis: int, count: int) -> None:
        self.axis, self.count = axis, count

    def types(self, *args: Any) -> Values:
        return [args[0].update(weak_type=False)]

    @property
    def unrolled(self) -> Function | None:
        return self.compute if self.count <= SHORT else None

    @property
    def size(self) -> float:
        return self.count if self.count <= 2 * _GROUP else np.inf

    def compute(self, *args: Any) -> Values:
        return [self.in_groups(_GROUP, *args)]

    def _added(self, total: Any, terms: Any, first: int = 0) -> Any:
        for place in range(first, terms.shape[self.axis]):
            total = lax.add(total, lax.index_in_dim(terms, place, self.axis, keepdims=False))
        return total

    def in_groups(self, size: int, total: Any, terms: Any) -> Any:
        if self.count <= 2 * size:
            return self._added(total, terms)

        def step(number: Any, total: Any) -> Any:
            group = lax.dynamic_slice_in_dim(terms, number * size, size, self.axis, allow_negative_indices=False)
            return self._added(total, group)

        groups = self.count // size
        return self._added(counted(groups, step, total), terms, groups * size)

    def jvp(self, args: Values, tangents: Values) -> tuple[Values, Values]:
        start, terms = tangents
        total = None if terms is None else lax.reduce_sum(terms, [self.axis])
        return self(*args), [start if total is None else total if start is None else start + total]

    def batch(self, args: Values, batched: Flags) -> tuple[Values, Flags]:
        return _sum(self.axis + 1, self.count)(*with_axis(args, batched)), (True,)


_sum = cache(OrderedSum)
