"""Simplifies the formulas of a traced function, in ways that keep their values and their rules for derivatives."""

from typing import Any

import numpy as np
from jax import lax
from jax.extend.core import Literal

from ..operations.indexing import PICK
from ..operations.jaxprs import opened
from ..operations.lists import Values

_WORDS = """abs add add_any and clamp convert_element_type div eq exp fast_exp fast_log fast_log10 fast_pow floor gather
ge gt integer_pow is_finite le log lt max min mul ne neg not or pow reduce_and reduce_max reduce_min reduce_or rem
select_n sign sqrt square sub tanh xor"""
SLICES = frozenset({"slice", "dynamic_slice"})
VIEWS = SLICES | {"broadcast_in_dim", "iota", "pvary", "reshape", "squeeze", "transpose", "rev"}
_FORMULAS = VIEWS | set(_WORDS.split())


def is_formula(eqn: Any) -> bool:
    """Whether it has one result, which is soon computed from any operands."""
    if eqn.primitive.name == "jit":
        return len(eqn.outvars) == 1 and all(map(is_formula, opened(eqn.params["jaxpr"]).eqns))
    return eqn.primitive.name in _FORMULAS or eqn.params.get("operation") is PICK


def variables(atoms: Values) -> list[Any]:
    return [atom for atom in atoms if not isinstance(atom, Literal)]


def renamed(atoms: Values, names: dict[Any, Any]) -> list[Any]:
    return [atom if isinstance(atom, Literal) else names.get(atom, atom) for atom in atoms]


def simplified(jaxpr: Any) -> Any:
    """Each formula stands once, so that it has one cotangent. A block that has just been stored is not read back."""
    used = set(variables([*jaxpr.outvars, *(atom for eqn in jaxpr.eqns for atom in eqn.invars)]))
    names, seen, broadcasts, eqns = dict[Any, Any](), dict[Any, Any](), dict[Any, Any](), []
    for eqn in jaxpr.eqns:
        eqn = eqn.replace(invars=renamed(eqn.invars, names))
        if eqn.primitive is lax.slice_p and variables(eqn.invars) and eqn.invars[0] in broadcasts:
            eqn = _of_broadcast(eqn, broadcasts[eqn.invars[0]])
        exact = [(x.aval, np.asarray(x.val).tobytes()) if isinstance(x, Literal) else x for x in eqn.invars]
        if eqn.primitive is lax.dynamic_update_slice_p:
            size = ("slice_sizes", eqn.invars[1].aval.shape)
            seen[lax.dynamic_slice_p, size, *eqn.outvars, *exact[2:]] = eqn.invars[1]
        elif is_formula(eqn) and (result := eqn.outvars[0]) in used:
            first = seen.setdefault((eqn.primitive, *eqn.params.items(), *exact), result)
            if first is not result and first.aval == result.aval:
                names[result] = first
                continue
            if eqn.primitive is lax.broadcast_in_dim_p:
                broadcasts[result] = eqn
        eqns.append(eqn)
    return jaxpr.replace(eqns=eqns, outvars=renamed(jaxpr.outvars, names))


def _of_broadcast(part: Any, whole: Any) -> Any:
    """A slice along axes on which nothing varies is a smaller broadcast. The last column's value then mixes none."""
    shape, axes = part.outvars[0].aval.shape, whole.params["broadcast_dimensions"]
    if any(extent not in (1, shape[axis]) for extent, axis in zip(whole.invars[0].aval.shape, axes, strict=True)):
        return part
    return whole.replace(outvars=part.outvars, params=whole.params | {"shape": shape})
