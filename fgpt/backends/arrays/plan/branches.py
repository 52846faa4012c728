"""IF: a Python `if` where the condition is one known value, and otherwise both branches under masks."""

from collections.abc import Callable
from functools import partial

from fgpt.backends.arrays.axes import Facts
from fgpt.backends.arrays.plan import absent, trips
from fgpt.backends.arrays.plan import steps as s
from fgpt.backends.arrays.plan.names import mask_name
from fgpt.backends.arrays.plan.planner import Planner
from fgpt.backends.arrays.plan.texts import has_size
from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.affine import linear
from fgpt.ir.analysis.lowered_ranges import terms
from fgpt.ir.passes.control.else_if_chains import is_long
from fgpt.ir.walk import full_name, root

# A branch of this weight is skipped when no point takes it. XLA cannot fuse across the test.
_SKIPPED_IN_NUMPY, _SKIPPED_IN_JAX = 6, 60
_NESTED_SKIPS = 16  # JAX recurses on each as it traces


def branch(p: Planner, stmt: n.If) -> None:
    after, outer, parts = p.live.after(stmt), p.scope.mask, terms(stmt.condition, "and")
    switches = [term for term in parts if p.of(term).fixed]
    if switches == parts:
        p.add(s.Decision, stmt, "if", "its condition is one known value")
        switch(p, stmt.condition, partial(p.body, stmt.body), partial(p.body, stmt.otherwise), after)
        return
    if is_long(stmt):
        # Each mask of a chain follows from all before it, and XLA's time to compile that grows faster than the chain.
        p.instead(p.rewrites.short_chains(p.procedure, stmt))
        return
    condition = build.connect("and", [term for term in parts if term not in switches]) if switches else stmt.condition
    flag = p.flag(stmt, "then", mask_name(condition))
    waiting = p.live.before(stmt.otherwise[0]) if stmt.otherwise else after

    def taken() -> None:
        p.define(flag, condition, outer)
        _masked(p, stmt, stmt.body, flag, waiting)

    if switches:
        # What a switch turns off may use arrays that are absent or not allocated.
        live = after.union([flag], waiting) if stmt.otherwise else after
        switch(p, build.connect("and", switches), taken, lambda: None, live, unsure=True)
    else:
        taken()
    if stmt.otherwise:
        other = p.flag(stmt, "else", mask_name(condition, holds=False))
        p.define(other, n.Unary("not", n.Var(flag)), outer)
        _masked(p, stmt, stmt.otherwise, other, after)
        p.drop(other)
    p.drop(flag)


def switch(
    p: Planner,
    condition: n.Expr,
    yes: Callable[[], None],
    no: Callable[[], None],
    live: frozenset[n.Symbol],
    unsure: bool = False,
) -> None:
    """A Python `if` with two branches, after both of which every variable has the same lanes."""
    start, ends, arms = p.facts, [], []
    for plan, holding in ((yes, terms(condition, "and")), (no, [*map(build.negate, terms(condition, "or"))])):
        p.facts = start
        for test in (test for test in holding if isinstance(test, n.Intrinsic) and test.name == "allocated"):
            if (symbol := root(test.args[0])) and symbol in start:
                p.learn(symbol, start[symbol]._replace(unset=False))
        with p.collecting() as steps, p.inside(switches=(*p.scope.switches, *holding)):
            plan()
        ends.append(p.facts)
        arms.append(steps)
    first, second = ends
    differing = {symbol for symbol, _ in first.items() ^ second.items()} if first is not second else set()
    changed = [symbol for symbol in {**first, **second} if symbol in differing] if differing else []
    kept = [symbol for symbol in changed if has_size(symbol) or p.is_kept(symbol, live)]
    joined = {symbol: (first.get(symbol) or second[symbol]).join(second.get(symbol)) for symbol in kept}
    for p.facts, arm in zip(ends, arms, strict=True):
        with p.collecting() as steps:
            for symbol, wanted in joined.items():
                p.conform(symbol, wanted)
        arm += steps
    p.drop(*(symbol for symbol in changed if symbol not in joined))
    p.steps.append(s.Switch(p.scope, start, condition, tuple(arms[0]), tuple(arms[1]), unsure))


def if_present(p: Planner, stmts: n.Body, arguments: list[n.Symbol]) -> None:
    """Statements that use these variables. Without them, it is an error for any point to get here."""
    lack = "absent" if all(symbol.optional for symbol in arguments) else "not allocated"
    message = f"{' or '.join(map(full_name, arguments))} is used, but is {lack}"
    fail = partial(p.plain, n.Check(build.TRUE, message, pos=stmts[0].pos))
    switch(p, absent.presence(arguments), partial(p.body, stmts), fail, p.live.after(stmts[-1]))


def where(p: Planner, stmt: n.Where) -> None:
    outer = p.scope.elements or p.scope.mask
    flags = [p.flag(stmt, str(holds), mask_name(stmt.mask, holds), stmt.mask.rank) for holds in (True, False)]
    p.define(flags[0], stmt.mask, outer)
    p.define(flags[1], n.Unary("not", n.Var(flags[0])), outer)
    for flag, part in zip(flags, (stmt.body, stmt.otherwise), strict=True):
        with p.inside(elements=flag):
            p.body(part)
    p.drop(*flags)


def _masked(p: Planner, stmt: n.If, body: n.Body, flag: n.Symbol, waiting: frozenset[n.Symbol]) -> None:
    mask, after, order = p.known(flag), p.live.after(stmt), p.scope.order
    reason = f"its condition {'differs between points' if mask.lanes else 'is traced'}"
    weight = p.context.weight(p.procedure, body) + _SKIPPED_IN_JAX * (id(stmt) in p.rewrites.chained)
    if not mask.traced:
        skipped = weight >= _SKIPPED_IN_NUMPY or "iterate" in p.effects.of(body).actions
    else:
        usual = body is stmt.body and _misses_one_trip(p, stmt.condition)
        skipped = weight >= _SKIPPED_IN_JAX and p.scope.skips < _NESTED_SKIPS and not usual
    reports = p.scope.axes and "print" in p.effects.of(body).actions and _stops(p, body, set())
    if reports and not order.held and not mask.traced and len(order.nest) == len(p.scope.axes):
        # Only the first point that reports trouble and stops does so in the Fortran.
        first = p.flag(body[0], "first", "first")
        with p.masked(flag):
            p.add(s.FirstPoint, first)
        p.learn(first, Facts(p.scope.axes))
        flag, order = first, order._replace(single=True)

    def skip() -> None:
        p.add(s.Decision, stmt, "skip", f"{reason}, and the branch is long")
        if mask.traced:
            _skip_traced(p, body, flag, after)
            return
        steps = trips.settle(p, body[0], body, trips.kept(p, body, after, arrays=True), partial(p.body, body))
        p.add(s.Switch, n.Var(flag), steps)

    switched = p.scope.switched or (mask.traced and absent.is_switch(p, stmt.condition))
    with p.masked(flag, waiting), p.inside(order=order, switched=switched):
        if not (skipped and body) or p.attempt(body[0], "skip", skip, lambda obstacle: obstacle.traced and mask.traced):
            p.add(s.Decision, stmt, "mask", reason)
            p.body(body)
    if order is not p.scope.order:
        p.drop(flag)


def _skip_traced(p: Planner, body: n.Body, flag: n.Symbol, after: frozenset[n.Symbol]) -> None:
    carried = trips.kept(p, body, after)
    with p.inside(skips=p.scope.skips + 1):
        carry = trips.carry(p, body[0], f"if_{flag.name}", body, carried, partial(p.body, body))
    p.add(s.Skip, carry)


def _misses_one_trip(p: Planner, condition: n.Expr) -> bool:
    """Whether it only leaves out the first or the last trip of a loop, and no mask of the data stands around it."""
    if not isinstance(condition, n.Binary) or condition.op not in (">", "<", "/=") or p.scope.mask:
        return False
    if condition.left.type.base is not n.Base.INTEGER or condition.right.type.base is not n.Base.INTEGER:
        return False
    ranges = [(low, high) for counter, low, high in p.scope.ranges if n.Var(counter) == condition.left]
    return any(
        linear(condition.right) in {">": [low], "<": [high], "/=": [low, high]}[condition.op] for low, high in ranges
    )


def _stops(p: Planner, body: n.Body, seen: set[str]) -> bool:
    """Whether it is certain to."""
    for stmt in body:
        callee = p.effects.callee(stmt) if isinstance(stmt, n.Call) else None
        if isinstance(stmt, n.Stop):
            return True
        if callee and callee.key not in seen:
            seen.add(callee.key)
            if _stops(p, callee.body, seen):
                return True
    return False
