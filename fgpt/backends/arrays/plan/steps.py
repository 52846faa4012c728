"""A plan: the statements of a procedure in the forms that were chosen for them, with every mask and copy explicit.

Each step holds all that is known where it stands, so that building it takes no decision and cannot fail.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from fgpt.backends.arrays.axes import Axis, Facts
from fgpt.backends.arrays.plan.scope import Known, Lane, Outcome, Request, Scope
from fgpt.backends.arrays.plan.slices import Slices
from fgpt.ir import nodes as n


@dataclass(slots=True)
class Step:
    scope: Scope
    facts: Known  # before it


Steps = tuple[Step, ...]


@dataclass(slots=True)
class Decision(Step):
    """Names the form of a loop or branch, which the steps after it carry out. `fgpt inspect` prints these."""

    stmt: n.Stmt
    form: str
    reason: str
    slow: bool = False  # `fgpt translate` reports it


@dataclass(slots=True)
class Plain(Step):
    """A statement with none inside it. What it writes has the lanes that it needs already."""

    stmt: n.Stmt
    after: Known


@n.node
class UserCall(n.Stmt):
    """The whole body of a procedure that --replace names."""


@n.node
class Unprepared(n.Check):
    """JAX: stands for set-up. If the condition holds as the call is traced, that call is left to NumPy."""


@dataclass(slots=True)
class Remark(Step):
    text: str
    trailing: bool = False


@dataclass(slots=True)
class Declare(Step):
    """Makes a local array, string or record."""

    symbol: n.Symbol
    new: Facts


@dataclass(slots=True)
class Widen(Step):
    """Gives each of more lanes its own copy of a variable, or gives a scalar its first value."""

    symbol: n.Symbol
    new: Facts


@dataclass(slots=True)
class Define(Step):
    """Sets a mask or a counter in all lanes: to `value`, where `within` holds."""

    symbol: n.Symbol
    value: n.Expr
    within: n.Symbol | None = None
    unless_stopped: bool = False  # JAX: and where no STOP has happened


@dataclass(slots=True)
class Copy(Step):
    """Gives one variable the value of another as it is, or else what that has at one position of a lane."""

    symbol: n.Symbol
    source: n.Symbol
    lane: tuple[Axis, n.Expr] | None = None


@dataclass(slots=True)
class FirstPoint(Step):
    """Sets a mask to the first point of the scope's, in the order of the Fortran's loops."""

    symbol: n.Symbol


@dataclass(slots=True)
class Silence(Step):
    """JAX: drops the held output and faults of all trips after the first for which the condition is false."""

    condition: n.Expr


@dataclass(slots=True)
class Switch(Step):
    """A Python `if`, on a condition that is one known value, or on whether any point of a mask is active."""

    condition: n.Expr
    body: Steps
    otherwise: Steps = ()
    unsure: bool = False  # the condition may use arrays that are absent or not allocated


@dataclass(slots=True)
class Leave(Step):
    """Ends a Python loop unless the condition holds at some point."""

    condition: n.Expr


@dataclass(slots=True)
class Repeat(Step):
    """A Python `for` over the bounds, or without them a loop that only a Leave ends."""

    loop: n.Do | n.While
    bounds: tuple[n.Expr, n.Expr, n.Expr] | None
    body: Steps


@dataclass(slots=True)
class Vector(Step):
    """A loop with all its trips at once."""

    lane: Lane
    body: Steps
    inside: Scope


@dataclass(frozen=True)
class Carry:
    """A body that JAX traces as a function, and the variables that pass through it."""

    name: str
    symbols: tuple[n.Symbol, ...]
    stops: bool  # whether a STOP has happened passes through too
    holds: bool  # and so does the output that is held
    body: Steps


@dataclass(slots=True)
class Skip(Step):
    """JAX: a masked branch that is left out when no point takes it."""

    carry: Carry


@dataclass(slots=True)
class Scan(Step):
    """JAX: a counted loop that is compiled once."""

    loop: n.Do
    bounds: tuple[n.Expr, n.Expr, n.Expr]
    slices: Slices
    carry: Carry


@dataclass(slots=True)
class Iterate(Step):
    """JAX: a loop that is compiled once, and runs while `active` holds at any point."""

    loop: n.Do | n.While
    active: n.Symbol
    carry: Carry


@dataclass(slots=True)
class NoDerivative(Step):
    """JAX: after a search. A derivative of its results by its inputs raises an error."""

    loop: n.Do | n.While
    inputs: tuple[n.Symbol, ...]
    results: tuple[n.Symbol, ...]
    reason: str


@dataclass(frozen=True)
class Plan:
    request: Request
    procedure: n.Procedure
    scope: Scope
    start: Known
    steps: Steps
    end: Known
    outcome: Outcome


def inner(step: Step) -> tuple[Steps, ...]:
    match step:
        case Switch():
            return step.body, step.otherwise
        case Repeat() | Vector():
            return (step.body,)
        case Skip() | Scan() | Iterate():
            return (step.carry.body,)
    return ()


def every(steps: Iterable[Step]) -> Iterator[Step]:
    for step in steps:
        yield step
        for part in inner(step):
            yield from every(part)
