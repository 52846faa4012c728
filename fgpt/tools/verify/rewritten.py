"""`fgpt verify` on a NumPy package: its JAX translation against the package itself, which is run for this."""

import importlib
import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any

import numpy as np

from fgpt.backends.python import support
from fgpt.frontend.numpy.load import read
from fgpt.frontend.numpy.signatures import Signature
from fgpt.ir import nodes as n
from fgpt.ir.errors import Position, Refusal, refuse
from fgpt.replay import cases, snapshot
from fgpt.replay.cases import Case
from fgpt.replay.comparison.judge import Replay
from fgpt.replay.comparison.sensitivity import Sensitivity
from fgpt.replay.drivers import loading
from fgpt.replay.drivers.reference import describe
from fgpt.replay.reports.report import Report
from fgpt.replay.reports.results import FAILED, Check
from fgpt.replay.snapshot import Snapshot
from fgpt.tools.verify.gradients import Gradients
from fgpt.tools.verify.verification import Verification


class Rewritten(Verification):
    def load(self) -> n.Program:
        self.source = read(self.options)
        self.options = self.source.options
        return self.source.program

    def check(self, targets: Sequence[str]) -> Report:
        settings, place = self.settings, Position(str(self.options.sources[0]))
        if set([self._adopt(settings.package, targets)] if settings.package else targets) != {"jax"}:
            raise refuse(place, "only JAX can be compared with a NumPy package", "Pass --to jax.")
        if settings.snapshots or settings.save:
            hint = "Pass --inputs. To replay snapshots, verify the Fortran with --package."
            raise refuse(place, "snapshots are of the Fortran, and do not apply to a NumPy package", hint)
        self.report.notes.append(f"The reference is the NumPy package {place}.")
        with self.package("jax") as package, self._reference(package) as self.reference:
            start = partial(self.reference.session, self.variables.state)
            sensitivity = Sensitivity(lambda *_: start, self.variables, directed=False)
            replay = Replay("jax", self.variables, self.tolerances, sensitivity)
            replay.run(lambda: package.session(self.variables.state), self.cases)
            self._checks(replay)
            self._note_gaps()
            if settings.gradients and self.report.outcome == FAILED:
                self.report.notes.append("Derivatives are not checked, since the values differ.")
            elif settings.gradients:
                self.report.checks += self._gradients(package)
        return self.report

    @contextmanager
    def _reference(self, translated: loading.Package) -> Iterator[loading.Package]:
        if missing := support.missing(folder := self.options.sources[0]):
            self.report.notes.append(f"Before you run it, add ft.{', ft.'.join(missing)} with: fgpt complete {folder}")
        with loading.imported(folder, self.scratch, self.config.path("."), completed=bool(missing)) as package:
            for signature in self.source.undeclared:
                _add_method(package.module, signature, translated.entry(signature.name))
            yield package

    @cached_property
    def cases(self) -> list[Case]:
        plan = cases.plan(self.variables, self.options, self.config, self.settings, self.report.notes)
        try:
            return plan.run(lambda: self.reference.session(self.variables.state), self.scratch, self.report.notes)
        except Refusal:
            raise
        except Exception as error:  # of any kind: it is the user's code
            message = f"the NumPy package fails on these inputs: {describe(error)}"
            raise refuse(Position(str(self.options.sources[0])), message, "Fix it, or pass --inputs.") from error

    def _gradients(self, package: loading.Package) -> list[Check]:
        run = Gradients(package, self._debugging, self.original, self.options, self.settings.seed)
        checks = run.check(self.cases, len(self.cases), lambda x: [partial(self._call, x, f) for f in (False, True)])
        for texts in (texts for check in checks for texts in (check.notes, check.errors)):
            texts[:] = [text.replace("the Fortran", "the NumPy") for text in texts]
        return checks

    def _call(self, case: Case, finite: bool, given: Snapshot) -> Snapshot | None:
        """Calls the NumPy on changed inputs. None if it raises, or with `finite`, if it gives NaN or Inf."""
        try:
            with self.reference.session(self.variables.state) as session:
                for call in case[:-1]:
                    session.call(snapshot.read(call.given))
                result = session.call(given)
        except Exception:  # of any kind: it is the user's code
            return None
        reals = (value.data for value in result.after.values() if value and value.data.dtype.kind in "fc")
        return None if finite and not all(np.isfinite(data).all() for data in reals) else result


def _add_method(module: Any, signature: Signature, like: Any) -> None:
    """Give the NumPy model a method for a function that only its annotations describe."""
    runtime, types = (importlib.import_module(f"{module.__name__}.{name}") for name in ("_runtime", "_types"))
    file = importlib.import_module(f"{module.__name__}.{signature.function.file.name}")

    def own(variable: Any) -> Any:
        type = getattr(types, variable.type.__name__) if variable.is_record else variable.type
        known = inspect.signature(runtime.Variable).parameters  # the package may be of an earlier release
        fields = {name: value for name, value in vars(variable).items() if name in known}
        return runtime.Variable(**fields | {"type": type, "static": False})

    variables = {name: own(variable) for name, variable in like.variables.items()}
    function = getattr(file, signature.name)
    entry = runtime.Entry(like.name, function, variables, signature.returns, signature.takes_state, like.writes_state)

    def method(self: Any, **given: Any) -> Any:
        return entry(self, **given)

    method.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in signature.arguments]
    )
    module.model.ENTRIES[like.name] = entry
    setattr(module.Model, like.name, method)
