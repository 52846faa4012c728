"""Folding of intrinsics that see whole arrays. Each takes the type of its result, then values of Fortran's shape."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from fgpt.ir.intrinsics.values import NotConstant, array, dtype, order, store, wide
from fgpt.ir.nodes import Base, Type

Fold = Callable[..., Any]

MAX_ELEMENTS = 1 << 24  # a larger result is left to run time


def limited(count: int) -> int:
    if count > MAX_ELEMENTS:
        raise NotConstant
    return max(count, 0)


def _along(function: Fold, values: Any, dim: Any, mask: Any) -> Any:
    """Apply `function(elements, positions)` to the selected elements of each line, or of the whole array."""
    mask = np.broadcast_to(True if mask is None else mask, values.shape)
    if dim is None:
        values, mask, dim = values.ravel("F"), mask.ravel("F"), 1
    values, mask = np.moveaxis(values, dim - 1, -1), np.moveaxis(mask, dim - 1, -1)
    out = np.empty(values.shape[:-1], dtype=object)
    for at in np.ndindex(out.shape):
        out[at] = function(values[at][mask[at]], np.flatnonzero(mask[at]) + 1)
    return out[()]


def reduction(combine: Fold, start: int) -> Fold:
    """One element at a time, rounding at each step."""

    def fold(type: Type, values: Any, dim: Any, mask: Any = None) -> Any:
        return _along(lambda line, _: functools.reduce(combine, line, store(start, type)), values, dim, mask)

    return fold


def norm2(type: Type, values: Any, dim: Any) -> Any:
    return _along(lambda line, _: float(wide().norm(line.tolist())), values, dim, None)


def _best(choose: Fold, line: Any) -> Any:
    if line.dtype == object:
        return choose(line)
    return choose([x for x in line if not math.isnan(x)] or line)


def extreme(choose: Fold) -> Fold:
    def fold(type: Type, values: Any, dim: Any, mask: Any) -> Any:
        def of(line: Any, _: Any) -> Any:
            if line.size:
                return _best(choose, line)
            limits = (np.iinfo if type.base is Base.INTEGER else np.finfo)(dtype(type))
            return limits.min if choose is max else limits.max

        return _along(of, values, dim, mask)

    return fold


def _locate(hits: Fold, values: Any, dim: Any, mask: Any, back: Any) -> Any:
    found = _along(lambda line, places: [*places[hits(line)][:: -1 if back else 1], 0][0], values, dim, mask)
    if dim is not None:
        return found
    return np.add(np.unravel_index(found - 1, values.shape, order="F"), 1) if found else [0] * values.ndim


def location(choose: Fold) -> Fold:
    def hits(line: Any) -> Any:
        equal = line == _best(choose, line) if line.size else np.zeros(0, bool)
        return equal if equal.any() else np.arange(line.size) == 0

    return lambda type, values, dim, mask, back: _locate(hits, values, dim, mask, back)


def findloc(type: Type, values: Any, value: Any, dim: Any, mask: Any, back: Any) -> Any:
    def hits(line: Any) -> Any:
        return np.array([order(x, value) == 0 for x in line], bool) if isinstance(value, str) else line == value

    return _locate(hits, values, dim, mask, back)


def matmul(type: Type, a: Any, b: Any) -> Any:
    if a.shape[-1] != len(b):
        raise NotConstant
    terms = (np.multiply.outer(a[..., k], b[k]) for k in range(len(b)))
    return functools.reduce(operator.add, terms, np.zeros(a.shape[:-1] + b.shape[1:], dtype(type)))


def dot_product(type: Type, a: Any, b: Any) -> Any:
    return matmul(type, a.conj() if type.base is Base.COMPLEX else a, b)


def reshape(type: Type, source: Any, shape: Any, pad: Any, order: Any) -> Any:
    size, flat = limited(math.prod(shape.tolist())), source.ravel("F")
    if pad is not None and flat.size < size:
        flat = np.concatenate([flat, np.resize(pad.ravel("F"), size - flat.size)])
    axes = np.arange(len(shape)) if order is None else order - 1
    return flat[:size].reshape(shape[axes], order="F").transpose(np.argsort(axes))


def spread(type: Type, source: Any, dim: Any, ncopies: Any) -> Any:
    limited(array(source).size * int(ncopies))
    return np.expand_dims(array(source), dim - 1).repeat(max(ncopies, 0), dim - 1)


def pack(type: Type, values: Any, mask: Any, vector: Any) -> Any:
    taken = values.T[np.broadcast_to(mask, values.shape).T]
    return taken if vector is None else np.concatenate([taken, vector[len(taken) :]])


def unpack(type: Type, vector: Any, mask: Any, field: Any) -> Any:
    out = np.broadcast_to(array(field), mask.shape).copy()
    out.T[mask.T] = vector[: mask.sum()]
    return out


def _shifted(values: Any, shift: Any, boundary: Any, dim: Any) -> Any:
    axis = 0 if dim is None else dim - 1
    lines = np.moveaxis(values, axis, -1)
    size = lines.shape[-1]
    source = np.broadcast_to(np.add.outer(shift, np.arange(size)), lines.shape)
    out = np.take_along_axis(lines, source % max(size, 1), -1)
    if boundary is not None:
        out = np.where((source >= 0) & (source < size), out, array(boundary)[..., None])
    return np.moveaxis(out, -1, axis)


def cshift(type: Type, values: Any, shift: Any, dim: Any) -> Any:
    return _shifted(values, shift, None, dim)


def eoshift(type: Type, values: Any, shift: Any, boundary: Any, dim: Any) -> Any:
    if boundary is None:
        boundary = " " * len(values.flat[0]) if type.base is Base.CHARACTER else store(0, type)
    return _shifted(values, shift, boundary, dim)


def _stored_as(type: Type) -> Any:
    return np.dtype(f"i{type.kind}") if type.base is Base.LOGICAL else dtype(type)


def transfer(source: Any, source_type: Type, type: Type, width: int, count: int | None) -> Any:
    """The bytes of `source` as `count` elements of `width` bytes, or as one scalar."""
    flat = array(source).ravel("F")
    if source_type.base is Base.CHARACTER:
        data = "".join(flat).encode("latin-1")
    else:
        data = flat.astype(_stored_as(source_type)).tobytes()
    size = limited(1 if count is None else count)
    data = data.ljust(size * width, b"\0")
    if type.base is Base.CHARACTER:
        out = np.array([data[k * width : (k + 1) * width].decode("latin-1") for k in range(size)], dtype=object)
    else:
        out = np.frombuffer(data, _stored_as(type), size)
    return out[0] if count is None else out
