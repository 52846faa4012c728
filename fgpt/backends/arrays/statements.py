"""Statements other than loops, calls and I/O."""

from __future__ import annotations

from dataclasses import replace
from pathlib import PurePath

from fgpt.backends.arrays import branches, calls, checks, expressions, functions, io, loops, order, storage, stores
from fgpt.backends.arrays import code as c
from fgpt.backends.arrays import values as v
from fgpt.backends.arrays.frame import Frame
from fgpt.backends.arrays.values import Value
from fgpt.backends.python import literals
from fgpt.ir import constants
from fgpt.ir import nodes as n
from fgpt.ir.analysis.dependence import reduction
from fgpt.ir.analysis.effects import reallocates
from fgpt.ir.errors import NOWHERE, Position, refuse
from fgpt.ir.walk import bodies, root

_REDUCTIONS = {"+": "sum", "*": "product", "max": "maxval", "min": "minval", "and": "all", "or": "any"}


def site(pos: Position) -> str:
    return f"{PurePath(pos.file).name}:{pos.line}"


def body(frame: Frame, stmts: n.Body) -> None:
    for stmt in stmts:
        if stmt.comment and bodies(stmt):
            frame.out.append(c.Note(stmt.comment))
        statement(frame, stmt)
        if stmt.comment and not bodies(stmt):
            frame.out.append(c.Note(stmt.comment, trailing=True))


def statement(frame: Frame, stmt: n.Stmt) -> None:
    facts, length = dict(frame.facts) if isinstance(stmt, n.Where | n.Call) else frame.facts, len(frame.out)
    try:
        with frame.using(stmt=stmt):
            _statement(frame, stmt)
    except v.Varies as error:
        error.pos = stmt.pos if error.pos is NOWHERE else error.pos
        if not isinstance(error, v.Ragged) or isinstance(frame.stmt, n.Where):
            raise
        frame.facts = facts
        del frame.out[length:]
        _by_elements(frame, stmt, error)


def _by_elements(frame: Frame, stmt: n.Stmt, error: v.Ragged) -> None:
    rewritten = frame.unit.scalarised(frame, stmt)
    if rewritten is None:
        plain = v.Varies(error.what, lanes=error.lanes, traced=error.traced)
        plain.pos = error.pos
        raise plain from None
    rewrite(frame, *rewritten)


def rewrite(frame: Frame, stmts: n.Body, temporaries: list[n.Symbol]) -> None:
    """Translate statements that stand in for one of the procedure's."""
    for symbol in temporaries:
        storage.declare(frame, symbol)
    body(frame, stmts)
    for symbol in temporaries:
        frame.facts.pop(symbol, None)


def _statement(frame: Frame, stmt: n.Stmt) -> None:
    match stmt:
        case n.Comment(text):
            frame.out.append(c.Note(text))
        case n.Assign():
            _assign(frame, stmt)
        case n.Where():
            _where(frame, stmt)
        case n.If():
            branches.branch(frame, stmt)
        case n.Do() | n.While():
            loops.loop(frame, stmt)
        case n.Block():
            body(frame, stmt.body)
        case n.Call():
            calls.subroutine(frame, stmt)
        case n.Allocate() | n.Deallocate() | n.Move():
            storage.change(frame, stmt)
        case n.Stop():
            _stop(frame, stmt)
        case n.Check():
            checks.check(frame, stmt)
        case n.Io():
            io.statement(frame, stmt)
        case n.IntrinsicCall():
            io.intrinsic(frame, stmt)
        case _:
            raise refuse(stmt.pos, "this statement cannot be translated to Python", "Write it with simpler ones.")


def _assign(frame: Frame, stmt: n.Assign) -> None:
    symbol = root(stmt.target)
    over = v.union(lane.axis for lane in frame.lanes if symbol in lane.reductions)
    if over:
        _reduce(frame, stmt, over)
        return
    value = expressions.value(frame, stmt.value)
    if frame.jax and value.type.base is n.Base.CHARACTER and stmt.value.rank:
        value = replace(value, type=n.STRING)  # it is padded, and so replaces the array by one that knows its length
    if frame.unit.options.debug_nans and value.traced and value.type.base in v.REALS:
        mask = frame.elements or v.literal(True, n.LOGICAL)
        value = frame.widened(value, mask.lanes)
        code = c.call("ft.watch", value.code, v.aligned(mask, value.axes), c.text(literals.string(site(stmt.pos))))
        value = replace(value, code=code) if set(mask.axes) <= set(value.axes) else value
    if reallocates(stmt) and frame.elements is frame.mask:
        storage.reallocate(frame, stmt, value)
    else:
        stores.store(frame, stmt.target, value, frame.elements)


def _reduce(frame: Frame, stmt: n.Assign, over: v.Axes) -> None:
    """`x = x op e` for all the lanes that share `x`."""
    found = reduction(stmt)
    assert found
    op, mask = found[0], frame.mask
    term = v.strong(expressions.value(frame, found[1]))
    term = frame.widened(term, tuple(axis for axis in over if not mask or axis not in mask.axes))
    old = expressions.value(frame, stmt.target)
    start = old if op == "+" and old.type.base in v.REALS else None  # it comes first, since the order shows
    total = functions.reduced(f"ft.{_REDUCTIONS[op]}", term, over, mask, start)
    if start:
        code = total.code
    elif op in ("max", "min"):
        code = c.call(f"ft.{op}", *v.together(old, total))
    else:
        code = c.binary({"and": "&", "or": "|"}.get(op, op), *v.together(old, total))
    if mask and (shared := tuple(axis for axis in over if axis in mask.axes)):
        mask = functions.reduced("ft.any", mask, shared)
    stores.store(
        frame, stmt.target, v.result(code, old.type, old, total), mask if isinstance(stmt.target, n.Index) else None
    )


def _where(frame: Frame, stmt: n.Where) -> None:
    outer = frame.elements
    mask = frame.hold_mask(v.both(outer, stores.unshared(frame, expressions.value(frame, stmt.mask))), id(stmt))
    rest = frame.hold_mask(v.both(outer, v.negation(mask)), id(stmt), "else") if stmt.otherwise else None
    for chosen, part in ((mask, stmt.body), (rest, stmt.otherwise)):
        with frame.using(elements=chosen):
            body(frame, part)


def _stop(frame: Frame, stmt: n.Stop) -> None:
    message = f"{site(stmt.pos)}: {'ERROR STOP' if stmt.error else 'STOP'}"
    known = constants.evaluate(stmt.code)
    message += f" {str(known).rstrip()}" if known is not None else ""
    mask: Value | None = frame.mask
    if frame.jax:
        if frame.order.held:
            frame.emit(c.call("ft.hold_stop", order.all_points(frame).code, c.text(frame.unit.stop_number(message))))
        test = mask.code if mask else c.text(True)
        frame.emit(c.call("ft.stop", c.name("m.stop"), test, c.text(frame.unit.stop_number(message))), c.name("m.stop"))
        frame.out.append(c.Note(message, trailing=True))
        return
    text, code = c.text(literals.string(message)), stmt.code and expressions.value(frame, stmt.code)
    if code and known is None and code.fixed:
        text = c.binary("+", c.text(literals.string(message + " ")), c.call("ft.trim", c.call("str", code.code)))
    error = c.call("ft.FortranStop", text, *([code.code] if code and code.fixed else []))
    line = c.Line(replace(error, text=f"raise {error.text}"))
    frame.out.append(c.Branch(c.call(c.attribute(mask.code, "any")), (line,)) if mask else line)
