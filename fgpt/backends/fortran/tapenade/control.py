"""The control flow that Tapenade cannot parse: what is left of BLOCK, DO CONCURRENT and ERROR STOP."""

from dataclasses import replace

from fgpt.ir import build, walk
from fgpt.ir import nodes as n

_ERROR_UNIT = 0


def checks_to_stops(procedure: n.Procedure) -> n.Procedure:
    def change(stmt: n.Stmt) -> n.Stmt:
        if not isinstance(stmt, n.Check):
            return stmt
        message = n.Literal(f"{stmt.pos.site}: {stmt.message}", n.STRING)
        return n.If(stmt.condition, (n.Stop(message, True, pos=stmt.pos),), pos=stmt.pos)

    return replace(procedure, body=walk.map_statements(procedure.body, change))


def simplify(procedure: n.Procedure) -> n.Procedure:
    labels = {label.number for label in walk.find(procedure.body, n.Label)}

    def change(stmt: n.Stmt) -> n.Stmt | n.Body:
        match stmt:
            case n.Block(body, _, name) if n.Exit(name) in walk.statements(body):
                labels.add(label := max(labels, default=0) + 10)
                jump = n.Goto(label, pos=stmt.pos)
                return *walk.map_statements(body, lambda s: jump if s == n.Exit(name) else s), n.Label(label)
            case n.Block(body):
                return body
            case n.Do(concurrent=True):
                return replace(stmt, concurrent=False)
            case n.Stop(code, error) if error or (code and not isinstance(code, n.Literal)):
                return _stop(stmt)
        return stmt

    return replace(procedure, body=walk.map_statements(procedure.body, change))


def _stop(stmt: n.Stop) -> n.Body:
    """The same message, and a failing exit status where the original has one."""
    code = stmt.code
    where = n.Specifier("unit", build.integer(_ERROR_UNIT)), n.Specifier("fmt", n.Literal("*", n.STRING))
    words = n.Literal("ERROR STOP " if stmt.error else "STOP ", n.STRING), *filter(None, [code])
    number = code is not None and code.type.base is n.Base.INTEGER
    status = code if number and isinstance(code, n.Literal) else build.ONE if stmt.error or number else None
    return n.Io("write", where, words, pos=stmt.pos, comment=stmt.comment), n.Stop(status, pos=stmt.pos)
