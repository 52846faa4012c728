"""New arrays, and parts of records, for loops whose trips run all at once."""

from __future__ import annotations

import builtins
from typing import Any

import numpy as np


def extents(shape: tuple[Any, ...]) -> tuple[int, ...]:
    return tuple(builtins.max(int(extent), 0) for extent in shape)


def zeros(shape: tuple[Any, ...], dtype: Any = np.float64) -> Any:
    """A negative extent is zero, as in Fortran."""
    return np.zeros(extents(shape), dtype)
