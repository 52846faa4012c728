"""Comparing values: how far apart they are, where, and whether that is within tolerance."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

import numpy as np

from fgpt.config import Config
from fgpt.ir.errors import Problem, Refusal
from fgpt.replay.reports.results import Extreme, Row
from fgpt.replay.snapshot import Array, Value, Values, component

_RTOL = {2: 1e-2, 4: 1e-5}  # by the bytes of a real; wider ones have 1e-12
_ENOUGH = 100  # nonzero numbers that make a field worth comparing, however much of it is masked
PLOT_POINTS = 120
UNMEASURED = "Rounding is not measured here, so a value that is small by cancellation may need an atol in [tolerances]."

# For the named values, their elements as expected and as found, and the error that the tolerances allow: the error that
# the reference's own rounding adds to that, and the elements that it leaves undecided. None if that is not known.
Measure = Callable[[list[str], Array, Array, Array], tuple[Array, Array] | None]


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
            rtol = default_rtol(dtype) if self.rtol is None else self.rtol
            atol = self.atol or 0.0
        for pattern, given in self.by_name.items():
            if matches(name, pattern):
                rtol, atol = given.get("rtol", rtol), given.get("atol", atol)
        return rtol, atol


def default_rtol(dtype: np.dtype) -> float:
    return _RTOL.get(np.finfo(dtype).bits // 8, 1e-12)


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


def compare(
    expected: Values,
    actual: Values,
    tolerances: Tolerances,
    call: str = "",
    measure: Measure | None = None,
    left_out: Mapping[str, Array] | None = None,
) -> list[Row]:
    """A row for each variable of `expected`. A component of an array of derived type has one for all elements.

    `left_out` marks the elements that hold no data.
    """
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
            masks = [np.broadcast_to((left_out or {}).get(k, False), e.data.shape).ravel("F") for k, e, _ in pairs]
            rows.append(row(group, pairs, tolerances, call, measure=measure, left_out=np.concatenate(masks)))
    return rows


def _unlike(name: str, expected: Value | None, actual: Values) -> str:
    """Why two values cannot be compared element by element."""
    if name not in actual:
        return "" if expected is None else f"{name} is missing"
    got, wanted = _describe(actual[name]), _describe(expected)
    types = [value.type_name if value else "" for value in (actual[name], expected)]
    if got == wanted and all(map(str.islower, types)):  # a package's own class names say nothing of the Fortran's type
        got, wanted = (f"of the type {each.rstrip('_')}" for each in types)
    return "" if got == wanted else f"{name} is {got}, expected {wanted}"


def _describe(value: Value | None) -> str:
    if value is None:
        return "unallocated"
    kind = "a record" if value.type_name else "text" if value.data.dtype.kind in "SUO" else value.data.dtype.name
    return f"{kind} of shape {value.data.shape}" if value.data.ndim else kind


def stored_measure(rounding: Values) -> Measure:
    """From what `fgpt verify --save` measured."""

    def measure(names: list[str], expected: Array, actual: Array, plain: Array) -> tuple[Array, Array] | None:
        parts = [value for name in names if (value := rounding.get(name))]
        if sum(value.data.size for value in parts) != expected.size:
            return None
        return joined(parts), np.zeros(expected.size, bool)

    return measure


def joined(values: Iterable[Value]) -> Array:
    return np.concatenate([value.data.ravel("F") for value in values])


def row(
    group: str,
    pairs: list[tuple[str, Value, Value]],
    tolerances: Tolerances,
    call: str,
    allowed: Array | None = None,
    measure: Measure | None = None,
    left_out: Array | None = None,
) -> Row:
    """For named pairs of expected and actual values. `allowed` is the error of each element, if not the tolerances'."""
    expected, actual = joined(value for _, value, _ in pairs), joined(value for _, _, value in pairs)
    starts = np.cumsum([0, *(value.data.size for _, value, _ in pairs)])
    if expected.dtype.kind in "SU":
        expected, actual = np.strings.rstrip(expected), np.strings.rstrip(actual)
    counted = np.ones(expected.size, bool) if left_out is None else ~left_out
    actual = np.where(counted, actual, expected)

    def extreme(sizes: Array) -> Extreme:
        if not sizes.any():
            return Extreme(0)
        at = int(np.argmax(sizes))
        part = int(np.searchsorted(starts, at, "right")) - 1
        name, value, _ = pairs[part]
        index = tuple(map(int, np.unravel_index(at - starts[part], value.data.shape, order="F")))
        return Extreme(float(sizes[at]), name + value.subscripts(index), call, _show(expected[at]), _show(actual[at]))

    def measured(plain: Array) -> tuple[Array, Array] | None:
        return measure([name for name, _, _ in pairs], expected, actual, plain) if measure else None

    def jumps(beyond: Array, plain: Array) -> Array:
        """Those of these integers or logicals to which rounding can bring the reference too."""
        found = beyond.any() and expected.dtype.kind in "biu" and tolerances.rtol != 0 and measured(plain)
        return found[1] if found else np.zeros_like(beyond)

    def doubt_of(undecided: Array, error: Array) -> str:
        worst = extreme(np.where(undecided, error, 0))
        return bool(undecided.any()) * (
            f"{worst.where} is {worst.actual}, expected {worst.expected}{f' in {call}' * bool(call)}, but the reference"
            f" itself moves as far when only its rounding changes, in {undecided.sum()} of {counted.sum()} values."
            f" Give other inputs or fewer steps, or pass --skip {group}."
        )

    if expected.dtype.kind not in "iufc":
        undecided = jumps(expected != actual, np.zeros(()))
        unequal, doubt = (expected != actual) & ~undecided, doubt_of(undecided, undecided)
        return Row(group, int(counted.sum()), int(unequal.sum()), first=extreme(unequal), doubt=doubt)
    rtol, atol = tolerances.of(group, expected.dtype)
    error = distance(expected, actual)
    size = magnitude(expected)
    void = counted & ~np.isfinite(expected) & (error == 0)
    magnified = flushed = undecided = np.zeros_like(counted)
    doubt = ""
    if allowed is None:
        allowed = plain = atol + rtol * size
        undecided = jumps(error > plain, plain)
        if rtol and expected.dtype.kind in "fc":
            flushed = _flushed(expected, actual)
            allowed = plain = np.where(flushed, np.maximum(plain, error), plain)
            if (error > plain).any():
                if found := measured(plain):
                    allowed, undecided = plain + found[0], found[1]
                    magnified = (error > plain) & (error <= allowed)
                else:
                    field = pairs[0][1].data if len(pairs) == 1 else expected
                    allowed = np.maximum(plain, allowance(field, rtol, atol).ravel("F"))
        if is_sparse(expected[counted & ~void], int(void.sum())):
            doubt = f"{group} is NaN or infinite in {void.sum()} of {counted.sum()} values, on both sides"
            doubt += f"{f', in {call}' * bool(call)}. Give inputs that make sense, or pass --skip {group}."
    share = ratio(error, allowed)
    differing = (share > 1) & ~undecided
    return Row(
        group,
        compared=int((counted & ~void).sum()),
        differing=int(differing.sum()),
        nans=int(void.sum()),
        absolute=extreme(error),
        relative=extreme(ratio(error, size)),
        ulps=extreme(ratio(error, _ulp(size, expected.dtype))),
        first=extreme(np.where(differing, share, 0)),
        rtol=rtol,
        atol=atol,
        profile=tuple(
            float(part.max()) for part in np.array_split(share, min(PLOT_POINTS, share.size) or 1) if part.size
        ),
        magnified=int(magnified.sum()),
        flushed=int(flushed.sum()),
        doubt=doubt_of(undecided, error) or doubt,
    )


def is_sparse(numbers: Array, gaps: int) -> bool:
    """Whether a variable's numbers are too few, beside its gaps, to stand for it. Zeros may be boundary values."""
    telling = int(np.count_nonzero(numbers)) if numbers.dtype.kind in "fc" else numbers.size
    return (gaps > numbers.size and not telling) or (gaps > 3 * numbers.size and telling < _ENOUGH)


def _flushed(expected: Array, actual: Array) -> Array:
    """The subnormal tail of a field that has ordinary values too, where the other side has zeros."""
    info, size = np.finfo(expected.dtype), magnitude(expected)
    ordinary = np.unique(size[size > float(info.tiny) / float(info.eps)]).size > 2  # so that fill values do not count
    flushed: Array = (size > 0) & (size < info.tiny) & (actual == 0) & ordinary
    return flushed


def allowance(expected: Array, rtol: float, atol: float) -> Array:
    """How far each element may be off, where nothing is known of how it was computed.

    Each is measured against itself, except near the zeros of a field that takes both signs. There it is measured
    against its neighbours, but against no more than the lower quartile of either sign's values.
    """
    size = magnitude(expected)
    allowed: Array = atol + rtol * size
    if expected.dtype.kind not in "fc":
        return allowed
    parts = np.stack([expected.real, expected.imag]) if expected.dtype.kind == "c" else expected
    # Each value counts once, so that a fill value has no weight however often it stands.
    signs = [np.unique(side[np.isfinite(side) & (side > 0)]) for side in (parts, -parts)]
    near = np.full(size.shape, min(float(side[(side.size - 1) // 4]) if side.size > 2 else 0.0 for side in signs))
    for axis in np.flatnonzero(np.array(size.shape) > 1):
        padded = np.pad(np.moveaxis(size, axis, -1), [(0, 0)] * (size.ndim - 1) + [(1, 1)])
        near = np.minimum(near, np.moveaxis(np.maximum(padded[..., 2:], padded[..., :-2]), -1, axis))
    return np.asarray(np.maximum(allowed, atol + min(rtol, default_rtol(expected.dtype)) * near))


def typical(values: Array) -> float:
    """The median of the different magnitudes, on which a fill value has no weight."""
    sizes = np.unique(magnitude(values))
    sizes = sizes[sizes > 0]
    return float(sizes[(sizes.size - 1) // 2]) if sizes.size else 0.0


def magnitude(values: Array) -> Array:
    return np.where(np.isfinite(values), np.abs(values.astype(np.result_type(values, np.float64))), 0.0)


def distance(expected: Array, actual: Array) -> Array:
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
