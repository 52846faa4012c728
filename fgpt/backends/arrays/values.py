"""What the translator knows of a value: along which axes it varies, and whether JAX traces it.

An array expression has its own axes, Fortran's in reverse. A loop that runs all its trips at once adds a *lane* axis
to whatever depends on its counter. A value's axes are always sorted, and each has its full length.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from fgpt.backends.arrays import code as c
from fgpt.backends.python import literals
from fgpt.ir import nodes as n
from fgpt.ir.errors import NOWHERE, Position

Axis = tuple[int, int, int]  # sorts lanes that lead (first item below 0), own axes (0), then lanes that trail
Axes = tuple[Axis, ...]
REALS = (n.Base.REAL, n.Base.COMPLEX)


def own(dimension: int) -> Axis:
    return (0, -dimension, 0)


def own_axes(rank: int) -> Axes:
    return tuple(own(dimension) for dimension in reversed(range(rank)))


def union(*groups: Iterable[Axis]) -> Axes:
    return tuple(sorted({axis for axes in groups for axis in axes}))


def lanes_of(axes: Iterable[Axis]) -> Axes:
    return tuple(axis for axis in axes if axis[0])


@dataclass(frozen=True)
class Value:
    code: c.Code
    type: n.Type
    axes: Axes = ()
    traced: bool = False  # it may be a JAX tracer; of a string, that part of its text is not known
    weak: bool = False  # a Python number, which takes the kind of what it meets
    constant: bool = False
    view: n.Symbol | None = None  # the NumPy array whose memory it shares

    if TYPE_CHECKING:  # so that `value and f(value)` is known to be None or what f gives

        def __bool__(self) -> Literal[True]: ...

    @property
    def lanes(self) -> Axes:
        return lanes_of(self.axes)

    @property
    def fixed(self) -> bool:
        """Whether Python can branch on it or take a shape from it."""
        return not self.traced and not self.lanes


@dataclass(frozen=True)
class Facts:
    """Of a variable at one point of the program."""

    lanes: Axes = ()
    traced: bool = False
    unset: bool = False  # an allocatable that may not be allocated
    padded: bool = False  # its last extent is not fixed, and the array that holds it is longer

    def join(self, other: Facts | None) -> Facts:
        other = other or self
        flags = (self.traced or other.traced, self.unset or other.unset, self.padded or other.padded)
        return Facts(union(self.lanes, other.lanes), *flags)


class Varies(Exception):
    """Something that must be one known value differs between lanes, or is traced.

    The loop that made it so catches this, and runs its trips one by one. If none does, the program is refused.
    """

    def __init__(self, what: str, *causes: Value | Facts | None, lanes: Axes = (), traced: bool = False) -> None:
        super().__init__(what)
        self.what = what
        self.lanes = union(lanes, *(cause.lanes for cause in causes if cause))
        self.traced = traced or any(cause.traced for cause in causes if cause)
        self.pos: Position = NOWHERE


class Ragged(Varies):
    """The statement can still be translated element by element."""


def aligned(value: Value, axes: Axes) -> c.Code:
    """Code that broadcasts correctly against a value with these axes, in any order."""
    present = [axis for axis in axes if axis in value.axes]
    code = transposed(value.code, value.axes, present)
    rest = axes[axes.index(present[0]) :] if present else ()
    if len(rest) == len(present):
        return code
    index = [c.ALL if axis in present else c.NONE for axis in rest]
    return c.subscript(code, index[: max(i for i, part in enumerate(index) if part is c.NONE) + 1])


def transposed(code: c.Code, have: Sequence[Axis], want: Sequence[Axis]) -> c.Code:
    order = [have.index(axis) for axis in want]
    if order == sorted(order):
        return code
    if order == sorted(order, reverse=True):
        return c.attribute(code, "T")
    return c.call(c.attribute(code, "transpose"), *map(c.text, order))


def relabelled(value: Value, names: dict[Axis, Axis]) -> Value:
    have = [names.get(axis, axis) for axis in value.axes]
    return replace(value, code=transposed(value.code, have, sorted(have)), axes=union(have))


def together(*values: Value) -> list[c.Code]:
    axes = union(*(value.axes for value in values))
    return [aligned(value, axes) for value in values]


def result(code: c.Code, type: n.Type, *operands: Value) -> Value:
    """Of an elementwise operation."""
    return Value(
        code,
        type,
        union(*(operand.axes for operand in operands)),
        any(operand.traced for operand in operands),
        constant=all(operand.constant for operand in operands),
    )


def literal(value: object, type: n.Type) -> Value:
    weak = type.base in REALS or (type.base is n.Base.INTEGER and type.kind != 4)
    return Value(c.text(literals.plain(value, type)), type, weak=weak, constant=True)


def cast(code: c.Code, type: n.Type) -> c.Code:
    dtype = literals.dtype(type)
    return c.call(f"ft.{dtype.kind}{8 * dtype.itemsize}", code)


def strong(value: Value) -> Value:
    return replace(value, code=cast(value.code, value.type), weak=False) if value.weak else value


def dtype(type: n.Type) -> c.Code:
    return c.text(literals.dtype_name(type))


def zero(type: n.Type) -> Value:
    return literal({n.Base.CHARACTER: "", n.Base.COMPLEX: 0j}.get(type.base, 0), type)


def library(*values: Value) -> str:
    return "jnp" if any(value.traced for value in values) else "np"


def both(first: Value | None, second: Value) -> Value:
    return result(c.binary("&", *together(first, second)), n.LOGICAL, first, second) if first else second


def negation(value: Value) -> Value:
    # `~True` is -2, and a value that may be traced may be a Python one too.
    if value.axes:
        return result(c.unary("~", value.code), value.type, value)
    code = c.call("jnp.logical_not", value.code) if value.traced else c.unary("not", value.code)
    return result(code, value.type, value)


def select(mask: Value, yes: Value, no: Value) -> Value:
    if yes.code.text in ("True", "False"):
        wanted = yes.code.text == "True"
        mask = mask if wanted else negation(mask)
        return result(c.binary("|" if wanted else "&", *together(no, mask)), yes.type, mask, no)
    yes = strong(yes) if no.weak else yes
    test, first, second = together(mask, yes, no)
    if yes.type.base is n.Base.CHARACTER or (yes.type.base is n.Base.INTEGER and not yes.axes and not no.axes):
        code = c.call("ft.merge", first, second, test)
    else:
        code = c.call(f"{library(mask, yes, no)}.where", test, first, second)
    return result(code, yes.type, mask, yes, no)
