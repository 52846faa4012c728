"""Runs the work on a large grid a block of columns at a time, so that its arrays stay in the cache.

The blocks are the trips of a sweep. So a gradient computes each block again, and stores little for the whole grid.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ..loops.paths import Path
from ..loops.sweep import Sweep, sweep
from ..loops.while_loop import WhileLoop
from ..operations.jaxprs import applied, opened, with_constants
from ..operations.lists import Values, chosen, pieces, replaced, spread
from ..operations.operation import Body, Operation, trace
from ..operations.values import TALLY, total_bytes
from .columns import Columns, Narrowing, equations, functions, shape_of
from .gates import Gates
from .graph import Node
from .parts import Part
from .steps import Branch, Steps, evaluated
from .votes import until_settled, with_votes


@dataclass(frozen=True)
class Blocks:
    width: int  # columns
    least: int  # in the grid
    least_bytes: int  # that the loops take
    least_gain: float  # those bytes, for each that is copied into or out of a block

    def suit(self, count: int, taken: int, copied: int = 0) -> bool:
        return count >= self.least and taken >= max(self.least_bytes, self.least_gain * copied)


PLAIN = Blocks(128, 512, 2**22, 0.5)
SORTED = Blocks(64, 256, 2**24, 16)
_WIDE = Blocks(2048, 8192, 2**26, 1)  # in which the columns of a large grid are sorted
_MOST_OF_IT = 0.7
_TALL = 2**13  # bytes in a column of one array, as with spectral intervals. Such blocks are half as wide.


def in_blocks(body: Body, voting: bool = True) -> Body:
    """The same function, with its heavy parts in blocks. Those that run past a vote have no derivative."""
    lengths = Counter[int]()
    for atom in _taken(body.jaxpr.eqns):
        lengths[max(shape_of(atom), default=0)] += total_bytes([atom.aval])
    count = max(lengths, key=lengths.__getitem__, default=0)
    if jax.sharding.get_abstract_mesh().axis_names or not any(x.suit(count, lengths[count]) for x in (PLAIN, SORTED)):
        return body
    used = body.without_dead_code()
    return _Cutter(Columns(count), used.jaxpr, voting).cut(used) or body


def _taken(eqns: Values) -> list[Any]:
    """What goes into loops."""
    loops = (eqn for eqn in equations(eqns) if eqn.primitive.name in ("while", "fortran") and functions(eqn))
    return [atom for loop in loops for atom in loop.invars]


def _weight(eqns: Values) -> int:
    return total_bytes(atom.aval for atom in _taken(eqns))


def _chosen(graph: Steps, test: Callable[[Any], bool]) -> set[Node]:
    """The steps that pass, and their results."""
    steps = (node for node in graph.nodes if node.kind == "other" and test(node.detail))
    return {x for node in steps for x in (node, *graph.results_of[node])}


def _between(nodes: list[Node], votes: set[Node], formulas: set[Node], members: set[Node]) -> set[Node]:
    """The votes, and the formulas without columns, that lead from members to members."""
    following, leading = set(votes), set[Node]()
    for node in filter(formulas.__contains__, nodes):
        # A block knows only its own part of a tally, and the largest counts.
        is_partial = node.name not in ("max", "mul", "select_n") and any(value.is_tally for value in node.inputs)
        if not is_partial and any(value in following or value in members for value in node.inputs):
            following.add(node)
    for node in reversed(nodes):
        if node in members or node in leading:
            leading.update(following.intersection(node.inputs))
    return leading


class _Cutter:
    def __init__(self, columns: Columns, jaxpr: Any, voting: bool) -> None:
        self.columns, self.voting = columns, voting
        # Then an array may have the length of the columns for another reason, and be left unset by a skipped branch.
        self.has_squares = any(columns.most_axes(eqn) > 1 for eqn in equations(jaxpr.eqns))

    def cut(self, body: Body) -> Body | None:
        if ordered := self._sorted(body):
            return self._plain(body, _WIDE) or ordered
        return self._plain(body, PLAIN)

    def _members(self, graph: Steps, node: Node) -> list[Node]:
        """A step and its results, if it can run in blocks. What has no columns must come out the same in each."""
        eqns, results = graph.equations.get(node, ()), graph.results_of[node]
        if not eqns or self._is_copied(node) or not self.columns.are_apart(eqns[-1]):
            return []
        shared = {x.detail for x in results if self.columns.count not in x.shape and not x.is_tally}
        early = [eqn for eqn in equations(eqns) if self.columns.ends_early(eqn)]
        if early and (self.has_squares or (shared and not self._are_settled(shared, eqns[-1], early))):
            return []
        return [node, *results]

    def _are_settled(self, results: set[int], eqn: Any, early: Values) -> bool:
        """Whether these results of a loop owe nothing to the steps inside it that end early."""
        if not isinstance(eqn.params.get("operation"), Sweep | WhileLoop):
            return False
        if any(isinstance(each.params.get("operation"), Sweep) for each in early):  # pruned, it would run to its end
            return False
        whole = trace(lambda *args: applied(eqn, args), *(atom.aval for atom in eqn.invars))[0]
        used, count = tuple(place in results for place in range(len(eqn.outvars))), len(whole.jaxpr.invars)
        part = whole.pruned(used, [-1] * count, (False,) * count)[0]
        return not any(map(self.columns.ends_early, equations(part.jaxpr.eqns)))

    def _is_copied(self, node: Node) -> bool:
        is_broadcast = node.name == "broadcast_in_dim" and self.columns.count not in node.inputs[0].shape
        return is_broadcast or node.kind == "constant"

    def _plain(self, body: Body, kind: Blocks) -> Body | None:
        if self.columns.count < kind.least:
            return None
        graph = Gates(body, lambda x: not self.columns.most_axes(x.test) and _weight([x.choice]) >= kind.least_bytes)
        members = {x for node in graph.nodes for x in self._members(graph, node)}
        votes, formulas = (_chosen(graph, test) for test in (self.columns.is_vote, self.columns.is_formula))
        formulas.update(filter(self._is_copied, graph.nodes))
        members = graph.close(members, votes | formulas, self._is_copied)
        members |= _between(graph.nodes, votes if self.voting else set(), formulas, members)

        def run(_: Any, part: Part) -> Any:
            count, taken = self.columns.count, [total_bytes([x.aval]) for x in _taken(graph.equations_of(part))]
            if not kind.suit(count, sum(taken), total_bytes([*part.inputs, *part.results])):
                return None
            return partial(self._sweep, part, kind.width // (1 + (max(taken) >= _TALL * count)))

        return graph.outlined([node for node in graph.nodes if node in members], self._is_copied, run)

    def _sorted(self, body: Body) -> Body | None:
        """If most of the work lies in one branch, the columns that take it are put together. Other blocks skip it."""
        graph, least = Steps(body), _MOST_OF_IT * _weight(body.jaxpr.eqns)
        branches = (node for node in graph.nodes if isinstance(node.detail, Branch))
        if not (node := next((x for x in branches if _weight([x.detail.choice]) >= least), None)):
            return None
        choice, mask = node.detail.choice, node.inputs[0]
        skipped, taken = choice.params["branches"]
        if inner := self._sorted(Body(opened(taken), taken.consts)):
            params = choice.params | {"branches": (skipped, with_constants(inner.jaxpr, inner.constants))}
            node.detail = replace(node.detail, choice=choice.replace(params=params))
            return graph.traced(graph.nodes)

        def run(_: Any, part: Part) -> Any:
            pays = SORTED.suit(self.columns.count, _weight([choice]), total_bytes([*part.inputs, *part.results]))
            return partial(self._sweep_sorted, part, part.sources.index(mask)) if pays else None

        varies = self.columns.count in mask.shape and not self._is_copied(mask)
        return graph.outlined(self._members(graph, node), self._is_copied, run) if varies else None

    def _sweep_sorted(self, part: Part, mask: int, *given: Any) -> Values:
        count, axis = self.columns.count, self.columns.axis(given[mask].shape)
        active = jnp.any(given[mask], [other for other in range(given[mask].ndim) if other != axis])
        before = jnp.cumsum(active, dtype=np.int32)
        places = jnp.where(active, before - 1, before[-1] + np.arange(count, dtype=np.int32) - before)
        order = jnp.zeros_like(places).at[places].set(np.arange(count, dtype=np.int32), unique_indices=True)

        def moved(values: Values, *ways: Any) -> Values:
            axes = (self.columns.axis(np.shape(value)) for value in values)
            return [x if axis is None else _Shuffle(axis)(x, *ways)[0] for x, axis in zip(values, axes, strict=True)]

        return moved(self._sweep(part, SORTED.width, *moved(given, order, places)), places, order)

    def _sweep(self, part: Part, width: int, *given: Any) -> Values:
        count, width = self.columns.count, _dividing(self.columns.count, width)
        whole, constants = trace(partial(evaluated, part), *given)
        whole, votes = with_votes(whole, self.columns)
        body, given = in_blocks(Narrowing(self.columns, width).body(whole), self.voting), (*constants, *given)
        blocks = range(-(-count // width))
        shapes = [np.shape(value) for value in given], [node.shape for node in part.results]
        cut, joined = (tuple(count in shape for shape in each) for each in shapes)
        shared = tuple(not flag for flag in joined)

        def divided(array: Any) -> tuple[Path, Any]:
            """Copies of the last column fill the last block."""
            axis, spare = array.shape.index(count), len(blocks) * width - count
            array = (
                jnp.pad(array, [(0, spare * (each == axis)) for each in range(array.ndim)], "edge") if spare else array
            )
            return Path(blocks, axis), lax.reshape(
                array, (*array.shape[:axis], len(blocks), width, *array.shape[axis + 1 :])
            )

        def step(_: Any, *values: Any) -> Values:
            known, so_far, slices, _ = pieces(values, len(votes), sum(shared), sum(cut))
            known, results = pieces(body(*known, *replaced(given, cut, slices)), len(votes))
            pairs = zip(so_far, chosen(results, shared), strict=True)
            so_far = [lax.max(old, new) if new.dtype == TALLY else new for old, new in pairs]
            return [*known, *so_far, *chosen(results, joined)]

        def whole_grid(node: Node, array: Any) -> Any:
            axis = node.shape.index(count)
            flat = lax.reshape(array, (*node.shape[:axis], len(blocks) * width, *node.shape[axis + 1 :]))
            return lax.slice_in_dim(flat, 0, count, axis=axis)

        start = [lax.full(node.shape, 0, node.dtype) for node in part.results]
        read, write = ([*map(divided, chosen(*each))] for each in ((given, cut), (start, joined)))
        run = partial(until_settled, len(votes)) if votes else sweep
        results = run(step, len(blocks), [*votes, *chosen(start, shared)], read, write)
        _, last, arrays = pieces(results, len(votes), sum(shared))
        return replaced(spread(shared, last), joined, [*map(whole_grid, chosen(part.results, joined), arrays)])


def _dividing(count: int, width: int) -> int:
    """A width near this one, if possible such that no array needs padding."""
    near = sorted(range(width * 3 // 4, width * 3 // 2 + 1), key=lambda each: (each % 4 > 0, abs(each - width)))
    return next((each for each in near if count % each == 0), width)


class _Shuffle(Operation):
    """An array with its columns in another order, from that order and its inverse."""

    def __init__(self, axis: int) -> None:
        self.axis = axis

    def types(self, *args: Any) -> Values:
        return [args[0].update(weak_type=False)]

    def compute(self, *args: Any) -> Values:
        array, order, _ = args
        return [jnp.take(array, order, self.axis, mode="clip")]

    def jvp(self, args: Values, tangents: Values) -> tuple[Values, Values]:
        return self(*args), self(tangents[0], *args[1:])

    def transpose(self, cotangents: Values, args: Values) -> Values:
        return [cotangents[0] if cotangents[0] is None else self(cotangents[0], args[2], args[1])[0], None, None]
