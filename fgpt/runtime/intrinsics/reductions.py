"""Reductions and locations. `axis` is NumPy's, and `mask` broadcasts against the array."""

import builtins
import math
from typing import Any

import numpy as np

from .casts import to_integer
from .namespace import Function, in_double, namespace, plain, promote
from .numeric import cmul
from .strings import compare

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
iall, iany, iparity = _reducing("bitwise_and", -1), _reducing("bitwise_or", 0), _reducing("bitwise_xor", 0)


def product(a: Any, axis: Axis = None, mask: Any = None) -> Any:
    xp, a = masked(a, mask, 1)
    if xp is np and a.dtype.kind in "fc" and a.size:
        return plain(np.multiply.accumulate(lines(a, axis), -1)[..., -1])
    return _any_product(a, axis)


def all(a: Any, axis: Axis = None, mask: Any = None) -> Any:
    return masked(a, mask, True)[1].all(axis)


def any(a: Any, axis: Axis = None, mask: Any = None) -> Any:
    return masked(a, mask, False)[1].any(axis)


def count(a: Any, axis: Axis = None, mask: Any = None, dtype: Any = np.int32) -> Any:
    return to_integer(masked(a, mask, False)[1].sum(axis, dtype=dtype), dtype)


def parity(a: Any, axis: Axis = None, mask: Any = None) -> Any:
    return count(a, axis, mask) % 2 == 1


def dot_product(a: Any, b: Any, total: Function = sum, times: Function = cmul) -> Any:
    return any(a & b) if a.dtype == bool else total(times(a.conj(), b) if a.dtype.kind == "c" else a * b)


def length(xp: Any, rows: Any) -> Any:
    """The Euclidean length of each row, scaled so that its squares neither overflow nor vanish."""
    largest = xp.max(xp.abs(rows), axis=-1, initial=0.0)
    unit = xp.where(xp.isfinite(largest) & ((largest > 1e100) | (largest < 1e-100)) & (largest > 0), largest, 1.0)
    return unit * xp.sqrt(xp.sum(xp.square(rows / unit[..., None]), axis=-1))


def norm2(a: Any, axis: Axis = None, mask: Any = None) -> Any:
    return in_double(length, lines(masked(a, mask, 0)[1], axis))


# ---------------------------------------------------------------- extremes


def _limit(dtype: Any, side: int) -> Any:
    """What no elements give: -HUGE for a maximum, or one less for integers."""
    info = np.iinfo(dtype) if dtype.kind == "i" else np.finfo(dtype)
    return dtype.type(info.min if side > 0 else info.max)


def _ranks(strings: Any) -> tuple[Any, Any]:
    distinct, ranks = np.unique(strings, return_inverse=True)
    return distinct, ranks.reshape(strings.shape)


def extreme(a: Any, axis: Axis, mask: Any, side: int) -> Any:
    """The largest for side 1, the smallest for -1. NaN is passed over, unless there is nothing else."""
    xp, (_, a) = namespace(a, mask), promote(a)
    if a.dtype == object:
        distinct, ranks = _ranks(a)
        nothing = ("\0" if side > 0 else "\xff") * len(next(a.flat, ""))
        return np.append(distinct, np.array(nothing, object))[extreme(ranks, axis, mask, side).clip(-1, len(distinct))]
    limit, best = _limit(a.dtype, side), xp.max if side > 0 else xp.min
    if a.dtype.kind == "i":
        return best(masked(a, mask, limit)[1], axis=axis, initial=limit)
    _, a = masked(a, mask, np.nan)
    if xp is np:
        found = (np.fmax if side > 0 else np.fmin).reduce(a, axis=axis, initial=np.nan)
    else:
        found = (xp.nanmax if side > 0 else xp.nanmin)(a, axis=axis, initial=-side * np.inf)
        found = xp.where(xp.isnan(a).all(axis), np.nan, found)
    if mask is None and a.size:
        return found
    return plain(xp.where(xp.broadcast_to(False if mask is None else mask, a.shape).any(axis), found, limit))


def maxval(a: Any, axis: Axis = None, mask: Any = None) -> Any:
    return extreme(a, axis, mask, 1)


def minval(a: Any, axis: Axis = None, mask: Any = None) -> Any:
    return extreme(a, axis, mask, -1)


def _first(hits: Any, back: Any = False) -> Any:
    """The position of the first true element of each row, from 1, or of the last. 0 if there is none."""
    xp, size = namespace(hits, back), hits.shape[-1]
    places = np.arange(1, size + 1, dtype=np.int32) if xp is np else xp.arange(1, size + 1, dtype=np.int32)
    if back is False:
        return xp.min(xp.where(hits, places, size + 1), axis=-1, initial=size + 1) % (size + 1)
    return xp.where(back, xp.max(xp.where(hits, places, 0), axis=-1, initial=0), _first(hits))


def position(a: Any, axis: Axis, mask: Any, back: Any, side: int) -> Any:
    """Where the extreme stands among the reduced elements, from 1."""
    xp = namespace(a, mask, back)
    a, mask = xp.broadcast_arrays(_ranks(a)[1] if a.dtype == object else a, True if mask is None else mask)
    a, mask = lines(a, axis), lines(mask, axis)
    found = _first(mask & (a == extreme(a, -1, mask, side)[..., None]), back)
    return found if a.dtype.kind == "i" else xp.where(found > 0, found, _first(mask))


def _subscripts(found: Any, shape: tuple[int, ...], axis: Axis, dtype: Any) -> Any:
    if axis is None:
        extents = np.array([builtins.max(extent, 1) for extent in reversed(shape)])
        found = ((found - 1) // (np.cumprod(extents) // extents) % extents + 1) * (found > 0)
    return to_integer(plain(found), dtype)


def maxloc(a: Any, axis: Axis = None, mask: Any = None, back: Any = False, dtype: Any = np.int32) -> Any:
    """Positions from 1 along `axis`; with no axis, one subscript for each dimension, in Fortran's order."""
    return _subscripts(position(a, axis, mask, False if back is None else back, 1), a.shape, axis, dtype)


def minloc(a: Any, axis: Axis = None, mask: Any = None, back: Any = False, dtype: Any = np.int32) -> Any:
    return _subscripts(position(a, axis, mask, False if back is None else back, -1), a.shape, axis, dtype)


def findloc(a: Any, value: Any, axis: Axis = None, mask: Any = None, back: Any = False, dtype: Any = np.int32) -> Any:
    _, hits = masked(compare(a, value) == 0 if a.dtype == object else a == value, mask, False)
    return _subscripts(_first(lines(hits, axis), False if back is None else back), hits.shape, axis, dtype)
