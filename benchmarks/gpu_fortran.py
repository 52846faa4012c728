"""The OpenACC and OpenMP versions of tests/kernels and examples/climate_kernels on a GPU: agreement and time.

    python benchmarks/gpu_fortran.py [KERNEL...]

Needs an NVIDIA GPU, gfortran and its nvptx offload compiler. Falling back to the host is forbidden. Each time is the
best of repeated calls and includes the transfers. Exits 0 if every result agrees with the original Fortran.
"""

import argparse
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from workloads import GROUPS, prepared

from fgpt.backends.fortran.offload.folder import NVPTX_FLAGS
from fgpt.cli.functions import arguments
from fgpt.replay import snapshot
from fgpt.replay.comparison.judge import Replay
from fgpt.replay.settings import Settings
from fgpt.tools.bench.run import OPTIMISED
from fgpt.tools.verify import offload
from fgpt.tools.verify.verification import Verification

KERNELS = [*GROUPS["kernels"], *GROUPS["examples"]]
TARGETS = ("openacc", "openmp")
REPEATS = 5


def seconds(executable, case):
    with executable.session() as session:
        for call in case:
            session.call(snapshot.read(call.given))
        return max(session.call(replace(snapshot.read(case[-1].recorded), repeat=REPEATS)).seconds, 1e-9)


def measure(name, columns, flags, environment, scratch):
    """Print the kernel's row, and tell whether it agrees."""
    options, _, config, settings = arguments("verify", *prepared(name, columns, scratch))
    with Verification.open(options, config, Settings(**settings)) as run:
        host = seconds(run.fortran.build(OPTIMISED), run.cases[-1])
        row, agrees = f"{name:22} {1e3 * host:9.2f}", True
        for target in TARGETS:
            fortran = run.original.generated(f"the {target} version", run.files(target))
            executable = replace(fortran.build(("-O2", f"-f{target}", *flags)), environment=environment)
            replay = Replay(target, run.variables, run.tolerances, run.sensitivity, run.unset)
            replay.run(executable.session, run.cases)
            if all(check.outcome != "failed" for check in replay.checks.values()):
                device = seconds(executable, run.cases[-1])
                row += f" {1e3 * device:9.2f} {host / device:7.2f}"
            else:
                errors = [error for check in replay.checks.values() for error in check.errors]
                row, agrees = f"{row} {errors[0] if errors else 'RESULTS DIFFER':>17}", False
    print(row, flush=True)
    return agrees


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kernels", nargs="*", default=KERNELS, metavar="KERNEL", help=", ".join(KERNELS))
    parser.add_argument("--columns", type=int, default=65536)
    parser.add_argument("--simulated", action="store_true", help="try this script without a GPU; times mean nothing")
    options = parser.parse_args()
    if unknown := set(options.kernels) - set(KERNELS):
        parser.error(f"no kernel is called {min(unknown)}")
    with tempfile.TemporaryDirectory() as folder:
        scratch, flags, environment = Path(folder), NVPTX_FLAGS, offload.NO_FALLBACK
        if options.simulated:
            flags, environment = ("-foffload=disable",), offload.simulated_device(scratch)
        if not all(offload.reaches_device((f"-f{target}", *flags), environment, scratch) for target in TARGETS):
            sys.exit(
                "gfortran reaches no GPU here. It needs its nvptx offload compiler, an NVIDIA card and its driver."
            )
        print(f"{options.columns} columns, on {'a SIMULATED device, not a GPU' if options.simulated else 'the GPU'}")
        print(f"{'ms a call':22} {'one core':>9}" + "".join(f" {target:>9} {'ratio':>7}" for target in TARGETS))
        return int(not all([measure(name, options.columns, flags, environment, scratch) for name in options.kernels]))


if __name__ == "__main__":
    sys.exit(main())
