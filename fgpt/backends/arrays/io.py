"""Input, output, and the intrinsic subroutines."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from fgpt.backends.arrays import carries, constructors, expressions, order, references, statements, stores, texts
from fgpt.backends.arrays import code as c
from fgpt.backends.arrays import values as v
from fgpt.backends.arrays.frame import Frame
from fgpt.backends.arrays.values import Facts, Value
from fgpt.backends.python import literals
from fgpt.backends.python.names import python_name
from fgpt.ir import build, intrinsics
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import is_internal_file, is_print, is_result
from fgpt.ir.errors import refuse
from fgpt.ir.passes.loops.output_lists import Part
from fgpt.ir.walk import find, root


def statement(frame: Frame, stmt: n.Io) -> None:
    counted = any(loop.var.symbol in frame.live.after(stmt) for loop in find(stmt.items, n.ImpliedDo))
    plain = not stmt.namelist and not counted
    if is_print(stmt) and plain:
        _print(frame, stmt)
    elif stmt.action == "write" and is_internal_file(stmt) and len(stmt.specifiers) == 2 and plain:
        _write_string(frame, stmt)
    elif stmt.action != "flush":
        if frame.mask or frame.axes:
            raise v.Varies("whether this input or output happens", frame.mask, lanes=frame.axes)
        (_transfer if stmt.action in ("read", "write") else _file)(frame, stmt)


def _site(stmt: n.Stmt) -> c.Code:
    return c.text(literals.string(statements.site(stmt.pos)))


def _options(frame: Frame, stmt: n.Io, leaving: Sequence[str] = ()) -> dict[str, c.Code | None]:
    given = [s for s in stmt.specifiers if s.name not in leaving and not is_result(stmt, s.name)]
    found: dict[str, c.Code | None] = {s.name: expressions.fixed(frame, s.value, f"{s.name.upper()}=") for s in given}
    return found | {"site": _site(stmt), "checked": c.text(True) if stmt.get("iostat") else None}


def _format(frame: Frame, stmt: n.Io) -> c.Code:
    fmt = stmt.get("fmt")
    return expressions.fixed(frame, fmt, "this format") if fmt else c.NONE


def _print(frame: Frame, stmt: n.Io) -> None:
    if frame.axes and not (frame.order.held or frame.order.single):
        raise v.Varies("this output", lanes=frame.axes)
    unit, fmt = stmt.get("unit"), stmt.get("fmt")
    assert unit and fmt
    item = partial(texts.item, frame)
    items = constructors.listing(frame, stmt.items, item)
    args = [item(unit), item(fmt), *filter(lambda code: code.text, [replace(items, text=items.text[1:-1])])]
    options = {"part": c.text(literals.string(stmt.role)) if isinstance(stmt, Part) else None}
    options |= _options(frame, stmt, ("unit", "fmt"))
    if frame.mask or frame.axes:
        frame.emit(c.call("ft.write_where", order.all_points(frame).code, *args, **options))
    else:
        frame.emit(c.call("ft.write", *args, **options))


def _write_string(frame: Frame, stmt: n.Io) -> None:
    unit, found = stmt.get("unit"), list[Value]()
    assert unit
    later = frame.order.held and root(unit) not in frame.unit.needed

    def item(expr: n.Expr) -> c.Code:
        if frame.jax and (later or not frame.axes) and texts.is_chosen(frame, expr):
            found.append(Value(texts.item(frame, expr, kept=True), expr.type, traced=True))
            return found[-1].code
        found.append(v.strong(expressions.value(frame, expr)))
        if found[-1].lanes and not (found[-1].traced or later):
            raise v.Varies("this string", found[-1])
        return texts.by_point(frame, found[-1], expr.rank, counted=True)

    items = constructors.listing(frame, stmt.items, item)
    args = [expressions.value(frame, unit).code, _format(frame, stmt), replace(items, text=items.text[1:-1])]
    code = c.call("ft.written", *filter(lambda code: code.text, args), site=_site(stmt))
    traced = any(not value.fixed for value in found)
    stores.store(frame, unit, Value(code, n.STRING, v.own_axes(unit.rank), traced), frame.mask)


def _results(frame: Frame, stmt: n.Io, outcome: c.Code) -> None:
    for specifier in stmt.specifiers:
        if is_result(stmt, specifier.name):
            target = specifier.value
            code = c.attribute(outcome, specifier.name)
            if specifier.name == "iomsg":
                code = c.choice(c.attribute(outcome, "iostat"), code, expressions.value(frame, target).code)
            code = (
                v.cast(code, target.type) if target.type.base is n.Base.INTEGER and target.type != n.INTEGER else code
            )
            stores.store(frame, target, Value(code, replace(target.type, length=None)), None)


def _file(frame: Frame, stmt: n.Io) -> None:
    answers = any(is_result(stmt, specifier.name) for specifier in stmt.specifiers)
    options = _options(frame, stmt) | {"answers": c.text(True) if answers and frame.jax else None}
    code = c.call("ft.file", c.text(literals.string(stmt.action)), **options)
    if answers:
        frame.bind(frame.fresh("io", "io"), code)
        _results(frame, stmt, c.name(frame.fresh("io", "io")))
    else:
        frame.emit(code)


def _transfer(frame: Frame, stmt: n.Io) -> None:
    unit, transfer = stmt.get("unit"), c.name(frame.fresh("io", "io"))
    assert unit
    if not stmt.get("fmt") and any(
        x.type.base is n.Base.LOGICAL and x.type.kind != 4 for x in find(stmt.items, n.Expr)
    ):
        raise refuse(stmt.pos, "unformatted I/O of a logical of this kind is not supported", "Use the default kind.")
    start = [c.text(literals.string(stmt.action)), expressions.fixed(frame, unit, "this unit"), _format(frame, stmt)]
    frame.emit(c.call("ft.Transfer", *start, **_options(frame, stmt, ("unit", "fmt"))), transfer)
    if stmt.namelist:
        _namelist(frame, stmt.namelist, transfer, stmt.action == "read")
    _items(frame, stmt, stmt.items, transfer)
    frame.emit(c.call(c.attribute(transfer, "end")))
    if stmt.action == "write" and is_internal_file(stmt):
        traced = any(frame.facts.get(s, Facts()).traced for s in frame.effects.of(stmt).reads)
        stores.store(frame, unit, Value(c.attribute(transfer, "text"), n.STRING, v.own_axes(unit.rank), traced), None)
    _results(frame, stmt, transfer)


def _items(frame: Frame, stmt: n.Io, items: Sequence[n.Expr | n.ImpliedDo], transfer: c.Code) -> None:
    for item in items:
        if isinstance(item, n.ImpliedDo):
            _implied(frame, stmt, item, transfer)
            continue
        value = v.strong(expressions.value(frame, item))
        if stmt.action == "write":
            frame.emit(c.call(c.attribute(transfer, "put"), value.code))
        else:
            code = c.call(c.attribute(transfer, "get"), value.code)
            stores.store(frame, item, Value(code, item.type, value.axes, value.traced and item.rank > 0), None)


def _implied(frame: Frame, stmt: n.Io, loop: n.ImpliedDo, transfer: c.Code) -> None:
    def run() -> None:
        frame.bind(frame.name(loop.var.symbol), c.name(counter))
        frame.facts[loop.var.symbol] = Facts()
        _items(frame, stmt, loop.items, transfer)
        frame.out += [c.Branch(failed, (c.BREAK,))] * bool(stmt.get("iostat"))

    failed = c.attribute(transfer, "iostat")
    for bound in (loop.start, loop.stop, loop.step):
        expressions.fixed(frame, bound, "the length of this implied DO")
    counter = frame.fresh(loop.var.symbol.name, ("implied", loop.var.symbol))
    steps = c.call("range", *references.range_arguments(frame, loop.start, loop.stop, loop.step))
    count = build.at_least_zero(build.trips(loop.start, loop.stop, loop.step))
    final = expressions.value(frame, build.add(loop.start, build.multiply(count, loop.step)))
    carried = [symbol for symbol in frame.writes(stmt) if symbol in frame.facts or symbol in frame.live.after(stmt)]
    frame.out.append(c.Loop(steps, carries.settle(frame, stmt, (), carried, run), counter))
    end = c.Line(final.code, (c.name(frame.name(loop.var.symbol)),), spare=True)
    frame.out.append(c.Branch(c.unary("not", failed), (end,)) if stmt.get("iostat") else end)
    frame.facts[loop.var.symbol] = Facts()


def _namelist(frame: Frame, namelist: n.Namelist, transfer: c.Code, reading: bool) -> None:
    members: list[tuple[str, c.Code, c.Code, n.Symbol | None]] = []

    def lowers(symbol: n.Symbol) -> c.Code:
        return c.group([expressions.fixed(frame, dim.lower or build.ONE, "this bound") for dim in symbol.dims])

    def fields(label: str, code: c.Code, symbol: n.Symbol, bounds: list[c.Code]) -> None:
        if symbol.type.derived is None:
            members.append((label, code, c.group(bounds), None))
        for field in symbol.type.derived.fields if symbol.type.derived else ():
            if not field.hidden:
                fields(
                    f"{label}%{field.name}", c.attribute(code, python_name(field.name)), field, [*bounds, lowers(field)]
                )

    for label, var in zip(namelist.names, namelist.variables, strict=True):
        if var.type.derived:
            fields(label, c.name(frame.name(var.symbol)), var.symbol, [lowers(var.symbol)])
        else:
            members.append((label, frame.stored(var.symbol).code, lowers(var.symbol), var.symbol))
    pairs = [
        c.made(f"{literals.string(k)}: ({old.text}, {low.text})", c.ATOM, (old, low)) for k, old, low, _ in members
    ]
    code = c.call(c.attribute(transfer, "namelist"), c.text(literals.string(namelist.group)), c.listed(pairs, "{", "}"))
    if not reading:
        frame.emit(code)
        return
    values = frame.hold(Value(code, n.STRING), "values", "namelist").code
    frame.out[-1] = c.Line(code, (values,))
    for place, (_, old, _, symbol) in enumerate(members):
        new = c.subscript(values, [c.text(place)])
        if symbol:
            known = frame.stored(symbol)
            stores.store(frame, n.Var(symbol), Value(new, symbol.type, known.axes, known.traced), None)
        else:
            frame.emit(new, old)


def intrinsic(frame: Frame, stmt: n.IntrinsicCall) -> None:
    spec = intrinsics.TABLE[stmt.name]
    drawn = stmt.name.startswith("_")  # from the generator that the model holds
    if not spec.reproducible and (frame.axes or (frame.mask and not drawn)):
        raise v.Varies(f"whether {stmt.name.lstrip('_').upper()} is called", frame.mask, lanes=frame.axes)
    args = [arg and v.strong(expressions.value(frame, arg)) for arg in stmt.args]
    given = [arg for arg in args if arg]
    codes = iter(v.together(*given) if spec.reproducible else [arg.code for arg in given])
    function = f"ft.{stmt.name[1:]}" if drawn else intrinsics.python_name(stmt)
    site = _site(stmt) if frame.jax and stmt.name == "date_and_time" else None
    code = c.call(function, *(next(codes) if arg else c.NONE for arg in args), site=site)
    outputs = [arg for param, arg in zip(spec.params, stmt.args, strict=False) if arg and param in spec.writes]
    names = [
        c.name(frame.fresh(f"new_{getattr(root(arg), 'name', '')}", (id(stmt), place)))
        for place, arg in enumerate(outputs)
    ]
    frame.emit(code, *names)
    for target, name in zip(outputs, names, strict=True):
        found = v.result(name, target.type, *given)
        if not spec.reproducible:
            found = Value(name, target.type, v.own_axes(target.rank), _is_traced(frame, stmt, given))
        stores.store(frame, target, replace(found, constant=False), frame.mask)


def _is_traced(frame: Frame, stmt: n.IntrinsicCall, given: list[Value]) -> bool:
    """Of the results of a clock or of the generator. Compiled code reads a clock each time that it runs."""
    if stmt.name == "_random_number":
        return given[0].traced
    if stmt.name == "_random_seed" and len(given) > 1:
        return any(value.traced for value in given[stmt.args[1] is not None :])
    needed = any(root(arg) in frame.unit.needed for arg in stmt.args)
    return frame.jax and frame.on_device and not needed and all(x.type.base is not n.Base.CHARACTER for x in given)
