"""Why a translation's results differ, as far as that can be found out."""

from __future__ import annotations

from collections.abc import Callable

from fgpt.frontend.source.tree import SourceTree
from fgpt.ir.errors import Refusal
from fgpt.verify import divergence, gfortran, snapshot
from fgpt.verify.cases import Case
from fgpt.verify.digests import digests
from fgpt.verify.instrument.workspace import Workspace
from fgpt.verify.reference import EXACT, Ended, Fortran
from fgpt.verify.replay import Replay, describe

CHECKED = (*EXACT, "-fcheck=bounds,pointer")


class Diagnosis:
    def __init__(self, fortran: Fortran, original: Fortran) -> None:
        self.fortran, self.original = fortran, original
        # An isolated reference lies in a temporary folder, so the lines to name are those of the sources.
        self.procedures = fortran.variables.program.procedures | original.variables.program.procedures

    def explain(self, replay: Replay, seen: Callable[[Case], divergence.Seen]) -> None:
        """`seen` makes the calls on the translation, and returns what its procedures produced in the last."""
        case = replay.failure
        check = replay.checks[case[-1].entry]
        if changed := self._changed_since_capture(case):
            check.diverges = changed[0]
            check.note(f"The Fortran has changed since these snapshots were captured, in: {', '.join(changed)}.")
        if case[-1].captured and (pointers := self._pointers_to_variables()):
            check.note(f"A snapshot has the values of {', '.join(pointers)}, but not which variable a pointer names.")
        if not gfortran.available():
            check.note("With gfortran installed, fgpt would look for the first procedure that diverges.")
            return
        try:
            trace = divergence.traced(self.fortran, case)
            found = divergence.first_divergence(trace, seen(case), self.procedures, replay.tolerances)
            fault = self._fault(case)
        except Refusal as refusal:
            check.note(f"The search for the first procedure that diverges failed: {refusal.problems[0].message}")
            return
        if found:
            check.diverges = found[0]
            check.note(f"First to diverge, in {case[-1].label}: {found[1]}.")
        elif not changed:
            entry = self.procedures[case[-1].entry]
            check.diverges = entry.key
            check.note(
                f"First to diverge, in {case[-1].label}: {entry.name} itself ({entry.pos}); no callee was seen to."
            )
        if fault:
            check.note(f"The original has a fault here, which may be the cause. With run-time checks on, {fault}")

    def _pointers_to_variables(self) -> list[str]:
        state = self.original.variables.state
        targets = {symbol.type for symbol in state.values() if symbol.target}
        return [name for name, symbol in state.items() if symbol.pointer and symbol.type in targets]

    def _changed_since_capture(self, case: Case) -> list[str]:
        then = snapshot.read(case[-1].recorded).sources
        if not then:
            return []
        program = self.original.variables.program
        now = digests(Workspace(SourceTree(self.original.options), program.files), program)
        changed = [key for key, digest in now.items() if then.get(key) != digest]
        return sorted(changed, key=lambda key: key in program.modules)

    def _fault(self, case: Case) -> str:
        try:
            with self.fortran.build(CHECKED).session() as session:
                for call in case:
                    session.call(snapshot.read(call.given))
        except Ended as ended:
            return describe(ended)
        return ""
