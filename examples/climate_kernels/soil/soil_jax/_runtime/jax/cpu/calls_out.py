"""A kernel cannot call Python. So it only notes that a call is due, and ends its loops."""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any

import numpy as np
from jax import lax
from jax.extend import core

from ..operations.jaxprs import applied, interpreted, opened
from ..operations.lists import Values, pieces

Notes = dict[int, Any]  # each starts with whether a call is due
Note = Callable[[Any, Values, Notes], tuple[list[Any], Notes]]  # stands in for an equation that calls out


def calls_out(eqns: Any) -> Iterator[Any]:
    for eqn in eqns:
        if eqn.primitive.name in ("while", "cond"):
            yield from (call for inner in core.jaxprs_in_params(eqn.params) for call in calls_out(inner.eqns))
        elif eqn.primitive.name in ("error", "host") or eqn.effects:
            yield eqn


def noting_errors(jaxpr: Any, *args: Any) -> tuple[list[Any], Notes]:
    """The results, and the operands of each error by the identity of its equation."""

    def note(error: Any, values: Values, notes: Notes) -> tuple[list[Any], Notes]:
        failed, number = notes[id(error)]
        return [np.int32(0)], notes | {id(error): [failed | values[0], lax.select(failed, number, values[1])]}

    none = {id(error): [np.zeros((), x.aval.dtype) for x in error.invars] for error in calls_out(jaxpr.eqns)}
    return noting(note, jaxpr, args, none)


def noting(note: Note, function: Any, args: Values, notes: Notes) -> tuple[list[Any], Notes]:
    def step(eqn: Any, values: Values) -> Values:
        nonlocal notes
        if not any(calls_out([eqn])):
            return applied(eqn, values)
        if eqn.primitive.name == "cond":
            branches = [partial(noting, note, branch) for branch in eqn.params["branches"]]
            results, notes = lax.switch(values[0], branches, values[1:], notes)
        else:
            results, notes = (partial(_loop, note) if eqn.primitive.name == "while" else note)(eqn, values, notes)
        return [*results]

    results = interpreted(opened(function), [*getattr(function, "consts", ()), *args], step, lambda atom: atom.val)
    return results, notes


def _loop(note: Note, loop: Any, values: Values, notes: Notes) -> Any:
    test, body = loop.params["cond_jaxpr"], loop.params["body_jaxpr"]
    tested, fixed, start = pieces(values, loop.params["cond_nconsts"], loop.params["body_nconsts"])

    def goes_on(state: Any) -> Any:
        (more,), _ = noting(note, test, [*tested, *state[0]], {})
        return reduce(lambda more, each: more & ~each[0], state[1].values(), more)

    return lax.while_loop(goes_on, lambda state: noting(note, body, [*fixed, *state[0]], state[1]), ([*start], notes))
