"""Small constructors for passes: arithmetic that stays tidy, bounds of arrays, and temporaries."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import attrgetter
from typing import Any

from fgpt.ir import intrinsics
from fgpt.ir import nodes as n
from fgpt.ir.affine import linear
from fgpt.ir.errors import NOWHERE, Position
from fgpt.ir.walk import Kind, as_section, changed, holds, last_name, root, statements

TRUE = n.Literal(True, n.LOGICAL)
FALSE = n.Literal(False, n.LOGICAL)
_NOT_SET = " not set yet"


def integer(value: int, type: n.Type = n.INTEGER) -> n.Literal:
    return n.Literal(value, type)


ZERO, ONE = integer(0), integer(1)


def no_value(type: n.Type) -> n.Literal:
    """What a variable holds until something sets it."""
    if type.base is n.Base.INTEGER:
        return n.Literal(-(2 ** (8 * type.kind - 1)) + 1, type)
    return n.Literal(math.nan if type.base is n.Base.REAL else complex(math.nan, math.nan), type)


def mark(type: n.Type) -> n.Expr:
    """The same, but for a real it can be told from any NaN that the data has."""
    return intrinsics.make("_no_value", n.Literal(0.0, type)) if type.base is n.Base.REAL else no_value(type)


def is_marked(value: n.Expr) -> n.Expr:
    real = value.type.base is n.Base.REAL
    return intrinsics.make("_has_no_value", value) if real else n.Binary("==", value, no_value(value.type))


def emptying(symbol: n.Symbol, value: n.Expr) -> n.Assign:
    """Gives a variable one of those, where the Fortran gives it nothing."""
    target = as_section(n.Var(symbol)) if symbol.allocatable and symbol.rank else n.Var(symbol)
    return n.Assign(target, value, pos=symbol.pos, comment=_NOT_SET)


def emptied(stmt: n.Stmt) -> n.Symbol | None:
    """The variable, if it is such a statement. The source's own have a line of their own."""
    symbol = root(stmt.target) if isinstance(stmt, n.Assign) and stmt.comment == _NOT_SET else None
    return symbol if symbol and symbol.pos == stmt.pos else None


def convert(value: n.Expr, type: n.Type) -> n.Expr:
    return value if value.type == type or type.base in (n.Base.CHARACTER, n.Base.DERIVED) else n.Convert(value, type)


def _operand(value: n.Expr | int) -> n.Expr:
    return integer(value) if isinstance(value, int) else value


def _widest(*values: n.Expr) -> n.Type:
    return max([value.type for value in values], key=attrgetter("kind"))


def add(a: n.Expr, b: n.Expr | int) -> n.Expr:
    """Of scalar integers, as are `subtract` and `multiply`."""
    b = _operand(b)
    return (linear(a, False) + linear(b, False)).expr(_widest(a, b))


def subtract(a: n.Expr, b: n.Expr | int) -> n.Expr:
    b = _operand(b)
    return (linear(a, False) - linear(b, False)).expr(_widest(a, b))


def multiply(a: n.Expr, b: n.Expr | int) -> n.Expr:
    b = _operand(b)
    return linear(binary("*", a, b), False).expr(_widest(a, b))


def binary(op: str, a: n.Expr, b: n.Expr | int) -> n.Expr:
    """An operation on two integers of any kinds."""
    b = _operand(b)
    return n.Binary(op, convert(a, _widest(a, b)), convert(b, _widest(a, b)))


def negate(condition: n.Expr) -> n.Expr:
    match condition:
        case n.Unary("not", operand):
            return operand
        case n.Literal(value):
            return n.Literal(not value, condition.type)
    return n.Unary("not", condition)


def connect(op: str, conditions: Iterable[n.Expr]) -> n.Expr:
    """`op` is "and" or "or"."""
    neutral = TRUE if op == "and" else FALSE
    out: n.Expr = neutral
    for condition in conditions:
        if condition != neutral:
            condition = convert(condition, n.LOGICAL)
            out = condition if out is neutral else n.Binary(op, out, condition)
    return out


def unconverted(value: n.Expr) -> n.Expr:
    """An array keeps its bounds in the conversion that an assignment makes. One that the source spells has a Paren."""
    return value.operand if isinstance(value, n.Convert) else value


def trips(start: n.Expr, stop: n.Expr, step: n.Expr) -> n.Expr:
    """How many values a triplet has; zero or less if it has none."""
    if isinstance(stop, n.Var) and start == step == ONE and stop.type == n.INTEGER:  # as most bounds are
        return n.Var(stop.symbol)
    stride = linear(step).value
    if stride in (1, -1):
        return ((linear(stop, False) - linear(start, False)) * stride + 1).expr(_widest(stop, start, ONE))
    return binary("/", n.Paren(add(subtract(stop, start), step)), step)


def at_least_zero(count: n.Expr) -> n.Expr:
    known = linear(count).value
    if known is not None:
        return count if known >= 0 else integer(0, count.type)
    return intrinsics.make("max", count, integer(0, count.type))


def inquiry(name: str, array: n.Expr, axis: int) -> n.Expr:
    return intrinsics.make(name, array, integer(axis + 1))


def lower(array: n.Expr, axis: int) -> n.Expr:
    """The declared lower bound of a Var's or Component's last name. Axes count from 0."""
    if isinstance(array, n.View):
        return ONE
    symbol = last_name(array)
    assert symbol
    return symbol.dims[axis].lower or inquiry("lbound", array, axis)


def upper(array: n.Expr, axis: int) -> n.Expr:
    if isinstance(array, n.View):
        return extent(array, axis)
    symbol = last_name(array)
    assert symbol
    dim = symbol.dims[axis]
    if dim.upper and not symbol.changing_bounds:
        return dim.upper
    return subtract(add(dim.lower, inquiry("size", array, axis)), 1) if dim.lower else inquiry("ubound", array, axis)


def bounds(array: n.Expr, axis: int) -> tuple[n.Expr, n.Expr]:
    """Of what an Index subscripts."""
    if isinstance(array, n.Var):
        return lower(array, axis), upper(array, axis)
    return ONE, extent(array, axis)


def triplet(array: n.Expr, axis: int, section: n.Range) -> tuple[n.Expr, n.Expr, n.Expr]:
    return section.start or lower(array, axis), section.stop or upper(array, axis), section.step or ONE


def array_operands(expr: n.Expr) -> list[n.Expr]:
    """The operands that give an elementwise expression its shape; none for any other expression."""
    operands: Sequence[n.Expr | None] = ()
    match expr:
        case n.Unary() | n.Paren() | n.Convert():
            operands = [expr.operand]
        case n.Binary():
            operands = [expr.left, expr.right]
        case n.Intrinsic() if intrinsics.TABLE[expr.name].category == "elemental":
            operands = expr.args
        case n.Substring() | n.Component():
            operands = [expr.base]
        case n.Index(n.Component(base)):
            operands = [base]
    return [operand for operand in operands if operand is not None and operand.rank]


def declared_extents(symbol: n.Symbol) -> list[n.Expr | None]:
    """As they are on entry; None for an axis that lacks a bound."""
    if symbol._extents is None:
        symbol._extents = [trips(d.lower, d.upper, ONE) if d.lower and d.upper else None for d in symbol.dims]
    return symbol._extents  # type: ignore[no-any-return]


def extent(expr: n.Expr, axis: int) -> n.Expr:
    """The length of an array expression along an axis; it may be negative where it stands for zero.

    Declared bounds are used as they are written, so run `mark_changing_bounds` first.
    """
    if isinstance(expr, n.Var) and not expr.symbol.changing_bounds and (size := declared_extents(expr.symbol)[axis]):
        return size
    if operands := array_operands(expr):
        return extent(operands[0], axis)
    match expr:
        case n.Var() | n.Component():
            symbol = last_name(expr)
            if symbol and symbol.dims[axis].upper:
                return trips(lower(expr, axis), upper(expr, axis), ONE)
        case n.Index(base, subscripts):
            at, part = [(i, s) for i, s in enumerate(subscripts) if isinstance(s, n.Range) or s.rank][axis]
            if part == n.Range():
                return extent(base, at)
            return trips(*triplet(base, at, part)) if isinstance(part, n.Range) else extent(part, 0)
        case n.View(base, offset, extents):
            others = product(filter(None, extents))
            rest = subtract(intrinsics.make("size", base) if base.rank else ONE, offset)
            # One of assumed size ends within the last of its columns.
            whole = binary(
                "/", n.Paren(subtract(add(rest, others), 1)), intrinsics.make("max", others, convert(ONE, others.type))
            )
            return extents[axis] or (whole if axis else rest)
        case n.Table(values):
            return integer(values.shape[axis])
    return inquiry("size", expr, axis)


def shape(array: n.Expr) -> list[n.Expr]:
    return [extent(array, axis) for axis in range(array.rank)]


def product(factors: Iterable[n.Expr]) -> n.Expr:
    return reduce(partial(binary, "*"), list(factors) or [ONE])


def size(array: n.Expr) -> n.Expr:
    return product(extent(array, axis) for axis in range(array.rank))


def first_element(actual: n.Expr) -> n.Index:
    """Of an array, a section or an element."""
    array, parts = as_section(actual).base, as_section(actual).subscripts
    starts = (part.start or lower(array, i) if isinstance(part, n.Range) else part for i, part in enumerate(parts))
    return n.Index(array, tuple(starts))


def select(array: n.Expr, subscripts: tuple[n.Expr | n.Range, ...], lowers: tuple[n.Expr, ...]) -> n.Expr:
    """Subscript an array designator whose axes are numbered from `lowers`."""
    if isinstance(array, n.Substring) or (isinstance(array, n.Component) and array.base.rank):
        return replace(array, base=select(array.base, subscripts, lowers))
    if isinstance(array, n.Index) and isinstance(array.base, n.Component) and array.base.base.rank:
        return replace(array, base=select(array.base, subscripts, lowers))
    base, parts = as_section(array).base, as_section(array).subscripts
    given = iter(zip(subscripts, lowers, strict=True))
    out: list[n.Expr | n.Range] = []
    for axis, part in enumerate(parts):
        if isinstance(part, n.Range):
            out.append(_within(part, base, axis, *next(given)))
        elif part.rank:
            subscript, low = next(given)
            out.append(select(part, (subscript,), (low,)))
        else:
            out.append(part)
    return n.Index(base, tuple(out), as_section(array).or_nan)


def _within(section: n.Range, base: n.Expr, axis: int, subscript: n.Expr | n.Range, low: n.Expr) -> n.Expr | n.Range:
    first, step = section.start or lower(base, axis), section.step or ONE

    def place(index: n.Expr) -> n.Expr:
        if not index.rank:
            return add(first, multiply(subtract(index, low), step))
        shift = subtract(first, multiply(low, step))
        scaled = index if section.step is None else binary("*", index, step)
        return scaled if linear(shift).value == 0 else binary("+", scaled, shift)

    if not isinstance(subscript, n.Range):
        return place(subscript)
    stride = multiply(step, subscript.step) if subscript.step else section.step
    start = place(subscript.start) if subscript.start else section.start
    stop = place(subscript.stop) if subscript.stop else section.stop
    if not subscript.stop and (linear(subscript.step or ONE).value or 0) <= 0 and linear(step).value not in (1, -1):
        # Going backwards, it matters that the section's own end may lie past its last element.
        stop = add(first, multiply(subtract(trips(first, section.stop or upper(base, axis), step), 1), step))
    return n.Range(start, stop, stride)


def offset_of(element: n.Index) -> n.Expr:
    """How many elements of its array come before it."""
    offset: n.Expr = ZERO
    for axis, subscript in reversed(list(enumerate(element.subscripts))):
        assert isinstance(subscript, n.Expr)
        before = multiply(offset, extent(element.base, axis))
        offset = add(before, subtract(subscript, lower(element.base, axis)))
    return offset


def dims_of(extents: Iterable[n.Expr]) -> tuple[n.Dim, ...]:
    return tuple(n.Dim(ONE, size) for size in extents)


def nest(
    indices: Sequence[tuple[n.Var, n.Expr, n.Expr, n.Expr]], body: Iterable[n.Stmt], pos: Position
) -> tuple[n.Stmt, ...]:
    """Loops over `(var, start, stop, step)`, the first innermost."""
    out = tuple(body)
    for var, start, stop, step in indices:
        bounds = (convert(start, var.type), convert(stop, var.type), convert(step, var.type))
        out = (n.Do(var, *bounds, out, pos=pos),)
    return out


def free(target: n.Expr, pos: Position, kind: type[n.Deallocate] = n.Deallocate) -> n.Stmt:
    """Deallocate it, if it is allocated."""
    return n.If(intrinsics.make("allocated", target), (kind(target, pos=pos),), pos=pos)


def tested_inside(loop: n.While, name: str) -> n.While:
    """With its condition as its first statement, so that others can be put before that."""
    test = n.If(negate(loop.condition), (n.Exit(name, pos=loop.pos),), pos=loop.pos)
    return replace(loop, condition=TRUE, body=(test, *loop.body), name=name)


class Scope:
    """Collects the variables that a pass adds to a procedure, under names that it does not use yet."""

    def __init__(self, procedure: n.Procedure) -> None:
        self.procedure = procedure
        self.added: list[n.Symbol] = []
        self._taken: set[str] | None = None
        self._counts: dict[str, int] = {}  # where the search for each stem's next name goes on

    def name(self, stem: str) -> str:
        if self._taken is None:
            self._taken = {s.name for s in (*self.procedure.args, *self.procedure.locals)} | {self.procedure.name}
            named = (n.Do, n.While, n.Block)
            self._taken |= {s.name for s in statements(self.procedure.body, *named) if isinstance(s, named)}
        name = stem
        while name in self._taken:
            self._counts[stem] = self._counts.get(stem, 1) + 1
            name = f"{stem}{self._counts[stem]}"
        self._taken.add(name)
        return name

    def variable(self, stem: str, type: n.Type, dims: tuple[n.Dim, ...] = (), **attributes: Any) -> n.Var:
        attributes.setdefault("pos", self.procedure.pos)
        symbol = n.Symbol(self.name(stem + "_"), type, dims, owner=self.procedure.key, temporary=True, **attributes)
        self.added.append(symbol)
        return n.Var(symbol)

    def array(self, stem: str, type: n.Type, rank: int) -> n.Var:
        """A variable that takes its shape from what is assigned to it."""
        deferred = type.base is n.Base.CHARACTER and type.length is None
        return self.variable(stem, type, (n.Dim(),) * rank, allocatable=rank > 0 or deferred)

    def hold(self, stem: str, value: n.Expr, out: list[n.Stmt], pos: Position = NOWHERE) -> n.Expr:
        """Evaluate `value` now, by a statement added to `out`."""
        if isinstance(value, n.Literal):
            return value
        held = self.array(stem, replace(value.type, length=None), value.rank)
        out.append(n.Assign(held, value, pos=pos))
        return held

    def finish(self, body: Iterable[n.Stmt], **changes: Any) -> n.Procedure:
        body = tuple(body)  # a generator may still add variables
        declared = (*changes.pop("locals", self.procedure.locals), *self.added)
        return changed(self.procedure, body=body, locals=declared, **changes)


def each_procedure(program: n.Program, change: Callable[[n.Procedure], n.Procedure]) -> n.Program:
    return with_procedures(program, {key: change(procedure) for key, procedure in program.procedures.items()})


def with_procedures(program: n.Program, procedures: dict[str, n.Procedure]) -> n.Program:
    """The same program if these are its procedures already, so that it keeps its analyses."""
    return program if procedures == program.procedures else replace(program, procedures=procedures)


def contains(procedure: n.Procedure, *kinds: Kind) -> bool:
    """Whether its body has a node of one of these kinds."""
    return holds(procedure, *kinds)
