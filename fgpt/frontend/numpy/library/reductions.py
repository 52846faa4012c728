"""Functions that combine the elements of an array."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

from fgpt.frontend.numpy import indexing, integers, operators
from fgpt.frontend.numpy.builder import UNNAMED, Builder
from fgpt.frontend.numpy.dtypes import cast, convert, dtype_of, merge, promoted
from fgpt.frontend.numpy.errors import VAGUE, Unsupported
from fgpt.frontend.numpy.library import arrays
from fgpt.frontend.numpy.library.arrays import as_array
from fgpt.frontend.numpy.library.table import defines
from fgpt.frontend.numpy.values import Axis, Rows, Value, constant, full, number, operand
from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.intrinsics import make

_BLIND_TO_COPIES = ("any", "all", "maxval", "minval")


def _dimensions(value: Value, axis: Any) -> list[int]:
    if axis is None:
        return list(range(value.rank))
    return sorted(indexing.along(value, each) for each in (axis if isinstance(axis, tuple) else [axis]))


def reduced(
    b: Builder, name: str, value: Value, /, axis: Any = None, mask: Value | None = None, **more: n.Expr
) -> Value:
    """A Fortran reduction over NumPy's axes."""
    if value.mask is not None:
        if axis is not None or mask:
            raise Unsupported("the result of a boolean index can be reduced only as a whole", "Use np.where.")
        mask, value = Value(value.mask, value.axes), replace(value, mask=None)
    if value.narrowest is not None and (axis is not None or name not in _BLIND_TO_COPIES):
        raise Unsupported(*VAGUE)
    axes = b.broadcast([value, *filter(None, [mask])])
    if not axes:
        axes, axis = (Axis.of(1),), None
    element, test = value.element, mask and convert(mask.element, n.LOGICAL)
    if test and name in ("all", "any", "count", "parity", "norm2"):
        element, test = merge(element, convert(build.integer(name == "all"), value.type), test), None
    value = Value(element, axes)
    dimensions = _dimensions(value, axis)
    if test:
        more["mask"] = b.fortran(Value(test, axes))
    if len(dimensions) == len(axes) and (axis is None or not name.endswith("loc")):
        call = make(name, b.fortran(value), **more)
        return b.from_fortran(call, [Axis.of(len(axes))] * call.rank)
    call = make(name, b.fortran(value), dim=build.integer(dimensions[-1] + 1), **more)
    found = b.from_fortran(call, [axis for k, axis in enumerate(axes) if k != dimensions[-1]])
    rest = tuple(found.rank - 1 - k for k in dimensions[:-1])
    return reduced(b, "sum" if name == "count" else name, found, rest) if rest else found


def sum_onto(b: Builder, start: Value, terms: Value, axis: Any, mask: Value | None) -> Value:
    """A loop that adds the terms along one axis to `start`."""
    terms = full(terms)
    if mask:
        nothing = convert(n.Literal(-0.0, n.REAL8), terms.type)
        terms = Value(merge(terms.element, nothing, convert(mask.element, n.LOGICAL)), b.broadcast([terms, mask]))
    while terms.rank <= start.rank:
        terms = arrays.expand_dims(b, terms, 0)
    if len(dimensions := _dimensions(terms, axis)) != 1:
        raise Unsupported("a sum with `start` runs along one axis", "Add `start` to the sum.")
    k, counter = dimensions[0], n.Var(b.variable("k", n.INTEGER))
    term = indexing.row(terms, counter, k)
    total = b.hold(Value(convert(start.element, terms.type), b.broadcast([start, term])), UNNAMED)
    with b.into() as body:
        b.store(total, total.computed(n.Binary("+", total.element, term.element)))
    b.emit(n.Do(counter, build.ZERO, build.subtract(terms.axes[k].size, 1), build.ONE, tuple(body), b.label("sum")))
    return total


def _kept(b: Builder, found: Value, value: Value, axis: Any, keepdims: Any) -> Value:
    if keepdims is not None and constant(keepdims) is None:
        raise Unsupported("keepdims must be True or False")
    for k in _dimensions(value, axis) if constant(keepdims) else ():
        found = arrays.expand_dims(b, found, -1 - k)
    return found


def _total(
    name: str, b: Builder, thing: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = None, where: Any = None
) -> Value:
    value = as_array(b, thing)
    exact = value.base in (n.Base.INTEGER, n.Base.LOGICAL)
    found = reduced(b, name, cast(value, dtype_of(dtype, n.INTEGER8 if exact else value.type)), axis, where)
    return _kept(b, found, value, axis, keepdims)


def _test(name: str, b: Builder, thing: Any, axis: Any = None, *, keepdims: Any = None) -> Value:
    value = cast(as_array(b, thing), n.LOGICAL)
    if not value.axes and name != "count":
        return value
    found = reduced(b, name, value, axis)
    return _kept(b, cast(found, n.INTEGER8) if name == "count" else found, value, axis, keepdims)


def _extreme(name: str, b: Builder, thing: Any, axis: Any = None, *, keepdims: Any = None) -> Value:
    """NumPy gives NaN if there is one. Fortran passes over it."""
    value = b.simple(as_array(b, thing))
    found = reduced(b, name, value, axis)
    if value.base is n.Base.REAL:
        bad = reduced(b, "any", value.computed(make("isnan", value.element)), axis)
        found = found.computed(merge(n.Literal(float("nan"), value.type), found.element, bad.element))
    return _kept(b, found, value, axis, keepdims)


def _position(name: str, b: Builder, thing: Any, axis: Any = None) -> Value:
    value = b.simple(full(as_array(b, thing)))
    value, axis = (arrays.ravel(b, value), 0) if axis is None else (value, axis)
    found = reduced(b, name, cast(value, n.INTEGER) if value.base is n.Base.LOGICAL else value, axis)
    element = found.element
    if value.base is n.Base.REAL:
        bad = reduced(b, "findloc", value.computed(make("isnan", value.element)), axis, value=build.TRUE).element
        element = merge(bad, element, n.Binary(">", bad, build.ZERO))
    return found.computed(convert(build.subtract(element, 1), n.INTEGER8))


for _ours, _theirs in (("sum", "sum"), ("prod", "product")):
    defines(f"np.{_ours} .{_ours}")(partial(_total, _theirs))
for _ours, _theirs in (("any", "any"), ("all", "all"), ("count_nonzero", "count")):
    defines(f"np.{_ours} .{_ours}")(partial(_test, _theirs))
for _ours in ("max", "min"):
    defines(f"np.{_ours} np.a{_ours} .{_ours}")(partial(_extreme, f"{_ours}val"))
    defines(f"np.arg{_ours} .arg{_ours}")(partial(_position, f"{_ours}loc"))


@defines("np.mean .mean")
def _mean(b: Builder, thing: Any, axis: Any = None, *, keepdims: Any = None) -> Value:
    value = operators.as_real(as_array(b, thing))
    if value.mask is None:
        count = Value(arrays.size(replace(value, axes=tuple(value.axes[k] for k in _dimensions(value, axis))), b))
    else:
        count = reduced(b, "count", Value(value.mask, value.axes))
    return operators.binary(b, "/", _total("sum", b, value, axis, keepdims=keepdims), cast(count, value.type))


@defines("np.linalg.norm")
def _norm(b: Builder, thing: Any, *, axis: Any = None) -> Value:
    return reduced(b, "norm2", operators.as_real(as_array(b, thing)), axis)


def _builtin_extreme(name: str, b: Builder, first: Any, *others: Any) -> Value:
    if others or isinstance(first, tuple):
        values = [operand(thing) for thing in ((first, *others) if others else first)]
        if not values or any(value.axes for value in values):
            raise Unsupported(f"{name}() cannot compare arrays", f"Use np.{name}imum.")
        return reduce(lambda x, y: operators.extreme(b, name, x, y, True), values)
    return reduced(b, f"{name}val", _vector(b, first))


def _vector(b: Builder, thing: Any) -> Value:
    value = arrays.vector(b, thing) if isinstance(thing, Rows) and thing.flat else as_array(b, thing)
    if value.rank != 1 and value.mask is None:
        raise Unsupported("Python's own function needs a vector here", "Use NumPy's.")
    return value


defines("max")(partial(_builtin_extreme, "max"))
defines("min")(partial(_builtin_extreme, "min"))
defines("any")(lambda b, thing: replace(_test("any", b, _vector(b, thing)), weak=True))
defines("all")(lambda b, thing: replace(_test("all", b, _vector(b, thing)), weak=True))


@defines("sum")
def _builtin_sum(b: Builder, thing: Any) -> Value:
    if isinstance(thing, tuple):
        return reduce(partial(operators.binary, b, "+"), map(operand, thing), number(0))
    value = arrays.vector(b, thing) if isinstance(thing, Rows) and thing.flat else as_array(b, thing)
    if isinstance(thing, Rows) and value.type == n.INTEGER8 and value.rank == 1:  # they may be Python's integers
        integers.require_small(b, _total("sum", b, cast(value, n.REAL8), 0).element)
    return _total("sum", b, value, 0 if value.mask is None else None)


def _running(op: str, b: Builder, thing: Any, axis: Any = None) -> Value:
    value = full(as_array(b, thing))
    value, axis = (arrays.ravel(b, value), 0) if axis is None else (value, axis)
    k, exact = indexing.along(value, axis), value.base in (n.Base.INTEGER, n.Base.LOGICAL)
    out = b.hold(cast(value, n.INTEGER8 if exact else value.type), UNNAMED)
    counter = n.Var(b.variable("k", n.INTEGER))
    now, before = (indexing.row(out, build.subtract(counter, lag), k) for lag in (0, 1))
    with b.into() as body:
        b.store(now, now.computed(n.Binary(op, before.element, now.element)))
    b.emit(n.Do(counter, build.ONE, build.subtract(out.axes[k].size, 1), build.ONE, tuple(body), b.label("running")))
    return out


defines("np.cumsum .cumsum")(partial(_running, "+"))
defines("np.cumprod .cumprod")(partial(_running, "*"))


def product(b: Builder, first: Value, second: Value, axes: Sequence[Axis]) -> Value:
    """Fortran's `matmul(first, second)`, or `dot_product`."""
    type = promoted([first, second])
    name = "matmul" if axes else "dot_product"
    return b.from_fortran(make(name, b.fortran(cast(first, type)), b.fortran(cast(second, type))), axes)


@defines("np.matmul np.dot .dot")
def _matmul(b: Builder, x: Any, y: Any) -> Value:
    left, right = full(as_array(b, x)), full(as_array(b, y))
    if not (1 <= left.rank <= 2 and 1 <= right.rank <= 2):
        raise Unsupported("only vectors and matrices can be multiplied", "Broadcast with None, multiply, and sum.")
    b.require_equal(left.axes[0].size, right.axes[-1].size)
    if left.rank == right.rank == 1:
        return reduced(b, "sum", operators.binary(b, "*", left, right))
    return product(b, right, left, (*right.axes[:-1], *left.axes[1:]))


@defines("np.outer")
def _outer(b: Builder, x: Any, y: Any) -> Value:
    left, right = (arrays.ravel(b, as_array(b, thing)) for thing in (x, y))
    return operators.binary(b, "*", arrays.expand_dims(b, left, 1), right)


@defines("np.add.at")
def _add_at(b: Builder, array: Any, key: Any, value: Any) -> None:
    place = indexing.subscript(b, operand(array), key)
    if not array.view or place.mask is not None:
        raise Unsupported("np.add.at needs an array and integer indices", "Use += for a mask.")
    b.write(place, operators.binary(b, "+", place, b.hold(full(value))), ordered=True)


@defines("np.interp")
def _interp(b: Builder, x: Any, xp: Any, fp: Any) -> Value:
    at, knots, heights = (b.simple(cast(full(as_array(b, thing)), n.REAL8)) for thing in (x, xp, fp))
    if knots.rank != 1 or heights.rank != 1:
        raise Unsupported("the table of np.interp must be two vectors", "Fix the shapes.")
    b.require_equal(knots.axes[0].size, heights.axes[0].size)
    last = build.subtract(knots.axes[0].size, 1)
    below = reduced(b, "count", operators.compare(b, ">=", arrays.expand_dims(b, at, -1), knots), -1)
    left = b.hold(
        at.computed(make("max", make("min", build.subtract(below.element, 1), build.subtract(last, 1)), build.ZERO))
    )
    ends = left.element, make("min", build.add(left.element, 1), last)
    (x0, x1), (y0, y1) = ([table.at([end]) for end in ends] for table in (knots, heights))
    slope = n.Binary("/", n.Binary("-", y1, y0), n.Binary("-", x1, x0))
    inner = n.Binary("+", n.Binary("*", slope, n.Binary("-", at.element, x0)), y0)
    outer = merge(y1, inner, n.Binary(">=", at.element, x1))
    return at.computed(merge(y0, outer, n.Binary("<", at.element, x0)))
