"""New arrays, and parts of records, for loops whose trips run all at once."""

from __future__ import annotations

import builtins
from types import SimpleNamespace
from typing import Any

import numpy as np

from ..intrinsics.namespace import namespace, promote
from ..model.variables import Record, is_object_array, length_of, with_length

Parts = SimpleNamespace  # the components of an element or section of an array of records


def extents(shape: tuple[Any, ...]) -> tuple[int, ...]:
    return tuple(builtins.max(int(extent), 0) for extent in shape)


def zeros(shape: tuple[Any, ...], dtype: Any = np.float64) -> Any:
    """A negative extent is zero, as in Fortran."""
    return np.zeros(extents(shape), dtype)


def full(shape: tuple[Any, ...], value: Any, dtype: Any = np.float64) -> Any:
    return np.full(extents(shape), value, dtype)


def filled(shape: tuple[Any, ...], text: str) -> Any:
    return with_length(np.full(extents(shape), text, object), len(text))


def vector(items: list[Any], dtype: Any) -> Any:
    """An array constructor."""
    xp = namespace(*items)
    return xp.concatenate([np.zeros(0, dtype), *(xp.asarray(item, dtype).reshape(-1) for item in items)])


def broadcast_shape(value: Any, shape: tuple[Any, ...]) -> tuple[tuple[int, ...], list[int]]:
    """The full shape, and the places of the value's own axes in it."""
    old = iter(np.shape(value))
    places = [place for place, extent in enumerate(shape) if extent is None]
    return extents(tuple(next(old) if extent is None else extent for extent in shape)), places


def broadcast(value: Any, shape: tuple[Any, ...]) -> Any:
    """A copy for each point. `shape` has None for each axis that the value has already."""
    if value is None:
        return None
    value = promote(value)[1]
    shape, places = broadcast_shape(value, shape)
    result = np.empty(shape, value.dtype)
    result[...] = value.reshape([extent if place in places else 1 for place, extent in enumerate(shape)])
    return with_length(result, length_of(value) or 0) if is_object_array(value) else result


def conforming(value: Any, old: Any) -> Any:
    """For assignment to an allocatable array at only some points, which cannot change its shape."""
    if old is None or old.shape != value.shape:
        raise ValueError("an allocatable array would change its shape at some points and not at others")
    return value


def part(record: Any, name: str) -> Any:
    return None if record is None else getattr(record, name)


def set_part(record: Any, name: str, value: Any) -> None:
    if record is not None:
        setattr(record, name, value)


def take_parts(record: Record, new: Record) -> None:
    vars(record).update(vars(new))
