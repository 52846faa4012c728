"""Sums, products, quotients and roots equal gfortran's to the bit, however the entry is called."""

import jax
import numpy as np
import pytest
from oracle import Probe, import_package, load_routine

from .roundings import COUNT, program


def values_of_jvp(function):
    return lambda x: jax.jvp(function, (x,), (x,))[0]


def second_member(function):
    return lambda x: jax.jit(jax.vmap(function))(np.stack([x[::-1], x]))[1]


CALLS = {
    "plain": lambda function: function,
    "constant model": jax.jit,
    "constant argument": lambda function: lambda x: jax.jit(lambda: function(x))(),
    "vmap": second_member,
    "jvp": lambda function: jax.jit(values_of_jvp(function)),
    "vmap of jvp": lambda function: second_member(values_of_jvp(function)),
    "vjp": lambda function: lambda x: jax.vjp(function, x)[0],
}


def check(seed, kind, points, target, call="plain", writes=False):
    probe, n = Probe(program(seed, kind, writes)), points * COUNT
    x, expected = np.random.default_rng(seed).uniform(-3, 3, n), np.zeros(n)
    load_routine(probe.reference, "probe")(n, x, expected)
    model = import_package(probe.folder(target)).Model()
    got = np.asarray(CALLS[call](lambda x: model.probe(n=n, x=x).y)(x))
    same = (got.view(np.int64) == expected.view(np.int64)) | (np.isnan(got) & np.isnan(expected))
    wrong = np.flatnonzero(~same)
    assert not wrong.size, f"statements {set((wrong // points).tolist())}: {got[wrong[0]]!r}, {expected[wrong[0]]!r}"


def seeds(quick, slow):
    return [pytest.param(seed, marks=[pytest.mark.slow] * (seed not in quick)) for seed in range(slow)]


@pytest.mark.parametrize("seed", seeds([0, 1, 62], 100))
def test_numpy(seed):
    check(seed, (8, 4)[seed % 2], 50, "numpy")


@pytest.mark.parametrize("seed", seeds([2, 19, 37], 210))
def test_jax(seed):
    check(seed, (8, 4)[seed % 2], (50, 5, 600)[seed % 3], "jax", list(CALLS)[seed % len(CALLS)])


@pytest.mark.parametrize("seed", seeds([], 10))
def test_an_entry_that_writes_files_and_so_is_not_compiled(seed):
    check(seed, (8, 4)[seed % 2], 5, "jax", writes=True)


@pytest.mark.parametrize("seed", seeds([], 10))
def test_rewritten_numpy(seed):
    check(seed, (8, 4)[seed % 2], 50, "rewrite")
