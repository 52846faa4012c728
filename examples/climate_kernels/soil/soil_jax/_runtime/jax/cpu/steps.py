"""A function as a graph of its equations as they are, which can still be differentiated."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import numpy as np
from jax import lax

from ..operations.jaxprs import interpreted, opened, with_constants
from ..operations.lists import Values
from ..operations.masks import AnyMember
from ..operations.operation import Body
from .evaluation import evaluate
from .graph import Node, needed
from .parts import Part, outlined


@dataclass(frozen=True)
class Branch:
    """The equations of a branch that is skipped if no point is active. They take its mask, and stay together."""

    test: Any
    choice: Any

    @property
    def equations(self) -> list[Any]:
        return [self.test, self.choice]

    def __call__(self, mask: Any, *values: Any) -> Any:
        index = lax.convert_element_type(self.test.params["operation"](mask)[0], np.int32)
        return self.choice.primitive.bind(index, *values, **self.choice.params)


def _equations(node: Node) -> list[Any]:
    return [node.detail] if node.kind == "other" else getattr(node.detail, "equations", [])


def any_member(eqn: Any, inputs: list[Node]) -> Node | None:
    """For a branch that is skipped if no point is active: whether any is. Tracing it again has clamped its index."""
    if eqn.primitive.name != "cond" or eqn.effects:
        return None
    index = inputs[0]
    while index.name in ("clamp", "convert_element_type"):
        index = index.inputs[index.name == "clamp"]
    test = index.inputs[0] if index.kind == "result" else index
    return index if test.kind == "other" and isinstance(test.detail.params.get("operation"), AnyMember) else None


class Steps:
    def __init__(self, body: Body) -> None:
        self.nodes: list[Node] = []
        self.inputs = [self._add("given", (), var) for var in body.jaxpr.invars]
        self.results = self._read(with_constants(body.jaxpr, body.constants), self.inputs)
        self.nodes = needed(self.nodes, self._kept())
        self._index()

    def _kept(self) -> list[Node]:
        return self.results

    def _index(self) -> None:
        self.equations = {node: _equations(node) for node in self.nodes}
        self.results_of: dict[Node, list[Node]] = defaultdict(list)
        for node in self.nodes:
            if node.kind == "result":
                self.results_of[node.inputs[0]].append(node)

    def _read(self, closed: Any, inputs: Sequence[Node]) -> list[Node]:
        constants = map(partial(self._add, "given", ()), opened(closed).constvars, closed.consts)
        return interpreted(opened(closed), [*constants, *inputs], self._step, self._literal)

    def _add(self, kind: str, inputs: Iterable[Node], atom: Any, detail: Any = None) -> Node:
        shape, dtype = ((), None) if atom is None else (atom.aval.shape, atom.aval.dtype)
        self.nodes.append(Node(kind, tuple(inputs), shape, dtype, detail))
        return self.nodes[-1]

    def _literal(self, atom: Any) -> Node:
        return self._add("given" if atom.aval.shape else "constant", (), atom, atom.val)

    def _step(self, eqn: Any, inputs: list[Node]) -> list[Node]:
        if not eqn.primitive.multiple_results:
            return [self._add("other", inputs, eqn.outvars[0], eqn)]
        if answer := any_member(eqn, inputs):
            (test,) = answer.inputs
            step = self._add("call", [*test.inputs, *inputs[1:]], None, Branch(test.detail, eqn))
        else:
            step = self._add("other", inputs, None, eqn)
        return [self._add("result", [step], var, number) for number, var in enumerate(eqn.outvars)]

    @staticmethod
    def equations_of(part: Part) -> list[Any]:
        return [eqn for node in part.nodes for eqn in _equations(node)]

    def outlined(self, members: list[Node], is_copied: Callable[[Node], bool], run: Any) -> Body | None:
        """The function with groups of the members replaced, as `parts.outlined` does. None if `run` leaves all."""
        nodes = outlined(self.nodes, self.results, dict.fromkeys(members, ()), is_copied, run)
        return None if all(node in self.equations for node in nodes) else self.traced(nodes)

    def traced(self, nodes: list[Node]) -> Body:
        whole = Part(nodes, self.results, self.inputs)
        closed = jax.make_jaxpr(partial(evaluated, whole))(*(node.type for node in self.inputs))
        return Body(opened(closed), closed.consts)


def evaluated(part: Part, *given: Any) -> Values:
    values = part.values(given)
    for node in part.nodes:
        if node not in values:
            values[node] = evaluate(node, [values[value] for value in node.inputs])
    return [values[node] for node in part.results]
