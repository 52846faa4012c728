"""An ignored integer function gives 0, which is right for a status. One that gives a count or a place is refused."""

from collections import defaultdict
from collections.abc import Iterator

from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import pairs
from fgpt.ir.analysis.manager import analyse
from fgpt.ir.errors import Problem, Refusal
from fgpt.ir.walk import calls, changed, children, find, header, holds, last_name, map_statements, statements


def remove_statuses(program: n.Program) -> n.Program:
    def plain(stmt: n.Stmt) -> n.Stmt:
        if not isinstance(stmt, n.Status):
            return stmt
        return n.Assign(stmt.target, stmt.value, pos=stmt.pos, comment=stmt.comment)

    if any(holds(procedure, n.Status) for procedure in program.procedures.values()):
        _require_no_numbers(program)
    return build.each_procedure(program, lambda p: changed(p, body=map_statements(p.body, plain, n.Status)))


def _require_no_numbers(program: n.Program) -> None:
    effects = analyse(program).effects
    everything = statements(stmt for procedure in program.procedures.values() for stmt in procedure.body)
    sources: dict[n.Symbol | None, list[n.Expr | None]] = defaultdict(list)  # None: some other statement sets it
    for stmt in everything:
        for access in effects.accesses(stmt):
            if access.write and access.expr and not isinstance(stmt, n.Status):
                given = stmt.value if isinstance(stmt, n.Assign) else access.formal and n.Var(access.formal)
                sources[last_name(access.expr)].append(given)
        for call in calls(header(stmt)):
            for formal, actual in pairs(call, callee) if (callee := effects.callee(call)) else ():
                sources[formal] += [actual] * (formal.intent != "out")
    # A variable counts if nothing but such functions, constants and others like it can set it.
    ignored = {last_name(stmt.target): stmt.function for stmt in everything if isinstance(stmt, n.Status)}
    while more := {
        s: ignored[name] for s in sources.keys() - ignored for name in _names(sources[s]) if name in ignored
    }:
        ignored |= more
    while other := [s for s in ignored if None in sources[s] or not ignored.keys() >= set(_names(sources[s]))]:
        ignored = {s: name for s, name in ignored.items() if s not in other}
    problems = [
        Problem(
            stmt.pos, f"the function '{ignored[s]}' is ignored, but {s.name} needs its value here", "Use --replace."
        )
        for stmt in everything
        for s in _names(_numbers(header(stmt)))
        if s in ignored
    ]
    if problems:
        raise Refusal(problems)


def _names(tree: object) -> Iterator[n.Symbol]:
    """The variables and fields that it ends in."""
    for node in children([tree]):
        if (symbol := last_name(node)) is None:
            yield from _names(children(node))
        elif symbol.storage is not n.Storage.PARAMETER:
            yield symbol


def _numbers(stmt: n.Stmt) -> list[object]:
    """Where it takes integers for numbers, which no status is."""
    found: list[object] = [index.subscripts for index in find(stmt, n.Index)]
    found += [each.operand for each in find(stmt, n.Convert) if each.type.base in n.REALS]
    return [*found, (stmt.start, stmt.stop) if isinstance(stmt, n.Do) else getattr(stmt, "dims", ())]
