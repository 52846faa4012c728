"""Bytes have no derivative, but a real that TRANSFER takes apart and puts together again keeps its own."""

from functools import partial
from itertools import zip_longest
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..operations.jaxprs import interpreted
from ..operations.lists import Values, chosen, replaced

BITS = "bitcast_convert_type"
# The primitives that only move elements, and the arguments that hold those.
MOVING = {
    **dict.fromkeys(("broadcast_in_dim", "copy", "reshape", "rev", "slice", "squeeze", "transpose"), slice(1)),
    **dict.fromkeys(("dynamic_slice", "gather"), slice(1)),
    **dict.fromkeys(("concatenate", "pad", "stack"), slice(None)),
    "dynamic_update_slice": slice(2),
    "scatter": slice(0, 3, 2),
    "select_n": slice(1, None),
}


def through_bytes(jaxpr: Any, constants: Values) -> Any:
    """The same function, in which a real that is taken apart, moved and put together again has its derivative.

    None if it does no such thing.
    """
    casts = [eqn for eqn in jaxpr.eqns if eqn.primitive.name == BITS]
    if not any(map(is_float, (e.invars[0] for e in casts))) or not any(map(is_float, (e.outvars[0] for e in casts))):
        return None

    def run(*args: Any) -> Values:
        return _run(jaxpr, constants, args, [None] * len(args))[0]

    return jax.make_jaxpr(run)(*(atom.aval for atom in jaxpr.invars))


def is_float(atom: Any) -> bool:
    return bool(atom.aval.dtype.kind == "f")


def _origin(value: Any, known: Any) -> Any:
    """For each byte, along one more axis, the real that it is part of. NaN if there is none."""
    value = jnp.asarray(value)
    own = value.astype(np.float64) if value.dtype.kind == "f" else jnp.full(value.shape, np.nan)
    return jnp.broadcast_to(own[..., None], (*value.shape, value.itemsize)) if known is None else known


def _run(jaxpr: Any, constants: Values, args: Values, given: Values) -> tuple[Values, Values]:
    def step(eqn: Any, pairs: Values) -> Values:
        return [*zip_longest(*_equation(eqn, *_unzipped(pairs)))]

    pairs = [*((value, None) for value in constants), *zip(args, given, strict=True)]
    return _unzipped(interpreted(jaxpr, pairs, step, lambda atom: (atom.val, None)))


def _unzipped(pairs: Values) -> tuple[Values, Values]:
    return [value for value, _ in pairs], [origin for _, origin in pairs]


def _equation(eqn: Any, args: Values, origins: Values) -> tuple[Values, Values]:
    name, followed = eqn.primitive.name, any(origin is not None for origin in origins)
    if name == "jit" and followed:
        return _run(eqn.params["jaxpr"], eqn.params["jaxpr"].consts, args, origins)
    bind = partial(eqn.primitive.bind, **eqn.primitive.get_bind_params(eqn.params))
    with eqn.ctx.manager:
        result = bind(*args)
    if eqn.primitive.multiple_results:
        return result, []
    if name == BITS and (followed or is_float(eqn.invars[0])):
        origin = _origin(args[0], origins[0]).reshape(*result.shape, result.dtype.itemsize)
        if is_float(eqn.outvars[0]):
            whole = origin[..., 0].astype(result.dtype)
            result = jnp.where((whole == result) & (jnp.signbit(whole) == jnp.signbit(result)), whole, result)
        return [result], [origin]
    if name == "convert_element_type" and result.dtype == eqn.invars[0].aval.dtype:
        return [result], origins
    if name in MOVING and followed:
        data = tuple(place in range(len(args))[MOVING[name]] for place in range(len(args)))
        moved = jax.vmap(lambda *parts: bind(*replaced(args, data, parts)), -1, -1)
        return [result], [moved(*map(_origin, chosen(args, data), chosen(origins, data)))]  # type: ignore[no-untyped-call]
    return [result], []
