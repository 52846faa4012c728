"""Lowers the body of one procedure."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from fgpt import graphs
from fgpt.frontend.fortran import expressions
from fgpt.frontend.fortran.calls import hosted, libraries
from fgpt.frontend.fortran.declarations import headers, signatures
from fgpt.frontend.fortran.names.scopes import Context, Declared, Routine, Scope
from fgpt.frontend.fortran.statements import actions
from fgpt.frontend.fortran.statements.blocks import Builder
from fgpt.frontend.fortran.statements.flow import Flow
from fgpt.frontend.source.parse import parse
from fgpt.ir import build, walk
from fgpt.ir import nodes as n
from fgpt.ir.errors import Problem, Refusal


@dataclass(frozen=True)
class Lowered:
    """A procedure before linking, which adds its locals and takes out what is dead or `Unread`."""

    procedure: n.Procedure | None  # None if even its interface is at fault
    problems: tuple[Problem, ...] = ()  # those that belong to no statement
    scope: Scope | None = None
    extras: tuple[n.Symbol, ...] = ()  # locals that no declaration names


def lower(routine: Routine, replacement: str, other: Callable[[str], Lowered]) -> Lowered:
    """`other` lowers a procedure by its key: a statement function is pure only if those that it calls are."""
    try:
        procedure = signatures.signature(routine)
        if routine.form == "made":
            return Lowered(procedure)
        scope = headers.scope_of(routine)
    except Refusal as refusal:
        return Lowered(None, refusal.problems)
    if replacement:
        return Lowered(hosted.replaced(routine, replace(procedure, replacement=replacement)), (), scope)
    flow = Flow(scope, procedure, [*scope.executable, routine.unit.end if routine.unit else routine.header])
    builder = Builder(flow)
    builder.problems += scope.problems
    try:
        body = _formula(routine, flow) if routine.form == "statement" else _body(routine, builder)
    except Refusal as refusal:
        builder.problems += refusal.problems
        body = []
    if headers.ALTERNATE in scope.dummies:
        body.insert(0, n.Assign(n.Var(procedure.args[-1]), build.ZERO, pos=procedure.pos))
    made = replace(procedure, body=tuple(body))
    made = replace(made, body=builder.attempt(lambda: libraries.separate(scope, made, flow.extras), ()))
    if routine.form == "statement":
        made = replace(made, pure=all(_is_pure(scope, call.callee, other) for call in walk.find(body, n.FunctionCall)))
    return Lowered(made, tuple(sorted(set(builder.problems))), scope, tuple(flow.extras))


def _is_pure(scope: Scope, callee: n.Expr, other: Callable[[str], Lowered]) -> bool:
    library = scope.library
    if isinstance(callee, n.ProcedureRef) and library.routines[callee.key].form == "statement":
        procedure = other(callee.key).procedure
    else:
        procedure = signatures.of_value(library, callee)
    return bool(procedure and procedure.pure)


def _formula(routine: Routine, flow: Flow) -> list[n.Stmt]:
    cx = Context(flow.scope, routine.header.pos)
    assert flow.procedure.result
    value = expressions.lower(cx, parse(routine.header, "exec").items[2])
    made = actions.assign(cx, flow, n.Var(flow.procedure.result), value)
    return actions.placed(made, cx, routine.header.comment)


def _body(routine: Routine, builder: Builder) -> list[n.Stmt]:
    assert routine.unit
    flow = builder.flow
    if flow.statements[0] in routine.statements[:1]:  # the comments above it are the procedure's documentation
        flow.statements[0] = replace(flow.statements[0], before=())
    if routine.unit.entries and routine.unit.contains:
        raise Context(flow.scope, routine.header.pos).unsupported("a procedure with both ENTRY and CONTAINS")
    pieces: list[_Piece] = []
    while not builder.at_end:
        statement = builder.current
        pieces.append(_Piece(builder.statement(flow.scope), statement is routine.header))
    pieces.append(_Piece(builder.lead_in(), False))
    if routine.unit.entries:
        pieces = _reached(pieces, routine, flow)
    body = [statement for piece in pieces for statement in piece.body]
    return _check_results(body, flow) if routine.unit.entries and flow.procedure.result else body


def _check_results(body: list[n.Stmt], flow: Flow) -> list[n.Stmt]:
    """Results of different types share their bytes, so only the one that was set last has a value."""
    own, cx = flow.procedure.result, Context(flow.scope, flow.statements[-1].pos)
    named = {e.symbol for e in flow.scope.names.values() if isinstance(e, Declared) and "result" in e.attributes}
    results = [symbol for symbol in dict.fromkeys([own, *walk.symbols(body)]) if symbol and symbol in named]
    if len(results) < 2:
        return body
    last = flow.temporary("last_result", n.INTEGER, cx)

    def checked(stmt: n.Stmt) -> list[n.Stmt]:
        head = walk.header(stmt)
        target = walk.root(stmt.target) if isinstance(stmt, n.Assign) else None
        used = {own} if isinstance(stmt, n.Return) else walk.symbols(getattr(head, "value", head))
        passed = [walk.root(arg) for call in walk.calls(head) for arg in call.args]
        out: list[n.Stmt] = []
        for number, result in enumerate(results):
            message = f"{result.name} shares its storage with the result of an ENTRY of another type"
            if result in passed or (result in used and not isinstance(stmt, n.Assign | n.If | n.Return)):
                raise Context(flow.scope, stmt.pos).refuse(message, "Use a local here, and assign that to the result.")
            if result in used:
                stale = build.binary("/=", n.Var(last), number)
                out.append(n.Check(stale, f"{message}, which was set last. Set only {result.name}", pos=stmt.pos))
        sets = [n.Assign(n.Var(last), build.integer(results.index(target)), pos=stmt.pos)] if target in results else []
        return [*out, stmt, *sets]

    return [n.Assign(n.Var(last), build.ZERO, pos=cx.pos), *walk.map_statements([*body, n.Return(pos=cx.pos)], checked)]


@dataclass(eq=False)
class _Piece:
    """A statement or construct at the top level of a procedure."""

    body: list[n.Stmt]
    entry: bool  # whether it is the ENTRY statement being lowered


def _reached(pieces: list[_Piece], routine: Routine, flow: Flow) -> list[_Piece]:
    """What can run from one ENTRY. The rest may use arguments that this one does not have."""
    labels = {one.number: i for i, piece in enumerate(pieces) for one in walk.find(piece.body, n.Label)}
    start = next((i for i, piece in enumerate(pieces) if piece.entry), 0)

    def onward(i: int) -> list[int]:
        ends = i + 1 == len(pieces) or any(isinstance(one, n.Goto | n.Return | n.Stop) for one in pieces[i].body)
        return [labels[one.number] for one in walk.find(pieces[i].body, n.Goto)] + [i + 1] * (not ends)

    seen = sorted(graphs.reached([start], onward))
    kept = [pieces[i] for i in seen]
    if seen[0] < start:
        label, pos = max(labels, default=0) % 99999 + 1, routine.header.pos
        while label in flow.labels:
            label += 1
        pieces[start].body.append(n.Label(label, pos=pos))
        kept.insert(0, _Piece([n.Goto(label, pos=pos)], False))
    return kept
