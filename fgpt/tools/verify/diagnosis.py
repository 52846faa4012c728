"""Why a translation's results differ, as far as that can be found out."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fgpt.frontend.source.tree import SourceTree
from fgpt.ir.errors import Refusal
from fgpt.replay import snapshot
from fgpt.replay.cases import Case, rerun
from fgpt.replay.comparison.compare import UNMEASURED, compare
from fgpt.replay.comparison.judge import Replay
from fgpt.replay.comparison.overruns import short_dummies
from fgpt.replay.drivers import gfortran
from fgpt.replay.drivers.reference import Executable, Fortran
from fgpt.replay.instrument.workspace import Workspace
from fgpt.replay.reports.results import Check
from fgpt.replay.snapshot import Snapshot, Value
from fgpt.tools.verify import divergence

_FLUSHED = (
    "The cause is subnormal numbers, which XLA flushes to zero: the Fortran's own {} changes when it is run that way."
    " Scale the values up or use a wider kind; the numpy target keeps them."
)


class Diagnosis:
    def __init__(self, fortran: Fortran, original: Fortran, executable: Callable[[], Executable]) -> None:
        self.fortran, self.original, self.executable = fortran, original, executable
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
            check.note(UNMEASURED)
            return
        try:
            explained = self._arithmetic(replay, check)
            for found_short in () if explained else short_dummies(self.original.variables):
                check.note(f"A dummy is declared too short, which may be the cause: {found_short}")
            if check.errors and not any(row.differing for row in check.rows.values()):
                return
            trace = divergence.traced(self.fortran, case)
            found = divergence.first_divergence(trace, seen(case), self.procedures, replay.tolerances)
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

    def _arithmetic(self, replay: Replay, check: Check) -> bool:
        """Whether chance, a clock or subnormal numbers move the variables that differ."""
        case, variables, executable = replay.failure, self.fortran.variables, self.executable()
        differing = {name for name, row in check.rows.items() if row.differing}
        usual = rerun(executable.session, case, variables)

        def moved(results: list[Snapshot]) -> str:
            if len(usual) < len(case) or len(results) < len(case):
                return "course" * (len(usual) == len(case) and bool(check.errors))
            rows = compare(usual[-1].after, results[-1].after, replace(replay.tolerances, skip=()))
            return ", ".join(row.name for row in rows if (row.differing or row.flushed) and row.name in differing)

        if names := moved(rerun(executable.session, case, variables)):
            check.note(f"The Fortran's own {names} changes from run to run, by random numbers or a clock.")
            return True
        flushing = executable.computing("flush").session
        if replay.target == "jax" and (names := moved(rerun(flushing, case, variables, _flushed))):
            check.note(_FLUSHED.format(names))
        return bool(names)

    def _pointers_to_variables(self) -> list[str]:
        state = self.original.variables.state
        targets = {symbol.type for symbol in state.values() if symbol.target}
        return [name for name, symbol in state.items() if symbol.pointer and symbol.type in targets]

    def _changed_since_capture(self, case: Case) -> list[str]:
        then = snapshot.read(case[-1].recorded).sources
        if not then:
            return []
        program = self.original.variables.program
        now = Workspace(SourceTree(self.original.options), program.files).digests(program)
        changed = [key for key, digest in now.items() if then.get(key) != digest]
        return sorted(changed, key=lambda key: key in program.modules)


def _flushed(given: Snapshot) -> Snapshot:
    def flush(value: Value | None) -> Value | None:
        if value is None or value.data.dtype.kind not in "fc":
            return value
        return replace(value, data=np.where(np.abs(value.data) < np.finfo(value.data.dtype).tiny, 0, value.data))

    return replace(given, before={name: flush(value) for name, value in given.before.items()})
