"""Lets blocks of columns run past an ANY or ALL over the whole grid, here called a vote.

A block takes the outcome among itself and the blocks before it. If it changes one, those blocks run again. Mostly the
first block settles all votes, or no column ever changes them.
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from ..loops.paths import Route
from ..operations.jaxprs import applied, interpreted
from ..operations.lists import Values, pieces
from ..operations.operation import Body, trace
from .columns import Columns


def with_votes(body: Body, columns: Columns) -> tuple[Body, Values]:
    """The function with a first argument and result for each vote, and the values with which these start.

    They tell whether any column has dissented: by being true in an ANY, or false in an ALL.
    """
    votes: Values = [eqn.outvars[0].aval for eqn in body.jaxpr.eqns if columns.is_vote(eqn)]

    def function(*args: Any) -> Values:
        earlier, given = pieces(args, len(votes))
        dissents: list[Any] = []

        def step(eqn: Any, values: Values) -> Values:
            results = applied(eqn, values)
            if not columns.is_vote(eqn):
                return results
            is_all = np.bool(eqn.primitive.name == "reduce_and")
            dissents.append(earlier[len(dissents)] | (results[0] != is_all))
            return [dissents[-1] != is_all]

        results = interpreted(body.jaxpr, [*body.constants, *given], step, lambda atom: atom.val)
        return [*dissents, *results]

    if not votes:
        return body, []
    voting, captured = trace(function, *votes, *(atom.aval for atom in body.jaxpr.invars))
    assert not captured
    return voting, [np.zeros(kind.shape, bool) for kind in votes]


def until_settled(
    votes: int, step: Callable[..., Values], count: int, start: Values, read: Sequence[Route], write: Sequence[Route]
) -> Values:
    """As a sweep whose carry starts with these votes, but round and round, until all blocks have their outcome."""

    def trip(state: Any) -> Any:
        block, done, carry, arrays = state
        slices = [path.load(array, block) for path, array in read]
        dissents, others, results = pieces(step(block, *carry, *slices), votes, len(carry) - votes)
        # The later votes were taken on a wrong outcome, so they start afresh. The first block of a round can only
        # change those, and has seen its own changes.
        again, known = np.False_, []
        for old, new in zip(carry, dissents, strict=False):
            known.append(new & ~again)
            again = again | (jnp.any(new != old) & (done > 0))
        others = [lax.select(again, first, new) for first, new in zip(start[votes:], others, strict=True)]
        arrays = [path.store(array, block, new) for (path, _), array, new in zip(write, arrays, results, strict=True)]
        return jnp.where(again, block, (block + 1) % count), jnp.where(again, 0, done + 1), [*known, *others], arrays

    first = np.int64(0), np.int64(0), [*start], [array for _, array in write]
    _, _, carry, arrays = lax.while_loop(lambda state: state[1] < count, trip, first)
    return [*carry, *arrays]
