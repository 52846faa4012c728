"""The JAX forms of `faults`. A traced fault is a number that loops hand on, and that the entry raises at its end."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np

from ...arrays import faults
from ...model.stop import FortranStop
from .carry import scope
from .operation import Function, Values
from .stop import RUNNING, check_stop, running
from .values import as_array, is_traced, select

FAULT = np.dtype(np.uint16)  # nothing else has this type, so the tuner can tell that its values combine by `max`
_NONE, _FIRST = FAULT.type(0), np.iinfo(FAULT).max


@dataclass
class Faults:
    """The code counts down from the first message. So the earliest check wins, in whatever order points are run."""

    messages: list[str]  # numbered from 1, as those of STOP are
    code: Any = _NONE

    def add(self, code: Any) -> None:
        self.code = code if self.code is _NONE else jnp.maximum(self.code, code)

    def after(self, stop: Any) -> Any:
        """The number to raise. A STOP comes first, since what was computed after it means nothing."""
        if self.code is _NONE:
            return stop
        number = jnp.where(self.code > 0, _FIRST + 1 - jnp.asarray(self.code, np.int32), RUNNING)
        return number if stop is RUNNING else select(running(stop), number, as_array(stop))


_current: ContextVar[Faults | None] = ContextVar("faults", default=None)


@contextmanager
def collecting(messages: list[str]) -> Iterator[Faults]:
    """For the run of an entry. New messages join the list."""
    token = _current.set(found := Faults(messages))
    try:
        yield found
    finally:
        _current.reset(token)


def fail_if(condition: Any, message: str) -> None:
    if not is_traced(condition):
        if not np.any(condition):
            return
        if not scope.get().conditional:
            raise FortranStop(message)
    found = _current.get()
    if found is None:  # a procedure that is called without its model
        check_stop(jnp.any(condition).astype(np.int32), [message], ())
        return
    if message not in found.messages:
        found.messages.append(message)
    found.add(jnp.max(jnp.asarray(condition, FAULT), initial=0) * FAULT.type(_FIRST - found.messages.index(message)))


def handing_on(run: Callable[[Function, Values], Values], body: Function, carry: Values, skipped: int) -> Any:
    """`run(body, carry)` with the code carried too. The body takes `skipped` arguments before the carry."""
    found, count = _current.get(), len(carry)
    if found is None:
        return tuple(run(body, carry))
    changed = []

    def with_code(*args: Any) -> Values:
        outside, found.code = found.code, args[skipped + count]
        results = body(*args[: skipped + count], *args[skipped + count + 1 :])
        changed.append(found.code is not args[skipped + count])
        code, found.code = found.code, outside
        return [*results[:count], code, *results[count:]]

    results = run(with_code, [*carry, _NONE])  # from zero, so that no loop has to wait for another
    if any(changed):  # otherwise it is pruned from the loop
        found.add(results[count])
    return (*results[:count], *results[count + 1 :])


def nan_outside(value: Any, inside: Any) -> Any:
    if inside is True or value is None:
        return value
    return select(inside, value, faults.unset(value.dtype))
