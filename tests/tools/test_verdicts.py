"""`fgpt verify` passes only what it compared and found to agree, and does not fail what is right."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from fgpt.replay import snapshot

VERIFY = "verify f.f90 --entry f"
ROUNDING = """\
subroutine f(x, t, flag, cancels, residual, library, decades, filled, switched, chaos)
  real(8), intent(in) :: x(50), t(4), flag(4)
  real(8), intent(out) :: cancels(50), residual(50), library(50), decades(50), filled(50), switched(4), chaos(50)
  cancels = 1 - exp(-1d-8*x)
  residual = (x/3)*3 + x/7*7 - 2*x
  library = 1 - cos(1d-3*x)
  decades = 10**(-12*x)
  filled = x
  filled(::2) = 1d15
  switched = merge(1d0, 1.00001d0, t > 273.15d0 .or. flag == 1)
  chaos = x/3
  do i = 1, 200
    chaos = 3.9d0*chaos*(1 - chaos)
  end do
end subroutine
"""
INPUTS = "[inputs]\nt = 273.15\nflag = 0\n"


def rows(printed):
    return {line.split()[0]: line for line in reversed(printed.splitlines()) if line.startswith("  ")}


def package_of(run, text, source, options=""):
    """Translate `text`, and leave `source` as the original."""
    Path("f.f90").write_text(text)
    run(f"translate f.f90 --entry f --to numpy -o out {options}")
    Path("f.f90").write_text(source)
    return f"{VERIFY} --package out {options}"


def changed(text, *pairs):
    for old, new in pairs:
        assert old in text
        text = text.replace(old, new)
    return text


def test_rounding_that_the_fortran_magnifies_is_allowed_also_without_a_compiler(run, monkeypatch):
    Path("fgpt.toml").write_text(INPUTS)
    other = changed(
        ROUNDING,
        ("exp(-1d-8*x)", "exp(-0.5d-8*x)**2"),
        ("(x/3)*3 + x/7*7", "x/11*11 + x/49*49"),
        ("cos(1d-3*x)", "(cos(5d-4*x)**2 - sin(5d-4*x)**2)"),
        ("3.9d0*chaos*(1 - chaos)", "3.9d0*(chaos*(1 - chaos))"),
    )
    verify = package_of(run, other, ROUNDING)
    printed = run(f"{verify} --save saved", 2)
    assert printed.endswith("NOT VERIFIED: cannot judge chaos.\n") and "when only its rounding changes" in printed
    assert all("own rounding" in rows(printed)[name] for name in ("cancels", "residual", "library"))
    monkeypatch.setenv("PATH", "")
    run(f"{verify} --snapshots saved --skip chaos")


def test_rounding_excuses_no_error(run):
    Path("fgpt.toml").write_text(INPUTS)
    wrong = changed(
        ROUNDING,
        ("-1d-8*x", "-1.0001d-8*x"),
        ("- 2*x", "- 2*x + 1d-12"),
        ("1d-3*x", "1.000001d-3*x"),
        ("10**(-12*x)", "max(10**(-12*x), 1d-20)"),
        ("filled = x", "filled = x + 1d-9"),
        ("t > 273", "t >= 273"),
    )
    found = rows(run(package_of(run, wrong, ROUNDING), 1))
    assert all("DIFFERS" in found[name] for name in ("cancels", "residual", "library", "decades", "filled", "switched"))


TRIGGERED = """\
subroutine f(x, area, cover, top, active)
  real(8), intent(in) :: x(90), area
  real(8), intent(out) :: cover(90)
  integer, intent(out) :: top(90)
  logical, intent(out) :: active(90)
  active = (x/3)*3 + x/7*7 - 2*x > 0
  active(31:) = x(31:) < area
  cover = merge(x/9, 0d0, active)
  top = merge(7, 1, active)
end subroutine
"""


def test_a_branch_that_the_last_bit_decides_neither_passes_nor_fails(run):
    Path("fgpt.toml").write_text("[inputs]\narea = 1e9\n")
    other = changed(TRIGGERED, ("(x/3)*3 + x/7*7", "x/11*11 + x/49*49"))
    assert run(package_of(run, other, TRIGGERED), 2).endswith("NOT VERIFIED: cannot judge cover, top, active.\n")
    found = rows(run(package_of(run, changed(other, ("7, 1", "7, 2"), ("< area", "< 1")), TRIGGERED), 1))
    assert all("DIFFERS" in found[name] for name in ("cover", "top", "active"))


def test_outputs_without_numbers_and_entries_without_outputs_are_not_verified(run):
    Path("f.f90").write_text(
        "subroutine f(x, huge, gaps, some)\nreal(8) :: x(12), huge(12), gaps(12), some(12)\nhuge = exp(9999/x)\n"
        "gaps = sqrt(-x)\ngaps(1) = 1\nsome = sqrt(x - 1)\nend\nsubroutine guard(x)\nif (x < 0) stop\nend\n"
    )
    printed = run(f"{VERIFY} --entry guard --to fortran", 2)
    assert printed.endswith("NOT VERIFIED: cannot judge huge, gaps; nothing was compared for guard.\n")
    assert "guard is not checked" in run(f"{VERIFY} --entry guard --to fortran --skip huge --skip gaps --skip guard")


def test_an_entry_that_only_prints_is_compared_by_that(run):
    text = "subroutine f(x)\nreal(8), intent(in) :: x\nprint *, 'x is', {}\nend\n"
    assert "printed-numbers: 1 of 1 values differ" in run(package_of(run, text.format("-x"), text.format("x")), 1)


KEPT = """\
subroutine f(x, y)
  real(8) :: x(4), y(4), heating(9000)
  integer :: step = 0
  if (mod(step, 3) == 0) heating(:4) = x
  step = step + 1
  y = x + heating(:4)
end subroutine
subroutine start()
  real(8), allocatable, save :: w(:)
  allocate (w(2))
  w = 1
  w = 2*w
end subroutine
"""


def test_an_entry_with_state_is_called_again_and_large_locals_last(run):
    forgetful = changed(KEPT, ("  if (mod", "  heating = 0\n  if (mod"))
    printed = run(f"{package_of(run, forgetful, KEPT, '--entry start')} --save saved", 1)
    assert "f (3 calls)" in printed and "in call 2" in printed and "start is called only once" in printed
    first, second = map(snapshot.read, snapshot.find(Path("saved"))[:2])
    np.testing.assert_array_equal(second.after["y"].data, second.before["x"].data + first.before["x"].data)


@pytest.mark.parametrize(("size", "option"), [(9000, ""), pytest.param(4, "--save-locals", marks=pytest.mark.slow)])
def test_a_local_that_lasts_is_state_in_snapshots(run, size, option):
    Path("f.f90").write_text(
        f"subroutine f(new, x, y)\nlogical :: new\nreal(8) :: x(4), y(4), old({size})\n"
        "if (new) old(:4) = x\ny = x + old(:4)\nend\n"
    )
    assert "f (3 calls)" in run(f"{VERIFY} --to numpy --save saved {option}")
    run(f"{VERIFY} --to numpy --snapshots saved {option}")


UNSET = """\
module m
  type dials
    real(8) :: gain, spare
  end type
  real(8), allocatable :: kept(:); real(8), save :: total
contains
  subroutine f(x, y, z, set)
    real(8), intent(in) :: x(4)
    real(8), intent(out) :: y(4), z(4)
    type(dials), intent(out) :: set
    type(dials) :: own
    real(8) :: offset
    real(8), allocatable :: work(:)
    if (x(1) > 5) offset = 1
    y = x + offset
    allocate (work(4), kept(3))
    z = x + work
    kept(1) = x(1)
    total = total + x(1)
    own%gain = 2
    set = own
  end subroutine
end module
"""


def test_results_of_unset_storage_are_not_verified_but_storage_that_stays_unset_is_no_fault(run):
    Path("f.f90").write_text(UNSET)
    printed = run(f"{VERIFY} --to fortran", 2)
    assert printed.endswith("NOT VERIFIED: cannot judge y, z.\n") and "f.f90:15 reads offset before" in printed
    assert "Elements of m.kept that nothing sets" in printed
    run(f"{VERIFY} --to fortran --zero-locals")


@pytest.mark.parametrize(
    ("use", "message"),
    [
        ("y = 2*a(n + 1)", "It is a dummy, declared as a(n) at f.f90:6"),
        ("call whole(n, a, y)", "f.f90:6 declares the dummy a(n), but half passes it to whole"),
    ],
)
def test_a_failure_names_a_short_dummy(run, edit, use, message):
    Path("f.f90").write_text(
        "subroutine f(n, x, y)\nreal(8) :: x(n, 2), y\ncall half(n, x, y)\nend\n"
        f"subroutine half(n, a, y)\nreal(8) :: a(n), y\n{use}\ny = y + 7\nend\n"
        "subroutine whole(n, b, y)\nreal(8) :: b(n, 2), y\ny = sum(b)\nend\n"
    )
    Path("out").mkdir()
    Path("out/sources.txt").write_text("f.f90\n")
    shutil.copy("f.f90", "out")
    edit("out/f.f90", "+ 7", "+ 8")
    assert message in run(f"{VERIFY} --package out", 1)


def test_flushed_subnormals_are_named(run):
    Path("f.f90").write_text("subroutine f(x, y)\nreal :: x(4), y(4), w(4)\nw = (1e-20*x)**2\ny = w*(1 + x)/w\nend\n")
    assert "The cause is subnormal numbers" in run(VERIFY, 1)


def test_physics_that_stops_at_one_kelvin_gets_physical_inputs(run):
    Path("f.f90").write_text("subroutine f(air, y)\nreal :: air  ! [K]\nif (air < 100) stop\ny = air\nend\n")
    assert "air in 260..300" in run(f"{VERIFY} --to fortran")


def test_the_compiler_is_the_one_that_fc_names(run, monkeypatch):
    Path("f.f90").write_text("subroutine f(x)\nx = 2\nend\n")
    Path("other").write_text('#!/bin/sh\n[ "$2" = --version ] || exec gfortran "$@"\n')
    os.chmod("other", 0o755)
    monkeypatch.setenv("FC", "./other -ffree-line-length-none")
    assert "which is not gfortran" in run(f"{VERIFY} --to numpy")
    monkeypatch.setenv("FC", "absent-compiler")
    assert "FC names absent-compiler" in run(f"{VERIFY} --to numpy", 2)
