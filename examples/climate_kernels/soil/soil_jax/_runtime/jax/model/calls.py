"""Fits a call of a compiled entry into the caller's JAX program: its time loop, its gradient and its devices."""

from collections.abc import Callable
from typing import Any

import jax
from jax.extend.core import take_current_trace
from jax.sharding import NamedSharding, PartitionSpec

from ..operations.values import is_traced, per_device


def call_compiled(function: Callable[..., Any], *args: Any) -> Any:
    """`function(*args)`, for a jitted function of pytrees of arrays."""
    arrays = [leaf for leaf in jax.tree.leaves(args) if isinstance(leaf, jax.Array)]
    if any(is_traced(leaf) for leaf in arrays):
        if jax.sharding.get_abstract_mesh().manual_axes:
            # Were a shared parameter first made per-device inside a loop, its gradient would be summed across
            # devices on every trip, and devices take different numbers of trips.
            args = jax.tree.map(per_device, args)
        if not _being_differentiated():
            function = jax.checkpoint(function, prevent_cse=False)
    typed = [kind for kind in map(jax.typeof, arrays) if kind.sharding.mesh.explicit_axes]
    return _with_automatic_sharding(function, args, typed) if typed else function(*args)


def _being_differentiated() -> bool:
    """Whether `jax.grad` is the innermost transformation.

    Anywhere else, above all in the body of a `lax.scan`, a later gradient should keep only the call's arguments and
    recompute the rest. Here that would run the routine once more and save nothing.
    """
    with take_current_trace() as trace:
        return type(trace).__name__ == "LinearizeTrace"


def _with_automatic_sharding(function: Callable[..., Any], args: Any, typed: list[Any]) -> Any:
    """On a mesh with explicit axes every local array would need a declared sharding, so let XLA choose them.

    A result is split like an argument of its shape, or else along the axes that have the length of a split one.
    """
    mesh = typed[0].sharding.mesh
    split = [kind for kind in typed if any(kind.sharding.spec)]
    by_shape = {kind.shape: kind.sharding.spec for kind in split}
    by_length = {n: name for kind in split for n, name in zip(kind.shape, kind.sharding.spec, strict=False) if name}

    def sharding(result: Any) -> NamedSharding:
        names = [by_length.get(length) for length in result.shape]
        once = [None if name in names[:axis] else name for axis, name in enumerate(names)]
        return NamedSharding(mesh, by_shape.get(result.shape, PartitionSpec(*once)))  # type: ignore[no-untyped-call]

    with jax.sharding.use_abstract_mesh(mesh):
        results = jax.eval_shape(jax.sharding.auto_axes(function, out_sharding=PartitionSpec()), *args)  # type: ignore[no-untyped-call]
        return jax.sharding.auto_axes(function, out_sharding=jax.tree.map(sharding, results))(*args)
