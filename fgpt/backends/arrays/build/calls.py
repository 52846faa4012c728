"""Calls of procedures, and of the functions that --replace puts in their place."""

from dataclasses import replace

from fgpt.backends.arrays import make
from fgpt.backends.arrays import nodes as a
from fgpt.backends.arrays.axes import own_axes, union
from fgpt.backends.arrays.build import references, stores
from fgpt.backends.arrays.build.builder import Builder
from fgpt.backends.arrays.plan import calls
from fgpt.backends.arrays.plan.calls import Site
from fgpt.backends.arrays.plan.names import plain
from fgpt.backends.arrays.plan.references import with_padding
from fgpt.backends.names import python_name
from fgpt.ir import nodes as n

Arguments = dict[n.Symbol, a.Expr]


def function(b: Builder, call: n.FunctionCall) -> a.Expr:
    at = Site(b, call)
    assert at.callee.result
    given = _arguments(b, at)
    found = make.typed(_invocation(b, at, given), call.type, at.result(at.callee.result), at.callee.result.rank)
    if not set(own_axes(call.rank)) <= set(found.axes):
        both = make.elementwise("xp.broadcast_arrays", call.type, found, given[calls.shaping_argument(at)])
        return make.copy(make.like(make.item(both, 0), both))
    return b.sharing(found, *given.values()) if at.elemental else found


def _arguments(b: Builder, at: Site) -> Arguments:
    given = {}
    for formal in at.given:
        actual = at.actuals[formal]
        if formal.allocatable and isinstance(actual, n.Var):
            given[formal] = b.stored(actual.symbol)
            continue
        value = make.strong(b.value(actual))
        if not calls.variable(actual) and (isinstance(actual, n.Paren) or formal in at.effect.writes):
            value = b.unshared(value, always=True)
        given[formal] = value if at.elemental or (formal.rank and calls.variable(actual)) else b.unshared(value)
    return given


def _invocation(b: Builder, at: Site, given: Arguments) -> a.Expr:
    takes_state, takes_mask = b.signature(at.request)
    operands = [given.get(formal, make.NONE) for formal in b.context.parameters(at.callee)]
    if takes_mask and at.mask:
        operands.append(b.spread(b.stored(at.flag) if at.flag else make.TRUE, at.mask.lanes))
    pure = at.effect.writes.keys() <= {at.callee.result} and at.effect.actions <= {"loop"} and at.callee.result
    return a.Call(at.request, pure=bool(pure), operands=(*[make.MODEL] * takes_state, *operands))


def subroutine(b: Builder, call: n.Call) -> None:
    at = Site(b, call)
    given, returned, mask = _arguments(b, at), b.context.returned(at.callee), b.active
    copies, results = at.copies(), Arguments()
    passed = given | {formal: _record(b, at, formal, given, results) for formal in at.records()}
    for formal in (formal for formal in copies if formal not in returned and not formal.part_of):
        if not _in_place(b, at.actuals[formal]):
            passed[formal] = results[formal] = b.hold(given[formal], plain(formal))
    invocation = _invocation(b, at, passed)
    b.facts = {**b.facts, **{symbol: at.result(formal) for symbol, formal in at.updates().items()}}
    for formal in returned:
        receiver = at.receiver(formal)
        results[formal] = b.place(receiver) if receiver else b.fresh(formal)
    results = {formal: make.typed(x, formal.type, at.result(formal), formal.rank) for formal, x in results.items()}
    targets = [results[formal] for formal in returned]
    b.emit(make.like(invocation, targets[0]) if len(targets) == 1 else invocation, *targets)
    views: dict[n.Expr, list[a.Expr]] = {}
    for formal in (formal for formal in copies if formal in results):
        actual, value = at.actuals[formal], results[formal]
        if isinstance(actual, n.View):
            views.setdefault(with_padding(b, actual.base), []).append(make.group([b.value(actual.offset), value]))
        elif at.is_rebound(formal):
            assert isinstance(actual, n.Var)
            b.bind(actual.symbol, value)
        elif formal.type.base is n.Base.DERIVED:
            continue
        elif b.jax or not formal.rank or formal is at.callee.result or not _in_place(b, actual):
            with b.collecting() as out:
                stores.store(b, actual, value, mask)
            # A mask would make a value of the None that stands for an absent argument.
            lacking = mask and formal.optional and isinstance(actual, n.Var) and _may_be_none(actual.symbol)
            b.out += [a.If(make.negation(make.is_none(value)), tuple(out))] if lacking else out
    for base, pieces in views.items():
        old = b.value(base)
        new = make.action(
            "ft.unview", old, *pieces, lanes=references.lane_counts(old), site=make.literal(call.pos.site)
        )
        if b.jax or not base.rank or not references.is_direct(references.locate(b, base)):
            traced = old.traced or any(piece.operands[1].traced for piece in pieces)
            stores.store(b, base, replace(make.like(new, old), traced=traced), mask)
        else:
            b.emit(new)


def _may_be_none(symbol: n.Symbol) -> bool:
    return symbol.optional or symbol.allocatable


def _in_place(b: Builder, actual: n.Expr) -> bool:
    return not isinstance(actual, n.View | n.Substring) and references.is_direct(references.locate(b, b.sliced(actual)))


def _record(b: Builder, at: Site, formal: n.Symbol, given: Arguments, results: Arguments) -> a.Expr:
    """Notes in `results` where the callee leaves each part."""
    actual = at.actuals[formal]
    if isinstance(actual, n.Var) and at.is_whole_record(formal):
        return b.place(actual.symbol)

    def parts(whole: n.Symbol, path: a.Expr) -> a.Expr:
        members = {}
        for part in (part for part in whole.parts.values() if part in at.actuals):
            name, passed = python_name(part.name), at.actuals[part]
            results[part] = make.member(path, name)
            if part not in given and at.is_passed_whole(part) and isinstance(passed, n.Var):
                members[name] = b.place(passed.symbol)
            else:
                members[name] = given.get(part) or parts(part, results[part])
        return make.call("ft.Parts", **members)

    record = a.Ref(a.Variable((plain(formal),), "named"))
    b.emit(parts(formal, record), record)
    return record


def call_user(b: Builder) -> None:
    """The user's function sees one point at a time, under `vmap` if there are lanes."""
    procedure, lanes, mask = b.procedure, b.request.lanes, b.active
    symbols = [symbol for symbol in (*filter(None, [procedure.result]), *procedure.args) if not symbol.part_of]

    def batched(symbol: n.Symbol, output: bool) -> a.Expr:
        value = b.spread(b.stored(symbol), lanes if output else (), b.jax)
        order = (*lanes, *own_axes(symbol.rank))
        if not value.axes or len(value.axes) == len(order):
            return make.aligned(value, order)
        laid_out = make.aligned(value, tuple(axis for axis in order if axis in value.axes))
        return a.Subscript((), operands=(laid_out, *(make.ALL if axis in value.axes else make.NONE for axis in lanes)))

    outputs = [symbol for symbol in symbols if symbol in b.effects.procedure(procedure).writes]
    inputs = [symbol for symbol in symbols if symbol is not procedure.result and symbol.intent != "out"]
    mappings = [make.mapping({python_name(x.name): batched(x, xs is outputs) for x in xs}) for xs in (inputs, outputs)]
    name = make.literal(python_name(procedure.name))
    offered = make.flag(sum(x.hidden for x in inputs))
    results = [make.typed(b.fresh(x), x.type, calls.of_replaced(b, x), x.rank) for x in outputs]
    invocation = make.action(
        "ft.call_replacement", make.MODEL, name, *mappings, lanes=make.flag(len(lanes)), offered=offered
    )
    b.out.append(a.Bind(tuple(results), invocation, unpack=True))
    for symbol, result in zip(outputs, results, strict=True):
        order = (*lanes, *own_axes(symbol.rank))
        if symbol.type.derived:
            b.emit(make.action("ft.take_parts", b.stored(symbol), result))
        else:
            stores.store(b, n.Var(symbol), result if order == union(order) else make.in_order(result, order), mask)
