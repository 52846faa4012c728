"""The variables that an ignored call may have set, so that none of them is taken for zero.

The ignored code is judged from its text alone: it is often ignored because it cannot be translated.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from fgpt.frontend.fortran.declarations import headers
from fgpt.frontend.fortran.names.scopes import Context, Declared, Routine, Scope
from fgpt.frontend.fortran.syntax import Argument
from fgpt.frontend.source.text import NAME, WORD, is_assignment, outline
from fgpt.ir import nodes as n
from fgpt.ir.errors import Refusal
from fgpt.ir.walk import root

_GUARD = re.compile(r"if\s*\( *\)\s*")
_TRANSFER = re.compile(rf"read\b|call\s+({NAME})")


def note_call(cx: Context, name: str, given: Sequence[Argument]) -> None:
    """Mark the arguments that the call may set, and keep for `mark_variables` what else it sets."""
    routine = _routine(cx.scope, name)
    dummies, found = None, set[Declared]()
    with suppress(Refusal):
        if routine:
            scope = headers.scope_of(routine)
            found = changed(routine, cx.library.changed_by)
            declared = {dummy: scope.names.get(dummy) for dummy in scope.dummies}
            dummies = {dummy: isinstance(d, Declared) and _is_output(d, found) for dummy, d in declared.items()}
    cx.library.skipped |= {entity: name for entity in found if entity.scope.kind == "module"}
    for place, argument in enumerate(given):
        dummy = argument.keyword or next(iter([*(dummies or ())][place:]), "")
        with suppress(Refusal):
            if (dummies is None or dummies.get(dummy)) and (symbol := root(cx.lower(argument.node))):
                symbol.skipped_by = name if symbol.storage is not n.Storage.PARAMETER else ""


def mark_variables(skipped: dict[Declared, str]) -> None:
    for entity, name in skipped.items():
        if entity.symbol:
            entity.symbol.skipped_by = name


def _is_output(dummy: Declared, written: set[Declared]) -> bool:
    return dummy.attributes.get("intent") == "out" or (dummy in written and dummy.attributes.get("intent") != "in")


def _routine(scope: Scope, name: str) -> Routine | None:
    with suppress(Refusal):
        found = scope.find(name)
        if isinstance(found, Routine) and found.unit:
            return found
        return scope.library.external(name) or (found if isinstance(found, Routine) else None)
    return None


def changed(routine: Routine, known: dict[Routine, set[Declared]]) -> set[Declared]:
    """What it, or anything that it calls, assigns, reads from a file or hands to a procedure without source."""
    if routine not in known:
        found = known[routine] = set()
        scope = headers.scope_of(routine)
        for statement in routine.statements:
            with suppress(Refusal):
                found.update(_changed_by(statement.text.lower(), scope, known))
    return known[routine]


def _changed_by(text: str, scope: Scope, known: dict[Routine, set[Declared]]) -> Iterator[Declared]:
    shape = outline(text)
    start = guard.end() if (guard := _GUARD.match(shape)) else 0
    names: list[str] = []
    if is_assignment(shape[start:]):
        names = WORD.findall(shape[start:])[:1]
    elif transfer := _TRANSFER.match(shape, start):
        names = WORD.findall(text[transfer.end() :])
        if transfer[1] and (callee := _routine(scope, transfer[1])):
            yield from (inner := changed(callee, known))
            dummies = [headers.scope_of(callee).names.get(dummy) for dummy in headers.scope_of(callee).dummies]
            names *= any(isinstance(dummy, Declared) and _is_output(dummy, inner) for dummy in dummies)
    for entity in (entity for name in names for entity in scope.lookup(name)):
        members = [found for member in getattr(entity, "members", ()) for found in scope.lookup(member)]
        yield from (each for each in (entity, *members) if isinstance(each, Declared))
