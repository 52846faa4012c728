"""Makes XLA round each operation on reals as the source has it.

Left alone, XLA regroups quotients and constants, multiplies by reciprocals and drops `+ 0.0`, and LLVM fuses a product
with the sum that takes it. Both only match patterns, so this puts a mark where a pattern could form. None
changes a value or a derivative. All it assumes of the code around a function is that it may hold anything.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
from jax import lax
from jax.extend import core
from jax.interpreters import ad, mlir

from .jaxprs import call_rewritten, name_of, once, rewritten, with_functions
from .pointwise import pointwise
from .values import broadcast


# ---------------------------------------------------------------- the marks


def _barrier(value: Any, *_: Any) -> Any:
    return lax.optimization_barrier(value)  # type: ignore[no-untyped-call]


def _less_zero(value: Any, zero: Any) -> Any:
    """This is no sum with -0.0, from which XLA would drop a value that it knows to be 0.0."""
    zero = lax.convert_element_type(zero, np.finfo(value.dtype).dtype)
    return lax.sub(value, lax.complex(zero, zero) if value.dtype.kind == "c" else zero)


def _like_dividend(divisor: Any, dividend: Any, zero: Any) -> Any:
    return lax.select(broadcast(lax.eq(dividend, dividend), divisor.shape), divisor, _less_zero(divisor, zero))


def _with_dividend(divisor: Any, dividend: Any, _: Any) -> Any:
    """Alone, a divisor that does not change would be moved out of its loop, and stored at its full size."""
    return _barrier((divisor, dividend))[0]


def in_8_bytes(function: Callable[..., Any], zero: Any, *operands: Any) -> Any:
    """A GPU only approximates 4-byte quotients and roots. Rounded from 8 bytes, they are exact."""
    return _less_zero(function(*(x.astype(np.float64) - zero for x in operands)).astype(np.float32), zero)


def _mark(name: str, on_cpu: Callable[..., Any], elsewhere: Callable[..., Any]) -> Any:
    primitive = pointwise(name, on_cpu, elsewhere)

    def derivative(operands: Sequence[Any], tangents: Sequence[Any]) -> tuple[Any, Any]:
        result = primitive.bind(*operands)
        if type(tangents[0]) is ad.Zero:
            return result, ad.Zero(jax.typeof(result).to_tangent_aval())
        return result, broadcast(tangents[0], result.shape)

    ad.primitive_jvps[primitive] = derivative
    return primitive


# A barrier is free on a CPU, where XLA drops it before it fuses. On a GPU it would end a fusion.
_HIDDEN = _mark("hidden", _barrier, _less_zero)  # XLA cannot tell how the value came about
_DIVISOR = _mark("divisor", _with_dividend, _like_dividend)  # nor that it is the same along some axis
_ROUNDED = _mark("rounded", _less_zero, _less_zero)  # a product fuses with this sum, and so with no other
_QUOTIENT = _mark("quotient", lambda near, *_: near, lambda _, *given: in_8_bytes(jax.numpy.divide, *given))


def _zero(*given: Any, step: Callable[[Any], Any] = lax.cbrt) -> Any:
    return given[0] if given else step(_barrier(np.float64(0)))


_ZERO: Any = core.Primitive("unknown_zero")
_ZERO.def_impl(_zero)
_ZERO.def_abstract_eval(lambda *_: jax.core.ShapedArray((), np.float64))
mlir.register_lowering(_ZERO, mlir.lower_fun(_zero, multiple_results=False))
mlir.register_lowering(_ZERO, mlir.lower_fun(partial(_zero, step=lambda x: x), multiple_results=False), platform="cuda")


# ---------------------------------------------------------------- where they go

_SUMS = frozenset({"add", "sub"})
_COMPARISONS = frozenset({"eq", "ne", "lt", "le", "gt", "ge"})
_PRODUCTS = frozenset({"mul", "integer_pow", "square", "pow", "fast_pow", "custom_jvp_call"})  # or may be
_FUNCTIONS = frozenset({"sqrt", "rsqrt", "exp"})  # XLA knows identities of these
_VIEWS = frozenset({"broadcast_in_dim", "reshape", "squeeze", "slice", "transpose", "rev"})
_OURS = frozenset({"fast_exp", "fast_log", "fast_log10"})
_NOT_ADDING = _OURS | {"mul", "integer_pow", "square"}
_PASSING = _VIEWS | _OURS | {"neg", "abs", "mul", "select_n"}
_CALLING = frozenset({"jit", "closed_call", "custom_jvp_call", "remat2", "checkpoint", "scan", "while", "cond"})


def _kind(atom: Any) -> str:
    return getattr(getattr(atom.aval, "dtype", None), "kind", "")


class _Marker:
    """Marks one function. `zero` is the variable that holds the unknown zero, if the function is given it."""

    def __init__(self, jaxpr: Any, zero: Any = None) -> None:
        self.jaxpr, self.zero = jaxpr, zero
        self.eqns: list[Any] = []
        self.unknown: set[Any] = set()  # values that XLA cannot take for constants
        self.sealed: set[Any] = set()  # nor for sums
        self.hidden: dict[Any, Any] = {}
        self.views = {eqn.outvars[0]: eqn for eqn in jaxpr.eqns if eqn.primitive.name in _VIEWS}
        self.uses: dict[Any, set[str]] = defaultdict(set)
        for eqn in jaxpr.eqns:
            name = name_of(eqn)
            for place, atom in enumerate(eqn.invars):
                if not isinstance(atom, core.Literal):
                    self.uses[atom].add("divisor" if name == "div" and place else name)
        for atom in jaxpr.outvars:
            if not isinstance(atom, core.Literal):
                self.uses[atom].add("result")

    def marked(self) -> Any:
        for eqn in self.jaxpr.eqns:
            if eqn.primitive is _ZERO:
                self.eqns.append(eqn if eqn.invars or self.zero is None else eqn.replace([self.zero]))
                self.zero = eqn.outvars[0]
            elif len(eqn.outvars) == 1 and _kind(eqn.outvars[0]) in ("f", "c"):
                self._arithmetic(self._entered(eqn))
            else:
                self.eqns.append(self._entered(eqn))
        return self.jaxpr.replace(eqns=self.eqns)

    def _emit(self, at: Any, primitive: Any, operands: Sequence[Any], result: Any) -> Any:
        self.eqns.append(at.replace([*operands], [result], primitive, {}, core.no_effects))
        self.unknown.add(result)
        self.sealed.add(result)
        return result

    def _zero(self, at: Any) -> Any:
        if self.zero is None:
            self.zero = self._emit(at, _ZERO, [], core.Var(_ZERO.abstract_eval()[0]))
        return self.zero

    def _is_unknown(self, atom: Any) -> bool:
        return not isinstance(atom, core.Literal) and atom in self.unknown

    def _is_nonzero(self, atom: Any) -> bool:
        """Whether it is a constant other than zero."""
        if isinstance(atom, core.Literal):
            return bool(np.all(atom.val))
        return atom in self.views and self._is_nonzero(self.views[atom].invars[0])

    def _hide(self, at: Any, atom: Any) -> Any:
        """A view is hidden at its source, since XLA would store a hidden one that stays the same through a loop."""
        key = (atom.aval, np.asarray(atom.val).tobytes()) if isinstance(atom, core.Literal) else atom
        if key in self.sealed:
            return atom
        if key not in self.hidden:
            self.hidden[key] = result = core.Var(atom.aval)
            if view := self.views.get(key):
                self.eqns.append(view.replace([self._hide(at, view.invars[0]), *view.invars[1:]], [result]))
            else:
                self._emit(at, _HIDDEN, [atom, self._zero(at)], result)
        return self.hidden[key]

    def _terms(self, at: Any, operands: Sequence[Any]) -> list[Any]:
        """No term may turn out to be zero, and a constant may not meet one inside the other term."""
        constant = [*map(self._is_nonzero, operands)]
        return [
            atom if own or (self._is_unknown(atom) and not any(constant)) else self._hide(at, atom)
            for atom, own in zip(operands, constant, strict=True)
        ]

    def _arithmetic(self, eqn: Any) -> None:
        name, operands, (result,) = name_of(eqn), eqn.invars, eqn.outvars
        if name in _SUMS:
            operands = self._terms(eqn, operands)
        elif name == "pow" or (name == "mul" and _kind(result) == "c"):
            operands = [self._hide(eqn, atom) if _kind(atom) in "fc" else atom for atom in operands]
        elif name == "div":
            divisor = self._emit(eqn, _DIVISOR, [*operands[::-1], self._zero(eqn)], core.Var(result.aval))
            operands = [operands[0], divisor]
        if mark := self._mark_of(name, operands, result):
            bare = core.Var(result.aval)
            self._put(eqn, operands, bare)
            self._emit(eqn, mark, [bare, self._zero(eqn)], result)
            return
        self._put(eqn, operands, result)
        if name in _SUMS | {"div"}:
            is_unknown = not all(map(self._is_nonzero, operands))
        else:
            is_unknown = name in _PASSING and all(map(self._is_unknown, operands[name == "select_n" :]))
        if is_unknown:
            self.unknown.add(result)
        if name == "div":
            self.sealed.add(result)

    def _put(self, eqn: Any, operands: Sequence[Any], result: Any) -> None:
        near = core.Var(result.aval) if result.aval.dtype == np.float32 and name_of(eqn) == "div" else result
        self.eqns.append(eqn.replace(invars=operands, outvars=[near]))
        if near is not result:
            given = [near, self._zero(eqn), *eqn.invars]
            self.eqns.append(eqn.replace(given, [result], _QUOTIENT, {}, core.no_effects))

    def _mark_of(self, name: str, operands: Sequence[Any], result: Any) -> Any:
        uses = self.uses[result] - _COMPARISONS - {"divisor"}
        if name in _PRODUCTS:
            if uses - _NOT_ADDING:
                return _ROUNDED
            return _HIDDEN if uses and not (name == "mul" and all(map(self._is_unknown, operands))) else None
        if name == "div":
            return _HIDDEN if uses - _SUMS - {"mul"} else None
        changes_kind = name == "convert_element_type" and (
            _kind(operands[0]) == "b" or operands[0].aval.dtype.itemsize > result.aval.dtype.itemsize
        )
        return _HIDDEN if uses and (name in _FUNCTIONS or changes_kind) else None

    def _entered(self, eqn: Any) -> Any:
        """Branches and loops are handed the zero, since they may run very often."""
        params, operands = eqn.params, eqn.invars
        if eqn.primitive.name == "cond":
            branches = tuple(rewritten(branch, _with_zero) for branch in params["branches"])
            return eqn.replace([operands[0], self._zero(eqn), *operands[1:]], params=params | {"branches": branches})
        if eqn.primitive.name == "while":
            place, body = params["cond_nconsts"], rewritten(params["body_jaxpr"], _with_zero)
            changed = {"cond_jaxpr": as_written(params["cond_jaxpr"]), "body_jaxpr": body}
            changed["body_nconsts"] = params["body_nconsts"] + 1
            return eqn.replace([*operands[:place], self._zero(eqn), *operands[place:]], params=params | changed)
        return eqn.replace(params=inner_as_written(eqn.primitive, params)) if eqn.primitive.name in _CALLING else eqn


def inner_as_written(primitive: Any, params: dict[str, Any]) -> dict[str, Any]:
    """The parameters of a primitive, with marks in the functions that it calls."""
    return with_functions(params, as_written) if primitive.name in _CALLING else params


def _with_zero(jaxpr: Any) -> Any:
    zero = core.Var(_ZERO.abstract_eval()[0])
    jaxpr = _Marker(jaxpr, zero).marked()
    return jaxpr.replace(invars=[zero, *jaxpr.invars], debug_info=jaxpr.debug_info.with_unknown_names())


def _marked(jaxpr: Any) -> Any:
    return _Marker(jaxpr).marked()


@once
def as_written(function: Any) -> Any:
    """A jaxpr, open or closed, with its marks. Those of our own loops are added as each is lowered."""
    return rewritten(function, _marked)


call_as_written = partial(call_rewritten, _marked)
