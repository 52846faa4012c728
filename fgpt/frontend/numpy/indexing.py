"""Subscripts as NumPy reads them: negative indices, clipped slices, None, `...`, arrays of indices and masks."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fgpt.frontend.numpy.builder import Builder
from fgpt.frontend.numpy.dtypes import merge
from fgpt.frontend.numpy.errors import Fails, Unsupported
from fgpt.frontend.numpy.values import PLACES, Axis, Value, constant, describe, index
from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.affine import linear
from fgpt.ir.walk import holds


def subscript(b: Builder, array: Value, key: Any, inside: list[n.Expr] | None = None, clips: bool = True) -> Value:
    """`array[key]`. Its elements are designators if the array's are, even where NumPy would make a copy.

    With `inside` it is `ft.safe(array)[key]`: nothing wraps, and the list gets the tests for being in range.
    If it `clips`, an index that is out of range may move to the nearest end instead.
    """
    items = _expanded(array, key)
    masks = [item for item in items if _is_mask(item)]
    arrays = [item for item in items if isinstance(item, Value) and item.axes]
    if masks and len(arrays) > 1:
        raise Unsupported("a boolean index cannot be combined with another array index", "Use np.where instead.")
    if any(item.mask is not None for item in arrays):
        raise Unsupported("the result of a boolean index cannot be used as an index", "Use np.where instead.")
    picked = b.broadcast(arrays) if arrays and not masks else ()

    # Indices that are arrays or integers give their axes in their own place if they are adjacent, and else first.
    fancy = [k for k, item in enumerate(items) if isinstance(item, Value)]
    front = fancy[0] if fancy and fancy[-1] - fancy[0] + 1 == len(fancy) else 0
    start = sum(not isinstance(item, Value) for item in items[front:])

    axes: list[Axis] = []
    places: list[n.Expr] = []
    mask = None
    for k, item in reversed(list(enumerate(items))):
        own = array.axes[len(places) :]
        if item is None:
            axes.append(Axis.of(1))
        elif isinstance(item, slice):
            first, step, size = _slice(b, item, own[0].size, inside is None)
            places.append(build.add(first, build.multiply(PLACES[len(axes)], step)))
            form = linear(first)  # one that evidently starts before the array may be longer than it
            longer = inside is not None and form.constant < 0 and all(factor < 0 for factor in form.terms.values())
            axes.append(Axis(size, size if longer or b.is_declarable(size) else own[0].room))
            if inside is not None:
                inside += _range_tests(b, places[-1], own[0].size, axes)
        elif _is_mask(item):
            for axis, theirs in zip(own, item.axes, strict=False):
                b.require_equal(axis.size, theirs.size)
            mask = item.at(PLACES[len(axes) :])
            places += PLACES[len(axes) : len(axes) + item.rank]
            axes += own[: item.rank]
        else:
            place = index(Value(b.simple(item).at(PLACES[start:]))) if item.axes else b.settled(index(item))
            if inside is None:
                place = _wrapped(b, place, own[0].size)
                _check_constant(place, own[0].size)
            elif clips and (not item.axes or holds(place, n.Index)):
                place = b.smaller(b.larger(place, build.ZERO), build.subtract(own[0].size, 1))
            else:
                inside += _range_tests(b, place, own[0].size, [*[Axis.of(1)] * start, *picked])
            places.append(place)
        if k == front:
            axes += picked
    view = array.view and not arrays and (bool(axes) or ... in (key if isinstance(key, tuple) else [key]))
    return replace(array.rearranged(axes, places), mask=mask, view=view)


def _check_constant(place: n.Expr, size: n.Expr) -> None:
    at, length = linear(place).value, linear(size).value
    if at is not None and length is not None and not 0 <= at < length:
        raise Fails(f"this index is out of range for an axis of length {length}", "Fix the subscript.")


def _range_tests(b: Builder, place: n.Expr, size: n.Expr, axes: Sequence[Axis]) -> list[n.Expr]:
    bounds = [gap for k, a in enumerate(axes) for gap in (linear(PLACES[k]), linear(a.size) - linear(PLACES[k]) - 1)]
    pairs = ((build.ZERO, place), (place, build.subtract(size, 1)))
    return [n.Binary("<=", low, high) for low, high in pairs if not b.at_most(low, high, *bounds)]


def _is_mask(item: Any) -> bool:
    return isinstance(item, Value) and item.base is n.Base.LOGICAL and bool(item.axes)


def _expanded(array: Value, key: Any) -> list[Any]:
    items = list(key) if isinstance(key, tuple) else [key]
    for item in items:
        if not (item is None or item is ... or isinstance(item, Value | slice)):
            raise Unsupported(f"{describe(item)} cannot be an index", "Use integers, slices or arrays.")
    used = sum(item.rank if _is_mask(item) else item is not None and item is not ... for item in items)
    if used > array.rank or items.count(...) > 1:
        raise Unsupported(f"too many indices for {describe(array)}", "Fix the subscript.")
    at = items.index(...) if ... in items else len(items)
    return [*items[:at], *[slice(None)] * (array.rank - used), *items[at + 1 :]]


def _wrapped(b: Builder, place: n.Expr, size: n.Expr) -> n.Expr:
    """A negative index counts from the end."""
    filled = linear(size) - 1  # as nothing is taken from an empty axis
    if b.at_most(build.ZERO, place, filled):
        return place
    if b.at_most(place, build.integer(-1), filled):
        return build.add(place, size)
    return place if b.hope_natural(place) else merge(build.add(place, size), place, n.Binary("<", place, build.ZERO))


def _slice(b: Builder, part: slice, size: n.Expr, clipped: bool) -> tuple[n.Expr, int, n.Expr]:
    """Its first index, its step and its length."""
    step = 1 if part.step is None else constant(part.step)
    if type(step) is not int or not step:
        raise Unsupported("the step of a slice must be a constant integer", "Use a loop, or an array of indices.")
    low, high = (build.ZERO, size) if step > 0 else (build.integer(-1), build.subtract(size, 1))
    first, end = (low, high) if step > 0 else (high, low)
    sized = linear(size)

    def position(bound: Any, is_low: bool) -> n.Expr:
        place = b.settled(index(bound))
        if not clipped:
            return place
        if b.at_most(place, build.integer(-1), sized):
            place = build.add(place, size)
        elif not b.at_most(build.ZERO, place, sized) and not b.hope_natural(place):
            place = merge(build.add(place, size), place, n.Binary("<", place, build.ZERO))
        # Past the other end it makes the length negative, which stands for zero.
        return b.larger(place, low, sized) if is_low else b.smaller(place, high, sized)

    first = first if part.start is None else position(part.start, step > 0)
    end = end if part.stop is None else position(part.stop, step < 0)
    return first, step, count(first, end, step)


def count(start: n.Expr, stop: n.Expr, step: int) -> n.Expr:
    """`len(range(start, stop, step))`, or a negative number for 0."""
    span = build.subtract(stop, start) if step > 0 else build.subtract(start, stop)
    return span if abs(step) == 1 else linear(build.binary("/", build.add(span, abs(step) - 1), abs(step))).expr()


def along(value: Value, axis: Any) -> int:
    """NumPy's number of an axis, as a position in `Value.axes`."""
    number = axis if type(axis) is int else constant(axis)
    if type(number) is not int or not -value.rank <= number < value.rank:
        raise Unsupported(f"the axis must be a constant from {-value.rank} to {value.rank - 1}", "Fix the axis.")
    return value.rank - 1 - number % value.rank


def permuted(value: Value, order: Sequence[int]) -> Value:
    """The value whose k-th axis is its `order[k]`-th, both counted as in `Value.axes`."""
    return value.rearranged([value.axes[k] for k in order], [PLACES[order.index(k)] for k in range(value.rank)])


def row(value: Value, place: n.Expr, k: int = -1) -> Value:
    """At one place, known to be in range, along `Value.axes[k]`. By default that is `value[place]`."""
    k %= value.rank
    found = value.rearranged((*value.axes[:k], *value.axes[k + 1 :]), [*PLACES[:k], place, *PLACES[k : value.rank - 1]])
    return replace(found, view=value.view and bool(found.axes))
