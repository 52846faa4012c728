"""How generated code reads, and that `inspect` tells the forms which it has."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
from oracle import Probe

import fgpt
from fgpt.backends.arrays import make, nodes, verifier
from fgpt.backends.arrays.axes import own
from fgpt.ir import nodes as n

TESTS = Path(__file__).parents[1]
KERNELS = sorted((TESTS / "kernels").glob("*.f90"))


def text(kernel, target, folder):
    files = fgpt.translate(kernel, entry="kernel", to=target, output=folder).files
    return "\n".join(source for name, source in files.items() if re.fullmatch(r"(?!model)[a-z]\w*\.py", name))


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda path: path.stem)
def test_the_plan_is_that_of_the_code(kernel, tmp_path):
    code, plan = text(kernel, "jax", tmp_path / "out"), fgpt.inspect(kernel, entry="kernel").plan
    forms = [each.form for each in plan]
    assert (forms.count("scan"), forms.count("iterate")) == (code.count("ft.scan("), code.count("ft.iterate("))
    loops = {number for number, line in enumerate(kernel.read_text().splitlines(), 1) if line.strip().startswith("do ")}
    assert loops <= {each.line for each in plan} and all(each.reason for each in plan)
    assert not re.search(r"guard|widen|exact|Level|\bm\d+\b", re.sub(r'(?s)""".*?"""', "", code))


def test_formulas_look_like_the_fortran(tmp_path):
    lines = [line.strip() for line in text(TESTS / "kernels/warm_rain.f90", "jax", tmp_path / "out").splitlines()]
    assert 't: ft.Array[np.float64, "nlev, ncol"],' in lines
    assert "cond = jnp.where(q_above_qs, (q_k - qs) / (1.0 + 1.35e7 * qs / t_k**2), 0.0)" in lines
    assert "dtdt_k = -2490.0 * dqdt_k" in lines
    assert "rain, dqdt, dtdt = ft.scan(sweep_rain, range(nlev), (rain,), read=[t, p, q], write=[dqdt, dtdt])" in lines


def test_rolls_and_counters():
    assert Probe(TESTS / "arrays/cases/periodic.f90").text("numpy").count("np.roll(") == 8
    code = Probe(TESTS / "arrays/cases/counters_from_zero.f90").text("numpy")
    assert "in range(1, n):" in code and "in range(n - 2, -1, -2):" in code


ROW = nodes.Ref(nodes.Variable(("row",)), type=n.REAL8, axes=(own(0),))
ONE = nodes.Ref(nodes.Variable(("one",)), type=n.REAL8)


@pytest.mark.parametrize(
    ("statement", "fault"),
    [
        (nodes.Jump("return", ONE), "read before it is bound"),
        (nodes.Jump("return", replace(ROW, axes=())), "other axes than it has"),
        (nodes.Bind((ONE,), ROW), "bound to a value of other axes"),
        (nodes.If(make.elementwise(">", n.LOGICAL, ROW, ROW), ()), "branches on an array"),
        (nodes.Jump("return", replace(ROW, traced=True)), "NumPy has a traced value"),
    ],
)
def test_the_verifier_finds(statement, fault):
    function = nodes.Function(n.Procedure("s", "s"), ((ROW, None),), (statement,), traced=False)
    with pytest.raises(AssertionError, match=fault):
        verifier.verify(function, jax=False)


def test_a_size_that_is_set_inside_a_branch_does_not_unroll_the_columns(tmp_path):
    source = """subroutine land(n, m, kinds, y, status)
      integer :: kinds(n), status
      real(8) :: y(n)
      do i = 1, n
        if (kinds(i) > 0) then
          layers = m
          call soil(layers, kinds(i), y(i), status)
          if (status /= 0) return
        end if
      end do
    end
    subroutine soil(layers, k, y, status)
      integer :: status
      real(8) :: y, work(layers)
      status = merge(1, 0, k > 9)
      work = y
      y = sum(work)
    end"""
    (tmp_path / "s.f90").write_text(source)
    report = fgpt.inspect(tmp_path / "s.f90", entry="land")
    assert {each.name for each in report.static} == {"n", "m"}
    assert "for" not in {each.form for each in report.plan}
