"""Changes to how procedures are called. Entries keep their argument lists."""

from dataclasses import replace
from functools import reduce
from typing import Any

from fgpt.backends.fortran.tapenade.heads import is_continuous
from fgpt.backends.fortran.tapenade.records import has_allocatables, with_defaults
from fgpt.ir import build, constants, walk
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects, at_call, callees, formals, has_shape
from fgpt.ir.declarations import all_symbols, declared_symbols, fields_in
from fgpt.ir.errors import refuse
from fgpt.ir.passes.control.constructs import default_structure


def returns_by_argument(procedure: n.Procedure) -> bool:
    result = procedure.result
    return bool(result and (result.rank or result.type.derived or result.allocatable))


def make_entry_explicit(procedure: n.Procedure, entries: tuple[str, ...]) -> n.Procedure:
    """Write out what happens unseen on entry: the copy of a VALUE, and the defaults of an INTENT(OUT) record."""
    scope, start = build.Scope(procedure), []
    copies: dict[n.Symbol, n.Expr] = {}
    for dummy in formals(procedure):
        if dummy.by_value and not dummy.optional:
            copies[dummy] = scope.variable(dummy.name, dummy.type)
            start.append(n.Assign(copies[dummy], n.Var(dummy), pos=dummy.pos))
            dummy.by_value, dummy.intent = procedure.key in entries, "in"
        elif dummy.type.derived and (dummy.intent == "out" or dummy is procedure.result):
            given = zip(dummy.type.derived.fields, default_structure(dummy.type).values, strict=True)
            values = tuple(None if field.tag else value for field, value in given)  # it keeps its dynamic type
            fresh = n.Assign(n.Var(dummy), n.Structure(values, dummy.type), pos=dummy.pos)
            start += [] if dummy.allocatable or dummy.optional else [fresh]
    return scope.finish((*start, *walk.substitute(procedure.body, copies)))


def total_size(array: n.Expr) -> n.Expr:
    return product([build.at_least_zero(size) for size in build.shape(array)])


def product(factors: list[n.Expr]) -> n.Expr:
    return reduce(build.multiply, [build.ONE, *factors])


class Sizes:
    """Gives each assumed-size dummy its last extent, as one more argument."""

    def __init__(self, program: n.Program) -> None:
        self.extents: dict[n.Symbol, n.Symbol] = {}
        for procedure in program.procedures.values():
            for dummy in procedure.args:
                if dummy.type.base is n.Base.CHARACTER or not _is_open_ended(dummy, procedure):
                    continue
                if procedure.key not in program.entries:
                    self._bound(dummy, procedure)
                elif is_continuous(dummy.type):
                    message = f"Tapenade needs the size of `{dummy.name}`, which {procedure.name} does not declare"
                    raise refuse(dummy.pos, message, "Declare its extent, or call it from an entry that does.")

    def _bound(self, dummy: n.Symbol, procedure: n.Procedure) -> None:
        extent = n.Symbol(f"{dummy.name}_size", n.INTEGER, (), n.Storage.DUMMY, procedure.key, intent="in")
        lower = dummy.dims[-1].lower or build.ONE
        dummy.dims = (*dummy.dims[:-1], n.Dim(lower, build.subtract(build.add(lower, n.Var(extent)), 1)))
        self.extents[dummy] = extent

    def declare(self, procedure: n.Procedure) -> n.Procedure:
        """Until `finish` they stand among the locals, so that a part of the procedure is handed them too."""
        own = (self.extents[dummy] for dummy in procedure.args if dummy in self.extents)
        return replace(procedure, locals=(*own, *procedure.locals))

    def argument(self, actual: n.Expr, leading: list[n.Expr]) -> n.Expr:
        if has_shape(actual, [*leading, None]):
            return build.convert(build.extent(actual, actual.rank - 1), n.INTEGER)
        size = total_size(actual)
        return build.convert(build.binary("/", size, at_least_one(product(leading))) if leading else size, n.INTEGER)


def at_least_one(count: n.Expr) -> n.Expr:
    return build.add(build.at_least_zero(build.subtract(count, 1)), 1)


def _is_open_ended(dummy: n.Symbol, procedure: n.Procedure) -> bool:
    """`a(*)`, or the `a(1)` that older code has for it."""
    if not dummy.dims:
        return False
    last = dummy.dims[-1]
    one = isinstance(last.upper, n.Literal) and last.upper.value == 1 == constants.integer(last.lower or build.ONE)
    subscripts = (e.subscripts[-1] for e in walk.find(procedure.body, n.Index) if e.base == n.Var(dummy))
    return last.assumed_size or (one and any(s not in (build.ONE, n.Range()) for s in subscripts))


def finish(program: n.Program, effects: Effects, sizes: Sizes) -> n.Program:
    """Add the size arguments, make subroutines of the functions that need it, and drop what Tapenade misreads."""
    added = set(sizes.extents.values())
    declaring = effects.reached(callees([(s.dims, s.type.length) for s in all_symbols(program)]))

    def call(node: Any) -> Any:
        if not isinstance(node, n.Call | n.FunctionCall) or not (callee := effects.callee(node)):
            return node
        actuals = dict(zip(callee.args, node.args, strict=False))
        more = [
            actual and sizes.argument(actual, [in_caller(e, callee, node) for e in extents(dummy)[:-1]])
            for dummy, actual in actuals.items()
            if dummy in sizes.extents
        ]
        return replace(node, args=(*node.args, *more))

    def change(procedure: n.Procedure) -> n.Procedure:
        args, result = procedure.args, procedure.result
        if result and returns_by_argument(procedure) and procedure.key not in program.entries:
            result.storage, result.intent = n.Storage.DUMMY, "out" if result.allocatable else None
            result.name += "_result" * (result.name == procedure.name)
            args, result = (*args, result), None
        if result and result.name == procedure.name and (procedure.key in program.entries or not procedure.module):
            result.name += "_result"  # or Tapenade gives one name to two things
        for symbol in declared_symbols(procedure):
            symbol.contiguous = False
            if procedure.key not in declaring and _misleads(symbol, procedure.key in program.entries):
                symbol.intent = None
        return replace(
            procedure,
            args=(*args, *(sizes.extents[dummy] for dummy in procedure.args if dummy in sizes.extents)),
            locals=tuple(symbol for symbol in procedure.locals if symbol not in added),
            result=result,
            body=walk.rewrite(procedure.body, call),
            pure=procedure.key in declaring,
            elemental=False,
            bind_c=procedure.bind_c if procedure.key in program.entries else None,
        )

    return build.each_procedure(program, change)


def _misleads(dummy: n.Symbol, of_entry: bool) -> bool:
    """Whether its INTENT has to go.

    Tapenade clears parts of the tangent of an INTENT(IN) record, and INTENT(OUT) would give a tangent the defaults
    of its type. And much code counts on an INTENT(OUT) array to keep the elements that a call does not set.
    """
    record = bool(dummy.type.derived) and is_continuous(dummy.type)
    if dummy.intent != "out" or dummy.allocatable or dummy.optional:
        return record and dummy.intent == "in"
    if has_allocatables(dummy.type) and not any(field.tag for field in fields_in(dummy.type)):
        return any(is_continuous(stmt.target.type) for stmt in with_defaults(n.Var(dummy), dummy.pos))
    return record or not of_entry


def extents(symbol: n.Symbol) -> list[n.Expr]:
    """Of an explicit-shape array, in the terms of the procedure that declares it."""
    return [build.trips(dim.lower or build.ONE, dim.upper, build.ONE) for dim in symbol.dims if dim.upper]


def in_caller(expr: n.Expr, callee: n.Procedure, call: n.Call | n.FunctionCall) -> n.Expr:
    """An expression from the callee's declarations, in the terms of a call."""

    def inquiry(node: Any) -> Any:
        match node:
            case n.Intrinsic("size" | "lbound" | "ubound", (n.Var(symbol) as array, dim)) if symbol in callee.args:
                axis = (constants.integer(dim) or 0) - 1 if dim else -1
                if node.name == "size" and symbol.dims[-1].upper:
                    size = total_size(array) if dim is None else build.at_least_zero(build.extent(array, axis))
                    return build.convert(size, node.type)
                if node.name != "size" and axis >= 0 and symbol.dims[axis].lower:
                    bound = build.lower if node.name == "lbound" else build.upper
                    return build.convert(bound(array, axis), node.type)
        return node

    found = at_call(walk.rewrite(expr, inquiry), call, callee)
    if walk.holds(found, n.View):
        message = f"a bound in {callee.name} uses an array that may be passed in another shape"
        raise refuse(callee.pos, message, "Pass the bound as a scalar.")
    return found
