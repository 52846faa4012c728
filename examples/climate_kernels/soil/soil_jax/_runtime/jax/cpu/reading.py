"""Reads a traced function into a graph."""

from functools import partial
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.interpreters import ad

from ..operations.exp_log import EXP, takes_own_exp
from ..operations.indexing import PICK, TAKE
from ..operations.jaxprs import interpreted
from ..operations.lists import Values
from .graph import ELEMENTWISE, Graph, Node, is_outer, known, needed, source
from .parts import Part

_PURE = frozenset({"dynamic_slice", "dynamic_update_slice", "pad", "transpose", "rev", "iota"})


def read(graph: Graph, closed: Any, inputs: Values) -> list[Node]:
    def literal(atom: Any) -> Node:
        kind = atom.aval
        return graph.given(atom.val, kind.shape, kind.dtype) if kind.shape else graph.constant(atom.val, kind.dtype)

    pairs = zip(closed.constvars, closed.consts, strict=True)
    constants = [graph.given(value, var.aval.shape, var.aval.dtype) for var, value in pairs]
    return interpreted(closed, [*constants, *inputs], partial(_equation, graph), literal)


def as_part(closed: Any) -> Part:
    graph = Graph()
    inputs = [graph.given(None, kind.shape, kind.dtype) for kind in closed.in_avals]
    results = read(graph, closed, inputs)
    return Part(needed(graph.nodes, results), results, inputs)


def without_picks(nodes: list[Node], results: list[Node]) -> list[Node]:
    """The graph with takes in their place. `results` is updated."""
    graph, taken = Graph(), dict[Node, Node]()
    for node in nodes:
        node.inputs = tuple(taken.get(value, value) for value in node.inputs)
        if node.kind == "pick":
            (taken[node],) = read(graph, jax.make_jaxpr(PICK.compute)(*(x.type for x in node.inputs)), node.inputs)
        else:
            graph.add(node)
    results[:] = [taken.get(node, node) for node in results]
    return needed(graph.nodes, results)


def _equation(graph: Graph, eqn: Any, inputs: list[Node]) -> list[Node]:
    name, params = eqn.primitive.name, eqn.params
    if name in ("jit", "custom_jvp_call"):
        return read(graph, params["jaxpr" if name == "jit" else "call_jaxpr"], inputs)
    if name == "fortran" and _is_inlined(graph, params["operation"], inputs):
        return read(graph, jax.make_jaxpr(params["operation"].compute)(*(x.aval for x in eqn.invars)), inputs)
    if name == "fortran" and params["operation"] is PICK:
        table, rows = inputs[0], graph.squeeze(inputs[1])
        return [graph.reshape(graph.add(Node("pick", (table, rows), rows.shape, table.dtype), ()), inputs[1].shape)]
    if name == "cond" and (platforms := params.get("branches_platforms")):
        number = next(i for i, names in enumerate(platforms) if names is None or "cpu" in names)
        return read(graph, params["branches"][number], inputs[1:])
    kinds = [atom.aval for atom in (*eqn.invars, *eqn.outvars)]
    if len(eqn.outvars) == 1 and all(map(_is_plain, kinds)) and (node := _simple(graph, eqn, inputs)):
        return [node]
    if not eqn.primitive.multiple_results:
        key = (name, *params.items()) if name in _PURE else None
        return [graph.add(Node("other", tuple(inputs), kinds[-1].shape, kinds[-1].dtype, eqn), key)]
    step = graph.add(Node("other", tuple(inputs), (), None, eqn))
    return [graph.add(Node("result", (step,), x.aval.shape, x.aval.dtype, i)) for i, x in enumerate(eqn.outvars)]


def _is_inlined(graph: Graph, operation: Any, inputs: list[Node]) -> bool:
    """The products of a contraction are better made one by one than stored."""
    contracts = operation.sums and operation.size < np.inf and is_outer(graph.squeeze(inputs[-1]))
    return bool(contracts or operation.elementwise)


def _is_plain(kind: Any) -> bool:
    return isinstance(kind.dtype, np.dtype) and kind.dtype.kind in "biufc" and 0 not in kind.shape


def _simple(graph: Graph, eqn: Any, inputs: list[Node]) -> Node | None:
    name, params, shape = eqn.primitive.name, eqn.params, eqn.outvars[0].aval.shape
    if takes_own_exp(eqn):
        return graph.elementwise(EXP, {}, inputs, shape, eqn.outvars[0].aval.dtype)
    if name == "add_any" and (total := _added_in_place(graph, *inputs) or _added_in_place(graph, *inputs[::-1])):
        return total
    if name in ELEMENTWISE and (name != "bitcast_convert_type" or shape == inputs[0].shape):
        return graph.elementwise(eqn.primitive, params, inputs, shape, eqn.outvars[0].aval.dtype)
    if name == "empty2":  # what one branch of a derivative gives in place of the other's residuals
        return graph.constant(0, eqn.outvars[0].aval.dtype)
    if name == "pvary":
        return inputs[0]
    if name == "squeeze" or (name == "reshape" and params["dimensions"] is None):
        return graph.reshape(inputs[0], shape)
    if name == "transpose" and _rises([axis for axis in params["permutation"] if inputs[0].shape[axis] != 1]):
        return graph.reshape(inputs[0], shape)
    if name == "broadcast_in_dim" and _rises(params["broadcast_dimensions"]):
        return graph.broadcast(inputs[0], shape, params["broadcast_dimensions"])
    if name == "slice" and set(params["strides"] or [1]) == {1}:
        return graph.slice(inputs[0], tuple(params["start_indices"]), shape)
    if name == "gather" and (params["dimension_numbers"], params["mode"].name) == (TAKE, "PROMISE_IN_BOUNDS"):
        return _take(graph, inputs[0], graph.reshape(inputs[1], shape)) if len(inputs[0].shape) == 1 else None
    if (
        name == "dynamic_update_slice"
        and known(inputs[0]) is not None
        and source(inputs[0])[0] is source(graph.squeeze(inputs[1]))[0]
    ):
        return inputs[0]
    if name == "dynamic_slice" and inputs[0].name == "dynamic_update_slice":
        _, block, *corner = inputs[0].inputs
        return block if (shape, inputs[1:]) == (block.shape, corner) else None
    if name == "concatenate":
        return graph.concatenate(inputs, shape, params["dimension"])
    return None


def _pieces(graph: Graph, term: Node) -> list[list[Node]]:
    """For the cotangent of slices, which is zero outside them: each block, with its corner."""
    if term.name == "dynamic_update_slice" and known(graph.squeeze(term.inputs[0])) == 0:
        return [[*term.inputs[1:]]]
    if term.name == "pad" and known(term.inputs[1]) == 0:
        margins = term.detail.params["padding_config"]
        corner = [graph.constant(low, np.dtype(np.int64)) for low, _, _ in margins]
        return [[term.inputs[0], *corner]] if all(min(low, high) >= 0 and not gap for low, high, gap in margins) else []
    return graph.sums.get(term, [])


def _added_in_place(graph: Graph, total: Node, term: Node) -> Node | None:
    def add(array: Any, block: Any, *corner: Any) -> Values:
        new = ad.add_jaxvals(lax.dynamic_slice(array, corner, block.shape, allow_negative_indices=False), block)
        return [lax.dynamic_update_slice(array, new, corner, allow_negative_indices=False)]

    if not (pieces := _pieces(graph, term)):
        return None
    earlier = _pieces(graph, total)
    for piece in pieces:
        (total,) = read(graph, jax.make_jaxpr(add)(total.type, *(x.type for x in piece)), [total, *piece])
    graph.sums[total] = earlier and earlier + pieces
    return total


def _take(graph: Graph, table: Node, offsets: Node) -> Node:
    """A few elements of a slice come straight from the array behind it."""
    view = table.inputs[0] if table.kind == "reshape" else table
    if view.name != "dynamic_slice" or prod(view.shape) <= prod(offsets.shape) or prod(view.inputs[0].shape) >= 2**31:
        return graph.take(table, offsets)
    array, *corner = view.inputs

    def moved(rest: Any, *starts: Any) -> Values:
        total: Any = np.uint32(0)
        rest, stride = jnp.clip(rest, 0, prod(view.shape) - 1).astype(np.uint32), 1
        for start, size, extent in reversed([*zip(starts, view.shape, array.shape, strict=True)]):
            total += jnp.clip(start.astype(np.int64), 0, extent - size).astype(np.uint32) * stride
            if size > 1:
                total, rest = total + lax.rem(rest, np.uint32(size)) * stride, lax.div(rest, np.uint32(size))
            stride *= extent
        return [total]

    inputs = [offsets, *corner]
    (found,) = read(graph, jax.make_jaxpr(moved)(*(x.type for x in inputs)), inputs)
    return graph.take(graph.reshape(array, (prod(array.shape),)), found)


def _rises(axes: Values) -> bool:
    return list(axes) == sorted(axes)
