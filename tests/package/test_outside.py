"""Random numbers, clocks and files are never frozen into a trace."""

import subprocess
import sys
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

SOURCE = """
module world
  real(8) :: table(2)
contains
  subroutine seed(k)
    integer, intent(in) :: k
    integer, allocatable :: words(:)
    integer :: n
    call random_seed(size=n)
    allocate (words(n))
    words = k
    call random_seed(put=words)
  end subroutine
  subroutine reseed()
    call random_seed()
  end subroutine
  subroutine noise(x, y, z)
    real(8), intent(in) :: x(500)
    real(8), intent(out) :: y(500)
    real(4), intent(out) :: z(500)
    call random_number(y)
    y = y*x
    z = -1
    do i = 1, 500
      if (x(i) > 0) call random_number(z(i))
    end do
  end subroutine
  subroutine replay(a, b)
    real(8), intent(out) :: a(3), b(3)
    integer :: words(9)
    call random_seed(get=words)
    call random_number(a)
    call random_seed(put=words)
    call random_number(b)
  end subroutine
  subroutine timed(x, ticks)
    real(8), intent(inout) :: x
    integer(8), intent(out) :: ticks
    real :: seconds
    call cpu_time(seconds)
    call system_clock(ticks)
    x = x + seconds
  end subroutine
  subroutine start()
    open (10, file='table')
    read (10, *) table
    close (10)
  end subroutine
  subroutine force(x)
    real(8), intent(inout) :: x
    real(8) :: v
    open (10, file='table', action='read')
    read (10, *) v
    close (10)
    x = x*v
  end subroutine
  subroutine dump(x)
    real(8), intent(inout) :: x
    namelist /state/ x
    x = x + 1
    open (11, file='log', position='append')
    write (11, '(f4.1)') x
    close (11)
    open (11, file='state', status='replace')
    write (11, nml=state)
    close (11)
  end subroutine
  subroutine label(x)
    real(8), intent(inout) :: x(9)
    character(8) :: worst
    worst = 'none'
    do i = 2, 9
      x(i) = x(i) + x(i - 1)
      if (x(i) > 3) write (worst, '(i3)') i
    end do
    print *, worst
  end subroutine
  subroutine check(n, x)
    real(8), intent(inout) :: x(n)
    do i = 1, n
      if (x(i) < 0) print '(a,i2)', 'low', i
      if (x(i) > 6) print '(a,i2)', 'high', i
      if (x(i) > 99) stop 7
      x(i) = 2*x(i)
    end do
  end subroutine
end module
"""
X = np.where(np.arange(500) % 5, 1.0, -1.0)


@pytest.fixture
def package(build, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return build(SOURCE, "seed reseed noise replay timed start force dump label check", "jax")


def draw(model, _=None):
    out = model.noise(x=X)
    return out.model, (out.y * X, out.z)


def test_each_step_of_a_scan_draws_new_numbers(package):
    start = package.Model().seed(k=1).model
    end, (y, z) = jax.lax.scan(draw, start, length=4)
    assert z.dtype == np.float32 and (z[:, X < 0] == -1).all()
    for numbers in (y.ravel(), z[:, X > 0].ravel()):
        assert 0 <= numbers.min() < numbers.max() < 1 and len(set(numbers.tolist())) > len(numbers) - 3
        assert abs(numbers.mean() - 0.5) < 0.03 and abs(np.corrcoef(numbers[1:], numbers[:-1])[0, 1]) < 0.1
    assert (draw(start)[1][0] == y[0]).all() and (draw(end.seed(k=1).model)[1][0] == y[0]).all()
    assert (draw(end.seed(k=2).model)[1][0] != y[0]).all()


def test_a_seed_can_be_saved_varied_and_renewed(package):
    model = package.Model()
    out = jax.vmap(lambda seed: model.replace(random={"seed": seed}).replay())(np.eye(8, dtype=np.int32))
    assert (out.a == out.b).all() and len(set(out.a.ravel().tolist())) == 24
    renew = jax.jit(lambda model: model.reseed().model.random.seed)
    assert (renew(model) != renew(model)).any()


def test_clocks_are_read_when_the_code_runs(package):
    call = jax.jit(lambda x: package.Model().timed(x=x))
    first = jax.block_until_ready(call(0.0))
    middle = time.monotonic_ns()
    assert first.ticks <= middle <= call(0.0).ticks and first.x > 0


def test_a_step_reads_each_time_and_start_up_once(package):
    model = package.Model()
    Path("table").write_text("2 3")
    assert model.force(x=1.0).x == jax.grad(lambda x: model.force(x=x).x)(1.0) == 2
    assert jax.jit(lambda x: x * model.start().model.world.table[1])(1.0) == 3
    force = jax.jit(lambda x: model.force(x=x).x)
    assert force(1.0) == 2
    Path("table").write_text("5 3")
    assert force(1.0) == 5
    with pytest.raises(RuntimeError, match="start runs in NumPy .* would happen once"):
        jax.lax.scan(lambda model, _: (model.start().model, None), model, length=2)


def test_files_are_written_at_every_step(package):
    model = package.Model()
    jax.lax.scan(lambda x, _: (model.dump(x=x).x, None), 0.0, length=3)
    jax.effects_barrier()
    assert Path("log").read_text().split() == ["1.0", "2.0", "3.0"]
    assert "X=  3.0000" in Path("state").read_text()


def test_a_string_is_printed_after_the_loop_that_made_it(package, capsys):
    package.Model().label(x=np.ones(9))
    jax.effects_barrier()
    assert capsys.readouterr().out == "   9     \n"


def test_output_goes_on_after_a_stop_under_jit(package, capsys):
    call = jax.jit(lambda x: package.Model().check(x=x).x)
    with pytest.raises(jax.errors.JaxRuntimeError, match="STOP 7"):
        call(jnp.array([-1.0, 100, -1])).block_until_ready()
    assert call(jnp.array([0.0, 0, -1])).tolist() == [0, 0, -2]
    jax.effects_barrier()
    assert capsys.readouterr().out == "low 1\nhigh 2\nlow 3\n"


SHARDED = """
import sys, jax
jax.config.update("jax_num_cpu_devices", 2)
sys.path.insert(0, sys.argv[1])
import numpy as np, physics
from jax.sharding import AxisType, NamedSharding, PartitionSpec as P
call = lambda x: physics.Model().check(x=x).x
for kind in (AxisType.Auto, AxisType.Explicit):
    mesh = jax.make_mesh((2,), ("columns",), (kind,))
    x = jax.device_put(np.array([7.0, -1, 0, -1]), NamedSharding(mesh, P("columns")))
    for form in (call, jax.jit(call)):
        y = form(x)
        assert np.asarray(y).tolist() == [14, -2, 0, -2] and not y.is_fully_replicated
        jax.effects_barrier()
x = jax.device_put(np.array([7.0, -1, 0, 0]), NamedSharding(mesh, P("columns")))
assert np.asarray(jax.jit(jax.shard_map(call, mesh=mesh, in_specs=P("columns"), out_specs=P("columns")))(x))[0] == 14
"""


@pytest.mark.slow
def test_sharded_columns_print(package):
    folder = Path(package.__file__).parent.parent
    done = subprocess.run([sys.executable, "-c", SHARDED, folder], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout == "high 1\nlow 2\nlow 4\n" * 4 + "high 1\nlow 2\n"


def test_plain_calls_print_in_turn_with_jitted_ones_and_python(package, capsys):
    check, x = package.Model().check, np.array([0.0, -1])
    jitted = jax.jit(lambda x: check(x=x).x)
    for _ in range(2):
        jitted(x[::-1])
        check(x=x)
        print("done")
    with jax.disable_jit():
        check(x=x)
    jax.effects_barrier()
    assert capsys.readouterr().out == "low 1\nlow 2\ndone\n" * 2 + "low 2\n"
