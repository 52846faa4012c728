"""Statements as lines of Fortran, not yet indented or wrapped."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from fgpt.ir import intrinsics
from fgpt.ir import nodes as n
from fgpt.ir.intrinsics import libraries
from fgpt.ir.printer.expressions import ExpressionPrinter, assigned

_SHORT_IF = (n.Assign, n.Exit, n.Cycle, n.Return, n.Goto, n.Stop, n.Call)


@dataclass(frozen=True)
class Line:
    """One statement, a comment alone, or nothing. With a `sentinel`, `code` is a compiler directive."""

    code: str = ""
    comment: str | None = None
    depth: int = 0
    sentinel: str = ""


@n.node
class Directive(n.Stmt):
    """A directive that a backend adds, which unlike a Comment is printed live.

    `Directive("$acc", ("parallel loop private(", Var(t), ")"))`: expressions follow any renaming. One that
    `declares` stands at the start of a body and is repeated in the procedure's interface bodies.
    """

    sentinel: str
    parts: tuple[str | n.Expr, ...]
    declares: bool = False


@dataclass(eq=False)
class Construct:
    """A loop or block that is being printed, and whether an EXIT or CYCLE has had to name it."""

    name: str
    is_loop: bool
    named: bool = False


def indented(lines: Iterable[Line]) -> list[Line]:
    return [Line(line.code, line.comment, line.depth + 1, line.sentinel) for line in lines]


class StatementPrinter(ExpressionPrinter):
    def __init__(self) -> None:
        self._open: list[Construct] = []

    # ------------------------------------------------------------ what a backend overrides

    def construct_name(self, construct: Construct) -> str:
        return construct.name

    def label(self, number: int) -> int:
        return number

    def namelist_name(self, stmt: n.Io, namelist: n.Namelist) -> str:
        return namelist.group

    @contextmanager
    def scope(self, symbols: Sequence[n.Symbol], one_name: bool = False) -> Iterator[None]:
        """Inside a construct that has names of its own. The cases of a SELECT TYPE share `one_name`."""
        yield

    def declarations(self, symbols: Sequence[n.Symbol]) -> list[Line]:
        return [
            Line(
                f"{', '.join([self.type_spec(s.type), *self.attributes(s)])} :: {self.name(s)}{self.shape(s.dims)}"
                + (f" = {self.expr(s.init)}" if s.init else "")
            )
            for s in symbols
        ]

    # ------------------------------------------------------------ statements

    def body(self, body: Iterable[n.Stmt]) -> list[Line]:
        return [line for stmt in body for line in self.statement(stmt)]

    def statement(self, stmt: n.Stmt) -> list[Line]:
        lines = self._lines(stmt)
        if stmt.comment:
            lines[0] = replace(lines[0], comment=stmt.comment)
        return lines

    def _inner(self, body: n.Body) -> list[Line]:
        return indented(self.body(body))

    def _lines(self, s: n.Stmt) -> list[Line]:
        match s:
            case n.Comment():
                return [Line(comment=s.text)]
            case Directive():
                return [Line("".join(p if isinstance(p, str) else self.expr(p) for p in s.parts), sentinel=s.sentinel)]
            case n.If():
                return self._if(s)
            case n.Where():
                return self._where(s)
            case n.Select():
                lines = [Line(f"select case ({self.expr(s.value)})")]
                for case in s.cases:
                    lines += [Line(f"case ({self.joined(case.values)})"), *self._inner(case.body)]
                default = [Line("case default"), *self._inner(s.default)] if s.default else []
                return [*lines, *default, Line("end select")]
            case n.SelectType():
                return self._select_type(s)
            case n.Do() | n.While():
                with self._construct(s.name, True) as construct:
                    return self._named(construct, self._loop_header(s), self._inner(s.body), "end do")
            case n.Block():
                symbols = [var.symbol for var in s.locals]
                with self._construct(s.name, False) as construct, self.scope(symbols):
                    inner = [*indented(self.declarations(symbols)), *self._inner(s.body)]
                return self._named(construct, "block", inner, "end block")
            case n.Forall():
                parts = [f"{self.expr(i.var)} = {self.loop_range(i.start, i.stop, i.step, ':')}" for i in s.indices]
                head = ", ".join([*parts, self.expr(s.mask)] if s.mask else parts)
                return [Line(f"forall ({head})"), *self._inner(s.body), Line("end forall")]
            case n.Associate():
                selectors = [self.expr(selector) for selector in s.selectors]
                with self.scope([var.symbol for var in s.names]):
                    pairs = (f"{self.expr(var)} => {text}" for var, text in zip(s.names, selectors, strict=True))
                    return [Line(f"associate ({', '.join(pairs)})"), *self._inner(s.body), Line("end associate")]
        return [Line(self._simple(s))]

    def _simple(self, s: n.Stmt) -> str:
        match s:
            case n.Assign():
                return f"{self.expr(s.target)} = {self.expr(assigned(s.value, s.target.type))}"
            case n.PointerAssign():
                if s.value is None:
                    return f"nullify ({self.expr(s.target)})"
                bounds = ", ".join(f"{self.optional(d.lower) or 1}:{self.optional(d.upper)}" for d in s.bounds)
                return f"{self.expr(s.target)}{f'({bounds})' if bounds else ''} => {self.expr(s.value)}"
            case n.Exit():
                return self._jump("exit", s.name)
            case n.Cycle():
                return self._jump("cycle", s.name)
            case n.Return():
                return "return"
            case n.Label():
                return f"{self.label(s.number)} continue"
            case n.Goto():
                return f"go to {self.label(s.number)}"
            case n.Call():
                return f"call {self.call(s.callee, s.args)}"
            case n.IntrinsicCall(name, (n.Expr() as result, *args)) if libraries.has_result(name):
                keywords = intrinsics.TABLE[name].params[1:]
                return f"{self.expr(result)} = {self.intrinsic_name(name)}({self.arguments(args, keywords)})"
            case n.IntrinsicCall():
                return f"call {self.intrinsic(s.name, s.args)}"
            case n.Allocate():
                type = f"{self.type_name(s.type)} :: " if s.type and not s.source else ""
                options = self._options({"mold" if s.mold else "source": s.source, "stat": s.stat})
                return f"allocate ({type}{self.expr(s.target)}{self.shape(s.dims)}{options})"
            case n.Deallocate():
                return f"deallocate ({self.expr(s.target)}{self._options({'stat': s.stat})})"
            case n.Stop():
                return f"{'error ' * s.error}stop {self.optional(s.code)}".rstrip()
            case n.Move():
                return f"move {self.expr(s.value)} to {self.expr(s.target)}"
            case n.Check():
                return f"if ({self.expr(s.condition)}) error stop {self.expr(n.Literal(s.message, n.STRING))}"
            case n.Io():
                return self._io(s)
        raise TypeError(f"not a statement: {s!r}")

    def _options(self, options: dict[str, n.Expr | None]) -> str:
        return "".join(f", {name}={self.expr(value)}" for name, value in options.items() if value is not None)

    def _if(self, s: n.If) -> list[Line]:
        head = f"if ({self.expr(s.condition)})"
        if not s.otherwise and len(s.body) == 1 and isinstance(only := s.body[0], _SHORT_IF):
            same_line = (only.pos.file, only.pos.line) == (s.pos.file, s.pos.line)
            if same_line and only.comment in ("", s.comment):
                return [Line(f"{head} {self._simple(only)}")]
        lines = [Line(f"{head} then"), *self._inner(s.body)]
        while len(s.otherwise) == 1 and isinstance(s.otherwise[0], n.If):
            s = s.otherwise[0]
            lines += [Line(f"else if ({self.expr(s.condition)}) then", s.comment or None), *self._inner(s.body)]
        return [*lines, *([Line("else"), *self._inner(s.otherwise)] if s.otherwise else []), Line("end if")]

    def _where(self, s: n.Where) -> list[Line]:
        lines = [Line(f"where ({self.expr(s.mask)})"), *self._inner(s.body)]
        while len(s.otherwise) == 1 and isinstance(s.otherwise[0], n.Where):
            s = s.otherwise[0]
            lines += [Line(f"elsewhere ({self.expr(s.mask)})", s.comment or None), *self._inner(s.body)]
        return [*lines, *([Line("elsewhere"), *self._inner(s.otherwise)] if s.otherwise else []), Line("end where")]

    def _select_type(self, s: n.SelectType) -> list[Line]:
        selector = self.expr(s.selector)
        cases = [*s.cases, s.default] if s.default else list(s.cases)
        with self.scope([case.name.symbol for case in cases], one_name=True):
            lines = [Line(f"select type ({self.expr(cases[0].name) if cases else 'selector'} => {selector})")]
            for case in cases:
                type = replace(case.name.type, length=None)
                guard = f"{'class' if type.polymorphic else 'type'} is ({self.type_name(type)})"
                lines += [Line("class default" if case is s.default else guard), *self._inner(case.body)]
        return [*lines, Line("end select")]

    def _loop_header(self, s: n.Do | n.While) -> str:
        if isinstance(s, n.While):
            forever = isinstance(s.condition, n.Literal) and s.condition.value
            return "do" if forever else f"do while ({self.expr(s.condition)})"
        if s.concurrent:
            return f"do concurrent ({self.expr(s.var)} = {self.loop_range(s.start, s.stop, s.step, ':')})"
        head = f"do {self.expr(s.var)} = {self.loop_range(s.start, s.stop, s.step)}"
        return f"{head} while ({self.expr(s.running)})" if s.running else head  # only `show` meets the latter

    @contextmanager
    def _construct(self, name: str, is_loop: bool) -> Iterator[Construct]:
        self._open.append(Construct(name, is_loop))
        yield self._open[-1]
        self._open.pop()

    def _named(self, construct: Construct, head: str, inner: list[Line], end: str) -> list[Line]:
        if construct.named:
            name = self.construct_name(construct)
            head, end = f"{name}: {head}", f"{end} {name}"
        return [Line(head), *inner, Line(end)]

    def _jump(self, word: str, name: str) -> str:
        target = next((c for c in reversed(self._open) if c.name == name), None)
        if target is None:
            return f"{word} {name}"  # shown without the loop around it
        if target is next((c for c in reversed(self._open) if c.is_loop), None):
            return word
        target.named = True
        return f"{word} {self.construct_name(target)}"

    def _io(self, s: n.Io) -> str:
        parts = {spec.name: self.expr(spec.value) for spec in s.specifiers}
        if s.namelist:
            parts = {name: text for name, text in parts.items() if name != "fmt"}
            parts["nml"] = self.namelist_name(s, s.namelist)
        leading = []
        if s.action in ("read", "write") and "unit" in parts:
            unit = parts.pop("unit")
            standard = unit == ("5" if s.action == "read" else "6") and ("fmt" in parts or "nml" in parts)
            leading.append("*" if standard else unit)
            if "fmt" in parts:
                form = parts.pop("fmt")
                leading.append("*" if form == "'*'" else form)
        control = ", ".join([*leading, *(f"{name}={text}" for name, text in parts.items())])
        return f"{s.action} ({control}) {self.joined(s.items)}".rstrip()
