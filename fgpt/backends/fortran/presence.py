"""An argument that may turn out absent becomes an IF over two calls, one with it and one without.

An unallocated array and a disassociated pointer count as absent, and so does an absent array that is handed on to an
elemental procedure or an intrinsic. None of them has elements to loop over or to copy.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from fgpt.ir import build, intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects
from fgpt.ir.errors import refuse
from fgpt.ir.passes.aliases import is_whole
from fgpt.ir.passes.calls import hoist

_MOST = 6  # such arguments in one statement, which then has 64 versions


def split_for_offload(procedure: n.Procedure, effects: Effects) -> n.Procedure:
    """The calls that become loops, and those given a pointer: gfortran packs one even if it has no target."""
    return _split(procedure, effects, lambda _, actual: _is_array_pointer(actual))


def split_for_tapenade(procedure: n.Procedure, effects: Effects) -> n.Procedure:
    """The calls that become loops, every intrinsic, and every call that is given an allocatable or a pointer."""
    return _split(procedure, effects, lambda call, actual: isinstance(call, n.Intrinsic) or _is_deferred(actual))


def _split(procedure: n.Procedure, effects: Effects, also: Callable[[Any, n.Expr], bool]) -> n.Procedure:
    scope = build.Scope(procedure)

    def doubtful(call: Any, everything: bool = True) -> list[n.Expr]:
        looped = _is_looped(call, effects)
        return [x for x in _optional(call, effects) if _tests(x) and (looped or (everything and also(call, x)))]

    def versions(stmt: n.Stmt, actuals: list[n.Expr]) -> n.Stmt:
        if not actuals:
            return stmt
        actual, *rest = actuals
        given, absent = (versions(_with(stmt, actual, x, effects), rest) for x in (_surely(actual), None))
        for test in reversed(_tests(actual)):
            given = n.If(test, (given,), (absent,), pos=stmt.pos)
        return given

    def statement(stmt: n.Stmt) -> list[n.Stmt]:
        if not isinstance(stmt, n.Assign | n.Call | n.Io | n.Where | n.Forall):
            hoisted = hoist(stmt, lambda node: bool(doubtful(node)), scope)
            return [walk.map_bodies(stmt, body)] if hoisted[0] is stmt else body(hoisted)
        actuals = [*dict.fromkeys(x for call in walk.walk(stmt) for x in doubtful(call))]
        if len(actuals) > _MOST:
            actuals = [*dict.fromkeys(x for call in walk.walk(stmt) for x in doubtful(call, everything=False))]
        if len(actuals) > _MOST:
            message = f"more than {_MOST} arguments of this elemental call may be absent"
            raise refuse(stmt.pos, message, "Write it as a loop under IF (PRESENT(...)).")
        return [versions(stmt, actuals)]

    def body(statements: n.Body) -> list[n.Stmt]:
        return [new for stmt in statements for new in statement(stmt)]

    return scope.finish(body(procedure.body))


def _is_looped(call: Any, effects: Effects) -> bool:
    callee = effects.callee(call) if isinstance(call, n.Call | n.FunctionCall) else None
    elementwise = callee.elemental if callee else isinstance(call, n.Intrinsic)
    return elementwise and any(arg and arg.rank for arg in call.args)


def _places(call: Any, effects: Effects) -> list[int]:
    """Of the arguments that a call can do without."""
    if isinstance(call, n.Intrinsic) and call.name != "associated":
        spec = intrinsics.TABLE[call.name]
        needed = [not parameter.optional for parameter in spec.signature if parameter.name != "kind"]
        return [place for place in range(len(call.args)) if place >= len(needed) or not needed[place]]
    callee = effects.callee(call) if isinstance(call, n.Call | n.FunctionCall) else None
    dummies = enumerate(callee.args if callee else ())
    return [place for place, dummy in dummies if dummy.optional and not (dummy.allocatable or dummy.pointer)]


def _optional(call: Any, effects: Effects) -> list[n.Expr]:
    return [call.args[place] for place in _places(call, effects) if call.args[place]]


def _with(stmt: n.Stmt, actual: n.Expr, instead: n.Expr | None, effects: Effects) -> n.Stmt:
    def change(call: Any) -> Any:
        places = [place for place in _places(call, effects) if call.args[place] == actual]
        if not places:
            return call
        call = replace(call, args=tuple(instead if i in places else arg for i, arg in enumerate(call.args)))
        if isinstance(call, n.Intrinsic) and call.name in ("max", "min"):
            return replace(call, args=tuple(filter(None, call.args)))
        return call

    return walk.rewrite(stmt, change)


def _is_deferred(actual: n.Expr) -> bool:
    symbol = walk.last_name(actual) if is_whole(actual) else None
    return bool(symbol and (symbol.allocatable or symbol.pointer))


def _is_array_pointer(actual: n.Expr) -> bool:
    symbol = walk.last_name(actual)
    return bool(symbol and symbol.pointer and symbol.rank)


def _tests(actual: n.Expr) -> list[n.Expr]:
    """It is present if they all hold. Each may be asked only if the one before it holds."""
    symbol = walk.last_name(actual) if is_whole(actual) and actual.type.base is not n.Base.PROCEDURE else None
    if symbol is None:
        return []
    flags = {"present": symbol.optional, "allocated": symbol.allocatable, "associated": symbol.pointer}
    return [intrinsics.make(name, actual) for name, asked in flags.items() if asked]


def _surely(actual: n.Expr) -> n.Expr:
    """A section, which later passes can see to be present."""
    return n.Index(actual, (n.Range(),) * actual.rank) if actual.rank and _is_deferred(actual) else actual
