"""What old code gets away with: wrong arguments that nothing uses, and included files that nothing needs."""

import pytest
from oracle import Probe, check, new_folder

from fgpt.ir.errors import Refusal

STUBS = """
subroutine share(k)
end subroutine
subroutine plot(name, field, n, m, total)
  character(*) :: name
  real(8) :: field(n, m), total
  logical, parameter :: drawing = .false.
  if (drawing) print *, name, field
  call share(n)
  total = total + 1
end subroutine
subroutine frost(mode, cover, total)
  integer :: cover
  real(8) :: total
  if (mode > 0) total = cover
  total = total + 1
end subroutine
function twice(v, unit, extra)
  real(8) :: twice, v
  external extra
  twice = 2*v
end function
subroutine measure(name, k, total)
  character(*) :: name
  real(8) :: total
  total = len(name)
end subroutine
"""


def sources(body, declarations=""):
    folder = new_folder()
    (folder / "stubs.f90").write_text(STUBS + PUNS)
    head = f"subroutine probe(n, x, y)\nreal(8) :: x(n), y(n), twice\n{declarations}\nlogical :: on = .true.\ny = x\n"
    (folder / "probe.f90").write_text(f"{head}{body}\nend subroutine")
    return {"source": folder / "probe.f90", "sources": (folder / "stubs.f90", folder / "probe.f90")}


@pytest.mark.parametrize(
    "targets", [("numpy", "fortran"), pytest.param(("jax", "openacc", "tapenade"), marks=pytest.mark.slow)]
)
def test_arguments_that_the_callee_never_uses(targets):
    body = """call share(on)
    call share()
    call plot('t', x, 3, 4, y(1))
    do i = 1, n
      call plot(1.0, on, 'three', x, y(i), 6, 7)
      y(i) = twice(y(i))
    end do"""
    check(targets=targets, **sources(body))


def test_a_placeholder_of_another_type_and_a_record_for_its_first_component():
    declarations = "type handle; real(8) :: total; integer :: other; end type\ntype(handle) :: h\nreal(8) :: cover"
    body = "h%total = x(1)\ncall frost(0, cover, h)\ncall frost(0, unused, y(2))\ny(1) = h%total"
    check(targets=("numpy", "fortran"), **sources(body, declarations))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("call plot('t', x, 3, 4)", "it takes 5 arguments, and is given 4"),
        ("call plot('t', x, 3, 4, 1.0, 2)", "its argument 'total' is real\\(8\\), and is given real\\(4\\)"),
        ("call measure('t', 1, y(1), 2)", "the length of the string 'name' would be lost"),
        ("cover = 1\ncall frost(1, cover, y(1))", "its argument 'cover' is integer\\(4\\), and is given real"),
        ("call share(1, twice(y(1)))", "it takes 1 arguments, and is given 2"),
    ],
)
def test_an_argument_that_matters_must_match(call, message):
    with pytest.raises(Refusal, match=message):
        Probe(**sources(call)).folder("numpy")


PUNS = """
subroutine turn(z, n)
  complex(8) :: z(n)
  z = z*(0.6d0, 0.8d0) + abs(z)
end subroutine
subroutine total(r, n, s)
  real(8) :: r(2, *), s
  s = sum(r(1, :n)) - sum(r(2, :n)**2)
  r(2, 1) = 4
end subroutine
subroutine both(z, r)
  complex(8) :: z(2)
  real(8) :: r(4)
  z = 1; r = r + 1
end subroutine
subroutine bits(k)
  integer(8) :: k(2)
  k = ieor(k, ishft(1_8, 63))
end subroutine
"""


@pytest.mark.parametrize(
    "targets", ["numpy", pytest.param(("jax", "gradient", "fortran", "openacc", "tapenade"), marks=pytest.mark.slow)]
)
def test_an_array_is_passed_for_one_of_another_type(targets):
    body = """w = reshape(x, [4, 3]); z = cmplx(x(:3), x(4:6), 8)
    do k = 1, 3
      call turn(w(1, k), 2)
    end do
    y = reshape(w, [12])
    call turn(y(3:8), 3)
    call total(z(2), 2, y(1))
    y(2) = y(2) + aimag(z(2))"""
    check(targets=targets, **sources(body, "real(8) :: w(4, 3)\ncomplex(8) :: z(3)"))
    check(targets="numpy", **sources("call bits(y(4))"))
    with pytest.raises(Refusal, match="is also reached by another name"):
        Probe(**sources("call both(y, y(3))")).folder("numpy")


INCLUDES = """
include 'library.inc'
module m
  implicit none
{include} "timers.h"
  real(8), parameter :: gain = 2
  {module}
contains
  subroutine unused()
{include} "plots.h"
    call plot(pen)
  end subroutine
  subroutine s(x)
{include} "names.h"
    real(8), intent(inout) :: x(3)
    integer :: i
{body}
    do i = 1, 3
      x(i) = gain*x(i)
    end do
  end subroutine
{include} "more.h"
end module
"""


def included(include, module="", body=""):
    return {"m.F90": INCLUDES.format(include=include, module=module, body=body)}


@pytest.mark.parametrize("include", [pytest.param("include", marks=pytest.mark.slow), "#include"])
def test_a_missing_include_that_nothing_needs(run, include):

    status, text = run("verify . --entry s --to numpy", included(include))
    assert status == 0, text


@pytest.mark.parametrize(
    ("module", "body", "file"),
    [
        ("", "x = pen", "names.h"),
        ("", "real(8) :: offset\nx = x + offset", "names.h"),
        ("real(8) :: offset", "x = x + offset", "timers.h"),
        ("", "real(8) :: last\ncommon /c/ last\nlast = 1", "names.h"),
        ("", '#include "start.h"', "start.h"),
        ("", "#ifdef FAST\nx = 0\n#endif", "timers.h"),
    ],
)
def test_a_missing_include_that_may_matter(refused, module, body, file):
    assert f"cannot find the included file '{file}'" in refused(included("#include", module, body))


HANDLES = """
module m
  use timing, only: stopwatch => timer, tick
  type(stopwatch) :: total
contains
  subroutine s(x)
    real(8) :: x(3)
    type(stopwatch) :: part
    call work(x, total)
    call work(x, part)
  end subroutine
  subroutine work(x, watch)
    real(8) :: x(3)
    type(stopwatch), intent(inout) :: watch
    call tick(watch)
    x = 2*x
  end subroutine
end module
"""


@pytest.mark.slow
def test_a_type_of_a_missing_module_can_be_passed_on(run):
    status, text = run("verify . --entry s --ignore tick --to numpy fortran", {"m.f90": HANDLES})
    assert status == 0, text
    for use in ("x = watch%seconds", "print *, watch"):
        status, text = run("translate . --entry s --ignore tick", {"m.f90": HANDLES.replace("x = 2*x", use)})
        assert status == 2 and "module 'timing', which provides 'timer', is not in the sources" in text


HOST = "module m\n{}\nreal :: g = 10\ncontains\nsubroutine s(x)\nuse {}\nreal :: x\nx = {}\nend\nend\n"
AROUND = {
    "other.f90": "subroutine t(x)\nuse constants, only: pi, clip => min, adjust\nx = pi\nend\n",
    "old.f90": "function esat(x)\nesat = 2*x\nend\nsubroutine adjust(x)\nend\nsubroutine halve(x)\nx = x/2\nend\n",
    "relay.f90": "module relay\nuse constants\nprivate\npublic g, omega\nend\n",
}


@pytest.mark.parametrize(
    ("module", "value", "message"),
    [
        ("constants", "g", "m.f90:6: error: module 'constants' is not in the sources, and may hide the host's 'g'"),
        ("relay", "g", "m.f90:6: error: module 'constants' is not in the sources, and may hide the host's 'g'"),
        ("relay", "omega", "'omega' may come from module 'constants'"),
        ("constants", "gamma(x)", "may hide the intrinsic 'gamma'"),
        ("constants", "min(x, 1.)", "may hide the intrinsic 'min'"),
        ("constants", "sign(1., x)", "may hide the intrinsic 'sign'"),
        ("constants", "rank(2)", "may hide the intrinsic 'rank'"),
        ("constants", "0; call random_number(x)", "may hide the intrinsic 'random_number'"),
        ("constants", "esat(x)", "may hide the external procedure 'esat'"),
        ("constants", "0; call adjust(x)", "may hide the external procedure 'adjust'"),
    ],
)
def test_a_name_that_a_missing_module_may_hide(refused, module, value, message):
    assert message in refused({"m.f90": HOST.format("", module, value), **AROUND})


@pytest.mark.parametrize(
    "files",
    [
        {"m.f90": HOST.format("use constants", "constants", "exp(g)")},
        {"m.f90": HOST.format("", "constants, only: pi", "gamma(g)")},
        {"m.f90": HOST.format("", "constants", "1; call halve(x)"), **AROUND},
        {"m.f90": HOST.format("", "constants; real :: esat", "esat(x)"), **AROUND},
        {"m.f90": HOST.format("", "constants", "gamma(g)"), "constants.f90": "module constants\nend\n"},
    ],
)
def test_a_name_that_it_cannot_hide(run, files):
    assert run("translate . --entry s --to fortran -o out", files)[0] == 0
