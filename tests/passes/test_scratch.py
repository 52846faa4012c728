"""Scratch that a callee declares INTENT(OUT), and leaves alone in some column. gfortran has the last column's value."""

import functools

import numpy as np
import pytest
from oracle import N, Probe, assert_close

import fgpt

PROGRAM = """subroutine probe(n, x, y)
real(8) :: x(n), y(n), w(4), v(4), s
integer :: m(4)
do i = 1, n
  call fill(x(i), top, w, s, m)
  {use}
end do
contains
subroutine fill(t, top, w, s, m)
  real(8), intent(in) :: t
  real(8), intent(out) :: w(4), s
  integer, intent(out) :: m(4)
  top = merge(2, 3, t > 0)
  if (t > 50) return
  s = t/2
  do k = 1, nint(top)
    w(k) = t*k
    m(k) = k + nint(t)
  end do
end subroutine
real(8) function floored(a)
  real(8) :: a(:)
  floored = {inner}
end function
end
"""
# The marked line is the first to use what the callee may have left.
USES = {
    "maximum": "y(i) = max(w(1), 0d0) ! here",
    "scalar": "y(i) = 2*s ! here\nif (y(i) < 0) y(i) = 0",
    "integer": "y(i) = sum(m(:nint(top))) ! here",
    "both_sides": "y(i) = 0\nif (w(1) > 0 .and. w(2) > 0) y(i) = 1 ! here",
    "copied": "v = w\ny(i) = merge(1, 2, v(2) > 1) ! here",
    "masked": "v = 0\nwhere ([1, 2, 3, 4] <= top) v = w**2 ! here\ny(i) = maxval(v)",
    "in_callee": "y(i) = floored(w(:2))",
}
SLOW = pytest.mark.slow
ODD = np.where(np.arange(N) == 5, 99.0, np.linspace(-1, 2, N))


@functools.cache
def probe(use, **options):
    return Probe(PROGRAM.format(use=use, inner="maxval(a) ! here"), **options)


def kinds(program):
    report = fgpt.inspect(program.options.sources[0], entry="probe", to="numpy")
    return [loop.kind for loop in report.loops if "do i =" in loop.source]


@pytest.mark.parametrize("target", ["numpy", pytest.param("jax", marks=SLOW), pytest.param("rewrite", marks=SLOW)])
@pytest.mark.parametrize("name", USES)
def test_columns_run_at_once_and_a_use_of_what_one_has_not_set_is_an_error(name, target):
    program = probe(USES[name])
    program.check(target)
    assert kinds(program) == ["map"]
    line = program.options.sources[0].read_text().partition("! here")[0].count("\n") + 1
    with pytest.raises(RuntimeError, match=f"probe.f90:{line}: . is used, but this trip of the loop has not set it"):
        np.asarray(program.model(target).probe(n=N, x=ODD).y)


def test_the_way_forward_gives_the_value_of_the_column_before():
    program = probe(USES["maximum"], zero_locals=True)
    assert_close("numpy", program.model("numpy").probe(n=N, x=ODD).y, program.expected(ODD)[0], 1e-12)


def test_a_use_that_cannot_be_checked_keeps_the_columns_in_order():
    program = probe("y(i) = maxval([(w(k), k=1, 2)])")
    assert_close("numpy", program.model("numpy").probe(n=N, x=ODD).y, program.expected(ODD)[0], 1e-12)


def test_a_nan_that_shows_in_the_results_needs_no_check():
    program = probe("y(i) = 2*w(1) + s")
    assert "has_no_value" not in program.text("numpy")
    assert np.flatnonzero(np.isnan(program.model("numpy").probe(n=N, x=ODD).y)).tolist() == [5]
