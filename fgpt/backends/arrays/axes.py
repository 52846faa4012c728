"""Along which axes a value varies, and whether JAX traces it.

An array expression has its own axes, Fortran's in reverse. A loop that runs all its trips at once adds a *lane* axis
to whatever depends on its counter. A value's axes are always sorted, and each has its full length.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from itertools import chain
from typing import NamedTuple

Axis = tuple[int, int, int]  # sorts lanes that lead (first item below 0), own axes (0), then lanes that trail
Axes = tuple[Axis, ...]


def own(dimension: int) -> Axis:
    return (0, -dimension, 0)


@cache
def own_axes(rank: int) -> Axes:
    return tuple(own(dimension) for dimension in reversed(range(rank)))


def union(*groups: Iterable[Axis]) -> Axes:
    return tuple(sorted({*chain(*groups)}))


def lanes_of(axes: Iterable[Axis]) -> Axes:
    return tuple(axis for axis in axes if axis[0])


def without(axes: Iterable[Axis], dropped: Iterable[Axis]) -> Axes:
    return tuple(axis for axis in axes if axis not in dropped)


def show(axes: Iterable[Axis]) -> str:
    """For dumps. A lane is numbered by how deeply its loop is nested, or by its place among the caller's."""
    names = (f"dim{1 - b}" if not a else f"point{b + 1}" if abs(a) == 2 else f"lane{1 - c}" for a, b, c in axes)
    return ", ".join(names)


class Facts(NamedTuple):
    """What is known of a value, or of a variable at one place in the program."""

    lanes: Axes = ()
    traced: bool = False  # it may be a JAX tracer
    unset: bool = False  # an allocatable that may not be allocated
    padded: bool = False  # its last extent is not fixed, and the array that holds it is longer
    ragged: bool = False  # a string whose length is not fixed

    @property
    def fixed(self) -> bool:
        """Whether it is one known value, so that Python can branch on it or take a shape from it."""
        return not self.traced and not self.lanes

    def __or__(self, other: Facts | None) -> Facts:
        """Of a value that is computed from both."""
        return self if other is None or other is FIXED else _of_both(self, other)

    def join(self, other: Facts | None) -> Facts:
        """Of a variable where two paths meet."""
        if other is None or other == self:
            return self
        flags = (self.traced or other.traced, self.unset or other.unset, self.padded or other.padded)
        return Facts(union(self.lanes, other.lanes), *flags, ragged=self.ragged or other.ragged)

    def __str__(self) -> str:
        flags = [name for name in ("traced", "unset", "padded", "ragged") if getattr(self, name)]
        return ", ".join(filter(None, [show(self.lanes), *flags])) or "fixed"


@cache
def _of_both(first: Facts, second: Facts) -> Facts:
    return Facts(union(first.lanes, second.lanes), first.traced or second.traced)


FIXED, TRACED = Facts(), Facts(traced=True)
