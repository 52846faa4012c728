"""Programs that count on the way gfortran stores variables, in the Fortran targets."""

import re

import pytest
from offload import harness
from oracle import FORTRAN_FLAGS, Probe

SOURCE = """
subroutine probe(n, x, y)
  integer :: n
  real(8) :: x(n), y(n), field(4, 3), kept(20000)
  logical, save :: first = .true.
  if (first) kept(1:n) = x
  first = .false.
  y = x
  call accumulate(n - 1, y(1), y(2))
  field = reshape(y, [4, 3])
  call middle(4, 3, field)
  y = reshape(field, [12]) + kept(1:n)
end
subroutine accumulate(m, a, b)
  real(8) :: a(m), b(m)
  do i = 1, m
    b(i) = b(i) + 0.5d0*a(i)
  end do
end
subroutine middle(im, jm, a)
  real(8) :: a(im)
  call scale_all(im, jm, a)
end
subroutine scale_all(im, jm, a)
  real(8) :: a(im, jm)
  do i = 1, im*jm
    a(i, 1) = sin(a(i, 1))
  end do
end
"""


@pytest.fixture(scope="module")
def probe():
    return Probe(SOURCE)


@pytest.mark.parametrize("target", FORTRAN_FLAGS)
def test_equals_gfortran(probe, target):
    probe.check(target)
    # What is left on the stack could pass by luck.
    assert re.search(r"save ::.*kept|use probe_state.*kept", probe.text(target))


@pytest.mark.slow
def test_on_a_simulated_device_and_on_threads():
    harness.check(SOURCE)
