"""`--to openmp`."""

from __future__ import annotations

from fgpt.backends.fortran.offload.directives import Dialect
from fgpt.backends.fortran.offload.folder import folder
from fgpt.ir import nodes as n
from fgpt.options import Options

OPENMP = Dialect(
    name="openmp",
    sentinel="$omp",
    parallel="target teams distribute parallel do simd",  # without SIMD, gfortran uses one thread of each warp
    present="map(alloc: ",
    data="target data",
    transfers={
        (True, False): "map(to: ",
        (True, True): "map(tofrom: ",
        (False, True): "map(from: ",
        (False, False): "map(alloc: ",
    },
    updates=("target update from(", "target update to("),
    routine="declare target",
)


def generate(program: n.Program, options: Options) -> dict[str, str | bytes]:
    return folder(program, options, OPENMP)
