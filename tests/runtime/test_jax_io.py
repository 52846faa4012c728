"""Output from compiled code: in order, once, and under every transformation."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from fgpt.runtime.io.transfer import Lanes
from fgpt.runtime.jax.io.statements import Transfer, file, write, write_where
from fgpt.runtime.jax.io.strings import written

jax.config.update("jax_enable_x64", True)
X = np.array([1.0, 3.0, 4.0])


@pytest.fixture
def printed(capsys):
    def lines():
        jax.effects_barrier()
        return capsys.readouterr().out.splitlines()

    return lines


def warn(x):
    write_where(x > 2, 6, "(a,i2,2f4.1)", "large", Lanes(np.arange(1, 4)), Lanes(x), x[0])
    return jnp.sum(jnp.sin(x) ** 2)


def scanned(x):
    return lax.scan(jax.checkpoint(lambda total, row: (total + warn(row), None)), 0.0, x[None])[0]


def looped(x):
    return lax.while_loop(lambda state: state[0] < 1, lambda state: (state[0] + 1, warn(x)), (0, 0.0))[1]


@pytest.mark.parametrize(
    "function",
    [warn, scanned, looped, jax.grad(warn), jax.grad(jax.checkpoint(warn)), jax.grad(scanned), jax.hessian(scanned)],
)
@pytest.mark.parametrize("wrap", [jax.jit, lambda function: function])
def test_each_true_point_prints_once(function, wrap, printed):
    wrap(function)(jnp.asarray(X))
    assert printed() == ["large 2 3.0 1.0", "large 3 4.0 1.0"]


@pytest.mark.parametrize("function", [warn, scanned, looped, jax.grad(scanned)])
def test_members_of_a_vmap_print_their_own_values(function, printed):
    jax.jit(jax.vmap(jax.vmap(function)))(np.array([[[0, 0, 0], [1, 0, 5]], [[7, 0, 0], [2, 2, 2]]], float))
    assert printed() == ["large 3 5.0 1.0", "large 1 7.0 7.0"]


def test_a_guard_stays_a_branch_under_vmap(printed):
    text = jax.jit(jax.vmap(warn)).lower(np.zeros((50, 3))).as_text()
    assert text.count("stablehlo.case") == text.count("stablehlo.custom_call") == 1


def test_constant_output_happens_at_every_run_in_order(printed):
    @jax.jit
    def run(unit, x):
        write(unit, "(a)", "x is", advance="no")
        transfer = Transfer("write", 6, "(3f4.1)")
        for value in x:
            transfer.put(value)
        transfer.end()
        write(6, "*", unit, True)

    run(6, X)
    run(6, X + 1)
    write(6, "(a)", "done")
    assert printed() == ["x is 1.0 3.0 4.0", "           6 T", "x is 2.0 4.0 5.0", "           6 T", "done"]


def test_traced_item_of_an_internal_write_is_printed_when_it_is_known(printed):
    jax.jit(lambda x: write(6, "(a)", written(" " * 12, "(a,i2,2f4.1)", "at", 7, x[:2])))(X)
    assert printed() == ["at 7 1.0 3.0"]


def test_input_keeps_static_values_static(tmp_path):
    (tmp_path / "table").write_text("3 1.5 2.5\n")
    unit = file("open", file=str(tmp_path / "table")).newunit
    transfer = Transfer("read", unit, "*")
    count, table = transfer.get(0), transfer.get(jnp.zeros(2, jnp.float32))
    transfer.end()
    file("close", unit=unit)
    assert type(count) is int and count == 3
    assert isinstance(table, jax.Array) and table.dtype == np.float32 and list(table) == [1.5, 2.5]
