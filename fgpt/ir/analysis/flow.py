"""Which values flow into a piece of code, and which it surely replaces."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from fgpt.ir import build, intrinsics
from fgpt.ir import nodes as n
from fgpt.ir.affine import Linear, linear
from fgpt.ir.analysis.effects import Access, Effects, by_storage, dummy_extents, formals, has_shape
from fgpt.ir.analysis.logic import conjuncts
from fgpt.ir.analysis.overlap import interferes
from fgpt.ir.analysis.regions import (
    Region,
    Regions,
    add_region,
    common,
    covered,
    declared,
    include,
    merged,
    region_of,
    spanning,
    still_valid,
    used_by,
    widen,
    widened,
)
from fgpt.ir.declarations import sizes
from fgpt.ir.walk import bodies, calls, find, holds, map_statements, root, symbols, variables

Target = tuple[type, str]  # where a jump goes: its class and the construct's name
RETURN: Target = (n.Return, "")
ONWARD: Target = (n.Stmt, "")


@dataclass(slots=True)
class Summary:
    """`exposed` and `changed` are in terms of the values that variables have before the code; the rest, after."""

    exposed: Regions = field(default_factory=dict)  # may be read before it is written
    changed: Regions = field(default_factory=dict)  # may be written
    ends: dict[Target, Regions] = field(default_factory=lambda: {ONWARD: {}})  # surely written, by way out
    trip: Summary | None = None  # of a loop's body

    def defined(self, *targets: Target) -> Regions | None:
        """What is surely written on falling through or taking one of these jumps; None if neither happens."""
        out = None
        for target in (ONWARD, *targets):
            if target in self.ends:
                out = self.ends[target] if out is None else common(out, self.ends[target])
        return out


class Flow:
    """`limits` holds all that an enclosing loop may write of some arrays: once that is written, any read is safe.

    The loop `entered` is taken to make at least one trip. One that is `trusting` "intent" takes INTENT(OUT) at its
    word, and for "presence" every argument is there: one that is not has no values.
    With none of these, summaries stay on the statements, for any later Flow. Do not change one.
    """

    def __init__(
        self,
        effects: Effects,
        limits: Regions | None = None,
        entered: n.Do | n.While | None = None,
        trusting: Literal["", "intent", "presence"] = "",
    ) -> None:
        self.effects, self._entered, self._trusting = effects, entered, trusting
        self._limits = limits or {}
        self._special: dict[int, tuple[n.Stmt, Summary]] = {}
        self._plain = Flow(effects) if limits or entered or trusting else self
        self._open: set[str] = set()  # the procedures that are being summarised

    def procedure(self, procedure: n.Procedure) -> tuple[set[n.Symbol], set[n.Symbol]]:
        """The variables whose incoming value it may read, and those that it surely replaces whole."""
        procedure = self.effects.program.procedures[procedure.key]
        if procedure.key in self._plain._open or holds(procedure, n.Goto):
            return set(self.effects.procedure(procedure).reads), set()
        summarise = partial(self._plain._summarise, procedure)
        return self.effects.answer(procedure, "flow", partial(self.effects.kept, procedure, "flow", summarise))

    def _summarise(self, procedure: n.Procedure) -> tuple[set[n.Symbol], set[n.Symbol]]:
        if procedure.replacement:
            outputs = {s for s in formals(procedure) if s.intent == "out" or s is procedure.result}
            return set(procedure.args) - outputs, outputs
        self._open.add(procedure.key)
        summary = self.body(procedure.body)
        self._open.remove(procedure.key)
        exposed = {*summary.exposed, *symbols(sizes((*formals(procedure), *procedure.locals)))}
        defined = summary.defined(RETURN) or {}
        return exposed, {s for s in defined if covered(s, declared(s), defined[s])}

    def replaces_given(self, callee: n.Procedure, formal: n.Symbol) -> bool:
        """Whether it sets all of an OPTIONAL dummy, if that is present, before it reads it or returns."""

        def find_out() -> bool:
            test = intrinsics.make("present", n.Var(formal))
            body = map_statements(
                callee.body, lambda s: s.body if isinstance(s, n.If) and s.condition == test else s, n.If
            )
            summary = self._plain.body(body)
            defined = (summary.defined(RETURN) or {}).get(formal, ())
            return formal not in summary.exposed and covered(formal, declared(formal), defined)

        known = formal.optional and not callee.replacement and not holds(callee, n.Goto)
        return known and self.effects.answer(callee, ("replaces", formal), find_out)

    def body(self, body: Iterable[n.Stmt]) -> Summary:
        return self._sequence(map(self.statement, body))

    def trip(self, loop: n.Do | n.While) -> Summary:
        """Of the loop's body."""
        return self.statement(loop).trip  # type: ignore[return-value]

    def statement(self, stmt: n.Stmt) -> Summary:
        if self._plain is self or self._is_ordinary(stmt):
            known = self.effects.known(stmt)
            known.flow = known.flow or self._plain._statement(stmt)
            return known.flow  # type: ignore[no-any-return]
        if id(stmt) not in self._special:
            self._special[id(stmt)] = stmt, self._statement(stmt)
        return self._special[id(stmt)][1]

    def _is_ordinary(self, stmt: n.Stmt) -> bool:
        """Whether this Flow's assumptions have no bearing on the statement."""
        if self._trusting and holds(stmt, n.Call, n.FunctionCall) or self._entered and holds(stmt, type(self._entered)):
            return False
        return self.effects.of(stmt).writes.keys().isdisjoint(self._limits)

    def _statement(self, stmt: n.Stmt) -> Summary:
        summary = self._own(stmt)
        if isinstance(stmt, n.If) and isinstance(test := stmt.condition, n.Binary) and test.op == "and":
            narrower = {} if holds(test, n.FunctionCall) else _compared(test)
            summary.exposed = {symbol: narrower.get(symbol, regions) for symbol, regions in summary.exposed.items()}
        if bodies(stmt):
            inside = self._inside(stmt)
            summary = self._sequence([summary, inside])
            summary.trip = inside.trip
        elif isinstance(stmt, (n.Exit, n.Cycle)):
            summary.ends = {(type(stmt), stmt.name): {}}
        elif isinstance(stmt, (n.Return, n.Stop)):
            summary.ends = {RETURN: {}} if isinstance(stmt, n.Return) else {}
        return summary

    def unwritten(
        self, symbol: n.Symbol, regions: tuple[Region, ...], defined: tuple[Region, ...]
    ) -> tuple[Region, ...]:
        """Those of the regions that still need an earlier value once others are `defined`."""
        limits = self._limits.get(symbol)
        if limits and all(covered(symbol, limit, defined) for limit in limits):
            return ()
        return tuple([region for region in regions if not covered(symbol, region, defined)])

    def _sequence(self, steps: Iterable[Summary]) -> Summary:
        total, defined = Summary({}, {}, {}), Regions()
        used: set[n.Symbol] = set()  # all that the regions in `defined` depend on, so that few steps need look at them
        for step in steps:
            needed = step.exposed
            if not defined.keys().isdisjoint(needed):
                needed = {
                    symbol: left
                    for symbol, regions in needed.items()
                    if (left := self.unwritten(symbol, regions, defined[symbol]) if symbol in defined else regions)
                }
            include(total.exposed, widened(needed, total.changed.keys()), False)
            include(total.changed, widened(step.changed, total.changed.keys()), False)
            if not used.isdisjoint(step.changed):
                defined = still_valid(defined, step.changed.keys())
                used = used_by(defined)
            for target, more in step.ends.items():
                if target != ONWARD:
                    more = merged(defined, more, True)
                    total.ends[target] = common(total.ends[target], more) if target in total.ends else more
            if ONWARD not in step.ends:
                return total
            include(defined, step.ends[ONWARD], True)
            used |= used_by(step.ends[ONWARD])
        total.ends[ONWARD] = defined
        return total

    def _own(self, stmt: n.Stmt) -> Summary:
        exposed, changed, defined = Regions(), Regions(), Regions()
        for access in self.effects.accesses(stmt):
            symbol, formal = access.symbol, access.formal
            read, replaced = self.procedure(access.callee) if access.callee else ((), ())
            undefined = self._trusting == "intent" and formal and formal.intent == "out" and access.expr
            if self._trusting == "presence" and access.callee and formal and self.replaces_given(access.callee, formal):
                read, replaced = (), {formal}
            if access.callee and formal is access.callee.result and isinstance(access.expr, n.Var):
                if access.write:  # a function's result replaces all of the variable that takes it
                    add_region(changed, symbol, declared(symbol), False)
                    add_region(defined, symbol, declared(symbol), True)
            elif access.write:
                region, exact = self._region(access)
                add_region(changed, symbol, region, False)
                whole = access.expr.base if isinstance(access.expr, n.View) else access.expr
                if exact and (access.certain or formal in replaced) or undefined and isinstance(whole, n.Var):
                    add_region(defined, symbol, region, True)
            elif not access.callee or (formal in read and not undefined):
                add_region(exposed, symbol, self._region(access)[0] if symbol.dims else declared(symbol), False)
        if (valid := still_valid(defined, changed.keys())) is not defined:
            defined = valid | {s: regions for s, regions in defined.items() if regions == (declared(s),)}
        return Summary(exposed, changed, {ONWARD: defined})

    def _region(self, access: Access) -> tuple[Region, bool]:
        region, exact = region_of(access.symbol, access.expr)
        formal, actual = access.formal, access.expr
        if isinstance(actual, n.View):
            return region_of(access.symbol, actual.base)[0], False
        if formal and actual and by_storage(formal):
            if not actual.rank:  # an element stands for the rest of its array
                return declared(access.symbol), False
            if exact and access.write and access.call and access.callee:
                extents = dummy_extents(formal, access.call, access.callee)
                exact = all(extents) and (formal.part_of is not None or has_shape(actual, extents))
        return region, exact

    def _inside(self, stmt: n.Stmt) -> Summary:
        parts = [self.body(body) for body in bodies(stmt)]
        match stmt:
            case n.Do() | n.While():
                return self._loop(stmt, parts[0])
            case n.Block() | n.Associate():
                return _arrive(parts[0], (n.Exit, getattr(stmt, "name", "")))
            case n.If():
                callees = [self.effects.callee(call) for call in calls(stmt.condition)]
                uses = [callee and self.effects.procedure(callee) for callee in callees]
                moves = any(not x or "io" in x.actions or any(s.is_state for s in x.reads) for x in uses)
                return _branches(parts, [] if moves else [stmt.condition, build.negate(stmt.condition)])
            case n.Where():
                total = self.body((*stmt.body, *stmt.otherwise))
                exposed = merged(total.exposed, merged(parts[0].exposed, parts[1].exposed, False), False)
                # A mask picks the same elements throughout only where an array is used in one way.
                targets = {each.target for each in find(stmt, n.Assign)}
                mixed = {s for each in targets if interferes(each, stmt, self.effects) and (s := root(each))}
                exposed |= {s: (declared(s),) for s in mixed if s in self.effects.of(stmt).reads}
                defined = {s: found for s, found in _branches(parts, []).ends[ONWARD].items() if s not in mixed}
                return Summary(exposed, total.changed, {ONWARD: defined})
            case n.Forall():
                own = {index.var.symbol for index in stmt.indices}
                exposed = {s: regions for s, regions in parts[0].exposed.items() if s not in own}
                return Summary(widened(exposed, own), widened(parts[0].changed, own))
        return _branches([*parts, Summary()] if isinstance(stmt, n.SelectType) else parts, [])

    def _loop(self, loop: n.Do | n.While, trip: Summary) -> Summary:
        ends: dict[Target, Regions] = {t: {} for t in trip.ends if t[1] != loop.name or t == RETURN} | {ONWARD: {}}
        left = any(target not in (ONWARD, (n.Cycle, loop.name)) for target in trip.ends)
        written = trip.changed.keys()
        if isinstance(loop, n.While):
            if loop.condition == build.TRUE:
                ends[ONWARD] = trip.ends.get((n.Exit, loop.name), {})
            elif loop is self._entered:
                ends[ONWARD] = still_valid(trip.defined((n.Cycle, loop.name), (n.Exit, loop.name)) or {}, written)
            return Summary(widened(trip.exposed, written), widened(trip.changed, written), ends, trip)
        sweep = _Sweep(loop, trip.changed)
        each = still_valid(trip.defined((n.Cycle, loop.name)) or {}, written)
        exposed = {s: tuple([sweep.exposed(s, r, each.get(s, ())) for r in rs]) for s, rs in trip.exposed.items()}
        exposed.pop(loop.var.symbol, None)
        changed = {s: tuple([sweep.hull(s, region) for region in regions]) for s, regions in trip.changed.items()}
        sweep.runs |= loop is self._entered
        if not left and loop.running is None:
            ends[ONWARD] = {s: tuple(filter(None, map(sweep.filled, regions))) for s, regions in each.items()}
        elif sweep.runs:  # it may end after one trip; a `running` flag is true before the first
            first = still_valid(trip.defined((n.Cycle, loop.name), (n.Exit, loop.name)) or {}, sweep.changed)
            ends = {target: still_valid(trip.ends.get(target, {}), sweep.changed) for target in ends} | {ONWARD: first}
        return Summary(exposed, changed, ends, trip)


class _Sweep:
    """Turns the regions of one trip into those of a whole counted loop."""

    def __init__(self, loop: n.Do, changed: Regions) -> None:
        self.var, self.counter, self.step = loop.var.symbol, linear(loop.var), linear(loop.step).value
        self.first, last = linear(loop.start), linear(loop.stop)
        self.changed = {*changed, self.var}
        self.known = self.step is not None and not (self.first.symbols() | last.symbols()) & self.changed
        self.low, self.high = (self.first, last) if (self.step or 1) > 0 else (last, self.first)
        self.runs = self.known and self.low.at_most(self.high)

    def hull(self, symbol: n.Symbol, region: Region) -> Region:
        if self.known and region.spans and self.var in region.symbols:
            spans = [(self._extreme(low, False), self._extreme(high, True)) for low, high in region.spans]
            region = spanning(spans, region.guards)
        return widen(symbol, region, self.changed)

    def _extreme(self, end: Linear, greatest: bool) -> Linear:
        if end is self.counter:
            return self.high if greatest else self.low
        factor, rest = end.split(self.var) or (0, end)
        return rest.plus(self.high if (factor > 0) == greatest else self.low, factor) if factor else end

    def _moving(self, region: Region) -> tuple[int, int, Linear] | None:
        """For a slice that moves one place each trip: the axis, and its position as factor and offset."""
        axes = [
            i for i, (low, high) in enumerate(region.spans) if self.var in low.symbols() or self.var in high.symbols()
        ]
        if not self.known or self.step not in (1, -1) or len(axes) != 1 or self._is_guard(region.guards):
            return None
        low, high = region.spans[axes[0]]
        parts = low.split(self.var)
        return (axes[0], *parts) if low == high and parts and abs(parts[0]) == 1 else None

    def _is_guard(self, guards: Iterable[n.Expr]) -> bool:
        return any(self.var in variables(guard) for guard in guards)

    def filled(self, region: Region) -> Region | None:
        if self.var not in region.symbols:
            return region if self.runs else None
        moving = self._moving(region)
        if moving is None:
            return None
        end = region.spans[moving[0]][0]
        return region.with_span(moving[0], (self._extreme(end, False), self._extreme(end, True)))

    def exposed(self, symbol: n.Symbol, region: Region, defined: tuple[Region, ...]) -> Region:
        """A read of what an earlier trip wrote is exposed only at the start of the sweep."""
        if not defined or not region.spans:
            return self.hull(symbol, region)
        steady = spanning(region.spans, frozenset(g for g in region.guards if self.var not in variables(g)))
        read = self._moving(steady) if not (steady.symbols - {self.var}) & self.changed else None
        for other in defined if read else ():
            written = self._moving(other)
            if read and written and read[:2] == written[:2] and self.step:
                axis, factor, offset = read
                lag = ((written[2] - offset) * (factor * self.step)).value or 0
                if lag > 0 and covered(symbol, steady.with_span(axis, other.spans[axis]), [other]):
                    start = self.first * factor + offset
                    span = (start, start + (lag - 1)) if factor * self.step > 0 else (start - (lag - 1), start)
                    return steady.with_span(axis, span)
        return self.hull(symbol, region)


def _compared(condition: n.Expr) -> Regions:
    """In `a .and. k > top`, the value of `top` matters only where `a` holds. That of a subscript always might."""
    found, parts, others = Regions(), [*conjuncts(condition)], list[n.Expr]()
    for place, part in enumerate(parts):
        for side in (part.left, part.right) if isinstance(part, n.Binary) else (part,):
            if isinstance(side, n.Var) and not side.rank:
                found.setdefault(side.symbol, (spanning((), frozenset(parts[:place])),))
            else:
                others.append(side)
    return {symbol: found[symbol] for symbol in found.keys() - symbols(others).keys()}


def _arrive(summary: Summary, target: Target) -> Summary:
    ends = {t: defined for t, defined in summary.ends.items() if t != target}
    if (defined := summary.defined(target)) is not None:
        ends[ONWARD] = defined
    return Summary(summary.exposed, summary.changed, ends)


def _branches(parts: list[Summary], conditions: list[n.Expr]) -> Summary:
    total = Summary(ends={})
    for part in parts:
        include(total.changed, part.changed, False)
        for target, defined in part.ends.items():
            total.ends[target] = common(total.ends[target], defined) if target in total.ends else defined
    for index, part in enumerate(parts):
        exposed = part.exposed
        if conditions:
            exposed = _guarded(exposed, conditions[index])
            if ONWARD in part.ends:
                guarded = still_valid(_guarded(part.ends[ONWARD], conditions[index]), total.changed.keys())
                total.ends[ONWARD] = merged(total.ends[ONWARD], guarded, True)
        include(total.exposed, exposed, False)
    return total


def _guarded(found: Regions, condition: n.Expr) -> Regions:
    if not found:
        return found
    guard, used = frozenset([condition]), variables(condition)
    return {s: tuple([Region(r.spans, r.guards | guard, r.symbols | used) for r in rs]) for s, rs in found.items()}
