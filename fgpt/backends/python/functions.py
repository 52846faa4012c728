"""Takes each kind of call of a procedure through planning, building, simplifying and printing."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from fgpt.backends.arrays import dump, pipeline, verifier
from fgpt.backends.arrays.build.builder import Callees, Signature
from fgpt.backends.arrays.plan.context import Context
from fgpt.backends.arrays.plan.scope import Outcome, Request
from fgpt.backends.arrays.plan.steps import Decision, every
from fgpt.backends.arrays.plan.versions import Versions
from fgpt.backends.python.interface import Form
from fgpt.backends.python.printer.functions import JaxPrinter, NumpyPrinter
from fgpt.backends.python.printer.text import Printed


class Functions:
    def __init__(self, context: Context) -> None:
        self.context, self.versions = context, Versions(context)
        self._verifying = os.environ.get("FGPT_VERIFY_IR") == "1"
        self._dumps: dict[tuple[int, str], list[str]] = {}
        self._printed: dict[Request, Printed | None] = {}  # None while it is being made

    def outcome(self, request: Request) -> Outcome:
        return self.versions.outcome(request)

    def signature(self, request: Request) -> Signature:
        """A recursive procedure takes the model and its mask, whether or not it uses them."""
        unfinished = self._printed.get(request, True) is None
        return Signature(True, request.mask is not None) if unfinished else self.printed(request).signature

    def printed(self, request: Request) -> Printed:
        if (found := self._printed.get(request)) is None:
            self._printed[request] = None
            found = self._printed[request] = self.context.kept(request, "text", partial(self._make, request))
        return found

    def _make(self, request: Request) -> Printed:
        context, plan = self.context, self.versions.take(request)
        self._dump(0, "plan", lambda: dump.plan_text(plan))
        stages = pipeline.stages(context, plan, Callees(self.outcome, self.signature))
        for number, (name, function) in enumerate(stages, 1):
            if self._verifying:
                verifier.verify(function, context.jax)
            self._dump(number, name, lambda: dump.function_text(function))  # noqa: B023 (it is called at once)
        printer = JaxPrinter() if context.jax else NumpyPrinter()
        printed = printer.function(function, request.mask is not None, request.key in context.effects.recursive)
        decided = (step for step in every(plan.steps) if isinstance(step, Decision))
        return replace(printed, forms=tuple(Form(request.key, x.stmt.pos, x.form, x.reason, x.slow) for x in decided))

    def _dump(self, number: int, name: str, text: Callable[[], str]) -> None:
        if self.context.options.dump_ir:
            self._dumps.setdefault((number, name), []).append(text())

    def write_dumps(self) -> None:
        """Each function goes through all stages before the next is begun, and a file shows one stage of all."""
        for (_, name), texts in sorted(self._dumps.items()):
            self.context.lowered.dump.write(name, partial("\n".join, texts))
