"""What the printed procedures offer to the `Model` class that wraps them.

Inside the procedures:
- Arrays have Fortran's axes reversed and count from 0, so Fortran's memory order is C's.
- A derived type is a mutable instance of its dataclass, changed in place. An array of them is one instance whose
  fields have the array's axes in front. An allocatable field of such an array is an object array of arrays.
- An unallocated variable and an absent argument are None. A string is a blank-padded `str`.
- A scalar is a NumPy scalar or JAX array of its kind; a default integer or a logical may be a Python one.
- Module, COMMON and SAVE variables are attributes of a mutable namespace, `m.<group>.<name>`.
- In JAX, what is static is a Python or NumPy value, and every other array is a JAX array.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fgpt.ir import nodes as n
from fgpt.ir.errors import Position

NUMPY_FOLDER = "_numpy"
Path = tuple[str, ...]  # Python names: (argument, field, ...) or (group, variable, field, ...)


@dataclass(frozen=True)
class Variable:
    """An argument, a state variable or a field."""

    name: str  # in Python
    symbol: n.Symbol  # type, dims, intent, optional, allocatable, comment, pos
    initial: Any = None  # evaluated, with Fortran's shape or scalar; a dict by field for a record; None for zeros
    hidden: bool = False  # made by the compiler, such as a lower bound; users never have to give it


@dataclass(frozen=True)
class Record:
    name: str
    type: n.DerivedType
    fields: tuple[Variable, ...]


@dataclass(frozen=True)
class Function:
    """Called as `name([m,] *arguments)`. Every argument is passed, `intent(out)` arrays as zeros.

    It returns `returned`: nothing, one bare value, or a tuple. What is written but not returned was changed in
    place: records, and in NumPy the arrays that are not allocatable.
    """

    file: str  # the Python module that holds it
    name: str
    takes_state: bool
    returned: tuple[str, ...]  # names of the result and arguments


@dataclass(frozen=True)
class Entry:
    name: str  # of the method
    procedure: n.Procedure  # its dims refer to the symbols of `arguments` and of the state
    function: Function | None  # JAX: none if only NumPy runs it
    arguments: tuple[Variable, ...]
    result: Variable | None
    read: frozenset[Path]  # scalar and array leaves of the arguments whose incoming value may be used
    written: frozenset[Path]
    state_read: frozenset[Path]
    state_written: frozenset[Path]
    static: frozenset[Path]  # JAX: leaves of the arguments that must be known at trace time
    may_stop: bool  # JAX: `m.stop` must start as `ft.RUNNING`, and is looked at afterwards
    in_numpy: Function | None  # JAX: the same in `NUMPY_FOLDER`, for calls with no tracer that cannot be compiled
    start_up: bool  # JAX: NumPy takes every call with no tracer


class Form(NamedTuple):
    """What the plan made of one loop or branch."""

    procedure: str
    pos: Position
    form: str
    reason: str
    slow: bool  # it keeps an entry from being jitted, or makes the JAX program grow with the grid


@dataclass(frozen=True)
class Translation:
    target: str  # "numpy" or "jax"
    files: dict[str, str | bytes]  # they import `from . import _runtime as ft, _types as types`
    entries: tuple[Entry, ...]
    records: tuple[Record, ...]  # each after those it contains
    state: dict[str, tuple[Variable, ...]]  # by group: a module, a COMMON block, or a procedure with SAVE
    static_state: frozenset[Path] = frozenset()  # JAX: leaves that belong to the pytree's structure
    stops: tuple[str, ...] = ()  # JAX: the message of each STOP, by its number
    replacements: dict[str, str] = field(default_factory=dict)  # each is called as `m.replaced.<name>(...)`
    forms: tuple[Form, ...] = ()  # of each version of each procedure
    generics: str = ""  # the source that gives `Model` its generic names
    chosen: frozenset[n.Symbol] = frozenset()  # JAX: the strings, and the fields, that the data may choose
    axes: dict[tuple[tuple[Position, str], int], str] = field(default_factory=dict)  # see `labels.find_axes`
