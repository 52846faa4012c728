"""Statements that hold no others."""

import re
from collections.abc import Iterator
from dataclasses import replace

from fgpt.frontend.fortran import expressions, syntax
from fgpt.frontend.fortran.calls import arguments, resolution, scalars, standins
from fgpt.frontend.fortran.declarations import headers, records, signatures
from fgpt.frontend.fortran.names.scopes import Context
from fgpt.frontend.fortran.statements.flow import Flow
from fgpt.frontend.fortran.syntax import Syntax, listed, name, rule
from fgpt.frontend.fortran.types import operands, specifiers, values
from fgpt.ir import build, intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import reallocates

Statements = list[n.Stmt]


def assignment(cx: Context, flow: Flow, node: Syntax) -> Statements:
    left, _, right = node.items
    if (dropped := _dropped_function(cx, left, right)) is not None:
        return dropped
    parts = syntax.reference(left) or []
    if len(parts) > 1 and parts[-1].name in ("re", "im"):
        whole = expressions.reference(cx, parts[:-1])
        if whole.type.base is n.Base.COMPLEX:
            held, whole = _called_once(cx, flow, expressions.definable(cx, whole))
            return [*held, _complex_part(cx, whole, parts[-1].name, expressions.lower(cx, right))]
    if len(parts) == 1 and len(parts[0].lists) == 1 and not expressions.takes_subscripts(cx, parts[0]):
        expressions.named(cx, parts[0].name)
        raise cx.refuse(f"'{parts[0].name}' is not an array", "Declare its dimensions.")
    target, before, after = expressions.lower(cx, left), list[n.Stmt](), list[n.Stmt]()

    def copy_parent(parent: n.Expr) -> n.Expr:
        if walk.root(target) in walk.symbols(parent):
            raise cx.unsupported("a function that changes the parent component of the record that takes its value")
        copy = n.Var(flow.temporary("parent", parent.type, cx))
        before.append(n.Assign(copy, parent))
        after.extend(_copy_back(cx, parent, copy))
        return copy

    value = expressions.lower(replace(cx, copy_parent=copy_parent), right)
    return [*before, *assign(cx, flow, target, value), *after]


def assign(cx: Context, flow: Flow, target: n.Expr, value: n.Expr) -> Statements:
    bases = (target.type.base, value.type.base)
    plain = all(base in n.NUMBERS for base in bases) or bases[0] is bases[1] is not n.Base.DERIVED
    if not (plain and value.rank in (0, target.rank)):
        operand = n.Paren(value) if walk.root(value) is walk.root(target) else value  # the two may overlap
        if found := resolution.defined(cx, "assignment(=)", [target, operand]):
            return _call(cx, flow, found)
        records.refuse_defined_assignment(cx, target.type)
    if id(target) in cx.library.parents:
        copy = n.Var(flow.temporary("parent", target.type, cx))
        return [n.Assign(copy, values.convert(cx, value, target.type)), *_copy_back(cx, target, copy)]
    expressions.definable(cx, target)
    if value.rank not in (0, target.rank):
        raise cx.refuse(f"a value of rank {value.rank} cannot be assigned to a variable of rank {target.rank}")
    values.conform(cx, [target, value])
    if isinstance(value, n.Convert) and walk.is_whole(value.operand) and reallocates(n.Assign(target, value)):
        value = replace(value, operand=n.Paren(value.operand))  # the result of REAL and its like counts from 1
    return [n.Assign(target, values.convert(cx, value, target.type))]


def _copy_back(cx: Context, view: n.Expr, copy: n.Var) -> Iterator[n.Stmt]:
    """Store a record in the components that an extension inherits from its type."""
    assert isinstance(view, n.Structure) and view.type.derived
    for field, place in zip(view.type.derived.fields, view.values, strict=True):
        assert place
        part = n.Component(copy, field)
        if field.allocatable:
            yield intrinsics.resolve_call("move_alloc", [(None, part), (None, place)], pos=cx.pos)
        else:
            yield n.PointerAssign(place, part) if field.pointer else n.Assign(place, part)


def _called_once(cx: Context, flow: Flow, designator: n.Expr) -> tuple[Statements, n.Expr]:
    """For one that is to stand twice in a statement. Functions that may have effects are called before that."""
    held: Statements = []

    def hold(call: n.Node) -> n.Node:
        if not isinstance(call, n.FunctionCall):
            return call
        if (callee := signatures.of_value(cx.library, call.callee)) and callee.pure:
            return call
        if call.rank or call.type.base not in (*n.NUMBERS, n.Base.LOGICAL) or walk.holds(designator, n.ImpliedDo):
            message = "a function in these subscripts would be called twice"
            raise cx.refuse(message, "Put its value in a variable first, or declare it PURE.")
        value = n.Var(flow.temporary("at", call.type, cx))
        held.append(n.Assign(value, call))
        return value

    return held, walk.rewrite(designator, hold, n.FunctionCall)


def _complex_part(cx: Context, whole: n.Expr, which: str, value: n.Expr) -> n.Stmt:
    value = values.convert(cx, value, n.Type(n.Base.REAL, whole.type.kind))
    other = intrinsics.resolve("aimag" if which == "re" else "real", [(None, whole)])
    pair = (value, other) if which == "re" else (other, value)
    return n.Assign(whole, intrinsics.make("cmplx", *pair, kind=build.integer(whole.type.kind)))


def _dropped_function(cx: Context, left: Syntax, right: Syntax) -> Statements | None:
    """`status = f(...)`, where f is ignored or stops."""
    options = cx.library.options
    parts = syntax.reference(right) if options.ignore or options.stop else None
    if not parts or len(parts) > 1 or not parts[0].lists or expressions.takes_subscripts(cx, parts[0]):
        return None
    if not (what := standins.dropped(cx, parts[0].name)):
        return None
    stand_in = standins.stand_in(cx, parts[0].name, what, parts[0].lists[0])
    if what == "stop":
        return [stand_in]
    status = expressions.variable(cx, left)
    if status.type.base not in n.NUMBERS:
        return None
    # An integer is a status, and zero means success. A real is a value that nothing has given.
    zero = values.cast(build.ZERO, status.type)
    if status.type.base is n.Base.INTEGER:
        return [stand_in, n.Status(status, zero, parts[0].name)]
    return [stand_in, n.Assign(status, zero if options.zero_locals else _nan(status.type))]


def _nan(type: n.Type) -> n.Expr:
    """Fortran has no literal for it, but can spell its bits."""
    bits = intrinsics.make("transfer", n.Literal(0x7FF8 << 48, n.INTEGER8), n.Literal(0.0, n.REAL8))
    return build.convert(bits, type)


def pointer_assignment(cx: Context, flow: Flow, node: Syntax) -> Statements:
    left, bounds, right = node.items
    pointer, target = _attributed(cx, left, "pointer"), expressions.lower(cx, right)
    if values.is_null(target):
        return [n.PointerAssign(pointer, None)]
    pairs = ([bound and operands.integer(cx, bound) for bound in item.items] for item in listed(bounds))
    dims = tuple(n.Dim(lower, upper) for lower, upper in pairs)
    remapped = bool(dims and dims[0].upper)
    if not values.accepts(pointer.type, target.type) or not remapped and pointer.rank != target.rank:
        wanted, given = (values.describe(side.type, side.rank) for side in (pointer, target))
        raise cx.refuse(f"a pointer to {wanted} cannot point to {given}")
    if not walk.root(target) and not isinstance(target, n.FunctionCall | n.ProcedureRef):
        raise cx.unsupported("this target of a pointer")
    return [n.PointerAssign(pointer, target, dims)]


def _attributed(cx: Context, node: Syntax, *attributes: str) -> n.Expr:
    return _require(cx, expressions.lower(cx, node), attributes)


def _require(cx: Context, target: n.Expr, attributes: tuple[str, ...]) -> n.Expr:
    symbol = walk.last_name(target) if isinstance(target, n.Var | n.Component) else None
    if not symbol or not any(getattr(symbol, attribute) for attribute in attributes):
        raise cx.refuse(f"a variable that is {' or '.join(attributes).upper().replace(' OR ', ' or ')} is needed here")
    return target


def nullify(cx: Context, flow: Flow, node: Syntax) -> Statements:
    return [n.PointerAssign(_attributed(cx, item, "pointer"), None) for item in listed(node.items[1])]


def call(cx: Context, flow: Flow, node: Syntax) -> Statements:
    parts = syntax.reference(node.items[0]) or []
    procedure = parts[-1].name
    everything = syntax.arguments(node.items[1]) or (parts[-1].lists[0] if parts[-1].lists else ())
    given = [argument for argument in everything if rule(argument.node) != "Alt_Return_Spec"]
    labels = [int(str(argument.node.items[0])) for argument in everything if argument not in given]
    if what := standins.action(cx.library, procedure) if len(parts) > 1 else standins.dropped(cx, procedure):
        return [standins.stand_in(cx, procedure, what, given)]
    index = n.Var(flow.temporary("return_index", n.INTEGER, cx)) if labels else None
    more: values.Actuals = [(None, index)] if index else []
    if len(parts) > 1:
        on = expressions.reference(cx, parts[:-1])
        found: resolution.Resolved | n.Stmt = resolution.method(
            cx, on, procedure, arguments.lower(cx, given) + more, False
        )
    else:
        found = resolution.subroutine(cx, procedure, given, more)
    if isinstance(found, n.Stmt):
        return [found]
    key = found.callee.key if isinstance(found.callee, n.ProcedureRef) and found.interface else ""
    if key and (what := standins.action(cx.library, key, key.rpartition(".")[2])):
        return [standins.stand_in(cx, procedure, what, given)]
    return _call(cx, flow, found) + ([flow.branch(cx, index, labels)] if index else [])


def _call(cx: Context, flow: Flow, found: resolution.Resolved) -> Statements:
    """The callee works on a copy of a parent component, and of a scalar that stands for an array."""
    before: Statements = []
    after: Statements = []
    placeholders: list[n.Var] = []
    args = list(found.args)
    for i, value in enumerate(args):
        dummy = found.interface.args[i] if found.interface else None
        if value and dummy and found.interface and arguments.is_lone_scalar(dummy, value):
            args[i] = scalars.as_array(cx, dummy, value)
            if not arguments.may_have_one_element(dummy):
                size = scalars.placeholder_size(cx, dummy, n.Call(found.callee, found.args), found.interface)
                symbol = n.Symbol(f"{dummy.name}_placeholder", value.type, (n.Dim(build.ONE, size),), pos=cx.pos)
                symbol.owner = flow.procedure.key
                placeholders.append(n.Var(symbol))
                args[i] = copy = placeholders[-1]
            elif arguments.may_change(dummy, value):
                args[i] = copy = n.Var(flow.temporary(dummy.name, value.type, cx, (n.Dim(build.ONE, build.ONE),)))
            else:
                continue
            before.append(n.Assign(copy, value))
            after += [n.Assign(value, n.Index(copy, (build.ONE,)))] * arguments.may_change(dummy, value)
        elif value and id(value) in cx.library.parents and not (dummy and dummy.intent == "in"):
            if dummy and dummy.target:
                raise cx.unsupported("a parent component as a TARGET argument")
            args[i] = copy = n.Var(flow.temporary("parent", value.type, cx))
            before.append(n.Assign(copy, value))
            after += _copy_back(cx, value, copy)
    made = [*before, n.Call(found.callee, tuple(args)), *after]
    return [n.Block(tuple(placed(made, cx, "")), tuple(placeholders))] if placeholders else made


def _options(node: Syntax) -> dict[str, Syntax]:
    return {item.items[0].lower(): item.items[1] for item in listed(node)}


def allocate(cx: Context, flow: Flow, node: Syntax) -> Statements:
    spec, objects, options = node.items[0], node.items[1], _options(node.items[2])
    type = specifiers.type_of(cx, spec) if spec else None
    model = options.get("source") or options.get("mold")
    source = expressions.lower(cx, model) if model else None
    stat = expressions.variable(cx, options["stat"]) if "stat" in options else None
    if len(listed(objects)) > 1 and any(walk.find(source, n.FunctionCall)):
        raise cx.unsupported("a function as the SOURCE of several objects")
    made: Statements = []
    for item in listed(objects):
        designator, shape = item.items if rule(item) == "Allocation" else (item, None)
        target = _attributed(cx, designator, "allocatable", "pointer")
        dims = specifiers.bounds(cx, shape)
        if (
            (len(dims) or (source.rank if source else 0)) != target.rank
            or source
            and source.rank not in (0, target.rank)
        ):
            raise cx.refuse(f"an array of rank {target.rank} is allocated with another rank")
        if (given := type or source and source.type) and not values.accepts(target.type, given):
            raise cx.refuse(f"{values.describe(target.type)} cannot be allocated as {values.describe(given)}")
        one = n.Allocate(target, dims, source, "mold" in options, type, stat, pos=cx.pos)
        made.append(n.If(_is_zero(stat), (one,)) if stat and made else one)  # the first failure ends the statement
    return made


def _is_zero(value: n.Expr) -> n.Expr:
    return n.Binary("==", value, values.cast(build.ZERO, value.type))


def deallocate(cx: Context, flow: Flow, node: Syntax) -> Statements:
    options = _options(node.items[1])
    stat = expressions.variable(cx, options["stat"]) if "stat" in options else None
    first, *others = (_attributed(cx, item, "allocatable", "pointer") for item in listed(node.items[0]))
    if not stat or not others:
        return [n.Deallocate(target, stat) for target in (first, *others)]
    later = n.Var(flow.temporary("status", stat.type, cx))
    keep = n.If(_is_zero(stat), (n.Assign(stat, later, pos=cx.pos),))
    return [n.Deallocate(first, stat), *(step for target in others for step in (n.Deallocate(target, later), keep))]


def stop(cx: Context, flow: Flow, node: Syntax) -> Statements:
    code = node.items[1]
    if rule(code) == "Stop_Code" and re.fullmatch(r"\d+", str(code)):
        value: n.Expr | None = build.integer(int(str(code)))
    else:
        value = expressions.lower(cx, code) if code else None
    return [n.Stop(value, rule(node) == "Error_Stop_Stmt")]


def return_(cx: Context, flow: Flow, node: Syntax) -> Statements:
    if node.items[0] is None:
        return [n.Return()]
    if headers.ALTERNATE not in cx.scope.unit.dummies:
        raise cx.refuse("an alternate return needs a * among the dummy arguments")
    index = values.cast(operands.integer(cx, node.items[0]), n.INTEGER)
    return [n.Assign(n.Var(flow.procedure.args[-1]), index), n.Return()]


def goto(cx: Context, flow: Flow, node: Syntax) -> Statements:
    return [flow.goto(cx, int(str(node.items[0])))]


def computed_goto(cx: Context, flow: Flow, node: Syntax) -> Statements:
    labels = [int(str(label)) for label in listed(node.items[0])]
    return [flow.branch(cx, operands.integer(cx, node.items[1]), labels)]


def arithmetic_if(cx: Context, flow: Flow, node: Syntax) -> Statements:
    value = expressions.lower(cx, node.items[0])
    if value.rank or value.type.base not in (n.Base.INTEGER, n.Base.REAL):
        raise cx.refuse("an arithmetic IF needs an integer or real scalar")
    below, zero, above = (flow.goto(cx, int(str(label))) for label in node.items[1:])
    made: Statements = []

    def test(op: str, then: n.Stmt, otherwise: n.Stmt) -> n.Stmt:
        return n.If(n.Binary(op, value, values.cast(build.ZERO, value.type)), (then,), (otherwise,), pos=cx.pos)

    if below in (zero, above):  # as gfortran tests, which matters for NaN
        return [test("<=", below, above) if below == zero else test("==", zero, above)]
    if any(walk.find(value, n.FunctionCall)):
        made.append(n.Assign(held := n.Var(flow.temporary("tested", value.type, cx)), value))
        value = held
    return [*made, test("<", below, above) if zero == above else test("<", below, test("==", zero, above))]


def leave(cx: Context, flow: Flow, node: Syntax) -> Statements:
    cycle = rule(node) == "Cycle_Stmt"
    target = flow.construct(cx, name(node.items[1]) if node.items[1] else "", cycle)
    return [n.Cycle(target) if cycle else n.Exit(target)]


def placed(made: Statements, cx: Context, comment: str) -> Statements:
    """Give the statements their position, and the last of them the comment."""
    return [replace(one, pos=cx.pos, comment=comment if i == len(made) else "") for i, one in enumerate(made, 1)]
