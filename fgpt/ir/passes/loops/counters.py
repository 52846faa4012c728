"""Give every loop a name, a counter that nothing outside it sees, and bounds that its body leaves alone."""

from dataclasses import replace
from typing import Any, TypeGuard

from fgpt.ir import build, walk
from fgpt.ir import nodes as n
from fgpt.ir.affine import linear
from fgpt.ir.analysis.effects import Effects
from fgpt.ir.analysis.flow import Flow
from fgpt.ir.analysis.liveness import liveness


def name_loops(procedure: n.Procedure) -> n.Procedure:
    scope = build.Scope(procedure)

    def named(stmt: n.Stmt) -> n.Stmt:
        return walk.changed(stmt, name=stmt.name or scope.name("loop")) if isinstance(stmt, n.Do | n.While) else stmt

    return scope.finish(walk.map_statements(procedure.body, named, n.Do, n.While))


def isolate_counters(procedure: n.Procedure, flow: Flow) -> n.Procedure:
    if not build.contains(procedure, n.Do, n.While):
        return procedure
    effects, live, scope = flow.effects, liveness(flow, procedure), build.Scope(procedure)
    shared = {*live.at_entry, *live.at_exit}  # counters that are ordinary variables too
    for stmt in walk.statements(procedure.body):
        if not isinstance(stmt, n.Do):
            shared.update([access.symbol for access in effects.accesses(stmt) if access.write])
        elif stmt.var.symbol.storage is not n.Storage.LOCAL or stmt.var.symbol in live.on_leaving(stmt):
            shared.add(stmt.var.symbol)
    counters: dict[n.Symbol, n.Var] = {}

    def visit(stmt: n.Stmt) -> list[n.Stmt]:
        if not walk.holds(stmt, n.Do):
            return [stmt]
        new = walk.map_bodies(stmt, lambda body: [new for old in body for new in visit(old)])
        if not isinstance(new, n.Do) or not isinstance(stmt, n.Do):
            return [new]
        out: list[n.Stmt] = []
        var = stmt.var
        start, stop, step = (
            scope.hold(stem, bound, out, stmt.pos) if _unsteady(bound, stmt, effects) else bound
            for stem, bound in (("first", stmt.start), ("last", stmt.stop), ("step", stmt.step))
        )
        new = walk.changed(new, start=start, stop=stop, step=step)
        if var.symbol not in shared:
            return [*out, new]
        if var.symbol not in counters:
            counters[var.symbol] = scope.variable(var.symbol.name, var.type)
        counter = counters[var.symbol]
        body = walk.substitute(new.body, {var.symbol: counter})
        update = n.Assign(var, counter, pos=stmt.pos)
        if var.symbol.is_state and _callee_uses(stmt, effects):
            body = (update, *body)
        new = replace(new, var=counter, body=body)
        if var.symbol in effects.of(stmt.body).writes:
            new = _with_check(new, var, scope)
        if var.symbol not in live.on_leaving(stmt):
            return [*out, new]
        return [*out, *_with_final_value(new, update, scope)]

    return scope.finish(new for old in procedure.body for new in visit(old))


def _unsteady(bound: n.Expr, loop: n.Do, effects: Effects) -> bool:
    effect = effects.of(loop)
    return not isinstance(bound, n.Literal) and any(access.symbol in effect.writes for access in effects.reads(bound))


def _callee_uses(loop: n.Do, effects: Effects) -> bool:
    accesses = (access for stmt in walk.statements(loop.body) for access in effects.accesses(stmt))
    return any(access.symbol is loop.var.symbol and access.expr is None for access in accesses)


def _with_check(loop: n.Do, var: n.Var, scope: build.Scope) -> n.Do:
    """A callee may change the counter, and gfortran would then count on from there."""
    first = scope.variable(f"{var.symbol.name}_before", var.type)
    names = (loop.var, var) if var.symbol.is_state and var.symbol in walk.symbols(loop.body[0]) else (loop.var,)
    message = f"a call in this loop has changed its counter {var.symbol.name}. Write it with DO WHILE"
    check = n.Check(build.connect("or", (n.Binary("/=", each, first) for each in names)), message, pos=loop.pos)
    return replace(loop, body=(n.Assign(first, loop.var, pos=loop.pos), *after_each_trip(loop, (check,)).body))


def after_each_trip(loop: Any, checks: n.Body) -> Any:
    def again(stmt: n.Stmt) -> n.Stmt | n.Body:
        return (*checks, stmt) if isinstance(stmt, n.Cycle) and stmt.name == loop.name else stmt

    return walk.map_bodies(loop, lambda body: (*walk.map_statements(body, again), *checks)) if checks else loop


def _with_final_value(loop: n.Do, update: n.Assign, scope: build.Scope) -> list[n.Stmt]:
    inner = {stmt.name for stmt in walk.statements(loop.body) if isinstance(stmt, n.Do | n.While | n.Block)}
    block = scope.name("completed")

    def leave(stmt: n.Stmt) -> n.Stmt | list[n.Stmt]:
        if stmt == n.Exit(loop.name):
            return [update, n.Exit(block, pos=stmt.pos, comment=stmt.comment)]
        leaves = isinstance(stmt, n.Exit | n.Cycle) and stmt.name not in inner and stmt.name != loop.name
        return [update, stmt] if leaves or isinstance(stmt, n.Return) else stmt

    count = build.at_least_zero(build.trips(loop.start, loop.stop, loop.step))
    final = build.convert(build.add(loop.start, build.multiply(count, loop.step)), loop.var.type)
    body = (replace(loop, body=walk.map_statements(loop.body, leave)), replace(update, value=final))
    return [n.Block(body, name=block, pos=loop.pos)]


def count_by_subscript(stmt: n.Stmt) -> n.Stmt:
    """For the loop of an array statement on `a(top:n)`: count from `top` to `n`, not from 1.

    The array's bounds then limit the counter, even where `top` is not known.
    """
    if not isinstance(stmt, n.Do) or stmt.name:
        return stmt
    stmt = replace(stmt, body=tuple(map(count_by_subscript, stmt.body)))
    counter = stmt.var.symbol
    subscripts = [s for index in walk.find(stmt.body, n.Index) for s in index.subscripts if _is_point(s)]
    offsets = [parts[1] for s in subscripts if (parts := linear(s, False).split(counter)) and parts[0] == 1]
    varying = [
        offset for offset in offsets if offset.value is None and offset.symbols() <= walk.symbols(stmt.stop).keys()
    ]
    if not varying:
        return stmt
    offset = max(varying, key=offsets.count)
    start, stop = ((linear(end, False) + offset).expr(stmt.var.type) for end in (stmt.start, stmt.stop))
    if any(walk.find(stop, n.Index)) or walk.symbols(stop).keys() & offset.symbols():
        return stmt  # with both ends moving, it may be a short row of a very long array

    def tidy(node: n.Node) -> n.Node:
        if not isinstance(node, n.Index):
            return node
        tidied = (
            linear(s, False).expr(s.type) if _is_point(s) and counter in walk.symbols(s) else s for s in node.subscripts
        )
        return replace(node, subscripts=tuple(tidied))

    place = n.Paren((linear(stmt.var) - offset).expr(stmt.var.type))
    return replace(stmt, start=start, stop=stop, body=walk.rewrite(walk.substitute(stmt.body, {counter: place}), tidy))


def _is_point(subscript: n.Expr | n.Range) -> TypeGuard[n.Expr]:
    return isinstance(subscript, n.Expr) and not subscript.rank


def expose_subscripts(procedure: n.Procedure, effects: Effects) -> n.Procedure:
    """Write `a(i + 1)` for `ip = i + 1; a(ip)`, so that the subscript shows how it moves with the loop."""

    def sequence(body: n.Body, known: dict[n.Symbol, n.Expr], counters: frozenset[n.Symbol]) -> n.Body:
        out = []
        for stmt in body:
            written = effects.of(stmt).writes.keys()
            after = {s: v for s, v in known.items() if s not in written and written.isdisjoint(walk.variables(v))}
            here = after if isinstance(stmt, (n.Do, n.While, n.Where, n.Io)) else known
            new = walk.map_expressions(stmt, lambda expr, here=here: _in_subscripts(expr, here)) if here else stmt  # type: ignore[misc]
            inside = counters | {stmt.var.symbol} if isinstance(stmt, n.Do) else counters
            if walk.bodies(stmt):
                new = walk.map_bodies(new, lambda inner, here=here, inside=inside: sequence(inner, here, inside))  # type: ignore[misc]
            out.append(new)
            match stmt:
                case n.Assign(n.Var(symbol), value) if counters and not symbol.rank and symbol.type == n.INTEGER:
                    form = linear(walk.substitute(value, known), fold=False)
                    plain = all(map(_is_product, form.terms)) and symbol not in form.symbols()
                    if plain and form.symbols() & counters:
                        after[symbol] = form.expr()
            known = after
        return tuple(out)

    return walk.changed(procedure, body=sequence(procedure.body, {}, frozenset()))


def _is_product(term: n.Expr) -> bool:
    """Of plain variables, as in `(j - 1)*nx`."""
    if isinstance(term, n.Binary) and term.op == "*":
        return all(isinstance(each, n.Var) for side in (term.left, term.right) for each in linear(side).terms)
    return isinstance(term, n.Var)


def _in_subscripts(node: n.Node, known: dict[n.Symbol, n.Expr]) -> n.Node:
    if isinstance(node, n.Index):
        return walk.changed(node, subscripts=walk.substitute(node.subscripts, known))
    return walk.map_children(node, lambda child: _in_subscripts(child, known))
