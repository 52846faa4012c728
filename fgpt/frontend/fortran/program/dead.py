"""Leaves out the code that cannot run: what a constant turns off, and what follows a jump.

A decision that rests on a switch leaves a test of that switch in its place. So a switch that has another value than
was taken is always an error, and never a wrong branch.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fgpt.frontend.fortran.statements.unread import Unread, UnreadCondition
from fgpt.frontend.fortran.types import values
from fgpt.ir import build, constants, intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.errors import Position
from fgpt.ir.printer import show

Place = tuple[n.Symbol, ...]  # a variable and components of it; a field alone is that of every record

_JUMPS = (n.Goto, n.Return, n.Stop, n.Exit, n.Cycle)


class Setting(NamedTuple):
    value: n.Literal
    options: frozenset[str]  # the --fix options that it follows from


class Decision(NamedTuple):
    value: n.Literal
    used: dict[n.Expr, Setting]  # the switches that it rests on, as the code spells them
    calls: tuple[n.Expr, ...] = ()  # operands that it does not need, but whose functions gfortran calls all the same


@dataclass
class Known:
    """What conditions are decided by: named constants that are not tunable, and the settings."""

    tunable: Sequence[str] = ()
    settings: dict[Place, Setting] = field(default_factory=dict)
    aliases: dict[n.Symbol, n.Expr] = field(default_factory=dict)  # the names of ASSOCIATE and SELECT TYPE
    lazy: bool = False  # whether a left operand that decides spares the right one, as it does under gfortran -O

    def place(self, expr: n.Expr) -> Place:
        match expr:
            case n.Var(symbol):
                return self.place(self.aliases[symbol]) if symbol in self.aliases else (symbol,)
            case n.Component(base, part):
                return (*outer, part) if (outer := self.place(base)) else ()
            case n.Index(base) if base.type.derived:
                return self.place(base)
        return ()

    def decide(self, expr: n.Expr) -> Decision | None:
        """The value of a scalar, if it is known."""
        match expr:
            case n.Paren(operand):
                return self.decide(operand)
            case n.Unary("not", operand):
                return (inner := self.decide(operand)) and inner._replace(
                    value=n.Literal(not inner.value.value, expr.type)
                )
            case n.Binary("and" | "or" as op, left, right):
                first, second = self.decide(left), self.decide(right)
                if first and first.value.value == (op == "or"):
                    return first if self.lazy else first._replace(calls=first.calls + _calling(right))
                if second and second.value.value == (op == "or"):
                    return second._replace(calls=_calling(left) + second.calls)
                if first and second:
                    return Decision(second.value, first.used | second.used, first.calls + second.calls)
                return None
        return self._folded(expr)

    def _folded(self, expr: n.Expr) -> Decision | None:
        used: dict[n.Expr, Setting] = {}

        def settle(node: Any) -> Any:
            if isinstance(node, n.Intrinsic) and intrinsics.TABLE[node.name].category == "inquiry":
                return node
            place = self.place(node) if isinstance(node, n.Var | n.Component) and not node.rank else ()
            if setting := self.settings.get(place) or self.settings.get(place[-1:]):
                if node.type.base is n.Base.CHARACTER and not _ignores_padding(expr):
                    return node
                used[node] = setting
                return setting.value
            return walk.map_children(node, settle)

        value = constants.fold(settle(expr) if self.settings else expr)
        return Decision(value, used) if isinstance(value, n.Literal) and not self._is_tunable(expr) else None

    def _is_tunable(self, tree: object) -> bool:
        return any(
            (symbol.type.base is n.Base.REAL and symbol.name == name.lower().rpartition(".")[2])
            or (symbol.storage is n.Storage.PARAMETER and self._is_tunable(symbol.init))
            for name in self.tunable
            for symbol in walk.symbols(tree)
        )


def _calling(operand: n.Expr) -> tuple[n.Expr, ...]:
    return (operand,) * (walk.holds(operand, n.FunctionCall) and not walk.holds(operand, UnreadCondition))


def _ignores_padding(expr: n.Expr) -> bool:
    """The test of a string does not see its trailing blanks, so no decision may."""
    calls = {call.name for call in walk.find(expr, n.Intrinsic)}
    joins = any(node.op == "//" for node in walk.find(expr, n.Binary))
    return not joins and calls <= {"trim", "adjustl", "len_trim"}


def guard(switch: n.Expr, setting: Setting, pos: Position) -> n.Stmt:
    """Stops the run if the switch has another value."""
    value = setting.value
    differs: n.Expr = n.Binary("/=", switch, value)
    if switch.type.base is n.Base.LOGICAL:
        differs = build.negate(switch) if value.value else switch
    cause = " ".join(f"--fix {option}" for option in sorted(setting.options)) or "the translated callers"
    name = walk.last_name(switch)
    assert name
    shown = f"'{value.value.rstrip()}'" if isinstance(value.value, str) else show(value)
    message = values.string(f"{name.name} is not {shown}, the value that it has from {cause}")
    test = n.If(differs, (n.Stop(message, error=True, pos=pos),), pos=pos)
    whole = walk.root(switch)
    return n.If(intrinsics.make("present", n.Var(whole)), (test,), pos=pos) if whole and whole.optional else test


def live(body: n.Body, known: Known) -> n.Body:
    """The statements that can run, with only the labels that they jump to."""
    labels: set[int] = set()
    while True:
        pruned = _Pruner(known, labels).body(body)
        targets = {jump.number for jump in walk.find(pruned, n.Goto)}
        if targets <= labels:
            return pruned
        labels |= targets


@dataclass
class _Pruner:
    known: Known
    labels: set[int]  # those that live code is known to jump to

    def is_entered(self, tree: object) -> bool:
        return bool(self.labels) and any(label.number in self.labels for label in walk.find(tree, n.Label))

    def body(self, body: Iterable[n.Stmt]) -> n.Body:
        out: list[n.Stmt] = []
        remarks: list[n.Stmt] = []  # those since the last jump, which belong to whatever comes next
        running = True
        for stmt in body:
            if isinstance(stmt, n.Comment):
                (out if running else remarks).append(stmt)
            elif isinstance(stmt, n.Label) and stmt.number not in self.labels:
                continue
            elif running or self.is_entered(stmt):
                made = self.statement(stmt)
                out += [*remarks, *made]
                remarks, running = [], not _ends(made)
            else:
                remarks = []
        return (*out, *remarks)

    def statement(self, stmt: n.Stmt) -> n.Body:
        if not walk.bodies(stmt):
            return (stmt,)
        tested = _tested(stmt)
        decision = tested and self.known.decide(tested)
        chosen = _chosen(stmt, decision.value) if decision else None
        if not decision or chosen is None or any(self.is_entered(b) for b in walk.bodies(stmt) if b is not chosen):
            return (walk.map_bodies(stmt, self.body),)
        kept = self.body(chosen)
        calls = [n.If(operand, (), pos=stmt.pos) for operand in decision.calls]
        guards = [guard(switch, setting, stmt.pos) for switch, setting in decision.used.items()]
        return (*(test for test in guards if calls or test not in kept[:1]), *calls, *kept)


def _tested(stmt: n.Stmt) -> n.Expr | None:
    """What decides which of its statements run. A loop of plain arithmetic is no trouble even without trips."""
    match stmt:
        case n.If(condition) | n.While(condition):
            return condition
        case n.Select(value):
            return value
        case n.Do(_, start, stop, step) if walk.holds(
            stmt, n.ProcedureRef, n.IntrinsicCall, n.Io, Unread, UnreadCondition
        ):
            stride = constants.integer(step)
            return n.Binary("<=" if stride > 0 else ">=", start, stop) if stride else None
    return None


def _chosen(stmt: n.Stmt, value: n.Literal) -> n.Body | None:
    """The statements that a construct comes to."""
    match stmt:
        case n.If(_, body, otherwise):
            return body if value.value else otherwise
        case n.Select(_, cases, default):
            return next((case.body for case in cases if any(_selects(value, x) for x in case.values)), default)
        case n.Do(var, start) if not value.value:
            return (n.Assign(var, start, pos=stmt.pos),)
    return None if value.value else ()


def _selects(value: n.Literal, given: n.Expr | n.Range) -> bool:
    if isinstance(given, n.Range):
        tests = [n.Binary(op, value, bound) for op, bound in ((">=", given.start), ("<=", given.stop)) if bound]
    else:
        tests = [n.Binary("eqv" if value.type.base is n.Base.LOGICAL else "==", value, given)]
    return all(constants.evaluate(test) for test in tests)


def _ends(body: n.Body) -> bool:
    """Whether control never runs off its end."""
    last = next((stmt for stmt in reversed(body) if not isinstance(stmt, n.Comment)), None)
    return isinstance(last, _JUMPS) or (isinstance(last, n.If | n.Associate) and all(map(_ends, walk.bodies(last))))
