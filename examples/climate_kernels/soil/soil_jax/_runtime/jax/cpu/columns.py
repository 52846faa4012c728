"""Finds the operations that treat each column by itself, and restates them for fewer columns.

Columns are known by their number: an array has them along its one axis of that length. What is restated keeps its
rules for derivatives.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from math import prod
from typing import Any

import jax
from jax.extend import core

from ..loops.solver import Solved
from ..loops.sweep import Sweep
from ..loops.while_loop import WhileLoop
from ..operations.indexing import PICK, Put
from ..operations.jaxprs import opened, rewritten, with_functions
from ..operations.lists import Values, chosen, replaced
from ..operations.masks import AnyMember
from ..operations.operation import Body, as_body
from ..operations.values import TALLY
from .graph import CALLING, ELEMENTWISE, Shape

_FREE = ELEMENTWISE | {
    "broadcast_in_dim",
    "squeeze",
    "transpose",
    "hidden",
    "divisor",
    "rounded",
    "real",
    "imag",
    "complex",
    "conj",
}
_ALONG_OTHERS = frozenset({"slice", "dynamic_slice", "dynamic_update_slice", "concatenate", "split"})
_REDUCING = frozenset(f"reduce_{name}" for name in ("and", "max", "min", "or", "prod", "sum")) | {"argmax", "argmin"}
_VIEWS = frozenset({"broadcast_in_dim", "reshape", "squeeze", "slice", "dynamic_slice"})
_SHAPES = ("shape", "new_sizes", "slice_sizes")  # parameters of primitives


def shape_of(atom: Any) -> Shape:
    return getattr(atom.aval, "shape", ())


def functions(eqn: Any) -> list[Any]:
    """The jaxprs that an equation runs."""
    if isinstance(loop := eqn.params.get("operation"), Sweep | WhileLoop):
        return [loop.body.jaxpr]
    if isinstance(loop, Solved):
        return [loop.trip.jaxpr]
    return [*map(opened, core.jaxprs_in_params(eqn.params))] if eqn.primitive.name in CALLING else []


def equations(eqns: Values) -> Iterator[Any]:
    """With all that they run."""
    for eqn in eqns:
        yield eqn
        for jaxpr in functions(eqn):
            yield from equations(jaxpr.eqns)


@dataclass
class Columns:
    count: int
    _apart: dict[Any, bool] = field(default_factory=dict)  # by jaxpr

    def axis(self, shape: Shape) -> int | None:
        return shape.index(self.count) if self.count in shape else None

    def most_axes(self, eqn: Any) -> int:
        return max((shape_of(atom).count(self.count) for atom in (*eqn.invars, *eqn.outvars)), default=0)

    def ends_early(self, eqn: Any) -> bool:
        """Whether it skips a branch or leaves a loop once no column is active, which each block does for itself."""
        operation = eqn.params.get("operation")
        if isinstance(operation, Sweep):
            return operation.running is not None
        if isinstance(operation, WhileLoop):  # a flag for all columns can only follow from another such step
            return self.count in shape_of(eqn.invars[operation.captured])
        return isinstance(operation, Solved | AnyMember) and self.most_axes(eqn) > 0

    def is_vote(self, eqn: Any) -> bool:
        """Whether it is an ANY or ALL over the columns."""
        is_logical = eqn.primitive.name in ("reduce_or", "reduce_and") and eqn.outvars[0].aval.dtype == bool
        return is_logical and self.most_axes(eqn) == 1 and self.count not in shape_of(eqn.outvars[0])

    def is_formula(self, eqn: Any) -> bool:
        """Whether it has no columns, and neither loops nor can fail."""

        def is_plain(each: Any) -> bool:
            operation = each.params.get("operation")
            known = isinstance(operation, AnyMember) or getattr(operation, "elementwise", False)
            return known or each.primitive.name not in ("fortran", "while", "cond", "error", "host")

        return not (self.most_axes(eqn) or eqn.effects) and all(map(is_plain, equations([eqn])))

    def are_apart(self, eqn: Any) -> bool:
        """Whether a step has columns, and each gets what it would get alone. Anything unknown is taken to mix them."""
        if self.most_axes(eqn) != 1 or eqn.effects:
            return False
        name, params, operation = eqn.primitive.name, eqn.params, eqn.params.get("operation")
        given, results = ([shape_of(atom) for atom in atoms] for atoms in (eqn.invars, eqn.outvars))
        if isinstance(operation, Sweep):
            arrays = zip(operation.read + operation.write, given[operation.captured + operation.carries :], strict=True)
            if any(shape[path.axis] == self.count for path, shape in arrays):
                return False
        if name == "while" and params["cond_jaxpr"].out_avals[0].shape:  # as vmap leaves it
            return False
        if inner := functions(eqn):
            return all(map(self._can_repeat, inner))
        if isinstance(operation, AnyMember):
            return True
        if not results or (axis := self.axis(results[0])) is None:
            return bool(name == "reduce_max" and eqn.outvars[0].aval.dtype == TALLY)  # blocks combine theirs
        aligned = all(self.axis(shape) == axis for shape in (*given, *results) if shape)
        match name:
            case "fortran" if operation is PICK or isinstance(operation, Put):
                return axis == len(results[0]) - 1
            case "fortran":
                return any(getattr(operation, kind) for kind in ("elementwise", "sums", "order"))
            case "reshape":
                old = self.axis(given[0])
                return old is not None and not params["dimensions"] and prod(given[0][:old]) == prod(results[0][:axis])
            case "gather":
                return self.axis(given[0]) is None and self.count in given[1][:-1]
            case "dot_general":
                return all(given[0][each] != self.count for each in params["dimension_numbers"][0][0])
            case "pad":
                return aligned and not any(params["padding_config"][axis])
            case "stack" | "unstack":
                return self.axis(given[0]) is not None
            case "rev":
                return axis not in params["dimensions"]
            case "iota":
                return bool(axis != params["dimension"])
        return name in _FREE or name in _REDUCING or (aligned and name in _ALONG_OTHERS)

    def _can_repeat(self, jaxpr: Any) -> bool:
        """Whether a function can run once for each block of columns."""

        def is_cheap(eqn: Any) -> bool:
            return eqn.primitive.name in _VIEWS or all(prod(shape_of(x)) < self.count for x in eqn.outvars)

        if jaxpr not in self._apart:
            fixed = [*jaxpr.constvars, *(x for eqn in jaxpr.eqns for x in eqn.invars if isinstance(x, core.Literal))]
            self._apart[jaxpr] = all(self.count not in shape_of(atom) for atom in fixed) and all(
                self.are_apart(eqn) if self.most_axes(eqn) else is_cheap(eqn) for eqn in jaxpr.eqns
            )
        return self._apart[jaxpr]


@dataclass
class Narrowing:
    """Restates for `width` columns what keeps them apart."""

    columns: Columns
    width: int
    _done: dict[Any, Any] = field(default_factory=dict)

    def body(self, body: Body) -> Body:
        return replace(body, jaxpr=self._jaxpr(body.jaxpr))

    def _shape(self, shape: Shape) -> Shape:
        return tuple(self.width if extent == self.columns.count else extent for extent in shape)

    def _jaxpr(self, jaxpr: Any) -> Any:
        made: dict[Any, Any] = {}

        def narrow(atoms: Values) -> list[Any]:
            for atom in atoms:
                if self.columns.count in shape_of(atom) and atom not in made:
                    made[atom] = type(atom)(atom.aval.update(shape=self._shape(atom.aval.shape)))
            return [made[atom] if self.columns.count in shape_of(atom) else atom for atom in atoms]

        if jaxpr not in self._done:
            eqns = [
                eqn.replace(narrow(eqn.invars), narrow(eqn.outvars), params=self._params(eqn))
                if self.columns.most_axes(eqn)
                else eqn
                for eqn in jaxpr.eqns
            ]
            self._done[jaxpr] = jaxpr.replace(invars=narrow(jaxpr.invars), outvars=narrow(jaxpr.outvars), eqns=eqns)
        return self._done[jaxpr]

    def _params(self, eqn: Any) -> dict[str, Any]:
        params: dict[str, Any] = eqn.params
        match loop := params.get("operation"):
            case Sweep():
                fields = loop.trips, loop.carries, loop.read, loop.write, loop.running, loop.limits
                return {"operation": Sweep(self.body(loop.body), *fields)}
            case WhileLoop():
                return {"operation": WhileLoop(self.body(loop.body), loop.trips)}
            case Solved():
                return {"operation": Solved(self.body(loop.trip), *loop.settings)}
        if eqn.primitive.name == "custom_jvp_call":
            return self._with_rule(eqn)
        if eqn.primitive.name == "slice":  # a part of a longer axis may also end at the number of columns
            return params | {
                "limit_indices": tuple(map(min, params["limit_indices"], self._shape(shape_of(eqn.invars[0]))))
            }
        params = with_functions(params, partial(rewritten, change=self._jaxpr))
        return params | {key: self._shape(params[key]) for key in _SHAPES if key in params}

    def _with_rule(self, eqn: Any) -> dict[str, Any]:
        """A function's own rule was traced for all the columns, so it is restated too."""
        wide, call = [atom.aval for atom in eqn.invars], rewritten(eqn.params["call_jaxpr"], self._jaxpr)
        function: Any = jax.custom_jvp(core.jaxpr_as_fun(call))

        def rule(values: Values, tangents: Values) -> Any:
            moving = tuple(not isinstance(x, jax.custom_derivatives.SymbolicZero) for x in tangents)

            def pushed(values: Values, tangents: Values) -> Values:
                def run(*some: Any) -> Any:
                    return eqn.primitive.bind(
                        *replaced(values, moving, some), **eqn.primitive.get_bind_params(eqn.params)
                    )

                return jax.jvp(run, chosen(values, moving), tangents)[1]  # type: ignore[no-any-return]

            body, captured = as_body(jax.make_jaxpr(pushed)(wide, chosen(wide, moving)))
            return function(*values), self.body(body)(*captured, *values, *chosen(tangents, moving))

        function.defjvp(rule, symbolic_zeros=True)
        return jax.make_jaxpr(function)(*call.in_avals).eqns[0].params  # type: ignore[no-any-return]
