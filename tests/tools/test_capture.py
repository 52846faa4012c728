"""`fgpt capture`: what the instrumented model records, and that it still is the model."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from fgpt.replay import snapshot

THREADS = """\
module work
  implicit none
contains
  pure subroutine square(x, y)
    real(8), intent(in) :: x(100)
    real(8), intent(out) :: y(100)
    y = x*x
  end subroutine
end module
program main
  use work
  real(8) :: x(100, 64), y(100, 64)
  integer :: i
  x = spread([(i, i=1, 64)], 1, 100)
  !$omp parallel do
  do i = 1, 64
    call square(x(:, i), y(:, i))
  end do
end program
"""

OLD = """\
      SUBROUTINE STEP(N, X)
C     Température
      IMPLICIT DOUBLE PRECISION (A-H, O-Z)
      DIMENSION X(*)
      COMMON // SCALE, NCALL
      DATA SUM /1D0/
      F(A) = A*SCALE
      NCALL = NCALL + 1
      DO 10 I = 1, N
      SUM = SUM + X(I)
   10 X(I) = F(X(I)) +
     &  SUM
      IF (NCALL .EQ. 1) RETURN
\tIF (NCALL .EQ. 2) GO TO 99
      X(1) = 0
   99 END
      PROGRAM MAIN
      DOUBLE PRECISION X(3), SCALE
      COMMON // SCALE, NCALL
      DATA X /1, 2, 3/
      SCALE = 0.5
      NCALL = 0
      DO 20 I = 1, 3
   20 CALL STEP(3, X)
      END
"""

RECORDS = """\
module cells
  implicit none
  private
  public :: cell, make, age
  type layer
    real :: ice = 1
    logical(1) :: frozen = .false.
  end type
  type cell
    private
    type(layer) :: top(0:1)
    real(8), allocatable :: heat(:, :)
    real(8), pointer :: rain(:) => null()
    character(:), allocatable :: name
    complex(8) :: wave = (1, 2)
  end type
contains
  subroutine make(c)
    type(cell), intent(out) :: c
    allocate (c%heat(-1:1, 2), c%rain(2))
    c%heat = 3; c%rain = 4; c%name = 'tarn'
  end subroutine
  function age(c) result(total)
    type(cell), intent(inout) :: c(2:)
    real(8) :: total
    c(2)%heat(-1, 2) = c(2)%rain(1) + len(c(2)%name) + aimag(c(2)%wave)
    c(3)%top(0)%frozen = .not. allocated(c(3)%heat); total = sum(c(2)%heat); return
  end function
end module
program main
  use cells
  type(cell) :: c(2)
  call make(c(1))
  print *, age(c)
end program
"""


def numbers(folder):
    return [snapshot.read(path).call for path in snapshot.find(Path(folder))]


def test_the_model_computes_what_it_did_and_its_sources_are_untouched(lake, record):
    sources = [f"src/{name}.f90" for name in ("kinds", "surface", "lake", "main")]
    subprocess.run(["gfortran", *sources, "-o", "plain"], check=True)
    assert subprocess.check_output("./plain", text=True) == Path("printed.txt").read_text()
    for file in Path(__file__).with_name("lake").iterdir():
        assert Path("src", file.name).read_bytes() == file.read_bytes()
    assert Path("cap/main.f90").read_bytes() == Path("src/main.f90").read_bytes()
    before = set(Path().rglob("*"))
    assert record("cap", "") == Path("printed.txt").read_text() and set(Path().rglob("*.fgpt")) <= before


def test_a_snapshot_holds_the_arguments_and_all_the_state(lake):
    first, second = map(snapshot.read, snapshot.find(Path("snaps"))[:2])
    assert (second.entry, second.call) == ("lake.lake_step", 2)
    assert first.before["sun"] is None and second.before["sun"].data == 3
    assert second.before["surface.drag"].data == 4e-3 and second.before["surface.scheme"].data == b"bulk    "
    assert second.before["water.capacity"].data == 42
    assert second.before["lake.mixing"].bounds == (0,) and second.before["lake.mixing"].data[1] == 0.1
    assert [part["lake.lake_step.clock"].data for part in (second.before, second.after)] == [1, 2]
    for name in ("t", "heat%by_point", "heat%total"):
        np.testing.assert_array_equal(first.after[name].data, second.before[name].data)
    assert first.before["t"].data[1, 2] == 290 - 0.5 * 12


def test_calls_are_chosen_by_flags_or_by_the_environment(lake, run, record):
    run("capture src --entry lake_step --every 5 --calls 3 --calls 12 -o chosen")
    record("chosen", "a/deep folder")
    assert numbers("a/deep folder") == [3, 5, 10, 12]
    record("chosen", "b", FGPT_CALLS="first=1, calls=7,9")
    assert numbers("b") == [1, 7, 9]


@pytest.mark.parametrize(("folder", "calls"), [("printed.txt/snaps", ""), ("new", "often")])
def test_a_failure_to_record_does_not_stop_the_model(lake, record, folder, calls):
    printed = record("cap", folder, FGPT_CALLS=calls)
    assert Path("printed.txt").read_text() in printed and printed.count("no more snapshots are recorded") == 1


def test_ranks_and_threads_never_share_a_file(run, record):
    Path("threads.f90").write_text(THREADS)
    run("capture threads.f90 --entry square --first 64 -o cap")
    record("cap", "", flags="-O1 -fopenmp")
    environment = {**os.environ, "FGPT_SNAPSHOTS": "snaps", "OMP_NUM_THREADS": "4"}
    ranks = [subprocess.Popen("cap/model", env=environment) for _ in range(3)]
    assert [rank.wait(60) for rank in ranks] == [0, 0, 0]
    calls = [snapshot.read(path) for path in snapshot.find(Path("snaps"))]
    assert sorted(call.before["x"].data[0] for call in calls) == sorted([*range(1, 65)] * 3)
    assert all((call.after["y"].data == call.before["x"].data ** 2).all() for call in calls)


def test_a_run_that_dies_loses_only_that_call(lake, run, record, edit):
    edit("src/lake.f90", "    do i = 1, n\n", "    if (clock > 2.5) call abort()\n    do i = 1, n\n")
    run("capture src --entry lake_step -o dying")
    record("dying", "cut", flags="-O0 -fno-backtrace")
    printed = run("verify src --entry lake_step --to fortran --snapshots cut")
    assert "lake_step (2 calls)" in printed and "00000003-0.fgpt is left out" in printed


def test_fixed_form_with_crlf_labels_and_an_assumed_size(run, record):
    Path("old.f").write_bytes(OLD.replace("\n", "\r\n").encode("latin-1"))
    assert "--extent x=n" in run("capture old.f --entry step -o cap", 2)
    run("capture old.f --entry step --extent x=n -o cap")
    record("cap", "snaps", flags="-std=legacy")
    calls = [snapshot.read(path) for path in snapshot.find(Path("snaps"))]
    assert calls[0].after["x"].data.tolist() == [2.5, 5, 8.5] and calls[2].after["x"].data[0] == 0
    assert [call.after["blank_common.ncall"].data for call in calls] == [1, 2, 3]
    run("verify old.f --entry step --to fortran numpy --snapshots snaps")


def test_arrays_of_records_with_private_components(run, record):
    Path("cells.f90").write_text(RECORDS)
    run("capture cells.f90 --entry age -o cap")
    record("cap", "snaps")
    (call,) = map(snapshot.read, snapshot.find(Path("snaps")))
    assert call.before["c(3)%heat"] is None and call.before["c(3)%rain"] is None
    assert call.after["c(2)%heat"].bounds == (-1, 1) and call.after["c(2)%heat"].data[0, 1] == 10
    assert call.after["c(3)%top(0)%frozen"].data and call.after["age"].data == 25
    assert call.before["c(2)%name"].data == b"tarn"
    run("verify cells.f90 --entry age --to fortran --snapshots snaps")


def test_the_other_byte_order_is_read(lake, run, record):
    run("capture src --entry lake_step --first 4 -o big")
    record("big", "swapped", flags="-O0 -fconvert=swap")
    assert snapshot.find(Path("swapped"))[0].read_bytes() != snapshot.find(Path("snaps"))[0].read_bytes()
    assert "PASSED" in run("diff snaps swapped --rtol 0")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("capture src -o out", "no entry"),
        ("capture src --entry main -o out", "main program"),
        ("capture src --entry lake_step --calls 0 -o out", "counted from 1"),
        ("capture src --entry lake_step --extent t=n;stop -o out", "--extent cannot be"),
        ("capture src --entry lake_step --force -o src", "would hide the source file"),
    ],
)
def test_refusals(lake, run, line, message):
    assert message in run(line, 2)
    assert not Path("out").exists() and not Path("src/Makefile").exists()
