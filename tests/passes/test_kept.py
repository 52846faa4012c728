"""After an edit, work on the procedures that it does not touch is reused, and the output is that of a cold run."""

import shutil

import pytest

import fgpt
from fgpt.ir.analysis.dependence import Dependences

FILES = {
    "base.f90": """\
module base
  integer, parameter :: wp = 8, lag = 0
  real(wp) :: total = 0
  type :: column
    real(wp) :: heat(4) = 1
    real(wp), allocatable :: snow(:)
  end type
  type(column) :: columns(2)
end
""",
    "leaf.f90": """\
subroutine leaf(x, k)
  use base
  real(wp) :: x
  x = 2*x + total
end
subroutine fill(m, v)
  use base
  real(wp) :: v(9)
  do j = 1, m
    v(j) = j
  end do
end
""",
    "sweep.f90": """\
subroutine sweep(n, a)
  use base
  real(wp) :: a(n), low, high
  do i = 2, n
    call leaf(a(i), i)
  end do
  do i = 2, n
    if (a(i) < 0) exit
    a(i) = a(i - lag) + columns(1)%heat(2) + columns(i)%snow(1)
  end do
  low = 0; high = 9
  do i = 1, 40
    a(1) = (low + high)/2
    if (a(1)**2 > a(2)) then
      high = a(1)
    else
      low = a(1)
    end if
  end do
end
""",
    "apart.f90": """\
subroutine apart(n, b)
  real :: b(n)
  do i = 1, n - 1
    b(i) = b(i + 1)/(n/i)
  end do
end
""",
    "step.f90": """\
subroutine step(n, a, b, v)
  use base
  real(wp) :: a(n), v(9)
  real :: b(n)
  call sweep(n, a)
  call apart(n, b)
  call fill(5, v)
end
""",
    "far.f90": "subroutine far\n" + "! as large as a real tree\n" * 3000 + "end\n",
}
EDITS = {
    "a callee's effects": ("leaf.f90", "x = 2*x + total", "total = total + x", "sweep"),
    "a constant": ("base.f90", "lag = 0", "lag = 1", "sweep"),
    "a kind": ("base.f90", "wp = 8", "wp = 4", "sweep"),
    "a derived type": ("base.f90", "heat(4)", "heat(0:4)", "sweep"),
    "what a caller guarantees": ("step.f90", "fill(5,", "fill(n,", ""),
    "a directive": ("sweep.f90", "  do i = 2, n\n    call", "!$fgpt independent\n  do i = 2, n\n    call", "sweep"),
}


@pytest.fixture
def translate(tmp_path, monkeypatch):
    """Gives the generated files, and the procedures whose loops had to be classified."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "src").mkdir()
    for name, text in FILES.items():
        (tmp_path / "src" / name).write_text(text)
    classified, classify = set(), Dependences.classify

    def noted(self, loop, procedure, *rest):
        if loop.name:  # the backend's own loops have none
            classified.add(procedure.key)
        return classify(self, loop, procedure, *rest)

    monkeypatch.setattr(Dependences, "classify", noted)

    def translate():
        classified.clear()
        return fgpt.translate("src", entry="step", to="jax", output="out").files, set(classified)

    return translate


@pytest.mark.parametrize(("file", "old", "new", "touched"), EDITS.values(), ids=EDITS)
def test_an_edit_gives_what_a_cold_run_does(translate, tmp_path, file, old, new, touched):
    before, _ = translate()
    (tmp_path / "src" / file).write_text(FILES[file].replace(old, new))
    warm, redone = translate()
    assert "apart" not in redone and ("sweep" in redone) == bool(touched)
    shutil.rmtree(tmp_path / "cache")
    cold, everything = translate()
    assert warm == cold != before and "apart" in everything


def test_a_damaged_store_only_costs_time(translate, tmp_path):
    expected, everything = translate()
    shutil.rmtree(tmp_path / "cache/fgpt/output")
    assert translate() == (expected, set())
    shutil.rmtree(tmp_path / "cache/fgpt/output")
    (store,) = (tmp_path / "cache/fgpt/passes").iterdir()
    store.write_bytes(store.read_bytes()[:-20] + b"?" * 20)
    assert translate() == (expected, everything)
