"""A data clause needs contiguous memory, which an assumed-shape argument need not have."""

from dataclasses import replace

from fgpt.ir import build, intrinsics
from fgpt.ir import nodes as n
from fgpt.ir.declarations import with_own_symbols
from fgpt.ir.names import fresh


def with_contiguous_arguments(
    procedures: dict[str, n.Procedure], key: str, arrays: list[n.Symbol], fixed: bool, taken: set[str]
) -> dict[str, n.Procedure]:
    """The arrays become CONTIGUOUS; or, if the interface is `fixed`, the work moves behind a wrapper.

    The wrapper passes them to explicit-shape dummies. For those gfortran packs only an array that has gaps,
    whereas for a CONTIGUOUS dummy it would copy every time, and the copy would not be on the device.
    """
    arrays = [symbol for symbol in arrays if not symbol.contiguous]
    if not fixed or not arrays:
        for symbol in arrays:
            symbol.contiguous = True
        return procedures
    work = procedures[key]
    constants = tuple(symbol for symbol in work.locals if symbol.storage is n.Storage.PARAMETER)
    wrapper = with_own_symbols(replace(work, body=(), locals=constants, equivalences=()))
    before: list[n.Stmt] = []
    sizes: dict[n.Symbol, n.Expr] = {}
    for symbol in arrays:
        given, dims = n.Var(wrapper.args[work.args.index(symbol)]), []
        for axis, dim in enumerate(symbol.dims):
            size = n.Symbol(f"{symbol.name}_n{axis + 1}", n.INTEGER, storage=n.Storage.DUMMY, intent="in")
            sizes[size] = build.inquiry("size", given, axis)
            if symbol.optional:
                held = n.Var(n.Symbol(size.name, n.INTEGER))
                ask = n.If(intrinsics.make("present", given), (n.Assign(held, sizes[size]),))
                before, sizes[size] = [*before, n.Assign(held, build.ZERO), ask], held
            dims.append(n.Dim(dim.lower, build.subtract(build.add(dim.lower or build.ONE, n.Var(size)), 1)))
        symbol.dims = tuple(dims)
    name = f"{work.name}_gpu" if work.module else fresh(f"{work.name}_gpu", taken)
    work = replace(work, key=f"{key}:gpu", name=name, args=(*work.args, *sizes), bind_c=None, doc="")
    callee, args = n.ProcedureRef(work.key), (*map(n.Var, wrapper.args), *sizes.values())
    call: n.Stmt = n.Call(callee, args)
    if result := wrapper.result:
        call = n.Assign(n.Var(result), n.FunctionCall(callee, args, result.type, result.rank))
    remark = n.Comment("The device needs contiguous arrays: the compiler packs any that has gaps.")
    out: dict[str, n.Procedure] = {}
    for other, procedure in procedures.items():
        if other == key:
            out |= {key: replace(wrapper, body=(remark, *before, call)), work.key: work}
        else:
            out[other] = replace(procedure, host=work.key) if procedure.host == key else procedure
    return out
