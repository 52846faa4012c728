"""IF: a Python `if` where the condition is one known value, and otherwise both branches under masks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from fgpt.backends.arrays import carries, expressions, order, statements, stores
from fgpt.backends.arrays import code as c
from fgpt.backends.arrays import values as v
from fgpt.backends.arrays.frame import Frame
from fgpt.backends.arrays.values import Value
from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.affine import linear
from fgpt.ir.passes.control.else_if_chains import is_long

# A branch of this weight (see `Unit.weight`) is skipped when no point takes it. XLA cannot fuse across the test.
_SKIPPED_IN_NUMPY, _SKIPPED_IN_JAX = 6, 60
_NESTED_SKIPS = 16  # JAX recurses on each as it traces


def branch(frame: Frame, stmt: n.If) -> None:
    after, outer = frame.live.after(stmt), frame.mask
    switches, rest = _switches(frame, stmt.condition)
    if not rest:
        parts = [partial(statements.body, frame, part) for part in (stmt.body, stmt.otherwise)]
        choose(frame, expressions.value(frame, stmt.condition).code, parts, after)
        return
    if is_long(stmt):
        # Each mask of a chain follows from all before it, and XLA's time to compile that grows faster than the chain.
        statements.rewrite(frame, *frame.unit.short_chains(frame, stmt))
        return
    flag = frame.unit.flag(stmt)

    def taken() -> Value:
        condition = expressions.value(frame, build.connect("and", rest) if switches else stmt.condition)
        condition = stores.unshared(frame, condition)
        mask = frame.hold_mask(v.both(outer, condition), id(stmt))
        waiting = frame.live.before(stmt.otherwise[0]) if stmt.otherwise else after
        _masked(frame, stmt.body, mask, waiting, after, usual=_misses_one_trip(frame, stmt.condition))
        return mask

    def switched() -> None:
        mask = taken()
        frame.bind(frame.name(flag), mask.code, spare=True)
        frame.facts[flag] = v.Facts(mask.lanes, mask.traced)

    if switches:
        # What a switch turns off may use arrays that are absent or not allocated.
        with frame.using(unsure=True):
            test = expressions.value(frame, build.connect("and", switches)).code
        choose(frame, test, [switched, lambda: None], after.union([flag], *map(frame.live.before, stmt.otherwise[:1])))
        mask = frame.stored(flag)
        del frame.facts[flag]
    else:
        mask = taken()
    if stmt.otherwise:
        mask = frame.hold_mask(v.both(outer, v.negation(mask)), id(stmt), "else")
        _masked(frame, stmt.otherwise, mask, after, after)


def _switches(frame: Frame, condition: n.Expr) -> tuple[list[n.Expr], list[n.Expr]]:
    """The parts of a conjunction that are one known value, and the others."""
    if isinstance(condition, n.Paren):
        return _switches(frame, condition.operand)
    if isinstance(condition, n.Binary) and condition.op == "and":
        left, right = _switches(frame, condition.left), _switches(frame, condition.right)
        return left[0] + right[0], left[1] + right[1]
    with frame.suite():
        fixed = expressions.value(frame, condition).fixed
    return ([condition], []) if fixed else ([], [condition])


def choose(frame: Frame, test: c.Code, parts: Sequence[Callable[[], None]], live: frozenset[n.Symbol]) -> None:
    """Emit an `if` with two branches, after both of which every variable has the same lanes."""
    start, ends, suites = frame.facts, [], []
    for part in parts:
        frame.facts = dict(start)
        with frame.suite() as out:
            part()
        ends.append(frame.facts)
        suites.append(out)
    changed = [symbol for symbol in ends[0] | ends[1] if ends[0].get(symbol) != ends[1].get(symbol)]
    kept = [symbol for symbol in changed if symbol.rank or symbol.allocatable or frame.is_kept(symbol, live)]
    joined = {s: (ends[0].get(s) or ends[1][s]).join(ends[1].get(s)) for s in kept}
    for facts, out in zip(ends, suites, strict=True):
        frame.facts = facts
        with frame.using(out=out):
            for symbol, wanted in joined.items():
                frame.conform(symbol, wanted)
    for symbol in changed:
        if symbol not in joined:
            frame.facts.pop(symbol, None)
    frame.out.append(c.Branch(test, tuple(suites[0]), tuple(suites[1])))


def _misses_one_trip(frame: Frame, condition: n.Expr) -> bool:
    """Whether it only leaves out the first or the last trip of a loop, and no mask of the data stands around it."""
    if not isinstance(condition, n.Binary) or condition.op not in (">", "<", "/=") or frame.mask:
        return False
    if condition.left.type.base is not n.Base.INTEGER or condition.right.type.base is not n.Base.INTEGER:
        return False
    end = linear(condition.right)
    ends = [{">": [low], "<": [high], "/=": [low, high]} for s, low, high in frame.ranges if n.Var(s) == condition.left]
    return any(end in each[condition.op] for each in ends)


def _masked(
    frame: Frame,
    body: n.Body,
    mask: Value,
    waiting: frozenset[n.Symbol],
    after: frozenset[n.Symbol],
    usual: bool = False,
) -> None:
    weight, effect = frame.unit.weight(body), frame.effects.of(body)
    weight += _SKIPPED_IN_JAX * (id(frame.stmt) in frame.unit.chained)
    with frame.masked(mask, waiting), order.branch(frame, body):
        if not frame.jax or not mask.traced:
            if weight < _SKIPPED_IN_NUMPY and "iterate" not in effect.actions:
                statements.body(frame, body)
                return
            kept = carries.kept(frame, body, after, arrays=True)
            suite = carries.settle(frame, body[0], body, kept, lambda: statements.body(frame, body))
            frame.out.append(c.Branch(c.call(c.attribute(mask.code, "any")), suite))
        elif usual or weight < _SKIPPED_IN_JAX or not _skip(frame, body, mask, after):
            statements.body(frame, body)


def _skip(frame: Frame, body: n.Body, mask: Value, after: frozenset[n.Symbol]) -> bool:
    def attempt() -> None:
        carry = carries.Carry(frame, body, carries.kept(frame, body, after))
        if any(text in after for text in carry.texts):
            raise v.Varies("a string that is used after this branch", traced=True)
        suite = carry.settle(body[0], lambda: statements.body(frame, body))
        name = frame.fresh("branch", ("branch", id(body[0])), numbered=True)
        carry.define(name, [], [], suite, [], [])
        carry.call(c.call("ft.when", mask.code, c.name(name), *carry.values()), [])

    with frame.using(skips=frame.skips + 1):
        return frame.skips <= _NESTED_SKIPS and carries.tried(frame, body[0], "when", attempt, lambda e: e.traced)
