"""Large locals, which gfortran puts in static storage, where they keep their values between calls."""

from __future__ import annotations

import math

from fgpt.ir import constants
from fgpt.ir import nodes as n
from fgpt.verify.instrument.procedures import executable, is_pure
from fgpt.verify.instrument.workspace import Workspace

_STACK_BYTES = 65536  # gfortran's -fmax-stack-var-size


def save_large_locals(workspace: Workspace, program: n.Program) -> None:
    """Give them SAVE, without which the -finit flags would set them again at each call."""
    done = set()
    for procedure in program.procedures.values():
        found = workspace.unit(procedure)
        if not found or procedure.recursive or procedure.unit != "procedure" or is_pure(found[1]):
            continue
        copy, unit = found
        for symbol in procedure.locals:
            own = symbol.storage in (n.Storage.LOCAL, n.Storage.SAVED) and symbol is not procedure.result
            if own and not symbol.init and _bytes(symbol) > _STACK_BYTES and (unit, symbol.name) not in done:
                done.add((unit, symbol.name))
                first = [*executable(unit, program), unit.contains_statement or unit.end][0]
                copy.insert(first, [f"save {symbol.name}"])


def _bytes(symbol: n.Symbol) -> int:
    if symbol.allocatable or symbol.pointer:
        return 0
    bounds = [(constants.integer(dim.lower), constants.integer(dim.upper)) for dim in symbol.dims]
    count = math.prod(0 if low is None or high is None else max(high - low + 1, 0) for low, high in bounds)
    if derived := symbol.type.derived:
        return count * sum(map(_bytes, derived.fields))
    if symbol.type.base is n.Base.CHARACTER:
        return count * (constants.integer(symbol.type.length) or 0)
    return count * symbol.type.kind * (2 if symbol.type.base is n.Base.COMPLEX else 1)
