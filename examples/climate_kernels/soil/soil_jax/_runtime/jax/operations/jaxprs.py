"""Traced functions, in every release of JAX. Older ones wrap a jaxpr and its constants in a `ClosedJaxpr`."""

import gc
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeVar
from weakref import WeakKeyDictionary

import jax
from jax.extend import core

P = ParamSpec("P")
T = TypeVar("T")
_WRAPS = not hasattr(core.Jaxpr, "with_consts")
_FUNCTIONS = (core.Jaxpr, core.ClosedJaxpr) if _WRAPS else core.Jaxpr


def traces(function: Callable[P, T]) -> Callable[P, T]:
    """For a function that traces much code, which two habits of CPython's would slow down.

    Its collector would search millions of live objects again and again. And it maps and unmaps 16 kB of frames whenever
    a call passes their end, unless a large frame has left room after itself.
    """

    def outermost(*args: P.args, **named: P.kwargs) -> T:
        gc.disable()
        try:
            return function(*args, **named)
        finally:
            gc.enable()

    outermost.__code__ = outermost.__code__.replace(co_stacksize=2**16)
    return lambda *args, **named: (outermost if gc.isenabled() else function)(*args, **named)


def opened(function: Any) -> Any:
    return function if isinstance(function, core.Jaxpr) else function.jaxpr


def with_constants(jaxpr: Any, constants: Sequence[Any]) -> Any:
    return core.ClosedJaxpr(jaxpr, constants) if _WRAPS else jaxpr.with_consts(constants)


def rewritten(function: Any, change: Callable[[Any], Any]) -> Any:
    """`change(jaxpr)`, with the constants of the function."""
    jaxpr = change(opened(function))
    return jaxpr if isinstance(function, core.Jaxpr) else with_constants(jaxpr, function.consts)


def with_functions(params: dict[str, Any], change: Callable[[Any], Any]) -> dict[str, Any]:
    """The parameters of a primitive, with a change to each function among them."""

    def inside(value: Any) -> Any:
        if isinstance(value, _FUNCTIONS):
            return change(value)
        return tuple(map(inside, value)) if type(value) is tuple else value

    return {key: inside(value) for key, value in params.items()}


def once(change: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Remembers a rewrite. JAX lowers and differentiates a function once only if it stays the same object."""
    done = WeakKeyDictionary[Any, Any]()
    return lambda function: done[function] if function in done else done.setdefault(function, change(function))


def call_rewritten(change: Callable[[Any], Any], function: Callable[..., Sequence[Any]], *args: Any) -> list[Any]:
    closed = jax.make_jaxpr(lambda: list(function(*args)))()
    return jax.core.eval_jaxpr(change(opened(closed)), closed.consts)


def interpreted(
    jaxpr: Any, given: Sequence[Any], step: Callable[..., Sequence[Any]], literal: Callable[[Any], Any]
) -> list[Any]:
    """The results, where `step(eqn, operands)` gives those of each equation. `given` starts with the constants."""
    known = dict(zip([*jaxpr.constvars, *jaxpr.invars], given, strict=True))

    def read(atoms: Sequence[Any]) -> list[Any]:
        return [literal(atom) if isinstance(atom, core.Literal) else known[atom] for atom in atoms]

    for eqn in jaxpr.eqns:
        known.update(zip(eqn.outvars, step(eqn, read(eqn.invars)), strict=True))
    return read(jaxpr.outvars)


def applied(eqn: Any, operands: Sequence[Any]) -> list[Any]:
    """What the primitive of an equation gives for other operands."""
    with eqn.ctx.manager:
        results = eqn.primitive.bind(*operands, **eqn.primitive.get_bind_params(eqn.params))
    return list(results) if eqn.primitive.multiple_results else [results]


def name_of(eqn: Any) -> str:
    """A primitive may stand inside an operation that gives it another derivative."""
    return getattr(eqn.params.get("operation"), "primitive", eqn.primitive).name  # type: ignore[no-any-return]
