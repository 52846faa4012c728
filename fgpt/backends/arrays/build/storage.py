"""Making, allocating and freeing variables."""

from fgpt.backends.arrays import make
from fgpt.backends.arrays import nodes as a
from fgpt.backends.arrays.axes import FIXED, Facts, own
from fgpt.backends.arrays.build import stores, texts
from fgpt.backends.arrays.build.builder import Builder
from fgpt.backends.arrays.plan import storage
from fgpt.ir import build
from fgpt.ir import nodes as n


def declare(b: Builder, symbol: n.Symbol, facts: Facts) -> None:
    if symbol.allocatable or symbol.optional:
        _free(b, symbol, facts)
    else:
        _create(b, symbol, storage.declared_extents(b, symbol), symbol.type, facts)


def change(b: Builder, stmt: n.Allocate | n.Deallocate, facts: Facts) -> None:
    assert isinstance(stmt.target, n.Var)
    if storage.is_assignment(b, stmt):
        value: a.Expr = make.literal(None, stmt.target.type)
        if isinstance(stmt, n.Allocate):
            value = texts.repeated(b, make.literal(" "), b.value(storage.allocation(stmt)[1].length or build.ZERO))
        stores.store(b, stmt.target, value, b.active)
    elif isinstance(stmt, n.Allocate):
        _create(b, stmt.target.symbol, *storage.allocation(stmt), facts)
    elif not storage.is_put_off(b, stmt):
        _free(b, stmt.target.symbol, facts)


def _free(b: Builder, symbol: n.Symbol, facts: Facts) -> None:
    b.learn(symbol, facts)
    b.bind(symbol, make.NONE)


def _create(b: Builder, symbol: n.Symbol, extents: list[n.Expr], type: n.Type, facts: Facts) -> None:
    sizes = {own(k): b.length(extent) for k, extent in enumerate(storage.stored_extents(b, symbol, extents))}
    shape = make.group(sizes[axis] for axis in sorted(sizes))
    if type.derived:
        made: a.Expr = (
            make.call(".array", a.Global(type.derived), shape) if sizes else make.call(".", a.Global(type.derived))
        )
    elif type.base is n.Base.CHARACTER and type.length and not b.of(type.length).fixed:
        b.bind(symbol, texts.repeated(b, make.literal(" "), b.value(type.length)))
        b.learn(symbol, facts)
        return
    elif type.base is n.Base.CHARACTER:
        made = make.elementwise("*", type, make.literal(" "), b.value(type.length) if type.length else make.literal(0))
        made = make.call("ft.filled", shape, made) if sizes else made
        made = b.spread(make.typed(made, type, FIXED, len(sizes)), facts.lanes)
    else:
        made = b.spread(make.broadcast(make.strong(make.zero(type)), sizes, facts.traced), facts.lanes)
    b.bind(symbol, made if isinstance(made, a.Broadcast) else make.typed(made, type, FIXED, len(sizes)))


def move(b: Builder, stmt: n.Move, after: Facts) -> None:
    unsure, b.unsure = b.unsure, False
    with b.inside(mask=None):
        value = b.stored(stmt.value.symbol) if isinstance(stmt.value, n.Var) else b.value(stmt.value)
        if isinstance(stmt.target, n.Var):
            b.bind(stmt.target.symbol, make.typed(value, stmt.target.type, after, stmt.target.rank))
        else:
            b.emit(value, b.value(stmt.target))
    b.unsure = unsure
