"""A table that was made before the Fortran needs it must not stay as it is, if no call comes to need it.

One of fixed size gets its old values back. An allocated one is made again at each call, while a flag of the model says
that it is unused. Procedures report a use by an argument, and callers join those with .AND., so the trips of a loop
stay independent.
"""

from collections.abc import Set
from dataclasses import replace

from fgpt.ir import build, walk
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects, reallocates
from fgpt.ir.analysis.manager import analyse
from fgpt.ir.analysis.varying import keeps_shape, new_extents
from fgpt.ir.declarations import with_own_symbols

Procedures = dict[str, n.Procedure]


def put_back(effects: Effects, gone: Set[int], kept: Set[int], fill: n.Procedure, entries: list[str]) -> n.Program:
    """The entries call `fill` as they start, and undo that as they end, unless they have come to one of its guards."""
    program, (guard,), pos, flag = effects.program, fill.body, fill.pos, n.Symbol("unused", n.LOGICAL)
    assert isinstance(guard, n.If)
    changed = note_uses(effects, gone, flag, kept)
    tables = [symbol for symbol in effects.procedure(fill).writes if symbol.is_state]
    for key in filter(changed.__contains__, program.entries):
        scope = build.Scope(changed[key])
        unused = scope.variable(flag.name, n.LOGICAL)
        body = walk.substitute(changed[key].body, {flag: unused})
        start: list[n.Stmt] = [n.Assign(unused, guard.condition, pos=pos)]
        if key in entries:
            undo = [n.Assign(n.Var(s), scope.hold(f"old_{s.name}", n.Var(s), start, pos), pos=pos) for s in tables]
            call = n.Call(n.ProcedureRef(fill.key), (), pos=pos)
            body = call, *_without_returns(body, scope.name("call")), n.If(unused, tuple(undo), pos=pos)
        declared = dict.fromkeys((*changed[key].locals, *(s for s in tables if s.storage is n.Storage.SAVED)))
        changed[key] = scope.finish((*start, *body), locals=declared)
    return replace(program, procedures=program.procedures | changed)


def _without_returns(body: n.Body, name: str) -> n.Body:
    left = walk.map_statements(body, lambda s: n.Exit(name, pos=s.pos) if isinstance(s, n.Return) else s, n.Return)
    return (n.Block(left, name=name, pos=body[0].pos),) if walk.holds(body, n.Return) else body


def remade(program: n.Program, fill: n.Procedure, subject: n.Symbol, once: bool) -> Procedures | None:
    """Copies of `fill` and its callees that allocate no table, so that they can run under a traced condition.

    The first is the one to call. None if its result would depend on what the tables hold already. With `once`, nothing
    else ever changes them.
    """
    effects, guard = analyse(program).effects, fill.body[0]
    assert isinstance(guard, n.If)
    tables = [symbol for symbol in effects.of(guard.body).writes if symbol.is_state]
    helpers = effects.reached([callee.key for _, callee in effects.called(guard.body)])
    keys = {key: f"{key}~again{len(program.procedures)}" for key in (fill.key, *helpers)}
    keys = {k: new for k, new in keys.items() if k == fill.key or effects.procedure(program.procedures[k]).reshapes}
    # A size that is set to a constant stays known to JAX.
    writes = [
        access.symbol for stmt in walk.statements(guard.body) for access in effects.accesses(stmt) if access.write
    ]
    literal = (s.target for s in guard.body if isinstance(s, n.Assign) and isinstance(s.value, n.Literal))
    steady = {t.symbol for t in literal if isinstance(t, n.Var) and not t.rank and writes.count(t.symbol) == 1}
    steady = {symbol for symbol in steady if symbol.is_state and not symbol.allocatable}

    def change(stmt: n.Stmt) -> n.Stmt | n.Body:
        target = getattr(stmt, "target", None)
        if isinstance(stmt, n.If) and all(isinstance(s, n.Check) for s in (*stmt.body, *stmt.otherwise)):
            return stmt.body if walk.holds(stmt.condition, "allocated") and not stmt.otherwise else stmt
        if not isinstance(target, n.Var) or target.symbol not in tables or isinstance(stmt, n.Move):
            return stmt
        if isinstance(stmt, n.Assign) and not reallocates(stmt):
            return () if target.symbol in steady else stmt
        if not isinstance(stmt, n.Assign):
            return _same_shape(stmt, target)
        checks = () if keeps_shape(stmt.value, target) else _same_shape(stmt, target)
        return *checks, replace(stmt, target=walk.as_section(target))

    def copy(procedure: n.Procedure, body: n.Body) -> n.Procedure:
        renamed = walk.rewrite(body, lambda node: _renamed(node, keys), n.ProcedureRef)
        new = replace(procedure, key=keys[procedure.key], name=f"{procedure.name}_again")
        return with_own_symbols(replace(new, body=walk.map_statements(renamed, change)), constants=False)

    first, *others = (copy(p, guard.body if p is fill else p.body) for p in map(program.procedures.__getitem__, keys))
    found = analyse(replace(program, procedures=program.procedures | {p.key: p for p in (first, *others)}))
    exposed, replaced = found.flow.procedure(first)
    bodies = [found.program.procedures[key].body for key in found.effects.reached([first.key])]
    asked = {walk.root(call.args[0]) for call in walk.find(bodies, n.Intrinsic) if call.name == "allocated"}
    if {*found.effects.procedure(first).reshapes, *asked}.intersection(tables) or {subject} & steady & exposed:
        return None
    stale = [s for s in tables if not (s.allocatable or s in steady) and (s in exposed or s not in replaced)]
    if stale and not (once and all(s.type.base in n.NUMBERS and not s.part_of for s in stale)):
        return None
    clear = (n.Assign(n.Var(s), s.init or build.convert(build.ZERO, s.type), pos=guard.pos) for s in stale)
    return {p.key: p for p in (replace(first, body=(*clear, *first.body)), *others)}


def _renamed(node: n.Node, keys: dict[str, str]) -> n.Node:
    return n.ProcedureRef(keys[node.key]) if isinstance(node, n.ProcedureRef) and node.key in keys else node


def _same_shape(stmt: n.Stmt, table: n.Var) -> n.Body:
    message = f"{table.symbol.name} has been made early, with another size. Set that size before the first call"
    sizes = ((build.inquiry("size", table, k), build.at_least_zero(size)) for k, size in enumerate(new_extents(stmt)))
    return tuple(n.Check(build.binary("/=", *pair), message, pos=stmt.pos) for pair in sizes)


def note_uses(effects: Effects, uses: Set[int], flag: n.Symbol, kept: Set[int] = frozenset()) -> Procedures:
    """The statements that are `uses` give way to clearing the flag, and the `kept` clear it too. Gives what changes."""
    program = effects.program
    both = uses | kept
    direct = {key for key, p in program.procedures.items() if any(id(s) in both for s in walk.statements(p.body))}
    reaching = [key for key in program.procedures if direct.intersection(effects.reached([key]))]
    telling = set(reaching).difference(program.entries)

    def change(procedure: n.Procedure) -> n.Procedure:
        scope, own = build.Scope(procedure), n.Var(flag)
        if procedure.key in telling:
            name, pos = scope.name(flag.name), procedure.pos
            own = n.Var(n.Symbol(name, n.LOGICAL, (), n.Storage.DUMMY, procedure.key, hidden=True, pos=pos))

        def joined(value: n.Expr, stmt: n.Stmt) -> n.Stmt:
            return n.Assign(own, n.Binary("and", own, value), pos=stmt.pos)

        def visit(stmt: n.Stmt) -> n.Stmt | n.Body:
            if id(stmt) in both:
                return *[stmt] * (id(stmt) in kept), joined(build.FALSE, stmt)
            if isinstance(stmt, n.Call) and (callee := effects.callee(stmt)) and callee.key in telling:
                told, count = scope.variable(flag.name, n.LOGICAL), len(callee.args)
                return replace(stmt, args=(*stmt.args[:count], told, *stmt.args[count:])), joined(told, stmt)
            return walk.map_bodies(stmt, lambda body: walk.map_children(body, visit))

        body = walk.map_children(procedure.body, visit)
        if own.symbol is flag:
            return scope.finish(body)
        return scope.finish((n.Assign(own, build.TRUE, pos=procedure.pos), *body), args=(*procedure.args, own.symbol))

    return {key: change(program.procedures[key]) for key in reaching}
