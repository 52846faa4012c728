"""RRTMG's longwave scheme, from the pinned climt distribution: translating it, compiling it, and its speed in JAX.

    python benchmarks/rrtmg.py [--columns N]

Exits 0 if the results agree with gfortran's and every goal is met.
"""

import argparse
import sys
import tempfile
from pathlib import Path

TESTS = Path(__file__).parents[1] / "tests"
sys.path.insert(0, str(TESTS))

from oracle import Probe  # noqa: E402
from scaling import translate  # noqa: E402

import fgpt  # noqa: E402


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--columns", type=int, default=1024)
    columns = parser.parse_args().columns
    sources = list(Probe(TESTS / "models" / "large_rrtmg_longwave.f90").options.sources)
    with tempfile.TemporaryDirectory() as scratch:
        arguments = [*sources, "--entry", "setup", "--entry", "probe"]
        (cold, memory), (warm, _) = (translate(Path(scratch, "rrtmg"), "jax", arguments) for _ in range(2))
    calls = ["setup", "probe"]
    result = fgpt.bench(sources, entry=calls, call=calls, to="jax", size=columns, rtol=1e-10, forward_only=True)
    print(result)
    if result.status:
        return 1
    goals = [
        ("translation (CPU s)", cold, 90),
        ("unchanged translation (CPU s)", warm, 15),
        ("translation's memory (MB)", memory, 2000),
        ("first call (s)", result.timings["probe"]["jax"].first, 120),
        ("time, in units of the Fortran's", 1 / result.speed("probe", "jax"), 2),
    ]
    for name, figure, most in goals:
        print(f"{name:32} {figure:7.1f}  at most {most}")
    return int(any(figure > most for _, figure, most in goals))


if __name__ == "__main__":
    sys.exit(main())
