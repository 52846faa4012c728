"""The lanes of array constructors and implied DO lists."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from fgpt.backends.arrays.axes import FIXED, Axis, Facts, union, without
from fgpt.backends.arrays.plan.place import Place
from fgpt.backends.arrays.plan.texts import is_ragged
from fgpt.ir import constants
from fgpt.ir import nodes as n


def of_constructor(at: Place, expr: n.ArrayConstructor) -> Facts:
    if isinstance(constants.fold(expr), n.Table):
        return FIXED
    if (found := at_once(at, expr)) is not None:
        return found
    found = FIXED
    for item in items(at, expr.items):
        found |= at.of(item)
        if is_ragged(at, item) and constants.length(expr) is None:
            at.block("the length of these strings", at.of(item))
    if found.lanes and any(isinstance(item, n.ImpliedDo) or item.rank for item in expr.items):
        at.block("this array constructor", Facts(found.lanes), ragged=True)
    return found


def at_once(at: Place, expr: n.ArrayConstructor) -> Facts | None:
    """Of `[(f(i), i = 1, n)]`, if all values of `i` can be taken at once."""
    match expr.items:
        case (n.ImpliedDo((n.Expr(rank=0) as item,)) as loop,) if expr.type.base is not n.Base.CHARACTER:
            _require_bounds(at, loop)
            with as_lane(at, loop) as axis:
                found, obstacle = at.probe(lambda: at.of(item))
            if obstacle and axis in obstacle.lanes:
                return None
            at.obstacle = at.obstacle or obstacle
            return Facts(without(found.lanes, [axis]), found.traced)
    return None


@contextmanager
def as_lane(at: Place, loop: n.ImpliedDo) -> Iterator[Axis]:
    axis = (1, 1, -len(at.scope.axes))
    with counting(at, loop, Facts((axis,))), at.inside(axes=union(at.scope.axes, [axis])):
        yield axis


@contextmanager
def counting(at: Place, loop: n.ImpliedDo, facts: Facts = FIXED) -> Iterator[None]:
    before = at.facts
    at.learn(loop.var.symbol, facts)
    yield
    at.facts = before


def items(at: Place, listed: Sequence[n.Expr | n.ImpliedDo]) -> Iterator[n.Expr]:
    """Each item of a list, while the counters of the implied DOs around it have a value."""
    for item in listed:
        if isinstance(item, n.Expr):
            yield item
            continue
        _require_bounds(at, item)
        with counting(at, item):
            yield from items(at, item.items)


def _require_bounds(at: Place, loop: n.ImpliedDo) -> None:
    for bound in (loop.start, loop.stop, loop.step):
        at.require_fixed(bound, "the length of this implied DO", ragged=True)
