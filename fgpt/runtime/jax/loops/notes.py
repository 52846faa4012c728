"""For a large array that a loop carries and reads little of, a derivative notes what each trip reads, not the array."""

from dataclasses import replace
from typing import Any

from jax.extend.core import Literal, Var

from ..operations.indexing import PICK, PUT
from ..operations.lists import Values
from ..operations.operation import Body, Operation, primitive_of


def few_reads(jaxpr: Any, array: Any) -> list[Any] | None:
    """The parts of an argument that a function reads as it updates it, if that is all it does and they are few."""
    versions, parts = {array}, []
    for eqn in jaxpr.eqns:
        uses = [place for place, atom in enumerate(eqn.invars) if not isinstance(atom, Literal) and atom in versions]
        step = eqn.params.get("operation", eqn.primitive.name)
        if uses == [0] and step in ("dynamic_update_slice", "reshape", PUT):
            versions.update(eqn.outvars)
        elif uses == [0] and step in ("dynamic_slice", "slice", "gather", PICK):
            parts += eqn.outvars
        elif uses:
            return None
    return parts if 2 * sum(part.aval.size for part in parts) < array.aval.size else None


def noting(body: Body, parts: Values) -> Body:
    """The function with these parts as further results."""
    jaxpr: Any = body.jaxpr
    names = jaxpr.debug_info.with_unknown_names()
    return replace(body, jaxpr=jaxpr.replace(outvars=[*jaxpr.outvars, *parts], debug_info=names))


def from_notes(body: Body, parts: Values, place: int) -> Body:
    """The function with further arguments at that place, which give these parts their values but not their tangents."""
    jaxpr: Any = body.jaxpr
    notes, eqns = {part: Var(part.aval) for part in parts}, []
    for eqn in jaxpr.eqns:
        if len(eqn.outvars) == 1 and (part := eqn.outvars[0]) in notes:
            read = eqn.replace(outvars=[Var(part.aval)])
            eqns += [read, eqn.replace([notes[part], *read.outvars], [part], *primitive_of(_NOTED))]
        else:
            eqns.append(eqn)
    invars = [*jaxpr.invars[:place], *notes.values(), *jaxpr.invars[place:]]
    names = jaxpr.debug_info.with_unknown_names()
    return replace(body, jaxpr=jaxpr.replace(invars=invars, eqns=eqns, debug_info=names))


class _Noted(Operation):
    """The first argument, with the tangent of the second. Only the innermost derivative sees the second."""

    def compute(self, *args: Any) -> Values:
        return args[:1]

    types = compute

    def jvp(self, args: Values, tangents: Values) -> tuple[Values, Values]:
        return args[:1], tangents[1:]


_NOTED = _Noted()
