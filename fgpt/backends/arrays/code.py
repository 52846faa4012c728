"""Pieces of Python: expressions that know their precedence and the names they use, and statements."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

CHOICE, OR, AND, NOT, COMPARE, BIT_OR, BIT_AND, SUM, PRODUCT, UNARY, POWER, ATOM = range(12)
_LEVELS = {"or": OR, "and": AND, "|": BIT_OR, "&": BIT_AND, "+": SUM, "-": SUM, "*": PRODUCT, "/": PRODUCT, "**": POWER}


@dataclass(frozen=True)
class Code:
    text: str
    level: int = ATOM
    uses: frozenset[str] = frozenset()
    depth: int = 0

    def within(self, level: int) -> str:
        return self.text if self.level >= level else f"({self.text})"


def text(source: object) -> Code:
    """Source that uses no variable."""
    return Code(str(source), UNARY if str(source).startswith("-") else ATOM)


def name(path: str) -> Code:
    return Code(path, uses=frozenset([path.partition(".")[0]]))


def made(source: str, level: int, parts: Iterable[Code]) -> Code:
    parts = list(parts)
    uses = frozenset[str]().union(*(part.uses for part in parts))
    return Code(source, level, uses, 1 + max((part.depth for part in parts), default=0))


def binary(op: str, left: Code, right: Code) -> Code:
    level = _LEVELS.get(op, COMPARE)
    gap = "" if op == "**" else " "
    first = left.within(level + (level in (COMPARE, POWER)))
    return made(f"{first}{gap}{op}{gap}{right.within(level + 1)}", level, (left, right))


def unary(op: str, operand: Code) -> Code:
    if op == "not":
        return made(f"not {operand.within(NOT)}", NOT, [operand])
    return made(op + operand.within(POWER), UNARY, [operand])


def choice(test: Code, yes: Code, no: Code) -> Code:
    return made(f"{yes.within(OR)} if {test.within(OR)} else {no.within(OR)}", CHOICE, (test, yes, no))


def listed(items: Sequence[Code], opening: str = "", closing: str = "") -> Code:
    return made(opening + ", ".join(item.text for item in items) + closing, ATOM, items)


def group(items: Sequence[Code]) -> Code:
    """A tuple."""
    return listed(items, "(", ",)" if len(items) == 1 else ")")


def call(function: str | Code, /, *args: Code, **keywords: Code | None) -> Code:
    function = text(function) if isinstance(function, str) else function
    named = [replace(value, text=f"{key}={value.text}") for key, value in keywords.items() if value is not None]
    inside = listed([*args, *named], "(", ")")
    return made(function.within(ATOM) + inside.text, ATOM, (function, inside))


def attribute(base: Code, member: str) -> Code:
    return replace(base, text=f"{base.within(ATOM)}.{member}", level=ATOM)


def subscript(base: Code, index: Sequence[Code]) -> Code:
    return made(base.within(ATOM) + listed(index, "[", "]").text, ATOM, (base, *index))


def section(start: Code | None, stop: Code | None, step: Code | None = None) -> Code:
    parts = [start, stop, step] if step else [start, stop]
    wide = any(part and " " in part.text for part in parts)
    source = (" : " if wide else ":").join(part.text if part else "" for part in parts)
    return made(source.strip().replace("  ", " "), ATOM, filter(None, parts))


NONE, ALL, REST = text("None"), text(":"), text("...")

# ---------------------------------------------------------------- statements


@dataclass(frozen=True)
class Line:
    """`targets = code`, or the code alone. A `spare` line is dropped if nothing uses what it binds."""

    code: Code
    targets: tuple[Code, ...] = ()
    spare: bool = False
    unpack: bool = False  # the value is a tuple even if there is one target


@dataclass(frozen=True)
class Note:
    text: str
    trailing: bool = False  # it belongs at the end of the line before


@dataclass(frozen=True)
class Branch:
    test: Code
    body: Suite
    otherwise: Suite = ()


@dataclass(frozen=True)
class Loop:
    """A `for` over `test` if it has a counter, and otherwise a `while`."""

    test: Code
    body: Suite
    counter: str = ""


@dataclass(frozen=True)
class Def:
    """A body that a loop or branch of the JAX run-time support traces."""

    name: str
    parameters: tuple[str, ...]
    body: Suite


Statement = Line | Note | Branch | Loop | Def
Suite = tuple[Statement, ...]
BREAK = Line(text("break"))


def returning(values: Sequence[Code], always_tuple: bool = False) -> Line:
    shown = group(values) if always_tuple and len(values) < 2 else listed(values)
    return Line(replace(shown, text=f"return {shown.text}"))


def tidy(body: Suite, live: frozenset[str] = frozenset()) -> tuple[Suite, frozenset[str]]:
    """The statements without unused spare lines, and the names that they need."""
    return _tidy(body, live, {})


Tidied = tuple[Suite, frozenset[str]]


def _tidy(body: Suite, live: frozenset[str], done: dict[tuple[int, frozenset[str]], Tidied]) -> Tidied:
    def trip(suite: Suite, after: frozenset[str]) -> Tidied:
        """Each loop is gone through twice, which must not double the work for every level of a nest."""
        if (id(suite), after) not in done:
            done[id(suite), after] = _tidy(suite, after, done)
        return done[id(suite), after]

    out: list[Statement] = []
    for statement in reversed(body):
        match statement:
            case Line(code, targets, spare):
                bound = {target.text for target in targets if target.text.isidentifier()}
                if spare and len(bound) == len(targets) and not bound & live:
                    continue
                live = (live - bound).union(code.uses, *(t.uses for t in targets if t.text not in bound))
            case Branch(test):
                (yes, needs), (no, others) = (_tidy(x, live, done) for x in (statement.body, statement.otherwise))
                if not yes and not no:
                    continue
                statement, live = Branch(test, yes, no), needs | others | test.uses
            case Loop(test, _, counter):
                again = live | test.uses | trip(statement.body, live | test.uses)[1]
                inner, needs = trip(statement.body, again)
                statement, live = replace(statement, body=inner), live | test.uses | (needs - {counter})
            case Def(function, parameters):
                inner, needs = trip(statement.body, frozenset())
                # Python makes a name local if the body binds it anywhere, so its outer value must be handed in.
                handed = sorted((needs & bound_names(inner)) - set(parameters))
                statement = Def(function, (*parameters, *(f"{each}={each}" for each in handed)), inner)
                live = (live - {function}) | (needs - set(parameters))
        out.append(statement)
    return tuple(reversed(out)), live


def bound_names(body: Suite) -> set[str]:
    found: set[str] = set()
    for statement in body:
        match statement:
            case Line():
                found |= {target.text for target in statement.targets}
            case Branch():
                found |= bound_names(statement.body) | bound_names(statement.otherwise)
            case Loop():
                found |= bound_names(statement.body) | {statement.counter}
    return found
