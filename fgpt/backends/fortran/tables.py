"""Initial values too long for one statement. The standard allows 255 continuation lines."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from fgpt.ir import constants
from fgpt.ir import nodes as n
from fgpt.ir.printer.literals import literal

CHUNK = 600  # values in one statement
MAX_CONSTRUCTOR = 65535  # gfortran's default limit on the elements of an array constructor


def chunk(table: n.Table) -> int:
    if table.type.base is n.Base.CHARACTER:
        return max(1, min(CHUNK, CHUNK * 16 // max((len(value) + 1 for value in table.values.flat), default=1)))
    return CHUNK // 2 if table.type.base is n.Base.COMPLEX else CHUNK


def parts(symbol: n.Symbol, table: n.Table) -> n.Expr:
    """The table as a constructor of smaller named constants."""
    flat, size = table.values.ravel(order="F"), chunk(table)
    items = []
    for number, start in enumerate(range(0, flat.size, size), 1):
        values = flat[start : start + size]
        dims = (n.Dim(None, n.Literal(values.size, n.INTEGER)),)
        name = f"{symbol.name[:52]}_part{number}"
        items.append(n.Var(n.Symbol(name, symbol.type, dims, n.Storage.PARAMETER, init=n.Table(values, table.type))))
    whole = n.ArrayConstructor(tuple(items), table.type)
    shape = n.Table(np.array(table.values.shape, np.int32), n.INTEGER)
    return whole if table.rank == 1 else n.Intrinsic("reshape", (whole, shape), table.type, table.rank)


def data(symbol: n.Symbol, table: n.Table, sparse: bool) -> list[tuple[str, str]] | None:
    """Subscripts and values of the DATA statements that set it; None if DATA cannot spell some value.

    `sparse` leaves out zeros, where an EQUIVALENCE lets another variable initialise the same storage.
    """
    lower = [(constants.integer(dim.lower) or 0) if dim.lower else 1 for dim in symbol.dims]
    found = []
    for section in _nonzero(table.values) if sparse else _sections(table.values.shape, chunk(table)):
        texts = [literal(value, table.type)[0] for value in table.values[section].ravel(order="F").tolist()]
        if not all(map(_is_plain, texts)):
            return None
        runs = ((text, len(list(run))) for text, run in itertools.groupby(texts))
        values = ", ".join(text if count == 1 else f"{count}*{text}" for text, count in runs)
        subscripts = (
            f"{s.start + low}" if s.stop - s.start == 1 else f"{s.start + low}:{s.stop - 1 + low}"
            for s, low in zip(section, lower, strict=True)
        )
        found.append((", ".join(subscripts), values))
    return found


def _is_plain(text: str) -> bool:
    outside = "".join(text.split("'")[::2])
    return not any(mark in outside for mark in ("char(", "transfer(", " - "))


def _sections(shape: tuple[int, ...], size: int) -> Iterator[tuple[slice, ...]]:
    """Contiguous sections of at most `size` elements, in array element order."""
    axis = max(k for k in range(len(shape)) if math.prod(shape[:k]) <= size)
    step = size // math.prod(shape[:axis])
    for outer in itertools.product(*map(range, reversed(shape[axis + 1 :]))):
        for start in range(0, shape[axis], step):
            middle = slice(start, min(start + step, shape[axis]))
            yield *(slice(0, extent) for extent in shape[:axis]), middle, *(slice(i, i + 1) for i in reversed(outer))


def _nonzero(values: np.ndarray[Any, Any]) -> Iterator[tuple[slice, ...]]:
    for index in np.ndindex(values.shape[::-1]):
        value = values[index[::-1]]
        if value.strip("\0 ") if isinstance(value, str) else value:
            yield tuple(slice(i, i + 1) for i in reversed(index))
