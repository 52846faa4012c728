"""Casts, broadcasts, selections and counted loops on `lax`, which traces several times faster than `jax.numpy`."""

from collections.abc import Callable, Iterable, Sequence
from math import prod
from typing import Any

import jax
import numpy as np
from jax import lax
from jax.extend import core
from jax.interpreters import batching, mlir

# No Fortran value has this type. A tally only grows, by `max` over points and with other tallies, and is read only
# when the entry has ended. So it may be taken over any parts of the points, in any order.
TALLY = np.dtype(np.uint16)


def is_traced(value: Any) -> bool:
    return isinstance(value, jax.core.Tracer)


def any_jax(*values: Any) -> bool:
    return any(isinstance(value, jax.Array) for value in values)


def total_bytes(values: Iterable[Any]) -> int:
    return sum(prod(value.shape) * np.dtype(value.dtype).itemsize for value in values)


def as_array(value: Any) -> Any:
    """A value with a definite dtype. A Python integer is a default Fortran integer if it fits."""
    if isinstance(value, jax.Array):
        return lax.convert_element_type(value, value.dtype) if jax.typeof(value).weak_type else value
    if type(value) is int and -(2**31) <= value < 2**31:
        return np.asarray(value, np.int32)
    return np.asarray(value)


def per_device(value: Any) -> Any:
    """Inside `shard_map`, `value` typed as differing between devices, which a loop's carry must be from the start."""
    names = jax.sharding.get_abstract_mesh().manual_axes
    missing = tuple(name for name in names if name not in jax.typeof(value).manual_axis_type.varying)
    return lax.pcast(value, missing, to="varying") if missing else value


def typed_as(values: Sequence[Any], kinds: Iterable[Any]) -> Sequence[Any]:
    """Inside `shard_map`, `values` with the types that a traced equation expects. For use while compiling only."""
    if not jax.sharding.get_abstract_mesh().manual_axes:
        return values
    return [_retype.bind(value, kind=kind) for value, kind in zip(values, kinds, strict=True)]


_retype: Any = core.Primitive("retype")
_retype.def_abstract_eval(lambda value, kind: kind)
mlir.register_lowering(_retype, lambda context, value, kind: [value])


def on_vmap(primitive: Any, rule: Callable[..., Any]) -> None:
    """Have `rule(args, dims, **params)` batch a primitive, where any argument has the axis of the vmap."""

    def batch(_: Any, args: Sequence[Any], dims: Sequence[int | None], **params: Any) -> Any:
        if any(dim is not None for dim in dims):
            return rule(args, dims, **params)
        result = primitive.bind(*args, **params)
        return result, [None] * len(result) if primitive.multiple_results else None

    batching.fancy_primitive_batchers[primitive] = batch


def broadcast(value: Any, shape: Sequence[int]) -> Any:
    own, shape = np.shape(value), tuple(shape)
    if own == shape:
        return value
    extra = len(own) - len(shape)
    if extra > 0:  # NumPy's assignment allows leading axes of length 1
        return broadcast(lax.squeeze(value, range(extra)), shape)
    return lax.broadcast_in_dim(value, shape, range(-extra, len(shape)))


def cast(value: Any, dtype: Any) -> Any:
    if np.iscomplexobj(value) and np.dtype(dtype).kind != "c":
        value = value.real
    if isinstance(value, jax.Array):
        return lax.convert_element_type(value, dtype)
    with np.errstate(invalid="ignore", over="ignore"):  # masked points may hold anything
        return np.asarray(value).astype(dtype, copy=False)


def conform(value: Any, like: Any) -> Any:
    """`value` with the dtype and shape of `like`."""
    return broadcast(cast(value, like.dtype), like.shape)


def select(mask: Any, chosen: Any, other: Any) -> Any:
    """`where` for two values of one dtype."""
    shape = np.broadcast_shapes(np.shape(mask), np.shape(chosen), np.shape(other))
    return lax.select(broadcast(mask, shape), broadcast(chosen, shape), broadcast(other, shape))


def counted(trips: int, step: Callable[[Any, Any], Any], state: Any) -> Any:
    """`state = step(trip, state)` for each trip. A `fori_loop` would not be tuned, nor be handed the unknown zero."""
    return lax.while_loop(lambda now: now[0] < trips, lambda now: (now[0] + 1, step(*now)), (np.int64(0), state))[1]
