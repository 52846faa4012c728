"""Input, output, and the intrinsic subroutines."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from fgpt.backends.arrays import make
from fgpt.backends.arrays import nodes as a
from fgpt.backends.arrays.axes import FIXED, TRACED, union
from fgpt.backends.arrays.build import constructors, references, stores, texts
from fgpt.backends.arrays.build.builder import Builder
from fgpt.backends.arrays.plan import io
from fgpt.backends.arrays.plan.names import plain
from fgpt.backends.names import python_name
from fgpt.ir import build, intrinsics
from fgpt.ir import nodes as n
from fgpt.ir.analysis import outside
from fgpt.ir.analysis.effects import is_internal_file, is_result
from fgpt.ir.passes.loops.output_lists import Part
from fgpt.ir.walk import root


def statement(b: Builder, stmt: n.Io) -> None:
    if (kind := io.kind(b, stmt)) != "flush":
        forms = {"print": _print, "string": _write_string, "transfer": _transfer, "file": _file, "host": _on_host}
        forms[kind](b, stmt)


def _options(b: Builder, stmt: n.Io, leaving: Sequence[str] = ()) -> dict[str, a.Expr | None]:
    given = (each for each in stmt.specifiers if each.name not in leaving and not is_result(stmt, each.name))
    found: dict[str, a.Expr | None] = {each.name: b.value(each.value) for each in given}
    return found | {"site": make.literal(stmt.pos.site), "checked": make.flag(bool(stmt.get("iostat")))}


def _format(b: Builder, stmt: n.Io) -> a.Expr:
    return b.value(fmt) if (fmt := stmt.get("fmt")) else make.NONE


def _print(b: Builder, stmt: n.Io) -> None:
    unit, fmt = stmt.get("unit"), stmt.get("fmt")
    assert unit and fmt
    args = constructors.listing(b, [unit, fmt, *stmt.items], partial(texts.item, b)).operands
    part = make.literal(stmt.role) if isinstance(stmt, Part) else None
    options = {"part": part, **_options(b, stmt, ("unit", "fmt"))}
    if b.scope.mask or b.scope.axes:
        b.emit(make.action("ft.write_where", b.all_points(), *args, **options))
    else:
        b.emit(make.action("ft.write", *args, **options))


def _write_string(b: Builder, stmt: n.Io) -> None:
    unit, facts = stmt.get("unit"), io.of_written(b, stmt)
    assert unit

    def item(expr: n.Expr) -> a.Expr:
        return texts.by_point(b, make.strong(b.value(expr)), expr.rank)

    old = texts.blank(b, unit) if io.starts_blank(b, stmt) else item(unit)
    fmt, where = item(x) if (x := stmt.get("fmt")) else make.NONE, b.all_points() if facts.lanes else b.active
    options = _options(b, stmt, ("unit", "fmt")) | {"checked": None}  # in compiled code a failure is an error
    values = constructors.listing(b, stmt.items, item).operands
    text = make.action("ft.written", old, fmt, *values, where=where, **options)
    stores.store(b, unit, make.typed(text, n.STRING, facts, unit.rank), b.active)
    if status := stmt.get("iostat"):
        stores.store(b, status, make.zero(status.type), b.active)


def _results(b: Builder, stmt: n.Io, outcome: a.Expr) -> None:
    for name, target in ((each.name, each.value) for each in stmt.specifiers if is_result(stmt, each.name)):
        value = make.member(outcome, name)
        if name == "iomsg":
            value = make.choice(make.member(outcome, "iostat"), value, b.value(target))
        if target.type.base is n.Base.INTEGER and target.type != n.INTEGER:
            value = make.cast(value, target.type)
        stores.store(b, target, make.typed(value, replace(target.type, length=None), FIXED), None)


def _outcome(b: Builder) -> a.Expr:
    return a.Ref(b.temporary("io", "io", kind="named"))


def _file(b: Builder, stmt: n.Io) -> None:
    answers = any(is_result(stmt, specifier.name) for specifier in stmt.specifiers)
    options = _options(b, stmt) | {"answers": make.flag(answers and b.jax)}
    b.emit(make.action("ft.file", make.literal(stmt.action), **options), *[_outcome(b)] * answers)
    _results(b, stmt, _outcome(b))


def _on_host(b: Builder, stmt: n.Io) -> None:
    outcome, items = _outcome(b), io.items(b, stmt)
    results = {each.name: each.value for each in stmt.specifiers if is_result(stmt, each.name)}
    options = _options(b, stmt) | {"where": b.active}
    if results:
        options["sets"] = make.mapping({name: make.strong(b.value(target)) for name, target in results.items()})
    if stmt.namelist:
        options["nml"] = make.group([make.literal(stmt.namelist.group), _pairs(_members(b, stmt.namelist))])
    values = constructors.listing(b, items, lambda item: make.strong(b.value(item))).operands
    stored = [(target, make.member(outcome, name)) for name, target in results.items()]
    for place, item in enumerate(items if stmt.action == "read" else ()):
        assert isinstance(item, n.Expr)
        stored.append((item, make.item(make.member(outcome, "items"), place)))
    b.emit(make.action("ft.io_on_host", make.literal(stmt.action), *values, **options), *[outcome] * bool(stored))
    for target, value in stored:
        stores.store(b, target, make.typed(value, target.type, TRACED, target.rank), b.active)


def _transfer(b: Builder, stmt: n.Io) -> None:
    unit, transfer = stmt.get("unit"), _outcome(b)
    assert unit
    old = texts.blank(b, unit) if io.starts_blank(b, stmt) else b.value(unit)
    start = [make.literal(stmt.action), old, _format(b, stmt)]
    b.emit(make.action("ft.Transfer", *start, **_options(b, stmt, ("unit", "fmt"))), transfer)
    if stmt.namelist:
        _namelist(b, stmt.namelist, stmt.action == "read")
    _items(b, stmt, io.items(b, stmt))
    b.emit(make.action(".end", transfer))
    if stmt.action == "write" and is_internal_file(stmt):
        stores.store(b, unit, make.typed(make.member(transfer, "text"), n.STRING, FIXED, unit.rank), None)
    _results(b, stmt, transfer)


def _items(b: Builder, stmt: n.Io, items: Sequence[n.Expr | n.ImpliedDo]) -> None:
    for item in items:
        if isinstance(item, n.ImpliedDo):
            _implied(b, stmt, item)
            continue
        value = make.strong(b.value(item))
        if stmt.action == "write":
            b.emit(make.action(".put", _outcome(b), value))
        else:
            new, facts = make.action(".get", _outcome(b), value), value.facts if item.rank else FIXED
            stores.store(b, item, make.typed(new, item.type, facts, item.rank), None)


def _implied(b: Builder, stmt: n.Io, loop: n.ImpliedDo) -> None:
    failed, symbol = make.member(_outcome(b), "iostat"), loop.var.symbol
    steps = references.counts(b, "range", loop.start, loop.stop, loop.step)
    count = build.at_least_zero(build.trips(loop.start, loop.stop, loop.step))
    final = b.value(build.add(loop.start, build.multiply(count, loop.step)))
    counter = a.Ref(b.temporary(("implied", symbol), plain(symbol), kind="named"), type=symbol.type)
    with b.collecting() as body:
        b.bind(symbol, counter)
        _items(b, stmt, loop.items)
        body += [a.If(failed, (a.Jump("break"),))] if stmt.get("iostat") else []
    end = a.Bind((b.place(symbol),), final)
    b.out += [a.Loop(steps, tuple(body), counter), a.If(make.negation(failed), (end,)) if stmt.get("iostat") else end]


Members = dict[str, tuple[a.Expr, a.Expr, n.Var | None]]  # each value, its lower bounds, and its variable


def _pairs(members: Members) -> a.Expr:
    return make.mapping({label: make.group(member[:2]) for label, member in members.items()})


def _members(b: Builder, namelist: n.Namelist) -> Members:
    members: Members = {}

    def lowers(symbol: n.Symbol) -> a.Expr:
        return make.group(b.value(dim.lower or build.ONE) for dim in symbol.dims)

    def fields(label: str, record: a.Expr, symbol: n.Symbol, bounds: list[a.Expr]) -> None:
        if symbol.type.derived is None:
            members[label] = record, make.group(bounds), None
        for field in (x for x in symbol.type.derived.fields if not x.hidden) if symbol.type.derived else ():
            fields(
                f"{label}%{field.name}", make.member(record, python_name(field.name)), field, [*bounds, lowers(field)]
            )

    for label, var, ends in zip(namelist.names, namelist.variables, namelist.lowers, strict=True):
        own = make.group(map(b.value, ends))
        if var.type.derived:
            fields(label, b.place(var.symbol), var.symbol, [own])
        else:
            members[label] = b.stored(var.symbol) if var.rank else b.value(var), own, var
    return members


def _namelist(b: Builder, namelist: n.Namelist, reading: bool) -> None:
    members = _members(b, namelist)
    pairs, values = _pairs(members), a.Ref(b.temporary("namelist", "values", kind="named"))
    b.emit(make.action(".namelist", _outcome(b), make.literal(namelist.group), pairs), *[values] * reading)
    for place, (old, _, target) in enumerate(members.values()) if reading else ():
        if target:
            stores.store(b, target, make.like(make.item(values, place), old), None)
        else:
            b.emit(make.item(values, place), old)


def unprepared(b: Builder, stmt: n.Check) -> None:
    with b.collecting() as out:
        b.emit(make.action("ft.unprepared", make.literal(stmt.pos.site)))
    b.out.append(a.If(b.value(stmt.condition), tuple(out)))


def intrinsic_call(b: Builder, stmt: n.IntrinsicCall) -> None:
    args = [make.strong(b.value(arg)) if arg else make.NONE for arg in stmt.args]
    axes, facts = union(*(arg.axes for arg in args)), io.of_outputs(b, stmt)
    function = f"ft.{stmt.name[1:]}" if stmt.name.startswith("_") else intrinsics.python_name(stmt)
    outputs, where = io.outputs(stmt), make.literal(stmt.pos.site)
    options: dict[str, a.Expr | None] = {"site": where if intrinsics.TABLE[stmt.name].library else None}
    results = [make.typed(b.fresh(symbol), x.type, facts, x.rank) for x in outputs if (symbol := root(x))]
    args = [make.aligned(arg, axes) for arg in args] if intrinsics.TABLE[stmt.name].reproducible else args
    if io.is_on_host(b, stmt):
        places = map(make.literal, io.output_places(stmt))
        options |= {"sets": make.group(places), "where": b.active, "at": None if options["site"] else where}
        function, args = "ft.on_host", [a.Library(function), *args]
    elif b.jax and outside.is_outside(stmt):
        b.emit(make.action("ft.now", where, make.literal(outside.title(stmt))))
    b.emit(make.action(function, *args, **options), *results)
    for target, result in zip(outputs, results, strict=True):
        stores.store(b, target, result, b.active)
