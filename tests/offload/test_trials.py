"""Loops whose trips are independent only if nothing unusual happens. The results are the same if something does."""

import re

import oracle
import pytest
from offload import generate
from offload.harness import TARGETS, build, check, link, on_host, program, run, text

PHYSICS = """
module physics
  implicit none
  logical :: ready = .false., warned = .false.
  real(8) :: table(3) = 0
contains
  subroutine surface(v, w, message, status)
    real(8) :: v, w
    character(*), intent(out) :: message
    integer, intent(out) :: status
    message = ''
    status = 0
    if (v > 50) then
      write (message, '(a, f6.1)') 'too high: ', v
      status = 1
      return
    end if
    if (v < -50 .and. .not. warned) print *, 'low', v
    if (v < -50) warned = .true.
    w = w + v
  end subroutine
  subroutine look_up(v, phase)
    real(8) :: v
    character(*) :: phase
    if (.not. ready) call make_table()
    select case (phase)
    case ('ice')
      v = v*table(1)
    case default
      v = v*table(2)
    end select
  end subroutine
  subroutine make_table()
    table = [2, 3, 4]
    ready = .true.
  end subroutine
  subroutine add(top, v, w)
    integer :: top
    real(8) :: v(top), w
    w = w + sum(v)
  end subroutine
end module
"""
DECLARATIONS = "real(8) :: work(m)\ninteger :: list(n), status, top\ncharacter(20) :: message, why(n)"
# Each takes its unusual way only where an x is beyond 50.
CASES = {
    "a message": "do i = 1, n\ny(i) = 2*y(i)\nif (x(i) > 50) print *, i, y(i)\nend do",
    "an error return": "message = ''\ndo i = 1, n\ncall surface(x(i), y(i), message, status)\n"
    "if (status /= 0) then\nprint *, message\nreturn\nend if\nend do",
    "a scalar from the trip before": "do k = 1, m\ndo i = 1, n\nif (x(i) < 50) t = a(i, k)\n"
    "if (x(i) > -50 .and. t > 0) b(i, k) = b(i, k) + t\nend do\nend do\ny(1) = t",
    "an array from the trip before": "do i = 1, n\ntop = merge(2, 4, x(i) > 50)\nwork(:top) = a(i, :top)\n"
    "call add(m - 1, work, y(i))\nend do",
    "a list of columns": "top = 0\ndo j = 1, n\nif (x(j) < 0) cycle\ntop = top + 1\nlist(top) = j\n"
    "if (x(j) > 50) list(top) = list(1)\nend do\ndo k = 2, m\ndo i = 1, top\nj = list(i)\n"
    "a(j, k) = a(j, k) + a(j, k - 1)\nend do\nend do",
    "a maximum that nothing uses": "do i = 1, n\ny(i) = -y(i)\nif (y(i) > t) then\nt = y(i)\nj = i\n"
    "else if (x(i) > 50) then\nprint *, i\nend if\nend do",
    "a sum": "do i = 1, n\ny(i) = 2*y(i)\ns = s + y(i)**2\nif (x(i) > 50) print *, s\nend do\ny(1) = s",
}
ALL = "\n".join(CASES[name] for name in sorted(CASES, key=lambda name: "return" in name))
MAIN = "real(8) :: x(12), y(12)\nread *, x\ncall probe(12, x, y)\nprint *, y\ncall probe(12, x, y)\nprint *, y\nend"
USUAL, UNUSUAL = "1 -2 3 0.5 2 -1 6*1.5", "1 -2 3 0.5 60 -70 2 -80 70 3*1.5"


def noting_failures(code):
    return re.sub(
        r"(in_order = first_stop .*|in_order = in_order .or. .*)", r"\1; if (in_order) write (0, *) 'again'", code
    )


@pytest.mark.parametrize("name", ["all", *(pytest.param(name, marks=pytest.mark.slow) for name in CASES)])
def test_the_host_runs_the_loop_again_only_if_a_check_fails(name):
    probe = check(program(CASES.get(name, ALL), DECLARATIONS, PHYSICS))
    assert not [line for line in on_host(probe.options) if line.startswith("do i")]
    assert not re.search(r"(copy|copyin|copyout)\([^)]*_saved|device\([^)]*_saved", text(probe))
    original = build(probe.folder("fortran"), MAIN, [])
    device = build(probe.folder("openacc"), MAIN, ["-fopenacc", "-foffload=disable"], noting_failures)
    for given in (USUAL, UNUSUAL):
        expected, got = run(original, given), run(device, given)
        assert (got.returncode, got.stdout) == (0, expected.stdout)
        assert ("again" in got.stderr) == (given == UNUSUAL)


@pytest.mark.slow
def test_tables_are_made_on_the_host_in_the_first_call():
    body = "do i = 1, n\ncall look_up(y(i), 'ice')\ncall look_up(a(i, 1), 'rain')\nend do"
    assert "do i = 1, n" not in on_host(check(program(body, before=PHYSICS)).options)


def test_last_values_and_texts_need_no_second_run():
    body = """
    why = 'none'
    do k = m, 2, -1
      do i = 2, n
        if (a(i, k) > 4) then
          t = a(i, k)
          why(i) = 'wet'
          b(i, k) = t
        else if (a(i, k) < -9) then
          why(i) = 'very dry'
        end if
      end do
    end do
    y = t + len_trim(why)"""
    probe = check(program(body, DECLARATIONS))
    assert "do i = 2, n" not in on_host(probe.options) and "in_order" not in text(probe)


@pytest.mark.parametrize(
    "body",
    ["y(i) = 0\nprint *, i", "s = s/2 + x(i)\ny(i) = s", "y(i) = 0\nif (x(i) > 1) exit", "j = 1 + mod(i, 3)\ny(j) = i"],
)
def test_a_loop_that_would_always_fail_is_not_tried(body):
    assert "do i = 1, n" in on_host(oracle.Probe(program(f"do i = 1, n\n{body}\nend do")).options)


def test_there_is_no_launch_for_each_column_of_a_loop_on_the_host():
    body = "do i = 2, n\ny(i) = y(i - 1)\ndo k = 1, n - 7\na(i, k) = y(i)\nend do\nend do"
    assert "do k = 1, n - 7" in on_host(oracle.Probe(program(body)).options)


def test_a_loop_over_time_is_not_taken_for_one_over_columns():
    body = "do j = 1, n\na = a/2 + b(j, 1)\ny(j) = a(1, 1)\nend do"
    assert "a = a/2 + b(j, 1)" not in on_host(oracle.Probe(program(body)).options)


@pytest.mark.slow
def test_a_component_that_a_callee_blanks_is_blanked():
    declarations = "type report\ncharacter(9) :: text = 'old'\nend type\ntype(report) :: last\ninteger :: status"
    body = "do i = 1, n\ncall surface(x(i), y(i), last%text, status)\nend do\ny(1) = len_trim(last%text)"
    check(program(body, declarations, PHYSICS))


def test_an_array_that_is_passed_twice_goes_by_one_name():
    solver = "subroutine solve(n, m, r, v)\nreal(8) :: r(n, m), v(n, m)\ndo k = 2, m\ndo i = 1, n\n"
    solver += "v(i, k) = r(i, k) - r(i, k - 1)/2\nend do\nend do\nend"
    assert not on_host(check(program("call solve(n, m, a, a)\ncall solve(n, m, a, b)", before=solver)).options)


def test_optional_arrays_are_restored_if_they_are_there():
    routine = """
    module physics
    contains
    subroutine scale(v, w, more)
      real(8) :: v(:)
      real(8), optional :: w(0:, :)
      real(8), allocatable :: more(:)
      do i = 1, size(v)
        v(i) = 2*v(i)
        if (present(w)) w(i - 1, 2) = w(i - 1, 2) + v(i)
        if (allocated(more)) more(i) = more(i) + 1
        if (v(i) > 4) write (0, *) i
      end do
    end subroutine
    end module"""
    body = "call scale(y, more=v)\nv = x\ncall scale(y, a, v)\nb(:, 1) = v"
    assert not on_host(check(program(body, "real(8), allocatable :: v(:)", routine)).options)


@pytest.mark.slow
@pytest.mark.nvptx
@pytest.mark.parametrize("target", TARGETS)
def test_they_link_for_a_gpu(target):
    assert b".entry" in link(oracle.Probe(program(ALL, DECLARATIONS, PHYSICS)), target).read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(100))
def test_random_programs(seed):
    check(generate.source(seed, trials=True), tolerance=1e-11)


def test_scratch_that_a_callee_leaves_alone_despite_its_intent_comes_from_the_column_before():
    by_day = """subroutine by_day(v, w)
    real(8), intent(out) :: w(2)
    real(8) :: v
    if (v > 0) w(1) = v
    w(2) = 1
    end subroutine"""
    loop = """do i = 1, n
      call by_day(merge(1d0, a(i, 1), i == 1), w)
      b(i, 1) = max(w(1), 0d0) + w(2)
    end do"""
    check(program(loop, "real(8) :: w(2)", contains=by_day))
