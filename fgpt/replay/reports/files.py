"""A report as JUnit XML, JSON and HTML."""

import dataclasses
import json
import math
import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from fgpt.replay.reports import text
from fgpt.replay.reports.report import Report
from fgpt.replay.reports.results import FAILED, INCONCLUSIVE, Row
from fgpt.replay.templating import render

VERSION = 1
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff]")
_DECADES = (-4, 6)  # of error over tolerance, at the bottom and the top of a plot


def write_reports(report: Report, junit: Path | None, json: Path | None, html: Path | None) -> None:
    for path, form in ((junit, as_junit), (json, as_json), (html, as_html)):
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(_NOT_XML.sub("\ufffd", form(report)), encoding="utf-8")


def as_junit(report: Report) -> str:
    """A suite for each check and a case for each variable."""
    root = ElementTree.Element("testsuites", name="fgpt")
    suites = []
    for check in report.checks:
        cases = [(row.name, row.outcome, text.finding(row)) for row in check.rows.values()]
        cases += [("runs", FAILED, error) for error in check.errors]
        suites.append((check.title, cases, text.check_text(check)))
    if report.outcome == INCONCLUSIVE:
        suites.append(("fgpt", [("verified", INCONCLUSIVE, report.verdict)], ""))
    for title, cases, output in suites:
        counts = {
            tag: str(sum(case[1] == kind for case in cases))
            for tag, kind in (("failures", FAILED), ("errors", INCONCLUSIVE))
        }
        suite = ElementTree.SubElement(root, "testsuite", counts, name=title, tests=str(len(cases)))
        for name, outcome, message in cases:
            case = ElementTree.SubElement(suite, "testcase", classname=title, name=name)
            if message:
                ElementTree.SubElement(
                    case, "failure" if outcome == FAILED else "error", message=message
                ).text = message
        ElementTree.SubElement(suite, "system-out").text = output
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(root, "unicode") + "\n"


def as_json(report: Report) -> str:
    checks = [
        {
            **{
                key: getattr(check, key)
                for key in ("target", "subject", "outcome", "calls", "diverges", "errors", "doubt", "notes")
            },
            "variables": [_variable(row) for row in check.rows.values()],
        }
        for check in report.checks
    ]
    coverage = [dataclasses.asdict(part) for part in report.coverage]
    data = {
        "version": VERSION,
        "outcome": report.outcome,
        "checks": checks,
        "coverage": coverage,
        "notes": report.notes,
    }
    return json.dumps(data, indent=1, allow_nan=False) + "\n"


def _variable(row: Row) -> dict[str, Any]:
    data = {**dataclasses.asdict(row), "outcome": row.outcome}
    del data["profile"]
    for key in ("absolute", "relative", "ulps", "first"):
        if not math.isfinite(data[key]["size"]):  # JSON has no infinity
            data[key]["size"] = None
    return data


def as_html(report: Report) -> str:
    missed = {(part.file, line) for part in report.coverage for line in part.missed}
    diverging = {check.diverges for check in report.checks}
    return render("report.html", report=report, text=text, height=_height, missed=missed, diverging=diverging)


def _height(share: float) -> float:
    """From 0 to 1, on a logarithmic scale."""
    low, high = _DECADES
    return 0.0 if share <= 0 else max(0.04, (min(math.log10(share), high) - low) / (high - low))
