"""A traced function as a graph in which each value stands once, in its simplest form.

Elementwise operations have no axes of length 1, and none along which nothing varies.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np
from jax import lax

from ..operations.cells import SHORT
from ..operations.values import TALLY

Shape = tuple[int, ...]
_WORDS = """abs acos acosh add add_any and asin asinh atan atan2 atanh bitcast_convert_type cbrt ceil clamp
convert_element_type copy cos cosh div eq erf erfc exp expm1 fast_exp fast_log fast_log10 fast_pow floor ge gt
integer_pow is_finite le lgamma log log1p lt max min mul ne neg not optimization_barrier or pow rem round rsqrt
select_n shift_left shift_right_arithmetic shift_right_logical sign sin sinh sqrt square stop_gradient sub tan
tanh xor"""
ELEMENTWISE = frozenset(_WORDS.split())
CALLING = frozenset({"cond", "custom_jvp_call", "jit", "while"})
_CHEAP = frozenset({"add", "sub", "mul", "neg", "lt", "le", "gt", "ge", "and", "select_n"})
_FOLDED: dict[str, Any] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "neg": np.negative,
    "abs": np.abs,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "not": np.invert,
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}


@dataclass(eq=False, slots=True)
class Node:
    """`kind` is the name of an elementwise primitive, or one of:

    given (`detail` is the value), constant (a scalar), reshape, broadcast (the axes of the input in the result),
    slice (the corner), concatenate (the axis), take (from a table, at offsets), load (a function that gives it),
    pick (as `PICK`), other (an equation), call (a function of its inputs), result (which one of those of the last two).
    """

    kind: str
    inputs: tuple[Node, ...]
    shape: Shape
    dtype: Any
    detail: Any = field(default=None, repr=False)
    elementwise: bool = False  # then `detail` is the primitive and its parameters
    overwrites: Sequence[int] = ()  # the inputs that it updates in place

    @property
    def name(self) -> str:
        return self.detail.primitive.name if self.kind == "other" else self.kind

    @property
    def type(self) -> Any:
        return jax.core.ShapedArray(self.shape, self.dtype)

    @property
    def is_pointwise(self) -> bool:
        return self.elementwise or self.kind == "take"

    @property
    def is_tally(self) -> bool:
        return self.dtype is not None and self.dtype == TALLY

    @property
    def has_effects(self) -> bool:
        return self.kind == "other" and bool(self.detail.effects)


def _squeezed(shape: Shape) -> Shape:
    return tuple(extent for extent in shape if extent != 1)


def _long(shape: Shape) -> list[int]:
    return [axis for axis, extent in enumerate(shape) if extent != 1]


def axes_kept(node: Node) -> list[int | None] | None:
    """For a reshape that only adds and drops axes of length 1: where each axis of its input stands, if anywhere."""
    whole = node.inputs[0].shape
    if _squeezed(node.shape) != _squeezed(whole):
        return None
    return [*map(dict(zip(_long(whole), _long(node.shape), strict=True)).get, range(len(whole)))]


def is_view(node: Node) -> bool:
    """Whether it can be read straight from the array behind it."""
    if node.kind == "reshape":
        return axes_kept(node) is not None
    return node.kind in ("constant", "broadcast", "slice") or node.name == "dynamic_slice"


def source(node: Node) -> tuple[Node, Shape]:
    """What `node` is a broadcast of, and where its axes stand."""
    return (node.inputs[0], node.detail) if node.kind == "broadcast" else (node, tuple(range(len(node.shape))))


def known(node: Node) -> Any:
    """The one value of all its elements, or None."""
    node = source(node)[0]
    return node.detail if node.kind == "constant" else None


class Graph:
    def __init__(self) -> None:
        self.nodes: list[Node] = []  # each comes after its inputs
        self.sums: dict[Node, list[list[Node]]] = {}  # for `reading`: the terms of those that are mostly zero
        self._found: dict[Any, Node] = {}

    def add(self, node: Node, key: Any = None) -> Node:
        """Nodes that are alike, and have the same `key` for their detail, are one."""
        if key is not None:
            found = self._found.setdefault((node.kind, node.inputs, node.shape, node.dtype, key), node)
            if found is not node:
                return found
        self.nodes.append(node)
        return node

    def given(self, value: Any, shape: Shape, dtype: Any) -> Node:
        return self.add(Node("given", (), shape, dtype, value))

    def load(self, function: Any, shape: Shape, dtype: Any) -> Node:
        """A value that is read afresh in each branch that uses it."""
        inner = Node("load", (), _squeezed(shape), dtype, lambda: lax.reshape(function(), _squeezed(shape)))
        return self.reshape(self.add(inner), shape)

    def take(self, table: Node, offsets: Node) -> Node:
        inner, axes = source(self.squeeze(offsets))
        found = self.add(Node("take", (table, inner), inner.shape, table.dtype), ())
        return self.reshape(self.broadcast(found, _squeezed(offsets.shape), axes), offsets.shape)

    def constant(self, value: Any, dtype: Any) -> Node:
        value = np.asarray(value, dtype)
        return self.add(Node("constant", (), (), dtype, value), value.tobytes())

    def reshape(self, node: Node, shape: Shape) -> Node:
        if node.kind == "reshape":
            node = node.inputs[0]
        if node.shape == shape:
            return node
        if node.kind == "broadcast" and not node.inputs[0].shape and 1 not in shape:
            return self.broadcast(node.inputs[0], shape, ())
        return self.add(Node("reshape", (node,), shape, node.dtype), ())

    def squeeze(self, node: Node) -> Node:
        return self.reshape(node, _squeezed(node.shape))

    def broadcast(self, node: Node, shape: Shape, axes: Sequence[int]) -> Node:
        """`axes` rise."""
        long = _long(shape)
        places = [long.index(axes[axis]) for axis in _long(node.shape)]
        node, inner = source(self.squeeze(node))
        if len(inner) < len(long):
            kept = tuple(places[axis] for axis in inner)
            node = self.add(Node("broadcast", (node,), _squeezed(shape), node.dtype, kept), kept)
        return self.reshape(node, shape)

    def slice(self, node: Node, corner: Shape, shape: Shape) -> Node:
        return self.reshape(self._cut(node, corner, shape), shape)

    def _cut(self, node: Node, corner: Shape, shape: Shape) -> Node:
        if shape == node.shape:
            return node
        if node.kind == "slice":
            return self._cut(node.inputs[0], tuple(np.add(node.detail, corner).tolist()), shape)
        if node.kind == "broadcast":
            inner = self.slice(node.inputs[0], *(tuple(each[a] for a in node.detail) for each in (corner, shape)))
            return self.broadcast(inner, shape, node.detail)
        if node.kind == "reshape" and (axes := axes_kept(node)) is not None:
            start = tuple(0 if axis is None else corner[axis] for axis in axes)
            size = tuple(1 if axis is None else shape[axis] for axis in axes)
            return self._cut(node.inputs[0], start, size)
        if node.kind == "concatenate":
            axis, within = node.detail, list(corner)
            for part in node.inputs:
                if 0 <= within[axis] <= part.shape[axis] - shape[axis]:
                    return self._cut(part, tuple(within), shape)
                within[axis] -= part.shape[axis]
        is_species = node.elementwise and shape[0] == 1 and node.shape[0] <= SHORT
        if (is_species or is_outer(node)) and _is_brief(node):
            parts = [self.slice(value, corner, shape) for value in node.inputs]
            return self.like(node, parts, shape)
        return self.add(Node("slice", (node,), shape, node.dtype, corner), corner)

    def concatenate(self, parts: Sequence[Node], shape: Shape, axis: int) -> Node:
        if len(parts) == 1:
            return parts[0]
        return self.add(Node("concatenate", tuple(parts), shape, parts[0].dtype, axis), axis)

    def elementwise(
        self, primitive: Any, params: dict[str, Any], inputs: Sequence[Node], shape: Shape, dtype: Any
    ) -> Node:
        full = [self.squeeze(self.broadcast(node, shape, range(len(node.shape)))) for node in inputs]
        size, sources = _squeezed(shape), [source(node) for node in full]
        varying = sorted({axis for _, axes in sources for axis in axes})
        if primitive.name == "optimization_barrier":  # it is there to hide a broadcast
            varying = list(range(len(size)))
        small = tuple(size[axis] for axis in varying)
        parts = [self.broadcast(node, small, [varying.index(axis) for axis in axes]) for node, axes in sources]
        return self.reshape(self.broadcast(self._applied(primitive, params, parts, dtype), size, varying), shape)

    def like(self, node: Node, inputs: Sequence[Node], shape: Shape) -> Node:
        """The same elementwise operation on other inputs."""
        primitive, params = node.detail
        return self.elementwise(primitive, params, inputs, shape, node.dtype)

    def _applied(self, primitive: Any, params: dict[str, Any], inputs: Sequence[Node], dtype: Any) -> Node:
        name, values = primitive.name, [known(node) for node in inputs]
        if name in _FOLDED and all(value is not None for value in values) and inputs[0].dtype.kind != "c":
            with np.errstate(all="ignore"):
                return self.broadcast(self.constant(_FOLDED[name](*values), dtype), inputs[0].shape, ())
        if name == "select_n" and inputs[0].dtype == bool:
            mask, other, chosen = inputs
            if test := _choice(mask):
                chosen = self._chosen(test, chosen)
                if mask is not test:
                    mask = self.like(mask, [test, self._chosen(test, mask.inputs[1])], mask.shape)
            values[0] = known(mask)
            inputs = [mask, _where(mask, False, other), _where(mask, True, chosen)]
        if (same := _unchanged(name, inputs, values, dtype)) is not None:
            return same
        node = Node(name, tuple(inputs), inputs[0].shape, dtype, (primitive, params), elementwise=True)
        return self.add(node, tuple(item for item in params.items() if item[0] != "weak_type"))

    def _chosen(self, test: Node, node: Node, depth: int = 2) -> Node:
        """`node`, for use only where an integer has the value that `test` asks for."""
        if _is_test(node) and node.inputs[0] is test.inputs[0]:
            return self.broadcast(
                self.constant(known(node.inputs[1]) == known(test.inputs[1]), np.dtype(bool)), node.shape, ()
            )
        if node.kind not in _CHEAP:
            return node
        is_choice = node.kind == "select_n" and _choice(node.inputs[0])
        if is_choice and (truth := known(self._chosen(test, node.inputs[0], depth))) is not None:
            return self._chosen(test, node.inputs[1 + int(truth)], depth)
        if not depth:
            return node
        inputs = tuple(self._chosen(test, value, depth - 1) for value in node.inputs)
        return node if inputs == node.inputs else self.like(node, inputs, node.shape)


def _is_brief(node: Node, depth: int = 2) -> bool:
    """Whether it costs no more to compute again than to store."""
    if not node.elementwise:
        return True
    return depth > 0 and node.kind in _CHEAP and all(_is_brief(value, depth - 1) for value in node.inputs)


def is_outer(node: Node, depth: int = 2) -> bool:
    """Whether a brief formula is larger than all its operands, as the terms of a contraction are."""
    return node.elementwise and depth > 0 and all(x.kind == "broadcast" or is_outer(x, depth - 1) for x in node.inputs)


def _is_test(node: Node) -> bool:
    return node.kind == "eq" and node.inputs[0].dtype.kind == "i" and known(node.inputs[1]) is not None


def _choice(mask: Node) -> Node | None:
    """The test of an integer that a mask starts with. A subscript that differs from point to point leaves these."""
    first = mask.inputs[0] if mask.kind == "and" else mask
    return first if first.shape and _is_test(first) else None


def _unchanged(name: str, inputs: Sequence[Node], values: Sequence[Any], dtype: Any) -> Node | None:
    """The operand that an operation gives back, whatever its value."""
    first, last = inputs[0], inputs[-1]
    if name in ("stop_gradient", "copy") or (name == "convert_element_type" and first.dtype == dtype):
        return first
    if name == "select_n" and len(inputs) == 3 and first.dtype == bool:
        return last if inputs[1] is last else None if values[0] is None else inputs[1 + int(values[0])]
    if name == "not" and first.kind == "not":
        return first.inputs[0]
    if name in ("and", "or", "max", "min") and first is last:
        return first
    if (name == "add_any" or (name == "max" and dtype == TALLY)) and 0 in values:
        return last if values[0] == 0 else first
    if name in ("and", "or") and dtype.kind == "b":
        for value, own, other in ((values[0], first, last), (values[1], last, first)):
            if value is not None:
                return other if bool(value) == (name == "and") else own
    if name in ("add", "sub", "mul") and dtype.kind != "c" and first.dtype == dtype:
        if _is_neutral(name, values[1]):
            return first
        return last if name != "sub" and _is_neutral(name, values[0]) else None
    return None


def _is_neutral(name: str, value: Any) -> bool:
    """Adding 0.0 turns -0.0 into 0.0, and so does subtracting -0.0."""
    if value is None or value != int(name == "mul"):
        return False
    return name == "mul" or value.dtype.kind != "f" or bool(np.signbit(value)) == (name == "add")


def implied(mask: Node, truth: bool, other: Node, depth: int = 6) -> bool | None:
    """What `other` is wherever `mask` has this `truth`, if that is plain to see."""
    if mask is other:
        return truth
    if not depth:
        return None
    if other.kind == "not":
        return None if (found := implied(mask, truth, other.inputs[0], depth - 1)) is None else not found
    if mask.kind == "not":
        return implied(mask.inputs[0], not truth, other, depth - 1)
    if mask.kind == ("and" if truth else "or"):
        for part in mask.inputs:
            if (found := implied(part, truth, other, depth - 1)) is not None:
                return found
    return None


def _where(mask: Node, truth: bool, node: Node) -> Node:
    """`node`, for use only where `mask` has this `truth`."""
    while node.kind == "select_n" and node.inputs[0].dtype == bool:
        if (found := implied(mask, truth, node.inputs[0])) is None:
            break
        node = node.inputs[1 + found]
    return node


def needed(nodes: Sequence[Node], results: Sequence[Node]) -> list[Node]:
    """Those that the results, or the effects, depend on."""
    wanted = set(results)
    for node in reversed(nodes):
        if node in wanted or node.has_effects:
            wanted.update((node, *node.inputs))
    return [node for node in nodes if node in wanted]


def users_of(nodes: Sequence[Node]) -> dict[Node, list[Node]]:
    users: dict[Node, list[Node]] = {node: [] for node in nodes}
    for node in nodes:
        for value in dict.fromkeys(node.inputs):
            users[value].append(node)
    return users
