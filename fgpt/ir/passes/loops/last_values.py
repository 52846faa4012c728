"""Have a loop note the last trip that sets a scalar, so that its trips can run at once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from fgpt.ir import build, intrinsics
from fgpt.ir import nodes as n
from fgpt.ir.analysis.last_values import sets
from fgpt.ir.walk import map_bodies


@dataclass(frozen=True)
class Noted:
    before: n.Body
    loop: n.Do
    after: n.Body  # these restore what no trip has set
    trips: dict[n.Symbol, n.Symbol]  # for each scalar, the number of that trip, from 1
    temporaries: list[n.Symbol]


def note_trips(loop: n.Do, leftovers: Sequence[n.Symbol], procedure: n.Procedure) -> Noted:
    """For a loop that counts in ones, and has no jumps."""
    scope, body, trips = build.Scope(procedure), loop.body, {}
    before: list[n.Stmt] = []
    after: list[n.Stmt] = []
    number = build.convert(build.add(build.subtract(loop.var, loop.start), 1), loop.var.type)
    none = build.integer(0, loop.var.type)
    for symbol in leftovers:
        old = scope.hold(f"{symbol.name}_before", n.Var(symbol), before, loop.pos)
        trip = scope.variable(f"{symbol.name}_trip", loop.var.type)
        before.append(n.Assign(trip, none, pos=loop.pos))
        body = _noting(body, symbol, n.Assign(trip, intrinsics.make("max", trip, number), pos=loop.pos))
        after.append(n.If(n.Binary("==", trip, none), (n.Assign(n.Var(symbol), old, pos=loop.pos),), pos=loop.pos))
        trips[symbol] = trip.symbol
    return Noted(tuple(before), replace(loop, body=body), tuple(after), trips, scope.added)


def _noting(body: n.Body, symbol: n.Symbol, note: n.Assign) -> n.Body:
    if any(sets(stmt, symbol) for stmt in body):
        return (*body, replace(note))
    return tuple(map_bodies(s, lambda part: _noting(part, symbol, note)) if isinstance(s, n.If) else s for s in body)
