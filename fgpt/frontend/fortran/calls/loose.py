"""Calls without an interface whose arguments are wrong only where the callee never looks.

Such dummies become OPTIONAL and are left out, which leaves the procedure as other callers know it.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, repeat

from fgpt.frontend.fortran import syntax
from fgpt.frontend.fortran.declarations import headers
from fgpt.frontend.fortran.names.scopes import Context, Resolver, Routine, Scope
from fgpt.frontend.fortran.types.values import Actuals, Bound, Mismatch
from fgpt.ir import build, walk
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import by_storage
from fgpt.ir.declarations import sizes


def spare(cx: Context, callee: n.Procedure, actuals: Actuals) -> tuple[Bound, list[n.Symbol]] | None:
    """The arguments that the callee uses, and the dummies to give to `leave_out`. None if one of those is missing."""
    idle = _idle(cx.library, callee.key, ())
    given = [value for _, value in actuals]
    if any(keyword for keyword, _ in actuals) or not set(callee.args[len(given) :]) <= idle.keys():
        return None
    args = tuple(None if dummy in idle else given[i] for i, dummy in enumerate(callee.args))
    dropped = [value for i, value in enumerate(given) if i >= len(args) or args[i] is None]
    if walk.holds(dropped, n.FunctionCall):
        return None
    for i, dummy in enumerate(callee.args):
        # gfortran passes the lengths of strings after all the arguments.
        here, there = _length_place([d.type for d in callee.args], i), _length_place([v.type for v in given], i)
        if dummy not in idle and dummy.type.base is n.Base.CHARACTER and not dummy.type.length and here != there:
            raise Mismatch(f"its other arguments differ, so the length of the string '{dummy.name}' would be lost")
    return args, [symbol for group in idle.values() for symbol in group]


def retype_placeholders(cx: Context, callee: n.Procedure, actuals: Actuals) -> Actuals:
    """A local that stands nowhere else has no value of any type, so it may as well have that of its dummy."""

    def fitted(dummy: n.Symbol | None, value: n.Expr) -> n.Expr:
        if not dummy or not isinstance(value, n.Var) or dummy.type == value.type or dummy.rank or value.rank:
            return value
        symbol, entity = value.symbol, cx.library.declared.get(value.symbol)
        plain = {dummy.type.base, value.type.base} <= {*n.NUMBERS, n.Base.LOGICAL} and symbol.storage is n.Storage.LOCAL
        if not plain or not entity or entity.attributes or not (routine := entity.scope.routine):
            return value
        words = [word for stmt in (routine.header, *routine.statements) for word in syntax.every_word(stmt.text)]
        if (words + _inner_words(entity.scope)).count(symbol.name) != 1 + (entity.type is not None):
            return value
        symbol.type = dummy.type
        cx.library.tied.update([cx.scope.procedure, symbol.owner])
        return n.Var(symbol)

    return [
        (key, fitted(dummy, value))
        for dummy, (key, value) in zip(chain(callee.args, repeat(None)), actuals, strict=False)
    ]


def _length_place(types: list[n.Type], index: int) -> int:
    return len(types) + sum(type.base is n.Base.CHARACTER for type in types[:index])


def leave_out(cx: Context, dummies: list[n.Symbol]) -> None:
    for dummy in dummies:
        dummy.optional = True
        if not walk.symbols(dummy.dims).keys().isdisjoint(dummies) and by_storage(dummy):
            dummy.dims = (*build.dims_of([build.ONE] * (dummy.rank - 1)), n.Dim(build.ONE, None, True))
        if not walk.symbols([dummy.type.length]).keys().isdisjoint(dummies):
            dummy.type = replace(dummy.type, length=None)
        cx.library.tied.update([cx.scope.procedure, dummy.owner])


def _idle(library: Resolver, key: str, path: tuple[str, ...]) -> dict[n.Symbol, list[n.Symbol]]:
    """The dummies that are never used, each with itself and the dummies that it is merely passed on to."""
    procedure = None if key in path else library.running(key)
    if not procedure:
        return {}
    inner = set(_inner_words(headers.scope_of(library.routines[key])))
    idle = {dummy: [dummy] for dummy in procedure.args if dummy.name not in inner and not _acts(dummy)}
    passed: set[int] = set()
    for variable, onward in _passed_on(library, procedure, (*path, key)):
        if variable.symbol in idle:
            passed.add(id(variable))
            idle[variable.symbol] += onward
    used = {variable.symbol for variable in walk.find(procedure.body, n.Var) if id(variable) not in passed}
    used |= {*(set(procedure.args) - idle.keys()), *filter(None, [procedure.result])}
    while more := walk.symbols(sizes(used)).keys() - used:
        used |= more
    return {dummy: group for dummy, group in idle.items() if dummy not in used}


def _inner_words(scope: Scope) -> list[str]:
    contained = (entity for entity in scope.names.values() if isinstance(entity, Routine) and entity.host is scope)
    return [word for own in contained for s in (own.header, *own.statements) for word in syntax.words(s.text)]


def _acts(dummy: n.Symbol) -> bool:
    """Whether the call does something to the argument without any statement, or cannot be made without an interface."""
    reset = dummy.intent == "out" and (dummy.allocatable or dummy.type.derived)
    return bool(reset or dummy.by_value)


def _passed_on(library: Resolver, caller: n.Procedure, path: tuple[str, ...]) -> Iterator[tuple[n.Var, list[n.Symbol]]]:
    for call in walk.calls(caller.body):
        whole = [
            (i, value) for i, value in enumerate(call.args) if isinstance(value, n.Var) and value.symbol in caller.args
        ]
        if whole and isinstance(call.callee, n.ProcedureRef) and (idle := _idle(library, call.callee.key, path)):
            callee = library.signature(library.routines[call.callee.key])
            every = [symbol for group in idle.values() for symbol in group]
            yield from ((value, every) for i, value in whole if callee.args[i] in idle and not callee.elemental)
