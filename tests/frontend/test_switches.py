"""Code that constants and --fix turn off is not reached, and a switch with another value is an error."""

import numpy as np
import pytest
from oracle import Probe, check, import_package

import fgpt
from fgpt.ir.errors import Refusal

HEAD = "subroutine probe(n, x, y)\nuse m\ninteger :: n\nreal(8) :: x(n), y(n)\n"
CONSTANTS = """module m
logical, parameter :: off = .false.
integer, parameter :: mode = 2
real(8), parameter :: gain = 0, twice = 2*gain
character(4), parameter :: name = 'ab'
end module
"""
DEAD = {
    "branches": "y = x\nif (off) call absent(y)\nif (mode == 1) then\ncall absent(y)\nelse if (mode == 2) then\n"
    "y = 2*y\nelse if (lacking(y) > 0) then\ncall absent(y)\nend if",
    "operands": "y = x\nif (x(1) > 0 .and. (off)) call absent(y)\n"
    "if (.not. off .or. x(2) > 0) y = y + 1\nif (.not. off .and. x(1) > 0) y = 3*y",
    "cases": "select case (mode)\ncase (:1, 3:)\ncall absent(y)\ncase default\ny = x\nend select\n"
    "select case (name)\ncase ('aa':'ac')\ny = -y\ncase default\ncall absent(y)\nend select\n"
    "do while (off)\ncall absent(y)\nend do\ndo i = 3, mode\ncall absent(y)\nend do\ny = y + i",
    "after jumps": "y = x\nif (.not. off) goto 10\n5 call absent(y)\ngoto 5\n10 y = y + 1\n"
    "do i = 1, n\ny(i) = 2*y(i)\nif (mode > 1) cycle\ncall absent(y)\nend do\nif (.not. off) return\ncall absent(y)",
    "a label that is jumped to": "y = x\nif (x(1) > 0) goto 10\nif (off) then\ny = 0\n10 y = y + 1\nend if",
    "functions": "y = x\nif (bump(y) > 0 .and. off) call absent(y)\nif (off .and. bump(y) > 0) call absent(y)\n"
    "contains\nreal function bump(v)\nreal(8) v(n)\nv = v + 1; bump = 1\nend function",
}


@pytest.mark.parametrize("name", DEAD)
def test_constants(name):
    check(f"{CONSTANTS}{HEAD}{DEAD[name]}\nend subroutine", ("numpy", "fortran"))


def test_an_operand_that_is_not_needed_may_lack_its_source():
    body = "y = x\nif (off .and. lacking(y) > 0) y = 0\nif (.not. off .or. asks(y) > 0) y = 2*y\nend subroutine"
    asks = "function asks(y)\nreal(8) y(12)\nasks = lacking(y)\nend"
    assert Probe(f"{CONSTANTS}{HEAD}{body}\n{asks}").model("numpy").probe(x=np.ones(2)).y.tolist() == [2, 2]


def test_a_tunable_constant_decides_nothing():
    probe = Probe(f"{CONSTANTS}{HEAD}y = x\nif (twice > 0) y = 2*x\nend subroutine", tunable=("gain",))
    model = probe.model("numpy")
    model.m.gain = 1.0
    assert model.probe(x=np.ones(2)).y.tolist() == [2, 2]


def test_a_constant_argument_lifts_a_refusal():
    work = "subroutine work(y, extra)\nreal(8) y(12)\nlogical extra\ny = 2*y\nif (extra) call absent(y)\nend"
    check(f"{CONSTANTS}{HEAD}y = x\ncall work(y, off)\nend subroutine\n{work}", "numpy")
    with pytest.raises(Refusal, match="'absent' has no source"):
        check(f"{CONSTANTS}{HEAD}call work(y, off)\ncall work(y, x(1) > 0)\nend subroutine\n{work}", "numpy")


MODEL = """
module physics
  implicit none
  type options
    integer :: snow = 1
  end type
  type column
    type(options) :: config
    real(8) :: t(3)
  end type
  integer :: scheme = 1
  character(8) :: closure = 'local'
  type(options) :: fine, coarse
contains
  subroutine choose(k)
    integer, intent(in) :: k
    scheme = 0
    scheme = k
  end subroutine
  subroutine reflect(v)
    real(8), intent(inout) :: v(3)
    logical :: spectral
    spectral = scheme > 2
    if (spectral) call spectral_library(v)
    if (scheme == 2) v = 2*v
    if (trim(closure) == 'eddy') call eddy_library(v)
    v = v + scheme
  end subroutine
  subroutine run(lakes, v)
    logical, intent(in) :: lakes
    real(8), intent(inout) :: v(3)
    integer :: i
    do i = 1, 3
      call surface(v(i), lakes)
      call surface(v(i))
    end do
  end subroutine
  subroutine surface(v, wet)
    real(8), intent(inout) :: v
    logical, intent(in), optional :: wet
    v = v + 1
    if (.not. present(wet)) return
    if (wet) call lake_library(v)
  end subroutine
  subroutine land(c)
    type(column), intent(inout) :: c
    call melt(c)
  end subroutine
  subroutine melt(here)
    type(column), intent(inout) :: here
    associate (option => here%config%snow, t => here%t)
      select case (option)
      case (2)
        t = t + 2
      case default
        call snow_library(t)
      end select
    end associate
  end subroutine
  subroutine grids(v)
    real(8), intent(inout) :: v(3)
    coarse%snow = 2
    if (fine%snow == 2) call snow_library(v)
    if (coarse%snow == 2) v = -v
  end subroutine
end module
"""
ONES = np.ones(3)


@pytest.fixture
def translated(folder):
    (folder / "physics.f90").write_text(MODEL)
    return lambda entry, fix, to: import_package(fgpt.translate(".", entry=entry, fix=fix, to=to, output="p").folder)


@pytest.mark.parametrize("target", ["numpy", pytest.param("jax", marks=pytest.mark.slow)])
def test_module_variables(translated, target):
    p = translated(["choose", "reflect"], {"scheme": 2, "physics": {"closure": "local"}}, target)
    assert p.Model().reflect(v=ONES).v.tolist() == [4, 4, 4]
    assert p.Model().choose(k=2).model.physics.scheme == 2
    with pytest.raises(p.FortranStop, match="scheme is not 2, the value that it has from --fix scheme=2"):
        p.Model().choose(k=1)


@pytest.mark.parametrize("target", ["numpy", pytest.param("jax", marks=pytest.mark.slow)])
def test_an_argument_is_followed_into_dummies(translated, target):
    p = translated("run", {"lakes": False}, target)
    assert p.Model().run(v=ONES).v.tolist() == p.Model().run(lakes=False, v=ONES).v.tolist() == [3, 3, 3]
    with pytest.raises(p.FortranStop, match="lakes is not .false."):
        p.Model().run(lakes=True, v=ONES)


@pytest.mark.parametrize(("name", "target"), [("snow", "jax"), ("options%snow", "numpy"), ("c%config%snow", "numpy")])
def test_a_component_is_followed_through_associate(translated, name, target):
    p = translated("land", f"{name}=2", target)
    assert p.Model().land(c=p.Column(t=ONES)).c.t.tolist() == [3, 3, 3]
    with pytest.raises(p.FortranStop, match="snow is not 2"):
        p.Model().land(c=p.Column(t=ONES, config=p.Options(snow=1)))


@pytest.mark.parametrize("change", ["c%config%snow = 1", "c%config = options(1)", "call set(c%config%snow)"])
def test_a_switch_that_changes_on_the_way_is_tested_again(folder, change):
    helpers = "subroutine set(k)\ninteger k\nk = 1\nend subroutine\nend module"
    text = MODEL.replace("call melt(c)", f"{change}\ncall melt(c)").replace("end module", helpers)
    (folder / "physics.f90").write_text(text)
    p = import_package(fgpt.translate(".", entry="land", fix="snow=2", to="numpy", output="p").folder)
    with pytest.raises(p.FortranStop, match="option is not 2"):
        p.Model().land(c=p.Column(t=ONES))


def test_a_component_of_one_record(translated):
    assert translated("grids", "fine%snow=1", "numpy").Model().grids(v=ONES).v.tolist() == [-1, -1, -1]


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("schema=1", "the entries use no variable or component of this name\n  Did you mean scheme?"),
        ("scheme=true", "scheme is integer(4), and cannot have this value"),
        ("closure=much_too_long", "closure is character, and cannot have this value"),
        ("v=1", "v is an array"),
        ("scheme=3 --fix closure=local", "'spectral_library' has no source"),
    ],
)
def test_refusals(run, option, message):
    status, text = run(f"translate . --entry reflect --fix {option}", {"physics.f90": MODEL})
    assert status == 2 and message in text


@pytest.mark.slow
def test_the_tools_read_it_from_the_file(run):
    config = 'sources = "."\nentry = ["reflect", "run"]\n[fix]\nphysics.scheme = 2\nclosure = "local"\nlakes = false'
    status, text = run("verify --to numpy fortran", {"physics.f90": MODEL, "fgpt.toml": config})
    assert status == 0, text
    assert run("inspect")[1].endswith("translates to jax.\n")
