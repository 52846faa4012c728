"""Take what little ties a loop's trips together into short loops before and after it, so that it can run at once."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from fgpt.ir import build, intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.analysis.dependence import LoopClass
from fgpt.ir.analysis.effects import Effects
from fgpt.ir.analysis.slicing import Slice
from fgpt.ir.analysis.tails import inputs_of, switches_of, tail_of
from fgpt.ir.analysis.uniform import using_part


@dataclass
class Distribution:
    """The counter stays from `first` to `last`. Arrays with an element for each trip pass between the parts."""

    loop: n.Do
    first: n.Expr
    last: n.Expr
    scope: build.Scope
    before: list[n.Stmt] = field(default_factory=list)
    after: list[n.Stmt] = field(default_factory=list)
    classes: dict[int, LoopClass] = field(default_factory=dict)  # of the loops in those

    def make_ahead(self, ahead: Slice) -> None:
        """Each trip starts with the values that an earlier loop has noted for it."""
        self.scope.added += ahead.temporaries
        noting, taking = [], []
        for symbol in ahead.carried:
            value, own = n.Var(symbol), self._each(symbol)
            noting.append(_if_there(symbol, self._assign(own, value)))
            taking.append(_if_there(symbol, self._assign(value, own)))
        self.before.append(self._in_order((*noting, *ahead.body), ahead.carried[0]))
        self.loop = replace(self.loop, body=(*taking, *self.loop.body))

    def put_off(self, tallies: Sequence[n.Symbol], private: Sequence[n.Symbol], effects: Effects) -> bool:
        """The statements that keep them run afterwards, on values that each trip has noted. False if they cannot."""
        tail = tail_of(self.loop, tallies, effects)
        notes: dict[int, list[n.Stmt]] = {}
        later: list[n.Stmt] = []
        if tail is None or tail.written != {*tallies}:
            return False
        for stmt in tail.statements:
            inputs, switches = inputs_of(stmt, tail, self.loop, private, effects), switches_of(stmt, self.loop, effects)
            if inputs is None or switches is None:
                return False
            noted = {symbol: self._each(symbol) for symbol in inputs}
            copies = {symbol: self.scope.variable(symbol.name, symbol.type, symbol.dims) for symbol in inputs}
            notes[id(stmt)] = [self._assign(own, n.Var(symbol)) for symbol, own in noted.items()]
            again: n.Body = (
                *(self._assign(copies[x], noted[x]) for x in inputs),
                _fresh(walk.substitute(stmt, copies)),
            )
            for switch in reversed(switches):
                again = (n.If(switch, again, pos=stmt.pos),)
            if not any(stmt is each for each in self.loop.body):
                reached = self._each(n.Symbol("reached", n.LOGICAL), build.FALSE)
                notes[id(stmt)].append(self._assign(reached, build.TRUE))
                again = (n.If(reached, again, pos=stmt.pos),)
            later += again
        self.after.append(self._in_order(tuple(later), tallies[0]))
        self.loop = replace(self.loop, body=_replaced(self.loop.body, notes))
        return True

    def keep_last(self, symbol: n.Symbol, effects: Effects) -> None:
        """For scratch that some trips fill alike, and the others leave alone: the last that has filled it counts."""
        value, pos = n.Var(symbol), self.loop.pos
        whole = walk.as_section(value) if symbol.rank else value
        own, filled = self._each(symbol), self._each(n.Symbol(f"{symbol.name}_set", n.LOGICAL), build.FALSE)
        last = using_part(self.loop.body, symbol, effects)[-1]
        noting = [last, _if_there(symbol, self._assign(own, value)), self._assign(filled, build.TRUE)]
        self.loop = replace(self.loop, body=_replaced(self.loop.body, {id(last): noting}))
        if not symbol.rank:
            self.after.append(self._assign(value, self.scope.hold(f"{symbol.name}_before", value, self.before, pos)))
        trip = self.scope.variable(f"{symbol.name}_trip", n.INTEGER)
        found = intrinsics.make("findloc", filled.base, build.TRUE, build.ONE, back=build.TRUE)
        take = self._assign(whole, n.Index(own.base, (trip, *own.subscripts[1:])))
        self.after += [self._assign(trip, found), _if_there(symbol, n.If(build.binary(">", trip, 0), (take,), pos=pos))]

    def keep_last_elements(self, symbol: n.Symbol) -> None:
        """For reals whose old values no trip reads. Each starts with marks, and the last that replaces one counts."""
        value, pos = n.Var(symbol), self.loop.pos
        mark = intrinsics.make("_no_value", build.convert(build.ZERO, symbol.type))
        own = self._each(symbol, mark)
        old = self.scope.hold(f"{symbol.name}_before", value, self.before, pos)
        self.loop = replace(self.loop, body=(self._assign(value, mark), *self.loop.body, self._assign(own, value)))
        places = [self.scope.variable("place", n.INTEGER) for _ in symbol.dims]
        trip = self.scope.variable(f"{symbol.name}_trip", n.INTEGER)
        unset = intrinsics.make("_has_no_value", n.Index(own.base, (n.Range(), *places)))
        found = intrinsics.make("findloc", unset, build.FALSE, build.ONE, back=build.TRUE)
        subscripts = (build.subtract(build.add(x, build.lower(value, axis)), 1) for axis, x in enumerate(places))
        element = n.Index(value, tuple(subscripts)) if places else value
        take = n.If(build.binary(">", trip, 0), (self._assign(element, n.Index(own.base, (trip, *places))),), pos=pos)
        ranges = [(x, build.ONE, size, build.ONE) for x, size in zip(places, build.shape(value), strict=True)]
        nest = build.nest(ranges, (self._assign(trip, found), take), pos)
        self.classes |= {id(each): LoopClass("map") for each in walk.loops_of(nest)}
        self.after += [self._assign(walk.as_section(value) if places else value, old), *nest]

    def _each(self, symbol: n.Symbol, fill: n.Expr | None = None) -> n.Index:
        """The trip's part of a new array that holds a variable once for each trip."""
        values, pos = self.scope.array(f"{symbol.name}_each", symbol.type, symbol.rank + 1), self.loop.pos
        extents = [build.trips(self.first, self.last, build.ONE), *build.shape(n.Var(symbol))]
        self.before.append(_if_there(symbol, n.Allocate(values, build.dims_of(extents), pos=pos)))
        self.before += [self._assign(walk.as_section(values), fill)] if fill else []
        return n.Index(values, (build.add(build.subtract(self.loop.var, self.first), 1), *[n.Range()] * symbol.rank))

    def _assign(self, target: n.Expr, value: n.Expr) -> n.Assign:
        return n.Assign(target, value, pos=self.loop.pos)

    def _in_order(self, body: n.Body, carried: n.Symbol) -> n.Do:
        made = replace(self.loop, body=body, name="")
        self.classes[id(made)] = LoopClass(
            "recurrence", f"{carried.name} is carried from one trip to the next", carried
        )
        return made


def _if_there(symbol: n.Symbol, stmt: n.Stmt) -> n.Stmt:
    if not (symbol.optional or symbol.allocatable):
        return stmt
    return n.If(intrinsics.make("present" if symbol.optional else "allocated", n.Var(symbol)), (stmt,), pos=stmt.pos)


def _replaced(body: n.Body, instead: dict[int, list[n.Stmt]]) -> n.Body:
    def visit(stmt: n.Stmt) -> list[n.Stmt]:
        return (
            instead[id(stmt)] if id(stmt) in instead else [walk.map_bodies(stmt, partial(_replaced, instead=instead))]
        )

    return tuple(new for old in body for new in visit(old))


def _fresh(stmt: Any) -> Any:
    """The analyses know statements by their identity."""
    return walk.map_statements([stmt], replace)[0]
