"""Internal procedures take what they use of their host as extra arguments."""

from dataclasses import replace
from typing import Any

from fgpt.graphs import closure
from fgpt.ir import build, constants
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import callees
from fgpt.ir.declarations import declared_symbols, rewrite_procedure, rewrite_sizes, sizes
from fgpt.ir.walk import rewrite, symbols


def lift_internal_procedures(program: n.Program) -> n.Program:
    """Changes declarations in place: give it a copy. Dummy procedures must be gone."""
    return pass_variables(program, {procedure.host for procedure in program.procedures.values() if procedure.host})


def pass_variables(program: n.Program, hosts: set[str]) -> n.Program:
    """The variables of these procedures that others use are handed down to those, through all the calls between."""
    if not hosts:
        return program
    own = {key: set(declared_symbols(procedure)) for key, procedure in program.procedures.items()}
    hosted = {s for key in hosts & own.keys() for s in own[key] if s.storage in (n.Storage.LOCAL, n.Storage.DUMMY)}
    calls = {key: callees(procedure.body) for key, procedure in program.procedures.items()}
    free: dict[str, dict[n.Symbol, None]] = {}
    for key, procedure in program.procedures.items():
        used = symbols([procedure.body, sizes(declared_symbols(procedure))])
        free[key] = _with_bounds({s: None for s in used if s in hosted and s not in own[key]}, hosted)
    # An internal procedure that is passed on can only be called while its host runs.
    below = {host: set(closure([host], calls.__getitem__)) for host in hosts & own.keys()}
    within = {s: below[host] for host in below for s in own[host]}
    while more := [
        (k, s)
        for k in calls
        for c in calls[k]
        for s in free[c]
        if s not in own[k] and s not in free[k] and k in within[s]
    ]:
        for key, symbol in more:
            free[key][symbol] = None

    def lift(procedure: n.Procedure) -> n.Procedure:
        dummies = {old: _as_dummy(old, procedure) for old in free[procedure.key]}

        def change(node: Any) -> Any:
            if isinstance(node, n.Var) and node.symbol in dummies:
                return n.Var(dummies[node.symbol])
            if isinstance(node, n.Call | n.FunctionCall) and isinstance(node.callee, n.ProcedureRef):
                extra = [
                    n.Var(dummies.get(symbol, symbol)) if symbol in dummies or symbol in own[procedure.key] else None
                    for symbol in free[node.callee.key]
                ]
                return replace(node, args=(*node.args, *extra)) if extra else node
            return node

        for dummy in dummies.values():
            rewrite_sizes(dummy, lambda tree: rewrite(tree, change))
        new = rewrite_procedure(procedure, change)
        return replace(new, args=(*new.args, *dummies.values()))

    return build.each_procedure(program, lift)


def _with_bounds(found: dict[n.Symbol, None], hosted: set[n.Symbol]) -> dict[n.Symbol, None]:
    while more := [
        s
        for s in symbols([(s.dims, s.type.length if s.allocatable else None) for s in found])
        if s in hosted and s not in found
    ]:
        found |= dict.fromkeys(more)
    return found


def _as_dummy(symbol: n.Symbol, procedure: n.Procedure) -> n.Symbol:
    dims = tuple(n.Dim(dim.lower) for dim in symbol.dims) if symbol.changing_bounds else symbol.dims
    type, length = symbol.type, symbol.type.length
    if length and not isinstance(length, n.Literal):  # an allocatable with no length would take any
        type = replace(type, length=(constants.fold(length) or length) if symbol.allocatable else None)
    changes: dict[str, Any] = {"intent": None, "by_value": False, "init": None, "parts": {}, "hidden": True}
    return replace(symbol, type=type, dims=dims, storage=n.Storage.DUMMY, owner=procedure.key, **changes)
