"""A subscript that leaves any axis but the last reads another element in gfortran, which no NaN may hide."""

import numpy as np
import pytest
from oracle import SMOOTH, N, Probe, assert_close

SLOW = [pytest.param(target, marks=pytest.mark.slow) for target in ("jax", "gradient", "rewrite")]

TABLES = """
module tables
  real(8), parameter :: fixed(3, 4) = reshape([(0.5d0*k, k=1, 12)], [3, 4])
  real(8) :: cube(2, 3, 4) = reshape([(0.25d0*k, k=1, 24)], [2, 3, 4])
  real(8) :: plane(3, 0:3) = reshape([(1.5d0*k, k=1, 12)], [3, 4])
end module
subroutine probe(n, x, y)
  use tables
  real(8) :: x(n), y(n), t, s(2), work(3, 4)
  work = fixed*x(1)
  do i = 1, n
    k = nint(min(max(x(i), -2d0), 5d0))
    {}
    y(i) = max(t, 0d0)*x(i)
  end do
end
"""


@pytest.mark.parametrize("target", ["numpy", *SLOW])
def test_a_table_gives_the_element_that_gfortran_reads(target):
    trip = """t = fixed(k, 2) + cube(k, 2, 2) + cube(1, k, 3) + plane(mod(i, 2) + 3, 1)
    s = plane(k, 1:2)
    do j = 1, 2
      t = t/2 + plane(j + 2, 2) + s(j)
    end do"""
    Probe(TABLES.format(trip)).check(target)


@pytest.mark.parametrize("target", ["numpy", SLOW[0]])
@pytest.mark.parametrize("far", ["-8", "14", "-huge(k)", "huge(k)"])
def test_what_lies_outside_a_table_is_nan(target, far):
    text = TABLES.format(f"k = merge({far}, 1, x(i) > 50)\nt = plane(k, 1); s(1) = cube(k, k, k)")
    model = Probe(text.replace("max(t, 0d0)*x(i)", "merge(t, s(1), mod(i, 2) == 0)")).model(target)
    x = np.where(np.arange(400) < 200, 99.0, 0)
    assert (np.isnan(model.probe(n=400, x=x).y) == (x > 50)).all()


@pytest.mark.parametrize("target", ["numpy", SLOW[0]])
@pytest.mark.parametrize(
    ("trip", "array"),
    [
        ("t = 0; if (x(i) > 50) t = work(mod(i, 2) + 3, 1)", "work"),
        ("plane(1, 2) = x(i); t = plane(merge(4, 1, x(i) > 50), 1)", "plane"),
    ],
)
def test_any_other_array_gives_an_error_where_a_nan_might_be_hidden(target, trip, array):
    probe = Probe(TABLES.format(trip))
    assert_close(target, probe.model(target).probe(n=N, x=SMOOTH[0]).y, probe.expected(SMOOTH[0])[0], 1e-15)
    with pytest.raises(RuntimeError, match=f"probe.f90:13: a subscript of {array} is out of range"):
        np.asarray(probe.model(target).probe(n=N, x=np.full(N, 99.0)).y)


def test_a_table_that_a_caller_changes_from_trip_to_trip_is_no_table():
    callee = "real(8) function f(k)\nuse tables\nf = plane(k, 1)\nend"
    text = TABLES.format("plane(1, 2) = x(i); t = f(merge(4, 1, x(i) > 50))").replace("t, s(2)", "t, f, s(2)")
    with pytest.raises(RuntimeError, match="a subscript of plane is out of range"):
        Probe(text + callee).model("numpy").probe(n=N, x=np.full(N, 99.0))
