"""Replaying calls on a translation, and judging what comes back."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from fgpt.ir import nodes as n
from fgpt.ir.intrinsics import libraries, mpi
from fgpt.replay import snapshot
from fgpt.replay.cases import PRINTED_NUMBERS, PRINTED_TEXT, Call, Case, Start, make_call
from fgpt.replay.comparison.compare import Measure, Tolerances, compare, same, stored_measure
from fgpt.replay.comparison.sensitivity import Sensitivity
from fgpt.replay.comparison.unset import Unset
from fgpt.replay.drivers.reference import describe
from fgpt.replay.reports.results import INCONCLUSIVE, Check, Row
from fgpt.replay.snapshot import Array, Snapshot, Value, Values, component, is_state, variable
from fgpt.replay.variables import Variables, arguments


@dataclass
class Replay:
    """All the calls on one target."""

    target: str
    variables: Variables
    tolerances: Tolerances
    sensitivity: Sensitivity | None = None
    unset: Unset = field(default_factory=Unset)
    checks: dict[str, Check] = field(default_factory=dict)  # by entry
    failure: Case = ()  # the calls up to the first one whose results differ, or that raises an error

    def run(self, start: Start, cases: Iterable[Case]) -> None:
        for case in cases:
            reported: set[str] = set()
            with start() as session:
                for at, call in enumerate(case):
                    entry = self.variables.program.procedures[call.entry]
                    check = self.checks.setdefault(entry.key, Check(self.target, entry.name))
                    check.calls += 1
                    given = snapshot.read(call.given)
                    try:
                        actual = make_call(session, given, self.variables)
                    except Exception as error:  # of any kind: generated code may have been edited
                        if len(check.errors) < 3:
                            check.errors.append(f"{call.label}: {describe(error)}")
                        self.failure = self.failure or case[: at + 1]
                        break
                    recorded = given if call.captured else snapshot.read(call.recorded)
                    measure = self.sensitivity.of(case, at, thorough=not self.failure) if self.sensitivity else None
                    rows = self.judge(entry, call, recorded, actual, check, reported, measure)
                    check.add(rows)
                    reported.update(row.name for row in rows if row.differing and is_state(row.name))
                    if not self.failure and any(row.differing for row in rows):
                        self.failure = case[: at + 1]

    def judge(
        self,
        entry: n.Procedure,
        call: Call,
        recorded: Snapshot,
        actual: Snapshot,
        check: Check,
        reported: Collection[str] = (),
        measure: Measure | None = None,
    ) -> list[Row]:
        """A module variable whose difference was `reported` counts again only against an entry that writes it."""
        dummies = arguments(entry)
        actual = replace(actual, after=snapshot.rebased(actual.after, recorded.after))
        outputs = {name for name, symbol in dummies.items() if symbol.intent == "out" or symbol is entry.result}
        inputs = {name for name, symbol in dummies.items() if symbol.intent == "in" or symbol.by_value}
        changed = {component(k) for k, v in recorded.after.items() if _differ(v, recorded.before.get(k, _UNKNOWN))}
        tainted = self.unset.tainted.get(call, {})
        left_out = dict(self.unset.untouched.get(call, {}))
        expected: Values = {}
        for name, value in recorded.after.items():
            if variable(name) in inputs or variable(name) in self.variables.static_locals:
                continue
            if name in actual.after or not self._may_lack(name, component(name) in changed):
                expected[name] = value
            elif component(name) in changed:
                check.note(f"{component(name)} changes, but is not compared: the translation has no such variable.")
            if (unset := self._left_unset(name, call, recorded, actual, variable(name) in outputs)).any():
                left_out[name] = left_out.get(name, False) | unset
        for name in sorted({component(name) for name in left_out} & (changed | outputs)):
            check.note(f"Elements of {name} that nothing sets are not compared.")
        actual = replace(actual, after=_with_real_handles(actual.after, expected)) if self._uses_mpi else actual
        left_out |= {name: left_out.get(name, False) | mask for name, mask in tainted.items()}
        check.doubt = check.doubt or self.unset.crashes.get(call, "")
        measure = measure or stored_measure(recorded.rounding)
        written, undefined = self.variables.written(entry), set(map(component, tainted))
        rows = _reallocated(expected, recorded.before, actual.after, self.tolerances)
        for row in compare(expected, actual.after, self.tolerances, call.label, measure, left_out):
            is_output = variable(row.name) in written or row.name in changed
            if is_output and row.name in undefined:
                doubt = f"{row.name} depends on storage that the Fortran never sets, in {call.label}."
                rows.append(replace(row, doubt=doubt))
            elif (
                (row.differing and row.name not in reported)
                or row.name in changed
                or (row.outcome != INCONCLUSIVE and (row.name in written or variable(row.name) in outputs))
            ):
                rows.append(row)
        if not call.captured and (extra := {PRINTED_NUMBERS, PRINTED_TEXT} & actual.after.keys() - expected.keys()):
            fault = "the translation prints, where the reference does not"
            rows += [Row(PRINTED_TEXT, differing=1, fault=fault)] * (not any(map(self.tolerances.skips, extra)))
        return rows

    @cached_property
    def _uses_mpi(self) -> bool:
        return "mpi" in libraries.used(self.variables.program)

    def _left_unset(self, name: str, call: Call, recorded: Snapshot, actual: Snapshot, is_output: bool) -> Array:
        """What nothing sets is whatever was in memory, and zero or NaN in a translation."""
        before, after, got = recorded.before.get(name), recorded.after[name], actual.after.get(name)
        if not (after and got) or after.type_name or after.data.shape != got.data.shape:
            return np.zeros((), bool)
        unused = not self.variables.used_fields.issuperset(component(name).split("%")[1:])
        if before and before.data.shape == after.data.shape:
            # An intent(out) argument is not passed to a translation, and nor is state that nobody gave.
            dropped = is_output if call.captured else unused and name not in actual.before
            unset = same(before.data, after.data) & dropped
        else:
            unset = np.full(after.data.shape, unused and call.captured and is_state(name))
        text = got.data.dtype.kind == "S"
        blank = np.strings.rstrip(got.data) == b"" if text else (got.data == 0) | (got.data != got.data)
        return np.asarray(unset & blank & ~same(after.data, got.data))

    def _may_lack(self, name: str, changed: bool) -> bool:
        """A translation drops what it does not use, and keeps storage that has several names under one of them."""
        fields = component(name).split("%")[1:]
        if not changed or self.variables.pointer_fields.intersection(fields):
            return bool(fields) or is_state(name)
        symbol = self.variables.state.get(variable(name))
        if symbol is None:
            return is_state(name)
        return symbol.pointer or symbol.storage is not n.Storage.MODULE or symbol in self.variables.equivalenced


def _with_real_handles(actual: Values, expected: Values) -> Values:
    """A communicator or group that the model makes has whatever number the library gives it."""
    found = dict(actual)
    for name, got in actual.items():
        if got and (real := expected.get(name)) and got.data.dtype == np.int32 and got.data.shape == real.data.shape:
            made = np.isin(got.data & ~0xFFF, (mpi.NEW_COMM, mpi.NEW_GROUP)) & (
                real.data != mpi.VALUES["mpi_comm_null"]
            )
            found[name] = replace(got, data=np.where(made, real.data, got.data))
    return found


_UNKNOWN = Value(np.array(None))


def _differ(a: Value | None, b: Value | None) -> bool:
    if a is None or b is None:
        return a is not b
    return a.data.shape != b.data.shape or a.data.dtype != b.data.dtype or not same(a.data, b.data).all()


def _reallocated(expected: Values, before: Values, actual: Values, tolerances: Tolerances) -> list[Row]:
    """That both sides allocate or free a variable counts as one value, since that is all that some entries do."""
    rows = []
    for name, value in expected.items():
        alike = name in actual and (actual[name] is None) == (value is None)
        if alike and name in before and (before[name] is None) != (value is None):
            rows += [Row(component(name), compared=1)] * (not tolerances.skips(component(name)))
    return rows
