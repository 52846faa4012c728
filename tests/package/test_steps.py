"""A model starts in NumPy, and its step goes into `lax.scan` as it is, with its files, clocks and calendar."""

import subprocess
from pathlib import Path

import jax
import numpy as np
import pytest
from oracle import new_folder

ENTRIES = Path(__file__).parent / "entries"
BASIN = """
module basin
  implicit none
  type date
    integer :: day, hour
  end type
  type(date) :: first, now
  integer :: n, every, record, steps = 0, passes, log_unit
  integer, allocatable :: depth(:)
  real(8), allocatable :: u(:)
  real(8) :: drag = 0.1d0, spent = 0
  character(12) :: dump = 'day_xx.bin', phase
  namelist /setup/ n, every
contains
  subroutine start(status)
    integer, intent(out) :: status
    integer :: i
    open (10, file='setup.nml')
    read (10, nml=setup, iostat=status)
    close (10)
    allocate (u(n), depth(n))
    open (10, file='initial.bin', access='stream')
    read (10) (u(i), i=1, 2)
    read (10) (u(i), i=3, n); close (10)
    depth = [(1 + mod(i, 3), i=1, n)]
    open (11, file='wind.txt', position='rewind')
    open (newunit=log_unit, file='run.log')
    first = date(2, 0)
    now = first
  end subroutine
  subroutine advance()
    real(8) :: wind(n), work(first%day), before, after
    integer :: i, k, unit, status
    logical :: there
    phase = 'dynamics'
    passes = 2
    steps = steps + 1
    read (11, *) record, (wind(i), i=1, 2), (wind(i), i=3, n)
    do k = 1, 20
      call cpu_time(before)
      u = u + (wind - drag*u*abs(u))/40
      call cpu_time(after)
      spent = spent + (after - before)
    end do
    do i = 1, n
      do k = 1, depth(i)*passes
        u(i) = u(i)*(1 - drag/50)
      end do
    end do
    work = u(1)
    now%hour = now%hour + 12
    if (now%hour == 24) now = date(now%day + 1, 0)
    if (mod(steps, every) == 0) then
      write (dump(5:6), '(i2.2)') now%day
      inquire (file=dump, exist=there)
      open (newunit=unit, file=dump, form='unformatted', iostat=status)
      if (status /= 0) stop 'no dump'
      write (unit) record, real(u)
      close (unit)
      write (log_unit, '(a, l2, i3, f9.4)') trim(dump), there, record, sum(work)
      flush (log_unit)
    end if
  end subroutine
end module
"""
MAIN = """
use basin
call start(i)
do k = 1, 6
  call advance
end do
print *, u
end
"""
SLOW = """
module slow
  real(8) :: u(40) = 1, gain
  real(8), allocatable :: table(:)
  integer :: calls = 0, ticks = 0
contains
  subroutine lazy(x)
    real(8), intent(inout) :: x
    integer :: n
    if (.not. allocated(table)) then
      open (10, file='table')
      read (10, *) n
      allocate (table(n))
      read (10, *) table
      close (10)
    end if
    x = x*sum(table)
  end subroutine
  subroutine growing()
    real(8), allocatable :: w(:)
    calls = calls + 1
    allocate (w(calls))
    w = 1
    u = u + sum(cshift(w, 1))
  end subroutine
  subroutine rows()
    open (10, file='table')
    do i = 1, 40
      read (10, rec=ticks + i) gain
      u(i) = u(i)*gain
    end do
    ticks = ticks + 1
  end subroutine
  subroutine stamp(text)
    character(8), intent(out) :: text
    call date_and_time(date=text)
  end subroutine
end module
"""
FIRST_USE = """
module radiation
  integer :: steps = 0, last = 0
  real(8) :: u(6) = 1
  real(8), allocatable :: weights(:), total(:)
contains
  subroutine heat(n, v)
    real(8) :: v(n)
    if (n /= last) then
      if (allocated(weights)) deallocate (weights)
      allocate (weights(n))
      weights = [(i, i=1, n)]
      last = n
    end if
    v = v + weights/sum(v)
  end subroutine
  subroutine advance()
    if (steps == 0) then
      allocate (total(6))
      total = 0
    end if
    if (mod(steps, 3) == 0) call heat(6, u)
    total = total + u
    steps = steps + 1
  end subroutine
  subroutine history(step, field)
    integer, intent(in) :: step
    real(8), intent(in) :: field(2)
    character(6) :: name = 'h?.bin'
    write (name(2:2), '(i1)') step
    open (30, file=name, access='stream')
    write (30) field
    close (30)
  end subroutine
end module
"""


def run(model, name, steps):
    return jax.lax.scan(lambda model, _: (getattr(model, name)().model, None), model, length=steps)[0]


def notes(package):
    path = Path(package.__file__).with_name("NOTES.txt")
    return path.read_text() if path.exists() else ""


def lay_out(folder):
    (folder / "setup.nml").write_text("&setup n=5, every=3 /\n")
    np.arange(5.0).tofile(folder / "initial.bin")
    (folder / "wind.txt").write_text("".join(f"{7 * k} {k} 1 -2 0.5 3\n" for k in range(6)))
    return folder


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(lay_out(tmp_path))


@pytest.fixture
def basin(build):
    return build(BASIN, "start advance", "jax")


def test_a_run_in_a_scan_leaves_the_files_that_gfortran_does(basin):
    reference = lay_out(new_folder())
    (reference / "main.f90").write_text(BASIN + MAIN)
    subprocess.run(["gfortran", "main.f90"], cwd=reference, check=True)
    printed = subprocess.run(["./a.out"], cwd=reference, check=True, capture_output=True, text=True).stdout
    end = run(basin.Model().start().model, "advance", 6).basin
    np.testing.assert_allclose(end.u, np.array(printed.split(), float), rtol=1e-14)
    assert (end.now.day, end.now.hour, end.record, str(end.dump)) == (5, 0, 35, "day_05.bin") and end.spent > 0
    jax.effects_barrier()
    for name in ("run.log", "day_03.bin", "day_05.bin"):
        assert Path(name).read_bytes() == (reference / name).read_bytes()
    assert notes(basin).startswith("source.f90:19: note: start runs in NumPy") and notes(basin).count("\n") == 1


@pytest.mark.slow
def test_a_gradient_reads_and_writes_once(basin):
    def total(model, drag):
        return run(model.replace(basin={"drag": drag}), "advance", 6).basin.u.sum()

    slope = jax.block_until_ready(jax.grad(total, 1)(basin.Model().start().model, 0.1))
    jax.effects_barrier()
    assert len(Path("run.log").read_text().splitlines()) == 2
    above, below = (float(total(basin.Model().start().model, 0.1 + step)) for step in (1e-6, -1e-6))
    assert slope == pytest.approx((above - below) / 2e-6, rel=1e-7)


@pytest.mark.slow
def test_the_members_of_an_ensemble_share_what_is_read(basin):
    model = basin.Model().start().model
    step = jax.vmap(lambda drag: run(model.replace(basin={"drag": drag}), "advance", 2).basin)
    end = step(np.array([0.1, 0.1, 0.2]))
    assert end.record.tolist() == [7, 7, 7] and (end.u[0] == end.u[1]).all() and (end.u[0] != end.u[2]).all()


def test_the_end_of_a_file_stops_a_step(basin):
    Path("wind.txt").write_text("")
    with pytest.raises(basin.FortranStop, match=r"source.f90:38: Fortran runtime error: End of file"):
        basin.Model().start().model.advance()


def test_what_is_not_compiled_is_reported_with_its_cause(build):
    slow = build(SLOW, "lazy growing rows stamp", "jax")
    told = notes(slow)
    assert "source.f90:12: note: a call of lazy that gets here is not jitted: JAX must know n" in told
    assert "source.f90:7: note: lazy may change the structure of the model, since it allocates" in told
    assert "source.f90:22: note: growing compiles anew at each call and cannot go into lax.scan" in told
    assert "source.f90:28: note: this loop is unrolled" in told
    Path("table").write_text("2\n3 4\n")
    with pytest.raises(RuntimeError, match="source.f90:12: this READ would happen once"):
        jax.jit(lambda x: slow.Model().lazy(x=x).x)(1.0)
    jax.effects_barrier()
    out = slow.Model().lazy(x=1.0)
    assert out.x == 7 and jax.jit(lambda x: out.model.lazy(x=x).x)(2.0) == 14
    assert slow.Model().growing().model.growing().model.slow.u[0] == 4
    assert str(jax.jit(lambda: slow.Model().stamp().text)()).isdigit()


def test_numpy_makes_the_call_that_sets_up_and_jax_the_others(build):
    package, plain = build(FIRST_USE, "advance", "jax"), build(FIRST_USE, "advance", "numpy").Model()
    assert [line.partition(": note")[0] for line in notes(package).splitlines()] == ["source.f90:18", "source.f90:9"]
    with pytest.raises(RuntimeError, match="source.f90:18: this is set up by the first call"):
        run(package.Model(), "advance", 2)
    model = package.Model().advance().model
    for _ in range(8):
        plain.advance()
    np.testing.assert_allclose(run(model, "advance", 7).radiation.total, plain.radiation.total, rtol=1e-15)
    with pytest.raises(package.FortranStop, match="source.f90:18: total is allocated already"):
        model.replace(radiation={"steps": 0}).advance()


def test_a_routine_that_only_writes_output_is_a_step(build):
    model = build(FIRST_USE, "history", "jax").Model()
    jax.lax.scan(lambda model, k: (model.history(step=k, field=np.ones(2) * k).model, None), model, np.arange(3))
    jax.effects_barrier()
    assert [np.fromfile(f"h{k}.bin").tolist() for k in range(3)] == [[0, 0], [1, 1], [2, 2]]


def test_an_option_overrules_which_entry_is_start_up(build):
    source = (ENTRIES / "log_file.f90").read_text()
    assert not build(source, "start advance", "jax").model.ENTRIES["advance"].start_up
    assert build(source, "start advance", "jax", static=("advance",)).model.ENTRIES["advance"].start_up
    assert not build(source, "start advance", "jax", dynamic=("start",)).model.ENTRIES["start"].start_up


def test_a_step_logs_and_keeps_a_timer(build):
    model = build((ENTRIES / "log_file.f90").read_text(), "start advance", "jax").Model().start().model
    assert run(model, "advance", 1000).logged.u[0] == pytest.approx(0.4998, abs=1e-4)
    jax.effects_barrier()
    assert Path("run.log").read_text().split() == ["step", "500", "0.6665", "step", "1000", "0.4998"]
    slope = jax.grad(lambda u: run(model.replace(logged={"u": u}), "advance", 10).logged.u.sum())(model.logged.u)
    assert slope[0] == pytest.approx(0.9803, abs=1e-4)


def test_a_table_that_start_up_fills_is_static(build):
    model = build((ENTRIES / "dead_clock.f90").read_text(), "start advance", "jax").Model().start().model
    assert len(jax.tree.leaves(model)) == 1
    once = np.where(np.arange(4)[:, None] < [4, 3, 2], np.sin(np.sin(1)), 1)
    np.testing.assert_allclose(run(model, "advance", 2).ragged.u, once, rtol=1e-15)


def test_a_date_is_traced(build):
    model = build((ENTRIES / "date_record.f90").read_text(), "begin tick", "jax").Model().begin().model
    now = run(model, "tick", 50).almanac.now
    assert (now.day, now.hour) == (3, 2)
