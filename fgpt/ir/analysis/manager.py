"""The one set of analyses of a program, which all passes and backends share."""

from functools import cached_property

from fgpt.ir import nodes as n
from fgpt.ir.analysis.dependence import Dependences
from fgpt.ir.analysis.effects import Effects
from fgpt.ir.analysis.flow import Flow
from fgpt.ir.analysis.liveness import Liveness
from fgpt.ir.analysis.lowered_ranges import Ranges


class Analyses:
    """Each is made when it is first asked for, and reuses what is known of procedures that have not changed."""

    def __init__(self, program: n.Program) -> None:
        self.program = program
        self.effects = Effects(program)
        self.flow = Flow(self.effects)

    @cached_property
    def dependences(self) -> Dependences:
        return Dependences(self.program, self.effects)

    def liveness(self, procedure: n.Procedure) -> Liveness:
        return self.dependences.liveness(procedure)

    def ranges(self, procedure: n.Procedure) -> Ranges:
        return self.effects.answer(procedure, Ranges, lambda: Ranges(self.effects, procedure))


def analyse(program: n.Program) -> Analyses:
    """The same ones as before, unless a declaration has changed since."""
    if program._known is None or program._known.effects.edition is not n.Declaration.edition:
        program._known = Analyses(program)
    return program._known  # type: ignore[no-any-return]
