"""How finite differences judge a derivative."""

import numpy as np
import pytest

from fgpt.tools.verify.differences import DOUBLE, SINGLE, direction, judge

X = np.array([1e-9, 0.3, 1.0, 7.0, 3e4])
MOVES = direction(X, np.random.default_rng(0))


def verdicts(function, slope, precision=DOUBLE, searches=False):
    derivative = slope * MOVES
    found = judge(derivative, lambda h: function(X + h * MOVES).astype("f8"), np.arange(X.size), precision, searches)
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


@pytest.mark.parametrize("tolerance", [1e-3, 1e-4, 1e-6, 1e-9, 1e-13])
def test_a_search_has_the_slope_of_its_whole_staircase(tolerance):
    def root(x):
        return np.round(np.log(x) / tolerance + 0.123) * tolerance

    right = verdicts(root, 1 / X, searches=True).split()
    assert set(right) <= {"ok", "kink"} and right.count("ok") >= 4
    for slope in (0, 2 / X):
        assert set(verdicts(root, slope, searches=True).split()) <= {"steps", "wrong"}
    assert set(verdicts(lambda x: root(x) + np.log(x), 1 / X, searches=True).split()) <= {"steps", "wrong"}


def test_a_plateau_or_a_ripple_is_no_staircase():
    assert verdicts(lambda x: x - np.clip(x, 0.9999, 1.0001), X != 1, searches=True) == "ok ok ok ok ok"
    assert verdicts(lambda x: np.maximum(x, 1.02), X > 1.02, searches=True) == "ok ok ok ok ok"
    assert (
        verdicts(lambda x: np.sin(300 * np.log(x)), 300 * np.cos(300 * np.log(X)) / X, searches=True).count("ok") == 5
    )


def test_single_precision():
    assert verdicts(lambda x: np.sqrt(x.astype("f4")), 0.5 / np.sqrt(X), SINGLE) == "ok ok ok ok ok"
    assert verdicts(lambda x: np.sqrt(x.astype("f4")), 0.6 / np.sqrt(X), SINGLE) == "wrong wrong wrong wrong wrong"
