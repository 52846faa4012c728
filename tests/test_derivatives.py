"""JAX's transformations through generated code, against differences of gfortran's results and against formulas."""

import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from oracle import EDGES, SMOOTH, N, Probe, assert_close

BODIES = {
    "masks": """
        do i = 1, n
          if (x(i) > 0) then
            y(i) = sqrt(x(i)) + log(x(i))*x(1)
          else if (x(i) < 0) then
            y(i) = (-x(i))**1.5d0 + x(2)/x(i)
          else
            y(i) = x(3)
          end if
        end do""",
    "exit and a bound from the data": """
        do i = 1, n
          y(i) = 1
          do k = 1, min(n, 2 + int(3*abs(x(i))))
            if (x(k) > 2.4d0) exit
            if (x(k) < -2) cycle
            y(i) = sin(y(i)*x(k)) + x(i)
          end do
        end do""",
    "do while": """
        do i = 1, n
          s = 0.3d0 + x(i)**2
          do while (s < 20)
            s = s*(1.5d0 + sin(x(1))**2)
          end do
          y(i) = log(s)
        end do""",
    "goto": """
        s = 0.1d0
        i = 0
     10 i = i + 1
        s = s + 0.1d0*x(mod(i, n) + 1)**2 + 0.01d0*s
        if (s < 9) go to 10
        y = sin(s*x)""",
    "two sweeps": """
        y(1) = x(1)
        do k = 2, n
          y(k) = tanh(y(k - 1))*x(k) + max(x(k), 0d0)**0.5d0
        end do
        do k = n - 1, 1, -1
          y(k) = y(k)/(2 + y(k + 1)**2)
        end do""",
}
DIRECTION, WEIGHT = np.random.default_rng(7).normal(size=(2, N))


def routine(body, head=""):
    uses = "use m" if head else ""
    module = f"module m\nimplicit none\n{head}\nend module\n" if head else ""
    declarations = (
        "integer, intent(in) :: n\nreal(8), intent(in) :: x(n)\nreal(8), intent(out) :: y(n)\nreal(8) :: s, t, u"
    )
    return f"{module}subroutine probe(n, x, y)\n{uses}\n{declarations}\n{body}\nend subroutine\n"


def gradient_of_sum(body, **options):
    model = Probe(routine(body), **options).model("jax")
    return jax.jit(jax.grad(lambda x: model.probe(x=x).y.sum()))


@pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)
@pytest.mark.slow
def test_first_and_second_derivatives_under_vmap(body):
    probe = Probe(routine(body))
    model = probe.model("jax")

    def loss(x):
        return model.probe(x=x).y @ WEIGHT

    def along(function):
        return lambda x: jax.jvp(function, (x,), (DIRECTION,))[1]

    def reverse(x):
        return jax.grad(loss)(x) @ DIRECTION

    points = np.array([*SMOOTH, EDGES, np.zeros(N)])
    modes = (along(loss), reverse, along(reverse), lambda x: jax.grad(reverse)(x) @ DIRECTION)
    results = np.array([jax.jit(jax.vmap(mode))(points) for mode in modes])
    assert np.isfinite(results).all()
    assert_close("reverse against forward", results[1], results[0], 1e-12)
    assert_close("the two Hessian-vector products", results[3], results[2], 1e-11)
    for at, x in enumerate(SMOOTH):
        h = 2e-5
        below, middle, above = (probe.expected(x + step * DIRECTION)[0] @ WEIGHT for step in (-h, 0, h))
        assert_close("slope", results[0, at], (above - below) / (2 * h), 1e-6, floor=1)
        assert_close("curvature", results[2, at], (above - 2 * middle + below) / h**2, 1e-4, floor=1)


COUNTING = "s = x(1)\n{}\ndo while (s < 100)\n s = s + x(2)\nend do\ny = s"


def test_a_loop_that_outruns_its_bound_is_named():
    x = np.ones(N)
    with pytest.raises(Exception, match=r"probe.f90:9: the loop took 99 trips, but its derivative is limited to 50"):
        gradient_of_sum(COUNTING.format(""), max_iterations=50)(x).block_until_ready()
    assert gradient_of_sum(COUNTING.format("!$fgpt max_iterations(99)"), max_iterations=50)(x)[1] == 99 * N


def test_by_module_variables_components_and_tunable_parameters():
    head = """
        type leaf
          real(8) :: width = 2
          integer :: veins = 3
        end type
        type(leaf) :: oak
        real(8) :: rate = 5
        real(8), parameter :: a = 7, square = a*a, table(2) = [a, 1d0]*square"""
    model = Probe(routine("y = rate*oak%width**oak%veins + table(1) + table(2)", head), tunable=("a",)).model("jax")
    gradient = jax.grad(lambda model: model.probe(x=np.ones(N)).y[0], allow_int=True)(model).m
    assert (gradient.rate, gradient.oak.width, gradient.a) == (8, 60, 3 * 49 + 14)
    assert model.replace(m={"a": 2.0}).probe(x=np.ones(N)).y[0] == 40 + 8 + 4


RAIN = """
    if (x(1) > 5) error stop 'flood'
    do i = 1, n
      s = 0
      if (cloud(i) > 0) s = min(cloud(i), rate*cloud(i)**0.875d0)
      y(i) = sqrt(s*x(i)**2)
      cloud(i) = max(0d0, cloud(i) + x(i) - s)
    end do"""


def rollout(model, x, steps):
    def step(model, _):
        out = model.probe(x=x)
        return out.model, out.y.sum()

    return jax.lax.scan(step, model, length=steps)[1].sum()


@pytest.fixture(scope="module")
def raining():
    return Probe(routine(RAIN, f"real(8) :: rate = 0.5d0, cloud({N}) = 0")).model("jax")


def test_exact_zeros_in_later_steps(raining):
    derive = jax.jit(jax.grad(rollout, (0, 1)), static_argnums=2)
    by_model, by_x = derive(raining, EDGES, 5)
    assert np.isfinite([*by_x, *by_model.m.cloud]).all()
    above, below = (rollout(raining.replace(m={"rate": 0.5 + h}), EDGES, 5) for h in (1e-6, -1e-6))
    assert_close("by rate", by_model.m.rate, (above - below) / 2e-6, 1e-7)
    with pytest.raises(Exception, match=r"probe.f90:\d+.*flood"):
        jax.block_until_ready(derive(raining, EDGES + 9, 5))


def test_a_rollout_stores_only_what_passes_between_steps(raining):
    short, long = (jax.jit(jax.grad(rollout), static_argnums=2).lower(raining, EDGES, n).compile() for n in (10, 1010))
    stored = long.memory_analysis().temp_size_in_bytes - short.memory_analysis().temp_size_in_bytes
    assert stored / 1000 < 2 * raining.m.cloud.nbytes
    assert long.as_text().count("\n") < 1.2 * short.as_text().count("\n")


def test_recomputing_a_step_does_not_print_again(capsys):
    model = Probe(routine("y = sin(x*cloud)\ncloud = y\nprint *, 'stepped', y(1)", f"real(8) :: cloud({N}) = 1")).model(
        "jax"
    )
    jax.grad(rollout, 1)(model, SMOOTH[0], 3).block_until_ready()
    jax.effects_barrier()
    assert capsys.readouterr().out.count("stepped") == 3


def test_debug_nans_names_the_line_and_passes_over_inactive_points():
    model = Probe(routine("y = 0\nwhere (x > 0) y = log(x)\ny = y + sqrt(x + 5)"), debug_nans=True).model("jax")
    assert jnp.isfinite(model.probe(x=EDGES).y).all()
    with pytest.raises(Exception, match="probe.f90:9: NaN or Inf"):
        model.probe(x=EDGES - 5).y.block_until_ready()


ON_DEVICES = """
import jax, numpy as np
from jax.sharding import AxisType, NamedSharding, PartitionSpec as P
jax.config.update("jax_num_cpu_devices", 4)
from physics import Model

model, x = Model(), np.linspace(-3, 3, 12)
run = lambda model, x: model.probe(x=x).y
def results(run, x):
    return jax.tree.leaves(jax.jit(jax.value_and_grad(lambda *a: run(*a).sum(), (0, 1)))(model, x))

expected = results(run, x)
for kind in (AxisType.Auto, AxisType.Explicit):
    mesh = jax.make_mesh((4,), ("columns",), (kind,))
    split = jax.device_put(x, NamedSharding(mesh, P("columns")))
    mapped = jax.shard_map(run, mesh=mesh, in_specs=(P(), P("columns")), out_specs=P("columns"))
    with jax.set_mesh(mesh):
        for function in (run, mapped):
            for got, wanted in zip(results(function, split), expected, strict=True):
                np.testing.assert_allclose(got, wanted, rtol=1e-13)
        assert "all-reduce" not in jax.jit(mapped).lower(model, split).compile().as_text()
"""


ITERATION = "do i = 1, n\n y(i) = 0.1d0 + x(i)**2\n do while (y(i) < 20)\n y(i) = y(i)*rate\n end do\nend do"
SWEEPS = """block
real(8) :: a(n, 200), b(n, 200), c(n, 200), s, t
integer :: k
do k = 1, 200
  do i = 1, n
    s = exp(rate*x(i)/k)
    t = s/(1 + s*s)
    s = sqrt(s + t)/(1 + t)
    t = (s + t)/(1 + s*t)
    if (x(i) > 1) t = exp(-s/t)/(s + exp(t))**0.3d0
    a(i, k) = s*t/(s + t)
  end do
end do
b = 1
c = 1
do k = 2, 200
  b(:, k) = a(:, k)*b(:, k - 1) + x
end do
do k = 2, 200
  c(:, k) = a(:, k)*c(:, k - 1) + c(:, k)
end do
y = sum(b + c, 2)
end block"""


@pytest.mark.parametrize("body", [ITERATION, SWEEPS], ids=["iteration", "sweeps"])
def test_several_devices_under_each_kind_of_sharding(tmp_path, body):
    Probe(routine(body, "real(8) :: rate = 1.5d0")).folder("jax").rename(tmp_path / "physics")
    done = subprocess.run([sys.executable, "-c", ON_DEVICES], cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
