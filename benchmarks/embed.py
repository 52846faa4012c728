"""What a small call costs a model when its entry is embedded: the bridge, JAX's dispatch, and the arithmetic.

    python benchmarks/embed.py

Exits 0 if a call takes under 0.2 ms more than in Fortran.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import fgpt

LIMIT = 0.2e-3
SOURCE = """\
module column
  implicit none
  type surface
    real(8) :: albedo = 0.2d0, heat = 0
  end type
  real(8) :: rate = 1d-3, total = 0
contains
  subroutine relax(n, dt, goal, t)
    integer, intent(in) :: n
    real(8), intent(in) :: dt, goal(n)
    real(8), intent(inout) :: t(n)
    t = t + dt*rate*(goal - t)
  end subroutine
  subroutine absorb(sun, ground)
    real(8), intent(in) :: sun(:)
    type(surface), intent(inout) :: ground
    if (sun(1) < 0) error stop 'no sun'
    ground%heat = ground%heat + (1 - ground%albedo)*sum(sun)
    total = total + ground%heat
  end subroutine
end module

program main
  use column
  implicit none
  real(8) :: t(32) = 280, goal(32) = 290, best(2) = huge(1d0)
  type(surface) :: ground
  integer(8) :: start, finish, ticks
  integer :: calls, round, which, i
  read *, calls
  do round = 1, 7  ! the first compiles
    do which = 1, 2
      call system_clock(start, ticks)
      do i = 1, calls
        if (which == 1) call relax(32, 1d0, goal, t)
        if (which == 2) call absorb(goal, ground)
      end do
      call system_clock(finish)
      best(which) = min(best(which), real(finish - start, 8)/ticks/calls)
    end do
  end do
  print *, best, sum(t), total
end program
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--calls", type=int, default=2000)
    calls = parser.parse_args().calls
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "column.f90").write_text(SOURCE)
        subprocess.run(["gfortran", "-O2", "column.f90", "-o", "original"], cwd=folder, check=True)
        fgpt.embed(folder / "column.f90", entry=["relax", "absorb"], output=folder / "embed")
        subprocess.run(["make", "-s", "-C", folder / "embed", "model"], check=True)
        fortran, embedded = (
            [float(word) for word in subprocess.check_output([folder / program], input=f"{calls}\n", text=True).split()]
            for program in ("original", "embed/model")
        )
    assert all(abs(b - a) <= 1e-12 * abs(a) for a, b in zip(fortran[2:], embedded[2:], strict=True))
    added = [b - a for a, b in zip(fortran[:2], embedded[:2], strict=True)]
    for title, seconds in zip(("arrays and scalars", "a record, state and a STOP"), added, strict=True):
        print(f"{title:28} {1e3 * seconds:.3f} ms more for each call")
    return max(added) >= LIMIT


if __name__ == "__main__":
    sys.exit(main())
