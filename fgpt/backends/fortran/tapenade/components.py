"""A component that is one allocatable record becomes a plain one and a flag, where no caller sees the type.

Tapenade does not clear the derivatives of a record that it allocates.
"""

from dataclasses import replace
from typing import Any

from fgpt.backends.fortran.tapenade.records import has_allocatables, with_defaults
from fgpt.ir import build, walk
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects, formals
from fgpt.ir.declarations import all_symbols, derived_types


def inline_components(program: n.Program, effects: Effects) -> n.Program:
    """Changes declarations in place."""
    flags = {
        field: n.Symbol(f"{field.name}_allocated", n.LOGICAL, (), n.Storage.FIELD, init=build.FALSE)
        for field in _fields(program, effects)
    }
    if not flags:
        return program

    def flag(record: Any) -> n.Expr | None:
        flagged = isinstance(record, n.Component) and record.field in flags
        return n.Component(record.base, flags[record.field]) if flagged else None

    def change(node: Any) -> Any:
        match node:
            case n.Intrinsic("allocated", (record,)):
                return flag(record) or node
            case n.Assign(target) | n.Allocate(target) | n.Deallocate(target) if there := flag(target):
                note = n.Assign(there, n.Literal(not isinstance(node, n.Deallocate), n.LOGICAL), pos=node.pos)
                if isinstance(node, n.Allocate):
                    filled = node.source and not node.mold and [n.Assign(target, node.source, pos=node.pos)]
                    return [*(filled or with_defaults(target, node.pos)), note]
                return [node, note] if isinstance(node, n.Assign) else note
            case n.Structure(values, n.Type(derived=n.DerivedType(fields=fields))):
                given = [n.Literal(v is not None, n.LOGICAL) for f, v in zip(fields, values, strict=True) if f in flags]
                return replace(node, values=(*values, *given))
        return node

    program = build.each_procedure(program, lambda p: replace(p, body=walk.rewrite(p.body, change)))
    for derived in derived_types(program):
        derived.fields = (*derived.fields, *(flags[field] for field in derived.fields if field in flags))
    for field in flags:
        field.allocatable = False
    return program


def _fields(program: n.Program, effects: Effects) -> list[n.Symbol]:
    """Without those whose allocation is handed on, or asked after with STAT."""
    seen = [symbol for key in program.entries for symbol in formals(program.procedures[key])]
    seen += [s for s in all_symbols(program) if s.is_state or (s.init and s.type.derived and has_allocatables(s.type))]
    for symbol in seen:
        seen += [field for field in (symbol.type.derived.fields if symbol.type.derived else ()) if field not in seen]
    bodies, kept = [procedure.body for procedure in program.procedures.values()], set[n.Symbol | None](seen)
    kept |= {walk.last_name(actual) for f, actual in effects.arguments(bodies) if f.allocatable or f.optional}
    kept |= {walk.last_name(arg) for call in walk.find(bodies, n.IntrinsicCall) for arg in call.args}
    kept |= {walk.last_name(stmt.target) for stmt in walk.find(bodies, n.Allocate) if stmt.stat}
    kept |= {walk.last_name(stmt.target) for stmt in walk.find(bodies, n.Deallocate) if stmt.stat}
    fields = dict.fromkeys(field for derived in derived_types(program) for field in derived.fields if field not in kept)
    return [f for f in fields if f.allocatable and not f.rank and f.type.derived and not has_allocatables(f.type)]
