"""Runs the graph of a trip on made-up numbers, once for each of many outcomes of its comparisons.

That tells whether a value is a mean of others, or stays as it was, however the formula is written.
"""

from __future__ import annotations

import zlib
from collections.abc import Callable, Container, Mapping
from functools import reduce
from typing import Any

import numpy as np

from fgpt.ir import nodes as n
from fgpt.ir.analysis.solvers.trip import Cell, Value

SAMPLES = 512
_PHASES = np.random.RandomState(0).uniform(1e3, 1e6, SAMPLES)
_OPERATIONS: dict[str, Callable[..., Any]] = {
    "+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "**": np.power, "negative": np.negative,
    "==": np.equal, "/=": np.not_equal, "<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal,
    "and": np.logical_and, "or": np.logical_or, "not": np.logical_not,
    "eqv": lambda a, b: (a != 0) == (b != 0), "neqv": np.logical_xor,
    "abs": np.abs, "exp": np.exp, "sqrt": lambda x: np.sqrt(abs(x)), "log": lambda x: np.log(abs(x)),
    "log10": lambda x: np.log10(abs(x)), "scale": lambda x, power: x * 2**power, "convert": np.positive,
    "max": lambda *x: reduce(np.maximum, x), "min": lambda *x: reduce(np.minimum, x),
}  # fmt: skip


def made_up(*key: object) -> float:
    """A number between 0 and 1 that depends only on the key."""
    return float(np.sin(zlib.crc32(repr(key).encode())) * 43758.5453 % 1)


def close(first: Any, second: Any, tolerance: float = 1e-9) -> Any:
    with np.errstate(all="ignore"):
        return abs(first - second) <= tolerance * abs(second)


class Samples:
    """`samples[value]` has a number for each outcome. A variation keeps the outcomes of the samples that it varies."""

    def __init__(
        self,
        starts: Mapping[Cell, Any] | None = None,
        base: Samples | None = None,
        flipped: Container[Value] = (),
        rotation: int = 0,
    ) -> None:
        self._starts, self._base, self._flipped, self._rotation = starts or {}, base, flipped, rotation
        self._known: dict[Value, Any] = {}

    def varied(self, starts: Mapping[Cell, Any], flipped: Container[Value] = (), rotation: int = 0) -> Samples:
        """With other starting values, some tests reversed, or each sample given the outcomes of another."""
        return Samples(starts, self, flipped, rotation)

    def __getitem__(self, wanted: Value) -> Any:
        stack = [wanted]
        with np.errstate(all="ignore"):
            while stack:
                value = stack[-1]
                needed = () if self._base and is_test(value) else value.operands
                missing = [x for x in (needed[:1] if value.op == "also" else needed) if x not in self._known]
                if missing and value not in self._known:
                    stack += missing
                elif stack.pop() not in self._known:
                    self._known[value] = np.zeros(SAMPLES) + self._compute(value)
        return self._known[wanted]

    def _compute(self, value: Value) -> Any:
        if self._base and is_test(value):
            return (np.roll(self._base[value], self._rotation) != 0) ^ (value in self._flipped)
        if value.op == "number":
            return value.number
        if value.cell:
            return self._starts.get(value.cell, _first(value.cell, bool(value.sources)))
        if value.op == "also":
            return self._known[value.operands[0]]
        operands = [self._known[operand] for operand in value.operands]
        if value.op == "choice":
            return np.where(*operands)
        if value.op == "test":
            # An odd function of the difference, so that `a > b` and `a <= b` agree.
            gap = np.nan_to_num(operands[0] - operands[1], nan=1, posinf=2, neginf=-2)
            return np.sin(_PHASES * np.frexp(np.where(gap == 0, 3, gap))[0]) > 0
        if value.op == "opaque":
            mixed = sum(np.arctan(x) * (1 + made_up(i)) for i, x in enumerate(operands)) + 9 * made_up(value.name)
            mixed = np.nan_to_num(mixed)
            return np.sin(_PHASES * mixed) > 0 if is_test(value) else 1.1 + np.sin(mixed) / 2
        return _OPERATIONS[value.op](*operands)


def is_test(value: Value) -> bool:
    """Whether its outcome is made up. An integer that comes from an unknown function is taken for a flag."""
    return value.op == "test" or (value.op == "opaque" and not value.real)


def _first(cell: Cell, written: bool) -> Any:
    symbol, chance = cell[0], made_up(cell[0].owner, cell[0].name, cell[1])
    if symbol.type.base is n.Base.LOGICAL:
        return np.sin(_PHASES * (1 + chance)) > 0
    if symbol.type.base is n.Base.INTEGER:
        return 3.0
    return 1 + chance if written else 0.35 + chance / 2
