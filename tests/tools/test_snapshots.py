"""`fgpt verify --snapshots`, loading a snapshot in Python, and the driver of `--to fortran`."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from oracle import import_package

import fgpt
from fgpt.replay import snapshot

VERIFY = "verify src --entry lake_step --snapshots snaps"
FORMULA = "17.67"


def diverges():
    return [check["diverges"] for check in json.loads(Path("report.json").read_text())["checks"]]


def test_replay_needs_no_compiler(lake, run, monkeypatch):
    monkeypatch.setenv("PATH", "")
    printed = run(f"{VERIFY} --to numpy jax")
    assert "numpy: lake_step (4 calls)" in printed and "jax: lake_step (4 calls)" in printed
    assert "lake.lake_step.clock" in printed and "heat%by_point" in printed
    assert "gfortran is needed" in run("verify src --entry lake_step --to numpy", 2)


def test_generated_fortran_replays_and_unexecuted_lines_are_named(lake, run):
    printed = run(f"{VERIFY} --to fortran")
    assert "Never executed:\n  src/surface.f90:31 in surface.surface_flux\n" in printed


@pytest.mark.parametrize("target", ["numpy", "jax", "fortran"])
def test_a_formula_altered_in_the_fortran_is_named(lake, run, edit, target):
    edit("src/surface.f90", FORMULA, "17.68")
    printed = run(f"{VERIFY} --to {target} --json report.json", 1)
    assert "changed since these snapshots were captured, in: surface.vapour_pressure." in printed
    assert diverges() == ["surface.vapour_pressure"]


@pytest.mark.parametrize(
    ("target", "file"), [("numpy", "surface.py"), ("jax", "surface.py"), ("fortran", "surface.f90")]
)
def test_a_formula_altered_in_the_translation_is_named(lake, run, edit, target, file):
    run(f"translate src --entry lake_step --to {target} -o out")
    run(f"{VERIFY} --package out")
    edit(f"out/{file}", FORMULA, "17.670001")
    printed = run(f"{VERIFY} --package out --json report.json", 1)
    assert "vapour_pressure (src/surface.f90:18), its call 1, by way of lake_step > surface_flux >" in printed
    assert diverges() == ["surface.vapour_pressure"]


def test_the_isolated_reference_names_lines_of_the_sources(lake, run, edit):
    run("translate src --entry lake_step --to numpy -o out")
    verify = f"{VERIFY} --package out --reference isolated"
    run(verify)
    edit("out/surface.py", FORMULA, "17.670001")
    assert "vapour_pressure (src/surface.f90:18), its call 1" in run(verify, 1)
    edit("out/surface.py", "17.670001", FORMULA)
    edit("out/lake.py", "clock + 1.0", "clock + 2.0")
    assert "lake_step itself (src/lake.f90:" in run(verify, 1)


@pytest.mark.parametrize(("target", "layout"), [("numpy", "c"), ("jax", "fortran")])
def test_a_snapshot_loads_as_a_model_and_its_arguments(lake, run, target, layout):
    run(f"translate src --entry lake_step --to {target} --layout {layout} -o out")
    path = snapshot.find(Path("snaps"))[1]
    model, arguments = fgpt.load_snapshot(path, import_package("out"))
    assert model.surface.drag == 4e-3
    t = model.lake_step(**arguments).t
    np.testing.assert_allclose(t.T if layout == "c" else t, snapshot.read(path).after["t"].data, rtol=1e-14)


def test_each_damaged_file_is_named(lake, run):
    damages = {
        "it has 500 bytes": lambda data: data[:500],
        "its checksum is wrong": lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:],
        "it does not start as a snapshot does": lambda data: b"CDF" + data,
        "format version 9": lambda data: data[:12] + b"\x09" + data[13:],
    }
    paths = snapshot.find(Path("snaps"))
    for path, damage in zip(paths, damages.values(), strict=True):
        path.write_bytes(damage(path.read_bytes()))
    lines = [line for line in run(f"{VERIFY} --to fortran", 2).splitlines() if "error" in line]
    for line, path, reason in zip(lines, paths, damages, strict=True):
        assert line.startswith(f"{path}: error:") and reason in line


def test_no_snapshot_is_not_a_pass(lake, run):
    assert "no snapshots here" in run("verify src --entry lake_step --to fortran --snapshots src", 2)
    assert "They are of lake.lake_step" in run("verify src --entry set_drag --to fortran --snapshots snaps", 2)
    assert "No snapshot has a call of set_drag" in run(f"{VERIFY} --entry set_drag --to numpy", 2)


def test_isolated_fortran_has_a_driver_that_replays_a_snapshot(lake, run):
    run("translate src --entry lake_step --to fortran -o out")
    subprocess.run(["make", "-s", "-C", "out/replay", "FFLAGS=-O0"], check=True)
    first, second = snapshot.find(Path("snaps"))[:2]
    subprocess.run(["out/replay/replay", second, "again.fgpt"], check=True)
    run(f"diff {second} again.fgpt")
    run(f"diff {first} again.fgpt", 1)
    assert "fgpt_" not in "".join(path.read_text() for path in Path("out").glob("*.f90"))
    run("verify out --entry lake_step --to fortran --snapshots snaps")


def test_saved_calls_are_snapshots(run):
    soil = Path(__file__).parents[2] / "examples/climate_kernels/soil"
    run(f"verify {soil} --to fortran --save saved")
    assert "soil_step (2 calls)" in run(f"verify {soil} --to numpy --snapshots saved")


BOUNDS = """\
module m
  type cell
    real(8), allocatable :: z(:)
  end type
  type(cell), allocatable :: cells(:)
contains
  subroutine step(x)
    real(8) :: x(3)
    cells(0)%z(-1) = cells(0)%z(-1)*x(1) + cells(1)%z(2) + calls()
  contains
    integer function calls()
      integer :: n = 0
      n = n + 1
      calls = n
    end function
  end subroutine
end module
program p
  use m
  allocate (cells(0:1))
  allocate (cells(0)%z(-1:0), cells(1)%z(4), source=5d0)
  call step([2d0, 0d0, 0d0])
  call step([3d0, 0d0, 0d0])
end
"""
VIEWS = """\
subroutine step(x)
  common /block/ a, b
  a = a + x*b
  call other(x)
end
subroutine other(x)
  common /block/ b, a
  x = a + 2*b
end
program p
  common /block/ w(2)
  w = [1, 2]
  x = 1
  call step(x)
  call step(x)
end
"""


@pytest.mark.parametrize(("source", "row"), [(BOUNDS, "m.cells%z"), (VIEWS, "block.a")], ids=["bounds", "views"])
def test_state_that_goes_by_other_names_in_the_translation(run, record, source, row):
    Path("model.f90").write_text(source)
    run("capture model.f90 --entry step -o cap")
    record("cap", "snaps")
    printed = run("verify model.f90 --entry step --snapshots snaps --to fortran numpy jax --gradients")
    assert printed.count(f"  {row} ") == 3 and f"by {row} " in printed and "not compared" not in printed
