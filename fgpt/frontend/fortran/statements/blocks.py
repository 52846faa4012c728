"""Builds the constructs of a procedure from its flat list of statements."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from fgpt.frontend.fortran import syntax
from fgpt.frontend.fortran.declarations import headers
from fgpt.frontend.fortran.names import specification
from fgpt.frontend.fortran.names.scopes import Context, Declared, Scope
from fgpt.frontend.fortran.statements import actions, constructs, io, unread
from fgpt.frontend.fortran.statements.actions import Statements
from fgpt.frontend.fortran.statements.flow import Construct, Flow
from fgpt.frontend.fortran.syntax import Syntax, rule
from fgpt.frontend.source import limits
from fgpt.frontend.source.parse import construct_name, parse
from fgpt.frontend.source.statement import Statement
from fgpt.frontend.source.text import is_assignment
from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.errors import Problem, Refusal

T = TypeVar("T")
U = TypeVar("U")

_SIMPLE: dict[str, Callable[[Context, Flow, Syntax], Statements]] = {
    "Assignment_Stmt": actions.assignment,
    "Pointer_Assignment_Stmt": actions.pointer_assignment,
    "Nullify_Stmt": actions.nullify,
    "Call_Stmt": actions.call,
    "Allocate_Stmt": actions.allocate,
    "Deallocate_Stmt": actions.deallocate,
    "Stop_Stmt": actions.stop,
    "Error_Stop_Stmt": actions.stop,
    "Return_Stmt": actions.return_,
    "Goto_Stmt": actions.goto,
    "Computed_Goto_Stmt": actions.computed_goto,
    "Arithmetic_If_Stmt": actions.arithmetic_if,
    "Exit_Stmt": actions.leave,
    "Cycle_Stmt": actions.leave,
    **dict.fromkeys(io.ACTIONS, io.statement),
}
# Constructs are recognised by their outline, so that a fault inside one line does not hide the structure.
_OPENERS = re.compile(
    r"(?P<if>if\(\)then$)|(?P<do>do(?!uble(?:precision|complex)))|(?P<case>selectcase\(\)$)|(?P<type>selecttype\(\)$)|"
    r"(?P<where>where\(\)$)|(?P<forall>forall\(\)$)|(?P<associate>associate\(\)$)|(?P<block>block$)"
)
_DIVIDERS = re.compile(
    r"elsewhere(?=\(|$)|elseif(?=\()|else|case|typeis|classis|classdefault|"
    r"end(?:if|do|select|where|forall|associate|block)"
)
_DO_LABEL = re.compile(r"(?:[\w$]+\s*:\s*)?do\s*(\d+)", re.I)


class _Unstructured(Refusal):
    """The constructs do not nest, so nothing after this point can be read."""


class Builder:
    """A cursor over the statements. Problems become `Unread` statements, so that one run reports them all."""

    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        self.index = 0
        self.problems: list[Problem] = []  # of the statements that are being read
        self.last: Statement | None = None  # the statement most recently finished
        self.shapes = [_shape(statement) for statement in flow.statements]

    @property
    def current(self) -> Statement:
        return self.flow.statements[self.index]

    @property
    def at_end(self) -> bool:
        return self.index == len(self.shapes) - 1

    def divider(self) -> str:
        found = _DIVIDERS.match(self.shapes[self.index])
        return "end" if self.at_end else found[0] if found else ""

    def attempt(self, work: Callable[[], T], otherwise: U) -> T | U:
        try:
            return work()
        except _Unstructured:
            raise
        except Refusal as refusal:
            self.problems += refusal.problems
            return otherwise

    def lead_in(self, label: bool = True) -> Statements:
        """The comments and the label before the current statement."""
        statement = self.current
        made: Statements = [n.Comment(text, pos=statement.pos) for text in statement.before]
        return made + [n.Label(statement.label, pos=statement.pos)] if statement.label and label else made

    def take(self, scope: Scope) -> tuple[Context, Statement]:
        statement = self.last = self.current
        self.index += 1
        return Context(scope, statement.pos), statement

    def body(self, scope: Scope, until: int | None = None) -> Statements:
        """Statements up to the next divider, with its comments, or through the one that has the label `until`."""
        made: Statements = []
        while not self.divider():
            made += self.statement(scope)
            if until and self.last and self.last.label == until:
                return made
        return made + self.lead_in(label=self.divider() != "endif")

    def close(self, scope: Scope, opener: Statement, wanted: str) -> Statements:
        """Consume the END of a construct. Its label, on END IF, stands after the construct."""
        if self.divider() != wanted:
            word = f"END {wanted[3:].upper()}"
            raise _Unstructured(
                [Problem(opener.pos, f"this construct has no {word}", f"It is due by {self.current.pos}.")]
            )
        cx, statement = self.take(scope)
        return [n.Label(statement.label, pos=cx.pos)] if statement.label and wanted == "endif" else []

    def statement(self, scope: Scope) -> Statements:
        """One statement or one whole construct."""
        if self.divider():
            raise _Unstructured(
                [Problem(self.current.pos, "this statement belongs to no open construct", "Remove it.")]
            )
        return self.lead_in() + self.noted(lambda: self._statement(scope))

    def noted(self, read: Callable[[], Statements]) -> Statements:
        """The statements, after one that holds the problems of reading them."""
        known = len(self.problems)
        made = self.attempt(read, Statements())
        found, self.problems[known:] = frozenset(self.problems[known:]), []
        return [unread.Unread(found), *made] if found else made

    def _statement(self, scope: Scope) -> Statements:
        shape = self.shapes[self.index]
        cx, statement = self.take(scope)
        opener = _OPENERS.match(shape)
        if not opener:
            return self._single(cx, statement)
        if len(self.flow.open) >= limits.CONSTRUCTS:
            message = f"constructs nest deeper than {limits.CONSTRUCTS}"
            raise _Unstructured([Problem(cx.pos, message, "Move the inner ones into a procedure.")])
        construct = Construct(construct_name(statement) or "", opener.lastgroup == "do")
        self.flow.open.append(construct)
        built: Statements = getattr(self, f"_{opener.lastgroup}")(cx, statement)
        self.flow.open.pop()
        built[:1] = actions.placed(built[:1], cx, statement.comment)
        if construct.left and not construct.loop:
            only = built[0] if len(built) == 1 and isinstance(built[0], n.Block) else n.Block(tuple(built), pos=cx.pos)
            return [replace(only, name=construct.name)]
        return built

    def _single(self, cx: Context, statement: Statement) -> Statements:
        if headers.entry_name(statement):
            return []
        made = self._action(cx, parse(statement, "exec"))
        if not made and statement.comment:
            return [n.Comment(statement.comment, pos=cx.pos)]
        return actions.placed(made, cx, statement.comment)

    def _action(self, cx: Context, node: Syntax) -> Statements:
        def inner(cx: Context) -> n.Body:
            return tuple(actions.placed(self.noted(lambda: self._action(cx, node.items[1])), cx, ""))

        match rule(node):
            case "Continue_Stmt":
                return []
            case "If_Stmt":
                return [n.If(unread.condition(cx, lambda: node.items[0]), inner(cx))]
            case "Where_Stmt":
                return [constructs.where(cx, constructs.mask(cx, node.items[0]), inner(cx), ())]
            case "Forall_Stmt":
                within, indices, mask = constructs.indices(cx, self.flow, node.items[0])
                return [n.Forall(indices, mask, inner(within))]
            case kind if kind in _SIMPLE:
                return _SIMPLE[kind](cx, self.flow, node)
            case "Type_Declaration_Stmt" | "Use_Stmt" | "Implicit_Stmt" | "Dimension_Stmt" | "Common_Stmt":
                raise cx.refuse("a declaration stands after the first executable statement", "Move it up.")
        raise cx.unsupported("this statement")

    def _if(self, cx: Context, opener: Statement) -> Statements:
        made = self._branch(cx, opener)
        return [made, *self.close(cx.scope, opener, "endif")]

    def _branch(self, cx: Context, header: Statement) -> n.Stmt:
        condition = unread.condition(cx, lambda: parse(header, "exec").items[0])
        body = self.body(cx.scope)
        otherwise: Statements = []
        if self.divider() == "elseif":
            otherwise = [self._branch(*self.take(cx.scope))]
        elif self.divider() == "else":
            otherwise = self._after_divider(cx.scope)
        return n.If(condition, tuple(body), tuple(otherwise), pos=cx.pos, comment=header.comment)

    def _after_divider(self, scope: Scope) -> Statements:
        cx, divider = self.take(scope)
        return [n.Comment(divider.comment, pos=cx.pos)] * bool(divider.comment) + self.body(scope)

    def _where(self, cx: Context, opener: Statement) -> Statements:
        return [self._masked(cx, opener), *self.close(cx.scope, opener, "endwhere")]

    def _masked(self, cx: Context, header: Statement) -> n.Stmt:
        mask = self.attempt(lambda: constructs.mask(cx, parse(header, "exec").items[0]), build.TRUE)
        body = self.body(cx.scope)
        otherwise: Statements = []
        if self.shapes[self.index].startswith("elsewhere("):
            otherwise = [self._masked(*self.take(cx.scope))]
        elif self.shapes[self.index].startswith("elsewhere"):
            otherwise = self._after_divider(cx.scope)
        made = self.attempt(lambda: constructs.where(cx, mask, tuple(body), tuple(otherwise)), n.Where(mask, ()))
        return replace(made, pos=cx.pos, comment=header.comment)

    def _do(self, cx: Context, opener: Statement) -> Statements:
        construct = self.flow.open[-1]
        found = _DO_LABEL.match(opener.text)
        label = int(found[1]) if found else None
        fallback: tuple[Scope, constructs.Finish] = cx.scope, lambda body, name: n.Block(body)
        scope, finish = self.attempt(lambda: constructs.loop(cx, self.flow, parse(opener, "exec").items[-1]), fallback)
        body = self.body(scope, label)
        if not label or not self.last or self.last.label != label:
            self.close(scope, opener, "enddo")
        return [finish(tuple(body), self.flow.name(construct) if construct.label else construct.name)]

    def _case(self, cx: Context, opener: Statement) -> Statements:
        value = self.attempt(lambda: constructs.selector(cx, parse(opener, "exec").items[0]), None)
        remarks = self.body(cx.scope)
        cases: list[n.Case] = []
        default: Statements = []
        while self.divider() == "case":
            here, header = Context(cx.scope, self.current.pos), self.current
            given = self.attempt(lambda: constructs.case_values(here, parse(header, "exec"), value), ())  # noqa: B023
            body, remarks = remarks + self._after_divider(cx.scope), []
            if given is None:
                default = body
            else:
                cases.append(n.Case(given, tuple(body)))
        self.close(cx.scope, opener, "endselect")
        return [n.Select(value or build.ONE, tuple(cases), tuple(default))]

    def _type(self, cx: Context, opener: Statement) -> Statements:
        chosen = self.attempt(lambda: constructs.type_selector(cx, parse(opener, "exec")), None)
        self.body(cx.scope)
        cases, default = [], None
        while self.divider() in ("typeis", "classis", "classdefault"):
            here, header, fallback = Context(cx.scope, self.current.pos), self.current, self.divider() == "classdefault"
            symbol = chosen and self.attempt(lambda: constructs.guard(here, parse(header, "exec"), *chosen), None)  # noqa: B023
            body = self._quietly(bool(symbol), cx.scope.nested(*[symbol] if symbol else []), self._after_divider)
            if symbol and fallback:
                default = n.TypeCase(n.Var(symbol), body)
            elif symbol:
                cases.append(n.TypeCase(n.Var(symbol), body))
        self.close(cx.scope, opener, "endselect")
        return [n.SelectType(chosen[1] if chosen else build.ONE, tuple(cases), default)]

    def _quietly(self, sound: bool, scope: Scope, read: Callable[[Scope], Statements]) -> n.Body:
        """Read a body. If the header that gives it its names is at fault, its own problems would be mere echoes."""
        body = tuple(read(scope))
        return body if sound else unread.taken_out(body)[0]

    def _associate(self, cx: Context, opener: Statement) -> Statements:
        pairs = self.attempt(lambda: constructs.associations(cx, parse(opener, "exec")), None) or {}
        body = self._quietly(bool(pairs), cx.scope.nested(*pairs), self.body)
        self.close(cx.scope, opener, "endassociate")
        return [n.Associate(tuple(map(n.Var, pairs)), tuple(pairs.values()), body)]

    def _forall(self, cx: Context, opener: Statement) -> Statements:
        within, indices, mask = self.attempt(
            lambda: constructs.indices(cx, self.flow, parse(opener, "exec").items[-1]), (cx, (), None)
        )
        body = self._quietly(bool(indices), within.scope, self.body)
        self.close(cx.scope, opener, "endforall")
        return [n.Forall(indices, mask, body)]

    def _block(self, cx: Context, opener: Statement) -> Statements:
        scope = cx.scope.nested()
        self.index = specification.read(scope, self.flow.statements, self.index)
        self.problems += scope.problems
        body = tuple(self.body(scope))
        self.close(scope, opener, "endblock")
        declared = [entity.symbol for entity in scope.names.values() if isinstance(entity, Declared)]
        own = [symbol for symbol in declared if symbol and symbol.storage is n.Storage.LOCAL]
        if scope.equivalences or scope.commons:
            self.problems += cx.refuse("COMMON and EQUIVALENCE cannot stand in a BLOCK").problems
        return [n.Block(body, tuple(map(n.Var, own)))]


def _shape(statement: Statement) -> str:
    """The outline without a construct name; nothing for an assignment, whose first word is no keyword."""
    shape = syntax.outline(statement.text)
    return "" if is_assignment(shape) else shape.partition(":")[2] if construct_name(statement) else shape
