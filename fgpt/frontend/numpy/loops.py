"""Loops. The body is read again until the variables that it carries from trip to trip can hold what it gives them."""

import ast
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from fgpt.frontend.numpy import indexing, operators
from fgpt.frontend.numpy.builder import Gap
from fgpt.frontend.numpy.errors import Ended, Unsupported
from fgpt.frontend.numpy.joins import Edge, Junction, Key, Plan, reachable, same
from fgpt.frontend.numpy.library.arrays import as_array, vector
from fgpt.frontend.numpy.library.basics import Counted, counted
from fgpt.frontend.numpy.liveness import Search, assigned
from fgpt.frontend.numpy.reader import Loop, Reader
from fgpt.frontend.numpy.values import Axis, Rows, full
from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effect
from fgpt.ir.walk import symbols

_ROOMY_READINGS, _MOST_READINGS = 4, 12


def is_directive(comment: str) -> bool:
    return comment.lower().startswith("$fgpt")


def loop(r: Reader, stmt: ast.For | ast.While) -> None:
    b, after = r.b, r.frame.after
    if isinstance(stmt, ast.While):
        _Carried(r, stmt, None).read()
        return
    over = b.named(r.evaluate(stmt.iter), "items")
    if isinstance(over, tuple):
        _unrolled(r, stmt, over)
        return
    steps = counted(b, over)
    if b.hopes is not None or r.general:
        _Carried(r, stmt, steps).read()
        return
    start = dict(r.names), b.shared, b.pos
    hopes: dict[n.Expr, None] = {}

    def read(hoping: bool) -> None:
        b.hopes, b.pos = hopes if hoping else None, start[2]
        try:
            with r.using(general=not hoping):
                _Carried(r, stmt, steps).read()
        finally:
            b.hopes = None

    returns, problems = len(r.frame.returns.edges), len(r.problems)
    with b.into() as first:
        read(True)
    if not hopes:
        b.out += first
        return
    r.names, b.shared, b.pos = start
    del r.frame.returns.edges[returns:], r.problems[problems:]
    r.branch(build.connect("and", hopes), lambda: read(True), lambda: read(False), after)


def _unrolled(r: Reader, stmt: ast.For, items: tuple[Any, ...]) -> None:
    if any(isinstance(node, ast.Break | ast.Continue) for node in ast.walk(stmt)):
        raise Unsupported("a loop over a list or tuple cannot have `break` or `continue`", "Loop over an array.")
    outer = r.frame.outer
    held = r.frame.path, f"items {stmt.lineno}"
    r.names[held], r.frame.outer = items, (*outer, held)
    try:
        for trip, item in enumerate(items):
            with r.using(unrolled=(*r.unrolled, trip)):
                r.assign(stmt.target, item)
                r.block(stmt.body)
    finally:
        r.frame.outer = outer


@dataclass
class _Carried:
    r: Reader
    stmt: ast.For | ast.While
    steps: Counted | None

    def __post_init__(self) -> None:
        self.returns = len(self.r.frame.returns.edges)

    def read(self) -> None:
        r, b, stmt = self.r, self.r.b, self.stmt
        assert r.frame.function
        junction, entry = Junction(b), r.edge()
        live = reachable(r.frame.live(r.frame.function.liveness.at_head[stmt]), [entry.names])
        # The flag of a loop is a variable even if no trip changes it.
        changed = {r.key(name) for name in assigned([stmt])} | r.guesses.get((r.frame.path, stmt), {}).keys()
        plans = {key: self._first_plan(junction, key, entry) for key in live if key in changed and key in entry.names}
        shared, problems = frozenset[Any](), len(r.problems)
        for reading in range(_MOST_READINGS):
            del r.problems[problems:]
            junction.variables = {key: junction.make(key[1], plan) for key, plan in plans.items()}
            head = entry.names | junction.variables
            kept = [head[key] for key in live if key in head and key not in plans]
            shared |= junction.sharing(entry, kept)
            r.names, b.shared, b.pos = dict(head), shared, junction.pos
            made, edges = self._trip()
            wanted = {}
            for key in live:
                given = [(edge.names[key], edge.facts) for edge in edges if key in edge.names]
                if key in plans or any(key not in head or not same(thing, head[key]) for thing, _ in given):
                    given[:0] = [(names[key], entry.facts) for names in (head, entry.names) if key in names]
                    wanted[key] = junction.plan(key[1].strip(), given, reading < _ROOMY_READINGS)
            if wanted == plans:
                break
            plans = wanted
        else:
            b.pos = junction.pos
            raise Unsupported("the shapes or types of variables change on every trip", "Make the arrays beforehand.")
        # The variables stay, since the pairs name them. Only the checks of writes can come out otherwise.
        while (more := shared.union(*(junction.sharing(edge, kept) for edge in edges))) != shared:
            del r.problems[problems:]
            r.names, b.shared, b.pos = dict(head), (shared := more), junction.pos
            made, edges = self._trip()
        r.guesses[r.frame.path, stmt] = plans
        for edge in (entry, *edges):
            junction.copy(edge)
        for text in filter(is_directive, r.frame.file.comments_above(stmt.lineno)):
            b.out.append(n.Comment(text, pos=junction.pos))
        b.out.append(made)
        r.names, b.shared, b.pos = head, shared, junction.pos

    def _first_plan(self, junction: Junction, key: Key, entry: Edge) -> Any:
        """A loop inside another is read many times, so start from the types that it had last."""
        plan = junction.plan(key[1].strip(), [(entry.names[key], entry.facts)])
        last = self.r.guesses.get((self.r.frame.path, self.stmt), {}).get(key)
        if isinstance(plan, Plan) and isinstance(last, Plan) and plan.weak and last.type.base is plan.type.base:
            return replace(plan, type=last.type, weak=last.weak)
        return plan

    def _trip(self) -> tuple[n.Stmt, list[Edge]]:
        r, b, stmt, steps = self.r, self.r.b, self.stmt, self.steps
        own, pos, returns = Loop(b.label("loop")), b.pos, r.frame.returns.edges
        # Returns that an earlier reading found are not in the program.
        del returns[self.returns :]
        r.frame.loops.append(own)
        try:
            with b.into() as body, r.using(conditional=True):
                if isinstance(stmt, ast.While):
                    test = operators.truth(r.evaluate(stmt.test))
                    self._body(own, lambda: None)
                    return n.While(test, (Gap(body),), own.name, pos=pos), own.edges
                assert steps
                running = r.get(r.key(stmt.flag)).element if isinstance(stmt, Search) else None
                counter = n.Var(b.variable(stmt.target.id if isinstance(stmt.target, ast.Name) else "k", n.INTEGER))
                made = steps.loop(counter)
                with b.counting(made, Effect()):
                    self._body(own, lambda: r.assign(stmt.target, steps.item(counter)))
                return replace(made, body=(Gap(body),), name=own.name, running=running, pos=pos), own.edges
        finally:
            r.frame.loops.pop()

    def _body(self, own: Loop, begin: Callable[[], None]) -> None:
        with suppress(Ended):
            begin()
            self.r.block(self.stmt.body)
            own.edges.append(self.r.edge())


def comprehension(r: Reader, node: ast.ListComp | ast.GeneratorExp) -> tuple[Any, ...] | Rows:
    """A tuple if its length is that of a tuple, and otherwise the rows of an array."""
    keys = [r.key(name.id) for loop in node.generators for name in ast.walk(loop.target) if isinstance(name, ast.Name)]
    outside, during = {key: r.names[key] for key in keys if key in r.names}, r.frame.during
    if any(loop.ifs or loop.is_async for loop in node.generators):
        raise Unsupported("a comprehension cannot have a condition", "Use a loop, or np.where.")
    r.frame.during |= {name for _, name in keys}
    try:
        items: tuple[Any, ...] | Rows = _items(r, node.elt, node.generators)
        return items
    finally:
        r.names = {key: thing for key, thing in r.names.items() if key not in keys} | outside
        r.frame.during = during


def _items(r: Reader, item: ast.expr, loops: list[ast.comprehension]) -> Any:
    b = r.b
    if not loops:
        return (b.named(r.evaluate(item), "item"),)
    over = b.named(r.evaluate(loops[0].iter), "items")
    if isinstance(over, tuple):
        found: list[Any] = []
        for trip, each in enumerate(over):
            with r.using(unrolled=(*r.unrolled, trip)):
                r.assign(loops[0].target, each)
                inner = _items(r, item, loops[1:])
            found += inner if isinstance(inner, tuple) else [inner]
        return tuple(found)
    steps, counter, age = counted(b, over), n.Var(b.variable("k", n.INTEGER)), len(b.locals) - 1
    before, made = dict(r.names), steps.loop(counter)
    with b.into() as body, b.counting(made, Effect()):
        r.assign(loops[0].target, steps.item(counter))
        inner = _items(r, item, loops[1:])
        if any(key[0] != r.frame.path and r.names.get(key, x) is not x for key, x in before.items()):
            raise Unsupported("a comprehension cannot assign to attributes", "Use a loop.")
        single = isinstance(inner, tuple) and len(inner) == 1 and not isinstance(inner[0], Rows)
        row = full(as_array(b, inner[0])) if single else vector(b, inner if isinstance(inner, tuple) else (inner,))
    if any(b.locals.get(symbol, -1) >= age for axis in row.axes for symbol in symbols([axis.size, axis.room])):
        raise Unsupported("the items of this comprehension differ in size", "Fill an array in a loop.")
    rows = b.temporary("items", row.stored_type, [*row.axes, Axis.of(steps.trips)])
    with b.into(body), b.counting(made, Effect()):
        place = build.subtract(build.trips(steps.start, counter, steps.step), 1)
        b.store(indexing.row(rows, place), row)
    b.emit(replace(made, body=tuple(body), name=b.label("items")))
    return Rows(rows, flat=not single)
