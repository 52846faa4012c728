"""The files that `fgpt diff` reads: .npz, netCDF and snapshots."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from fgpt.ir.errors import Position, refuse
from fgpt.replay import snapshot
from fgpt.replay.inputs.specs import read_npz
from fgpt.replay.snapshot import Array, Value, Values

_NETCDF = (".nc", ".nc4", ".cdf", ".netcdf")
SUFFIXES = (".npz", snapshot.SUFFIX, *_NETCDF)
# What netCDF gives for an element that was never written. Any byte may be data.
_UNWRITTEN = {
    "i2": -32767,
    "u2": 65535,
    "i4": -2147483647,
    "u4": 4294967295,
    "i8": -9223372036854775806,
    "u8": 18446744073709551614,
    "f4": 9.969209968386869e36,
    "f8": 9.969209968386869e36,
}
_CALENDARS = {"gregorian": "standard", "365_day": "noleap", "366_day": "all_leap"}  # CF's synonyms


@dataclass
class Dataset:
    values: Values = field(default_factory=dict)
    meanings: dict[str, dict[str, object]] = field(default_factory=dict)  # dimensions, units and calendar
    missing: dict[str, Array] = field(default_factory=dict)  # the elements that hold no data
    rounding: Values = field(default_factory=dict)
    inputs: set[str] = field(default_factory=set)  # of a snapshot: a replay also reports the arguments that it read


def read(path: Path) -> Dataset:
    suffix = path.suffix.lower()
    if suffix == snapshot.SUFFIX:
        call = snapshot.read(path)
        return Dataset(call.after, rounding=call.rounding, inputs={snapshot.variable(name) for name in call.before})
    if suffix == ".npz":
        return Dataset({name: _value(array) for name, array in read_npz(path).items()})
    if suffix in _NETCDF:
        return _netcdf(path)
    raise refuse(Position(str(path)), "fgpt does not read this kind of file", f"It reads {', '.join(SUFFIXES)}.")


def _value(array: Array) -> Value:
    """Subscripts are shown as NumPy counts them."""
    if array.dtype.kind in "UO":
        array = np.strings.encode(array.astype(str), "utf-8", "surrogateescape")
    return Value(array.astype(array.dtype.newbyteorder("="), copy=False), (0,) * array.ndim)


def _netcdf(path: Path) -> Dataset:
    pos = Position(str(path))
    try:
        import xarray
    except ImportError:
        raise refuse(pos, "reading netCDF needs xarray", "Install it with: pip install 'fgpt[netcdf]'") from None
    found = Dataset()
    try:
        # xarray's masking would turn integers into reals, and it overlooks what was never written.
        with xarray.open_datatree(
            path.resolve(), decode_times=False, decode_timedelta=False, mask_and_scale=False
        ) as tree:
            for node in tree.subtree:
                for name, data in node.to_dataset(inherit=False).variables.items():
                    key = f"{node.path}/{name}".lstrip("/")
                    decoded, missing = _decoded(_value(data.values).data, data.attrs)
                    found.values[key] = _value(decoded)
                    found.meanings[key] = {"dimensions": tuple(map(str, data.dims)), **_meaning(data.attrs)}
                    if "grid_mapping_name" not in data.attrs:  # by CF's rules, that holds only attributes
                        found.missing[key] = missing
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise refuse(pos, f"cannot read this as netCDF: {str(error).splitlines()[0]}", "Check the file.") from error
    return found


def _decoded(raw: Array, attributes: dict[str, Any]) -> tuple[Array, Array]:
    """The data unpacked, with one mark for what is missing, so that two encodings of a field are equal."""
    if raw.dtype.kind not in "iuf":
        return raw, np.full(raw.shape, raw.dtype.kind == "S" and (raw == b"").all())
    fills = [attributes.get("_FillValue", _UNWRITTEN.get(raw.dtype.str[1:], ())), attributes.get("missing_value", ())]
    missing = np.isnan(raw)
    for fill in (fill for given in fills for fill in np.ravel(given)):
        missing = missing | (raw == (fill.astype(raw.dtype) if raw.dtype.kind == "f" else fill))
    if str(attributes.get("_Unsigned")).lower() == "true" and raw.dtype.kind == "i":
        raw = raw.astype(f"u{raw.itemsize}")
    if packing := [attributes[name] for name in ("scale_factor", "add_offset") if name in attributes]:
        raw = raw.astype(np.result_type(np.float32, raw, *packing))
        raw = np.asarray(raw * attributes.get("scale_factor", 1) + attributes.get("add_offset", 0))
    mark = np.nan if raw.dtype.kind == "f" else _UNWRITTEN.get(raw.dtype.str[1:], np.iinfo(raw.dtype).max)
    return np.where(missing, np.array(mark, raw.dtype), raw), np.asarray(missing)


def _meaning(attributes: dict[str, Any]) -> dict[str, object]:
    meaning: dict[str, object] = {}
    if "units" in attributes:
        meaning["units"] = units = " ".join(str(attributes["units"]).split())
        if " since " in units:
            calendar = str(attributes.get("calendar", "standard")).lower()
            meaning["calendar"] = _CALENDARS.get(calendar, calendar)
    return meaning
