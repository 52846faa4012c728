"""Elementwise primitives of our own, which the rewrites see as one step and which are spelt out as they are lowered."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend import core
from jax.interpreters import mlir

from .values import broadcast, on_vmap


def pointwise(name: str, on_cpu: Callable[..., Any], elsewhere: Callable[..., Any]) -> Any:
    """A primitive whose result has the dtype of its first operand. The operands have one rank, or are scalars."""
    primitive: Any = core.Primitive(name)

    def result_type(*operands: Any, **_: Any) -> Any:
        shape = np.broadcast_shapes(*(operand.shape for operand in operands))
        like = next((operand for operand in operands if operand.shape == shape), max(operands, key=np.ndim))
        return like.update(shape=shape, dtype=operands[0].dtype, weak_type=operands[0].weak_type)

    def batch(operands: Sequence[Any], dims: Sequence[int | None], **params: Any) -> tuple[Any, int]:
        rank = max(np.ndim(x) + (dim is None) for x, dim in zip(operands, dims, strict=True))

        def aligned(x: Any, dim: int | None) -> Any:
            if dim is None:
                return lax.expand_dims(x, [0]) if np.ndim(x) else x
            return lax.expand_dims(jnp.moveaxis(x, dim, 0), range(x.ndim, rank))

        return primitive.bind(*map(aligned, operands, dims), **params), 0

    def lowering(function: Callable[..., Any]) -> Any:
        def spelt(*operands: Any, **params: Any) -> Any:
            shape = np.broadcast_shapes(*map(np.shape, operands))
            return function(broadcast(operands[0], shape), *operands[1:], **params)

        return mlir.lower_fun(spelt, multiple_results=False)

    compiled: dict[Any, Any] = {}

    def run(*operands: Any, **params: Any) -> Any:
        key = tuple(params.items())
        if key not in compiled:
            compiled[key] = jax.jit(lambda *values: primitive.bind(*values, **params))
        with jax.disable_jit(False):
            return compiled[key](*operands)

    primitive.def_impl(run)
    primitive.def_abstract_eval(result_type)
    on_vmap(primitive, batch)
    mlir.register_lowering(primitive, lowering(elsewhere))
    mlir.register_lowering(primitive, lowering(on_cpu), platform="cpu")
    return primitive
