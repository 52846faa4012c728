"""The reductions whose JAX form differs: in the order of rounding, or in their derivatives."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ...intrinsics import reductions
from ...intrinsics.namespace import namespace, promote
from ...intrinsics.reductions import Axis
from ..derivatives.rules import call_protected
from ..derivatives.strong_zero import scaled
from ..operations.values import cast
from .numeric import over
from .sums import ordered_sum


def sum(a: Any, axis: Axis = None, mask: Any = None, start: Any = 0) -> Any:
    if namespace(a, mask, start) is np or promote(a)[1].dtype.kind not in "fc":
        return reductions.sum(a, axis, mask, start)
    a, axis = reductions.terms(jnp.asarray(a), axis, mask, start)
    return ordered_sum(cast(start, a.dtype), a, axis)


@jax.custom_jvp
def _length(rows: Any) -> Any:
    return reductions.length(jnp, rows)


@_length.defjvp
def _length_rule(values: Sequence[Any], tangents: Sequence[Any]) -> tuple[Any, Any]:
    result = _length(*values)
    (slopes,) = call_protected(lambda: [over(values[0], result[..., None])])
    return result, jnp.sum(scaled(tangents[0], slopes), axis=-1)
