"""The Python function for one request: its parameters, declarations, body and results."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fgpt.backends.arrays import code as c
from fgpt.backends.arrays import limits, replacements, statements, storage
from fgpt.backends.arrays import values as v
from fgpt.backends.arrays.frame import Frame
from fgpt.backends.arrays.sharing import share_sections
from fgpt.backends.arrays.values import Facts, Value
from fgpt.backends.arrays.variants import Function, Request, Variant
from fgpt.ir import nodes as n
from fgpt.ir.errors import NOWHERE
from fgpt.ir.walk import parts

if TYPE_CHECKING:
    from fgpt.backends.arrays.unit import Unit


def translate(unit: Unit, request: Request, procedure: n.Procedure) -> Variant:
    frame, effect = Frame(unit, procedure), unit.effects.procedure(procedure)
    frame.facts = dict(request.facts)
    frame.given = {symbol: facts.lanes for symbol, facts in request.facts}
    frame.inherited, frame.order = request.lanes, request.order
    frame.on_device = any(facts.traced for facts in (*frame.facts.values(), *filter(None, [request.mask])))
    parameters = unit.parameters(procedure, request.entry)
    for symbol in parameters:
        for each in (symbol, *parts(symbol)):
            frame.facts.setdefault(each, Facts())
    if request.mask:
        frame.mask = frame.elements = Value(
            c.name(frame.fresh("active", "active")), n.LOGICAL, request.mask.lanes, request.mask.traced
        )
        frame.waiting = frozenset(s for s in effect.writes if s.is_state or s.part_of or s.rank or s.allocatable)
    _measure_lanes(frame)
    try:
        for symbol in (*filter(None, [procedure.result]), *procedure.locals):
            if symbol.storage is n.Storage.LOCAL and not symbol.part_of or symbol is procedure.result:
                frame.stmt = n.Comment("", pos=symbol.pos)
                storage.declare(frame, symbol)
    except v.Varies as error:
        error.pos = frame.stmt.pos if error.pos is NOWHERE else error.pos
        raise
    if procedure.replacement:
        replacements.call_user(frame)
    statements.body(frame, procedure.body)
    returned = unit.returned(procedure)
    if returned:
        frame.out.append(c.returning([frame.stored(symbol).code for symbol in returned]))
    constants = [c.Line(code, (c.name(name),), spare=True) for name, code in frame.constants.items()]
    body: c.Suite = (*constants, *frame.out)
    body, needs = c.tidy(share_sections(body, frame.fresh) if unit.jax else body)
    body = limits.shallow(body, lambda number: frame.fresh("taken", ("flat", number), numbered=True))
    takes_state = "m" in needs or procedure.key in unit.effects.recursive
    takes_mask = frame.mask is not None and frame.mask.code.text in needs
    named: list[tuple[str, n.Symbol | None]] = [(frame.name(symbol), symbol) for symbol in parameters]
    named = [*[("m", None)] * takes_state, *named, *([(frame.fresh("active", "active"), None)] * takes_mask)]
    changed = [*effect.writes, *returned, *(part for symbol in returned for part in parts(symbol))]
    outcomes = {symbol: frame.facts.get(symbol, Facts()).join(None) for symbol in changed}
    function = Function(procedure, tuple(named), body, frozenset(frame.taken), bool(request.lanes), frame.on_device)
    return Variant(function, outcomes, frozenset(frame.reshaped), takes_state, takes_mask)


def _measure_lanes(frame: Frame) -> None:
    """The caller's lanes have no argument for their lengths: any value that has them tells."""
    values = [
        frame.stored(s) for s in frame.facts if frame.facts[s].lanes and not s.allocatable and not _is_optional(s)
    ]
    values += filter(None, [frame.mask])
    values += [frame.stored(s) for s in frame.facts if frame.facts[s].lanes]
    for axis in frame.inherited:
        value = next(value for value in values if axis in value.axes)
        name = frame.fresh("points", ("points", axis))
        frame.bind(name, c.subscript(c.attribute(value.code, "shape"), [c.text(value.axes.index(axis))]), spare=True)
        frame.sizes[axis] = c.name(name)


def _is_optional(symbol: n.Symbol) -> bool:
    return symbol.optional or bool(symbol.part_of and _is_optional(symbol.part_of))
