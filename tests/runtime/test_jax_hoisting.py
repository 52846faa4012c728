"""Loops lose what no trip changes, and their gradients store and add less. Python's own loops give the right values."""

import re
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from tuning import seeds

from fgpt.runtime.jax.cpu import loops  # noqa: F401
from fgpt.runtime.jax.cpu.columns import equations
from fgpt.runtime.jax.loops.control import iterate, when
from fgpt.runtime.jax.loops.hoisting import hoisted
from fgpt.runtime.jax.loops.scan import scan, slices
from fgpt.runtime.jax.loops.sweep import Sweep
from fgpt.runtime.jax.model.whole import call_whole
from fgpt.runtime.jax.operations.indexing import PICK, at, take
from fgpt.runtime.jax.operations.operation import trace

LEVELS, BANDS, WIDTH = 11, 13, 7
RANDOM = np.random.default_rng(0)
A, B = RANDOM.uniform(0.5, 1.5, (2, LEVELS, WIDTH))
CUBE = RANDOM.uniform(0.5, 1.5, (BANDS, LEVELS, WIDTH))
COLUMNS = np.arange(WIDTH)


def plain_scan(body, steps, carry, read=(), write=()):
    carry, write = [*carry], [*write]
    for k in steps:
        given = [jnp.take(x[0].array, k, x[0].axis) if isinstance(x, list) else x[k] for x in read]
        results = body(k, *carry, *given, *(array[k] for array in write))
        carry, new = results[: len(carry)], results[len(carry) :]
        write = [array.at[k].set(x) for array, x in zip(write, new, strict=True)]
    return (*carry, *write)


def total(values):
    return sum(jnp.sum(jnp.sin(x)) for x in values)


def agree(function, *args, second=False):
    """`function(scan, *args)` has the values and derivatives of plain loops. Gives the compiled gradient."""
    ours, plain = (lambda *x: call_whole(lambda: function(scan, *x))), (lambda *x: function(plain_scan, *x))

    def gradient(f):
        return jax.grad(lambda x: total(f(*x)))

    compiled = jax.jit(gradient(ours)).lower(args).compile()
    pairs = [(jax.jit(ours)(*args), plain(*map(jnp.asarray, args))), (compiled(args), gradient(plain)(args))]
    if second:
        for pushed in (lambda f, x: jax.jvp(gradient(f), [x], [x])[1]), (lambda f, x: jax.jvp(f, x, x)[1]):
            pairs.append((jax.jit(partial(pushed, ours))(args), pushed(plain, args)))
    for got, expected in pairs:
        jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-9, atol=1e-11), got, expected)
    return compiled.as_text()


def innermost(function, *args):
    """The equations of the innermost loop, once it has been hoisted from."""
    body = hoisted(trace(lambda *x: function(scan, *x), *args)[0], slices=True)
    while inner := next(filter(None, (getattr(x.params.get("operation"), "body", 0) for x in body.jaxpr.eqns)), None):
        body = inner
    return [str(x.params.get("operation", x.primitive)) for x in body.jaxpr.eqns], body.jaxpr


def test_what_no_trip_changes_leaves_two_loops():
    def function(scan, a, b):
        def outer(_, x):
            return scan(lambda k, x, a_k: (x * jnp.sqrt(b[2] / b[3]) / 2 + a_k,), range(LEVELS), [x], [a])

        return scan(outer, range(9), [a[0]])

    names, _ = innermost(function, A, B)
    assert "sqrt" not in names and "slice" not in names
    agree(function, A, B)


def test_what_would_grow_stays():
    def function(scan, a, levels, columns):
        return scan(lambda k, x: (jnp.cos(x + levels * columns),), range(9), [a])

    assert "mul" in innermost(function, A, A[:, :1], B[:1])[0]


def test_a_repeated_formula_stands_once():
    def function(scan, a):
        return scan(lambda k, x, a_k: (jnp.sqrt(x + a_k) * 0.0 + jnp.sqrt(x + a_k) * -0.0,), range(9), [a[0]], [a])

    names, _ = innermost(function, A)
    assert (names.count("sqrt"), names.count("mul")) == (1, 2)


@pytest.mark.parametrize(
    "others", [None, *(pytest.param(x, marks=pytest.mark.slow) for x in ("reads", "writes", "returns"))]
)
def test_only_the_block_that_changes_is_carried(others):
    def function(scan, a, b):
        def step(k, x, y, b_k):
            x = at(x)[1:9].set(x[1:9] * b_k + 1, where=b_k > 1)
            x = at(x)[1:9].set(jnp.sqrt(x[1:9]))
            if others == "writes":
                x = at(x)[8:].set(b_k)
            return x, x if others == "returns" else y + x[0 if others == "reads" else 1 : 9].sum(0)

        return scan(step, range(LEVELS), [a, b], [b])

    carried = innermost(function, A, B)[1].outvars[0].aval.shape
    assert carried == ((LEVELS if others else 8), WIDTH)
    agree(function, A, B)


@pytest.mark.parametrize("axis", [0, 1])
def test_the_rows_that_each_column_picks_are_picked_before_the_sweep(axis):
    def function(scan, cube, a):
        rows = (a[0] * 8).astype(int) - 2

        def step(k, x, table):
            return (jnp.sin(x) * take(table, (rows, COLUMNS)) + take(table, (rows[0],)),)

        return scan(step, range(LEVELS - 1, 0, -1), [a[1]], [slices(jnp.moveaxis(cube, 1, axis), 0, axis=axis)])

    names, _ = innermost(function, CUBE, A)
    assert str(PICK) not in names and "dynamic_slice" not in names
    agree(function, CUBE, A)


@pytest.mark.parametrize("shift", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_an_array_whose_rows_are_read_back_at_once_is_not_carried(shift):
    def function(scan, cube, a):
        def step(k, cube, x):
            cube = at(cube)[k + 5].set(jnp.sin(x))
            return cube, x * take(cube, k + (5 - shift))

        return scan(step, range(LEVELS), [cube, a])[1:]

    assert len(innermost(function, CUBE, A)[1].outvars) == 1 + shift
    agree(function, CUBE, A)


def rows_and_diagonal(scan, cube, a):
    def step(j, cube, x):
        cube = at(cube)[j].set(jnp.sin(take(cube, j) * x), where=a > 0.8)
        cube = at(cube)[np.arange(LEVELS)[:, None], np.arange(LEVELS)[:, None], COLUMNS].set(x, where=a < 1.2)
        return cube, x * take(cube, (j + 5) % BANDS) + take(cube, ((a[0] * 7).astype(int), 3, COLUMNS))

    return scan(step, range(BANDS), [cube, a / 9])


@pytest.mark.parametrize("second", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_gradient_notes_what_a_trip_reads_of_a_large_carry(second):
    text = agree(rows_and_diagonal, CUBE, A, second=second)
    assert f"[{BANDS},{BANDS},{LEVELS},{WIDTH}]" not in text


@pytest.mark.slow
def test_a_carry_that_is_used_whole_is_stored_whole():
    def function(scan, cube, a):
        return scan(
            lambda j, cube: (at(cube)[j].set(jnp.sin(take(cube, j) + (cube**2).mean(0))),), range(BANDS), [cube]
        )

    assert f"[{BANDS},{BANDS},{LEVELS},{WIDTH}]" in agree(function, CUBE, A)


@pytest.mark.slow
def test_nested_loops_add_to_one_cotangent():
    def function(scan, cube, a):
        def band(j, x):
            def level(k, x, cube_k):
                return (jnp.sin(x * take(cube_k, j)),)

            def again(k, x):
                return (jnp.cos(x + take(cube, (k, j % LEVELS))),)

            return scan(again, range(BANDS), scan(level, range(LEVELS), [x], [slices(cube, 0, axis=1)]))

        return scan(band, range(BANDS), [a[0]])

    text = agree(function, CUBE, A)
    assert not re.search(rf"f64\[{BANDS},{LEVELS},{WIDTH}\]\S* add\(", text)


def test_a_loop_of_unknown_length_is_hoisted_from():
    def function(scan, a, b):
        def trip(active, x, n):
            return n < 5, jnp.sin(x) * jnp.sqrt(b[1:] + 1).sum(0), n + 1

        if scan is plain_scan:
            return scan(lambda n, x: trip(True, x, n)[1:2], range(6), [a[0]])
        return iterate(trip, np.True_, a[0], 0)[:1]

    assert "sqrt" not in innermost(function, A, B)[0]
    agree(function, A, B)


@pytest.mark.slow
def test_a_branch_and_its_reverse_become_one_unless_something_stands_between():
    def function(follows, scan, a, b):
        def step(k, x, a_k):
            mask = a_k > 1.4

            def taken(x):
                return (jnp.where(mask, jnp.sin(x * b).sum(0) * jnp.cos(x), x),)

            (x,) = taken(x) if scan is plain_scan else when(mask, taken, x)
            return (jnp.sin(x) if follows else x,)

        return scan(step, range(LEVELS), [b[0]], [a])

    outermost = r' conditional\(.*/while/body/cond"'  # a kernel may skip more inside them
    joined, apart = (len(re.findall(outermost, agree(partial(function, follows), A, B))) for follows in (False, True))
    assert (joined, apart) == (2, 3)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(40))
def test_random_loops(seed):
    agree(partial(random_loops, seed), CUBE, A, B)


@pytest.mark.parametrize("seed", seeds(1, 8))
def test_random_loops_on_a_share_of_the_columns(seed):
    def gradient(cube, a, b):
        return jax.grad(lambda *x: total(call_whole(lambda: random_loops(seed, scan, *x))), (0, 1, 2))(cube, a, b)

    specs = (jax.P(None, None, "columns"), jax.P(None, "columns"), jax.P(None, "columns"))
    shared = jax.shard_map(
        gradient, mesh=jax.sharding.Mesh(jax.devices()[:1], "columns"), in_specs=specs, out_specs=specs
    )
    for got, expected in zip(jax.jit(shared)(CUBE, A, B), jax.jit(gradient)(CUBE, A, B), strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-9, atol=1e-11)


def random_loops(seed, scan, cube, a, b):
    random = np.random.default_rng(seed)
    rows = (a[0] * 8).astype(int) - 2

    def loop(cube, a, x, depth):
        plan = [random.integers(9, size=3) for _ in range(random.integers(1, 5))]
        state = random.bit_generator.state

        def step(k, own, y, x, table, b_k):
            random.bit_generator.state = state  # every trip of a plain loop has the same body
            for statement, i, j in plan:
                terms = [b[i] * b[j], take(table, (rows, COLUMNS)), take(table, rows[i % 2]), b_k, y[2:8].sum(0)]
                terms += [take(own, (k, i)), take(own, (rows, j, COLUMNS)), take(a, k), take(cube, (j, k))]
                value = jnp.sin(x * terms[i] + terms[j])
                if statement < 2:
                    y = at(y)[2:8].set(y[2:8] * value, where=value > 0.5)
                elif statement < 4:
                    own = at(own)[(k + i) % BANDS, j].set(value, where=b_k > 0.8)
                elif statement < 6 and depth:
                    own, y, x, _ = loop(own, y, x, depth - 1)
                elif statement == 6:
                    b_k = b_k * value
                else:
                    x = value
            return own, y, x, b_k

        return scan(step, range(1, 10), [cube, a, x], [slices(cube, 0, axis=1)], [b])

    return loop(cube, a, b[0], 1)


def bands_of_levels(costly, scan, cube, a):
    def level(k, x, cube_k, _):
        y = x * cube_k
        for _ in range(3 * costly):
            y = jnp.exp(-y) + cube_k
        return y, y * x

    def band(j, x, cube_j, out_j):
        x, out_j = scan(level, range(LEVELS), [x], [cube_j], [out_j])
        return jnp.cos(x), out_j

    return scan(band, range(BANDS), [a[0]], [cube], [jnp.zeros(cube.shape)])


@pytest.mark.parametrize("costly", [True, False])
def test_a_gradient_keeps_the_carry_of_an_inner_sweep_only_if_that_is_costly(costly):
    gradient = jax.grad(lambda *x: total(bands_of_levels(costly, scan, *x)), (0, 1))
    body = trace(gradient, CUBE, A)[0].without_dead_code()
    sweeps = [x for x in equations(body.jaxpr.eqns) if isinstance(x.params.get("operation"), Sweep)]
    assert len(sweeps) == (4 if costly else 5)


@pytest.mark.slow
@pytest.mark.parametrize("around", [lambda f: f, jax.checkpoint, "vmap"])
def test_derivatives_from_what_an_inner_sweep_has_kept(around):
    def function(scan, cube, a):
        if around == "vmap":
            return jax.vmap(partial(bands_of_levels, True, scan, cube))(jnp.stack([a, a / 2]))
        return around(partial(bands_of_levels, True, scan))(cube, a)

    agree(function, CUBE, A, second=True)


@pytest.mark.slow
def test_an_inner_sweep_that_only_the_second_derivative_reaches():
    def function(scan, a, cube):
        def band(j, x, a_j, cube_j):
            (y,) = scan(lambda k, y, c: (jnp.exp(-jnp.exp(-y * c)) ** c,), range(LEVELS), [cube_j[0]], [cube_j])
            return (jnp.sin(x * y * a_j),)

        return total(scan(band, range(LEVELS), [a[0]], [a, cube]))

    def mixed(scan):
        return jax.grad(lambda cube: total([jax.grad(partial(function, scan))(jnp.asarray(A), cube)]))

    np.testing.assert_allclose(jax.jit(mixed(scan))(CUBE), mixed(plain_scan)(CUBE), rtol=1e-9, atol=1e-11)
