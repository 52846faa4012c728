"""The JAX forms of `lanes`. With `static`, a result is a NumPy array, and so known while tracing."""

from __future__ import annotations

from typing import Any

import numpy as np
from jax import lax

from ...arrays import lanes


def zeros(shape: tuple[Any, ...], dtype: Any = np.float64, static: bool = False) -> Any:
    return lanes.zeros(shape, dtype) if static else lax.full(lanes.extents(shape), 0, dtype)
