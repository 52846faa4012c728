"""Which variables may still be read, at each point of a procedure."""

from __future__ import annotations

from collections.abc import Iterable

from fgpt.ir import nodes as n
from fgpt.ir.analysis.flow import ONWARD, RETURN, Flow, Summary, Target
from fgpt.ir.analysis.regions import Regions, declared, include, merged, used_by, widened
from fgpt.ir.walk import bodies, holds, symbols

Live = frozenset[n.Symbol]
Targets = dict[Target, Regions]  # what is needed where each jump goes


def liveness(flow: Flow, procedure: n.Procedure) -> Liveness:
    """The one that is kept with the procedure."""
    return flow.effects.answer(procedure, Liveness, lambda: Liveness(flow, procedure))


def _whole(variables: Iterable[n.Symbol]) -> Regions:
    return {symbol: (declared(symbol),) for symbol in variables}


class Liveness:
    """The variables whose values may still be read, before and after each statement of a procedure."""

    def __init__(self, flow: Flow, procedure: n.Procedure) -> None:
        self.flow = flow
        self._points: dict[int, tuple[n.Stmt, Live, Live]] = {}
        self._jumps: dict[int, Live] = {}
        self._waiting: list[tuple[n.Stmt, Regions, Targets]] = []  # constructs with no loop inside: most ask of loops
        inner = flow.effects.of(procedure.body if holds(procedure, n.Goto) else ())
        self._everything = frozenset({*inner.reads, *inner.writes})
        outputs = [*flow.effects.procedure(procedure).writes, *filter(None, [procedure.result])]
        self.at_exit = frozenset(outputs)
        self.at_entry = self.add(procedure.body, outputs)

    def before(self, stmt: n.Stmt) -> Live:
        return self._everything or self._point(stmt)[1]

    def after(self, stmt: n.Stmt) -> Live:
        return self._everything or self._point(stmt)[2]

    def on_leaving(self, loop: n.Do) -> Live:
        """What is needed after the loop, or wherever a jump out of it goes."""
        return self.after(loop) | self._jumps.get(id(loop), frozenset())

    def add(self, body: n.Body, after: Iterable[n.Symbol]) -> Live:
        """Analyse statements that are followed by a use of `after`; return what they need."""
        live = _whole(after)
        return self._body(body, live, {RETURN: live})

    def _point(self, stmt: n.Stmt) -> tuple[n.Stmt, Live, Live]:
        while self._waiting and not isinstance(stmt, (n.Do, n.While)):
            self._inside(*self._waiting.pop())
        return self._points[id(stmt)]

    def _body(self, body: n.Body, live: Regions, targets: Targets) -> Live:
        after, used = frozenset(live), used_by(live)  # `used` holds at least all that the regions depend on
        for stmt in reversed(body):
            summary, earlier = self.flow.statement(stmt), None
            if any(holds(part, n.Do, n.While) for part in bodies(stmt)):
                self._inside(stmt, live, targets)
            elif bodies(stmt):
                self._waiting.append((stmt, live, targets))
            for target in summary.ends:
                needed = self._through(summary, target, live if target == ONWARD else targets[target])
                if target != ONWARD:
                    self._jumps[id(stmt)] = self._jumps.get(id(stmt), frozenset()).union(targets[target])
                    used |= used_by(needed)
                if not used.isdisjoint(summary.changed):
                    needed = widened(needed, summary.changed.keys())
                    used = used_by(needed) | (used if len(summary.ends) > 1 else set())
                earlier = include(needed, summary.exposed if earlier is None else earlier, False)
            live = summary.exposed if earlier is None else earlier
            used |= used_by(summary.exposed)
            before = after if after == live.keys() else frozenset(live)
            _, old_before, old_after = self._points.get(id(stmt), (stmt, before, after))
            same = old_before is before and old_after is after
            self._points[id(stmt)] = (stmt, before, after) if same else (stmt, before | old_before, after | old_after)
            after = before
        return after

    def _through(self, summary: Summary, target: Target, live: Regions) -> Regions:
        """What the code leaves unwritten, of what is needed where it leaves for `target`."""
        out = dict(live)
        for symbol, defined in summary.ends[target].items():
            if symbol in out and not (left := self.flow.unwritten(symbol, out[symbol], defined)):
                del out[symbol]
            elif symbol in out:
                out[symbol] = left
        return out

    def _inside(self, stmt: n.Stmt, live: Regions, targets: Targets) -> None:
        if isinstance(stmt, (n.Do, n.While, n.Block)):
            targets = targets | {(n.Exit, stmt.name): live}
        if isinstance(stmt, (n.Do, n.While, n.Forall, n.Where)):
            summary = self.flow.statement(stmt)
            tested = _whole(symbols(stmt.running)) if isinstance(stmt, n.Do) else summary.exposed
            again = merged((summary.trip or self.flow.body(stmt.body)).exposed, tested, False)
            for target in summary.ends:
                include(again, {} if target == ONWARD else targets[target], False)
            live = widened(merged(live, again, False), summary.changed.keys())
            targets = targets | {(n.Cycle, getattr(stmt, "name", "")): live}
        for body in bodies(stmt):
            self._body(body, live, targets)
