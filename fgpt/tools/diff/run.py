"""`fgpt diff`: two .npz files, netCDF files, snapshots, or folders of them."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from fgpt.config import Config
from fgpt.ir.errors import Position, refuse
from fgpt.replay import snapshot
from fgpt.replay.comparison.compare import UNMEASURED, Tolerances, compare, is_sparse, read_tolerances, stored_measure
from fgpt.replay.reports.files import write_reports
from fgpt.replay.reports.report import Report
from fgpt.replay.reports.results import FAILED, Check, Row
from fgpt.replay.settings import Settings
from fgpt.replay.snapshot import component
from fgpt.tools.diff import datasets

_NAMED = 8


def diff(expected: Path, actual: Path, config: Config, settings: Settings) -> Report:
    """Of a snapshot, the values after the call are compared."""
    tolerances = read_tolerances(config, settings.rtol, settings.atol, settings.skip)
    check = Check("diff", f"{expected} and {actual}")
    for name, one, other in _pairs(expected, actual, check):
        check.calls += 1
        check.add(_rows(datasets.read(one), datasets.read(other), tolerances, name, check))
    if any(row.outcome == FAILED and row.rtol and not row.atol for row in check.rows.values()):
        check.note(UNMEASURED)
    report = Report([check])
    write_reports(report, settings.junit, settings.json, settings.html)
    return report


def _pairs(expected: Path, actual: Path, check: Check) -> Iterator[tuple[str, Path, Path]]:
    for path in (expected, actual):
        if not path.exists():
            raise refuse(Position(str(path)), "no such file or folder", "Check the path.")
    if expected.is_dir() != actual.is_dir():
        raise refuse(Position(str(actual)), "a file cannot be compared with a folder", "Name two files or two folders.")
    if not expected.is_dir():
        yield "", expected, actual
        return
    files = _files(expected), _files(actual)
    wanted, got = ({name for name in names if Path(name).suffix.lower() in datasets.SUFFIXES} for names in files)
    if others := sorted((files[0] | files[1]) - wanted - got):
        more = f" and {len(others) - _NAMED} more" * (len(others) > _NAMED)
        check.note(f"Not compared, since fgpt does not read such files: {', '.join(others[:_NAMED])}{more}.")
    check.errors += [f"{actual / name} is missing" for name in sorted(wanted - got)]
    check.errors += [f"{actual / name} is not expected" for name in sorted(got - wanted)]
    yield from ((name, expected / name, actual / name) for name in sorted(wanted & got))


def _files(folder: Path) -> set[str]:
    """Those of its subfolders too, also where a link leads to them."""

    def unreadable(error: OSError) -> None:
        raise refuse(Position(str(error.filename)), f"cannot read this folder: {error.strerror}", "Check its rights.")

    found = set()
    for parent, folders, names in os.walk(folder, onerror=unreadable, followlinks=True):
        above = {path.resolve() for path in (Path(parent), *Path(parent).parents) if path.is_relative_to(folder)}
        folders[:] = [name for name in folders if Path(parent, name).resolve() not in above]
        found |= {Path(parent, name).relative_to(folder).as_posix() for name in names}
    return found


def _rows(
    wanted: datasets.Dataset, got: datasets.Dataset, tolerances: Tolerances, file: str, check: Check
) -> Iterator[Row]:
    faults = {
        key: f"{key} is not expected"
        for key, value in got.values.items()
        if value and key not in wanted.values and snapshot.variable(key) not in wanted.inputs
    }
    for key, meaning in wanted.meanings.items():
        other = got.meanings.get(key, meaning)
        for what in dict.fromkeys([*meaning, *other]):
            if what not in meaning or what not in other:
                check.note(f"Only one side gives the {what} of {key}.")
            elif meaning[what] != other[what]:
                faults[key] = f"{key} has {what} {other[what]!r}, expected {meaning[what]!r}"
    missing = {}
    for key in wanted.missing.keys() & got.missing.keys():
        if wanted.missing[key].shape == got.missing[key].shape:
            missing[key] = wanted.missing[key] & got.missing[key]
    for row in compare(wanted.values, got.values, tolerances, file, stored_measure(wanted.rounding), missing):
        value, gaps = wanted.values.get(row.name), missing.get(row.name)
        if value and gaps is not None and not row.fault:
            count = int(np.count_nonzero(gaps))
            row = replace(row, nans=row.nans + count)
            if not row.compared or is_sparse(value.data[~gaps], count):
                held = f"only {gaps.size - count} of its {gaps.size} values" if count < gaps.size else "no data"
                where = f" in {file}" * bool(file)
                row = replace(row, doubt=f"{row.name} holds {held}{where}. If that is meant, pass --skip {row.name}.")
        yield row
    for key, fault in faults.items():
        if not tolerances.skips(component(key)):
            yield Row(component(key), differing=1, fault=fault + f" in {file}" * bool(file))
