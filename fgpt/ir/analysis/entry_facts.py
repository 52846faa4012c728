"""What every call of a procedure guarantees of its integer arguments and of the shapes of its arrays."""

from itertools import permutations
from typing import NamedTuple

from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.affine import Linear, linear
from fgpt.ir.analysis.effects import Effects, pairs
from fgpt.ir.analysis.ranges import Facts

_MOST = 10  # unrelated values that are compared with each other


class CallFacts(NamedTuple):
    callee: str
    values: dict[n.Expr, Linear]  # each integer that the callee cannot change, as it names it and as the caller does
    facts: Facts  # what is known where the call stands


def call_facts(call: n.Call | n.FunctionCall, callee: n.Procedure, facts: Facts, effects: Effects) -> CallFacts:
    written = effects.procedure(callee).writes
    values: dict[n.Expr, n.Expr] = {}
    for formal, actual in pairs(call, callee):
        if formal.optional or formal.allocatable or formal is callee.result or actual.rank != formal.rank:
            continue
        if not formal.rank and formal.type.base is n.Base.INTEGER:
            steady = formal not in (effects.of(callee.body).writes if formal.by_value else written)
            values |= {n.Var(formal): actual} if steady else {}
        elif not formal.type.derived and not any(dim.upper or dim.assumed_size for dim in formal.dims):
            # An extent below zero stands for zero. Taken as it is, it excuses only loops that make no trips.
            values |= {build.inquiry("size", n.Var(formal), k): build.extent(actual, k) for k in range(formal.rank)}
    return CallFacts(callee.key, {inner: facts.plain(linear(outer)) for inner, outer in values.items()}, facts.given())


def entry_facts(calls: list[CallFacts]) -> Facts:
    """What holds on entry to a procedure that has no calls but these."""
    if not calls:
        return Facts()
    # Values that differ by the same constant at every call share the name of the first of them.
    named = {(Linear(),) * len(calls): Linear()}
    same: dict[n.Expr, Linear] = {}
    for term in (term for term in calls[0].values if all(term in call.values for call in calls)):
        shift = calls[0].values[term].constant
        key = tuple(call.values[term] - shift for call in calls)
        if key in named:
            same[term] = named[key] + shift
        else:
            named[key] = linear(term) - shift
    found = Facts(same)
    for (a, first), (b, second) in permutations([*named.items()][:_MOST], 2):
        least = -2
        while least < 1 and all(c.facts.proves(x - y - (least + 1)) for x, y, c in zip(a, b, calls, strict=True)):
            least += 1
        if least > -2:
            found.add(first - second - least)
    return found
