"""What fgpt makes of a build computes what the build's own program prints."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from oracle import import_package

import fgpt

MODEL = {
    "src/scheme_a.F90": "module scheme\nreal, parameter :: gain = 1000\nend\n",
    "src/scheme_b.F90": 'module scheme\n#include "gain.h"\nreal, parameter :: gain = GAIN + LEVEL\nend\n',
    "inc/gain.h": "#define GAIN 0.1\n",
    "src/gain.inc": "",
    "src/old.f": f"      function old(x)\n      old = x{' ' * 70}+ 0.3\n      end\n",
    "src/physics.F90": """
module physics
  use scheme
contains
  subroutine step(x, y)
    real, intent(in) :: x
    real, intent(out) :: y
    real, external :: old
    y = gain*old(x) + LEVEL + len(TITLE)
  end subroutine
end
""",
    "src/main.f90": "program main\nuse physics\ncall step(2.0, y)\nprint '(es25.17)', y\nend\n",
    "CMakeLists.txt": """
cmake_minimum_required(VERSION 3.20)
project(model Fortran)
add_compile_options(-fdefault-real-8 -fdefault-double-8 -ffixed-line-length-132 -O2 -Wall)
add_library(scheme src/scheme_b.F90 src/old.f)
target_include_directories(scheme PRIVATE inc)
target_compile_definitions(scheme PRIVATE LEVEL=3)
add_executable(model src/main.f90 src/physics.F90)
target_compile_definitions(model PRIVATE LEVEL=50 "TITLE=\\"a b c\\"")
target_link_libraries(model scheme)
""",
    "meson.build": """
project('model', 'fortran')
add_project_arguments('-fdefault-real-8', '-fdefault-double-8', '-ffixed-line-length-132', language: 'fortran')
scheme = static_library('scheme', 'src/scheme_b.F90', 'src/old.f', fortran_args: '-DLEVEL=3', include_directories: 'inc')
executable('model', 'src/main.f90', 'src/physics.F90', link_with: scheme, fortran_args: ['-DLEVEL=50', '-DTITLE="a b c"'])
""",  # noqa: E501
    "out/Makefile": """
F = gfortran -fdefault-real-8 -fdefault-double-8
model:
\t$(MAKE) -C ../src -f ../out/Makefile scheme
\tcd ../src && $(F) -ffixed-line-length-132 -c old.f \\
\t  -o ../out/old.o
\tcpp -P -traditional -DLEVEL=50 -DTITLE='"a b c"' ../src/physics.F90 > physics.f90
\t$(F) -c physics.f90 2>/dev/null; rm physics.f90
\t$(F) ../src/main.f90 physics.o old.o scheme.o -o model
scheme:
\t$(F) -I ../inc -D LEVEL=3 -J../out -c scheme_b.F90 -o ../out/scheme.o
""",
}
CMAKE = "cmake -B out -DCMAKE_EXPORT_COMPILE_COMMANDS=ON"
BUILDS = {
    "make": "make -C out",
    "cmake": f"{CMAKE} && cmake --build out --verbose",
    "cmake-ninja": f"{CMAKE} -G Ninja && ninja -C out -v",
    "meson": "meson setup out && ninja -C out -v",
}


def build(command):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with open("build.log", "w") as log:
        subprocess.run(command, shell=True, check=True, stdout=log, env={**os.environ, "PATH": path})


def printed(program, **environment):
    return float(subprocess.check_output(program, env={**os.environ, **environment}))


@pytest.mark.parametrize(
    "system", ["make", "cmake-ninja", *(pytest.param(name, marks=pytest.mark.slow) for name in ("cmake", "meson"))]
)
def test_the_translation_follows_the_build(system, write):
    write(MODEL)
    build(BUILDS[system])
    for number, file in enumerate(["build.log", *["out/compile_commands.json"] * (system != "make")]):
        package = fgpt.translate(build=file, entry="step", to="numpy", output=f"p{number}").folder
        assert import_package(package).Model().step(x=2.0).y == pytest.approx(printed("out/model"), rel=1e-15)


def test_verify_and_capture_give_each_file_its_flags(write, run):
    write({**MODEL, "fgpt.toml": 'build = "build.log"\nentry = "step"\nto = "numpy"\n'})
    build(BUILDS["make"])
    run("capture src -o copy")
    subprocess.run(["make", "-s", "-C", "copy"], check=True)
    assert printed("copy/model", FGPT_SNAPSHOTS="calls") == printed("out/model")
    assert "PASSED" in (report := run("verify --snapshots calls")) and "not measured" not in report


@pytest.mark.slow
def test_cmake_preprocesses_every_file_for_ninja(write):
    lists = "cmake_minimum_required(VERSION 3.20)\nproject(m Fortran)\nadd_library(m f.f90)\nadd_definitions(-DN=3)\n"
    write({"CMakeLists.txt": lists, "f.f90": "integer function f()\nf = N\nend\n"})
    build(BUILDS["cmake-ninja"])
    package = fgpt.translate(build="out/compile_commands.json", entry="f", to="numpy").folder
    assert import_package(package).Model().f() == 3
