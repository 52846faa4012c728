"""Functions of complex numbers in which the sign of a zero counts, as in C. On a branch cut it picks the side."""

from typing import Any

import jax.numpy as jnp


def power(z: Any, w: Any) -> Any:
    """XLA has no value for 0 to a power that is not real."""
    result = jnp.power(z, w)
    return jnp.where((z == 0) & (w.real > 0), 0, result) if jnp.iscomplexobj(w) else result
