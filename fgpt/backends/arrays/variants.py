"""A procedure becomes one Python function for each kind of call that needs different code."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from fgpt.backends.arrays import code as c
from fgpt.backends.arrays import values as v
from fgpt.backends.arrays.frame import Order
from fgpt.backends.arrays.values import Axes, Facts
from fgpt.ir import nodes as n
from fgpt.ir.errors import Refusal, refuse

if TYPE_CHECKING:
    from fgpt.backends.arrays.unit import Unit

_MOST = 512


@dataclass(frozen=True)
class Request:
    key: str
    lanes: Axes
    facts: tuple[tuple[n.Symbol, Facts], ...]  # of the arguments and of the state that it touches
    mask: Facts | None = None
    order: Order = Order()
    entry: bool = False  # it takes every argument


@dataclass(eq=False)
class Function:
    """Requests that come to the same text share one."""

    procedure: n.Procedure
    parameters: tuple[tuple[str, n.Symbol | None], ...] = ()
    body: c.Suite = ()
    names: frozenset[str] = frozenset()  # of its own variables
    over_points: bool = False
    traced: bool = False  # JAX: some call gives it traced values


@dataclass
class Variant:
    function: Function
    outcomes: dict[n.Symbol, Facts] = field(default_factory=dict)  # of all that it writes
    reshaped: frozenset[n.Symbol] = frozenset()
    takes_state: bool = True
    takes_mask: bool = False
    recursed: bool = False


class Variants:
    def __init__(self, unit: Unit, translate: Callable[[Request, n.Procedure], Variant]) -> None:
        self.unit, self.translate = unit, translate
        self._made: dict[Request, Variant | v.Varies | Refusal] = {}
        self._counts: Counter[str] = Counter()
        self._open: dict[Request, Variant] = {}
        self._functions: dict[object, Function] = {}

    def get(self, request: Request) -> Variant:
        procedure = self.unit.program.procedures[request.key]
        if (request.lanes or request.mask) and any(other.key == request.key for other in self._open):
            raise v.Varies("the depth of this recursion", request.mask, lanes=request.lanes)
        if request in self._open:
            self._open[request].recursed = True
            return self._open[request]
        if request not in self._made:
            self._counts[request.key] += 1
            if self._counts[request.key] > _MOST:
                message = f"{procedure.name} would need over {_MOST} versions, one for each way its arguments vary"
                raise refuse(procedure.pos, message, "Where both arms of an IF call it, call it once after the IF.")
            try:
                self._made[request] = self._make(request, procedure)
            except (v.Varies, Refusal) as error:
                self._made[request] = error
        found = self._made[request]
        if isinstance(found, Exception):
            raise found
        return found

    def _make(self, request: Request, procedure: n.Procedure) -> Variant:
        """A recursive call is first taken to leave nothing traced, and then what it was found to."""
        assumed = self._open[request] = Variant(Function(procedure))
        earlier = len(self._made)
        try:
            while True:
                variant = self.translate(request, procedure)
                joined = {s: facts.join(assumed.outcomes.get(s)) for s, facts in variant.outcomes.items()}
                if not assumed.recursed or joined == assumed.outcomes:
                    break
                assumed.outcomes, assumed.reshaped = joined, variant.reshaped
                self._made = dict(list(self._made.items())[:earlier])
        except (v.Varies, Refusal):
            if assumed.recursed:
                self._made = dict(list(self._made.items())[:earlier])
            raise
        finally:
            del self._open[request]
        made = variant.function
        if assumed.recursed:
            vars(assumed.function).update(vars(made))
            return assumed
        variant.function = self._functions.setdefault((procedure.key, made.parameters, made.body), made)
        variant.function.over_points |= made.over_points
        variant.function.traced |= made.traced
        return variant
