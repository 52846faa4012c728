"""The flags that a package gives XLA hold for the whole process, so they may change none of the user's own results."""

import os
import subprocess
import sys

import pytest

PROGRAM = """
import jax, numpy as np
import fgpt.runtime.jax.cpu.kernel
jax.config.update("jax_enable_x64", True)
rows = np.arange(64)[::-1]
for kind in (np.float32, np.float64):
    x = np.linspace(0.1, 0.9, 4096, dtype=kind).reshape(64, 64)
    for name in ("arctan", "tanh", "exp", "log1p"):
        ours, expected = getattr(jax.numpy, name), getattr(np, name)(x)
        found = jax.jit(lambda x: (ours(x), ours(x + 0).sum(1), (0 * x).at[rows].add(ours(x))))(x)
        for got, wanted in zip(found, (expected, expected.sum(1), expected[rows])):
            np.testing.assert_allclose(got, wanted, 1e-5, err_msg=name)
"""


@pytest.mark.parametrize("own", ["", "--xla_backend_extra_options=xla_cpu_disable_slp_vectorizer"])
def test_functions_of_long_arrays_stay_right(own):
    subprocess.run([sys.executable, "-c", PROGRAM], env=os.environ | {"XLA_FLAGS": own}, check=True)
