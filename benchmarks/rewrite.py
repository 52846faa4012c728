"""JAX made from each kernel's NumPy package, beside JAX made from its Fortran.

    python benchmarks/rewrite.py [KERNEL...]

Exits 0 if the results agree, and no kernel takes over 1.2 times as long. On Linux it runs on one core.
"""

import os
import sys
import timeit

import numpy as np
from workloads import FILES, GROUPS, ROOT, atmosphere

sys.path.insert(0, str(ROOT / "tests"))

from oracle import Probe, assert_close


def slowdown(name):
    import jax

    probe = Probe(FILES[name], entries=("kernel",), layout="c")
    models = [probe.model(target) for target in ("jax", "rewrite")]
    arrays = jax.device_put(atmosphere(4096))
    calls = [lambda model=model: jax.block_until_ready(model.kernel(**arrays)) for model in models]
    for direct, rewritten in zip(*(call() for call in calls), strict=True):
        assert_close(name, rewritten, direct, 1e-8)
    times = np.array([[timeit.timeit(call, number=1) for call in calls] for _ in range(60)])
    return np.median(times[:, 1] / times[:, 0])


def main():
    if sys.platform == "linux":
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    worst = 0
    for name in sys.argv[1:] or GROUPS["kernels"]:
        ratio = slowdown(name)
        print(f"{name:24} {ratio:.2f} times the direct translation's time", flush=True)
        worst = max(worst, ratio)
    return int(worst > 1.2)


if __name__ == "__main__":
    sys.exit(main())
