"""Operations that bring their own rules for derivatives and for vmap, and the tracing of loop bodies.

`custom_jvp` and `custom_vmap` do not nest in every order, so all such operations share one JAX primitive.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend import core
from jax.extend.source_info_util import current, user_context
from jax.interpreters import ad, mlir, partial_eval

from .exp_log import call_with_own_exp
from .jaxprs import call_rewritten, opened, traces
from .lists import Flags, Values, axes, batch_size, chosen, present, replaced, spread
from .rounding import as_written, call_as_written
from .values import on_vmap

Function = Callable[..., Values]


class Operation:
    """A function of arrays that JAX treats as one step. Tangents and cotangents that are zero are None."""

    effects: Any = core.no_effects
    elementwise = False  # it can be applied to any part of its arrays
    order: tuple[int, ...] = ()  # of the axes, if it is a transpose
    sums = False  # it adds up its last argument along an axis
    body: Body | None = None  # of a loop
    overwrites: Sequence[int] = ()  # the arguments that become its results

    @property
    def unrolled(self) -> Function | None:
        """For a loop that is short enough: the same function with no loop."""
        return None

    def divided(self, args: Values, grids: Values, run: Callable[[Body, Values], Values]) -> Values | None:
        """For a loop: its results, with the arguments that have a grid in cells. `run` calls a body."""
        return None

    def recorder(self, kinds: Values) -> Any:
        """For a loop whose derivative can be taken in two steps, on arguments of these types: a `notes.Recorder`."""
        return None

    @property
    def size(self) -> float:
        """How many operations it stands for: infinitely many if it stays a loop."""
        return 1

    def __call__(self, *args: Any) -> Values:
        return _primitive.bind(*args, operation=self)  # type: ignore[no-any-return]

    def __repr__(self) -> str:
        return type(self).__name__

    def compute(self, *args: Any) -> Values:
        raise NotImplementedError

    def compute_in_place(self, *args: Any) -> Values:
        """As `compute`, for a caller that sees to it that each array is read before it is updated."""
        return self.compute(*args)

    def types(self, *args: Any) -> Values:
        """The types of the results, given those of the arguments."""
        raise NotImplementedError

    @cached_property
    def expanded(self) -> Function:
        """What the default rules transform. JAX tries a rule several times per enclosing loop, hence the cache."""
        return jax.jit(self.compute, inline=True)

    def jvp(self, args: Values, tangents: Values) -> tuple[Values, Values]:
        return push_forward(self.expanded, args, tangents)

    def batch(self, args: Values, batched: Flags) -> tuple[Values, Flags]:
        """The arguments and results marked as batched have the batch axis first."""
        results = jax.vmap(self.expanded, axes(batched))(*args)
        return results, (True,) * len(results)

    def transpose(self, cotangents: Values, args: Values) -> Values:
        """A cotangent for each argument. Those in which the operation is linear come in as None."""
        raise NotImplementedError

    def prune(self, used: Flags) -> tuple[Operation, Flags, Flags] | None:
        """A smaller operation that gives the `used` results, and which arguments and results it has."""
        return None


class TwoForms(Operation):
    """One function, written once for values and once for derivatives."""

    def __init__(self, values: Function, derivatives: Function, results: Values, effects: Any) -> None:
        self.values, self.derivatives, self.results, self.effects = values, derivatives, results, effects
        self._batched: dict[tuple[int, Flags], TwoForms] = {}

    def compute(self, *args: Any) -> Values:
        return self.values(*args)

    def types(self, *args: Any) -> Values:
        return self.results

    @cached_property
    def expanded(self) -> Function:
        return jax.jit(self.derivatives, inline=True)

    def batch(self, args: Values, batched: Flags) -> tuple[Values, Flags]:
        size = batch_size(args, batched)
        if (size, batched) not in self._batched:
            values = jax.jit(jax.vmap(self.values, axes(batched)), inline=True)
            closed = values.trace(*args).jaxpr
            derivatives = jax.vmap(self.derivatives, axes(batched))
            self._batched[size, batched] = TwoForms(values, derivatives, closed.out_avals, closed.effects)
        return self._batched[size, batched](*args), (True,) * len(self.results)


@dataclass(frozen=True, eq=False, repr=False)  # JAX names a function by its repr, which would print it whole
class Body:
    """A traced function."""

    jaxpr: core.Jaxpr
    constants: Values = ()
    straight: bool = False  # `unrolling` has been over it

    def __call__(self, *args: Any) -> Values:
        return jax.core.eval_jaxpr(self.jaxpr, self.constants, *args)

    @cached_property
    def size(self) -> float:
        """Roughly how many operations it has, once its short loops are unrolled."""
        return sum(map(_size, self.jaxpr.eqns))

    def without_dead_code(self) -> Body:
        return replace(self, jaxpr=partial_eval.dce_jaxpr(self.jaxpr, [True] * len(self.jaxpr.outvars), True)[0])

    def pruned(self, used: Flags, feeds: Sequence[int], always: Flags) -> tuple[Body, Flags, Flags]:
        """A loop's body without what the `used` results do not need, and the arguments and results that it keeps.

        `feeds` gives for each argument the result that the last trip left in it, or -1.
        """
        while True:
            kept = [flag or (source >= 0 and used[source]) for flag, source in zip(always, feeds, strict=True)]
            jaxpr, inputs = partial_eval.dce_jaxpr(self.jaxpr, used, kept)
            sources = set(chosen(feeds, tuple(inputs)))
            needed = tuple(flag or number in sources for number, flag in enumerate(used))
            if needed == used:
                return Body(jaxpr, self.constants, self.straight), tuple(inputs), used
            used = needed


def _size(eqn: Any) -> float:
    if eqn.primitive.name == "cond":
        return sum(Body(opened(branch)).size for branch in eqn.params["branches"])
    return eqn.params["operation"].size if eqn.primitive is _primitive else 1


def trace(function: Function, *args: Any) -> tuple[Body, Values]:
    """Call `function` once, now, on stand-ins for `args`.

    Returns a pure function, which takes what `function` closed over and then `args`, and what it closed over.
    """
    return as_body(jax.make_jaxpr(lambda *values: list(function(*values)))(*args))


def as_body(closed: Any) -> tuple[Body, Values]:
    jaxpr = opened(closed)
    names = jaxpr.debug_info.with_unknown_names()
    return Body(jaxpr.replace(constvars=[], invars=[*jaxpr.constvars, *jaxpr.invars], debug_info=names)), closed.consts


def primitive_of(operation: Operation) -> tuple[Any, dict[str, Any]]:
    """The primitive and the parameters of an equation that applies it."""
    return _primitive, {"operation": operation}


def is_real(value: Any) -> bool:
    """Whether a JAX value or type can have a derivative."""
    return bool(jnp.issubdtype(value.dtype, jnp.inexact))


def push_forward(function: Function, args: Values, tangents: Values) -> tuple[Values, Values]:
    """`jax.jvp` with None for the tangents that are zero or belong to integers."""
    moving = present(tangents)
    results, pushed = jax.jvp(
        lambda *values: function(*replaced(args, moving, values)), chosen(args, moving), chosen(tangents, moving)
    )
    return results, [tangent if is_real(result) else None for result, tangent in zip(results, pushed, strict=True)]


def pull_back(
    function: Function, args: Values, moving: Flags, outputs: Flags, cotangents: Values, totals: Values = ()
) -> Values:
    """The cotangents of the `moving` arguments, from those of the results flagged in `outputs`.

    The first few are added to `totals`, term by term.
    """

    def run(*values: Any) -> Values:
        return [*values[: len(totals)], *chosen(function(*replaced(args, moving, values)), outputs)]

    return list(jax.vjp(run, *chosen(args, moving))[1]([*totals, *cotangents]))


@traces
def _jvp(args: Values, tangents: Values, *, operation: Operation) -> tuple[Values, Values]:
    given = [None if type(t) is ad.Zero or t.dtype == jax.dtypes.float0 else t for t in tangents]
    if any(present(given)):
        results, pushed = operation.jvp(args, given)
    else:
        results = operation(*args)
        pushed = [None] * len(results)
    return results, [
        ad.Zero(jax.typeof(result).to_tangent_aval()) if tangent is None else tangent
        for result, tangent in zip(results, pushed, strict=True)
    ]


def _batch(args: Values, dims: Values, *, operation: Operation) -> tuple[Values, Values]:
    args = [arg if dim is None else jnp.moveaxis(arg, dim, 0) for arg, dim in zip(args, dims, strict=True)]
    results, batched = operation.batch(args, present(dims))
    return results, axes(batched)


@traces
def _transpose(cotangents: Values, *args: Any, operation: Operation) -> Values:
    linear = tuple(isinstance(arg, ad.UndefinedPrimal) for arg in args)
    given = [None if type(cotangent) is ad.Zero else cotangent for cotangent in cotangents]
    if type(operation).transpose is Operation.transpose:
        # The reverse of a sweep is a plain sweep, which a linear solve transposes again. It is its own derivative.
        zeros = [jnp.zeros(arg.aval.shape, arg.aval.dtype) for arg in chosen(args, linear)]
        wanted = present(given)
        at_zero = replaced(args, linear, zeros)
        return spread(
            linear, pull_back(lambda *values: operation(*values), at_zero, linear, wanted, chosen(given, wanted))
        )
    pulled = operation.transpose(given, replaced(args, linear, [None] * len(args)))
    return spread(linear, chosen(pulled, linear))


def _prune(used: list[bool], *rest: Any) -> tuple[list[bool], Any]:
    equation = rest[-1]  # JAX 0.12 passes more before it
    if not any(used) and not equation.effects:
        return [False] * len(equation.invars), None
    if (pruned := equation.params["operation"].prune(tuple(used))) is None:
        return [True] * len(equation.invars), equation
    operation, inputs, outputs = pruned
    return list(inputs), equation.replace(
        invars=chosen(equation.invars, inputs),
        outvars=chosen(equation.outvars, outputs),
        params={"operation": operation},
    )


def _run(*args: Any, operation: Operation) -> Values:
    """Outside any trace only loops are compiled. A single step rounds as written anyway."""
    is_loop = operation.body or isinstance(operation, TwoForms)
    return call_as_written(operation.compute, *args) if is_loop else list(operation.compute(*args))


def _lowering(compute: Function, operation: Operation, finish: Callable[[Any], Any] = lambda jaxpr: jaxpr) -> Any:
    """An elementwise operation is arithmetic on tangents, or has its marks around it."""
    if operation.elementwise:
        return mlir.lower_fun(lambda *values: list(operation.compute(*values)))
    return mlir.lower_fun(partial(call_rewritten, lambda jaxpr: finish(as_written(jaxpr)), compute))


def _lower(context: Any, *args: Any, operation: Operation) -> Any:
    return _lowering(operation.compute, operation)(context, *args)


def lower_on(
    platforms: Sequence[str], compute: Callable[..., Values], finish: Callable[[bool, Any], Any] = lambda _, x: x
) -> None:
    """Have `compute(alone, operation, *args)` stand for each operation in what is compiled for those platforms.

    `alone` tells that XLA will not share out its arrays among devices. `finish(alone, jaxpr)` comes after the marks.
    """

    @traces
    def lower(context: Any, *args: Any, operation: Operation) -> Any:
        if any(kind.sharding.mesh.explicit_axes for kind in context.avals_in):  # a rewrite could lose their shardings
            return _lower(context, *args, operation=operation)
        module, mesh = context.module_context, jax.sharding.get_abstract_mesh()
        single = getattr(module.axis_context, "num_devices", 0) == 1 or (not mesh.empty and mesh.are_all_axes_manual)
        alone = single and not module.lowering_parameters.for_export
        with user_context(current().traceback):  # or each new operation would record the stack of the rewrite
            return _lowering(partial(compute, alone, operation), operation, partial(finish, alone))(context, *args)

    for platform in platforms:
        mlir.register_lowering(_primitive, lower, platform=platform)


_primitive: Any = core.Primitive("fortran")
_primitive.multiple_results = True
_primitive.def_impl(_run)
_primitive.def_effectful_abstract_eval(lambda *args, operation: (list(operation.types(*args)), operation.effects))
mlir.register_lowering(_primitive, _lower)
ad.primitive_jvps[_primitive] = _jvp
ad.primitive_transposes[_primitive] = _transpose
on_vmap(_primitive, _batch)
partial_eval.dce_rules[_primitive] = _prune
lower_on(["cpu"], lambda alone, operation, *args: call_with_own_exp(operation.compute, *args))
