"""Calls from compiled code to Python that keep their order, on one device or several."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
from jax.experimental import io_callback
from jax.extend import core
from jax.interpreters import mlir

from .hooks import NotCompilable, compiling


def call_host(function: Callable[..., Any], results: Sequence[Any], *args: Any) -> list[Any]:
    """For the `compute` of an operation that declares `EFFECTS`. `results` has the types of what `function` gives."""
    kinds = tuple(jax.core.ShapedArray(result.shape, result.dtype) for result in results)
    return _primitive.bind(*args, function=function, kinds=kinds)  # type: ignore[no-any-return]


def wait() -> None:
    """Let compiled code finish its output, before Python does any."""
    jax.effects_barrier()  # type: ignore[no-untyped-call]


def require_running(site: str, statement: str) -> None:
    if compiling():
        raise NotCompilable(
            f"{site}: this {statement} would happen once, while JAX traces the code, and not each time that it runs. "
            "Call the routine outside jit and scan and pass in what it reads, or translate with --ignore for it."
        )


def _effect_of(callback: Callable[..., Any], *results: Any) -> Any:
    (effect,) = jax.make_jaxpr(lambda: callback(lambda: None, *results, ordered=True))().effects
    return effect


# JAX's ordered debug callbacks refuse several devices, and its ordered I/O callbacks checkpoints and vmap. An effect
# of both their types is allowed wherever either is.
_OF_DEBUG, _OF_IO = _effect_of(jax.debug.callback), _effect_of(io_callback, None)
_IN_ORDER = type("InOrder", (type(_OF_DEBUG), type(_OF_IO)), {"__str__": lambda _: "InOrder"})()
EFFECTS = frozenset([_IN_ORDER])


def _call(*args: Any, function: Callable[..., Any], kinds: Sequence[Any]) -> list[Any]:
    return list(function(*map(np.asarray, args)) or ())


def _run(*args: Any, **params: Any) -> list[Any]:
    wait()
    return list(map(jax.numpy.asarray, _call(*args, **params)))


def _lower(context: Any, *args: Any, function: Callable[..., Any], kinds: Sequence[Any]) -> Any:
    """As an ordered I/O callback, which is lent the token of this effect."""

    def call(*values: Any) -> Any:
        return io_callback(partial(_call, function=function, kinds=kinds), list(kinds), *values, ordered=True)

    inner = context.replace(tokens_in=mlir.TokenSet({_OF_IO: context.tokens_in.get(_IN_ORDER)}), tokens_out=None)
    results = mlir.lower_fun(call)(inner, *args)
    context.set_tokens_out(context.tokens_in.update_tokens(mlir.TokenSet({_IN_ORDER: inner.tokens_out.get(_OF_IO)})))
    return results


_primitive: Any = core.Primitive("host")
_primitive.multiple_results = True
_primitive.def_impl(_run)
_primitive.def_effectful_abstract_eval(lambda *args, function, kinds: (kinds, EFFECTS))
mlir.register_lowering(_primitive, _lower)
