"""Reductions and locations. `axis` is NumPy's, and `mask` broadcasts against the array."""

import math
from typing import Any

import numpy as np

from .namespace import Function, namespace, plain, promote

Axis = int | tuple[int, ...] | None
_WIDE = 128  # sums at once, from which a step of Python for each term is the quicker way


def masked(a: Any, mask: Any, neutral: Any) -> tuple[Any, Any]:
    """The namespace, and the array with `neutral` where the mask is false."""
    xp, (_, a) = namespace(a, mask), promote(a)
    return xp, a if mask is None else xp.where(mask, a, np.asarray(neutral, a.dtype))


def lines(a: Any, axis: Axis) -> Any:
    """The array with the reduced axes merged into a last one, in Fortran's order of elements."""
    reduced = range(a.ndim) if axis is None else sorted(k % a.ndim for k in np.atleast_1d(axis).tolist())
    kept = [k for k in range(a.ndim) if k not in reduced]
    size = math.prod(a.shape[k] for k in reduced)
    return a.transpose(*kept, *reduced).reshape(*(a.shape[k] for k in kept), size)


def terms(a: Any, axis: Axis, mask: Any, start: Any) -> tuple[Any, int]:
    """The terms of a sum of reals, and the one axis along which they stand in Fortran's order."""
    nothing = -0.0 if a.dtype.kind == "f" else complex(-0.0, -0.0)  # adding 0.0 could change the sign of a zero
    xp, a = masked(a, mask, nothing)
    if not isinstance(axis, int):
        rows = lines(a, axis)
        return rows, rows.ndim - 1
    if own := np.shape(start):  # it may vary along axes that the terms lack
        own = (1,) * (a.ndim - 1 - len(own)) + own
        a = xp.broadcast_to(a, np.broadcast_shapes(a.shape, (*own[:axis], 1, *own[axis:])))
    return a, axis % a.ndim


def sum(a: Any, axis: Axis = None, mask: Any = None, start: Any = 0) -> Any:
    """The terms are added to `start` one by one, since the order shows where they cancel. NumPy would pair them."""
    _, a = promote(a)
    if a.dtype.kind not in "fc":
        return _integer_sum(a, axis, mask)
    a, axis = terms(a, axis, mask, start)
    rows = np.moveaxis(a, axis, 0) if axis else a
    total = np.full(rows.shape[1:], start, a.dtype)
    if total.size < _WIDE:
        return plain(np.add.accumulate(np.concatenate([total[None], rows]))[-1])
    for row in rows:
        total += row
    return total


def _reducing(name: str, neutral: int) -> Function:
    def reduce(a: Any, axis: Axis = None, mask: Any = None) -> Any:
        xp, a = masked(a, mask, neutral)
        return getattr(xp, name).reduce(a, axis=axis, dtype=a.dtype)

    return reduce


_integer_sum, _any_product = _reducing("add", 0), _reducing("multiply", 1)


def length(xp: Any, rows: Any) -> Any:
    """The Euclidean length of each row, scaled so that its squares neither overflow nor vanish."""
    largest = xp.max(xp.abs(rows), axis=-1, initial=0.0)
    unit = xp.where(xp.isfinite(largest) & ((largest > 1e100) | (largest < 1e-100)) & (largest > 0), largest, 1.0)
    return unit * xp.sqrt(xp.sum(xp.square(rows / unit[..., None]), axis=-1))
