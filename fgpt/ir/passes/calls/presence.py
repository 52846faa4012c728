"""An actual argument that is unallocated, disassociated or absent counts as left out.

It has no elements to loop over or to copy. Where that matters, the call becomes an IF with a call in each arm.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, TypeVar

from fgpt.ir import build, intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects, pairs, reallocates
from fgpt.ir.errors import refuse
from fgpt.ir.passes.calls.functions import hoist

T = TypeVar("T")
Choice = Callable[[Any, n.Expr], bool]  # of a call and one of its arguments
_MOST = 6  # such arguments in one statement, which then has 64 versions


def _may_be_left_out(formal: n.Symbol) -> bool:
    return formal.optional and not formal.allocatable and not formal.pointer


def _places(call: Any, effects: Effects) -> list[int]:
    """Of the arguments that a call can do without."""
    if isinstance(call, n.Intrinsic) and call.name != "associated":
        spec = intrinsics.TABLE[call.name]
        needed = [not parameter.optional for parameter in spec.signature if parameter.name != "kind"]
        return [place for place in range(len(call.args)) if place >= len(needed) or not needed[place]]
    callee = effects.callee(call) if isinstance(call, n.Call | n.FunctionCall) else None
    return [place for place, dummy in enumerate(callee.args if callee else ()) if _may_be_left_out(dummy)]


def _optional(call: Any, effects: Effects) -> list[n.Expr]:
    return [call.args[place] for place in _places(call, effects) if call.args[place]]


def optional_actuals(tree: Any, effects: Effects) -> list[n.Expr]:
    """What is given for OPTIONAL dummies of the program's own procedures."""
    return [actual for call in walk.calls(tree) for actual in _optional(call, effects)]


def with_actual(tree: T, actual: n.Expr, instead: n.Expr | None, effects: Effects) -> T:
    """With another argument, or none, wherever this one is optional."""

    def change(call: Any) -> Any:
        places = [place for place in _places(call, effects) if call.args[place] == actual]
        if not places:
            return call
        call = replace(call, args=tuple(instead if i in places else arg for i, arg in enumerate(call.args)))
        if isinstance(call, n.Intrinsic) and call.name in ("max", "min"):
            return replace(call, args=tuple(filter(None, call.args)))
        return call

    return walk.rewrite(tree, change)


def is_deferred(actual: n.Expr) -> bool:
    symbol = walk.last_name(actual) if walk.is_whole(actual) else None
    return bool(symbol and (symbol.allocatable or symbol.pointer))


def presence_tests(actual: n.Expr) -> list[n.Expr]:
    """It is present if they all hold. Each may be asked only if the one before it holds."""
    symbol = walk.last_name(actual) if walk.is_whole(actual) and actual.type.base is not n.Base.PROCEDURE else None
    if symbol is None:
        return []
    flags = {"present": symbol.optional, "allocated": symbol.allocatable, "associated": symbol.pointer}
    return [intrinsics.make(name, actual) for name, asked in flags.items() if asked]


def is_looped(call: Any, effects: Effects) -> bool:
    callee = effects.callee(call) if isinstance(call, n.Call | n.FunctionCall) else None
    elementwise = callee.elemental if callee else isinstance(call, n.Intrinsic)
    return elementwise and any(arg and arg.rank for arg in call.args)


def split_calls(
    procedure: n.Procedure,
    effects: Effects,
    needed: Choice,
    wanted: Choice = lambda call, actual: False,
    tests: Callable[[n.Expr], list[n.Expr]] = presence_tests,
) -> n.Procedure:
    """Split calls on the arguments that are `needed`, and on those that are `wanted` too if they are few."""
    scope = build.Scope(procedure)

    def doubtful(nodes: Iterable[Any], *choices: Choice) -> list[n.Expr]:
        given = ((call, actual) for call in nodes for actual in _optional(call, effects) if tests(actual))
        return [*dict.fromkeys(actual for call, actual in given if any(chosen(call, actual) for chosen in choices))]

    def versions(stmt: n.Stmt, actuals: list[n.Expr]) -> n.Stmt:
        if not actuals:
            return stmt
        actual, *rest = actuals
        # Later passes can see that a section is present.
        surely = n.Index(actual, (n.Range(),) * actual.rank) if actual.rank and is_deferred(actual) else actual
        given, absent = (versions(with_actual(stmt, actual, each, effects), rest) for each in (surely, None))
        for test in reversed(tests(actual)):
            given = n.If(test, (given,), (absent,), pos=stmt.pos)
        return given

    def statement(stmt: n.Stmt) -> list[n.Stmt]:
        if not isinstance(stmt, n.Assign | n.Call | n.Io | n.Where | n.Forall):
            hoisted = hoist(stmt, lambda node: bool(doubtful([node], needed, wanted)), scope)
            return [walk.map_bodies(stmt, body)] if hoisted[0] is stmt else body(hoisted)
        for choices in ((needed, wanted), (needed,)):
            if len(actuals := doubtful(walk.walk(stmt), *choices)) <= _MOST:
                return [versions(stmt, actuals)]
        message = f"more than {_MOST} arguments of this call may be absent"
        raise refuse(stmt.pos, message, "Test them with PRESENT or ALLOCATED, and call it without those that are.")

    def body(statements: n.Body) -> list[n.Stmt]:
        return [new for stmt in statements for new in statement(stmt)]

    if not doubtful(walk.find(procedure.body, n.Call, n.FunctionCall, n.Intrinsic), needed, wanted):
        return procedure
    return scope.finish(body(procedure.body))


def split_elemental_calls(procedure: n.Procedure, effects: Effects) -> n.Procedure:
    """Python's None says that a whole array is absent. That fails for a call which is made an element at a time."""

    def by_elements(call: Any, actual: n.Expr) -> bool:
        callee = None if isinstance(call, n.Intrinsic) else effects.callee(call)
        acts = callee and (isinstance(call, n.Call) or effects.procedure(callee).actions - {"loop", "iterate"})
        return bool(acts and actual.rank and is_looped(call, effects))

    looped = any(is_looped(call, effects) for call in walk.calls(procedure.body))
    return split_calls(procedure, effects, by_elements) if looped else procedure


def track_allocation(procedure: n.Procedure, effects: Effects) -> n.Procedure:
    """A local that is allocated at only some points is held at all of them, so a flag tells where it really is."""
    if not any(symbol.allocatable for symbol in procedure.locals):
        return procedure
    scope = build.Scope(procedure)
    sometimes = {s for stmt in procedure.body if walk.bodies(stmt) for s in effects.of(stmt).reshapes}
    sometimes |= {s for stmt in procedure.body if walk.bodies(stmt) for s in effects.of(stmt).writes if not s.rank}
    passed = {s: None for actual in optional_actuals(procedure.body, effects) if (s := walk.root(actual))}
    for stmt in walk.statements(procedure.body, n.Call, n.FunctionCall):
        given = {s for s in map(walk.root, optional_actuals(walk.header(stmt), effects)) if s and s in sometimes}
        if len(given) > _MOST:  # these arrays must then be allocated at all points or at none
            sometimes -= {symbol for symbol in given if symbol.rank}
    flags = {
        s: scope.variable(f"{s.name}_allocated", n.LOGICAL)
        for s in passed
        if s in sometimes and s.allocatable and s in procedure.locals
        if not (s.is_state or s.type.derived or s.temporary)
    }
    if not flags:
        return procedure

    def change(stmt: n.Stmt) -> n.Body:
        changed = effects.of(stmt).writes if not walk.bodies(stmt) else {}
        updates = ((flags[s], _allocation(stmt, s, effects)) for s in changed if s in flags)
        return stmt, *(n.Assign(flag, value, pos=stmt.pos) for flag, value in updates if value)

    def tests(actual: n.Expr) -> list[n.Expr]:
        return [flags[actual.symbol]] if isinstance(actual, n.Var) and actual.symbol in flags else []

    asked = {intrinsics.make("allocated", n.Var(symbol)): flag for symbol, flag in flags.items()}
    body = walk.rewrite(procedure.body, lambda node: asked.get(node, node) if isinstance(node, n.Intrinsic) else node)
    start = (n.Assign(flag, build.FALSE, pos=symbol.pos) for symbol, flag in flags.items())
    flagged = scope.finish((*start, *walk.map_statements(body, change)))
    return split_calls(flagged, effects, lambda call, actual: True, tests=tests)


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
    for node in walk.find(procedure.body, n.Call, n.FunctionCall, n.Intrinsic):
        if isinstance(node, n.Intrinsic) and node.name == "allocated" and node.args[0] == whole:
            return True
        if isinstance(node, n.Call | n.FunctionCall) and whole in node.args and (callee := effects.callee(node)):
            for formal in (formal for formal, actual in pairs(node, callee) if actual == whole):
                if _may_be_left_out(formal) and (depth or symbol.type.derived or symbol.rank or symbol.temporary):
                    return True
                if formal.allocatable and (depth > 8 or asks_allocation(callee, formal, effects, depth + 1)):
                    return True
    return False
