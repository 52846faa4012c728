"""`fgpt verify --gradients`: JAX's derivatives against differences of the Fortran, each other, and at zero states."""

import io
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, redirect_stdout
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fgpt.ir import nodes as n
from fgpt.ir.errors import NOWHERE, Problem, Refusal
from fgpt.options import Options
from fgpt.replay import snapshot
from fgpt.replay.cases import Case
from fgpt.replay.comparison.compare import Tolerances, row
from fgpt.replay.derivatives import Arrays, Function, differentiable, is_named, reals, with_arrays
from fgpt.replay.drivers.loading import Package
from fgpt.replay.drivers.reference import EXACT, Ended, Executable, Fortran, Session, describe
from fgpt.replay.reports.results import Check
from fgpt.replay.snapshot import Array, Snapshot, Value, component, is_state, variable
from fgpt.replay.variables import name_of
from fgpt.tools.verify import differences, step_functions

TARGET = "jax gradients"
_TRAPPING = (*EXACT, "-ffpe-trap=invalid,zero,overflow")
_FOUND_NAN = re.compile(r"\S+:[0-9]+: NaN or Inf in .*")
_ITERATION_HINT = "If an iteration that stops early yields it, pass --implicit. `fgpt inspect` lists the candidates."

Reference = Callable[[Snapshot], Snapshot | None]  # makes a call on changed inputs; None if that fails
Runners = Callable[[Case], Sequence[Reference]]  # two, of which the second also fails on NaN or Inf


@dataclass
class Gradients:
    package: Package
    debugging: Callable[[], AbstractContextManager[Package]]  # the same, translated with --debug-nans
    fortran: Fortran
    options: Options
    seed: int

    def check(self, cases: Sequence[Case], samples: int, runners: Runners | None = None) -> list[Check]:
        """The last call of each entry, in the first `samples` cases that have one."""
        variables = self.fortran.variables
        builds = () if runners else (self.fortran.build(EXACT), self.fortran.build(_TRAPPING))
        checks, names = [], set[str]()
        for entry in variables.entries:
            check = Check(TARGET, entry.name, derivatives=True)
            for case in last_calls(cases, entry.key)[:samples]:
                with ExitStack() as stack, redirect_stdout(io.StringIO()):
                    references = runners(case) if runners else [Runner(build, case, stack) for build in builds]
                    point = Point(self, case, check, *references)
                    names |= {*point.inputs, *point.outputs}
                    point.check_all()
            checks += [check] * bool(check.calls)
        hint = "Name a real argument, `argument%component` or `module.variable` that an entry uses."
        asked = (*self.options.wrt, *self.options.of)
        if unknown := [pattern for pattern in asked if not any(is_named(name, pattern) for name in names)]:
            raise Refusal(Problem(NOWHERE, f"there is no derivative of or by '{name}'", hint) for name in unknown)
        return checks or [Check(TARGET, "none", notes=["No entry has both a real input and a real output."])]


def last_calls(cases: Sequence[Case], key: str) -> list[Case]:
    """Each case up to its last call of the entry."""
    ends = ((case, [at for at, call in enumerate(case) if call.entry == key]) for case in cases)
    return [case[: found[-1] + 1] for case, found in ends if found]


class Runner:
    """Calls the Fortran on changed inputs. These may make it stop or hang, and then it is started again."""

    def __init__(self, executable: Executable, case: Case, stack: ExitStack) -> None:
        self.executable = executable.for_changed(snapshot.read(call.recorded) for call in case)
        self.case, self.stack = case, stack.enter_context(ExitStack())
        self.session: Session | None = None

    def __call__(self, given: Snapshot) -> Snapshot | None:
        try:
            if self.session is None:
                self.session = self.stack.enter_context(self.executable.session())
                for call in self.case[:-1]:  # they set up what a snapshot does not hold, such as pointers
                    self.session.call(snapshot.read(call.given))
            return self.session.call(given)
        except Ended:
            self.session = None
            self.stack.close()
            return None


class Point:
    """The checks at the inputs of one call."""

    advice, in_reverse = _ITERATION_HINT, "Reverse mode and zero states are"

    def __init__(self, run: Gradients, case: Case, check: Check, fortran: Reference, trapping: Reference) -> None:
        self.run, self.case, self.check, self.fortran, self.trapping = run, case, check, fortran, trapping
        self.variables, self.call = run.fortran.variables, snapshot.read(case[-1].recorded)
        self.inputs, self.outputs = differentiable(
            run.package, self.variables, self.call, run.options.wrt, run.options.of
        )
        self.function = self._function(run.package)
        self.tunable = self._tunable()
        self.inputs |= self.tunable
        self.draw(run.seed)

    def draw(self, seed: int) -> None:
        """A direction for each input, and a weight for each output."""
        self.random = np.random.default_rng(seed)
        self.groups: dict[str, list[str]] = {}  # a component in all records of an array is one input
        for name in self.inputs:
            self.groups.setdefault(component(name), []).append(name)
        self.directions = {name: differences.direction(data, self.random) for name, data in self.inputs.items()}
        self.weights = {name: self._weight(data) for name, data in self.outputs.items()}

    def _function(self, package: Package) -> Function:
        with package.session(()) as session:
            for call in self.case[:-1]:
                session.call(snapshot.read(call.given))
        return Function(package, session.model, self.call, self.outputs)

    def _tunable(self) -> Arrays:
        program = self.variables.program
        symbols = [s for module in program.modules.values() for s in module.symbols]
        symbols += [s for procedure in program.procedures.values() for s in procedure.locals]
        names = [f"{s.owner}.{name_of(s)}" for s in symbols if s.storage is n.Storage.PARAMETER]
        return reals(self.run.package.state(self.function.model, names), names, self.run.options.wrt)

    def _weight(self, data: Array) -> Array:
        """Such that every output counts, whatever its unit."""
        size = np.abs(data[np.isfinite(data)]).max(initial=0.0)
        weights = self.random.normal(size=data.shape) / (size if size > 1e-30 else 1.0)
        return np.asarray(weights * np.isfinite(data), data.dtype)

    def _precision(self, names: Sequence[str]) -> differences.Precision:
        arrays = [*self.outputs.values(), *(self.inputs[name] for name in names)]
        return differences.SINGLE if any(data.itemsize < 8 for data in arrays) else differences.DOUBLE

    def check_all(self) -> None:
        if not (self.inputs and self.outputs):
            return
        self.check.calls += 1
        try:
            changes = {group: self._against_differences(group, names) for group, names in self.groups.items()}
            if _is_finite(self.outputs):
                with np.errstate(invalid="ignore"):  # the report names a derivative that is infinite
                    self._dot_products(changes)
                self._last_check()
            else:
                self.check.note(f"{self.in_reverse} not checked, since some outputs are not finite.")
        except Exception as error:  # of any kind: generated code may have been edited
            self.check.errors.append(f"{self.case[-1].label}: {describe(error)}")

    def _only(self, names: Sequence[str]) -> Arrays:
        return {name: moves if name in names else np.zeros_like(moves) for name, moves in self.directions.items()}

    def _flat(self, arrays: Any) -> Array:
        """An output that is missing, or has another shape, is NaN."""
        parts = (
            arrays[name] if name in arrays and arrays[name].shape == data.shape else np.full(data.shape, np.nan)
            for name, data in self.outputs.items()
        )
        return np.concatenate([np.ravel(np.asarray(part, np.float64), "F") for part in parts])

    # ------------------------------------------------------------ forward mode against the Fortran

    def _against_differences(self, group: str, names: list[str]) -> Array:
        def outputs(step: float) -> Array:
            moved = {k: np.asarray(self.inputs[k] + step * self.directions[k], self.inputs[k].dtype) for k in names}
            if group in self.tunable:
                return self._flat(self.function(moved))
            result = self.fortran(with_arrays(self.call, moved))
            return self._flat({name: value.data for name, value in result.after.items() if value} if result else {})

        derivative = self._flat(self.function.forward(self.inputs, self._only(names)))
        numbers = np.unique([component(name) for name in self.outputs], return_inverse=True)[1]
        precision = self._precision(names)
        searches, rounds = step_functions.searches(self.variables), step_functions.rounds(self.variables)
        found = differences.judge(derivative, outputs, np.repeat(numbers, self._sizes()), precision, searches)
        hidden = found.steps & (not rounds)
        found = replace(found, expected=np.where(hidden, found.trend, found.expected))
        # At a kink any slope will do, so both sides show as NaN and do not count as compared.
        sides = [self._split(np.where(found.kinks, np.nan, side)) for side in (found.expected, derivative)]
        pairs = list(zip(self.outputs, *sides, strict=True))
        result = row(f"by {group}", pairs, Tolerances(precision.rtol), self.case[-1].label, found.allowed)
        doubt = ""
        if found.steps.any() and rounds and searches:
            doubt = f"The derivative by {group} misses the slope of a staircase, which a search or a rounding makes."
        self.check.add([replace(result, nans=0, kinks=result.nans, doubt=doubt)])
        judged = any(row.compared for name, row in self.check.rows.items() if name.startswith("by "))
        self.check.doubt = "" if judged else "The differences decide no derivative here. Give other inputs."
        if group in self.tunable:
            self.check.note(f"{group} is a constant in the Fortran, so its differences are those of the translation.")
        if found.steps.any():
            outputs_named = self._named(found.steps)
            advice = self.advice if searches or not rounds else "The source rounds to whole numbers."
            self.check.note(f"{outputs_named}: the slope by {group} holds only over tiny steps. {advice}".strip())
        if not np.isfinite(derivative[~found.kinks]).all():
            self._locate(lambda function: function.forward(self.inputs, self._only(names)))
        elif result.differing and not hidden.any():
            self.check.note(
                f"A derivative that differs may be that of the code, not of its result. {self.advice}".strip()
            )
        return derivative

    def _sizes(self) -> list[int]:
        return [data.size for data in self.outputs.values()]

    def _split(self, flat: Array) -> Iterator[Value]:
        for name, part in zip(self.outputs, np.split(flat, np.cumsum(self._sizes())), strict=False):
            value = self.call.after[name]
            assert value
            yield replace(value, data=part.reshape(value.data.shape, order="F"))

    def _named(self, flat: Array) -> str:
        parts = zip(self.outputs, self._split(flat), strict=True)
        return ", ".join(dict.fromkeys(component(name) for name, value in parts if value.data.any()))

    # ------------------------------------------------------------ reverse mode against forward mode

    def _dot_products(self, changes: Arrays) -> None:
        gradient, weights = self.function.reverse(self.inputs, self.weights), self._flat(self.weights)
        pairs, allowed = [], []
        for group, names in self.groups.items():
            forward = weights * changes[group]
            reverse = np.concatenate(
                [np.ravel(np.asarray(gradient[k], np.float64) * self.directions[k]) for k in names]
            )
            precision = self._precision(names)
            pairs.append((f"by {group}", Value(np.array(forward.sum())), Value(np.array(reverse.sum()))))
            terms = np.nansum(np.abs(forward)) + np.nansum(np.abs(reverse))
            allowed.append(precision.adjoint_rtol * terms + precision.eps * weights.size)
        tolerances = Tolerances(self._precision(list(self.inputs)).adjoint_rtol)
        self.check.add([row("dot product", pairs, tolerances, self.case[-1].label, np.array(allowed))])
        if not _is_finite(gradient):
            self._locate(lambda function: function.reverse(self.inputs, self.weights))

    # ------------------------------------------------------------ no cloud, no wind, dry soil

    def _last_check(self) -> None:
        """At the zero states that the Fortran takes without a STOP, a division by zero or an invalid operation."""
        written = self.variables.written(self.variables.program.procedures[self.call.entry])
        states = {g: names for g, names in self.groups.items() if not is_state(g) or variable(g) in written}
        taken, refused = list[str](), list[str]()
        for group, names in states.items():
            (taken if self._at_zero(group, names) else refused).append(group)
        if len(taken) > 1:
            self._at_zero(" = ".join(taken), [name for group in taken for name in states[group]])
        parts = [f"tried with {', '.join(taken)} at zero"] * bool(taken)
        parts += [f"the Fortran itself fails with {', '.join(refused)} at zero"] * bool(refused)
        if parts:
            self.check.note(f"Zero states: {'; '.join(parts)}.")

    def _at_zero(self, label: str, names: list[str]) -> bool:
        zeros = {name: np.zeros_like(self.inputs[name]) for name in names}
        if self.trapping(with_arrays(self.call, zeros)) is None:
            return False
        inputs = self.inputs | zeros
        modes: dict[str, Callable[[Function], Arrays]] = {
            "jax.jvp": lambda function: function.forward(inputs, self.directions),
            "jax.grad": lambda function: function.reverse(inputs, self.weights),
        }
        for mode, derive in modes.items():
            if not _is_finite(derive(self.function)):
                self.check.errors.append(f"With {label} = 0 the Fortran runs, but {mode} gives NaN or Inf.")
                self._locate(derive)
                break
        return True

    def _locate(self, derive: Callable[[Function], Arrays]) -> None:
        """Once for each check, since it compiles everything again."""
        if any(_FOUND_NAN.match(note) for note in self.check.notes):
            return
        with self.run.debugging() as package:
            try:
                _is_finite(derive(self._function(package)))
            except Exception as error:  # JAX wraps what a callback raises
                if not (found := _FOUND_NAN.findall(str(error))):
                    raise
                self.check.note(found[-1] + ".")


def _is_finite(arrays: Arrays) -> bool:
    return all(np.isfinite(data).all() for data in arrays.values())
