"""Rectangular parts of arrays with symbolic corners, for telling that a read was written before."""

from __future__ import annotations

from collections.abc import Iterable, Set
from typing import NamedTuple

from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.affine import Linear, linear
from fgpt.ir.analysis.logic import is_exhaustive
from fgpt.ir.walk import variables

Span = tuple[Linear, Linear]


class Region(NamedTuple):
    """A span for each axis (none for a scalar), reached only if all the `guards` hold. `spanning` makes one."""

    spans: tuple[Span, ...]
    guards: frozenset[n.Expr]
    symbols: frozenset[n.Symbol]  # what its meaning depends on

    def with_span(self, axis: int, span: Span) -> Region:
        return spanning((*self.spans[:axis], span, *self.spans[axis + 1 :]), self.guards)


def spanning(spans: Iterable[Span], guards: frozenset[n.Expr] = frozenset()) -> Region:
    spans = tuple(spans)
    used = [end.symbols() for span in spans for end in span if end.terms]
    return Region(spans, guards, frozenset().union(*used, *map(variables, guards)))


Regions = dict[n.Symbol, tuple[Region, ...]]
_SCALAR = spanning(())
_MOST = 12  # regions kept for one variable


def declared(symbol: n.Symbol) -> Region:
    """All of a variable. A bound that is not written down is a term that stands for it."""
    if not symbol.dims:
        return _SCALAR
    if symbol._region is None:
        array = n.Var(symbol)
        ends = ((build.lower(array, axis), build.upper(array, axis)) for axis in range(symbol.rank))
        symbol._region = spanning((linear(low), linear(high)) for low, high in ends)
    return symbol._region  # type: ignore[no-any-return]


def region_of(symbol: n.Symbol, expr: n.Expr | None) -> tuple[Region, bool]:
    """A region that holds the designator, and whether it holds nothing else."""
    whole = declared(symbol)
    if not isinstance(expr, n.Index) or not isinstance(expr.base, n.Var):
        return whole, expr is None or isinstance(expr, n.Var)
    spans, exact = [], True
    for subscript, (low, high) in zip(expr.subscripts, whole.spans, strict=True):
        if isinstance(subscript, n.Range):
            step = linear(subscript.step or build.ONE).value
            first = linear(subscript.start) if subscript.start else low
            last = linear(subscript.stop) if subscript.stop else high
            spans.append((low, high) if step is None else (first, last) if step > 0 else (last, first))
            exact &= step in (1, -1)
        elif subscript.rank:
            spans.append((low, high))
            exact = False
        else:
            spans.append((place := linear(subscript), place))
    return spanning(spans), exact


def covers(symbol: n.Symbol, outer: Region, inner: Region) -> bool:
    """Subscripts are taken to be within bounds, so a span that reaches a bound covers that side."""
    if not outer.guards <= inner.guards:
        return False
    if outer.spans == inner.spans:
        return True
    for (low, high), (first, last), (least, most) in zip(outer.spans, inner.spans, declared(symbol).spans, strict=True):
        if not ((low.at_most(first) or low.at_most(least)) and (last.at_most(high) or most.at_most(high))):
            return False
    return True


def covered(symbol: n.Symbol, region: Region, by: Iterable[Region]) -> bool:
    cases = []
    for outer in by:
        if outer is region or covers(symbol, outer, region):
            return True
        if outer.spans == region.spans:
            cases.append(outer.guards)
    return bool(cases) and is_exhaustive(cases, region.guards)


def widen(symbol: n.Symbol, region: Region, changed: Set[n.Symbol]) -> Region:
    """A region that holds this one whatever values the `changed` variables have."""
    if changed.isdisjoint(region.symbols):
        return region
    spans = [
        (low if changed.isdisjoint(low.symbols()) else least, high if changed.isdisjoint(high.symbols()) else most)
        for (low, high), (least, most) in zip(region.spans, declared(symbol).spans, strict=True)
    ]
    return spanning(spans, frozenset([guard for guard in region.guards if changed.isdisjoint(variables(guard))]))


def unite(symbol: n.Symbol, regions: tuple[Region, ...], more: Iterable[Region], exact: bool) -> tuple[Region, ...]:
    """The union. To stay short it may hold less if `exact`, and otherwise more."""
    for region in more:
        if region in regions or covered(symbol, region, regions):
            continue
        if exact:
            for other in regions:
                region = _joined(region, other) or _joined(other, region) or region
        regions = (*[other for other in regions if not covers(symbol, region, other)], region)
    if len(regions) > _MOST:
        return regions[-_MOST:] if exact else (declared(symbol),)
    return regions


def _joined(first: Region, second: Region) -> Region | None:
    """One region for two that lie side by side."""
    if first.guards != second.guards:
        return None
    differ = [axis for axis, span in enumerate(first.spans) if span != second.spans[axis]]
    if len(differ) != 1:
        return None
    (low, end), (start, high) = first.spans[differ[0]], second.spans[differ[0]]
    return first.with_span(differ[0], (low, high)) if start == end + 1 else None


def common(a: Regions, b: Regions) -> Regions:
    """What both hold."""
    out = {}
    for symbol, regions in a.items():
        if (others := b.get(symbol)) == regions:
            out[symbol] = regions
        elif others is not None:
            both = [r for r in regions if covered(symbol, r, others)]
            out[symbol] = (*both, *[r for r in others if covered(symbol, r, regions) and r not in both])
    return out


def include(a: Regions, b: Regions, exact: bool) -> Regions:
    """Add `b` to `a`, in place."""
    for symbol, regions in b.items():
        known = a.get(symbol)
        if known is None:
            a[symbol] = regions
        elif known != regions:
            a[symbol] = unite(symbol, known, regions, exact)
    return a


def merged(a: Regions, b: Regions, exact: bool) -> Regions:
    return include(dict(a), b, exact)


def add_region(found: Regions, symbol: n.Symbol, region: Region, exact: bool) -> None:
    known = found.get(symbol)
    if known is None:
        found[symbol] = (region,)
    elif region not in known:
        found[symbol] = unite(symbol, known, (region,), exact)


def used_by(found: Regions) -> set[n.Symbol]:
    """All that their meanings depend on."""
    return set().union(*[region.symbols for regions in found.values() for region in regions])


def _affected(found: Regions, changed: Set[n.Symbol]) -> list[n.Symbol]:
    return [s for s, regions in found.items() for r in regions if r.symbols and not changed.isdisjoint(r.symbols)]


def widened(found: Regions, changed: Set[n.Symbol]) -> Regions:
    affected = changed and _affected(found, changed)
    if not affected:
        return found
    return found | {s: tuple({widen(s, region, changed): None for region in found[s]}) for s in set(affected)}


def still_valid(defined: Regions, changed: Set[n.Symbol]) -> Regions:
    """Without the regions whose meaning has changed. An array's own bounds do not change with its values."""
    affected = _affected(defined, changed)
    out = dict(defined) if affected else defined
    for symbol in affected:
        own = declared(symbol).symbols
        out[symbol] = tuple(
            [r for r in defined[symbol] if changed.isdisjoint(r.symbols if r.guards else r.symbols - own)]
        )
    return out
