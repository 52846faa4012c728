"""The reference and the capture use FC, the user's compiled modules and the build's libraries."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

MODEL = {
    "ext/tables.f90": "module tables\ncontains\nsubroutine lookup(x)\nx = 3*x\nend subroutine\nend\n",
    "src/f.f90": "subroutine f(x, y)\nuse tables, only: lookup\ny = x\ncall lookup(y)\ny = y + 1\nend\n",
    "src/main.f90": "program main\ncall f(2.0, y)\nprint *, y\nend\n",
    "mine.py": "def lookup(x):\n    return 3 * x\n",
}
REPLACED = "--entry f --replace lookup=mine:lookup --to numpy"


def shell(command):
    return subprocess.run(command, shell=True, check=True, stdout=subprocess.PIPE, text=True).stdout


def test_a_compiled_module_is_not_hidden_by_a_stub(write, run):
    write(MODEL)
    shell("cd ext && gfortran -shared -fPIC tables.f90 -o libtables.so")
    assert "PASSED" in run([*f"verify src {REPLACED} --fflags".split(), "-I ext -Lext -ltables"])


@pytest.mark.slow
def test_flags_in_the_file_are_relative_to_it(write, run, monkeypatch):
    write({**MODEL, "fgpt.toml": 'sources = "src"\n[verify]\nfflags = "-Iext ext/tables.o"\n'})
    shell("cd ext && gfortran -c tables.f90")
    monkeypatch.chdir("src")
    assert "PASSED" in run(f"verify --config ../fgpt.toml {REPLACED}")


@pytest.mark.slow
@pytest.mark.parametrize("generator", ["Unix Makefiles", "Ninja"])
def test_the_libraries_of_a_build_are_linked(generator, write, run):
    lists = """
        cmake_minimum_required(VERSION 3.20)
        project(m Fortran)
        add_executable(m src/main.f90 src/f.f90)
        target_include_directories(m PRIVATE ext)
        target_link_directories(m PRIVATE ext)
        target_link_libraries(m tables)
    """
    write({**MODEL, "CMakeLists.txt": lists})
    shell("cd ext && gfortran -shared -fPIC tables.f90 -o libtables.so")
    shell(f"cmake -B out -G '{generator}' -DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
    options = f"--build out/compile_commands.json {REPLACED}"
    assert "PASSED" in run(f"verify {options}")
    assert "speed of the Fortran" in run(f"bench {options}")
    run(f"capture {options} -o copy")
    assert float(shell("make -s -C copy && FGPT_SNAPSHOTS=calls copy/model")) == 7
    assert "PASSED" in run(f"verify {options} --snapshots calls")


@pytest.mark.parametrize(
    ("version", "flags"),
    [
        ("ifx (IFX) 2025.0.0", "-fpp -extend-source 132 -r8 -i8 -save -convert big_endian"),
        ("nvfortran 24.7-0", "-Mpreprocess -Mextend -r8 -i8 -Msave -byteswapio"),
    ],
)
def test_another_compiler_gets_its_own_spellings(version, flags, write, run, monkeypatch):
    write({"f.f": "      subroutine f(x)\n      x = 1\n      end\n", "other": f"#!/bin/sh\necho '{version}' \"$@\"\n"})
    os.chmod("other", 0o755)
    monkeypatch.setenv("FC", "./other")
    options = "--cpp --fixed-line-length 132 --default-real 8 --default-integer 8 --save-locals --byte-order big"
    run(f"capture f.f --entry f {options} -o copy")
    monkeypatch.delenv("FC")
    assert f"{version} {flags} -O2 -c f.f" in shell("make -s -C copy")


STATE = """
module lake
  type layer
    real, allocatable :: t(:)
    logical :: frozen = .false.
    character(6) :: name = 'top'
  end type
  type(layer) :: layers(2)
  integer, private :: steps = 0
contains
  subroutine step(n, flux, wet, scale)
    real, intent(inout) :: flux(n)
    logical, intent(out) :: wet(n)
    real, optional :: scale
    real, save :: total = 0
    steps = steps + 1
    total = total + sum(flux)
    do i = 1, 2
      layers(i)%t = layers(i)%t + 0.1*flux*steps
      layers(i)%frozen = total > LIMIT
    end do
    if (present(scale)) flux = flux*scale
    wet = flux > 2
  end subroutine
end module
program main
  use lake
  real :: flux(3) = [1., 2., 3.]
  logical :: wet(3)
  layers(1)%t = flux
  layers(2)%t = 2*flux
  call step(3, flux, wet)
  call step(3, flux, wet, 1.1)
end
"""


@pytest.fixture
def flang():
    """conda-forge's has no run-time library, so this is Debian's."""
    if not shutil.which("flang-new-19"):
        script = Path(__file__).parents[2] / "scripts" / "environment.sh"
        subprocess.run(["bash", "-c", 'source "$1" && from_apt flang-19', script, script], check=True)
    return "flang-new-19"


@pytest.mark.slow
@pytest.mark.parametrize("kinds", ["", "--default-real 8 --byte-order big", "--default-integer 8"])
def test_snapshots_from_flang_replay(kinds, flang, write, run, monkeypatch):
    write({"src/lake.F90": STATE})
    options = f"src --entry step -D LIMIT=7 {kinds}"
    monkeypatch.setenv("FC", flang)
    run(f"capture {options} -o copy")
    shell("make -s -C copy && FGPT_SNAPSHOTS=calls copy/model")
    report = run(f"verify {options} --to numpy --to fortran --snapshots calls")
    assert "not gfortran" in report and "not measured" not in report
    monkeypatch.delenv("FC")
    run(f"verify {options} --to numpy --to fortran --snapshots calls")
