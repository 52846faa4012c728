"""The whole IR: types, symbols, expressions, statements and program units.

Expressions and statements are immutable and compare by structure. Symbols and derived types compare
by identity; the frontend fills them in, and only passes that work on a copy change them afterwards. Names are
lower case. Subscripts and dimensions are in Fortran's order, with Fortran's bounds.

Analyses keep what they find on the nodes, in attributes that start with an underscore. Copies and pickles omit those.
"""

from __future__ import annotations

import typing
from dataclasses import dataclass, field
from enum import Enum
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, dataclass_transform

import numpy as np

from fgpt.ir.errors import NOWHERE, Position

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def node(cls: type[T]) -> type[T]:
    """A dataclass that mypy holds immutable. A frozen one would take four times as long to build.

    A class that gives its own hash gives its own equality too, or compares by identity.
    """
    if "__hash__" in vars(cls):
        return dataclass(eq=False)(cls)
    made: Any = dataclass(unsafe_hash=True)(cls)
    structural = made.__hash__

    def kept(self: Any) -> int:
        if self._hash is None:
            self._hash = structural(self)
        return self._hash  # type: ignore[no-any-return]

    made.__hash__ = kept
    return made  # type: ignore[no-any-return]


class Annotated:
    """Something on which analyses keep what they have found."""

    _hash: int | None = None
    _kinds = 0  # see `fgpt.ir.walk.holds`
    _linear: Any = None  # see `fgpt.ir.affine.linear`
    _callees: list[str] | None = None
    _digest: Any = None  # see `fgpt.ir.cache`
    _known: Any = None  # see `fgpt.ir.analysis.effects.Known`

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name[0] != "_"}


class Declaration(Annotated):
    """Something that has identity, and that a pass may change in place."""

    edition: ClassVar[object] = object()  # a new one after any such change, which outdates all that was analysed
    _extents: Any = None
    _region: Any = None

    if not TYPE_CHECKING:

        def __setattr__(self, name, value):
            if name[0] != "_" and self.__dict__.get(name, value) is not value:
                Declaration.edition = object()
                self._linear = self._extents = self._region = self._digest = None
            self.__dict__[name] = value


# ---------------------------------------------------------------- types


class Base(Enum):
    INTEGER = "integer"
    REAL = "real"
    COMPLEX = "complex"
    LOGICAL = "logical"
    CHARACTER = "character"
    DERIVED = "type"
    PROCEDURE = "procedure"


NUMBERS = (Base.INTEGER, Base.REAL, Base.COMPLEX)
REALS = (Base.REAL, Base.COMPLEX)  # what has a derivative, and can be NaN


@node
class Type(Annotated):
    base: Base
    kind: int = 0  # gfortran's number, with --default-real applied
    length: Expr | None = field(default=None, compare=False)  # of a string; None if assumed, deferred or unknown
    derived: DerivedType | None = None  # None for CLASS(*)
    polymorphic: bool = False


INTEGER = Type(Base.INTEGER, 4)
INTEGER8 = Type(Base.INTEGER, 8)
REAL4 = Type(Base.REAL, 4)
REAL8 = Type(Base.REAL, 8)
LOGICAL = Type(Base.LOGICAL, 4)
STRING = Type(Base.CHARACTER, 1)
PROCEDURE = Type(Base.PROCEDURE)
BOX = Type(Base.DERIVED)  # made by the records pass: an allocatable component of one element of an array


@dataclass(eq=False, repr=False)
class DerivedType(Declaration):
    name: str
    owner: str  # the name of a module, or the key of a procedure
    fields: tuple[Symbol, ...] = ()  # inherited ones first: the parent's own Symbol objects
    parent: DerivedType | None = None
    bindings: dict[str, str | None] = field(default_factory=dict)  # see Binding; None where deferred
    defaults: dict[Symbol, Expr] = field(default_factory=dict)  # set by passes, in place of a field's `init`
    # Set by the classes pass, where callers choose among the types that this one stands for: each one's tag and fields.
    variants: dict[str, tuple[int, dict[str, str]]] = field(default_factory=dict)
    abstract: bool = False
    sequence: bool = False
    bind_c: bool = False
    doc: str = ""
    pos: Position = NOWHERE

    def __repr__(self) -> str:
        return f"type({self.name})"


# ---------------------------------------------------------------- symbols


class Storage(Enum):
    LOCAL = "local"  # function results, loop indices and ASSOCIATE names too
    DUMMY = "dummy"
    MODULE = "module"
    SAVED = "saved"  # a local with SAVE, an initial value or DATA
    COMMON = "common"
    PARAMETER = "parameter"
    FIELD = "field"


_STATE = (Storage.MODULE, Storage.SAVED, Storage.COMMON)


@node
class Dim(Annotated):
    """`(l:u)` has both bounds; assumed shape and assumed size have only `lower`; deferred shape has neither."""

    lower: Expr | None = None
    upper: Expr | None = None
    assumed_size: bool = False


@dataclass(eq=False, repr=False)
class Symbol(Declaration):
    name: str
    type: Type
    dims: tuple[Dim, ...] = ()
    storage: Storage = Storage.LOCAL
    owner: str = ""  # the module, procedure key, COMMON block ("" if blank) or derived type that declares it
    init: Expr | None = None  # converted to `type`; a scalar, or an array of the symbol's shape
    intent: str | None = None  # "in", "out" or "inout"
    optional: bool = False
    by_value: bool = False
    allocatable: bool = False
    pointer: bool = False
    lasting: bool = False  # a pointer with no `=> null()`, or what stands for one: INTENT(OUT) leaves it as it is
    target: bool = False
    contiguous: bool = False
    private: bool = False
    protected: bool = False
    interface: Procedure | None = None  # of a dummy procedure or procedure pointer, where it is explicit
    result_type: Type | None = None  # of a dummy function or function pointer
    shifted: bool = False  # some ALLOCATE, reached or not, may give it a lower bound other than 1
    foreign_bounds: bool = False  # the sources never allocate it, so nothing tells its lower bounds
    fixed: Literal | None = None  # the value that --fix gives it
    skipped_by: str = ""  # an ignored procedure that may have set it
    changing_bounds: bool = False  # set by the bounds pass: its declared upper bounds hold only on entry
    part_of: Symbol | None = None  # set by the records pass: the variable that this is a component of
    parts: dict[Symbol, Symbol] = field(default_factory=dict)  # and its own components, by field
    tag: bool = False  # it says which type a record has, or which target a pointer has
    early: tuple[Symbol, ...] = ()  # it says that these tables were made before the Fortran would have made them
    scratch: bool = False  # checks see to it that no trip of a loop uses what another has left in it
    temporary: bool = False  # a local that a pass added for its own use
    hidden: bool = False  # made by a pass
    comment: str = ""
    pos: Position = NOWHERE

    if TYPE_CHECKING:

        def __bool__(self) -> typing.Literal[True]: ...

    @property
    def rank(self) -> int:
        return len(self.dims)

    @property
    def is_state(self) -> bool:
        """Whether it keeps its value between calls."""
        return self.storage in _STATE

    def __repr__(self) -> str:
        return self.name


# ---------------------------------------------------------------- expressions


class Node(Annotated):
    """Anything that `fgpt.ir.walk` descends into."""

    _header: Stmt | None = None
    _actuals: Any = None

    if TYPE_CHECKING:  # so that `node and f(node)` is known to be None or what f gives

        def __bool__(self) -> typing.Literal[True]: ...


class Expr(Node):
    """Every expression has a `type` and a `rank`, as fields or derived from its operands."""

    type: Type
    rank: int
    _variables: frozenset[Symbol] | None = None
    _unfolded: Any = None


@node
class Literal(Expr):
    """A scalar. A real holds the exact value of its kind; a string holds one code point for each byte."""

    value: bool | int | float | complex | str
    type: Type
    rank = 0


@node
class Table(Expr):
    """A constant array. `values` has Fortran's shape, and dtype object for strings."""

    values: np.ndarray[Any, Any]
    type: Type
    __hash__ = object.__hash__

    def __post_init__(self) -> None:
        self.rank = self.values.ndim


@node
class Var(Expr):
    """A whole variable or named constant."""

    symbol: Symbol

    def __post_init__(self) -> None:
        self.type, self.rank = self.symbol.type, len(self.symbol.dims)

    def __eq__(self, other: Any) -> bool:
        return other.__class__ is Var and self.symbol is other.symbol

    def __hash__(self) -> int:
        return id(self.symbol) >> 4


@node
class Range(Node):
    """A subscript triplet; None where a part is left out."""

    start: Expr | None = None
    stop: Expr | None = None
    step: Expr | None = None


RUNS_ON = (-1,)  # as `or_nan`: a subscript counts on into the next axes, and only what lies outside the array is NaN


@node
class Index(Expr):
    """An element or section. `base` is a Var or a Component, and the subscripts apply to its last name.

    Passes may subscript any other array too, which counts from 1.
    """

    base: Expr
    subscripts: tuple[Expr | Range, ...]
    or_nan: tuple[int, ...] = field(default=(), compare=False)  # it is NaN where out of range along these axes

    def __post_init__(self) -> None:
        self.type, self.rank = self.base.type, self.base.base.rank if isinstance(self.base, Component) else 0
        for subscript in self.subscripts:
            if isinstance(subscript, Range) or subscript.rank:
                self.rank += 1


@node
class Component(Expr):
    base: Expr
    field: Symbol

    def __post_init__(self) -> None:
        self.type, self.rank = self.field.type, self.base.rank or self.field.rank


@node
class Substring(Expr):
    base: Expr
    start: Expr | None
    stop: Expr | None

    def __post_init__(self) -> None:
        self.type, self.rank = STRING, self.base.rank


@node
class Unary(Expr):
    op: str  # "-" or "not"
    operand: Expr

    def __post_init__(self) -> None:
        self.type, self.rank = self.operand.type, self.operand.rank


ARITHMETIC = ("+", "-", "*", "/", "**")
COMPARISONS = ("==", "/=", "<", "<=", ">", ">=")
CONNECTIVES = ("and", "or", "eqv", "neqv")


@node
class Binary(Expr):
    """Both operands have one type and kind, except that a real or complex may have an integer exponent."""

    op: str  # one of the three groups above, or "//"
    left: Expr
    right: Expr

    def __post_init__(self) -> None:
        self.type = LOGICAL if self.op in COMPARISONS else STRING if self.op == "//" else self.left.type
        self.rank = self.left.rank if self.left.rank > self.right.rank else self.right.rank


@node
class Paren(Expr):
    """Parentheses that the source had: they fix the order of rounding, and make a variable a value."""

    operand: Expr

    def __post_init__(self) -> None:
        self.type, self.rank = self.operand.type, self.operand.rank


@node
class Convert(Expr):
    """A change of type or kind as assignment makes it: implicit, or INT, REAL, DBLE, LOGICAL, one-argument CMPLX."""

    operand: Expr
    type: Type

    def __post_init__(self) -> None:
        self.rank = self.operand.rank


@node
class Intrinsic(Expr):
    """A generic intrinsic function. Arguments stand in the table's order, None if absent; KIND= is in `type`."""

    name: str
    args: tuple[Expr | None, ...]
    type: Type
    rank: int


@node
class ProcedureRef(Expr):
    """A procedure of the program, as a callee, an actual argument or a pointer's target."""

    key: str
    type = PROCEDURE
    rank = 0


@node
class Binding(Expr):
    """A callee chosen by the dynamic type of `object`, through `DerivedType.bindings`.

    The passed object stands in the call's arguments too. A call on a non-polymorphic object is a ProcedureRef.
    """

    object: Expr
    name: str
    type = PROCEDURE
    rank = 0


@node
class FunctionCall(Expr):
    """`callee` is a ProcedureRef, a Binding, or a variable of procedure type.

    There is one argument for each dummy, in the dummies' order, None if absent. Generic names and defined
    operators are already resolved.
    """

    callee: Expr
    args: tuple[Expr | None, ...]
    type: Type
    rank: int


@node
class ImpliedDo(Node):
    """In an array constructor, where `var` is a symbol of its own that no scope lists, or in an I/O list."""

    items: tuple[Expr | ImpliedDo, ...]
    var: Var
    start: Expr
    stop: Expr
    step: Expr


@node
class ArrayConstructor(Expr):
    items: tuple[Expr | ImpliedDo, ...]  # converted to `type`
    type: Type
    rank = 1


@node
class Structure(Expr):
    """One value for each field, defaults filled in; None for an unallocated or null one."""

    values: tuple[Expr | None, ...]
    type: Type
    rank = 0


@node
class View(Expr):
    """Made by the sequence pass: an actual argument's elements from `offset` on, in the dummy's shape."""

    base: Expr
    offset: Expr
    extents: tuple[Expr | None, ...]  # the last is None for assumed size

    def __post_init__(self) -> None:
        self.type, self.rank = self.base.type, len(self.extents)


# ---------------------------------------------------------------- statements


@node
class Stmt(Node):
    pos: Position = field(default=NOWHERE, kw_only=True, compare=False, repr=False)
    comment: str = field(default="", kw_only=True, compare=False, repr=False)  # at the end of its line


Body = tuple[Stmt, ...]


@node
class Comment(Stmt):
    """A line of its own, without the comment mark. Directives such as `$fgpt ...` and `$AD ...` are comments."""

    text: str


@node
class Assign(Stmt):
    """Intrinsic assignment; `value` is converted to the target's type. A whole allocatable is reallocated."""

    target: Expr
    value: Expr


@node
class Status(Assign):
    """Stands for `target = function(...)` where that function is ignored: the value is 0, for success."""

    function: str


@node
class Move(Stmt):
    """Made by the records pass: `target` takes the allocation that `value` has, or none, without a copy."""

    target: Expr
    value: Expr


@node
class PointerAssign(Stmt):
    target: Expr
    value: Expr | None  # None for NULL() and NULLIFY
    bounds: tuple[Dim, ...] = ()  # p(0:) => and p(1:n, 1:m) =>


@node
class If(Stmt):
    """ELSE IF is an If alone in `otherwise`."""

    condition: Expr
    body: Body
    otherwise: Body = ()


@node
class Where(Stmt):
    """A masked ELSEWHERE is a Where alone in `otherwise`."""

    mask: Expr
    body: Body
    otherwise: Body = ()


@node
class Case(Node):
    values: tuple[Expr | Range, ...]  # of the selector's type and kind
    body: Body


@node
class Select(Stmt):
    value: Expr
    cases: tuple[Case, ...]
    default: Body = ()


@node
class TypeCase(Node):
    """TYPE IS, or CLASS IS where `name.type` is polymorphic. In `body`, `name` stands for the selector."""

    name: Var
    body: Body


@node
class SelectType(Stmt):
    selector: Expr
    cases: tuple[TypeCase, ...]
    default: TypeCase | None = None


@node
class Do(Stmt):
    """A counted loop over an integer; the bounds have the type of `var`.

    `name` is what Exit and Cycle refer to. It is unique in its procedure, and may be empty if nothing does.
    DO CONCURRENT is a nest of these, with index symbols of their own and an If for the mask.
    """

    var: Var
    start: Expr
    stop: Expr
    step: Expr
    body: Body
    name: str = ""
    concurrent: bool = False
    running: Expr | None = None  # set by the jumps pass: the loop also ends, before a trip, once this is false


@node
class While(Stmt):
    condition: Expr  # a true Literal for a bare DO
    body: Body
    name: str = ""


@node
class ForallIndex(Node):
    var: Var  # a symbol of its own, listed in the procedure's locals
    start: Expr
    stop: Expr
    step: Expr


@node
class Forall(Stmt):
    indices: tuple[ForallIndex, ...]
    mask: Expr | None
    body: Body


@node
class Block(Stmt):
    """BLOCK, with the variables it declares. It also wraps any other construct that an EXIT leaves by name."""

    body: Body
    locals: tuple[Var, ...] = ()
    name: str = ""


@node
class Associate(Stmt):
    """Each name is a symbol that no scope lists, with one empty Dim for each axis of its selector."""

    names: tuple[Var, ...]
    selectors: tuple[Expr, ...]
    body: Body


@node
class Exit(Stmt):
    name: str  # of a Do, While or Block; never empty


@node
class Cycle(Stmt):
    name: str


@node
class Return(Stmt):
    pass


@node
class Label(Stmt):
    """The target of a Goto, just before the statement that carried the number. Unused labels are left out."""

    number: int


@node
class Goto(Stmt):
    """Every other kind of branch is an If or a Select around this one."""

    number: int


@node
class Call(Stmt):
    """As FunctionCall. Defined assignment is a Call too, and passes call a function with its result last."""

    callee: Expr
    args: tuple[Expr | None, ...]


@node
class IntrinsicCall(Stmt):
    name: str
    args: tuple[Expr | None, ...]


@node
class Allocate(Stmt):
    """One object. `dims` is empty for a scalar, and where `source` gives the shape."""

    target: Expr
    dims: tuple[Dim, ...] = ()
    source: Expr | None = None
    mold: bool = False  # `source` gives the shape and type only
    type: Type | None = None
    stat: Expr | None = None


@node
class Deallocate(Stmt):
    target: Expr
    stat: Expr | None = None


@node
class Stop(Stmt):
    code: Expr | None = None
    error: bool = False


@node
class Check(Stmt):
    """Made by passes: the run ends in an error with this line and message if the condition holds."""

    condition: Expr
    message: str


@node
class Specifier(Node):
    name: str
    value: Expr


@node
class Namelist(Node):
    group: str
    names: tuple[str, ...]  # as the file spells them, which a USE rename changes
    variables: tuple[Var, ...]
    lowers: tuple[tuple[Expr, ...], ...]  # the bounds that the file counts from, whatever passes make of the variables


@node
class Io(Stmt):
    """READ, WRITE (also PRINT), OPEN, CLOSE, INQUIRE, REWIND, BACKSPACE, ENDFILE or FLUSH.

    Specifiers are all named. Unit `*` is 5 or 6. `fmt` is a string, "*" if list-directed, the text with its
    parentheses for a FORMAT statement, and missing if unformatted. END=, ERR= and EOR= become `iostat` and Gotos.
    """

    action: str
    specifiers: tuple[Specifier, ...]
    items: tuple[Expr | ImpliedDo, ...] = ()
    namelist: Namelist | None = None

    def get(self, name: str) -> Expr | None:
        return next((s.value for s in self.specifiers if s.name == name), None)


# ---------------------------------------------------------------- program units


@dataclass(frozen=True)
class Common:
    """One scope's view of a COMMON block. Each scope has its own symbols."""

    name: str
    members: tuple[Symbol, ...]


@node
class Procedure(Annotated):
    """A subroutine, function, main program or BLOCK DATA.

    `key` is `name`, `module.name`, or the host's key and `.name`. A statement function is an internal function.
    Each ENTRY is a procedure of its own that shares the SAVED symbols. Alternate returns become a last integer
    dummy argument that the caller branches on.
    """

    key: str
    name: str
    args: tuple[Symbol, ...] = ()
    result: Symbol | None = None
    locals: tuple[Symbol, ...] = ()  # LOCAL, SAVED and PARAMETER, each after those its declaration uses
    body: Body = ()
    module: str = ""
    host: str = ""  # the key of the procedure that contains it
    types: tuple[DerivedType, ...] = ()
    commons: tuple[Common, ...] = ()
    equivalences: tuple[tuple[Expr, ...], ...] = ()
    unit: str = "procedure"  # or "program" or "block data"
    elemental: bool = False
    pure: bool = False
    recursive: bool = False
    bind_c: str | None = None  # the binding label
    replacement: str = ""  # `package.module:function` from --replace; the body is then empty
    doc: str = ""
    pos: Position = NOWHERE
    end: Position = NOWHERE
    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return self.key


@dataclass(frozen=True, eq=False, repr=False)
class Module:
    """What the entries reach of a module."""

    name: str
    symbols: tuple[Symbol, ...] = ()  # MODULE and PARAMETER, each after those its declaration uses
    types: tuple[DerivedType, ...] = ()
    commons: tuple[Common, ...] = ()
    equivalences: tuple[tuple[Expr, ...], ...] = ()
    uses: tuple[str, ...] = ()
    doc: str = ""
    pos: Position = NOWHERE

    def __repr__(self) -> str:
        return self.name


@node
class Program(Annotated):
    """The entries and all that they need."""

    entries: tuple[str, ...]  # keys of procedures
    procedures: dict[str, Procedure]
    modules: dict[str, Module]  # each after those it uses
    files: tuple[str, ...] = ()  # the original files that hold them, in an order that compiles
    cache: Any = field(default=None, repr=False)  # a ProcedureCache; the program then serves one translation only
    generics: dict[str, tuple[str, ...]] = field(default_factory=dict)  # generic entries, and their specifics' keys
    __hash__ = object.__hash__

    @property
    def scopes(self) -> list[Module | Procedure]:
        return [*self.modules.values(), *self.procedures.values()]
