"""The IR as Fortran text. `show` is for messages and dumps; the Fortran backends extend the same printers."""

from collections.abc import Sequence

from fgpt.ir import nodes as n
from fgpt.ir.printer.statements import Construct, Line, StatementPrinter, indented
from fgpt.ir.walk import full_name

_MARKS = ("shifted", "foreign_bounds", "changing_bounds")


class _Listing(StatementPrinter):
    """For whole procedures. It shows what passes add, too, for which Fortran has no words."""

    def name(self, entity: n.Symbol | n.DerivedType) -> str:
        return full_name(entity).replace("%", ".") if isinstance(entity, n.Symbol) else entity.name

    def attributes(self, symbol: n.Symbol) -> list[str]:
        kept = symbol.storage in (n.Storage.SAVED, n.Storage.COMMON)
        marks = [mark for mark in _MARKS if getattr(symbol, mark)]
        return [*super().attributes(symbol), *[symbol.storage.value] * kept, *marks]

    def _primary(self, e: n.Node) -> str:
        if isinstance(e, n.View):
            shape = ", ".join(self.optional(extent) or "*" for extent in e.extents)
            return f"view({self.expr(e.base)}, offset={self.expr(e.offset)}, shape=[{shape}])"
        return f"or_nan({super()._primary(e)})" if isinstance(e, n.Index) and e.or_nan else super()._primary(e)

    def _simple(self, s: n.Stmt) -> str:
        return f"{self.expr(s.target)} = ignored({s.function})" if isinstance(s, n.Status) else super()._simple(s)

    def _named(self, construct: Construct, head: str, inner: list[Line], end: str) -> list[Line]:
        return [Line(f"{construct.name}: {head}" if construct.name else head), *inner, Line(end)]

    def scope_of(self, scope: n.Module | n.Procedure) -> list[Line]:
        inner = []
        for derived in scope.types:
            inner += [Line(f"type {derived.name}"), *indented(self.declarations(derived.fields)), Line("end type")]
        if isinstance(scope, n.Module):
            word, head = "module", scope.name
            inner += self.declarations(scope.symbols)
        else:
            word, result = ("function", [scope.result]) if scope.result else ("subroutine", [])
            head = f"{scope.key}({', '.join(map(self.name, scope.args))})"
            inner += self.declarations([*scope.args, *result, *scope.locals])
        inner += [Line(f"common /{c.name}/ {self.joined(map(n.Var, c.members))}") for c in scope.commons]
        inner += [Line(f"equivalence ({self.joined(group)})") for group in scope.equivalences]
        return [Line(f"{word} {head}"), *indented(inner + self.body(getattr(scope, "body", ()))), Line(f"end {word}")]


def show(item: n.Node | Sequence[n.Stmt] | n.Module | n.Procedure | n.Program) -> str:
    printer = StatementPrinter()
    match item:
        case n.Program():
            return "\n\n".join([*map(show, item.modules.values()), *map(show, item.procedures.values())])
        case n.Module() | n.Procedure():
            lines = _Listing().scope_of(item)
        case n.Stmt():
            lines = printer.statement(item)
        case n.Node():
            return printer.expr(item)
        case _:
            lines = printer.body(item)
    return "\n".join("  " * line.depth + _text(line) for line in lines)


def _text(line: Line) -> str:
    code = f"!{line.sentinel} {line.code}" if line.sentinel else line.code
    return code if line.comment is None else f"{code} ! {line.comment.strip()}".strip()
