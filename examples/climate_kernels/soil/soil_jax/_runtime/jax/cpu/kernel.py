"""Three requests to XLA's CPU compiler. None changes what a program means."""

import os
from functools import cache, lru_cache
from math import prod
from statistics import median_low
from typing import Any

import jax
import numpy as np
from jax import lax
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend.core import Literal

from ..operations.jaxprs import applied
from ..operations.lists import Values
from ..operations.operation import Function, trace
from ..operations.rounding import unknown_zero
from .calls_out import calls_out, noting_errors
from .graph import ELEMENTWISE

_KERNEL = "xla_cpu_small_call"
_FEW, _MOST = 8, 64  # elements in the average value of a small loop, and in its largest
_SOME, _ROW, _IN_ALL = 32, 1024, 2**14  # the same for a loop on one row, such as an FFT's, and in all its values
_PIECES = 16  # such a loop fills its row in this many or more, where a sweep over a few columns takes them whole
_NARROW = range(64, 512)  # LLVM unrolls shorter formulas whole, and then takes minutes over a long kernel
_LARGEST = 2**16
CALL = -1  # in place of a size, for a call of Python
_LIBRARY = 2**12  # from this many reals on, XLA gives a reduction to a library that a kernel cannot call
_WORDS = """argmax argmin broadcast_in_dim concatenate dynamic_slice gather iota pad platform_index pvary reduce_and
reduce_max reduce_min reduce_or reduce_prod reduce_sum rev slice stack transpose"""
_COMPUTING = ELEMENTWISE | set(_WORDS.split())
_WORDS = "cond custom_jvp_call dynamic_update_slice empty2 error fortran jit reshape squeeze while"
_PASSING = frozenset(_WORDS.split())

# XLA reads these as it starts. Unless it is told, it uses half the width of AVX-512, which costs formulas a quarter,
# and LLVM unrolls their loops, which lengthens compiling by a fifth and gains nothing.
_FLAGS = {"xla_cpu_prefer_vector_width": "512", "xla_backend_extra_options": "xla_cpu_disable_loop_unrolling"}
for _flag, _value in _FLAGS.items():
    if _flag not in os.environ.get("XLA_FLAGS", ""):
        os.environ["XLA_FLAGS"] = f"{os.environ.get('XLA_FLAGS', '')} --{_flag}={_value}".strip()


@jax.jit
def _stored(value: Any) -> Any:
    return value


def pin(value: Any) -> Any:
    """`value`, in memory. XLA drops its own barrier before it fuses, but keeps this call, which copies nothing."""
    with set_xla_metadata(inlineable="false"):  # type: ignore[no-untyped-call]
        return _stored(value)


def after(value: Any, *earlier: Any) -> Any:
    """`value`, once the others have been computed."""
    return pin((value, *earlier))[0]


def as_kernel(function: Function) -> Values:
    """`function()` as one piece of machine code. Otherwise XLA's runtime starts each of its loops, on every trip."""
    body, captured = trace(function)
    errors = {id(error): error for error in calls_out(body.jaxpr.eqns)}

    # XLA aborts on an argument that nothing in a kernel uses. One pin uses them all, and the next keeps that one alive.
    def kernel(*values: Any) -> Values:
        (zero, *values), link = pin((values, np.False_))
        unknown_zero(zero)
        return pin((noting_errors(body.jaxpr, *values) if errors else (body(*values), {}), link))[0]  # type: ignore[no-any-return]

    # XLA would use its own copy of an argument that it knows to be constant.
    results = jax.jit(kernel)(*lax.optimization_barrier([unknown_zero(), *captured]))  # type: ignore[no-untyped-call]
    results, notes = set_xla_metadata(results, inlineable="false", **{_KERNEL: "true"})  # type: ignore[no-untyped-call]
    return after(results, *(applied(errors[key], notes[key]) for key in errors)) if errors else results  # type: ignore[no-any-return]


@cache
def has_kernels() -> bool:
    """Whether this XLA still marks its own smallest loops in that way. If not, it would ignore the request."""
    loop = jax.jit(lambda n: lax.while_loop(lambda i: i < n, lambda i: 2 * i + 1, np.int32(0)))
    with jax.default_device(jax.local_devices(backend="cpu")[0]):
        return _KERNEL in (loop.lower(np.int32(0)).compile().as_text() or "")


def is_small(jaxpr: Any) -> bool:
    """Whether a loop's body works on a few elements at a time, with operations that a kernel can hold."""
    sizes = list(sizes_in(jaxpr))
    most, total = max(sizes, default=0), sum(sizes)
    updates = sum(eqn.primitive.name == "dynamic_update_slice" for eqn in jaxpr.eqns)
    on_a_row = updates >= _PIECES and most <= _ROW and total <= min(_SOME * len(sizes), _IN_ALL)
    return not (jaxpr.effects or CALL in sizes) and (on_a_row or (most <= _MOST and total <= _FEW * len(sizes)))


def is_narrow(jaxpr: Any) -> bool:
    """Whether a loop's body works on about a strip of points at a time, with operations that a kernel can hold."""
    sizes = [] if jaxpr.effects else [*sizes_in(jaxpr)]
    return CALL not in sizes and max(sizes, default=0) > 1 and is_narrow_size(sizes)


def is_narrow_size(sizes: list[Any]) -> bool:
    sizes = [size for size in sizes if size > 1] or [1]
    if max(sizes) >= _LARGEST or median_low(sizes) >= _NARROW.stop:
        return False
    return median_low(sizes) in _NARROW or sum(min(size, _NARROW.start) for size in sizes) <= _IN_ALL


@lru_cache(256)
def _sizes_of(operation: Any, *kinds: Any) -> list[Any]:
    return [*sizes_in(jax.make_jaxpr(operation.compute_in_place)(*kinds))]


def sizes_in(jaxpr: Any) -> Any:
    """The elements of each operation: infinitely many if no kernel can hold it, or else `CALL`."""
    sparse = set()  # such as the cotangent of a slice, which is added where it lies
    for eqn in jaxpr.eqns:
        name, given = eqn.primitive.name, [atom for atom in eqn.invars if not isinstance(atom, Literal)]
        if name == "dynamic_update_slice" and given[:1] == eqn.invars[:1] and given[0] in sparse:
            sparse.update(eqn.outvars)
        if name == "broadcast_in_dim" and not given:
            sparse.update(eqn.outvars)
        elif name == "add_any" and not sparse.isdisjoint(given):
            continue
        elif name in _COMPUTING:
            atoms = eqn.outvars if name in ("dynamic_slice", "gather", "slice") else [*eqn.invars, *eqn.outvars]
            size = max(prod(atom.aval.shape) for atom in atoms)
            is_call = name.startswith("reduce_") and atoms[0].aval.dtype.kind in "fc" and size >= _LIBRARY
            yield np.inf if is_call else size
        elif name not in _PASSING:
            yield CALL if name == "host" else np.inf
        elif name == "dynamic_update_slice":
            yield prod(eqn.invars[1].aval.shape)
        elif name == "fortran" and (body := eqn.params["operation"].body):
            yield from sizes_in(body.jaxpr)
        elif name == "fortran":
            yield from _sizes_of(eqn.params["operation"], *(atom.aval for atom in eqn.invars))
        for inner in jax.extend.core.jaxprs_in_params(eqn.params):
            yield from sizes_in(inner)
