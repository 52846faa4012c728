"""Holds an entry together as one operation, so that it can be rewritten whole as it is compiled."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jax

from ..derivatives.rules import protected
from ..operations import hooks
from ..operations.jaxprs import traces
from ..operations.lists import Flags, Values
from ..operations.operation import Body, Operation, TwoForms, as_body
from ..operations.rounding import as_written


@traces
def call_whole(function: Callable[[], Any]) -> Any:
    """`function()`, for one that returns a pytree of arrays."""
    closed, shapes = jax.make_jaxpr(function, return_shape=True)()
    body, captured = as_body(closed)
    return jax.tree.unflatten(jax.tree.structure(shapes), _Whole(body)(*captured))


class _Whole(TwoForms):
    """A whole entry, held together until it is compiled."""

    def __init__(self, body: Body) -> None:
        results = [atom.aval for atom in body.jaxpr.outvars]
        super().__init__(hooks.straightened(body), self._for_derivatives, results, body.jaxpr.effects)
        self.whole = body

    def _for_derivatives(self, *args: Any) -> Values:
        """A derivative takes the entry apart, so its formulas get their marks now."""
        body = self.whole
        for step in hooks.BEFORE_DERIVATIVES:
            body = step(body)
        body = protected(body)
        return replace(body, jaxpr=as_written(body.jaxpr))(*args)

    def prune(self, used: Flags) -> tuple[Operation, Flags, Flags]:
        count = len(self.whole.jaxpr.invars)
        body, inputs, outputs = self.whole.pruned(used, [-1] * count, (False,) * count)
        return _Whole(body), inputs, outputs
