"""Sweeps run a block of columns at a time only where that gives the values of the whole grid."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from tuning import compiled

from fgpt.runtime.jax.cpu import blocks
from fgpt.runtime.jax.loops.scan import Level
from fgpt.runtime.jax.loops.scan import scan_levels as scan
from fgpt.runtime.jax.operations.indexing import at, take
from fgpt.runtime.jax.operations.stop import RUNNING, collecting, fail_if, with_faults

LEVELS, COLUMNS, WIDTH = 12, 53, 7
A, B = np.random.default_rng(0).uniform(-2, 2, (2, LEVELS, COLUMNS))


@pytest.fixture
def one_core(monkeypatch):
    monkeypatch.setattr(blocks, "cores", lambda: 1)


@pytest.fixture
def narrow(monkeypatch, one_core):
    monkeypatch.setattr(blocks, "KINDS", [blocks.Blocks(WIDTH, COLUMNS, 1, 0)])


def has_blocks(function, *args):
    return f"[{WIDTH}]" in compiled(function, *args).as_text()


def sweep(a, b, change=lambda x: x):
    def step(k, count, x, a_k, b_k):
        return count + 2, change(x) * a_k / 3 + b_k, b_k - x

    return scan(step, range(len(a)), [np.int32(0), a[0]], [Level(a, 0)], [Level(b, 0)])


APART = {
    "formula": lambda x: jnp.where(x > 0, jnp.exp(-x), x * x),
    "table": lambda x: take(jnp.asarray(B[0, :9]), (4 + x).astype(int)),
    "own element": lambda x: take(jnp.stack([x * i / 9 for i in range(9)]), ((4 + x).astype(int), np.arange(len(x)))),
    "sum over bands": lambda x: jnp.sin(x + jnp.arange(20.0)[:, None]).sum(0),
    "largest band": lambda x: jnp.argmax(jnp.sin(x[:, None] * jnp.arange(20.0)), 1) / 9,
    "joined and reversed": lambda x: jnp.stack([x, x * x, jnp.cos(x)]).T[:, ::-1][:, 0],
    "padded": lambda x: jnp.pad(jnp.stack([x, 2 * x]), ((1, 1), (0, 0)), constant_values=1).prod(0) / 9,
    "branch": lambda x: lax.cond(jnp.asarray(B[0, 0]) > 0, jnp.sin, jnp.cos, x),
    "inner loop": lambda x: lax.while_loop(lambda s: s[0] < 3, lambda s: (s[0] + 1, jnp.cos(s[1])), (0, x))[1],
}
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
    "loop of its own length": jax.vmap(lambda x: lax.while_loop(lambda y: y < 1, lambda y: y + 0.7, x)),
}


@pytest.mark.parametrize("name", APART)
def test_a_sweep_that_keeps_columns_apart_runs_in_blocks(name, narrow):
    assert has_blocks(lambda a, b: sweep(a, b, APART[name]), A, B)


@pytest.mark.parametrize("name", MIXING)
def test_a_sweep_that_mixes_columns_runs_whole(name, narrow):
    assert not has_blocks(lambda a, b: sweep(a, b, MIXING[name]), A, B)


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


def test_columns_may_stand_along_any_axis(narrow):
    assert has_blocks(lambda a, b: sweep(a.T, b.T * b[:, 0])[2].T, A.T, B.T)


def test_an_axis_as_long_as_the_columns_is_not_taken_for_them(narrow):
    assert not has_blocks(sweep, np.resize(A, (COLUMNS, COLUMNS)), np.resize(B, (COLUMNS, COLUMNS)))
    assert not has_blocks(sweep, A.T, B.T)


def test_work_arrays_do_not_grow_with_a_large_grid(one_core):
    def function(a, b):
        down = sweep(jnp.cos(a), a * b)[2]
        up = sweep(jnp.sin(b), down[::-1])[2]
        return sweep(jnp.cos(down), up * down)[2]

    a, b = (np.resize(each, (32, 50_001)) for each in (A, B))
    assert compiled(function, a, b).memory_analysis().temp_size_in_bytes < a.nbytes / 4
