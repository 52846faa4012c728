"""The flags with which the installed netCDF and MPI are used."""

import shlex
import shutil
import subprocess
from functools import cache

# The commands that print them, and what to install.
_TOOLS = {
    "netcdf": (("nf-config", "--fflags", "--flibs"), "netCDF's Fortran library (libnetcdff-dev, or netcdf-fortran)"),
    "mpi": (("mpifort", "-show"), "an MPI (libmpich-dev, or mpich)"),
}


@cache
def flags(library: str) -> tuple[list[str], list[str]]:
    """For compiling, and for linking. There are none if it is not installed: the user may give them."""
    command = _TOOLS[library][0]
    words = shlex.split(subprocess.run(command, capture_output=True, text=True).stdout) if is_found(library) else []
    return [word for word in words if word[:2] == "-I"], [word for word in words if word[:2] in ("-L", "-l", "-W")]


def is_found(library: str) -> bool:
    return shutil.which(_TOOLS[library][0][0]) is not None


def hint(library: str) -> str:
    return f"Install {_TOOLS[library][1]}, so that {_TOOLS[library][0][0]} is on PATH. --snapshots needs no library."
