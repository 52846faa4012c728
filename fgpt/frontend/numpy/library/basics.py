"""Python's own functions for counting and printing."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from fgpt.frontend.numpy import indexing, integers
from fgpt.frontend.numpy.builder import Builder
from fgpt.frontend.numpy.errors import Unsupported
from fgpt.frontend.numpy.library.table import defines
from fgpt.frontend.numpy.values import Record, Value, describe, full, index, integer, number
from fgpt.ir import build, intrinsics
from fgpt.ir import nodes as n
from fgpt.ir.affine import linear


@dataclass(frozen=True)
class Counted:
    """What a `for` loop goes over: the counter's values, with `last` included, and the item for each."""

    start: n.Expr
    last: n.Expr
    step: n.Expr = build.ONE
    item: Callable[[n.Expr], Any] = integer

    @property
    def trips(self) -> n.Expr:
        return linear(build.trips(self.start, self.last, self.step)).expr()

    def loop(self, counter: n.Var) -> n.Do:
        return n.Do(counter, self.start, self.last, self.step, ())

    def nth(self, k: n.Expr) -> Any:
        return self.item(build.add(self.start, build.multiply(k, self.step)))


def counted(b: Builder, thing: Any) -> Counted:
    if isinstance(thing, Counted):
        return thing
    if not isinstance(thing, Value) or not thing.axes:
        raise Unsupported(f"cannot loop over {describe(thing)}", "Loop over a range or an array.")
    array = full(b.named(thing, "items"))
    return Counted(build.ZERO, build.subtract(array.axes[-1].size, 1), item=lambda k: indexing.row(array, k))


@defines("range")
def _range(b: Builder, first: Any, stop: Any = None, step: Any = None) -> Counted:
    ends = (number(0), first) if stop is None else (first, stop)
    start, end = (b.settled(index(x)) for x in ends)
    for each in ends:
        integers.require_counter(b, each.element)
    by = build.ONE if step is None else b.settled(index(step))
    known = linear(by).value
    if known == 0:
        raise Unsupported("the step of a range cannot be zero", "Fix it.")
    sign = intrinsics.make("sign", build.ONE, by) if known is None else build.integer(1 if known > 0 else -1)
    return Counted(start, build.subtract(end, sign), by)


@defines("reversed")
def _reversed(b: Builder, items: Any) -> Any:
    if isinstance(items, tuple):
        return items[::-1]
    steps = counted(b, items)
    if linear(steps.step).value in (1, -1):
        return replace(steps, start=steps.last, last=steps.start, step=build.multiply(steps.step, -1))
    return Counted(build.subtract(steps.trips, 1), build.ZERO, build.integer(-1), steps.nth)


@defines("enumerate")
def _enumerate(b: Builder, items: Any, start: Any = None) -> Any:
    first = build.ZERO if start is None else b.settled(index(start))
    if isinstance(items, tuple):
        return tuple((integer(build.add(first, k)), item) for k, item in enumerate(items))
    steps = counted(b, items)
    last = build.subtract(steps.trips, 1)
    return Counted(build.ZERO, last, item=lambda k: (integer(build.add(first, k)), steps.nth(k)))


@defines("zip")
def _zip(b: Builder, first: Any, *others: Any) -> Any:
    if all(isinstance(items, tuple) for items in (first, *others)):
        return tuple(zip(first, *others, strict=False))
    each = [counted(b, items) for items in (first, *others)]
    last = build.subtract(reduce(b.smaller, (steps.trips for steps in each)), 1)
    return Counted(build.ZERO, last, item=lambda k: tuple(steps.nth(k) for steps in each))


@defines("len ft.len")
def _len(b: Builder, thing: Any) -> Value:
    if isinstance(thing, tuple):
        return number(len(thing))
    if isinstance(thing, Value) and thing.base is n.Base.CHARACTER and not thing.axes:
        return integer(intrinsics.make("len", thing.element))
    return integer(
        b.length(thing.axes[-1].size if isinstance(thing, Record) and thing.axes else counted(b, thing).trips)
    )


@defines("slice")
def _slice(b: Builder, first: Any, *rest: Any) -> slice:
    if len(rest) > 2:
        raise Unsupported("a slice has at most three parts", "Fix the call.")
    return slice(first, *rest)


@defines("print")
def _print(b: Builder, *items: Any) -> None:
    """The text is the same, but its spacing and digits are Fortran's."""
    specifiers = n.Specifier("unit", build.integer(6)), n.Specifier("fmt", number("*").element)
    b.emit(n.Io("write", specifiers, tuple(b.fortran(full(item)) for item in items)))
