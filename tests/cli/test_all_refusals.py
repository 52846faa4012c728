"""One run reports the refusals of every stage, and their hints work."""

import re

import pytest

import fgpt

STAGES = """module m
  integer :: scheme = 1
contains
subroutine unread(x)
  real(8) :: x(10)
  if (scheme == 2) call library(x)
end subroutine
subroutine untyped(x)
  real(8) :: x(10)
  class(*), allocatable :: anything
  allocate (anything, source=x(1))
  x(2) = x(1)
  deallocate (anything)
end subroutine
subroutine sized(x, dz)
  real(8) :: x(10), dz
  real(8), allocatable :: w(:)
  allocate (w(int(x(1)/dz)**2))
  w = 1
  x(1) = sum(w)
end subroutine
recursive subroutine halve(x, depth)
  real(8) :: x(10), depth
  x = x/2
  if (depth + x(1) > 1) call halve(x, depth/2)
end subroutine
subroutine s(x, f, dz)
  real(8) :: x(10), dz
  external f
  call unread(x)
  call untyped(x)
  call sized(x, dz)
  call halve(x, dz)
  call f(x)
  x = x + lacking(1)
end subroutine
subroutine t(x, dz)
  real(8) :: x(10), dz
  call unread(x)
  call sized(x, dz)
end subroutine
end module
"""


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "m.f90"


def problems(source, **options):
    with pytest.raises(fgpt.Refusal) as caught:
        fgpt.translate(source, output="out", **options)
    return {problem.pos.line: problem for problem in caught.value.problems}


@pytest.mark.parametrize("padding", ["", "!" * 70_000], ids=["small", "cached"])
def test_the_frontend_the_passes_and_the_plan_report_together(source, padding):
    source.write_text(STAGES + padding)
    found = problems(source, entry="s")
    assert list(found) == [6, 10, 18, 25, 27, 35]
    assert "--ignore" not in found[35].hint and "--replace lacking=" in found[35].hint
    assert [blocker.line for blocker in fgpt.inspect(source, entry="s").blockers] == list(found)


def test_each_way_that_a_hint_gives_works(source):
    source.write_text(STAGES)
    found = problems(source, entry="t")
    assert found[6].hint.endswith("If you never use this branch, pass --fix m.scheme=VALUE.")
    ways = re.findall(r"--(bound|static|ignore) ([\w.=]+)", found[18].hint.replace("=N", "=9"))
    assert ways == [("bound", "sized.w=9"), ("static", "x")]
    assert "--replace sized=" in found[18].hint  # to ignore it would lose its results
    for flag in dict(ways):
        fgpt.translate(source, entry="t", output=flag, fix="m.scheme=1", **{flag: [n for f, n in ways if f == flag]})
