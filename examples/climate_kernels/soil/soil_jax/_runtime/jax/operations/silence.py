"""The derivative of a loop runs its trips again, which must not print again."""

import copy
from dataclasses import replace
from typing import Any, TypeVar

import jax
from jax.extend import core

from .jaxprs import rewritten
from .lists import Values
from .operation import Body, Operation

Loop = TypeVar("Loop", bound=Operation)


class Output(Operation):
    def silent(self, *args: Any) -> Values:
        """Its results where it does not happen: its last arguments, but for which STOP they name."""
        return args[-len(self.types(*map(jax.typeof, args))) :]


class _Nothing(Operation):
    def __init__(self, output: Output) -> None:
        self.output = output

    def compute(self, *args: Any) -> Values:
        return self.output.silent(*args)

    def types(self, *args: Any) -> Values:
        return self.output.types(*args)


def silenced(loop: Loop) -> Loop:
    if not loop.body or not loop.effects:
        return loop
    quiet = copy.copy(loop)
    vars(quiet).pop("expanded", None)
    vars(quiet).update({name: {} for name, value in vars(quiet).items() if isinstance(value, dict)})  # caches
    quiet.body = without_output(loop.body)
    quiet.effects = quiet.body.jaxpr.effects
    return quiet


def without_output(body: Body) -> Body:
    return replace(body, jaxpr=_jaxpr(body.jaxpr)) if body.jaxpr.effects else body


def _jaxpr(jaxpr: core.Jaxpr) -> core.Jaxpr:
    equations = [new for old in jaxpr.eqns if (new := _equation(old) if old.effects else old)]
    return jaxpr.replace(eqns=equations, effects=frozenset().union(*(equation.effects for equation in equations)))  # type: ignore[no-any-return, no-untyped-call]


def _equation(equation: Any) -> Any:
    if isinstance(operation := equation.params.get("operation"), Output):
        quiet = equation.replace(params={"operation": _Nothing(operation)}, effects=core.no_effects)
        return quiet if equation.outvars else None
    if operation:
        operation = silenced(operation)
        return equation.replace(params={"operation": operation}, effects=operation.effects)
    if equation.primitive.name != "cond":
        return equation
    branches = tuple(rewritten(branch, _jaxpr) for branch in equation.params["branches"])
    effects = frozenset().union(*(branch.effects for branch in branches))
    return equation.replace(params=equation.params | {"branches": branches}, effects=effects)
