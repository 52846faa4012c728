"""Tapenade's tangent or adjoint of a program, behind the replay driver."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from fgpt.backends.fortran.tapenade.heads import Head
from fgpt.backends.fortran.tapenade.pipeline import Prepared
from fgpt.frontend.fortran.load import load
from fgpt.ir import nodes as n
from fgpt.options import Options
from fgpt.replay import snapshot
from fgpt.replay.cases import Case
from fgpt.replay.derivatives import Arrays
from fgpt.replay.drivers.reference import EXACT, Executable, Fortran
from fgpt.replay.snapshot import Snapshot, Value, Values, is_state, variable
from fgpt.replay.variables import BLANK_COMMON, Variables, name_of
from fgpt.tools.verify.tapenade.tool import SUPPORT

T = TypeVar("T")

# Tapenade's run-time support. It is linked in, and only fgpt's reading of the derivative leaves it out.
_RUN_TIME = re.compile(
    r"CALL ((?:PUSH|POP)(?:REAL|INTEGER|COMPLEX|BOOLEAN|CHARACTER|CONTROL)\w*|AD(?:STACK|BINOMIAL)_\w+)"
)
_NEXT = "integer function adbinomial_next(action, step)\ninteger action, step\nadbinomial_next = 0\nend\n"
# A derivative that Tapenade forgets to set must not pass for zero.
_FLAGS = (*(flag for flag in EXACT if not flag.startswith("-finit")), "-finit-real=nan", "-finit-integer=0")


def label(symbol: n.Symbol, entry: n.Procedure) -> str:
    """What the snapshots of the original call it."""
    return entry.name if symbol is entry.result else name_of(symbol)


@dataclass(frozen=True)
class Derivative:
    ready: Prepared
    suffix: str  # "_d" or "_b"
    variables: Variables
    executable: Executable

    @staticmethod
    def build(ready: Prepared, folder: Path, mode: str, like: Fortran) -> Derivative:
        suffix = "_d" if mode == "tangent" else "_b"
        source, extra = folder / mode / "derivative.f90", folder / "next.f90"
        extra.write_text(_NEXT)
        entries = (*ready.program.entries, *(head.key + suffix for head in ready.heads))
        support = {name.lower() for name in _RUN_TIME.findall(source.read_text("latin-1"))}
        program = load(Options((source, extra), entries, ignore=tuple(sorted(support))))
        variables = Variables(replace(program, files=(str(source),)))
        flags = (*like.flags, *(str(folder / name) for name in SUPPORT))
        options = Options((source,), entries)
        fortran = Fortran(f"Tapenade's {mode}", options, variables, like.scratch, like.timeout, flags)
        return Derivative(ready, suffix, variables, fortran.build(_FLAGS))

    def call(self, head: Head, case: Case, seeds: Arrays) -> Arrays:
        """The derivatives after the last call of the case, from `seeds` and zeros. All go by the original's names."""
        entry, last = self.ready.program.procedures[head.key], snapshot.read(case[-1].recorded)
        with self.executable.session() as session:
            for call in case[:-1]:
                session.call(snapshot.read(call.given))
            given = {name: value for name, value in snapshot.read(case[-1].given).before.items() if is_state(name)}
            state = session.call(Snapshot(snapshot.STATE_ONLY, given)).after
            own = self._arguments(entry)
            values = _renamed({**last.after, **last.before}, {name: primal for name, (primal, _) in own.items()})
            shadows = {name: shadow for name, (_, shadow) in own.items() if shadow}
            zeros = _renamed(_zeros({**last.after, **last.before}), shadows) | _renamed(_zeros(state), self._shadows())
            moved = self._moved(head, entry)
            shadows |= {old: self._shadows()[new] for old, new in moved.items() if new in self._shadows()}
            for name, data in _renamed(seeds, shadows).items():
                zeros[name] = replace(zeros[name] or Value(data), data=data)
            after = session.call(Snapshot(head.key + self.suffix, values | zeros)).after
        found = _renamed(after, {shadow: name for name, shadow in shadows.items()})
        return {name: value.data for name, value in found.items() if value}

    def _arguments(self, entry: n.Procedure) -> dict[str, tuple[str, str]]:
        """What the derivative calls each argument, and its shadow if it has one. A shadow follows its variable."""
        derived = self.variables.program.procedures[entry.key + self.suffix]
        names, printed = [dummy.name for dummy in derived.args], self.ready.sources.names[entry.key]
        found = {}
        if entry.result:
            found[entry.name] = (names.pop(), derived.name) if derived.result else ("", names.pop())
        primal = [printed[dummy] for dummy in entry.args]
        following = dict(zip(names, [*names[1:], ""], strict=False))
        for dummy, name in zip(entry.args, primal, strict=True):
            found[dummy.name] = name, "" if following[name] in primal else following[name]
        return found

    def _shadows(self) -> dict[str, str]:
        """Of the state, by the names that the derivative has for both."""
        own = {self._state_name(entity) for entity in self.ready.sources.places if isinstance(entity, n.Symbol)}
        shadow = re.compile(rf"(\w+?)(?:{self.suffix})?\.(\w+){self.suffix}[0-9]*")
        matches = (match for name in self.variables.state if name not in own and (match := shadow.fullmatch(name)))
        return {f"{match[1]}.{match[2]}": match[0] for match in matches}

    def _moved(self, head: Head, entry: n.Procedure) -> dict[str, str]:
        return {label(symbol, entry): self._state_name(symbol) for symbol in (*head.wrt, *head.of) if symbol.is_state}

    def _state_name(self, symbol: n.Symbol) -> str:
        module, name = self.ready.sources.places[symbol]
        return f"{symbol.owner or BLANK_COMMON if symbol.storage is n.Storage.COMMON else module}.{name}"


def _renamed(values: Mapping[str, T], names: Mapping[str, str]) -> dict[str, T]:
    """Those within the variables that have a new name."""
    return {names[top] + name[len(top) :]: value for name, value in values.items() if names.get(top := variable(name))}


def _zeros(values: Values) -> Values:
    return {
        name: replace(value, data=np.zeros_like(value.data)) if value and value.data.dtype.kind in "fc" else value
        for name, value in values.items()
    }
