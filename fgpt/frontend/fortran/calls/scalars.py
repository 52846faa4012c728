"""Old code passes a scalar where a procedure declares an array. The callee gets an array that holds a copy of it.

That is right as long as the callee does not walk on into whatever the scalar is part of.
"""

import functools
from collections.abc import Iterator

from fgpt.frontend.fortran.declarations import symbols
from fgpt.frontend.fortran.names.scopes import Context, Resolver
from fgpt.frontend.fortran.types import values
from fgpt.ir import build, intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import by_storage, dummy_extents, pairs
from fgpt.ir.errors import Problem

_HINT = "Declare it as an array, or pass an array."


def as_array(cx: Context, dummy: n.Symbol, value: n.Expr) -> n.Expr:
    symbol = walk.root(value)
    if symbol and any(extent != 1 for extent in values.declared_shape(dummy)):
        entity = cx.library.declared.get(symbol)
        overlaid = entity and symbols.equivalent_names(entity.scope, entity.name)[1:]
        if overlaid or symbol.storage is n.Storage.COMMON or (value.type != symbol.type and _is_packed(symbol.type)):
            raise cx.refuse(f"the array argument '{dummy.name}' would run on into the neighbours of this scalar", _HINT)
        if symbol.storage is n.Storage.DUMMY and isinstance(value, n.Var):
            cx.library.widened.setdefault(symbol, cx.pos)
            cx.library.tied.add(cx.scope.procedure)
    return n.ArrayConstructor((value,), value.type)


def _is_packed(type: n.Type) -> bool:
    return bool(type.derived and (type.derived.sequence or type.derived.bind_c))


def placeholder_size(cx: Context, dummy: n.Symbol, call: n.Call, callee: n.Procedure) -> n.Expr:
    """For a scalar that stands for a whole array, which the callee does not use this time."""
    extents = [extent for extent in dummy_extents(dummy, call, callee) if extent]
    foreign = (s for s in walk.symbols(extents) if s.owner == callee.key or s.storage is n.Storage.COMMON)
    if any(foreign) or any(walk.find(extents, n.FunctionCall)):
        raise cx.refuse(f"a scalar is passed for the array argument '{dummy.name}'", _HINT)
    sizes = (intrinsics.make("max", build.convert(extent, n.INTEGER), build.ONE) for extent in extents)
    return functools.reduce(build.multiply, sizes)


def overruns(library: Resolver, procedures: dict[str, n.Procedure]) -> Iterator[tuple[str, Problem]]:
    """An array that goes in as a scalar dummy argument, and on from there as an array again, would lose its tail."""
    if not library.widened:
        return
    links = [
        (key, dummy, actual)
        for key, procedure in procedures.items()
        for call in walk.calls(procedure.body)
        if isinstance(call.callee, n.ProcedureRef) and call.callee.key in procedures
        for dummy, actual in pairs(call, procedures[call.callee.key])
        if not by_storage(dummy)
    ]
    widened = dict(library.widened)
    while more := {
        actual.symbol: widened[dummy]
        for _, dummy, actual in links
        if dummy in widened and isinstance(actual, n.Var) and actual.symbol not in widened
    }:
        widened |= more
    for key, dummy, actual in links:
        if dummy in widened and isinstance(actual, n.Index):
            message = f"the scalar '{dummy.name}' gets an element of an array from {key}, and is passed on as an array"
            yield dummy.owner, Problem(widened[dummy], message, f"Declare it {dummy.name}(*).")
