"""What every call of a procedure guarantees of its integer arguments and of the shapes of its arrays."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import permutations

from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.affine import Linear, linear
from fgpt.ir.analysis.effects import Effects, pairs
from fgpt.ir.analysis.ranges import Facts

_MOST = 10  # unrelated values that are compared with each other


class EntryFacts:
    """Tell it of all the calls of a procedure before asking about that procedure."""

    def __init__(self, effects: Effects) -> None:
        self.effects = effects
        self._calls: dict[str, list[tuple[dict[n.Expr, Linear], Facts]]] = defaultdict(list)

    def note(self, call: n.Call | n.FunctionCall, facts: Facts) -> None:
        """A call, and what is known where it stands."""
        if callee := self.effects.callee(call):
            values = {inner: facts.plain(linear(outer)) for inner, outer in self._values(call, callee)}
            self._calls[callee.key].append((values, facts.given()))

    def _values(self, call: n.Call | n.FunctionCall, callee: n.Procedure) -> Iterator[tuple[n.Expr, n.Expr]]:
        """Each integer that the callee cannot change, as it names it and as the caller does."""
        written = self.effects.of(callee.body).writes
        for formal, actual in pairs(call, callee):
            if formal.optional or formal.allocatable or formal is callee.result or actual.rank != formal.rank:
                continue
            if not formal.rank and formal.type.base is n.Base.INTEGER and formal not in written:
                yield n.Var(formal), actual
            elif not formal.type.derived and not any(dim.upper or dim.assumed_size for dim in formal.dims):
                # An extent below zero stands for zero. Taken as it is, it excuses only loops that make no trips.
                yield from (
                    (build.inquiry("size", n.Var(formal), k), build.extent(actual, k)) for k in range(formal.rank)
                )

    def of(self, procedure: n.Procedure) -> Facts:
        calls = self._calls.pop(procedure.key, [])
        if not calls or procedure.key in self.effects.program.entries or procedure.key in self.effects.recursive:
            return Facts()
        # Values that differ by the same constant at every call share the name of the first of them.
        named = {(Linear(),) * len(calls): Linear()}
        same: dict[n.Expr, Linear] = {}
        for term in (term for term in calls[0][0] if all(term in values for values, _ in calls)):
            shift = calls[0][0][term].constant
            key = tuple(values[term] - shift for values, _ in calls)
            if key in named:
                same[term] = named[key] + shift
            else:
                named[key] = linear(term) - shift
        found = Facts(same)
        for (a, first), (b, second) in permutations([*named.items()][:_MOST], 2):
            for gap in (1, 0, -1):
                if all(facts.proves(x - y - gap) for x, y, (_, facts) in zip(a, b, calls, strict=True)):
                    found.add(first - second - gap)
                    break
        return found
