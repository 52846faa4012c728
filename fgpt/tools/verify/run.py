"""What `fgpt verify` and `fgpt.verify` both do."""

from collections.abc import Sequence

from fgpt.config import Config
from fgpt.options import Options
from fgpt.replay.reports.files import write_reports
from fgpt.replay.reports.report import Report
from fgpt.replay.settings import Settings
from fgpt.tools.verify.rewritten import Rewritten
from fgpt.tools.verify.verification import Verification


def verify(options: Options, targets: Sequence[str], config: Config, settings: Settings) -> Report:
    with (Rewritten if options.reads_package else Verification).open(options, config, settings) as run:
        report = run.check(targets)
    write_reports(report, settings.junit, settings.json, settings.html)
    return report
