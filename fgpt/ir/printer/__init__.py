"""The IR as Fortran text. `show` is for messages and debugging; the Fortran backends extend the same printers."""

from __future__ import annotations

from collections.abc import Sequence

from fgpt.ir import nodes as n
from fgpt.ir.printer.statements import Line, StatementPrinter, indented


def show(item: n.Node | Sequence[n.Stmt] | n.Procedure | n.Program) -> str:
    printer = StatementPrinter()
    match item:
        case n.Program():
            lines = [line for module in item.modules.values() for line in _module(printer, module)]
            lines += [line for procedure in item.procedures.values() for line in _procedure(printer, procedure)]
        case n.Procedure():
            lines = _procedure(printer, item)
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


def _module(printer: StatementPrinter, module: n.Module) -> list[Line]:
    return [Line(f"module {module.name}"), *indented(printer.declarations(module.symbols)), Line("end module")]


def _procedure(printer: StatementPrinter, procedure: n.Procedure) -> list[Line]:
    word, result = ("function", [procedure.result]) if procedure.result else ("subroutine", [])
    inner = printer.declarations([*procedure.args, *result, *procedure.locals]) + printer.body(procedure.body)
    head = f"{word} {procedure.key}({', '.join(arg.name for arg in procedure.args)})"
    return [Line(head), *indented(inner), Line(f"end {word}")]
