"""Output from compiled code, through callbacks. Input and the file statements only run eagerly."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from . import io_files, io_transfer
from .io_output import Unknown
from .io_transfer import Lanes, as_array
from .jax_operation import Flags, Operation, Values
from .jax_values import is_traced

__all__ = ["Transfer", "file", "write", "write_where", "written"]


def write(unit: Any, fmt: Any, *items: Any, **specifiers: Any) -> None:
    write_where(True, unit, fmt, *items, **specifiers)


def write_where(mask: Any, unit: Any, fmt: Any, *items: Any, **specifiers: Any) -> None:
    """One WRITE for each point where `mask` is true, when the compiled code gets here."""
    given = (unit, fmt, *items)
    values = [item.value if isinstance(item, Lanes) else item for item in given]
    if not is_traced(mask) and not np.any(mask):
        return
    if not any(map(is_traced, (mask, *values))) and not _compiling():
        jax.effects_barrier()  # type: ignore[no-untyped-call]
        io_transfer.write_where(mask, *given, **specifiers)
        return
    fixed = tuple(None if isinstance(value, jax.Array) else _frozen(value) for value in values)
    places = tuple(place for place, value in enumerate(values) if isinstance(value, jax.Array))
    lanes = tuple(isinstance(item, Lanes) for item in given)
    _Write(fixed, places, lanes, specifiers)(jnp.asarray(mask, bool), *(_typed(values[place]) for place in places))


def written(old: Any, fmt: Any, *items: Any, **specifiers: Any) -> Any:
    """A traced item, whose value is not known yet, shows as `?`."""
    return io_transfer.written(old, fmt, *map(_known, items), **specifiers)


def file(action: str, /, site: str = "", checked: bool = False, **specifiers: Any) -> io_files.Outcome:
    jax.effects_barrier()  # type: ignore[no-untyped-call]
    return io_files.file(action, site, checked, **specifiers)


class Transfer(io_transfer.Transfer):
    """In compiled code, a WRITE to a unit collects its items and happens when the code runs."""

    def __init__(self, action: str, unit: Any, fmt: Any, site: str = "", checked: bool = False, **specifiers: Any):
        super().__init__(action, 0 if is_traced(unit) else unit, fmt, site, checked, **specifiers)
        self._deferred = [unit, fmt] if action == "write" and self._unit is None and _compiling() else []
        jax.effects_barrier()  # type: ignore[no-untyped-call]

    def put(self, value: Any) -> None:
        if self._deferred:
            self._deferred.append(_frozen(value))
        else:
            super().put(_known(value))

    def get(self, old: Any) -> Any:
        return _like(super().get(old), old)

    def namelist(self, group: str, variables: Mapping[str, tuple[Any, Any]]) -> tuple[Any, ...]:
        self._deferred = []
        new = super().namelist(group, variables)
        return tuple(_like(value, old) for value, (old, _) in zip(new, variables.values(), strict=True))

    def end(self) -> None:
        if self._deferred:
            write(*self._deferred, site=self.site, checked=self.checked, **self._specifiers)
        else:
            super().end()


def _compiling() -> bool:
    """Under jit, scan and the like even an operation on constants is traced."""
    return is_traced(lax.bitwise_not(np.True_))


def _frozen(value: Any) -> Any:
    return value.copy() if isinstance(value, np.ndarray) else value


def _typed(value: Any) -> Any:
    """A Python integer that became a tracer is still a default integer."""
    return value.astype(np.int32) if jax.typeof(value).weak_type and value.dtype.kind == "i" else value


def _known(value: Any) -> Any:
    if not is_traced(value):
        return value
    return np.full(value.size * (2 if value.dtype.kind == "c" else 1), Unknown(), object)


def _like(new: Any, old: Any) -> Any:
    return jnp.asarray(new) if isinstance(old, jax.Array) else new


@cache
def _effects() -> Any:
    return jax.make_jaxpr(lambda: jax.debug.callback(lambda: None, ordered=True))().effects


@dataclass(frozen=True, eq=False, repr=False)
class _Write(Operation):
    """Its arguments are the mask and the items that are JAX arrays.

    As an operation of its own it is not repeated when a checkpoint is recomputed, and a vmap only adds an axis to
    the mask: there is one test and at most one callback, however many members there are.
    """

    fixed: tuple[Any, ...]  # the unit, the format and the items, with None in `places`
    places: tuple[int, ...]
    lanes: Flags
    specifiers: dict[str, Any]

    @property
    def effects(self) -> Any:
        return _effects()

    def compute(self, *args: Any) -> Values:
        lax.cond(jnp.any(args[0]), lambda: jax.debug.callback(self._run, *args, ordered=True), lambda: None)
        return []

    def _run(self, mask: Any, *arrays: Any) -> None:
        values = list(self.fixed)
        for place, array in zip(self.places, arrays, strict=True):
            values[place] = np.asarray(array)
        items = [Lanes(value) if lane else value for value, lane in zip(values, self.lanes, strict=True)]
        io_transfer.write_where(np.asarray(mask), *items, **self.specifiers)

    def types(self, *args: Any) -> Values:
        return []

    def jvp(self, args: Values, tangents: Values) -> tuple[Values, Values]:
        return self(*args), []

    def batch(self, args: Values, batched: Flags) -> tuple[Values, Flags]:
        mask = args[0] if batched[0] else args[0][None]
        fixed = [
            as_array(value)[None] if lane and value is not None else value
            for value, lane in zip(self.fixed, self.lanes, strict=True)
        ]
        lanes, arrays = list(self.lanes), []
        for place, array, has_axis in zip(self.places, args[1:], batched[1:], strict=True):
            if has_axis and not lanes[place]:
                array, lanes[place] = lax.expand_dims(array, range(1, mask.ndim)), True
            arrays.append(array[None] if lanes[place] and not has_axis else array)
        return replace(self, fixed=tuple(fixed), lanes=tuple(lanes))(mask, *arrays), ()
