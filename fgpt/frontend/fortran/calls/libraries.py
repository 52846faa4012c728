"""Calls of netCDF and MPI, where the sources do not define the procedure."""

from contextlib import suppress
from typing import Any

from fgpt.frontend.fortran.calls import arguments
from fgpt.frontend.fortran.declarations import symbols
from fgpt.frontend.fortran.names.scopes import Context, Declared, Entity, Routine, Scope
from fgpt.frontend.fortran.types import specifiers, values
from fgpt.frontend.fortran.types.values import Actuals
from fgpt.ir import build, constants, intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.errors import Refusal, refuse
from fgpt.ir.intrinsics import libraries, mpi
from fgpt.ir.passes.calls.functions import hoist


def supplied_name(cx: Context, name: str, entity: Entity | None) -> str:
    """The name in the table of intrinsics, if a library's procedure is meant."""
    if isinstance(entity, Declared) and not entity.has("argument", "pointer", "result") and not entity.dims:
        name = entity.name + libraries.F08 * (entity.scope.pos.file == libraries.place("mpi_f08").file)
    elif entity is not None and not (isinstance(entity, Routine) and entity.form == "interface"):
        return ""
    return name if libraries.is_call(name) and not cx.library.external(name) else ""


def resolve(cx: Context, name: str, entity: Entity | None, actuals: Actuals, function: bool) -> n.Expr | n.Stmt:
    if name.startswith("mpi_") and not name.endswith(libraries.F08):
        _require_known_constants(cx, name)
    if name.startswith("nf_"):  # they have no interface
        actuals = [(keyword, arguments.first_component(value)) for keyword, value in actuals]
    found = libraries.resolve(name, actuals, function, cx.pos)
    if isinstance(found, n.Expr) and not isinstance(entity, Routine):
        declared = specifiers.declared_type(
            entity if isinstance(entity, Declared) else Declared(name, cx.scope, cx.pos)
        )
        if declared != found.type:
            message = f"'{name}' gives {values.describe(found.type)}, and is {values.describe(declared)} here"
            raise cx.refuse(message, "Declare it, or include the library's header.")
    return found


def _require_known_constants(cx: Context, name: str) -> None:
    for scope in filter(None, [cx.scope, cx.library.module("mpi")]):
        world = scope.find("mpi_comm_world")
        own = isinstance(world, Declared) and world.has("parameter") and world.scope.owner != "mpi_f08" and world
        if own and constants.integer(n.Var(symbols.symbol(own))) != mpi.VALUES["mpi_comm_world"]:
            hint = "Add the file that defines it, or leave that file of constants out, so that fgpt supplies both."
            raise cx.refuse(f"'{name}' has no source, and its constants are the sources' own ({own.pos})", hint)


def compared(op: str, operands: list[n.Expr]) -> n.Expr | None:
    """Two handles of mpi_f08."""
    type = operands[0].type.derived
    if op not in ("==", "/=") or not type or type.owner != "mpi_f08" or operands[-1].type.derived is not type:
        return None
    return n.Binary(op, *(n.Component(operand, type.fields[0]) for operand in operands))


def separate(home: Scope, procedure: n.Procedure, extras: list[n.Symbol]) -> n.Body:
    """The body, with each library function that has effects in a statement of its own. It adds to `extras`."""
    if _sees_library(home):
        _check_names(home, procedure)
    if not any(map(_acts, walk.find(procedure.body, n.Intrinsic))):
        return procedure.body
    scope = _Temporaries(procedure, extras)

    def as_call(stmt: n.Stmt) -> n.Stmt:
        if isinstance(stmt, n.Assign) and isinstance(stmt.value, n.Intrinsic) and _acts(stmt.value):
            return n.IntrinsicCall(stmt.value.name, (stmt.target, *stmt.value.args), pos=stmt.pos, comment=stmt.comment)
        return stmt

    def visit(stmt: n.Stmt) -> n.Body:
        if isinstance(stmt, n.Where | n.Forall) and any(map(_acts, walk.walk(stmt))):
            raise refuse(stmt.pos, "a library call in this construct cannot be translated", "Write it as a DO loop.")
        stmt = walk.map_bodies(stmt, lambda body: [new for old in body for new in visit(old)])
        scope.used.clear()
        return hoist(stmt, _acts, _Temporaries(procedure, extras) if isinstance(stmt, n.Associate) else scope)

    return walk.map_statements([new for old in procedure.body for new in visit(old)], as_call, n.Intrinsic)


def _sees_library(home: Scope) -> bool:
    def is_supplied(name: str) -> bool:
        with suppress(Refusal):
            return any(isinstance(e, Declared) and e.scope.pos.file.startswith("<") for e in home.lookup(name))
        return False

    return any(libraries.PREFIX.match(word) and is_supplied(word) for word in home.words)


def _check_names(home: Scope, procedure: n.Procedure) -> None:
    """MPI_IN_PLACE would lose its meaning on the way, and a constant that is not supplied would pass for a variable."""
    for stmt in walk.statements(procedure.body):
        direct = stmt.args if isinstance(stmt, n.IntrinsicCall) else ()
        for var in walk.find(walk.header(stmt), n.Var):
            name, entity = var.symbol.name, home.library.declared.get(var.symbol)
            if not entity or not libraries.PREFIX.match(name):
                continue
            if libraries.is_mark(var) and entity.scope.pos == libraries.place(entity.scope.owner):
                if not any(var is arg for arg in direct):
                    hint = "Call MPI here, or --replace this routine."
                    raise refuse(stmt.pos, f"{name.upper()} can stand only in a call of MPI itself", hint)
            elif (
                entity.type is None and var.symbol.storage is n.Storage.LOCAL and not _may_be_set(home, procedure, var)
            ):
                message = f"'{name}' is not declared, and is not among the constants that fgpt supplies"
                raise refuse(stmt.pos, message, "Declare it as a PARAMETER.")


def _may_be_set(home: Scope, procedure: n.Procedure, var: n.Var) -> bool:
    places: list[Any] = [each.target for each in walk.find(procedure.body, n.Assign)]
    places += [walk.header(each) for each in walk.find(procedure.body, n.Io, n.Do, n.Call)]
    for call in (node for node in walk.walk(procedure.body) if isinstance(node, n.IntrinsicCall | n.Intrinsic)):
        spec = intrinsics.TABLE[call.name]
        params = spec.params[_acts(call) :]
        places += [arg for param, arg in zip(params, call.args, strict=False) if param in spec.writes]
    nested = procedure.host or (home.routine and home.routine.unit and home.routine.unit.contains)
    return bool(nested) or var.symbol in walk.symbols(places)


def _acts(node: Any) -> bool:
    return isinstance(node, n.Intrinsic) and intrinsics.TABLE[node.name].category == "subroutine"


class _Temporaries(build.Scope):
    """Statements share them. The linker gives them free names."""

    def __init__(self, procedure: n.Procedure, extras: list[n.Symbol]) -> None:
        super().__init__(procedure)
        self.extras, self.used = extras, set[n.Symbol]()

    def variable(self, stem: str, type: n.Type, dims: tuple[n.Dim, ...] = (), **attributes: Any) -> n.Var:
        symbol = next((s for s in self.added if s.type == type and s not in self.used), None)
        if symbol is None:
            name = {n.INTEGER: "status", n.REAL8: "seconds"}.get(type, "version")
            type = libraries.STRING80 if type == n.STRING else type
            symbol = n.Symbol(name, type, owner=self.procedure.key, pos=self.procedure.pos)
            self.added.append(symbol)
            self.extras.append(symbol)
        self.used.add(symbol)
        return n.Var(symbol)
