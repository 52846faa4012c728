"""Where a function changes what its own statement uses, the order of evaluation shows. This spells out gfortran's.

It first evaluates the arguments of procedures and of some intrinsics, and then operands from left to right.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from fgpt.ir import build, constants, intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects
from fgpt.ir.errors import refuse
from fgpt.ir.passes.calls.functions import hoist
from fgpt.ir.passes.control.associate import map_subscripts


def order_operands(procedure: n.Procedure, effects: Effects) -> n.Procedure:
    scope = build.Scope(procedure)

    def changed(tree: Any) -> set[n.Symbol]:
        return {access.symbol for access in effects.reads(tree) if access.write}

    def uses(operand: n.Expr | None, symbols: set[n.Symbol]) -> bool:
        plain = operand and not operand.rank and operand.type.base in (*n.NUMBERS, n.Base.LOGICAL)
        return bool(plain) and any(access.symbol in symbols for access in effects.reads(operand))

    def arguments(own: Any, symbols: set[n.Symbol]) -> Iterator[n.Expr | None]:
        yield from (arg for call in walk.calls(own) for arg in call.args if not walk.root(arg))  # those are addresses
        for node in walk.walk(own):
            match node:
                case n.Binary(_, left, right) if node.rank:  # its scalars come before its loop
                    yield from (left, right)
                case n.Binary("**", left, right) if constants.integer(right):
                    yield left
                case n.ArrayConstructor(items) | n.Intrinsic("max" | "min", items):
                    yield from (item for item in items if isinstance(item, n.Expr))
                case n.Intrinsic("atan2" | "hypot" | "mod" | "sign", (a, b)) if node.type.base is n.Base.REAL:
                    yield from [b] * uses(a, symbols)  # these are C functions, which go from right to left

    def statement(stmt: n.Stmt) -> n.Body:
        own = walk.header(stmt)
        symbols = changed(list(walk.find(own, n.FunctionCall)))
        if not symbols or walk.holds(own, n.ImpliedDo):
            return (stmt,)
        if isinstance(stmt, n.While):
            loop = build.tested_inside(stmt, stmt.name or scope.name("loop"))
            return (replace(loop, body=(*statement(loop.body[0]), *stmt.body)),)
        new = walk.rewrite_own(stmt, replace)  # so that no node stands in two places
        own = walk.header(new)
        if first := {id(arg) for arg in arguments(own, symbols) if uses(arg, symbols)}:
            return tuple(each for part in hoist(new, lambda node: id(node) in first, scope) for each in statement(part))
        pairs = (node for node in walk.find(own, n.Binary) if not _is_swapped(node))
        held = {id(node.left) for node in pairs if uses(node.left, changed(node.right))}
        if isinstance(new, n.Assign) and isinstance(new.value, n.Binary) and uses(new.value, changed(new.target)):
            before: list[n.Stmt] = []  # a formula comes before the subscripts of its target
            new = replace(new, value=scope.hold("value", new.value, before, new.pos))
            return tuple(each for part in (*before, new) for each in statement(part))
        if isinstance(new, n.Assign) and isinstance(new.value, n.FunctionCall) and new.value.rank == new.target.rank:
            moving, before = changed(new.value), []  # but a lone call comes after them
            target = map_subscripts(
                new.target, lambda s: scope.hold("at", s, before, new.pos) if uses(s, moving) else s
            )
            if before:
                return tuple(each for part in (*before, replace(new, target=target)) for each in statement(part))
        calls = {id(call) for call in walk.find(own, n.FunctionCall) if not call.rank and changed(call)}
        return hoist(new, lambda node: id(node) in held | calls, scope) if held else (stmt,)

    def body(stmts: n.Body) -> list[n.Stmt]:
        out: list[n.Stmt] = []
        for old in stmts:
            whole = isinstance(old, n.Where | n.Forall) or not walk.holds(old, n.FunctionCall)
            out += [old] if whole else statement(walk.map_bodies(old, body))
        return out

    def acting(tree: Any) -> list[tuple[Any, n.Procedure]]:
        called = ((call, callee) for call, callee in effects.called(tree) if _acts(callee, effects))
        return [(call, f) for call, f in called if changed(call) or "io" in effects.procedure(f).actions]

    functions = (callee for _, callee in effects.called(procedure.body) if callee.result)
    if not any(_acts(each, effects) for each in functions):
        return procedure
    for stmt in walk.statements(procedure.body):
        found = acting([_inquired(node) for node in walk.find(walk.header(stmt), n.Intrinsic)])
        if isinstance(stmt, n.Where):  # only an array that one function gives is sure to be evaluated once, first
            masked = [(call, callee) for call, callee in acting(stmt) if not (callee.elemental and call.rank)]
            scalars = [each.value for each in walk.find(stmt, n.Assign) if not each.value.rank]
            found += acting(scalars) + [(call, callee) for call, callee in masked if masked[1:] or not call.rank]
        for _, callee in found:
            message = f"{callee.name} has side effects, and gfortran may call it here out of turn, repeatedly or never"
            raise refuse(stmt.pos, message, "Assign its result to a variable first, or use a DO loop.")
    return scope.finish(body(procedure.body))


def _acts(function: n.Procedure, effects: Effects) -> bool:
    """A message before a STOP does not count."""
    effect = effects.procedure(function)
    return bool(effect.writes.keys() - {function.result}) or effect.actions & {"io", "stop"} == {"io"}


def _inquired(node: n.Intrinsic) -> tuple[n.Expr | None, ...]:
    """The arguments of an inquiry, of which gfortran evaluates only what it needs, each time that it needs it."""
    if intrinsics.TABLE[node.name].category != "inquiry":
        return ()
    first = node.args[0]
    once = (node.name == "size" and isinstance(first, n.FunctionCall)) or getattr(first, "name", "") == "trim"
    return node.args[once:]


def _is_swapped(node: n.Binary) -> bool:
    """gfortran puts a plain variable last where the order is free, and takes `-a + b` for `b - a`."""
    bare = isinstance(node.left, n.Var) and node.left.symbol.storage is not n.Storage.DUMMY
    return (bare and node.op not in ("-", "/", "**")) or (node.op == "+" and isinstance(node.left, n.Unary))
