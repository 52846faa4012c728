"""Collects the statements and variables of one procedure, and turns array assignments into loops."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import field, replace
from typing import Any

from fgpt.frontend.numpy import sections
from fgpt.frontend.numpy.dtypes import convert
from fgpt.frontend.numpy.errors import Fails, Unsupported
from fgpt.frontend.numpy.values import PLACES, Axis, Memory, Value, describe, full, memory, number, whole
from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.affine import Linear, linear
from fgpt.ir.analysis.effects import Effects
from fgpt.ir.analysis.ranges import Facts, Walker
from fgpt.ir.errors import NOWHERE, Position
from fgpt.ir.intrinsics import make
from fgpt.ir.walk import children, holds, map_statements, rewrite, substitute, symbols, walk

Sharing = frozenset[frozenset[Memory]]  # pairs of variables that in Python may be one array
UNNAMED = "values"
_LONGEST_FORMULA = 24  # nodes; a longer integer formula gets a variable


@n.node
class Gap(n.Stmt):
    """Room for statements that are known only later, such as the copies at the end of a branch."""

    filling: list[n.Stmt] = field(default_factory=list, compare=False)


class Builder(Walker):
    """Scalars that are not elements of arrays keep their values: arguments and state are assigned only at the end.

    So no fact about them is ever forgotten. Python's indices wrap and its slices are clipped: where the facts show that
    neither happens, subscripts stay linear, and loops over them can be vectorised.
    """

    def __init__(self, key: str, live: Callable[[], Iterable[Value]]) -> None:
        super().__init__(Effects(n.Program((), {}, {})))  # calls are expanded in place
        self.key, self.live = key, live
        self.pos: Position = NOWHERE
        self.out: list[n.Stmt] = []
        self.shared: Sharing = frozenset()
        self.masks: set[n.Symbol] = set()  # read by the mask of some `a[mask]` that has a name
        self.read_only: dict[n.Symbol, tuple[str, str]] = {}  # with the message and the hint
        self.padded: dict[n.Expr, Callable[[], None]] = {}  # the views that are copies, and what puts each back
        self.hopes: dict[n.Expr, None] | None = None  # see `hope_natural`
        self.locals: dict[n.Symbol, int] = {}  # numbered in the order of their making
        self._indices: dict[int, n.Var] = {}
        self._constructs = 0

    # ------------------------------------------------------------ statements

    def emit(self, stmt: n.Stmt) -> None:
        self.out.append(replace(stmt, pos=self.pos))

    @contextmanager
    def into(self, out: list[n.Stmt] | None = None, facts: Facts | None = None) -> Iterator[list[n.Stmt]]:
        """Emit into a nested block. What is learnt in it holds only there."""
        outer = self.out, self.facts
        self.out, self.facts = [] if out is None else out, (facts or self.facts).given()
        try:
            yield self.out
        finally:
            self.out, self.facts = outer

    @contextmanager
    def only_if(self, condition: n.Expr | None) -> Iterator[None]:
        if condition is None or condition == build.TRUE:
            yield
            return
        with self.into() as body:
            yield
        if body:
            self.emit(n.If(condition, tuple(body)))

    def gap(self) -> list[n.Stmt]:
        self.out.append(gap := Gap())
        return gap.filling

    def label(self, stem: str) -> str:
        self._constructs += 1
        return f"{_plain_name(stem)}_{self._constructs}"

    def stop(self, message: str) -> None:
        self.emit(n.Stop(number(message).element, error=True))

    def finished(self) -> n.Body:
        return _filled(self.out)

    def finish(self, taken: set[str]) -> tuple[n.Body, tuple[n.Symbol, ...]]:
        """The body, and the variables that it uses, under names that differ from each other and from `taken`."""
        body = rewrite(self.finished(), sections.tidy, n.Index)
        used = symbols(body)
        declared = [symbol for symbol in self.locals if symbol in used]
        counts: dict[str, int] = {}
        for symbol in declared:
            stem = symbol.name
            while symbol.name in taken:
                counts[stem] = counts.get(stem, 1) + 1
                symbol.name = f"{stem}_{counts[stem]}"
            taken.add(symbol.name)
        return body, tuple(declared)

    # ------------------------------------------------------------ integers

    def learn(self, test: n.Expr, true: bool = True) -> None:
        """From a test whose outcome is known. Elements of arrays may change, so nothing is learnt of them."""

        def lasting(node: n.Node) -> n.Node:
            fleeting = isinstance(node, n.Binary) and node.op in n.COMPARISONS and holds(node, n.Index)
            return build.TRUE if fleeting else node

        self.facts.assume(rewrite(test, lasting, n.Index), true)

    def at_most(self, low: n.Expr, high: n.Expr, *given: Linear) -> bool:
        """Whether `low <= high` follows, if each of `given` is at least zero too."""
        return (self.facts.given(*given) if given else self.facts).proves(linear(high) - linear(low))

    def smaller(self, a: n.Expr, b: n.Expr, *given: Linear) -> n.Expr:
        return a if self.at_most(a, b, *given) else b if self.at_most(b, a, *given) else make("min", a, b)

    def larger(self, a: n.Expr, b: n.Expr, *given: Linear) -> n.Expr:
        return a if self.at_most(b, a, *given) else b if self.at_most(a, b, *given) else make("max", a, b)

    # ------------------------------------------------------------ what keeps its value

    def is_declarable(self, expr: n.Node) -> bool:
        """Whether it can be worked out on entry, as the bound of an automatic array is."""
        match expr:
            case n.Intrinsic("size" | "present" | "allocated", (n.Expr() as array, *_)):
                return memory(array)[0] not in self.locals
            case n.Var() | n.Component() | n.Index():
                path = memory(expr)
                plain = not any(symbol.rank or symbol.optional or symbol.allocatable for symbol in path)
                return plain and path[0] not in self.locals and expr not in PLACES
        return all(map(self.is_declarable, children(expr)))

    def hope_natural(self, place: n.Expr) -> bool:
        """Take a subscript not to be negative, if a test before the outermost loop can tell.

        That loop is then read twice, and the plain subscripts of the first reading let it be vectorised.
        """
        least = self.least(form := linear(place))
        if self.hopes is None or least == form or not least.terms or not self.is_declarable(least.expr()):
            return False
        self.hopes[n.Binary(">=", least.expr(), build.ZERO)] = None
        return True

    def is_steady(self, expr: n.Expr) -> bool:
        """Whether a scalar needs no variable of its own: no statement can change it, and it is short."""
        if isinstance(expr, n.Literal | n.Var | n.Component):
            return not holds(expr, n.Index)
        nodes = [node for node in walk(expr) if isinstance(node, n.Expr)]
        counting = all(node.type.base in (n.Base.INTEGER, n.Base.LOGICAL) or memory(node) for node in nodes)
        exact = expr.type.base is n.Base.INTEGER or (expr.type.base is n.Base.LOGICAL and self.is_declarable(expr))
        return exact and counting and len(nodes) <= _LONGEST_FORMULA and not holds(expr, n.Index)

    def settled(self, expr: n.Expr) -> n.Expr:
        """A scalar integer in terms that no later statement changes."""
        return self.hold(Value(expr), "index").element if holds(expr, n.Index) else expr

    def named(self, thing: Any, name: str) -> Any:
        """What a name refers to once the thing is assigned to it."""
        if isinstance(thing, tuple):
            return tuple(self.named(item, name) for item in thing)
        if isinstance(thing, slice):
            return slice(*self.named((thing.start, thing.stop, thing.step), name))
        if not isinstance(thing, Value):
            return thing
        if thing.axes and thing.view:
            symbol = memory(thing.element)[0]
            if symbol.name == UNNAMED and symbol in self.locals:
                symbol.name = _plain_name(name)
            return replace(thing, items=None)
        if thing.mask is not None:
            self.masks.update(symbols(thing.mask))
        return thing if not thing.axes and self.is_steady(thing.element) else self.hold(thing, name)

    # ------------------------------------------------------------ variables

    def variable(self, name: str, type: n.Type, rooms: Sequence[n.Expr | None] = ()) -> n.Symbol:
        text = type.base is n.Base.CHARACTER
        symbol = n.Symbol(_plain_name(name), replace(type, length=None), owner=self.key, pos=self.pos)
        if text and rooms:
            raise Unsupported("an array of strings cannot be made or copied", "Use the strings one by one.")
        if text or not all(room and self.is_declarable(room) for room in rooms):
            symbol.dims, symbol.allocatable = (n.Dim(),) * len(rooms), True
        else:
            symbol.dims = build.dims_of(filter(None, rooms))
        self.locals[symbol] = len(self.locals)
        return symbol

    def temporary(self, name: str, type: n.Type, axes: Sequence[Axis]) -> Value:
        symbol = self.variable(name, type, [axis.room for axis in axes])
        if symbol.allocatable and axes:
            self.emit(n.Allocate(n.Var(symbol), build.dims_of(axis.room for axis in axes)))
        return whole(n.Var(symbol), axes)

    def table(self, table: n.Table) -> Value:
        sizes = [build.integer(size) for size in table.values.shape]
        symbol = n.Symbol("table", table.type, build.dims_of(sizes), n.Storage.PARAMETER, self.key, table, pos=self.pos)
        self.locals[symbol] = len(self.locals)
        return replace(whole(n.Var(symbol), [Axis.of(size) for size in sizes]), view=False)

    def hold(self, value: Value, name: str = UNNAMED) -> Value:
        """The value as it is now, in a new variable."""
        held = self.temporary(name, value.type, value.axes)
        with self.only_if(value.present):
            self.store(held, value, value.mask)
        if value.base is n.Base.INTEGER and not value.axes and self.at_most(build.ZERO, value.element):
            self.facts.add(linear(held.element))
        return replace(value, element=held.element, view=held.view and value.mask is None, items=None)

    def simple(self, value: Value) -> Value:
        """The value in a form that can be repeated in a formula without being worked out again."""
        counting = value.base is n.Base.INTEGER and not holds(value.element, n.Index)
        return value if counting or isinstance(value.element, n.Literal) or memory(value.element) else self.hold(value)

    # ------------------------------------------------------------ shapes

    def broadcast(self, values: Sequence[Value]) -> tuple[Axis, ...]:
        axes: list[Axis] = []
        for k in range(max(value.rank for value in values)):
            long = [value.axes[k] for value in values if k < value.rank and not value.axes[k].is_single]
            for other in long[1:]:
                self.require_equal(long[0].size, other.size)
            axes.append(min(long, key=self._awkwardness) if long else Axis.of(1))
        return tuple(axes)

    def _awkwardness(self, axis: Axis) -> tuple[bool, bool]:
        return not self.is_declarable(axis.room), not self.is_declarable(axis.size)

    def require_equal(self, a: n.Expr, b: n.Expr) -> None:
        """Two sizes that must agree. What cannot be shown now is checked when the sizes are known."""
        if same_size(self.facts, a, b):
            return
        lengths = [self.length(size) for size in (a, b)]
        known = [linear(length).value for length in lengths]
        if None not in known:
            if known[0] != known[1]:
                raise Fails(f"axes of lengths {known[0]} and {known[1]} do not match", "Fix the shapes.")
            return
        with self.only_if(n.Binary("/=", *lengths)):
            self.stop("the shapes do not match; an axis that is to broadcast must be made with None")
        self.learn(n.Binary("==", *lengths))

    def length(self, size: n.Expr) -> n.Expr:
        return self.larger(size, build.ZERO)

    # ------------------------------------------------------------ assignment

    def aliases(self, value: Value) -> set[Memory]:
        """The variables that in Python may be the same array as its own, which is among them."""
        own = memory(value.element)
        return {own}.union(*(pair for pair in self.shared if own in pair))

    def share(self, copy: Value, original: Value) -> None:
        """In Python, `copy` may be a view of `original`."""
        if original.view:
            self.shared |= {frozenset((memory(copy.element), other)) for other in self.aliases(original)}

    def write(self, target: Value, value: Value, mask: n.Expr | None = None, ordered: bool = False) -> None:
        """The user's `target[...] = value`, which changes an array in place."""
        place = memory(target.element)
        others = self.aliases(target) - {place}
        for path in sorted({place, *others}, key=lambda path: path[0].name):
            if path[0] in self.read_only:
                raise Unsupported(*self.read_only[path[0]])
        for seen in self.live() if others or place[0] in self.masks else ():
            if seen.axes and memory(seen.element) in others:
                names = " and ".join(sorted(path[-1].name for path in (place, memory(seen.element))))
                message = f"this write is ambiguous: {names} may or may not be views of one array"
                raise Unsupported(message, "Use .copy() where one is made from the other, or write to the original.")
            if seen.mask is not None and place[0] in symbols(seen.mask):
                raise Unsupported(
                    "this changes the mask of a boolean index whose result is still in use", "Use np.where."
                )
        self.store(target, value, mask, ordered)

    def store(self, target: Value, value: Value, mask: n.Expr | None = None, ordered: bool = False) -> None:
        """Assign where `mask` holds. As in NumPy, all of the value is read before any is written, unless `ordered`."""
        if any(not axis.is_single for axis in value.axes[target.rank :]):
            raise Fails(f"cannot assign {describe(value)} to {describe(target)}", "Fix the shapes.")
        for wanted, axis in zip(target.axes, value.axes, strict=False):
            if not axis.is_single:
                self.require_equal(wanted.size, axis.size)
        if target.axes and not ordered:
            if mask is not None and sections.interferes(target.element, mask, self.effects):
                mask = self.hold(Value(mask, target.axes), "mask").element
            if sections.interferes(target.element, value.element, self.effects):
                value = self.hold(Value(value.element, value.axes if mask is None else target.axes, mask=mask))
            if sections.moves(target.element):
                raise Unsupported("this array is indexed by itself while it is written", "Index it by a copy.")
        stmt: n.Stmt = n.Assign(target.element, convert(value.element, target.type), pos=self.pos)
        self.for_each(target.axes, stmt if mask is None else n.If(mask, (stmt,), pos=self.pos), ordered)

    def for_each(self, axes: Sequence[Axis], stmt: n.Stmt, ordered: bool = False) -> None:
        """Run a statement that is written in terms of PLACES for every element."""
        places: dict[n.Symbol, n.Expr] = {place.symbol: build.ZERO for place in PLACES}
        long = [k for k, axis in enumerate(axes) if not axis.is_single]
        for k in long:
            if k not in self._indices:
                self._indices[k] = n.Var(self.variable("ijklmnopq"[k % 9] * 2, n.INTEGER))
            places[PLACES[k].symbol] = build.subtract(self._indices[k], 1)
        stmt = substitute(stmt, places)
        for k in long:
            bounds = build.ONE, axes[k].size, build.ONE
            stmt = n.Do(self._indices[k], *bounds, (stmt,), self.label("each"), not ordered, pos=self.pos)
        self.out.append(stmt)

    def fortran(self, value: Value) -> n.Expr:
        """The value as a Fortran scalar, array or section."""
        if not full(value).axes:
            return value.element
        return sections.section(value) or self._all_of(self.hold(value))

    def _all_of(self, held: Value) -> n.Expr:
        array = n.Var(memory(held.element)[0])
        if all(axis.size == axis.room for axis in held.axes) and not array.symbol.allocatable:
            return array
        return n.Index(array, tuple(n.Range(build.ONE, axis.size) for axis in held.axes)) if held.axes else array

    def from_fortran(self, expr: n.Expr, axes: Sequence[Axis] | None) -> Value:
        """The value of a Fortran expression, whose shape is `axes` if that is known."""
        if axes is None and expr.rank:
            array = n.Var(self.variable(UNNAMED, expr.type, [None] * expr.rank))
            self.emit(n.Assign(array, expr))
            sizes = [self.hold(Value(build.inquiry("size", array, k)), "size").element for k in range(expr.rank)]
            return whole(array, [Axis.of(size) for size in sizes])
        held = self.temporary(UNNAMED, expr.type, axes or ())
        self.emit(n.Assign(self._all_of(held), expr))
        return held


def same_size(facts: Facts, a: n.Expr, b: n.Expr) -> bool:
    """Whether two sizes agree, where a negative one stands for zero."""
    gap = linear(_unclipped(a)) - linear(_unclipped(b))
    return facts.proves(gap) and facts.proves(gap * -1)


def _unclipped(size: n.Expr) -> n.Expr:
    match size:
        case n.Intrinsic("max", (n.Expr() as inner, n.Literal(0))):
            return _unclipped(inner)
    return size


def _filled(body: Iterable[n.Stmt]) -> n.Body:
    return map_statements(body, lambda stmt: _filled(stmt.filling) if isinstance(stmt, Gap) else stmt)


def _plain_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]", "", name).lstrip("_0123456789").rstrip("_") or "value"
