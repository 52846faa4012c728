"""The calls of netCDF's Fortran interfaces. Each takes and returns the status first: see `libnetcdf.function`."""

from typing import Any

import numpy as np

from .libnetcdf import (
    MOST_DIMS,
    TYPES,
    ask,
    ask_id,
    ask_name,
    blanked,
    call,
    create,
    dimensions,
    extents,
    function,
    get_attribute,
    invalid_if,
    length,
    put_attribute,
    reversed_,
    size,
    storage,
    text,
    transfer,
)


def nf90_strerror(status: Any) -> str:
    return text("strerror", int(status))


def nf90_inq_libvers(result: str, site: str = "") -> str:
    return text("inq_libvers")


# ---------------------------------------------------------------- files


@function(2, 3)
def nf90_open(path: str, mode: Any, ncid: Any, chunksize: Any = None, *tuning: Any) -> Any:
    hint = np.array([0 if chunksize is None else chunksize], np.uintp)
    return ask("_open", path, mode, hint), int(hint[0])


@function(2, 4)
def nf90_create(path: str, cmode: Any, ncid: Any, initialsize: Any = None, chunksize: Any = None, *tuning: Any) -> Any:
    hint = np.array([0 if chunksize is None else chunksize], np.uintp)
    return create(path, cmode, size(initialsize or 0), hint), int(hint[0])


@function(4)
def nf90_open_par(path: str, mode: Any, comm: Any, info: Any, ncid: Any) -> Any:
    return ask("open", path, mode)


@function(4)
def nf90_create_par(path: str, cmode: Any, comm: Any, info: Any, ncid: Any) -> Any:
    return create(path, cmode, size(0), np.zeros(1, np.uintp))


@function()
def nf90_var_par_access(ncid: Any, varid: Any, access: Any) -> None:
    """One rank reads and writes alike in either mode."""
    ask("inq_nvars", ncid)


@function()
def nf90_close(ncid: Any) -> None:
    call("close", ncid)


@function()
def nf90_sync(ncid: Any) -> None:
    call("sync", ncid)


@function()
def nf90_abort(ncid: Any) -> None:
    call("abort", ncid)


@function()
def nf90_redef(ncid: Any) -> None:
    call("redef", ncid)


@function()
def nf90_enddef(ncid: Any, *room: Any) -> None:
    if not room:
        return call("enddef", ncid)
    given = zip((*room, None, None, None), (0, 4, 0, 4), strict=False)
    return call("_enddef", ncid, *(size(usual if value is None else value) for value, usual in given))


@function(2)
def nf90_set_fill(ncid: Any, fillmode: Any, old_mode: Any) -> Any:
    return ask("set_fill", ncid, fillmode)


def _unlimited(ncid: Any) -> int:
    dimid = ask("inq_unlimdim", ncid)
    return dimid + (dimid >= 0)


@function(1, 2, 3, 4, 5)
def nf90_inquire(ncid: Any, *answers: Any) -> Any:
    counts = (ask(f"inq_{what}", ncid) for what in ("ndims", "nvars", "natts"))
    return *counts, _unlimited(ncid), ask("inq_format", ncid)


@function(2)
def nf90_def_grp(ncid: Any, name: str, new_ncid: Any) -> Any:
    return ask("def_grp", ncid, name)


@function(2)
def nf90_inq_ncid(ncid: Any, name: str, grp_ncid: Any) -> Any:
    return ask("inq_ncid", ncid, name)


nf90_inq_grp_ncid = nf90_inq_ncid

# ---------------------------------------------------------------- dimensions and variables


@function(3)
def nf90_def_dim(ncid: Any, name: str, count: Any, dimid: Any) -> Any:
    return ask("def_dim", ncid, name, size(count)) + 1


@function(2)
def nf90_inq_dimid(ncid: Any, name: str, dimid: Any) -> Any:
    return ask_id("inq_dimid", ncid, name)


@function(2, 3)
def nf90_inquire_dimension(ncid: Any, dimid: Any, *answers: Any) -> Any:
    return ask_name("inq_dimname", ncid, dimid - 1), length(ncid, dimid)


@function()
def nf90_rename_dim(ncid: Any, dimid: Any, name: str) -> None:
    call("rename_dim", ncid, dimid - 1, name)


def _define(ncid: Any, name: str, xtype: Any, rank: Any, dimids: Any) -> int:
    return ask("def_var", ncid, name, xtype, rank, reversed_(np.ravel(dimids) - 1, rank, np.int32)) + 1


@function(4)
def nf90_def_var(ncid: Any, name: str, xtype: Any, dimids: Any, varid: Any, *storing: Any) -> Any:
    contiguous, chunksizes, deflate_level, shuffle = (*storing, None, None, None, None)[:4]
    rank = 0 if dimids is None else np.size(dimids)
    varid = _define(ncid, name, xtype, rank, dimids if rank else [])
    if chunksizes is not None or contiguous is not None:
        sizes = size(0) if chunksizes is None else reversed_(chunksizes, rank)
        call("def_var_chunking", ncid, varid - 1, bool(contiguous), sizes)
    if deflate_level is not None and deflate_level > 0:
        call("def_var_deflate", ncid, varid - 1, bool(shuffle), 1, deflate_level)
    return varid


@function()
def nf90_def_var_chunking(ncid: Any, varid: Any, contiguous: Any, chunksizes: Any) -> None:
    sizes = size(0) if contiguous else reversed_(chunksizes, len(dimensions(ncid, varid)))
    call("def_var_chunking", ncid, varid - 1, contiguous, sizes)


@function()
def nf90_def_var_deflate(ncid: Any, varid: Any, shuffle: Any, deflate: Any, level: Any) -> None:
    call("def_var_deflate", ncid, varid - 1, shuffle, deflate, level)


@function()
def nf90_def_var_fill(ncid: Any, varid: Any, no_fill: Any, fill: Any) -> None:
    call("def_var_fill", ncid, varid - 1, no_fill, np.pad(storage(fill), (0, 7)))  # read in the variable's own type


@function(2)
def nf90_inq_varid(ncid: Any, name: str, varid: Any) -> Any:
    return ask("inq_varid", ncid, name) + 1


@function(2, 3, 4, 5, 6)
def nf90_inquire_variable(ncid: Any, varid: Any, *answers: Any) -> Any:
    found, room = nf_inq_var.__wrapped__(ncid, varid), answers[3] if answers[3:] else None  # type: ignore[attr-defined]
    invalid_if(room is not None and len(room) < found[2])
    return found


@function(2, 3, 4, 5, 6)
def nf_inq_var(ncid: Any, varid: Any, *answers: Any) -> Any:
    name, dimids = ask_name("inq_varname", ncid, varid - 1), dimensions(ncid, varid)
    return name, ask("inq_vartype", ncid, varid - 1), len(dimids), dimids, ask("inq_varnatts", ncid, varid - 1)


@function()
def nf90_rename_var(ncid: Any, varid: Any, name: str) -> None:
    call("rename_var", ncid, varid - 1, name)


def _block(values: Any, start: Any = None, count: Any = None, stride: Any = None, map: Any = None) -> list[Any]:
    """What is not given follows from the shape of the values."""

    def numbers(*layers: Any) -> Any:
        found = np.ones(MOST_DIMS, np.int64)
        for layer in (layer for layer in layers if layer is not None):
            found[: len(layer)] = layer
        return found

    shape = extents(values)
    steps = [numbers(stride), numbers(np.cumprod([1, *shape[:-1]]), map)]
    return [numbers(start), numbers(shape, count), *steps[: 2 if map is not None else int(stride is not None)]]


@function(2)
def nf90_get_var(ncid: Any, varid: Any, values: Any, *block: Any) -> Any:
    return blanked(values, lambda held: transfer("get", ncid, varid, held, *_block(values, *block)))


@function()
def nf90_put_var(ncid: Any, varid: Any, values: Any, *block: Any) -> None:
    transfer("put", ncid, varid, values, *_block(values, *block))


# ---------------------------------------------------------------- attributes


@function()
def nf90_put_att(ncid: Any, varid: Any, name: str, values: Any) -> None:
    held = storage(values)
    count = len(values.rstrip(" ")) if isinstance(values, str) else len(held)
    put_attribute(ncid, varid, name, TYPES[held.dtype.str[1:]][1], count, values)


@function(3)
def nf90_get_att(ncid: Any, varid: Any, name: str, values: Any) -> Any:
    return blanked(values, lambda held: get_attribute(ncid, varid, name, held))


def _attribute(ncid: Any, varid: Any, name: str) -> tuple[int, int, int]:
    where = ncid, varid - 1, name
    return ask("inq_atttype", *where), ask("inq_attlen", *where, dtype=np.uintp), ask("inq_attid", *where) + 1


@function(3, 4, 5)
def nf90_inquire_attribute(ncid: Any, varid: Any, name: str, *answers: Any) -> Any:
    return _attribute(ncid, varid, name)


@function(3)
def nf90_inq_attname(ncid: Any, varid: Any, attnum: Any, name: str) -> Any:
    return ask_name("inq_attname", ncid, varid - 1, attnum - 1)


@function()
def nf90_rename_att(ncid: Any, varid: Any, name: str, newname: str) -> None:
    call("rename_att", ncid, varid - 1, name, newname)


@function()
def nf90_del_att(ncid: Any, varid: Any, name: str) -> None:
    call("del_att", ncid, varid - 1, name)


@function()
def nf90_copy_att(ncid: Any, varid: Any, name: str, ncid_out: Any, varid_out: Any) -> None:
    call("copy_att", ncid, varid - 1, name, ncid_out, varid_out - 1)


# ---------------------------------------------------------------- what only the older interface has


def _part(whole: Any, given: int, answer: int) -> Any:
    """An inquiry that gives one of the answers of another."""

    def inquiry(*args: Any) -> Any:
        return whole.__wrapped__(*args[:given])[answer]

    return function(given)(inquiry)


nf_inq = nf90_inquire
nf_inq_ndims = _part(nf90_inquire, 1, 0)
nf_inq_nvars = _part(nf90_inquire, 1, 1)
nf_inq_natts = _part(nf90_inquire, 1, 2)
nf_inq_unlimdim = _part(nf90_inquire, 1, 3)
nf_inq_format = _part(nf90_inquire, 1, 4)
nf_inq_dim = nf90_inquire_dimension
nf_inq_dimname = _part(nf90_inquire_dimension, 2, 0)
nf_inq_dimlen = _part(nf90_inquire_dimension, 2, 1)
nf_inq_varname = _part(nf_inq_var, 2, 0)
nf_inq_vartype = _part(nf_inq_var, 2, 1)
nf_inq_varndims = _part(nf_inq_var, 2, 2)
nf_inq_vardimid = _part(nf_inq_var, 2, 3)
nf_inq_varnatts = _part(nf_inq_var, 2, 4)
nf_inq_att = nf90_inquire_attribute
nf_inq_atttype = _part(nf90_inquire_attribute, 3, 0)
nf_inq_attlen = _part(nf90_inquire_attribute, 3, 1)
nf_inq_attid = _part(nf90_inquire_attribute, 3, 2)
nf_get_att = nf90_get_att


@function(5)
def nf_def_var(ncid: Any, name: str, xtype: Any, ndims: Any, dimids: Any, varid: Any) -> Any:
    return _define(ncid, name, xtype, ndims, dimids)


@function()
def nf_put_att(ncid: Any, varid: Any, name: str, xtype: Any, count: Any, values: Any) -> None:
    put_attribute(ncid, varid, name, xtype, count, values)


@function()
def nf_put_att_text(ncid: Any, varid: Any, name: str, count: Any, values: Any) -> None:
    put_attribute(ncid, varid, name, None, count, values)


def _mover(action: str, lists: int) -> Any:
    """`lists` is how many of start, count and stride it takes: none for a whole variable, and one for an element."""

    def move(ncid: Any, varid: Any, *args: Any) -> Any:
        def moved(values: Any) -> Any:
            ones = np.ones(MOST_DIMS, int)
            block = args[:-1] or (ones, [length(ncid, dimid) for dimid in dimensions(ncid, varid)])
            return transfer(action, ncid, varid, values, *block, *[ones] * (lists == 1))

        return blanked(args[-1], moved) if action == "get" and lists != 1 else moved(args[-1])

    move.__name__ = f"nf_{action}_var{('', '1', 'a', 's')[lists]}"
    return function(*[2 + lists] * (action == "get"))(move)


nf_get_var = _mover("get", 0)
nf_get_var1 = _mover("get", 1)
nf_get_vara = _mover("get", 2)
nf_get_vars = _mover("get", 3)
nf_put_var = _mover("put", 0)
nf_put_var1 = _mover("put", 1)
nf_put_vara = _mover("put", 2)
nf_put_vars = _mover("put", 3)
