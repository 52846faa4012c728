"""Seeded random programs give gfortran's results. To cut a failing one down, see sweep.py."""

import pytest

from .programs import Node, shrink
from .sweep import FAMILIES, check


def seeds(quick, slow):
    return [pytest.param(seed, marks=[pytest.mark.slow] * (seed >= quick)) for seed in range(slow)]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("seed", seeds(12, 400))
def test_numpy(family, seed):
    check(FAMILIES[family](seed), ["numpy"])


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("seed", seeds(4, 150))
def test_jax(family, seed):
    check(FAMILIES[family](seed), ["jax"])


@pytest.mark.parametrize("seed", seeds(1, 50))
def test_gradient(seed):
    check(FAMILIES["loops"](seed), ["gradient"])


def test_shrinking_keeps_only_what_fails():
    def term(*parts):
        return Node("term", "0", parts)

    tree = Node("list", "", (term("(", term("a"), " + ", term("bad"), ")"), ", ", term("b + c")))
    assert str(shrink(tree, lambda tree: "bad" in str(tree))) == "bad, 0"
