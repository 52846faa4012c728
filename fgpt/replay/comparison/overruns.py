"""Subscripts beyond an array's declared bounds, which gfortran forgives, and the declarations behind them."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence

from fgpt.ir import build, constants, walk
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import dummy_extents, pairs
from fgpt.ir.printer.statements import StatementPrinter
from fgpt.replay.drivers.reference import Ended
from fgpt.replay.variables import Variables

CHECKS = "-fcheck=bounds,pointer"
_ERROR = re.compile(r"Fortran runtime error: (.*)")
_ARRAY = re.compile(r"of array '(\w+)'")


def overrun(ended: Ended, variables: Variables) -> str:
    """What a run with `CHECKS` stopped on, if it was one of them."""
    problem = ended.problems[0]
    if not (error := _ERROR.search(problem.message)):
        return ""
    text, array = f"{problem.pos}: {error[1].strip().rstrip('.')}.", _ARRAY.search(error[1])
    for procedure in variables.procedures:
        inside = procedure.pos.file == problem.pos.file and procedure.pos.line <= problem.pos.line <= procedure.end.line
        for symbol in procedure.args if inside and array else ():
            if array and symbol.name == array[1] and _is_explicit(symbol):
                return f"{text} It is a dummy, declared as {_declaration(symbol)} at {symbol.pos}."
    return text


def short_dummies(variables: Variables) -> Iterator[str]:
    """Each dummy that is passed on to a longer one. No run-time check sees that."""
    for procedure in variables.procedures:
        found: dict[n.Symbol, str] = {}
        for call, callee in variables.effects.called(procedure.body):
            for formal, actual in pairs(call, callee):
                whole = actual.base if isinstance(actual, n.Index) and not actual.rank else actual
                own = whole.symbol if isinstance(whole, n.Var) else None
                if own and own in procedure.args and own not in found and _is_explicit(own) and _is_explicit(formal):
                    declared = [build.extent(whole, axis) for axis in range(own.rank)]
                    if _is_shorter(declared, dummy_extents(formal, call, callee)):
                        found[own] = (
                            f"{own.pos} declares the dummy {_declaration(own)}, but {procedure.name} passes it to"
                            f" {callee.name}, which takes it as {_declaration(formal)} at {formal.pos}."
                        )
        yield from found.values()


def _is_explicit(symbol: n.Symbol) -> bool:
    return bool(symbol.dims) and all(dim.upper for dim in symbol.dims)


def _declaration(symbol: n.Symbol) -> str:
    return symbol.name + StatementPrinter().shape(symbol.dims)


def _is_shorter(declared: Sequence[n.Expr | None], used: Sequence[n.Expr | None]) -> bool:
    """With every size in the upper bounds large and alike. A constant extent above 2 may well be enough."""
    if any(s.storage is not n.Storage.PARAMETER for s in walk.symbols(declared).keys() - walk.symbols(used).keys()):
        return False  # nothing says how `nlevp1` stands to `nlev + 1`
    lower = {s for node in walk.find([*declared, *used], n.Binary) if node.op == "-" for s in walk.symbols(node.right)}
    sizes = [s for s in walk.symbols([*declared, *used]) if not s.rank and s.storage is not n.Storage.PARAMETER]
    values = {s: build.integer(1 if s in lower else 1000, s.type) for s in sizes if s.type.base is n.Base.INTEGER}
    have, need = _size(declared, values), _size(used, values)
    fixed = _size(declared, {}) or 0
    return have is not None and need is not None and have < need and (fixed <= 2 or _size(used, {}) is not None)


def _size(extents: Sequence[n.Expr | None], values: Mapping[n.Symbol, n.Expr]) -> int | None:
    known = [constants.integer(walk.substitute(extent, values)) if extent else None for extent in extents]
    return None if None in known else math.prod(extent or 0 for extent in known)
