"""The functions of `ft`, which go back to the Fortran that they stand for."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from fgpt.frontend.numpy import indexing, operators
from fgpt.frontend.numpy.builder import Builder
from fgpt.frontend.numpy.dtypes import cast, convert, dtype_of, merge, promoted
from fgpt.frontend.numpy.errors import Unsupported
from fgpt.frontend.numpy.library import arrays, reductions
from fgpt.frontend.numpy.library.arrays import as_array
from fgpt.frontend.numpy.library.table import defines
from fgpt.frontend.numpy.values import PLACES, Axis, Value, constant, full, index, integer, number, operand
from fgpt.ir import build, constants, intrinsics
from fgpt.ir import nodes as n
from fgpt.ir.affine import linear
from fgpt.ir.errors import Position
from fgpt.ir.intrinsics import make

# ---------------------------------------------------------------- intrinsics


def _kind(name: str, dtype: Any) -> dict[str, n.Expr]:
    return {"kind": build.integer(dtype_of(dtype).kind)} if dtype and intrinsics.TABLE[name].takes_kind else {}


def _elemental(name: str, b: Builder, *things: Any, dtype: Any = None) -> Value:
    spec = intrinsics.TABLE[name]
    many = name in ("max", "min")
    if not many and len(things) > len(spec.params):
        things, dtype = things[:-1], things[-1]
    values = [thing and as_array(b, thing) for thing in things if thing is not None or not many]
    given = [value for value in values if value]
    if many and any(value.present for value in given):
        raise Unsupported(f"an argument of ft.{name} may be None", "Test it with `is None` first.")
    common = [v for v, p in zip(values, spec.signature * len(values), strict=False) if v and (p.common or many)]
    elements: list[Any] = []
    for value, parameter in zip(values, spec.signature * len(values), strict=False):
        if value and (parameter.common or many):
            value = cast(value, promoted(common))
        if value and value.base is n.Base.INTEGER and parameter.bases and n.Base.INTEGER not in parameter.bases:
            value = operators.as_real(value)
        if value and dtype and not spec.takes_kind and not elements:
            value = cast(value, dtype_of(dtype))
        elements.append(value and value.element)
    call = make(name, *elements, **_kind(name, dtype))
    if many and len(given) == 2 and call.type.base is n.Base.INTEGER and not any(value.axes for value in given):
        call = (b.larger if name == "max" else b.smaller)(*elements)
    found = operators.elementwise(
        b, given, (all(isinstance(x, n.Literal) for x in elements) and constants.fold(call)) or call
    )
    return replace(found, weak=not found.axes and found.type == n.INTEGER)


def _reduction(
    name: str,
    b: Builder,
    thing: Any,
    *rest: Any,
    axis: Any = None,
    mask: Any = None,
    back: Any = None,
    dtype: Any = None,
    start: Any = None,
) -> Value:
    more = _kind(name, dtype) | ({"back": operand(back).element} if back else {})
    if name == "findloc" and rest:
        more["value"], rest = operand(rest[0]).element, rest[1:]
    axis, mask, *_ = *rest, *(axis, mask)[len(rest) :]
    if start is not None and name == "sum":
        return reductions.sum_onto(b, operand(start), as_array(b, thing), axis, mask and operand(mask))
    return reductions.reduced(b, name, as_array(b, thing), axis, mask and operand(mask), **more)


for _name, _spec in intrinsics.TABLE.items():
    if _spec.category in ("elemental", "reduction", "location"):
        _function = partial(_elemental if _spec.category == "elemental" else _reduction, _name)
        defines(f"ft.{_name}" + "_" * (_name in ("not", "scan")))(_function)


@defines("ft.idiv")
def _idiv(b: Builder, x: Any, y: Any, op: str = "/") -> Value:
    values = [operand(x), operand(y)]
    type = promoted(values)
    element = n.Binary(op, convert(x.element, type), convert(y.element, type))
    if type.base is not n.Base.INTEGER:
        raise Unsupported("this function takes only integers", "Use / or **.")
    return operators.elementwise(b, values, constants.fold(element) or element, x.weak and y.weak)


defines("ft.ipow")(lambda b, x, y: _idiv(b, x, y, "**"))
defines("ft.cmul")(lambda b, x, y: operators.binary(b, "*", operand(x), operand(y)))
defines("ft.cdiv")(lambda b, x, y: operators.binary(b, "/", operand(x), operand(y)))


@defines("ft.power")
def _power(b: Builder, x: Any, y: Any) -> Value:
    base = operators.as_real(operand(x))
    if operand(y).base is not n.Base.INTEGER:
        return replace(operators.binary(b, "**", base, y), weak=False)
    return operators.elementwise(b, [base, y], n.Binary("**", base.element, y.element))


def _transformed(name: str, b: Builder, things: tuple[Any, ...], axes: Any) -> Value:
    return b.from_fortran(make(name, *(x and b.fortran(as_array(b, x)) for x in things)), axes)


for _name in ("cshift", "eoshift"):
    defines(f"ft.{_name}")(lambda b, x, *rest, name=_name: _transformed(name, b, (x, *rest), full(x).axes))
defines("ft.pack")(lambda b, x, mask, vector=None: _transformed("pack", b, (x, mask, vector), vector and vector.axes))
defines("ft.unpack")(lambda b, x, mask, field: _transformed("unpack", b, (x, mask, field), full(mask).axes))
defines("ft.transfer")(lambda b, x, mold, size=None: _transformed("transfer", b, (x, mold, size), None))
defines("ft.trim")(lambda b, text: Value(make("trim", operand(text).element)))
defines("ft.repeat")(lambda b, text, copies: Value(make("repeat", operand(text).element, index(copies))))
defines("ft.dot_product")(lambda b, x, y: reductions.product(b, full(x), full(y), ()))
defines("ft.matmul")(lambda b, x, y: reductions.product(b, full(x), full(y), (*x.axes[:-1], *y.axes[1:])))


@defines("ft.reshape")
def _reshape(b: Builder, source: Any, shape: Any, pad: Any = None, order: Any = None) -> Value:
    axes = arrays.shape(b, shape)[::-1]
    sizes = n.ArrayConstructor(tuple(axis.size for axis in axes), n.INTEGER)
    places = order and n.ArrayConstructor(tuple(map(index, arrays.items(as_array(b, order)))), n.INTEGER)
    call = make("reshape", b.fortran(full(source)), sizes, pad and b.fortran(full(pad)), places)
    copy = b.from_fortran(call, axes)
    b.share(copy, source)
    return copy


@defines("ft.spread")
def _spread(b: Builder, source: Any, dim: Any, ncopies: Any) -> Value:
    if type(k := constant(dim)) is not int:
        raise Unsupported("the dimension of ft.spread must be a constant")
    wider = arrays.expand_dims(b, source, -k)
    axes = (*wider.axes[: k - 1], Axis.of(b.settled(index(ncopies))), *wider.axes[k:])
    return Value(wider.element, axes)


# ---------------------------------------------------------------- lanes


@dataclass(frozen=True)
class Safe:
    """`ft.safe(array)`, or with `writing`, `ft.safe_at(array)` and then its index."""

    array: Value
    writing: bool
    inside: n.Expr = build.TRUE
    nan: bool = False

    def indexed(self, b: Builder, key: Any) -> Any:
        tests: list[n.Expr] = []
        place, inside = indexing.subscript(b, self.array, key, tests, not self.nan), build.connect("and", tests)
        if self.writing:
            return Safe(replace(place, view=self.array.view), True, inside)
        if not tests:
            return place
        outside = n.Literal(math.nan, n.REAL8) if self.nan else build.ZERO
        return place.computed(merge(place.element, convert(outside, place.type), inside))


defines("ft.safe")(lambda b, array: Safe(full(array), False))
defines("ft.or_nan")(lambda b, array: Safe(full(array), False, nan=True))
defines("ft.safe_at")(lambda b, array: Safe(full(array), True))


@dataclass(frozen=True)
class RunOn(Safe):
    """`ft.run_on(array)`."""

    def indexed(self, b: Builder, key: Any) -> Any:
        array = self.array
        offset: n.Expr = build.ZERO
        for place, axis in reversed([*zip(PLACES, array.axes, strict=False)]):
            offset = build.add(build.multiply(offset, axis.size), place)
        offsets = indexing.subscript(b, Value(offset, array.axes), key, [], False)
        flat = _view(b, array, integer(0), (None,))
        return Safe(flat, False, nan=True).indexed(b, offsets)


defines("ft.run_on")(lambda b, array: RunOn(full(array), False))


@defines("ft.safe_at.set")
def _set(b: Builder, place: Safe, value: Any, where: Any = None) -> None:
    test = operators.binary(b, "&", Value(place.inside, place.array.axes), operand(where or number(True)))
    arrays.copy_to(b, place.array, value, where=None if test.element == build.TRUE else test)


@defines("ft.safe_at.add")
def _add(b: Builder, place: Safe, value: Any, where: Any = None) -> None:
    target = place.array
    if not target.view:
        raise Unsupported("this adds to a temporary copy, which is lost", "Give an array, or a slice of one.")
    test = operators.binary(b, "&", Value(place.inside, target.axes), operand(where or number(True)))
    terms, mask = (b.hold(full(as_array(b, each))) for each in (value, test))
    total = Value(n.Binary("+", target.element, convert(terms.element, target.type)), target.axes)
    b.write(target, total, mask.element, ordered=True)


@defines("ft.fail_if")
def _fail_if(b: Builder, condition: Any, message: Any) -> None:
    place, _, text = str(constant(message)).partition(": ")
    file, _, line = place.rpartition(":")
    pos, text = (Position(file, int(line)), text) if line.isdecimal() else (b.pos, str(constant(message)))
    b.for_each(operand(condition).axes, n.Check(condition.element, text, pos=pos))


@defines("ft.through")
def _through(b: Builder, first: Any, last: Any, step: Any) -> slice:
    return slice(first, integer(build.add(index(last), 1 if (constant(step) or 0) > 0 else -1)), step)


@defines("ft.broadcast ft.widen")  # stored packages may have either name
def _broadcast(b: Builder, value: Any, shape: Any) -> Any:
    if value is None:
        return None
    own = [k for k, size in enumerate(reversed(shape)) if size is None] if isinstance(shape, tuple) else None
    if own is None or len(own) != full(value).rank:
        raise Unsupported(
            "the shape for ft.broadcast must have None for each axis that the value has", "Fix the shape."
        )
    axes = [value.axes[own.index(k)] if x is None else arrays.shape(b, x)[0] for k, x in enumerate(reversed(shape))]
    return Value(value.at([PLACES[k] for k in own]), tuple(axes), present=value.present)


@defines("ft.conforming")
def _conforming(b: Builder, value: Any, old: Any) -> Any:
    b.broadcast([full(value), full(old)])
    return value


@defines("ft.view")
def _view(b: Builder, array: Any, offset: Any, shape: Any, lanes: Any = None) -> Any:
    """The same memory, so that `ft.unview` mostly has nothing left to do."""
    if array is None:
        return None
    before, after = map(constant, lanes) if lanes else (0, 0)
    inner = Value(build.ZERO, full(array).axes[after : array.rank - before])
    start = b.larger(b.settled(index(offset)), build.ZERO)
    axes, flat = list(arrays.shape(b, shape[1:])), start
    stride: n.Expr = build.ONE
    for k, axis in enumerate(axes, after):
        flat, stride = build.add(flat, build.multiply(PLACES[k], stride)), build.multiply(stride, b.length(axis.size))
    flat, left = (
        build.add(flat, build.multiply(PLACES[after + len(axes)], stride)),
        build.subtract(arrays.size(inner, b), start),
    )
    if stride != build.ONE:
        divisor = b.larger(stride, build.ONE)
        left = linear(build.binary("/", build.add(left, build.subtract(divisor, 1)), divisor)).expr()
    most = left if shape[0] is None else b.smaller(b.settled(index(shape[0])), left)
    axes.append(Axis(most, most if b.is_declarable(most) else arrays.size(inner, b)))
    places = []
    for axis in inner.axes[:-1]:
        places.append(make("mod", flat, axis.size))
        flat = build.binary("/", flat, axis.size)
    leading = PLACES[after + len(axes) :][:before]
    everything = [*array.axes[:after], *axes, *array.axes[array.rank - before :]]
    found = array.rearranged(everything, [*PLACES[:after], *places, *[flat] * bool(inner.axes), *leading])
    wanted = None if shape[0] is None or array.present or array.base not in n.NUMBERS else index(shape[0])
    if wanted and b.is_declarable(wanted) and b.at_most(build.add(left, 1), wanted):
        return _padded(b, found, after + len(axes) - 1, wanted)
    return replace(found, present=array.present)


def _padded(b: Builder, part: Value, k: int, size: n.Expr) -> Value:
    """A view that is evidently longer than its array is a copy, which has no values past that part of axis `k`."""
    copy = b.temporary("padded", part.type, [*part.axes[:k], Axis.of(size), *part.axes[k + 1 :]])
    inside, old, unset = replace(copy, axes=part.axes), b.hold(part), build.no_value(part.type)
    b.store(copy, Value(unset))
    b.store(inside, old)

    def put_back() -> None:
        is_set = (
            n.Binary("==", copy.element, copy.element) if part.base in n.REALS else n.Binary("/=", copy.element, unset)
        )
        beyond = n.Binary("and", n.Binary(">=", PLACES[k], part.axes[k].size), is_set)
        b.for_each(copy.axes, n.Check(beyond, "the callee writes outside the array that it is given", pos=b.pos))
        b.write(part, inside, n.Binary("/=", inside.element, old.element))  # another view may overlap it

    b.padded[copy.element] = put_back
    return copy


@defines("ft.unview")
def _unview(b: Builder, array: Any, *views: Any, lanes: Any = None, site: Any = None) -> Any:
    if any(view[1] is not None and not view[1].view for view in views) or (array and not array.axes):
        raise Unsupported("a scalar cannot be passed as an array", "Pass an array of one element.")
    for view in (view for _, view in views if view and view.element in b.padded):
        b.padded[view.element]()
    return array


# ---------------------------------------------------------------- strings and output


@defines("ft.pad")
def _pad(b: Builder, text: Any, length: Any) -> Value:
    known, width = constant(text), constant(length)
    if isinstance(known, str) and type(width) is int:
        return number(known.ljust(width)[: max(width, 0)])
    blanks = make("repeat", number(" ").element, b.length(index(length)))
    padded = b.hold(operand(text).computed(n.Binary("//", text.element, blanks)), "text")
    return padded.computed(n.Substring(padded.element, build.ONE, index(length)))


@defines("ft.substring")
def _substring(b: Builder, text: Any, start: Any, stop: Any) -> Value:
    held = b.hold(operand(text), "text")
    return held.computed(n.Substring(held.element, start and index(start), stop and index(stop)))


@defines("ft.set_substring")
def _set_substring(b: Builder, text: Any, start: Any, stop: Any, new: Any) -> Value:
    held = b.hold(operand(text), "text")
    b.emit(n.Assign(n.Substring(held.element, start and index(start), stop and index(stop)), operand(new).element))
    return held


@defines("ft.compare")
def _compare(b: Builder, x: Any, y: Any) -> Value:
    less, more = (n.Binary(op, operand(x).element, operand(y).element) for op in "<>")
    element = merge(build.integer(-1), merge(build.ONE, build.ZERO, more), less)
    return operators.elementwise(b, [x, y], constants.fold(element) or element)


@dataclass(frozen=True)
class _Lanes:
    value: Value


defines("ft.first_point")(lambda b, mask, loops=None: mask)  # the branch ends in a STOP; it reports every point
defines("ft.Lanes")(lambda b, value: _Lanes(full(value)))


def _write(b: Builder, unit: n.Expr, fmt: Any, items: list[n.Expr]) -> n.Io:
    specifiers = n.Specifier("unit", unit), n.Specifier("fmt", operand(fmt).element)
    return n.Io("write", specifiers, tuple(items), pos=b.pos)


@defines("ft.write_where")
def _write_where(b: Builder, mask: Any, unit: Any, fmt: Any, *things: Any, site: Any = None) -> None:
    if any(isinstance(thing, _Lanes) and thing.value.rank != full(mask).rank for thing in things):
        raise Unsupported("an array cannot be printed for each of several points", "Print its elements.")
    items = [thing.value.element if isinstance(thing, _Lanes) else b.fortran(full(thing)) for thing in things]
    stmt = _write(b, index(unit), fmt, items)
    b.for_each(mask.axes, stmt if mask.element == build.TRUE else n.If(mask.element, (stmt,), pos=b.pos))


defines("ft.write")(lambda b, unit, fmt, *things, site=None: _write_where(b, number(True), unit, fmt, *things))


@defines("ft.written")
def _written(b: Builder, old: Any, fmt: Any, *things: Any, site: Any = None) -> Value:
    held = b.hold(operand(old), "text")
    b.emit(_write(b, held.element, fmt, [b.fortran(full(thing)) for thing in things]))
    return held
