"""Programs that could give a plausible wrong number give gfortran's, or an error with the line."""

import functools

import jax
import numpy as np
import pytest
from oracle import SMOOTH, N, Probe, assert_close, check

import fgpt
from fgpt.ir.analysis import effects

TARGETS = ["numpy", pytest.param("jax", marks=pytest.mark.slow)]
HEAD = "subroutine probe(n, x, y)\nreal(8) :: x(n), y(n)\n"

WORK = """subroutine work(a, b, c, d, e, f)
real(8), optional, dimension(:) :: a, b, c, d, e, f
a = a + 1
c = b(1) + d + e
if (present(f)) f = 0
end subroutine
end"""

BEYOND = "a subscript of v is beyond the array that is passed for it"

# With x(1) below 50 each agrees with gfortran. Above it, the marked line is at fault.
FAULTS = {
    "substring": (
        """character(6) :: word = 'abcdef'
        k = merge(7, 4, x(1) > 50)
        y = x + index(word(2:k), 'd') + len(word(k + 9:k)) ! here
        end""",
        "a substring of word is out of range",
    ),
    "stray_in_a_callee": (
        """real(8) :: step(n)
        do i = 1, n
          step(i) = x(i + 1) - x(i)
        end do
        y = 0
        do i = 1, merge(n, n - 1, x(1) > 50)
          call limit(2*step(i), y(i))
        end do
        end
        subroutine limit(a, b)
        real(8) :: a, b
        if (a > 0) b = 1 ! here
        end""",
        "this decides on a NaN, which may come from the subscript of x at probe.f90:5",
    ),
    "stray_in_a_total": (
        """real(8) :: step(n), most
        do i = 1, n
          step(i) = x(i + 1) - x(i)
        end do
        most = 0
        do i = 1, merge(n, n - 1, x(1) > 50)
          most = max(most, step(i)) ! here
        end do
        y = most
        end""",
        "this decides on a NaN",
    ),
    "logical_array": (
        """logical :: wet(n)
        do i = 1, n
          if (x(i) < 50) wet(i) = x(i) > 0
        end do
        y = 0
        do i = 1, n
          if (wet(i)) y(i) = x(i) ! here
        end do
        end""",
        "wet is used before it is set",
    ),
    "real_array": (
        """real(8) :: work(n)
        do i = 1, n
          if (x(i) < 50) work(i) = log(x(i))
        end do
        y = merge(1, 2, work > 0) ! here
        end""",
        "work is used before it is set",
    ),
    "last_element": (
        """real(8) :: work(n)
        do i = 1, n - 1
          work(i) = x(i)
        end do
        if (x(1) < 50) work(n) = 0
        y = x*maxval(work) ! here
        end""",
        "work is used before it is set",
    ),
    "real_array_in_a_callee": (
        """real :: work(n)
        do i = 1, n
          if (x(i) < 50) work(i) = x(i)
        end do
        call clip(n, work, y)
        end
        subroutine clip(n, v, y)
        real :: v(n)
        real(8) :: y(n)
        do i = 1, n
          y(i) = max(2*v(i), 0.0) ! here
        end do
        end""",
        "v is used before it is set",
    ),
    "update_past_the_end": (
        """y = x
        call outer(y, n + 2, merge(n + 1, 3, x(1) > 50))
        end
        subroutine outer(v, m, k)
        real(8) :: v(m)
        call inner(v, m, k)
        end
        subroutine inner(v, m, k)
        real(8) :: v(m)
        do i = 1, m
          if (i == k) v(i) = 2*v(i) ! here
        end do
        end""",
        BEYOND,
    ),
    "update_past_an_element": (
        """y = x
        call outer(y(3), n, merge(n - 1, 3, x(1) > 50))
        end
        subroutine outer(v, m, k)
        real(8) :: v(m)
        call inner(v(2), m - 1, k - 1)
        end
        subroutine inner(v, m, k)
        real(8) :: v(m)
        do i = 1, m
          if (i == k) v(i) = 2*v(i) ! here
        end do
        end""",
        BEYOND,
    ),
    "masked_update_past_an_element": (
        """y = x
        call inner(y(3), n, merge(n - 1, n - 2, x(1) > 50))
        end
        subroutine inner(v, m, k)
        real(8) :: v(m)
        where ([(i, i=1, m)] == k) v = 2*v ! here
        end""",
        BEYOND,
    ),
    "clipping_past_an_element": (
        """real(8) :: a(8), b(4)
        common /c/ a, b
        a = x(:8); b = x(9:)
        call clip(a(3), 8, merge(8, 6, x(1) > 50))
        y = [a, b]
        end
        subroutine clip(v, m, k)
        real(8) :: v(m)
        do i = 1, k
          if (v(i) < 0) v(i) = 0 ! here
        end do
        end""",
        BEYOND,
    ),
    "update_of_an_optional_by_way_of_a_scalar": (
        """real(8), allocatable :: none(:)
        y = x
        call inner(n, merge(n - 1, 3, x(1) > 50), y(3))
        call inner(n, 1, none)
        contains
        subroutine inner(m, k, v)
        real(8), optional :: v(m)
        real(8) :: t
        if (.not. present(v)) return
        do i = 1, m
          t = v(i)
          if (i == k) v(i) = 2*t ! here
        end do
        end subroutine
        end""",
        BEYOND,
    ),
    "integers_past_an_element": (
        """integer :: j(n)
        j = nint(3*x)
        y = x + largest(j(3), n, merge(n, 4, x(1) > 50))
        end
        function largest(v, m, k)
        integer :: v(m)
        largest = maxval(v(:k)) ! here
        end""",
        BEYOND,
    ),
    "counter_passed": (
        """y = 0
        do i = 1, n ! here
          call skip(i, x(1))
          if (x(i) < 0) cycle
          y(i) = x(i)
        end do
        end
        subroutine skip(k, v)
        real(8) :: v
        if (v > 50 .and. k == 2) k = 4
        end""",
        "a call in this loop has changed its counter i",
    ),
    "counter_in_common": (
        """common /work/ i
        y = 0
        do i = 1, n ! here
          if (x(i) > 50) call clear(y)
          y(i) = x(i)
        end do
        end
        subroutine clear(v)
        real(8) :: v(2)
        common /work/ i
        do i = 1, 2
          v(i) = 0
        end do
        end""",
        "a call in this loop has changed its counter i",
    ),
    "result_of_another_entry": (
        """integer :: whole
        y = x + whole(x(1)) + part(x(2))
        end
        function part(v)
        real(8) :: v
        integer :: whole
        part = v/2
        return
        entry whole(v)
        whole = v
        if (v > 50) part = v
        end ! here""",
        "whole shares its storage with the result of an ENTRY of another type",
    ),
    "shared_label_before_its_loop": (
        """y = 0
        do 10 i = 1, 4
          if (x(i) > 50 .or. (i > 1 .and. x(i) > 0)) go to 10
          do 10 j = 1, n - 5 ! here
            y(j) = y(j) + x(i)
        10 continue
        y(n) = j
        end""",
        "a GOTO enters this loop before it has begun",
    ),
    "equivalenced_part": (
        """complex(8) :: z(2)
        real(8) :: r(4)
        equivalence (z, r)
        r = x(:4); k = merge(2, 3, x(1) > 50)
        call turn(z(1), r(k), k) ! here
        y = [r, x(5:)]
        end
        subroutine turn(c, v, k)
        complex(8) :: c
        real(8) :: v
        c = 2*c; v = v + aimag(c); k = k + 1
        end""",
        "turn changes storage that r and z share",
    ),
    "remapped_pointer": (
        """real(8), target :: t(n)
        real(8), pointer :: p(:, :)
        t = x; y = x
        p(1:2, 1:2) => t
        k = merge(2, 5, x(1) > 50)
        call work(t(k:k), p) ! here
        contains
        subroutine work(a, b)
        real(8) :: a(:), b(:, :)
        a = 7; y(1) = b(2, 1)
        end subroutine
        end""",
        "work gets overlapping targets as b and a",
    ),
    "strings_of_another_length": (
        """character(4) :: words(2) = ['abcd', 'efgh']
        call initial(merge(2, 4, x(1) > 50), words, k) ! here
        y = x + k
        end
        subroutine initial(m, words, k)
        character(m) :: words(2)
        k = ichar(words(2)(1:1))
        end""",
        "the strings of words have another length",
    ),
    "overlapping_substrings": (
        """character(8) :: s
        s = 'abcdefgh'
        k = merge(3, 5, x(1) > 50)
        call mark(s(1:4), s(k:k + 3)) ! here
        y = x + index(s, 'X') + index(s, 'e', back=.true.)
        end
        subroutine mark(a, b)
        character(*) :: a, b
        a(3:3) = 'X'
        b(4:4) = b(1:1)
        end""",
        "mark gets overlapping parts of one string as a and b",
    ),
    "optional_pointers": (
        """real(8), target :: t(n)
        real(8), pointer, dimension(:) :: a, b, c, d, e, f
        t = x
        a => t(1:5:2); b => t(2:6:2); c => t(8:8); d => t(9:9); e => t(10:10); f => null()
        if (x(1) > 50) b => t(3:7:2)
        call work(a, b, c, d, e, f) ! here
        y = t
        contains
        """
        + WORK,
        "work gets overlapping targets as a and b, and changes one",
    ),
    "optional_pointers_to_one_argument": (
        """y = x
        call outer(y, y, merge(1, 4, x(1) > 50))
        contains
        subroutine outer(u, v, k)
        real(8), target :: u(:), v(:)
        real(8), pointer, dimension(:) :: a, b, c, d, e, f
        a => u(1:3); b => v(4:6); c => u(8:8); d => u(9:9); e => u(10:10); f => null()
        if (k == 1) b => v(1:3)
        call work(a, b, c, d, e, f) ! here
        end subroutine
        """
        + WORK,
        "work gets overlapping targets as a and b, and changes one",
    ),
    "optional_pointers_into_a_record": (
        """type box
          real(8) :: v(6)
        end type
        type(box), save :: s(2), other
        s = [box(x(:6)), box(x(7:))]; other = s(1)
        call outer(other)
        if (x(1) > 50) call outer(s(2))
        y = [other%v, s(2)%v]
        contains
        subroutine outer(r)
        type(box), target :: r
        real(8), pointer :: a, b, c, d, e, f
        a => r%v(1); b => r%v(2); c => r%v(3); d => r%v(4); e => r%v(5); f => null()
        call work(a, b, c, d, e, f) ! here
        end subroutine
        subroutine work(a, b, c, d, e, f)
        real(8), optional :: a, b, c, d, e, f
        a = a + 1
        c = s(2)%v(1) + b + d + e
        if (present(f)) f = 0
        end subroutine
        end""",
        "work gets overlapping targets as a and s, and changes one",
    ),
}


@functools.cache
def faulty(name):
    return Probe(f"{HEAD}{FAULTS[name][0]}\n")


@pytest.mark.parametrize(
    ("name", "target"),
    [(name, "numpy") for name in FAULTS]
    + [pytest.param(name, "jax", marks=pytest.mark.slow) for name in [*FAULTS][1:-3]],
)
def test_a_fault_is_an_error_only_when_it_happens(name, target):
    text, message = FAULTS[name]
    faulty(name).check(target)
    line = (HEAD + text).partition("! here")[0].count("\n") + 1
    with pytest.raises(RuntimeError, match=f"probe.f90:{line}: {message}"):
        np.asarray(faulty(name).model(target).probe(n=N, x=np.full(N, 99.0)).y)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    "trip",
    [
        "t = u(1, i + 1) - x(i); t = min(t, 1d0); y(i) = max(t, 0d0)",
        "m = 2 + nint(x(i)/4); y(i) = sum(u(:m, i + 1))",
    ],
)
def test_a_read_past_the_end_shows_as_nan(target, trip):
    text = f"real(8) :: u(3, n)\nu = spread(x, 1, 3)\ndo i = 1, n\n{trip}\nend do\nend"
    probe = Probe(HEAD + text)
    y = np.asarray(probe.model(target).probe(n=N, x=SMOOTH[0]).y)
    assert np.isnan(y[-1])
    assert_close(target, y[:-1], probe.expected(SMOOTH[0])[0, :-1], 0)


@pytest.mark.parametrize("target", TARGETS)
def test_what_has_no_elements_may_lie_anywhere(target):
    text = """real(8), allocatable :: tracers(:)
    integer :: t(4, n)
    m = n - 12
    if (m > 0) allocate (tracers(m))
    do i = 1, m
      tracers(i) = x(i)
    end do
    t = spread(int(x), 1, 4)
    do i = 1, n
      m = merge(3, 0, i < n)
      call add(min(m, 4), t(1, i + 1))
      t(:m, i + 1) = t(:m, i + 1)*2
    end do
    do i = 1, 4
      t(i + 1, i + 1:4) = t(i + 1, i + 1:4) - t(i, i + 1:4)
    end do
    y = sum(t, 1)
    end
    subroutine add(m, t)
    integer :: t(m)
    t = t + m
    end"""
    check(HEAD + text, target)


@pytest.mark.parametrize("target", TARGETS)
def test_overlap_is_followed_where_neither_extent_nor_distance_is_known(target):
    text = """real(8) :: a(4, 3), b(4, 3)
    k = n/6
    y = x; a = reshape(x, [4, 3]); b = a
    call axpy(4, y(1), k, y(k + 1), k)
    call axpy(4, a(1, 1), k, a(k + 1, 1), 1)
    call add_block(k, b(1, 1), 4, b(k/2 + 1, 2))
    y = y + reshape(a + b, [12])
    end
    subroutine axpy(m, u, incu, v, incv)
    real(8) :: u(*), v(*)
    i = 1; j = 1
    do l = 1, min(m, 3)
      v(j) = v(j) + u(i)
      i = i + incu; j = j + incv
    end do
    end
    subroutine add_block(k, p, ld, q)
    real(8) :: p(ld, *), q(ld, *)
    do j = 1, 2
      q(k, j) = q(k, j) + p(k, j)
    end do
    end
    """
    check(HEAD + text, target)


@pytest.mark.parametrize("target", TARGETS)
def test_a_jump_from_one_branch_of_an_if_into_the_other(target):
    text = """do i = 1, n
      y(i) = x(i)
      if (x(i) > 0) then
        if (x(i) > 1) go to 10
      else
        if (x(i) < -1) then
          y(i) = -y(i)
    10    y(i) = 2*y(i)
        end if
        y(i) = y(i) + 1
      end if
    end do
    end
    """
    check(HEAD + text, target)


@pytest.mark.parametrize("use", ["do i = 1, k\ny(i) = 1\nend do", "m = k + 1\ny = x(m)", "call scale(y(1), k)"])
def test_an_ignored_function_may_give_a_status_but_no_number(use):
    def probe(body):
        callees = "subroutine scale(v, k)\nreal(8) :: v\nv = v*k\nend\nfunction logged()\nlogged = 0\nend\n"
        return Probe(f"{HEAD}y = x\nk = logged()\n{body}\nend\n{callees}", ignore=("logged",))

    probe(f"if (k /= 0) stop 1\nk = size(x)/2 + count(x(1:2) > 0)\n{use}").check("numpy")
    with pytest.raises(fgpt.Refusal, match="the function 'logged' is ignored, but [km] needs its value here"):
        probe(use).folder("fortran")


def test_a_bracket_that_is_moved_far_down_is_recognised():
    def handing(name, to):
        return f"subroutine {name}(lo, hi, p)\nreal(8) :: lo, hi, p\ncall {to}(lo, hi, p)\nend\n"

    text = """real(8) :: lo, hi
    do i = 1, n
      lo = -3; hi = 3
      do k = 1, 55
        call first(lo, hi, x(i))
      end do
      y(i) = lo
    end do
    end
    subroutine halve(lo, hi, p)
    real(8) :: lo, hi, p, mid
    mid = (lo + hi)/2
    if (mid**3 + mid > p) then
      hi = mid
    else
      lo = mid
    end if
    end
    """
    case = Probe(HEAD + text + handing("first", "deeper") + handing("deeper", "halve"))
    assert_derivative_is_refused(case, 6)


def test_a_search_by_recursion_has_no_derivative():
    text = """y(2:) = x(2:)
    y(1) = root(-3d0, 3d0, x(1), 4)
    contains
    recursive real(8) function root(lo, hi, p, k) result(r)
      real(8) :: lo, hi, p, mid
      mid = (lo + hi)/2
      r = mid
      if (k > 0) r = root(merge(lo, mid, mid**3 > p), merge(mid, hi, mid**3 > p), p, k - 1)
    end function
    end
    """
    assert_derivative_is_refused(Probe(HEAD + text), 10)


def assert_derivative_is_refused(case, line):
    model, x = case.model("jax"), SMOOTH[0]
    assert_close("value", model.probe(n=N, x=x).y, case.expected(x)[0], 1e-12)
    with pytest.raises(Exception, match=f"probe.f90:{line}: this loop cannot be differentiated"):
        jax.block_until_ready(jax.jvp(lambda x: model.probe(n=N, x=x).y, (x,), (x,)))


def test_a_component_does_not_run_on_into_that_of_the_next_record():
    text = """type cell
      real(8) :: a, c(2)
    end type
    type(cell) :: r(2)
    r = [cell(x(1), x(2:3)), cell(x(4), x(5:6))]
    y = 0
    call copy(r(1)%c(2), y)
    end
    subroutine copy(v, y)
    real(8) :: v(2), y(2)
    y = v
    end
    """
    np.testing.assert_array_equal(Probe(HEAD + text).model("numpy").probe(x=SMOOTH[0]).y[:2], [SMOOTH[0][2], np.nan])


def test_an_element_does_not_run_on_into_the_next_string():
    text = """character(4) :: s(2) = ['abcd', 'efgh']
    y = x + code(s(1))
    end
    function code(c)
    character(6) :: c
    code = ichar(c({0}:{0}))
    end
    """
    check(HEAD + text.format(4), "numpy")
    with pytest.raises(fgpt.Refusal, match="probe.f90:7: error: c is longer than the element"):
        Probe(HEAD + text.format(6)).folder("numpy")


COUNTING = """contains
integer function next()
  calls = calls + 1
  next = mod(calls, 3) + 1
end function
subroutine double(c, v)
  complex(8) :: c(2)
  real(8) :: v(4)
  c = 2*c; y(:4) = v
end subroutine
subroutine clear(v)
  real(8) :: v
  v = 0
end subroutine
end
"""
SHARED = """real(8), allocatable :: a(:), b(:)
complex(8) :: z(2)
real(8) :: r(4)
integer :: calls
equivalence (z, r)
calls = 0; y = 0; a = x; z = 1
"""


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("where (x > 0) y = next()", "next has side effects"),
        ("where (x > next()) y = x*next()", "next has side effects"),
        ("y = size(x + next())", "next has side effects"),
        ("y = modulo(x(1), 1d0*next())", "next has side effects"),
        ("y = 2**next()", "next has side effects"),
        ("y(:2) = [(1, i=next(), 3)]", "next has side effects"),
        ("y(:2) = [(calls - next(), i=1, 2)]", "a function changes what this statement also uses"),
        ("y = -(1d0*next()) - next()/(0.5d0 - 1)", "a function changes what this statement also uses"),
        ("y = ishft(next(), next())", "a function changes what this statement also uses"),
        ("y = (4 - next()) + next()", "a function changes what this statement also uses"),
        ("allocate(b(next():5))", "gfortran calls a function in this lower bound several times"),
        ("call double(z, r)", "double changes storage that r and z share"),
        ("call clear(z(1)%re)", "the argument 'v' is a part of a complex variable"),
        ("associate (v => z%re); z = 2; y(:2) = v; end associate", "a name for this part of a variable"),
        ("associate (v => a); call move_alloc(a, b); a = -x; y = v; end associate", "fgpt cannot follow this pointer"),
    ],
)
def test_what_cannot_be_followed_is_refused(line, message):
    with pytest.raises(fgpt.Refusal, match=f"probe.f90:9: error: {message}"):
        Probe(f"{HEAD}{SHARED}{line}\n{COUNTING}").folder("numpy")


@pytest.mark.parametrize("target", TARGETS)
def test_a_value_is_evaluated_once_and_before_its_target_gets_new_bounds(target):
    text = """allocate(b(0:next() + 3))
    b = x(:3)*next()
    deallocate(a); allocate(a(3:8), source=x(:6))
    a = a(5:)
    associate (v => y(next()), w => a)
      v = v + w(1) + b(1)
      call move_alloc(a, b)
    end associate
    y(n) = calls
    """
    check(HEAD + SHARED + text + COUNTING, target)


@pytest.mark.parametrize("target", TARGETS)
def test_a_name_keeps_its_memory_and_a_component_of_records_is_copied(target):
    text = """type cell
      real(8) :: a, v(0:1)
      type(cell), pointer :: next
    end type
    type(cell), target :: cells(2)
    type(cell), pointer :: p
    integer, target :: k
    integer, pointer :: j
    do i = 1, 2
      cells(i)%a = x(i); cells(i)%v = x(i + 1:i + 2); cells(i)%next => cells(3 - i)
    end do
    p => cells(1); j => k; k = 1; y = 0
    associate (v => p%v, w => y(j))
      p => p%next; k = 2
      w = v(0) + 2*p%v(0)
    end associate
    associate (m => i)
      associate (w => y(m + 2))
        i = 4; w = x(1)
      end associate
    end associate
    call work(cells%a, cells)
    y(4) = ubound(x(5:n - 10), 1)
    contains
    subroutine work(a, all)
      real(8) :: a(:)
      type(cell) :: all(:)
      all(1)%a = 9; y(3) = a(1)
    end subroutine
    end
    """
    check(HEAD + text, target)


STATE = """module state
integer :: shift = 0
complex(8) :: z
character(:), allocatable :: word
contains
integer function place()
  place = shift
end function
subroutine step(v)
  real(8) :: v
  v = v + 5; shift = shift + 1
end subroutine
subroutine double(v, out)
  real(8), intent(in) :: v
  real(8) :: out
  z = 2*z; out = v
end subroutine
subroutine rename(text)
  character(*) :: text
  text = 'xy'; shift = len(word)
end subroutine
end module
subroutine probe(n, x, y)
use state
real(8) :: x(n), y(n)
"""
STRINGS = """subroutine take(c)
character({}) :: c({})
print *, c
end
subroutine probe(n, x, y)
character(4) :: w(3) = 'abcd'
"""
FAMILY = """module family
type base
  real(8) :: v = 1
contains
  procedure :: size => base_size
end type
type, extends(base) :: wide
  real(8) :: w = 2
contains
  procedure :: size => wide_size
end type
integer :: calls = 0
contains
real(8) function base_size(it)
  class(base) :: it
  base_size = it%v
end function
real(8) function wide_size(it)
  class(wide) :: it
  wide_size = it%v*it%w
end function
real(8) function any_size(it)
  class(base) :: it
  any_size = it%size()
end function
real(8) function part(it)
  type(base) :: it
  part = it%v
end function
subroutine reset(it)
  type(base), intent(out) :: it
end subroutine
subroutine renew(it)
  class(base), intent(out) :: it
end subroutine
function made()
  class(base), allocatable :: made
  calls = calls + 1
  allocate(made, source=wide(3d0, 4d0))
end function
end module
subroutine probe(n, x, y)
use family
real(8) :: x(n), y(n)
class(base), allocatable :: object
type(base) :: plain
allocate(object, source=wide(x(1), x(2)))
y = 0
"""

# In each, an expression means something else at another time or place than where it is written.
MEANINGS = {
    "function_of_state_in_a_subscript": STATE
    + """real(8) :: a(n + 1), w(2)
    a = 0; w = 0; y = 0
    do i = 1, n
      shift = 1 - mod(i, 2)
      a(i + place()) = 2*a(i + place()) + x(i)
    end do
    do i = 1, n
      shift = 1 + mod(i, 2)
      w(place()) = x(i)
      y(i) = a(i) + sum(w)
    end do
    do i = 1, n
      shift = i
      y(place()) = y(place()) + x(i)
    end do
    call step(y(place()))
    end""",
    "subscript_in_what_is_assigned": HEAD
    + """type cell
      integer :: next
      real(8) :: v
    end type
    type(cell) :: cells(n), here
    integer :: order(n)
    do i = 1, n
      cells(i) = cell(mod(5*i, n) + 1, x(i))
    end do
    order = cells%next; here = cells(1)
    forall (i=1:n) order(order(i)) = i
    do i = 1, n
      here = cells(here%next)
      y(i) = here%v*order(i)
    end do
    cells(cells%next) = cells
    cells(1)%next = 1
    cells(cells(1)%next) = cell(5, 9d0)
    y = y + cells%v
    end""",
    "elemental_call_on_a_formula": HEAD
    + """y = x
    call add(y - sum(y), y)
    call add(cshift(x, 1), y)
    contains
    elemental subroutine add(a, b)
      real(8), intent(in) :: a
      real(8), intent(inout) :: b
      b = b + a
    end subroutine
    end""",
    "elements_outside_a_mask": HEAD
    + """real(8) :: a(4), b(4), c(4)
    a = 0; b = 0
    do i = 1, n
      c = 0
      where (x(:4) > x(i))
        a = x(i); c = cshift(a, 1)
      end where
      y(i) = sum(c)
    end do
    do i = 1, n
      where (x(:4) > x(i))
        b = x(i)
      elsewhere
        b(4:1:-1) = -x(i)
      end where
      y(i) = y(i) + sum(b)
    end do
    end""",
    "extents_from_another_argument": HEAD
    + """integer :: sizes(0:2)
    sizes = [2, 3, 4]; y = 0
    call listed(sizes, x, y(1))
    call listed(sizes(1), x, y(2))
    call alike(2, 3, x, x, y(3))
    end
    subroutine listed(sizes, a, out)
    integer :: sizes(2)
    real(8) :: a(sizes(1), sizes(2)), out
    out = sum(a) + a(1, 2)
    end
    subroutine alike(l, m, a, b, out)
    real(8) :: a(l, m), b(size(a, 2), size(a, 1)), out
    out = sum(b) + b(1, 2)
    end""",
    "lengths": STATE
    + """character(8) :: pair(2)
    character(3) :: ended, start
    ended(start) = start//'zz'
    y = x; pair = 'abcdefgh'; word = 'abcdef'; k = 3
    call rename(word)
    associate (name => word)
      name = 'z'
    end associate
    y(1:3) = [shift, len(word), index(ended('a'), 'z')]
    call clear(k, pair(1))
    call clear(k)
    y(4:6) = [len_trim(pair(1)), used(pair)]
    do i = 7, 8
      block
        character(i) :: own
        own = 'ab'; y(i) = len(own)
      end block
    end do
    call make()
    contains
    subroutine clear(m, text)
      character(m), optional :: text
      if (present(text)) text = 'x'
    end subroutine
    elemental integer function used(text)
      character(3), intent(in) :: text
      used = len_trim(text)
    end function
    subroutine make()
      character(:), allocatable :: own
      allocate(character(k) :: own)
      y(9) = len(own)
    end subroutine
    end""",
    "empty_axes": HEAD
    + """y = x
    call bounds(x, x, 5, 1, y)
    end
    subroutine bounds(a, b, low, high, y)
    integer :: high
    real(8) :: a(low:high), b(low:high, 2:*), y(12), w(lbound(a, 1):7)
    y(1:4) = [size(w), lbound(b), ubound(b, 1)]
    do i = ubound(a, 1), lbound(a, 1)
      y(5) = y(5) + i + 1
    end do
    do j = lbound(a, 1), ubound(a, 1)
    end do
    associate (name => a)
      y(6:7) = [j, lbound(name)]
    end associate
    end""",
    "function_that_changes_its_target": STATE
    + """type cell
      real(8) :: a(2)
    end type
    type(cell) :: r
    real(8) :: s
    y = x; s = x(1); r%a = x(2:3)
    s = next(s)
    k = 4
    y(k) = counted(k)
    y(1) = s
    call copied(r)
    contains
    real(8) function next(v)
      real(8) :: v
      next = v + 1; v = 7
    end function
    real(8) function counted(m)
      m = m + 1; counted = m
    end function
    subroutine copied(old)
      type(cell), value :: old
      r%a = 9; y(2:3) = old%a
    end subroutine
    end""",
    "bounds_and_lengths_that_are_handed_on": HEAD
    + """type cell
      integer :: k(0:2)
    end type
    type(cell), parameter :: known = cell([7, 8, 9])
    integer, parameter :: width = 4
    character(width), allocatable :: names(:)
    character(n), allocatable :: title
    character(40) :: line
    real(8), target :: t(0:2)
    real(8), pointer :: p(:)
    real(8), allocatable :: a(:), b(:), c(:)
    real, allocatable :: short(:), spelled(:)
    namelist /group/ c
    t = x(:3); p(5:) => t; k = 1
    p => p; a = p; short = t; spelled = real(t)
    allocate(b, source=p)
    allocate(c(0:2), source=t)
    line = '&group c(1) = 4 /'
    read (line, nml=group)
    call name()
    y = [real(8) :: lbound(a), lbound(b), lbound(short), lbound(spelled), c, known%k(k), len(names//title), t]
    contains
    subroutine name()
      names = ['abcdefg']; title = 'ab'
    end subroutine
    end""",
    "overlap_with_another_stride": HEAD
    + """real(8) :: m(3, 3)
    real(8), allocatable :: a(:)
    y = x; m = reshape(x, [3, 3])
    y(1:n:2) = y(:6)
    m(3, :) = m(:, 1)
    allocate(a(0:2), source=m(3, :))
    where (a > -9) a = turned(a)
    y(:3) = y(:3) + a
    contains
    function turned(v)
      real(8) :: v(3), turned(3)
      turned = v(3:1:-1)
    end function
    end""",
    "part_of_an_extension": FAMILY
    + """plain = object
    y(1:2) = [any_size(plain), part(object)]
    select type (it => made())
    type is (wide)
      y(3) = it%w + calls
    end select
    call renew(object)
    y(4) = object%size()
    end""",
    "part_of_an_element_that_a_function_picks": HEAD
    + """complex(8) :: w(3)
    w = x(:3); y = 0; k = 0
    w(next(k))%re = 5
    y(:4) = [real(w), 1d0*k]
    end
    function next(k)
      k = k + 1; next = k
    end""",
    "bounds_of_names_and_conversions": HEAD
    + """real(8), target :: p(0:2)
    real(8), pointer :: moved(:)
    real(4), allocatable :: a(:), b(:)
    p = 1; y = x
    moved(5:) => p
    a = p; b = moved
    associate (z => x(1:10:4))
      y(:3) = [1d0*lbound(a), 1d0*lbound(b), sum(z(3::-1))]
    end associate
    end""",
    "guards_of_statements_that_leave_their_loop": HEAD
    + """real(8), allocatable :: area(:), kept(:)
    real(8) :: s, t, total, three(3)
    logical :: few
    s = 0; total = 0; three = 0; m = 0
    do i = 1, n
      y(i) = work(s)
      if (x(i) > -9) s = s/2 + x(i + 1)
      if (allocated(area)) total = total/2 + y(i)*area(i)
    end do
    do i = 1, n
      y(i) = work(y(i))
      few = n == 3
      if (few) three = three/2 + x*y(i)
    end do
    do i = 1, n
      if (mod(i, 3) == 0) m = m + 1
      y(i) = work(y(i) + m)
    end do
    allocate(kept(m), source=total + sum(three))
    y(:m) = y(:m) + kept
    contains
    real(8) function work(t)
      real(8) :: t
      work = 0
      do k = 1, 3
        work = work/2 + sin(k*t)
      end do
    end function
    end""",
    "elements_that_start_no_column": HEAD
    + """real(8) :: t(4, n)
    t = spread(x, 1, 4); j = 0; most = 2000000000
    do i = 2, n
      call rise(.true., t(j, i))
      call rise(i < n, t(1, i + 1))
    end do
    call cube(n, t)
    t(4, :) = 99
    do i = 1, n
      call search(most, t(1, i), y(i))
    end do
    end
    subroutine cube(n, t)
    real(8) :: t(4, 2, n/2)
    do i = 1, n
      call rise(.true., t(1, i, 1))
    end do
    end
    subroutine rise(wanted, t)
    logical :: wanted
    real(8) :: t(*)
    if (wanted) t(2:3) = t(2:3)/2 + 1
    end
    subroutine search(most, t, total)
    real(8) :: t(*), total
    total = 0
    do k = 1, most
      if (t(k) > 50) exit
      total = total + k*t(k)
    end do
    end""",
}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", MEANINGS)
def test_an_expression_keeps_its_meaning(name, target):
    check(MEANINGS[name] + "\n", target)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("subscript_in_what_is_assigned", "tapenade"),
        ("part_of_an_extension", "tapenade"),
        ("function_of_state_in_a_subscript", "openacc"),
        ("bounds_of_names_and_conversions", "openacc"),
    ],
)
def test_it_does_so_in_the_fortran_targets(name, target):
    check(MEANINGS[name] + "\n", target)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (STATE + "z = x(1)\ncall double(z%re, y(1))", "the argument 'v' is a part of a complex variable"),
        (HEAD + "real :: a(2)\ndata a /2*1./, a(2) /5./; y = a(1)", "DATA gives 'a' a second value"),
        (FAMILY + "call reset(object)", "`it` is a TYPE that is used as a whole"),
        (STRINGS.format(2, 1) + "call take(w)", "the strings of the array argument 'c' may have another length"),
        (STRINGS.format("*", 2) + "call take(w(1)(2:))", "the strings of the array argument 'c' may have another"),
        (HEAD + "type t\ninteger k, l\nend type\ntype(t) :: r(2) = t(1, 1)\nread *, r(r(1)%k)", "this READ may change"),
    ],
    ids=["complex", "data", "extension", "one_string", "substring", "read"],
)
def test_what_would_mean_something_else_is_refused(text, message):
    with pytest.raises(fgpt.Refusal, match=f"probe.f90:{len(text.splitlines())}: error: {message}"):
        Probe(f"{text}\nend\n").folder("numpy")


@pytest.mark.slow
def test_a_table_that_has_values_already_is_not_made_early():
    text = """module tables
    real(8), allocatable :: table(:)
    logical :: first = .true.
    end module
    subroutine setup()
    use tables
    table = [7, 7]
    end
    subroutine probe(n, x, y)
    use tables
    real(8) :: x(n), y(n)
    y = table(1)
    do i = 1, n
      if (x(i) < 0) cycle
      if (first) then
        table = [1, 2]; first = .false.
      end if
      y(i) = table(2)
    end do
    end
    """
    case, x = Probe(text), SMOOTH[0]
    assert_close("value", case.model("jax").probe(n=N, x=x).y, case.expected(x)[0], 1e-12)


def test_a_string_of_unknown_length_is_checked_against_an_array_of_one():
    text = """character(4) :: w = 'abcd'
    y = x; call count(w(:merge(2, 4, x(1) < 50)), y(1))
    end
    subroutine count(c, filled)
    character(2) :: c(1)
    real(8) :: filled
    filled = len_trim(c(1))
    end
    """
    model = check(HEAD + text, "numpy").model("numpy")
    with pytest.raises(Exception, match="probe.f90:4: the strings of c have another length"):
        model.probe(n=N, x=np.full(N, 99.0))


def test_every_procedure_on_a_cycle_is_recursive():
    calls = {"a": ["b", "c", "d"], "b": ["a"], "c": ["b"], "d": []}
    assert effects._callees_first(calls)[1] == {"a", "b", "c"}


def test_a_list_that_the_caller_gives_is_refused(tmp_path):
    (source := tmp_path / "link.f90").write_text("""module lists
    type node; type(node), pointer :: next => null(); real :: v; end type
    contains
    subroutine link(a, b); type(node), target :: a, b; b%next => a; b%v = b%next%v; end subroutine
    end module""")
    with pytest.raises(fgpt.Refusal, match="link.f90:4: .*a list that the caller gives"):
        fgpt.translate(source, entry="link", to="numpy", output=tmp_path / "out")
