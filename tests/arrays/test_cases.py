"""Programs aimed at the vectoriser, each compared with gfortran as NumPy, as JAX and in its derivatives."""

from pathlib import Path

import pytest
from oracle import check

CASES = sorted(Path(__file__).with_name("cases").glob("*.f90"))


@pytest.mark.parametrize("case", CASES, ids=lambda path: path.stem)
def test_values(case):
    check(case, ["numpy", "jax"])


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES, ids=lambda path: path.stem)
def test_derivatives(case):
    check(case, "gradient")
