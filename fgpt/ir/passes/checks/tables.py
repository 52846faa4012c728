"""The model's arrays that hold still while a procedure reads them, in whatever order loops run."""

from collections import defaultdict
from functools import partial

from fgpt.ir import nodes as n
from fgpt.ir import walk
from fgpt.ir.analysis.effects import Effects, callees

_Copies = dict[n.Symbol, n.Symbol]


def steady_tables(effects: Effects) -> dict[str, list[n.Symbol]]:
    """By procedure: those that neither it changes, nor any loop around a call of it."""
    changing, found = defaultdict[str, set[n.Symbol]](set), {}
    for key in reversed(effects.order):  # callers first
        procedure = effects.program.procedures[key]
        effect, around = effects.procedure(procedure), changing.pop(key, set())
        if key in effects.recursive:
            around = {s for each in effects.program.procedures.values() for s in effects.procedure(each).writes}
        calls, copies = effects.kept(procedure, "tables", partial(_summary, procedure, effects))
        steady = {s: None for s in effect.reads if _is_table(s) and s not in effect.writes and s not in around}
        found[key] = [*steady, *(copy for copy, table in copies.items() if table in steady)]
        for callee, written in calls:
            changing[callee].update(around, written)
    return found


def _is_table(symbol: n.Symbol) -> bool:
    return symbol.is_state and symbol.rank > 0 and symbol.type.base in n.REALS


def _summary(procedure: n.Procedure, effects: Effects) -> tuple[list[tuple[str, list[n.Symbol]]], _Copies]:
    """What changes around each call, and the locals that only ever hold one array in another shape."""
    calls = [(key, list[n.Symbol]()) for key in effects.calls[procedure.key]]
    for loop in walk.loops_of(procedure.body):
        if written := [*filter(_is_table, effects.of(loop).writes)]:
            calls += ((key, written) for key in callees(loop))
    sources = defaultdict[n.Symbol, set[n.Symbol | None]](set)
    for stmt in walk.statements(procedure.body) if walk.holds(procedure, n.View) else ():
        viewed = walk.root(stmt.value) if isinstance(stmt, n.Assign) and isinstance(stmt.value, n.View) else None
        for access in effects.accesses(stmt):
            if access.write and access.symbol.temporary:
                sources[access.symbol].add(viewed)
    return calls, {copy: table for copy, (table, *others) in sources.items() if table and not others}
