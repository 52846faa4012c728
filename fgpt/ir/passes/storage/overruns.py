"""Arrays that are used beyond their declarations in the two ways that old code counts on, as gfortran runs them.

A dummy that is declared shorter than it is used gets all of its actual argument. A subscript that runs over several
axes is split among them. Neither changes a program that keeps the rules, so each is done on evidence, without proof.
What is left over is caught as a subscript out of range.
"""

from dataclasses import replace
from typing import Any

from fgpt.ir import build, intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.affine import difference
from fgpt.ir.analysis.effects import Effects, by_storage, pairs
from fgpt.ir.analysis.overruns import Uses
from fgpt.ir.declarations import declared_symbols
from fgpt.ir.passes.control.associate import Alias, bound_inquiry, lower_bounds
from fgpt.ir.passes.loops.scalarise import scalarise


def follow_overruns(program: n.Program, for_python: bool = False, only_evident: bool = False) -> n.Program:
    """Changes declarations in place: give it a copy. `for_python`, loops stay independent as DO CONCURRENT.

    With `only_evident`, a dummy keeps its declared size where a subscript is merely not proved to be in range.
    """
    uses = Uses(program)
    if starts := uses.short_sections():
        program = build.each_procedure(program, lambda p: replace(p, body=_with_starts(p.body, starts)))
        uses = Uses(program)
    program = build.each_procedure(program, lambda procedure: _split_subscripts(procedure, uses, for_python))
    widened = uses.short_dummies(only_evident)
    if not widened:
        return program

    def explicit(tree: Any) -> Any:
        return _with_declared_bounds(tree, widened, uses.effects) if walk.symbols(tree).keys() & widened else tree

    program = build.each_procedure(program, lambda procedure: replace(procedure, body=explicit(procedure.body)))
    for symbol in (symbol for procedure in program.procedures.values() for symbol in declared_symbols(procedure)):
        symbol.dims = explicit(symbol.dims)
    for symbol in widened:
        symbol.dims = (*symbol.dims[:-1], n.Dim(symbol.dims[-1].lower, None, assumed_size=True))
    return program


def _with_starts(tree: Any, starts: dict[int, n.Expr]) -> Any:
    return walk.map_children(tree, lambda node: starts.get(id(node)) or _with_starts(node, starts))


def _with_declared_bounds(tree: Any, widened: set[n.Symbol], effects: Effects) -> Any:
    """Whatever relied on the last upper bound of these arrays spells it out."""

    def is_widened(node: Any) -> bool:
        return isinstance(node, n.Var) and node.symbol in widened

    def visit(node: Any) -> Any:
        match node:
            case n.Var() if is_widened(node):
                return visit(n.Index(node, (n.Range(),) * node.rank))
            case n.Index(n.Var(symbol) as base, subscripts) if is_widened(base):
                *others, last = walk.map_children(subscripts, visit)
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
        return walk.map_children(node, visit)

    return walk.map_children(tree, visit)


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
    counters = [stmt.var for stmt in walk.statements(procedure.body) if isinstance(stmt, n.Do)]
    shaped = {index.base for index in walk.find(procedure.body, n.Index) if not _is_in_first_column(index)}

    found = [
        (axis, index.base) for index in walk.find(procedure.body, n.Index) if (axis := first_axis(index)) is not None
    ]
    axes = {array: axis for axis, array in sorted(found, key=lambda pair: -pair[0]) if walk.is_whole(array)}
    if not axes:
        return procedure
    scope = build.Scope(procedure)

    def runs_on(tree: Any) -> bool:
        return any(index.base in axes and first_axis(index) is not None for index in walk.find(tree, n.Index))

    def split(node: Any) -> Any:
        plain = isinstance(node, n.Index) and not node.rank and node.base in axes
        return _carried(node, axes[node.base]) if plain else node

    def change(stmt: n.Stmt) -> n.Stmt | n.Body:
        if isinstance(stmt, n.Do) and for_python and id(stmt.var) in apart:
            return replace(stmt, concurrent=True)
        if not runs_on(walk.header(stmt)) or not isinstance(stmt, n.Assign | n.If | n.Call | n.Io):
            return stmt
        if isinstance(stmt, n.If):
            return replace(stmt, condition=walk.rewrite(stmt.condition, split))
        return walk.rewrite(scalarise(stmt, scope, uses.effects), split)

    loops = (stmt for stmt in walk.statements(procedure.body) if isinstance(stmt, n.Do) and runs_on(stmt))
    apart = {id(loop.var) for loop in loops if _keeps_apart(loop, uses.effects)}
    return scope.finish(walk.map_statements(procedure.body, change))


def _is_in_first_column(index: n.Index) -> bool:
    """Of an array whose size is stated nearby. For any other, every subscript would be in doubt."""
    symbol = walk.last_name(index)
    if not symbol or not (by_storage(symbol) or symbol.allocatable and symbol.storage is n.Storage.LOCAL):
        return False
    both = zip(index.subscripts[1:], symbol.dims[1:], strict=True)
    return all(isinstance(part, n.Expr) and difference(part, dim.lower or build.ONE) == 0 for part, dim in both)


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
    for access in (access for stmt in walk.statements(loop.body) for access in effects.accesses(stmt)):
        if access.symbol in places:
            places[access.symbol].add(None if access.formal and access.formal.rank else access.expr)
    written = effects.of(loop.body).writes.keys()
    return all(
        len(found) == 1
        and isinstance(index := next(iter(found)), n.Index)
        and not index.rank
        and index.subscripts.count(loop.var) == 1
        and loop.var.symbol not in walk.symbols([s for s in index.subscripts if s != loop.var])
        and not walk.symbols(index.subscripts).keys() & written
        for found in places.values()
    )
