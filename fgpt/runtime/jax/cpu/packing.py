"""Packs a finished function into kernels, which XLA compiles sooner and starts more cheaply than its usual loops.

LLVM's time grows with the square of a kernel's length. So a long loop or branch stays outside, and its body is packed.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain
from math import inf, prod
from typing import Any

import jax
from jax.extend import core

from ..operations.jaxprs import applied, once, opened, with_constants, with_functions
from ..operations.lists import Values
from ..operations.operation import Body
from .calls_out import calls_out
from .graph import CALLING, ELEMENTWISE
from .kernel import as_kernel, unrolls
from .library import is_library_call
from .widths import SHARED, SMALL

SHORTEST, LONGEST = 12, 800  # operations in a kernel
_LIGHT = 2**20  # elements in all operations of a loop that stays whole, since it would lose much between two kernels
_LONGEST_LOOP = 20000  # operations on arrays in such a loop
_SHORT, _MOST_SHORT = 64, 400  # LLVM may unroll formulas of fewer elements, and then takes minutes over more of them

_VIEWS = frozenset({"broadcast_in_dim", "dynamic_slice", "hidden", "iota", "pvary", "reshape", "slice", "squeeze"})
_FUSED = _VIEWS | ELEMENTWISE | {"divisor", "gather", "quotient", "rounded"}
_FUSING = _FUSED | {"argmax", "argmin", "concatenate", "dynamic_update_slice", "pad", "platform_index", "rev", "stack"}
_FUSING |= {"reduce_and", "reduce_max", "reduce_min", "reduce_or", "reduce_prod", "reduce_sum", "transpose"}


def _variables(atoms: Iterable[Any]) -> list[Any]:
    return [atom for atom in atoms if not isinstance(atom, core.Literal)]


def _size(eqn: Any) -> int:
    """The elements that it works on."""
    name = eqn.primitive.name
    if name == "dynamic_update_slice" or name.startswith(("reduce", "arg")):
        return prod(eqn.invars[name == "dynamic_update_slice"].aval.shape)
    return 0 if name in _VIEWS else max(prod(atom.aval.shape) for atom in eqn.outvars)


def _sizes(eqn: Any) -> list[int] | None:
    """Of each of its operations, or None if no kernel can hold it."""
    name = eqn.primitive.name
    if eqn.effects or is_library_call(eqn):
        return None
    if name in CALLING:
        return _joined(_all_sizes(opened(jaxpr)) for jaxpr in core.jaxprs_in_params(eqn.params))
    if name == "error" or (name == "unknown_zero" and eqn.invars):
        return [0]
    return [size] if name in _FUSING and (size := _size(eqn)) < SHARED else None


def _joined(lists: Iterable[Any]) -> list[int] | None:
    each = [*lists]
    return None if None in each else [0, *chain(*each)]


@once
def _all_sizes(jaxpr: Any) -> list[int] | None:
    return _joined(map(_sizes, jaxpr.eqns))


def _length(eqn: Any) -> float:
    """Its operations: infinitely many unless it is to be in a kernel."""
    if (sizes := _sizes(eqn)) is None:
        return inf
    if len(sizes) <= LONGEST and not any(calls_out([eqn])):
        return len(sizes)
    arrays = [size for size in sizes if size > 1]
    is_slow = len(arrays) > _LONGEST_LOOP or (unrolls() and sum(size < _SHORT for size in arrays) > _MOST_SHORT)
    return len(sizes) if eqn.primitive.name == "while" and sum(arrays) <= _LIGHT and not is_slow else inf


@dataclass
class _Run:
    """Equations that go together, by their places."""

    fits: bool  # in a kernel
    places: set[int] = field(default_factory=set)
    length: float = 0
    loops: bool = False

    @property
    def is_kernel(self) -> bool:
        return self.fits and (self.loops or self.length >= SHORTEST)


def _unstored(jaxpr: Any) -> dict[Any, int]:
    """The values that XLA computes where they are used, each with the place of its equation.

    A loop's counter is among them. XLA copies all that it depends on, many times over, to find the number of trips.
    """
    given = (x for eqn in jaxpr.eqns if eqn.primitive.name not in _FUSING for x in eqn.invars)
    stored = set(_variables([*given, *jaxpr.outvars]))
    uses = Counter(x for eqn in jaxpr.eqns for x in _variables(eqn.invars))
    depths, found = dict[Any, float].fromkeys(jaxpr.invars, 0), dict[Any, int]()
    for place, eqn in enumerate(jaxpr.eqns):
        if eqn.primitive.name in _FUSED:
            is_scalar = _size(eqn) <= SMALL
            depth = 1 + max((depths.get(x, inf) for x in _variables(eqn.invars)), default=0) if is_scalar else inf
            is_kept = any(x in stored or (is_scalar and uses[x] > 1) for x in eqn.outvars)
            if eqn.primitive.name in _VIEWS or depth <= 2 or not is_kept:
                depths |= dict.fromkeys(eqn.outvars, depth)
                found |= dict.fromkeys(eqn.outvars, place)
    return found


def _runs(jaxpr: Any) -> list[_Run]:
    """Each has its own copy of the unstored values that it needs."""
    unstored, runs = _unstored(jaxpr), [_Run(False)]

    def bring(atoms: Values) -> None:
        run, left = runs[-1], _variables(atoms)
        while left:
            if (place := unstored.get(left.pop())) is not None and place not in run.places:
                run.places.add(place)
                run.length += 1
                left += _variables(jaxpr.eqns[place].invars)

    for place, eqn in enumerate(jaxpr.eqns):
        if eqn.outvars and eqn.outvars[0] in unstored:
            continue
        name, length = eqn.primitive.name, _length(eqn)
        is_full = length < inf and runs[-1].length + length > LONGEST and name != "jit"  # a pin stays with its value
        if is_full or runs[-1].fits != (length < inf):
            runs.append(_Run(length < inf))
        bring(eqn.invars)
        runs[-1].places.add(place)
        runs[-1].length += length
        runs[-1].loops |= name == "while"
        if any(calls_out([eqn])):  # what follows must wait for its errors, or it might never end
            runs.append(_Run(False))
    runs.append(_Run(False))
    bring(jaxpr.outvars)
    return runs


def _bodies(jaxpr: Any, runs: list[_Run]) -> list[Any]:
    """A jaxpr for each run, from the variables that it takes to those that later ones do."""
    used, bodies = set(_variables(jaxpr.outvars)), []
    for run in reversed(runs):
        eqns = [jaxpr.eqns[place] for place in sorted(run.places)]
        made = dict.fromkeys(x for eqn in eqns for x in eqn.outvars)
        taken = [*dict.fromkeys(x for eqn in eqns for x in _variables(eqn.invars) if x not in made)]
        parts = {"constvars": [], "invars": taken, "outvars": [x for x in made if x in used], "eqns": eqns}
        bodies.append(jaxpr.replace(**parts, debug_info=jaxpr.debug_info.with_unknown_names()))
        used = used.difference(made).union(taken)
    return bodies[::-1]


def _entered(eqn: Any) -> Any:
    def inside(function: Any) -> Any:
        return with_constants(packed(opened(function)), function.consts)

    is_control = eqn.primitive.name in ("while", "cond") and _length(eqn) == inf
    return eqn.replace(params=with_functions(eqn.params, inside)) if is_control else eqn


def packed(jaxpr: Any) -> Any:
    runs, inputs = _runs(jaxpr), [*jaxpr.constvars, *jaxpr.invars]

    def function(*given: Any) -> Values:
        known = dict(zip(inputs, given, strict=True))

        def read(atoms: Values) -> Values:
            return [atom.val if isinstance(atom, core.Literal) else known[atom] for atom in atoms]

        for run, body in zip(runs, _bodies(jaxpr, runs), strict=True):
            if run.is_kernel and body.outvars:
                known.update(zip(body.outvars, as_kernel(Body(body), *read(body.invars)), strict=True))
            else:
                for eqn in body.eqns:
                    known.update(zip(eqn.outvars, applied(_entered(eqn), read(eqn.invars)), strict=True))
        return read(jaxpr.outvars)

    closed = jax.make_jaxpr(function)(*(atom.aval for atom in inputs))
    assert not closed.consts
    new, count = opened(closed), len(jaxpr.constvars)
    return jaxpr.replace(constvars=new.invars[:count], invars=new.invars[count:], outvars=new.outvars, eqns=new.eqns)
