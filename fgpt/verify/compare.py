"""Comparing values: how far apart they are, where, and whether that is within tolerance."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

import numpy as np

from fgpt.config import Config
from fgpt.ir.errors import Problem, Refusal
from fgpt.verify.results import Extreme, Row
from fgpt.verify.snapshot import Array, Value, Values, component

_RTOL = {2: 1e-2, 4: 1e-5}  # by the bytes of a real; wider ones have 1e-12
_FILL = 1e19  # magnitudes from here up mark missing data, and say nothing of a variable's scale
PLOT_POINTS = 120


@dataclass(frozen=True)
class Tolerances:
    rtol: float | None = None  # None: by the kind
    atol: float | None = None
    skip: tuple[str, ...] = ()
    by_name: Mapping[str, Mapping[str, float]] = field(default_factory=dict)

    def skips(self, name: str) -> bool:
        return any(matches(name, pattern) for pattern in self.skip)

    def of(self, name: str, dtype: np.dtype) -> tuple[float, float]:
        """rtol and atol. Integers must be equal, unless a tolerance names them."""
        rtol = atol = 0.0
        if dtype.kind in "fc":
            rtol = _RTOL.get(np.finfo(dtype).bits // 8, 1e-12) if self.rtol is None else self.rtol
            atol = self.atol or 0.0
        for pattern, given in self.by_name.items():
            if matches(name, pattern):
                rtol, atol = given.get("rtol", rtol), given.get("atol", atol)
        return rtol, atol


def matches(name: str, pattern: str) -> bool:
    return any(fnmatchcase(name.lower(), pattern.lower() + tail) for tail in ("", "%*"))


def read_tolerances(config: Config, rtol: float | None, atol: float | None, skip: Iterable[str]) -> Tolerances:
    """The [tolerances] table over the given defaults. A bare number there is an rtol."""
    table = {k: v if isinstance(v, dict) else {"rtol": v} for k, v in config.table("tolerances").items()}
    problems = []
    for name, given in {"": {"rtol": rtol or 0, "atol": atol or 0}, **table}.items():
        for key, value in given.items():
            if key not in ("rtol", "atol"):
                problem = config.unknown(("tolerances", name, key), ("rtol", "atol"))
                problems.append(dataclasses.replace(problem, hint=problem.hint + " Quote a name that has a dot."))
            elif type(value) not in (int, float) or not 0 <= value < np.inf:
                pos = config.position("tolerances", name) if name else config.position("verify", key)
                problems.append(Problem(pos, f"'{key}' cannot be {value!r}", "Give a finite number, 0 or more."))
    if problems:
        raise Refusal(problems)
    return Tolerances(rtol, atol, tuple(skip), table)


def compare(expected: Values, actual: Values, tolerances: Tolerances, call: str = "") -> list[Row]:
    """A row for each variable of `expected`. A component of an array of derived type has one for all elements."""
    groups: dict[str, list[str]] = {}
    for name in expected:
        groups.setdefault(component(name), []).append(name)
    rows = []
    for group, names in groups.items():
        if tolerances.skips(group):
            continue
        faults = (fault for name in names if (fault := _unlike(name, expected[name], actual)))
        pairs = [(k, e, a) for k in names if (e := expected[k]) and (a := actual.get(k)) and not e.type_name]
        if fault := next(faults, ""):
            rows.append(Row(group, differing=1, fault=fault, first=Extreme(0, call=call)))
        elif pairs:
            rows.append(row(group, pairs, tolerances, call))
    return rows


def _unlike(name: str, expected: Value | None, actual: Values) -> str:
    """Why two values cannot be compared element by element."""
    if name not in actual:
        return "" if expected is None else f"{name} is missing"
    got, wanted = _describe(actual[name]), _describe(expected)
    return "" if got == wanted else f"{name} is {got}, expected {wanted}"


def _describe(value: Value | None) -> str:
    if value is None:
        return "unallocated"
    kind = "a record" if value.type_name else "text" if value.data.dtype.kind in "SUO" else value.data.dtype.name
    return f"{kind} of shape {value.data.shape}" if value.data.ndim else kind


def joined(values: Iterable[Value]) -> Array:
    return np.concatenate([value.data.ravel("F") for value in values])


def row(
    group: str, pairs: list[tuple[str, Value, Value]], tolerances: Tolerances, call: str, allowed: Array | None = None
) -> Row:
    """For named pairs of expected and actual values. `allowed` is the error of each element, if not the tolerances'."""
    expected, actual = joined(value for _, value, _ in pairs), joined(value for _, _, value in pairs)
    starts = np.cumsum([0, *(value.data.size for _, value, _ in pairs)])
    if expected.dtype.kind in "SU":
        expected, actual = np.strings.rstrip(expected), np.strings.rstrip(actual)

    def extreme(sizes: Array) -> Extreme:
        if not sizes.any():
            return Extreme(0)
        at = int(np.argmax(sizes))
        part = int(np.searchsorted(starts, at, "right")) - 1
        name, value, _ = pairs[part]
        index = tuple(map(int, np.unravel_index(at - starts[part], value.data.shape, order="F")))
        return Extreme(float(sizes[at]), name + value.subscripts(index), call, _show(expected[at]), _show(actual[at]))

    if expected.dtype.kind not in "iufc":
        unequal = expected != actual
        return Row(group, expected.size, int(unequal.sum()), first=extreme(unequal))
    rtol, atol = tolerances.of(group, expected.dtype)
    both_nan = np.isnan(expected) & np.isnan(actual)
    error = _distance(expected, actual)
    share = ratio(error, allowance(expected, rtol, atol) if allowed is None else allowed)
    size = _magnitude(expected)
    return Row(
        group,
        compared=int(expected.size - both_nan.sum()),
        differing=int((share > 1).sum()),
        nans=int(both_nan.sum()),
        absolute=extreme(error),
        relative=extreme(ratio(error, size)),
        ulps=extreme(ratio(error, _ulp(size, expected.dtype))),
        first=extreme(np.where(share > 1, share, 0)),
        rtol=rtol,
        atol=atol,
        profile=tuple(
            float(part.max()) for part in np.array_split(share, min(PLOT_POINTS, share.size) or 1) if part.size
        ),
    )


def allowance(expected: Array, rtol: float, atol: float) -> Array:
    """How far each element may be off. Those below the variable's mean magnitude are measured against that."""
    size = _magnitude(expected)
    usual = size[(size > 0) & (size < _FILL)]
    allowed: Array = atol + rtol * np.maximum(size, usual.mean() if usual.size else 0.0)
    return allowed


def _magnitude(values: Array) -> Array:
    return np.where(np.isfinite(values), np.abs(values.astype(np.result_type(values, np.float64))), 0.0)


def _distance(expected: Array, actual: Array) -> Array:
    """Infinite where only one side is NaN or infinite."""
    if expected.dtype.kind in "iu":  # in unsigned arithmetic, which is exact for any two 8-byte integers
        high, low = np.maximum(expected, actual).astype(np.uint64), np.minimum(expected, actual).astype(np.uint64)
        return (high - low).astype(np.float64)
    with np.errstate(all="ignore"):
        error = np.abs(actual.astype(np.result_type(actual, np.float64)) - expected)
    return np.where(same(expected, actual), 0.0, np.where(np.isnan(error), np.inf, error))


def same(a: Array, b: Array) -> Array:
    """Equal, or NaN on both sides."""
    equal: Array = (a == b) | (a != a) & (b != b)
    return equal


def ratio(error: Array, scale: Array) -> Array:
    with np.errstate(all="ignore"):
        return np.where(error == 0, 0.0, error / scale)


def _ulp(size: Array, dtype: np.dtype) -> Array:
    if dtype.kind in "iu":
        return np.ones_like(size)
    with np.errstate(all="ignore"):
        spacing: Array = np.spacing(size.astype(np.finfo(dtype).dtype))
    return spacing


def _show(value: object) -> str:
    return repr(value.decode(errors="replace")) if isinstance(value, bytes) else str(value)
