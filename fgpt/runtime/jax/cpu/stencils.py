"""Holds the gradient of a stencil together, so that it is tuned too. XLA would draw its formulas into its padding."""

from functools import partial
from typing import Any

import jax

from ..derivatives.rules import protected
from ..operations.jaxprs import opened
from ..operations.lists import Flags, Values, axes, chosen, pieces, present, spread
from ..operations.operation import Body, Function, Operation, is_real, pull_back, push_forward, trace
from ..operations.unrolling import straightened
from .tuning import before_derivatives

_LARGE = 2**14  # elements


def held_together(entry: Body) -> Body:
    """An entry with loops stays as it is, since the gradient would run them again."""
    eqns: Any = entry.jaxpr.eqns
    slices = sum(x.primitive.name == "slice" and x.outvars[0].aval.size >= _LARGE for x in eqns)
    if slices < 2 or entry.jaxpr.effects or entry.size == float("inf") or jax.sharding.get_abstract_mesh().axis_names:
        return entry
    closed = jax.make_jaxpr(partial(_call, entry))(*(x.aval for x in entry.jaxpr.invars))
    return Body(opened(closed), closed.consts)


def _call(function: Function, *args: Any) -> Values:
    body, captured = trace(function, *args)
    return _Formulas(body)(*captured, *args)


class _Formulas(Operation):
    def __init__(self, function: Body) -> None:
        self.function = function

    def compute(self, *args: Any) -> Values:
        return straightened(self.function)(*args)

    def types(self, *args: Any) -> Values:
        return [atom.aval for atom in self.function.jaxpr.outvars]

    def batch(self, args: Values, batched: Flags) -> tuple[Values, Flags]:
        results = _call(jax.vmap(self.function, axes(batched)), *args)
        return results, (True,) * len(results)

    def jvp(self, args: Values, tangents: Values) -> tuple[Values, Values]:
        linear = _Tangents(self, present(tangents))
        return self(*args), spread(linear.reals, linear(*args, *chosen(tangents, linear.moving)))


class _Tangents(Operation):
    """From the arguments and the tangents of those that are `moving`, to the tangents of the real results."""

    def __init__(self, formulas: _Formulas, moving: Flags) -> None:
        self.function, self.moving, self.results = protected(formulas.function), moving, formulas.types()
        self.reals = tuple(map(is_real, self.results))

    def types(self, *args: Any) -> Values:
        return [kind.to_tangent_aval() for kind in chosen(self.results, self.reals)]

    def compute(self, *args: Any) -> Values:
        given, tangents = pieces(args, len(self.moving))
        return chosen(push_forward(self.function, given, spread(self.moving, tangents))[1], self.reals)

    def transpose(self, cotangents: Values, args: Values) -> Values:
        given, wanted = args[: len(self.moving)], tuple(present(spread(self.reals, cotangents)))
        seeds = chosen(cotangents, present(cotangents))
        return [None] * len(given) + list(_call(lambda: pull_back(self.function, given, self.moving, wanted, seeds)))


before_derivatives(held_together)
