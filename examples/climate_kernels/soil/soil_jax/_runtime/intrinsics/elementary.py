"""Roots, exponentials and trigonometry, for the kinds and points where NumPy's or JAX's own will not do."""

from typing import Any

import numpy as np

from .namespace import Function, in_double


def _rounded(name: str) -> Function:
    host = getattr(np, name)

    def function(x: Any, *more: Any) -> Any:
        if not more and type(x) is np.float64:
            return host(x)
        if not more and type(x) is np.float32:
            return np.float32(host(float(x)))
        return in_double(lambda xp, *held: getattr(xp, name)(*held), x, *more)

    return function


exp, log, log10, hypot = map(_rounded, ("exp", "log", "log10", "hypot"))
