"""How many elements the operations of a loop work on, which decides how it is tuned."""

from functools import lru_cache
from math import prod
from statistics import median_low
from typing import Any

import jax
from jax.extend import core

from .graph import CALLING

SMALL = 8  # elements, up to which a value is not worth a loop of its own
_WIDE = 512  # from which starting an operation costs little beside doing it
SHARED = 2**16  # from which XLA shares an operation among cores. A kernel runs on one.
CALL = -1  # in place of a size, for a call of Python
_PASSING = CALLING | {"empty2", "error", "reshape", "squeeze"}


def is_narrow(sizes: list[int]) -> bool:
    sizes = [size for size in sizes if size > 1] or [1]
    return max(sizes) < SHARED and median_low(sizes) < _WIDE


@lru_cache(256)
def _sizes_of(operation: Any, *kinds: Any) -> list[Any]:
    return [*sizes_in(jax.make_jaxpr(operation.compute_in_place)(*kinds))]


def sizes_in(jaxpr: Any) -> Any:
    """The elements of each operation, before it is tuned, or else `CALL`."""
    sparse = set()  # such as the cotangent of a slice, which is added where it lies
    for eqn in jaxpr.eqns:
        name, given = eqn.primitive.name, [atom for atom in eqn.invars if not isinstance(atom, core.Literal)]
        if name == "dynamic_update_slice" and given[:1] == eqn.invars[:1] and given[0] in sparse:
            sparse.update(eqn.outvars)
        if name == "broadcast_in_dim" and not given:
            sparse.update(eqn.outvars)
        elif name == "add_any" and not sparse.isdisjoint(given):
            continue
        elif name == "host":
            yield CALL
        elif name == "dynamic_update_slice" or name.startswith("scatter"):
            yield prod(eqn.invars[1].aval.shape)
        elif name == "fortran" and (body := eqn.params["operation"].body):
            yield from sizes_in(body.jaxpr)
        elif name == "fortran":
            yield from _sizes_of(eqn.params["operation"], *(atom.aval for atom in eqn.invars))
        elif name not in _PASSING:
            atoms = eqn.outvars if name in ("dynamic_slice", "gather", "slice") else [*eqn.invars, *eqn.outvars]
            yield max((prod(getattr(atom.aval, "shape", ())) for atom in atoms), default=1)
        for inner in core.jaxprs_in_params(eqn.params):
            yield from sizes_in(inner)
