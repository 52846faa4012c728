"""Takes out of each loop what need not be done on every trip. No value changes.

A gradient gains most: it would add to the whole cotangent of an array on every trip that reads a part of it.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import Any

import jax
import numpy as np
from jax import lax
from jax.extend.core import Literal, Var, jaxprs_in_params

from ..operations import hooks
from ..operations.indexing import PICK
from ..operations.jaxprs import applied, interpreted, once, opened, with_constants, with_functions
from ..operations.lists import Values, chosen, pieces
from ..operations.operation import Body
from .formulas import SLICES, VIEWS, is_formula, renamed, simplified, variables
from .paths import Path
from .sweep import Sweep
from .while_loop import WhileLoop

_CALLS = frozenset({"jit", "cond", "while"})


def hoisted(body: Body, slices: bool = False) -> Body:
    """`slices` tells whether to take those out too. They cost nothing but in a derivative."""
    if jax.sharding.get_abstract_mesh().explicit_axes:
        return body
    return _hoisted(body, slices).without_dead_code()


def _hoisted(body: Body, slices: bool) -> Body:
    body = replace(body, jaxpr=simplified(body.jaxpr))
    if not _has_loops(body.jaxpr):
        return body

    def step(eqn: Any, values: Values) -> Values:
        if isinstance(loop := eqn.params.get("operation"), Sweep | WhileLoop):
            return _Loop(loop, values, slices).results()
        if eqn.primitive.name in _CALLS and not is_formula(eqn):
            eqn = eqn.replace(params=with_functions(eqn.params, _INNER[slices]))
        return applied(eqn, values)

    def run(*args: Any) -> Values:
        return interpreted(body.jaxpr, [*body.constants, *args], step, lambda atom: atom.val)

    closed = jax.make_jaxpr(run)(*(atom.aval for atom in body.jaxpr.invars))
    return Body(simplified(opened(closed)), closed.consts, body.straight)


def _inner(slices: bool, function: Any) -> Any:
    new = _hoisted(Body(opened(function), function.consts), slices)
    return with_constants(new.jaxpr, new.constants)


_INNER = {slices: once(partial(_inner, slices)) for slices in (False, True)}


def _has_loops(jaxpr: Any) -> bool:
    return any(
        isinstance(eqn.params.get("operation"), Sweep | WhileLoop) or any(map(_has_loops, jaxprs_in_params(eqn.params)))
        for eqn in opened(jaxpr).eqns
    )


@dataclass(frozen=True)
class _Window:
    """The one block of a carried array that a loop reads and writes."""

    array: Any
    corner: tuple[int, ...]


class _Loop:
    """A loop that is being taken apart. What leaves it is computed at once, in the function around it."""

    def __init__(self, loop: Sweep | WhileLoop, args: Values, slices: bool) -> None:
        body = _hoisted(loop.body, slices)
        self.loop, self.slices, self.straight = loop, slices, body.straight
        self.jaxpr: Any = body.jaxpr
        self.eqns, self.outputs = list[Any](self.jaxpr.eqns), list[Any](self.jaxpr.outvars)
        counts = (1, loop.carries, len(loop.read)) if isinstance(loop, Sweep) else (0, len(self.outputs), 0)
        fixed, self.trip, carry, rows, self.written = pieces(self.jaxpr.invars, loop.captured, *counts)
        captured, start, sources, self.targets = pieces(args, loop.captured, *counts[1:])
        self.steady: dict[Any, Any] = dict(
            zip([*fixed, *self.jaxpr.constvars], [*captured, *body.constants], strict=True)
        )
        self.carry = [*zip(carry, start, strict=True)]
        self.rows = dict(zip(rows, zip(getattr(loop, "read", ()), sources, strict=True), strict=True))

    def results(self) -> Values:
        self._take_out()
        windows = [self._narrow(place) for place in range(len(self.carry))]
        carried, written = pieces(self._run(), len(windows))
        return [
            lax.dynamic_update_slice(window.array, value, window.corner) if window else value
            for window, value in zip(windows, carried, strict=True)
        ] + [*written]

    def _run(self) -> Values:
        loop, made = self.loop, {atom for eqn in self.eqns for atom in eqn.outvars}
        fixed = [atom for atom in self.steady if atom not in made]
        invars = [*fixed, *self.trip, *(atom for atom, _ in self.carry), *self.rows, *self.written]
        names = self.jaxpr.debug_info.with_unknown_names()
        jaxpr = self.jaxpr.replace(constvars=[], invars=invars, eqns=self.eqns, outvars=self.outputs, debug_info=names)
        body, paths = Body(jaxpr, (), self.straight), [path for path, _ in self.rows.values()]
        new: Sweep | WhileLoop = (
            Sweep(body, loop.trips, loop.carries, paths, loop.write, loop.running, loop.limits)
            if isinstance(loop, Sweep)
            else WhileLoop(body, loop.trips)
        )
        args = [*map(self.steady.get, fixed), *(x for _, x in (*self.carry, *self.rows.values())), *self.targets]
        pruned, used, _ = new.prune((True,) * len(self.outputs))
        return pruned(*chosen(args, used))

    def _values(self, atoms: Values) -> Values:
        return [atom.val if isinstance(atom, Literal) else self.steady[atom] for atom in atoms]

    def _take_out(self) -> None:
        """A formula leaves if no trip changes it, and it is no larger than what it is made from."""
        room, eqns = {atom: atom.aval.size for atom in self.steady}, list[Any]()
        for eqn in self.eqns:
            changing = [atom for atom in variables(eqn.invars) if atom not in self.steady]
            if not is_formula(eqn):
                eqns.append(eqn)
            elif not changing:
                (result,), name = eqn.outvars, eqn.primitive.name
                (self.steady[result],) = applied(eqn, self._values(eqn.invars))
                room[result] = max((room[atom] for atom in variables(eqn.invars)), default=1)
                is_free = name in VIEWS and not (self.slices and name in SLICES)
                if is_free or result.aval.size > room[result]:
                    eqns.append(eqn)
            elif changing == eqn.invars[:1] and changing[0] in self.rows and (part := self._part(eqn)):
                self.rows[eqn.outvars[0]] = part
            else:
                eqns.append(eqn)
        self.eqns = eqns

    def _part(self, eqn: Any) -> tuple[Path, Any] | None:
        """For a sweep that takes the same few elements from each slice of an array: all of those, and their path."""
        (path, array), (whole, *others), kind = self.rows[eqn.invars[0]], eqn.invars, eqn.outvars[0].aval
        if not 0 < 2 * kind.size <= whole.aval.size or not array.size:
            return None
        length = array.shape[path.axis]
        if eqn.primitive.name == "dynamic_slice" and self.slices:
            corner, size = [*self._values(others)], [*kind.shape]
            corner.insert(path.axis, np.zeros((), others[0].aval.dtype))
            size.insert(path.axis, length)
            return path, lax.dynamic_slice(array, corner, size, allow_negative_indices=False)
        if eqn.params.get("operation") is PICK and kind.ndim == 1 and path.axis < 2 and array.size < 2**31:
            (rows,) = self._values(others)
            levels, count = np.arange(length, dtype=rows.dtype)[:, None], np.asarray(array.shape[1], rows.dtype)
            rows = rows[None] * count + levels if path.axis else rows[None] + levels * count
            return replace(path, axis=0), PICK(lax.reshape(array, (prod(array.shape[:2]), kind.size)), rows)[0]
        return None

    def _narrow(self, place: int) -> _Window | None:
        """Carries only a block of an array, if each use of it takes or replaces that block."""
        (first, array), last = self.carry[place], self.outputs[place]
        block = Var(first.aval)
        versions, names, boxes, eqns = {first: block}, dict[Any, Any](), set[Any](), []
        if not first.aval.shape or isinstance(last, Literal) or place == getattr(self.loop, "running", 0):
            return None
        for eqn in self.eqns:
            if versions.keys().isdisjoint(variables(eqn.invars)):
                eqns.append(eqn)
                continue
            if not (box := _box(eqn)) or not versions.keys().isdisjoint(variables(eqn.invars[1:])):
                return None
            boxes.add(box)
            if eqn.primitive.name == "slice":
                names[eqn.outvars[0]] = versions[eqn.invars[0]]
            else:
                (versions[eqn.outvars[0]],) = renamed(eqn.invars[1:2], names)
        others = variables([*self.outputs[:place], *self.outputs[place + 1 :]])
        if len(boxes) != 1 or last not in versions or not versions.keys().isdisjoint(others):
            return None
        ((corner, size),) = boxes
        block.aval = first.aval.update(shape=size)
        self.eqns = [eqn.replace(invars=renamed(eqn.invars, names)) for eqn in eqns]
        self.outputs = renamed(self.outputs, names | {last: versions[last]})
        self.carry[place] = block, lax.slice(array, corner, np.add(corner, size).tolist())
        return _Window(array, corner)


def _box(eqn: Any) -> tuple[tuple[int, ...], tuple[int, ...]] | None:
    """The corner and the size of the block that it takes or replaces, if they are known."""
    if eqn.primitive.name == "slice" and set(eqn.params["strides"] or [1]) == {1}:
        return tuple(eqn.params["start_indices"]), eqn.outvars[0].aval.shape
    if eqn.primitive.name != "dynamic_update_slice" or variables(eqn.invars[2:]):
        return None
    whole, size = (atom.aval.shape for atom in eqn.invars[:2])
    places = zip(eqn.invars[2:], whole, size, strict=True)
    return tuple(min(max(int(start.val), 0), a - b) for start, a, b in places), size


hooks.BEFORE_DERIVATIVES.insert(0, partial(hoisted, slices=True))
