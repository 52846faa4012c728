"""The boundary of a JAX package: immutable pytrees outside, static and traced values inside."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ...model import boundary
from ...model.records import Public
from ...model.variables import Record, Variable, each, is_object_array, length_of
from ..operations.callbacks import checked
from ..operations.lists import Flags, Values
from ..operations.operation import Operation
from ..operations.text import LONGEST, Text, blanked, cut, decode, encode, trimmed_length
from ..operations.values import is_traced
from .trees import is_concrete, register


class Boundary(boundary.Boundary):
    def record(self, cls: type[Record]) -> Any:
        return jax.tree_util.register_dataclass(super().record(cls))

    def publish(self, cls: Any) -> Any:
        register(super().publish(cls))
        return cls

    def assign(self, record: Public, name: str, value: Any) -> None:
        raise dataclasses.FrozenInstanceError(f"{type(record).__name__} is immutable; use .replace({name}=...)")

    def cast(self, array: Any, dtype: Any, name: str) -> Any:
        if not isinstance(array, jax.Array):
            return super().cast(array, dtype, name)
        require_64_bits()
        if np.dtype(dtype).kind != "i" or np.can_cast(array.dtype, dtype):
            return array.astype(dtype)
        return _Narrowing(dtype, name)(array)[0]

    def as_array(self, variable: Variable, value: Any, name: str) -> Any:
        if isinstance(value, list | tuple) and any(isinstance(x, jax.core.Tracer) for x in jax.tree.leaves(value)):
            value = jnp.asarray(value)
        if not isinstance(value, jax.Array):
            return super().as_array(variable, value, name)
        narrowed = value.dtype != variable.type and np.dtype(variable.type).kind == "i"
        if (variable.static or narrowed) and is_concrete(value) and value.is_fully_addressable:
            return np.asarray(value)
        # A weak type would compute in the precision of whatever it meets, and be traced apart from a strong one.
        return jax.lax.convert_element_type(value, value.dtype) if value.weak_type else value

    def convert_text(self, variable: Variable, value: Any, name: str) -> Any:
        """A string that the data may choose is always a leaf, so that the structure is the same after every step."""
        if isinstance(value, Text):
            if is_traced(value.codes) or variable.chosen or not (variable.static or isinstance(variable.length, str)):
                return value
            if (value := np.asarray(value)[()]) is None:
                return None
        value = super().convert_text(variable, value, name)
        return self.leave_text(self.enter_text(variable, value, name, False), variable) if variable.chosen else value

    def enter_text(self, variable: Variable, value: Any, name: str, static: bool) -> Any:
        if not isinstance(value, Text):
            return super().enter_text(variable, value, name, static)
        if not is_traced(value.codes):
            width = value.width if variable.length is None and not variable.allocatable else variable.length
            return None if (texts := decode(value.codes)) is None else boundary.padded(texts, width, name)
        if static or isinstance(variable.length, str):
            raise _traced_error(name)
        if variable.allocatable and variable.length is None:
            return value
        length = value.width if variable.length is None else variable.length
        return Text(blanked(encode(value, length)[..., :length]))

    def leave_text(self, value: Any, variable: Variable) -> Any:
        if isinstance(value, Text):
            deferred = variable.allocatable and variable.length is None
            room = 0 if variable.shape else LONGEST
            return Text(encode(value, room) if deferred else cut(value.codes, trimmed_length(value.codes)))
        if variable.chosen:
            return Text(encode(each(lambda text: text.rstrip(" "), value), length_of(value) or 0))
        return super().leave_text(value, variable)

    def keep(self, variable: Variable, value: Any) -> Any:
        if variable.type is str or is_object_array(value):
            return each(lambda item: item if variable.type is str else self.keep(variable, item), value)
        return self.leave(value, variable) if isinstance(value, np.ndarray | np.generic) else value

    def transposed(self, array: Any, axes: tuple[int, ...]) -> Any:
        if is_concrete(array):
            array = np.asarray(array)  # outside jit, JAX would compile a transpose for each shape
        return _Turn(axes)(array)[0] if is_traced(array) and array.size >= 2**14 else array.transpose(axes)

    def enter(self, array: Any, name: str, access: str, static: bool) -> Any:
        if not static:
            return _on_device(array)
        if not is_concrete(array):
            raise _traced_error(name)
        return super().enter(np.asarray(array), name, "copy", static)

    def blank(self, variable: Variable, name: str) -> Any:
        if variable.is_record or variable.type is str or variable.static:
            value = self.outward(variable, variable.new())
            return self.inward(variable, value, name, "copy", variable.static)
        return jnp.full(variable.shape, 0 if variable.initial is None else variable.initial, variable.type)

    def leave(self, value: Any, variable: Variable) -> Any:
        if variable.static is True and is_concrete(value):
            fixed = np.array(value, variable.type)
            fixed.flags.writeable = False
            return fixed[()]
        require_64_bits()
        if not isinstance(value, jax.Array):
            value = np.asarray(value)
            return value if value.dtype == jax.dtypes.float0 else _on_device(value.astype(variable.type, copy=False))
        exact = value.dtype == variable.type and not value.weak_type
        return value if exact else jax.lax.convert_element_type(value, variable.type)

    def map_lanes(self, function: Callable[[list[Any]], tuple[Any, ...]], arrays: list[Any]) -> tuple[Any, ...]:
        return jax.vmap(function)(arrays)


def require_64_bits() -> None:
    if not jax.config.jax_enable_x64:  # type: ignore[attr-defined]
        raise RuntimeError(
            "JAX's 64-bit mode is off, so 8-byte reals and integers would be cut to 4 bytes. Importing this package "
            'turned it on; turn it on again with jax.config.update("jax_enable_x64", True).'
        )


class _Narrowing(Operation):
    """Converts integers to a smaller kind, and raises an error when the code runs if one does not fit."""

    def __init__(self, dtype: Any, name: str) -> None:
        self.dtype, self.name = dtype, name

    def _error(self, _: Any = None) -> Exception:
        return boundary.out_of_range(self.name, self.dtype)

    def compute(self, *args: Any) -> Values:
        narrow = args[0].astype(self.dtype)
        lost = jnp.any((narrow.astype(args[0].dtype) != args[0]) | ((narrow < 0) != (args[0] < 0)))
        if is_traced(lost):
            return [checked(narrow, lost, self._error)]
        if lost:
            raise self._error()
        return [narrow]

    def types(self, *args: Any) -> Values:
        return [args[0].update(dtype=np.dtype(self.dtype), weak_type=False)]

    def batch(self, args: Values, batched: Flags) -> tuple[Values, Flags]:
        return self(*args), batched


@dataclasses.dataclass(frozen=True, repr=False)
class _Turn(Operation):
    """A transpose that is its own inverse. As an operation it is tuned even where a gradient leaves it by itself."""

    order: tuple[int, ...]

    def compute(self, *args: Any) -> Values:
        return [lax.transpose(args[0], self.order)]

    def types(self, *args: Any) -> Values:
        return [lax.transpose_p.abstract_eval(*args, permutation=self.order)[0]]

    def jvp(self, args: Values, tangents: Values) -> tuple[Values, Values]:
        return self(*args), self(*tangents)

    def transpose(self, cotangents: Values, args: Values) -> Values:
        return cotangents if cotangents[0] is None else self(*cotangents)

    def batch(self, args: Values, batched: Flags) -> tuple[Values, Flags]:
        return _Turn((0, *(axis + 1 for axis in self.order)))(*args), batched


def _on_device(array: Any) -> Any:
    # On a CPU the device may share the memory that it is given.
    return array if isinstance(array, jax.Array) else jax.device_put(np.array(array, order="C"))


def _traced_error(name: str) -> TypeError:
    return TypeError(
        f"{name} must be known when JAX traces the call, since it fixes a shape or chooses what code runs, "
        "but it is a tracer. Pass a Python or NumPy value (close over it, or use static_argnames), "
        "or translate again with --dynamic and its name."
    )
