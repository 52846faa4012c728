"""What the user said about inputs: the [inputs] table of fgpt.toml, over the arrays of a .npz file."""

import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fgpt.backends.names import fortran_name
from fgpt.config import Config
from fgpt.ir.errors import Position, Problem, Refusal, refuse
from fgpt.replay.snapshot import Array

_KEYS = {
    "value": (bool, int, float, str, list),
    "min": (int, float),
    "max": (int, float),
    "log": (bool,),
    "from": (int, float),
    "to": (int, float),
    "axis": (int,),
    "shape": (list,),
    "absent": (bool,),
}
_FORMS = "Write a value, { min = , max = }, { from = , to = , axis = } or { absent = true }; `shape` may be added."


@dataclass(frozen=True)
class Spec:
    key: str
    pos: Position
    data: Array | None = None  # in Fortran's shape
    between: tuple[float, float] | None = None
    log: bool = False
    axis: int = 0  # counted from 1: values are evenly spaced along it, instead of random
    shape: tuple[int | str, ...] | None = None
    absent: bool = False


def read_specs(config: Config, file: Path | None, layout: str) -> dict[str, Spec]:
    specs = dict(_arrays(file, layout)) if file else {}
    problems: list[Problem] = []
    for key, given in _flat(config.table("inputs")):
        try:
            specs[key.lower()] = _spec(key, given if isinstance(given, dict) else {"value": given}, config, layout)
        except Refusal as refusal:
            problems += refusal.problems
    if problems:
        raise Refusal(problems)
    return specs


def _flat(table: Any, prefix: str = "") -> Iterable[tuple[str, Any]]:
    """TOML reads an unquoted `soil.ksat` as a table within a table."""
    for key, given in table.items():
        if isinstance(given, dict) and given and given.keys().isdisjoint(_KEYS):
            yield from _flat(given, f"{prefix}{key}.")
        else:
            yield prefix + key, given


def _spec(key: str, given: dict[str, Any], config: Config, layout: str) -> Spec:
    pos = max(config.position("inputs", key), config.position("inputs", *key.split(".")), key=lambda p: p.line)
    for name, value in given.items():
        if name not in _KEYS:
            raise refuse(pos, f"unknown key '{name}' for the input {key}", _FORMS)
        if type(value) not in _KEYS[name]:
            raise refuse(pos, f"'{name}' of the input {key} cannot be {value!r}", _FORMS)
    form = given.keys() - {"shape", "log", "axis"}
    if form not in (set(), {"value"}, {"min", "max"}, {"from", "to"}, {"absent"}) or (
        "axis" in given and "to" not in form
    ):
        raise refuse(pos, f"the input {key} cannot have {' and '.join(given)}", _FORMS)
    ends = [float(given[name]) for name in ("min", "max", "from", "to") if name in given]
    if not np.isfinite(ends).all() or given.get("min", 0) > given.get("max", 0):
        raise refuse(pos, f"the range of {key} is empty or not finite", "Give finite numbers, with min up to max.")
    if given.get("log") and min(ends, default=0) <= 0:
        raise refuse(pos, f"a logarithmic range for {key} needs ends above zero", _FORMS)
    shape = given.get("shape")
    if shape and not all(isinstance(extent, str) or (type(extent) is int and extent >= 0) for extent in shape):
        raise refuse(pos, f"the shape of {key} cannot be {shape!r}", 'Give sizes and names of inputs, as ["ncol", 3].')
    try:
        data = _in_fortran_order(np.array(given["value"]), layout) if "value" in given else None
    except ValueError:
        raise refuse(pos, f"the value of {key} is not a rectangular array", "Give every row the same length.") from None
    between = (ends[0], ends[1]) if ends else None
    axis = given.get("axis", 1) if "from" in given else 0
    if "from" in given and axis < 1:
        raise refuse(pos, f"'axis' of the input {key} cannot be {axis}", "Dimensions count from 1, as in Fortran.")
    shape = None if shape is None else tuple(shape)
    return Spec(key, pos, data, between, given.get("log", False), axis, shape, given.get("absent", False))


def _in_fortran_order(array: Array, layout: str) -> Array:
    return array.T if layout == "c" else array


def _arrays(file: Path, layout: str) -> Iterable[tuple[str, Spec]]:
    for key, array in read_npz(file).items():
        yield fortran_name(key.lower()), Spec(key, Position(str(file)), _in_fortran_order(array, layout))


def read_npz(file: Path) -> dict[str, Array]:
    try:
        with file.open("rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as arrays:
            return {name: np.asarray(arrays[name]) for name in arrays.files}
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        reason = getattr(error, "strerror", None) or str(error)
        hint = "Write it with numpy.savez, from arrays of numbers, logicals or strings."
        raise refuse(Position(str(file)), f"cannot read this as a .npz file: {reason}", hint) from error
