"""Replaying calls on a translation, and judging what comes back."""

from __future__ import annotations

import traceback
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from fgpt.ir import nodes as n
from fgpt.verify import snapshot
from fgpt.verify.cases import Call, Case, Start, make_call
from fgpt.verify.compare import Tolerances, compare, same
from fgpt.verify.reference import Ended
from fgpt.verify.results import INCONCLUSIVE, Check, Row
from fgpt.verify.snapshot import Snapshot, Value, Values, component, is_state, variable
from fgpt.verify.variables import Variables, arguments


@dataclass
class Replay:
    """All the calls on one target."""

    target: str
    variables: Variables
    tolerances: Tolerances
    checks: dict[str, Check] = field(default_factory=dict)  # by entry
    failure: Case = ()  # the calls up to the first one whose results differ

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
                        break
                    recorded = given if call.captured else snapshot.read(call.recorded)
                    rows = self.judge(entry, call, recorded, actual, check, reported)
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
    ) -> list[Row]:
        """A module variable whose difference was `reported` counts again only against an entry that writes it."""
        dummies = arguments(entry)
        actual = replace(actual, after=snapshot.rebased(actual.after, recorded.after))
        outputs = {name for name, symbol in dummies.items() if symbol.intent == "out" or symbol is entry.result}
        inputs = {name for name, symbol in dummies.items() if symbol.intent == "in" or symbol.by_value}
        changed = {component(k) for k, v in recorded.after.items() if _differ(v, recorded.before.get(k, _UNKNOWN))}
        expected: Values = {}
        for name, value in recorded.after.items():
            if variable(name) in inputs:
                continue
            if name in actual.lost:
                check.note(f"{name} is not compared: JAX cannot return a string that depends on the data.")
                continue
            if name in actual.after or not self._may_lack(name, component(name) in changed):
                expected[name] = value
            elif component(name) in changed:
                check.note(f"{component(name)} changes, but is not compared: the translation has no such variable.")
            if call.captured and variable(name) in outputs and name in recorded.before:
                _excuse_unset(name, recorded, actual.after, check)
        written = self.variables.written(entry)
        return [
            row
            for row in compare(expected, actual.after, self.tolerances, call.label)
            if (row.differing and row.name not in reported)
            or row.name in changed
            or (row.outcome != INCONCLUSIVE and (row.name in written or variable(row.name) in outputs))
        ]

    def _may_lack(self, name: str, changed: bool) -> bool:
        """A translation drops what it does not use, and keeps storage that has several names under one of them."""
        fields = component(name).split("%")[1:]
        if not changed or self.variables.pointer_fields.intersection(fields):
            return bool(fields) or is_state(name)
        symbol = self.variables.state.get(variable(name))
        if symbol is None:
            return is_state(name)
        return symbol.pointer or symbol.storage is not n.Storage.MODULE or symbol in self.variables.equivalenced


_UNKNOWN = Value(np.array(None))


def _differ(a: Value | None, b: Value | None) -> bool:
    if a is None or b is None:
        return a is not b
    return a.data.shape != b.data.shape or a.data.dtype != b.data.dtype or not same(a.data, b.data).all()


def _excuse_unset(name: str, recorded: Snapshot, actual: Values, check: Check) -> None:
    """What a call leaves unset in an intent(out) argument is whatever was in memory, and zero in a translation."""
    before, after, got = recorded.before[name], recorded.after[name], actual.get(name)
    if before and after and got and before.data.shape == after.data.shape == got.data.shape and not after.type_name:
        zero = np.strings.rstrip(got.data) == b"" if got.data.dtype.kind == "S" else got.data == 0
        unset = same(before.data, after.data) & zero & ~same(after.data, got.data)
        if unset.any():
            actual[name] = replace(got, data=np.where(unset, after.data, got.data))
            check.note(f"Elements of {component(name)} that the call left as it found them are not compared.")


def describe(error: Exception) -> str:
    if isinstance(error, Ended):
        return str(replace(error.problems[0], hint="")).removeprefix("fgpt: error: ")
    frames = [f for f in traceback.extract_tb(error.__traceback__) if Path(f.filename).parent.name.startswith("_fgpt_")]
    place = f" ({Path(frames[-1].filename).name}:{frames[-1].lineno})" if frames else ""
    text = f"{type(error).__name__}: {str(error).strip()}"
    if "calling callback: Traceback" in text:  # JAX puts its whole stack before what the generated code raised
        text = text.splitlines()[-1]
    return " ".join([text[:600] + place, *getattr(error, "__notes__", ())[:1]])
