"""Pointers that cross a call, spelled with pointer assignments and dummies."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from fgpt.ir import build, walk
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects, by_storage, dummy_extents, pairs
from fgpt.ir.passes.arguments.sequence import conformed
from fgpt.ir.passes.calls.functions import hoist
from fgpt.ir.passes.pointers.roles import Roles, is_null, pointer_of, refusal

Before = list[n.Stmt]


def _rewrite_calls(
    program: n.Program, wanted: Callable[[Any], bool], change: Callable[[Any, build.Scope, Before], Any]
) -> n.Program:
    """`change` gives a wanted node's new form, and may add statements to run before it."""

    def procedure(old: n.Procedure) -> n.Procedure:
        scope = build.Scope(old)

        def statement(stmt: n.Stmt) -> list[n.Stmt]:
            if not any(map(wanted, walk.walk(walk.header(stmt)))):
                return [stmt]
            if isinstance(stmt, n.While):
                loop = build.tested_inside(stmt, stmt.name or scope.name("loop"))
                return [replace(loop, body=(*statement(loop.body[0]), *stmt.body))]
            before: Before = []

            def visit(node: Any) -> Any:
                if isinstance(node, n.ImpliedDo) and any(map(wanted, walk.walk(node))):
                    raise refusal(stmt.pos, "it is passed in an implied DO")
                return change(node, scope, before) if wanted(node) else node

            stmt = visit(walk.rewrite_own(stmt, visit))
            return [*(replace(new, pos=stmt.pos) for new in before), stmt]

        for inner in (s for s in walk.find(old.body, n.Where, n.Forall) if any(map(wanted, walk.walk(s)))):
            raise refusal(inner.pos, "it is passed in a WHERE or FORALL")
        return scope.finish(walk.map_statements(old.body, statement, n.Call, n.FunctionCall, n.Structure))

    return build.each_procedure(program, procedure)


def _temporary(scope: build.Scope, name: str, like: n.Symbol) -> n.Var:
    length = like.type.length if isinstance(like.type.length, n.Literal) else None
    return scope.variable(name, replace(like.type, length=length), (n.Dim(),) * like.rank, pointer=True)


def return_by_argument(program: n.Program) -> n.Program:
    """A function that gives a pointer, and not just a value, becomes a subroutine. Changes declarations in place."""
    effects, bodies = Effects(program), [procedure.body for procedure in program.procedures.values()]
    kept = [stmt.value for stmt in walk.find(bodies, n.PointerAssign)]
    kept += [actual for formal, actual in effects.arguments(bodies) if formal.pointer or formal.target]
    kept += [arg for call in walk.find(bodies, n.Intrinsic) if call.name == "associated" for arg in call.args]
    kept += [value for made in walk.find(bodies, n.Structure) for value in made.values]
    keys = {callee.key for call in kept if isinstance(call, n.FunctionCall) and (callee := effects.callee(call))}
    keys |= {p.key for p in program.procedures.values() if walk.holds(p, n.PointerAssign, n.Call)}
    results = {
        p.key: p.result
        for p in program.procedures.values()
        if p.key in keys and p.result and p.result.pointer and p.key not in program.entries and not p.replacement
    }

    def wanted(node: Any) -> bool:
        return isinstance(node, n.FunctionCall) and getattr(node.callee, "key", "") in results

    def as_call(call: Any, scope: build.Scope, before: Before) -> n.Expr:
        result = _temporary(scope, call.callee.key.rpartition(".")[2], results[call.callee.key])
        before.append(n.Call(call.callee, (*call.args, result)))
        return result

    def direct(stmt: n.Stmt) -> n.Stmt:
        """`p => f()` hands over what f has allocated."""
        if not isinstance(stmt, n.PointerAssign) or stmt.bounds or not isinstance(call := stmt.value, n.FunctionCall):
            return stmt
        target = walk.root(stmt.target)
        if not wanted(call) or any(access.symbol is target for access in effects.reads(call)):
            return stmt
        return n.Call(call.callee, (*call.args, stmt.target), pos=stmt.pos, comment=stmt.comment)

    def subroutine(p: n.Procedure) -> n.Procedure:
        p = walk.changed(p, body=walk.map_statements(p.body, direct, n.PointerAssign))
        if p.key not in results:
            return p
        results[p.key].storage = n.Storage.DUMMY
        return replace(p, args=(*p.args, results[p.key]), result=None)

    return _rewrite_calls(build.each_procedure(program, subroutine), wanted, as_call) if results else program


def split_constructors(program: n.Program) -> n.Program:
    """`r = cell(target)` becomes `r = cell(null())` and `r%p => target`."""

    def targets(node: Any) -> dict[n.Symbol, n.Expr]:
        given = zip(node.type.derived.fields, node.values, strict=True) if isinstance(node, n.Structure) else ()  # type: ignore[union-attr]
        return {field: value for field, value in given if field.pointer and value and not is_null(value)}

    def split(made: Any, record: n.Expr, pos: Any) -> Before:
        fields, pointed = made.type.derived.fields, targets(made)
        rest = replace(
            made, values=tuple(None if f in pointed else v for f, v in zip(fields, made.values, strict=True))
        )
        assignments = (n.PointerAssign(n.Component(record, f), value, pos=pos) for f, value in pointed.items())
        return [n.Assign(record, rest, pos=pos), *assignments]

    def procedure(old: n.Procedure) -> n.Procedure:
        scope = build.Scope(old)

        def statement(stmt: n.Stmt) -> Before:
            out: Before = []
            for new in hoist(stmt, lambda node: bool(targets(node)) and node is not _direct(stmt), scope):
                made = new.value if isinstance(new, n.Assign) else None
                out += split(made, new.target, new.pos) if isinstance(new, n.Assign) and targets(made) else [new]
            return out

        return scope.finish(walk.map_statements(old.body, statement, n.Structure))

    return build.each_procedure(program, procedure)


def _direct(stmt: n.Stmt) -> n.Expr | None:
    """The value of an assignment that can build it in its target."""
    if not isinstance(stmt, n.Assign) or stmt.target.rank:
        return None
    return None if any(symbol is walk.root(stmt.target) for symbol in walk.symbols(stmt.value)) else stmt.value


def pass_copies(roles: Roles) -> n.Program:
    """A tagged dummy that is only read gets a pointer of the caller's that is made for the call."""

    def is_ready(actual: n.Expr) -> bool:
        copy = pointer_of(actual) in roles.tagged and pointer_of(actual).temporary
        return is_null(actual) or (copy and pointer_of(actual) not in roles.stored)

    def copied(call: Any) -> list[int]:
        callee = roles.effects.callee(call) if isinstance(call, n.Call | n.FunctionCall) else None
        return [
            place
            for place, (formal, actual) in enumerate(zip(callee.args, call.args, strict=False) if callee else ())
            if formal in roles.tagged and actual and not roles.shares(formal, actual) and not is_ready(actual)
        ]

    def change(call: Any, scope: build.Scope, before: Before) -> Any:
        args, dummies = list(call.args), roles.program.procedures[call.callee.key].args
        for place in copied(call):
            actual, args[place] = args[place], _temporary(scope, dummies[place].name, dummies[place])
            if getattr(walk.root(actual), "storage", None) in (None, n.Storage.PARAMETER):
                held = scope.array("value", replace(actual.type, length=None), actual.rank)
                before.append(n.Assign(held, actual))
                actual = held
            before.append(n.PointerAssign(args[place], actual))
        return replace(call, args=tuple(args))

    return _rewrite_calls(roles.program, lambda call: bool(copied(call)), change)


def pass_addresses(program: n.Program, dummies: set[n.Symbol], addresses: dict[n.Symbol, n.Var]) -> n.Program:
    """Each of these dummies gets a pointer beside it that says which variable it is. `addresses` gains them."""
    effects = Effects(program)
    for dummy in dummies:
        if program.procedures[dummy.owner].elemental:
            raise refusal(dummy.pos, f"it keeps the address of `{dummy.name}`, an argument of an elemental procedure")
        dims, name = (n.Dim(),) * dummy.rank, f"{dummy.name}_address"
        type = replace(dummy.type, length=None)
        addresses[dummy] = n.Var(n.Symbol(name, type, dims, n.Storage.DUMMY, dummy.owner, pointer=True, pos=dummy.pos))

    def change(call: Any) -> Any:
        if not isinstance(call, n.Call | n.FunctionCall) or not (callee := effects.callee(call)):
            return call
        given, more = dict(pairs(call, callee)), list[n.Expr]()
        for dummy in (dummy for dummy in callee.args if dummy in dummies):
            actual = given.get(dummy) or n.Intrinsic("null", (None,), dummy.type, 0)
            shaped = dummy in given and by_storage(dummy)
            more.append(conformed(actual, dummy_extents(dummy, call, callee)) if shaped else actual)
        return replace(call, args=(*call.args, *more)) if more else call

    def procedure(p: n.Procedure) -> n.Procedure:
        args = (*p.args, *(addresses[dummy].symbol for dummy in p.args if dummy in dummies))
        return walk.changed(p, args=args, body=walk.rewrite(p.body, change, n.Call, n.FunctionCall))

    return build.each_procedure(program, procedure)
