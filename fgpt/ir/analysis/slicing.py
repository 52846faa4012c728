"""The few statements of a long trip that make what it hands on to the next, such as a count or a running time."""

from dataclasses import dataclass, replace
from typing import Any

from fgpt.ir import build, walk
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import SHAPE_INQUIRIES, Effects, actuals, callees, formals
from fgpt.ir.analysis.flow import Flow

_MOST, _RATIO = 60, 8  # statements, and those of the whole trip for each of them
_PLAIN = (*n.NUMBERS, n.Base.LOGICAL)


@dataclass(frozen=True)
class Slice:
    """Has the effect of a trip on the `carried` variables, with no loop, call or jump."""

    carried: tuple[n.Symbol, ...]
    body: n.Body
    temporaries: tuple[n.Symbol, ...]


def carried_slice(loop: n.Do, symbols: list[n.Symbol], procedure: n.Procedure, flow: Flow) -> Slice | None:
    """None unless the rest of the trip is far more work."""
    effect, exposed = flow.effects.of(loop.body), flow.trip(loop).exposed
    moving = walk.symbols((loop.start, loop.stop)).keys() & effect.writes.keys()
    if loop.step != build.ONE or moving:
        return None
    carried = dict.fromkeys(symbols)
    while all(symbol in exposed and is_plain(symbol) for symbol in carried):
        slicer, wanted = _Slicer(flow, build.Scope(procedure)), set(carried)
        body = slicer.body(loop.body, wanted)
        if body is None or not _has_plain_subscripts(body, loop) or not is_small_part(body, loop, flow.effects):
            return None
        if not (more := [symbol for symbol in effect.writes if symbol in wanted and symbol not in carried]):
            return Slice(tuple(carried), body, tuple(slicer.scope.added))
        carried |= dict.fromkeys(more)
    return None


def is_plain(symbol: n.Symbol) -> bool:
    sized = not symbol.dims or not symbol.dims[-1].assumed_size
    return sized and symbol.type.base in _PLAIN and not (symbol.allocatable or symbol.part_of or symbol.changing_bounds)


def is_small_part(part: n.Body, loop: n.Do, effects: Effects) -> bool:
    """Whether the loop has others inside it, or many times as many statements."""
    called = (effects.program.procedures[key].body for key in effects.reached(callees(loop)))
    count, whole = _count(part), (_count(body) for body in (loop.body, *called))
    return count <= _MOST and ("loop" in effects.of(loop.body).actions or sum(whole) > _RATIO * count)


def _count(body: n.Body) -> int:
    return sum(not isinstance(stmt, n.Comment | n.Check) for stmt in walk.statements(body))


def _has_plain_subscripts(body: n.Body, loop: n.Do) -> bool:
    """Each trip gets a copy of an array that it changes, so that must be a short list of settings and not a field.

    No subscript may need a check that only the whole trip makes.
    """
    targets = [walk.subscripts_in(stmt.target) for stmt in walk.find(body, n.Assign)]
    places = walk.symbols([index.subscripts for index in walk.find(body, n.Index)])
    elements = all(not stmt.target.rank for stmt in walk.find(body, n.Assign))
    return elements and not _variables(targets) and not _variables(places) - {loop.var.symbol}


def _variables(tree: Any) -> set[n.Symbol]:
    found = tree if isinstance(tree, dict) else walk.symbols(tree)
    return {symbol for symbol in found if symbol.storage is not n.Storage.PARAMETER}


class _Slicer:
    def __init__(self, flow: Flow, scope: build.Scope) -> None:
        self.effects, self.scope, self.room = flow.effects, scope, _MOST

    def body(self, body: n.Body, wanted: set[n.Symbol], followed: bool = False) -> n.Body | None:
        """Makes `wanted` what is needed before it. It is `followed` if more of the slice comes after it."""
        kept: n.Body = ()
        for stmt in reversed(body):
            if (followed or kept) and walk.jumps_out([stmt]):
                return None
            if not wanted.isdisjoint(self.effects.of(stmt).writes):
                self.room -= 1
                part = self._statement(stmt, wanted, followed or bool(kept)) if self.room else None
                if part is None:
                    return None
                kept = (*part, *kept)
        return kept

    def _statement(self, stmt: n.Stmt, wanted: set[n.Symbol], followed: bool) -> n.Body | None:
        if walk.holds(walk.header(stmt), n.FunctionCall, n.ImpliedDo) and not isinstance(stmt, n.Call):
            return None
        match stmt:
            case n.Assign(target) if target.type.base in _PLAIN and not self.effects.of(stmt).reshapes:
                wanted -= {target.symbol} if isinstance(target, n.Var) else set()
                wanted |= _variables((walk.subscripts_in(target), stmt.value))
                return (replace(stmt),)  # the analyses know statements by their identity
            case n.If(condition):
                other = set(wanted)
                yes, no = self.body(stmt.body, wanted, followed), self.body(stmt.otherwise, other, followed)
                wanted |= other | _variables(condition)
                return None if yes is None or no is None else (n.If(condition, yes, no, pos=stmt.pos),)
            case n.Call() if callee := self.effects.callee(stmt):
                return self._inlined(stmt, callee, wanted)
        return None

    def _inlined(self, call: n.Call, callee: n.Procedure, wanted: set[n.Symbol]) -> n.Body | None:
        given = actuals(call, callee)
        inner = {x.formal for x in self.effects.accesses(call) if x.write and x.symbol in wanted and x.formal}
        if callee.replacement or callee.key in self.effects.recursive or walk.holds(call.args, n.FunctionCall):
            return None
        body = self.body(callee.body, inner)
        if body is None:
            return None
        names: dict[n.Symbol, n.Expr] = {}
        first: list[n.Stmt] = []
        changed = self.effects.of(body).writes
        for symbol in (s for s in walk.symbols(body) if not s.is_state and s.storage is not n.Storage.PARAMETER):
            actual = given.get(symbol)
            if symbol in self.scope.added:
                continue
            if isinstance(actual, n.Var) and _are_alike(symbol, actual.symbol):
                names[symbol] = actual
            elif not _can_copy(symbol, actual) or (symbol in formals(callee) and symbol in changed):
                return None
            else:
                names[symbol] = self.scope.variable(symbol.name, symbol.type)
                # A local is left without a value only on a path that ends in a STOP, which the slice does not have.
                value = actual or (build.FALSE if symbol.type.base is n.Base.LOGICAL else build.ZERO)
                if symbol in inner:
                    first.append(n.Assign(names[symbol], build.convert(value, symbol.type), pos=call.pos))
        asks = walk.find(body, n.Intrinsic)
        if any(each.name in SHAPE_INQUIRIES and each.name != "present" for each in asks):
            return None
        wanted |= _variables(
            [given.get(symbol, n.Var(symbol)) for symbol in inner if symbol in given or symbol.is_state]
        )
        return *first, *walk.rewrite(walk.substitute(body, names), _known_present, "present")


def _are_alike(formal: n.Symbol, actual: n.Symbol) -> bool:
    """Whether a subscript means the same element of both, and `present` has the same answer."""
    lower = [[dim.lower or build.ONE for dim in symbol.dims] for symbol in (formal, actual)]
    numbered = lower[0] == lower[1] == [build.ONE] * formal.rank and formal.rank <= 1
    return numbered and formal.type == actual.type and not (formal.by_value or actual.allocatable)


def _can_copy(symbol: n.Symbol, actual: n.Expr | None) -> bool:
    there = not symbol.optional or (actual is not None and not isinstance(actual, n.Var))
    return there and not symbol.rank and is_plain(symbol)


def _known_present(node: Any) -> Any:
    subject = walk.root(node.args[0]) if isinstance(node, n.Intrinsic) and node.name == "present" else None
    return build.TRUE if subject and not subject.optional else node
