"""Scratch that the trips of a loop fill in the same places before they read any, whichever those places are.

A trip then reads only what it has written itself and what no trip writes. That often holds by switches that all trips
share, where the flow of one trip cannot show that each read follows a write.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Literal, NamedTuple

from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.affine import linear
from fgpt.ir.analysis.divergence import PROCEDURE, Divergence, label
from fgpt.ir.analysis.effects import Effects
from fgpt.ir.analysis.flow import ONWARD, Flow, Summary
from fgpt.ir.analysis.regions import Region, covered, spanning, still_valid, unite
from fgpt.ir.walk import bodies, header, jumps_out, subscripts_in

Defined = tuple[Region, ...]  # what the trip has surely written


class Filling(NamedTuple):
    read: bool = False  # it may have read what it has not written
    uneven: bool = False  # other trips may have written what it has not


class Refills:
    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        self._trips: dict[int, tuple[n.Do, Callable[[], Divergence]]] = {}  # the loop keeps the key's identity

    def is_refilled(self, loop: n.Do, symbol: n.Symbol, live: bool) -> bool:
        """If it is `live` after the loop, the last trip must also write all that any does."""
        found = self._followed(loop, loop.body, symbol)
        return found is not None and not (live and (found.uneven or self._is_parted(loop)))

    def is_unread(self, loop: n.Do, symbol: n.Symbol) -> bool:
        """Whether no trip reads any of it that it has not written."""
        exposed = symbol in self.flow.trip(loop).exposed
        return not exposed or not (self._followed(loop, loop.body, symbol) or Filling(True)).read

    def is_filled_apart(self, loop: n.Do, symbol: n.Symbol) -> bool:
        """Whether the trips that take the branch which uses it all write the same elements there."""
        part = using_part(loop.body, symbol, self.flow.effects)
        found = None if jumps_out(part) else self._followed(loop, part, symbol)
        return found is not None and not found.uneven

    def _is_parted(self, loop: n.Do) -> bool:
        return label(loop) in self._trips[id(loop)][1]().parted

    def _followed(self, loop: n.Do, part: n.Body, symbol: n.Symbol) -> Filling | None:
        if id(loop) not in self._trips:
            varying = frozenset(self.flow.effects.of(loop).writes)
            self._trips[id(loop)] = loop, cache(partial(Divergence, self.flow.effects, loop.body, varying, frozenset()))
        return _Follower(self, symbol, self._trips[id(loop)][1]).body(part, (), Filling())


def using_part(body: n.Body, symbol: n.Symbol, effects: Effects) -> n.Body:
    """The statements from its first use to its last, in the innermost branch that has them all."""

    def uses(tree: n.Stmt | n.Body) -> bool:
        return symbol in effects.of(tree).reads or symbol in effects.of(tree).writes

    places = [place for place, stmt in enumerate(body) if uses(stmt)]
    part = body[places[0] : places[-1] + 1]
    inner = [*filter(uses, bodies(part[0]))] if len(part) == 1 and isinstance(part[0], n.If) else []
    return using_part(inner[0], symbol, effects) if len(inner) == 1 and not uses(header(part[0])) else part


class _Follower:
    """Follows one variable through a trip. It gives None where a trip may read what another has written.

    Most variables fail by the order of their uses, so `trips` is asked as late as can be.
    """

    def __init__(self, refills: Refills, symbol: n.Symbol, trips: Callable[[], Divergence]) -> None:
        self.refills, self.flow, self.symbol, self.trips = refills, refills.flow, symbol, trips

    def body(self, body: n.Body, defined: Defined, before: Filling) -> Filling | None:
        symbol, now = self.symbol, before
        for stmt in body:
            summary = self.flow.statement(stmt)
            exposed = self._is_beyond(summary.exposed.get(symbol, ()), defined)
            if exposed and now.uneven:
                return None
            if not self._is_beyond(summary.changed.get(symbol, ()), defined):
                now = now._replace(read=now.read or exposed)
            elif now.read:
                return None
            elif exposed or not self._fills_alike(stmt, summary):
                if (inside := self._inside(stmt, defined, now)) is None:
                    return None
                now = inside
            defined = self._valid(defined, stmt)
            defined = unite(symbol, defined, summary.ends.get(ONWARD, {}).get(symbol, ()), True)
        return now

    def _is_beyond(self, regions: tuple[Region, ...], defined: Defined) -> bool:
        return not all(covered(self.symbol, region, defined) for region in regions)

    def _valid(self, defined: Defined, stmt: n.Stmt) -> Defined:
        return still_valid({self.symbol: defined}, self.flow.effects.of(stmt).writes.keys())[self.symbol]

    def _fills_alike(self, stmt: n.Stmt, summary: Summary) -> bool:
        """Whether it surely writes all that it may, at places that are the same for every trip."""
        regions = summary.changed[self.symbol]
        places = [end.expr() for region in regions for span in region.spans for end in span]
        if any(self._is_beyond(regions, self._valid(end.get(self.symbol, ()), stmt)) for end in summary.ends.values()):
            return False
        return self.symbol not in self.trips().ragged and not self.trips().varies(stmt, places)

    def _inside(self, stmt: n.Stmt, defined: Defined, before: Filling) -> Filling | None:
        """For a statement that may write more than is `defined`."""
        if isinstance(stmt, n.Call) and (through := self._call(stmt, before)) is not False:
            return through
        plain = all(access.symbol is not self.symbol for access in self.flow.effects.accesses(header(stmt)))
        if plain and isinstance(stmt, n.If):
            return self._branches(stmt, defined, before)
        if plain and isinstance(stmt, n.Do | n.While | n.Block):
            after = self.body(stmt.body, self._valid(defined, stmt), before)
            if after is None or (after.read and not isinstance(stmt, n.Block) and not self._keeps_order(stmt)):
                return None
            if after.read and label(stmt) in self.trips().parted:
                return None
            return Filling(after.read, after.uneven or label(stmt) in self.trips().parted)
        if self._is_beyond(self.flow.statement(stmt).exposed.get(self.symbol, ()), defined):
            return None
        writes = [
            access for access in self.flow.effects.accesses(stmt) if access.symbol is self.symbol and access.write
        ]
        alike = isinstance(stmt, n.Assign) and len(writes) == 1 and not writes[0].call
        return before if alike and self._is_in_place(stmt, writes[0].expr) else Filling(uneven=True)

    def _is_in_place(self, stmt: n.Stmt, designator: n.Expr | None) -> bool:
        return self.symbol not in self.trips().ragged and not self.trips().varies(stmt, subscripts_in(designator))

    def _branches(self, stmt: n.If, defined: Defined, before: Filling) -> Filling | None:
        found = []
        for body, test in zip(bodies(stmt), (stmt.condition, build.negate(stmt.condition)), strict=True):
            known = tuple(spanning(region.spans, region.guards - {test}) for region in defined)
            if (after := self.body(body, known, before)) is None:
                return None
            found.append(after)
        after = Filling(*map(any, zip(*found, strict=True)))
        if not self.trips().varies(stmt, stmt.condition):
            return after
        others = (self.flow.effects.of(body).writes for body in reversed(bodies(stmt)))
        crossed = any(each.read and self.symbol in written for each, written in zip(found, others, strict=True))
        return None if crossed else Filling(after.read, True)

    def _keeps_order(self, loop: n.Do | n.While) -> bool:
        """Whether no trip of this inner loop writes what an earlier one has read before that was written."""
        if not isinstance(loop, n.Do):
            return False
        trip, own = self.flow.trip(loop), (linear(loop.var), linear(loop.var))
        regions = (*trip.exposed.get(self.symbol, ()), *trip.changed[self.symbol])
        apart = any(all(region.spans[axis] == own for region in regions) for axis in range(self.symbol.rank))
        return apart or self.refills.is_refilled(loop, self.symbol, True)

    def _call(self, call: n.Call, before: Filling) -> Filling | None | Literal[False]:
        """False if the callee's body does not tell."""
        uses = [access for access in self.flow.effects.accesses(call) if access.symbol is self.symbol]
        formal, callee = uses[0].formal, uses[0].callee
        if not formal or not callee or any(use.call is not call or use.formal is not formal for use in uses):
            return False
        if not self._is_in_place(call, uses[0].expr) or (trips := self.trips().inside(call)) is None:
            return False
        if formal in trips.ragged or formal is callee.result or formal.parts:
            return False
        after = _Follower(self.refills, formal, lambda: trips).body(callee.body, (), before)
        return after and Filling(after.read, after.uneven or PROCEDURE in trips.parted)
