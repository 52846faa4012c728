"""Allocatables that only the caller can have allocated, so that the sources do not tell their lower bounds."""

from collections.abc import Iterator, Sequence

from fgpt.ir import nodes as n
from fgpt.ir.affine import Linear, linear
from fgpt.ir.declarations import all_symbols
from fgpt.ir.errors import NOWHERE, refuse
from fgpt.ir.walk import find, last_name, statements


def mark_caller_allocated(program: n.Program, named: Sequence[str]) -> n.Program:
    """Have the caller give the lower bounds of those that are `named`, or that seem to count from below 1.

    The others are taken to count from 1, and a subscript below that is an error. Changes declarations in place.
    """
    arrays = [symbol for symbol in all_symbols(program) if symbol.allocatable and symbol.rank]
    for symbol in (s for key in program.entries for s in program.procedures[key].args if s in arrays):
        symbol.foreign_bounds = symbol.intent != "out"
    for name in named:
        wanted = name.lower().replace("%", ".")
        if not (matches := [s for s in arrays if wanted in (s.name, f"{s.owner}.{s.name}")]):
            hint = "Give it as NAME, MODULE.NAME or TYPE%NAME."
            raise refuse(NOWHERE, f"--lower-bound {name}: the entries use no allocatable or pointer of this name", hint)
        for symbol in matches:
            symbol.shifted = True
    while more := {s for p in program.procedures.values() for s in _below_one(p)} if _any_unknown(arrays) else ():
        for symbol in more:
            symbol.shifted = True
    return program


def _any_unknown(arrays: list[n.Symbol]) -> bool:
    return any(symbol.foreign_bounds and not symbol.shifted for symbol in arrays)


def _below_one(procedure: n.Procedure) -> Iterator[n.Symbol]:
    for symbol, _, subscript in _subscripts(procedure.body):
        if _any_unknown([symbol]) and _is_low(subscript):
            yield symbol
    for loop in (stmt for stmt in statements(procedure.body) if isinstance(stmt, n.Do)):
        first = linear(loop.stop if (linear(loop.step).value or 1) < 0 else loop.start)
        walked = [(s, axis) for s, axis, subscript in _subscripts(loop.body) if subscript == linear(loop.var)]
        # Arrays that one counter walks through together are numbered alike.
        alike = first.terms and any(s.shifted or _starts_low(s.dims[axis]) for s, axis in walked)
        if alike or _is_low(first):
            yield from (symbol for symbol, _ in walked if _any_unknown([symbol]))


def _subscripts(body: n.Body) -> Iterator[tuple[n.Symbol, int, Linear]]:
    for index in find(body, n.Index):
        for axis, part in enumerate(index.subscripts):
            first = part.start if isinstance(part, n.Range) else part
            if first and not first.rank and (symbol := last_name(index)):
                yield symbol, axis, linear(first)


def _starts_low(dim: n.Dim) -> bool:
    return dim.lower is not None and _is_low(linear(dim.lower))


def _is_low(form: Linear) -> bool:
    """Such as 0 or `1 - nsnow`."""
    return all(factor < 0 for factor in form.terms.values()) and form.constant <= bool(form.terms)
