"""What the printer does differently when Tapenade will read its output."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

from fgpt.backends.fortran.scopes import Scope
from fgpt.backends.fortran.tapenade.functions import KNOWN
from fgpt.backends.fortran.units import ProgramPrinter, Sources
from fgpt.ir import intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import callees
from fgpt.ir.errors import refuse
from fgpt.ir.names import fresh
from fgpt.ir.printer.statements import Directive, Line

# Tapenade writes these into the derivative, whether or not a variable has the name.
_WRITTEN = (
    "abs aimag allocated associated cmplx conjg cos cosh dble exp int log mod real sign sin sinh size sngl sqrt sum"
)


@n.node
class Mention(n.Stmt):
    """Prints nothing, but makes the procedure USE these variables."""

    variables: tuple[n.Var, ...]


class TapenadePrinter(ProgramPrinter):
    def sources(self) -> Sources:
        if self.separate:
            procedure = self.program.procedures[min(self.separate)]
            message = f"`{procedure.name}` needs a submodule, which Tapenade cannot read"
            raise refuse(procedure.pos, message, "Move it to a module of its own, or make it an external procedure.")
        self._split = {key for procedure in self.program.procedures.values() for key in split_callees(procedure)}
        for scope in self.names.scopes:
            scope.reserved.update(_WRITTEN.split())
        return super().sources()

    def operand(self, operand: n.Expr, other: n.Expr) -> n.Expr:
        """Conversions stay: Tapenade would simplify `x/(k/2)` as if K were real."""
        return operand

    def call(self, callee: n.Expr, args: Sequence[n.Expr | None]) -> str:
        """Tapenade takes an argument in parentheses for a variable."""
        return super().call(callee, [arg and _bare(arg) for arg in args])

    def statement(self, stmt: n.Stmt) -> list[Line]:
        match stmt:
            case Mention(variables):
                self.joined(variables)
                return []
            case n.Assign(target, n.Convert(n.FunctionCall()) as value):
                # Tapenade would pass the target as the function's result.
                return [Line(f"{self.expr(target)} = {self.expr(value)}", stmt.comment or None)]
            case Directive("$AD", parts):  # blanks separate a directive's arguments
                texts = (part if isinstance(part, str) else self.expr(part).replace(" ", "") for part in parts)
                return [Line("".join(texts), sentinel="$AD")]
        return super().statement(stmt)

    def opening(self, scope: Scope, imports: bool) -> Iterable[str]:
        """Tapenade declares EXTERNAL any intrinsic that it does not know and that is not declared."""
        homes = {home.module: home for entity, home in scope.imported.items() if entity in self._split}
        yield from (_use_all(scope, home) for home in homes.values())
        yield from (line for line in super().opening(scope, imports) if line.split(",")[0][4:] not in homes)
        if unknown := sorted(name for name in scope.intrinsics if name not in KNOWN and name in intrinsics.TABLE):
            yield f"intrinsic :: {', '.join(unknown)}"


def _bare(arg: n.Expr) -> n.Expr:
    return _bare(arg.operand) if isinstance(arg, n.Paren) and not walk.root(arg.operand) else arg


def split_callees(procedure: n.Procedure) -> list[str]:
    """The procedures that it calls under NOCHECKPOINT."""
    statements = [stmt for stmt in walk.statements(procedure.body) if not isinstance(stmt, n.Comment)]
    marked = (b for a, b in pairwise(statements) if isinstance(a, Directive) and "NOCHECKPOINT" in str(a.parts).upper())
    return callees([walk.header(stmt) for stmt in marked])


def _use_all(scope: Scope, home: Scope) -> str:
    """Tapenade splits a NOCHECKPOINT routine in two, and forgets to put the halves in an ONLY list."""
    own = {name: entity for entity, name in scope.visible().items()}
    taken = {*own, *scope.reserved, *home.names.values()}
    renames = []
    for entity, remote in home.names.items():
        if scope.imported.get(entity) is home:
            local = scope.names[entity]
        else:
            local = fresh(remote, taken) if own.get(remote, entity) != entity or remote in scope.reserved else remote
        renames += [f", {local} => {remote}"] * (local != remote)
    return f"use {home.module}{''.join(renames)}"
