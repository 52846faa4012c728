"""Dummy procedures and procedure pointers become integers, and a call through one an IF over what it may be."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from fgpt.ir import build, walk
from fgpt.ir import nodes as n
from fgpt.ir.declarations import all_symbols
from fgpt.ir.errors import Problem, Refusal
from fgpt.ir.passes.calls.functions import hoist

Choices = Sequence[tuple[n.Expr, str]]  # a condition, and the procedure that is called if it holds


def remove_procedure_variables(program: n.Program) -> n.Program:
    """Changes declarations in place."""
    variables = [symbol for symbol in all_symbols(program) if symbol.type.base is n.Base.PROCEDURE]
    if not variables:
        return program
    hint = "Name an entry that passes the procedure, so that it is translated too."
    dummies = [s for key in program.entries for s in program.procedures[key].args if s in variables]
    if dummies:
        raise Refusal(Problem(s.pos, f"this target must know which procedure `{s.name}` is", hint) for s in dummies)
    if results := [p.result for p in program.procedures.values() if p.result and p.result in variables]:
        raise Refusal(Problem(s.pos, "this function returns a procedure pointer", "Use a subroutine.") for s in results)
    targets = _targets(program, variables)
    keys = dict.fromkeys(key for found in targets.values() for key in found)
    numbers = {key: build.integer(number) for number, key in enumerate(keys, 1)}

    pointers = {symbol for symbol in variables if symbol.pointer}

    def choices(callee: n.Expr) -> Choices | None:
        found = targets.get(walk.last_name(callee))
        return None if found is None else [(n.Binary("==", callee, numbers[key]), key) for key in found]

    def value(expr: Any) -> Any:
        if isinstance(expr, n.Intrinsic) and expr.name == "null" and expr.type.base is n.Base.PROCEDURE:
            return build.ZERO
        return numbers[expr.key] if isinstance(expr, n.ProcedureRef) else expr

    def numbered(node: Any) -> Any:
        match node:
            case n.Var() | n.Component():
                return replace(node)  # takes its symbol's new type
            case n.Call() | n.FunctionCall():
                return replace(node, args=tuple(map(value, node.args)))
            case n.Structure(values, n.Type(derived=n.DerivedType(fields=fields))):
                given = (value(v or build.ZERO) if f in targets else v for f, v in zip(fields, values, strict=True))
                return replace(node, values=tuple(given))
            case n.Intrinsic("present", (n.Var(symbol) as given,)) if symbol in targets and symbol not in pointers:
                return n.Binary("and", node, n.Binary("/=", given, build.ZERO))  # a null pointer counts as absent
            case n.PointerAssign(target, source) if walk.last_name(target) in targets:
                return n.Assign(target, value(source or build.ZERO), pos=node.pos, comment=node.comment)
            case n.Intrinsic("associated", (n.Expr() as pointer, *other)) if walk.last_name(pointer) in targets:
                same = [n.Binary("==", pointer, value(target)) for target in other if target]
                return build.connect("and", [n.Binary("/=", pointer, build.ZERO), *same])
        return node

    program = build.each_procedure(program, lambda procedure: dispatch(procedure, choices))
    for symbol in variables:
        static = symbol.is_state or symbol.storage is n.Storage.FIELD
        symbol.init = value(symbol.init) if symbol.init else build.ZERO if static else None
        symbol.type, symbol.pointer, symbol.interface, symbol.result_type = n.INTEGER, False, None, None
    for symbol in all_symbols(program):
        symbol.init = symbol.init and walk.rewrite(symbol.init, numbered)
    return build.each_procedure(program, lambda p: replace(p, body=walk.rewrite(p.body, numbered)))


def _targets(program: n.Program, variables: list[n.Symbol]) -> dict[n.Symbol | None, dict[str, None]]:
    """The procedures that each variable may stand for."""
    targets: dict[n.Symbol | None, dict[str, None]] = {symbol: {} for symbol in variables}
    trees = [[s.init for s in all_symbols(program)], [p.body for p in program.procedures.values()]]
    kinds = n.Call | n.FunctionCall | n.PointerAssign | n.Structure | n.Intrinsic
    nodes = [node for node in walk.walk(trees) if isinstance(node, kinds)]

    def of(expr: n.Expr | None) -> dict[str, None]:
        return {expr.key: None} if isinstance(expr, n.ProcedureRef) else targets.get(walk.last_name(expr), {})

    def flows() -> Iterator[tuple[n.Symbol | None, n.Expr | None]]:
        yield from ((symbol, symbol.init) for symbol in variables)
        for node in nodes:
            match node:
                case n.PointerAssign(target, value) | n.Intrinsic("associated", (target, value)):
                    yield walk.last_name(target), value
                case n.Structure(values, n.Type(derived=n.DerivedType(fields=fields))):
                    yield from zip(fields, values, strict=True)
                case n.Call(callee, args) | n.FunctionCall(callee, args):
                    for key in list(of(callee)):
                        for dummy, actual in zip(program.procedures[key].args, args, strict=False):
                            yield dummy, actual
                            yield from [(walk.last_name(actual), n.Var(dummy))] * dummy.pointer

    while more := [(s, key) for s, source in flows() if s in targets for key in of(source) if key not in targets[s]]:
        for symbol, key in more:
            targets[symbol][key] = None
    return targets


def dispatch(procedure: n.Procedure, choices: Callable[[n.Expr], Choices | None]) -> n.Procedure:
    """With direct calls in place of those whose callee has `choices`."""
    scope = build.Scope(procedure)

    def options(node: Any) -> Choices | None:
        return choices(node.callee) if isinstance(node, n.Call | n.FunctionCall) else None

    def only(node: Any) -> Any:
        found = options(node)
        return replace(node, callee=n.ProcedureRef(found[0][1])) if found and len(found) == 1 else node

    def is_open(node: Any) -> bool:
        return isinstance(node, n.FunctionCall) and options(node) is not None

    def branches(stmt: n.Stmt) -> n.Stmt | n.Body:
        call: Any = stmt.value if isinstance(stmt, n.Assign) else stmt
        if (found := options(call)) is None:
            return stmt
        message = n.Literal("fgpt: this call has no procedure to call", n.STRING)
        chain: n.Body = (n.Stop(message, True, pos=stmt.pos),)
        for condition, key in reversed(found):
            direct = replace(call, callee=n.ProcedureRef(key))
            taken = replace(stmt, value=direct) if isinstance(stmt, n.Assign) else direct
            chain = (n.If(condition, (taken,), chain, pos=stmt.pos),)
        return chain

    body = walk.map_statements(walk.rewrite(procedure.body, only), lambda stmt: hoist(stmt, is_open, scope))
    return scope.finish(walk.map_statements(body, branches))
