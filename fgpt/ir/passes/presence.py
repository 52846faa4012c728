"""An actual argument that is unallocated, disassociated or absent counts as left out.

Python's None says so for a whole array. Where that cannot serve, the call becomes an IF with a call in each arm.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, TypeVar

from fgpt.ir import build, intrinsics
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects, formals, pairs, reallocates
from fgpt.ir.errors import refuse
from fgpt.ir.passes.calls import hoist
from fgpt.ir.walk import bodies, header, last_name, map_statements, rewrite, root, statements, walk

T = TypeVar("T")
_MOST = 6  # arguments of one statement; each doubles it


def _may_be_left_out(formal: n.Symbol) -> bool:
    return formal.optional and not formal.allocatable and not formal.pointer


def optional_actuals(tree: Any, effects: Effects) -> Iterator[tuple[n.Expr, n.Call | n.FunctionCall, n.Procedure]]:
    for call in walk(tree):
        if isinstance(call, n.Call | n.FunctionCall) and (callee := effects.callee(call)):
            yield from ((actual, call, callee) for formal, actual in pairs(call, callee) if _may_be_left_out(formal))


def left_out(tree: T, actual: n.Expr, effects: Effects) -> T:
    """With no argument wherever this one is given for an OPTIONAL dummy."""

    def change(node: Any) -> Any:
        if not isinstance(node, n.Call | n.FunctionCall) or not (callee := effects.callee(node)):
            return node
        both = zip(formals(callee), node.args, strict=False)
        return replace(node, args=tuple(None if _may_be_left_out(f) and a == actual else a for f, a in both))

    return rewrite(tree, change)


def _split(stmt: n.Stmt, tests: dict[n.Expr, n.Expr], scope: build.Scope, effects: Effects) -> n.Body:
    """`tests` tell of some actual arguments whether they are there."""

    def doubtful(tree: Any) -> list[n.Expr]:
        return list({actual: None for actual, _, _ in optional_actuals(tree, effects) if actual in tests})

    def choice(plain: n.Stmt, actuals: list[n.Expr]) -> n.Stmt:
        if len(actuals) > _MOST:
            message = f"more than {_MOST} optional arguments of this call may or may not be there"
            raise refuse(stmt.pos, message, "Test them with PRESENT or ALLOCATED, and call it without those absent.")
        if not actuals:
            return plain
        arms = (choice(each, actuals[1:]) for each in (plain, left_out(plain, actuals[0], effects)))
        return n.If(tests[actuals[0]], *((arm,) for arm in arms), pos=stmt.pos)

    if not doubtful(header(stmt)):
        return (stmt,)
    if not bodies(stmt):
        return (choice(stmt, doubtful(stmt)),)
    held = hoist(stmt, lambda node: isinstance(node, n.FunctionCall) and bool(doubtful(node)), scope)
    return map_statements(held, lambda each: each if bodies(each) else choice(each, doubtful(each)))


def split_elemental_calls(procedure: n.Procedure, effects: Effects) -> n.Procedure:
    """An elemental call may be run an element at a time, and an array that is not there has no elements."""
    scope = build.Scope(procedure)

    def change(stmt: n.Stmt) -> n.Body:
        tests: dict[n.Expr, n.Expr] = {}
        for actual, call, callee in optional_actuals(header(stmt), effects):
            symbol = last_name(actual) if isinstance(actual, n.Var | n.Component) else None
            effect = effects.procedure(callee)
            by_elements = isinstance(call, n.Call) or effect.actions - {"loop", "iterate"}
            if callee.elemental and by_elements and actual.rank and symbol:
                asked = ["present"] * symbol.optional + ["allocated"] * symbol.allocatable
                tests |= {actual: intrinsics.make(asked[-1], actual)} if asked else {}
        return _split(stmt, tests, scope, effects) if tests else (stmt,)

    if not any(callee.elemental for _, _, callee in optional_actuals(procedure.body, effects)):
        return procedure
    return scope.finish(map_statements(procedure.body, change))


def track_allocation(procedure: n.Procedure, effects: Effects) -> n.Procedure:
    """A local that is allocated at only some points is held at all of them, so a flag tells where it really is."""
    scope = build.Scope(procedure)
    sometimes = {s for stmt in procedure.body if bodies(stmt) for s in effects.of(stmt).reshapes}
    sometimes |= {s for stmt in procedure.body if bodies(stmt) for s in effects.of(stmt).writes if not s.rank}
    passed = {s: None for actual, _, _ in optional_actuals(procedure.body, effects) if (s := root(actual))}
    flags = {
        s: scope.variable(f"{s.name}_allocated", n.LOGICAL)
        for s in passed
        if s in sometimes and s.allocatable and s in procedure.locals and not s.is_state and not s.type.derived
    }
    if not flags:
        return procedure

    def change(stmt: n.Stmt) -> n.Body:
        split = _split(stmt, {n.Var(symbol): flag for symbol, flag in flags.items()}, scope, effects)
        changed = effects.of(stmt).writes if not bodies(stmt) else {}
        updates = ((flags[s], _allocation(stmt, s, effects)) for s in changed if s in flags)
        return *split, *(n.Assign(flag, value, pos=stmt.pos) for flag, value in updates if value)

    asked = {intrinsics.make("allocated", n.Var(symbol)): flag for symbol, flag in flags.items()}
    body = rewrite(procedure.body, lambda node: asked.get(node, node) if isinstance(node, n.Intrinsic) else node)
    start = (n.Assign(flag, build.FALSE, pos=symbol.pos) for symbol, flag in flags.items())
    return scope.finish((*start, *map_statements(body, change)))


def _allocation(stmt: n.Stmt, symbol: n.Symbol, effects: Effects) -> n.Expr | None:
    """Whether a variable is allocated after a statement that changes it. None if that stays as it was."""
    if isinstance(stmt, n.Allocate | n.Deallocate) and stmt.target == n.Var(symbol):
        return n.Literal(isinstance(stmt, n.Allocate), n.LOGICAL)
    if isinstance(stmt, n.Assign) and stmt.target == n.Var(symbol):
        return build.TRUE if reallocates(stmt) or not symbol.rank else None
    return intrinsics.make("allocated", n.Var(symbol)) if symbol in effects.of(stmt).reshapes else None


def asks_allocation(procedure: n.Procedure, symbol: n.Symbol, effects: Effects, depth: int = 0) -> bool:
    """Whether it, or a procedure that it calls, can tell if the variable is allocated."""
    whole = n.Var(symbol)
    for node in (node for stmt in statements(procedure.body) for node in walk(header(stmt))):
        if isinstance(node, n.Intrinsic) and node.name == "allocated" and node.args[0] == whole:
            return True
        if isinstance(node, n.Call | n.FunctionCall) and whole in node.args and (callee := effects.callee(node)):
            for formal in (formal for formal, actual in pairs(node, callee) if actual == whole):
                if _may_be_left_out(formal) and (depth or symbol.type.derived):
                    return True
                if formal.allocatable and (depth > 8 or asks_allocation(callee, formal, effects, depth + 1)):
                    return True
    return False
