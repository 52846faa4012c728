"""Keeps the sizes of arrays alive in the adjoint.

Tapenade does not count a declaration as a use. So it drops the computing of an argument that only gives a size, and the
adjoint then clears an array of any length.
"""

from dataclasses import replace

from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects, formals
from fgpt.ir.walk import symbols

_NOTE = " Never taken. It tells Tapenade that the sizes are needed."


def mention_sizes(program: n.Program, effects: Effects, differentiated: list[str]) -> n.Program:
    computed = _computed(program, effects, differentiated)

    def mentioned(procedure: n.Procedure) -> n.Procedure:
        bounds = symbols([symbol.dims for symbol in (*formals(procedure), *procedure.locals)])
        sizes = [s for s in bounds if s in computed and s.type.base is n.Base.INTEGER and not s.rank]
        if not sizes or procedure.key not in differentiated:
            return procedure
        tests = (n.Binary("<", n.Var(s), n.Literal(1 - 2 ** (8 * s.type.kind - 1), s.type)) for s in sizes)
        test = n.If(build.connect("or", tests), (n.Return(pos=procedure.pos),), pos=procedure.pos)
        return replace(procedure, body=(n.Comment(_NOTE, pos=procedure.pos), test, *procedure.body))

    return build.each_procedure(program, mentioned)


def _computed(program: n.Program, effects: Effects, differentiated: list[str]) -> set[n.Symbol]:
    """The variables whose values the differentiated code works out, and the dummies that it passes such values to."""
    procedures = [program.procedures[key] for key in reversed(effects.order) if key in differentiated]
    found = {symbol for procedure in procedures for symbol in effects.of(procedure.body).writes if symbol.is_state}
    for procedure in procedures:
        written = effects.of(procedure.body).writes
        for formal, actual in effects.arguments(procedure.body):
            used = [s for s in symbols(actual) if s.storage is not n.Storage.PARAMETER]
            if any(not isinstance(actual, n.Var) or s in written or s in found for s in used):
                found.add(formal)
    return found
