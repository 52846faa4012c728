"""Expressions of the type that their place demands."""

from collections.abc import Sequence

from fgpt.frontend.fortran.names.scopes import Context
from fgpt.frontend.fortran.syntax import Syntax
from fgpt.frontend.fortran.types import values
from fgpt.ir import build, constants
from fgpt.ir import nodes as n


def typed(cx: Context, node: Syntax, base: n.Base, scalar: bool = True) -> n.Expr:
    value = cx.lower(node)
    if value.type.base is not base or scalar and value.rank:
        wanted = f"{'a scalar of type' if scalar else 'type'} {base.value}"
        raise cx.refuse(f"{wanted} is needed here, not {values.describe(value.type, value.rank)}")
    return values.narrowed(value)


def integer(cx: Context, node: Syntax) -> n.Expr:
    return typed(cx, node, n.Base.INTEGER)


def condition(cx: Context, node: Syntax) -> n.Expr:
    return typed(cx, node, n.Base.LOGICAL)


def constant_integer(cx: Context, node: Syntax) -> int:
    found = constants.integer(integer(cx, node))
    if found is None:
        raise cx.refuse("an integer constant is needed here")
    return found


def limits(cx: Context, nodes: Sequence[Syntax], type: n.Type) -> tuple[n.Expr, n.Expr, n.Expr]:
    """The start, stop and step of a loop."""
    given = [cx.lower(node) for node in nodes if node]
    if any(value.rank or value.type.base not in n.NUMBERS for value in given):
        raise cx.refuse("the limits of a loop must be scalar numbers")
    start, stop, step = (values.cast(value, type) for value in [*given, build.ONE][:3])
    if constants.integer(step) == 0:
        raise cx.refuse("the step of a loop must not be zero")
    return start, stop, step
