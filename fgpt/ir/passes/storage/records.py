"""Derived-type variables taken apart: each component that is used becomes a symbol of its own.

`cells(i)%heat(2)` becomes `heat(2, i)`, where `heat` is `part_of` `cells`. Calls list the parts that the callee
uses after its own arguments. An allocatable component of an array has another shape in each element, so its part
is an array of boxes, and a statement reaches one element's through a temporary that Moves fill and put back.
"""

from dataclasses import replace
from typing import Any

from fgpt.ir import build, intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects, formals, pairs
from fgpt.ir.declarations import declared_symbols, derived_types, rewrite_sizes
from fgpt.ir.errors import refuse
from fgpt.ir.nodes import BOX
from fgpt.ir.passes.calls.functions import hoist
from fgpt.ir.passes.control.associate import with_steady_subscripts
from fgpt.ir.passes.loops.scalarise import scalarise
from fgpt.ir.passes.storage.bounds import from_one


@n.node
class Unboxed(n.Block):
    """One statement between its Moves."""


def part(whole: n.Symbol, field: n.Symbol) -> n.Symbol:
    if field not in whole.parts:
        boxed = field.allocatable and whole.rank > 0
        member = replace(
            field,
            type=BOX if boxed else field.type,
            dims=whole.dims if boxed else (*field.dims, *whole.dims),
            allocatable=field.allocatable and not boxed,
            storage=whole.storage,
            owner=whole.owner,
            init=None,
            intent=whole.intent,
            changing_bounds=whole.changing_bounds,
            part_of=whole,
            parts={},
        )
        whole.parts = {**whole.parts, field: member}
    return whole.parts[field]


def split_records(program: n.Program, effects: Effects) -> n.Program:
    """Changes declarations in place: give it a copy, with calls separated and allocation simplified."""
    types = derived_types(program)
    if not types:
        return program
    splitters = {key: _Splitter(procedure, effects) for key, procedure in program.procedures.items()}
    split = {key: splitter.body(splitter.scope.procedure.body) for key, splitter in splitters.items()}
    passed: dict[str, list[n.Symbol]] = {key: [] for key in split}
    again = True
    while again:
        again = False
        for key in effects.order:
            splitters[key].with_parts(split[key], passed)
            found = [p for formal in formals(program.procedures[key]) for p in walk.parts(formal)]
            if len(found) > 20_000:
                raise refuse(program.procedures[key].pos, "recursive data structures cannot be translated", _ARRAYS)
            again |= found != passed[key] and bool(effects.recursive)
            passed[key] = found

    def finish(procedure: n.Procedure) -> n.Procedure:
        splitter = splitters[procedure.key]
        new = splitter.scope.finish(splitter.with_parts(split[procedure.key], passed))
        inner = [p for symbol in new.locals if not symbol.is_state for p in walk.parts(symbol)]
        return replace(new, args=(*new.args, *passed[new.key]), locals=(*new.locals, *inner))

    return build.each_procedure(program, finish)


_ARRAYS = "Keep the data in allocatable arrays."


class _Splitter:
    def __init__(self, procedure: n.Procedure, effects: Effects) -> None:
        self.scope, self.effects = build.Scope(procedure), effects
        self.pos = procedure.pos
        self.opened: dict[n.Expr, n.Var] = {}  # the boxes that the current statement reaches
        self.contents: dict[n.Expr, n.Var] = {}
        self.depth = 0  # of array assignments that stand for one another
        self.copying: list[n.DerivedType] = []
        for symbol in declared_symbols(procedure):
            rewrite_sizes(symbol, self.expression)
            if symbol.by_value and symbol.type.derived and symbol in effects.of(procedure.body).writes:
                raise refuse(
                    symbol.pos, f"{symbol.name} is a derived type with VALUE that is changed", "Copy it first."
                )

    def body(self, body: n.Body) -> n.Body:
        return tuple(new for old in body for new in self.statement(old))

    def statement(self, stmt: n.Stmt) -> n.Body:
        self.pos = stmt.pos
        if not any(node.type.base is n.Base.DERIVED for node in walk.find(walk.header(stmt), n.Expr)):
            return (walk.map_bodies(stmt, self.body),)
        for loop in walk.find(walk.header(stmt), n.ImpliedDo):
            if any(
                _is_boxed(inner) and loop.var.symbol in walk.symbols(inner) for inner in walk.find(loop, n.Component)
            ):
                raise refuse(stmt.pos, "this implied DO runs over allocatable components", "Write it as a DO loop.")
        match stmt:
            case n.Assign(target) if target.type.derived:
                return self._assign(stmt)
            case n.Where() if any(node.target.type.derived for node in walk.find(stmt, n.Assign)):
                return self.body(scalarise(stmt, self.scope, self.effects))
            case n.Call() if any(copies := self._copies(stmt)):
                held: list[n.Stmt] = []
                given = zip(stmt.args, copies, strict=True)
                args = [self.scope.hold("record", a, held, stmt.pos) if a and copy else a for a, copy in given]
                return self.body((*held, replace(stmt, args=tuple(args))))
            case n.While(condition) if any(_is_boxed(node) for node in walk.find(condition, n.Component)):
                return self.body(hoist(stmt, lambda node: node is condition, self.scope))
            case n.Io():
                stmt = replace(stmt, items=self._io_items(stmt.items, stmt.action == "read"))
        stmt = walk.map_bodies(stmt, self.body)
        self.pos = stmt.pos
        return self._around(walk.map_expressions(stmt, self.expression))

    def _copies(self, call: n.Call) -> list[bool]:
        """For each argument, whether it is a record that is no variable, or a VALUE whose variable may change."""
        callee, written = self.effects.callee(call), self.effects.of(call).writes
        values = [
            k for k, formal in enumerate(callee.args if callee else ()) if formal.by_value and formal.type.derived
        ]
        return [_is_record_value(a) or (k in values and walk.root(a) in written) for k, a in enumerate(call.args)]

    def _around(self, stmt: n.Stmt) -> n.Body:
        opened, self.opened = self.opened, {}
        before = [n.Move(content, box, pos=stmt.pos) for box, content in opened.items()]
        after = [
            n.Move(box, content, pos=stmt.pos) for box, content in reversed(opened.items()) if not walk.bodies(stmt)
        ]
        return (Unboxed((*before, stmt, *after), pos=stmt.pos),) if opened else (stmt,)

    def expression(self, node: Any) -> Any:
        match node:
            case n.Component(base, field):
                if _is_record_value(base):
                    return self.expression(self._field(base, field))
                return self._member(self.expression(base), field)
            case n.Index(n.Component(base, field) as inner, subscripts) if not _is_record_value(base):
                whole, subscripts = self.expression(inner), walk.map_children(subscripts, self.expression)
                outer = (
                    whole.subscripts[field.rank :]
                    if isinstance(whole, n.Index)
                    else (n.Range(),) * (whole.rank - field.rank)
                )
                return n.Index(whole.base if isinstance(whole, n.Index) else whole, (*subscripts, *outer))
            case n.Index(n.Component() as inner, subscripts):
                lows = (build.lower(inner, axis) for axis in range(len(subscripts)))  # a value counts from 1
                shifted = tuple(map(from_one, subscripts, lows))
                return n.Index(self.expression(inner), walk.map_children(shifted, self.expression))
            case n.Intrinsic("size" | "shape", (n.Expr() as array, *rest)) if array.type.derived:
                return replace(
                    node, args=(self._outline(self.expression(array)), *walk.map_children(tuple(rest), self.expression))
                )
        return walk.map_children(node, self.expression)

    def _member(self, whole: n.Expr, field: n.Symbol) -> n.Expr:
        symbol = walk.root(whole)
        assert symbol
        member: n.Expr = n.Var(part(symbol, field))
        own = 0 if member.type is BOX else field.rank
        if isinstance(whole, n.Index):
            member = n.Index(member, (*(n.Range(),) * own, *whole.subscripts))
        if member.type is not BOX or member.rank:
            return member
        if member not in self.contents:
            self.contents[member] = self.scope.variable(field.name, field.type, field.dims, allocatable=True)
        self.opened[member] = self.contents[member]
        return self.contents[member]

    def _outline(self, records: n.Expr) -> n.Expr:
        """An array of anything else that has the same shape."""
        if not records.type.derived or not records.type.derived.fields or _is_record_value(records):
            raise refuse(self.pos, "the shape of this array of a derived type cannot be translated", _ARRAYS)
        field = min(records.type.derived.fields, key=lambda f: (f.type.derived is not None, f.allocatable, f.rank))
        member = self._member(records, field)
        if member.rank > records.rank:
            subscripts = member.subscripts if isinstance(member, n.Index) else (n.Range(),) * member.rank
            firsts = tuple(dim.lower or build.ONE for dim in field.dims)
            member = n.Index(
                member.base if isinstance(member, n.Index) else member, (*firsts, *subscripts[field.rank :])
            )
        return self._outline(member) if member.type.derived else member

    def _field(self, value: n.Expr, field: n.Symbol) -> n.Expr:
        """A component of a value that is not a variable."""
        found = self._given(value, field)
        if found is None:
            raise refuse(self.pos, f"the component {field.name} has no value here", "Give it one.")
        return found

    def _given(self, value: n.Expr, field: n.Symbol) -> n.Expr | None:
        assert value.type.derived
        match value:
            case n.Structure(values):
                return dict(zip(value.type.derived.fields, values, strict=False)).get(field)
            case n.Paren(operand):
                return self._given(operand, field)
            case n.Var(symbol) if symbol.storage is n.Storage.PARAMETER and symbol.init:
                return self._given(symbol.init, field)
            case _ if not _is_record_value(value):
                return n.Component(value, field)
            case n.Component(base, outer):
                return self._given(self._field(base, outer), field)
            case n.Intrinsic("merge", (n.Expr() as yes, n.Expr() as no, mask)) if not value.rank:
                both = self._field(yes, field), self._field(no, field)
                return n.Intrinsic("merge", (*both, mask), field.type, field.rank)
            case n.ArrayConstructor(items) if not field.rank and all(isinstance(item, n.Expr) for item in items):
                return n.ArrayConstructor(tuple(self._field(item, field) for item in items), field.type)  # type: ignore[arg-type]
            case n.Index(base, subscripts) if not field.rank:
                whole = walk.root(base)
                dims = whole.dims if whole and isinstance(base, n.Var) else (n.Dim(build.ONE),) * base.rank
                name, owner = f"{whole.name if whole else 'table'}_{field.name}", whole.owner if whole else ""
                table = n.Symbol(name, field.type, dims, n.Storage.PARAMETER, owner, self._field(base, field))
                return n.Index(n.Var(table), subscripts)
        raise refuse(self.pos, "this value of a derived type cannot be translated", "Assign it to a variable first.")

    def _assign(self, stmt: n.Assign) -> n.Body:
        target, value, derived = stmt.target, stmt.value, stmt.target.type.derived
        assert derived
        while isinstance(value, n.Paren):
            value = value.operand
        if target.rank:
            if isinstance(value, n.Var) and value.symbol.storage is n.Storage.PARAMETER and value.symbol.init:
                value = value.symbol.init
            if (depth := self.depth) > 8:
                raise refuse(stmt.pos, "this value of a derived type cannot be translated", "Use a DO loop.")
            self.depth += 1
            body = self.body(scalarise(replace(stmt, value=value), self.scope, self.effects))
            self.depth = depth
            return body
        held: list[n.Stmt] = []
        if _is_record_value(value) and walk.root(target) in walk.symbols(value):
            value = self.scope.hold("record", value, held, stmt.pos)
        fixed = with_steady_subscripts(replace(stmt, value=value), self.scope, held)
        if held:
            return self.body((*held, fixed))
        if derived in self.copying:
            raise refuse(stmt.pos, f"type {derived.name} contains itself", _ARRAYS)
        out: list[n.Stmt] = []
        last = target.symbol if isinstance(target, n.Var) else target.field if isinstance(target, n.Component) else None
        if last and last.allocatable:
            out.append(n.If(build.negate(intrinsics.make("allocated", target)), (n.Allocate(target, pos=stmt.pos),)))
        for field in derived.fields:
            member, given = n.Component(target, field), self._given(value, field)
            free = n.Deallocate(member, pos=stmt.pos)
            copy = given and n.Assign(member, given, pos=stmt.pos)
            if copy and field.allocatable and isinstance(given, n.Component) and given.field is field:
                copy = n.If(intrinsics.make("allocated", given), (copy,), (free,), pos=stmt.pos)  # type: ignore[assignment]
            out += [copy] if copy else [free] if field.allocatable else []
        self.copying.append(derived)
        body = self.body(tuple(out))
        self.copying.pop()
        return body

    def _io_items(self, items: tuple[n.Expr | n.ImpliedDo, ...], reads: bool) -> tuple[n.Expr | n.ImpliedDo, ...]:
        out: list[n.Expr | n.ImpliedDo] = []
        for item in items:
            if isinstance(item, n.ImpliedDo):
                out.append(replace(item, items=self._io_items(item.items, reads)))
            elif not item.type.derived:
                out.append(item)
            elif item.rank:
                raise refuse(self.pos, "I/O of a whole array of a derived type is not supported", "Use a DO loop.")
            elif reads and walk.root(item) in walk.symbols(walk.subscripts_in(item)):
                message = "this READ may change the subscript of the record that it fills"
                raise refuse(self.pos, message, "Put the subscript in a variable first.")
            else:
                fields = tuple(self._field(item, f) for f in item.type.derived.fields if not f.hidden)
                out += self._io_items(fields, reads)
        return tuple(out)

    def with_parts(self, body: n.Body, passed: dict[str, list[n.Symbol]]) -> n.Body:
        """The calls with the parts that their callees use."""

        def visit(stmt: n.Stmt) -> n.Body:
            if not walk.holds(stmt, n.Call):
                return (stmt,)
            callee = self.effects.callee(stmt) if isinstance(stmt, n.Call) else None
            if not isinstance(stmt, n.Call) or not callee or not passed[callee.key]:
                return (walk.map_bodies(stmt, lambda inner: self.with_parts(inner, passed)),)
            self.pos, actuals = stmt.pos, dict(pairs(stmt, callee))
            wholes = dict.fromkeys(formal.part_of for formal in passed[callee.key])
            fields = {member: field for whole in wholes if whole for field, member in whole.parts.items()}
            for formal in passed[callee.key]:
                assert formal.part_of
                whole, field = actuals.get(formal.part_of), fields[formal]
                if whole is not None and whole.rank != formal.part_of.rank:
                    raise refuse(stmt.pos, f"{formal.part_of.name} has another rank in the caller", "Pass a section.")
                if whole is not None:
                    actuals[formal] = self._member(whole, field)
            own = len(callee.args)
            args = (*stmt.args[:own], *map(actuals.get, passed[callee.key]), *stmt.args[own:])
            return self._around(replace(stmt, args=args))

        return tuple(new for old in body for new in visit(old))


def _is_record_value(expr: n.Expr | None) -> bool:
    """Whether it is of a derived type and not a variable."""
    if expr is None or not expr.type.derived:
        return False
    symbol = walk.root(expr)
    return symbol is None or symbol.storage is n.Storage.PARAMETER


def _is_boxed(component: n.Component) -> bool:
    return component.field.allocatable and any(walk.find(component.base, n.Index))
