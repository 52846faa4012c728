"""The few statements of a long trip that keep a tally across the trips, such as a budget or a count of warnings.

Nothing else in the trip uses their results, so they can run afterwards in a loop of their own.
"""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from fgpt.ir import build, walk
from fgpt.ir import nodes as n
from fgpt.ir.analysis.divergence import Divergence
from fgpt.ir.analysis.effects import Effects
from fgpt.ir.analysis.logic import conjuncts
from fgpt.ir.analysis.slicing import is_plain, is_small_part


class Tail(NamedTuple):
    written: frozenset[n.Symbol]  # no other statement of the loop uses these
    statements: list[n.Stmt]


def tail_of(loop: n.Do, tallies: Iterable[n.Symbol], effects: Effects) -> Tail | None:
    """None unless the rest of the trip is far more work."""
    written, before = frozenset(tallies), frozenset[n.Symbol]()
    if loop.step != build.ONE or walk.symbols((loop.start, loop.stop)).keys() & effects.of(loop).writes.keys():
        return None
    while written != before:
        found = tuple(_users(loop.body, written, effects))
        if walk.holds(found, n.Call, n.FunctionCall, n.Do, n.While, n.Stop) or walk.jumps_out(found):
            return None
        if not is_small_part(found, loop, effects):
            return None
        written, before = written.union(effects.of(found).writes), written
    others = walk.map_statements(loop.body, lambda stmt: () if stmt in found else stmt)
    mixed = "print" in effects.of(found).actions and effects.of(others).actions & {"print", "stop"}
    return None if mixed or effects.of(found).reshapes else Tail(written, list(found))


def _users(body: n.Body, symbols: frozenset[n.Symbol], effects: Effects) -> Iterator[n.Stmt]:
    for stmt in body:
        effect = effects.of(stmt)
        if symbols.isdisjoint(effect.reads) and symbols.isdisjoint(effect.writes):
            continue
        if isinstance(stmt, n.If | n.Block) and not any(x.symbol in symbols for x in effects.accesses(stmt)):
            for part in walk.bodies(stmt):
                yield from _users(part, symbols, effects)
        else:
            yield stmt


def switches_of(stmt: n.Stmt, loop: n.Do, effects: Effects) -> list[n.Expr] | None:
    """The conditions around it that all trips share. JAX must not trace what they rule out, such as an absent array.

    None if the trip itself works out such a condition.
    """
    changed, tests = frozenset(effects.of(loop).writes), []
    for branch in (x for x in walk.statements(loop.body) if isinstance(x, n.If)):
        for body, test in zip(walk.bodies(branch), (branch.condition, build.negate(branch.condition)), strict=True):
            if any(each is stmt for each in walk.statements(body)):
                tests += [(branch, part) for part in conjuncts(test)]
    steady = [x for _, x in tests if changed.isdisjoint(walk.symbols(x)) and not walk.holds(x, n.FunctionCall)]
    trips = Divergence(effects, loop.body, changed, frozenset())
    return steady if all(test in steady or trips.varies(branch, test) for branch, test in tests) else None


def inputs_of(
    stmt: n.Stmt, tail: Tail, loop: n.Do, private: Collection[n.Symbol], effects: Effects
) -> list[n.Symbol] | None:
    """The variables whose values each trip must note for one of its statements. None if that cannot be done."""
    everything, changed = walk.statements(loop.body), effects.of(loop.body).writes
    later = everything[next(place for place, each in enumerate(everything) if each is stmt) :]
    inputs = [symbol for symbol in effects.of(stmt).reads if symbol in changed and symbol not in tail.written]
    own = [symbol for symbol in inputs if symbol in private or not symbol.rank]
    kept = {*inputs}.difference(own).isdisjoint(effects.of(tuple(later)).writes)
    return own if kept and all(is_plain(x) and not x.optional and all(d.upper for d in x.dims) for x in own) else None
