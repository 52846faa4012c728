"""The array IR: whole-array code, in which every value has a type, named axes, and whether JAX traces it.

Operands are matched by the names of their axes, so transposes and `None` subscripts are left to the printer, and so are
the names of variables. Arrays count from 0. Nodes are never changed once they are made.
"""

from __future__ import annotations

import typing
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import is_
from typing import TYPE_CHECKING, Any

from fgpt.backends.arrays.axes import Axes, Facts, lanes_of
from fgpt.backends.arrays.plan.scope import Request
from fgpt.ir import nodes as n

OBJECT = n.Type(n.Base.DERIVED)  # of a Python value that is no Fortran one, such as a tuple or a slice


@dataclass(eq=False, slots=True)
class Variable:
    names: tuple[str, ...]  # in order of preference
    kind: str = "temporary"  # or "declared" in the Fortran, a "constant" of it, or "named" for the reader's sake


MODEL = Variable(("m",), "declared")  # the namespace of module, COMMON and SAVE variables

# ---------------------------------------------------------------- expressions


@dataclass(slots=True, unsafe_hash=True, kw_only=True)
class Expr:
    operands: tuple[Expr, ...] = ()
    type: n.Type = OBJECT
    axes: Axes = ()  # sorted
    traced: bool = False
    view: n.Symbol | None = field(default=None, compare=False)  # the NumPy array whose memory it shares
    uses: frozenset[Variable] = field(init=False, compare=False)
    acts: bool = field(init=False, compare=False)  # it may do more than give a value
    depth: int = field(init=False, compare=False)

    def __post_init__(self) -> None:
        uses, acts, depth = _NONE, False, 0
        for operand in self.operands:
            uses = uses | operand.uses if uses else operand.uses
            acts, depth = acts or operand.acts, max(depth, operand.depth + 1)
        self.uses, self.acts, self.depth = uses, acts, depth
        self._finish()

    def _finish(self) -> None:
        pass

    if TYPE_CHECKING:  # so that `value and f(value)` is known to be None or what f gives

        def __bool__(self) -> typing.Literal[True]: ...

    @property
    def facts(self) -> Facts:
        return Facts(lanes_of(self.axes), self.traced)


_NONE = frozenset[Variable]()


@dataclass(slots=True, unsafe_hash=True)
class Literal(Expr):
    """A Python value. A real one, or an integer of another kind than the default, takes the kind of what it meets."""

    value: Any


@dataclass(slots=True, eq=False)
class Table(Expr):
    values: Any  # in Fortran's shape
    name: str

    __hash__, __eq__ = object.__hash__, object.__eq__


@dataclass(slots=True, unsafe_hash=True)
class Global(Expr):
    """Something that the package names: a constant, the class of a derived type, the number of a STOP's message."""

    item: n.Symbol | n.DerivedType | str


@dataclass(slots=True, unsafe_hash=True)
class Library(Expr):
    """A function of the run-time support as a value, or with the name "dtype", the dtype of its own type."""

    name: str


@dataclass(slots=True, unsafe_hash=True)
class Ref(Expr):
    variable: Variable

    def _finish(self) -> None:
        self.uses = frozenset([self.variable])


@dataclass(slots=True, unsafe_hash=True)
class Member(Expr):
    """An attribute of its operand. Of the model, it is given by its symbol."""

    name: str | n.Symbol


@dataclass(slots=True, unsafe_hash=True)
class Elementwise(Expr):
    """`op` is one of Python's operators, "negate", "where", "cast", or a function such as "ft.max" or "xp.exp".

    `xp` is JAX's NumPy where the value is traced. Operands broadcast by the names of their axes.
    """

    op: str


@dataclass(slots=True, unsafe_hash=True)
class Choice(Expr):
    """Of a known condition and two values, only one of which is evaluated."""


@dataclass(slots=True, unsafe_hash=True)
class Slice(Expr):
    """Of a start, a stop and a step."""


@dataclass(slots=True, unsafe_hash=True)
class Subscript(Expr):
    """Of an array, then its subscripts. Those that are arrays broadcast by the names of their axes."""

    order: Axes  # of the result's axes in memory
    outside: str = ""  # where subscripts are traced, arrays or perhaps out of range: it gives "any", "nan" or "next"


@dataclass(slots=True, unsafe_hash=True)
class Rename(Expr):
    """Its operand, whose axes are now called `order`."""

    order: Axes


@dataclass(slots=True, unsafe_hash=True)
class Align(Expr):
    """For a function that counts axes: its operand, laid out to broadcast against axes in this order."""

    order: Axes


@dataclass(slots=True, unsafe_hash=True)
class Broadcast(Expr):
    """A new array of copies of its first operand. The others are the lengths of the axes that this lacks."""


@dataclass(slots=True, unsafe_hash=True)
class Pack(Expr):
    kind: str  # "tuple", "list" or "dict"
    keys: tuple[str, ...] = ()


@dataclass(slots=True, unsafe_hash=True)
class Spliced(Expr):
    """In a list: of a range and a list, all items of that list for each value of the counter."""

    counter: Variable
    item: Variable

    def _finish(self) -> None:
        self.uses = self.operands[0].uses | (self.operands[1].uses - {self.counter})


@dataclass(slots=True, unsafe_hash=True)
class Call(Expr):
    """Of a library's function, of a method such as ".any", or of a procedure. `keywords` name the last operands."""

    function: str | Request
    keywords: tuple[str, ...] = ()
    pure: bool = True

    def _finish(self) -> None:
        self.acts |= not self.pure


# ---------------------------------------------------------------- statements


class _Statement:
    """Passes ask the same of a statement again and again."""

    @cached_property
    def reads(self) -> frozenset[Variable]:
        """With all that is nested in it."""
        inner = (each.reads for suite in suites(self) for each in suite)
        return _NONE.union(*(node.uses for node in expressions(self)), *inner)

    @cached_property
    def changes(self) -> frozenset[Variable]:
        """The variables that it may bind, or whose contents it may change, with all that is nested in it."""
        found = [*map(holder, targets(self))]
        for action in (node for node in expressions(self) if node.acts):
            refs = (node for node in walk(action) if isinstance(node, Ref))
            found += [ref.variable for ref in refs if ref.axes or ref.type.base is n.Base.DERIVED]
        return _NONE.union(found, *(each.changes for suite in suites(self) for each in suite))


@dataclass
class Bind(_Statement):
    """`targets = value`, or with no targets the value alone. A target is a Ref, a Member or an element."""

    targets: tuple[Expr, ...]
    value: Expr
    unpack: bool = False  # the value is a tuple even if there is one target


@dataclass
class Store(_Statement):
    """Changes an array or a Subscript of one, where the mask holds. NumPy does so in place; JAX rebinds the array."""

    target: Expr
    value: Expr
    mask: Expr | None = None
    adds: bool = False  # each value is added to its element, in order, however often that is named


@dataclass
class If(_Statement):
    test: Expr
    body: Suite
    otherwise: Suite = ()


@dataclass
class Loop(_Statement):
    """A `for` over `test` if it has a counter, and otherwise a `while`."""

    test: Expr
    body: Suite
    counter: Ref | None = None


@dataclass
class Def(_Statement):
    """A body that the next statement gives to JAX to trace."""

    variable: Variable
    parameters: tuple[Ref, ...]
    body: Suite
    title: str = ""
    handed: tuple[Variable, ...] = ()  # outer variables that it reads, and then binds for itself


@dataclass
class Jump(_Statement):
    keyword: str  # "return", "raise" or "break"
    value: Expr | None = None


@dataclass
class Note(_Statement):
    text: str
    trailing: bool = False  # it belongs at the end of the line before


Statement = Bind | Store | If | Loop | Def | Jump | Note
Suite = tuple[Statement, ...]


@dataclass(frozen=True)
class Function:
    procedure: n.Procedure
    parameters: tuple[tuple[Ref, n.Symbol | None], ...]
    body: Suite
    traced: bool  # JAX: it is given traced values


# ---------------------------------------------------------------- traversal


def suites(statement: _Statement) -> tuple[Suite, ...]:
    if isinstance(statement, If):
        return statement.body, statement.otherwise
    return (statement.body,) if isinstance(statement, Loop | Def) else ()


def map_suites(statement: Statement, change: Callable[[Suite], Suite]) -> Statement:
    if not (old := suites(statement)):
        return statement
    new = [change(suite) for suite in old]
    if all(len(x) == len(y) and all(map(is_, x, y)) for x, y in zip(new, old, strict=True)):
        return statement
    return replace(statement, **dict(zip(("body", "otherwise"), new, strict=False)))  # type: ignore[arg-type]


def statements(body: Iterable[Statement]) -> Iterator[Statement]:
    for statement in body:
        yield statement
        for suite in suites(statement):
            yield from statements(suite)


def expressions(statement: _Statement) -> tuple[Expr, ...]:
    """Those that the statement itself evaluates."""
    match statement:
        case Bind(bound, value):
            return (value, *(target for target in bound if not isinstance(target, Ref)))
        case Store(target, value, mask):
            return (target, value, mask) if mask else (target, value)
        case If(test) | Loop(test):
            return (test,)
        case Jump(_, value) if value:
            return (value,)
    return ()


def map_expressions(statement: Statement, change: Callable[[Expr], Expr]) -> Statement:
    """`change` sees what the statement reads, and so of a target only the subscripts."""

    def place(target: Expr) -> Expr:
        if not isinstance(target, Subscript):
            return target
        return with_operands(target, (target.operands[0], *map(change, target.operands[1:])))

    match statement:
        case Bind(bound, value, unpack):
            return Bind(tuple(map(place, bound)), change(value), unpack)
        case Store(target, value, mask):
            return Store(place(target), change(value), mask and change(mask), statement.adds)
        case If(test) | Loop(test):
            return replace(statement, test=change(test))
        case Jump(keyword, value) if value:
            return Jump(keyword, change(value))
    return statement


def with_operands(node: Expr, operands: Iterable[Expr]) -> Expr:
    operands = tuple(operands)
    same = all(new is old for new, old in zip(operands, node.operands, strict=True))
    return node if same else replace(node, operands=operands)


def walk(node: Expr) -> Iterator[Expr]:
    stack = [node]
    while stack:
        yield (node := stack.pop())
        stack += node.operands[::-1]


def holder(target: Expr) -> Variable:
    """The variable that a target is, or is part of."""
    while not isinstance(target, Ref):
        target = target.operands[0]
    return target.variable


def targets(statement: _Statement) -> tuple[Expr, ...]:
    """What the statement itself binds or stores to. A Def binds its parameters."""
    match statement:
        case Bind():
            return statement.targets
        case Store(target):
            return (target.operands[0] if isinstance(target, Subscript) else target,)
        case Loop(counter=Ref() as counter):
            return (counter,)
    return statement.parameters if isinstance(statement, Def) else ()
