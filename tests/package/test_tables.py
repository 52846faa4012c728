"""A table that is made on first use has the values of the call that first needs it, as in gfortran."""

import ctypes

import jax
import numpy as np
import pytest
from oracle import N, Probe, assert_close, import_package

GUARDS = {
    "allocated": ("real(8), allocatable :: table(:)", "if (.not. allocated(table)) table = [(gain*k, k=1, 5)]"),
    "flag": (
        "real(8) :: table(9)",
        "if (first) then\ndo k = 1, used\ntable(k) = table(k) + gain*k\nend do\nfirst = .false.\nend if",
    ),
    "routine": ("real(8), allocatable :: table(:)", "if (first) call make()"),
}
LAZY = """
module lookup
  real(8) :: gain = 1
  integer :: used = 5
  logical :: first = .true.
  {}
contains
  real(8) function curve(t)
    real(8) :: t
    {}
    curve = t*table(min(int(t) + 1, 5))
  end function
  {}
end module
subroutine probe(n, x, y)
  use lookup
  real(8) :: x(n), y(n)
  do i = 1, n
    y(i) = x(i)
    if (x(i) > 0) y(i) = curve(x(i))
  end do
end
subroutine tune(x)
  use lookup
  real(8) :: x(1)
  gain = x(1)
end
subroutine peek(y)
  use lookup
  real(8) :: y(1)
  y = merge(1, 2, first)
end
"""
MAKE = """subroutine make()
    if (first) then
      if (allocated(table)) deallocate (table)
      allocate (table(used))
      call fill()
      first = .false.
    end if
  end subroutine
  subroutine fill()
    table(:) = [(gain*k, k=1, used)]
  end subroutine"""
DRY, WET = np.full(N, -1.0), np.linspace(-1, 4, N)


def lazy(name, *entries):
    return Probe(LAZY.format(*GUARDS[name], MAKE * (name == "routine")), entries=("probe", "tune", *entries))


@pytest.mark.parametrize("name", ["allocated", *(pytest.param(x, marks=pytest.mark.slow) for x in ("flag", "routine"))])
def test_a_table_waits_for_the_call_that_needs_it(name, tmp_path):
    case = lazy(name)
    package, library = import_package(case.folder("jax")), ctypes.CDLL(str(case.reference))
    model, step = package.Model(), jax.jit(lambda model, x: model.probe(n=N, x=x, y=x))
    for gain, x in [(2.0, DRY), (3.0, DRY), (4.0, WET), (5.0, WET)]:
        y, given = np.zeros(N), np.array([gain])
        library.tune_(given.ctypes)
        library.probe_(np.array([N]).ctypes, x.ctypes, y.ctypes)
        slope = jax.grad(lambda g, m=model, x=x: step(m.replace(lookup={"gain": g}), x).y[-1])(gain)
        out = step(model.tune(x=given).model, x)
        assert_close("y", out.y, y, 1e-15)
        assert slope == (20 if gain == 4 else 0)
        package.save_state(out.model, tmp_path / "state.npz")
        model = package.load_state(tmp_path / "state.npz")
    assert import_package(case.folder("numpy")).load_state(tmp_path / "state.npz").lookup.table[0] == 4
    assert "scan" not in case.text("jax").partition("def probe")[2].partition("def tune")[0]


def test_no_other_entry_sees_a_table_that_was_made_early():
    model = lazy("routine", "peek").model("jax")
    assert model.peek().y == 1 and model.probe(x=WET).model.peek().y == 2
    with pytest.raises(RuntimeError, match="probe.f90:14: another entry uses what is made here before any call"):
        model.probe(x=DRY).model.peek()


@pytest.mark.slow
def test_a_table_of_fixed_size_is_put_back_for_another_entry():
    model = lazy("flag", "peek").model("jax")
    assert [model.probe(x=x).model.peek().y for x in (DRY, WET)] == [1, 2]


NOTED = """
module status
  logical :: failed = .false.
  integer :: error = 0, code = 0
  real :: spare(2) = 0
end module
subroutine probe(n, x, y)
  use status
  real(8) :: x(n), y(n)
  integer, save :: seen = 0
  do i = 1, n
    y(i) = x(i)
    if (x(i) > 100) then
      {}
    end if
  end do
end
"""


@pytest.mark.parametrize(
    "note",
    [
        "if (.not. failed) failed = .true.",
        "if (.not. failed) then\nfailed = .true.\ncode = 3\nend if\ny(i) = code",
        "if (.not. failed) then\nfailed = .true.\nspare = 1.5\nend if\ny(i) = spare(2)",
        "if (seen == 0) then\nseen = 1\nspare = 1.5\nend if\ny(i) = spare(2)\nif (x(i) > 200) return",
        "if (error == 0) then\nerror = 1\ncode = 3\nend if\ny(i) = code",
        "if (seen == 0) then\nseen = 1\ncode = 3\nend if",
    ],
)
def test_a_flag_for_an_error_is_no_table(note):
    model = Probe(NOTED.format(note)).model("jax")
    for x, expected in ((1.0, False), (101.0, True)):
        status = model.probe(x=np.full(N, x)).model.status
        assert any(np.any(vars(status).get(name)) for name in ("failed", "error", "code", "spare")) == expected


CONSTANTS = """
real(8) function constant(i)
  real(8), save :: table(3)
  integer, save :: mark = 0
  if (mark /= 987) then
    table = [(2d0**k, k=1, 3)]
    if (table(3) /= 8) then
      print *, 'adjust the constants'
      {}
    end if
    mark = 987
  end if
  constant = table(i)
end
subroutine probe(n, x, y)
  real(8) :: x(n), y(n), constant
  do i = 1, n
    y(i) = x(i)
    if (x(i) > 0) y(i) = x(i)*constant(1) + constant(3)
  end do
end
"""


@pytest.mark.parametrize(("ending", "early"), [("stop 779", True), ("", False)])
def test_constants_behind_a_saved_integer_are_made_first_unless_that_may_print_and_go_on(ending, early):
    probe = Probe(CONSTANTS.format(ending))
    assert any("def on_first_use_mark" in path.read_text() for path in probe.folder("jax").glob("*.py")) == early
    if early:
        probe.check("jax")
