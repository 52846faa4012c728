"""Rectangular parts of arrays with symbolic corners, for telling that a read was written before."""

from __future__ import annotations

from collections.abc import Container, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.affine import Linear, linear
from fgpt.ir.walk import symbols

Span = tuple[Linear, Linear]


@dataclass(frozen=True)
class Region:
    """A span for each axis (none for a scalar), reached only if all the `guards` hold."""

    spans: tuple[Span, ...]
    guards: frozenset[n.Expr] = frozenset()

    @cached_property
    def symbols(self) -> set[n.Symbol]:
        """What its meaning depends on."""
        found = {symbol for span in self.spans for end in span for symbol in end.symbols()}
        return found.union(*(symbols(guard) for guard in self.guards))

    def with_span(self, axis: int, span: Span) -> Region:
        return replace(self, spans=(*self.spans[:axis], span, *self.spans[axis + 1 :]))


Regions = dict[n.Symbol, tuple[Region, ...]]
_SCALAR = Region(())
_MOST = 12  # regions kept for one variable


def declared(symbol: n.Symbol) -> Region:
    """All of a variable. A bound that is not written down is a term that stands for it."""
    if not symbol.dims:
        return _SCALAR
    dims, changing, region = symbol.__dict__.get("_declared", (None, None, _SCALAR))
    if dims is not symbol.dims or changing != symbol.changing_bounds:  # passes change declarations in place
        array = n.Var(symbol)
        ends = ((build.lower(array, axis), build.upper(array, axis)) for axis in range(symbol.rank))
        region = Region(tuple((linear(low), linear(high)) for low, high in ends))
        symbol.__dict__["_declared"] = symbol.dims, symbol.changing_bounds, region
    return region  # type: ignore[no-any-return]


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
            spans.append((linear(subscript), linear(subscript)))
    return Region(tuple(spans)), exact


def covers(symbol: n.Symbol, outer: Region, inner: Region) -> bool:
    """Subscripts are taken to be within bounds, so a span that reaches a bound covers that side."""
    if not outer.guards <= inner.guards:
        return False
    if not outer.spans:
        return True
    return all(
        (low.at_most(first) or low.at_most(least)) and (last.at_most(high) or most.at_most(high))
        for (low, high), (first, last), (least, most) in zip(
            outer.spans, inner.spans, declared(symbol).spans, strict=True
        )
    )


def covered(symbol: n.Symbol, region: Region, by: Iterable[Region]) -> bool:
    return any(covers(symbol, outer, region) for outer in by)


def widen(symbol: n.Symbol, region: Region, changed: Container[n.Symbol]) -> Region:
    """A region that holds this one whatever values the `changed` variables have."""
    if not any(s in changed for s in region.symbols):
        return region
    spans = tuple(
        (
            least if any(s in changed for s in low.symbols()) else low,
            most if any(s in changed for s in high.symbols()) else high,
        )
        for (low, high), (least, most) in zip(region.spans, declared(symbol).spans, strict=True)
    )
    return Region(spans, frozenset(g for g in region.guards if not any(s in changed for s in symbols(g))))


def unite(symbol: n.Symbol, regions: tuple[Region, ...], more: Iterable[Region], exact: bool) -> tuple[Region, ...]:
    """The union. To stay short it may hold less if `exact`, and otherwise more."""
    for region in more:
        if region in regions or covered(symbol, region, regions):
            continue
        if exact:
            for other in regions:
                region = _joined(region, other) or _joined(other, region) or region
        regions = (*(other for other in regions if not covers(symbol, region, other)), region)
    if len(regions) > _MOST:
        return regions[-_MOST:] if exact else (declared(symbol),)
    return regions


def _joined(first: Region, second: Region) -> Region | None:
    """One region for two that lie side by side."""
    differ = [axis for axis, span in enumerate(first.spans) if span != second.spans[axis]]
    if first.guards != second.guards or len(differ) != 1:
        return None
    (low, end), (start, high) = first.spans[differ[0]], second.spans[differ[0]]
    return first.with_span(differ[0], (low, high)) if start == end + 1 else None


def common(a: Regions, b: Regions) -> Regions:
    """What both hold."""
    out = {}
    for symbol in a.keys() & b.keys():
        both = [r for r in a[symbol] if covered(symbol, r, b[symbol])]
        both += [r for r in b[symbol] if covered(symbol, r, a[symbol]) and r not in both]
        out[symbol] = tuple(both)
    return out


def merged(a: Regions, b: Regions, exact: bool) -> Regions:
    out = dict(a)
    for symbol, regions in b.items():
        if out.get(symbol) is not regions:
            out[symbol] = unite(symbol, out[symbol], regions, exact) if symbol in out else regions
    return out
