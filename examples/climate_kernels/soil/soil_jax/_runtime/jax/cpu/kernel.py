"""Three requests to XLA's CPU compiler. None changes what a program means."""

import os
from functools import cache
from typing import Any

import jax
import jaxlib.version
import numpy as np
from jax import lax
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend import backend

from ..operations.jaxprs import applied
from ..operations.lists import Values
from ..operations.operation import Body
from .calls_out import calls_out, noting_errors

_KERNEL = "xla_cpu_small_call"
_NO_UNROLLING = "xla_cpu_disable_loop_unrolling"

# XLA reads these as it starts. Unrolling and its newer emitters each lengthen compiling by a fifth, for no gain. It
# uses half the width of AVX-512 unless it is told, but before 0.12 those emitters can get a 512-bit arctangent wrong.
_FLAGS = {"xla_backend_extra_options": f"{_NO_UNROLLING},xla_cpu_disable_new_fusion_emitters"}
if "xla_backend_extra_options" not in os.environ.get("XLA_FLAGS", "") or jaxlib.version.__version_info__ >= (0, 12):
    _FLAGS["xla_cpu_prefer_vector_width"] = "512"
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


def as_kernel(body: Body, *args: Any) -> Values:
    """`body(*args)` as one piece of machine code. Otherwise XLA compiles and starts each of its loops by itself."""
    errors = {id(error): error for error in calls_out(body.jaxpr.eqns)}

    # XLA aborts on an argument that nothing in a kernel uses. One pin uses them all, and the next keeps that one alive.
    def kernel(*values: Any) -> Values:
        values, link = pin((values, np.False_))
        return pin((noting_errors(body.jaxpr, *values) if errors else (body(*values), {}), link))[0]  # type: ignore[no-any-return]

    # XLA would use its own copy of an argument that it knows to be constant. In a shard_map, one barrier for all
    # would make each of them vary by device.
    results = jax.jit(kernel)(*map(lax.optimization_barrier, args))
    results, notes = set_xla_metadata(results, inlineable="false", **{_KERNEL: "true"})  # type: ignore[no-untyped-call]
    return after(results, *(applied(errors[key], notes[key]) for key in errors)) if errors else results  # type: ignore[no-any-return]


@cache
def has_kernels() -> bool:
    """Whether this XLA still marks its own smallest loops in that way. If not, it would ignore the request."""
    loop = jax.jit(lambda n: lax.while_loop(lambda i: i < n, lambda i: 2 * i + 1, np.int32(0)))
    with jax.default_device(jax.local_devices(backend="cpu")[0]):
        return _KERNEL in (loop.lower(np.int32(0)).compile().as_text() or "")


@cache
def unrolls() -> bool:
    """Whether the flag against that came too late, or a user's own took its place."""
    return _NO_UNROLLING.encode() not in backend.get_compile_options(1, 1).SerializeAsString()
