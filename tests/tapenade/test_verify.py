"""`fgpt verify --to tapenade --gradients`: Tapenade against differences of the original, and against JAX to 1e-10."""

import shutil
from pathlib import Path

import pytest
from oracle import Probe
from real_tapenade import environment

from fgpt.cli.main import main

TESTS = Path(__file__).parents[1]
EXAMPLES = sorted(path.parent for path in (TESTS.parent / "examples" / "climate_kernels").glob("*/fgpt.toml"))
MODELS = sorted((TESTS / "models").glob("core_*"))
SOURCE = """\
module lake
  type :: layer
    real(8) :: t = 280, salt(2)
  end type
  real(8), allocatable :: store(:)
contains
  subroutine start(n)
    allocate (store(n))
    store = 0.5d0
  end subroutine
  real(8) function heat(water, sun)
    type(layer), intent(inout) :: water
    real(8), intent(in) :: sun(:)
    real(8), save :: last = 1
    real(8) :: gain, rate
    character(8) :: text = '1.5'
    common /shore/ gain
    gain = gain + sun(1)
    store(1:2) = store(1:2)*sun(2)*water%salt
    last = sin(last*store(2))
    water%t = water%t*last + gain**2
    read (text, *) rate
    heat = water%t*store(1)*rate
  end function
end module
"""


@pytest.fixture
def verify(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name, value in environment().items():
        monkeypatch.setenv(name, value)

    def verify(*arguments, status=0):
        got = main(["verify", *map(str, arguments), "--to", "tapenade", "--gradients"])
        printed = "".join(capsys.readouterr())
        assert got == status, printed
        return printed

    return verify


def cases(paths):
    quick = ("core_wrf_vorticity",)
    return [pytest.param(path, id=path.stem, marks=[pytest.mark.slow] * (path.stem not in quick)) for path in paths]


def assert_compared_with_jax(printed):
    assert "jax.grad by" in printed and "JAX has no" not in printed and "Not compared" not in printed, printed


@pytest.mark.parametrize("folder", cases(EXAMPLES))
def test_example(verify, folder):
    assert_compared_with_jax(verify(folder))


@pytest.mark.parametrize("file", cases(MODELS))
def test_model(verify, file):
    options = Probe(file).options
    Path("fgpt.toml").write_text("[inputs]\nx = { min = -3, max = 3 }\n")
    calls = [word for entry in reversed(options.entries) for word in ("--entry", entry, "--call", entry)]
    assert_compared_with_jax(verify(*options.sources, *calls, "--wrt", "x", "--of", "y"))


def test_functions_records_and_every_kind_of_state(verify):
    Path("lake.f90").write_text(SOURCE)
    printed = verify(
        *["lake.f90", "--entry", "start", "--entry", "heat", "--call", "start", "--call", "heat", "--call", "heat"]
    )
    for name in ("water%t", "water%salt", "sun", "lake.store", "lake.heat.last", "shore.gain"):
        assert f"  by {name} " in printed
    assert "jax.jvp of heat" in printed and "jax.grad by lake.store" in printed
    assert "lake.f90:22: warning: Tapenade: (AD04) Useful variable rate" in printed


def test_a_wrong_adjoint_fails(verify):
    """The values are the same, so only the derivatives can tell."""
    Path("f.f90").write_text(
        "subroutine f(x, y)\nreal(8) x(4), y(4)\ny = x\ndo k = 2, 4\ny(k) = y(k)*y(k-1)\nend do\nend\n"
    )
    assert main(["translate", "f.f90", "--entry", "f", "--to", "tapenade", "-o", "out"]) == 0
    file = Path("out/f.f90")
    file.write_text(file.read_text().replace("  do k =", "  !$AD II-LOOP\n  do k ="))
    printed = verify(*["f.f90", "--entry", "f", "--package", "out"], status=1)
    assert "FAILED: tapenade gradients: f." in printed and "jax.grad by x: " in printed and "dot product: " in printed


def test_a_missing_tapenade_is_explained(verify, monkeypatch):
    Path("lake.f90").write_text(SOURCE)
    monkeypatch.setenv("TAPENADE_HOME", ".")
    assert "this is not Tapenade's folder" in verify("lake.f90", "--entry", "heat", status=2)
    monkeypatch.delenv("TAPENADE_HOME")
    monkeypatch.setattr(shutil, "which", lambda program: None)
    assert "set TAPENADE_HOME" in verify("lake.f90", "--entry", "heat", status=2)
