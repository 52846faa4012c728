"""`fgpt diff`: two .npz files, netCDF files, snapshots, or folders of them."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from fgpt.config import Config
from fgpt.ir.errors import Position, refuse
from fgpt.verify import snapshot
from fgpt.verify.compare import compare, read_tolerances
from fgpt.verify.reports.files import write_reports
from fgpt.verify.results import Check, Report, Row
from fgpt.verify.settings import Settings
from fgpt.verify.snapshot import Array, Value, Values, component
from fgpt.verify.specs import read_npz

_NETCDF = (".nc", ".nc4", ".cdf", ".netcdf")
_SUFFIXES = (".npz", snapshot.SUFFIX, *_NETCDF)


def diff(expected: Path, actual: Path, config: Config, settings: Settings) -> Report:
    """Of a snapshot, the values after the call are compared."""
    tolerances = read_tolerances(config, settings.rtol, settings.atol, settings.skip)
    check = Check("diff", f"{expected} and {actual}")
    for name, one, other in _pairs(expected, actual, check):
        (wanted, wanted_axes), (got, got_axes) = _read(one), _read(other)
        check.calls += 1
        check.add(compare(wanted, got, tolerances, name))
        faults = {key: f"{key} is not expected" for key, value in got.items() if value and key not in wanted}
        for key, axes in wanted_axes.items():
            if got_axes.get(key, axes) != axes:
                faults[key] = f"{key} has dimensions {got_axes[key]}, expected {axes}"
        if one.suffix == other.suffix == snapshot.SUFFIX:  # a replay also reports the arguments that it only read
            inputs = {snapshot.variable(key) for key in snapshot.read(one).before}
            faults = {key: fault for key, fault in faults.items() if snapshot.variable(key) not in inputs}
        check.add(
            Row(component(k), differing=1, fault=f) for k, f in faults.items() if not tolerances.skips(component(k))
        )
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
    wanted, got = ({p.name for p in folder.iterdir() if p.suffix.lower() in _SUFFIXES} for folder in (expected, actual))
    check.errors += [f"{actual / name} is missing" for name in sorted(wanted - got)]
    check.errors += [f"{actual / name} is not expected" for name in sorted(got - wanted)]
    yield from ((name, expected / name, actual / name) for name in sorted(wanted & got))


def _read(path: Path) -> tuple[Values, dict[str, tuple[str, ...]]]:
    """The variables, and the names of their dimensions where the file has those."""
    suffix = path.suffix.lower()
    if suffix == snapshot.SUFFIX:
        return snapshot.read(path).after, {}
    if suffix == ".npz":
        return {name: _value(array) for name, array in read_npz(path).items()}, {}
    if suffix in _NETCDF:
        return _netcdf(path)
    raise refuse(Position(str(path)), "fgpt does not read this kind of file", f"It reads {', '.join(_SUFFIXES)}.")


def _value(array: Array) -> Value:
    """Subscripts are shown as NumPy counts them."""
    if array.dtype.kind in "UO":
        array = np.strings.encode(array.astype(str), "utf-8", "surrogateescape")
    return Value(array.astype(array.dtype.newbyteorder("="), copy=False), (0,) * array.ndim)


def _netcdf(path: Path) -> tuple[Values, dict[str, tuple[str, ...]]]:
    pos = Position(str(path))
    try:
        import xarray
    except ImportError:
        raise refuse(pos, "reading netCDF needs xarray", "Install it with: pip install 'fgpt[netcdf]'") from None
    values: Values = {}
    axes = {}
    try:
        # Packed data is unpacked and missing data is NaN, so that two encodings of the same field are equal.
        with xarray.open_datatree(path.resolve(), decode_times=False, decode_timedelta=False) as tree:
            for node in tree.subtree:
                for name, data in node.to_dataset(inherit=False).variables.items():
                    key = f"{node.path}/{name}".lstrip("/")
                    values[key], axes[key] = _value(data.values), tuple(map(str, data.dims))
    except (OSError, ValueError, RuntimeError) as error:
        raise refuse(pos, f"cannot read this as netCDF: {str(error).splitlines()[0]}", "Check the file.") from error
    return values, axes
