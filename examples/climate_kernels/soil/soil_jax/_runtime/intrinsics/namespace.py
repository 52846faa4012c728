"""Which array library a value belongs to, so that most intrinsics are written once for NumPy and JAX."""

from collections.abc import Callable
from typing import Any

import numpy as np

Function = Callable[..., Any]

_HOST = (np.generic, np.ndarray, int, float, complex, str, list, tuple, type(None))


def namespace(*values: Any) -> Any:
    """`numpy`, unless a value is another library's array."""
    for value in values:
        if not isinstance(value, _HOST):
            return value.__array_namespace__()
    return np


def _is_weak(value: Any) -> bool:
    return type(value) in (int, float, complex, bool) or getattr(value, "weak_type", False)


def promote(*values: Any) -> tuple[Any, ...]:
    """The namespace, then the values as arrays of one dtype. Python integers alone are default integers."""
    xp = namespace(*values)
    if any(isinstance(value, str) for value in values):
        return xp, *(np.asarray(value, object) for value in values)
    dtype = xp.result_type(*values)
    if dtype.kind == "i" and all(map(_is_weak, values)):
        fits = all(-(2**31) <= value < 2**31 for value in values if type(value) is int)
        dtype = np.int32 if fits else np.int64
    return xp, *(np.asarray(v).astype(dtype) if type(v) is int else xp.asarray(v, dtype) for v in values)


def plain(value: Any) -> Any:
    """A NumPy array of rank 0 as a scalar."""
    return value[()] if type(value) is np.ndarray and not value.ndim else value


def in_double(function: Function, *values: Any) -> Any:
    """`function(xp, *values)`, computed in 8-byte reals and rounded to the kind of the values.

    glibc's single-precision functions are nearly correctly rounded; NumPy's and XLA's are not.
    """
    xp, *held = promote(*values)
    if held[0].dtype.char not in "fF":
        return plain(function(xp, *held))
    result = function(xp, *(value.astype(value.dtype.char.replace("f", "d").replace("F", "D")) for value in held))
    return plain(result.astype(np.complex64 if result.dtype.kind == "c" else np.float32))


def each(function: Function, dtype: Any, *values: Any) -> Any:
    """Apply a function of Python scalars to every element."""
    held = [np.asarray(value, object if isinstance(value, str) else None) for value in values]
    return plain(np.asarray(np.frompyfunc(function, len(held), 1)(*held), dtype))
