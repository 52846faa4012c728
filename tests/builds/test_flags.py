"""Logs and flags: what is followed, what is named, and what is never run."""

import json
import subprocess
from pathlib import Path

import pytest
from oracle import import_package

import fgpt
from fgpt.config import Config, resolve

F = "subroutine f(y)\ny = 0.1\ncall g(y)\nend\n"
G = "subroutine g(y)\n#ifdef TWICE\ny = 2*y\n#endif\nend\n"
TRANSLATE = "translate --build log --entry f --to numpy -o p"


def options_of(log, write, **given):
    write({"log": log, "f.f90": F, "g.F90": G})
    return resolve({"build": "log", **given}, Config(), "translate")[0]


def value(**keywords):
    return import_package(fgpt.translate(build="log", entry="f", to="numpy", **keywords).folder).Model().f().y


@pytest.mark.parametrize(
    "command",
    [
        "gfortran -cpp -ffixed-form -ffixed-line-length-132 -fdefault-real-8 -fdefault-double-8 -fdefault-integer-8"
        " -fno-automatic -finit-local-zero -fconvert=big-endian -DA=1 -D B -DC -UC -Iinc -O3 -march=native -fcheck=all",
        "ifort -fpp -fixed -extend-source 132 -real-size 64 -integer-size 64 -save -zero -convert big_endian -DA=1 -DB"
        " -I inc -fp-model precise -assume byterecl,buffered_io -check bounds -traceback -xHost -warn all -qno-opt-x",
        "mpiifx -fpp -FI -132 -r8 -i8 -noauto -init=zero,arrays -convert=big_endian -Wp,-DA=1,-DB -Iinc -heap-arrays 9",
        "nvfortran -Mpreprocess -Mfixed -Mextend -r8 -i8 -Msave -zero -byteswapio -DA=1 -DB -Iinc -Kieee -tp zen -fast",
    ],
)
def test_each_compilers_spellings(command, write):
    options = options_of(f"{command} -c f.f90", write)
    (own,) = options.for_file(Path("f.f90"))
    assert (own.cpp, own.fixed_form, own.fixed_line_length, own.defines) == (True, True, 132, ("A=1", "B"))
    assert (own.include_dirs, own.objections, options.warnings) == ((Path("inc"),), (), ())
    assert (options.default_real, options.default_integer, options.byte_order) == (8, 8, "big")
    assert options.save_locals and options.zero_locals


@pytest.mark.parametrize(
    "log",
    [
        "[ 50%] Building Fortran object g.F90.o\ncd sub && FOO=1 ccache /opt/x/mpif90 -DTWICE -c ../g.F90 2>&1 | tee x",
        "make[1]: Entering directory 'sub'\ngfortran-13 -c \\\n -DTWICE ../g.F90\nmake[1]: Leaving directory 'sub'",
        "(cd sub; gfortran -c -DTWICE ../g.F90)\ng.F90:3:4:\nWarning: can't use gfortran -c old.f90\nrm -f old.f90",
        "/bin/sh ./libtool --mode=compile gfortran -c g.F90\nlibtool: compile:  gfortran -DTWICE -c g.F90 >/dev/null",
        "echo gfortran -c old.f90\ngfortran -M -cpp old.f90\n\x1b[32m+ my_wrapper @flags -c g.F90 # old.f90\x1b[0m",
        "gfortran -DTWICE -DUNUSED -c g.F90\r\ngfortran -DTWICE -c g.F90 -o other.o\r",
    ],
)
def test_commands_are_found_among_other_lines(log, write):
    write({"log": f"{log}\ngfortran -c f.f90\n", "f.f90": F, "g.F90": G, "sub/x": "", "flags": "-DTWICE\n"})
    assert value() == pytest.approx(0.2)


def test_the_build_chooses_among_a_folders_variants_and_options_come_first(write):
    entries = [{"directory": ".", "arguments": ["ifx", "-r8", "-c", name]} for name in ("src/f.f90", "src/g.F90")]
    write({"log": json.dumps(entries), "src/f.f90": F, "src/g.F90": G, "src/stub.F90": G})
    assert float(value(sources="src", output="a")) == 0.1
    assert value(define="TWICE", default_real=4, output="b").dtype == "float32"
    assert value(define="TWICE", output="c") == 0.2


@pytest.mark.parametrize(
    ("log", "said", "way"),
    [
        (
            "ifort -r8 -c f.f90\nifort -c g.F90",
            "log:2: error: g.F90 and f.f90 differ in default real",
            "--default-real 8",
        ),
        ("ifort -c f.f90\nifort -save -c g.F90", "with -save, the second with no such flag", "--no-save-locals"),
        ("ifort -c f.f90\nifort -convert big_endian -c g.F90", "differ in byte order", "--byte-order big"),
        ("f95 -c f.f90 g.F90\nf95 -DTWICE -c g.F90", "here and at log:1, and the two differ in -DTWICE", "-D TWICE"),
        ("f95 -freal-4-real-8 -c f.f90 g.F90", "compiled with -freal-4-real-8", "--ignore-flag=-freal-*"),
        ("f95 -DN=$(touch ran) -c f.f90 g.F90", "compiled with -DN=$(touch ran)", "--ignore-flag=-DN=*"),
    ],
)
def test_what_cannot_be_followed_is_refused_by_name(log, said, way, write, run):
    write({"log": log, "f.f90": F, "g.F90": G})
    assert said in run(TRANSLATE, 2)
    run(f"{TRANSLATE} {way}")
    assert not Path("ran").exists()


def test_only_the_files_that_are_reached_must_agree(write):
    log = "ifort -r8 -c f.f90 g.F90\nifort -i2 -c a.f90 b.f90 c.f90"
    write({"log": log, "f.f90": F, "g.F90": G, **{f"{name}.f90": f"subroutine {name}\nend\n" for name in "abc"}})
    assert float(value()) == 0.1


def test_gfortran_takes_the_byte_order_of_the_main_program(write):
    write({"main.f90": "program main\nend\n"})
    options = options_of("gfortran -c f.f90 g.F90\ngfortran -fconvert=big-endian main.f90 f.o g.o", write)
    assert options.byte_order == "big" and not options.for_file(Path("f.f90"))[0].objections


@pytest.mark.parametrize(
    ("command", "line", "said", "way"),
    [
        ("gfortran -fdefault-real-8", "y = 1d0/3", "f.f90:2: error: double precision has 16 bytes", "--default-real 8"),
        ("ifort", "open (9, access='direct', recl=1)", "f.f90:2: error: RECL counts", "--ignore-flag nobyterecl"),
        ("gfortran -fbackslash", r"print *, 'a\n'", "compiled with -fbackslash", "--ignore-flag=-fbackslash"),
    ],
)
def test_some_flags_matter_only_to_some_statements(command, line, said, way, write, run):
    write({"log": f"{command} -c f.f90", "f.f90": "subroutine f(y)\ny = 1\nprint '(1d9.2)', y\nend\n"})
    run(TRANSLATE)
    write({"f.f90": f"subroutine f(y)\n{line}\nend\n"})
    assert said in run(TRANSLATE, 2)
    run(f"{TRANSLATE} {way}")


def test_unknown_flags_and_lost_branches_are_named(write, run):
    source = "subroutine f(y)\n#ifdef __INTEL_COMPILER\n#endif\n!$ y = 2\nend\n"
    write({"log": "ifx -qopenmp -fnovel `touch ran` -c f.F90", "f.F90": source})
    said = run(TRANSLATE)
    for text in (
        "log:1: warning: for f.F90, fgpt does not know the flag -fnovel",
        "`touch ran`",
        "-qopenmp",
        "as gfor",
    ):
        assert text in said
    assert "-fnovel" not in run(f"{TRANSLATE} --ignore-flag=-fnovel") and not Path("ran").exists()
    with pytest.warns(UserWarning) as caught:
        fgpt.inspect(build="log")
    assert "-fnovel" in str(caught[0].message)


def test_a_macro_stays_text_in_the_makefile(write, run):
    define = r"""'-DT="$(shell touch ran) `touch ran`; \# #"'"""
    write({"log": f"gfortran {define} -c f.F90", "f.F90": "subroutine f\nprint '(a)', T\nend\ncall f\nend\n"})
    run("capture --build log --entry f -o copy")
    said = subprocess.check_output("make -s -C copy && copy/model", shell=True, text=True)
    assert said == "$(shell touch ran) `touch ran`; \\# #\n" and not Path("copy/ran").exists()


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("log", "make: Nothing to be done for 'all'.\n", "no command here compiles a Fortran file"),
        ("log", "\ngfortran -c gone.f90\n", "log:2: error: the build compiles gone.f90, which is not there"),
        ("log", "gfortran -c 'unclosed \"\\", "no command here"),
        ("a.json", '[{"directory": ".",\n', "a.json:2: error: this is not valid JSON"),
        ("a.json", '{"a": 1}', "each entry needs a `directory`"),
        ("a.json", '[{"directory": ".", "arguments": [1]}]', "each entry needs a `directory`"),
        ("a.json", "5", "each entry needs a `directory`"),
        ("folder/x", "", "there is no file folder"),
    ],
)
def test_a_file_that_is_no_build(name, text, said, write, run):
    write({name: text})
    assert said in run(f"inspect --build {name.partition('/')[0]}", 2)


def test_a_build_elsewhere_or_on_copies_lends_its_flags_to_the_originals(write, run):
    log = "+ cd /elsewhere/model\n+ ftn -Iinc -c physics/g.F90\n+ cd bin\n+ ftn -c f.f90\n"
    files = {"src/f.f90": F, "src/physics/g.F90": f'#include "on.h"\n{G}', "src/inc/on.h": "#define TWICE\n"}
    write({"log": log, **files, "src/stubs/g.F90": G, "more/h.f90": "subroutine h\nend\n"})
    assert "name the folder of the originals" in run(TRANSLATE, 2)
    with pytest.warns(UserWarning, match="for g.F90 and 1 more files, the path in the command is not there"):
        assert value(sources="src") == pytest.approx(0.2)
    assert "does not compile more," in run(f"{TRANSLATE} src more")
    write({"log": "cd bin; f95 -DTWICE -c f.f90 g.F90", "bin/f.f90": F, "bin/g.F90": G})
    assert value(sources="src") == pytest.approx(0.2)  # only the stub has the text of the copy
    Path("bin/g.F90").unlink()
    assert "may be src/physics/g.F90 or src/stubs/g.F90" in run(f"{TRANSLATE} src", 2)
