"""Judging a directional derivative by finite differences, element by element, and telling kinks from errors.

No one step suits every output: a long one crosses thresholds and a short one drowns in rounding. So steps go from long
to short, and a derivative is wrong only where the differences agree with each other far better than with it.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fgpt.verify.snapshot import Array

_ROUNDING = 16  # ulps that an output may have lost
_MARGIN = 20  # how much further off than the differences' own spread a derivative must be, to be called wrong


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


def direction(data: Array, random: np.random.Generator) -> Array:
    """Each value moves in proportion to itself. Exact zeros mostly sit on a kink, so they stay, unless all are zero."""
    size = np.where(np.isfinite(data), np.abs(data), 0.0)
    size = size if size.any() else np.isfinite(data)
    moves = size * random.uniform(0.5, 1.0, data.shape) * random.choice([-1.0, 1.0], data.shape)
    return np.asarray(moves, data.dtype)


def judge(derivative: Array, outputs: Callable[[float], Array], groups: Array, precision: Precision) -> Judgement:
    """`outputs(h)` is the function at a step h along the direction. `groups` numbers each element's variable."""
    base = outputs(0.0)
    expected, allowed = np.zeros_like(base), np.zeros_like(base)
    agreed, wrong, steps = np.zeros((3, base.size), bool)

    def slopes(step: float) -> tuple[float, Array, Array]:
        right, left = (outputs(step) - base) / step, (base - outputs(-step)) / step
        return step, (right + left) / 2, np.abs(right - left)

    with np.errstate(all="ignore"):
        for (_, coarse, _), (step, central, gap) in pairwise(map(slopes, precision.steps)):
            spread = np.abs(central - coarse) + gap
            size = np.where(spread < np.abs(central), np.abs(central), 0.0)
            usual = np.bincount(groups, size) / np.maximum(np.bincount(groups, size > 0), 1)
            noise = _ROUNDING * precision.eps * np.abs(base) / step
            room = precision.rtol * np.maximum(size, usual[groups]) + noise
            error = np.abs(derivative - central)
            # What a longer step showed to be wrong is not excused by the rounding of a shorter one.
            agrees = ~agreed & (error <= room) & (~wrong | (_MARGIN * noise < np.abs(derivative - expected)))
            differs = ~agreed & ~wrong & (error > room + _MARGIN * spread)
            expected, allowed = np.where(agrees | differs, central, expected), np.where(agrees | differs, room, allowed)
            steps |= agrees & wrong
            agreed |= agrees
            wrong = (wrong | differs) & ~agreed
            if (agreed | ~np.isfinite(base)).all():
                break
    broken = np.isfinite(base) & ~np.isfinite(derivative)
    return Judgement(np.where(broken, central, expected), allowed, ~(agreed | wrong | broken), steps)
