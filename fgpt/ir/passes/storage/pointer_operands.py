"""Keeps a statement with many pointers from being repeated for every combination of their targets."""

from collections import Counter
from math import prod
from typing import Any

from fgpt.ir import build, intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects, pairs
from fgpt.ir.errors import Position, refuse

_FEW, _MOST = 32, 512  # combinations


def copy_operands(program: n.Program, pointers: list[n.Symbol]) -> n.Program:
    """What such a statement only reads through a pointer is copied beforehand, by a statement with one pointer."""
    effects, values = Effects(program), {pointer: set[Any]() for pointer in pointers}
    for procedure in program.procedures.values():
        for stmt in walk.statements(procedure.body):
            if isinstance(stmt, n.PointerAssign | n.Allocate) and isinstance(stmt.target, n.Var):
                values.get(stmt.target.symbol, set()).add(stmt.value if isinstance(stmt, n.PointerAssign) else stmt.pos)

    def choices(pointer: n.Symbol) -> int:
        reached = [pointer]
        for each in reached:
            reached += [s for s in dict.fromkeys(map(walk.root, values[each])) if s in values and s not in reached]
        return len({value for each in reached for value in values[each] if value and walk.root(value) not in values})

    several = {pointer: count for pointer in pointers if (count := choices(pointer)) > 1}

    def change(procedure: n.Procedure) -> n.Procedure:
        scope = build.Scope(procedure)

        def statement(stmt: n.Stmt) -> list[n.Stmt]:
            if not isinstance(stmt, n.Assign | n.Call | n.If | n.Do):
                return [stmt]
            if prod(several.get(symbol, 1) for symbol in walk.symbols(walk.header(stmt))) <= _FEW:
                return [stmt]
            out: list[n.Stmt] = []

            def visit(node: Any) -> Any:
                if isinstance(node, n.Call | n.FunctionCall):
                    callee = effects.callee(node)
                    written = effects.procedure(callee).writes if callee else {}
                    given = dict(pairs(node, callee)) if callee else {}
                    changed = (walk.root(given[symbol]) if symbol in given else symbol for symbol in written)
                    if not callee or any(symbol and (symbol.target or symbol.pointer) for symbol in changed):
                        return node  # it might change what it reads by another name
                    kept = [a for f, a in given.items() if f in written or f.optional or f.pointer or f.target]
                    return walk.map_children(node, lambda part: part if part in kept else visit(part))
                if isinstance(node, n.ImpliedDo) or (isinstance(node, n.Intrinsic) and node.name == "associated"):
                    return node
                asks = isinstance(node, n.Intrinsic) and intrinsics.TABLE[node.name].category == "inquiry"
                if (subject := walk.root(node.args[0] if asks else node)) in several and not node.type.derived:
                    return scope.hold(subject.name, node, out, stmt.pos)
                return node if asks or subject in several else walk.map_children(node, visit)

            new: n.Stmt
            if isinstance(stmt, n.Assign):
                new = walk.map_children(stmt, lambda part: visit(part) if part is stmt.value else part)
            else:
                new = visit(stmt) if isinstance(stmt, n.Call) else walk.map_expressions(stmt, visit)
            return [*out, new]

        def sequence(body: n.Body) -> list[n.Stmt]:
            nested = (old if isinstance(old, n.Where | n.Forall) else walk.map_bodies(old, sequence) for old in body)
            return [new for old in nested for new in statement(old)]

        return scope.finish(sequence(procedure.body))

    return build.each_procedure(program, change) if prod(several.values()) > _FEW else program


def count_statements(program: n.Program) -> Counter[Position]:
    bodies = (procedure.body for procedure in program.procedures.values())
    return Counter(stmt.pos for body in bodies for stmt in walk.statements(body) if not isinstance(stmt, n.If))


def require_few_versions(program: n.Program, before: Counter[Position]) -> None:
    for pos, count in count_statements(program).items():
        if count > _MOST * before.get(pos, count):
            message = "this statement would be repeated for too many combinations of its pointers' targets"
            raise refuse(pos, message, "Split it, so that each statement uses a few of the pointers.")
