"""What other compilers need of GPU Fortran. Every case of this folder, and every probe, is held to `limits.py` too."""

import os
import re
import subprocess
from pathlib import Path

import oracle
import pytest
from offload import limits
from offload.harness import TARGETS, check, check_program, main_program, on_host, program, text

import fgpt

BLOCKS = {
    "cycles of fused loops": "do i = 1, n\nif (x(i) > 1) cycle\na(i, 1) = 0\nend do\n"
    "do i = 1, n\nif (x(i) > 0) then\nb(i, 1) = 1\nif (x(i) > 2) cycle\nend if\nc(i, 1) = a(i, 1)\nend do",
    "goto in a kernel": "do i = 1, n\ndo k = 1, m\nif (a(i, k) > 2) go to 10\nend do\n"
    "b(i, 1) = 0\n10 c(i, 1) = k\nend do",
    "named if": "do i = 1, n\nwet: if (x(i) > 0) then\ndo k = 1, m\nif (a(i, k) > 3) exit wet\nend do\n"
    "b(i, 2) = 9\nend if wet\nend do",
    "arrays": "do i = 1, n\nblock\nreal(8) :: v(0:n), w(3)\nw(1 + mod(i, 3)) = i\nv = x(i)\n"
    "b(i, 1) = sum(v) + w(1 + mod(i, 3))\nend block\nend do",
    "changing size": "do k = 1, 3\nj = k + 1\nblock\nreal(8) :: v(-1:j)\nj = 0\nv = k\nblock\nreal(8) :: w(size(v))\n"
    "w = v\ny(k) = y(k) + sum(w) + ubound(v, 1)\nend block\nend block\nend do",
    "strings, records and allocatables": "do k = 1, 3\nblock\ncharacter(k) :: word\ntype(box) :: one, some(k)\n"
    "real(8), allocatable :: v(:)\ninteger, save :: calls = 0\nword = 'abcdef'\ncalls = calls + 1\n"
    "allocate (one%v(2), v(k))\none%k = one%k + 1\nsome%k = some%k + 2\n"
    "y(k) = len(word) + one%k + sum(some%k) + size(v) + calls\nend block\nend do",
}
BOX = "module physics\ntype box\ninteger :: k = 4\nreal(8), allocatable :: v(:)\nend type\nend module"


@pytest.mark.parametrize("name", ["all", *(pytest.param(name, marks=pytest.mark.slow) for name in BLOCKS)])
def test_no_block_is_left(name):
    probe = check(program(BLOCKS.get(name) or "\n".join(BLOCKS.values()), before=BOX))
    assert not re.search(r"end block", text(probe) + text(probe, "openmp"))
    assert "do i = 1, n" not in on_host(probe.options)


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        ("modulo(int(i, 8), 5_8)", "nvfortran has no MODULO of 8-byte integers"),
        ("merge((1d0, 2d0), cmplx(x(i), 0, 8), x(i) > 0)", "nvfortran has no MERGE of complex numbers"),
        ("acosd(x(i)/4)", "the device has no ACOSD"),
        ("ishftc(i, 2, 5)", "the device has no ISHFTC"),
    ],
)
def test_an_intrinsic_that_a_device_may_lack_stays_on_the_host(value, reason):
    probe = oracle.Probe(program(f"do i = 1, n\ny(i) = {value}\nend do"))
    assert on_host(probe.options)["do i = 1, n"].startswith(reason)


def test_many_tables_are_filled_on_the_host():
    fills = "".join(f"k(:, {j}) = [{j}d0, 2d0, 3d0]\n" for j in range(1, 201))
    probe = oracle.Probe(f"""subroutine probe(n, x, y)
real(8) :: x(n), y(n), k(3, 200)
{fills}do i = 1, n
  y(i) = x(i)*k(1, 16*i)
end do
end""")
    assert set(on_host(probe.options).values()) == {"it fills a table"}
    probe.check("openacc")


@pytest.mark.parametrize(
    ("body", "in_lanes"),
    [
        ("y(i) = exp(x(i))**1.5d0", True),
        ("y(i) = sin(x(i))", False),
        ("y(i) = twice(x(i))", False),
        ("do k = 1, 40\nw(k) = k*x(i)\nend do\ny(i) = w(1 + mod(i, 40))", False),
    ],
)
def test_an_openmp_kernel_that_needs_a_stack_has_no_simd(body, in_lanes):
    source = f"""
subroutine probe(n, x, y)
  real(8) :: x(n), y(n), w(40), twice
  do i = 1, n
    {body}
  end do
end
real(8) function twice(x)
  real(8) :: x
  twice = 2*x
end
"""
    assert re.findall(r"parallel do( simd)?", text(oracle.Probe(source), "openmp")) == [" simd" * in_lanes]


KERNEL = "subroutine s(n)\ninteger :: n\n{}\n!$acc parallel loop {}\ndo i = 1, n\n{}\nend do\nend subroutine\n"
ROUTINE = "subroutine r(n)\ninteger :: n\n{}\n!$acc routine seq\n{}\nend subroutine\n"
FAULTS = {
    "BLOCK": KERNEL.format("", "", "block\nend block"),
    "input or output": KERNEL.format("", "", "write (*, *) i"),
    "STOP": ROUTINE.format("", "if (n > 1) error stop"),
    "a string": ROUTINE.format("", "n = len('a')"),
    "allocation": KERNEL.format("", "", "allocate (v(n))"),
    "array syntax": ROUTINE.format("", "v(1:n) = 0"),
    "a run-time function": ROUTINE.format("", "n = maxloc(v, 1)"),
    "a type-bound call": ROUTINE.format("", "call v%f(n)"),
    "a call of a procedure that": KERNEL.format("", "", "call f(n)") + "subroutine f(n)\nn = 1\nend subroutine",
    "an automatic array": ROUTINE.format("real :: v(n)", "n = 1"),
    "a device routine with a saved": ROUTINE.format("real, save :: v", "n = 1"),
    "a table": ROUTINE.format("real, parameter :: v(2) = 1", "n = v(n)"),
    "a module's array": "module m\nreal :: v(2)\nend module\n" + ROUTINE.format("", "n = v(n)"),
    "a private array": KERNEL.format("real :: v(n)", "private(v)", "v(1) = 0"),
    "a reduction": KERNEL.format("complex :: z", "reduction(+: z)", "z = z + 1"),
    "a component": KERNEL.format("", "present(a%v)", "n = 1"),
    "a jump": "subroutine s\n!$acc data copy(v)\nreturn\n!$acc end data\nend subroutine",
    "an internal procedure": f"subroutine h\nn = 1\ncontains\n{ROUTINE.format('', 'n = 1')}end subroutine",
}


@pytest.mark.parametrize("name", FAULTS)
def test_the_reader_of_limits_finds_each_fault(name):
    (found,) = set(limits.faults(FAULTS[name]))
    assert found.startswith(name)


FLANG = "flang-new-19"
PROBES = sorted(
    file for group in ("core", "wide", "every") for file in Path(__file__).parents[1].glob(f"probes/{group}_*")
)


def with_flang(probe, target):
    folder = probe.folder(target)
    subprocess.run(["make", "-s", f"FC={FLANG}", "FFLAGS=-O1"], cwd=folder, check=True)
    (folder / "main.f90").write_text(main_program(probe))
    subprocess.run([FLANG, "main.f90", *sorted(folder.glob("*.o"))], cwd=folder, check=True)
    check_program(f"{target} with flang", probe, folder / "a.out")


@pytest.mark.slow
@pytest.mark.flang
@pytest.mark.parametrize("target", TARGETS)
def test_flang_builds_and_runs_the_host_form(target):
    with_flang(oracle.Probe(program("\n".join(BLOCKS.values()), before=BOX)), target)


@pytest.mark.slow
@pytest.mark.flang
@pytest.mark.parametrize("file", PROBES, ids=lambda file: file.stem)
def test_flang_on_the_probes(file):
    with_flang(oracle.Probe(file), "openacc")


SOURCE = "subroutine step(n, x)\nreal(8) :: x(n)\nx = 2*x\nend"


def outcomes(tmp_path):
    (tmp_path / "step.f90").write_text(SOURCE)
    report = fgpt.verify(tmp_path / "step.f90", entry="step", to="openmp")
    assert not report.passed and "NOT VERIFIED" in str(report) and "This check did not run" in str(report)
    return [one.outcome for one in report.checks]


@pytest.mark.slow
@pytest.mark.flang
def test_verify_does_not_pass_on_checks_that_flang_cannot_run(tmp_path, monkeypatch):
    monkeypatch.setenv("FC", FLANG)
    assert outcomes(tmp_path) == ["passed", "inconclusive", "inconclusive"]


def test_verify_does_not_pass_where_the_simulated_device_does_not_load(tmp_path, monkeypatch):
    compiler = tmp_path / "fortran"
    compiler.write_text('#!/bin/sh\ncase "$*" in *-shared*) exit 1;; esac\nexec gfortran "$@"\n')
    compiler.chmod(0o755)
    monkeypatch.setenv("FC", os.fspath(compiler))
    assert outcomes(tmp_path) == ["passed", "passed", "inconclusive"]
