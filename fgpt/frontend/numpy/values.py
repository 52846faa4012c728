"""What a Python expression is while it is being read: for an array, its shape and a formula for one element."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fgpt.frontend.numpy.errors import SUBSET, VAGUE, Fails, Unsupported
from fgpt.ir import build, constants
from fgpt.ir import nodes as n
from fgpt.ir.affine import linear
from fgpt.ir.intrinsics.values import dtype
from fgpt.ir.walk import substitute, symbols

COMPLEX8 = n.Type(n.Base.COMPLEX, 8)

# The index along each axis, from 0. Axes count from the last, as in Fortran, which is also how NumPy broadcasts.
PLACES = tuple(n.Var(n.Symbol(f"place{axis}", n.INTEGER)) for axis in range(32))

Memory = tuple[n.Symbol, ...]  # a variable, and the fields down to a part of it


@dataclass(frozen=True)
class Axis:
    size: n.Expr  # a negative one stands for zero
    room: n.Expr  # at least `size`, and if possible known on entry: temporaries are declared with it

    @staticmethod
    def of(size: n.Expr | int) -> Axis:
        expr = build.integer(size) if isinstance(size, int) else size
        return Axis(expr, expr)

    @property
    def is_single(self) -> bool:
        return self.size == build.ONE


@dataclass(frozen=True)
class Value:
    """A number, string, record, or array of them. `element` is in terms of PLACES, and `axes` start with the last."""

    element: n.Expr
    axes: tuple[Axis, ...] = ()
    weak: bool = False  # a Python number, which takes the precision of what it meets
    view: bool = False  # it is memory that can be written, so `element` is a designator
    mask: n.Expr | None = None  # it is `a[mask]`: only the elements where this holds
    present: n.Expr | None = None  # it is None unless this holds
    narrowest: int | None = None  # in Python it may have only this many axes, and here is repeated along the others
    items: tuple[n.Expr, ...] | None = field(default=None, compare=False)  # of a vector that has just been written out

    @property
    def type(self) -> n.Type:
        return self.element.type

    @property
    def base(self) -> n.Base:
        return self.element.type.base

    @property
    def rank(self) -> int:
        return len(self.axes)

    @property
    def stored_type(self) -> n.Type:
        """That of a variable or an array that holds it. A Python integer may need all 8 bytes."""
        return n.INTEGER8 if self.weak and self.base is n.Base.INTEGER else self.type

    def at(self, places: Sequence[n.Expr]) -> n.Expr:
        """The element at these indices, the last axis first."""
        return substitute(self.element, {p.symbol: i for p, i in zip(PLACES, places, strict=False) if i is not p})

    def rearranged(self, axes: Sequence[Axis], places: Sequence[n.Expr]) -> Value:
        """The same memory under other axes. `places` gives the old indices in terms of the new."""
        if self.mask is not None:
            raise Unsupported("the result of a boolean index cannot be indexed or reshaped", "Use np.where instead.")
        if self.narrowest:
            raise Unsupported(*VAGUE)
        return replace(
            self, element=self.at(places), axes=tuple(axes), weak=False, present=None, narrowest=None, items=None
        ).tidy()

    def tidy(self) -> Value:
        """An axis of length 1 must not depend on its place, so that it broadcasts."""
        singles = {PLACES[k].symbol: build.ZERO for k, axis in enumerate(self.axes) if axis.is_single}
        return replace(self, element=substitute(self.element, singles)) if singles else self

    def computed(self, element: n.Expr) -> Value:
        """A new value of the same shape."""
        return Value(element, self.axes, self.weak, mask=self.mask, narrowest=self.narrowest)


@dataclass(frozen=True)
class Library:
    """A module, function or type that is known by name, such as `numpy.exp`."""

    name: str


@dataclass(frozen=True)
class Record:
    """An object with attributes, which are kept beside the local names, under `(key, attribute)`."""

    key: Hashable
    fields: tuple[str, ...]
    type: n.DerivedType | None = None
    axes: tuple[Axis, ...] = ()  # of an array of records
    present: n.Expr | None = None


@dataclass(frozen=True)
class Opaque:
    """Stands for a value that cannot be translated, and is refused only if it is used. No reason: already refused."""

    reason: str = ""
    hint: str = SUBSET


@dataclass(frozen=True)
class Rows:
    """The items of a list comprehension, along the first axis of an array."""

    value: Value
    flat: bool = False  # each row holds several items


def leaves(thing: Any) -> Iterator[Value]:
    if isinstance(thing, Value):
        yield thing
    elif isinstance(thing, slice):
        yield from leaves((thing.start, thing.stop, thing.step))
    elif isinstance(thing, tuple | list):
        for item in thing:
            yield from leaves(item)


def memory(expr: n.Expr) -> Memory:
    """What a designator is part of; empty for any other expression."""
    if isinstance(expr, n.Index | n.Substring):
        return memory(expr.base)
    if isinstance(expr, n.Component):
        return (*base, expr.field) if (base := memory(expr.base)) else ()
    return (expr.symbol,) if isinstance(expr, n.Var) else ()


def whole(designator: n.Expr, axes: Sequence[Axis]) -> Value:
    """A variable with these axes."""
    subscripts = tuple(build.add(place, 1) for place in PLACES[: len(axes)])
    return Value(n.Index(designator, subscripts) if axes else designator, tuple(axes), view=bool(axes)).tidy()


def integer(expr: n.Expr | int) -> Value:
    return number(expr) if isinstance(expr, int) else Value(expr, weak=True)


def number(value: bool | int | float | complex | str) -> Value:
    """A Python literal. Python's integers are read as 8-byte ones, but kept at 4 bytes while that must be enough."""
    if isinstance(value, str):
        return Value(n.Literal(value, n.Type(n.Base.CHARACTER, 1, build.integer(len(value)))))
    if type(value) is int:
        if not -(2**63) <= value < 2**63:
            raise Unsupported("this integer does not fit in 64 bits", "Write it as a float.")
        return Value(n.Literal(value, n.INTEGER if abs(value) < 2**24 else n.INTEGER8), weak=True)
    return Value(n.Literal(value, {bool: n.LOGICAL, float: n.REAL8, complex: COMPLEX8}[type(value)]), weak=True)


def constant(thing: Any) -> Any:
    """The Python value of a scalar that is known while translating, or None. A named real may be tuned later."""
    if not isinstance(thing, Value) or thing.axes or any(s.type.base is n.Base.REAL for s in symbols(thing.element)):
        return None
    known = constants.evaluate(thing.element)
    return known.item() if isinstance(known, np.generic) else known


def index(thing: Any) -> n.Expr:
    """A scalar integer as a subscript or size."""
    if not isinstance(thing, Value) or thing.axes or thing.base is not n.Base.INTEGER:
        raise Unsupported(f"an integer is needed here, not {describe(thing)}", "Convert it with int(...).")
    form = linear(thing.element)
    if any(abs(part) >= 2**31 for part in (form.constant, *form.terms.values())):
        raise Unsupported("a subscript, a size or an end of a range must fit in 32 bits", "Use a smaller one.")
    return form.expr()


def describe(thing: Any) -> str:
    if isinstance(thing, Value):
        name = "str" if thing.base is n.Base.CHARACTER else dtype(thing.type).name
        return f"a {thing.rank}-dimensional array of {name}" if thing.axes else f"a scalar {name}"
    return (
        thing.name if isinstance(thing, Library) else "None" if thing is None else f"a {type(thing).__name__.lower()}"
    )


def operand(thing: Any) -> Value:
    if thing is None:
        raise Fails("None is used as a number or an array", "Give it a value first.")
    if not isinstance(thing, Value):
        hint = "Make it an array with np.array(...)." if isinstance(thing, tuple | Rows) else SUBSET
        raise Unsupported(f"a number or an array is needed here, not {describe(thing)}", hint)
    return thing


def full(thing: Any) -> Value:
    """An operand whose shape matters."""
    value = operand(thing)
    if value.narrowest is not None:
        raise Unsupported(*VAGUE)
    if value.mask is not None:
        raise Unsupported("the result of a boolean index cannot be used here", "Use np.where instead.")
    return value
