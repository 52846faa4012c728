"""Spells out as loops the operations that no kernel can hold, so that they need not end one."""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any

import numpy as np
from jax import lax

from ..operations.lists import Values
from ..operations.values import counted, per_device
from .widths import SHARED

_LIBRARY = 2**12  # from this many reals on, XLA gives a reduction to a library that a kernel cannot call
_ROW = 32  # the least elements that a sum adds at a time
_FLAT = lax.ScatterDimensionNumbers((), (0,), (0,))
_SCATTERS: dict[str, Callable[[Any, Any], Any]] = {"scatter": lambda _, new: new, "scatter-add": lax.add}


def is_library_call(eqn: Any) -> bool:
    kind = eqn.invars[0].aval if eqn.primitive.name.startswith("reduce_") else None
    return bool(kind and kind.dtype.kind in "fc" and kind.size >= _LIBRARY)


def as_loop(eqn: Any) -> Callable[..., Any] | None:
    """A function with the equation's result, if it needs one and has one."""
    name, params = eqn.primitive.name, eqn.params
    if name in _SCATTERS and params["dimension_numbers"] == _FLAT and params["mode"].name != "CLIP":
        is_plain = eqn.invars[0].aval.ndim == 1 and all(atom.aval.size for atom in eqn.invars)
        return partial(_scatter, _SCATTERS[name]) if is_plain else None
    if name == "reduce_sum" and is_library_call(eqn) and len(params["axes"]) == 1:
        (axis,), kind = params["axes"], eqn.invars[0].aval
        return partial(_sum, axis) if kind.size < SHARED and prod(kind.shape[axis + 1 :]) >= _ROW else None
    return None


def _one(whole: Any, place: Any) -> Any:
    return lax.dynamic_slice(whole, [place], [1], allow_negative_indices=False)


def _scatter(combine: Callable[[Any, Any], Any], array: Any, *given: Any) -> Any:
    """In the order of the offsets. Those outside the array are dropped."""
    offsets, values = (lax.reshape(each, [each.size]) for each in given)

    def step(place: Any, array: Any) -> Any:
        offset = lax.convert_element_type(_one(offsets, place)[0], np.int64)
        old = _one(array, offset)
        new = lax.select((offset >= 0) & (offset < array.size), combine(old, _one(values, place)), old)
        return lax.dynamic_update_slice(array, new, [offset], allow_negative_indices=False)

    return counted(values.size, step, per_device(array))


def _sum(axis: int, array: Any) -> Any:
    def step(place: Any, total: Any) -> Any:
        return lax.add(total, lax.dynamic_index_in_dim(array, place, axis, False, allow_negative_indices=False))

    shape: Values = array.shape[:axis] + array.shape[axis + 1 :]
    return counted(array.shape[axis], step, per_device(lax.full(shape, 0, array.dtype)))
