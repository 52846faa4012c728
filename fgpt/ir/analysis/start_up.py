"""Tells an entry that sets the model up from one that advances it."""

from collections.abc import Iterable, Iterator, Set

from fgpt.ir import nodes as n
from fgpt.ir.analysis import outside
from fgpt.ir.analysis.effects import Effects, formals
from fgpt.ir.analysis.flow import Flow
from fgpt.ir.walk import bodies, header, root, statements, symbols


def is_start_up(entry: n.Procedure, flow: Flow, moving: Set[n.Symbol], counts: bool) -> bool:
    """`moving` is what may differ from call to call. If the entry `counts`, it advances a counter or a date."""
    effect, exposed = flow.effects.procedure(entry), flow.procedure(entry)[0]
    results = [formal for formal in formals(entry) if formal in effect.writes]
    if entry.unit == "program":
        return True
    if any(map(_is_real, results)) and any(_is_real(s) and s in exposed for s in entry.args):
        return False
    always = list(at_every_call(entry.body, flow, {*moving, *effect.reshapes}, set()))
    if _loads(always, moving) or allocated(always) & left_allocated(entry, flow.effects):  # a second call would fail
        return True
    outer = list(outside.reached(entry.body, flow.effects))
    reads_on = any(map(outside.is_input, outer)) and not any(map(_opens, outer))
    records = any(map(_records, outer)) and any(_is_real(s) and s.rank for s in exposed)
    carried = exposed - allocated(always)  # what it makes anew, it has only asked about
    advances = counts or reads_on or records or any(_is_real(s) and s in carried for s in effect.writes)
    return bool(effect.writes) and not results and not advances


def _is_real(symbol: n.Symbol) -> bool:
    return symbol.type.base in n.REALS


def at_every_call(body: n.Body, flow: Flow, moving: Set[n.Symbol] | None, seen: set[str]) -> Iterator[n.Stmt]:
    """Of the statements that use files or allocate, those that no condition on a moving value guards.

    With no `moving`, every condition counts.
    """
    for stmt in body:
        effect = flow.effects.of(stmt)
        if "io" not in effect.actions and not effect.reshapes:
            continue
        tested = {access.symbol for access in flow.effects.reads(stmt.condition)} if isinstance(stmt, n.If) else set()
        if tested and (moving is None or tested & moving):
            continue
        yield stmt
        called = [callee for _, callee in flow.effects.called(header(stmt)) if callee.key not in seen]
        seen.update(callee.key for callee in called)
        for inner in (*bodies(stmt), *(callee.body for callee in called)):
            yield from at_every_call(inner, flow, moving, seen)


def _opens(stmt: n.Stmt) -> bool:
    if isinstance(stmt, n.Io):
        return stmt.action == "open" or bool(stmt.namelist and stmt.action == "read")
    return isinstance(stmt, n.IntrinsicCall) and stmt.name.endswith("_open")


def _records(stmt: n.Stmt) -> bool:
    if isinstance(stmt, n.Io):
        return stmt.action == "write"
    return isinstance(stmt, n.IntrinsicCall) and "put_var" in stmt.name


def _loads(always: list[n.Stmt], moving: Set[n.Symbol]) -> bool:
    """Whether every call reads the same part of the same file."""

    def is_fixed(stmt: n.Stmt) -> bool:
        if isinstance(stmt, n.Io):
            return moving.isdisjoint(symbols([stmt.get(name) for name in ("file", "rec", "pos")]))
        return moving.isdisjoint(symbols(stmt))

    fixed = [stmt for stmt in always if outside.is_outside(stmt) and is_fixed(stmt)]
    reads = (stmt for stmt in fixed if outside.is_input(stmt) and getattr(stmt, "action", "") != "inquire")
    return any(map(_opens, fixed)) and any(reads)


def allocated(stmts: Iterable[n.Stmt]) -> set[n.Symbol]:
    return {s for stmt in stmts if isinstance(stmt, n.Allocate) and (s := root(stmt.target)) and s.is_state}


def left_allocated(entry: n.Procedure, effects: Effects) -> set[n.Symbol]:
    """The state that it may allocate, and never frees."""
    if not effects.procedure(entry).reshapes:
        return set()
    procedures = (effects.program.procedures[key] for key in effects.reached([entry.key]))
    found = [stmt for each in procedures for stmt in statements(each.body, n.Allocate, n.Deallocate, n.Move)]
    return allocated(found) - symbols([stmt for stmt in found if isinstance(stmt, n.Deallocate | n.Move)]).keys()
