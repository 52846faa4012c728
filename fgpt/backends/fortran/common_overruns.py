"""Arguments that run on from one member of a COMMON block into the next, which hides what a call reads and writes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from fgpt.ir import build, constants, walk
from fgpt.ir import nodes as n
from fgpt.ir.affine import linear
from fgpt.ir.analysis.effects import Effects, actuals, pairs
from fgpt.ir.analysis.flow import Flow
from fgpt.ir.passes.storage.sharing import elements_before, fixed_shape


@dataclass(frozen=True)
class Overrun:
    call: n.Call | n.FunctionCall
    callee: n.Procedure
    member: n.Symbol
    condition: n.Expr  # under which it happens

    @property
    def evident(self) -> bool:
        return self.condition == build.TRUE

    def __str__(self) -> str:
        return f"this call runs on from `{self.member.name}` into the next member of its COMMON block"


class Overruns:
    def __init__(self, effects: Effects) -> None:
        self.effects, self.flow = effects, Flow(effects)
        self.blocks = [block for scope in effects.program.scopes for block in scope.commons]
        self.followed = {member for block in self.blocks for member in block.members[:-1]}

    def of(self, tree: object) -> Iterator[Overrun]:
        for call, callee in self.effects.called(tree) if self.followed else ():
            for formal, actual in pairs(call, callee):
                if (member := walk.root(actual)) and member in self.followed:
                    room = build.product(map(build.integer, fixed_shape(member)))
                    tests = [
                        build.connect("and", [*map(_folded, (*guards, build.binary(">", end, room)))])
                        for guards, end in self._ends(call, callee, formal, actual)
                    ]
                    if (condition := build.connect("or", tests)) != build.FALSE:
                        yield Overrun(call, callee, member, condition)

    def with_stops(self, procedure: n.Procedure, only_if_shared: bool = False) -> n.Procedure:
        """With an ERROR STOP before each call that overruns at some sizes, but not at every size."""

        def guard(stmt: n.Stmt) -> n.Body:
            stops = []
            for found in self.of(walk.header(stmt)):
                if not found.evident and (not only_if_shared or self._is_shared(found)):
                    message = f"{stmt.pos.site}: {found}"
                    stop = n.Stop(n.Literal(message, n.STRING), True, pos=stmt.pos)
                    stops.append(n.If(found.condition, (stop,), pos=stmt.pos))
            return *stops, stmt

        return replace(procedure, body=walk.map_statements(procedure.body, guard)) if self.followed else procedure

    def _is_shared(self, found: Overrun) -> bool:
        """Whether the callee may know what follows the member by another name too."""
        names = {block.name for block in self.blocks if found.member in block.members}
        others = {member for block in self.blocks if block.name in names for member in block.members} - {found.member}
        effect = self.effects.procedure(found.callee)
        return not others.isdisjoint([*effect.reads, *effect.writes, *map(walk.root, found.call.args)])

    def _ends(
        self, call: n.Call | n.FunctionCall, callee: n.Procedure, formal: n.Symbol, actual: n.Expr
    ) -> Iterator[tuple[tuple[n.Expr, ...], n.Expr]]:
        """How many elements of the actual's array the call may reach, and under which guards."""
        whole, element = isinstance(actual, n.Var), isinstance(actual, n.Index) and not actual.rank
        if not formal.rank or not (whole or element) or (array := walk.root(actual)) is None:
            return
        if isinstance(actual, n.Index) and (actual.base != n.Var(array) or None in constants.shape(actual.base)[:-1]):
            return
        before = elements_before(array, actual.subscripts) if isinstance(actual, n.Index) else build.ZERO
        given = actuals(call, callee)
        for guards, count in self._reach(formal, callee):
            known = all(s in given or s.storage is n.Storage.PARAMETER for s in walk.symbols((guards, count)))
            guards, end = walk.substitute(guards, given), build.add(before, walk.substitute(count, given))
            if known and not any(walk.find((guards, end), n.FunctionCall)):
                yield guards, end

    def _reach(self, formal: n.Symbol, callee: n.Procedure) -> Iterator[tuple[tuple[n.Expr, ...], n.Expr]]:
        """The declared size, or for an assumed size, the last elements that the callee's subscripts show."""
        extents = build.declared_extents(formal)
        leading = [extent for extent in extents[:-1] if extent]
        if extents[-1]:
            yield (), build.product([*leading, extents[-1]])
        if not formal.dims[-1].assumed_size or callee.key in self.effects.recursive or walk.holds(callee, n.Goto):
            return
        summary, first = self.flow.body(callee.body), linear(build.lower(n.Var(formal), formal.rank - 1))
        for region in (*summary.exposed.get(formal, ()), *summary.changed.get(formal, ())):
            if formal not in (last := region.spans[-1][1]).symbols():
                yield tuple(sorted(region.guards, key=str)), build.product([*leading, (last - first + 1).expr()])
        changed = self.effects.procedure(callee).writes.keys()
        for stmt in callee.body:  # a call under a condition need not happen
            for call, inner in self.effects.called(walk.header(stmt)):
                for dummy, actual in pairs(call, inner):
                    ends = self._ends(call, inner, dummy, actual) if walk.root(actual) is formal else ()
                    yield from (end for end in ends if changed.isdisjoint(walk.symbols(end)))


def _folded(test: n.Expr) -> n.Expr:
    return constants.fold(test) or test
