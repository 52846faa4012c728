"""Sweeps run a block of columns at a time only where that gives the values of the whole grid."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from tuning import compiled

from fgpt.runtime.jax.arrays.views import unview, view
from fgpt.runtime.jax.cpu import blocks
from fgpt.runtime.jax.intrinsics.reductions import maxval
from fgpt.runtime.jax.intrinsics.sums import ordered_sum
from fgpt.runtime.jax.loops.control import iterate, when
from fgpt.runtime.jax.loops.fixed_point import FixedPoint
from fgpt.runtime.jax.loops.scan import Level
from fgpt.runtime.jax.loops.scan import scan_levels as scan
from fgpt.runtime.jax.model.whole import call_whole
from fgpt.runtime.jax.operations.indexing import at, take
from fgpt.runtime.jax.operations.stop import RUNNING, collecting, fail_if, with_faults

LEVELS, COLUMNS, WIDTH = 12, 53, 7
A, B = np.random.default_rng(0).uniform(-2, 2, (2, LEVELS, COLUMNS))
DIAGONAL = np.arange(9)[:, None]


@pytest.fixture
def narrow(monkeypatch):
    monkeypatch.setattr(blocks, "PLAIN", blocks.Blocks(WIDTH, COLUMNS, 1, 0))


def has_blocks(function, *args):
    return f"[{WIDTH}]" in compiled(function, *args).as_text()


def sweep(a, b, change=lambda x: x):
    def step(k, count, x, a_k, b_k):
        return count + 2, change(x) * a_k / 3 + b_k, b_k - x

    return scan(step, range(len(a)), [np.int32(0), a[0]], [Level(a, 0)], [Level(b, 0)])


@pytest.mark.parametrize("varies", [False, True])
def test_the_last_column_mixes_nothing_if_all_are_alike(varies, narrow):
    def function(a, b):
        return sweep(a, b, lambda x: x * (x if varies else jnp.broadcast_to(b.size / 999, x.shape))[-1])

    assert has_blocks(function, A, B) != varies


def towards_rest(x, active, y):
    new = jnp.cos(x * y) / 9
    return active & (abs(new - y) > 1e-15), jnp.where(active, new, y)


def through_a_view(array):
    count = array.shape[-1]
    return unview(array, (2 * count, view(array, count, (3, count)) / 2))


APART = {
    "formula": lambda x: jnp.where(x > 0, jnp.exp(-x), x * x),
    "table": lambda x: take(jnp.asarray(B[0, :9]), (4 + x).astype(int)),
    "own element": lambda x: take(jnp.stack([x * i / 9 for i in range(9)]), ((4 + x).astype(int), np.arange(len(x)))),
    "sum over bands": lambda x: jnp.sin(x + jnp.arange(20.0)[:, None]).sum(0),
    "largest band": lambda x: jnp.argmax(jnp.sin(x[:, None] * jnp.arange(20.0)), 1) / 9,
    "joined and reversed": lambda x: jnp.stack([x, x * x, jnp.cos(x)]).T[:, ::-1][:, 0],
    "as many bands as columns": lambda x: jnp.vstack([x, x * x, jnp.cos(x)] * 19)[3:COLUMNS].sum(0) / 99,
    "padded": lambda x: jnp.pad(jnp.stack([x, 2 * x]), ((1, 1), (0, 0)), constant_values=1).prod(0) / 9,
    "own element set": lambda x: at(jnp.stack([x, -x] * 5))[(4 + x).astype(int), np.arange(len(x))].set(x * x)[4],
    "own element set twice": lambda x: (
        at(jnp.stack([x, -x] * 5))[(4 + x * DIAGONAL / 9).astype(int), np.arange(len(x))].set(x / (1 + DIAGONAL), x < 1)
    )[4],
    "shared row set twice": lambda x: at(jnp.stack([x, -x] * 5))[jnp.asarray(DIAGONAL) // 2, np.arange(len(x))].set(
        x / 9, x < DIAGONAL % 2
    )[2],
    "whole rows of a view": lambda x: through_a_view(jnp.stack([x, -x, x * x / 9] * 2).reshape(2, 3, -1))[1, 0],
    "diagonal set": lambda x: (
        at(jnp.sin(x * B[:9, :9, None]))[DIAGONAL, DIAGONAL, np.arange(len(x))].set(x, x > 0)[3].sum(0)
    ),
    "skipped branch": lambda x: when(x > 1.5, lambda y: [jnp.where(x > 1.5, jnp.cos(y), y)], x)[0],
    "iteration": lambda x: iterate(lambda on, y: (on & (y < 0.3), jnp.where(on, y + 0.7, y)), x < 1, x, limit=20)[0],
    "solved iteration": lambda x: iterate(partial(towards_rest, x), x < 9, x, solver=FixedPoint())[0],
    "own rule": lambda x: maxval(jnp.stack([x, x * x, -x]), 0) / 2,
    "ordered sum": lambda x: ordered_sum(x, jnp.sin(x * B[0, :40, None]), 0) / 40,
    "branch": lambda x: lax.cond(jnp.asarray(B[0, 0]) > 0, jnp.sin, jnp.cos, x),
    "inner loop": lambda x: lax.while_loop(lambda s: s[0] < 3, lambda s: (s[0] + 1, jnp.cos(s[1])), (0, x))[1],
}
ENDING_EARLY = ("skipped branch", "iteration", "solved iteration")  # a count of their trips could differ between blocks
SLOW = ("solved iteration", "ordered sum", "own rule", "own element set")
MIXING = {
    "rolled": lambda x: jnp.roll(x, 1),
    "reversed": lambda x: x[::-1],
    "shifted by padding": lambda x: lax.pad(x, 0.0, [(1, -1, 0)]),
    "first column": lambda x: x - x[0],
    "one column set": lambda x: at(x)[3].set(1.0),
    "mean": lambda x: x - x.mean(),
    "running sum": lambda x: jnp.cumsum(x) / 50,
    "sorted": jnp.sort,
    "position": lambda x: x + jnp.arange(len(x)) / 50,
    "its own table": lambda x: take(x, (9 + x).astype(int)),
    "another's element": lambda x: take(jnp.stack([x, -x] * 5), ((4 + x).astype(int), np.arange(len(x))[::-1])),
    "all pairs": lambda x: jnp.sin(x[:, None] - 2 * x).mean(0),
    "dealt anew": lambda x: jnp.stack([x, 2 * x]).reshape(len(x), 2)[:, 0] / 2,
    "branch on any": lambda x: lax.cond(jnp.any(x > 1.9), jnp.sin, jnp.cos, x),
    "skipped on any": lambda x: when(jnp.any(x > 1.9), lambda y: [jnp.where(jnp.any(x > 1.9), -y, y)], x)[0],
    "loop of its own length": jax.vmap(lambda x: lax.while_loop(lambda y: y < 1, lambda y: y + 0.7, x)),
}


@pytest.mark.parametrize("name", [pytest.param(x, marks=[pytest.mark.slow] * (x in SLOW)) for x in APART])
def test_a_sweep_that_keeps_columns_apart_runs_in_blocks(name, narrow):
    assert has_blocks(lambda a, b: sweep(a, b, APART[name])[name in ENDING_EARLY :], A, B)


def slopes(function):
    """By two arrays with columns and by a number that all share."""

    def loss(a, b, scale):
        return sum((x**2).sum() for x in call_whole(lambda: function(a, b, scale)) if x.dtype.kind == "f")

    gradient = jax.jit(jax.grad(loss, (0, 1, 2)))
    return gradient(A, B, 0.9), str(gradient.trace(A, B, 0.9).jaxpr)


def assert_same_slopes(function, monkeypatch, kind):
    expected, _ = slopes(function)
    monkeypatch.setattr(blocks, kind, blocks.Blocks(WIDTH, COLUMNS, 1, 0))
    found, text = slopes(function)
    assert f",{WIDTH}]" in text
    for got, wanted in zip(found, expected, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=[pytest.mark.slow] * (x != "own rule")) for x in APART if x != "inner loop"]
)
def test_a_gradient_runs_in_blocks(name, monkeypatch):
    assert_same_slopes(lambda a, b, scale: sweep(a, b, lambda x: scale * APART[name](x))[1:], monkeypatch, "PLAIN")


def triggered(a, b, scale=0.9, least=0.5):
    def taken(b):
        return [jnp.where(a[0] > least, sweep(a, b, lambda x: scale * x)[2], b)]

    return when(a[0] > least, taken, b)


@pytest.mark.parametrize(
    "least", [0.5, pytest.param(-9, marks=pytest.mark.slow), pytest.param(9, marks=pytest.mark.slow)]
)
def test_the_columns_that_take_a_heavy_branch_are_put_together(least, monkeypatch):
    monkeypatch.setattr(blocks, "SORTED", blocks.Blocks(WIDTH, COLUMNS, 1, 0))
    assert has_blocks(lambda a, b: triggered(a, b, least=least), A, B)


@pytest.mark.slow
def test_a_gradient_follows_the_columns_that_were_put_together(monkeypatch):
    assert_same_slopes(triggered, monkeypatch, "SORTED")


def test_what_a_skipped_branch_leaves_for_all_columns_is_not_taken_from_one_block(narrow):
    def function(a, b):
        rare = a[0] == A[0, 9]
        return when(rare, lambda shared, b: [shared + 1, jnp.where(rare, sweep(a, b)[2], b)], np.int32(0), b)

    assert compiled(function, A, B)(A, B)[0] == 1


@pytest.mark.parametrize("counted", [False, True])
def test_a_count_beside_a_skipped_branch_is_the_same_in_every_block_unless_the_branch_counts(counted, narrow):
    def function(a, b):
        def step(k, count, x, a_k):
            rare = a_k > 1.9
            more, x = when(rare, lambda count, x: [count + 1, jnp.where(rare, jnp.sin(x), x)], count, x)
            return (more if counted else count) + 1, x / 2 + a_k

        return scan(step, range(len(a)), [np.int32(0), b[0]], [Level(a, 0)])

    assert has_blocks(function, A, B) != counted
    assert compiled(function, A, B)(A, B)[0] == LEVELS + counted * (A > 1.9).any(1).sum()


@pytest.mark.parametrize("name", MIXING)
def test_a_sweep_that_mixes_columns_runs_whole(name, narrow):
    assert not has_blocks(lambda a, b: sweep(a, b, MIXING[name])[1:], A, B)


@pytest.mark.parametrize("name", MIXING)
@pytest.mark.slow
def test_blocks_end_where_columns_are_mixed(name, narrow):
    def function(a, b):
        count, last, b = sweep(a, 2 * b)
        return sweep(a + MIXING[name](last) + count, b[::-1])

    assert has_blocks(function, A, B)


@pytest.mark.parametrize("column", [0, 20, COLUMNS - 1])
def test_a_fault_in_any_block_is_kept(column, narrow):
    def checked(x):
        fail_if(x > 50, "too large")
        return x

    def function(a, b):
        with collecting(["a STOP"]) as faults:
            return *sweep(a, b, checked), with_faults(RUNNING, faults)

    a = A.copy()
    a[0, column] = 99
    assert has_blocks(function, a, B)
    assert [int(compiled(function, each, B)(each, B)[-1]) for each in (A, a)] == [0, 2]


def returning_early(a, b, scale=0.9, mixes=False):
    """It goes on only while some column is active. The others change too, so each outcome shows in all columns."""

    def stage(number, going, active, b):
        def rest(b):
            new = sweep(a, b, lambda x: scale * x)[2]
            fail_if(going & (number == 2) & (b[3] < -40), "too small")
            b = jnp.where(going, jnp.roll(new, 1, 1) if mixes and number == 1 else new, b)
            return stage(number + 1, going, a[number + 1] + jnp.sin(b[0]) / 9 > 2.5, b)

        going &= ~jnp.all(~active) if number % 2 else jnp.any(active)
        return when(going, rest, b) if number < 3 else [b + going]

    # These two would keep what a block found on a wrong outcome.
    (result,) = stage(0, True, a[0] > 2, b)
    fail_if((result[3] > 40) & (result[3] == b[3]), "too large")
    return [sweep(a, result + jnp.any((result[0] == b[0]) & (a[5] > 1.5)))[2]]


def with_active(random):
    """None, one or two columns are active at each stage."""
    a = A.copy()
    for row in range(4):
        a[row, random.choice(COLUMNS, random.choice(3, p=[0.2, 0.5, 0.3]))] = 3
    return a


@pytest.mark.parametrize("mixes", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_blocks_run_past_a_return_for_the_whole_grid(mixes, monkeypatch):
    def function(a, b):
        with collecting([]) as faults:
            return *returning_early(a, b, mixes=mixes), with_faults(RUNNING, faults)

    random = np.random.default_rng(1)
    whole = compiled(function, with_active(random), B)
    monkeypatch.setattr(blocks, "PLAIN", blocks.Blocks(WIDTH, COLUMNS, 1, 0))
    rounds, settle = [], blocks.until_settled
    monkeypatch.setattr(blocks, "until_settled", lambda votes, *rest: rounds.append(votes) or settle(votes, *rest))
    blocked, faults = compiled(function, with_active(random), B), set()
    assert sum(rounds) == 5 and len(rounds) == 1 + mixes
    for _ in range(300):
        a, b = with_active(random), B.copy()
        b[3, random.integers(COLUMNS)] = random.choice([0, 99, -9999])
        (got, fault), (wanted, wanted_fault) = blocked(a, b), whole(a, b)
        assert np.array_equal(got, wanted) and fault == wanted_fault
        faults.add(int(fault))
    assert faults == {0, 1, 2}


def test_blocks_run_past_a_return_whose_skipped_side_cuts_an_array_into_cells(monkeypatch):
    def function(a, b):
        def rest(tracers):
            return [at(tracers)[1].set(sweep(a, b * tracers[2])[1], where=going)]

        with collecting([]):
            tracers = sweep(a, b)[2][:3]
            going = jnp.any(tracers[0] > 5)
            return when(going, rest, tracers)[0]

    whole = compiled(function, A, B)
    monkeypatch.setattr(blocks, "PLAIN", blocks.Blocks(WIDTH, COLUMNS, 1, 0))
    rounds, settle = [], blocks.until_settled
    monkeypatch.setattr(blocks, "until_settled", lambda votes, *rest: rounds.append(votes) or settle(votes, *rest))
    blocked = compiled(function, A, B)
    assert rounds == [1]
    for last in (0, 9):
        b = B.copy()
        b[0, -1] = last
        assert np.array_equal(blocked(A, b), whole(A, b))


@pytest.mark.slow
def test_each_member_of_an_ensemble_returns_by_itself(narrow):
    def function(a, b):
        with collecting([]):
            return returning_early(a, b)

    members = np.stack([*map(with_active, np.random.default_rng(2).spawn(9))])
    ensemble = jax.jit(jax.vmap(lambda a: call_whole(lambda: function(a, B))[0]))
    assert f",{WIDTH}]" in ensemble.lower(members).compile().as_text()
    with jax.disable_jit():
        expected = [function(jnp.asarray(a), jnp.asarray(B))[0] for a in members]
    np.testing.assert_allclose(ensemble(members), expected, rtol=1e-11, atol=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("stages", [0, 2, 4])
def test_a_gradient_passes_a_return_for_the_whole_grid(stages, monkeypatch):
    def function(a, b, scale):
        with collecting([]):
            return returning_early(a.at[np.arange(stages), 30 + np.arange(stages)].add(4), b, scale)

    assert_same_slopes(function, monkeypatch, "PLAIN")


def test_columns_may_stand_along_any_axis(narrow):
    assert has_blocks(lambda a, b: sweep(a.T, b.T * b[:, 0])[2].T, A.T, B.T)


def test_an_axis_as_long_as_the_columns_is_not_taken_for_them(narrow):
    assert not has_blocks(sweep, np.resize(A, (COLUMNS, COLUMNS)), np.resize(B, (COLUMNS, COLUMNS)))
    assert not has_blocks(sweep, A.T, B.T)


def test_work_arrays_do_not_grow_with_a_large_grid():
    def function(a, b):
        down = sweep(jnp.cos(a), a * b)[2]
        up = sweep(jnp.sin(b), down[::-1])[2]
        return sweep(jnp.cos(down), up * down)[2]

    a, b = (np.resize(each, (32, 50_048)) for each in (A, B))
    assert compiled(function, a, b).memory_analysis().temp_size_in_bytes < a.nbytes / 4
