"""After an edit, only the procedures that it touches are read again, and the output is that of a cold run."""

import pytest

from fgpt.frontend.fortran.statements import procedures
from fgpt.frontend.source import tree

FILES = {
    "src/base.f90": """module base
integer, parameter :: wp = 4
type cell
  real(wp) :: heat = 1, spare(2) = [1.0, 2.0]
end type
real :: late, &
  early, unused
end module
""",
    "src/physics.f90": """module physics
use base
interface scaled
  module procedure scaled_real
end interface
contains
real function scaled_real(x)
  real, intent(in) :: x
  scaled_real = 2*x
end function
subroutine warm(x)
  real :: x
  type(cell) :: c
  real, allocatable, save :: history(:)
  if (.not. allocated(history)) allocate(history(2))
  x = scaled(x) + c%heat + 0.1_wp + early
  call inner()
contains
  subroutine inner()
    x = x + late
  end subroutine
end subroutine
subroutine limit(x)
  real :: x
  if (x < 0) stop 'negative'
end subroutine
end module
""",
    "src/old.f90": """subroutine count_up(x, step)
include 'shared.inc'
total = total + step
x = x + total
end
block data start
include 'shared.inc'
data total /5.0/
end
subroutine leaf(x)
x = x + sqrt(x)
end
""",
    "src/shared.inc": "common /sums/ total, other\n",
    "src/main.f90": """subroutine s(x)
use physics
call warm(x)
call limit(x)
call count_up(x, 1.0)
call relay(x)
end
subroutine relay(x)
call leaf(x)
end
""",
}
PHYSICS = "s scaled_real warm inner limit"
# The file, its old and new text, and the procedures that are read again, besides BLOCK DATA.
EDITS = {
    "a statement": ("physics.f90", "2*x", "3*x", "scaled_real"),
    "an internal procedure": ("physics.f90", "x + late", "x + unused", "warm inner"),
    "line numbers": ("physics.f90", "subroutine limit", "\nsubroutine limit", "limit"),
    "a constant": ("base.f90", "wp = 4", "wp = 8", PHYSICS),
    "a type": ("base.f90", "real(wp) :: heat", "integer :: heat", PHYSICS),
    "the place of a declaration": ("base.f90", "real :: late", "! A remark.\nreal :: late", ""),
    "an interface": ("old.f90", "leaf(x)\n", "leaf(x)\nintent(inout) x\n", "leaf relay"),
    "a generic's result": ("physics.f90", "real function", "real(8) function", PHYSICS),
    "an included file": ("shared.inc", "total, other", "other, total", "s count_up"),
    "a call that is gone": ("main.f90", "call warm(x)", "continue", "s"),
    "a new procedure": ("physics.f90", "end module", "function abs(x)\nabs = x\nend\nend module", PHYSICS),
}
FAULTS = {
    "an argument's type": ("old.f90", "leaf(x)\n", "leaf(x)\ninteger x\n", "does not match 'leaf'"),
    "an argument that is called": ("old.f90", "total + step", "total + step(x)", "does not match 'count_up'"),
    "a name that is made private": ("base.f90", "type cell", "private cell\ntype cell", "'cell' is not defined"),
    "a second definition": ("main.f90", "subroutine relay", "subroutine leaf(x)\nend\nsubroutine relay", "also at"),
}


@pytest.fixture
def translate(run, folder, monkeypatch):
    """Gives what was printed and written, and the procedures that were read."""
    read, original = set(), procedures.lower
    monkeypatch.setattr(tree, "_LARGE", 0)
    monkeypatch.setattr(procedures, "lower", lambda routine, *rest: read.add(routine.name) or original(routine, *rest))

    def translate(files=None, flags="", cache="cache"):
        read.clear()
        monkeypatch.setenv("XDG_CACHE_HOME", str(folder.parent / cache))
        printed = run(f"translate src --entry s --to numpy -o out {flags}", files)
        return (printed, {path: path.read_bytes() for path in folder.glob("out/*.*")}), read - {"start"}

    return translate


def edited(file, old, new):
    assert FILES[f"src/{file}"].count(old) == 1
    return {f"src/{file}": FILES[f"src/{file}"].replace(old, new)}


@pytest.mark.parametrize("case", EDITS)
def test_an_edit_redoes_what_it_touches(translate, case):
    *edit, touched = EDITS[case]
    assert translate(FILES)[0][0][0] == 0
    result, read = translate(edited(*edit))
    assert result[0][0] == 0 and read == set(touched.split())
    assert result == translate(cache="cold")[0]


@pytest.mark.parametrize("case", FAULTS)
def test_an_edit_that_breaks_an_untouched_procedure_is_refused(translate, case):
    *edit, message = FAULTS[case]
    translate(FILES)
    result, _ = translate(edited(*edit))
    assert message in result[0][1]
    assert result == translate(cache="cold")[0]


def test_what_an_ignored_procedure_sets_is_found_again(translate):
    before, _ = translate(FILES, "--ignore limit")
    result, read = translate(edited("physics.f90", "if (x < 0) stop 'negative'", "late = x"), "--ignore limit")
    assert read == {"s"} and result != before
    assert result == translate(flags="--ignore limit", cache="cold")[0]
