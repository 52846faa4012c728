"""The rewrites for a CPU take place, and give the values of the same operations done one at a time."""

import itertools
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from tuning import compiled, count, seeds

from fgpt.runtime.jax.cpu import skipping, stencils, strips, trials
from fgpt.runtime.jax.io.statements import write_where
from fgpt.runtime.jax.loops.control import iterate, when
from fgpt.runtime.jax.loops.scan import Level
from fgpt.runtime.jax.loops.scan import scan_levels as scan
from fgpt.runtime.jax.model.whole import call_whole
from fgpt.runtime.jax.operations.indexing import at, take
from fgpt.runtime.jax.operations.on_demand import on_demand
from fgpt.runtime.jax.operations.stop import RUNNING, collecting, fail_if, with_faults

LEVELS, WIDTH = 12, 1003
A, B = np.random.default_rng(0).uniform(-2, 2, (2, LEVELS, WIDTH))


def tuned(function, *args):
    return compiled(function, *args).as_text()


@pytest.fixture
def always_strips(monkeypatch):
    """Also where they gain nothing."""
    monkeypatch.setattr(strips, "_LEAST_GAIN", -np.inf)


def long_formula(a, b):
    for _ in range(6):
        a, b = a / (2 + b * b), jnp.sqrt(1 + a * a) - b
    return a * b


@pytest.mark.parametrize("shape", [(512,), (1003,), (12, 1003), (300, 5), (7, 1, 130)])
def test_strips_cover_every_point(shape, always_strips):
    a, b = (np.resize(each, shape) for each in (A, B))
    assert count("while", tuned(long_formula, a, b)) == 1


def test_strips_read_shifted_and_repeated_values(always_strips):
    def function(a, b, row):
        picked = take(a, (row, slice(1, None)))
        return long_formula(a[1:, :-1] + b[:-1, :1], b[:-1, 1:] * picked + take(b[0], (a[1:, 1:] * 900).astype(int)))

    for row in (3, -5, 40):
        assert count("while", tuned(function, A, B, np.int32(row))) == 1


def test_strips_read_values_that_are_spaced_or_reordered(always_strips):
    def function(a, b):
        return long_formula(jax.lax.slice(a, (0, 1), a.shape, (1, 2)), b[::-1, :501] + a.T.reshape(a.shape)[:, :501])

    assert count("while", tuned(function, A, B)) == 1


def test_a_table_is_complete_before_a_strip_reads_it(always_strips):
    def function(a, b, places):
        table = long_formula(a, b)
        return long_formula(take(table, places), table)

    assert count("while", tuned(function, A[0], B[0], np.arange(WIDTH)[::-1])) == 2


@pytest.mark.parametrize("trips", [1, 20])
@pytest.mark.parametrize("step", [lambda x, a_k: x * a_k + 1, lambda x, a_k: jnp.ones_like(x)])
def test_a_kernel_may_have_arguments_that_are_constant_or_unused(step, trips):
    def function(x):
        return scan(lambda k, x, a_k: (step(x, a_k),), range(trips), [x], [Level(jnp.asarray(A[:4, :20].T), 0)])

    def in_a_loop(x):
        return jax.lax.fori_loop(0, (x[0] < 9).astype(int) + 1, lambda _, x: function(x)[0], x)

    np.testing.assert_allclose(jax.jit(in_a_loop)(B[0, :4]), function(function(B[0, :4])[0])[0], rtol=1e-13)


def test_a_kernel_may_have_only_constant_arguments():
    def function():
        return scan(lambda k, x, a_k: (x * a_k + 1,), range(20), [jnp.asarray(B[0, :4])], [Level(A[:4, :20].T, 0)])

    assert count("while", tuned(function)) == 1


@pytest.mark.parametrize("points", [[], [0], [127, 128], [WIDTH - 1], range(WIDTH)])
def test_a_skipped_branch_still_reaches_each_point_that_takes_it(points):
    def function(a, b, mask):
        inner = mask & (long_formula(b, a) > 0)
        return jnp.where(inner, jnp.exp(long_formula(a, 2 * b)), jnp.where(mask, long_formula(a, b), a))

    assert count("conditional", tuned(function, A[0], B[0], np.isin(np.arange(WIDTH), points)))


def ranked(a, b, mask):
    """Most of it is needed with or without the mask, but folds away without."""
    total = jnp.where(mask, a, 0.0)
    for i in range(30):
        total = jnp.where(mask & (b > i / 15), total + a, total) + jnp.where(mask, b, 0.0)
    return total + a * b


@pytest.mark.parametrize("points", [[], [0], [127, 128], [WIDTH - 1], range(WIDTH)])
def test_a_formula_has_a_short_version_for_strips_that_no_branch_reaches(points, monkeypatch, always_strips):
    made = []
    monkeypatch.setattr(skipping, "_either", lambda *args, f=skipping._either: made.append(1) or f(*args))
    tuned(ranked, A[0], B[0], np.isin(np.arange(WIDTH), points))
    assert made


@pytest.mark.parametrize("columns", [20, 64, 200])
def test_a_sweep_over_a_strip_of_columns_is_one_kernel(columns):
    def step(k, x, a_k, b_k):
        return jnp.where(a_k > 1.99, long_formula(x, b_k), x + a_k), x * b_k

    def function(a, b):
        return scan(step, range(LEVELS), [a[0]], [Level(a, 0)], [Level(b, 0)])

    text = tuned(function, A[:, :columns], B[:, :columns])
    assert len(re.findall(r"jit_kernel\S* = .* call\(", text)) == 1


ON_BANDS = {
    "reals": lambda y: y.sum(0) + y.max(0) * y.min() + jnp.cos(y / 9).prod(0) + y.astype("f4").round().sum(0),
    "complex": lambda y: (y * 1j).sum(0).imag,
    "others": lambda y: (y > 0).any(0) + (y > 0).all() * 2 + y.astype(int).sum(0) + y.argmax(0) + y.argmin(),
    "moved": lambda y: jnp.pad(jnp.concatenate([y[:1], jnp.sin(y)[::-1]]).T, 1)[1:-1, 3],
}


@pytest.mark.parametrize("bands", [40, 41, 600])
@pytest.mark.parametrize("name", ON_BANDS)
def test_a_sweep_over_a_strip_of_columns_may_also_work_on_larger_arrays(name, bands):
    def step(k, x, a_k):
        return (jnp.sin(long_formula(x, a_k) + ON_BANDS[name](np.linspace(-1, 1, bands)[:, None] + a_k)),)

    tuned(lambda a: scan(step, range(LEVELS), [a[0]], [Level(a, 0)]), A[:, :100])


def test_a_value_is_followed_through_choices_by_one_integer():
    def function(a, b, order):
        cells = list(a[:4])
        for _ in range(3):
            own = sum(jnp.where(order == i, cell, 0.0) for i, cell in enumerate(cells))
            cells = [jnp.where((order == i) & (own + b[i] > 0), own * b[i], cell) for i, cell in enumerate(cells)]
            cells = [jnp.where(order == i, cell - cells[0], cell) for i, cell in enumerate(cells)]
        return cells

    assert count("select", tuned(function, A, B, np.arange(WIDTH) % 5))


def test_one_species_of_a_short_formula_is_computed_by_itself():
    def function(a, b):
        both = a + 2 * b
        return jnp.sin(both[0]) * both[1], jnp.cos(both[3, 5:])

    assert not re.search(rf"f64\[4,{WIDTH}\]\S* add\(", tuned(function, A[:4], B[:4]))


def solve(off, rhs, start=1.0):
    def step(k, ratio, off_k, rhs_k, u_k, u_before):
        pivot = 1 / (9 - off_k * ratio)
        return off_k * pivot, (rhs_k + off_k * u_before) * pivot

    read, write = [Level(off, 0), Level(rhs, 0)], [Level(jnp.zeros_like(rhs), 0, behind=1)]
    return scan(step, range(1, LEVELS), [start * off[0]], read, write)


def test_solves_with_one_matrix_share_a_sweep_and_its_division():
    text = tuned(lambda a, b: (solve(a, b), solve(a, b * b), solve(a, a)), A[:, :200], B[:, :200])
    assert (count("while", text), count("divide", text)) == (1, 1)


def test_merged_sweeps_keep_apart_what_starts_differently():
    text = tuned(lambda a, b: (solve(a, b), solve(a, b, 0.5)), A[:, :200], B[:, :200])
    assert (count("while", text), count("divide", text)) == (1, 2)


def test_merged_sweeps_keep_apart_what_differs_only_after_some_trips():
    def delayed(a, factor):
        return scan(lambda k, p, q, r, a_k: (q, r, p + factor * a_k), range(LEVELS), [a[0]] * 3, [Level(a, 0)])

    assert count("while", tuned(lambda a: (delayed(a, 2.0), delayed(a, 3.0)), A[:, :200])) == 1


def test_a_sweep_that_needs_another_stays_after_it():
    assert count("while", tuned(lambda a, b: solve(a, 2 * solve(a, b)[1]), A[:, :200], B[:, :200])) == 2


BODIES = {
    "accumulates": lambda carry, a, old: (carry + a, old + carry),
    "carries what it wrote": lambda carry, a, old: (old * a + carry,) * 2,
    "carries what it read": lambda carry, a, old: (carry * a + old, a),
    "shifts": lambda carry, a, old: (carry, old[::-1] + jnp.roll(old, 1) * a),
    "in strips": lambda carry, a, old: (long_formula(carry, old), a + old),
}


@pytest.mark.parametrize("name", BODIES)
def test_a_sweep_updates_its_array_in_place(name):
    def function(a, b):
        return scan(lambda k, *values: BODIES[name](*values), range(LEVELS), [a[0]], [Level(a, 0)], [Level(2 * b, 0)])

    assert not re.search(rf"f64\[{LEVELS},{WIDTH}\]\S* copy\(", tuned(function, A, B))


def test_a_few_elements_of_a_slice_come_from_the_whole_array():
    def function(table, level, rows):
        return take(take(table, (slice(1, None), level)), (rows, np.arange(20)))

    table, rows = A[:, :100].reshape(12, 5, 20), np.arange(-3, 17)
    for level in (-1, 2, 9):
        assert not count("dynamic-slice", tuned(function, table, np.int32(level), rows))


@pytest.mark.parametrize("before, after", [(1, 0), (0, 3), (2, 2)])
@pytest.mark.parametrize("array", [A, A > 0])
def test_a_periodic_shift_or_halo_joins_no_copies(array, before, after):
    def function(a):
        return jnp.concatenate([part for part in (a[:, WIDTH - before :], a[:, 1:], a[:, :after]) if part.size], 1)

    assert compiled(function, array).memory_analysis().temp_size_in_bytes < array.nbytes / 2


def random_formula(seed):
    def function(a, b):
        random = np.random.default_rng(seed)
        values, masks = [a, b, a[0] + 0 * b, b[:, :1] + jnp.zeros_like(a), jnp.ones_like(a)], [a > 1.5, b < 0]

        def recent(items):
            return items[-min(len(items), random.geometric(0.25))]

        for _ in range(40):
            x, y, mask = recent(values), recent(values), recent(masks)
            masks.append([mask & (x > y + 0.3), mask & ~recent(masks), ~mask, mask | (x > 0.7)][random.integers(4)])
            choices = [
                lambda x, y, mask: jnp.where(mask, x / (1 + y * y), y),
                lambda x, y, mask: jnp.where(mask, jnp.exp(-x * x), jnp.where(masks[-1], x, y)),
                lambda x, y, mask: jnp.sin(x * 1.0 - y),
                lambda x, y, mask: at(x)[1:].set(y[:-1], where=mask[1:]),
                lambda x, y, mask: at(jnp.zeros_like(x))[:, 2].set(y[:, 0]) + x,
                lambda x, y, mask: jnp.concatenate([x[:, 3:], y[:, :3]], 1),
                lambda x, y, mask: x - y.mean(0),
            ]
            values.append(choices[random.integers(len(choices))](x, y, mask))
        return values[-1], recent(values), masks[-1]

    return function


@pytest.mark.parametrize("seed", seeds(4, 100))
@pytest.mark.slow
def test_random_formulas_in_narrow_strips(seed, monkeypatch, always_strips):
    for module, name, value in [(strips, "WIDTH", 4), (strips, "LEAST", 8), (skipping, "_TEST", 1)]:
        monkeypatch.setattr(module, name, value)
    if seed % 2:
        monkeypatch.setattr(skipping, "_LEAST_GAIN", -np.inf)
        monkeypatch.setattr(skipping, "_MOST_LEFT", 1)
    assert count("while", tuned(random_formula(seed), A[:5, :11], B[:5, :11]))


@pytest.mark.parametrize("steps", [range(LEVELS), pytest.param(range(LEVELS - 1, 0, -1), marks=pytest.mark.slow)])
@pytest.mark.parametrize("behind", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_a_sweep_leaves_out_the_trips_that_no_column_needs(steps, behind):
    a, b = A[:, :5], B[:, :5]
    low, high = np.array([3, 5, 4, 9, 6]), np.array([7, 6, 8, 2, 6])

    def loss(a, b, low, tells):
        def step(k, x, trips, a_k, b_k, *earlier):
            inside = (k >= low) & (k <= high)
            return jnp.where(inside, x * a_k + sum(earlier), x), trips + 1, jnp.where(inside, b_k * x, b_k)

        between = (low, high)[:: steps.step] if tells else ()
        x, trips, b = scan(step, steps, [a[0], 0], [Level(a, 0)], [Level(b, 0, behind=behind)], between=between)
        return (x**2).sum() + (b**2).sum(), trips

    assert jax.jit(loss, static_argnums=3)(a, b, low, True)[1] == 6
    gradient = jax.jit(jax.value_and_grad(loss, (0, 1), has_aux=True), static_argnums=3)
    ((found, _), slopes), ((expected, _), wanted) = (gradient(a, b, low, tells) for tells in (True, False))
    np.testing.assert_allclose([found, *np.ravel(slopes)], [expected, *np.ravel(wanted)], rtol=1e-13)


def test_an_array_that_is_read_and_updated_at_several_places_is_not_copied():
    def step(k, a):
        for shift in (0, 1, 2):
            a = at(a)[k + shift].set(take(a, (k + shift,)) - take(a, (k + shift - 1,)) / 2, where=take(a, (k,)) > 0)
        return [a]

    text = tuned(lambda a: scan(step, range(1, 30), [a]), np.resize(A, (40, 600)))
    assert len(re.findall(r"f64\[40,600\]\S* copy\(", text)) <= 1  # of the argument


def test_checks_on_arrays_of_one_shape_share_a_reduction():
    def function(a):
        with collecting(["a STOP"]) as faults:
            for limit in (9, 1.9, 1.5):
                fail_if(a > limit, f"above {limit}")
            return with_faults(RUNNING, faults)

    program = compiled(function, A[0, :30] / 2)
    assert count("reduce", program.as_text()) == 1
    assert [int(program(np.full(30, value))) for value in (0.0, 1.6, 2.0, 10.0)] == [0, 4, 3, 2]


@pytest.mark.parametrize("order", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_the_gradient_of_a_stencil_is_tuned(order, monkeypatch):
    monkeypatch.setattr(stencils, "_LARGE", 1)

    def stencil(a, b):
        slope = a[:, 1:] - a[:, :-1]
        return [at(b)[1:, 1:].add(jnp.where(slope > 0, jnp.sin(slope), slope)[1:] * b[:-1, :-1]), (a > 0).sum()]

    def slopes(call):
        def loss(a, b):
            return (call(lambda: stencil(a, b))[0] ** 2).sum()

        gradient = jax.grad(loss, (0, 1))
        curved = jax.vmap(lambda a, b: jax.jvp(gradient, (a, b), (b, a))[1])
        arrays = (A[:, :9], B[:, :9]) if order == 1 else (A[:, :8].reshape(2, 6, 8), B[:, :8].reshape(2, 6, 8))
        function = jax.jit(gradient if order == 1 else curved)
        return function(*arrays), str(function.trace(*arrays).jaxpr)

    (found, text), (expected, _) = slopes(call_whole), slopes(lambda function: function())
    assert "_Formulas" in text
    np.testing.assert_allclose(found, expected, rtol=1e-11)


def test_a_gradient_touches_only_the_band_that_a_sweep_reads():
    bands = np.random.default_rng(1).uniform(0.5, 1, (30, LEVELS, 20))

    def by_sweeps(bands):
        def level(k, flux, slices, band):
            return [flux * take(slices, (band,)) + take(slices, (band + 1,))]

        def each(band, flux):
            return scan(lambda *now: level(*now, band), range(LEVELS), [flux], [Level(bands, 0, 1)])

        return scan(each, range(0, 27, 3), [np.ones(20)])[0].sum()

    def plain(bands):
        flux = np.ones(20)
        for band, k in itertools.product(range(0, 27, 3), range(LEVELS)):
            flux = flux * bands[band, k] + bands[band + 1, k]
        return flux.sum()

    program = jax.jit(jax.grad(by_sweeps)).lower(bands).compile()
    direction = np.random.default_rng(2).normal(size=bands.shape)
    np.testing.assert_allclose((program(bands) * direction).sum(), plain(bands + 1e-30j * direction).imag * 1e30)
    assert not re.search(r"f64\[30,(1,|12,)?20\]\S* add\(", program.as_text())


@pytest.mark.parametrize("axis", [1, pytest.param(0, marks=pytest.mark.slow)])
def test_a_few_elements_of_a_slice_are_updated_where_they_lie(axis):
    def step(i, total, place, line):
        line = at(line)[place].set(take(line, (place - 1,)) + total)
        line = at(line)[place + 1].set(take(line, (place,)) * line[7], where=total > 0)
        line = at(line)[place + 1].set(take(line, (place,)), where=total > 1)
        return total / 2 + take(line, (place + 2,)), line

    def function(a, places):
        return scan(step, range(a.shape[axis]), [a[0, 0]], [Level(places, 0)], [Level(a, 0, axis)])

    a, places = np.moveaxis(np.resize(A, (20, 300)), 0, axis), np.array([*range(5, 11), 298, 299, 304, *range(1, 12)])
    assert not re.search(r"f64\[(300|300,1|1,300)\]", tuned(function, a, places))


def branching_steps(x, trips, bound):
    """A sweep on scalars, with a real branch and a loop of unknown length in each trip."""

    def halve(active, value, count):
        return count + 1 < trips, value / 2 + jnp.sin(value), count + 1

    def step(k, total, x_k):
        (total,) = when(x_k > 0, lambda old: (jnp.where(x_k > 0, old * jnp.cos(x_k * old), old),), total)
        return iterate(halve, trips > 0, total + x_k, np.int32(0), site="soil.f90:7", bound=bound)[:1]

    return call_whole(lambda: scan(step, range(len(x)), [np.float64(1)], [Level(x, 0)])[0])


def test_the_reverse_of_a_loop_on_scalars_is_a_kernel_that_still_raises_its_errors():
    gradient = jax.jit(jax.grad(lambda x, trips: branching_steps(x, trips, 5))).lower(A[0, :20], 5).compile()
    assert not count("while", gradient.as_text().partition("ENTRY")[2])
    forward = jax.jit(jax.jacfwd(lambda x: branching_steps(x, jnp.int32(5), 5)))(A[0, :20])
    np.testing.assert_allclose(gradient(A[0, :20], 5), forward, rtol=1e-11)
    with pytest.raises(Exception, match="soil.f90:7: the loop took 6 trips"):
        gradient(A[0, :20], 6).block_until_ready()


def warning_steps(x):
    """A long sweep on scalars that warns in an inner loop, and uses a value from Python in the outer one."""

    def halve(active, value, count):
        write_where(value > 50, 6, "(i2, f8.2)", count, value)
        return count < 2, value / 2, count + 1

    def step(k, total, x_k):
        for _ in range(60):
            total = jnp.sin(total) + x_k
        total += on_demand(lambda mask, value: np.float64(-value / 2), (), np.float64, x_k < -50, x_k)
        return iterate(halve, jnp.isfinite(total), total, np.int32(0), limit=3)[:1]

    return call_whole(lambda: scan(step, range(len(x)), [np.float64(1)], [Level(x, 0)])[0])


@pytest.mark.parametrize("odd", [0, 120, -120])
def test_a_loop_that_may_call_python_is_tried_as_a_kernel(odd, monkeypatch, capfd):
    x, runs = np.where(np.arange(20) == 18, odd, A[0, :20]), []
    for least in (np.inf, trials._LEAST):
        monkeypatch.setattr(trials, "_LEAST", least)
        lowered = jax.jit(lambda x: warning_steps(x)).lower(x)
        total = float(lowered.compile()(x))
        jax.effects_barrier()
        runs.append((total, capfd.readouterr().out))
        assert count("while", lowered.compile().as_text().partition("ENTRY")[2]) == (least == np.inf)
    assert runs[0] == runs[1] and runs[0][1].count("\n") == 2 * (odd > 0)
