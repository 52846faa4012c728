"""Fits a call of a compiled entry into the caller's JAX program: its time loop, its gradient and its devices."""

from collections.abc import Callable
from typing import Any

import jax
from jax.extend.core import take_current_trace
from jax.sharding import NamedSharding, PartitionSpec

from ..operations.values import is_traced, per_device


def call_compiled(function: Callable[..., Any], by_itself: Callable[..., Any], *args: Any) -> Any:
    """`function(*args)`, for a jitted function of pytrees of arrays."""
    with take_current_trace() as trace:
        innermost = type(trace).__name__
    if innermost == "EvalTrace":
        return by_itself(*args)
    if any(map(is_traced, jax.tree.leaves(args))):
        if jax.sharding.get_abstract_mesh().manual_axes:
            # Were a shared parameter first made per-device inside a loop, its gradient would be summed across
            # devices on every trip, and devices take different numbers of trips.
            args = jax.tree.map(per_device, args)
        # A later gradient, above all of a `lax.scan`, should keep only the call's arguments and recompute the rest.
        # Right under `jax.grad`, that would run the routine once more and save nothing.
        if innermost != "LinearizeTrace":
            function = jax.checkpoint(function, prevent_cse=False)
    return function(*args)


def with_automatic_sharding(function: Callable[..., Any], *args: Any) -> Any:
    """On a mesh with explicit axes every local array would need a declared sharding, so let XLA choose them.

    A result is split like an argument of its shape, or else along the axes that have the length of a split one.
    """
    if not (typed := [kind for kind in map(jax.typeof, jax.tree.leaves(args)) if kind.sharding.mesh.explicit_axes]):
        return function(*args)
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
