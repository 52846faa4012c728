"""What a derivative notes of each trip of a loop, where that is cheaper than to store the carry or compute again."""

from dataclasses import dataclass, field, replace
from typing import Any

from jax.extend.core import Literal, Var, jaxprs_in_params

from ..operations.indexing import PICK, PUT
from ..operations.jaxprs import applied, interpreted, name_of, opened
from ..operations.lists import Values
from ..operations.operation import Body, Operation, is_real, primitive_of
from ..operations.values import total_bytes

_STORING = 2  # the additions that take as long as storing a byte and reading it back
_COSTS = {"div": 4, "sqrt": 4, "exp": 20, "log": 20, "pow": 40, "dynamic_update_slice": 0, "reshape": 0}
_SOME_TRIPS = 4  # of a loop whose length is not known


class Recorder:
    """The derivative of a loop, in two steps."""

    needs_results: bool  # its own results are among what `replay` reads

    def types(self) -> Values:
        """Of what it keeps."""
        raise NotImplementedError

    def record(self, args: Values) -> Values:
        """The loop's results, and then what it keeps."""
        raise NotImplementedError

    def replay(self, args: Values, recorded: Values, tangents: Values) -> tuple[Values, Values]:
        """As `Operation.jvp`."""
        raise NotImplementedError


@dataclass
class Notes:
    body: Body
    steps: dict[int, tuple[Recorder | None, Values]] = field(default_factory=dict)  # by the identity of an equation

    def add_reads(self, array: Any) -> bool:
        """Notes what the body reads of an argument as it updates it, if that is all it does and it is little."""
        versions, reads = {array}, []
        for eqn in self.body.jaxpr.eqns:
            uses = [
                place for place, atom in enumerate(eqn.invars) if not isinstance(atom, Literal) and atom in versions
            ]
            step = eqn.params.get("operation", eqn.primitive.name)
            if uses == [0] and step in ("dynamic_update_slice", "reshape", PUT):
                versions.update(eqn.outvars)
            elif uses == [0] and step in ("dynamic_slice", "slice", "gather", PICK):
                reads.append(eqn)
            elif uses:
                return False
        if not is_real(array.aval) or 2 * _elements(eqn.outvars[0].aval for eqn in reads) >= array.aval.size:
            return False
        self.steps |= {id(eqn): (None, [eqn.outvars[0].aval]) for eqn in reads}
        return True

    def add_loops(self, room: int) -> None:
        """Notes what the derivatives of inner loops keep, so that these need not run again, in up to `room` bytes."""
        eqns: Any = self.body.jaxpr.eqns
        used = {atom for eqn in eqns for atom in eqn.invars if not isinstance(atom, Literal)}
        for eqn in eqns:
            loop = eqn.params.get("operation")
            if not isinstance(loop, Operation) or not loop.body or loop.unrolled or eqn.effects:
                continue
            if recorder := loop.recorder([atom.aval for atom in eqn.invars]):
                kinds = [*(atom.aval for atom in eqn.outvars), *recorder.types()]
                needed = [atom.aval for atom in eqn.outvars if atom in used or recorder.needs_results]
                if total_bytes(kinds) <= room and _STORING * total_bytes([*needed, *recorder.types()]) <= _work(eqn):
                    self.steps[id(eqn)], room = (recorder, kinds), room - total_bytes(kinds)

    def types(self) -> Values:
        return [kind for eqn in self.body.jaxpr.eqns if id(eqn) in self.steps for kind in self.steps[id(eqn)][1]]

    def taken(self, *args: Any) -> tuple[Values, Values]:
        """The body's results, and the notes."""
        notes: list[Any] = []

        def step(eqn: Any, operands: Values) -> Values:
            recorder, kinds = self.steps.get(id(eqn), (None, ()))
            results = recorder.record(operands) if recorder else applied(eqn, operands)
            notes.extend(results if kinds else ())
            return results[: len(eqn.outvars)]

        return interpreted(self.body.jaxpr, [*self.body.constants, *args], step, lambda atom: atom.val), notes

    def given(self, place: int) -> Body:
        """The body with the notes as further arguments at that place. They give values, but no tangents."""
        jaxpr: Any = self.body.jaxpr
        notes, eqns = [], []
        for eqn in jaxpr.eqns:
            recorder, kinds = self.steps.get(id(eqn), (None, ()))
            notes += (own := [*map(Var, kinds)])
            if recorder:
                eqn = eqn.replace([*eqn.invars, *own], params={"operation": _Replayed(recorder, eqn)})
            elif own:
                eqns.append(eqn.replace(outvars=[Var(*kinds)]))
                eqn = eqn.replace([*own, *eqns[-1].outvars], eqn.outvars, *primitive_of(_NOTED))
            eqns.append(eqn)
        invars = [*jaxpr.invars[:place], *notes, *jaxpr.invars[place:]]
        names = jaxpr.debug_info.with_unknown_names()
        return replace(self.body, jaxpr=jaxpr.replace(invars=invars, eqns=eqns, debug_info=names))


def _elements(kinds: Any) -> int:
    return sum(kind.size for kind in kinds)


def _work(eqn: Any) -> int:
    """Roughly, in additions."""
    loop = eqn.params.get("operation")
    if body := getattr(loop, "body", None) or getattr(loop, "trip", None):
        trips = getattr(loop, "trips", None)
        return (trips if isinstance(trips, int) else _SOME_TRIPS) * sum(map(_work, body.jaxpr.eqns))
    if inner := [*map(opened, jaxprs_in_params(eqn.params))]:
        return max(sum(map(_work, jaxpr.eqns)) for jaxpr in inner)
    return 0 if loop is PUT else _COSTS.get(name_of(eqn), 1) * _elements(atom.aval for atom in eqn.outvars)


class _Noted(Operation):
    """The first argument, with the tangent of the second. Only the innermost derivative sees the second."""

    def compute(self, *args: Any) -> Values:
        return args[:1]

    types = compute

    def jvp(self, args: Values, tangents: Values) -> tuple[Values, Values]:
        return args[:1], tangents[1:]


_NOTED = _Noted()


class _Replayed(Operation):
    """The same for a loop: from its arguments and what was recorded, to its results."""

    def __init__(self, recorder: Recorder, eqn: Any) -> None:
        self.source, self.given, self.results = recorder, len(eqn.invars), len(eqn.outvars)

    def compute(self, *args: Any) -> Values:
        return args[self.given :][: self.results]

    types = compute

    def jvp(self, args: Values, tangents: Values) -> tuple[Values, Values]:
        return self.source.replay(args[: self.given], args[self.given :], tangents[: self.given])
