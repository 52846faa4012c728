"""Heads, directives, refusals and the Makefile of `--to tapenade`."""

import re
import subprocess
from pathlib import Path

import pytest
from oracle import Probe, check
from real_tapenade import make

from fgpt.ir.errors import Refusal

TIME_LOOP = Path(__file__).parent / "cases" / "time_loop.f90"
LAKE = """
module lake
  real(8) :: depth = 2, albedo = 0.1d0, last_flux
contains
  subroutine fill(d)
    real(8), intent(in) :: d
    depth = d
  end subroutine
  subroutine step(k, sun, t, flux)
    integer, intent(in) :: k
    real(8), intent(in) :: sun
    real(8), intent(inout) :: t
    real(8), intent(out) :: flux
    flux = (1 - albedo)*sun*k
    last_flux = flux
    t = t + flux/depth
    depth = depth - 1d-3*t
  end subroutine
end module
"""


def probe(body, before=""):
    head = "integer, intent(in) :: n\nreal(8), intent(in) :: x(n)\nreal(8), intent(out) :: y(n)"
    return f"{before}\nsubroutine probe(n, x, y)\n{'use m' * bool(before)}\n{head}\n{body}\nend subroutine\n"


def head(**options):
    makefile = Probe(LAKE, **{"entries": ("fill", "step"), **options}).folder("tapenade") / "Makefile"
    return re.search("^HEAD = (.*)", makefile.read_text(), re.M)[1]


def test_default_head_has_the_real_arguments_and_the_carried_state():
    assert head() == "step(t flux depth)/(sun t depth)"


def test_wrt_and_of_choose_the_head():
    assert head(wrt=("LAKE.albedo", "sun"), of=("last_flux",)) == "step(last_flux)/(sun albedo)"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"wrt": ("k",)}, "--wrt k: no entry has a real input"),
        ({"of": ("sun",)}, "--of sun: no entry has a real output"),
        ({"checkpoint": ("time",)}, "--checkpoint time: no loop has"),
    ],
)
def test_unknown_names_are_refused(options, message):
    with pytest.raises(Refusal, match=message):
        head(**options)


def directives(text):
    """Each directive, with the first two lines of what it applies to."""
    return [" ".join(found.split()) for found in re.findall(r"!\$AD (.*\n.*\n.*)", text)]


def test_only_independent_loops_are_marked_and_the_users_directives_stay():
    marked = directives(Probe(TIME_LOOP).text("tapenade"))
    assert [text for text in marked if text.startswith("II-LOOP")] == ["II-LOOP do i = 1, n flux(i) = exp(y(i)/9.0d0)"]
    assert sum(text.startswith("NOCHECKPOINT call advance(") for text in marked) == 1


def test_a_loop_is_named_by_its_line_too():
    line = next(i for i, text in enumerate(TIME_LOOP.read_text().splitlines(), 1) if "time: do" in text)
    by_line, by_name = (Probe(TIME_LOOP, checkpoint=(n,)).text("tapenade") for n in (f"time_loop.f90:{line}", "TIME"))
    assert by_line == by_name and "!$AD BINOMIAL-CKP " in by_name


def test_a_users_ii_loop_on_a_recurrence_is_refused():
    source = probe("y = x\n!$AD II-LOOP\ndo i = 2, n\ny(i) = y(i)*y(i - 1)\nend do")
    with pytest.raises(Refusal, match=r"probe.f90:9: error: .*II-LOOP.* y\(i - 1\)"):
        Probe(source).folder("tapenade")


REFUSED = {
    "growth in a loop": (
        probe("real(8), allocatable :: a(:)\na = x(1:1)\ndo i = 2, n\na = [a, x(i)]\nend do\ny = a"),
        "a = [a, x(i)]",
    ),
    "state that is freed": (
        probe("allocate (w(n))\nw = x*x\ny = w*w\ndeallocate (w)", "module m\nreal(8), allocatable :: w(:)\nend"),
        "deallocate (w)",
    ),
    "strings of deferred length": (
        probe("character(:), allocatable :: s(:)\ns = ['a', 'b']\ny = x*len(s)"),
        "s = ['a', 'b']",
    ),
    "an ORDER that only the run knows": (
        probe("real(8) :: a(3, 4)\na = reshape(x, [3, 4], order=[n - 10, 1])\ny = a(1, 2)"),
        "a = reshape(x, [3, 4], order=[n - 10, 1])",
    ),
    "a real through text": (
        probe("character(30) :: s\ny = x\nwrite (s, *) x(1)\nread (s, *) y(1)"),
        "read (s, *) y(1)",
    ),
    "a real through a file": (
        probe("open (9, file='a')\nwrite (9, *) x*x\nclose (9)\ncall fetch(8, y)")
        + "subroutine fetch(u, y)\ninteger u\nreal(8) y(12)\nopen (u, file='a')\nread (u, *) y\nend",
        "read (u, *) y",
    ),
    "an argument that runs over a COMMON block": (
        probe("real(8) :: a(6), b(6)\ncommon /c/ a, b\na = x(:6)\nb = x(7:)\ncall square(a, 12)\ny = [a, b]")
        + "subroutine square(v, m)\nreal(8) v(m)\nv = v*v\nend",
        "call square(a, 12)",
    ),
    "storage of two types": (
        probe("real(8) :: a\ninteger :: k(2)\nequivalence (a, k)\na = x(1)\nk(1) = 0\ny = x*a"),
        "a = x(1)",
    ),
    "a result that is allocated again and again": (
        probe(
            "y = x\ndo i = 1, 2\ny(i) = sum(kept(y))\nend do",
            "module m\ncontains\nfunction kept(v) result(r)\nreal(8) v(:)\nreal(8), allocatable :: r(:)\n"
            "r = pack(v, v > 0)\nend function\nend",
        ),
        "y(i) = sum(kept(y))",
    ),
    "bits of a real": (probe("y = x\ny(1) = transfer(x(2), y(1))"), "y(1) = transfer(x(2), y(1))"),
    "two parts of unknown size": (
        probe("y = x\ncall mix(y(1), y(7))") + "subroutine mix(a, b)\nreal(8) a(*), b(*)\na(1) = b(2)\nb(1) = 0\nend",
        "call mix(y(1), y(7))",
    ),
    "an argument of another type": (
        probe("y = x\ncall twice(y)") + "subroutine twice(z)\ncomplex(4) z(2)\nz = z*z\nend",
        "call twice(y)",
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_made_ready_is_refused_at_its_line(name):
    source, line = REFUSED[name]
    with pytest.raises(Refusal) as refusal:
        Probe(source).folder("tapenade")
    (problem,) = refusal.value.problems
    assert problem.pos.text.strip() == line and problem.hint


MAIN = """
use lake
real(8) :: sun = 3, sun_b = 0, t = 1, t_b = 0, flux, flux_b = 1
call fill(4d0)
t_b = 1
call step_b(2, sun, sun_b, t, t_b, flux, flux_b)
print '(f6.3)', sun_b
call fill(-1d0)
call step_b(2, sun, sun_b, t, t_b, flux, flux_b)
end
"""


def test_the_library_takes_the_place_of_the_sources_and_a_stop_still_fails():
    source = LAKE.replace("    last_flux", "    if (depth < 0) error stop 'dry'\n    last_flux")
    folder = Probe(source, entries=("fill", "step")).folder("tapenade")
    assert (done := make(folder, "adjoint")).returncode == 0, done.stderr
    (folder / "adjoint" / "main.f90").write_text(MAIN)
    subprocess.run(["gfortran", "main.f90", "libadjoint.a", "-o", "main"], cwd=folder / "adjoint", check=True)
    done = subprocess.run([folder / "adjoint" / "main"], capture_output=True, text=True)
    assert done.stdout.split() == [f"{0.9 * 2 * (1 + 1 / 4):.3f}"] and done.returncode == 1


def test_make_fails_where_tapenade_only_warns():
    folder = Probe(probe("y = x*x")).folder("tapenade")
    file = folder / "probe.f90"
    file.write_text(file.read_text().replace("end subroutine", "call unknown(y)\nend subroutine"))
    done = make(folder, "tangent")
    assert done.returncode and "(AD09)" in done.stdout and not (folder / "tangent" / "derivative.f90").exists()


def test_make_says_that_tapenade_is_missing(tmp_path):
    done = make(Probe(probe("y = x*x")).folder("tapenade"), "adjoint", f"TAPENADE_HOME={tmp_path}")
    assert done.returncode and "set TAPENADE_HOME" in done.stderr


def test_searches_and_lists_become_loops_that_agree_with_gfortran():
    body = """real(8) :: a(3, 4), nan
    real(8), allocatable :: list(:)
    character(2) :: names(3) = ['bb', 'cc', 'aa']
    nan = sqrt(-abs(x(2)) - 1)
    a = reshape(x(:5), [3, 4], pad=[nan, x(9)], order=[2, 1])
    list = [((x(i)*j, j=1, i), pack(x, x > i - 2), i=1, 3)]
    y(1:2) = maxloc(a, mask=a /= x(1), back=.true.)
    y(3:6) = minloc(a, 1) + 10*findloc(a, x(9), 1)
    y(7:9) = [maxloc([nan, x]), minloc(names), findloc(names, 'cc')]
    y(10) = size(list) + sum(list)
    y(11:12) = sum(unpack(x, reshape(x > 0, [2, 6]), 1d0), 2)"""
    assert not re.search(r"(loc|pack|reshape)\(", check(probe(body), "tapenade").text("tapenade"))
