"""SELECT CASE becomes IF, FORALL becomes loops, and the variables of a BLOCK move to the procedure."""

from dataclasses import replace
from functools import partial

from fgpt.ir import build, constants
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects
from fgpt.ir.analysis.overlap import reads_only_itself
from fgpt.ir.errors import refuse
from fgpt.ir.passes.control.associate import Alias, keeping_length, lower_bounds, map_subscripts, resolve
from fgpt.ir.walk import holds, map_bodies, map_statements, statements, substitute, symbols


def remove_select(procedure: n.Procedure, hold_strings: bool = True) -> n.Procedure:
    """A variable that holds a string needs a deferred length, which not every target has."""
    scope = build.Scope(procedure)

    def change(stmt: n.Stmt) -> n.Stmt | n.Body:
        if not isinstance(stmt, n.Select):
            return stmt
        out: list[n.Stmt] = []
        text = stmt.value.type.base is n.Base.CHARACTER and not (hold_strings or holds(stmt.value, n.FunctionCall))
        value = stmt.value if text or isinstance(stmt.value, n.Var) else scope.hold("case", stmt.value, out, stmt.pos)
        chain = stmt.default
        for case in reversed(stmt.cases):
            test = build.connect("or", (_matches(value, item) for item in case.values))
            chain = (n.If(test, case.body, chain, pos=stmt.pos),)
        return *out, *chain

    return scope.finish(map_statements(procedure.body, change)) if build.contains(procedure, n.Select) else procedure


def _matches(value: n.Expr, item: n.Expr | n.Range) -> n.Expr:
    if isinstance(item, n.Range):
        ends = ((">=", item.start), ("<=", item.stop))
        return build.connect("and", (n.Binary(op, value, end) for op, end in ends if end))
    return n.Binary("eqv" if value.type.base is n.Base.LOGICAL else "==", value, item)


def remove_forall(procedure: n.Procedure, effects: Effects) -> n.Procedure:
    """Each assignment gets its own loops, and reads a copy of whatever it overwrites."""
    scope = build.Scope(procedure)

    def with_old_values(tree: n.Expr, written: list[n.Symbol], out: list[n.Stmt], stmt: n.Stmt) -> n.Expr:
        for symbol in written:
            if any(access.symbol is symbol and access.expr is None for access in effects.reads(tree)):
                raise refuse(stmt.pos, f"a function in this FORALL reads {symbol.name}, which it assigns", "Use DO.")
            tree = from_copy(tree, symbol, scope, out, stmt)
        return tree

    def lower(stmt: n.Stmt, around: list[n.Forall], out: list[n.Stmt]) -> None:
        if isinstance(stmt, n.Forall):
            written = list(effects.of(stmt).writes)
            single = stmt.body[0] if len(stmt.body) == 1 and isinstance(stmt.body[0], n.Assign) else None
            if stmt.mask and not (single and reads_only_itself(single.target, stmt.mask)):
                stmt = replace(stmt, mask=with_old_values(stmt.mask, written, out, stmt))
            for inner in stmt.body:
                lower(inner, [*around, stmt], out)
            return
        if isinstance(stmt, n.Assign):
            old = partial(with_old_values, written=list(effects.of(stmt).writes), out=out, stmt=stmt)
            value = stmt.value if reads_only_itself(stmt.target, stmt.value) else old(stmt.value)
            target = map_subscripts(stmt.target, old)
            stmt = replace(stmt, target=target, value=value if target == stmt.target else old(value))
        elif isinstance(stmt, n.Where):
            assignments = [inner for inner in statements([stmt]) if isinstance(inner, n.Assign)]
            if not all(reads_only_itself(inner.target, stmt) for inner in assignments):
                raise refuse(stmt.pos, "this WHERE in a FORALL reads other parts of what it assigns", "Use DO.")
        body: n.Body = (stmt,)
        for forall in reversed(around) if not isinstance(stmt, n.Comment) else ():
            body = (n.If(forall.mask, body, pos=forall.pos),) if forall.mask else body
            body = build.nest([(i.var, i.start, i.stop, i.step) for i in forall.indices], body, forall.pos)
        out += body

    def sequence(body: n.Body) -> list[n.Stmt]:
        out: list[n.Stmt] = []
        for stmt in body:
            if isinstance(stmt, n.Forall):
                lower(stmt, [], out)
            else:
                out.append(map_bodies(stmt, sequence))
        return out

    return scope.finish(sequence(procedure.body)) if build.contains(procedure, n.Forall) else procedure


def from_copy(tree: n.Expr, symbol: n.Symbol, scope: build.Scope, out: list[n.Stmt], stmt: n.Stmt) -> n.Expr:
    """The expression, reading a copy of the variable that a statement added to `out` makes."""
    if symbol not in symbols(tree):
        return tree
    variable = n.Var(symbol)
    if all(dim.upper for dim in symbol.dims) and not symbol.changing_bounds and not symbol.allocatable:
        copy = scope.variable(f"{symbol.name}_old", symbol.type, symbol.dims)
        out.append(n.Assign(copy, variable, pos=stmt.pos))
        return substitute(tree, {symbol: copy})
    copy = scope.array(f"{symbol.name}_old", symbol.type, symbol.rank)
    out.append(n.Assign(copy, n.Paren(variable), pos=stmt.pos))
    return resolve(tree, {variable: Alias(copy, lower_bounds(variable))})


def hoist_block_locals(procedure: n.Procedure) -> n.Procedure:
    """A variable whose bounds or length are not constant is allocated on entry to its block."""
    moved: list[n.Symbol] = []

    def change(stmt: n.Stmt) -> n.Stmt:
        if not isinstance(stmt, n.Block) or not stmt.locals:
            return stmt
        start: list[n.Stmt] = []
        renamed: dict[n.Symbol, n.Expr] = {}
        body = stmt.body
        for var in stmt.locals:
            symbol = var.symbol
            sizes = (build.extent(var, i) for i, dim in enumerate(symbol.dims) if dim.upper)
            text = symbol.type if symbol.type.length and constants.integer(symbol.type.length) is None else None
            if text and (symbol.allocatable or symbol.pointer):
                raise refuse(symbol.pos, f"the length of {symbol.name} is set by its BLOCK", "Declare it CHARACTER(:).")
            if text or any(constants.integer(size) is None for size in sizes):
                type = replace(text, length=None) if text else symbol.type
                symbol = replace(symbol, type=type, dims=(n.Dim(),) * symbol.rank, allocatable=True, parts={})
                renamed[var.symbol], body = n.Var(symbol), keeping_length(body, var.symbol, symbol)
                start.append(n.Allocate(n.Var(symbol), var.symbol.dims, type=text, pos=stmt.pos))
            elif symbol.allocatable and not symbol.is_state:
                start.append(n.Deallocate(var, pos=stmt.pos))
            elif symbol.type.derived and not symbol.is_state and symbol.storage is not n.Storage.PARAMETER:
                start.append(n.Assign(var, default_structure(symbol.type), pos=stmt.pos))
            moved.append(symbol)
        return replace(stmt, locals=(), body=substitute((*start, *body), renamed))

    if not build.contains(procedure, n.Block):
        return procedure
    body = map_statements(procedure.body, change)
    return replace(procedure, body=body, locals=(*procedure.locals, *moved))


def default_structure(type: n.Type) -> n.Structure:
    """The value that a new variable of a derived type has; None for a field that gets none."""
    assert type.derived
    values = []
    for field in type.derived.fields:
        value = type.derived.defaults.get(field, field.init)
        nested = value is None and field.type.derived and not field.allocatable and not field.pointer
        values.append(default_structure(field.type) if nested else value)
    return n.Structure(tuple(values), replace(type, polymorphic=False))
