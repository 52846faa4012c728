"""Small rewrites round calls and tests, for backends that pass values and not addresses."""

from dataclasses import replace
from typing import Any

from fgpt.ir import build, constants, intrinsics
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects, at_call, by_storage
from fgpt.ir.declarations import rewrite_procedure
from fgpt.ir.errors import refuse
from fgpt.ir.passes.calls.functions import PRESENCE, asks_presence, hoist
from fgpt.ir.passes.calls.presence import split_calls
from fgpt.ir.passes.control.associate import map_subscripts
from fgpt.ir.walk import find, holds, map_statements, rewrite, root, symbols


def fix_arguments(procedure: n.Procedure, effects: Effects) -> n.Procedure:
    """A result is stored after the call, so its subscripts are taken before. A string gets the dummy's length."""

    def shortened(node: Any) -> Any:
        callee = effects.callee(node) if isinstance(node, n.Call | n.FunctionCall) else None
        if callee is None:
            return node
        args = list(node.args)
        for place, (formal, actual) in enumerate(zip(callee.args, args, strict=False)):
            if actual and formal.type.length and not by_storage(formal) and not formal.allocatable:
                length = build.convert(at_call(formal.type.length, node, callee), n.INTEGER)
                args[place] = _with_length(actual, length, formal, callee, effects)
        return node if args == list(node.args) else replace(node, args=tuple(args))

    def checked(stmt: n.Stmt) -> n.Body:
        """An array of strings of another length would cut its characters up anew."""
        checks: list[n.Stmt] = []
        if not isinstance(stmt, n.Call) or not (callee := effects.callee(stmt)):
            return (stmt,)
        for formal, actual in zip(callee.args, stmt.args, strict=False):
            if actual and formal.type.length and _may_regroup(formal, actual):
                differs = build.binary("/=", at_call(formal.type.length, stmt, callee), intrinsics.make("len", actual))
                message = f"the strings of {formal.name} have another length than those that are passed"
                checks.append(n.Check(differs, f"{message}. Declare it CHARACTER(*)", pos=stmt.pos))
        return *checks, stmt

    def is_cut(call: Any, actual: n.Expr) -> bool:
        return actual.type.base is n.Base.CHARACTER and actual not in shortened(call).args

    def held(stmt: n.Stmt) -> n.Stmt | n.Body:
        if not isinstance(stmt, n.Call) or not holds(stmt, n.Index, n.Substring):
            return stmt
        written, out = effects.of(stmt).writes.keys(), list[n.Stmt]()

        def fix(part: n.Expr) -> n.Expr:
            return scope.hold("at", part, out, stmt.pos) if symbols(part).keys() & written else part

        args = tuple(map_subscripts(a, fix) if a and root(a) in written else a for a in stmt.args)
        return (*out, replace(stmt, args=args)) if out else stmt

    procedure = split_calls(procedure, effects, is_cut)
    scope = build.Scope(procedure)
    body = rewrite(procedure.body, shortened, n.Call, n.FunctionCall)
    return scope.finish(map_statements(map_statements(body, checked, n.Call), held, n.Call))


def _may_regroup(formal: n.Symbol, actual: n.Expr) -> bool:
    """Lengths that are both known have been compared already."""
    if not formal.type.length or not by_storage(formal) or formal.optional:
        return False
    return constants.integer(formal.type.length) is None or constants.length(actual) is None


def _with_length(actual: n.Expr, wanted: n.Expr, formal: n.Symbol, callee: n.Procedure, effects: Effects) -> n.Expr:
    length, given = constants.integer(wanted), constants.length(actual)
    if (given is not None and given == length) or wanted == intrinsics.make("len", actual):
        return actual
    if isinstance(actual, n.Substring):  # only its start is passed
        end = build.add(actual.start or build.ONE, build.subtract(wanted, 1))
        room = build.convert(intrinsics.make("len", actual.base), end.type)
        return replace(actual, stop=intrinsics.make("min", end, room))
    if given is None or length is None:
        return n.Substring(actual, None, intrinsics.make("min", wanted, intrinsics.make("len", actual)))
    if given > length:
        return n.Substring(actual, None, wanted)
    if isinstance(actual, n.Index) and _uses_beyond(callee, formal, given):
        message = f"{formal.name} is longer than the element that is passed for it, and would run on into the next"
        raise refuse(formal.pos, message, "Declare it CHARACTER(*).")
    if formal.optional or formal in effects.procedure(callee).writes:
        return actual
    return n.Binary("//", actual, n.Literal(" " * (length - given), n.STRING))  # as a statement function pads it


def _uses_beyond(procedure: n.Procedure, string: n.Symbol, length: int) -> bool:
    parts = [part for part in find(procedure.body, n.Substring) if root(part) is string]
    within = sum((constants.integer(part.stop) or length + 1) <= length for part in parts)
    return within < sum(var.symbol is string for var in find(procedure.body, n.Var))


def separate_presence(procedure: n.Procedure) -> n.Procedure:
    """`present(x) .and. x > 0` must not look at an absent `x`, even where all operands are evaluated."""
    scope = build.Scope(procedure)

    def change(stmt: n.Stmt) -> n.Body:
        guarded: set[int] = set()
        # The backends themselves put the rest of such a condition inside a test of its known parts.
        spine = [stmt.condition] if isinstance(stmt, n.If) else []
        for part in spine:
            spine += [part.left] if isinstance(part, n.Binary) and part.op == "and" else []
        skipped = {id(part) for part in spine if isinstance(part, n.Binary) and part.op == "and"}

        def wanted(node: Any) -> bool:
            if (
                isinstance(node, n.Binary)
                and id(node) not in skipped
                and node.op in ("and", "or")
                and asks_presence(node.left)
            ):
                absent = any(s.optional or s.allocatable for s in symbols(node.right))
                guarded.update([id(node.right)] if absent and not asks_presence(node.right, only=True) else [])
            return id(node) in guarded

        return hoist(stmt, wanted, scope)

    return scope.finish(map_statements(procedure.body, change, *PRESENCE))


def end_program(procedure: n.Procedure) -> n.Procedure:
    """A plain STOP in the main program is its normal end."""

    def change(stmt: n.Stmt) -> n.Stmt:
        ends = isinstance(stmt, n.Stop) and not stmt.error and (stmt.code is None or constants.integer(stmt.code) == 0)
        return n.Return(pos=stmt.pos, comment=stmt.comment) if ends else stmt

    return replace(procedure, body=map_statements(procedure.body, change)) if procedure.unit == "program" else procedure


def track_presence(program: n.Program, effects: Effects) -> n.Program:
    """An absent argument and an unallocated one are both None, so a dummy that can be either gets a flag."""
    flags: dict[n.Symbol, n.Symbol] = {}
    for procedure in program.procedures.values():
        for symbol in procedure.args if procedure.key not in program.entries else ():
            if symbol.optional and symbol.allocatable:
                flags[symbol] = n.Symbol(
                    f"{symbol.name}_given", n.LOGICAL, (), n.Storage.DUMMY, symbol.owner, intent="in"
                )
    if not flags:
        return program

    def given(actual: n.Expr | None) -> n.Expr:
        if isinstance(actual, n.Var) and actual.symbol.optional:
            return n.Var(flags[actual.symbol]) if actual.symbol in flags else intrinsics.make("present", actual)
        return n.Literal(actual is not None, n.LOGICAL)

    def change(node: Any) -> Any:
        if isinstance(node, n.Intrinsic) and node.name == "present":
            return given(node.args[0])
        if isinstance(node, n.Call | n.FunctionCall) and (callee := effects.callee(node)):
            more = [given(actual) for formal, actual in zip(callee.args, node.args, strict=True) if formal in flags]
            return replace(node, args=(*node.args, *more))
        return node

    return build.each_procedure(
        program,
        lambda p: replace(rewrite_procedure(p, change), args=(*p.args, *(flags[s] for s in p.args if s in flags))),
    )
