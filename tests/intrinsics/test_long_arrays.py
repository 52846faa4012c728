"""XLA has other code for whole vectors than for the few elements of most probes."""

import jax
import numpy as np
import pytest
from oracle import Probe, assert_close, load_routine

COUNT = 1100
REAL = "acos acosd asin asind asinh atan atand atanh cos cosd cosh erf erfc exp gamma log log10 sin sinh sqrt tan tanh"
COMPLEX = "acos acosh asin asinh atan atanh cos exp log sin sqrt tan tanh"
ANGLES = ["atan({x})", "atand({x})", "atan2({x}, 1.0_{k})", "atan2(1.0_{k}, {x})", "aimag(log(cmplx(1, {x}, {k})))"]
OTHERS = [
    *(f"{name}({{x}})" for name in REAL.split()),
    *(f"aimag({name}(cmplx(1, {{x}}, {{k}})))" for name in COMPLEX.split()),
    "aimag(cmplx(1, {x}, {k})**0.3_{k})",
    "hypot({x}, 1.0_{k})",
    "{x}**{x}",
]


@pytest.mark.parametrize(("kind", "tolerance"), [(8, 1e-14), (4, 1e-6)])
@pytest.mark.parametrize("formulas", [ANGLES, pytest.param(OTHERS, marks=pytest.mark.slow)], ids=["angles", "others"])
def test_functions_of_a_long_array(formulas, kind, tolerance):
    formulas = [formula.format(x=f"real(x, {kind})", k=kind) for formula in formulas]
    names = [f"y{number}" for number in range(len(formulas))]
    lines = [f"{name} = {formula}" for name, formula in zip(names, formulas, strict=True)]
    head = f"subroutine probe(n, x, {', '.join(names)})\nreal(8), dimension(n) :: x, {', '.join(names)}"
    probe = Probe("\n".join([head, *lines, "end\n"]))
    x, expected = np.linspace(0.1, 0.9, COUNT), np.zeros((len(names), COUNT))
    load_routine(probe.reference, "probe")(COUNT, x, *expected)
    model = probe.model("jax")

    def run(x):
        return tuple(model.probe(n=COUNT, x=x))

    for results in (run(x), jax.jit(lambda x: jax.jvp(run, (x,), (x,))[0])(x)):
        for formula, got, wanted in zip(formulas, results, expected, strict=True):
            assert_close(formula, got, wanted, tolerance)


def test_a_package_leaves_the_arctangent_of_its_caller_right():
    Probe("subroutine probe(n, x, y)\nreal(8) :: x(n), y(n)\ny = x\nend\n").model("jax")
    x = np.append(np.linspace(-9, 9, COUNT), [np.inf, -np.inf, np.nan])
    np.testing.assert_allclose(jax.jit(jax.numpy.arctan)(x), np.arctan(x), rtol=1e-15)
    np.testing.assert_allclose(jax.jit(jax.numpy.arctan)(x[:COUNT] + 1j), np.arctan(x[:COUNT] + 1j), rtol=1e-12)
