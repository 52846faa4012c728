"""Functions of complex numbers in which the sign of a zero counts, as in C. On a branch cut it picks the side."""

from typing import Any

import jax.numpy as jnp
from jax import lax

from ...intrinsics.namespace import Function


def _flipped(flag: Any, part: Any) -> Any:
    return jnp.where(flag, -part, part)


def mirrored(function: Function, odd: bool = False) -> Function:
    """`function`, from its values above the real axis, and if it is `odd`, from those to the right of 0."""

    def apply(z: Any) -> Any:
        if not jnp.iscomplexobj(z):
            return function(z)
        left, below = jnp.signbit(z.real) & odd, jnp.signbit(z.imag)
        w = function(lax.complex(_flipped(left, z.real), _flipped(below, z.imag)))
        return lax.complex(_flipped(left, w.real), _flipped(below, w.imag))

    return apply


def _swapped(z: Any) -> Any:
    return lax.complex(z.imag, z.real)


def sinh(z: Any) -> Any:
    """XLA subtracts two exponentials, which cancel near 0."""
    if not jnp.iscomplexobj(z):
        return jnp.sinh(z)
    return lax.complex(jnp.sinh(z.real) * jnp.cos(z.imag), jnp.cosh(z.real) * jnp.sin(z.imag))


def cosh(z: Any) -> Any:
    if not jnp.iscomplexobj(z):
        return jnp.cosh(z)
    return lax.complex(jnp.cosh(z.real) * jnp.cos(z.imag), jnp.sinh(z.real) * jnp.sin(z.imag))


def sin(z: Any) -> Any:
    return _swapped(sinh(_swapped(z))) if jnp.iscomplexobj(z) else jnp.sin(z)


def cos(z: Any) -> Any:
    return cosh(lax.complex(-z.imag, z.real)) if jnp.iscomplexobj(z) else jnp.cos(z)


def atan(z: Any) -> Any:
    return _swapped(atanh(_swapped(z))) if jnp.iscomplexobj(z) else jnp.arctan(z)


def power(z: Any, w: Any) -> Any:
    """XLA has no value for 0 to a power that is not real."""
    result = jnp.power(z, w)
    return jnp.where((z == 0) & (w.real > 0), 0, result) if jnp.iscomplexobj(w) else result


exp = mirrored(jnp.exp)
tan, tanh, asinh, atanh = (mirrored(each, odd=True) for each in (jnp.tan, jnp.tanh, jnp.arcsinh, jnp.arctanh))
