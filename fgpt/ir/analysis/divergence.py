"""Which values may differ from one trip of a loop to another, at each statement of the trip and of its callees."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects, formals, pairs
from fgpt.ir.walk import bodies, calls, holds, jumps_out, subscripts_in, symbols

Symbols = frozenset[n.Symbol]
Label = str | int
PROCEDURE: Label = ""
_UNFORESEEN = {"io", "replaced", "unknown"}


class Divergence:
    """Of a body that starts with the `varying` values. Those that are `ragged` may differ in their shapes too.

    Trips are compared only if they reach a statement, and in the same trip of each loop around it.
    """

    def __init__(self, effects: Effects, body: n.Body, varying: Symbols, ragged: Symbols) -> None:
        self.effects, self.ragged = effects, ragged.union(effects.of(body).reshapes)
        self._before: dict[int, Symbols] = {}
        self._jumps: dict[Label, Symbols] = {}  # what varies where they are taken
        self.parted: set[Label] = set()  # the constructs that the trips leave at different points
        self.end = self._joined(PROCEDURE, body, self._body(body, varying))

    def varies(self, stmt: n.Stmt, tree: Any) -> bool:
        """Whether expressions may differ where that statement starts."""
        return self._differs(tree, self._before[id(stmt)])

    def inside(self, call: n.Call) -> Divergence | None:
        """Of the callee's body. None if that does not show what the call does."""
        callee, varying = self.effects.callee(call), self._before[id(call)]
        if callee is None or callee.replacement or callee.key in self.effects.recursive:
            return None
        if holds(callee, n.Goto, n.PointerAssign, n.Associate, n.SelectType):
            return None
        uses = [use for use in self.effects.accesses(call) if use.call is call]
        written = {use.symbol: use.formal for use in uses if use.write and not use.symbol.rank}
        if any(written.get(use.symbol, use.formal) is not use.formal for use in uses):
            return None  # a scalar changes under another name
        effect, given = self.effects.procedure(callee), pairs(call, callee)
        shared = {*effect.reads, *effect.writes}.difference(formals(callee))
        start = varying.intersection(shared).union(f for f, actual in given if self._differs(actual, varying))
        ragged = self.ragged.intersection(shared).union(f for f, x in given if self._is_ragged(x, varying))

        def analyse() -> Divergence:
            sized = set(ragged)
            for symbol in (*formals(callee), *callee.locals):
                if not (start | sized).isdisjoint(symbols((symbol.dims, symbol.type.length))):
                    sized.add(symbol)
            return Divergence(self.effects, callee.body, start, frozenset(sized))

        return self.effects.answer(callee, (Divergence, start, ragged), analyse)

    def _is_ragged(self, actual: n.Expr, varying: Symbols) -> bool:
        if actual.type.base in (n.Base.CHARACTER, n.Base.DERIVED) and not isinstance(actual, n.Var):
            return self._differs(actual, varying)  # for its length, or the shapes of its components
        return self._sized(actual) or self._differs(build.shape(actual), varying)

    def _sized(self, tree: Any) -> bool:
        return any(symbol in self.ragged or symbol in self.effects.overlaid for symbol in symbols(tree))

    def _differs(self, tree: Any, varying: Symbols) -> bool:
        callees = (self.effects.callee(call) for call in calls(tree))
        if any(not callee or self.effects.procedure(callee).actions & _UNFORESEEN for callee in callees):
            return True
        return self._sized(tree) or any(access.symbol in varying for access in self.effects.reads(tree))

    def _body(self, body: Iterable[n.Stmt], varying: Symbols) -> Symbols:
        for stmt in body:
            if holds(stmt, n.FunctionCall):  # which may change variables at any point of the statement
                accesses = self.effects.accesses(stmt)
                varying = varying.union(x.symbol for x in accesses if x.write and isinstance(x.call, n.FunctionCall))
            self._before[id(stmt)] = varying = varying | self._before.get(id(stmt), varying)
            varying = self._statement(stmt, varying)
        return varying

    def _statement(self, stmt: n.Stmt, varying: Symbols) -> Symbols:
        effect = self.effects.of(stmt)
        match stmt:
            case n.Assign(target, value) if not self._differs((subscripts_in(target), value), varying):
                return varying - {target.symbol} if isinstance(target, n.Var) else varying
            case n.If(condition):
                after = self._body(stmt.body, varying) | self._body(stmt.otherwise, varying)
                return self._split(stmt, after) if self._differs(condition, varying) else after
            case n.Do() | n.While():
                return self._loop(stmt, varying)
            case n.Block() if not stmt.locals:
                after = self._joined(label(stmt), stmt.body, self._body(stmt.body, varying))
                return self._split(stmt, after) if label(stmt) in self.parted else after
            case n.Exit() | n.Cycle() | n.Return():
                self._jumps[label(stmt)] = self._jumps.get(label(stmt), varying) | varying
            case n.Call() if inner := self.inside(stmt):
                return self._returned(stmt, inner, varying)
            case _ if bodies(stmt):
                varying = varying.union(effect.reads, effect.writes)
                for body in bodies(stmt):
                    self._body(body, varying)
                return self._split(stmt, varying)
        return varying.union(effect.writes)

    def _split(self, stmt: n.Stmt, varying: Symbols) -> Symbols:
        """After a construct in which the trips go different ways."""
        self.parted.update(map(label, jumps_out([stmt])))
        return varying.union(self.effects.of(stmt).writes)

    def _joined(self, name: Label, body: n.Body, varying: Symbols) -> Symbols:
        varying |= self._jumps.get(name, varying)
        return varying.union(self.effects.of(body).writes) if name in self.parted else varying

    def _loop(self, loop: n.Do | n.While, varying: Symbols) -> Symbols:
        if isinstance(loop, n.Do) and self._differs((loop.start, loop.stop, loop.step), varying):
            self.parted.add(label(loop))
            varying |= {loop.var.symbol}
        elif isinstance(loop, n.Do):
            varying -= {loop.var.symbol}
        while not (end := self._joined(label(loop), loop.body, self._body(loop.body, varying))) <= varying:
            varying |= end
        if self._differs(loop.running if isinstance(loop, n.Do) else loop.condition, varying):
            self.parted.add(label(loop))
        return self._split(loop, varying) if label(loop) in self.parted else varying

    def _returned(self, call: n.Call, inner: Divergence, varying: Symbols) -> Symbols:
        alike, differing = set(), set()
        for access in (access for access in self.effects.accesses(call) if access.write):
            symbol, formal = access.symbol, access.formal
            moved = self._differs(subscripts_in(access.expr), varying)
            if access.call is not call or formal in inner.end or formal in inner.ragged or moved:
                differing.add(symbol)
            elif not symbol.rank and symbol.type.base in (*n.NUMBERS, n.Base.LOGICAL):
                alike.add(symbol)
        return varying - alike | differing


def label(stmt: n.Stmt) -> Label:
    """What a construct and the jumps out of it have in common."""
    return PROCEDURE if isinstance(stmt, n.Return) else getattr(stmt, "name", "") or id(stmt)
