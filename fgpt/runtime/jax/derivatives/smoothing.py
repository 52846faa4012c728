"""The derivative of a threshold that --smooth names: that of its average over a logistic spread of thresholds."""

from typing import Any

import jax
import jax.numpy as jnp


def smoothed(value: Any, above: Any, below: Any, jump: Any, gap: Any) -> Any:
    """`value`, which is `above` where `gap` is positive and else `below`. At 0 they differ by `jump`.

    Where the side that is not taken has no finite value, only the jump is added to the derivative of the code.
    """
    dtype = jnp.result_type(value, above, below)
    return _smoothed(*jnp.broadcast_arrays(*(jnp.asarray(x, dtype) for x in (value, above, below, jump, gap))))


@jax.custom_jvp
def _smoothed(value: Any, above: Any, below: Any, jump: Any, gap: Any) -> Any:
    return value


@_smoothed.defjvp
def _tangent(args: Any, tangents: Any) -> Any:
    _, above, below, jump, gap = args
    d_value, d_above, d_below, _, d_gap = tangents
    known = jnp.isfinite(gap)
    gap, jump = jnp.where(known, gap, 0), jnp.where(known & jnp.isfinite(jump), jump, 0)
    upper, lower = jax.nn.sigmoid(gap), jax.nn.sigmoid(-gap)
    both = known & jnp.isfinite(above) & jnp.isfinite(below)
    terms = [(both * upper, d_above), (both * lower, d_below), (jump * upper * lower, d_gap)]
    # A weight of zero must not meet an infinite slope.
    blend = sum(weight * jnp.where(weight != 0, tangent, 0) for weight, tangent in terms)
    return _smoothed(*args), jnp.where(both, 0, d_value) + blend
