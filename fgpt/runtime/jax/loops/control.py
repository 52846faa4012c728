"""Loops of unknown length, and branches that are skipped when no point takes them."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from jax import lax

from ..operations.callbacks import checked
from ..operations.carry import Carry, inside, scope
from ..operations.faults import handing_on
from ..operations.lists import Values
from ..operations.masks import any_active, per_member
from ..operations.operation import Function, trace
from ..operations.values import as_array, is_traced, per_device
from .solver import Solver, solve
from .while_loop import Trips, holding, repeat


def when(mask: Any, body: Function, *carry: Any) -> tuple[Any, ...]:
    """`body(*carry)`, skipped if no point of `mask` is active. The body masks its own effects."""
    if not is_traced(mask):
        return tuple(body(*carry)) if np.any(mask) else carry
    return handing_on(partial(_branch, mask), body, carry, 0)  # type: ignore[no-any-return]


def _branch(mask: Any, body: Function, carry: Values) -> Values:
    carried = Carry(carry)
    with inside():
        taken, captured = trace(lambda *values: carried.pack(body(*carried.unpack(values))), *carried.arrays)
    active = any_active(mask, saves_little=mask.size > 1 and not taken.jaxpr.effects and taken.size < np.inf)
    return carried.unpack(lax.cond(active, partial(taken, *captured), lambda *values: list(values), *carried.arrays))


def iterate(
    body: Function,
    active: Any,
    *carry: Any,
    site: str = "",
    limit: int | None = None,
    bound: int = 4096,
    solver: Solver | None = None,
) -> tuple[Any, ...]:
    """`while any(active): active, *carry = body(active, *carry)`, returning the carry.

    If `active` is an array, the body masks its own updates. The loop is known to end within `limit` trips;
    if there is no limit, reverse mode raises an error after more than `bound`. A loop with a `solver` is
    differentiated at its solution, not through its trips.
    """
    entered = active if solver is None or solver.entered is None else solver.entered
    if limit == 0 or (not is_traced(entered) and not np.any(entered)):
        return carry
    run = partial(_iterate, site, limit, bound, solver, entered)
    return handing_on(run, body, [active, *carry], 0)[1:]  # type: ignore[no-any-return]


def _iterate(
    site: str, limit: int | None, bound: int, solver: Solver | None, entered: Any, body: Function, values: Values
) -> Values:
    live, (active, *carry) = scope.get().live, values
    state = Carry([active if live is True else active & live, *carry])
    trips = Trips(bound, partial(_within, site, bound)) if limit is None else Trips(int(limit))

    def step(*values: Any) -> Values:
        with inside(live=live if np.ndim(active) else live & per_member(values[0])):
            return state.pack(body(*state.unpack(values)))

    def place(carried: int) -> int:
        return sum(state.given[: carried + 1])

    if solver:
        return state.unpack(solve(solver, step, state.arrays, place, as_array(entered) & live, trips, site, bound))
    return state.unpack(repeat(holding(step), state.arrays, replace(trips, masked=np.ndim(active) > 0)))


def _within(site: str, bound: int, trips: Any) -> Any:
    def error(count: int | None) -> Exception:
        taken, enough = (count, count) if count else (f"over {bound}", 2 * bound)
        return RuntimeError(
            f"{site}: the loop took {taken} trips, but its derivative is limited to {bound}. Translate with "
            f"--max-iterations {enough} or more, or put `!$fgpt max_iterations({enough})` above the loop."
        )

    return checked(per_device(trips), trips > bound, error, trips)
