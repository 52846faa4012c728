"""An element that stands for the rest of its array becomes the column that holds all that the callee uses of it.

In `do i = 1, n; call physics(t(1, i))` the trips can then be seen to keep apart.
"""

from collections import defaultdict
from typing import Any

from fgpt.ir import build, intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.affine import Linear, difference, linear
from fgpt.ir.analysis.effects import Effects, callees, dummy_extents, formals, in_caller
from fgpt.ir.analysis.entry_facts import CallFacts, call_facts, entry_facts
from fgpt.ir.analysis.ranges import Facts, Walker
from fgpt.ir.analysis.reach import Reach
from fgpt.ir.declarations import all_symbols, sizes
from fgpt.ir.passes.arguments.sequence import holding_section, takes_view

Invocation = n.Call | n.FunctionCall


def pass_columns(program: n.Program, effects: Effects) -> n.Program:
    wanted = {key for key, procedure in program.procedures.items() if _has_elements(procedure, effects)}
    if not wanted:
        return program
    for key in effects.order:  # what their callers guarantee counts too
        wanted |= {key} if wanted.intersection(effects.calls[key]) else set()
    unseen = {
        *program.entries,
        *effects.recursive,
        *callees(sizes(all_symbols(program))),
    }
    incoming, procedures, reach = defaultdict[str, list[CallFacts]](list), dict(program.procedures), Reach(effects)
    for key in (key for key in reversed(effects.order) if key in wanted):
        cutter = _Cutter(effects, reach, incoming)
        cutter.facts = entry_facts([] if key in unseen else incoming[key])
        procedures[key] = walk.changed(procedures[key], body=cutter.body(procedures[key].body))
    return build.with_procedures(program, procedures)


def _has_elements(procedure: n.Procedure, effects: Effects) -> bool:
    loops = [loop for loop in walk.statements(procedure.body, n.Call, n.FunctionCall) if isinstance(loop, n.Do)]
    return any(_elements(call, callee) for call, callee in effects.called(loops))


def _elements(call: Invocation, callee: n.Procedure) -> dict[int, tuple[n.Symbol, n.Index]]:
    """By their places, the elements whose own subscripts do not show a section, each with its dummy."""
    given = enumerate(zip(formals(callee), call.args, strict=False))
    return {
        place: (formal, actual)
        for place, (formal, actual) in given
        if isinstance(actual, n.Index) and isinstance(actual.base, n.Var) and not actual.rank
        if takes_view(formal, callee) and not (callee.replacement or formal.part_of or actual.base.symbol.part_of)
        if formal.type.base in (*n.NUMBERS, n.Base.LOGICAL)
        if not holding_section(actual, dummy_extents(formal, call, callee))
    }


class _Cutter(Walker):
    def __init__(self, effects: Effects, reach: Reach, incoming: dict[str, list[CallFacts]]) -> None:
        super().__init__(effects)
        self.reach, self.incoming = reach, incoming

    def statement(self, stmt: n.Stmt) -> n.Body:
        if isinstance(stmt, n.While):
            self.forget_loop(stmt)
        header = walk.header(stmt)
        known = not walk.holds(header, n.ImpliedDo)  # the facts do not follow its counter
        for call, callee in self.effects.called(header):
            self.incoming[callee.key].append(
                call_facts(call, callee, self.facts if known or call is stmt else Facts(), self.effects)
            )
        if self.loops and (known or isinstance(stmt, n.Call)):
            stmt = self._with_columns(walk.rewrite_own(stmt, self._with_columns) if known else stmt)
        return (self.inside(stmt),)

    def _with_columns(self, call: Any) -> Any:
        if not isinstance(call, Invocation) or not (callee := self.effects.callee(call)):
            return call
        cut = {place: self._cut(*pair, call, callee) for place, pair in _elements(call, callee).items()}
        return walk.changed(call, args=tuple(cut.get(place, arg) for place, arg in enumerate(call.args)))

    def _cut(self, formal: n.Symbol, element: n.Index, call: Invocation, callee: n.Procedure) -> n.Expr:
        *leading, last = dummy_extents(formal, call, callee)
        ends = [linear(last)] if last else self._reached(formal, call, callee)
        if not ends or not all(leading):
            return element
        factors = [*([linear(extent)] for extent in leading if extent), ends]
        if section := self._section(element, [each for each in factors if not self._fit(each, Linear(1))]):
            return section
        if last:
            return element
        # A window of a known length can at least move along in a compiled loop.
        most = intrinsics.make("max", *(end.expr() for end in ends), build.ZERO)
        most = intrinsics.make("min", most, build.size(element.base))  # a limit on a search may be huge
        return n.View(element.base, build.offset_of(element), (*leading, most))

    def _reached(self, formal: n.Symbol, call: Invocation, callee: n.Procedure) -> list[Linear]:
        """The last extent of a dummy of assumed size is in effect the greatest of these. Empty if that is not known."""
        low = linear(build.lower(n.Var(formal), formal.rank - 1))
        ends = [
            in_caller(end - low + 1, call, callee) for end in self.reach.of_dummy(callee, formal, formal.rank - 1) or ()
        ]
        return [end for end in ends if end] if all(ends) else []

    def _fit(self, sizes: list[Linear], room: Linear) -> bool:
        return all(self.facts.proves(room - size) for size in sizes)

    def _lies_inside(self, element: n.Index, axes: int) -> bool:
        """Unlike an element, a section is checked. It will run along that many axes.

        Old code passes `t(0, i)` to shift subscripts, `t(1, i + 1)` for no use, and `t(1, i, 1)` to span two axes.
        """
        starts = [linear(each) for each in element.subscripts if isinstance(each, n.Expr)]
        for axis, start in enumerate(starts):
            low, high = map(linear, build.bounds(element.base, axis))
            plain = axis >= axes and not start.constant and all(each.terms for each in starts[axis:])
            for margin in (start - low, *[high - start] * (axis >= axes)):
                if not self.facts.proves(margin) and (not plain or self.facts.proves(self.least(margin) * -1 - 1)):
                    return False
        return True

    def _section(self, element: n.Index, factors: list[list[Linear]]) -> n.Index | None:
        """One that has an axis with enough room for each factor of the dummy's size."""
        array, starts, parts = element.base, [s for s in element.subscripts if isinstance(s, n.Expr)], []
        if not self._lies_inside(element, len(factors)):
            return None
        if not factors:
            inside = self.facts.proves(linear(build.upper(array, 0)) - linear(starts[0]))
            return n.Index(array, (n.Range(starts[0], starts[0]), *starts[1:])) if inside else None
        if len(factors) >= len(starts):
            return None
        for axis, factor in enumerate(factors):
            whole = difference(starts[axis], build.lower(array, axis)) == 0
            room = linear(build.upper(array, axis)) - linear(starts[axis]) + 1
            if not (whole or axis == len(factors) - 1) or not self._fit(factor, room):
                return None
            parts.append(n.Range() if whole else n.Range(starts[axis]))
        return n.Index(array, (*parts, *starts[len(factors) :]))
