"""Searches and iterations are differentiated at their solution, against differences of gfortran's results."""

import re
from pathlib import Path

import jax
import numpy as np
import pytest
from oracle import SMOOTH, N, Probe, assert_close

from fgpt.frontend.fortran.load import load
from fgpt.ir.passes.derivatives.solvers import FixedPoint, Root, Underivable
from fgpt.ir.passes.pipeline import lower

HEAD, *_PARTS = re.split(r"(?m)^! case: (\w+)\n", Path(__file__).with_name("cases.txt").read_text())
CASES = dict(zip(_PARTS[::2], _PARTS[1::2], strict=True))
DIRECTION, WEIGHT = np.random.default_rng(3).normal(size=(2, N))
QUICK = ("root_end", "error_logical")


def probe(name):
    return Probe(f"{HEAD}{CASES[name]}end subroutine\n")


def named(*kinds):
    slow = pytest.mark.slow
    return [pytest.param(x, marks=[] if x in QUICK else slow) for x in CASES if x.partition("_")[0] in kinds]


def first_result(case):
    model = case.model("jax")
    return lambda x: model.probe(n=N, x=x).y


def kind(solver):
    if isinstance(solver, FixedPoint):
        return "implicit" if solver.marked else "unmarked"
    return "error" if isinstance(solver, Underivable) else "extremum" if solver.extremum else "root"


@pytest.mark.parametrize("third", [0, *(pytest.param(part, marks=pytest.mark.slow) for part in (1, 2))])
def test_each_loop_is_recognised(third):
    expected = {"march": {"root"}, "march_kept": {"root"}, "plain_capped": {"unmarked"}, "single_precision": {"root"}}
    expected |= {"plain_at_rest": {"root"}}
    expected |= {f"error_{cause}": {"root"} for cause in ("jump", "coupled", "exchange")}
    expected |= {f"error_skipped_by_{way}": {"implicit", "error"} for way in ("if", "return")}
    for name in list(CASES)[third::3]:
        solvers = lower(load(probe(name).options), probe(name).options, for_jax=True).solvers.values()
        assert set(map(kind, solvers)) == expected.get(name, {name.partition("_")[0]} - {"plain"}), name
        assert all(solver.residuals for solver in solvers if isinstance(solver, Root))


@pytest.mark.parametrize("name", named("root", "extremum", "march", "single", "plain", "implicit", "unmarked"))
def test_the_derivative_is_that_of_the_solution(name):
    case, x = probe(name), SMOOTH[0]
    function = first_result(case)
    # An extremum is found only to half the digits, and a march only to its step.
    coarse = {"extremum": (1e-3, 2e-4, 1e-7), "march": (0.03, 0.03, 1e-11), "single": (0.01, 1e-3, 1e-6)}
    step, tolerance, accuracy = coarse.get(name.partition("_")[0], (1e-6, 1e-6, 1e-11))
    plus, minus = (case.expected(x + h * DIRECTION)[0] for h in (step, -step))
    y, slope = jax.jit(lambda x: jax.jvp(function, (x,), (DIRECTION,)))(x)
    assert_close("value", y, case.expected(x)[0], accuracy)
    assert_close("jvp", slope, (plus - minus) / (2 * step), tolerance)
    if name not in QUICK:
        gradients = jax.jit(jax.vmap(jax.grad(lambda x: function(x) @ WEIGHT)))(np.array(SMOOTH))
        assert_close("grad under vmap", gradients[0] @ DIRECTION, slope @ WEIGHT, max(accuracy, 1e-9), floor=1.0)


@pytest.mark.parametrize("name", [name for name in CASES if name.endswith("_from_zero")])
def test_a_state_of_zeros_is_a_solution_only_if_the_loop_waits_for_it(name):
    case = probe(name)
    slope = jax.jit(lambda x: jax.jvp(first_result(case), (x,), (DIRECTION,))[1])(np.zeros(N))
    assert_close("jvp", slope, case.expected(1e-6 * DIRECTION)[0] / 1e-6, 1e-6)


@pytest.mark.parametrize("name", named("error"))
def test_a_derivative_that_cannot_be_had_is_an_error(name):
    case, x = probe(name), SMOOTH[0]
    function = first_result(case)
    assert_close("value", function(x), case.expected(x)[0], 1e-11)
    lines = f"{HEAD}{CASES[name]}".split("\n")
    loops = "|".join(str(i) for i, line in enumerate(lines, 1) if i > HEAD.count("\n") and "do " in line)
    for derivative in (jax.grad(lambda x: function(x) @ WEIGHT), lambda x: jax.jvp(function, (x,), (DIRECTION,))[1]):
        with pytest.raises(Exception, match=rf"probe.f90:({loops}): this (search|loop) cannot be differentiated"):
            jax.jit(derivative)(x).block_until_ready()


def test_a_derivative_that_goes_round_such_a_loop_works():
    function = first_result(Probe(f"{HEAD}{CASES['error_logical']}y(1) = 3*x(1)\nend subroutine\n"))
    np.testing.assert_array_equal(jax.jit(jax.grad(lambda x: function(x)[0]))(SMOOTH[0]), 3 * np.eye(N)[0])


@pytest.mark.slow
def test_steps_in_time_that_end_at_rest_keep_their_number():
    body = """do i = 1, n
      t = 0
      do k = 1, 6
        u = (x(i) - t)/10; t = t + u
        if (abs(u) < 1d-13) exit
      end do
      y(i) = t
    end do"""
    case = Probe(f"{HEAD}{body}\nend subroutine\n")
    function = first_result(case)
    slope = jax.grad(lambda x: function(x) @ WEIGHT)(np.zeros(N))
    assert_close("grad", slope, WEIGHT * case.expected(np.full(N, 1e-6))[0] / 1e-6, 1e-9)


# It starts within its tolerance of the solution, which is tiny and has another slope than the first guess.
LOOSE = """do i = 1, n
      t = 1d-7*x(i)
      {}do k = 1, 50
        u = t; t = (t + 1d-8*x(i)**2)/2
        if (abs(t - u) < 1d-6) exit
      end do
      y(i) = 1d7*t
    end do"""


@pytest.mark.parametrize("way", ["directive", "procedure", "line", "unmarked"])
def test_an_explicit_loop_has_the_derivative_of_its_trips(way):
    text = HEAD + LOOSE.format("!$fgpt explicit\n" * (way == "directive")) + "\nend subroutine\n"
    names = {"procedure": ("probe",), "line": (f"probe.f90:{HEAD.count(chr(10)) + 3}",)}.get(way, ())
    case, x = Probe(text, explicit=names, implicit=("probe",) * (way == "line")), SMOOTH[0]
    plus, minus = (case.expected(x + h * DIRECTION)[0] for h in (1e-6, -1e-6))
    expected = x / 5 * DIRECTION if way == "unmarked" else (plus - minus) / 2e-6
    assert_close("jvp", jax.jvp(first_result(case), (x,), (DIRECTION,))[1], expected, 1e-6)


@pytest.mark.parametrize("name", ["root_end", "error_logical"])
def test_an_explicit_loop_is_no_search(name):
    options = Probe(f"{HEAD}{CASES[name]}end subroutine\n", explicit=("probe",)).options
    assert not lower(load(options), options, for_jax=True).solvers
