"""Errors that the Fortran would not notice: a subscript out of range, or a value that was never set."""

from typing import Any

import numpy as np


def unset(dtype: Any) -> Any:
    """What stands for no value: NaN, or an integer that no model uses."""
    dtype = np.dtype(dtype)
    if dtype.kind == "i":
        return dtype.type(np.iinfo(dtype).min + 1)
    return dtype.type({"f": np.nan, "c": complex(np.nan, np.nan)}.get(dtype.kind, 0))
