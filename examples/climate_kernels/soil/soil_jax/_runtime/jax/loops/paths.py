"""The way that a sweep takes through an array."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.core import mapped_aval

from ..operations.values import per_device, select


def nth(positions: range, trip: Any) -> Any:
    moved = trip if positions.step == 1 else trip * positions.step
    return moved + positions.start if positions.start else moved


@dataclass(frozen=True)
class Path:
    """The position along one axis of an array at each trip."""

    positions: range
    axis: int = 0
    behind: int = 0

    def type(self, array: Any) -> Any:
        """The type of a slice."""
        return mapped_aval(array.shape[self.axis], self.axis, jax.typeof(array))

    def zeros(self, array: Any) -> Any:
        return per_device(jnp.zeros(self.type(array).shape, array.dtype))

    def shifted(self, trips: int) -> Path:
        """The path that is `trips` behind this one."""
        start, stop, step = self.positions.start, self.positions.stop, self.positions.step
        return Path(range(start - trips * step, stop - trips * step, step), self.axis)

    def backwards(self) -> Path:
        return Path(self.positions[::-1], self.axis)

    def load(self, array: Any, trip: Any) -> Any:
        size, position = array.shape[self.axis], nth(self.positions, trip)
        if not size:
            return self.zeros(array)
        if isinstance(position, int):
            return lax.index_in_dim(array, min(max(position, 0), size - 1), self.axis, keepdims=False)
        return lax.dynamic_index_in_dim(array, position, self.axis, keepdims=False, allow_negative_indices=False)

    def store(self, array: Any, trip: Any, value: Any) -> Any:
        if not array.size:
            return array
        position = nth(self.positions, trip)
        return lax.dynamic_update_index_in_dim(array, value, position, self.axis, allow_negative_indices=False)

    def stays_in(self, array: Any) -> bool:
        """Whether each trip has a slice of its own."""
        return all(0 <= self.positions[end] < array.shape[self.axis] for end in (0, -1))

    def if_inside(self, array: Any, trip: Any, value: Any, otherwise: Any) -> Any:
        if self.stays_in(array):
            return value
        position = nth(self.positions, trip)
        return select((position >= 0) & (position < array.shape[self.axis]), value, otherwise)


Route = tuple[Path, Any]
