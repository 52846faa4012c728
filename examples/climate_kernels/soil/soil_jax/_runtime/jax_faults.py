"""The JAX forms of `faults`. A traced fault is a number that loops hand on, and that the entry raises at its end."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np

from . import faults
from .jax_carry import scope
from .jax_operation import Function, Values
from .jax_stop import RUNNING, check_stop, running
from .jax_values import as_array, is_traced, select
from .stop import FortranStop

__all__ = ["fail_if"]


@dataclass
class Faults:
    messages: list[str]  # numbered from 1, as those of STOP are
    code: Any = RUNNING

    def after(self, stop: Any) -> Any:
        """The code to raise. A STOP comes first, since what was computed after it means nothing."""
        if self.code is RUNNING or stop is RUNNING:
            return stop if self.code is RUNNING else self.code
        return select(running(stop), as_array(self.code), as_array(stop))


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
    number = np.int32(found.messages.index(message) + 1)
    found.code = select(running(found.code) & jnp.any(condition), number, as_array(found.code))


def handing_on(run: Callable[[Function, Values], Values], body: Function, carry: Values, skipped: int) -> Any:
    """`run(body, carry)` with the code carried too. The body takes `skipped` arguments before the carry."""
    found, count = _current.get(), len(carry)
    if found is None:
        return tuple(run(body, carry))
    before, changed = found.code, []

    def with_code(*args: Any) -> Values:
        outside, found.code = found.code, args[skipped + count]
        results = body(*args[: skipped + count], *args[skipped + count + 1 :])
        changed.append(found.code is not args[skipped + count])
        code, found.code = found.code, outside
        return [*results[:count], code, *results[count:]]

    results = run(with_code, [*carry, before])
    found.code = results[count] if any(changed) else before  # unused, it is pruned from the loop
    return (*results[:count], *results[count + 1 :])


def nan_outside(value: Any, inside: Any) -> Any:
    if inside is True or value is None:
        return value
    return select(inside, value, faults.unset(value.dtype))
