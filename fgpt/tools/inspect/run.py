"""What `fgpt inspect` and `fgpt.inspect` both do."""

from __future__ import annotations

from fgpt.options import Options
from fgpt.stack import with_deep_stack
from fgpt.tools.inspect.entries import describe
from fgpt.tools.inspect.report import EntryReport, Survey
from fgpt.tools.inspect.survey import survey


def inspect(options: Options, target: str, every: bool) -> EntryReport | Survey:
    return with_deep_stack(lambda: describe(options, target) if options.entries and not every else survey(options))
