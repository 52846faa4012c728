"""The checks: tangent against differences of the original, adjoint against tangent, and both against JAX."""

import io
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fgpt import output
from fgpt.backends.fortran.tapenade.heads import Head
from fgpt.backends.fortran.tapenade.pipeline import Prepared, prepare
from fgpt.ir.errors import Refusal
from fgpt.options import Options
from fgpt.replay import snapshot
from fgpt.replay.cases import Case
from fgpt.replay.comparison import sensitivity
from fgpt.replay.comparison.compare import Tolerances, allowance, row
from fgpt.replay.derivatives import Arrays, Function, differentiable, reals
from fgpt.replay.drivers.loading import Package
from fgpt.replay.drivers.reference import EXACT, Fortran
from fgpt.replay.reports.results import Check
from fgpt.replay.snapshot import Value, component
from fgpt.tools.verify import differences
from fgpt.tools.verify.gradients import Point, Runner, last_calls
from fgpt.tools.verify.tapenade import tool
from fgpt.tools.verify.tapenade.derivative import Derivative, label

TARGET = "tapenade gradients"
JAX_RTOL = 1e-10  # in double precision
_NOISIEST = 1e-8  # the most that measured rounding may excuse


@dataclass
class TapenadeGradients:
    files: Mapping[str, str | bytes]
    jax: Callable[[], AbstractContextManager[Package]]
    fortran: Fortran
    options: Options
    seed: int

    def check(self, cases: Sequence[Case], samples: int) -> list[Check]:
        ready, run = prepare(self.fortran.variables.program, self.options), Check(TARGET, "Tapenade")
        derivatives = self._differentiate(ready, run)
        if run.errors:
            return [run]
        reference, checks = self.fortran.build(EXACT), []
        with ExitStack() as stack, redirect_stdout(io.StringIO()):
            try:
                package = stack.enter_context(self.jax())
            except Refusal as refusal:
                package, problem = None, refusal.problems[0]
                run.note(f"Not compared with JAX: {problem.pos}: {problem.message}.")
            for head in ready.heads:
                check = Check(TARGET, ready.program.procedures[head.key].name, derivatives=True)
                for case in last_calls(cases, head.key)[:samples]:
                    point = _Point(self, _Function(head, case, *derivatives), check, Runner(reference, case, stack))
                    point.package = package
                    point.check_all()
                checks += [check] * bool(check.calls)
        checks = checks or [Check(TARGET, "none", notes=["No differentiated entry is called with real inputs."])]
        checks[0].notes[:0] = run.notes
        return checks

    def _differentiate(self, ready: Prepared, run: Check) -> list[Derivative]:
        """The tangent and the adjoint, unless `run` gets errors."""
        home, folder = tool.find(), Path(tempfile.mkdtemp(dir=self.fortran.scratch), "tapenade")
        output.write({**ready.folder(), **self.files}, folder)
        modes = ("tangent", "adjoint")
        failure = tool.make(folder, home, *(f"{mode}/derivative.f90" for mode in modes), *tool.SUPPORT)
        for message in dict.fromkeys(message for mode in modes for message in tool.messages(folder / mode, ready)):
            (run.errors if message.fatal else run.notes).append(str(message))
        if failure:
            run.errors = run.errors or [f"Tapenade failed:\n{failure}"]
            return []
        try:
            return [Derivative.build(ready, folder, mode, self.fortran) for mode in modes]
        except Refusal as refusal:
            run.errors.append(f"What Tapenade wrote does not build: {refusal.problems[0]}")
            return []


@dataclass
class _Function:
    """As `derivatives.Function`, at the inputs of one call."""

    head: Head
    case: Case
    tangent: Derivative
    adjoint: Derivative

    def forward(self, inputs: Arrays, directions: Arrays) -> Arrays:
        return self.tangent.call(self.head, self.case, directions)

    def reverse(self, inputs: Arrays, weights: Arrays) -> Arrays:
        found = self.adjoint.call(self.head, self.case, weights)
        return {name: found.get(name, np.zeros_like(data)) for name, data in inputs.items()}


class _Point(Point):
    advice, in_reverse = "", "The adjoint is"
    package: Package | None = None

    def __init__(self, run: TapenadeGradients, function: _Function, check: Check, fortran: Runner) -> None:
        self.case, self.check, self.fortran, self.tunable = function.case, check, fortran, {}
        self.variables, self.call = run.fortran.variables, snapshot.read(self.case[-1].recorded)
        head, entry = function.head, function.tangent.ready.program.procedures[function.head.key]
        self.inputs = reals(self.call.before, (label(symbol, entry) for symbol in head.wrt))
        self.outputs = reals(self.call.after, (label(symbol, entry) for symbol in head.of))
        self.function: Any = function
        self.draw(run.seed)

    def _locate(self, derive: Callable[[Function], Arrays]) -> None:
        self.check.note("A derivative is NaN or Inf. So is, perhaps, a value that the Fortran computes and then drops.")

    def _last_check(self) -> None:
        """Against JAX."""
        if not (package := self.package):
            return
        traced_inputs, traced_outputs = differentiable(package, self.variables, self.call)
        inputs = {name: data for name, data in self.inputs.items() if name in traced_inputs}
        weights = {name: data for name, data in self.weights.items() if name in traced_outputs}
        if left := dict.fromkeys(map(component, [*self.inputs.keys() - inputs, *self.outputs.keys() - weights])):
            self.check.note(f"JAX has no derivative of or by {', '.join(sorted(left))}.")
        if not (inputs and weights):
            return
        jax = Function(package, self._function(package).model, self.call, weights)
        directions = {name: self.directions[name] for name in inputs}
        tangent = self.function.forward(inputs, directions)
        outputs = {name: self.outputs[name] for name in weights}
        self._rows("jax.jvp of", lambda x: jax.forward(x, directions), inputs, tangent, outputs, -1)
        self._rows(
            "jax.grad by", lambda x: jax.reverse(x, weights), inputs, self.function.reverse(inputs, weights), inputs, 1
        )

    def _rows(
        self, title: str, derive: Callable[[Arrays], Arrays], inputs: Arrays, actual: Arrays, values: Arrays, power: int
    ) -> None:
        """A derivative times its value's size to the `power` has no unit, so all can share a floor of rounding."""
        precision = self._precision(list(self.inputs))
        rtol = JAX_RTOL if precision is differences.DOUBLE else precision.adjoint_rtol
        derived = derive(inputs)
        expected = {name: np.asarray(derived[name]) for name in values}
        units = {name: float(np.abs(data).max() or 1) ** power for name, data in values.items()}
        floor = 16 * precision.eps * max(np.abs(np.nan_to_num(expected[k])).max() * units[k] for k in values)
        for group in dict.fromkeys(map(component, values)):
            names = [name for name in values if component(name) == group]
            pairs = [(name, Value(expected[name]), Value(actual[name])) for name in names]
            flat = _flat(expected, names)
            allowed = allowance(flat, rtol, floor / max(units[name] for name in names))
            if precision is differences.DOUBLE and (np.abs(_flat(actual, names) - flat) > allowed).any():
                rounding = sensitivity.rounding_of(lambda x: _flat(derive(x), names), inputs)  # noqa: B023 (used at once)
                allowed = np.fmax(allowed, np.minimum(rounding, _NOISIEST * np.abs(flat)))
            self.check.add([row(f"{title} {group}", pairs, Tolerances(rtol), self.case[-1].label, allowed)])


def _flat(arrays: Arrays, names: list[str]) -> Any:
    return np.concatenate([np.ravel(arrays[name], "F") for name in names])
