"""The reductions whose JAX form differs: in the order of rounding, or in their derivatives."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from . import reductions
from .jax_derivatives import call_protected
from .jax_numeric import over
from .jax_strong import scaled
from .namespace import Function, in_double, namespace
from .reductions import Axis, lines, masked

__all__ = ["dot_product", "maxval", "minval", "norm2", "product", "sum"]


def _in_order(reduce: Function, combine: Function, neutral: int) -> Function:
    """In single precision the order shows, so a CPU keeps Fortran's. On a GPU that would be far too slow."""

    def sequential(rows: Any) -> Any:
        start = jnp.full(rows.shape[:-1], neutral, rows.dtype)
        return lax.scan(lambda total, x: (combine(total, x), None), start, jnp.moveaxis(rows, -1, 0))[0]

    def apply(a: Any, axis: Axis = None, mask: Any = None) -> Any:
        xp, a = masked(a, mask, neutral)
        if xp is np or a.dtype.char not in "fF":
            return reduce(a, axis)
        choose: Function = lax.platform_dependent
        return choose(lines(a, axis), cpu=sequential, default=lambda rows: reduce(rows, -1))

    return apply


sum, product = _in_order(reductions.sum, lax.add, 0), _in_order(reductions.product, lax.mul, 1)
dot_product = functools.partial(reductions.dot_product, total=sum)


@jax.custom_jvp
def _length(rows: Any) -> Any:
    return reductions.length(jnp, rows)


@_length.defjvp
def _length_rule(values: Sequence[Any], tangents: Sequence[Any]) -> tuple[Any, Any]:
    result = _length(*values)
    (slopes,) = call_protected(lambda: [over(values[0], result[..., None])])
    return result, jnp.sum(scaled(tangents[0], slopes), axis=-1)


def norm2(a: Any, axis: Axis = None, mask: Any = None) -> Any:
    if namespace(a, mask) is np:
        return reductions.norm2(a, axis, mask)
    return in_double(lambda _, rows: _length(rows), lines(masked(a, mask, 0)[1], axis))


def _selecting(side: int) -> Function:
    """An extreme whose derivative is that of the element which MAXLOC or MINLOC names."""

    @functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
    def select(axis: Axis, a: Any, mask: Any) -> Any:
        return reductions.extreme(a, axis, mask, side)

    def rule(axis: Axis, values: Sequence[Any], tangents: Sequence[Any]) -> tuple[Any, Any]:
        a, mask = values
        found = reductions.position(lax.stop_gradient(a), axis, mask, False, side)
        rows = lines(masked(tangents[0], mask, 0)[1], axis)
        chosen = jnp.arange(1, rows.shape[-1] + 1) == found[..., None]
        return select(axis, a, mask), jnp.sum(jnp.where(chosen, rows, 0), axis=-1)

    def apply(a: Any, axis: Axis = None, mask: Any = None) -> Any:
        if isinstance(a, jax.Array) and a.dtype.kind == "f":
            return select(axis, a, mask)
        return reductions.extreme(a, axis, mask, side)

    select.defjvp(rule)
    return apply


maxval, minval = _selecting(1), _selecting(-1)
