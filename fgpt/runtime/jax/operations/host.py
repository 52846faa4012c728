"""Calls from compiled code to Python that keep their order, on one device or several."""

from collections.abc import Callable, Sequence
from functools import partial, wraps
from typing import Any

import jax
import numpy as np
from jax.experimental import io_callback
from jax.extend import core
from jax.extend.mlir.dialects import stablehlo
from jax.interpreters import mlir

from . import hooks
from .callbacks import lower_call, primitive
from .hooks import NotCompilable, compiling
from .operation import Body, as_body


def call_host(function: Callable[..., Any], results: Sequence[Any], *args: Any, pure: bool = False) -> list[Any]:
    """For the `compute` of an operation, which declares `EFFECTS` unless `function` is `pure`.

    `results` has the types of what it gives.
    """
    kinds = tuple(jax.core.ShapedArray(result.shape, result.dtype) for result in results)
    return list(_HOST.bind(*args, function=function, kinds=kinds, causes=core.no_effects if pure else EFFECTS))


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


def _run(*args: Any, function: Callable[..., Any], **_: Any) -> list[Any]:
    wait()
    return list(map(jax.numpy.asarray, function(*map(np.asarray, args)) or ()))


def _lower(context: Any, *args: Any, causes: Any, **params: Any) -> Any:
    """In order, it is an ordered I/O callback, which is lent the token of this effect."""
    if not causes:
        return lower_call(context, *args, **params)
    inner = context.replace(tokens_in=mlir.TokenSet({_OF_IO: context.tokens_in.get(_IN_ORDER)}), tokens_out=None)
    results = lower_call(inner, *args, ordered=True, **params)
    context.set_tokens_out(context.tokens_in.update_tokens(mlir.TokenSet({_IN_ORDER: inner.tokens_out.get(_OF_IO)})))
    return results


_HOST = primitive("host", _lower)
_HOST.def_impl(_run)


def _by_itself(function: Callable[..., Any]) -> Callable[..., Any]:
    """JAX is slow to start a program whose effects it must order. So this one declares none, and is waited for."""

    @wraps(function)
    def enclosed(*args: Any) -> Any:
        closed, shapes = jax.make_jaxpr(partial(function, *args), return_shape=True)()
        if _IN_ORDER not in closed.effects:
            return None, function(*args)
        kinds, causes = (jax.core.ShapedArray((), np.bool), *closed.out_avals), frozenset(closed.effects) - EFFECTS
        body, captured = as_body(closed)
        ended, *results = _ENCLOSED.bind(*captured, body=body, kinds=kinds, causes=causes)
        return ended, jax.tree.unflatten(jax.tree.structure(shapes), results)

    compiled = jax.jit(enclosed)

    def call(*args: Any) -> Any:
        if jax.config.jax_disable_jit:  # type: ignore[attr-defined]
            return function(*args)
        wait()
        ended, results = compiled(*args)
        if ended is not None:
            ended.block_until_ready()
        return results

    return call


def _lower_enclosed(context: Any, *args: Any, body: Body, causes: Any, **_: Any) -> Any:
    tokens = context.tokens_in.items()
    inner = context.replace(
        tokens_in=mlir.TokenSet({**dict(tokens), _IN_ORDER: stablehlo.create_token()}), tokens_out=None
    )
    results = mlir.lower_fun(lambda *values: [np.True_, *body(*values)])(inner, *args)
    context.set_tokens_out(inner.tokens_out.subset(context.tokens_in.effects()))
    return results


_ENCLOSED = primitive("enclosed", _lower_enclosed)
hooks.by_itself = _by_itself
