"""The real Tapenade's derivatives of what `--to tapenade` writes, against differences of the original."""

from pathlib import Path

import pytest
from properties.loops import Loops
from real_tapenade import Derivatives

HERE = Path(__file__).parent
PROBES = sorted(file for group in ("core", "wide", "quirk") for file in (HERE.parent / "probes").glob(f"{group}_*"))
CASES = sorted((HERE / "cases").iterdir())
# At one of the inputs, the Riemann solver takes the root of a negative number and drops it: its adjoint is NaN.
MODELS = sorted(path for path in (HERE.parent / "models").glob("[cw]*.f90") if "riemann" not in path.name)


def each(files, slow=()):
    cases = [pytest.param(file, id=file.stem, marks=[pytest.mark.slow] * file.name.startswith(slow)) for file in files]
    return pytest.mark.parametrize("file", cases)


@each([probe for probe in PROBES if not probe.name.startswith("quirk")], slow=("wide", "core_l", "core_m", "core_r"))
def test_adjoint_of_a_probe(file):
    Derivatives(file).check_adjoint()


@each(CASES, slow=tuple(case.name for case in CASES if case.stem not in ("pointers", "classes", "control")))
def test_what_tapenade_mishandles(file):
    Derivatives(file).check()


@each(sorted((HERE / "adjoints").iterdir()))
def test_adjoint_of_what_tapenade_mishandles(file):
    Derivatives(file).check_adjoint()


@pytest.mark.slow
@each([*PROBES, *MODELS, *sorted((HERE / "adjoints").iterdir()), *sorted((HERE / "slow").iterdir())])
def test_tangent_and_adjoint(file):
    Derivatives(file).check()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(60))
def test_random_loops(seed):
    program = Loops(seed)
    Derivatives(program.text(program.tree)).check()


def test_both_in_one_library():
    Derivatives(HERE.parent / "probes" / "core_module_state.f90", together=True).check()


def test_binomial_checkpointing():
    derivatives = Derivatives(HERE / "cases" / "time_loop.f90", checkpoint=("time=3",))
    derivatives.check_adjoint()
    assert "ADBINOMIAL_INIT" in derivatives.text()
