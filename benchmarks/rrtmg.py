"""RRTMG's longwave scheme, from the pinned climt distribution: translating it, compiling it, and its speed in JAX.

    python benchmarks/rrtmg.py [--columns N]

Exits 0 if the results agree with gfortran's and every goal is met. On Linux it runs on one core.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np
from scaling import translate
from schemes import optimised

TESTS = Path(__file__).parents[1] / "tests"
sys.path.insert(0, str(TESTS))

from oracle import Probe, assert_close, import_package  # noqa: E402

FIRST_CALL = """
import sys, time, numpy, rrtmg_out
model = rrtmg_out.Model().setup().model
start = time.process_time()
model.probe(x=numpy.zeros(int(sys.argv[1]))).y.block_until_ready()
print(time.process_time() - start)
"""


def first_call(scratch, columns):
    """Its processor seconds in a new process, which has JAX's persistent cache."""
    environment = {**os.environ, "JAX_COMPILATION_CACHE_DIR": str(Path(scratch, "compiled"))}
    return float(
        subprocess.check_output([sys.executable, "-c", FIRST_CALL, str(columns)], cwd=scratch, env=environment)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--columns", type=int, default=1024)
    columns = parser.parse_args().columns
    if sys.platform == "linux":
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    probe = Probe(TESTS / "models" / "large_rrtmg_longwave.f90")
    x, y = np.random.default_rng(0).uniform(-3, 3, columns), np.zeros(columns)
    with tempfile.TemporaryDirectory() as scratch:
        arguments = [*probe.options.sources, "--entry", "setup", "--entry", "probe"]
        (cold, memory), (warm, _) = (translate(Path(scratch, "rrtmg"), "jax", arguments) for _ in range(2))
        first, again = (first_call(scratch, columns) for _ in range(2))
        model = import_package(Path(scratch, "rrtmg_out")).Model().setup().model
        fortran = optimised(probe)
        calls = (lambda: fortran(columns, x, y)), (lambda: np.asarray(model.probe(x=x).y))
        rounds = [[timeit.timeit(call, number=1) for call in calls] for _ in range(8)]
        assert_close("JAX", calls[1](), y, 1e-10)
    base, ours = np.min(rounds, axis=0)
    print(f"{columns} columns: Fortran {base:.2f} s, JAX {ours:.2f} s")
    goals = [
        ("translation (CPU s)", cold, 90),
        ("unchanged translation (CPU s)", warm, 15),
        ("translation's memory (MB)", memory, 2000),
        ("first call (CPU s)", first, 120),
        ("from JAX's cache (% of that)", 100 * again / first, 25),
        ("time, in units of the Fortran's", ours / base, 2),
    ]
    for name, figure, most in goals:
        print(f"{name:32} {figure:7.1f}  at most {most}")
    return int(any(figure > most for _, figure, most in goals))


if __name__ == "__main__":
    sys.exit(main())
