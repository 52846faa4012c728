"""Which of the reference's results come from storage that nothing set.

The reference runs with such storage zeroed. Here it runs again with other values there, and with bounds checks on.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fgpt.ir import nodes as n
from fgpt.ir import walk
from fgpt.ir.errors import Position
from fgpt.replay import snapshot
from fgpt.replay.cases import Call, Case, make_call, rerun
from fgpt.replay.comparison.compare import same
from fgpt.replay.comparison.overruns import CHECKS, overrun
from fgpt.replay.drivers.reference import AS_WRITTEN, Ended, Executable, Fortran, describe, heap_of
from fgpt.replay.snapshot import Array, Snapshot, Value, component, is_state, variable
from fgpt.replay.variables import arguments

_POISONED = (*AS_WRITTEN, "-finit-real=snan", "-finit-integer=3", "-finit-logical=true", "-finit-derived")
_BYTE = 0x40  # as a real this is 3 or 32, so that a sum with it is not taken for a copy of it
_HINT = "Set it in the Fortran or in [inputs]; or pass --zero-locals or --save-locals, if the model is built that way."


@dataclass
class Unset:
    """By call and by name, the elements that have no value to be compared with."""

    untouched: dict[Call, dict[str, Array]] = field(default_factory=dict)  # allocated, or of an unused component
    tainted: dict[Call, dict[str, Array]] = field(default_factory=dict)  # computed from what was never set
    crashes: dict[Call, str] = field(default_factory=dict)
    cause: str = ""
    overrun: str = ""

    def search(self, fortran: Fortran, zeroed: Executable, cases: Sequence[Case]) -> None:
        poisoned = fortran.build((*_POISONED, CHECKS)).under(heap_of(_BYTE))
        checked = True
        for case in cases:
            results, ended = _run(poisoned, fortran, case)
            if ended and checked and (found := overrun(ended, fortran.variables)):
                self.overrun, checked = found, False
                poisoned = fortran.build(_POISONED).under(heap_of(_BYTE))
                results, ended = _run(poisoned, fortran, case)
            expected = _usual(zeroed, fortran, case)
            if ended and len(results) < len(expected) and not fortran.options.zero_locals:
                crash = f"With other values than zero in unset storage, {describe(ended)}\n  {_HINT}"
                self.crashes[case[len(results)]] = crash
            self._sort(fortran, zeroed, case, expected, results)
            if not self.cause and any(call in self.tainted for call in case):
                self.cause = self._cause(fortran, case)

    def _sort(
        self, fortran: Fortran, zeroed: Executable, case: Case, expected: list[Snapshot], results: list[Snapshot]
    ) -> None:
        changes = [dict(_changes(one, other)) for one, other in zip(expected, results, strict=False)]
        if not any(changes):
            return
        variables = fortran.variables
        again = rerun(zeroed.session, case, variables)  # random numbers and clocks change by themselves
        for call, changed, usual, repeated, result in zip(case, changes, expected, again, results, strict=False):
            unsteady = dict(_changes(usual, repeated))
            dummies = arguments(variables.program.procedures[call.entry])
            for name, mask in changed.items():
                if name in unsteady:
                    continue
                own, untouched = dummies.get(name), np.zeros_like(mask)
                if not variables.used_fields.issuperset(component(name).split("%")[1:]):
                    untouched = mask
                elif own is None or own.allocatable or own.pointer:
                    untouched = mask & _is_filled(result.after.get(name), mask)
                if untouched.any():
                    self.untouched.setdefault(call, {})[name] = untouched
                if (mask & ~untouched).any() and not fortran.options.zero_locals:
                    self.tainted.setdefault(call, {})[name] = mask & ~untouched

    def _cause(self, fortran: Fortran, case: Case) -> str:
        """Arithmetic on a signalling NaN traps, which gives the line."""
        _, ended = _run(fortran.build((*_POISONED, "-ffpe-trap=invalid")), fortran, case)
        if ended and (names := _locals_at(ended.problems[0].pos, fortran)):
            pos = ended.problems[0].pos
            return f"{pos} reads {' or '.join(names)} before anything sets it. {_HINT}"
        return f"A local, or an array just allocated, is read before anything sets it. {_HINT}"


def _usual(zeroed: Executable, fortran: Fortran, case: Case) -> list[Snapshot]:
    if case[0].captured:
        return rerun(zeroed.session, case, fortran.variables)
    return [snapshot.read(call.recorded) for call in case]


def _run(executable: Executable, fortran: Fortran, case: Case) -> tuple[list[Snapshot], Ended | None]:
    """The flags reach saved variables too, which do start as zeros. So each is given its first value."""
    state, results = fortran.variables.state, list[Snapshot]()
    waiting = {name for name, symbol in state.items() if _starts_as_zeros(symbol)}
    try:
        with executable.for_changed(snapshot.read(call.recorded) for call in case).session() as session:
            for call in case:
                given, before = snapshot.read(call.given), snapshot.read(call.recorded).before
                first = {name: value for name, value in before.items() if is_state(name) and variable(name) in waiting}
                waiting -= set(map(variable, first))
                results.append(make_call(session, replace(given, before=first | given.before), fortran.variables))
    except Ended as ended:
        return results, ended
    return results, None


def _starts_as_zeros(symbol: n.Symbol) -> bool:
    plain = not (symbol.type.derived or symbol.pointer or symbol.allocatable)
    return symbol.storage is n.Storage.SAVED or (symbol.storage is n.Storage.MODULE and plain)


def _changes(one: Snapshot, other: Snapshot) -> Iterator[tuple[str, Array]]:
    for name, value in one.after.items():
        if value and not value.type_name:
            second = other.after.get(name)
            alike = second and second.data.shape == value.data.shape
            mask = np.asarray(~same(value.data, second.data)) if second and alike else np.ones(value.data.shape, bool)
            if mask.any():
                yield name, mask


def _is_filled(value: Value | None, like: Array) -> Array:
    """The elements that are still as they were allocated."""
    if value is None or value.data.shape != like.shape:
        return np.zeros_like(like)
    if value.data.dtype.kind == "b":
        return value.data
    filled: Array = value.data == np.frombuffer(bytes([_BYTE]) * value.data.itemsize, value.data.dtype)[0]
    return filled


def _locals_at(pos: Position, fortran: Fortran) -> list[str]:
    """The real locals that the statement on a line reads; or else its dummies, for which a caller passed one."""
    for procedure in fortran.variables.procedures:
        if procedure.pos.file == pos.file and procedure.pos.line <= pos.line <= procedure.end.line:
            earlier = [s for s in walk.statements(procedure.body) if s.pos.line <= pos.line]
            if stmt := max(reversed(earlier), key=lambda s: s.pos.line, default=None):
                read = [access.symbol for access in fortran.variables.effects.accesses(stmt) if not access.write]
                reals = [s for s in dict.fromkeys(read) if s.type.base not in (n.Base.INTEGER, n.Base.LOGICAL)]
                return [s.name for s in [s for s in reals if s.storage is n.Storage.LOCAL] or reals]
    return []
