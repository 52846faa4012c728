"""TRANSFER of traced values. Bytes have no derivative, so numbers that it only regroups do not become bytes."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from . import arrays
from .namespace import promote

__all__ = ["transfer"]


def transfer(source: Any, mold: Any, size: Any = None) -> Any:
    (xp, source), (_, mold) = promote(source), promote(mold)
    kinds = source.dtype.kind + mold.dtype.kind
    if xp is np or set(kinds) - set("fc") or source.real.dtype != mold.real.dtype:
        return arrays.transfer(source, mold, size)
    parts = (jnp.stack([source.real, source.imag], -1) if kinds[0] == "c" else source).ravel()
    width = 2 if kinds[1] == "c" else 1
    count = max(int(size), 0) if size is not None else -(-parts.size // width) if mold.ndim else 1
    parts = parts[: count * width]
    parts = jnp.pad(parts, (0, count * width - parts.size)).reshape(count, width)
    values = lax.complex(parts[:, 0], parts[:, 1]) if width == 2 else parts[:, 0]
    return values if mold.ndim or size is not None else values[0]
