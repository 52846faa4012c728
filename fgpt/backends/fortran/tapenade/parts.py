"""Internal procedures, and BLOCKs that have arrays of their own, become module procedures."""

from dataclasses import replace

from fgpt.ir import build, walk
from fgpt.ir import nodes as n
from fgpt.ir.analysis.manager import analyse
from fgpt.ir.names import fresh
from fgpt.ir.passes.calls.internal_procedures import lift_internal_procedures
from fgpt.ir.passes.storage.bounds import mark_changing_bounds


def lift(program: n.Program) -> n.Program:
    """Those of an external procedure, and its types, go to a module named after it."""
    # Innermost first: a part copies the declarations of its host, which lifting the host changes.
    backwards = replace(program, procedures=dict(reversed(program.procedures.items())))
    lifted = lift_internal_procedures(backwards).procedures
    program = replace(program, procedures={key: lifted[key] for key in program.procedures})
    for call, callee in analyse(program).effects.called([procedure.body for procedure in lifted.values()]):
        for dummy, actual in zip(callee.args, call.args, strict=False):
            dummy.optional |= actual is None  # a variable of a host that is not running
    modules, procedures = dict(program.modules), {}
    taken = {*modules, *(p.name for p in program.procedures.values())}
    homes: dict[str, str] = {}

    def home(procedure: n.Procedure) -> str:
        while procedure.host:
            procedure = program.procedures[procedure.host]
        if not procedure.module and procedure.key not in homes:
            name = homes[procedure.key] = fresh(f"{procedure.name}_parts", taken)
            modules[name] = n.Module(name, doc=f"The inner parts of {procedure.name}.", pos=procedure.pos)
        return procedure.module or homes[procedure.key]

    placed = {derived for unit in modules.values() for derived in unit.types}
    for key, procedure in program.procedures.items():
        if types := [derived for derived in procedure.types if derived not in placed]:
            name = home(procedure)
            modules[name] = replace(modules[name], types=(*modules[name].types, *types))
            placed.update(types)
        module = home(procedure) if procedure.host else procedure.module
        procedures[key] = replace(procedure, types=(), host="", module=module)
    return replace(program, modules=modules, procedures=procedures)


def outline(program: n.Program) -> n.Program:
    waiting, done = list(program.procedures.values()), {}
    while waiting:
        outliner = _Outliner(waiting.pop(0))
        procedure = outliner.scope.finish(outliner.body(outliner.scope.procedure.body))
        done[procedure.key] = procedure
        waiting[:0] = outliner.made
    if len(done) == len(program.procedures):
        return program
    program = replace(program, procedures=done)
    mark_changing_bounds(program, analyse(program).effects)
    return lift(program)


class _Outliner:
    def __init__(self, procedure: n.Procedure) -> None:
        self.scope = build.Scope(procedure)
        self.made: list[n.Procedure] = []

    def body(self, body: n.Body) -> list[n.Stmt]:
        out: list[n.Stmt] = []
        for stmt in body:
            out += self._call(stmt) if isinstance(stmt, n.Block) and stmt.locals else [walk.map_bodies(stmt, self.body)]
        return out

    def _call(self, block: n.Block) -> list[n.Stmt]:
        host, pos, own = self.scope.procedure, block.pos, tuple(var.symbol for var in block.locals)
        loops = (loop.var.symbol for loop in walk.find(block.body, n.Do))
        counters = {symbol: n.Var(replace(symbol)) for symbol in loops if symbol.hidden and not symbol.owner}
        own += tuple(var.symbol for var in counters.values())
        body, after = self._returning(walk.substitute(block.body, counters))
        name = host.name if host.host else f"{host.name}_part"
        key = f"{host.key}.{len(self.made)}"
        part = n.Procedure(key, name, (), None, own, body, host.module, host.key, recursive=host.recursive, pos=pos)
        self.made.append(part)
        return [n.Call(n.ProcedureRef(key), (), pos=pos), *after]

    def _returning(self, body: n.Body) -> tuple[n.Body, list[n.Stmt]]:
        """The body with a RETURN for each jump that leaves it, and the statements that then make those jumps."""
        labels = {label.number for label in walk.find(body, n.Label)}
        leaving = {*walk.jumps_out(body), *(jump for jump in walk.find(body, n.Goto) if jump.number not in labels)}
        jumps = list(dict.fromkeys(stmt for stmt in walk.statements(body) if stmt in leaving))
        if not jumps:
            return body, []
        way = self.scope.variable("jump", n.INTEGER)

        def leave(stmt: n.Stmt) -> list[n.Stmt]:
            if stmt not in jumps:
                return [stmt]
            return [n.Assign(way, build.integer(jumps.index(stmt) + 1), pos=stmt.pos), n.Return(pos=stmt.pos)]

        after = [n.If(build.binary("==", way, number), (jump,), pos=jump.pos) for number, jump in enumerate(jumps, 1)]
        return (n.Assign(way, build.ZERO, pos=jumps[0].pos), *walk.map_statements(body, leave)), [*after]
