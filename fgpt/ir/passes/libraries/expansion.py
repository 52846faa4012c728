"""Calls of MPI become what they do on one rank. Those of netCDF get whole arrays in place of first elements."""

from dataclasses import replace

from fgpt.ir import build, walk
from fgpt.ir import nodes as n
from fgpt.ir.analysis.manager import analyse
from fgpt.ir.errors import Problem, Refusal
from fgpt.ir.intrinsics import TABLE, libraries
from fgpt.ir.passes.libraries import messages, one_rank
from fgpt.ir.passes.libraries.buffers import Writer

_ON_HOST = ("mpi_wtime", "mpi_wtick", "mpi_get_processor_name")


def _calls(procedure: n.Procedure) -> list[n.IntrinsicCall]:
    return [call for call in walk.find(procedure.body, n.IntrinsicCall) if TABLE[call.name].library]


def expand_libraries(program: n.Program) -> n.Program:
    users = [procedure for procedure in program.procedures.values() if _calls(procedure)]
    if not users:
        return program
    phases = _phases({TABLE[call.name].python for procedure in users for call in _calls(procedure)})
    effects, helpers, problems = analyse(program).effects, dict[str, n.Procedure](), list[Problem]()

    def expanded(procedure: n.Procedure) -> n.Procedure:
        scope, body = build.Scope(procedure), messages.unrolled(procedure.body)
        exchange = messages.Exchange(scope, body, effects.of(procedure.body).writes)
        certain = {id(stmt) for stmt in body} if not walk.holds(body[:-1], n.Return) else set()

        def change(stmt: n.Stmt) -> n.Body:
            if not isinstance(stmt, n.IntrinsicCall) or not (spec := TABLE[stmt.name]).library:
                return (stmt,)
            w, given = Writer(scope, helpers, stmt.pos, id(stmt) in certain), libraries.arguments(stmt)
            result = given.get("result")
            if result and result.type != n.STRING and walk.root(result) not in walk.symbols(stmt.args[1:]):
                w.set(result, 0)  # the old value only gives the type, and must not count as read
            if spec.library == "netcdf":
                return *w.out, _with_arrays(w, stmt)
            try:
                if spec.python in _ON_HOST:
                    w.out.append(replace(stmt, args=stmt.args[:2]))
                    w.out += [n.Assign(given["ierror"], build.ZERO, pos=stmt.pos)] if "ierror" in given else []
                else:
                    one_rank.expand(w, spec.python, given, exchange, phases)
            except Refusal as refusal:
                problems.extend(refusal.problems)
            return tuple(w.out)

        return scope.finish(exchange.around(walk.map_statements(body, change, n.IntrinsicCall)))

    changed = {procedure.key: expanded(procedure) for procedure in users}
    if problems:
        raise Refusal(problems)
    modules = dict(program.modules)
    if flags := tuple(flag.symbol for flag in phases.values() if isinstance(flag, n.Var)):
        modules = {"mpi_state": n.Module("mpi_state", flags, pos=libraries.place("mpi_state"))} | modules
    return _with_results(replace(program, procedures=program.procedures | changed | helpers, modules=modules), program)


def _with_results(program: n.Program, original: n.Program) -> n.Program:
    """An entry still returns an argument that MPI sets to what it was, as a broadcast does."""
    before, after, procedures = analyse(original).effects, analyse(program).effects, dict(program.procedures)
    for entry in (program.procedures[key] for key in program.entries):
        lost = before.procedure(original.procedures[entry.key]).writes.keys() - after.procedure(entry).writes.keys()
        plain = (s for s in entry.args if s in lost and s.intent != "in" and not (s.allocatable or s.pointer))
        if kept := [n.Assign(n.Var(s), n.Var(s), pos=entry.pos) for s in plain if not s.optional]:
            procedures[entry.key] = replace(entry, body=(*kept, *entry.body))
    return build.with_procedures(program, procedures)


def _phases(called: set[str]) -> dict[str, n.Expr]:
    """The answers of MPI_INITIALIZED and MPI_FINALIZED. Entries that do neither step run between the two."""
    found: dict[str, n.Expr] = {"mpi_initialized": build.TRUE, "mpi_finalized": build.FALSE}
    for step, question in one_rank.PHASES.items():
        if {step, question} <= called:
            name = question.removeprefix("mpi_")
            found[question] = n.Var(n.Symbol(name, n.LOGICAL, (), n.Storage.MODULE, "mpi_state", build.FALSE))
    return found


def _with_arrays(w: Writer, call: n.IntrinsicCall) -> n.Stmt:
    """In the older interface, an element stands for the rest of its array. A dummy of assumed size gets just that."""
    spec, given = TABLE[call.name], libraries.arguments(call)
    arrays = [p.name for p in spec.signature if not p.rank and isinstance(given.get(p.name), n.Index)]
    arrays = [name for name in arrays if not given[name].rank]
    if not arrays or not call.name.startswith("nf_") or ("_var1" in call.name and arrays == ["values"]):
        return call
    dummies = []
    for name, value in given.items():
        dims = (n.Dim(build.ONE, assumed_size=True),) * (name in arrays or value.rank > 0)
        intent = None if name in spec.writes else "in"
        dummies.append(n.Symbol(name, replace(value.type, length=None), dims, intent=intent))
    body = replace(call, args=tuple(map(n.Var, dummies)))
    return n.Call(w.helper(f"{call.name}_{len(w.helpers) + 1}", dummies, body), call.args, pos=call.pos)
