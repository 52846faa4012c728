"""Making arrays, and giving them other shapes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from fgpt.frontend.numpy import indexing, operators
from fgpt.frontend.numpy.builder import UNNAMED, Builder
from fgpt.frontend.numpy.dtypes import cast, convert, dtype_of, merge, strong_type
from fgpt.frontend.numpy.errors import Unsupported
from fgpt.frontend.numpy.library.table import FUNCTIONS, Method, defines
from fgpt.frontend.numpy.values import (
    PLACES,
    Axis,
    Library,
    Rows,
    Value,
    describe,
    full,
    index,
    integer,
    number,
    operand,
)
from fgpt.ir import build, constants, intrinsics
from fgpt.ir import nodes as n
from fgpt.ir.affine import linear
from fgpt.ir.intrinsics.values import dtype as numpy_dtype


def shape(b: Builder, thing: Any) -> tuple[Axis, ...]:
    sizes = items(thing) if isinstance(thing, Value) and thing.axes else thing if isinstance(thing, tuple) else [thing]
    return tuple(Axis.of(b.settled(index(size))) for size in reversed(sizes))


def items(vector: Value) -> list[Value]:
    """Of a vector whose length is a constant."""
    length = linear(vector.axes[0].size).value if vector.rank == 1 else None
    if length is None:
        raise Unsupported("the length of this vector must be a constant", "Write its items out.")
    found = vector.items or [vector.at([build.integer(k)]) for k in range(length)]
    return [Value(constants.fold(item) or item) for item in found]


def size(value: Value, b: Builder) -> n.Expr:
    product: n.Expr = build.ONE
    for axis in value.axes:
        product = build.multiply(product, b.length(axis.size))
    return product


def _literals(thing: Any, found: list[Value]) -> Any:
    if isinstance(thing, tuple):
        return [_literals(item, found) for item in thing]
    if not isinstance(thing, Value) or not isinstance(thing.element, n.Literal) or thing.axes:
        raise ValueError
    found.append(thing)
    return thing.element.value


def as_array(b: Builder, thing: Any, type: n.Type | None = None) -> Value:
    if isinstance(thing, Rows) and not thing.flat:
        return cast(thing.value, type or thing.value.type)
    if not isinstance(thing, tuple):
        return cast(operand(thing), type) if type else operand(thing)
    try:
        found: list[Value] = []
        nested = _literals(thing, found)
        type = type or (strong_type(found) if found else n.REAL8)
        return b.table(n.Table(np.array(nested, numpy_dtype(type)).T, type))
    except (ValueError, OverflowError):
        return _stack(b, tuple(as_array(b, item, type) for item in thing), dtype=type)


@defines("np.array")
def _array(b: Builder, thing: Any, dtype: Any = None) -> Value:
    value = as_array(b, thing, dtype and dtype_of(dtype))
    return cast(value, strong_type([value]))


@defines("np.asarray")
def _asarray(b: Builder, thing: Any, dtype: Any = None) -> Value:
    same = isinstance(thing, Value) and thing.axes and dtype_of(dtype, thing.type) == thing.type
    return thing if same else _array(b, thing, dtype)


@defines("np.copy .copy ft.copy")
def _copy(b: Builder, value: Any) -> Value:
    return replace(operand(value), view=False, weak=False, present=None)


@defines(".astype")
def _astype(b: Builder, value: Value, dtype: Any) -> Value:
    return cast(value, dtype_of(dtype))


@defines("np.full")
def _full(b: Builder, shape_: Any, fill_value: Any, dtype: Any = None) -> Value:
    return _filled(b, shape(b, shape_), fill_value, dtype_of(dtype, strong_type([operand(fill_value)])))


def _filled(b: Builder, axes: tuple[Axis, ...], value: Any, type: n.Type) -> Value:
    if b.broadcast([Value(build.ZERO, axes), full(value)])[len(axes) :]:
        raise Unsupported(f"{describe(value)} does not fit this shape", "Fix the shapes.")
    return Value(convert(value.element, type), axes)


def _constant_array(fill: int, b: Builder, shape_: Any = None, dtype: Any = None, **named: Any) -> Value:
    if named.keys() - {"shape"}:
        raise Unsupported("only the shape and the dtype of a new array can be given")
    return _filled(b, shape(b, named.get("shape", shape_)), number(fill), dtype_of(dtype))


@defines("np.full_like")
def _full_like(b: Builder, like: Any, fill_value: Any, dtype: Any = None) -> Value:
    return _filled(b, full(like).axes, fill_value, dtype_of(dtype, strong_type([like])))


for _name, _fill in (("zeros", 0), ("ones", 1), ("empty", 0)):
    defines(f"np.{_name}")(partial(_constant_array, _fill))
    defines(f"np.{_name}_like")(lambda b, like, dtype=None, fill=number(_fill): _full_like(b, like, fill, dtype))  # noqa: B008
defines("ft.zeros")(partial(_constant_array, 0))
defines("ft.full")(lambda b, shape_, value, dtype=None: _filled(b, shape(b, shape_), value, dtype_of(dtype, n.REAL8)))


@defines(".fill")
def _fill_in_place(b: Builder, array: Value, value: Any) -> None:
    copy_to(b, array, value)


@defines("np.copyto")
def copy_to(b: Builder, target: Any, source: Any, *, where: Any = None) -> None:
    if not operand(target).view:
        raise Unsupported("this writes to a temporary copy, which is lost", "Give an array, or a slice of one.")
    if where is not None:
        _filled(b, target.axes, replace(operand(where), narrowest=None), n.LOGICAL)
    value = full(replace(as_array(b, source), narrowest=None))
    b.write(target, value, where and convert(where.element, n.LOGICAL))


@defines("np.arange")
def _arange(b: Builder, first: Any, stop: Any = None, step: Any = None, dtype: Any = None) -> Value:
    start, end = (number(0), first) if stop is None else (first, stop)
    by = step or number(1)
    if any(operand(x).base is not n.Base.INTEGER for x in (start, end, by)):
        raise Unsupported("np.arange needs integers", "Scale a range of integers, or use np.linspace.")
    low, high, stride = (b.settled(index(x)) for x in (start, end, by))
    if known := linear(stride).value:
        length = indexing.count(low, high, known)
    else:
        length = build.trips(low, build.subtract(high, intrinsics.make("sign", build.ONE, stride)), stride)
    element = build.add(low, build.multiply(PLACES[0], stride))
    return Value(convert(element, dtype_of(dtype, n.INTEGER8)), (Axis.of(linear(length).expr()),)).tidy()


@defines("np.linspace")
def _linspace(b: Builder, start: Any, stop: Any, num: Any = None) -> Value:
    length = b.settled(index(num or number(50)))
    low, high = (convert(b.simple(full(end)).element, n.REAL8) for end in (start, stop))
    if start.axes or stop.axes:
        raise Unsupported("the ends of np.linspace must be scalars")
    steps = b.larger(build.subtract(length, 1), build.ONE)
    step = n.Binary("/", n.Binary("-", high, low), convert(steps, n.REAL8))
    inner = n.Binary("+", n.Binary("*", convert(PLACES[0], n.REAL8), step), low)
    return Value(merge(high, inner, n.Binary("==", PLACES[0], steps)), (Axis.of(length),)).tidy()


# ---------------------------------------------------------------- joining


def _joined(b: Builder, parts: Sequence[Value], k: int, type: n.Type) -> Value:
    """Side by side along `Value.axes[k]`."""
    if any(part.rank != parts[0].rank for part in parts):
        raise Unsupported("these arrays differ in rank", "Fix the shapes.")
    ends: list[n.Expr] = [build.ZERO]
    for part in parts:
        ends.append(build.add(ends[-1], b.length(part.axes[k].size)))
    rooms = reduce(build.add, (b.length(part.axes[k].room) for part in parts))
    axes = [*parts[0].axes[:k], Axis(ends[-1], rooms), *parts[0].axes[k + 1 :]]
    out = b.temporary(UNNAMED, type, axes)
    for part, start in zip(parts, ends, strict=False):
        places = [build.add(place, start) if j == k else place for j, place in enumerate(PLACES[: out.rank])]
        b.store(out.rearranged([*axes[:k], part.axes[k], *axes[k + 1 :]], places), part)
    return out


def _parts(b: Builder, things: Any) -> list[Value]:
    if not isinstance(things, tuple) or not things:
        raise Unsupported(f"a list of arrays is needed here, not {describe(things)}", "Write them out.")
    return [full(as_array(b, thing)) for thing in things]


@defines("np.concatenate")
def _concatenate(b: Builder, things: Any, axis: Any = 0) -> Value:
    parts = _parts(b, things)
    return _joined(b, parts, indexing.along(parts[0], axis), strong_type(parts))


@defines("np.stack")
def _stack(b: Builder, things: Any, axis: Any = 0, *, dtype: Any = None) -> Value:
    if isinstance(things, Rows) and axis == 0:
        return as_array(b, things)
    parts = _parts(b, things)
    wider = [expand_dims(b, part, axis) for part in parts]
    type = dtype if isinstance(dtype, n.Type) else dtype_of(dtype, strong_type(parts))
    return _with_items(b, _joined(b, wider, indexing.along(wider[0], axis), type), parts)


def _with_items(b: Builder, out: Value, parts: Sequence[Value]) -> Value:
    plain = all(not part.axes and b.is_steady(part.element) for part in parts)
    return replace(out, items=tuple(convert(part.element, out.type) for part in parts)) if plain else out


@defines("ft.vector")
def vector(b: Builder, things: Any, dtype: Any = None) -> Value:
    given = things if isinstance(things, tuple) else (things,)
    parts = [full(x.value if isinstance(x, Rows) else as_array(b, x)) for x in given]
    if not parts:
        return Value(convert(build.ZERO, dtype_of(dtype)), (Axis.of(0),))
    flat = [ravel(b, part) if part.axes else expand_dims(b, part, 0) for part in parts]
    return _with_items(b, _joined(b, flat, 0, dtype_of(dtype, strong_type(parts))), parts)


# ---------------------------------------------------------------- other shapes


@defines("np.expand_dims")
def expand_dims(b: Builder, value: Any, axis: Any) -> Value:
    k = indexing.along(replace(full(value), axes=(*value.axes, Axis.of(1))), axis)
    places = [*PLACES[:k], *PLACES[k + 1 : value.rank + 1]]
    return value.rearranged([*value.axes[:k], Axis.of(1), *value.axes[k:]], places)  # type: ignore[no-any-return]


@defines("np.transpose .transpose ft.transpose")
def transpose(b: Builder, value: Any, *axes: Any) -> Value:
    order = (axes[0] if len(axes) == 1 and isinstance(axes[0], tuple) else axes) or range(full(value).rank)[::-1]
    places = [indexing.along(value, axis) for axis in reversed(order)]
    if sorted(places) != list(range(value.rank)):
        raise Unsupported("these axes are not a permutation", "Name each once.")
    return indexing.permuted(value, places)


@defines("np.swapaxes .swapaxes")
def _swapaxes(b: Builder, value: Any, axis1: Any, axis2: Any) -> Value:
    i, j = indexing.along(full(value), axis1), indexing.along(value, axis2)
    return indexing.permuted(value, [{i: j, j: i}.get(k, k) for k in range(value.rank)])


@defines("np.flip")
def _flip(b: Builder, value: Any, axis: Any = None) -> Value:
    ks = range(full(value).rank) if axis is None else [indexing.along(value, axis)]
    places = [
        build.subtract(build.subtract(a.size, 1), PLACES[k]) if k in ks else PLACES[k] for k, a in enumerate(value.axes)
    ]
    return value.rearranged(value.axes, places)  # type: ignore[no-any-return]


@defines("np.broadcast_to")
def _broadcast_to(b: Builder, value: Any, shape_: Any) -> Value:
    copy = b.hold(_filled(b, shape(b, shape_), value, strong_type([operand(value)])))
    b.share(copy, value)
    return copy


@defines("np.broadcast_arrays")
def _broadcast_arrays(b: Builder, *values: Any) -> tuple[Value, ...]:
    sizes = tuple(integer(axis.size) for axis in reversed(b.broadcast([full(value) for value in values])))
    return tuple(_broadcast_to(b, value, sizes) for value in values)


def reshaped(b: Builder, value: Value, axes: Sequence[Axis]) -> Value:
    """A copy, with the same elements in the same order."""
    sizes = n.ArrayConstructor(tuple(b.length(axis.size) for axis in axes), n.INTEGER)
    source = b.fortran(value if value.axes else expand_dims(b, value, 0))
    return b.from_fortran(intrinsics.make("reshape", source, sizes), axes)


@defines("np.reshape .reshape")
def _reshape(b: Builder, value: Any, first: Any, *rest: Any) -> Value:
    axes, total = list(shape(b, (first, *rest) if rest else first)), size(full(value), b)
    for k, axis in enumerate(axes):
        if linear(axis.size).value == -1:
            others = size(Value(build.ZERO, (*axes[:k], *axes[k + 1 :])), b)
            axes[k] = Axis.of(total if others == build.ONE else linear(build.binary("/", total, others)).expr())
    b.require_equal(size(Value(build.ZERO, tuple(axes)), b), total)
    if not axes:
        return Value(value.at([build.ZERO] * value.rank))
    copy = reshaped(b, value, axes)
    b.share(copy, value)
    return copy


@defines("np.ravel .ravel")
def ravel(b: Builder, value: Any) -> Value:
    return value if full(value).rank == 1 else _reshape(b, value, number(-1))


defines(".flatten")(lambda b, value: _copy(b, ravel(b, value)))


@defines("np.roll")
def _roll(b: Builder, value: Any, shift: Any, axis: Any = None) -> Value:
    if axis is None and full(value).rank > 1:
        raise Unsupported("np.roll needs an axis here", "Give one.")
    dim = build.integer(indexing.along(value, 0 if axis is None else axis) + 1)
    return b.from_fortran(
        intrinsics.make("cshift", b.fortran(value), build.multiply(index(shift), -1), dim), value.axes
    )


@defines("np.diff")
def _diff(b: Builder, value: Any, *, axis: Any = -1) -> Value:
    value = b.simple(full(value))
    lead = [slice(None)] * (value.rank - 1 - indexing.along(value, axis))
    ends = (slice(number(1), None), slice(None, number(-1)))
    return operators.binary(b, "-", *(indexing.subscript(b, value, (*lead, end)) for end in ends))


# ---------------------------------------------------------------- attributes


def attribute(b: Builder, value: Value, name: str) -> Any:
    if name == "dtype":
        return Library(f"numpy.{numpy_dtype(strong_type([value])).name}")
    if name == "T":
        return transpose(b, value)
    if name in ("shape", "size", "ndim", "real", "imag"):
        return FUNCTIONS[f"numpy.{name}"](b, value)
    if f"ndarray.{name}" not in FUNCTIONS:
        raise Unsupported(f".{name} of an array cannot be translated")
    return Method(f"ndarray.{name}", value)


defines("np.shape")(lambda b, value: tuple(integer(b.length(axis.size)) for axis in reversed(full(value).axes)))
defines("np.size")(lambda b, value: integer(size(full(value), b)))
defines("np.ndim")(lambda b, value: number(full(value).rank))
