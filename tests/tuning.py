"""Compares a function as it is rewritten for a CPU with the same operations done one at a time."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from fgpt.runtime.jax.model.whole import call_whole


def compiled(function, *args):
    program = jax.jit(lambda *args: call_whole(lambda: function(*args))).lower(*args).compile()
    with jax.disable_jit():
        expected = function(*map(jnp.asarray, args))
    for got, wanted in zip(jax.tree.leaves(program(*args)), jax.tree.leaves(expected), strict=True):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        np.testing.assert_allclose(got, wanted, rtol=1e-11, atol=1e-12)
    return program


def count(operation, text):
    return len(re.findall(rf" {operation}\(", text))


def seeds(quick, slow):
    return [*range(quick), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(quick, slow))]
