"""Whether two designators may share storage, and array statements that need no copy because theirs do not."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from fgpt.ir import build, intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.affine import difference
from fgpt.ir.analysis.effects import Effects
from fgpt.ir.passes.control.associate import map_subscripts
from fgpt.ir.passes.control.constructs import reads_only_itself
from fgpt.ir.passes.loops.scalarise import scalarise


def may_overlap(a: n.Expr, b: n.Expr | None) -> bool:
    """Unless they are of different variables or components."""
    if b is None or not walk.root(a) or walk.root(a) is not walk.root(b):
        return False
    return all(x is y for x, y in zip(_fields(a), _fields(b), strict=False))


def _fields(designator: n.Expr) -> list[n.Symbol]:
    if not isinstance(designator, n.Index | n.Component | n.Substring):
        return []
    return [*_fields(designator.base), *([designator.field] if isinstance(designator, n.Component) else [])]


def _are_apart(a: n.Expr, b: n.Expr) -> bool:
    if isinstance(a, n.Index) and isinstance(b, n.Index) and a.base == b.base:
        both = zip(a.subscripts, b.subscripts, strict=True)
        return any(isinstance(x, n.Expr) and isinstance(y, n.Expr) and not x.rank and difference(x, y) for x, y in both)
    return not may_overlap(a, b)


def as_loops(stmt: n.Stmt, scope: build.Scope, effects: Effects) -> n.Body:
    """The shared pass copies a whole variable that a statement both reads and writes, so it is shown two."""
    if not isinstance(stmt, n.Assign | n.Where):
        return scalarise(stmt, scope, effects)
    targets = [inner.target for inner in walk.find(stmt, n.Assign) if inner.target.rank]
    twins = {symbol: replace(symbol) for target in targets if (symbol := walk.root(target))}

    def separate(node: Any) -> Any:
        if not isinstance(node, n.Expr) or not (symbol := walk.root(node)):
            return walk.map_children(node, separate)
        apart = symbol in twins and all(_are_apart(node, target) for target in targets)
        node = map_subscripts(node, separate)
        return _with_root(node, twins[symbol]) if apart else node

    apart = separate(stmt)
    if isinstance(stmt, n.Assign) and targets and _reads_what_it_wrote(apart, effects):
        out: list[n.Stmt] = []
        held = scope.hold("values", n.Paren(stmt.value), out, stmt.pos)
        return *out, replace(stmt, value=held)
    return walk.substitute(scalarise(apart, scope, effects), {twin: n.Var(symbol) for symbol, twin in twins.items()})


def _with_root(designator: Any, symbol: n.Symbol) -> Any:
    if isinstance(designator, n.Var):
        return n.Var(symbol)
    return replace(designator, base=_with_root(designator.base, symbol))


def _reads_what_it_wrote(stmt: n.Assign, effects: Effects) -> bool:
    target, value, symbol = stmt.target, stmt.value, walk.root(stmt.target)
    scopes: list[n.Module | n.Procedure] = [*effects.program.modules.values(), *effects.program.procedures.values()]
    shared = {*walk.symbols([scope.equivalences for scope in scopes])}
    shared |= {
        member for scope in scopes for block in scope.commons for member in block.members if shared & {*block.members}
    }
    for access in effects.reads(value):
        unseen = access.expr is None and access.symbol is symbol
        if unseen or (access.symbol is not symbol and {access.symbol, symbol} <= shared):
            return True
    if symbol not in walk.symbols(value):
        return False
    mixing = [c for c in walk.find(value, n.Intrinsic) if c.rank and intrinsics.TABLE[c.name].category != "elemental"]
    listed = [*mixing, *walk.find(value, n.ArrayConstructor)]
    vector = isinstance(target, n.Index) and any(isinstance(s, n.Expr) and s.rank for s in target.subscripts)
    return vector or symbol in walk.symbols(listed) or not reads_only_itself(target, value)
