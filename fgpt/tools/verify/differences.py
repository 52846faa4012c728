"""Judging a directional derivative by finite differences, element by element, and telling kinks from errors.

No one step suits every output: a long one crosses thresholds and a short one drowns in rounding. So steps go from long
to short, and a derivative is wrong only where the differences agree with each other far better than with it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fgpt.replay.snapshot import Array

_ROUNDING = 16  # ulps that an output may have lost
_MARGIN = 20  # how much further off than the differences' own spread a derivative must be, to be called wrong
# Long enough to span many stairs of a coarse search, and in no simple ratio, so that they do not agree by chance.
_STRIDES = (0.27, 0.103, 0.039, 0.0149, 5.7e-3, 2.17e-3, 8.3e-4)
_STRIDE_MARGIN = 4  # less, since three strides have to agree
_TREND_RTOL = 1e-2
Slopes = tuple[float, Array, Array]  # a step, the central difference, and the gap between the one-sided ones


@dataclass(frozen=True)
class Precision:
    steps: tuple[float, ...]  # relative to each input value
    rtol: float  # of a derivative against differences
    adjoint_rtol: float  # of reverse against forward mode
    eps: float


DOUBLE = Precision((1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9), 1e-6, 1e-9, 2.0**-52)
SINGLE = Precision((1.6e-2, 4e-3, 1e-3, 2.5e-4, 6e-5), 3e-3, 1e-3, 2.0**-23)


@dataclass(frozen=True)
class Judgement:
    expected: Array  # the difference quotient that decided
    allowed: Array  # how far from it the derivative may be
    kinks: Array  # where the differences decide nothing: left and right slopes differ, or the output jumps
    steps: Array  # where short steps agree, but longer ones show another slope, as on a staircase
    trend: Array  # that other slope


def direction(data: Array, random: np.random.Generator) -> Array:
    """Each value moves in proportion to itself. Exact zeros mostly sit on a kink, so they stay, unless all are zero."""
    size = np.where(np.isfinite(data), np.abs(data), 0.0)
    size = size if size.any() else np.isfinite(data)
    moves = size * random.uniform(0.5, 1.0, data.shape) * random.choice([-1.0, 1.0], data.shape)
    return np.asarray(moves, data.dtype)


def judge(
    derivative: Array, outputs: Callable[[float], Array], groups: Array, precision: Precision, searches: bool = False
) -> Judgement:
    """`outputs(h)` is the function at a step h along the direction. `groups` numbers each element's variable.

    Where the function `searches` by comparisons it may be a staircase, and the slope that counts is that of the whole.
    """
    base = outputs(0.0)
    expected, allowed, trend = np.zeros((3, base.size))
    agreed, wrong, steps, near = np.zeros((4, base.size), bool)

    def slopes(step: float) -> Slopes:
        right, left = (outputs(step) - base) / step, (base - outputs(-step)) / step
        return step, (right + left) / 2, np.abs(right - left)

    with np.errstate(all="ignore"):
        for (_, coarse, _), (step, central, gap) in pairwise(map(slopes, precision.steps)):
            spread = np.abs(central - coarse) + gap
            size = np.where(spread < np.abs(central), np.abs(central), 0.0)
            usual = np.bincount(groups, size) / np.maximum(np.bincount(groups, size > 0), 1)
            noise = _ROUNDING * precision.eps * np.abs(base) / step
            # A small output is measured against itself, unless a large term has swallowed the whole step.
            floor = np.where(central == 0, usual[groups], np.minimum(usual[groups], np.abs(base)))
            room = precision.rtol * np.maximum(size, floor) + noise
            error = np.abs(derivative - central)
            # What a longer step showed to be wrong is not excused by the rounding of a shorter one.
            agrees = ~agreed & (error <= room) & (~wrong | (_MARGIN * noise < np.abs(derivative - expected)))
            # Fine stairs leave long steps a little unsteady, and short ones may span them in proportion by chance.
            near |= searches & (error <= 2 * np.abs(central - coarse)) & (spread < _TREND_RTOL / 10 * size)
            differs = ~agreed & ~wrong & ~near & (error > room + _MARGIN * spread)
            trend = np.where(agrees & wrong, expected, trend)
            expected, allowed = np.where(agrees | differs, central, expected), np.where(agrees | differs, room, allowed)
            steps |= agrees & wrong
            agreed |= agrees
            wrong = (wrong | differs) & ~agreed
            if (agreed | ~np.isfinite(base)).all():
                break
        steps &= np.abs(derivative - trend) > _TREND_RTOL * np.abs(trend)
        steps &= searches | (np.abs(derivative) < np.abs(trend))  # long steps also miss a steep and narrow feature
        if searches:
            strides = [slopes(stride) for stride in _STRIDES]
            # Two steps may span stairs in the same proportion by chance, but the shortest shows that they are stairs.
            short = np.where(wrong & (np.abs(central - expected) > noise), central, expected)
            slope, blur = _trend(strides, np.where(agreed | wrong, short, np.inf))
            room, sharp = 2 * blur + _TREND_RTOL * np.abs(slope), blur < _TREND_RTOL * np.abs(slope)
            follows = np.isfinite(blur) & (np.abs(derivative - slope) <= room)
            stairs = agreed & np.isfinite(blur) & ~follows & ~steps
            steps, trend = steps | stairs, np.where(stairs, slope, trend)
            saved = follows & ~agreed & (wrong | sharp)
            expected, allowed = np.where(saved, slope, expected), np.where(saved, room, allowed)
            agreed |= saved
            # Stairs that are too coarse to give a slope decide nothing.
            wrong &= sharp | ~(((short == 0) | (short != expected)) & _leans(derivative, strides, short))
        # One narrow plateau is no staircase: on either side of it, short steps show the slope of long ones.
        for at in (_STRIDES[2], -_STRIDES[2]) if steps.any() else ():
            there = (outputs(at + precision.steps[-1]) - outputs(at)) / precision.steps[-1]
            steps &= ~(np.abs(there - trend) < np.abs(derivative - trend) / 2)
    broken = np.isfinite(base) & ~np.isfinite(derivative)
    return Judgement(np.where(broken, central, expected), allowed, ~(agreed | wrong | broken), steps, trend)


def _trend(strides: list[Slopes], short: Array) -> tuple[Array, Array]:
    """The sharpest slope on which three strides agree against the `short` one, and its blur: infinite if none."""
    slope, blur = np.zeros_like(short), np.full_like(short, np.inf)
    for (_, longest, _), (_, central, gap), (_, shortest, _) in zip(strides, strides[1:], strides[2:], strict=False):
        spread = np.maximum(np.abs(central - longest), np.abs(central - shortest)) + gap / 2
        apart = np.minimum(np.abs(central - short), np.abs(central))
        better = (apart > _STRIDE_MARGIN * spread + _TREND_RTOL * np.abs(central)) & (spread < blur)
        slope, blur = np.where(better, central, slope), np.where(better, spread, blur)
    return slope, blur


def _leans(derivative: Array, strides: list[Slopes], short: Array) -> Array:
    """Where the output moves both ways over a long stride, with a slope nearer to the derivative than to `short`."""
    leaning = [
        (gap < 1.5 * np.abs(central)) & (np.abs(derivative - central) < np.abs(short - central) / 2)
        for _, central, gap in strides[:3]
    ]
    return np.asarray(np.any(leaning, axis=0))
