"""How far the reference's own results move when only its rounding changes.

Two runs round every operation up, and down. The others come in pairs, with the real inputs nudged a little each way.
The mean of a pair differs from the plain result by rounding alone, that of library functions too.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from fgpt.ir import nodes as n
from fgpt.ir.errors import Refusal
from fgpt.replay import snapshot
from fgpt.replay.cases import Case, Start, rerun
from fgpt.replay.comparison.compare import Measure, distance, joined, magnitude, ratio, same, typical
from fgpt.replay.snapshot import Array, Snapshot, Value, Values
from fgpt.replay.variables import Variables

MARGIN = 16  # over the largest move seen: another library's functions may be several ulps from the reference's
_PAIRS = (4, 12, 32)  # more are run only while some element is unexplained
_SECONDS, _BYTES = 120, 1 << 30  # and while those of one case have taken less than this
# Relative nudges, by the bytes of a real. They change many last bits, and their squares are below rounding.
_STEP = {4: 2.0**-15, 8: 2.0**-36}
_STEP_THROUGH_SINGLE = 2.0**-22
_LONG_STEP = {4: 2.0**-9, 8: 2.0**-20}  # for results that those do not stir, such as 1 - cos(x) for a small x
_FINE_STEP = {4: 2.0**-22, 8: 2.0**-51}  # for results that those stir too much
_SLIGHT = {4: 1e-3, 8: 1e-4}  # a move up to this share of a variable's values is taken for rounding as it is
_NOISY = 5e-3  # and up to this share, if many runs show it
_OUTLIER = 64


@dataclass
class _Runs:
    """Of one case: the values after each call. A run that stops early has fewer."""

    case: Case
    plain: list[Values]
    again: list[Values] = field(default_factory=list)  # other than `plain` where a clock or chance has a part
    directed: list[list[Values]] = field(default_factory=list)
    pairs: list[tuple[list[Values], list[Values]]] = field(default_factory=list)
    seconds: float = 0.0


class Sensitivity:
    """Nothing is run until an element is found beyond its tolerance."""

    def __init__(self, start: Callable[[Case, str], Start], variables: Variables, directed: bool = True) -> None:
        """`start` gives the reference for a case, rounding "up", "down" or, if empty, as usual."""
        self.start, self.variables = start, variables
        self.directions = ("up", "down") if directed else ()
        self._runs: _Runs | None = None
        symbols = [
            s for p in variables.procedures for s in (*p.args, *p.locals) if s.storage is not n.Storage.PARAMETER
        ]
        self.single = any(symbol.type == n.REAL4 for symbol in (*symbols, *variables.state.values()))
        self.steps = _STEP | {8: _STEP_THROUGH_SINGLE} if self.single else _STEP

    def of(self, case: Case, at: int, thorough: bool = True) -> Measure:
        return partial(self._measure, case, at, _PAIRS if thorough else _PAIRS[:1])

    def with_rounding(self, case: Case, at: int) -> Snapshot:
        """The recorded call with its measure, so that it is judged alike where there is no compiler."""
        call = snapshot.read(case[at].recorded)
        runs, scale = self._run(case, _PAIRS[-1]), _scale(call)
        for name, value in call.after.items():
            if value and value.data.dtype.kind in "fc" and value.data.size:
                found = self._judge(runs, at, scale, [name], joined([value]), np.zeros(()), _PAIRS[-1])
                if found and (found[0].any() or name != snapshot.component(name)):
                    call.rounding[name] = Value(found[0].reshape(value.data.shape, order="F"))
        return call

    def _measure(
        self, case: Case, at: int, rounds: Sequence[int], names: list[str], expected: Array, actual: Array, plain: Array
    ) -> tuple[Array, Array] | None:
        error, found = distance(expected, actual), None
        scale = _scale(snapshot.read(case[at].recorded))
        for pairs in rounds:
            found = self._judge(self._run(case, pairs), at, scale, names, actual, plain, pairs)
            if found is None:
                return None
            if (error <= plain + found[0]).all():
                break
        assert found
        return found[0], found[1] & (error > plain + found[0])

    def _run(self, case: Case, pairs: int) -> _Runs:
        def run(rounding: str = "", seed: int = 0, sign: int = 0) -> list[Values]:
            steps = self._steps(seed)
            change = partial(_nudged, steps=steps, seed=seed, sign=sign) if sign else None
            return [call.after for call in rerun(self.start(case, rounding), case, self.variables, change)]

        if self._runs is None or self._runs.case is not case:
            try:
                self._runs = _Runs(case, run(), run(), [run(direction) for direction in self.directions])
            except Refusal:  # a captured model may not build here
                self._runs = _Runs(case, [])
        runs = self._runs
        size = sum(value.data.nbytes for values in runs.plain for value in values.values() if value)
        while runs.plain and (seed := len(runs.pairs)) < pairs:
            if seed >= _PAIRS[0] and (runs.seconds > _SECONDS or 2 * seed * size > _BYTES):
                break
            started = time.monotonic()
            runs.pairs.append((run(seed=seed, sign=1), run(seed=seed, sign=-1)))
            runs.seconds += time.monotonic() - started
        return runs

    def _steps(self, pair: int) -> dict[int, float]:
        return self.steps if pair < _PAIRS[0] else (self.steps, _LONG_STEP, _FINE_STEP)[pair % 3]

    def _judge(
        self, runs: _Runs, at: int, scale: float, names: list[str], actual: Array, plain: Array, pairs: int
    ) -> tuple[Array, Array] | None:
        """The error that rounding explains, and the elements where it does more than round."""

        def result(run: list[Values]) -> Array | None:
            values = [value for name in names if at < len(run) and (value := run[at].get(name))]
            whole = len(values) == len(names) and sum(value.data.size for value in values) == actual.size
            return joined(values).astype(np.result_type(actual, np.float64)) if whole else None

        base, again = result(runs.plain), result(runs.again)
        if base is None or again is None or not same(base, again).all():
            return None
        others = [other for run in runs.directed if (other := result(run)) is not None]
        if actual.dtype.kind not in "fc":  # it can only jump
            near = (pair for number, pair in enumerate(runs.pairs[:pairs]) if self._steps(number) is not _LONG_STEP)
            others += [other for pair in near for run in pair if (other := result(run)) is not None]
            return np.zeros(base.shape), np.any([other == actual for other in others], axis=0)
        info = np.finfo(actual.dtype)
        eps, width = float(info.eps), info.bits // 8
        moves = [distance(base, other) for other in others]
        stirred, usual, steep = list[Array](), np.zeros(base.shape), 64 * np.sqrt(eps) * magnitude(base)
        with np.errstate(all="ignore"):
            for number, (one, other) in enumerate(map(result, pair) for pair in runs.pairs[:pairs]):
                if one is None or other is None:
                    continue
                first, second = distance(one, other) / 2, distance(base, one / 2 + other / 2)
                if self._steps(number) is _FINE_STEP:
                    moves.append(first + second)
                elif self._steps(number) is _LONG_STEP:
                    moves.append(np.where(2 * np.sum(stirred, axis=0) < len(stirred), second, usual))
                else:
                    by_an_ulp = np.nan_to_num(first * eps / self.steps[width])
                    curved = (first > steep) & (second < first / 4)  # then `second` is not rounding
                    usual = np.where(curved, np.minimum(second, MARGIN * by_an_ulp), second) + by_an_ulp
                    moves.append(usual)
                    stirred.append(~same(one, base) & ~same(other, base))
                    others += [one, other]
        if not moves:
            return None
        coarsest = np.finfo(np.float32) if self.single else info
        slight = _SLIGHT[coarsest.bits // 8]
        spread, jumps, lost = _spread(np.array(moves), base, scale, float(coarsest.eps), slight)
        reach = plain + MARGIN * spread + slight * magnitude(actual)  # a nudge also moves the far side of a jump
        landed = np.any([distance(other, actual) <= reach for other in others], axis=0)
        return MARGIN * spread, (jumps & landed) | (distance(base, actual) < MARGIN * lost)


def rounding_of(function: Callable[[dict[str, Array]], Array], inputs: dict[str, Array]) -> Array:
    """The same measure, margin included, for any function of 8-byte reals."""

    def nudged(seed: int, sign: int) -> Array:
        reals = {name: x for name, x in inputs.items() if x.dtype == np.float64}
        moves = {name: _nudges(x.ravel(), _STEP[8], seed).reshape(x.shape) for name, x in reals.items()}
        return function(inputs | {name: np.asarray(x + sign * moves[name]) for name, x in reals.items()})

    means = np.array([(nudged(seed, 1) + nudged(seed, -1)) / 2 for seed in range(_PAIRS[0])])
    moves: Array = np.abs(means - function(inputs)).max(axis=0)
    return MARGIN * moves


def _spread(moves: Array, base: Array, scale: float, eps: float, slight: float) -> tuple[Array, Array, Array]:
    """Of each element: the largest move that is rounding, whether it also jumps, and its noise if that drowns it.

    A jump comes from a comparison or an INT that the last bit decides. It shows in few runs, where noise shows in
    many, and it allows nothing. Noise may be all there is of a residual, but is then far below the call's other values.
    """
    size, own = np.maximum(magnitude(base), typical(base)), magnitude(base)
    if 2 * (moves.max(axis=0) < slight * own).sum() > np.count_nonzero(own):  # most are steady, so it is no residual
        scale = min(scale, typical(base))
    common = np.sort(moves, axis=0)[-max(3, len(moves) // 4)] if len(moves) > 2 else np.zeros(base.shape)
    pooled = np.maximum(common, np.quantile(np.nan_to_num(common), 0.75, method="lower"))
    with np.errstate(over="ignore"):
        noise = np.minimum(_OUTLIER * pooled, np.maximum(np.sqrt(eps) * scale, _NOISY * size))
    credible = moves <= np.maximum(slight * size, np.maximum(noise, 1e-12 * scale))
    drowned = (~credible).sum(axis=0) > len(moves) / 2
    lost = np.where(drowned, np.where(np.isfinite(moves), moves, 0.0).max(axis=0), 0.0)
    spread = np.where(credible, moves, 0.0).max(axis=0)
    # Two roundings may cancel in every run by chance, so an element has the share that nine in ten others have.
    share = np.quantile(ratio(spread[own > 0], own[own > 0]), 0.1, method="lower") if own.any() else 0.0
    return np.maximum(spread, own * share if share <= _NOISY else 0.0), ~credible.all(axis=0), lost


def _scale(call: Snapshot) -> float:
    """The size of the terms that a residual may be left of. Larger ones are taken for fill values."""
    arrays = [v.data for part in (call.before, call.after) for v in part.values() if v and v.data.dtype.kind in "fc"]
    return max((size for size in map(typical, arrays) if size < 1e15), default=1.0)


def _nudged(given: Snapshot, steps: dict[int, float], seed: int, sign: int) -> Snapshot:
    def values() -> Iterator[tuple[str, Value | None]]:
        for name, value in given.before.items():
            if value and value.data.dtype.kind in "fc":
                parts = value.data.flatten().view(value.data.real.dtype)
                moved = parts + sign * _nudges(parts, steps[parts.itemsize], seed)
                value = replace(value, data=moved.view(value.data.dtype).reshape(value.data.shape))
            yield name, value

    return replace(given, before=dict(values()))


def _nudges(data: Array, step: float, seed: int) -> Array:
    """Equal values move alike. Whole numbers and short decimals stay: they may be flags, fills or thresholds."""
    size = magnitude(data)
    bits = (size.view(np.uint64) + np.uint64(seed)) * np.uint64(0x9E3779B97F4A7C15)
    for _ in range(2):
        bits = (bits ^ (bits >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
    with np.errstate(all="ignore"):
        digits = size / 10 ** (np.floor(np.log10(size)) - 4)
        free = (np.abs(digits - np.rint(digits)) > max(np.finfo(data.dtype).eps, 1e-15) * digits) & (size % 1 != 0)
        moved = (data * (1 + step * (bits / 2.0**63 - 1))).astype(data.dtype)
        return np.where(free, moved - data, 0).astype(data.dtype)
