"""The calls to be replayed, with the results expected: captured in a real run, or made by running a reference."""

from __future__ import annotations

import difflib
import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from fgpt.config import Config
from fgpt.ir import nodes as n
from fgpt.ir.errors import Position, Problem, Refusal, refuse
from fgpt.options import Options
from fgpt.verify import snapshot
from fgpt.verify.inputs import REALS, Inputs, unknown_inputs
from fgpt.verify.settings import Settings
from fgpt.verify.snapshot import Snapshot, Value, Values
from fgpt.verify.specs import Spec, read_specs
from fgpt.verify.variables import Variables

PRINTED_NUMBERS, PRINTED_TEXT = "printed-numbers", "printed-text"  # the outputs of a main program
_NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[EeDd][-+]?[0-9]+)?")


class Session(Protocol):
    def call(self, given: Snapshot) -> Snapshot: ...

    def printed(self) -> str: ...


Start = Callable[[], AbstractContextManager[Session]]


@dataclass(frozen=True)
class Call:
    """Only the names of files, so that memory does not grow with the number of calls."""

    entry: str
    label: str
    given: Path  # holds what the caller sets; the rest of the state is as earlier calls left it
    recorded: Path

    @property
    def captured(self) -> bool:
        return self.given == self.recorded


Case = Sequence[Call]  # calls made one after another on a fresh model


def make_call(session: Session, given: Snapshot, variables: Variables) -> Snapshot:
    result = session.call(given)
    if variables.program.procedures[given.entry].unit == "program":
        result.after |= _printed(session.printed())
    return result


def _printed(text: str) -> Values:
    numbers = [float(word.upper().replace("D", "E")) for word in _NUMBER.findall(text)]
    words = " ".join(_NUMBER.sub(" # ", text).split()).encode()
    return {PRINTED_NUMBERS: Value(np.array(numbers)), PRINTED_TEXT: Value(np.array(words))} if words else {}


def _label(path: Path) -> str:
    """Short, since it stands in tables. Ranks and runs that share a folder write copies of a call."""
    numbers = re.search(r"-0*([0-9]+)-([0-9]+)$", path.stem)
    return f"call {numbers[1]}" + f" copy {numbers[2]}" * (numbers[2] != "0") if numbers else path.name


def captured(folder: Path, variables: Variables, notes: list[str]) -> list[Case]:
    """Every damaged file is reported before anything is replayed."""
    cases: list[Case] = []
    problems: list[Problem] = []
    others: dict[str, None] = {}
    for path in snapshot.find(folder):
        try:
            entry = snapshot.read(path).entry
        except snapshot.Unfinished:
            notes.append(f"{path.name} is left out: the run ended before that call returned.")
        except Refusal as refusal:
            problems += refusal.problems
        else:
            if entry in variables.program.entries:
                cases.append([Call(entry, _label(path), path, path)])
            else:
                others[entry] = None
    if problems:
        raise Refusal(problems)
    if not cases:
        hint = f"They are of {', '.join(others)}: pass that as --entry." if others else "Run the model again."
        raise refuse(Position(str(folder)), f"no finished snapshot of {' or '.join(variables.program.entries)}", hint)
    if others:
        notes.append(f"Snapshots of {', '.join(others)} are left out: not an entry.")
    if without := [key for key in variables.program.entries if all(case[0].entry != key for case in cases)]:
        notes.append(f"No snapshot has a call of {', '.join(without)}.")
    return cases


@dataclass(frozen=True)
class Plan:
    """The calls to make, and what is known of their inputs."""

    variables: Variables
    calls: list[n.Procedure]
    specs: Mapping[str, Spec]
    settings: Settings

    def run(self, start: Start, scratch: Path, notes: list[str]) -> list[Case]:
        settings, cases = self.settings, list[Case]()
        folder = Path(tempfile.mkdtemp(dir=scratch))
        for sample in range(settings.samples):
            inputs = Inputs(self.variables, self.specs, self.calls, settings.size, (settings.seed, sample))
            case = []
            with start() as session:
                inputs.update(session.call(Snapshot(snapshot.STATE_ONLY)))
                for number in range(1, len(self.calls) + 1):
                    given = inputs.next()
                    recorded = make_call(session, given, self.variables)
                    recorded.before = inputs.state | recorded.before
                    inputs.update(recorded)
                    name = snapshot.file_name(given.entry, number, sample)
                    label = f"call {number}" + f" of sample {sample + 1}" * (settings.samples > 1)
                    case.append(Call(given.entry, label, folder / f"given-{name}", folder / name))
                    snapshot.write(given, case[-1].given)
                    snapshot.write(recorded, case[-1].recorded)
            cases.append(case)
        if inputs.random:
            notes.append(f"Random (seed {settings.seed}, reals in {REALS[0]}..{REALS[1]}): {', '.join(inputs.random)}.")
        return cases


def plan(variables: Variables, options: Options, config: Config, settings: Settings, notes: list[str]) -> Plan:
    specs = read_specs(config, settings.inputs, options.layout)
    entries = {name: entry for entry in variables.entries for name in (entry.name, entry.key)}
    stored = {**config.data, **config.table("verify")}.get("entry", options.entries)
    # The file was written for its own entries; with others on the command line, parts of it do not apply.
    own = {name.lower() for name in ([stored] if isinstance(stored, str) else stored)} <= entries.keys()
    problems = []
    for problem in unknown_inputs(specs, variables):
        if own and problem.pos.line:
            problems.append(problem)
        else:
            notes.append(f"{problem.pos}: {problem.message}. {problem.hint}")
    for name in dict.fromkeys(settings.call):
        if own and name.lower() not in entries:
            close = difflib.get_close_matches(name.lower(), entries, 1)
            hint = f"Did you mean '{close[0]}'?" if close else f"Add it with --entry {name}."
            problems.append(Problem(config.position("verify", "call"), f"'{name}' is called but is not an entry", hint))
    if problems:
        raise Refusal(problems)
    calls = [entries[name.lower()] for name in settings.call if name.lower() in entries]
    return Plan(variables, calls or variables.entries, specs, settings)
