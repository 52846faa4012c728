"""The least and the most that a varying integer can be, in terms that hold all through a call of its procedure.

Some limits are only likely, so whoever sizes an array by one must check it at run time.
"""

import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

from fgpt.ir import build, constants, intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.affine import Linear, linear
from fgpt.ir.analysis.effects import SHAPE_INQUIRIES, actuals, dummy_extents, pairs
from fgpt.ir.analysis.flow import Flow
from fgpt.ir.analysis.varying import Varying, length, new_extents

Loops = tuple[n.Do | n.While | n.Body, ...]  # those around a statement, and the branches that it is in
Site = tuple[str, n.Call | n.FunctionCall, Loops]
_SENTINEL = 2**20  # a number above this stands for none


def in_loops(body: n.Body, loops: Loops = ()) -> Iterator[tuple[n.Stmt, Loops]]:
    for stmt in body:
        yield stmt, loops
        for part in walk.bodies(stmt):
            yield from in_loops(part, (*loops, stmt if isinstance(stmt, n.Do | n.While) else part))


def extreme(values: Iterable[n.Expr | None], most: bool) -> n.Expr | None:
    """None if any is, or if there are none."""

    def is_inside(a: n.Expr, b: n.Expr) -> bool:
        return linear(a).at_most(linear(b)) if most else linear(b).at_most(linear(a))

    kept: list[n.Expr] = []
    for value in values:
        if value is None:
            return None
        if not any(is_inside(value, other) for other in kept):
            kept = [*(other for other in kept if not is_inside(other, value)), build.convert(value, n.INTEGER)]
    return intrinsics.make("max" if most else "min", *kept) if len(kept) > 1 else next(iter(kept), None)


class ProgramLimits:
    def __init__(self, flow: Flow, varying: Varying, keys: list[str], stored: Callable[..., n.Expr | None]) -> None:
        """`stored(key, dummy, axis)` is the extent of the array that holds a dummy, if that is longer than it."""
        self.flow, self.effects, self.varying, self.stored = flow, flow.effects, varying, stored
        self.of = cache(lambda key: Limits(self, self.effects.program.procedures[key]))
        self.sites = defaultdict[str, list[Site]](list)
        for key in keys:
            for stmt, loops in in_loops(self.effects.program.procedures[key].body):
                for call, callee in self.effects.called(walk.header(stmt)):
                    self.sites[callee.key].append((key, call, loops))
        # The limits that only callers know: for each new dummy, what each call gives it.
        self.passed: dict[n.Symbol, dict[tuple[str, int], n.Expr]] = {}


class Limits:
    def __init__(self, program: ProgramLimits, procedure: n.Procedure) -> None:
        self.program, self.procedure, self.effects = program, procedure, program.effects
        self.statements = list(in_loops(procedure.body))
        self.effect = self.effects.of(procedure.body)
        self._known: dict[object, n.Expr | None] = {}

    def _once(self, key: object, find: Callable[[], n.Expr | None]) -> n.Expr | None:
        if key not in self._known:
            self._known[key] = None  # what depends on itself has no limit
            self._known[key] = find()
        return self._known[key]

    def is_steady(self, tree: Any) -> bool:
        """Whether it does not vary, and can be worked out anywhere in the procedure."""
        if isinstance(tree, n.Var):
            symbol = tree.symbol
            given = symbol.storage is not n.Storage.LOCAL and not symbol.optional and symbol not in self.effect.writes
            return given and not self.program.varying.at_all(tree)
        if isinstance(tree, n.Intrinsic) and tree.name in SHAPE_INQUIRIES:
            array = tree.args[0].symbol if isinstance(tree.args[0], n.Var) else None
            if not array or array.optional or array in self.effect.reshapes:
                return False
            return array.storage is not n.Storage.LOCAL and not self.program.varying.at_all(tree)
        return not isinstance(tree, n.FunctionCall) and all(map(self.is_steady, walk.children(tree)))

    def limit(self, expr: n.Expr, most: bool, loops: Loops = ()) -> n.Expr | None:
        if self.is_steady(expr) and not expr.rank:
            return expr
        form = Linear(0, {expr: 1}) if expr.rank and not isinstance(expr, n.Binary) else linear(expr, False)
        total = Linear(form.constant)
        for term, factor in form.terms.items():
            found = term if self.is_steady(term) and not term.rank else self._term(term, most == (factor > 0), loops)
            if found is None:
                return None
            total += linear(found, False) * factor
        return total.expr()

    def extent(self, array: n.Expr, axis: int, loops: Loops = ()) -> n.Expr | None:
        """The most."""
        if operands := build.array_operands(array):
            return next(filter(None, (self.extent(operand, axis, loops) for operand in operands)), None)
        size = length(array, axis)
        if self.is_steady(size):
            return size
        match array:
            case n.Var(symbol):
                return self._once((symbol, axis), lambda: self._own_extent(symbol, axis))
            case n.Index(base, subscripts):
                at, part = [(i, s) for i, s in enumerate(subscripts) if isinstance(s, n.Range) or s.rank][axis]
                if isinstance(part, n.Range) and self.program.varying.at_all(size):
                    return self.extent(base, at, loops) or (self.limit(size, True, loops) if part.stop else None)
            case n.FunctionCall() if (callee := self.effects.callee(array)) and callee.result and callee.result.rank:
                declared = dummy_extents(callee.result, array, callee)[axis]
                return declared and self.limit(declared, True, loops)
        stuck = isinstance(size, n.Intrinsic) and size.name == "size" and size.args[0] is array
        return None if stuck else self.limit(size, True, loops)

    def _own_extent(self, symbol: n.Symbol, axis: int) -> n.Expr | None:
        if stored := self.program.stored(self.procedure.key, symbol, axis):
            return stored
        if declared := build.declared_extents(symbol)[axis]:
            return self.limit(declared, True)
        if symbol.storage is not n.Storage.LOCAL:
            return None
        array, sets = n.Var(symbol), list[tuple[n.Expr, Loops]]()
        for stmt, loops in self.statements:
            if (extents := new_extents(stmt)) and stmt.target == array:  # type: ignore[attr-defined]
                value = getattr(stmt, "value", None)
                if not value or not _is_within(value, array):
                    plain = value and not isinstance(value, n.ArrayConstructor)
                    sets.append((build.inquiry("size", value, axis) if value and plain else extents[axis], loops))
        return self._over(build.inquiry("size", array, axis), sets, True)

    def _over(self, own: n.Expr, sets: list[tuple[n.Expr, Loops]], most: bool) -> n.Expr | None:
        """Of something that takes these values. One that adds to the old value does so on every trip."""
        starts, growth = list[n.Expr | None](), list[n.Expr | None]()
        sets = [(self._in_terms_of(own, value) or value, loops) for value, loops in sets]
        resets = [loops for value, loops in sets if own not in walk.walk(value)]
        for value, loops in sets:
            form = linear(value, False) if not value.rank else Linear(0, {value: 1})
            if form.terms.get(own) != 1:
                starts += [self.limit(value, most, loops)] * (abs(linear(value).value or 0) < _SENTINEL)
                continue
            growth.append(self._growth((form - linear(own, False)).expr(), loops, resets, most))
        total = extreme(starts, most)
        for each in growth:
            total = total and each and build.add(total, each)
        return total

    def _in_terms_of(self, own: n.Expr, value: n.Expr, depth: int = 3) -> n.Expr | None:
        """Through what is set in only one place, as in `n = size(a)`, `allocate(b(n + 1))` and `a = b`."""

        def inlined(node: Any) -> Any:
            symbol = walk.root(node.args[0] if getattr(node, "name", "") == "size" else node)
            if node == own or node.rank or not symbol or symbol.storage is not n.Storage.LOCAL:
                return node
            sets = [s for s, _ in self.statements if getattr(s, "target", None) == n.Var(symbol)]
            found = [s.value for s in sets if isinstance(s, n.Assign)] if isinstance(node, n.Var) else []
            if isinstance(node, n.Intrinsic) and symbol.rank == 1:
                found = [extent for stmt in sets for extent in new_extents(stmt)]
            return (len(found) == 1 and self._in_terms_of(own, found[0], depth - 1)) or node

        new = _unclipped(value, own)
        new = walk.rewrite(new, lambda e: inlined(e) if isinstance(e, n.Var | n.Intrinsic) else e) if depth else new
        return new if own in walk.walk(new) else None

    def _growth(self, step: n.Expr, loops: Loops, resets: list[Loops], most: bool) -> n.Expr | None:
        total = extreme([self.limit(step, most, loops), build.ZERO], most)
        # It starts anew on each trip of the loops round a statement that resets it on the way here.
        depth = max((len(r) for r in resets if len(r) <= len(loops) and all(map(operator.is_, r, loops))), default=0)
        for loop in (loop for loop in loops[depth:] if total != build.ZERO and not isinstance(loop, tuple)):
            trips = build.trips(loop.start, loop.stop, loop.step) if isinstance(loop, n.Do) else None
            count = trips and self.limit(trips, True, loops)
            total = total and count and build.multiply(total, count)
        return total

    def _term(self, term: n.Expr, most: bool, loops: Loops) -> n.Expr | None:
        def each(*operands: n.Expr | None) -> list[n.Expr | None]:
            return [self.limit(operand, most, loops) for operand in operands if operand]

        match term:
            case n.Var() if loop := next((x for x in loops if isinstance(x, n.Do) and x.var == term), None):
                return self._counter(loop, most, loops)
            case n.Var() | n.Index() if symbol := walk.root(term):
                found = self._once((symbol, most, "value"), lambda: self._variable(symbol, most))
                return found or self._once((term, most), lambda: self._by_use(term, most))
            case n.Table(values) if values.size:
                return build.integer(int(values.max() if most else values.min()))
            case n.Intrinsic("min" | "max" as name, args) if (name == "min") == most:
                return extreme(filter(None, each(*args)), not most)
            case n.Intrinsic("min" | "max", args):
                return extreme(each(*args), most)
            case n.Intrinsic("merge", (yes, no, _)):
                return extreme(each(yes, no), most)
            case n.Intrinsic("minval" | "maxval", (source, *_)):
                return each(source)[0]
            case n.Intrinsic("count" | "size" | "abs" | "modulo" | "maxloc" | "minloc" | "findloc") if not most:
                return build.ZERO
            case n.Intrinsic("count" | "size" | "maxloc" | "minloc" | "findloc" as name, (n.Expr() as array, *rest)):
                axis = constants.integer(rest[0]) if name == "size" and rest else None
                sizes = [self.extent(array, k, loops) for k in ([axis - 1] if axis else range(array.rank))]
                return build.product(filter(None, sizes)) if all(sizes) else None
            case n.Intrinsic("mod" | "modulo", (_, n.Expr() as period)) if most:
                return (found := each(period)[0]) and build.subtract(found, 1)
            case n.Binary("*", left, right) if most and all(factors := each(left, right)):
                return build.product(filter(None, factors))
            case n.Binary("/", left, right) if (linear(right).value or 0) > 0:
                return (found := each(left)[0]) and build.binary("/", n.Paren(found), right)
            case n.Convert(operand) if operand.type.base is n.Base.INTEGER:
                return each(operand)[0]
            case n.FunctionCall() if (callee := self.effects.callee(term)) and callee.result:
                return self._returned(term, callee, callee.result, most, loops)
        return None

    def _counter(self, loop: n.Do, most: bool, loops: Loops) -> n.Expr | None:
        step, outer = linear(loop.step).value, tuple(other for other in loops if other is not loop)
        ends = [loop.stop if (step > 0) == most else loop.start] if step else [loop.start, loop.stop]
        return extreme((self.limit(end, most, outer) for end in ends), most)

    def _variable(self, symbol: n.Symbol, most: bool) -> n.Expr | None:
        """Over all that it is ever given. For an array, over all its elements."""
        if symbol.storage is n.Storage.PARAMETER:
            return self._term(constants.fold(n.Var(symbol)) or build.TRUE, most, ())
        # An element that is added to counts for the whole array.
        own, sets = n.Var(n.Symbol(symbol.name, symbol.type) if symbol.rank else symbol), list[tuple[n.Expr, Loops]]()
        for stmt, loops in self.statements:
            for access in (a for a in self.effects.accesses(stmt) if a.write and a.symbol is symbol):
                if isinstance(stmt, n.Do):
                    ends = (stmt.start, build.add(stmt.stop, stmt.step))
                    sets += [(end, loops) for end in ends]
                elif access.call and access.callee and access.formal:
                    found = self._returned(access.call, access.callee, access.formal, most, loops)
                    if found is None:
                        return None
                    sets.append((found, ()))
                elif isinstance(stmt, n.Assign):
                    value = _replaced(stmt.value, stmt.target, own)
                    items = value.items if isinstance(value, n.ArrayConstructor) else [value]
                    if any(isinstance(item, n.ImpliedDo) for item in items):
                        return None
                    sets += [(item, loops) for item in items if isinstance(item, n.Expr)]
                elif not isinstance(stmt, n.Allocate | n.Deallocate):
                    return None
        if symbol.storage is not n.Storage.LOCAL and symbol in self.program.flow.procedure(self.procedure)[0]:
            if (given := self._given(symbol, most)) is None:
                return None
            sets.append((given, ()))
        return self._over(own, sets, most)

    def _given(self, dummy: n.Symbol, most: bool) -> n.Expr | None:
        """What the callers know."""
        key, found = self.procedure.key, dict[tuple[str, int], n.Expr | None]()
        if dummy.is_state or key in self.effects.program.entries:
            return None
        for caller, call, loops in self.program.sites[key]:
            if actual := actuals(call, self.procedure).get(dummy):
                found[caller, id(call)] = self.program.of(caller).limit(actual, most, loops)
        if not found or not all(found.values()):
            return None
        if all(constants.integer(value) is not None for value in found.values()):
            return extreme(found.values(), most)
        name = f"{dummy.name}_{'most' if most else 'least'}"
        passed = n.Symbol(name, n.INTEGER, (), n.Storage.DUMMY, key, intent="in", hidden=True, pos=dummy.pos)
        self.program.passed[passed] = {site: build.convert(value, n.INTEGER) for site, value in found.items() if value}
        return n.Var(passed)

    def _returned(self, call: Any, callee: n.Procedure, formal: n.Symbol, most: bool, loops: Loops) -> n.Expr | None:
        found = self.program.of(callee.key)._term(n.Var(formal), most, ())
        given = dict(pairs(call, callee))
        for symbol in walk.symbols(found):
            if symbol in self.program.passed and (
                own := self.program.passed[symbol].get((self.procedure.key, id(call)))
            ):
                given[symbol] = own
            elif symbol not in given and symbol.storage in (n.Storage.DUMMY, n.Storage.LOCAL):
                return None
        return found and self.limit(walk.substitute(found, given), most, loops)

    def _by_use(self, term: n.Expr, most: bool) -> n.Expr | None:
        """A subscript, or the end of a loop whose counter is one, most likely stays inside that array."""
        if not self.program.varying.by_fields(term):
            return None
        found = []
        for stmt, loops in self.statements:
            ends = {
                loop.var: linear(loop.stop if (linear(loop.step).value == 1) == most else loop.start)
                for loop in loops
                if isinstance(loop, n.Do) and linear(loop.step).value in (1, -1)
            }
            for index in (index for index in walk.find(walk.header(stmt), n.Index) if isinstance(index.base, n.Var)):
                for axis, part in enumerate(index.subscripts):
                    for subscript in (part.start, part.stop) if isinstance(part, n.Range) else [part] * (not part.rank):
                        form = linear(subscript or build.ZERO)
                        form = next((form - linear(i) + end for i, end in ends.items() if form.terms == {i: 1}), form)
                        if form.terms == {term: 1} and (bound := self._bound(index.base, axis, most)):
                            found.append(build.subtract(bound, form.constant))
        return extreme(found, most)

    def _bound(self, array: n.Expr, axis: int, most: bool) -> n.Expr | None:
        low = build.lower(array, axis)
        if not self.is_steady(low) or not most:
            return self.limit(build.upper(array, axis) if most else low, most)
        return (size := self.extent(array, axis)) and build.add(low, build.subtract(size, 1))


def _is_within(value: n.Expr, array: n.Var) -> bool:
    """Whether the value has at most as many elements as the array had."""
    if isinstance(value, n.Intrinsic) and value.name == "pack" and value.args[0] and not any(value.args[2:]):
        return array.rank == 1 and _is_within(value.args[0], array)
    if isinstance(value, n.Index) and value.base == array:
        return all(isinstance(part, n.Range) for part in value.subscripts)
    return value == array or any(_is_within(operand, array) for operand in build.array_operands(value))


def _replaced(tree: n.Expr, old: n.Expr, new: n.Expr) -> n.Expr:
    return walk.rewrite(tree, lambda node: new if node == old else node)


def _unclipped(value: n.Expr, own: n.Expr) -> Any:
    """`size(a)` is never below zero, so `max(size(a), 0)` is the same."""

    def change(node: Any) -> Any:
        if isinstance(node, n.Intrinsic) and node.name == "size" and isinstance(own, n.Intrinsic):
            return own if node.args[0] == own.args[0] and own.args[0] and own.args[0].rank == 1 else node
        return own if isinstance(node, n.Intrinsic) and node.name == "max" and node.args == (own, build.ZERO) else node

    return walk.rewrite(value, change)
