"""Function calls that do more than give a value move out of their expressions, into Calls of their own."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects, pairs
from fgpt.ir.errors import refuse
from fgpt.ir.passes.loops.scalarise import scalarise
from fgpt.ir.walk import (
    calls,
    find,
    header,
    holds,
    map_bodies,
    map_children,
    map_expressions,
    map_statements,
    root,
    walk,
)

PRESENCE = ("present", "allocated", "associated")


def hoist(stmt: n.Stmt, wanted: Callable[[Any], bool], scope: build.Scope) -> n.Body:
    """Evaluate each wanted expression of the statement itself beforehand, inner ones first."""
    if not any(map(wanted, walk(header(stmt)))):
        return (stmt,)
    if isinstance(stmt, n.While):
        loop = build.tested_inside(stmt, stmt.name or scope.name("loop"))
        return (replace(loop, body=(*hoist(loop.body[0], wanted, scope), *stmt.body)),)
    out: list[n.Stmt] = []

    def visit(node: Any) -> Any:
        if isinstance(node, n.ImpliedDo) and any(map(wanted, walk(node))):
            raise refuse(stmt.pos, "a call in this implied DO cannot be translated", "Write it as a DO loop.")
        if (
            isinstance(node, n.Binary)
            and node.op in ("and", "or")
            and asks_presence(node.left)
            and any(map(wanted, walk(node.right)))
        ):
            both = scope.variable("both", node.type)
            inner = hoist(n.Assign(both, node.right, pos=stmt.pos), wanted, scope)
            undecided = both if node.op == "and" else build.negate(both)
            out.extend([n.Assign(both, visit(node.left), pos=stmt.pos), n.If(undecided, inner, pos=stmt.pos)])
            return both
        if isinstance(node, n.Intrinsic) and node.name == "merge" and _is_lazy(node, wanted):
            taken, test = scope.variable("merged", node.type), visit(node.args[2])
            sides = (hoist(n.Assign(taken, side, pos=stmt.pos), wanted, scope) for side in node.args[:2] if side)
            out.append(n.If(test, *sides, pos=stmt.pos))
            return taken
        chosen, new = wanted(node), map_children(node, visit)
        if not chosen or (isinstance(stmt, n.Assign) and node is stmt.value and _is_plain(stmt)):
            return new
        callee = new.callee.key.rpartition(".")[2] if isinstance(getattr(new, "callee", 0), n.ProcedureRef) else "value"
        return scope.hold(callee, new, out, stmt.pos)

    last = map_expressions(stmt, visit)
    return *out, last


def _is_lazy(merge: n.Intrinsic, wanted: Callable[[Any], bool]) -> bool:
    """gfortran evaluates only one side of a MERGE of scalars."""
    plain = not merge.rank and merge.type.base not in (n.Base.CHARACTER, n.Base.DERIVED)
    return plain and any(map(wanted, calls(merge.args[:2])))


def asks_presence(expr: n.Expr, only: bool = False) -> bool:
    """With `only`, it must use no variable in any other way."""
    asking = [call for call in find(expr, n.Intrinsic) if call.name in PRESENCE]
    return not expr.rank and bool(asking) and (not only or len(asking) == len(list(find(expr, n.Var))))


def _is_plain(stmt: n.Assign) -> bool:
    """Whether the result can go straight to the target."""
    return (
        isinstance(stmt.target, n.Var)
        and not stmt.target.rank
        and stmt.target.type.base not in (n.Base.CHARACTER, n.Base.DERIVED)
    )


def _is_shared(symbol: n.Symbol) -> bool:
    return symbol.is_state or symbol.storage is n.Storage.DUMMY


def unsteady_places(procedure: n.Procedure, effects: Effects) -> set[n.FunctionCall]:
    """Calls in subscripts and loop bounds that read state which the procedure changes.

    Analyses take such an expression to keep its value as long as the variables in its text do.
    """
    body = procedure.body
    if not holds(body, n.FunctionCall) or not (state := {s for s in effects.of(body).writes if s.is_state}):
        return set()
    places = [index.subscripts for index in find(body, n.Index)], [(x.start, x.stop) for x in find(body, n.Substring)]
    found = {*find([places, [header(loop) for loop in find(body, n.Do)]], n.FunctionCall)}
    found -= {*find([*find(body, n.ImpliedDo)], n.FunctionCall)}
    return {call for call in found if any(not use.expr and use.symbol in state for use in effects.reads(call))}


def separate_calls(procedure: n.Procedure, effects: Effects) -> n.Procedure:
    """Afterwards only functions of numbers, logicals and strings that change nothing are in expressions.

    Elemental calls that remain Calls have scalar arguments.
    """
    scope, unsteady = build.Scope(procedure), unsteady_places(procedure, effects)

    def wanted(node: Any) -> bool:
        if not isinstance(node, n.FunctionCall) or not (callee := effects.callee(node)):
            return False
        effect = effects.procedure(callee)
        if effect.writes.keys() - {callee.result} or effect.actions & {"stop", "print", "io", "replaced"}:
            return True
        return node in unsteady or any(part and part.type.base is n.Base.DERIVED for part in (node, *node.args))

    def over_elements(node: Any) -> bool:
        if not isinstance(node, n.Call | n.FunctionCall) or not (callee := effects.callee(node)):
            return False
        return (
            callee.elemental
            and any(a.rank > f.rank for f, a in pairs(node, callee))
            and (isinstance(node, n.Call) or wanted(node))
        )

    def visit(stmt: n.Stmt, depth: int = 0) -> list[n.Stmt]:
        if depth > 8:
            raise refuse(stmt.pos, "the calls in this array expression cannot be translated", "Use a DO loop.")
        if not holds(stmt, n.Call, n.FunctionCall):
            return [stmt]
        nodes = list(walk(stmt if isinstance(stmt, n.Where) else header(stmt)))
        listed = any(isinstance(node, n.ImpliedDo) and any(map(wanted, walk(node))) for node in nodes)
        if any(map(over_elements, nodes)) or listed or (isinstance(stmt, n.Where) and any(map(wanted, nodes))):
            if isinstance(stmt, n.Assign | n.Where) or over_elements(stmt):
                loops = scalarise(stmt, scope, effects)
            else:
                loops = hoist(stmt, lambda node: over_elements(node) or isinstance(node, n.ArrayConstructor), scope)
            if stmt not in loops:
                return [new for old in loops for new in visit(old, depth + 1)]
        return list(
            hoist(map_bodies(stmt, lambda body: [new for old in body for new in visit(old, depth)]), wanted, scope)
        )

    def as_call(stmt: n.Stmt) -> n.Stmt | n.Body:
        if not (isinstance(stmt, n.Assign) and isinstance(call := stmt.value, n.FunctionCall) and wanted(call)):
            return stmt
        # In `seed = next(seed)` the result is stored last. A caller can give a dummy or state a second name.
        changed = [use.symbol for use in effects.reads(call) if use.write and use.symbol.type == call.type]
        target = root(stmt.target)
        if target in changed or (target and _is_shared(target) and any(map(_is_shared, changed))):
            result = scope.array("result", replace(call.type, length=None), call.rank)
            return n.Call(call.callee, (*call.args, result), pos=stmt.pos), replace(stmt, value=result)
        return n.Call(call.callee, (*call.args, stmt.target), pos=stmt.pos, comment=stmt.comment)

    if not any(wanted(node) or over_elements(node) for node in calls(procedure.body)):
        return procedure
    return scope.finish(map_statements((new for old in procedure.body for new in visit(old)), as_call))
