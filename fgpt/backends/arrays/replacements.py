"""The body of a procedure that --replace names."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fgpt.backends.arrays import code as c
from fgpt.backends.arrays import stores
from fgpt.backends.arrays import values as v
from fgpt.backends.arrays.frame import Frame
from fgpt.backends.arrays.values import Facts, Value
from fgpt.backends.python import literals
from fgpt.backends.python.names import python_name
from fgpt.ir import nodes as n
from fgpt.ir.walk import parts

if TYPE_CHECKING:
    pass


def call_user(frame: Frame) -> None:
    """Call the user's function. It sees one point at a time, under `vmap` if there are lanes."""
    procedure, lanes = frame.procedure, frame.inherited
    written = frame.effects.procedure(procedure).writes
    symbols = [*filter(None, [procedure.result]), *procedure.args]
    if any(symbol.type.derived for symbol in symbols) and (lanes or frame.mask):
        raise v.Varies(f"the derived types that {procedure.name} is given", frame.mask, lanes=lanes)
    symbols = [symbol for symbol in symbols if not symbol.part_of]

    def batched(symbol: n.Symbol, output: bool) -> c.Code:
        value = frame.stored(symbol)
        value = frame.widened(value, lanes, frame.jax) if output else value
        order = (*lanes, *v.own_axes(symbol.rank))
        code = v.transposed(value.code, value.axes, [axis for axis in order if axis in value.axes])
        if value.axes and len(value.axes) < len(order):
            code = c.subscript(code, [c.ALL if axis in value.axes else c.NONE for axis in lanes])
        return c.made(f"{literals.string(python_name(symbol.name))}: {code.text}", c.ATOM, [code])

    outputs = [symbol for symbol in symbols if symbol in written]
    inputs = [symbol for symbol in symbols if symbol is not procedure.result and symbol.intent != "out"]
    mappings = [c.listed([batched(s, group is outputs) for s in group], "{", "}") for group in (inputs, outputs)]
    name = c.text(literals.string(python_name(procedure.name)))
    code = c.call("ft.call_replacement", c.name("m"), name, *mappings, lanes=c.text(len(lanes)) if lanes else None)
    results = [c.name(frame.fresh(f"new_{symbol.name}", ("new", symbol))) for symbol in outputs]
    frame.out.append(c.Line(code, tuple(results), unpack=True))
    for symbol, result in zip(outputs, results, strict=True):
        if symbol.type.derived:
            frame.emit(c.call("ft.take_parts", frame.stored(symbol).code, result))
            frame.facts |= {p: Facts(traced=frame.jax and p.type.base is not n.Base.CHARACTER) for p in parts(symbol)}
            continue
        order = (*lanes, *v.own_axes(symbol.rank))
        traced = (
            frame.jax and symbol.type.base is not n.Base.CHARACTER and (frame.on_device or symbol.type.base in v.REALS)
        )
        value = Value(v.transposed(result, order, sorted(order)), symbol.type, v.union(order), traced)
        stores.store(frame, n.Var(symbol), value, frame.mask)
