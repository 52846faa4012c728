"""Brings each statement down to scalar arithmetic in loops, and calls on plain variables.

A rule turns a statement into simpler ones, which go through the rules again.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from fgpt.backends.fortran.tapenade import records
from fgpt.backends.fortran.tapenade.arguments import Arguments
from fgpt.backends.fortran.tapenade.reallocation import Reallocate
from fgpt.backends.fortran.tapenade.signatures import Sizes, extents, in_caller, returns_by_argument
from fgpt.ir import build, constants, intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects, reallocates
from fgpt.ir.errors import refuse
from fgpt.ir.passes.calls.functions import hoist
from fgpt.ir.passes.calls.presence import presence_tests
from fgpt.ir.passes.control.associate import bound_inquiry
from fgpt.ir.passes.loops.scalarise import name_tables, needs_copy, scalarise
from fgpt.ir.walk import is_whole

_DEEPEST = 60  # rounds of rules; a statement that needs more is going in circles
_TOO_HARD = "this statement cannot be written for Tapenade"
Simpler = Sequence[n.Stmt] | None


@n.node
class _Fill(n.Assign):
    """To an allocatable scalar that is allocated by now."""


def lower(procedure: n.Procedure, effects: Effects, sizes: Sizes, differentiated: bool) -> n.Procedure:
    lowering = _Lowering(procedure, effects, sizes, differentiated)
    body = name_tables(walk.rewrite(procedure.body, _by_axis), lowering.scope)
    return lowering.scope.finish(lowering.share_counters(lowering.body(body, 0), 0))


class _Lowering:
    def __init__(self, procedure: n.Procedure, effects: Effects, sizes: Sizes, differentiated: bool) -> None:
        self.differentiated = differentiated
        self.scope, self.effects, self.sizes = build.Scope(procedure), effects, sizes
        self.counters: list[n.Var] = []
        self.rules: list[Callable[[Any], Simpler]] = [
            self._while,
            self._results,
            self._allocation,
            self._reallocation,
            self._merge,
            self._arrays,
            self._records,
            self._items,
            self._roots,
            self._quotients,
        ]

    def body(self, body: Iterable[n.Stmt], depth: int) -> list[n.Stmt]:
        return [new for stmt in body for new in self._statement(stmt, depth)]

    def _statement(self, stmt: n.Stmt, depth: int) -> list[n.Stmt]:
        if depth > _DEEPEST:
            raise refuse(stmt.pos, _TOO_HARD, "Write it with DO loops over scalars.")
        for rule in self.rules:
            if (simpler := rule(stmt)) is not None and tuple(simpler) != (stmt,):
                return self.body(simpler, depth + 1)
        if isinstance(stmt, n.Io):
            return [stmt]
        arguments = Arguments(self.scope, self.effects, self.sizes, stmt.pos, self.differentiated)

        def call(node: Any) -> Any:
            return arguments.call(node) if isinstance(node, n.FunctionCall) else node

        new = walk.rewrite_own(stmt, call)
        new = arguments.call(new) if isinstance(new, n.Call) else new
        new = walk.map_bodies(new, lambda inner: self.body(inner, depth))
        return [*self.body(arguments.before, depth + 1), new, *self.body(arguments.after, depth + 1)]

    def _replaced(
        self, stmt: n.Stmt, wanted: Callable[[Any], bool], make: Callable[[Any, list[n.Stmt]], n.Expr]
    ) -> Simpler:
        """With each outermost wanted expression of the statement itself computed by `make` beforehand."""
        out: list[n.Stmt] = []

        def visit(node: Any) -> Any:
            if isinstance(node, n.ImpliedDo):
                return node
            return make(node, out) if wanted(node) else walk.map_children(node, visit)

        new = walk.map_expressions(stmt, visit)
        return None if new is stmt else [*out, new]

    # ------------------------------------------------------------ rules

    def _while(self, stmt: n.Stmt) -> Simpler:
        """Statements that compute the condition have to be inside the loop."""
        if not isinstance(stmt, n.While):
            return None
        parts = list(walk.walk(stmt.condition))
        if not any(isinstance(e, n.FunctionCall | n.Intrinsic) or getattr(e, "op", "") == "**" for e in parts):
            return None
        return [build.tested_inside(stmt, stmt.name or self.scope.name("loop"))]

    def _allocation(self, stmt: n.Stmt) -> Simpler:
        """SOURCE=, MOLD=, STAT= and MOVE_ALLOC, in terms of plain ALLOCATE."""
        match stmt:
            case n.Deallocate(target, n.Expr() as stat):
                there = presence_tests(target)[-1]
                codes = ((n.Assign(stat, build.integer(code, stat.type), pos=stmt.pos),) for code in (0, 1))
                return [n.If(there, *codes, pos=stmt.pos), n.If(there, (replace(stmt, stat=None),), pos=stmt.pos)]
            case n.Allocate(target, dims, n.Expr() as source):
                fill = [] if stmt.mold else [n.Assign(_all_of(target), source, pos=stmt.pos)]
                return [replace(stmt, dims=dims or _bounds(source), source=None, mold=False), *fill]
            case n.IntrinsicCall("move_alloc", (n.Expr() as source, n.Expr() as target)):
                copy = n.Allocate(target, source=source, pos=stmt.pos)
                return [build.free(target, stmt.pos), copy, n.Deallocate(source, pos=stmt.pos)]
        return None

    def _results(self, stmt: n.Stmt) -> Simpler:
        """A function that gives an array or a record becomes a call; one that changes something stands alone."""

        def by_argument(node: Any) -> bool:
            callee = self.effects.callee(node) if isinstance(node, n.FunctionCall) else None
            if not callee or not returns_by_argument(callee) or callee.key in self.effects.program.entries:
                return False
            return not (callee.elemental and node.rank)

        def call(node: n.FunctionCall, out: list[n.Stmt]) -> n.Expr:
            callee = self.effects.callee(node)
            assert callee and callee.result
            held = self.scope.array(callee.name, callee.result.type, node.rank)
            if shape := [in_caller(extent, callee, node) for extent in extents(callee.result)]:
                out.append(n.Allocate(held, build.dims_of(shape), pos=stmt.pos))
            out.append(n.Call(node.callee, (*node.args, held), pos=stmt.pos))
            return held

        def changes(node: Any) -> bool:
            callee = self.effects.callee(node) if isinstance(node, n.FunctionCall) and not node.rank else None
            return bool(callee and self.effects.procedure(callee).writes.keys() - {callee.result})

        if isinstance(stmt, n.Where):
            return None
        return self._replaced(stmt, by_argument, call) or hoist(stmt, changes, self.scope)

    def _reallocation(self, stmt: n.Stmt) -> Simpler:
        symbol = walk.last_name(stmt.target) if isinstance(stmt, n.Assign) else None
        if not isinstance(stmt, n.Assign) or not symbol or not symbol.allocatable or isinstance(stmt.target, n.Index):
            return None
        target, value = stmt.target, stmt.value
        if not symbol.rank:
            if type(stmt) is not n.Assign or symbol.type.base is n.Base.CHARACTER:
                return None
            return [Reallocate(target, pos=stmt.pos), _Fill(target, value, pos=stmt.pos, comment=stmt.comment)]
        if not reallocates(stmt):
            return [replace(stmt, target=_all_of(target))]
        if symbol.type.base is n.Base.CHARACTER and symbol.type.length is None:
            message = "an array of strings that takes its length from this statement cannot be written for Tapenade"
            raise refuse(stmt.pos, message, "Assign it to an array whose length is declared.")
        if target in _operands(value):  # it conforms to itself
            return [n.Assign(_all_of(target), _as_section(value, target), pos=stmt.pos, comment=stmt.comment)]
        out: list[n.Stmt] = []
        own, listed = any(node == target for node in walk.walk(value)), _bare(value)
        varies = (own and isinstance(listed, n.ArrayConstructor)) or getattr(listed, "name", "") == "pack"
        if own:
            value = self.scope.hold(symbol.name, n.Paren(value), out, stmt.pos)
        allocate = Reallocate(target, _bounds(build.unconverted(value)), varies=varies, pos=stmt.pos)
        return [*out, allocate, replace(stmt, target=_all_of(target), value=value)]

    def _merge(self, stmt: n.Stmt) -> Simpler:
        """As IF, so that the value not taken cannot put a NaN into the derivative."""

        def wanted(node: Any) -> bool:
            return isinstance(node, n.Intrinsic) and node.name == "merge" and not node.rank

        def choice(target: n.Expr, call: Any) -> n.Stmt:
            one, other = (n.Assign(target, value, pos=stmt.pos) for value in call.args[:2])
            return n.If(call.args[2], (one,), (other,), pos=stmt.pos, comment=stmt.comment)

        def make(call: Any, out: list[n.Stmt]) -> n.Expr:
            is_text = call.type.base is n.Base.CHARACTER
            length = constants.fold(intrinsics.make("len", call.args[0])) if is_text else None
            chosen = self.scope.array("chosen", replace(call.type, length=length), 0)
            out.append(choice(chosen, call))
            return chosen

        if isinstance(stmt, n.Assign) and wanted(stmt.value):
            return [choice(stmt.target, stmt.value)]
        return self._replaced(stmt, wanted, make)

    def _arrays(self, stmt: n.Stmt) -> Simpler:
        if isinstance(stmt, n.Assign) and isinstance(stmt.value, n.Literal) and _is_regular(stmt.target):
            return None  # this tells Tapenade that the old values are gone
        if not any(getattr(node, "rank", 0) for node in walk.walk(walk.header(stmt))):
            return None
        if isinstance(stmt, n.Assign) and stmt.target.rank and needs_copy(stmt, self.effects):
            out: list[n.Stmt] = []  # Tapenade would have to save a copy of the whole variable
            held = self.scope.hold("values", n.Paren(stmt.value), out, stmt.pos)
            return *out, replace(stmt, value=held)
        return scalarise(stmt, self.scope, self.effects, hypot=True)

    def _records(self, stmt: n.Stmt) -> Simpler:
        if isinstance(stmt, n.Assign) and stmt.target.type.derived and not isinstance(stmt.value, n.FunctionCall):
            return records.by_component(stmt, self.scope)
        return None

    def _items(self, stmt: n.Stmt) -> Simpler:
        """Array expressions in an output list."""
        if not isinstance(stmt, n.Io):
            return None

        def wanted(node: Any) -> bool:
            return any(node is item for item in stmt.items) and bool(node.rank) and not walk.root(node)

        return self._replaced(stmt, wanted, lambda item, out: self.scope.hold("items", item, out, stmt.pos))

    def _roots(self, stmt: n.Stmt) -> Simpler:
        """Tapenade guards the infinite slope of `x**0.7` at zero only if the exponent is a variable."""

        def is_root(node: Any) -> bool:
            real = isinstance(node, n.Binary) and node.op == "**" and node.right.type.base is n.Base.REAL
            value = constants.evaluate(node.right) if real and not node.rank else None
            return value is not None and 0 < value < 1 and constants.evaluate(node) is None

        def make(power: n.Binary, out: list[n.Stmt]) -> n.Expr:
            exponent = self.scope.variable("exponent", power.right.type)
            out.append(n.Assign(exponent, power.right, pos=stmt.pos))
            return replace(power, right=exponent)

        return self._replaced(stmt, is_root, make)

    def _quotients(self, stmt: n.Stmt) -> Simpler:
        """In a statement that it differentiates, Tapenade turns the integers `1/k` into `1.0/k`."""

        def is_quotient(node: Any) -> bool:
            return isinstance(node, n.Binary) and node.op == "/" and node.type.base is n.Base.INTEGER and not node.rank

        def make(quotient: n.Expr, out: list[n.Stmt]) -> n.Expr:
            return constants.fold(quotient) or self.scope.hold("quotient", quotient, out, stmt.pos)

        real = isinstance(stmt, n.Call) or (isinstance(stmt, n.Assign) and stmt.target.type.base in n.REALS)
        return self._replaced(stmt, is_quotient, make) if real else None

    # ------------------------------------------------------------ afterwards

    def share_counters(self, body: Iterable[n.Stmt], depth: int) -> Iterator[n.Stmt]:
        """The new loops need only one counter for each depth."""
        for stmt in body:
            var = stmt.var.symbol if isinstance(stmt, n.Do) and stmt.var.type == n.INTEGER else None
            new = var in self.scope.added
            stmt = walk.map_bodies(stmt, partial(self.share_counters, depth=depth + new))
            while new and len(self.counters) <= depth:
                self.counters.append(n.Var(n.Symbol(f"i{len(self.counters) + 1}", n.INTEGER, hidden=True)))
                self.scope.added.append(self.counters[-1].symbol)
            yield walk.substitute(stmt, {var: self.counters[depth]}) if var and new else stmt


def _bare(expr: Any) -> Any:
    """What gives an elementwise expression its shape."""
    while operands := build.array_operands(expr):
        expr = operands[0]
    return expr


def _by_axis(call: n.Node) -> n.Node:
    """SHAPE, LBOUND and UBOUND, in terms of one axis at a time."""

    def bound(name: str, axis: int) -> n.Expr:
        if is_whole(array):
            return build.inquiry(name, array, axis)
        return build.ONE if name == "lbound" else build.inquiry("size", array, axis)

    match call:
        case n.Intrinsic("shape", (n.Expr() as array,)):
            sizes = (build.convert(build.inquiry("size", array, axis), call.type) for axis in range(array.rank))
            return n.ArrayConstructor(tuple(sizes), call.type)
        case n.Intrinsic("lbound" | "ubound", (n.Expr() as array, dim)) if dim is None or not is_whole(array):
            return bound_inquiry(call, bound)
    return call


def _operands(expr: n.Expr) -> list[n.Expr]:
    return [expr, *(inner for operand in build.array_operands(expr) for inner in _operands(operand))]


def _all_of(array: n.Expr) -> n.Expr:
    """As a target that is not reallocated."""
    return walk.as_section(array) if array.rank else array


def _as_section(value: n.Expr, array: n.Expr) -> n.Expr:
    if value == array:
        return _all_of(array)
    operands = [] if walk.root(value) else build.array_operands(value)
    return walk.map_children(value, lambda part: _as_section(part, array) if part in operands else part)


def _bounds(value: n.Expr) -> tuple[n.Dim, ...]:
    if is_whole(value):
        return tuple(n.Dim(build.lower(value, axis), build.upper(value, axis)) for axis in range(value.rank))
    sizes = (build.inquiry("size", value, axis) for axis in range(value.rank))
    return build.dims_of(constants.fold(size) or size for size in sizes)


def _is_regular(target: n.Expr) -> bool:
    section = walk.as_section(target)
    return isinstance(section.base, n.Var) and all(s == n.Range() for s in section.subscripts)
