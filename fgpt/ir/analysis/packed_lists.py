"""Lists of the columns in which a scheme acts. Their entries differ, so a store through one ties no trips together.

count = 0
do i = 1, n
  if (active(i)) then
    count = count + 1
    list(count) = i
"""

from __future__ import annotations

from collections.abc import Iterable

from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.affine import Linear, linear
from fgpt.ir.analysis.effects import callees, pairs
from fgpt.ir.analysis.flow import ONWARD, Flow
from fgpt.ir.declarations import all_symbols, sizes
from fgpt.ir.walk import bodies, holds, paths, statements

Facts = frozenset[
    tuple[n.Symbol | None, n.Symbol]
]  # a list whose first `count` entries differ; with no list, `count` is 0


def packed_lists(procedure: n.Procedure, flow: Flow, given: Facts = frozenset()) -> PackedLists:
    return flow.effects.answer(procedure, (PackedLists, given), lambda: PackedLists(procedure, flow, given))


def given_lists(flow: Flow) -> dict[str, Facts]:
    """For each procedure, the lists that all its callers have packed."""
    effects, found = flow.effects, dict[str, Facts]()
    program = effects.program
    unseen = {*program.entries, *effects.recursive, *callees(sizes(all_symbols(program)))}
    for key in reversed(effects.order):  # callers first
        procedure = program.procedures[key]
        given = found[key] = frozenset() if key in unseen else found.get(key, frozenset())
        has_lists = given or any(map(_may_be_list, (*procedure.locals, *effects.procedure(procedure).writes)))
        for call, callee in effects.called(procedure.body):
            here = packed_lists(procedure, flow, given).passed(call, callee) if has_lists else frozenset()
            found[callee.key] = here & found.get(callee.key, here)
    return found


def _may_be_list(symbol: n.Symbol) -> bool:
    return symbol.rank == 1 and symbol.type.base is n.Base.INTEGER


def _same(call: n.Call | n.FunctionCall, callee: n.Procedure) -> dict[n.Symbol, n.Symbol]:
    """The variable that each dummy stands for, if its elements have the same numbers."""
    found = {}
    for formal, actual in pairs(call, callee):
        match actual:
            case (
                n.Var(symbol)
                | n.View(n.Var(symbol), build.ZERO)
                | n.Index(n.Var(symbol), (n.Range(None | build.ONE, _, None),))
            ):
                lower = {dim.lower or build.ONE for dim in (*formal.dims, *symbol.dims)}
                if (
                    formal.rank == symbol.rank
                    and formal.type == symbol.type
                    and lower <= {build.ONE}
                    and not formal.by_value
                ):
                    found[formal] = symbol
    return found


def _renamed(facts: Iterable[tuple[n.Symbol | None, n.Symbol]], names: dict[n.Symbol, n.Symbol]) -> Facts:
    """Variables of modules keep their names."""
    known = (fact for fact in facts if fact[0] and all(x in names or (x and x.is_state) for x in fact))
    return frozenset((names.get(packed, packed), names.get(count, count)) for packed, count in known if packed)


class PackedLists:
    """`given` holds on entry to the procedure, and `end` wherever it returns."""

    def __init__(self, procedure: n.Procedure, flow: Flow, given: Facts = frozenset()) -> None:
        self.flow, self.effects = flow, flow.effects
        self._before: dict[int, Facts] = {}  # each loop and call
        self._returns: list[Facts] = []
        self.end = frozenset() if holds(procedure, n.Goto) else self._body(procedure.body, given)
        self.end = self.end.intersection(*self._returns)

    def passed(self, call: n.Call | n.FunctionCall, callee: n.Procedure) -> Facts:
        """What holds on entry to the callee, in its terms."""
        return _renamed(self._before.get(id(call), ()), {own: formal for formal, own in _same(call, callee).items()})

    def subscripts(self, loop: n.Do) -> dict[Linear | None, Linear]:
        """For each name of the trip's entry of such a list: the counter, shifted by an unknown amount."""
        found: dict[Linear | None, Linear] = {}
        for packed, count in self._before.get(id(loop), ()):
            if packed and (loop.start, loop.stop, loop.step) == (build.ONE, n.Var(count), build.ONE):
                entry, shift = (n.Index(n.Var(packed), (place,)) for place in (loop.var, build.ZERO))
                names = [s.target for s in statements(loop.body) if isinstance(s, n.Assign) and s.value == entry]
                own = [name for name in names if self._only_holds(name, entry, loop)]
                found |= {linear(name): linear(loop.var) + linear(shift) for name in (entry, *own)}
        return found

    def _only_holds(self, name: n.Expr, value: n.Expr, loop: n.Do) -> bool:
        if not isinstance(name, n.Var) or name.rank or name.symbol in self.flow.trip(loop).exposed:
            return False
        return all(stmt == n.Assign(name, value) for *_, stmt in self._writers(name.symbol, loop))

    def _writers(self, symbol: n.Symbol, loop: n.Do) -> list[list[n.Stmt]]:
        return [*paths(loop.body, lambda s: any(a.write and a.symbol is symbol for a in self.effects.accesses(s)))]

    def _body(self, body: n.Body, facts: Facts) -> Facts:
        for stmt in body:
            written = self.effects.of(stmt).writes
            kept = frozenset(fact for fact in facts if written.keys().isdisjoint(fact))
            if isinstance(stmt, n.If) and not holds(stmt.condition, n.FunctionCall):
                ends = [(self._body(part, facts), ONWARD in self.flow.body(part).ends) for part in bodies(stmt)]
                facts = frozenset.intersection(*[found for found, goes_on in ends if goes_on] or [kept])
                continue
            for inner in bodies(stmt):
                self._body(inner, kept)
            if isinstance(stmt, n.Do):
                self._note(stmt, kept)
                counts = (count for packed, count in facts if not packed and count in written)
                kept = kept | {(packed, count) for count in counts for packed in self._packed(stmt, count)}
            elif isinstance(stmt, n.Assign) and isinstance(stmt.target, n.Var) and stmt.value == build.ZERO:
                kept |= {(None, stmt.target.symbol)}
            elif isinstance(stmt, n.Return):
                self._returns.append(facts)
            elif isinstance(stmt, n.Call) and (callee := self.effects.callee(stmt)):
                self._note(stmt, frozenset() if holds(stmt.args, n.FunctionCall) else facts)
                kept |= self._made(stmt, callee)
            facts = kept
        return facts

    def _note(self, stmt: n.Stmt, facts: Facts) -> None:
        self._before[id(stmt)] = facts & self._before.get(id(stmt), facts)  # a pass may have used it twice

    def _made(self, call: n.Call, callee: n.Procedure) -> Facts:
        written = self.effects.procedure(callee).writes
        if callee.key in self.effects.recursive or not any(map(_may_be_list, written)):
            return frozenset()
        return _renamed(packed_lists(callee, self.flow).end, _same(call, callee))

    def _packed(self, loop: n.Do, count: n.Symbol) -> list[n.Symbol]:
        """The list that the loop fills, if `count` is 0 before it."""
        (*around, step), *others = self._writers(count, loop) or [[loop]]
        var = n.Var(count)
        if others or count.rank or any(isinstance(stmt, n.Do | n.While | n.Where) for stmt in around):
            return []
        if not (isinstance(step, n.Assign) and step.target == var and linear(step.value) == linear(var) + 1):
            return []
        body = next(part for part in bodies([loop, *around][-1]) if any(stmt is step for stmt in part))
        code = [stmt for stmt in body if not isinstance(stmt, n.Comment)]
        match next((after for stmt, after in zip(code, code[1:], strict=False) if stmt is step), None):
            case n.Assign(n.Index(n.Var(packed), (place,)), value) as store if (place, value) == (var, loop.var):
                # Until the count goes up, the counter of a loop from 1 is past the entries.
                first = loop.body[: next(i for i, stmt in enumerate(loop.body) if stmt is [*around, step][0])]
                spare = n.Index(n.Var(packed), (loop.var,)) if (loop.start, loop.step) == (build.ONE,) * 2 else None
                harmless = {id(store), *(id(s) for s in first if isinstance(s, n.Assign) and s.target == spare)}
                if packed.type == loop.var.type and all(id(x[-1]) in harmless for x in self._writers(packed, loop)):
                    return [packed]
        return []
