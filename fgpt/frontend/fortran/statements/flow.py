"""What the statements of one procedure share: labels, open constructs and temporary variables."""

import itertools
from dataclasses import dataclass, field

from fgpt.frontend.fortran.names.scopes import Context, Scope
from fgpt.frontend.source.statement import Statement
from fgpt.ir import nodes as n


@dataclass
class Construct:
    label: str  # the name that the source gives it
    loop: bool
    name: str = ""  # the name that it has in the IR
    left: bool = False  # by an EXIT


@dataclass
class Flow:
    scope: Scope
    procedure: n.Procedure
    statements: list[Statement]
    open: list[Construct] = field(default_factory=list)
    names: set[str] = field(default_factory=set)
    extras: list[n.Symbol] = field(default_factory=list)  # locals that no declaration names
    opened: set[str] = field(default_factory=set)  # the units of the OPEN statements so far, as they are written

    def __post_init__(self) -> None:
        self.labels = {statement.label for statement in self.statements}

    def temporary(self, name: str, type: n.Type, cx: Context, dims: tuple[n.Dim, ...] = ()) -> n.Symbol:
        self.extras.append(n.Symbol(name, type, dims, owner=self.procedure.key, pos=cx.pos))
        return self.extras[-1]

    def goto(self, cx: Context, label: int) -> n.Goto:
        if label not in self.labels:
            raise cx.refuse(f"no statement has the label {label}")
        return n.Goto(label, pos=cx.pos)

    def branch(self, cx: Context, index: n.Expr, labels: list[int]) -> n.Select:
        """Go to the first label if `index` is 1, and so on."""
        cases: dict[int, list[n.Expr]] = {}
        for code, label in enumerate(labels, 1):
            cases.setdefault(label, []).append(n.Literal(code, index.type))
        return n.Select(index, tuple(n.Case(tuple(given), (self.goto(cx, label),)) for label, given in cases.items()))

    def name(self, construct: Construct) -> str:
        """Its name in the IR: the source's own where that is free."""
        if not construct.name:
            numbered = (f"{construct.label or 'loop'}{i}" for i in itertools.count(1))
            free = (name for name in numbered if name not in self.scope.words and not self._declared(name))
            construct.name = next(n for n in itertools.chain([construct.label], free) if n and n not in self.names)
            self.names.add(construct.name)
        return construct.name

    def _declared(self, name: str) -> bool:
        return any(name in scope.names for scope in self.scope.chain())

    def construct(self, cx: Context, label: str, cycle: bool) -> str:
        """The name of the construct that an EXIT or CYCLE refers to."""
        for construct in reversed(self.open):
            if (construct.label == label if label else construct.loop) and (construct.loop or not cycle):
                construct.left |= not cycle
                return self.name(construct)
        raise cx.refuse(f"this statement is not inside {f'a construct named {label!r}' if label else 'a loop'}")
