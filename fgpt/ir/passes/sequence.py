"""Sequence association made explicit: an array dummy gets an argument of exactly its declared shape."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.analysis.affine import difference, linear
from fgpt.ir.analysis.effects import Effects, dummy_extents, formals, has_shape
from fgpt.ir.passes.records import BOX
from fgpt.ir.walk import find, rewrite


def mark_assumed_size(procedure: n.Procedure) -> None:
    """Old code declares `a(1)` and means `a(*)`."""
    for symbol in procedure.args:
        if symbol.rank and symbol.dims[-1] == n.Dim(build.ONE, build.ONE):
            indexed = [i.subscripts[-1] for i in find(procedure.body, n.Index) if i.base == n.Var(symbol)]
            calls = [call for call in find(procedure.body, n.Node) if isinstance(call, n.Call | n.FunctionCall)]
            passed = any(n.Var(symbol) in call.args for call in calls)
            whole = sum(var.symbol is symbol for var in find(procedure.body, n.Var)) > len(indexed) and not passed
            if not whole and (passed or any(last not in (build.ONE, n.Range()) for last in indexed)):
                symbol.dims = (*symbol.dims[:-1], n.Dim(build.ONE, None, assumed_size=True))


def conform_arguments(procedure: n.Procedure, effects: Effects) -> n.Procedure:
    def change(node: Any) -> Any:
        callee = effects.callee(node) if isinstance(node, n.Call | n.FunctionCall) else None
        if callee is None or callee.replacement:
            return node
        args = tuple(
            _conformed(actual, dummy_extents(formal, node, callee))
            if actual and _by_storage(formal, callee)
            else actual
            for formal, actual in zip(formals(callee), node.args, strict=False)
        )
        return node if all(new is old for new, old in zip(args, node.args, strict=True)) else replace(node, args=args)

    return replace(procedure, body=rewrite(procedure.body, change))


def _by_storage(formal: n.Symbol, callee: n.Procedure) -> bool:
    if not formal.rank or formal is callee.result or (formal.type.base is n.Base.DERIVED and formal.type is not BOX):
        return False
    if formal.part_of and not formal.part_of.rank:
        return False
    return formal.dims[-1].upper is not None or formal.dims[-1].assumed_size


def _conformed(actual: n.Expr, extents: list[n.Expr | None]) -> n.Expr:
    if has_shape(actual, extents):
        return actual
    if actual.rank or not isinstance(actual, n.Index):
        return n.View(actual, build.ZERO, tuple(extents))
    if section := _section(actual, extents):
        return _conformed(section, extents)
    offset: n.Expr = build.ZERO
    for axis, subscript in reversed(list(enumerate(actual.subscripts))):
        assert isinstance(subscript, n.Expr)
        before = build.multiply(offset, build.extent(actual.base, axis))
        offset = build.add(before, build.subtract(subscript, build.lower(actual.base, axis)))
    return n.View(actual.base, offset, tuple(extents))


def _section(element: n.Index, extents: list[n.Expr | None]) -> n.Expr | None:
    """The section that starts at an element and provably holds all of the dummy."""
    base, last = element.base, len(extents) - 1
    subscripts = [s for s in element.subscripts if isinstance(s, n.Expr)]
    if last >= len(subscripts):
        return None
    for axis, size in enumerate(extents[:-1]):
        from_start = difference(subscripts[axis], build.lower(base, axis)) == 0
        if not from_start or size is None or difference(size, build.extent(base, axis)) != 0:
            return None
    start, count = subscripts[last], extents[-1]
    stop = count and build.subtract(build.add(start, count), 1)
    fits = stop is not None and linear(stop).at_most(linear(build.upper(base, last)))
    if not fits and last < len(subscripts) - 1:
        return None
    return n.Index(base, (*(n.Range(),) * last, n.Range(start, stop if fits else None), *subscripts[last + 1 :]))
