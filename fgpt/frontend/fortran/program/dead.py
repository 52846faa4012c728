"""Leaves out the code that cannot run: what a constant turns off, and what follows a jump.

A decision that rests on a switch leaves a test of that switch in its place. So a switch that has another value than
was taken is always an error, and never a wrong branch.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fgpt.frontend.fortran.types import values
from fgpt.ir import build, constants, intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.errors import Position
from fgpt.ir.printer import show

Place = tuple[n.Symbol, ...]  # a variable and components of it; a field alone is that of every record
Used = dict[n.Expr, "Setting"]  # the switches that a value rests on, as the code spells them

_JUMPS = (n.Goto, n.Return, n.Stop, n.Exit, n.Cycle)


class Setting(NamedTuple):
    value: n.Literal
    options: frozenset[str]  # the --fix options that it follows from


@dataclass
class Known:
    """What conditions are decided by: named constants that are not tunable, and the settings."""

    tunable: Sequence[str] = ()
    settings: dict[Place, Setting] = field(default_factory=dict)
    aliases: dict[n.Symbol, n.Expr] = field(default_factory=dict)  # the names of ASSOCIATE and SELECT TYPE

    def place(self, expr: n.Expr) -> Place:
        match expr:
            case n.Var(symbol):
                return self.place(self.aliases[symbol]) if symbol in self.aliases else (symbol,)
            case n.Component(base, part):
                return (*outer, part) if (outer := self.place(base)) else ()
            case n.Index(base) if base.type.derived:
                return self.place(base)
        return ()

    def value(self, expr: n.Expr, used: Used) -> n.Literal | None:
        """Of a scalar. What it rests on is added to `used`."""
        found: Used = {}
        value = self._logical(expr, found) if expr.type.base is n.Base.LOGICAL else self._folded(expr, found)
        used |= found if value else {}
        return value

    def _logical(self, expr: n.Expr, used: Used) -> n.Literal | None:
        match expr:
            case n.Paren(operand):
                return self._logical(operand, used)
            case n.Unary("not", operand):
                return (value := self._logical(operand, used)) and n.Literal(not value.value, expr.type)
            case n.Binary("and" | "or" as op, left, right):
                deciding, own = op == "or", Used()
                first = self.value(left, own)
                if first and first.value == deciding:
                    used |= own
                    return first
                second = self.value(right, used)
                if second and second.value == deciding:  # a function on the left is called all the same
                    return None if walk.holds(left, n.FunctionCall) else second
                used |= own
                return first and second
        return self._folded(expr, used)

    def _folded(self, expr: n.Expr, used: Used) -> n.Literal | None:
        def settle(node: Any) -> Any:
            place = self.place(node) if isinstance(node, n.Var | n.Component) and not node.rank else ()
            if setting := self.settings.get(place) or self.settings.get(place[-1:]):
                used[node] = setting
                return setting.value
            return walk.map_children(node, settle)

        value = constants.fold(settle(expr) if self.settings else expr)
        return value if isinstance(value, n.Literal) and not self._is_tunable(expr) else None

    def _is_tunable(self, tree: object) -> bool:
        return any(
            (symbol.type.base is n.Base.REAL and symbol.name == name.lower().rpartition(".")[2])
            or (symbol.storage is n.Storage.PARAMETER and self._is_tunable(symbol.init))
            for name in self.tunable
            for symbol in walk.symbols(tree)
        )


def guard(switch: n.Expr, setting: Setting, pos: Position) -> n.Stmt:
    """Stops the run if the switch has another value."""
    value = setting.value
    differs: n.Expr = n.Binary("/=", switch, value)
    if switch.type.base is n.Base.LOGICAL:
        differs = build.negate(switch) if value.value else switch
    cause = " ".join(f"--fix {option}" for option in sorted(setting.options)) or "the translated callers"
    name = walk.last_name(switch)
    assert name
    message = values.string(f"{name.name} is not {show(value)}, the value that it has from {cause}")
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
        used: Used = {}
        chosen = self.choice(stmt, used)
        if chosen is None or any(self.is_entered(part) for part in walk.bodies(stmt) if part is not chosen):
            return (walk.map_bodies(stmt, self.body),)
        kept = self.body(chosen)
        guards = (guard(switch, setting, stmt.pos) for switch, setting in used.items())
        return (*(test for test in guards if test not in kept[: len(used)]), *kept)

    def choice(self, stmt: n.Stmt, used: Used) -> n.Body | None:
        """The statements that a construct comes to, if that is known."""
        match stmt:
            case n.If(condition, body, otherwise) if value := self.known.value(condition, used):
                return body if value.value else otherwise
            case n.While(condition) if (value := self.known.value(condition, used)) and not value.value:
                return ()
            case n.Select(selector, cases, default) if value := self.known.value(selector, used):
                return next((c.body for c in cases if any(_selects(value, given) for given in c.values)), default)
        return None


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
