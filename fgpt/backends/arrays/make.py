"""Constructors of array IR that work out the type, axes and tracing of what they make."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from fgpt.backends.arrays import nodes as a
from fgpt.backends.arrays.axes import Axes, Axis, Facts, own_axes, union
from fgpt.ir import nodes as n

_TYPES = {bool: n.LOGICAL, int: n.INTEGER, str: n.STRING}
_OPPOSITE = {"is": "is not", "==": "!=", "<": ">=", ">": "<="}
_OPPOSITE |= {second: first for first, second in _OPPOSITE.items()}


def literal(value: Any, type: n.Type | None = None) -> a.Literal:
    return a.Literal(value, type=type or _TYPES.get(value.__class__, a.OBJECT))


NONE, TRUE = literal(None), literal(True)
ALL = a.Slice(operands=(NONE, NONE, NONE))
MODEL = a.Ref(a.MODEL)


def zero(type: n.Type) -> a.Literal:
    blanks = {n.Base.CHARACTER: "", n.Base.COMPLEX: 0j, n.Base.REAL: 0.0, n.Base.LOGICAL: False}
    return literal(blanks.get(type.base, 0), type)


def flag(value: object) -> a.Expr | None:
    """For a keyword that is left out unless it is true, or not zero."""
    return literal(value) if value else None


def dtype(type: n.Type) -> a.Expr:
    return a.Library("dtype", type=type)


def typed(node: a.Expr, type: n.Type, facts: Facts, rank: int = 0, view: n.Symbol | None = None) -> a.Expr:
    return _retyped(node, type, union(facts.lanes, own_axes(rank)), facts.traced, view)


def like(node: a.Expr, other: a.Expr) -> a.Expr:
    return _retyped(node, other.type, other.axes, other.traced, None)


def _retyped(node: a.Expr, type: n.Type, axes: Axes, traced: bool, view: n.Symbol | None) -> a.Expr:
    node = replace(node, order=axes) if isinstance(node, a.Subscript) else node  # an item of a list
    return replace(node, type=type, axes=axes, traced=traced, view=view)


def call(function: str, /, *operands: a.Expr, **keywords: a.Expr | None) -> a.Call:
    given = {key: value for key, value in keywords.items() if value is not None}
    return a.Call(function, tuple(given), operands=(*operands, *given.values()))


def action(function: str, /, *operands: a.Expr, **keywords: a.Expr | None) -> a.Call:
    """A call that stays even if nothing uses its value."""
    return replace(call(function, *operands, **keywords), pure=False)


def group(items: Iterable[a.Expr]) -> a.Expr:
    return a.Pack("tuple", operands=tuple(items))


def listed(items: Iterable[a.Expr]) -> a.Expr:
    return a.Pack("list", operands=tuple(items))


def mapping(items: Mapping[str, a.Expr]) -> a.Expr:
    return a.Pack("dict", tuple(items), operands=tuple(items.values()))


def member(base: a.Expr, name: str) -> a.Expr:
    return a.Member(name, operands=(base,))


def item(base: a.Expr, place: int) -> a.Expr:
    return a.Subscript((), operands=(base, literal(place)))


def extent(array: a.Expr, axis: Axis) -> a.Expr:
    return replace(item(member(array, "shape"), array.axes.index(axis)), type=n.INTEGER)


def elementwise(op: str, type: n.Type, *operands: a.Expr) -> a.Expr:
    axes, traced = operands[0].axes, False
    for operand in operands:
        axes = axes if operand.axes in (axes, ()) else union(axes, operand.axes)
        traced |= operand.traced
    return a.Elementwise(op, operands=operands, type=type, axes=axes, traced=traced)


def cast(value: a.Expr, type: n.Type) -> a.Expr:
    return elementwise("cast", type, value)


def is_weak(value: a.Expr) -> bool:
    """Whether it is a Python number that would take the kind of what it meets."""
    if not isinstance(value, a.Literal):
        return False
    base = value.type.base
    return base in (n.Base.REAL, n.Base.COMPLEX) or (base is n.Base.INTEGER and value.type.kind != 4)


def strong(value: a.Expr) -> a.Expr:
    return cast(value, value.type) if is_weak(value) else value


def constant(value: a.Expr) -> a.Literal | None:
    """The number, if it is one, with or without its cast."""
    if isinstance(value, a.Elementwise) and value.op == "cast" and value.type == value.operands[0].type:
        value = value.operands[0]
    number = value.type is not a.OBJECT and value.type.base is not n.Base.CHARACTER
    return value if isinstance(value, a.Literal) and number else None


def negative(value: a.Expr) -> a.Expr:
    if isinstance(value, a.Literal) and value.type.base is not n.Base.COMPLEX:
        return literal(-value.value, value.type)
    return elementwise("negate", value.type, value)


def negation(value: a.Expr) -> a.Expr:
    if isinstance(value, a.Elementwise) and value.op == "not":
        return value.operands[0]
    if isinstance(value, a.Elementwise) and value.op in _OPPOSITE:
        ordered = all(x.type.base is n.Base.INTEGER for x in value.operands)  # NaN is neither less, nor at least
        if ordered or value.op not in ("<", "<=", ">", ">="):
            return replace(value, op=_OPPOSITE[value.op])
    return elementwise("not", value.type, value)


def both(first: a.Expr | None, second: a.Expr) -> a.Expr:
    return elementwise("and", n.LOGICAL, first, second) if first else second


def is_none(value: a.Expr) -> a.Expr:
    return a.Elementwise("is", operands=(value, NONE), type=n.LOGICAL)


def any_point(mask: a.Expr) -> a.Expr:
    return replace(call(".any", mask), type=n.LOGICAL, traced=mask.traced) if mask.axes else mask


def select(mask: a.Expr, yes: a.Expr, no: a.Expr) -> a.Expr:
    if isinstance(yes, a.Literal) and yes.type.base is n.Base.LOGICAL:
        return elementwise("or" if yes.value else "and", yes.type, no, mask if yes.value else negation(mask))
    return where(mask, yes, no)


def where(mask: a.Expr, yes: a.Expr, no: a.Expr) -> a.Expr:
    return elementwise("where", yes.type, mask, strong(yes) if is_weak(no) else yes, no)


def choice(test: a.Expr, yes: a.Expr, no: a.Expr) -> a.Expr:
    return a.Choice(operands=(test, yes, no), type=no.type, axes=no.axes, traced=yes.traced or no.traced)


def copy(value: a.Expr) -> a.Expr:
    return like(call(".copy", value), value)


def renamed(value: a.Expr, names: Mapping[Axis, Axis]) -> a.Expr:
    return in_order(value, tuple(names.get(axis, axis) for axis in value.axes))


def in_order(value: a.Expr, order: Axes) -> a.Expr:
    """The value with these names for its axes."""
    if isinstance(value, a.Rename):
        order = tuple(order[value.axes.index(axis)] for axis in value.order)
        value = value.operands[0]
    if order == value.axes:
        return value
    return a.Rename(order, operands=(value,), type=value.type, axes=union(order), traced=value.traced, view=value.view)


def unrenamed(value: a.Expr) -> a.Expr:
    """Without new names for its axes that leave them in their order."""
    return value.operands[0] if isinstance(value, a.Rename) and value.order == value.axes else value


def aligned(value: a.Expr, order: Axes) -> a.Expr:
    return value if order == value.axes or not value.axes else a.Align(order, operands=(value,), traced=value.traced)


def broadcast(value: a.Expr, sizes: Mapping[Axis, a.Expr], traced: bool = False) -> a.Expr:
    """The value repeated along those of the axes that it lacks."""
    missing = {axis: size for axis, size in sizes.items() if axis not in value.axes}
    if not missing:
        return value
    traced |= value.traced
    if isinstance(value, a.Broadcast):
        value, *lengths = (inner := value).operands
        missing |= zip((axis for axis in inner.axes if axis not in value.axes), lengths, strict=True)
    operands = (strong(value), *(missing[axis] for axis in sorted(missing)))
    return a.Broadcast(operands=operands, type=value.type, axes=union(value.axes, missing), traced=traced)
