"""The state of building one function, and its variables."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

from fgpt.backends.arrays import make
from fgpt.backends.arrays import nodes as a
from fgpt.backends.arrays.axes import Axes, Axis, own_axes, union
from fgpt.backends.arrays.plan import steps as s
from fgpt.backends.arrays.plan.context import Context, is_member, may_be_absent
from fgpt.backends.arrays.plan.names import plain
from fgpt.backends.arrays.plan.scope import Outcome, Request
from fgpt.backends.arrays.plan.values import Reader
from fgpt.backends.names import python_name
from fgpt.ir import nodes as n
from fgpt.ir.affine import linear


class Signature(NamedTuple):
    """Whether a function takes the model before its arguments, and a mask after them."""

    takes_state: bool = True
    takes_mask: bool = False


@dataclass(frozen=True)
class Callees:
    outcome: Callable[[Request], Outcome]
    signature: Callable[[Request], Signature]


class Builder(Reader):
    def __init__(self, context: Context, request: Request, callees: Callees) -> None:
        super().__init__(context, request, callees.outcome)
        self.signature = callees.signature
        self.written = self.effects.of(self.procedure.body).writes
        self.out: list[a.Statement] = []
        self.invariants: dict[a.Variable, a.Expr] = {}  # bound once, at the start of the function
        self.slices: dict[Axis, dict[a.Variable, a.Expr]] = {}  # bound before the body of each lane's loop
        self.sizes: dict[Axis, a.Expr] = {}  # of the lanes
        self.from_zero: set[n.Symbol] = set()  # the counters that are one less than in the Fortran
        self.unsure = False  # subscripts may be out of range even where the mask holds
        self.lazy = False  # the expression may not use statements before it
        self._variables: dict[Hashable, a.Variable] = {}

    @abstractmethod
    def value(self, expr: n.Expr) -> a.Expr: ...

    @abstractmethod
    def suite(self, steps: s.Steps, before: a.Suite = ()) -> a.Suite:
        """The statements of steps that may or may not run."""

    @contextmanager
    def collecting(self) -> Iterator[list[a.Statement]]:
        outer, self.out = self.out, []
        yield self.out
        self.out = outer

    @contextmanager
    def doubting(self, unsure: bool = True) -> Iterator[None]:
        outer, self.unsure = self.unsure, self.unsure or unsure
        yield
        self.unsure = outer

    # ------------------------------------------------------------ variables

    def temporary(self, key: Hashable, *names: str, kind: str = "temporary") -> a.Variable:
        """The same one whenever the key is."""
        if key not in self._variables:
            self._variables[key] = a.Variable(names, kind)
        return self._variables[key]

    def variable(self, symbol: n.Symbol) -> a.Variable:
        if symbol not in self._variables:
            made = symbol.name.endswith("_") or symbol.temporary or is_member(symbol)
            kind = "named" if symbol in self.context.slices else "temporary" if made else "declared"
            constant = symbol.storage is n.Storage.PARAMETER
            self._variables[symbol] = a.Variable((plain(symbol),), "constant" if constant else kind)
        return self._variables[symbol]

    def fresh(self, symbol: n.Symbol) -> a.Expr:
        """Holds a result until it is stored in the variable."""
        return a.Ref(a.Variable((f"new_{plain(symbol)}",)))

    def place(self, symbol: n.Symbol, own: bool = False) -> a.Expr:
        """The variable as a target, or as it is. With `own`, a member's stand-in among a body's parameters."""
        facts, type = self.known(symbol), symbol.type
        axes = union(facts.lanes, own_axes(symbol.rank)) if facts.lanes else own_axes(symbol.rank)
        view = symbol if symbol.rank else None
        if own or not is_member(symbol):
            return a.Ref(self.variable(symbol), type=type, axes=axes, traced=facts.traced, view=view)
        name, base = (python_name(symbol.name), self.place(symbol.part_of)) if symbol.part_of else (symbol, make.MODEL)
        return a.Member(name, operands=(base,), type=type, axes=axes, traced=facts.traced, view=view)

    def stored(self, symbol: n.Symbol) -> a.Expr:
        """All of a variable. A scalar that has no value yet is zero."""
        return self.place(symbol) if symbol in self.facts or is_member(symbol) else make.strong(make.zero(symbol.type))

    def peek(self, symbol: n.Symbol) -> a.Expr:
        """The variable, or None if the record that it is part of is absent."""
        if symbol.part_of and may_be_absent(symbol):
            found = make.call("ft.part", self.peek(symbol.part_of), make.literal(python_name(symbol.name)))
            return make.like(found, self.place(symbol))
        return self.place(symbol)

    def poke(self, symbol: n.Symbol, value: a.Expr) -> None:
        if symbol.part_of and may_be_absent(symbol):
            name = make.literal(python_name(symbol.name))
            self.emit(make.action("ft.set_part", self.peek(symbol.part_of), name, value))
        else:
            self.bind(symbol, value)

    # ------------------------------------------------------------ statements

    def emit(self, value: a.Expr, *targets: a.Expr) -> None:
        self.out.append(a.Bind(targets, value))

    def bind(self, symbol: n.Symbol, value: a.Expr) -> None:
        if value.type is not a.OBJECT:
            self.learn(symbol, self.known(symbol)._replace(lanes=value.facts.lanes, traced=value.traced))
        if (target := self.place(symbol)) != value:
            self.emit(value, target)

    def hold(self, value: a.Expr, name: str) -> a.Expr:
        held = make.like(a.Ref(a.Variable((name,))), value)
        self.emit(value, held)
        return held

    # ------------------------------------------------------------ lanes

    @property
    def active(self) -> a.Expr | None:
        return self.scope.mask and self.stored(self.scope.mask)

    @property
    def selected(self) -> a.Expr | None:
        """The mask of an assignment."""
        return self.stored(self.scope.elements) if self.scope.elements else self.active

    def spread(self, value: a.Expr, lanes: Axes, traced: bool = False) -> a.Expr:
        """The value repeated along the lanes that it lacks."""
        return make.broadcast(value, {axis: self.sizes[axis] for axis in lanes if axis not in value.axes}, traced)

    def length(self, extent: n.Expr) -> a.Expr:
        """Of an axis. One that is not a constant may be below zero, which the run-time support takes for zero."""
        return make.literal(0) if (linear(extent).value or 0) < 0 else self.value(extent)

    def all_points(self) -> a.Expr:
        """The current mask, with an axis for every lane."""
        return self.spread(self.active or make.TRUE, self.scope.axes)

    def unshared(self, value: a.Expr, always: bool = False) -> a.Expr:
        """A value that no later assignment to an array can change."""
        if self.jax or value.view is None or (value.view.storage is n.Storage.PARAMETER and not always):
            return value
        return make.copy(value) if always or self.request.lanes or value.view in self.written else value

    def sharing(self, value: a.Expr, *sources: a.Expr) -> a.Expr:
        """Marks a value that NumPy may take from any of the sources without a copy."""
        views = sorted((x.view for x in sources if x.view), key=lambda view: view.storage is n.Storage.PARAMETER)
        return replace(value, view=min(views, key=lambda view: view not in self.written, default=None))
