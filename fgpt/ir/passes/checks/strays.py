"""The NaN of a read that evidently leaves its array must not turn into a plausible number in a later statement.

Only such reads are followed, so a model whose subscripts may all be in range pays for no check.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from fgpt.ir import build, intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.analysis.dependence import LoopClass
from fgpt.ir.analysis.effects import SHAPE_INQUIRIES, Effects
from fgpt.ir.passes.checks.relevance import Use, acting, flows, operands
from fgpt.ir.passes.loops.counters import after_each_trip


def follow_strays(
    program: n.Program, effects: Effects, overrun: dict[n.Symbol, str], loops: dict[tuple[str, str], LoopClass]
) -> n.Program:
    """`overrun` gives the arrays of those reads, each with its file and line."""
    follower, known = _Follower(effects, overrun), -1
    edges = [edge for procedure in program.procedures.values() for edge in flows(acting(procedure), effects)]
    while known < len(follower.origins):
        known = len(follower.origins)
        for target, value in edges:
            if target.type.base in n.REALS and target not in follower.origins:
                follower.origins.update((target, origin) for _, _, origin in follower.strays(value, Use()))

    def checked(key: str, body: n.Body, totals: set[n.Symbol]) -> n.Body:
        out: list[n.Stmt] = []
        for stmt in body:
            kind = loops.get((key, stmt.name)) if isinstance(stmt, n.Do) else None
            inside = partial(checked, key, totals={*totals, *(kind.reductions if kind else ())})
            out += follower.statement(stmt if isinstance(stmt, n.Where) else walk.map_bodies(stmt, inside), totals)
        return tuple(out)

    return build.each_procedure(program, lambda each: walk.changed(each, body=checked(each.key, each.body, set())))


class _Follower:
    def __init__(self, effects: Effects, overrun: dict[n.Symbol, str]) -> None:
        self.effects = effects
        self.arrays = {array: f"{walk.full_name(array)} at {site}" for array, site in overrun.items()}
        self.origins: dict[n.Symbol, str] = {}  # the variables that may hold such a NaN

    def strays(self, node: Any, use: Use) -> Iterator[tuple[n.Expr, Use, str]]:
        """The operands that may be such a NaN, each with the read that it comes from."""
        asks = isinstance(node, n.Binary) and node.op in ("==", "/=") and node.left == node.right
        if asks or (isinstance(node, n.Intrinsic) and node.name in SHAPE_INQUIRIES):
            return
        children = list(walk.children(node))
        if isinstance(node, n.Var | n.Index | n.View | n.FunctionCall):
            callee = self.effects.callee(node) if isinstance(node, n.FunctionCall) else None
            symbol = callee.result if callee else walk.root(node)
            known = self.origins | self.arrays if isinstance(node, n.Index) and node.or_nan else self.origins
            if symbol and symbol in known:
                yield node, use, known[symbol]
            children = [child for child in children if not symbol or child is not getattr(node, "base", None)]
            use = use._replace(decides=use.decides and not symbol)
        uses = operands(node, use)
        for child in children:
            yield from self.strays(child, uses.get(id(child), use))

    def statement(self, stmt: n.Stmt, totals: set[n.Symbol]) -> n.Body:
        """The `totals` of the loops around it have no value in any one trip, and their updates must keep their form."""
        hidden = [x for x in self._hidden(stmt, Use()) if walk.root(x[0]) not in totals]
        if not hidden or isinstance(stmt, n.Check):
            return (stmt,)
        if isinstance(stmt, n.Assign) and totals.isdisjoint(walk.symbols(stmt)) and _can_show(stmt, hidden):
            lost = build.connect("or", dict.fromkeys(_is_nan(read) for read, _, _ in hidden))
            return (replace(stmt, value=intrinsics.make("merge", build.no_value(stmt.value.type), stmt.value, lost)),)
        checks = tuple(dict.fromkeys(_check(stmt, *each) for each in hidden))
        return *checks, after_each_trip(stmt, tuple(map(replace, checks))) if isinstance(stmt, n.While) else stmt

    def _hidden(self, stmt: n.Stmt, use: Use) -> Iterator[tuple[n.Expr, Use, str]]:
        """The checks of a WHERE stand before it, so they cannot use what it changes."""
        counters = {each.var.symbol for each in walk.find(walk.header(stmt), n.ImpliedDo)}
        found = self.strays(walk.header(stmt), use)
        yield from (x for x in found if x[1].decides and counters.isdisjoint(walk.symbols((x[0], *x[1].guards))))
        if isinstance(stmt, n.Where):
            for part, mask in ((stmt.body, stmt.mask), (stmt.otherwise, build.negate(stmt.mask))):
                for place, inner in enumerate(part):
                    written = self.effects.of(part[:place]).writes
                    yield from (x for x in self._hidden(inner, use.where(mask)) if walk.root(x[0]) not in written)


def _can_show(stmt: n.Assign, hidden: list[tuple[n.Expr, Use, str]]) -> bool:
    """Whether its result can be NaN too, which does no harm if it is never used."""
    kinds = {intrinsics.TABLE[each.name].category for each in walk.find(stmt.value, n.Intrinsic)}
    elemental = kinds <= {"elemental"} and not walk.holds(stmt.value, n.FunctionCall, n.ArrayConstructor)
    plain = not any(use.guards or use.masks or read.rank > stmt.value.rank for read, use, _ in hidden)
    return stmt.value.type.base is n.Base.REAL and elemental and plain


def _is_nan(value: n.Expr) -> n.Expr:
    return intrinsics.make("isnan", value) if value.type.base is n.Base.REAL else n.Binary("/=", value, value)


def _check(stmt: n.Stmt, read: n.Expr, use: Use, origin: str) -> n.Check:
    test = build.connect("and", [*(mask for mask in use.masks if read.rank in (0, mask.rank)), _is_nan(read)])
    message = f"this decides on a NaN, which may come from the subscript of {origin} that is out of range"
    return n.Check(use.guarded([intrinsics.make("any", test) if test.rank else test]), message, pos=stmt.pos)
