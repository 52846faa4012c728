"""Scalars that only some trips of a loop set, and that no trip takes from another."""

from collections.abc import Iterator

from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.affine import linear
from fgpt.ir.analysis.flow import Flow
from fgpt.ir.walk import bodies, map_bodies, statements


def is_leftover(loop: n.Do, symbol: n.Symbol, flow: Flow) -> bool:
    """Whether a trip reads its own value or the one from before the loop, and it is plain which trips set one."""
    plain = not (symbol.rank or symbol.allocatable or symbol.optional) and linear(loop.step).value == 1
    if not plain or symbol.type.base in (n.Base.CHARACTER, n.Base.DERIVED):
        return False
    effects = flow.effects
    writes = sum(a.write and a.symbol is symbol for stmt in statements(loop.body) for a in effects.accesses(stmt))
    if writes != len(list(_settings(loop.body, symbol))):
        return False
    varying = {*effects.of(loop).writes, loop.var.symbol}

    def settled(body: n.Body) -> n.Body:
        """A switch that bypasses every setting does so on all trips, which is as good as a setting."""
        first, *others = (place for place, stmt in enumerate(body) if symbol in effects.of(stmt).writes)
        stmt = body[first]
        if others or not isinstance(stmt, n.If):
            return body
        steady = not any(access.write or access.symbol in varying for access in effects.accesses(stmt))
        if not steady and all(symbol in effects.of(part).writes for part in bodies(stmt)):
            return body  # one branch may set it for a trip that takes the other
        bypass = (n.Assign(n.Var(symbol), build.ZERO),) if steady else ()
        new = map_bodies(stmt, lambda part: settled(part) if symbol in effects.of(part).writes else (*bypass, *part))
        return (*body[:first], new, *body[first + 1 :])

    return symbol not in flow.body(settled(loop.body)).exposed


def sets(stmt: n.Stmt, symbol: n.Symbol) -> bool:
    return isinstance(stmt, n.Assign) and stmt.target == n.Var(symbol)


def _settings(body: n.Body, symbol: n.Symbol) -> Iterator[n.Stmt]:
    """The assignments that are in no inner loop."""
    for stmt in body:
        if sets(stmt, symbol):
            yield stmt
        for part in bodies(stmt) if isinstance(stmt, n.If | n.Block) else ():
            yield from _settings(part, symbol)
