"""The calls of netCDF and MPI, as entries of the table of intrinsics, and the modules that bring their names.

A call is written as its arguments are in `table.py`, but an argument without a type is an integer scalar. `>` marks
one that the call sets, and `<` one that it sets to something that a file holds. A function that does more than give a
value is a subroutine here, whose first argument is its `result`.
"""

import re
from collections.abc import Sequence

from fgpt.ir import nodes as n
from fgpt.ir.errors import Position, refuse
from fgpt.ir.intrinsics import mpi, netcdf
from fgpt.ir.intrinsics.signatures import Actuals, Bound, Mismatch, bind, integer
from fgpt.ir.intrinsics.table import TABLE, Spec, parameters
from fgpt.ir.walk import find, root

LIBRARIES = {  # by module
    **dict.fromkeys(("netcdf", "netcdf_inc", "typesizes"), "netcdf"),
    **dict.fromkeys(("mpi", "mpif_h", "mpi_f08"), "mpi"),
}
F08 = "_f08"  # ends the table's names for the calls of mpi_f08
PREFIX = re.compile(r"(nf90|nf|mpi)_")

STRING80 = n.Type(n.Base.CHARACTER, 1, integer(80))


def _add(library: str, name: str, text: str, python: str = "") -> None:
    words = [word if ":" in word else f"{word}:I0" for word in text.split()]
    signature = parameters(" ".join(words))
    params = tuple(p.name for p in signature)
    writes = tuple(param for param, word in zip(params, words, strict=True) if word[0] in "<>")
    more = {"writes": writes, "reproducible": False, "input": "<" in text, "library": library}
    TABLE[name] = Spec(name, params, "subroutine", signature, python=python or name, **more)  # type: ignore[arg-type]


for _name, _text in netcdf.NF90.items():
    _add("netcdf", f"nf90_{_name}", f">result {_text}")
for _name in netcdf.SHARED.split():
    _add("netcdf", f"nf_{_name}", re.sub(r"\S+\?\S*|(?<=:I)1", "", f">result {netcdf.NF90[_name]}"), f"nf90_{_name}")
for _name, _text in netcdf.TYPED.items():
    for _suffix in netcdf.SUFFIXES:
        _add("netcdf", f"nf_{_name}_{_suffix}", f">result {_text}", f"nf_{_name}")
for _name, _text in netcdf.NF.items():
    _add("netcdf", f"nf_{_name}", f">result {_text}")
for _name in ("nf90_inq_libvers", "nf_inq_libvers"):
    _add("netcdf", _name, ">result:S0", "nf90_inq_libvers")
for _name in ("nf90_strerror", "nf_strerror"):
    _signature = parameters("ncerr:I0")
    TABLE[_name] = Spec(_name, ("ncerr",), "elemental", _signature, "string", "nf90_strerror", library="netcdf")
for _name, _text in mpi.CALLS.items():
    _add("mpi", f"mpi_{_name}", f"{_text} >ierror")
    _add("mpi", f"mpi_{_name}{F08}", f"{_text} >ierror?", f"mpi_{_name}")
_add("mpi", "mpi_abort", "comm?:A0 errorcode? >ierror?")  # it never returns, so old code gets by with fewer
for _name in mpi.CLOCKS:
    _add("mpi", f"mpi_{_name}", ">result:R0")
    _add("mpi", f"mpi_{_name}{F08}", ">result:R0", f"mpi_{_name}")

NAMES = tuple(name for name, spec in TABLE.items() if spec.library)


def is_call(name: str) -> bool:
    return name in TABLE and bool(TABLE[name].library)


def has_result(name: str) -> bool:
    """Whether a subroutine of the table is a function in Fortran."""
    return TABLE[name].params[:1] == ("result",)


def result_type(name: str) -> n.Type | None:
    if name.endswith(("_strerror", "_libvers")):
        return STRING80
    return (n.REAL8 if TABLE[name].library == "mpi" else n.INTEGER) if has_result(name) else None


def place(module: str) -> Position:
    """Where a supplied module stands."""
    return Position(f"<{module}>")


def is_supplied(module: n.Module) -> bool:
    return module.pos.file == place(module.name).file


def used(program: n.Program) -> list[str]:
    """The libraries whose calls or names it has."""
    bodies = [procedure.body for procedure in program.procedures.values()]
    calls = [call.name for call in find(bodies, n.IntrinsicCall)] + [call.name for call in find(bodies, n.Intrinsic)]
    named = {LIBRARIES.get(module.name, "") for module in program.modules.values() if is_supplied(module)}
    return sorted(({TABLE[name].library for name in calls} | named) - {""})


def is_mark(expr: n.Node | None) -> bool:
    return isinstance(expr, n.Var) and expr.symbol.name in mpi.MARKS


def arguments(call: n.IntrinsicCall) -> Bound:
    return {param: arg for param, arg in zip(TABLE[call.name].params, call.args, strict=False) if arg}


def resolve(name: str, actuals: Actuals, function: bool, pos: Position) -> n.Expr | n.Stmt:
    """A function that has effects is an Intrinsic at first, which the frontend then moves out of its expression."""
    spec, result = TABLE[name], result_type(name)
    signature = spec.signature[has_result(name) :]
    if name == "nf90_def_var" and len(actuals) == 4 and not any(keyword for keyword, _ in actuals):
        actuals = [*actuals[:3], ("varid", actuals[3][1])]  # a variable without dimensions
    try:
        if bool(result) != function:
            raise Mismatch("a function is used as a subroutine" if result else "a subroutine is used as a function")
        given = bind(signature, actuals)
        _check(spec, given)
    except Mismatch as error:
        message, hint, *_ = *error.args, "Correct the call."
        raise refuse(pos, f"in the call of {name.removesuffix(F08).upper()}, {message}", hint) from None
    args = _without_last_gaps([given.get(p.name) for p in signature])
    return n.Intrinsic(name, args, result, 0) if result else n.IntrinsicCall(name, args, pos=pos)


def _without_last_gaps(args: Sequence[n.Expr | None]) -> tuple[n.Expr | None, ...]:
    return tuple(args[: max((i + 1 for i, arg in enumerate(args) if arg), default=0)])


def _check(spec: Spec, given: Bound) -> None:
    """Without an interface, the library would take the bytes of another type for its own."""
    for p in (p for p in spec.signature if p.name in given):
        value, written = given[p.name], p.name in spec.writes
        symbol = root(value)
        unused = is_mark(value) or p.name == "recvbuf"  # which only the root needs
        if written and not unused and (symbol is None or symbol.storage is n.Storage.PARAMETER):
            raise Mismatch(f"the argument `{p.name}` must be a variable")
        if p.bases in ((n.Base.INTEGER,), (n.Base.LOGICAL,)) and value.type.kind != 4 and (written or p.rank != "0"):
            raise Mismatch(f"the argument `{p.name}` must be of the default kind")
    wanted = netcdf.SUFFIXES.get(spec.name.rpartition("_")[2])
    if wanted and (type := given["values"].type) and wanted != (type.base.value, type.kind):
        message = f"the values must be {wanted[0]}({wanted[1]}), and are {type.base.value}({type.kind})"
        raise Mismatch(message, "Call the function for that type, or check --default-real.")
