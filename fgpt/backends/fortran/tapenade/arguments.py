"""Actual arguments that Tapenade can follow: whole variables of the dummy's size that overlap nothing else.

It takes an element or a section for all of its array, and then forgets to clear, or clears too much of, the
derivative. So a part of a real array is passed as a copy.
"""

from dataclasses import replace
from typing import TypeVar

from fgpt.backends.fortran.tapenade.heads import is_continuous
from fgpt.backends.fortran.tapenade.signatures import Sizes, at_least_one, extents, in_caller, product, total_size
from fgpt.ir import build, constants, intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.affine import difference
from fgpt.ir.analysis.effects import Effect, Effects, formals, has_shape, pairs
from fgpt.ir.analysis.overlap import may_overlap
from fgpt.ir.errors import Position, refuse
from fgpt.ir.passes.arguments.sequence import holding_section
from fgpt.ir.passes.control.associate import map_subscripts
from fgpt.ir.walk import is_whole

C = TypeVar("C", n.Call, n.FunctionCall)


class Arguments:
    """Rewrites the calls of one statement, and collects the copies to be made `before` and `after` it."""

    def __init__(self, scope: build.Scope, effects: Effects, sizes: Sizes, pos: Position, differentiated: bool) -> None:
        self.scope, self.effects, self.sizes, self.pos = scope, effects, sizes, pos
        self.differentiated = differentiated
        self.before: list[n.Stmt] = []
        self.after: list[n.Stmt] = []
        self.changed: set[n.Symbol | None] = set()  # by the calls so far

    def call(self, call: C) -> C:
        callee = self.effects.callee(call)
        if callee is None:
            return call
        effect: Effect = self.effects.procedure(callee)
        given: dict[n.Symbol, n.Expr] = {f: actual for f, actual in pairs(call, callee) if f is not callee.result}
        self.changed |= {*effect.writes, *(walk.root(actual) for f, actual in given.items() if f in effect.writes)}
        fitted = {}
        for formal, actual in given.items():
            if formal.allocatable or formal.pointer or formal.type.base is n.Base.CHARACTER:
                continue
            if actual.type != formal.type or (actual.rank and not formal.rank):
                message = f"this argument has another type or rank than `{formal.name}` of {callee.name}"
                raise refuse(self.pos, message, "Tapenade cannot follow that. Pass what the procedure declares.")
            root, written = walk.root(actual), formal in effect.writes
            others = [f for f, other in given.items() if f is not formal and may_overlap(actual, other)]
            if root is None:  # the tangent of `v + 1` is that of `v` itself, which the callee may change
                shared = bool(effect.writes.keys() - {callee.result}) and constants.evaluate(actual) is None
            else:
                shared = not written and (bool(others) or (root.is_state and root in effect.reads | effect.writes))
            shape = [in_caller(extent, callee, call) for extent in extents(formal)]
            fitted[formal] = self._fitted(actual, formal, shape, written, shared)
            if written and root and walk.root(fitted[formal]) is not root:
                self._require_copyable(actual, formal, callee, others)
        return replace(call, args=tuple(fitted.get(f, a) for f, a in zip(formals(callee), call.args, strict=False)))

    def _require_copyable(self, actual: n.Expr, formal: n.Symbol, callee: n.Procedure, others: list[n.Symbol]) -> None:
        """Copying back must not undo what the callee did by another name."""
        root, effect = walk.root(actual), self.effects.procedure(callee)
        if formal in effect.reshapes:
            message = f"{callee.name} allocates in an element of `{root}`, which Tapenade cannot follow"
            raise refuse(self.pos, message, "Allocate it in a set-up entry.")
        unbounded = any(f in self.sizes.extents for other in others if other in effect.writes for f in (formal, other))
        if unbounded and (formal.rank or any(other.rank for other in others)):
            message = f"{callee.name} writes two parts of `{root}`, and Tapenade needs to know their sizes"
            raise refuse(self.pos, message, "Declare the sizes of its arguments.")
        if root and root.is_state and root in effect.writes:
            message = f"{callee.name} writes `{root}` both as an argument and by its own name"
            raise refuse(self.pos, message, "Tapenade cannot follow that. Pass a copy.")

    def _fitted(self, actual: n.Expr, formal: n.Symbol, shape: list[n.Expr], written: bool, shared: bool) -> n.Expr:
        """The actual argument, a section that holds just what the dummy covers, or a copy of that."""
        if isinstance(actual, n.Var) and actual.symbol.optional and (shape or formal.optional):
            return actual
        if formal.optional and is_whole(actual) and getattr(walk.last_name(actual), "allocatable", False):
            return actual  # it is absent if it is not allocated
        if shape:
            if not _is_plain(actual):
                actual = self._copy(actual, formal, written)
            if (section := _section(actual, shape, formal in self.sizes.extents)) is None:
                return self._sequence(actual, formal, shape, written)
            actual = section
        risky = self.differentiated and is_continuous(formal.type) and (shared or is_part(actual))
        return self._copy(actual, formal, written) if risky or not _is_plain(actual) else actual

    def _copy(self, actual: n.Expr, formal: n.Symbol, written: bool) -> n.Expr:
        copy = self.scope.array(formal.name, actual.type, actual.rank)
        if written:
            actual = map_subscripts(actual, self._steady)
        value = n.Paren(actual) if is_whole(actual) and actual.rank else actual
        self.before.append(n.Assign(copy, value, pos=self.pos))
        if written and walk.root(actual):
            self.after.append(n.Assign(actual, copy, pos=self.pos))
        return copy

    def _steady(self, subscript: n.Expr) -> n.Expr:
        """The copy goes back to where it came from, even if the callee changes a subscript."""
        moved = any(s in self.changed for s in walk.symbols(subscript)) or any(walk.find(subscript, n.FunctionCall))
        return self.scope.hold("at", subscript, self.before, self.pos) if moved else subscript

    def _sequence(self, actual: n.Expr, formal: n.Symbol, shape: list[n.Expr], written: bool) -> n.Expr:
        """A vector that holds the elements which the dummy stands for."""
        array, skipped = actual, build.ZERO
        if isinstance(actual, n.Index) and not actual.rank:
            array, skipped = actual.base, self.scope.hold("skipped", build.offset_of(actual), self.before, self.pos)  # type: ignore[assignment]
        if is_whole(array) and (symbol := walk.last_name(array)) and symbol.dims and symbol.dims[-1].assumed_size:
            message = f"Tapenade needs the size of `{symbol.name}`, which is not declared"
            raise refuse(self.pos, message, "Declare its extent, or call the procedure from an entry that does.")
        available, needed = build.subtract(total_size(array), skipped), product(shape)
        if formal in self.sizes.extents:
            column = product(shape[:-1])
            columns = build.binary("/", n.Paren(build.subtract(build.add(available, column), 1)), at_least_one(column))
            needed = build.multiply(columns, column) if shape[:-1] else available
        copy, k = self.scope.array(formal.name, actual.type, 1), self.scope.variable("i", n.INTEGER)
        count: n.Expr = intrinsics.make("min", needed, available)
        count = self.scope.hold("count", constants.fold(count) or count, self.before, self.pos)
        self.before.append(n.Allocate(copy, build.dims_of([needed]), pos=self.pos))
        here, there = n.Index(copy, (k,)), _element(array, build.subtract(build.add(skipped, k), 1))
        loop = [(k, build.ONE, count, build.ONE)]
        self.before += build.nest(loop, [n.Assign(here, there, pos=self.pos)], self.pos)
        self.after += build.nest(loop, [n.Assign(there, here, pos=self.pos)], self.pos) if written else ()
        return copy


def _element(array: n.Expr, offset: n.Expr) -> n.Expr:
    """The element of a designator that has `offset` others before it."""
    at = []
    for axis in range(array.rank - 1):
        size = build.extent(array, axis)
        at.append(intrinsics.make("mod", offset, size))
        offset = build.binary("/", offset, size)
    return build.select(array, (*at, offset), (build.ZERO,) * array.rank) if array.rank else array


def is_part(actual: n.Expr) -> bool:
    """Whether it is an element or a section of a variable, or a component of one."""
    symbol = walk.root(actual)
    if symbol is None or symbol.storage is n.Storage.PARAMETER:
        return False
    return any(index.subscripts != (n.Range(),) * len(index.subscripts) for index in walk.find(actual, n.Index))


def _is_plain(actual: n.Expr) -> bool:
    """A scalar number, or a variable that is a whole array or a section by triplets of its last name."""
    if not walk.root(actual):
        return not actual.rank and not actual.type.derived
    vectors = (s for e in walk.find(actual, n.Index) for s in e.subscripts if isinstance(s, n.Expr) and s.rank)
    return not any(vectors) and not any(e.base.rank for e in walk.find(actual, n.Component))


def _section(actual: n.Expr, shape: list[n.Expr], open_ended: bool) -> n.Expr | None:
    """A designator of exactly the elements that a dummy of this shape covers, if there is one."""
    wanted: list[n.Expr | None] = [*shape[:-1], None if open_ended else shape[-1]]
    symbol = walk.last_name(actual)
    if not symbol or not symbol.rank or symbol.dims[-1].assumed_size:
        return None
    if actual.rank:
        if has_shape(actual, wanted) or wanted == [None]:
            return actual
        if not open_ended and difference(total_size(actual), product([*map(build.at_least_zero, shape)])) == 0:
            return actual
        if not is_whole(actual):
            return None
        actual = build.first_element(actual)
    if not isinstance(actual, n.Index):
        return None
    if symbol.rank == 1 and not open_ended:  # a vector holds a dummy of any rank
        wanted = [product(shape)]
    return holding_section(actual, wanted, proved=False)
