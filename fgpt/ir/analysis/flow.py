"""Which values flow into a piece of code, which it surely replaces, and which are still needed after it."""

from __future__ import annotations

from collections.abc import Container, Iterable
from dataclasses import dataclass, field, replace

from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.affine import Linear, linear
from fgpt.ir.analysis.effects import Access, Effects, dummy_extents, formals, has_shape
from fgpt.ir.analysis.regions import Region, Regions, common, covered, declared, merged, region_of, widen
from fgpt.ir.walk import bodies, statements, symbols

Target = tuple[type, str]  # where a jump goes: its class and the construct's name
RETURN: Target = (n.Return, "")
_ONWARD: Target = (n.Stmt, "")


@dataclass
class Summary:
    """`exposed` and `changed` are in terms of the values that variables have before the code; the rest, after."""

    exposed: Regions = field(default_factory=dict)  # may be read before it is written
    changed: Regions = field(default_factory=dict)  # may be written
    ends: dict[Target, Regions] = field(default_factory=lambda: {_ONWARD: {}})  # surely written, by way out

    def defined(self, *targets: Target) -> Regions | None:
        """What is surely written on falling through or taking one of these jumps; None if neither happens."""
        out = None
        for target in (_ONWARD, *targets):
            if target in self.ends:
                out = self.ends[target] if out is None else common(out, self.ends[target])
        return out


class Flow:
    """`limits` holds all that an enclosing loop may write of some arrays: once that is written, any read is safe.

    The loop `entered` is taken to make at least one trip. A `trusting` one takes INTENT(OUT) at its word.
    """

    def __init__(
        self,
        effects: Effects,
        limits: Regions | None = None,
        parent: Flow | None = None,
        entered: n.Do | n.While | None = None,
        trusting: bool = False,
    ) -> None:
        self.effects, self._entered, self._trusting = effects, entered, trusting
        self._limits = limits or {}
        self._cache: dict[int, tuple[n.Stmt, Summary]] = {}
        self._procedures: dict[str, tuple[set[n.Symbol], set[n.Symbol]] | None] = parent._procedures if parent else {}

    def procedure(self, procedure: n.Procedure) -> tuple[set[n.Symbol], set[n.Symbol]]:
        """The variables whose incoming value it may read, and those that it surely replaces whole."""
        if procedure.key not in self._procedures:
            self._procedures[procedure.key] = None
            if procedure.replacement:
                outputs = {s for s in formals(procedure) if s.intent == "out" or s is procedure.result}
                self._procedures[procedure.key] = set(procedure.args) - outputs, outputs
            elif not _has_goto(procedure.body):
                summary = Flow(self.effects, parent=self).body(procedure.body)
                declarations = [(s.dims, s.type.length) for s in (*formals(procedure), *procedure.locals)]
                exposed = {*summary.exposed, *symbols(declarations)}
                defined = summary.defined(RETURN) or {}
                self._procedures[procedure.key] = exposed, {s for s in defined if covered(s, declared(s), defined[s])}
        return self._procedures[procedure.key] or (set(self.effects.procedure(procedure).reads), set())

    def body(self, body: Iterable[n.Stmt]) -> Summary:
        total = Summary()
        for stmt in body:
            if _ONWARD not in total.ends:
                break
            self._extend(total, self.statement(stmt))
        return total

    def statement(self, stmt: n.Stmt) -> Summary:
        if id(stmt) not in self._cache:
            summary = self._own(stmt)
            if isinstance(stmt, n.Exit | n.Cycle):
                summary.ends = {(type(stmt), stmt.name): {}}
            elif isinstance(stmt, n.Return | n.Stop):
                summary.ends = {RETURN: {}} if isinstance(stmt, n.Return) else {}
            elif bodies(stmt):
                self._extend(summary, self._inside(stmt))
            self._cache[id(stmt)] = stmt, summary
        return self._cache[id(stmt)][1]

    def before(self, summary: Summary, live: Regions, target: Target = _ONWARD) -> Regions:
        """What is needed before the code, of what is needed where it leaves for `target`."""
        defined, out = summary.ends[target], {}
        for symbol, regions in live.items():
            if symbol in defined:
                limits = self._limits.get(symbol)
                if limits and all(covered(symbol, limit, defined[symbol]) for limit in limits):
                    continue
                regions = tuple(r for r in regions if not covered(symbol, r, defined[symbol]))
            if regions:
                out[symbol] = regions
        return _widened(out, summary.changed)

    def _extend(self, total: Summary, step: Summary) -> None:
        total.exposed = merged(total.exposed, self.before(total, step.exposed), False)
        total.changed = merged(total.changed, _widened(step.changed, total.changed), False)
        still = _valid(total.ends.pop(_ONWARD), step.changed)
        for target, defined in step.ends.items():
            defined = merged(still, defined, True)
            total.ends[target] = common(total.ends[target], defined) if target in total.ends else defined

    def _own(self, stmt: n.Stmt) -> Summary:
        summary = Summary()
        for access in self.effects.accesses(stmt):
            region, exact = self._region(access)
            found: Regions = {access.symbol: (region,)}
            exposed, replaced = self.procedure(access.callee) if access.callee else ((), ())
            undefined = self._trusting and access.formal and access.formal.intent == "out" and access.expr
            if not access.write:
                if not access.callee or (access.formal in exposed and not undefined):
                    summary.exposed = merged(summary.exposed, found, False)
                continue
            summary.changed = merged(summary.changed, found, False)
            if (exact and (access.certain or access.formal in replaced)) or (
                undefined and isinstance(access.expr, n.Var)
            ):
                summary.ends[_ONWARD] = merged(summary.ends[_ONWARD], found, True)
        whole = {s: regions for s, regions in summary.ends[_ONWARD].items() if regions == (declared(s),)}
        summary.ends[_ONWARD] = _valid(summary.ends[_ONWARD], summary.changed) | whole
        return summary

    def _region(self, access: Access) -> tuple[Region, bool]:
        region, exact = region_of(access.symbol, access.expr)
        formal, actual = access.formal, access.expr
        if isinstance(actual, n.View):
            return region_of(access.symbol, actual.base)[0], False
        if formal and actual and formal.rank and (formal.dims[-1].upper or formal.dims[-1].assumed_size):
            if not actual.rank:  # an element stands for the rest of its array
                return declared(access.symbol), False
            assert access.call and access.callee
            extents = dummy_extents(formal, access.call, access.callee)
            exact &= None not in extents and (formal.part_of is not None or has_shape(actual, extents))
        return region, exact

    def _inside(self, stmt: n.Stmt) -> Summary:
        parts = [self.body(body) for body in bodies(stmt)]
        match stmt:
            case n.Do() | n.While():
                return self._loop(stmt, parts[0])
            case n.Block() | n.Associate():
                return _arrive(parts[0], (n.Exit, getattr(stmt, "name", "")))
            case n.If():
                return _branches(parts, [stmt.condition, build.negate(stmt.condition)])
            case n.Where():
                total = self.body((*stmt.body, *stmt.otherwise))
                exposed = merged(total.exposed, merged(parts[0].exposed, parts[1].exposed, False), False)
                return Summary(exposed, total.changed, _branches(parts, []).ends)
            case n.Forall():
                own = {index.var.symbol for index in stmt.indices}
                exposed = {s: regions for s, regions in parts[0].exposed.items() if s not in own}
                return Summary(_widened(exposed, own), _widened(parts[0].changed, own))
        return _branches([*parts, Summary()] if isinstance(stmt, n.SelectType) else parts, [])

    def _loop(self, loop: n.Do | n.While, trip: Summary) -> Summary:
        ends: dict[Target, Regions] = {t: {} for t in trip.ends if t[1] != loop.name or t == RETURN} | {_ONWARD: {}}
        left = any(target not in (_ONWARD, (n.Cycle, loop.name)) for target in trip.ends)
        if isinstance(loop, n.While):
            if loop.condition == build.TRUE:
                ends[_ONWARD] = trip.ends.get((n.Exit, loop.name), {})
            elif loop is self._entered:
                ends[_ONWARD] = _valid(trip.defined((n.Cycle, loop.name), (n.Exit, loop.name)) or {}, trip.changed)
            return Summary(_widened(trip.exposed, trip.changed), _widened(trip.changed, trip.changed), ends)
        sweep = _Sweep(loop, trip.changed)
        each = _valid(trip.defined((n.Cycle, loop.name)) or {}, trip.changed)
        exposed = {s: tuple(sweep.exposed(s, r, each.get(s, ())) for r in rs) for s, rs in trip.exposed.items()}
        exposed.pop(loop.var.symbol, None)
        changed = {s: tuple(sweep.hull(s, region) for region in regions) for s, regions in trip.changed.items()}
        sweep.runs |= loop is self._entered
        if not left and loop.running is None:
            ends[_ONWARD] = {s: tuple(filter(None, map(sweep.filled, regions))) for s, regions in each.items()}
        elif sweep.runs:  # it may end after one trip; a `running` flag is true before the first
            first = _valid(trip.defined((n.Cycle, loop.name), (n.Exit, loop.name)) or {}, sweep.changed)
            ends = {target: _valid(trip.ends.get(target, {}), sweep.changed) for target in ends} | {_ONWARD: first}
        return Summary(exposed, changed, ends)


class _Sweep:
    """Turns the regions of one trip into those of a whole counted loop."""

    def __init__(self, loop: n.Do, changed: Regions) -> None:
        self.var, self.step = loop.var.symbol, linear(loop.step).value
        self.first, last = linear(loop.start), linear(loop.stop)
        self.changed = {*changed, self.var}
        self.known = self.step is not None and not (self.first.symbols() | last.symbols()) & self.changed
        self.low, self.high = (self.first, last) if (self.step or 1) > 0 else (last, self.first)
        self.runs = self.known and self.low.at_most(self.high)

    def hull(self, symbol: n.Symbol, region: Region) -> Region:
        if self.known:
            spans = tuple((self._extreme(low, False), self._extreme(high, True)) for low, high in region.spans)
            region = replace(region, spans=spans)
        return widen(symbol, region, self.changed)

    def _extreme(self, end: Linear, greatest: bool) -> Linear:
        factor, rest = end.split(self.var) or (0, end)
        return rest + (self.high if (factor > 0) == greatest else self.low) * factor

    def _moving(self, region: Region) -> tuple[int, int, Linear] | None:
        """For a slice that moves one place each trip: the axis, and its position as factor and offset."""
        axes = [i for i, (low, high) in enumerate(region.spans) if self.var in low.symbols() | high.symbols()]
        if not self.known or self.step not in (1, -1) or len(axes) != 1 or self.var in symbols([*region.guards]):
            return None
        low, high = region.spans[axes[0]]
        parts = low.split(self.var)
        return (axes[0], *parts) if low == high and parts and abs(parts[0]) == 1 else None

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
        steady = Region(region.spans, frozenset(g for g in region.guards if self.var not in symbols(g)))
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


def _has_goto(body: n.Body) -> bool:
    return any(isinstance(stmt, n.Goto) for stmt in statements(body))


def _widened(found: Regions, changed: Container[n.Symbol]) -> Regions:
    out = found
    for symbol, regions in found.items():
        if any(s in changed for region in regions for s in region.symbols):
            out = dict(found) if out is found else out
            out[symbol] = tuple({widen(symbol, region, changed): None for region in regions})
    return out


def _valid(defined: Regions, changed: Container[n.Symbol]) -> Regions:
    """Without the regions whose meaning has changed. An array's own bounds do not change with its values."""
    out = dict(defined)
    for symbol, regions in defined.items():
        if any(s in changed for region in regions for s in region.symbols):
            own = declared(symbol).symbols
            out[symbol] = tuple(
                r for r in regions if not any(s in changed and (r.guards or s not in own) for s in r.symbols)
            )
    return out


def _arrive(summary: Summary, target: Target) -> Summary:
    ends = {t: defined for t, defined in summary.ends.items() if t != target}
    if (defined := summary.defined(target)) is not None:
        ends[_ONWARD] = defined
    return replace(summary, ends=ends)


def _branches(parts: list[Summary], conditions: list[n.Expr]) -> Summary:
    total = Summary(ends={})
    for part in parts:
        total.changed = merged(total.changed, part.changed, False)
        for target, defined in part.ends.items():
            total.ends[target] = common(total.ends[target], defined) if target in total.ends else defined
    for index, part in enumerate(parts):
        exposed = part.exposed
        if conditions:
            exposed = _guarded(exposed, conditions[index])
            if _ONWARD in part.ends:
                guarded = _valid(_guarded(part.ends[_ONWARD], conditions[index]), total.changed)
                total.ends[_ONWARD] = merged(total.ends[_ONWARD], guarded, True)
        total.exposed = merged(total.exposed, exposed, False)
    return total


def _guarded(found: Regions, condition: n.Expr) -> Regions:
    return {s: tuple(Region(r.spans, r.guards | {condition}) for r in regions) for s, regions in found.items()}


class Liveness:
    """The variables whose values may still be read, before and after each statement of a procedure."""

    def __init__(self, flow: Flow, procedure: n.Procedure) -> None:
        self.flow = flow
        self._points: dict[int, tuple[n.Stmt, frozenset[n.Symbol], frozenset[n.Symbol]]] = {}
        self._jumps: dict[int, frozenset[n.Symbol]] = {}
        effects = flow.effects
        inner = effects.of(procedure.body)
        self._everything = frozenset({*inner.reads, *inner.writes}) if _has_goto(procedure.body) else frozenset()
        outputs = [*effects.procedure(procedure).writes, *filter(None, [procedure.result])]
        self.at_exit = frozenset(outputs)
        self.at_entry = self.add(procedure.body, outputs)

    def before(self, stmt: n.Stmt) -> frozenset[n.Symbol]:
        return self._everything or self._points[id(stmt)][1]

    def after(self, stmt: n.Stmt) -> frozenset[n.Symbol]:
        return self._everything or self._points[id(stmt)][2]

    def on_leaving(self, loop: n.Do) -> frozenset[n.Symbol]:
        """What is needed after the loop, or wherever a jump out of it goes."""
        return self.after(loop) | self._jumps.get(id(loop), frozenset())

    def add(self, body: n.Body, after: Iterable[n.Symbol]) -> frozenset[n.Symbol]:
        """Analyse statements that are followed by a use of `after`; return what they need."""
        live: Regions = {symbol: (declared(symbol),) for symbol in after}
        return frozenset(self._body(body, live, {RETURN: live}))

    def _body(self, body: n.Body, live: Regions, targets: dict[Target, Regions]) -> Regions:
        after = frozenset(live)
        for stmt in reversed(body):
            summary = self.flow.statement(stmt)
            earlier = summary.exposed
            for target in summary.ends:
                needed = live if target == _ONWARD else targets[target]
                earlier = merged(self.flow.before(summary, needed, target), earlier, False)
            self._inside(stmt, summary, live, targets)
            before = frozenset(earlier)
            _, old_before, old_after = self._points.get(id(stmt), (stmt, before, after))
            same = old_before is before
            self._points[id(stmt)] = (stmt, before, after) if same else (stmt, before | old_before, after | old_after)
            live, after = earlier, before
        return live

    def _inside(self, stmt: n.Stmt, summary: Summary, live: Regions, targets: dict[Target, Regions]) -> None:
        if isinstance(stmt, n.Do | n.While | n.Block):
            targets = targets | {(n.Exit, stmt.name): live}
        if isinstance(stmt, n.Do | n.While | n.Forall | n.Where):
            again = dict(self.flow.body(stmt.body).exposed)
            again = merged(again, summary.exposed if not isinstance(stmt, n.Do) else self._test(stmt), False)
            for target in summary.ends.keys() - {_ONWARD}:
                self._jumps[id(stmt)] = self._jumps.get(id(stmt), frozenset()).union(targets[target])
                again = merged(again, targets[target], False)
            live = _widened(merged(live, again, False), summary.changed)
            targets = targets | {(n.Cycle, getattr(stmt, "name", "")): live}
        for body in bodies(stmt):
            self._body(body, live, targets)

    def _test(self, loop: n.Do) -> Regions:
        return {symbol: (declared(symbol),) for symbol in symbols(loop.running)}
