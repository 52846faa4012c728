"""Errors raised by compiled code: STOP, and the search for the first NaN."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ...model.stop import FortranStop
from .carry import scope
from .masks import any_active
from .operation import Flags, Operation, Values, chosen, is_real, present, replaced, spread
from .values import any_jax, as_array, broadcast, is_traced, per_device, select

RUNNING = np.int32(0)


class Stopped(Exception):
    """Tracing reached a STOP that is certain. `number` is for `check_stop`."""

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.number = number


def running(code: Any) -> Any:
    return code == RUNNING


def stop(code: Any, mask: Any, number: int) -> Any:
    """The stop code after a STOP that is reached where `mask` holds. The first STOP wins."""
    if is_traced(mask):
        return select(running(code) & jnp.any(mask), np.int32(number), as_array(code))
    if not np.any(mask):
        return code
    if not scope.get().conditional:
        raise Stopped(number if is_traced(code) else int(code) or number)
    return select(running(code), np.int32(number), as_array(code))


def check_stop(code: Any, stops: Sequence[str], results: Any) -> Any:
    """`results`, unless `code` says that the Fortran stopped. Whatever uses a result or its derivative checks."""
    if not is_traced(code):
        _raise_stop(stops, code)
        return results
    leaves, structure = jax.tree.flatten(results)
    traced = tuple(is_traced(leaf) for leaf in leaves)
    if not any(traced):
        # Only a declared effect keeps a check that nothing depends on. It slows every call, so it is the last resort.
        _alarm(stops, code)
        return results
    return jax.tree.unflatten(structure, replaced(leaves, traced, _StopCheck(stops)(code, *chosen(leaves, traced))))


def _raise_stop(stops: Sequence[str], codes: Any) -> None:
    for code in np.ravel(codes):
        if code:
            raise FortranStop(stops[code - 1])


def _alarm(stops: Sequence[str], code: Any) -> None:
    report = partial(_raise_stop, stops)
    lax.cond(any_active(code != RUNNING), partial(jax.debug.callback, report), lambda _: None, code)


class _StopCheck(Operation):
    """The identity on all but its first argument, the stop code."""

    def __init__(self, stops: Sequence[str]) -> None:
        self.stops = stops

    def compute(self, *args: Any) -> Values:
        (_alarm if is_traced(args[0]) else _raise_stop)(self.stops, args[0])
        return args[1:]

    def types(self, *args: Any) -> Values:
        return args[1:]

    def prune(self, used: Flags) -> tuple[Operation, Flags, Flags]:
        return self, (True, *used), used

    def _tie(self, code: Any, values: Values) -> Values:
        given = present(values)
        return spread(given, self(code, *chosen(values, given)))

    def jvp(self, args: Values, tangents: Values) -> tuple[Values, Values]:
        return self(*args), self._tie(args[0], tangents[1:])

    def transpose(self, cotangents: Values, args: Values) -> Values:
        return [None, *self._tie(args[0], cotangents)]

    def batch(self, args: Values, batched: Flags) -> tuple[Values, Flags]:
        return self(*args), batched[1:]


def checked(value: Any, failed: Any, fail: Callable[[Any], None]) -> Any:
    """`value`, unless the scalar `failed` holds: then `fail(value)` raises before anything can use it."""
    value = per_device(value)
    return lax.cond(failed, lambda: per_device(jax.pure_callback(fail, value, value)), lambda: value)


def watch(value: Any, mask: Any, site: str) -> Any:
    """`value`. Raises if it, or a derivative that passes through it, is not finite where `mask` holds."""
    array, mask = as_array(value), as_array(True if mask is None else mask)
    if not is_real(array):
        return value
    check = _Watch(site, "the value assigned here")
    if not any_jax(array, mask) and (np.isfinite(array).all() or not scope.get().conditional):
        check.compute(mask, array)
        return value
    shape = np.broadcast_shapes(mask.shape, array.shape)
    own = (1,) * (len(shape) - array.ndim) + array.shape
    mask = jnp.any(broadcast(mask, shape), [axis for axis, extent in enumerate(own) if extent == 1])
    return check(mask.reshape(array.shape), per_device(array))[0]


class _Watch(Operation):
    """The identity on a value, given a mask of its shape."""

    def __init__(self, site: str, subject: str) -> None:
        self.site, self.subject = site, subject

    def _fail(self, _: Any) -> None:
        raise FloatingPointError(f"{self.site}: NaN or Inf in {self.subject}")

    def compute(self, *args: Any) -> Values:
        mask, value = args
        if is_traced(mask) or is_traced(value):
            return [checked(value, jnp.any(mask & ~jnp.isfinite(value)), self._fail)]
        if np.any(mask & ~np.isfinite(value)):
            self._fail(value)
        return [value]

    def types(self, *args: Any) -> Values:
        return args[1:]

    def jvp(self, args: Values, tangents: Values) -> tuple[Values, Values]:
        return self(*args), _Watch(self.site, "the derivative of the value assigned here")(args[0], tangents[1])

    def transpose(self, cotangents: Values, args: Values) -> Values:
        if cotangents[0] is None:
            return [None, None]
        subject = "the gradient with respect to the value assigned here; it comes from a line that uses this value"
        return [None, *_Watch(self.site, subject)(args[0], cotangents[0])]

    def batch(self, args: Values, batched: Flags) -> tuple[Values, Flags]:
        return self(*jnp.broadcast_arrays(*args)), (True,)
