"""The state of translating one procedure for one kind of caller."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from fgpt.backends.arrays import code as c
from fgpt.backends.arrays import values as v
from fgpt.backends.arrays.values import Axes, Axis, Facts, Value
from fgpt.backends.python import literals
from fgpt.backends.python.names import python_name
from fgpt.ir import nodes as n
from fgpt.ir.affine import Linear
from fgpt.ir.walk import outermost

if TYPE_CHECKING:
    from fgpt.backends.arrays.levels import Levels
    from fgpt.backends.arrays.unit import Unit

TAKEN = ("np", "jnp", "ft", "types", "m", "range", "slice", "max", "len", "complex", "int", "bool", "str")


@dataclass
class Lane:
    """A loop whose trips all run at once, its counter rising from `start` to `stop`."""

    axis: Axis
    loop: n.Do
    start: n.Expr
    stop: n.Expr
    step: n.Expr
    private: frozenset[n.Symbol]
    reductions: dict[n.Symbol, str]
    slices: dict[c.Code, str] = field(default_factory=dict)  # bound to names before the body


@dataclass(frozen=True)
class Order:
    """What lets a statement print although there are lanes; see order.py."""

    nest: tuple[tuple[Axis, bool], ...] = ()  # the lanes, outermost first, and whether each loop counts down
    held: bool = False  # output waits for the end of the outermost
    single: bool = False  # the mask has at most one point

    def renamed(self, axes: dict[Axis, Axis]) -> Order:
        nest = tuple((axes[axis], backwards) for axis, backwards in self.nest if axis in axes)
        return replace(self, nest=() if self.held else nest)


def is_member(symbol: n.Symbol) -> bool:
    """Whether it is an attribute of some object, which callees and loop bodies change in place."""
    return symbol.is_state or symbol.part_of is not None


class Frame:
    def __init__(self, unit: Unit, procedure: n.Procedure) -> None:
        self.unit, self.procedure, self.jax = unit, procedure, unit.jax
        self.effects = unit.effects
        self.live = unit.dependences.liveness(procedure)
        self.written = self.effects.of(procedure.body).writes
        self.out: list[c.Statement] = []
        self.facts: dict[n.Symbol, Facts] = {}  # a scalar that is missing has no value yet
        self.on_device = False  # JAX: some input is traced
        self.inherited: Axes = ()  # the caller's lanes
        self.given: dict[n.Symbol, Axes] = {}  # the lanes of the caller's variables
        self.lanes: tuple[Lane, ...] = ()
        self.sizes: dict[Axis, c.Code] = {}
        self.mask: Value | None = None  # the lanes that run the current statement
        self.elements: Value | None = None  # the same, narrowed by WHERE
        self.waiting: frozenset[n.Symbol] = frozenset()  # what the other lanes will need
        self.unsure = False  # subscripts may be out of range even where the mask holds
        self.ranges: tuple[tuple[n.Symbol, Linear, Linear], ...] = ()  # of the counters, outermost first
        self.known: dict[Linear, int] = {}  # each sum of terms is at least this
        self.levels: tuple[Levels, ...] = ()
        self.slices: dict[n.Symbol, n.Symbol] = {}  # the array that each level is a slice of
        self.reshaped: set[n.Symbol] = set()
        self.guesses: dict[int, dict[n.Symbol, Facts]] = {}  # what each loop settled on when last translated
        self.demoted: dict[tuple[int, str, Axes], v.Varies] = {}  # the forms of loops that have been tried in vain
        self.stmt: n.Stmt = n.Comment("")
        self.order = Order()
        self.skips = 0  # how many branches around this one JAX may skip
        self.constants: dict[str, c.Code] = {}
        self._names: dict[Hashable, str] = {}
        self.taken = set(TAKEN)
        for symbol in (*procedure.args, *filter(None, [procedure.result]), *procedure.locals):
            if not symbol.name.endswith("_") and not is_member(symbol):
                self.name(symbol)

    @contextmanager
    def using(self, **changes: Any) -> Iterator[None]:
        old = {key: getattr(self, key) for key in changes}
        vars(self).update(changes)
        try:
            yield
        finally:
            vars(self).update(old)

    def masked(self, mask: Value | None, waiting: Iterable[n.Symbol] = ()) -> Any:
        return self.using(mask=mask, elements=mask, waiting=self.waiting.union(waiting))

    def whole(self) -> Any:
        """For an operand that is not evaluated element by element."""
        return self.using(elements=self.mask)

    @contextmanager
    def suite(self) -> Iterator[list[c.Statement]]:
        """Collects statements that may or may not run."""
        out: list[c.Statement] = []
        with self.using(out=out, known=dict(self.known)):
            yield out

    # ------------------------------------------------------------ names

    def fresh(self, stem: str, key: Hashable, numbered: bool = False) -> str:
        """An unused name; the same one whenever the key is."""
        if key not in self._names:
            name, count = stem + "1" * numbered, 1
            while name in self.taken or python_name(name) != name:
                count += 1
                name = f"{stem}_" if count == 2 and not numbered else f"{stem}{count}"
                if name not in self.taken:
                    break
            self.taken.add(name)
            self._names[key] = name
        return self._names[key]

    def name(self, symbol: n.Symbol) -> str:
        if symbol.part_of:
            return f"{self.name(symbol.part_of)}.{python_name(symbol.name)}"
        if symbol.is_state:
            return f"m.{self.unit.place_of(symbol)}"
        return self.fresh(symbol.name.rstrip("_").replace("$", "_"), symbol)

    def peek(self, symbol: n.Symbol) -> c.Code:
        """The variable, or None if the record that it is part of is absent."""
        if symbol.part_of and _may_be_absent(symbol.part_of):
            return c.call("ft.part", self.peek(symbol.part_of), c.text(literals.string(python_name(symbol.name))))
        return c.name(self.name(symbol))

    def poke(self, symbol: n.Symbol, code: c.Code) -> None:
        if symbol.part_of and _may_be_absent(symbol.part_of):
            member = c.text(literals.string(python_name(symbol.name)))
            self.emit(c.call("ft.set_part", self.peek(symbol.part_of), member, code))
        else:
            self.bind(self.name(symbol), code, spare=True)

    # ------------------------------------------------------------ output

    def emit(self, code: c.Code, *targets: c.Code) -> None:
        self.out.append(c.Line(code, targets))

    def bind(self, name: str, code: c.Code, spare: bool = False) -> None:
        if code.text != name:
            self.out.append(c.Line(code, (c.name(name),), spare))

    def hold(self, value: Value, stem: str, key: Hashable, numbered: bool = False) -> Value:
        name = self.fresh(stem, key, numbered)
        self.bind(name, value.code, spare=True)
        return replace(value, code=c.name(name), constant=False)

    def hold_mask(self, value: Value, *key: Hashable) -> Value:
        return self.hold(value, "m", ("mask", *key), numbered=True)

    # ------------------------------------------------------------ lanes

    @property
    def axes(self) -> Axes:
        return v.union(self.inherited, (lane.axis for lane in self.lanes))

    def owners(self, symbol: n.Symbol) -> Axes:
        """The lanes that may each have their own copy of an array."""
        while symbol in self.slices:
            symbol = self.slices[symbol]
        top = outermost(symbol)
        local = top.storage is n.Storage.LOCAL or top is self.procedure.result
        shared = self.inherited if local else self.given.get(symbol, ())
        return v.union(shared, (lane.axis for lane in self.lanes if symbol in lane.private))

    def widened(self, value: Value, lanes: Axes, traced: bool = False) -> Value:
        """The value repeated along the lanes that it lacks."""
        axes = v.union(value.axes, lanes)
        if axes == value.axes:
            return value
        traced |= value.traced
        shape = c.group([c.NONE if axis in value.axes else self.sizes[axis] for axis in axes])
        code = c.call("ft.widen", v.strong(value).code, shape, static=self.static(traced))
        return Value(code, value.type, axes, traced)

    def static(self, traced: bool) -> c.Code | None:
        """The argument that makes the JAX run-time support return a NumPy array."""
        return c.text(True) if self.jax and not traced else None

    def stored(self, symbol: n.Symbol) -> Value:
        """All of a variable."""
        facts = self.facts.get(symbol)
        if facts is None and not is_member(symbol):
            return v.strong(replace(v.zero(symbol.type), constant=False))
        facts = facts or Facts()
        axes = v.union(facts.lanes, v.own_axes(symbol.rank))
        view = symbol if symbol.rank else None
        return Value(c.name(self.name(symbol)), symbol.type, axes, facts.traced, view=view)

    def conform(self, symbol: n.Symbol, facts: Facts) -> None:
        """Give a variable a value with these lanes."""
        old = self.facts.get(symbol)
        if old is None or old.lanes != facts.lanes:
            value = self.stored(symbol)
            if symbol.type.base in (n.Base.DERIVED, n.Base.CHARACTER) and facts.lanes:
                raise v.Varies(f"{symbol.name}", lanes=facts.lanes)
            value = replace(value, code=self.peek(symbol)) if old else value
            self.poke(symbol, self.widened(value, facts.lanes, facts.traced).code)
        self.facts[symbol] = facts

    def writes(self, tree: n.Stmt | n.Body) -> list[n.Symbol]:
        """What the statements change, with slices in place of the arrays that scans have taken apart."""
        found = list(self.effects.of(tree).writes)
        for levels in self.levels:
            found = [part for symbol in found for part in levels.written.get(symbol, (symbol,))]
        return found

    def is_kept(self, symbol: n.Symbol, live: frozenset[n.Symbol]) -> bool:
        return symbol in live or symbol in self.waiting or symbol in self.slices or is_member(symbol)


def _may_be_absent(record: n.Symbol) -> bool:
    return record.optional or record.allocatable or bool(record.part_of and _may_be_absent(record.part_of))
