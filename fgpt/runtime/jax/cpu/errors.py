"""A kernel cannot call Python. So it notes an error and ends its loops, and the error is raised after it."""

from collections.abc import Iterator
from functools import partial, reduce
from typing import Any

import numpy as np
from jax import lax
from jax.extend import core

from ..operations.jaxprs import applied, interpreted, opened
from ..operations.lists import Values, pieces

Notes = dict[int, Any]  # by the identity of its equation, whether an error has happened, and its number


def errors_in(jaxpr: Any) -> dict[int, Any]:
    return {id(error): error for eqn in jaxpr.eqns for error in _errors(eqn)}


def _errors(eqn: Any) -> Iterator[Any]:
    if eqn.primitive.name == "error":
        yield eqn
    elif eqn.primitive.name in ("while", "cond"):
        for inner in core.jaxprs_in_params(eqn.params):
            yield from errors_in(inner).values()


def noting_errors(jaxpr: Any, *args: Any) -> tuple[Values, Notes]:
    none = {key: [np.zeros((), x.aval.dtype) for x in error.invars] for key, error in errors_in(jaxpr).items()}
    return _run(jaxpr, args, none)


def _run(function: Any, args: Values, notes: Notes) -> tuple[list[Any], Notes]:
    def step(eqn: Any, values: Values) -> Values:
        nonlocal notes
        if not any(_errors(eqn)):
            return applied(eqn, values)
        if eqn.primitive.name == "error":
            failed, number = notes[id(eqn)]
            new = lax.bitwise_or(failed, values[0]), lax.select(failed, number, values[1])
            notes = notes | {id(eqn): [*new]}
            return [np.int32(0)]
        if eqn.primitive.name == "cond":
            results, notes = lax.switch(
                values[0], [partial(_run, x) for x in eqn.params["branches"]], values[1:], notes
            )
        else:
            results, notes = _loop(eqn.params, values, notes)
        return [*results]

    results = interpreted(opened(function), [*getattr(function, "consts", ()), *args], step, lambda atom: atom.val)
    return [*results], notes


def _loop(params: dict[str, Any], values: Values, notes: Notes) -> Any:
    tested, fixed, start = pieces(values, params["cond_nconsts"], params["body_nconsts"])

    def goes_on(state: Any) -> Any:
        (more,), _ = _run(params["cond_jaxpr"], [*tested, *state[0]], {})
        return reduce(lambda more, note: more & ~note[0], state[1].values(), more)

    return lax.while_loop(goes_on, lambda s: _run(params["body_jaxpr"], [*fixed, *s[0]], s[1]), ([*start], notes))
