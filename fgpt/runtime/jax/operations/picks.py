"""Loads in which each column reads its own element. They stay recognisable until blocks of columns have been cut."""

from __future__ import annotations

from typing import Any

import numpy as np
from jax import lax

from .operation import Operation, Values

TAKE = lax.GatherDimensionNumbers((), (0,), (0,))


def flat_take(table: Any, offsets: Any) -> Any:
    """Elements of the flattened table, at offsets that are in range."""
    offsets = lax.convert_element_type(offsets, f"u{offsets.dtype.itemsize}")  # XLA checks these faster
    flat = lax.reshape(table, [table.size])
    return lax.gather(flat, lax.expand_dims(offsets, [-1]), TAKE, (1,), mode="promise_in_bounds")


class _Pick(Operation):
    """`table[rows[..., i], i]` for each column `i`."""

    def compute(self, *args: Any) -> Values:
        table, rows = args
        columns = lax.broadcast_in_dim(np.arange(table.shape[1], dtype=rows.dtype), rows.shape, [rows.ndim - 1])
        return [flat_take(table, rows * np.asarray(table.shape[1], rows.dtype) + columns)]

    def types(self, *args: Any) -> Values:
        return [args[1].update(dtype=args[0].dtype, weak_type=False)]


PICK = _Pick()
