"""Arrays that are used beyond their declarations in the two ways that old code counts on, as gfortran runs them.

A dummy that is declared shorter than it is used gets all of its actual argument. A subscript that runs over several
axes is split among them. Neither changes a program that keeps the rules, so each is done on evidence, without proof.
What is left over is caught as a subscript out of range.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property, partial, reduce
from typing import Any

from fgpt.ir import build, constants, intrinsics
from fgpt.ir import nodes as n
from fgpt.ir.affine import Linear, linear
from fgpt.ir.analysis.effects import Effects, by_storage, dummy_extents, pairs
from fgpt.ir.analysis.manager import analyse
from fgpt.ir.analysis.ranges import Walker
from fgpt.ir.declarations import declared_symbols
from fgpt.ir.passes.control.associate import Alias, bound_inquiry, is_whole, lower_bounds
from fgpt.ir.passes.loops.scalarise import scalarise
from fgpt.ir.walk import (
    calls,
    find,
    header,
    last_name,
    map_children,
    map_statements,
    rewrite,
    root,
    statements,
    substitute,
    symbols,
)

_SMALL = 64  # a dummy of a fixed size above this is not padded where its actual argument is shorter
_TYPICAL = 60  # stands for an unknown size
_CALLERS = 3  # how far up the calls a value is traced

Call = n.Call | n.FunctionCall
Counts = dict[tuple[int, int], tuple[n.Index, n.Expr]]  # by node and axis: how far a subscript may go


def follow_overruns(program: n.Program, for_python: bool = False, only_evident: bool = False) -> n.Program:
    """Changes declarations in place: give it a copy. `for_python`, loops stay independent as DO CONCURRENT.

    With `only_evident`, a dummy keeps its declared size where a subscript is merely not proved to be in range.
    """
    uses = Uses(program)
    if starts := uses.short_sections():
        program = build.each_procedure(program, lambda p: replace(p, body=_with_starts(p.body, starts)))
        uses = Uses(program)
    program = build.each_procedure(program, lambda procedure: _split_subscripts(procedure, uses, for_python))
    widened = uses.short_dummies(only_evident, for_python)
    if not widened:
        return program

    def explicit(tree: Any) -> Any:
        return _with_declared_bounds(tree, widened, uses.effects) if symbols(tree).keys() & widened else tree

    program = build.each_procedure(program, lambda procedure: replace(procedure, body=explicit(procedure.body)))
    for symbol in (symbol for procedure in program.procedures.values() for symbol in declared_symbols(procedure)):
        symbol.dims = explicit(symbol.dims)
    for symbol in widened:
        symbol.dims = (*symbol.dims[:-1], n.Dim(symbol.dims[-1].lower, None, assumed_size=True))
    return program


def first_element(actual: n.Expr) -> n.Index:
    """Of an array, a section or an element."""
    array, parts = (
        (actual.base, actual.subscripts) if isinstance(actual, n.Index) else (actual, (n.Range(),) * actual.rank)
    )
    return n.Index(
        array, tuple(p.start or build.lower(array, i) if isinstance(p, n.Range) else p for i, p in enumerate(parts))
    )


def _is_contiguous(section: n.Index) -> bool:
    if not section.rank or not is_whole(section.base):
        return False
    *whole, last = section.subscripts[: section.rank]
    return all(part == n.Range() for part in whole) and isinstance(last, n.Range) and last.step is None


# ---------------------------------------------------------------- sizes


def _product(extents: Iterable[n.Expr]) -> n.Expr:
    return reduce(partial(build.binary, "*"), list(extents) or [build.ONE])


def _size(array: n.Expr) -> n.Expr:
    return _product(build.extent(array, axis) for axis in range(array.rank))


def _spelled_size(node: Any) -> Any:
    whole = isinstance(node, n.Intrinsic) and node.name == "size" and not any(node.args[1:])
    return build.convert(_size(node.args[0]), node.type) if whole and is_whole(node.args[0]) else node


def _factors(expr: n.Expr) -> tuple[int, Counter[Linear]]:
    form = linear(expr)
    if form.constant or len(form.terms) != 1:
        return (1, Counter([form])) if form.terms else (form.constant, Counter())
    ((term, scale),) = form.terms.items()
    if isinstance(term, n.Binary) and term.op == "*":
        (a, left), (b, right) = _factors(term.left), _factors(term.right)
        return scale * a * b, left + right
    return scale, Counter([Linear(0, {term: 1})])


def _at_most(a: n.Expr, b: n.Expr) -> bool:
    if a == b:
        return True
    (few, own), (many, other) = _factors(a), _factors(b)
    return (own == other and few <= many) or linear(a).at_most(linear(b))


def _is_multiple(count: n.Expr, extent: n.Expr) -> bool:
    """Whether it looks like several times the extent, give or take a few elements."""
    if (known := linear(count).value) is not None:
        return linear(extent).value is not None and known > linear(extent).constant + 1
    (few, own), forms = _factors(extent), {linear(count), linear(count) - linear(count).constant}
    for many, other in (_factors(form.expr()) for form in forms):
        if few > 0 and many > 0 and not many % few and own <= other and (many > few or own != other):
            return few > 1 or bool(own)
    unknown = [{s for s in symbols(each) if s.storage is not n.Storage.PARAMETER} for each in (count, extent)]
    typical = {s: build.integer(_TYPICAL, s.type) for s in unknown[0] if s.type.base is n.Base.INTEGER and not s.rank}
    more, less = (constants.integer(substitute(each, typical)) for each in (count, extent))
    return bool(unknown[1] and more and less and more >= 2 * less > 2)  # such as `n` beside `n/3`


# ---------------------------------------------------------------- evidence


class _Subscripts(Walker):
    """Finds the subscripts of a procedure that may pass an upper bound."""

    def __init__(self, procedure: n.Procedure, effects: Effects) -> None:
        super().__init__(effects)
        self.counts: Counts = {}
        self.body(procedure.body)

    def statement(self, stmt: n.Stmt) -> n.Body:
        for index in find(stmt if isinstance(stmt, (n.Where, n.Forall)) else header(stmt), n.Index):
            if isinstance(index.base, (n.Var, n.Component)) and (symbol := last_name(index)):
                self._index(index, symbol.storage is n.Storage.DUMMY and by_storage(symbol))
        return (self.inside(stmt),)

    def _index(self, index: n.Index, to_last_axis: bool) -> None:
        for axis, part in enumerate(index.subscripts if to_last_axis else index.subscripts[:-1]):
            last = part.stop if isinstance(part, n.Range) else part
            if last and last.rank:
                self.counts[id(index), axis] = index, last
            elif last and not self.facts.at_most(linear(last), linear(build.upper(index.base, axis))):
                most = self.least(linear(build.lower(index.base, axis)) - linear(last) - 1) * -1
                self.counts[id(index), axis] = index, most.expr()


class Uses:
    """The subscripts that may pass an upper bound, and what each dummy is given and handed on to."""

    def __init__(self, program: n.Program) -> None:
        self.program, self.effects = program, analyse(program).effects
        self.counts: Counts = {}
        self.doubtful: set[str] = set()  # the procedures in which a subscript may run on into the next axis
        self.sites: dict[n.Symbol, list[tuple[n.Expr, Call, n.Procedure]]] = defaultdict(list)
        self._sizes: dict[n.Symbol, list[tuple[n.Expr, n.Expr]]] = {}
        self.entered = {symbol for key in program.entries for symbol in program.procedures[key].args}
        self.dummies = [s for p in program.procedures.values() if not p.replacement for s in p.args if by_storage(s)]
        self.listed = symbols(list(find([p.body for p in program.procedures.values()], n.Namelist)))
        for procedure in program.procedures.values():
            self._survey(procedure)

    def _survey(self, procedure: n.Procedure) -> None:
        counts = partial(
            self.effects.answer, procedure, _Subscripts, lambda: _Subscripts(procedure, self.effects).counts
        )
        if self.effects.kept(procedure, "may overrun", lambda: bool(counts())):
            self.counts |= counts()
            if any(axis < len(index.subscripts) - 1 for (_, axis), (index, _) in counts().items()):
                self.doubtful.add(procedure.key)
        for call in calls(procedure.body):
            if callee := self.effects.callee(call):
                for formal, actual in pairs(call, callee):
                    self.sites[formal].append((actual, call, callee))

    @cached_property
    def _values(self) -> dict[n.Symbol, list[n.Expr]]:
        """What is assigned to each integer."""
        found = defaultdict(list)
        for stmt in statements(stmt for procedure in self.program.procedures.values() for stmt in procedure.body):
            if (
                isinstance(stmt, n.Assign)
                and isinstance(stmt.target, n.Var)
                and stmt.target.type.base is n.Base.INTEGER
            ):
                found[stmt.target.symbol].append(stmt.value)
        return found

    def exceeds(self, count: n.Expr, extent: n.Expr, depth: int = _CALLERS) -> bool:
        """Whether a count is evidently well above an extent, here or with the values that its variables are given."""
        if count == extent:
            return False
        count = rewrite(count, _spelled_size, "size")
        if count.rank or _is_multiple(count, extent):
            return not count.rank
        used = symbols((count, extent)) if depth else {}
        assigned = {s: self._values[s][0] for s in used if len(self._values.get(s, ())) == 1 and not s.rank}
        dummy = next((s for s in used if s in self.sites), None)
        ways = [assigned] if assigned else []
        for _, call, callee in self.sites[dummy][:8] if dummy else ():
            ways.append({f: a for f, a in pairs(call, callee) if f in used and a.rank == f.rank == 0})
        return any(self.exceeds(substitute(count, way), substitute(extent, way), depth - 1) for way in ways if way)

    def short_sections(self) -> dict[int, n.Expr]:
        """The first element of each contiguous section whose dummy evidently runs on into the rest of the array."""
        cut = (s for s in self.dummies if any(isinstance(actual, n.Index) for actual, _, _ in self.sites.get(s, ())))
        given = (pair for dummy in cut for pair in self._given(dummy))
        sections = [(actual, size) for actual, size in given if isinstance(actual, n.Index) and _is_contiguous(actual)]
        return {id(actual): first_element(actual) for actual, size in sections if self.exceeds(size, _size(actual))}

    def short_dummies(self, only_evident: bool, for_python: bool) -> set[n.Symbol]:
        fixed = [s for s in self.dummies if s.dims[-1].upper and s not in self.listed]
        ones = {s for s in fixed if s.dims[-1] == n.Dim(build.ONE, build.ONE)}  # old code means `a(*)`
        others = [s for s in fixed if not (s.type.derived or s.changing_bounds or s in self.entered or s in ones)]
        overrun, evident = self._overrun()
        longer = set(ones)  # those whose actual argument may be
        while overrun and (
            more := {s for s in others if s not in longer and self._may_be_longer(s, longer, s in evident)}
        ):
            longer |= more
        shorter = {s for s in others if self._may_be_far_shorter(s)}
        shorter |= self._updated_beyond(others) if for_python else set()
        return ((evident if only_evident else overrun) & longer) | shorter

    def _updated_beyond(self, dummies: list[n.Symbol]) -> set[n.Symbol]:
        """Those whose argument may be shorter, and that a branch updates. `v = 2*v` would leave NaN there, unseen."""
        arrays = {s for s in dummies if s.type.base in n.REALS and all(actual.rank for actual, _ in self._given(s))}
        short = [s for s in arrays if any(not _at_most(size, _size(actual)) for actual, size in self._given(s))]
        found = set()
        for symbol in short:
            body = self.sites[symbol][0][2].body
            guarded = find(list(find(body, n.If, n.Where)), n.Assign)
            updated = any(root(stmt.target) is symbol and symbol in symbols(stmt.value) for stmt in guarded)
            for call in (call for call in find(body, n.Call) if symbol in self.effects.of(call).reads):
                handed = [a.formal for a in self.effects.accesses(call) if a.write and a.symbol is symbol and a.formal]
                short += [formal for formal in handed if formal in arrays and formal not in short]
                updated |= bool(handed)
            found.update([symbol] * updated)
        return found

    def _overrun(self) -> tuple[set[n.Symbol], set[n.Symbol]]:
        """The dummies that may be used past their last bound, and those of them that evidently are."""
        found, evident = set[n.Symbol](), set[n.Symbol]()
        for (_, axis), (index, count) in self.counts.items():
            if isinstance(index.base, n.Var) and axis == index.base.rank - 1:
                symbol, extent = index.base.symbol, build.extent(index.base, axis)
                found.add(symbol)
                token = isinstance(symbol.dims[-1].upper, n.Literal) and linear(extent).constant <= 3  # as in `c(2)`
                if (token and not count.rank and linear(count).terms) or self.exceeds(count, extent):
                    evident.add(symbol)
        open_ended = {s for s in self.dummies if s.dims[-1].assumed_size} | (self.sites.keys() - {*self.dummies})
        links = [
            (given, formal, actual, wanted)
            for formal in self.sites
            for actual, wanted in (self._given(formal) if by_storage(formal) else ())
            if (given := root(actual)) and (isinstance(actual, n.Var) or not actual.rank)
        ]
        for symbol, formal, actual, wanted in links:
            if formal in open_ended or not actual.rank or not _at_most(wanted, _size(actual)):
                found.add(symbol)
            if actual.rank and self.exceeds(wanted, _size(actual)):
                evident.add(symbol)
        while more := {symbol for symbol, formal, _, _ in links if formal in found} - found:
            found |= more
        while more := {symbol for symbol, formal, actual, _ in links if actual.rank and formal in evident} - evident:
            evident |= more
        return found, evident

    def _given(self, dummy: n.Symbol) -> list[tuple[n.Expr, n.Expr]]:
        """Each actual argument, and the dummy's declared size there."""
        if dummy not in self._sizes:
            sites = self.sites.get(dummy, ())
            self._sizes[dummy] = [(a, _product(filter(None, dummy_extents(dummy, c, p)))) for a, c, p in sites]
        return self._sizes[dummy]

    def _may_be_longer(self, dummy: n.Symbol, longer: set[n.Symbol], evident: bool) -> bool:
        """An element stands for all the rest of its array, which would tie loops together: that needs evidence."""
        if any(not actual.rank for actual, _ in self._given(dummy)):
            return evident
        return any(root(actual) in longer or not _at_most(_size(actual), size) for actual, size in self._given(dummy))

    def _may_be_far_shorter(self, dummy: n.Symbol) -> bool:
        size = _size(n.Var(dummy))
        wholes = [a.base if isinstance(a, n.Index) and not a.rank else a for a, _ in self._given(dummy)]
        return (linear(size).value or 0) > _SMALL and any(
            not _at_most(size, _size(whole)) and (whole is actual or linear(_size(whole)).value)
            for whole, (actual, _) in zip(wholes, self._given(dummy), strict=True)
        )


# ---------------------------------------------------------------- rewriting


def _with_starts(tree: Any, starts: dict[int, n.Expr]) -> Any:
    return map_children(tree, lambda node: starts.get(id(node)) or _with_starts(node, starts))


def _with_declared_bounds(tree: Any, widened: set[n.Symbol], effects: Effects) -> Any:
    """Whatever relied on the last upper bound of these arrays spells it out."""

    def is_widened(node: Any) -> bool:
        return isinstance(node, n.Var) and node.symbol in widened

    def visit(node: Any) -> Any:
        match node:
            case n.Var() if is_widened(node):
                return visit(n.Index(node, (n.Range(),) * node.rank))
            case n.Index(n.Var(symbol) as base, subscripts) if is_widened(base):
                *others, last = map_children(subscripts, visit)
                if isinstance(last, n.Range) and last.stop is None:
                    last = replace(last, stop=symbol.dims[-1].upper)
                return n.Index(base, (*others, last))
            case n.Intrinsic("present"):
                return node
            case n.Intrinsic("lbound" | "ubound", (n.Expr() as array, *_)) if is_widened(array):
                return bound_inquiry(node, Alias(array, lower_bounds(array)).bound)
            case n.Call() | n.FunctionCall() if callee := effects.callee(node):
                whole = {
                    id(a) for f, a in pairs(node, callee) if is_widened(a) and (by_storage(f) or _may_be_absent(f, a))
                }
                return replace(node, args=tuple(a if a is None or id(a) in whole else visit(a) for a in node.args))
        return map_children(node, visit)

    return map_children(tree, visit)


def _may_be_absent(formal: n.Symbol, actual: n.Expr) -> bool:
    return formal.optional and isinstance(actual, n.Var) and actual.symbol.optional


def _split_subscripts(procedure: n.Procedure, uses: Uses, for_python: bool) -> n.Procedure:
    def first_axis(index: n.Index) -> int | None:
        """The first along which it evidently runs on into the next."""
        for axis in range(len(index.subscripts) - 1):
            _, count = uses.counts.get((id(index), axis), (index, None))
            if count and (uses.exceeds(count, build.extent(index.base, axis)) or not axis and is_flat(index)):
                return axis
        return None

    def is_flat(index: n.Index) -> bool:
        """An array whose first subscript is the only one that ever moves, by a loop's counter."""
        return for_python and index.base not in shaped and index.subscripts[0] in counters

    if procedure.key not in uses.doubtful:
        return procedure
    counters = [stmt.var for stmt in statements(procedure.body) if isinstance(stmt, n.Do)]
    shaped = {index.base for index in find(procedure.body, n.Index) if not _is_in_first_column(index)}

    found = [(axis, index.base) for index in find(procedure.body, n.Index) if (axis := first_axis(index)) is not None]
    axes = {array: axis for axis, array in sorted(found, key=lambda pair: -pair[0]) if is_whole(array)}
    if not axes:
        return procedure
    scope = build.Scope(procedure)

    def runs_on(tree: Any) -> bool:
        return any(index.base in axes and first_axis(index) is not None for index in find(tree, n.Index))

    def split(node: Any) -> Any:
        plain = isinstance(node, n.Index) and not node.rank and node.base in axes
        return _carried(node, axes[node.base]) if plain else node

    def change(stmt: n.Stmt) -> n.Stmt | n.Body:
        if isinstance(stmt, n.Do) and for_python and id(stmt.var) in apart:
            return replace(stmt, concurrent=True)
        if not runs_on(header(stmt)) or not isinstance(stmt, n.Assign | n.If | n.Call | n.Io):
            return stmt
        if isinstance(stmt, n.If):
            return replace(stmt, condition=rewrite(stmt.condition, split))
        return rewrite(scalarise(stmt, scope, uses.effects), split)

    loops = (stmt for stmt in statements(procedure.body) if isinstance(stmt, n.Do) and runs_on(stmt))
    apart = {id(loop.var) for loop in loops if _keeps_apart(loop, uses.effects)}
    return scope.finish(map_statements(procedure.body, change))


def _is_in_first_column(index: n.Index) -> bool:
    """Of an array whose size is stated nearby. For any other, every subscript would be in doubt."""
    symbol = last_name(index)
    if not symbol or not (by_storage(symbol) or symbol.allocatable and symbol.storage is n.Storage.LOCAL):
        return False
    return all(
        part == (dim.lower or build.ONE) for part, dim in zip(index.subscripts[1:], symbol.dims[1:], strict=True)
    )


def _carried(element: n.Index, first: int) -> n.Index:
    """What is too much along each axis from `first` on counts towards the next."""
    subscripts: list[Any] = list(element.subscripts)
    for axis in range(first, len(subscripts) - 1):
        low, extent = build.lower(element.base, axis), build.extent(element.base, axis)
        before = build.subtract(subscripts[axis], low)
        subscripts[axis] = build.add(intrinsics.make("mod", before, build.convert(extent, before.type)), low)
        subscripts[axis + 1] = build.add(subscripts[axis + 1], build.binary("/", n.Paren(before), n.Paren(extent)))
    return n.Index(element.base, tuple(subscripts))


def _keeps_apart(loop: n.Do, effects: Effects) -> bool:
    """Whether each array that it writes is only ever subscripted in one way, by its counter and constants."""
    places: dict[n.Symbol, set[n.Expr | None]] = {s: set() for s in effects.of(loop).writes if s.rank}
    for access in (access for stmt in statements(loop.body) for access in effects.accesses(stmt)):
        if access.symbol in places:
            places[access.symbol].add(None if access.formal and access.formal.rank else access.expr)
    written = effects.of(loop.body).writes.keys()
    return all(
        len(found) == 1
        and isinstance(index := next(iter(found)), n.Index)
        and not index.rank
        and index.subscripts.count(loop.var) == 1
        and loop.var.symbol not in symbols([s for s in index.subscripts if s != loop.var])
        and not symbols(index.subscripts).keys() & written
        for found in places.values()
    )
