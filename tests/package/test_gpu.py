"""What a GPU needs of a program, checked on its lowering for CUDA. That takes no GPU."""

import importlib
import re
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from jax._src.interpreters import mlir
from oracle import Probe, import_package
from test_probes import checks

TESTS = Path(__file__).parents[1]
KERNELS = sorted(TESTS.glob("kernels/*.f90"))
PROGRAMS = [*sorted(TESTS.glob("probes/[ces]*.f90")), *sorted(TESTS.glob("arrays/cases/*.f90"))]
GRID = jax.ShapeDtypeStruct((40, 16384), np.float64)
SOURCE = """
subroutine fall(n, m, q, rain, top)
  integer :: n, m, top(n)
  real(8) :: q(n, m), rain(n)
  do k = 1, m
    do i = 1, n
      if (q(i, k) > 1) then
        if (rain(i) > 0) rain(i) = rain(i)**1.3d0 + exp(-q(i, k))**q(i, k) + log(q(i, k))*gamma(q(i, k))
      end if
      q(i, k) = rain(i)/2
    end do
  end do
  do i = 1, n
    do k = 1, m
      if (q(i, k) > rain(i)) exit
      rain(i) = rain(i) - q(i, k)
    end do
    top(i) = k
  end do
end
subroutine gather_up(n, m, cell, x, total)
  integer :: n, m, cell(n)
  real(8) :: x(n), total(m)
  do i = 1, n
    total(cell(i)) = total(cell(i)) + x(i)
  end do
end
subroutine short(n, a, b)
  real :: a(n, n), b(n, n)
  a = matmul(a, b)
  b = sqrt(b)/a
end
subroutine add_up(n, x, total)
  real(8) :: x(n), total
  total = sum(x)
end
subroutine guarded(n, x)
  real(8) :: x(n)
  if (any(x < 0)) stop 'negative'
  if (any(x > 9)) error stop 'large'
  x = 2*x
end
subroutine talk(n, x)
  real(8) :: x(n)
  do i = 1, n
    if (x(i) > 5) print '(a, i2)', 'high', i
  end do
  x = bessel_j0(x)
  call guarded(n, x)
end
subroutine put(n, m, cell, x, latest)
  integer :: n, m, cell(n)
  real(8) :: x(n), latest(m)
  latest(cell) = x
end
subroutine relax(n, x)
  real(8) :: x(n), part(n)
  where (x > 0) part = 3*x**2
  where (x > 0) x = part*x/12
end
"""


@pytest.fixture(scope="module")
def package(build):
    return build(SOURCE, "fall gather_up short add_up guarded talk put", "jax", layout="c")


def for_cuda(function, *args):
    return jax.export.export(jax.jit(function), platforms=["cuda"])(*args).mlir_module()


def loop_tests(module):
    """For each loop, whether XLA can count its trips: it only compares a counter with a constant."""
    tests = re.findall(r"stablehlo\.while.*\n\s*cond \{\n((?:.*\n)*?)\s*\} do \{", module)
    assert len(tests) == module.count("stablehlo.while")
    return [re.findall(r"(?:stablehlo|func)\.(?!constant)(\w+)", test) == ["compare", "return"] for test in tests]


def assert_fits(module):
    barriers = re.findall(r"stablehlo\.optimization_barrier .*: (.*?) loc", module)
    assert set(barriers) <= {"tensor<f64>"}, "a barrier on an array would end a fusion"
    assert "small_call" not in module and not re.search(r"[<x](128|256|512|1024)x", module), "strips or blocks"
    assert "callback" not in module


@pytest.mark.parametrize("file", KERNELS, ids=lambda file: file.stem)
def test_only_an_iteration_makes_the_gpu_wait(build, file):
    model = build(file.read_text(), "kernel", "jax", layout="c").Model()
    module = for_cuda(lambda t, q, p: tuple(model.kernel(t=t, q=q, p=p)), GRID, GRID, GRID)
    assert_fits(module)
    assert all(loop_tests(module)) == (file.stem not in ("leaf_balance", "saturation_adjustment"))


def test_level_loops_show_their_trips_with_branches_exits_and_derivatives(package):
    def rain(q):
        return package.Model().fall(q=q, rain=q[0]).rain.sum()

    for function in (rain, jax.grad(rain)):
        module = for_cuda(function, GRID)
        assert_fits(module)
        assert len(counted := loop_tests(module)) >= 2 and all(counted)


def test_a_scatter_add_is_one_operation(package):
    cell, x = jax.ShapeDtypeStruct((5000,), np.int32), jax.ShapeDtypeStruct((5000,), np.float64)
    module = for_cuda(lambda cell, x: package.Model().gather_up(cell=cell, x=x, total=x[:40]).total, cell, x)
    assert module.count('"stablehlo.scatter"') == 1 and not loop_tests(module)


def test_4_byte_reals_keep_their_precision(package):
    def total(a):
        return sum(part.sum() for part in package.Model().short(a=a, b=a))

    square = jax.ShapeDtypeStruct((40, 40), np.float32)
    for function in (total, jax.value_and_grad(total)):
        products = re.findall(r"stablehlo\.dot_general.*", module := for_cuda(function, square))
        assert products and all("HIGHEST, HIGHEST" in product for product in products)
        assert re.search(r"stablehlo\.divide.*xf64>", module) and not re.search(r"stablehlo\.sqrt.*xf32>", module)


@pytest.mark.parametrize("reorder", [False, True])
def test_a_sum_keeps_its_order_unless_told(build, reorder):
    model = build(SOURCE, "add_up", "jax", reorder_sums=reorder).Model()
    module = for_cuda(lambda x: model.add_up(x=x).total, jax.ShapeDtypeStruct((5000,), np.float64))
    assert ("stablehlo.reduce" in module, loop_tests(module)) == (reorder, [True] * (not reorder))


def test_a_step_that_can_stop_is_exported_and_still_stops(package):
    def steps(x):
        return jax.lax.scan(lambda x, _: (package.Model().guarded(x=x).x, None), x, length=2)[0]

    assert_fits(for_cuda(jax.grad(lambda x: steps(x).sum()), np.ones(3)))
    exported = jax.export.export(jax.jit(steps), platforms=["cpu", "cuda"])(np.ones(3))
    assert exported.call(np.ones(3)).tolist() == [4, 4, 4]
    for value, message in ((-1.0, r"source.f90:39: STOP negative"), (5.0, r"source.f90:40: ERROR STOP large")):
        with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match=message):
            exported.call(np.array([1, value, 1])).block_until_ready()


def use_gpu_forms(package):
    if Path(package.__file__).with_name("_runtime").joinpath("jax/gpu").is_dir():
        forms = importlib.import_module(f"{package.__name__}._runtime.jax.gpu.forms")
        forms.lower_on(["cpu"], lambda alone, operation, *args: forms.on_gpu(operation, alone, *args))
    rounding = importlib.import_module(f"{package.__name__}._runtime.jax.operations.rounding")
    for mark in (rounding._HIDDEN, rounding._DIVISOR, rounding._ROUNDED, rounding._QUOTIENT):
        mlir._platform_specific_lowerings["cpu"].pop(mark, None)


def test_of_several_stores_to_one_element_only_the_last_is_made(build, monkeypatch):
    package = build(SOURCE, "put", "jax")
    use_gpu_forms(package)
    cells, x = np.array([[3, 1, 3, 3, 1], [2, 2, 2, 1, 2]], np.int32), np.arange(1.0, 6)
    scatter = jax.lax.scatter
    monkeypatch.setattr(jax.lax, "scatter", lambda a, at, new, *rest, **k: scatter(a, at[::-1], new[::-1], *rest, **k))
    latest = jax.vmap(lambda cell: package.Model().put(cell=cell, x=x, latest=np.zeros(20)).latest)(cells)
    assert latest[:, :3].tolist() == [[5, 0, 4], [4, 5, 0]]


def test_an_unset_dividend_that_is_masked_leaves_the_gradient_alone(build):
    package = build(SOURCE, "relax", "jax")
    use_gpu_forms(package)
    slopes = jax.grad(lambda x: package.Model().relax(x=x).x.sum())(np.array([-1.0, 2.0]))
    assert slopes.tolist() == [1, 3]


class InGpuForms(Probe):
    """Its package gives loops and the marks of rounding the forms of a GPU, on the CPU."""

    def model(self, target):
        package = import_package(self.folder(target))
        use_gpu_forms(package)
        model = package.Model()
        return getattr(model.setup(), "model", model) if self.setup else model


def program(file):
    quick = file.stem in ("core_recurrence", "core_iterate_to_convergence", "exact_signed_zero_sum")
    return pytest.param(file, id=file.stem, marks=[pytest.mark.slow] * (not quick))


@pytest.mark.parametrize("file", [*map(program, PROGRAMS)])
def test_the_forms_of_a_gpu_equal_gfortran(file):
    probe = InGpuForms(file)
    for check in ["jax", "gradient"][: 1 + (file.parent.name == "probes" and "gradient" in checks(file))]:
        probe.check(check)


def run(package, script, *arguments):
    start = f"import sys, jax, numpy as np\nsys.path.insert(0, {str(Path(package.__file__).parents[1])!r})\n"
    done = subprocess.run([sys.executable, "-c", start + script, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


CACHED = """
jax.config.update("jax_num_cpu_devices", 2)
jax.config.update("jax_compilation_cache_dir", sys.argv[1])
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
import physics
from jax.sharding import Mesh, NamedSharding, PartitionSpec as P
mesh, events = Mesh(jax.devices(), "columns"), []
jax.monitoring.register_event_listener(lambda event, **_: events.append(event))
call = lambda x: physics.Model().guarded(x=x).x
for form in (call, jax.shard_map(call, mesh=mesh, in_specs=P("columns"), out_specs=P("columns"))):
    step = jax.jit(form)
    for last in (1.0, -1.0):
        x = jax.device_put(np.array([1, 2, 3, last] * len(jax.devices())), NamedSharding(mesh, P("columns")))
        try:
            print(np.asarray(step(x))[3])
        except Exception as error:
            print("\\nFortranStop: source.f90:39: STOP negative\\n" in str(error))
print(sum(x.endswith("use_cache") - x.endswith("cache_hits") for x in events) > 0)  # whether any was compiled
"""


def test_a_sharded_step_that_can_stop_starts_from_the_cache(package, tmp_path):
    for compiles in ("True", "False"):
        assert run(package, CACHED, tmp_path).split() == ["2.0", "True", "2.0", "True", compiles]


NO_CPU_BACKEND = """
import physics
from jax._src import xla_bridge
def local_devices(*args, backend=None, given=xla_bridge.local_devices, **keywords):
    if backend == "cpu":
        raise RuntimeError("Unknown backend cpu")
    return given(*args, backend=backend, **keywords)
xla_bridge.local_devices = local_devices
step = jax.jit(lambda x: physics.Model().talk(x=x).x)
print(round(float(step(np.array([0.0, 7.0]))[1]), 6))
try:
    step(np.array([0.0, 3.0])).block_until_ready()
except Exception as error:
    print("STOP negative" in str(error), flush=True)
"""


def test_print_and_stop_never_ask_for_the_cpu_backend(package):
    assert run(package, NO_CPU_BACKEND) == "high 2\n0.600159\nTrue\n"
