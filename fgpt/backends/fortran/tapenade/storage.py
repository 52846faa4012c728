"""Allocatables. Tapenade cannot reverse a DEALLOCATE, so none is left in the code that it differentiates.

A local array becomes automatic: in the procedure if its bounds are known on entry, else in a BLOCK. What remains
is allocated once and then kept.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from fgpt.backends.fortran.tapenade.reallocation import Reallocate, keep_shape, repeated
from fgpt.backends.fortran.tapenade.records import has_allocatables, with_defaults
from fgpt.ir import build, constants, intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects


def is_known_on_entry(dims: Iterable[n.Dim], procedure: n.Procedure, effects: Effects) -> bool:
    """Whether a declaration of the procedure could have these bounds, with the same meaning."""
    effect = effects.of(procedure.body)

    def known(node: Any) -> bool:
        match node:
            case None | n.Literal():
                return True
            case n.Intrinsic("size" | "lbound" | "ubound", (n.Var() | n.Component() as array, dim)):
                symbol = walk.root(array)
                assert symbol
                exists = symbol in procedure.locals and not symbol.allocatable and isinstance(array, n.Var)
                steady = exists or (given(symbol) and symbol not in effect.reshapes)
                return steady and known(dim) and not any(walk.find(array, n.Index))
            case n.Var(symbol):
                return given(symbol) and symbol not in effect.writes and symbol.intent != "out"
            case n.Binary("/", _, divisor) if not constants.integer(divisor):
                return False
            case n.Intrinsic(name, args):
                return name in ("max", "min", "abs") and all(map(known, args))
            case n.Binary(_, left, right):
                return known(left) and known(right)
            case n.Unary() | n.Paren() | n.Convert():
                return known(node.operand)
            case n.Component(base, field):
                return not field.allocatable and known(base)
        return False

    def given(symbol: n.Symbol) -> bool:
        return symbol.storage is not n.Storage.LOCAL and not symbol.optional

    return all(known(dim.lower) and known(dim.upper) for dim in dims)


def make_automatic(procedure: n.Procedure, effects: Effects, differentiated: bool) -> n.Procedure:
    """Changes declarations in place."""
    given = effects.arguments(procedure.body)
    passed = {walk.root(actual) for f, actual in given if f.allocatable or (f.optional and isinstance(actual, n.Var))}
    passed |= {procedure.result} if procedure.key in effects.program.entries else set()
    local = [s for s in _in_order_of_allocation(procedure) if s.storage is n.Storage.LOCAL and s not in passed]
    procedure = _count_from_one(procedure, local)
    single: list[n.Symbol] = []
    for symbol in local:
        procedure = _declared(symbol, procedure, effects)
    for symbol in local:
        if not symbol.allocatable:
            continue
        if found := _per_site(symbol, procedure):
            procedure, single = found[0], single + found[1]
        elif differentiated:
            kept = _declared(symbol, replace(procedure, body=keep_shape(procedure.body, n.Var(symbol))), effects)
            found = _per_site(symbol, kept) if symbol.allocatable else (kept, [])
            procedure, single = (found[0], single + found[1]) if found else (procedure, single)
    scope = build.Scope(procedure)
    return scope.finish(_in_blocks(procedure.body, single, scope, effects))


def _per_site(symbol: n.Symbol, procedure: n.Procedure) -> tuple[n.Procedure, list[n.Symbol]] | None:
    """With an array of its own for each ALLOCATE, if every use belongs to one of them."""
    var, scope, made = n.Var(symbol), build.Scope(procedure), list[n.Symbol]()
    sites = _sites(procedure.body, var)
    if symbol is procedure.result or has_allocatables(symbol.type) or not _has_steady_bounds(sites):
        return None
    body = _one_for_each_site(_without_allocation(procedure.body, var, scope, keep=True), var, made, procedure)
    return None if symbol in walk.symbols(body) else (scope.finish(body), made)


def _in_order_of_allocation(procedure: n.Procedure) -> list[n.Symbol]:
    targets = (stmt.target for stmt in walk.find(procedure.body, n.Allocate))
    return [*{target.symbol: None for target in targets if isinstance(target, n.Var) and _is_plain(target.symbol)}]


def _is_plain(symbol: n.Symbol) -> bool:
    """Whether its declaration can say all but its bounds, and a new one needs no more than its defaults."""
    if symbol.type.base is n.Base.CHARACTER:
        return constants.integer(symbol.type.length) is not None
    return symbol.allocatable


def _sites(tree: Any, var: n.Var) -> list[n.Allocate]:
    return [stmt for stmt in walk.find(tree, n.Allocate) if stmt.target == var]


def _count_from_one(procedure: n.Procedure, arrays: list[n.Symbol]) -> n.Procedure:
    """Without LBOUND of those that always start at 1."""

    def known(node: Any) -> Any:
        if isinstance(node, n.Intrinsic) and node.name == "lbound" and not node.rank and node.args[0] in plain:
            return build.integer(1, node.type)
        return _tidied(node)

    plain = [n.Var(symbol) for symbol in arrays]
    while True:
        body = walk.rewrite(procedure.body, known)
        kept = [var for var in plain if all(d.lower in (None, build.ONE) for s in _sites(body, var) for d in s.dims)]
        if kept == plain:
            return replace(procedure, body=body) if plain else procedure
        plain = kept


def _tidied(node: Any) -> Any:
    sum = isinstance(node, n.Binary) and node.op in "+-" and node.type == n.INTEGER and not node.rank
    return build.add(node, 0) if sum and not any(walk.find(node, n.FunctionCall)) else node


def _has_steady_bounds(sites: list[n.Allocate]) -> bool:
    """An assignment may keep other lower bounds than its own."""
    assigned = len(sites) > 1 and any(isinstance(site, Reallocate) for site in sites)
    return not assigned or len({tuple(dim.lower for dim in site.dims) for site in sites}) == 1


def _declared(symbol: n.Symbol, procedure: n.Procedure, effects: Effects) -> n.Procedure:
    """With its bounds in its declaration, if they can stand there."""
    var, scope = n.Var(symbol), build.Scope(procedure)
    first, *others = sites = _sites(procedure.body, var)
    if any(site.dims != first.dims for site in others) or not is_known_on_entry(first.dims, procedure, effects):
        return procedure
    if symbol is procedure.result and any(s.storage is n.Storage.LOCAL for s in walk.symbols(first.dims)):
        return procedure
    explicit = [site for site in sites if not isinstance(site, Reallocate)]
    if has_allocatables(symbol.type) and explicit and (others or id(first) in repeated(procedure)):
        return procedure  # a new record has none of its components allocated
    body = _without_allocation(procedure.body, var, scope, keep=False)
    symbol.dims, symbol.allocatable = _bare_dims(first.dims), False
    return scope.finish(walk.rewrite(body, lambda node: _declared_bound(node, var)))


def _bare(count: n.Expr) -> n.Expr:
    """Without MAX(count, 0), for a place where less than zero means zero."""
    while isinstance(count, n.Intrinsic) and count.name == "max" and count.args[0] and count.args[1:] == (build.ZERO,):
        count = count.args[0]
    return count


def _bare_dims(dims: Iterable[n.Dim]) -> tuple[n.Dim, ...]:
    return tuple(replace(dim, upper=_bare(dim.upper)) if dim.upper and dim.lower == build.ONE else dim for dim in dims)


def _declared_bound(node: Any, var: n.Var) -> Any:
    """Subscripts that were written in terms of LBOUND read better, and can be analysed, without it."""
    match node:
        case n.Intrinsic("lbound" | "ubound" | "size" as name, (array, n.Literal(int(number)))) if array == var:
            one = var.symbol.dims[number - 1].lower == build.ONE
            if name == "lbound":
                return build.ONE if one and node.type == n.INTEGER else node
            size = build.convert(build.at_least_zero(build.extent(var, number - 1)), node.type)
            return size if one or name == "size" else node
        case n.Do(start=build.ONE, step=build.ONE):
            return replace(node, stop=_bare(node.stop))
    return _tidied(node)


def _without_allocation(body: n.Body, var: n.Var, scope: build.Scope, keep: bool) -> n.Body:
    """With a flag in place of ALLOCATED, if anything but a DEALLOCATE asks. `keep` leaves the ALLOCATEs."""
    query = intrinsics.make("allocated", var)

    def release(stmt: n.Stmt) -> n.Stmt:
        guarded = isinstance(stmt, n.If) and stmt == n.If(query, (n.Deallocate(var),))
        return n.Deallocate(var, pos=stmt.pos) if guarded else stmt

    body = walk.map_statements(body, release)
    flag = scope.variable(f"{var.symbol.name}_allocated", n.LOGICAL) if query in walk.walk(body) else None

    def change(stmt: n.Stmt) -> list[n.Stmt]:
        if not isinstance(stmt, n.Allocate | n.Deallocate) or stmt.target != var:
            return [stmt]
        allocates = isinstance(stmt, n.Allocate)
        note = [n.Assign(flag, n.Literal(allocates, n.LOGICAL), pos=stmt.pos)] if flag else []
        if allocates and not keep and var.type.derived and not isinstance(stmt, Reallocate):
            note += with_defaults(var, stmt.pos)
        return [*note, stmt] if keep and allocates else [*note]

    body = walk.map_statements(body, change)
    if flag is None:
        return body
    body = walk.rewrite(body, lambda node: flag if node == query else node)
    return n.Assign(flag, build.FALSE, pos=var.symbol.pos), *body


def _one_for_each_site(body: n.Body, var: n.Var, made: list[n.Symbol], procedure: n.Procedure) -> n.Body:
    """From each ALLOCATE to the last use before the next, with an array of its own. Other uses keep `var`."""
    for start, stmt in reversed(list(enumerate(body))):
        if not isinstance(stmt, n.Allocate) or stmt.target != var:
            inner = walk.map_bodies(stmt, lambda part: _one_for_each_site(part, var, made, procedure))
            body = (*body[:start], inner, *body[start + 1 :])
            continue
        stop = _end_of_uses(body, start, var.symbol)
        span = body[start:stop]
        # A BLOCK becomes a procedure, which may not allocate a component of its argument.
        sites = [site.target for site in walk.find(span, n.Allocate)]
        nested = any(walk.root(target) in made or isinstance(target, n.Component) for target in sites)
        if not nested and not _is_entered(body[start:], procedure.body) and var.symbol not in walk.symbols(stmt.dims):
            made.append(replace(var.symbol))
            body = (*body[:start], *walk.substitute(span, {var.symbol: n.Var(made[-1])}), *body[stop:])
    return body


def _end_of_uses(body: n.Body, start: int, symbol: n.Symbol) -> int:
    return max(i for i in range(start, len(body)) if symbol in walk.symbols(body[i])) + 1


def _in_blocks(body: n.Body, single: list[n.Symbol], scope: build.Scope, effects: Effects) -> n.Body:
    """Last first, so that each BLOCK holds the later ones whole."""
    for start, stmt in reversed(list(enumerate(body))):
        if isinstance(stmt, n.Allocate) and isinstance(stmt.target, n.Var) and stmt.target.symbol in single:
            stop = _end_of_uses(body, start, stmt.target.symbol)
            stop = len(body) if _is_entered(body[start:stop], body) else stop
            body = (*body[:start], *_block(stmt, body[start + 1 : stop], scope, effects), *body[stop:])
        else:
            inner = walk.map_bodies(stmt, lambda part: _in_blocks(part, single, scope, effects))
            body = (*body[:start], inner, *body[start + 1 :])
    return body


def _is_entered(inside: n.Body, whole: n.Body) -> bool:
    """Whether a GOTO from the rest of the procedure lands in these statements."""
    labels = {label.number for label in walk.find(inside, n.Label)}
    own, total = (sum(jump.number in labels for jump in walk.find(tree, n.Goto)) for tree in (inside, whole))
    return total > own


def _block(allocate: n.Allocate, inside: n.Body, scope: build.Scope, effects: Effects) -> list[n.Stmt]:
    symbol, out, pos = walk.root(allocate.target), list[n.Stmt](), allocate.pos
    assert symbol

    def held(bound: n.Expr) -> n.Expr:
        changing = any(s.rank or s.type.derived or s in effects.of(inside).writes for s in walk.symbols(bound))
        if not changing and not walk.holds(bound, n.FunctionCall, n.Intrinsic):
            return bound
        return constants.fold(bound) or scope.hold(f"{symbol.name.strip('_')}_bound", bound, out, pos)

    own = n.Var(replace(symbol, dims=walk.map_children(_bare_dims(allocate.dims), held), allocatable=False))
    inside = walk.rewrite(walk.substitute(inside, {symbol: own}), lambda node: _declared_bound(node, own))
    first = inside[0] if inside else None
    if isinstance(first, n.Block) and first.locals:  # arrays that are allocated together share a BLOCK
        return [*out, n.Block((*first.body, *inside[1:]), (own, *first.locals), pos=pos)]
    return [*out, n.Block(inside, (own,), pos=pos)]
