"""Array bounds that the declarations alone do not tell."""

from dataclasses import replace
from functools import cache, partial
from typing import Any

from fgpt.ir import build, intrinsics
from fgpt.ir import nodes as n
from fgpt.ir.affine import linear
from fgpt.ir.analysis.effects import Effects, pairs, reallocates
from fgpt.ir.analysis.flow import Flow
from fgpt.ir.declarations import all_symbols, derived_types, rewrite_procedure, sizes
from fgpt.ir.errors import refuse
from fgpt.ir.passes.control.associate import Alias, bound_inquiry, in_place, lower_bounds
from fgpt.ir.walk import calls, changed, fields, find, is_whole, last_name, map_statements, parts, statements, walk

UNSET = build.integer(-(2**31) + 1)  # a lower bound before any ALLOCATE


def mark_changing_bounds(program: n.Program, effects: Effects) -> n.Program:
    """Flag the arrays whose declared bounds use a variable that their procedure goes on to change."""
    for procedure in program.procedures.values():
        declared = filter(None, (*procedure.args, *procedure.locals, procedure.result))
        arrays = [symbol for symbol in declared if symbol.dims or (symbol.allocatable and symbol.type.length)]
        find_out = partial(effects.kept, procedure, "changing bounds", partial(_changing, procedure, arrays, effects))
        changing = effects.answer(procedure, "changing bounds", find_out)
        for symbol in arrays:
            if symbol.changing_bounds != (symbol in changing):
                symbol.changing_bounds = symbol in changing
    return program


def _changing(procedure: n.Procedure, arrays: list[n.Symbol], effects: Effects) -> set[n.Symbol]:
    written = effects.of(procedure.body).writes

    written_fields = cache(partial(_written_fields, procedure, effects))

    def changes(bounds: Any) -> bool:
        changed = (access.expr for access in effects.reads(bounds) if access.symbol in written)
        return any(not _is_member(expr) or not written_fields().isdisjoint(fields(expr)) for expr in changed)

    doubtful = arrays if changes(sizes(arrays)) else []
    for symbol in doubtful:
        if (lower := changes([dim.lower for dim in symbol.dims])) or (
            symbol.allocatable and changes(symbol.type.length)
        ):
            what = "a lower bound" if lower else "the length"
            message = f"{what} of {symbol.name} uses a variable that {procedure.name} changes"
            raise refuse(symbol.pos, message, "Change a copy of that variable instead.")
    return {symbol for symbol in doubtful if changes([dim.upper for dim in symbol.dims])}


def _is_member(expr: n.Expr | None) -> bool:
    return bool(expr and not expr.type.derived and fields(expr))


def _written_fields(procedure: n.Procedure, effects: Effects) -> set[n.Symbol]:
    """The components, of any record, that it or a callee may change as a whole or in their elements."""
    found: list[n.Symbol] = []
    for each in map(effects.program.procedures.__getitem__, effects.reached([procedure.key])):
        renewed = [s.type for s in each.args if s.intent == "out" or (each.replacement and s.intent != "in")]
        for access in (a for stmt in statements(each.body) for a in effects.accesses(stmt) if a.write and a.expr):
            assert access.expr
            if not (access.callee and access.expr.type.derived):  # the callee's own statements tell
                found += fields(access.expr)[-1:]
                renewed.append(access.expr.type)
        found += [field for type in renewed if type.derived for field in type.derived.fields]
    return set(found)


def track_lower_bounds(program: n.Program, effects: Effects) -> n.Program:
    """Make every allocatable count from 1. One that may not gets companions that hold its lower bounds.

    Changes declarations in place: give it a copy.
    """
    shifted = _shifted(program, effects)
    companions = {symbol: _companions(symbol) for symbol in shifted}
    for symbol in shifted:
        symbol.foreign_bounds = False

    def beside(members: tuple[n.Symbol, ...]) -> tuple[n.Symbol, ...]:
        return (*members, *(extra for member in members for extra in companions.get(member, ())))

    def lowers(array: n.Expr) -> tuple[n.Expr, ...]:
        extras = companions.get(last_name(array), ()) if is_whole(array) or isinstance(array, n.Component) else ()  # type: ignore[arg-type]
        if extras:
            return tuple(n.Component(array.base, e) if isinstance(array, n.Component) else n.Var(e) for e in extras)
        symbol = last_name(array)
        return (build.ONE,) * array.rank if symbol and symbol.allocatable else lower_bounds(array)

    def is_shifted(array: n.Expr | None) -> bool:
        return isinstance(array, n.Var | n.Component) and last_name(array) in companions

    def set_lowers(array: n.Expr, values: tuple[Any, ...], stmt: n.Stmt) -> list[n.Stmt]:
        both = zip(lowers(array), values, strict=True) if is_shifted(array) else ()
        return [n.Assign(extra, build.convert(value, n.INTEGER), pos=stmt.pos) for extra, value in both]

    def node(node: Any) -> Any:
        match node:
            case n.Where() if any(is_shifted(each.target) for each in find(node, n.Assign)):
                return in_place(node)
            case n.Index(base, subscripts) if is_shifted(base):
                return n.Index(base, tuple(from_one(s, low) for s, low in zip(subscripts, lowers(base), strict=True)))
            case n.Intrinsic("lbound" | "ubound", (n.Expr() as array, *_)):
                return bound_inquiry(
                    node, Alias(array, lowers(array) if is_whole(array) else lower_bounds(array)).bound
                )
            case n.Call() | n.FunctionCall() if callee := effects.callee(node):
                given = dict(pairs(node, callee))
                more = [
                    lowers(given[formal])[axis] if formal in given else None
                    for formal in callee.args
                    for axis in range(len(companions.get(formal, ())))
                ]
                return replace(node, args=(*node.args, *more)) if more else node
            case n.Structure(values, type) if type.derived:
                filled = dict(zip(type.derived.fields, values, strict=False))
                extras = [(filled[f], axis) for f in filled for axis in range(len(companions.get(f, ())))]
                return replace(
                    node, values=(*values, *(lowers(v)[i] if v and v.rank else build.ONE for v, i in extras))
                )
        return node

    def statement(scope: build.Scope, stmt: n.Stmt) -> list[n.Stmt]:
        out: list[n.Stmt] = []

        def once(value: Any, old: tuple[n.Expr, ...] = ()) -> Any:
            """A function must be called only once, and a subscript needs the old lower bounds."""
            early = any(calls(value)) or not {*map(last_name, old)}.isdisjoint(map(last_name, walk(value)))
            return scope.hold("value", value, out, stmt.pos) if early and not is_whole(value) else value

        match stmt:
            case n.Allocate(target, dims, source) if is_shifted(target):
                if any(access.write for access in effects.reads([dim.lower for dim in dims])):
                    message = "gfortran calls a function in this lower bound several times, and it has side effects"
                    raise refuse(stmt.pos, message, "Assign its result to a variable first.")
                dims = tuple(replace(dim, upper=dim.upper and once(dim.upper)) for dim in dims)
                values = tuple(map(_allocated_lower, dims)) or (lowers(source) if source else ())
                update = tuple(set_lowers(target, values, stmt))
                if stmt.stat:  # one that fails leaves the array as it was
                    update = (n.If(build.binary("==", stmt.stat, 0), update, pos=stmt.pos),)
                return [*out, replace(stmt, dims=dims), *update]
            case n.IntrinsicCall("move_alloc", (n.Expr() as source, n.Expr() as target, *_)):
                return [*set_lowers(target, lowers(source), stmt), stmt]
            case n.Assign(target, value) if reallocates(stmt) and is_shifted(target):
                update, value = (
                    tuple(set_lowers(target, lowers(build.unconverted(value)), stmt)),
                    once(value, lowers(target)),
                )
                extents = [
                    [build.inquiry("size", side, axis) for side in (target, value)] for axis in range(value.rank)
                ]
                differs = n.If(build.connect("or", (n.Binary("/=", *pair) for pair in extents)), update, pos=stmt.pos)
                out.append(n.If(intrinsics.make("allocated", target), (differs,), update, pos=stmt.pos))
                return [*out, replace(stmt, value=value)]
        return [stmt]

    def change(procedure: n.Procedure) -> n.Procedure:
        new = rewrite_procedure(procedure, node, *([] if shifted else ["lbound", "ubound"]))
        if not shifted:
            return new
        extras = companions.get(new.result, ()) if new.result else ()
        scope = build.Scope(new)
        body = map_statements(new.body, partial(statement, scope))
        return scope.finish(body, args=beside(new.args), locals=(*beside(new.locals), *extras))

    program = build.each_procedure(program, change)
    for symbol in all_symbols(program):
        if symbol.allocatable:
            symbol.dims = (n.Dim(build.ONE),) * symbol.rank
    for derived in derived_types(program):
        derived.fields = beside(derived.fields)
    return replace(program, modules={k: replace(m, symbols=beside(m.symbols)) for k, m in program.modules.items()})


def require_lower_bounds(entry: n.Procedure, flow: Flow) -> n.Procedure:
    """An array that the user fills from Python has no lower bounds unless the user gives those too."""
    program = flow.effects.program
    if entry.key not in program.entries:
        return entry
    state = [s for scope in program.modules.values() for s in scope.symbols]
    state += [s for procedure in program.procedures.values() for s in procedure.locals if s.is_state]
    checks = []
    for top in (*state, *(symbol for symbol in entry.args if not symbol.part_of and not symbol.optional)):
        for bound in (
            each for each in (top, *parts(top)) if each.hidden and not each.rank and each in flow.procedure(entry)[0]
        ):
            beside = (s for s in (*state, *entry.args) if s.owner == bound.owner and not s.part_of)
            siblings = bound.part_of.parts.values() if bound.part_of else beside
            for array in (s for s in siblings if s.name == bound.name.rpartition("_lbound")[0] and s.allocatable):
                text = f"{array.name} may not count from 1 in the Fortran: give its lower bound as {bound.name}"
                unset = n.If(
                    n.Binary("==", n.Var(bound), UNSET), (n.Stop(n.Literal(text, n.STRING), True, pos=array.pos),)
                )
                checks.append(n.If(intrinsics.make("allocated", n.Var(array)), (unset,), pos=array.pos))
    return changed(entry, body=(*checks, *entry.body))


def _companions(symbol: n.Symbol) -> tuple[n.Symbol, ...]:
    return tuple(
        n.Symbol(
            f"{symbol.name}_lbound{axis + 1}",
            n.INTEGER,
            (),
            symbol.storage,
            symbol.owner,
            build.ONE if symbol.storage in (n.Storage.LOCAL, n.Storage.DUMMY) and not symbol.shifted else UNSET,
            hidden=True,
            optional=symbol.optional,
            lasting=symbol.lasting,
            pos=symbol.pos,
        )
        for axis in range(symbol.rank)
    )


def _allocated_lower(dim: n.Dim) -> n.Expr:
    """An axis with no elements starts at 1."""
    low, high = dim.lower or build.ONE, dim.upper or build.ZERO
    if low == build.ONE or linear(low).at_most(linear(high)):
        return low
    return intrinsics.make("merge", low, build.integer(1, low.type), build.binary("<=", low, high))


def from_one(subscript: n.Expr | n.Range, low: n.Expr) -> n.Expr | n.Range:
    def shift(index: n.Expr | None) -> Any:
        if index is None or not index.rank:
            return index and build.add(build.subtract(index, low), 1)
        return build.binary("-", index, build.subtract(low, 1))

    return (
        n.Range(shift(subscript.start), shift(subscript.stop), subscript.step)
        if isinstance(subscript, n.Range)
        else shift(subscript)
    )


def _shifted(program: n.Program, effects: Effects) -> dict[n.Symbol, None]:
    """The allocatable variables and fields that may get a lower bound other than 1."""
    found = {symbol: None for symbol in all_symbols(program) if symbol.shifted and symbol.allocatable and symbol.rank}
    flows: list[tuple[n.Symbol | None, n.Expr]] = []  # the first takes the bounds of the second
    for procedure in program.procedures.values() if any(symbol.allocatable for symbol in all_symbols(program)) else ():
        for stmt in statements(procedure.body):
            match stmt:
                case n.Allocate(target, dims, source):
                    if any(dim.lower and linear(dim.lower).value != 1 for dim in dims) and (
                        symbol := last_name(target)
                    ):
                        found[symbol] = None
                    flows += [(last_name(target), source)] if source and not dims else []
                case n.Assign(target, value) if reallocates(stmt):
                    flows.append((last_name(target), build.unconverted(value)))
                case n.IntrinsicCall("move_alloc", (n.Expr() as source, target, *_)):
                    flows.append((last_name(target), source))
        for node in find(procedure.body, n.Call, n.FunctionCall, n.Structure):
            if isinstance(node, n.Call | n.FunctionCall) and (callee := effects.callee(node)):
                for formal, actual in pairs(node, callee):
                    if formal.allocatable and formal.rank:
                        flows += [(formal, actual), (last_name(actual), n.Var(formal))]
            elif isinstance(node, n.Structure) and node.type.derived:
                flows += [
                    (f, v) for f, v in zip(node.type.derived.fields, node.values, strict=True) if v and f.allocatable
                ]

    def starts_elsewhere(array: n.Expr) -> bool:
        symbol = last_name(array) if is_whole(array) else None
        return bool(symbol and (symbol in found or any(d.lower and linear(d.lower).value != 1 for d in symbol.dims)))

    while more := [s for s, source in flows if s and s.allocatable and s not in found and starts_elsewhere(source)]:
        found |= dict.fromkeys(more)
    return found
