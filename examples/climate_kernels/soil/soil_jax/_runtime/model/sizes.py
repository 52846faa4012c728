"""Formulas for the extents of arguments, such as `n + 1`, `grid.nlev`, `model.soil.nz` or `size(t, 2)`.

They are Python syntax over integers, with Fortran's functions and its truncating `/`.
"""

import ast
import math
import operator
from collections.abc import Callable
from functools import cache
from typing import Any

from .variables import each, length_of, shape_of

Lookup = Callable[[str], Any]


def _divide(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _size(value: Any, dim: int | None = None) -> int:
    return math.prod(shape_of(value)) if dim is None else shape_of(value)[-dim]


def _length(value: Any) -> int:
    lengths = each(length_of, value)
    return lengths if isinstance(lengths, int) else max(lengths.flat, default=0)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "size": _size,
    "len": _length,
    "len_trim": lambda text: len(text.rstrip(" ")),
    "max": max,
    "min": min,
    "abs": abs,
    "mod": lambda a, b: a - b * _divide(a, b),
    "modulo": operator.mod,
    "merge": lambda a, b, mask: a if mask else b,
    "sum": lambda array: array.sum(),
    "product": lambda array: array.prod(),
    "maxval": lambda array: array.max(),
    "minval": lambda array: array.min(),
}
_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: _divide,
    ast.Pow: lambda a, b: int(a**b),
}


@cache
def parse(formula: str) -> ast.expr:
    return ast.parse(formula, mode="eval").body


@cache
def mentioned(formula: str) -> tuple[str, ...]:
    """The variables of a formula, once for each time that they occur."""
    called = [node.func for node in ast.walk(parse(formula)) if isinstance(node, ast.Call)]
    return tuple(node.id for node in ast.walk(parse(formula)) if isinstance(node, ast.Name) and node not in called)


@cache
def solvable(formula: str) -> tuple[str, ...]:
    """The variables in which a formula is linear, so that its value and the other variables fix them."""

    def linear(node: ast.expr) -> list[str]:
        match node:
            case ast.Name(name):
                return [name]
            case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult(), right):
                return linear(left) + linear(right)
            case ast.UnaryOp(ast.USub(), operand):
                return linear(operand)
        return []

    return tuple(name for name in linear(parse(formula)) if mentioned(formula).count(name) == 1)


def evaluate(formula: str, lookup: Lookup) -> int:
    def part(node: ast.expr) -> Any:
        match node:
            case ast.Name(name):
                return lookup(name)
            case ast.Attribute(base, name):
                return getattr(part(base), name)
            case ast.Subscript(base, index):
                return part(base)[tuple(map(number, index.elts if isinstance(index, ast.Tuple) else [index]))]
        return number(node)

    def number(node: ast.expr) -> Any:
        match node:
            case ast.Constant(value):
                return value
            case ast.UnaryOp(ast.USub(), operand):
                return -number(operand)
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](number(left), number(right))
            case ast.Call(ast.Name(name), arguments) if name in FUNCTIONS:
                return int(FUNCTIONS[name](*map(part, arguments)))
            case ast.Name() | ast.Attribute() | ast.Subscript():
                return int(part(node))
        raise ValueError(f"cannot work out the extent {formula!r}")

    return int(number(parse(formula)))


def solve(formula: str, unknown: str, extent: int, lookup: Lookup) -> int | None:
    """The value of `unknown` that comes nearest to giving `extent`; None if it has no influence."""

    def at(guess: int) -> int:
        return evaluate(formula, lambda name: guess if name == unknown else lookup(name))

    slope = at(1) - at(0)
    return (extent - at(0)) // slope if slope else None
