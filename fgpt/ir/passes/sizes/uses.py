"""Rewrites the uses of arrays that are held at a bound, so that each names its own part of the storage."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from fgpt.ir import build, intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.affine import linear
from fgpt.ir.analysis.effects import actuals, dummy_extents, formals
from fgpt.ir.analysis.varying import keeps_shape, new_extents
from fgpt.ir.declarations import sizes
from fgpt.ir.passes.control.associate import Alias
from fgpt.ir.passes.sizes.limits import ProgramLimits
from fgpt.ir.passes.sizes.sections import is_likely_alike, ranges_of


@dataclass
class Held:
    storage: n.Var
    ends: dict[int, tuple[n.Expr, n.Expr]]  # its own bounds, along the axes where the storage has others
    lengths: dict[int, n.Var] = field(default_factory=dict)  # the variables that those are made of
    extents: list[n.Expr] = field(default_factory=list)  # of an allocatable's storage

    def alias(self, symbol: n.Symbol) -> Alias:
        parts = tuple(n.Range(*self.ends.get(axis, ())) for axis in range(symbol.rank))
        return Alias(n.Index(self.storage, parts), tuple(dim.lower or build.ONE for dim in symbol.dims))


def home_of(body: n.Body, symbol: n.Symbol, looped: bool) -> tuple[bool, n.Stmt]:
    """The statement before which an allocatable's storage is made: as late as can be, yet before all its uses.

    Also whether that place will do, which in a loop it does only if no trip can use what an earlier one left.
    """
    first, *rest = (stmt for stmt in body if symbol in walk.symbols(stmt))
    parts = [part for part in walk.bodies(first) if symbol in walk.symbols(part)]
    if (
        not rest
        and len(parts) == 1
        and symbol not in walk.symbols(walk.header(first))
        and not isinstance(first, n.Where)
    ):
        found = home_of(parts[0], symbol, looped or isinstance(first, n.Do | n.While))
        if found[0]:
            return found
    renews = new_extents(first) and symbol not in walk.symbols(getattr(first, "value", None))
    return bool(renews) or not looped, first


class Holder:
    def __init__(
        self,
        procedure: n.Procedure,
        held: dict[str, dict[n.Symbol, Held]],
        passed: list[n.Symbol],
        limits: ProgramLimits,
    ) -> None:
        self.procedure, self.everywhere, self.held = procedure, held, held[procedure.key]
        self.passed, self.limits, self.effects = passed, limits, limits.effects
        self.scope = build.Scope(procedure)
        self.aliases: dict[n.Expr, Alias] = {}
        self.renamed: dict[n.Symbol, n.Expr] = {}  # the other arrays, whose declarations mention those that are held
        asked = {walk.root(c.args[0]) for c in walk.find(procedure.body, n.Intrinsic) if c.name == "allocated"}
        asked |= {walk.root(move.value) for move in walk.find(procedure.body, n.Move)}
        self.flags = {s: self.scope.variable(f"{s.name}_allocated", n.LOGICAL) for s in self.held if s in asked}
        self.homes = {s: home_of(procedure.body, s, False)[1] for s, each in self.held.items() if each.extents}

    def run(self) -> n.Procedure:
        procedure = self.procedure
        called = self.effects.calls[procedure.key]
        wanted = any(
            self.everywhere[key] or any(s.owner == key for s in self.passed) for key in (procedure.key, *called)
        )
        if not wanted:
            return procedure
        checks = self._declare()
        body = (*checks, *self._sequence(procedure.body))

        def new(symbol: n.Symbol) -> n.Symbol:
            found = self.held[symbol].storage if symbol in self.held else self.renamed.get(symbol)
            return walk.root(found) or symbol

        lengths = [(s, size.symbol) for s, each in self.held.items() for size in each.lengths.values()]
        args = (*map(new, procedure.args), *(size for s, size in lengths if s in procedure.args))
        args += tuple(symbol for symbol in self.passed if symbol.owner == procedure.key)
        declared = (*map(new, procedure.locals), *(size for s, size in lengths if s not in procedure.args))
        return self.scope.finish(body, args=args, locals=declared, result=procedure.result and new(procedure.result))

    def _declare(self) -> list[n.Stmt]:
        """Declarations may ask for the sizes of arrays that are held."""
        checks: list[n.Stmt] = []
        declared = [s for s in (*formals(self.procedure), *self.procedure.locals) if not s.is_state]
        for symbol in sorted(declared, key=lambda s: not (s in self.held and self.held[s].lengths)):
            if each := self.held.get(symbol):
                each.ends = {axis: self._expression(ends) for axis, ends in each.ends.items()}
                if symbol.changing_bounds and not each.lengths:
                    for axis, ends in each.ends.items():
                        each.ends[axis] = tuple(self.scope.hold("bound", end, checks, symbol.pos) for end in ends)  # type: ignore[assignment]
                each.storage = n.Var(walk.changed(each.storage.symbol, dims=self._expression(each.storage.symbol.dims)))
                alias = each.alias(symbol)
                self.aliases[n.Var(symbol)] = Alias(alias.target, self._expression(alias.lowers))
                checks += self._check(symbol, symbol.pos) if not each.lengths else []
            elif walk.symbols(sizes([symbol])).keys() & {*self.held, *self.renamed} and not symbol.part_of:
                self.renamed[symbol] = n.Var(replace(symbol, dims=self._expression(symbol.dims)))
        return checks

    def _check(self, symbol: n.Symbol, pos: Any) -> list[n.Stmt]:
        each, tests = self.held[symbol], []
        for axis, (low, high) in each.ends.items():
            least, most = (build.ONE, each.extents[axis]) if each.extents else build.bounds(each.storage, axis)
            beyond = [
                build.binary(op, *pair) for op, pair in (("<", (low, least)), (">", (high, most))) if pair[0] != pair[1]
            ]
            filled = [] if each.extents else [build.binary("<=", low, high)]
            tests += [build.connect("and", [*filled, n.Paren(build.connect("or", beyond))])] if beyond else []
        message = f"{symbol.name} is longer than its bound. Give a greater one with --bound {symbol.name}=N"
        return [n.Check(build.connect("or", tests), message, pos=pos)] if tests and not symbol.temporary else []

    def _sequence(self, body: n.Body) -> list[n.Stmt]:
        out: list[n.Stmt] = []
        for stmt in body:
            for symbol in (symbol for symbol, home in self.homes.items() if home is stmt):
                each, pos = self.held[symbol], stmt.pos
                extents = build.dims_of(self._expression(tuple(each.extents)))
                out.append(n.Allocate(each.storage, extents, pos=pos))
                if not new_extents(stmt) or symbol in walk.symbols(getattr(stmt, "value", None)):
                    out += [n.Assign(size, build.ZERO, pos=pos) for size in each.lengths.values()]
                    out += self._mark(symbol, False, stmt)
            out += self._statement(stmt)
        return out

    def _mark(self, symbol: n.Symbol, allocated: bool, stmt: n.Stmt) -> list[n.Stmt]:
        flag = self.flags.get(symbol)
        return [n.Assign(flag, n.Literal(allocated, n.LOGICAL), pos=stmt.pos)] if flag else []

    def _statement(self, stmt: n.Stmt) -> list[n.Stmt]:
        if isinstance(stmt, n.Move) and self.held.keys() & walk.symbols(stmt).keys():
            copy, free = n.Assign(stmt.target, stmt.value, pos=stmt.pos), n.Deallocate(stmt.target, pos=stmt.pos)
            test = self._expression(intrinsics.make("allocated", stmt.value))
            return [n.If(test, tuple(self._statement(copy)), tuple(self._statement(free)), pos=stmt.pos)]
        target = getattr(stmt, "target", None)
        symbol = target.symbol if isinstance(target, n.Var) and target.symbol in self.homes else None
        if symbol and isinstance(stmt, n.Deallocate):
            return self._mark(symbol, False, stmt)
        if symbol and new_extents(stmt) and not (isinstance(stmt, n.Assign) and keeps_shape(stmt.value, stmt.target)):
            return self._resize(stmt, symbol)
        checks = list(self._shape_checks(stmt))
        if isinstance(stmt, n.Call):
            return [*checks, self._expression(stmt)]
        return [*checks, walk.map_bodies(walk.map_expressions(stmt, self._expression), self._sequence)]

    def _shape_checks(self, stmt: n.Stmt) -> Iterator[n.Stmt]:
        for call, callee in self.effects.called(walk.header(stmt)):
            for formal, view in actuals(call, callee).items():
                if self._is_unwrapped(view, formal, callee) and isinstance(view, n.View):
                    sides = zip(build.shape(view), build.shape(view.base), strict=True)
                    *others, last = ([build.at_least_zero(size) for size in pair] for pair in sides)
                    tests = [*(build.binary("/=", *pair) for pair in others), build.binary(">", *last)]
                    message = (
                        f"{callee.name} takes {formal.name} in another shape than it has, and the data chooses that"
                    )
                    yield n.Check(self._expression(build.connect("or", tests)), message, pos=stmt.pos)

    def _is_unwrapped(self, actual: n.Expr, formal: n.Symbol, callee: n.Procedure) -> bool:
        held = formal in self.everywhere[callee.key] and isinstance(actual, n.View)
        return held and is_likely_alike(actual, self.limits.varying)  # type: ignore[arg-type]

    def _resize(self, stmt: n.Stmt, symbol: n.Symbol) -> list[n.Stmt]:
        each, array, pos, out = self.held[symbol], n.Var(symbol), stmt.pos, list[n.Stmt]()
        extents, value = self._expression(tuple(new_extents(stmt))), getattr(stmt, "value", None)
        part = self.aliases[array].target
        match value:
            case n.ArrayConstructor((head, *rest)) if head == array and rest and symbol not in walk.symbols(rest):
                first = self.scope.hold("first", build.add(each.lengths[0], 1), out, pos)
                single = len(rest) == 1 and isinstance(rest[0], n.Expr) and not rest[0].rank
                part = n.Index(each.storage, (first if single else n.Range(first, each.lengths[0]),))
                value = self._expression(rest[0] if single else replace(value, items=tuple(rest)))
            case n.Expr() if symbol in walk.symbols(value):
                old = {size.symbol: self.scope.hold("length", size, out, pos) for size in each.lengths.values()}
                old[each.storage.symbol] = self.scope.hold(symbol.name, each.storage, out, pos)
                value, extents = walk.substitute((self._expression(value), extents), old)
            case n.Expr():
                value = self._expression(value)
        for axis, size in each.lengths.items():
            out.append(n.Assign(size, build.convert(build.at_least_zero(extents[axis]), n.INTEGER), pos=pos))
        out += [*self._check(symbol, pos), *self._mark(symbol, True, stmt)]
        return [*out, replace(stmt, target=part, value=value)] if value else out  # type: ignore[call-arg]

    def _expression(self, node: Any) -> Any:
        match node:
            case n.Intrinsic("allocated", (n.Var(symbol),)) if symbol in self.flags:
                return self.flags[symbol]
            case n.Intrinsic("present" | "len", (n.Var(symbol), *rest)) if symbol in self.held:
                return replace(node, args=(self.held[symbol].storage, *rest))
            case n.Intrinsic("size", (n.Var(symbol), dim)) if symbol in self.held and (dim or symbol.rank == 1):
                axis = (linear(dim).value or 0) - 1 if dim else 0
                if axis in self.held[symbol].lengths:
                    return build.convert(self.held[symbol].lengths[axis], node.type)
            case n.Var(symbol):
                return self.aliases[node].target if node in self.aliases else self.renamed.get(symbol, node)
            case n.Index(n.Var() as array, subscripts, or_nan) if array in self.aliases:
                found = self.aliases[array].select(self._expression(subscripts))
                return walk.changed(found, or_nan=or_nan)
            case n.Call() | n.FunctionCall() if callee := self.effects.callee(node):
                return self._call(node, callee)
        return walk.map_children(node, self._expression)

    def _call(self, call: Any, callee: n.Procedure) -> Any:
        held, own = self.everywhere[callee.key], len(callee.args)
        given = {formal: self._expression(actual) for formal, actual in actuals(call, callee).items()}
        more: dict[n.Symbol, n.Expr | None] = {}
        for formal, each in ((formal, each) for formal, each in held.items() if formal in callee.args):
            actual = given.get(formal)
            for axis, size in each.lengths.items():
                extent = build.at_least_zero(build.extent(actual, axis)) if actual else build.ZERO
                more[size.symbol] = build.convert(extent, n.INTEGER)
            if actual and self._is_unwrapped(actuals(call, callee)[formal], formal, callee):
                actual = actual.base
            if actual:
                given[formal] = self._to_the_end(actual, [*each.lengths])
        for symbol in (symbol for symbol in self.passed if symbol.owner == callee.key):
            more[symbol] = self._expression(self.limits.passed[symbol].get((self.procedure.key, id(call)), build.ZERO))
        args = [*map(given.get, formals(callee)[: len(call.args)])]
        new = walk.changed(call, args=(*args[:own], *more.values(), *args[own:]))
        if callee.result not in held or not callee.result:
            return new
        # The result is as long as its storage, of which the caller takes the part that is meant.
        extents = dummy_extents(callee.result, call, callee)
        axes = held[callee.result].ends
        parts = (
            n.Range(build.ONE, self._expression(size)) if k in axes else n.Range() for k, size in enumerate(extents)
        )
        return n.Index(new, tuple(parts))

    def _to_the_end(self, actual: n.Expr, axes: list[int]) -> n.Expr:
        if not isinstance(actual, n.Index) or not isinstance(actual.base, n.Var):
            return actual
        parts, varying = list(actual.subscripts), self.limits.varying
        lengths = {size.symbol for each in self.held.values() for size in each.lengths.values()}
        for axis, (at, part) in enumerate(ranges_of(actual)):
            size = build.extent(actual, axis)
            if (
                axis in axes
                and isinstance(part, n.Range)
                and (varying.at_all(size) or lengths & walk.symbols(size).keys())
            ):
                start = None if part.start == build.lower(actual.base, at) else part.start
                parts[at] = n.Range(start) if linear(part.step or build.ONE).value == 1 else part
        return actual.base if all(part == n.Range() for part in parts) else n.Index(actual.base, tuple(parts))
