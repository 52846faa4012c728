"""Making, allocating and freeing variables."""

from __future__ import annotations

from dataclasses import replace

from fgpt.backends.arrays import code as c
from fgpt.backends.arrays import expressions, hulls, stores
from fgpt.backends.arrays import values as v
from fgpt.backends.arrays.frame import Frame
from fgpt.backends.arrays.values import Facts, Value
from fgpt.ir import build, constants
from fgpt.ir import nodes as n
from fgpt.ir.affine import difference
from fgpt.ir.analysis.effects import formals
from fgpt.ir.errors import refuse
from fgpt.ir.passes.calls.presence import asks_allocation
from fgpt.ir.passes.storage.padding import capacity, keeps_shape
from fgpt.ir.walk import outermost, parts, root


def declare(frame: Frame, symbol: n.Symbol) -> None:
    """Give a local variable what it has on entry. A scalar number has nothing."""
    if symbol.allocatable:
        frame.bind(frame.name(symbol), c.NONE, spare=True)
        _reset(frame, symbol, Facts(unset=True, padded=symbol.padded))
    elif symbol.rank or symbol.type.base in (n.Base.CHARACTER, n.Base.DERIVED):
        extents = [build.trips(dim.lower or build.ONE, dim.upper, build.ONE) for dim in symbol.dims if dim.upper]
        _create(frame, symbol, extents, symbol.type, (), spare=True)


def _reset(frame: Frame, symbol: n.Symbol, facts: Facts) -> None:
    frame.facts[symbol] = facts
    frame.facts |= {part: Facts(unset=part.allocatable) for part in parts(symbol)}


def _create(
    frame: Frame, symbol: n.Symbol, extents: list[n.Expr], type: n.Type, lanes: v.Axes, spare: bool = False
) -> None:
    sizes = [expressions.value(frame, extent) for extent in extents]
    padded = bool(sizes) and not sizes[-1].fixed and not symbol.allocatable and not type.derived
    if padded and (most := _capacity(frame, extents[-1])):
        sizes[-1] = most
    if any(not size.fixed for size in sizes):
        raise v.Varies(f"the shape of {symbol.name}", *sizes)
    axes = v.union(lanes, v.own_axes(len(sizes)))
    shape = c.group([frame.sizes[axis] if axis[0] else sizes[-axis[1]].code for axis in axes])
    # A large NumPy array would become a constant in the compiled program.
    small = all(constants.integer(extent) is not None for extent in extents) and not lanes
    traced = (
        frame.on_device
        and not small
        and symbol not in frame.unit.needed
        and type.base not in (n.Base.CHARACTER, n.Base.DERIVED)
    )
    if type.derived:
        record = f"types.{frame.unit.record_name(type.derived)}"
        code = c.call(f"{record}.array", shape) if sizes else c.call(record)
    elif type.base is n.Base.CHARACTER:
        length = expressions.fixed(frame, type.length, f"the length of {symbol.name}") if type.length else c.text(0)
        code = c.binary("*", c.text('" "'), length)
        code = c.call("ft.filled", shape, code) if sizes else code
    elif sizes:
        code = c.call("ft.zeros", shape, *[v.dtype(type)] * (type != n.REAL8), static=frame.static(traced))
    else:
        code, lanes = v.strong(v.zero(type)).code, ()
    frame.bind(frame.name(symbol), code, spare)
    _reset(frame, symbol, Facts(lanes, traced, padded=padded or symbol.padded))


def _capacity(frame: Frame, extent: n.Expr) -> Value | None:
    """The most that an extent can be, if a padded argument has nearly the same or an argument limits it."""
    for dummy in frame.procedure.args:
        if dummy in frame.facts and frame.facts[dummy].padded and not dummy.optional:
            gap = difference(extent, build.extent(n.Var(dummy), dummy.rank - 1))
            if gap is not None:
                return expressions.value(frame, build.add(capacity(n.Var(dummy)), gap))
    most = hulls.most(frame, extent)
    return most and expressions.value(frame, most)


def _is_scratch(frame: Frame, symbol: n.Symbol) -> bool:
    """Whether nothing can tell if it is allocated in the lanes that are not active."""
    if outermost(symbol).storage is not n.Storage.LOCAL or outermost(symbol) in formals(frame.procedure):
        return symbol not in frame.waiting
    return symbol not in frame.waiting or not asks_allocation(frame.procedure, symbol, frame.effects)


def change(frame: Frame, stmt: n.Allocate | n.Deallocate | n.Move) -> None:
    symbol = root(stmt.target)
    assert symbol
    if isinstance(stmt, n.Move):
        _move(frame, stmt, symbol)
        return
    if not isinstance(stmt.target, n.Var):
        raise refuse(stmt.pos, "this allocates a component of a whole array", "Use a DO loop.")
    facts = frame.facts.get(symbol, Facts())
    if frame.mask and symbol in frame.waiting:
        if not _is_scratch(frame, symbol) or (isinstance(stmt, n.Allocate) and not facts.unset):
            raise v.Varies(f"whether {symbol.name} is allocated", frame.mask)
        if isinstance(stmt, n.Deallocate):
            return
    frame.reshaped.add(symbol)
    if isinstance(stmt, n.Deallocate):
        frame.bind(frame.name(symbol), c.NONE, spare=True)
        _reset(frame, symbol, Facts(facts.lanes if symbol.rank else (), unset=True))
        return
    text = symbol.type.base is n.Base.CHARACTER and stmt.type and stmt.type.length
    type = stmt.type if text and stmt.type else symbol.type
    _create(frame, symbol, [dim.upper for dim in stmt.dims if dim.upper], type, facts.lanes if symbol.rank else ())


def _move(frame: Frame, stmt: n.Move, symbol: n.Symbol) -> None:
    """The contents of boxes have no facts of their own: all are traced if any is."""
    source, boxes = root(stmt.value), [side for side in (stmt.target, stmt.value) if isinstance(side, n.Index)]
    assert source
    if frame.mask and not boxes and not (_is_scratch(frame, symbol) and frame.facts[symbol].unset):
        raise v.Varies(f"whether {symbol.name} is allocated", frame.mask)
    for box in boxes:
        for subscript in box.subscripts:
            assert isinstance(subscript, n.Expr)
            expressions.fixed(frame, subscript, "which allocatable component this is")
    moved = [frame.facts.get(each, Facts()) for each in (source, *parts(source))]
    if boxes and any(facts.lanes for facts in moved):
        raise v.Varies(f"the value of {source.name}", lanes=v.union(*(facts.lanes for facts in moved)))
    traced = any(facts.traced for facts in moved)
    with frame.masked(None), frame.using(unsure=False):
        target, value = (
            frame.stored(side.symbol).code if isinstance(side, n.Var) else expressions.value(frame, side).code
            for side in (stmt.target, stmt.value)
        )
    frame.emit(value, target)
    frame.reshaped.add(symbol)
    if isinstance(stmt.target, n.Index):
        frame.facts[symbol] = Facts(traced=traced or frame.facts.get(symbol, Facts()).traced)
        return
    for each in (symbol, *parts(symbol)):
        frame.facts[each] = Facts(moved[0].lanes, traced and each.type.base is not n.Base.CHARACTER, padded=each.padded)


def reallocate(frame: Frame, stmt: n.Assign, value: Value) -> None:
    """Assignment to a whole allocatable array, which takes the shape of the value."""
    symbol = root(stmt.target)
    assert symbol
    facts = frame.facts.get(symbol, Facts())
    same = keeps_shape(stmt.value, stmt.target)
    if frame.mask and symbol in frame.waiting and (same or not facts.unset):
        if not same and not _has_plain_shape(stmt.value):
            raise v.Varies(f"the shape of {symbol.name}", frame.mask)
        old = frame.stored(symbol)
        checked = value if same else replace(value, code=c.call("ft.conforming", value.code, old.code))
        stores.store(frame, stmt.target, checked if value.axes == old.axes else value, frame.mask)
        return
    if frame.mask and not _is_scratch(frame, symbol):
        raise v.Varies(f"whether {symbol.name} is allocated", frame.mask)
    if set(value.lanes) - set(frame.owners(symbol)):
        raise v.Varies(f"the value of {symbol.name}", lanes=value.lanes)
    if not same and (facts.unset or not _has_plain_shape(stmt.value)):
        frame.reshaped.add(symbol)
    if symbol.type.base is n.Base.CHARACTER and symbol.type.length:
        length = expressions.fixed(frame, symbol.type.length, f"the length of {symbol.name}")
        value = v.result(c.call("ft.pad", value.code, length), value.type, value)
    value = stores.unshared(frame, frame.widened(value, frame.given.get(symbol, ())), always=True)
    frame.bind(frame.name(symbol), value.code)
    frame.facts[symbol] = Facts(value.lanes, value.traced)


def _has_plain_shape(value: n.Expr) -> bool:
    """Whether it is made of whole arrays and sections, so that the target most likely has its shape already."""
    operands = build.array_operands(value)
    return any(map(_has_plain_shape, operands)) if operands else root(value) is not None
