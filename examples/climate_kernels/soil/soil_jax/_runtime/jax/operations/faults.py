"""A check that tracing cannot settle gives a number, which loops hand on."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np

from ...arrays import faults
from .lists import Values
from .operation import Function
from .values import TALLY, select

NO_FAULT, FIRST_FAULT = TALLY.type(0), np.iinfo(TALLY).max


@dataclass
class Faults:
    """The code counts down from the first message. So the earliest check wins, in whatever order points are run."""

    messages: list[str]  # numbered from 1, as those of STOP are
    m: Any = None  # the entry's state, with its stop code
    code: Any = NO_FAULT
    none: Any = NO_FAULT  # has an element for each trip, while faults are held
    due: int = 0  # the message of a STOP or check that is certain if the body being traced runs at all

    def add(self, code: Any) -> None:
        self.code = code if self.code is NO_FAULT else jnp.maximum(self.code, code)


current_faults: ContextVar[Faults | None] = ContextVar("faults", default=None)


def handing_on(run: Callable[[Function, Values], Values], body: Function, carry: Values, skipped: int) -> Any:
    """`run(body, carry)` with the code carried too. The body takes `skipped` arguments before the carry."""
    found, count = current_faults.get(), len(carry)
    if found is None:
        return tuple(run(body, carry))
    changed = []

    def with_code(*args: Any) -> Values:
        outside, found.code = found.code, args[skipped + count]
        results = body(*args[: skipped + count], *args[skipped + count + 1 :])
        changed.append(found.code is not args[skipped + count])
        code, found.code = found.code, outside
        return [*results[:count], code, *results[count:]]

    before = found.code, getattr(found.m, "stop", None), found.due
    try:
        results = run(with_code, [*carry, found.none])  # from zero, so that no loop has to wait for another
    except Exception:
        if found.m:  # the entry reports what stopped before the body, whose own tracers are gone
            found.code, found.m.stop = before[:2]
        raise
    found.due = before[2]
    if any(changed):  # otherwise it is pruned from the loop
        found.add(results[count])
    return (*results[:count], *results[count + 1 :])


def nan_outside(value: Any, inside: Any) -> Any:
    if inside is True or value is None:
        return value
    return select(inside, value, faults.unset(value.dtype))
