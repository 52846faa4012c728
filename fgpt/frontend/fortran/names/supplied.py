"""The modules of netCDF and MPI, for sources that do not bring their own. They only declare."""

from collections.abc import Iterator
from pathlib import Path

from fgpt.frontend.source import files, forms, units
from fgpt.frontend.source.statement import Statement, Unit
from fgpt.ir import nodes as n
from fgpt.ir.intrinsics import libraries, mpi, netcdf
from fgpt.ir.names import HEADERS


def module(name: str) -> Unit | None:
    if name not in libraries.LIBRARIES:
        return None
    declarations = _netcdf(name) if libraries.LIBRARIES[name] == "netcdf" else _mpi(name)
    file = libraries.place(name).file
    lines = [(text, file, 0, "") for text in (f"module {name}", *declarations, "end module")]
    return units.split(forms.statements(lines, files.Reader(Path(file), ()), 0))[0]


def included(statement: Statement) -> str:
    """The module that an INCLUDE line stands for. Only those of supplied headers are left as statements."""
    word, _, name = statement.text[:-1].partition("'")
    return HEADERS.get(name, "") if word.strip() == "include" else ""


def _externals(names: list[str]) -> Iterator[str]:
    by_type: dict[str, list[str]] = {}
    for name in names:
        type = libraries.result_type(name)
        spelled = "character(80), " if type and type.base is n.Base.CHARACTER else ""
        spelled = spelled or (f"{type.base.value}({type.kind}), " if type else "")
        by_type.setdefault(spelled, []).append(name.removesuffix(libraries.F08))
    return (f"{type}external :: {', '.join(listed)}" for type, listed in by_type.items())


def _netcdf(module: str) -> Iterator[str]:
    if module == "typesizes":
        yield "integer, parameter :: " + ", ".join(netcdf.KINDS.split())
        return
    prefix = "nf90_" if module == "netcdf" else "nf_"
    yield "integer, parameter :: " + ", ".join(prefix + item for item in netcdf.INTEGERS.split())
    yield f"{'character' if module == 'netcdf' else 'integer'}, parameter :: {prefix}fill_char = " + (
        "achar(0)" if module == "netcdf" else "0"
    )
    for type, (names, value) in netcdf.FILLS.items():
        type = "integer" if module != "netcdf" and type.startswith("integer") else type
        yield f"{type}, parameter :: " + ", ".join(f"{prefix}fill_{name} = {value}" for name in names.split())
    yield from _externals([name for name in libraries.NAMES if name.startswith(prefix)])


def _mpi(module: str) -> Iterator[str]:
    typed = module == "mpi_f08"
    yield "integer, parameter :: mpi_in_place = 0, " + ", ".join(f"{k} = {v}" for k, v in mpi.INTEGERS.items())
    for type, handles in mpi.HANDLES.items():
        if typed:
            yield from (f"type, bind(c) :: {type}", "integer :: mpi_val", "end type")
            yield f"type({type}), parameter :: " + ", ".join(f"{k} = {type}({v})" for k, v in handles.items())
        else:
            yield "integer, parameter :: " + ", ".join(f"{k} = {v}" for k, v in handles.items())
    if typed:
        yield from ("type, bind(c) :: mpi_status", "integer :: count_lo, mpi_source, mpi_tag, mpi_error", "end type")
    yield "integer, parameter :: mpi_status_ignore = 0, mpi_statuses_ignore = 0"
    names = [name for name in libraries.NAMES if name.startswith("mpi_")]
    yield from _externals([name for name in names if name.endswith(libraries.F08) == typed])
