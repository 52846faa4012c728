"""MPI on one rank, against a real MPI."""

from pathlib import Path

import pytest
from real_libraries import MpiProbe

HERE = Path(__file__).parent


@pytest.mark.parametrize("name", ["collectives.f90", "halos.f", "handles.f90"])
def test_one_rank(name):
    probe = MpiProbe(HERE / name)
    for target in ("numpy", "jax", "gradient"):
        probe.check(target)
    probe.check_fortran("fortran")
