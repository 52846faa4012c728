"""The calls to be replayed, with the results expected: captured in a real run, or made by running a reference."""

import difflib
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

import numpy as np

from fgpt.config import Config
from fgpt.ir import nodes as n
from fgpt.ir.errors import Position, Problem, Refusal, refuse
from fgpt.options import Options
from fgpt.replay import snapshot
from fgpt.replay.inputs.physical import physical_range
from fgpt.replay.inputs.specs import Spec, read_specs
from fgpt.replay.inputs.values import REALS, Inputs, unknown_inputs
from fgpt.replay.settings import Settings
from fgpt.replay.snapshot import Snapshot, Value, Values
from fgpt.replay.variables import Variables

PRINTED_NUMBERS, PRINTED_TEXT = "printed-numbers", "printed-text"  # the outputs of an entry that has no others
_CALLS = 3  # of an entry with state, unless the calls are listed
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
    if not variables.has_outputs(variables.program.procedures[given.entry]):
        result.after |= _printed(session.printed())
    return result


def rerun(
    start: Start, case: Case, variables: Variables, change: Callable[[Snapshot], Snapshot] | None = None
) -> list[Snapshot]:
    """The results of a case's calls, perhaps on changed inputs, up to the first that does not return."""
    results = []
    with start() as session, suppress(Exception):  # of any kind: the reference may be the user's NumPy
        for call in case:
            given = snapshot.read(call.given)
            results.append(make_call(session, change(given) if change else given, variables))
    return results


def _printed(text: str) -> Values:
    numbers = [float(word.upper().replace("D", "E")) for word in _NUMBER.findall(text)]
    words = " ".join(_NUMBER.sub(" # ", text).split()).encode()
    return {PRINTED_NUMBERS: Value(np.array(numbers)), PRINTED_TEXT: Value(np.array(words))} if words else {}


def _label(path: Path, folder: Path) -> str:
    """Short, since it stands in tables. Ranks and runs that share a folder write copies of a call."""
    numbers = re.search(r"-0*([0-9]+)-([0-9]+)$", path.stem)
    label = f"call {numbers[1]}" + f" copy {numbers[2]}" * (numbers[2] != "0") if numbers else path.name
    return label if folder in (path, path.parent) else f"{label} of {path.parent.relative_to(folder)}"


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
                cases.append([Call(entry, _label(path, folder), path, path)])
            else:
                others[entry] = None
    if problems:
        raise Refusal(problems)
    if not cases:
        hint = f"They are of {', '.join(others)}: pass that as --entry." if others else "Run the model again."
        raise refuse(Position(str(folder)), f"no finished snapshot of {' or '.join(variables.program.entries)}", hint)
    if others:
        notes.append(f"Snapshots of {', '.join(others)} are left out: not an entry.")
    return cases


@dataclass(frozen=True)
class Plan:
    """The calls to make, and what is known of their inputs."""

    variables: Variables
    calls: list[tuple[n.Procedure, int]]  # the number is above 0 for a repeat that fgpt added
    specs: Mapping[str, Spec]
    settings: Settings
    physical: bool = False  # random temperatures, pressures and humidities are those of the atmosphere

    @property
    def may_be_physical(self) -> bool:
        unknown = (
            symbol
            for entry, _ in self.calls
            for symbol in entry.args
            if symbol.intent != "out" and self.specs.keys().isdisjoint({symbol.name, f"{entry.name}.{symbol.name}"})
        )
        return any(map(physical_range, unknown))

    def run(self, start: Start, scratch: Path, notes: list[str]) -> list[Case]:
        """An entry that cannot be repeated, such as one that allocates, is called once."""
        repeated: list[n.Procedure] = []
        try:
            return self._run(start, scratch, notes, repeated)
        except Exception as error:  # of any kind: the reference may be the user's NumPy
            if not repeated:
                raise
            why = "gives NaN or Inf" if isinstance(error, FloatingPointError) else "stops"
        once = repeated[-1]
        notes.append(f"{once.name} is called only once: the reference {why} if it is repeated. --call sets the calls.")
        calls = [(entry, again) for entry, again in self.calls if entry is not once or not again]
        return replace(self, calls=calls).run(start, scratch, notes)

    def _run(self, start: Start, scratch: Path, notes: list[str], repeated: list[n.Procedure]) -> list[Case]:
        settings, cases = self.settings, list[Case]()
        folder = Path(tempfile.mkdtemp(dir=scratch))
        entries = [entry for entry, _ in self.calls]
        for sample in range(settings.samples):
            inputs = Inputs(self.variables, self.specs, entries, settings.size, (settings.seed, sample), self.physical)
            case, at_first = [], dict[n.Procedure, set[str]]()
            with start() as session:
                inputs.update(session.call(Snapshot(snapshot.STATE_ONLY)))
                for number, (entry, again) in enumerate(self.calls, 1):
                    repeated += [entry] * bool(again)
                    given = inputs.next(again)
                    recorded = make_call(session, given, self.variables)
                    if _mostly_nan(recorded) - at_first.setdefault(entry, _mostly_nan(recorded)) and again:
                        raise FloatingPointError
                    recorded.before = inputs.state | recorded.before
                    inputs.update(recorded)
                    name = snapshot.file_name(given.entry, number, sample)
                    label = f"call {number}" + f" of sample {sample + 1}" * (settings.samples > 1)
                    case.append(Call(given.entry, label, folder / f"given-{name}", folder / name))
                    snapshot.write(given, case[-1].given)
                    snapshot.write(recorded, case[-1].recorded)
            cases.append(case)
        if inputs.random:
            names = (name + f" in {ends[0]:g}..{ends[1]:g}" * (ends != REALS) for name, ends in inputs.random.items())
            notes.append(f"Random (seed {settings.seed}, reals in {REALS[0]}..{REALS[1]}): {', '.join(names)}.")
        return cases


def is_finite(cases: Sequence[Case]) -> bool:
    """Whether most of each result is."""
    return not any(_mostly_nan(snapshot.read(call.recorded)) for case in cases for call in case)


def _mostly_nan(call: Snapshot) -> set[str]:
    reals = {name: value.data for name, value in call.after.items() if value and value.data.dtype.kind in "fc"}
    return {name for name, data in reals.items() if 2 * np.isfinite(data).sum() < data.size}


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
    calls = [(entry, 0) for entry in listed(variables, settings)] or list(_default_calls(variables))
    return Plan(variables, calls, specs, settings)


def listed(variables: Variables, settings: Settings) -> list[n.Procedure]:
    """The entries that --call names."""
    entries = {name: entry for entry in variables.entries for name in (entry.name, entry.key)}
    return [entries[name.lower()] for name in settings.call if name.lower() in entries]


def _default_calls(variables: Variables) -> Iterator[tuple[n.Procedure, int]]:
    """Each entry once; and again where it reads state that it, or a later entry, leaves."""
    entries = variables.entries
    reads = {entry: set(filter(snapshot.is_state, variables.read(entry))) for entry in entries}
    for entry in entries:
        yield from ((entry, again) for again in range(_CALLS if reads[entry] & variables.written(entry) else 1))
    for at, entry in enumerate(entries):
        freed = any(variables.effects.procedure(later).reshapes for later in entries[at:])
        if not freed and any(reads[entry] & variables.written(later) for later in entries[at + 1 :]):
            yield entry, _CALLS
