"""A local list whose length varies must be seen whole to be bounded. So the routines that work on it are inlined."""

from dataclasses import replace
from typing import Any

from fgpt.ir import build, walk
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects, actuals, formals
from fgpt.ir.analysis.varying import Varying
from fgpt.ir.declarations import with_own_symbols
from fgpt.ir.passes.calls.functions import hoist
from fgpt.ir.passes.control.associate import Alias, lower_bounds, resolve

_MASKED = ("size", "sum", "product", "maxval", "minval")


def inline_lists(procedure: n.Procedure, effects: Effects, varying: Varying) -> n.Procedure:
    scope = build.Scope(procedure)

    def is_list(symbol: n.Symbol | None) -> bool:
        local = symbol and symbol.allocatable and walk.outermost(symbol).storage is n.Storage.LOCAL
        return bool(symbol and local and not symbol.type.derived and varying.axes(symbol, procedure.key))

    def wanted(call: Any) -> bool:
        callee = effects.callee(call) if isinstance(call, n.Call | n.FunctionCall) else None
        if callee is None or callee.replacement or callee.key in effects.recursive:
            return False
        given = actuals(call, callee)
        lists = [callee.result, *(walk.root(actual) for formal, actual in given.items() if formal.allocatable)]
        simple = not any(
            isinstance(a, n.View) or (f.type.derived and not isinstance(a, n.Var)) for f, a in given.items()
        )
        return simple and any(map(is_list, lists)) and not any(s.type.derived for s in callee.locals)

    def statement(stmt: n.Stmt) -> list[n.Stmt]:
        out: list[n.Stmt] = []
        for new in hoist(stmt, lambda node: isinstance(node, n.FunctionCall) and wanted(node), scope):
            if isinstance(new, n.Assign) and isinstance(new.value, n.FunctionCall) and wanted(new.value):
                new = n.Call(new.value.callee, (*new.value.args, new.target), pos=new.pos)
            out += _inlined(new, effects, scope) if isinstance(new, n.Call) and wanted(new) else [new]
        return out

    if any(map(wanted, walk.calls(procedure.body))):
        return scope.finish(walk.map_statements(procedure.body, statement, n.Call, n.FunctionCall))
    # A component of a record that is never used whole is a variable like any other.
    parts = [s for s in procedure.locals if s.part_of and is_list(s)]
    used = walk.symbols(procedure.body) if parts else {}
    alone = [s for s in parts if s in used and not _is_in(s.part_of, used)]
    plain = {s: scope.variable(s.name, s.type, s.dims, allocatable=True, pos=s.pos) for s in alone}
    return scope.finish(walk.substitute(procedure.body, plain))


def name_lists(procedure: n.Procedure, effects: Effects, varying: Varying) -> n.Procedure:
    """A PACK inside a formula or a subscript becomes a local list, which can be held at a bound."""
    scope = build.Scope(procedure)

    def statement(stmt: n.Stmt) -> n.Body:
        header = walk.header(stmt)
        # These need no storage for their list, or have no one place before the statement.
        direct = [getattr(stmt, "value", None), *walk.find([*walk.find(header, n.ImpliedDo)], n.Intrinsic)]
        direct += [call.args[0] for call in walk.find(header, n.Intrinsic) if call.name in _MASKED]

        def wanted(node: Any) -> bool:
            packs = isinstance(node, n.Intrinsic) and node.name == "pack" and not any(node is each for each in direct)
            return packs and not any(node.args[2:]) and node.args[1].rank > 0 and varying.at_all(node.args[1])

        return hoist(stmt, wanted, scope)

    def sequence(body: n.Body) -> list[n.Stmt]:
        inner = (old if isinstance(old, n.Where) else walk.map_bodies(old, sequence) for old in body)
        return [new for old in inner for new in statement(old)]

    packs = any(call.name == "pack" for call in walk.find(procedure.body, n.Intrinsic))
    return scope.finish(sequence(procedure.body)) if packs else procedure


def _is_in(record: n.Symbol | None, used: dict[n.Symbol, None]) -> bool:
    return record is not None and (record in used or record.allocatable or _is_in(record.part_of, used))


def _inlined(call: n.Call, effects: Effects, scope: build.Scope) -> list[n.Stmt]:
    original = effects.callee(call)
    assert original
    callee, out, pos = with_own_symbols(original, constants=False), list[n.Stmt](), call.pos
    given = dict(zip(formals(callee), call.args, strict=False))
    aliases: dict[n.Expr, Alias] = {}
    results = [(n.Var(callee.result), given.pop(callee.result))] if callee.result else []
    written = {
        new for old, new in zip(original.args, callee.args, strict=True) if old in effects.of(original.body).writes
    }
    for formal, actual in given.items():
        if actual and (not walk.root(actual) or (formal.by_value and formal in written)):
            actual = scope.hold(formal.name, n.Paren(actual), out, pos)
        stand_in = actual or scope.variable(formal.name, formal.type, (n.Dim(),) * formal.rank, allocatable=True)
        aliases[n.Var(formal)] = Alias(stand_in, lower_bounds(n.Var(formal)))
    for symbol in (*callee.locals, *filter(None, [callee.result])):
        if symbol.is_state or symbol.storage is n.Storage.PARAMETER:
            scope.added += [symbol] * (symbol not in (*scope.procedure.locals, *scope.added))
            continue
        dims = tuple(n.Dim(dim.lower) for dim in symbol.dims)
        local = scope.variable(symbol.name, symbol.type, resolve(dims, aliases), allocatable=bool(dims), pos=symbol.pos)
        extents = [size for size in build.declared_extents(symbol) if size]
        out += [n.Allocate(local, build.dims_of(resolve(tuple(extents), aliases)), pos=pos)] if extents else []
        out += [n.Deallocate(local, pos=pos)] * symbol.allocatable
        aliases[n.Var(symbol)] = Alias(local, lower_bounds(local))
    aliases = {name: Alias(alias.target, resolve(alias.lowers, aliases)) for name, alias in aliases.items()}
    names = {"": scope.name(callee.name)}

    def change(node: Any) -> Any:
        if isinstance(node, n.Intrinsic) and node.name == "present" and (formal := walk.root(node.args[0])) in given:
            actual = given[formal]
            unsure = isinstance(actual, n.Var) and (actual.symbol.optional or actual.symbol.allocatable)
            name = "present" if unsure and actual.symbol.optional else "allocated"  # type: ignore[union-attr]
            return replace(node, name=name) if unsure else n.Literal(actual is not None, node.type)
        if isinstance(node, n.Return):
            return n.Exit(names[""], pos=node.pos)
        if isinstance(node, n.Do | n.While | n.Block | n.Exit | n.Cycle) and node.name:
            return replace(node, name=names.get(node.name) or names.setdefault(node.name, scope.name(node.name)))
        return node

    body = resolve(walk.rewrite(callee.body, change), aliases)
    out += [n.Block(body, name=names[""], pos=pos)] if walk.holds(callee, n.Return) else body
    return out + [n.Assign(target, aliases[result].target, pos=pos) for result, target in results if target]
