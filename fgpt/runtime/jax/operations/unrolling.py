"""Rewrites a traced function as it is compiled: short loops are unrolled, and small arrays are taken apart.

Derivatives are taken before this, so they start from the compact form.
"""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any

import jax
import numpy as np
from jax import lax
from jax.extend import core

from . import cells, hooks
from .cells import Cells, Shape, whole
from .jaxprs import applied, interpreted, opened
from .lists import Flags, Values, chosen, replaced
from .operation import Body, trace

_OLDEST = 24  # a long formula on whole arrays is better compiled once than for each cell
_SPARE = 50000  # operations that one function may grow by

_WORDS = """abs add add_any and clamp convert_element_type copy div eq exp ge gt integer_pow is_finite le lt max min mul
ne neg not optimization_barrier or select_n sign sqrt square stop_gradient sub xor"""
_ELEMENTWISE = frozenset(_WORDS.split())
_REDUCTIONS = {
    "reduce_sum": lax.add,
    "reduce_max": lax.max,
    "reduce_min": lax.min,
    "reduce_and": lax.bitwise_and,
    "reduce_or": lax.bitwise_or,
}
# Enough to follow the counter of an unrolled loop into its subscripts.
_ON_COUNTERS: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg", "lt", "le", "gt", "ge", "eq", "ne")},
    "and": operator.and_,
    "or": operator.or_,
    "max": max,
    "min": min,
    "clamp": lambda low, value, high: min(max(value, low), high),
    "select_n": lambda which, *cases: cases[which],
    "convert_element_type": lambda value: value,
}


def straightened(body: Body) -> Callable[..., Values]:
    """A function with the values of `body`, which cannot be differentiated."""
    if body.straight or not _gains(body.jaxpr):
        return body

    def run(*args: Any) -> Values:
        flat, captured = trace(lambda: [whole(x) for x in _run(body, args)])
        return flat.without_dead_code()(*captured)

    return run


def _gains(jaxpr: core.Jaxpr) -> bool:
    return any(
        (eqn.primitive.name == "dynamic_update_slice" and cells.grid_for(*map(_shape, eqn.invars[1::-1])))
        or (eqn.primitive.name == "fortran" and eqn.params["operation"].unrolled)
        or any(map(_gains, _inner(eqn)))
        for eqn in jaxpr.eqns
    )


def _updates(jaxpr: core.Jaxpr) -> Iterator[tuple[Shape, Shape]]:
    """The shapes of the arrays that it updates in part, each with the grid that this takes."""
    for eqn in jaxpr.eqns:
        if eqn.primitive.name == "dynamic_update_slice":
            shape, size = map(_shape, eqn.invars[:2])
            yield from [(shape, cuts)] if (cuts := cells.grid_for(size, shape)) else []
        elif eqn.primitive.name == "fortran" and (unrolled := eqn.params["operation"].unrolled):
            yield from _updates(opened(jax.make_jaxpr(unrolled)(*(atom.aval for atom in eqn.invars))))
        else:
            yield from chain.from_iterable(map(_updates, _inner(eqn)))


def _inner(eqn: Any) -> list[core.Jaxpr]:
    if eqn.primitive.name == "fortran":
        return [body.jaxpr] if (body := eqn.params["operation"].body) else []
    return [*eqn.params["branches"]] if _is_branch(eqn) else []


def _is_branch(eqn: Any) -> bool:
    return eqn.primitive.name == "cond" and not eqn.params.get("branches_platforms")


def _shape(variable: Any) -> Shape:
    return tuple(variable.aval.shape)


def _is_counter(value: Any) -> bool:
    return not isinstance(value, jax.Array | Cells) and not np.ndim(value) and np.asarray(value).dtype.kind in "bi"


def _is_zero(value: Any) -> bool:
    return not isinstance(value, jax.Array | Cells) and bool(value == 0)


class _Interpreter:
    def __init__(self) -> None:
        self.spare = _SPARE
        self.uniform: dict[int, Any] = {}  # arrays of one value, by identity
        self.sparse: dict[int, Any] = {}  # those that are zero but for a block: each with its block and corner

    def run(self, jaxpr: core.Jaxpr, constants: Values, args: Values) -> Values:
        return interpreted(jaxpr, [*constants, *args], self._step, lambda atom: atom.val)

    def _step(self, eqn: Any, values: Values) -> Values:
        results = self._inlined(eqn, values)
        if results is None:
            results = self._branch(eqn, *values) if _is_branch(eqn) else self._loop(eqn, values)
        if results is None:
            result = self._simplified(eqn, values) if len(eqn.outvars) == 1 else None
            results = applied(eqn, [*map(whole, values)]) if result is None else [result]
        if eqn.primitive.name == "broadcast_in_dim" and not np.ndim(values[0]):
            self.uniform[id(results[0])] = results[0], values[0]
        elif piece := self._piece(eqn, *values):
            self.sparse[id(results[0])] = results[0], *piece
        return results

    def _piece(self, eqn: Any, *values: Any) -> tuple[Any, list[int]] | None:
        """For the cotangent of a slice: the block that it has among zeros, and where."""
        if eqn.primitive.name == "pad" and _is_zero(values[1]):
            margins = eqn.params["padding_config"]
            is_plain = all(min(low, high) >= 0 and not gap for low, high, gap in margins)
            return (values[0], [low for low, _, _ in margins]) if is_plain else None
        if eqn.primitive.name == "dynamic_update_slice" and _is_zero(self.uniform.get(id(values[0]), [None])[-1]):
            corner = _corner(values[2:], values[1].shape, values[0].shape)
            return None if corner is None else (values[1], corner)
        return None

    def _call(self, closed: Any, args: Values) -> Values:
        return self.run(opened(closed), closed.consts, args)

    def _loop(self, eqn: Any, values: Values) -> Values | None:
        """Arrays stay apart if joining them is work, and come apart if that is none and the body would gain."""
        if eqn.primitive.name != "fortran" or not (body := eqn.params["operation"].body):
            return None
        candidates = [self._stays_apart(x) or (id(x) in self.uniform and cells.divides(x.shape)) for x in values]
        updates = set(_updates(body.jaxpr)) if any(candidates) and self.spare > 0 else set()

        def grid(value: Any) -> Shape | None:
            """The body sees all of an array, or its slices along a long axis."""
            shape, wanted = value.shape, [cuts for each, cuts in updates if each == value.shape]
            for axis in (axis for axis, extent in enumerate(shape) if extent > cells.SHORT):
                rest = shape[:axis] + shape[axis + 1 :]
                wanted += [(*cuts[:axis], 1, *cuts[axis:]) for each, cuts in updates if each == rest]
            return cells.finest(cells.grid(value), *wanted)

        grids = [grid(value) if flag else None for value, flag in zip(values, candidates, strict=True)]
        return eqn.params["operation"].divided(values, grids, _run) if any(grids) and self.spare > 0 else None

    def _branch(self, eqn: Any, which: Any, *values: Any) -> Values:
        """Only the cells that the branches disagree on pass through the choice."""
        branches = eqn.params["branches"]
        if _is_counter(which):
            return self._call(branches[int(which)], values)
        traced = [self._traced(branch, values) for branch in branches]
        grids = [cells.finest(*filter(None, each)) for each in zip(*(each[1] for each in traced), strict=True)]
        shapes = list(map(_shape, eqn.outvars))

        def flat(call: Callable[[], Values]) -> Values:
            return [x for value, cuts in zip(call(), grids, strict=True) for x in cells.listed(value, cuts)]

        bodies = [trace(partial(flat, call)) for call, _ in traced]
        outside = [_from_outside(*each) for each in bodies]
        differs = tuple(
            first is None or any(x is not first for x in rest) for first, *rest in zip(*outside, strict=True)
        )
        found = lax.switch(which, [partial(_some_results, differs, *each) for each in bodies])
        return _gathered(replaced(outside[0], differs, found), shapes, grids)

    def _traced(self, branch: Any, values: Values) -> tuple[Callable[[], Values], list[Shape | None]]:
        """A branch as a function that gives arrays and cells, and the grids of those that are cells."""
        grids: list[Shape | None] = []

        def flat() -> Values:
            results = self._call(branch, [*map(cells.lent, values)])
            grids.extend(cells.grid(x) if self._stays_apart(x) else None for x in results)
            return [x for value, cuts in zip(results, grids, strict=True) for x in cells.listed(value, cuts)]

        body, captured = trace(flat)
        return lambda: _gathered(body(*captured), [x.shape for x in branch.out_avals], grids), grids

    def _stays_apart(self, value: Any) -> bool:
        return isinstance(value, Cells) and (value.is_scattered or id(value.base) in self.uniform)

    def _inlined(self, eqn: Any, values: Values) -> Values | None:
        name = eqn.primitive.name
        if name == "fortran" and (unrolled := eqn.params["operation"].unrolled) and self.spare > 0:
            closed = jax.make_jaxpr(unrolled)(*(atom.aval for atom in eqn.invars))
            self.spare -= len(closed.eqns)
        elif name == "fortran" and eqn.params["operation"].elementwise:
            closed = jax.make_jaxpr(eqn.params["operation"].compute)(*(atom.aval for atom in eqn.invars))
        elif name in ("jit", "custom_jvp_call"):
            closed = eqn.params["jaxpr" if name == "jit" else "call_jaxpr"]
        else:
            return None
        return self._call(closed, values)

    def _is_apart(self, value: Any) -> bool:
        return isinstance(value, Cells) and value.age < _OLDEST and self.spare > 0

    def _simplified(self, eqn: Any, values: Values) -> Any:
        name, result = eqn.primitive.name, eqn.outvars[0].aval
        if name in _ON_COUNTERS and result.dtype.kind in "bi" and all(map(_is_counter, values)):
            return np.asarray(_ON_COUNTERS[name](*map(int, values))).astype(result.dtype)
        for total, term in (values, values[::-1]) if name == "add_any" else ():
            if id(term) in self.sparse and (found := cells.added(total, *self.sparse[id(term)][1:])):
                return found
        if name in _ELEMENTWISE:
            if not any(map(self._is_apart, values)) or not (cuts := cells.finest(*map(cells.grid, values))):
                return None
            self.spare -= math.prod(cuts)
            function = partial(eqn.primitive.bind, **eqn.params)
            single = (lambda *parts: function(*parts)[0]) if eqn.primitive.multiple_results else function
            return cells.elementwise(single, values, result.shape, cuts)
        if name == "dynamic_update_slice":
            array, block, *starts = values
            corner = _corner(starts, block.shape, array.shape)
            return None if corner is None else cells.updated(array, block, corner)
        if name == "concatenate":
            return cells.stacked(values, result.shape, eqn.params["dimension"])
        if name == "stack" and len(values) <= cells.SHORT:
            axis = eqn.params["axis"]
            return cells.stacked([lax.expand_dims(whole(part), [axis]) for part in values], result.shape, axis)
        return _rearranged(eqn, *values) if values and isinstance(values[0], Cells) else None


def _run(body: Body, args: Values) -> Values:
    return _Interpreter().run(body.jaxpr, body.constants, args)


def _gathered(arrays: Values, shapes: Sequence[Shape], grids: Sequence[Shape | None]) -> Values:
    rest, pairs = iter(arrays), zip(shapes, grids, strict=True)
    return [cells.from_list([*islice(rest, math.prod(cuts or ()))], shape, cuts) for shape, cuts in pairs]


def _from_outside(body: Body, captured: Values) -> Values:
    """For each result, the captured value that it is, or None."""
    given = dict(zip(body.jaxpr.invars, captured, strict=True))
    return [None if isinstance(atom, core.Literal) else given.get(atom) for atom in body.jaxpr.outvars]


def _some_results(flags: Flags, body: Body, captured: Values) -> Values:
    return chosen(body(*captured), flags)


def _rearranged(eqn: Any, array: Cells, *rest: Any) -> Any:
    name, params = eqn.primitive.name, eqn.params
    if name == "dynamic_slice" or (name == "slice" and set(params["strides"] or [1]) == {1}):
        size = _shape(eqn.outvars[0])
        corner = _corner(rest or params["start_indices"], size, array.shape)
        return None if corner is None else cells.cut(array, corner, size)
    if name == "squeeze" or (name == "reshape" and params["dimensions"] is None):
        shape = _shape(eqn.outvars[0])
        alike = [n for n in shape if n != 1] == [n for n in array.shape if n != 1]
        return cells.reshaped(array, shape) if alike else None
    if name == "transpose":
        return cells.transposed(array, params["permutation"])
    if name == "broadcast_in_dim":
        axes = params["broadcast_dimensions"]
        return cells.widened(array, params["shape"], axes) if list(axes) == sorted(axes) else None
    if name in _REDUCTIONS:
        return cells.reduced(array, _REDUCTIONS[name], tuple(params["axes"]))
    return None


def _corner(starts: Values, size: Shape, shape: Shape) -> list[int] | None:
    """Where a block lies, if that is known. As in XLA, it is moved to fit."""
    if not all(map(_is_counter, starts)):
        return None
    return [min(max(int(start), 0), extent - n) for start, n, extent in zip(starts, size, shape, strict=True)]


hooks.straightened = straightened
