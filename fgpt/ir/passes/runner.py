"""Runs passes one after another: hands them analyses, shows progress, writes `--dump-ir` and checks each result."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from fgpt import progress
from fgpt.ir import build, forms
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects
from fgpt.ir.analysis.flow import Flow
from fgpt.ir.analysis.manager import analyse
from fgpt.ir.errors import NOWHERE, Problem, Refusal, refuse
from fgpt.ir.printer import show
from fgpt.ir.verifier import InvalidIR, verify


class Dump:
    """A numbered file for each step of a translation. Without a folder it does nothing."""

    def __init__(self, folder: Path | None) -> None:
        self.folder, self.count = folder, 0

    def write(self, name: str, text: Callable[[], str]) -> None:
        if self.folder is None:
            return
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            for old in self.folder.glob("[0-9][0-9]_*.ir") if not self.count else ():  # another run's steps
                old.unlink()
            (self.folder / f"{self.count:02}_{name}.ir").write_text(f"{text().rstrip()}\n", "utf-8", "replace")
        except OSError as error:
            message = f"cannot write to {self.folder}: {error.strerror}"
            raise refuse(NOWHERE, message, "Give --dump-ir another folder.") from error
        self.count += 1


class Runner:
    """Holds the program as the passes so far have left it. A pass goes by the name of its function.

    A pass leaves its input as it is. Symbols have identity, so one that changes declarations must do so `in_place`,
    and may run only after `copy_program`. Under FGPT_VERIFY_IR=1, as in tests, each result is checked against `form`.
    """

    def __init__(self, program: n.Program, dump_folder: Path | None = None) -> None:
        self.program, self.dump = program, Dump(dump_folder)
        self.form: forms.Form | None = forms.TYPED  # None once a backend has nodes and rules of its own
        self._verifying = os.environ.get("FGPT_VERIFY_IR") == "1"
        self._finish("input", program)

    @property
    def effects(self) -> Effects:
        return analyse(self.program).effects

    @property
    def flow(self) -> Flow:
        return analyse(self.program).flow

    def whole(self, step: Callable[..., n.Program], *args: Any, in_place: bool = False) -> None:
        """Run `step(program, *args)`."""
        name, edition = step.__name__.strip("_"), n.Declaration.edition
        with progress.stage(name):
            program = step(self.program, *args)
        self._finish(name, program, None if in_place else edition)

    def each(self, step: Callable[..., n.Procedure], *args: Any, in_place: bool = False, keep: bool = False) -> None:
        """Run `step(procedure, *args)` on every procedure, and report the refusals of all together.

        With `keep`, for a costly pass whose arguments are only analyses, the results are kept for later runs.
        """
        name, edition = step.__name__.strip("_"), n.Declaration.edition
        procedures, problems = {}, list[Problem]()
        for key, procedure in progress.track(self.program.procedures.items(), name):
            try:
                rewrite = partial(step, procedure, *args)
                procedures[key] = self.effects.rewritten(procedure, name, rewrite) if keep else rewrite()
            except Refusal as refusal:
                problems += refusal.problems
        if problems:
            raise Refusal(problems)
        self._finish(name, build.with_procedures(self.program, procedures), None if in_place else edition)

    def reach(self, form: forms.Form) -> None:
        """Declare that the program has this form now, and keeps it."""
        self.form = form
        self._verify(f"on reaching the {form.name} form")

    def _finish(self, name: str, program: n.Program, edition: object = None) -> None:
        same = program is self.program and edition is n.Declaration.edition
        self.program = program
        self.dump.write(name, lambda: show(program))
        if self._verifying and edition and edition is not n.Declaration.edition:
            raise InvalidIR(f"{name} has changed a declaration, but does not run in place")
        if not same:
            self._verify(f"after {name}")

    def _verify(self, when: str) -> None:
        if self._verifying and self.form:
            verify(self.program, self.form, when)
