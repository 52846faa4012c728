"""The variables that a body hands from trip to trip, and the lanes that they must have for that."""

from collections.abc import Callable, Sequence

from fgpt.backends.arrays.axes import TRACED
from fgpt.backends.arrays.plan import steps as s
from fgpt.backends.arrays.plan.calls import shows_order
from fgpt.backends.arrays.plan.context import CARRIED, TRACEABLE
from fgpt.backends.arrays.plan.names import mask_name
from fgpt.backends.arrays.plan.planner import Planner
from fgpt.backends.arrays.plan.spans import Span
from fgpt.backends.arrays.plan.storage import is_allocated_early
from fgpt.backends.arrays.plan.texts import has_size, is_deferred
from fgpt.ir import nodes as n
from fgpt.ir.walk import symbols


def kept(p: Planner, body: n.Body, live: frozenset[n.Symbol], arrays: bool = False) -> list[n.Symbol]:
    """What the body changes and later code needs. With `arrays`, these count even if only their shape lasts."""
    return [x for x in p.writes(body) if p.is_kept(x, live) or (arrays and has_size(x))]


def between_trips(p: Planner, loop: n.Do | n.While) -> frozenset[n.Symbol]:
    test = loop.condition if isinstance(loop, n.While) else loop.running
    needed = p.live.after(loop).union(symbols(test), p.live.before(loop.body[0]) if loop.body else ())
    return needed - {loop.var.symbol} if isinstance(loop, n.Do) else needed


def settle(
    p: Planner, key: n.Stmt, body: n.Body, carried: Sequence[n.Symbol], run: Callable[[], None], traced: bool = False
) -> s.Steps:
    """Plan a body that may run any number of times, until it leaves its variables as it found them."""
    scratch = [x for x in p.writes(body) if x not in carried and not has_size(x) and x.type.base in TRACEABLE]
    p.drop(*(symbol for symbol in scratch if symbol not in p.live.before(body[0])))
    entry, guesses, axes, head = p.facts, p.heads.get(id(key), {}), set(p.scope.axes), {}
    for symbol in carried:
        guess = guesses.get(symbol)
        facts = p.known(symbol).join(guess if guess and axes.issuperset(guess.lanes) else None)
        head[symbol] = facts._replace(traced=True) if traced else facts
    while True:
        p.facts = {**entry, **head}
        with p.collecting() as steps:
            run()
            grown = {symbol: facts.join(p.facts.get(symbol)) for symbol, facts in head.items()}
            for symbol, facts in head.items() if grown == head else ():
                p.conform(symbol, facts)
        if grown == head or p.obstacle:
            break
        head = grown
    p.heads[id(key)], p.facts = head, entry
    for symbol, facts in head.items():
        p.conform(symbol, facts)
    p.drop(*scratch)
    return tuple(steps)


def carry(
    p: Planner,
    key: n.Stmt,
    name: str,
    body: n.Body,
    carried: Sequence[n.Symbol],
    run: Callable[[], None],
    more: Sequence[n.Symbol] = (),
) -> s.Carry:
    """Plan a body that JAX traces as a function."""
    values = [symbol for symbol in carried if symbol.type.base in CARRIED]
    for symbol in (x for x in values if p.known(x).unset and not x.rank):
        if not (is_deferred(symbol) or is_allocated_early(p, symbol)):
            p.block(f"whether {symbol.name} is allocated", TRACED)
    outer, p.reshaped = p.reshaped, set()
    with p.inside(on_device=True):
        steps = settle(p, key, body, [*values, *more], run, traced=True)
    reshaped, p.reshaped = p.reshaped, outer
    for symbol in carried:
        if symbol not in values or (symbol in reshaped and not is_deferred(symbol)):
            p.block(f"the allocation of {symbol.name}", TRACED)
    effect = p.effects.of(body)
    stops = not effect.actions.isdisjoint(("stop", "io"))  # a file statement that fails acts as a STOP
    return s.Carry(name, tuple(values), stops, p.scope.order.held and shows_order(p, effect), steps)


def counted_trip(p: Planner, loop: n.Do, span: Span, may_leave: bool) -> None:
    """The body of a counted loop, for the lanes that take this trip."""
    mask, waiting, flags = p.scope.mask, p.live.after(loop), []
    if loop.running and p.of(loop.running).fixed:
        p.add(s.Leave, loop.running)
    elif loop.running:
        flags.append(p.flag(loop, "running", "active"))
        p.define(flags[-1], loop.running, mask)
        mask = flags[-1]
        if may_leave and not p.known(mask).traced:
            p.add(s.Leave, n.Var(mask))
    if span.inside:
        flags.append(p.flag(loop, "inside", mask_name(span.inside)))
        p.define(flags[-1], span.inside, mask)
        mask, waiting = flags[-1], waiting | p.live.before(loop)
    with p.masked(mask, waiting if flags else ()), p.inside(ranges=span.ranges(p, loop)):
        p.body(loop.body)
    p.drop(*flags)
