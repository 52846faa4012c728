"""`--to openacc`."""

from __future__ import annotations

from fgpt.backends.fortran.offload.directives import Dialect
from fgpt.backends.fortran.offload.folder import folder
from fgpt.ir import nodes as n
from fgpt.options import Options

OPENACC = Dialect(
    name="openacc",
    sentinel="$acc",
    parallel="parallel loop gang vector default(none)",
    present="present(",
    data="data",
    transfers={(True, False): "copyin(", (True, True): "copy(", (False, True): "copyout(", (False, False): "create("},
    updates=("update if_present self(", "update if_present device("),
    routine="routine seq",
)


def generate(program: n.Program, options: Options) -> dict[str, str | bytes]:
    return folder(program, options, OPENACC)
