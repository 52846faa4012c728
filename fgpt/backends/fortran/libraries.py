"""The lines by which generated Fortran gets the real netCDF and MPI."""

from collections.abc import Iterable

from fgpt.backends.fortran.scopes import Scope
from fgpt.ir import nodes as n
from fgpt.ir.intrinsics import libraries
from fgpt.ir.names import HEADERS

_HEADERS = {module: header for header, module in HEADERS.items()}


def opening(scope: Scope, lists: dict[str, list[str]], program: n.Program) -> tuple[list[str], list[str]]:
    """The lines before IMPLICIT NONE, and those after. `lists` are the names to import by module, which it changes."""
    headers = [module for module in _HEADERS if lists.pop(module, None)]
    calls = sorted(scope.library_calls)
    for name in calls:
        if name.startswith("nf90_") or name.endswith(libraries.F08):
            module = "netcdf" if name.startswith("nf90_") else "mpi_f08"
            lists.setdefault(module, []).append(name.removesuffix(libraries.F08))
    plain = [name for name in calls if not name.startswith("nf90_") and not name.endswith(libraries.F08)]
    declared = [{"netcdf_inc": "nf_", "mpif_h": "mpi_"}[module] for module in headers]
    # Not every MPI exports its subroutines by name, so ONLY cannot list them.
    whole = any(name.startswith("mpi_") for name in plain) and "mpi_" not in declared and _may_use_all(scope, program)
    if whole:
        lists.pop("mpi", None)
        declared.append("mpi_")
    externals = _externals(name for name in plain if not name.startswith(tuple(declared)))
    return ["use mpi"] * whole, [*(f"include '{_HEADERS[module]}'" for module in headers), *externals]


def _may_use_all(scope: Scope, program: n.Program) -> bool:
    """Whether the sources use the module `mpi`, and none of their own names here can be one of its."""
    own = (name for entity, name in scope.visible().items() if getattr(entity, "owner", "") != "mpi")
    used = "mpi" in program.modules and libraries.is_supplied(program.modules["mpi"])
    return used and not any(name.startswith("mpi_") for name in own)


def _externals(names: Iterable[str]) -> list[str]:
    types = {name: libraries.result_type(name) for name in names}
    spelled = {n.Base.INTEGER: "integer", n.Base.REAL: "real(8)", n.Base.CHARACTER: "character(80)"}
    return [f"{spelled[type.base]}, external :: {name}" for name, type in types.items() if type]
