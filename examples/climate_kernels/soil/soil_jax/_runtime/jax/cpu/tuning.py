"""Rewrites an entry as it is compiled for a CPU, after any derivative or vmap has been taken."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax

from ..operations import hooks
from ..operations.jaxprs import opened, with_constants
from ..operations.lists import Values
from ..operations.operation import Body, Operation, lower_on
from ..operations.values import typed_as
from .fusion import written
from .graph import Node
from .kernel import has_kernels
from .packing import packed
from .reading import as_part, without_picks
from .skipping import versioned
from .strips import in_strips
from .transposes import turned
from .widths import CALL, is_narrow, sizes_in

# Only a package that has loops has `loops.py`, which adds its steps here.
ENTRY_STEPS: list[Callable[[Body], Body]] = []
FIRST_STEPS: list[Callable[[Body], Body]] = []
TRIALS: list[Callable[[Tuner, Operation, Any, Values], Values | None]] = []
LOOP_STEPS: list[Callable[[Tuner, list[Node], list[Node]], list[Node]]] = []
LAST_STEPS: list[Callable[[list[Node], list[Node]], list[Node]]] = []


@dataclass(frozen=True)
class Tuner:
    kernels: bool  # each array lies on one device, so the result will be packed into kernels
    narrow: bool = False  # this is inside a loop on a strip of points or less

    @property
    def wide(self) -> bool:
        return self.kernels and not self.narrow

    def operation(self, operation: Operation, *args: Any, steps: Sequence[Callable[[Body], Body]] = ()) -> Values:
        if operation.order:
            return [turned(operation.order, args[0], self.wide)]
        closed = jax.make_jaxpr(lambda: list(operation.compute_in_place(*args)))()
        for step in steps:
            body = step(Body(opened(closed), closed.consts))
            closed = with_constants(body.jaxpr, body.constants)
        for trial in TRIALS if self.wide and operation.body else ():
            if (results := trial(self, operation, closed, args)) is not None:
                return results
        return self.function(closed)

    def function(self, closed: Any, *args: Any) -> Values:
        body = Body(opened(closed), closed.consts)
        for first in FIRST_STEPS if self.wide else ():
            body = first(body)
        part = as_part(with_constants(body.jaxpr, body.constants))
        for node, value in part.values(args).items():
            node.detail = value
        nodes, results = part.nodes, part.results
        for step in LOOP_STEPS:
            nodes = step(self, nodes, results)
        nodes = without_picks(nodes, results)
        for node in nodes:
            if node.kind == "other":
                self._enter(node)
        if self.wide:
            nodes = in_strips(nodes, results)
        elif self.narrow:
            nodes = versioned(nodes, results)
        for last in LAST_STEPS:
            nodes = last(nodes, results)
        return typed_as(written(nodes, results, {}), closed.out_avals)

    def _enter(self, node: Node) -> None:
        def again(closed: Any) -> Any:
            tuner = self._within(closed) if node.name == "while" else self
            return jax.make_jaxpr(partial(tuner.function, closed))(*closed.in_avals)

        eqn = node.detail
        if node.name == "dynamic_update_slice":
            node.overwrites = [0]
        elif node.name == "fortran":
            node.overwrites = eqn.params["operation"].overwrites
        if node.name == "while":
            node.detail = eqn.replace(params=eqn.params | {"body_jaxpr": again(eqn.params["body_jaxpr"])})
        elif node.name == "cond":
            node.detail = eqn.replace(params=eqn.params | {"branches": tuple(map(again, eqn.params["branches"]))})
        elif node.name == "fortran" and not eqn.effects:
            node.kind, node.detail = "call", partial(self._call, eqn)

    def _within(self, body: Any) -> Tuner:
        sizes = [*sizes_in(body)] if self.wide and not body.effects else [CALL]
        return Tuner(True, narrow=True) if CALL not in sizes and is_narrow(sizes) else self

    def _call(self, eqn: Any, *args: Any) -> Values:
        return self.operation(eqn.params["operation"], *typed_as(args, (atom.aval for atom in eqn.invars)))


def before_derivatives(step: Callable[[Body], Body]) -> None:
    """A derivative is taken before anything is known of its device, so this goes by the default one."""
    hooks.BEFORE_DERIVATIVES.append(lambda entry: step(entry) if jax.default_backend() == "cpu" else entry)


lower_on(
    ["cpu"],
    lambda alone, *args: Tuner(alone and has_kernels()).operation(*args, steps=ENTRY_STEPS),
    lambda alone, jaxpr: packed(jaxpr) if alone and has_kernels() else jaxpr,
)
