"""Formulas, loops and branches run in kernels of bounded length, with the values that they have outside any."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from tuning import compiled, count

from fgpt.runtime.jax.cpu import packing, tuning
from fgpt.runtime.jax.loops.control import iterate, when
from fgpt.runtime.jax.loops.scan import Level
from fgpt.runtime.jax.loops.scan import scan_levels as scan
from fgpt.runtime.jax.model.whole import call_whole
from fgpt.runtime.jax.operations.checks import watch
from fgpt.runtime.jax.operations.indexing import at, take
from fgpt.runtime.jax.operations.stop import collecting

A, B = np.random.default_rng(0).uniform(-2, 2, (2, 12, 600))


def kernels(program):
    return len(re.findall(r" call\(.*to_apply=%kernel", program.as_text()))


def outside(name, program):
    """How often the entry itself has that operation."""
    return count(name, program.as_text().partition("ENTRY")[2])


def mixture(a, b):
    """Loops and branches inside each other, with values that are shared across them."""

    def halve(active, x):
        return active & (abs(x) > 0.2), jnp.where(active, x / 2, x)

    def step(k, total, x, a_k, b_k):
        scale = 1 / (2 + total * total)
        for _ in range(4):
            x = x * scale + a_k / (1 + x * x)
            (x,) = when(x > 1.5, lambda x: (jnp.where(x > 1.5, iterate(halve, x > 1.5, x, limit=9)[0], x),), x)
            b_k = b_k * 0.75 + take(a, (jnp.where(x > 0, k, 3), np.arange(len(x)))) * scale
        return total * scale + x[0], x, b_k

    with collecting([]):
        return scan(step, range(len(a)), [np.float64(1), a[0]], [Level(a, 0)], [Level(b, 0)])


@pytest.mark.parametrize("width", [1, 40, 600])
def test_values_do_not_depend_on_where_kernels_end(width, monkeypatch):
    a, b = A[:, :width], B[:, :width]
    whole = compiled(mixture, a, b)
    monkeypatch.setattr(packing, "_LONGEST_LOOP", -1)
    monkeypatch.setattr(packing, "LONGEST", 25)
    cut = compiled(mixture, a, b)
    monkeypatch.setattr(tuning, "packed", lambda jaxpr: jaxpr)
    plain = compiled(mixture, a, b)
    assert kernels(plain) == 0 < kernels(whole) < kernels(cut)
    for program in (whole, cut):
        assert all(map(np.array_equal, program(a, b), plain(a, b)))


@pytest.mark.parametrize("unrolls", [False, True])
def test_a_long_loop_over_columns_is_one_kernel_unless_llvm_would_unroll_its_formulas(unrolls, monkeypatch):
    monkeypatch.setattr(packing, "unrolls", lambda: unrolls)
    monkeypatch.setattr(packing, "LONGEST", 25)
    monkeypatch.setattr(packing, "_MOST_SHORT", 25)
    assert (kernels(compiled(mixture, A[:, :40], B[:, :40])) > 2) == unrolls


def test_the_counter_of_a_loop_stays_outside_the_kernels_of_its_body(monkeypatch):
    """XLA copies all that the counter depends on, many times over."""
    monkeypatch.setattr(packing, "_LONGEST_LOOP", -1)
    monkeypatch.setattr(packing, "LONGEST", 25)
    tuned = []
    monkeypatch.setattr(tuning, "packed", lambda jaxpr: tuned.append(packing.packed(jaxpr)) or tuned[-1])
    jax.jit(lambda a, b: call_whole(lambda: mixture(a, b))).lower(A, B)
    (body,) = (eqn.params["body_jaxpr"] for eqn in tuned[0].eqns if eqn.primitive.name == "while")
    makers = {x: eqn.primitive.name for eqn in body.eqns for x in eqn.outvars}
    assert [makers[x] for x in body.jaxpr.outvars[:2]] == ["lt", "add"]


def test_a_kernel_may_have_empty_arguments_and_results():
    def function(a, nothing):
        (x,) = scan(lambda k, x, a_k: (x * a_k + nothing.sum(),), range(len(a)), [a[0]], [Level(a, 0)])
        return jnp.concatenate([x, nothing]), nothing * x[0]

    program = compiled(function, A, np.zeros(0))
    assert kernels(program) and all(map(np.array_equal, program(A, np.zeros(0)), function(A, np.zeros(0))))


@pytest.mark.parametrize("width", [4, 600])
def test_an_error_is_raised_before_a_loop_that_would_never_end(width):
    def function(a):
        with collecting([]):
            (x,) = scan(lambda k, x, a_k: (watch(x / a_k, None, "a.f90:3"),), range(len(a)), [a[0]], [Level(a, 0)])
            return iterate(lambda active, x: (~jnp.all(abs(x) < 1), x / 2), x[0] != 7, x)

    a = A[:, :width].copy()
    program = compiled(function, a)
    a[5, 1] = 0
    with pytest.raises(Exception, match="a.f90:3: NaN or Inf"):
        jax.block_until_ready(program(a))


@pytest.mark.parametrize("update", ["set", "add"])
@pytest.mark.parametrize("dtype", [np.float64, np.complex64, np.int32])
def test_a_scatter_in_a_kernel_keeps_its_order_and_its_mask(update, dtype):
    places, values = (abs(A[:3]) * 9).astype(np.int32), (B[:3] * 99).astype(dtype)

    def function(table, places, values, mask):
        return getattr(at(table)[places], update)(values, where=mask)

    args = np.ones(18, dtype), places, values, A[3:6] > 0
    program = compiled(function, *args)
    assert not count("scatter", program.as_text()) and not outside("while", program)
    assert np.array_equal(program(*args), function(*args))


@pytest.mark.parametrize("dtype", [np.int8, np.int64, np.uint8, np.uint64])
def test_offsets_outside_the_array_are_dropped(dtype):
    def function(table, places):
        numbers = lax.ScatterDimensionNumbers((), (0,), (0,))
        return lax.scatter_add(table, places[:, None], table[:5], numbers, mode="drop")

    limits = np.iinfo(dtype)
    places = np.array([limits.max, 9, 8, limits.min or 99, 0], dtype)
    got = compiled(function, np.arange(1.0, 10), places)(np.arange(1.0, 10), places)
    assert np.array_equal(got, [6, 2, 3, 4, 5, 6, 7, 8, 12])


@pytest.mark.parametrize(("axis", "loops"), [(0, 1), (1, 0)])
def test_a_sum_of_rows_needs_no_library(axis, loops):
    program = compiled(lambda a: lax.reduce_sum(a, [axis]), A)
    assert count("while", program.as_text()) == loops and not outside("while", program)
    np.testing.assert_allclose(program(A), A.sum(axis), atol=1e-12)


def test_a_table_is_flattened_before_a_formula_reads_it():
    """In a kernel, XLA would divide each offset by the table's extents."""
    text = compiled(lambda a, b: take(a[:, :61] * 2, (3, (b * 30).astype(int) % 61)) + b, A, B).as_text()
    (reader,) = (part for part in text.split("\n}") if " gather(" in part)
    assert re.search(r"f64\[732\]\S* parameter", reader)
