"""Opens the branches that hold for the whole grid, such as what follows `if (.not. any(active)) return`.

Their steps can then join the blocks of columns around them, also if one of them mixes columns. They are still skipped.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import jax
from jax import lax

from ..operations.lists import Values
from ..operations.masks import any_active
from ..operations.operation import Body
from ..operations.values import typed_as
from .graph import Node
from .parts import Part, outlined
from .steps import Branch, Steps, any_member, evaluated


@dataclass(frozen=True)
class _Gated:
    """Steps that run if their gate is open, and otherwise give zeros."""

    part: Part

    @property
    def equations(self) -> list[Any]:
        return Steps.equations_of(self.part)

    def __call__(self, gate: Any, *given: Any) -> Any:
        kinds = [node.type for node in self.part.results]

        def zeros() -> Values:
            return [lax.full(kind.shape, 0, kind.dtype) for kind in kinds]

        return lax.cond(any_active(gate), lambda: typed_as(evaluated(self.part, *given), kinds), zeros)


class Gates(Steps):
    """The steps of a function, with those of each branch that it `opens` among them."""

    def __init__(self, body: Body, opens: Callable[[Branch], bool]) -> None:
        self._opens = opens
        self._gate: Node | None = None
        self._gates: dict[Node, Node] = {}  # the condition under which a step runs
        super().__init__(body)

    def _kept(self) -> list[Node]:
        return [*self.results, *self._gates.values()]

    def _add(self, kind: str, inputs: Any, atom: Any, detail: Any = None) -> Node:
        node = super()._add(kind, inputs, atom, detail)
        if self._gate and kind != "given":
            self._gates[node] = self._gate
        return node

    def _step(self, eqn: Any, inputs: list[Node]) -> list[Node]:
        test = any_member(eqn, inputs)
        if not test or not self._opens(Branch(test.inputs[0].detail, eqn)):
            return super()._step(eqn, inputs)
        # The skipped side runs in any case. It only hands on what it is given, in cells or whole, or makes zeros.
        (skipped, taken), outer = eqn.params["branches"], self._gate
        self._gate = None
        self._gate = self._applied(lax.bitwise_and, outer, test) if outer else test
        new = self._read(taken, inputs[1:])
        self._gate = None
        results = [self._applied(lax.select, test, *x) for x in zip(new, self._read(skipped, inputs[1:]), strict=True)]
        self._gate = outer
        return results

    def _applied(self, function: Callable[..., Any], *inputs: Node) -> Node:
        return self._read(jax.make_jaxpr(function)(*(node.type for node in inputs)), inputs)[0]

    def close(self, members: Collection[Node], free: Collection[Node], is_copied: Callable[[Node], bool]) -> set[Node]:
        """Puts the steps under their gates again, these members apart from the others, and gives the new members.

        The `free` steps run in any case, if need be on the zeros that skipped ones leave.
        """
        gates = {node: self._gates[node] for node in self.nodes if node in self._gates and node not in free}
        if not gates:
            return set(members)
        twins = {gate: Node("reshape", (gate,), (), gate.dtype) for gate in gates.values()}
        keys = {node: gate if node in members else twins[gate] for node, gate in gates.items()}
        self.nodes = outlined([*self.nodes, *twins.values()], self.results, keys, is_copied, lambda _, x: _Gated(x))
        self._index()
        return {*members, *(x for x in self.nodes if isinstance(x.detail, _Gated) and x.inputs[0] in twins)}
