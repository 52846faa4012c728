"""Makes an internal procedure that is an entry stand without its host.

A main program becomes a module. What is used of any other host's arguments and locals is passed as further arguments.
"""

from dataclasses import replace
from typing import Any

from fgpt import graphs
from fgpt.ir import nodes as n
from fgpt.ir import walk
from fgpt.ir.analysis.effects import Effects
from fgpt.ir.declarations import declared_symbols, rewrite_procedure, sizes
from fgpt.ir.errors import refuse
from fgpt.ir.names import fresh


def without_hosts(program: n.Program) -> n.Program:
    """Changes the hosts' declarations in place."""
    entries = (program.procedures[key] for key in program.entries if key in program.procedures)
    for key in dict.fromkeys(entry.host for entry in entries if entry.host in program.procedures):
        host = program.procedures[key]
        program = _as_module(program, host) if host.unit == "program" else _lifted(program, host)
    return program


def _members(program: n.Program, host: n.Procedure) -> list[n.Procedure]:
    return [procedure for procedure in program.procedures.values() if procedure.host == host.key]


def _as_module(program: n.Program, host: n.Procedure) -> n.Program:
    for symbol in host.locals:
        if symbol.storage is not n.Storage.PARAMETER:
            symbol.storage = n.Storage.MODULE
    parts = host.locals, host.types, host.commons, host.equivalences, tuple(program.modules)
    module = n.Module(host.key, *parts, host.doc, host.pos)
    inside = {key: p for key, p in program.procedures.items() if key.startswith(f"{host.key}.")}
    procedures = program.procedures | {
        key: replace(p, module=host.key, host=p.host * (p.host != host.key)) for key, p in inside.items()
    }
    procedures[host.key] = replace(host, locals=(), types=(), commons=(), equivalences=())
    if host.key not in program.entries:
        del procedures[host.key]
    return replace(program, procedures=procedures, modules=program.modules | {host.key: module})


def _lifted(program: n.Program, host: n.Procedure) -> n.Program:
    members, effects = _members(program, host), Effects(program)
    entry = next(member for member in members if member.key in program.entries)

    def refusal(reason: str) -> Exception:
        return refuse(entry.pos, f"the internal procedure {entry.name} cannot be an entry: {reason}", hint)

    hint = f"Translate {host.name} instead, or move {entry.name} out of it."
    if host.key in program.entries or any(host.key in called for called in effects.calls.values()):
        raise refusal(f"its host {host.name} is reached too")
    if host.equivalences or host.types:
        raise refusal(f"it uses an EQUIVALENCE or a type of its host {host.name}")
    passing = [s for s in declared_symbols(host) if s.storage in (n.Storage.DUMMY, n.Storage.LOCAL)]
    family = {key: p for key, p in program.procedures.items() if key.startswith(f"{host.key}.")}
    bounds = walk.symbols(sizes(passing))
    for key, member in family.items():
        named = [ref for ref in walk.find(member.body, n.ProcedureRef) if ref.key in family]
        if len(named) > sum(call.callee in named for call in walk.calls(member.body)):
            raise refusal(f"{member.name} passes another internal procedure on")
        if changed := [s for s in effects.procedure(family[key]).writes if s in bounds]:
            raise refusal(f"{member.name} changes {changed[0].name}, which gave one of the host's arrays its size")

    def used(member: n.Procedure) -> list[n.Symbol]:
        below = graphs.reached([member.key], lambda key: [other for other in effects.calls[key] if other in family])
        trees = [(family[key].body, sizes(declared_symbols(family[key]))) for key in below]
        return graphs.reached(walk.symbols(trees), lambda s: walk.symbols([sizes([s]), s.init]))

    mentioned = {member.key: set(used(member)) for member in members}
    extra = {key: [symbol for symbol in passing if symbol in found] for key, found in mentioned.items()}
    taken = {key.rpartition(".")[2] for key, p in program.procedures.items() if not p.host and p is not host}
    keys = {m.key: f"{host.module}.{fresh(m.name, taken)}".lstrip(".") for m in members}
    keys |= {key: f"{keys[p.host]}.{p.name}" for key, p in family.items() if p.host in keys}
    procedures = {key: p for key, p in program.procedures.items() if key not in family and p is not host}
    for member in members:
        names = {symbol.name for symbol in declared_symbols(member)}
        dummies = {s: _dummy(s, fresh(s.name, names), keys[member.key]) for s in extra[member.key]}

        def change(node: Any, dummies: dict[n.Symbol, n.Symbol] = dummies) -> Any:
            if isinstance(node, n.Call | n.FunctionCall) and isinstance(node.callee, n.ProcedureRef):
                more = (n.Var(dummies[symbol]) for symbol in extra.get(node.callee.key, ()))
                callee = n.ProcedureRef(keys.get(node.callee.key, node.callee.key))
                return replace(node, callee=callee, args=(*node.args, *more))
            return n.Var(dummies[node.symbol]) if isinstance(node, n.Var) and node.symbol in dummies else node

        for own in (member, *_members(program, member)):
            for symbol in declared_symbols(own):
                symbol.owner = keys[own.key] if symbol.owner == own.key else symbol.owner
            if own is member:
                lasting = (s for s in host.locals if s not in passing and s in mentioned[member.key])
                own = replace(own, args=(*own.args, *dummies.values()), locals=(*lasting, *own.locals))
                own = replace(own, commons=(*host.commons, *own.commons), name=keys[own.key].rpartition(".")[2])
            own = replace(rewrite_procedure(own, change), key=keys[own.key], host=keys.get(own.host, ""))
            procedures[own.key] = own
    return replace(program, procedures=procedures, entries=tuple(keys.get(key, key) for key in program.entries))


def _dummy(symbol: n.Symbol, name: str, owner: str) -> n.Symbol:
    intent = "in" if symbol.intent == "in" else None
    return replace(symbol, name=name, storage=n.Storage.DUMMY, owner=owner, intent=intent, by_value=False, parts={})
