"""What translations are measured against: the compiled original, and the results of its calls."""

import shlex
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Self

from fgpt import output, refusals
from fgpt.backends.targets import generate
from fgpt.config import Config
from fgpt.frontend.fortran.load import load
from fgpt.ir import nodes as n
from fgpt.ir.errors import NOWHERE, Refusal, refuse
from fgpt.options import Options
from fgpt.output import Files
from fgpt.replay import cases, snapshot
from fgpt.replay.cases import Case, Plan, Start
from fgpt.replay.comparison.compare import read_tolerances
from fgpt.replay.comparison.overruns import CHECKS
from fgpt.replay.comparison.sensitivity import Sensitivity
from fgpt.replay.drivers import coverage, gfortran, loading
from fgpt.replay.drivers.reference import EXACT, Ended, Executable, Fortran
from fgpt.replay.reports.report import Report
from fgpt.replay.settings import Settings
from fgpt.replay.variables import Variables

_PATIENCE = 10.0  # seconds for a call on random inputs, where there are others to try


def _compiler_flags(text: str, config: Config) -> tuple[str, ...]:
    """Paths in fgpt.toml are relative to that file."""
    is_stored = any(config.table(command).get("fflags") == text for command in ("verify", "bench"))
    try:
        return gfortran.anchored(shlex.split(text), config.path(".") if is_stored else Path())
    except ValueError as error:
        raise refuse(NOWHERE, f"cannot read --fflags: {error}", "Quote its words as for a shell.") from error


class Baseline:
    def __init__(self, options: Options, config: Config, settings: Settings, scratch: Path) -> None:
        self.options, self.config, self.settings, self.scratch = options, config, settings, scratch
        self.report = Report()
        tolerances = read_tolerances(config, settings.rtol, settings.atol, settings.skip)
        # Printing rounds to the digits of a format, or of single precision.
        self.tolerances = replace(tolerances, by_name={cases.PRINTED_NUMBERS: {"rtol": 1e-6}, **tolerances.by_name})
        self.program = self.load()
        self.variables = Variables.with_static_locals(self.program, options.save_locals)
        flags = _compiler_flags(settings.fflags, config)
        self.original = Fortran("the original", options, self.variables, scratch, settings.timeout, flags)
        self._files: dict[str, Files] = {}
        self._folders: dict[str, Path] = {}

    @classmethod
    @contextmanager
    def open(cls, options: Options, config: Config, settings: Settings) -> Iterator[Self]:
        """With a scratch folder that lasts as long as the block."""
        if not options.entries:
            raise refuse(NOWHERE, "no entry to run", "Pass --entry NAME, or set `entry` in fgpt.toml.")
        if settings.samples < 1 or settings.size < 0 or settings.seed < 0 or not settings.timeout > 0:
            raise refuse(NOWHERE, "samples and timeout must be positive, and size and seed not negative")
        with tempfile.TemporaryDirectory(prefix="fgpt-") as scratch:
            yield cls(options, config, settings, Path(scratch))

    def load(self) -> n.Program:
        return load(self.options)

    # ------------------------------------------------------------ what is expected

    @cached_property
    def fortran(self) -> Fortran:
        """The reference."""
        if self.settings.reference == "original":
            return self.original
        self.report.notes.append(
            "The reference is the isolated Fortran, so fgpt's reading of the sources goes unchecked."
        )
        return self.original.generated("the isolated Fortran", generate(self.program, "fortran", self.options))

    @cached_property
    def executable(self) -> Executable:
        executable = self.fortran.build((*EXACT, *coverage.flags()))
        if not gfortran.is_gnu():
            self.report.notes.append(
                f"FC names {gfortran.command()[0]}, which is not gfortran. It gets none of gfortran's checks, so unset"
                " locals, overruns and coverage are not looked for."
            )
        return executable

    @cached_property
    def runs_fortran(self) -> bool:
        """Snapshots can be replayed without, where the model does not build."""
        if not self.settings.snapshots:
            return True
        if not gfortran.available():
            return False
        try:
            return bool(self.executable)
        except Refusal as refusal:
            self.report.notes.append(f"Coverage and rounding are not measured: {refusal.problems[0].message}")
            return False

    @cached_property
    def sensitivity(self) -> Sensitivity | None:
        def start(case: Case, rounding: str) -> Start:
            return (
                self.executable.for_changed(snapshot.read(call.recorded) for call in case).computing(rounding).session
            )

        return Sensitivity(start, self.variables) if self.runs_fortran else None

    @cached_property
    def cases(self) -> list[Case]:
        notes = self.report.notes
        if self.settings.snapshots:
            return cases.captured(self.settings.snapshots, self.variables, notes)
        plan = cases.plan(self.variables, self.options, self.config, self.settings, notes)
        if plan.may_be_physical and (found := self._tried(plan)):
            return found
        try:
            return plan.run(self.executable.session, self.scratch, notes)
        except Ended as ended:
            if ended.crashed:  # run-time checks may say more than the signal does
                plan.run(self.fortran.build((*EXACT, CHECKS)).session, self.scratch, notes)
            raise

    def _tried(self, plan: Plan) -> list[Case]:
        """Physics may stop, hang or give NaN at 1 K and 1 Pa. It then gets temperatures and pressures that it knows."""
        for physical, seconds in ((False, min(_PATIENCE, self.settings.timeout)), (True, self.settings.timeout)):
            notes: list[str] = []
            with suppress(Ended):
                start = replace(self.executable, timeout=seconds).session
                found = replace(plan, physical=physical).run(start, self.scratch, notes)
                if cases.is_finite(found):
                    self.report.notes += notes
                    return found
            coverage.forget(self.executable)
        return []

    # ------------------------------------------------------------ the targets

    def files(self, target: str) -> Files:
        if target not in self._files:
            try:
                self._files[target] = generate(self.program, target, self.options)
            except Refusal as refusal:
                raise Refusal(refusals.completed(refusal.problems, self.program, target, self.options)) from None
        return self._files[target]

    def folder(self, target: str) -> Path:
        if target not in self._folders:
            self._folders[target] = self.scratch / target
            output.write(self.files(target), self._folders[target])
        return self._folders[target]

    def package(self, target: str) -> AbstractContextManager[loading.Package]:
        return loading.imported(self.folder(target), self.scratch, self.config.path("."))
