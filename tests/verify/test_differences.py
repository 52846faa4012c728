"""How finite differences judge a derivative."""

import numpy as np
import pytest

from fgpt.verify.differences import DOUBLE, SINGLE, direction, judge

X = np.array([1e-9, 0.3, 1.0, 7.0, 3e4])
MOVES = direction(X, np.random.default_rng(0))


def verdicts(function, slope, precision=DOUBLE):
    derivative = slope * MOVES
    found = judge(derivative, lambda h: function(X + h * MOVES).astype("f8"), np.arange(X.size), precision)
    wrong = ~(np.abs(derivative - found.expected) <= found.allowed)
    return " ".join(np.select([found.kinks, wrong, found.steps], ["kink", "wrong", "steps"], "ok"))


@pytest.mark.parametrize(
    ("function", "slope", "expected"),
    [
        (np.log, 1 / X, "ok ok ok ok ok"),
        (np.log, 1.0001 / X, "wrong wrong wrong wrong wrong"),
        (np.log, np.where(X == 1, np.nan, 1 / X), "ok ok wrong ok ok"),
        (lambda x: np.maximum(x, 1), X >= 1, "ok ok kink ok ok"),
        (lambda x: np.maximum(x, 1 + 3e-6), X > 1, "ok ok ok ok ok"),
        (lambda x: np.maximum(x, 1), X < 1, "wrong wrong kink wrong wrong"),
        (lambda x: x + (x > 7), np.ones(5), "ok ok ok kink ok"),
        (lambda x: 300 + 1e-5 * np.log(x), np.zeros(5), "wrong wrong wrong wrong wrong"),
        (lambda x: np.round(np.log(x) + 0.123456789, 6), np.zeros(5), "steps steps steps steps steps"),
    ],
    ids=["right", "slightly-off", "nan", "tie", "near-a-tie", "wrong-branch", "jump", "weak-but-cut", "staircase"],
)
def test_verdicts(function, slope, expected):
    assert verdicts(function, slope) == expected


def test_single_precision():
    assert verdicts(lambda x: np.sqrt(x.astype("f4")), 0.5 / np.sqrt(X), SINGLE) == "ok ok ok ok ok"
    assert verdicts(lambda x: np.sqrt(x.astype("f4")), 0.6 / np.sqrt(X), SINGLE) == "wrong wrong wrong wrong wrong"
