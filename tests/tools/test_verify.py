"""`fgpt verify` against gfortran: inputs, verdicts and reports."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import fgpt
from fgpt.replay import snapshot

PHYSICS = """\
module physics
  implicit none
  real(8) :: rate, total = 0
contains
  subroutine step(ncol, nlev, t, p, rain, mask)
    integer, intent(in) :: ncol, nlev
    real(8), intent(inout) :: t(ncol, 0:nlev)
    real(8), intent(in) :: p(ncol, 0:nlev)
    real(8), intent(out) :: rain(ncol)
    logical, intent(in), optional :: mask(ncol)
    t = t + 0.125d0*rate*p  ! <script>alert(1)</script>
    rain = sum(t, 2)
    if (present(mask)) rain = merge(rain, 0d0, mask)
    total = total + sum(rain)
  end subroutine
end module
"""
CONFIGURATION = """\
sources = "physics.f90"
entry = "step"
to = "fortran"

[verify]
call = ["step", "step"]
inputs = "in.npz"

[inputs]
p = { from = 10, to = 40, axis = 2 }
physics.rate = { min = 3, max = 4 }
mask = { absent = true }
"""
VERIFY = "verify physics.f90 --entry step"


@pytest.fixture(autouse=True)
def physics(run):
    Path("physics.f90").write_text(PHYSICS)


def routine(body, declarations="real(8) :: x(n), y(n)"):
    Path("f.f90").write_text(f"subroutine f(n, x, y)\n  integer :: n\n  {declarations}\n  {body}\nend subroutine\n")
    return "verify f.f90 --entry f --to fortran"


def saved(folder="saved"):
    return [snapshot.read(path) for path in snapshot.find(Path(folder))]


@pytest.mark.parametrize("target", ["numpy", "jax"])
def test_one_changed_constant_in_generated_code_fails(run, edit, target):
    run(f"translate physics.f90 --entry step --to {target} -o out")
    assert "PASSED" in run(f"{VERIFY} --package out")
    edit("out/physics.py", "0.125", "0.125000001")
    printed = run(f"{VERIFY} --package out", 1)
    assert all(f"{name}: " in printed for name in ("t", "rain", "physics.total")) and "FAILED" in printed


def test_a_difference_in_module_state_fails_only_the_entries_that_write_it(run, edit):
    edit("physics.f90", "contains", "contains\nsubroutine other(y)\nreal(8), intent(out) :: y\ny = 1\nend subroutine")
    run("translate physics.f90 --entry step --entry other --to numpy -o out")
    edit("out/physics.py", "0.125", "0.126")
    run(f"{VERIFY} --entry other --call step --call other --package out --junit r.xml", 1)
    assert [suite.get("failures") for suite in ElementTree.parse("r.xml").iter("testsuite")] == ["3", "0"]


def test_a_package_that_raises_fails(run, edit):
    run("translate physics.f90 --entry step --to numpy -o out")
    edit("out/physics.py", "0.125", "undefined")
    assert "NameError" in run(f"{VERIFY} --package out", 1)


def test_inputs_from_a_file_and_from_the_configuration(run):
    np.savez("in.npz", T=np.arange(12.0).reshape(3, 4))
    Path("fgpt.toml").write_text(CONFIGURATION)
    assert "Random" not in run("verify --save saved")
    first, second = saved()
    assert (first.before["ncol"].data, first.before["nlev"].data, first.before["mask"]) == (3, 3, None)
    assert first.before["p"].data[1].tolist() == [10, 20, 30, 40] and 3 <= first.before["physics.rate"].data <= 4
    np.testing.assert_array_equal(second.before["t"].data, first.after["t"].data)
    assert second.before["physics.total"].data == first.after["physics.total"].data > 0


def test_random_inputs_follow_the_seed(run):
    for folder, seed in (("a", 1), ("b", 1), ("c", 2)):
        assert "physics.rate" in run(f"{VERIFY} --to fortran --size 3 --seed {seed} --save {folder}")
    a, b, c = (saved(folder)[0].before["t"].data.tolist() for folder in "abc")
    assert a == b != c and np.shape(a) == (3, 4)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ("rate = 1", "Did you mean 'physics.rate'?"),
        ("ncol = 2.5", "not int32"),
        ("ncol = 2\nt = [[1, 2]]", "shape (1, 2)"),
        ("t = { min = 2, max = 1 }", "empty"),
        ("t = { absent = true }", "cannot be absent"),
        ("ncol = 2000000000", "elements"),
        ("[tolerances]\nt = -1", "cannot be -1"),
    ],
)
def test_bad_inputs_are_refused(run, inputs, message):
    Path("fgpt.toml").write_text(f"[inputs]\n{inputs}\n")
    assert message in run(f"{VERIFY} --to fortran", 2)


def test_nothing_or_nothing_but_nan_is_not_a_pass(run):
    assert "nothing was compared" in run(routine("continue"), 2)
    assert "nothing but NaN or Inf in y" in run(routine("y = sqrt(-x)"), 2)
    assert "nothing was compared" in run(routine("y = x") + " --skip y", 2)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y(100000000*n) = 1", "f.f90:4: error: the original crashed in f"),
        ("error stop 'too cold'", "too cold"),
        ("do while (x(1) > 0); y = 1; end do", "did not return from f in 0.5 s"),
    ],
)
def test_a_reference_that_fails_is_reported_as_such(run, body, message):
    assert message in run(routine(body) + " --timeout 0.5", 2)


def test_code_that_needs_absent_libraries_is_built_without_them(run):
    Path("f.f90").write_text(
        "module m\n use netcdf, only: nf90_open\n use timers, only: tick\ncontains\n"
        "subroutine history()\n print *, nf90_open('x', 0, i)\nend subroutine\n"
        "real function f(x)\n call tick('f')\n if (x < 0) call endrun('negative')\n f = sqrt(x)\nend function\nend\n"
    )
    run("verify f.f90 --entry f --ignore tick --stop endrun --to fortran numpy")


def test_a_main_program_is_compared_by_what_it_prints(run):
    Path("p.f90").write_text("program p\n x = 2\n print *, 'root', sqrt(x)\nend\n")
    assert "printed-numbers" in run("verify p.f90 --entry p --to fortran numpy")


def test_reports_for_ci(run, edit):
    run("translate physics.f90 --entry step --to fortran -o out")
    edit("out/physics.f90", "sum(rain)", "sum(rain)*1.001")
    run(f"{VERIFY} --package out --junit r/junit.xml --json r/report.json --html r/report.html", 1)
    cases = {case.get("name"): len(case) for case in ElementTree.parse("r/junit.xml").iter("testcase")}
    assert cases == {"t": 0, "rain": 0, "physics.total": 1}
    report = json.loads(Path("r/report.json").read_text())
    total = report["checks"][0]["variables"][-1]
    assert (report["version"], report["outcome"], total["differing"]) == (1, "failed", 3)
    assert total["relative"]["size"] == pytest.approx(1e-3, rel=1e-3)
    page = Path("r/report.html").read_text()
    assert "<script" not in page and "&lt;script&gt;" in page and "1.001" in page and "<svg" in page
    Path("fgpt.toml").write_text('[tolerances]\n"physics.total" = 2e-3\n')
    run(f"{VERIFY} --package out")


def test_the_python_function(run):
    Path("fgpt.toml").write_text("[verify]\nsize = 2\n")
    report = fgpt.verify("physics.f90", entry="step", to="fortran", skip="t", json="r.json")
    assert report.passed and report.checks[0].rows["rain"].compared == 6 and "t" not in report.checks[0].rows
    assert Path("r.json").exists()


def test_a_message_that_the_data_chooses_is_compared(run):
    Path("root.f90").write_text(
        "subroutine root(x, y, errflg, errmsg)\nreal(8) :: x(4), y(4)\ninteger, intent(out) :: errflg\n"
        "character(20), intent(out) :: errmsg\nerrflg = 0\nerrmsg = ''\nif (any(x > 0.1)) then\nerrflg = 1\n"
        "errmsg = 'too large'\nreturn\nend if\ny = sqrt(x)\nend\n"
    )
    for option in ("", "--dynamic errmsg"):
        printed = run(f"verify root.f90 --entry root {option} --to numpy jax")
        assert len(re.findall(r"errmsg +1 .* ok", printed)) == 2


def test_a_string_must_come_back(run):
    Path("n.f90").write_text(
        "subroutine named(x, label)\ncharacter(4), intent(out) :: label\nlabel = 'rain'\nx = 2\nend\n"
    )
    run("translate n.f90 --entry named -o out")
    run("verify n.f90 --entry named --package out")
    model = Path("out/model.py")
    model.write_text(model.read_text().replace("(self, x=x)", "(self, x=x)._replace(label=None)"))
    assert "is not compared" not in run("verify n.f90 --entry named --package out", 1)
