"""SIZE, LBOUND and UBOUND leave subscripts. Where one stays, Tapenade saves a whole array from that element on."""

from dataclasses import replace
from typing import Any

from fgpt.backends.fortran.tapenade.arguments import is_part
from fgpt.backends.fortran.tapenade.heads import is_continuous
from fgpt.ir import build, constants, walk
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects
from fgpt.ir.passes.calls.functions import hoist
from fgpt.ir.passes.calls.presence import is_deferred


def hold_inquiries(procedure: n.Procedure, effects: Effects) -> n.Procedure:
    scope = build.Scope(procedure)
    names: dict[n.Expr, n.Var] = {}

    def sequence(body: n.Body) -> list[n.Stmt]:
        return [new for old in body for new in statement(old)]

    def statement(stmt: n.Stmt) -> list[n.Stmt]:
        found = _inquiries(stmt if isinstance(stmt, n.Do) else walk.header(stmt))
        steady = [call for call in found if _is_steady(call, stmt, effects)]
        for call in (call for call in steady if call not in names):
            names[call] = scope.variable(f"{walk.last_name(call.args[0])}_{call.name}", call.type)
        before = [n.Assign(names[call], call, pos=stmt.pos) for call in steady]

        def held(node: Any) -> Any:
            return names[node] if isinstance(node, n.Intrinsic) and node in steady else node

        stmt = walk.rewrite(stmt, held) if isinstance(stmt, n.Do) else walk.rewrite_own(stmt, held)
        rest = [] if isinstance(stmt, n.Io) else _inquiries(walk.header(stmt))
        stmt = walk.map_bodies(stmt, sequence)
        return [*before, *hoist(stmt, lambda node: isinstance(node, n.Intrinsic) and node in rest, scope)]

    return scope.finish(sequence(procedure.body))


def _inquiries(tree: n.Stmt) -> list[n.Intrinsic]:
    calls = walk.find([index.subscripts for index in walk.find(tree, n.Index)], n.Intrinsic)
    return list(dict.fromkeys(call for call in calls if call.name in ("size", "lbound", "ubound") and not call.rank))


def _is_steady(call: n.Intrinsic, stmt: n.Stmt, effects: Effects) -> bool:
    """Whether it may be asked before the statement, with the same answer."""
    array, dim = (*call.args, None)[:2]
    symbol = walk.root(array)
    if symbol is None or symbol.optional or any(walk.find(array, n.Index)) or (dim and constants.integer(dim) is None):
        return False
    indirect = any(is_deferred(c.base) for c in walk.find(array, n.Component))
    return symbol not in effects.of(stmt).reshapes and not indirect and not isinstance(stmt, n.While)


def hold_elements(procedure: n.Procedure, module: str) -> n.Procedure:
    """The support functions in `module` get whole variables, as every other procedure does."""
    scope = build.Scope(procedure)

    def statement(stmt: n.Stmt) -> list[n.Stmt]:
        out: list[n.Stmt] = []

        def held(arg: Any) -> Any:
            return scope.hold("element", arg, out, stmt.pos) if is_continuous(arg.type) and is_part(arg) else arg

        def call(node: Any) -> Any:
            smooth = isinstance(node, n.FunctionCall) and is_continuous(node.type)
            support = smooth and node.callee.key.startswith(f"{module}.")
            return replace(node, args=tuple(map(held, node.args))) if support else node

        new = walk.rewrite_own(stmt, call) if isinstance(stmt, n.Assign | n.Call) else stmt
        return [*out, new]

    return scope.finish(walk.map_statements(procedure.body, statement))
