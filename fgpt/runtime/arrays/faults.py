"""Errors that the Fortran would not notice: a subscript out of range, or a value that was never set."""

import functools
import math
import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..model.stop import FortranStop
from .subscripts import as_tuple, positions, safe


def fail_if(condition: Any, message: str) -> None:
    """End the run if the condition holds at any point."""
    if condition is not False and np.any(condition):
        raise FortranStop(message)


def unset(dtype: Any) -> Any:
    """What stands for no value: NaN, or an integer that no model uses."""
    dtype = np.dtype(dtype)
    if dtype.kind == "i":
        return dtype.type(np.iinfo(dtype).min + 1)
    return dtype.type({"f": np.nan, "c": complex(np.nan, np.nan)}.get(dtype.kind, 0))


def no_value(mold: Any) -> Any:
    """For the elements of a real array that nothing has set: a NaN with bits of its own, unlike any in the data."""
    return np.uint32(0x7FC5_E7F6).view(np.float32).astype(mold.dtype)


def has_no_value(x: Any) -> Any:
    x = x if hasattr(x, "dtype") else np.float64(x)
    return x.view(f"u{x.dtype.itemsize}") == no_value(x).view(f"u{x.dtype.itemsize}")


def in_range(shape: tuple[int, ...], index: tuple[Any, ...]) -> Any:
    """Which elements of `safe(array)[index]` exist. True if that is known of all."""
    sections = [isinstance(item, slice) for item in index] + [True] * (len(shape) - len(index))
    tests = []
    for axis, (item, extent) in enumerate(zip(index, shape, strict=False)):
        if isinstance(item, slice):
            span = positions(item, extent)
            if not span or (0 <= span[0] < extent and 0 <= span[-1] < extent):
                continue
            item = np.array(span).reshape(-1, *[1] * sum(sections[axis + 1 :]))
        test = (item >= 0) & (item < extent)
        if not isinstance(test, bool | np.bool_ | np.ndarray) or not np.all(test):
            tests.append(test)
    return functools.reduce(operator.and_, tests) if tests else True


@dataclass(frozen=True)
class or_nan:
    """`or_nan(a)[index]` is `a[index]`, with NaN wherever a subscript is out of range."""

    array: Any

    def __getitem__(self, index: Any) -> Any:
        array, index = self.array, as_tuple(index)
        for item, extent in zip(index, array.shape, strict=False):
            if isinstance(item, slice | np.ndarray) or not 0 <= item < extent:
                break
        else:
            return array[index]
        found, inside = safe(array)[index], in_range(array.shape, index)
        return found if inside is True else np.where(inside, found, unset(array.dtype))[()]


def flat_offsets(shape: tuple[int, ...], index: tuple[Any, ...]) -> Any:
    """Where the elements of `safe(array)[index]` lie in the order of storage, whatever the subscripts."""
    total: Any = np.int32(0)
    for axis, item in enumerate((*index, *[slice(None)] * (len(shape) - len(index)))):
        if isinstance(item, slice):
            total, item = total[..., None], np.array(positions(item, shape[axis]), np.int32)
        if (stride := math.prod(shape[axis + 1 :])) > 1:  # an overflow must not lead back into the array
            far = max(2**27 // stride, shape[axis])
            item = (item if hasattr(item, "clip") else np.int64(item)).clip(-far, far) * np.int32(stride)
        total = total + item
    return total


@dataclass(frozen=True)
class run_on:
    """As `or_nan`, but a subscript that leaves its axis counts on into the next, as it does in gfortran."""

    array: Any

    def __getitem__(self, index: Any) -> Any:
        if in_range(self.array.shape, as_tuple(index)) is True:
            return safe(self.array)[index]
        return or_nan(self.array.reshape(-1))[flat_offsets(self.array.shape, as_tuple(index))]
