"""What `fgpt inspect` and `fgpt.inspect` both do."""

from __future__ import annotations

from fgpt.inspection.entries import describe
from fgpt.inspection.report import EntryReport, Survey
from fgpt.inspection.survey import survey
from fgpt.options import Options
from fgpt.stack import with_deep_stack


def inspect(options: Options, target: str, every: bool) -> EntryReport | Survey:
    return with_deep_stack(lambda: describe(options, target) if options.entries and not every else survey(options))
