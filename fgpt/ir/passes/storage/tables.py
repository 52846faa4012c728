"""Tables that are filled by thousands of constant assignments become one assignment each."""

from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np

from fgpt.ir import build, constants
from fgpt.ir import nodes as n

_FEWEST = 8  # shorter runs read better as they are


def merge_tables(procedure: n.Procedure) -> n.Procedure:
    out: list[n.Stmt] = []
    comments: list[n.Stmt] = []
    tagged: list[tuple[n.Symbol | None, list[n.Stmt]]] = []
    for stmt in procedure.body:
        comments.append(stmt)
        if not isinstance(stmt, n.Comment):
            tagged.append((_table_of(stmt), comments))
            comments = []
    for symbol, run in groupby(tagged, key=lambda pair: pair[0]):
        groups = [group for _, group in run]
        merged = _merged(symbol, [group[-1] for group in groups]) if symbol and len(groups) >= _FEWEST else None
        out += [*groups[0][:-1], merged] if merged else [stmt for group in groups for stmt in group]
    return procedure if len(out) + len(comments) == len(procedure.body) else replace(procedure, body=(*out, *comments))


def _table_of(stmt: n.Stmt) -> n.Symbol | None:
    match stmt:
        case n.Assign(n.Index(n.Var(symbol))) if symbol.type.base in (n.Base.REAL, n.Base.INTEGER):
            return symbol if all(dim.upper for dim in symbol.dims) else None
    return None


def _merged(symbol: n.Symbol, run: list[Any]) -> n.Stmt | None:
    """None unless the statements fill a whole block with constants."""
    shape, lows = constants.shape(n.Var(symbol)), [constants.integer(dim.lower) for dim in symbol.dims]
    if None in shape or None in lows:
        return None
    values: Any = None
    filled = np.zeros([extent or 0 for extent in shape], bool)
    for stmt in run:
        index = tuple(_position(s, low or 0) for s, low in zip(stmt.target.subscripts, lows, strict=True))
        value = constants.evaluate(stmt.value)
        if value is None or None in index:
            return None
        values = np.zeros(filled.shape, value.dtype) if values is None else values
        try:
            values[index], filled[index] = value, True
        except (IndexError, ValueError):
            return None
    box = tuple(slice(at.min(), at.max() + 1) for at in np.nonzero(filled)) if filled.any() else ()
    if not box or not filled[box].all():
        return None
    ranges = (
        n.Range(build.integer(int(part.start) + (low or 0)), build.integer(int(part.stop) - 1 + (low or 0)))
        for part, low in zip(box, lows, strict=True)
    )
    return n.Assign(n.Index(n.Var(symbol), tuple(ranges)), n.Table(values[box], symbol.type), pos=run[0].pos)


def _position(subscript: n.Expr | n.Range, low: int) -> Any:
    if isinstance(subscript, n.Expr):
        known = constants.integer(subscript)
        return None if known is None or known < low else known - low
    ends = [_position(end, low) if end else None for end in (subscript.start, subscript.stop)]
    if subscript.step or (subscript.start and ends[0] is None) or (subscript.stop and ends[1] is None):
        return None
    return slice(ends[0], None if ends[1] is None else ends[1] + 1)
