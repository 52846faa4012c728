import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

SOURCE = """
subroutine mix(n, a, scale, b, total)
  integer, intent(in) :: n
  real(8), intent(in) :: a(n, 2), scale
  real(8), intent(out) :: b(n, 2), total
  b = 0
  total = 0
end subroutine
subroutine run(n, m, a, b, totals)
  integer, intent(in) :: n, m
  real(8), intent(in) :: a(n, 2, m)
  real(8), intent(out) :: b(n, 2, m), totals(m)
  real(8), external :: outside
  integer :: j
  do j = 1, m
    call mix(n, a(:, :, j), dble(j), b(:, :, j), totals(j))
    totals(j) = outside(totals(j), 2d0)
  end do
end subroutine
"""
REPLACE = (("mix", "fgpt_test_mixing:mix"), ("outside", "operator:truediv"))
A = np.arange(24.0).reshape(3, 2, 4)


@pytest.fixture(autouse=True)
def importable(tmp_path, monkeypatch):
    (tmp_path / "fgpt_test_mixing.py").write_text("def mix(n, a, scale):\n    return a * scale, a[0, 1] + int(n)\n")
    monkeypatch.syspath_prepend(tmp_path)


def test_the_function_sees_one_call_in_the_layout(build, target, layout):
    view = np.asarray if layout == "fortran" else np.transpose
    out = build(SOURCE, "run", target, replace=REPLACE, layout=layout).Model().run(a=view(A))
    assert_array_equal(view(out.b), A * [1, 2, 3, 4])
    assert_array_equal(out.totals, ((A[0, 1] if layout == "fortran" else A[1, 0]) + 3) / 2)


def test_results_are_checked(build, target):
    def run(function):
        return (
            build(SOURCE, "run", target, replace=REPLACE, layout="fortran").Model(replaced={"mix": function}).run(a=A)
        )

    assert_array_equal(run(lambda n, a, scale: {"total": 4, "b": -a}).b, -A)
    with pytest.raises(TypeError, match="replacement of mix must return b, total"):
        run(lambda n, a, scale: a)
    with pytest.raises(ValueError, match=r"'b' from the replacement of mix must have shape \(3, 2\)"):
        run(lambda n, a, scale: (a.T, scale))


def test_weights_are_leaves_of_the_model(build):
    def network(weights, activation, n, a, scale):
        return activation(a @ weights), scale

    physics = build(SOURCE, "run", "jax", replace=REPLACE, layout="fortran")
    model = physics.Model().replace(replaced={"mix": jax.tree_util.Partial(network, np.eye(2), jax.numpy.square)})
    gradient = jax.jit(jax.grad(lambda m: m.run(a=A).b.sum()))(model)
    assert_allclose(gradient.replaced.mix.args[0], 2 * np.einsum("ikj,ilj->kl", A, A))


def test_a_function_that_cannot_be_imported(build):
    physics = build(SOURCE, "run", "numpy", replace=(REPLACE[0], ("outside", "operator:nothing")))
    with pytest.raises(ImportError, match="operator:nothing"):
        physics.Model()
    assert physics.Model(replaced={"outside": max}).run(a=A).totals.tolist() == [7, 8, 9, 10]
