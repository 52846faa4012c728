"""Locals without SAVE that keep their values all the same, because gfortran puts them in static storage."""

import math
from dataclasses import replace

from fgpt.ir import build, constants
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects
from fgpt.ir.analysis.flow import Flow
from fgpt.ir.passes.loops.scalarise import zero
from fgpt.ir.walk import changed, parts

STACK_LIMIT = 65536  # bytes: gfortran's -fmax-stack-var-size


def storage_bytes(symbol: n.Symbol) -> int | None:
    """None unless it has a fixed size and no value of its own at the start of each call."""
    shape = constants.shape(n.Var(symbol))
    if symbol.allocatable or symbol.pointer or None in shape or symbol.type.polymorphic:
        return None
    if not symbol.type.derived:
        width = constants.width(n.Var(symbol)) if symbol.type.base is not n.Base.PROCEDURE else None
        return width and width * math.prod(filter(None, shape))
    sizes = [None if field.init else storage_bytes(field) for field in symbol.type.derived.fields]
    return None if None in sizes else sum(filter(None, sizes)) * math.prod(filter(None, shape))


def is_off_stack(symbol: n.Symbol, all_locals: bool) -> bool:
    """By its size. With `all_locals`, as under -fno-automatic."""
    size = storage_bytes(symbol)
    return size is not None and (all_locals or size > STACK_LIMIT)


def is_static(symbol: n.Symbol, procedure: n.Procedure, all_locals: bool = False) -> bool:
    """Whether gfortran gives a local static storage."""
    if symbol.storage is not n.Storage.LOCAL or symbol.part_of or symbol.temporary:
        return False
    if procedure.recursive or procedure.pure or procedure.elemental or procedure.unit != "procedure":
        return False
    small = not (all_locals or symbol.dims or symbol.type.derived or symbol.type.length)
    return not small and is_off_stack(symbol, all_locals)


def read_first(procedure: n.Procedure, flow: Flow) -> set[n.Symbol]:
    """The variables that it may read before it sets them."""
    if build.contains(procedure, n.Goto):
        return set(flow.effects.of(procedure.body).reads)
    return flow.procedure(procedure)[0]


def save_static_locals(program: n.Program, all_locals: bool = False) -> n.Program:
    """Give SAVE to those whose value from the last call may be read. Changes declarations in place: give it a copy."""
    found = {key: [s for s in p.locals if is_static(s, p, all_locals)] for key, p in program.procedures.items()}
    if not any(found.values()):
        return program
    flow, saved = Flow(Effects(program)), set[n.Symbol]()
    for key, procedure in program.procedures.items():
        exposed = read_first(procedure, flow) if found[key] else set()
        written = flow.effects.of(procedure.body).writes
        for symbol in found[key]:
            members = (symbol, *parts(symbol))
            awaited = symbol.skipped_by and not any(member in written for member in members)
            saved.update(members if exposed.intersection(members) and not awaited else ())
    for symbol in saved:
        symbol.storage = n.Storage.SAVED
    return build.each_procedure(
        program, lambda p: changed(p, locals=tuple(s for s in p.locals if not (s.part_of and s in saved)))
    )


def zero_locals(program: n.Program) -> n.Program:
    """For the Fortran targets, which are built without -finit-local-zero."""
    flow = Flow(Effects(program))

    def change(procedure: n.Procedure) -> n.Procedure:
        exposed = read_first(procedure, flow)
        plain = (s for s in procedure.locals if s.storage is n.Storage.LOCAL and not (s.allocatable or s.pointer))
        numbers = [s for s in plain if s in exposed and s.type.base in (*n.NUMBERS, n.Base.LOGICAL)]
        start = (n.Assign(n.Var(symbol), zero(symbol.type), pos=symbol.pos) for symbol in numbers)
        return replace(procedure, body=(*start, *procedure.body))

    return build.each_procedure(program, change)
