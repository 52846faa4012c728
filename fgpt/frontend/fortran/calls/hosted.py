"""An internal procedure under --replace hands the Python function its host's variables too.

They are found from its text, since it may be replaced because it cannot be translated.
"""

import re
from contextlib import suppress
from dataclasses import replace

from fgpt import graphs
from fgpt.frontend.fortran import syntax
from fgpt.frontend.fortran.calls import ignored, standins
from fgpt.frontend.fortran.declarations import headers, symbols
from fgpt.frontend.fortran.names.scopes import Context, Declared, Entity, Routine
from fgpt.ir import build, walk
from fgpt.ir import nodes as n
from fgpt.ir.declarations import with_own_symbols
from fgpt.ir.errors import Refusal

_COUNTER = re.compile(r"(?:[\w$]+\s*:\s*)?do\s*\d*\s*,?\s*([\w$]+)\s*=.*,")


def replaced(routine: Routine, procedure: n.Procedure) -> n.Procedure:
    """`procedure` has its replacement. If it uses its host, it becomes a call of one that takes those variables."""
    used = _host_variables(routine) if procedure.host else []
    if not used:
        return procedure
    cx, key = Context(headers.scope_of(routine), procedure.pos), f"{procedure.key}.replaced"
    changed = ignored.changed(routine, cx.library.changed_by)
    dummies = {symbols.symbol(entity): _dummy(symbols.symbol(entity), entity in changed) for entity in used}
    made = replace(procedure, key=key, host="", args=(*procedure.args, *dummies.values()), doc="")
    made = with_own_symbols(made)
    for symbol in (*made.args, *filter(None, [made.result])):
        symbol.owner = key
        outer = dict(zip(dummies, map(n.Var, made.args[len(procedure.args) :]), strict=True))
        symbol.dims, length = walk.substitute((symbol.dims, symbol.type.length), outer)
        symbol.type = replace(symbol.type, length=length)
    cx.library.routines[key] = standins.made(cx, made)
    callee, args = n.ProcedureRef(key), tuple(map(n.Var, (*procedure.args, *dummies)))
    call: n.Stmt = n.Call(callee, args)
    if result := procedure.result:
        call = n.Assign(n.Var(result), n.FunctionCall(callee, args, result.type, result.rank))
    cx.library.tied.add(cx.scope.procedure)
    return replace(procedure, replacement="", body=(replace(call, pos=procedure.pos),))


def _host_variables(routine: Routine) -> list[Declared]:
    """Those that it names, or that the other internal procedures name which it calls. Loop counters are left out."""

    def named(thing: Entity) -> list[Entity]:
        if not isinstance(thing, Routine) or thing.host is not routine.host:
            return []
        texts = [statement.text.lower() for statement in thing.statements or [thing.header]]
        counters = {loop[1] for text in texts if (loop := _COUNTER.match(text))}
        found: list[Entity] = []
        for word in sorted(set().union(*map(syntax.words, texts)) - counters):
            with suppress(Refusal):
                found += headers.scope_of(thing).lookup(word)
        return found

    assert routine.host
    start: list[Entity] = [routine]
    reached = set(graphs.reached(start, named))
    entities = [entity for entity in routine.host.names.values() if isinstance(entity, Declared) and entity in reached]
    return [e for e in entities if not e.has("parameter", "intrinsic") and not symbols.is_procedure(e) and _is_data(e)]


def _is_data(entity: Declared) -> bool:
    """A name with only a type may be an external function's."""
    scopes = [entity.scope, *(r.scope for r in entity.scope.names.values() if isinstance(r, Routine) and r.scope)]
    lists = (part.lists[0] for scope in scopes for part in scope.references(entity.name) if part.lists)
    return bool(entity.dims) or all(given and syntax.rule(given[0].node) in syntax.RANGES for given in lists)


def _dummy(symbol: n.Symbol, changed: bool) -> n.Symbol:
    dims = symbol.dims if symbol.allocatable else (n.Dim(build.ONE),) * symbol.rank
    type = replace(symbol.type, length=None)
    new = n.Symbol(symbol.name, type, dims, n.Storage.DUMMY, intent=None if changed else "in", pos=symbol.pos)
    return replace(new, optional=symbol.optional, allocatable=symbol.allocatable, hidden=True)
