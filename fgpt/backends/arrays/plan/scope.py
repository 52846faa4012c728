"""What surrounds a statement: the caller's demands, the loops that run at once, and the masks."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from fgpt.backends.arrays.axes import Axes, Axis, Facts
from fgpt.backends.arrays.plan.slices import Slices
from fgpt.ir import nodes as n
from fgpt.ir.affine import Linear
from fgpt.ir.errors import NOWHERE, Position

Known = Mapping[n.Symbol, Facts]  # of the variables at one place; a scalar that is missing has no value yet
Ranges = tuple[tuple[n.Symbol, Linear, Linear], ...]  # the least and greatest value of each counter, outermost first


class Obstacle(NamedTuple):
    """Something that must be one known value, and differs between lanes or is traced.

    The loop that makes it so takes a slower form. If there is none, the program is refused.
    """

    what: str
    lanes: Axes
    traced: bool
    ragged: bool = False  # the statement can still be done element by element
    pos: Position = NOWHERE


@dataclass(frozen=True, eq=False)
class Lane:
    """A loop whose trips all run at once, its counter rising from `start` to `stop`."""

    axis: Axis
    loop: n.Do
    start: n.Expr
    stop: n.Expr
    step: n.Expr
    private: frozenset[n.Symbol]
    reductions: dict[n.Symbol, str]


class Order(NamedTuple):
    """What lets a statement print although there are lanes.

    JAX holds the output of such a loop, and sorts it by trip when the loop ends. NumPy prints at once, so its loops
    may print only on the way to a STOP, and then for the first trip that takes that way.
    """

    nest: tuple[tuple[Axis, bool], ...] = ()  # the lanes, outermost first, and whether each loop counts down
    held: bool = False  # output waits for the end of the outermost
    single: bool = False  # the mask has at most one point
    # JAX: faults are held, since a trip may leave its loop. This is the lane of that loop, unless a callee lacks it.
    trips: Axes | None = None


class Scope(NamedTuple):
    axes: Axes = ()  # of the caller's lanes and of `lanes`
    lanes: tuple[Lane, ...] = ()
    mask: n.Symbol | None = None  # tells the lanes that run the statement
    elements: n.Symbol | None = None  # inside a WHERE, tells the elements too
    waiting: frozenset[n.Symbol] = frozenset()  # what the other lanes will need
    ranges: Ranges = ()
    # The range analysis speaks of code that runs, so it is asked at a statement that runs whenever this code does.
    unmasked: n.Stmt | None = None  # the innermost with no mask around it
    outside: n.Stmt | None = None  # the innermost with no lane of this procedure around it either
    anchored: bool = True  # false once a mask or a rewrite has put those two behind
    scans: tuple[Slices, ...] = ()
    order: Order = Order()
    on_device: bool = False  # JAX: some input is traced
    skips: int = 0  # how many branches around this one JAX may skip
    switches: tuple[n.Expr, ...] = ()  # the known conditions that hold here, since a Python `if` has tested them
    undecided: bool = False  # the data decides whether this code runs, beyond the caller's mask
    switched: bool = False  # JAX: a traced option does

    @property
    def speculative(self) -> bool:
        """Whether Python may run this code although the Fortran does not."""
        return self.undecided or self.mask is not None


class Request(NamedTuple):
    """One kind of call of a procedure. Each has its own plan."""

    key: str
    lanes: Axes
    facts: tuple[tuple[n.Symbol, Facts], ...]  # of the arguments and of the state that it touches
    mask: Facts | None = None
    order: Order = Order()
    entry: bool = False  # it takes every argument
    on_device: bool = False  # JAX: its files and clocks are those of compiled code, even if it is given nothing traced
    switched: bool = False  # JAX: a traced option decides whether it is called, and it uses allocatable arrays


@dataclass(frozen=True)
class Outcome:
    """What a caller must know of a plan."""

    facts: Known = field(default_factory=dict)  # of all that it writes
    reshaped: frozenset[n.Symbol] = frozenset()
    obstacle: Obstacle | None = None
