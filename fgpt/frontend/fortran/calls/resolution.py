"""Which procedure a call or an operator means."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from fgpt.frontend.fortran.calls import arguments, libraries, loose, scalars, standins, targets
from fgpt.frontend.fortran.calls.targets import Candidate, Target
from fgpt.frontend.fortran.declarations import records
from fgpt.frontend.fortran.names.scopes import Builtin, Context, Declared, Entity, Generic, Missing, TypeDef, hidden
from fgpt.frontend.fortran.syntax import Argument
from fgpt.frontend.fortran.types import specifiers, values
from fgpt.frontend.fortran.types.values import Actuals, Bound, Mismatch
from fgpt.ir import constants, intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.analysis.overlap import may_overlap
from fgpt.ir.errors import Problem, Refusal

# The numerical functions that Fortran 95 did not have, the names that an array may have too, and the procedures that
# models write anew to get the same results from every compiler.
_OFTEN_HIDDEN = re.compile(
    r"d?(l|al|log_)?gamm?a|d?erfc?(_scaled)?|d?bes(sel_)?[jy][01n]|d?a(sin|cos|tan)h|d?a?(sin|cos|tan2?)d|d?cotand?|"
    r"hypot|norm2|isnan|findloc|parity|range|precision|radix|digits|rank|dim|sign|random_(number|seed)"
)


@dataclass(frozen=True)
class Resolved:
    callee: n.Expr
    args: Bound
    result: n.Type | None
    rank: int
    interface: n.Procedure | None


def _choose(cx: Context, candidates: list[Candidate], actuals: Actuals, function: bool) -> Resolved | None:
    """The specific procedure that fits; one that is not elemental goes first."""
    fitting: list[tuple[bool, int, Target]] = []
    unusable: list[Problem] = []
    for candidate in candidates:
        try:
            target = candidate()
            if target.interface and bool(target.interface.result) == function:
                arguments.check(cx, target.interface, arguments.place(target.interface, actuals, target.passed), True)
                fitting.append((target.interface.elemental, len(fitting), target))
        except Mismatch:
            continue
        except Refusal as refusal:
            unusable += refusal.problems
    if unusable and not fitting:
        raise Refusal(unusable)
    return _bind(cx, min(fitting)[2], actuals, function) if fitting else None


def _bind(cx: Context, target: Target, actuals: Actuals, function: bool) -> Resolved:
    interface = target.interface
    actuals = [
        (keyword, values.cast(value, n.INTEGER) if value.type is values.BOZ else value) for keyword, value in actuals
    ]
    try:
        if interface is None:
            if any(keyword for keyword, _ in actuals):
                raise Mismatch("keyword arguments need an explicit interface")
            args: Bound = tuple(value for _, value in actuals)
            result, rank = target.result, 0
        else:
            if target.explicit:
                args = arguments.place(interface, actuals, target.passed)
            else:
                args = _without_interface(cx, target, interface, actuals)
            result = interface.result.type if interface.result else None
        if bool(result) != function:
            raise Mismatch("it is a function" if result else "it is a subroutine")
        if interface:
            arguments.check(cx, interface, args, puns=not (target.explicit or function))
            rank = arguments.rank(cx, interface, args)
        if not target.explicit and result and target.result and (result != target.result or rank):
            raise Mismatch(f"its result is {values.describe(result, rank)}, and here {values.describe(target.result)}")
    except Mismatch as mismatch:
        where = f" at {interface.pos}" if interface else ""
        raise cx.refuse(
            f"this call does not match '{target.name}': {mismatch}", f"Make the call agree with the declaration{where}."
        ) from None
    args = arguments.without_nulls(interface, args) if interface else args
    for dummy, value in zip(interface.args if interface else (), args, strict=False):
        if value and arguments.regroups_characters(dummy, value, function):
            message = f"the strings of the array argument '{dummy.name}' may have another length than those passed"
            raise cx.refuse(message, "Give both the same length, or declare the argument CHARACTER(*).")
        if interface and (half := cx.library.halves.get(id(value))):
            given = [(dummy, half[1]), *zip(interface.args, args, strict=True)]
            changed = any(may_overlap(half[1], a) and f.intent != "in" and not f.by_value for f, a in given)
            if changed or not (half[0].rank or dummy.by_value or interface.pure) and _may_reach(interface, half[1]):
                message = f"the argument '{dummy.name}' is a part of a complex variable that the call may change"
                raise cx.refuse(message, "Pass a real variable, and copy the part to it and back.")
    if result and result.length and constants.integer(result.length) is None:
        result = replace(result, length=None)  # it is in terms of the callee's arguments
    return Resolved(target.callee(), args, result, rank, interface)


def _may_reach(callee: n.Procedure, variable: n.Expr) -> bool:
    """Whether it may know the variable by another name than that of an argument."""
    symbol = walk.root(variable)
    if symbol is None or any(each.pointer for each in (symbol, *walk.fields(variable))):
        return symbol is not None
    return symbol.storage in (n.Storage.MODULE, n.Storage.COMMON) or symbol.target or symbol.owner == callee.host


def _without_interface(cx: Context, target: Target, interface: n.Procedure, actuals: Actuals) -> Bound:
    actuals = loose.retype_placeholders(cx, interface, actuals)
    try:
        args = arguments.without_interface(interface, actuals)
        arguments.check(cx, interface, args, puns=not interface.result)
        return args
    except Mismatch:
        if not isinstance(target.callee(), n.ProcedureRef) or not (found := loose.spare(cx, interface, actuals)):
            raise
    args = tuple(
        value and arguments.arriving(dummy, value) for dummy, value in zip(interface.args, found[0], strict=True)
    )
    arguments.check(cx, interface, args, puns=not interface.result)
    loose.leave_out(cx, found[1])
    return args


def _no_specific(cx: Context, name: str, actuals: Actuals) -> Refusal:
    given = ", ".join(values.describe(value.type, value.rank) for _, value in actuals)
    return cx.refuse(f"no procedure of the generic '{name}' takes ({given})", "Check the types, kinds and ranks.")


def _intrinsic_name(name: str, entity: Entity | None, function: bool) -> str:
    if isinstance(entity, Builtin):
        return entity.name
    if isinstance(entity, Declared) and entity.has("intrinsic"):
        return entity.name
    plain = entity is None or isinstance(entity, Declared) and function and targets.only_typed(entity)
    if plain and standins.UNTRANSLATED.fullmatch(name):
        return name
    return name if plain and intrinsics.is_intrinsic(name) and intrinsics.is_subroutine(name) != function else ""


def _require_unhidden(cx: Context, name: str, what: str, doubtful: bool) -> None:
    """Models have their own GAMMA, ERF or RANGE. Nothing would translate if MAX and every CALL were doubted too."""
    for missing, use in (item for scope in cx.scope.chain() for item in scope.may_supply(name).items()):
        cx.library.tied.add(cx.scope.procedure)  # any file may come to ask for it
        if doubtful or name in cx.library.tree.asked_of(missing):
            raise hidden(use, missing, f"the {what} '{name}'")


def _intrinsic_function(cx: Context, name: str, actuals: Actuals) -> n.Expr:
    if name == "null":
        return replace(values.NULL, type=actuals[0][1].type, rank=actuals[0][1].rank) if actuals else values.NULL
    if any(value.type is values.BOZ for _, value in actuals):
        actuals = _typed_bits(cx, name, actuals)
    value = values.intrinsic(cx, name, actuals)
    if value.type.base in (*n.NUMBERS, n.Base.LOGICAL):
        specifiers.checked_type(cx, value.type.base, value.type.kind)
    if name == "transfer":
        for _, given in actuals:
            records.require_whole(cx, given.type)
    return value


def _typed_bits(cx: Context, name: str, actuals: Actuals) -> Actuals:
    """A BOZ constant takes the kind of the other operand. REAL and DBLE read its bits."""
    others = [value for _, value in actuals if value.type is not values.BOZ]
    if name in ("real", "dble"):
        kind = 8 if name == "dble" else constants.integer(others[0]) if others else None
        type = specifiers.checked_type(cx, n.Base.REAL, kind)
        bits = values.cast(next(v for _, v in actuals if v.type is values.BOZ), n.Type(n.Base.INTEGER, type.kind))
        return [
            (k, intrinsics.make("transfer", bits, n.Literal(0.0, type)) if v.type is values.BOZ else v)
            for k, v in actuals
        ]
    if name in ("cmplx", "dcmplx"):
        raise cx.unsupported("a BOZ constant in CMPLX")
    type = others[0].type if others and others[0].type.base is n.Base.INTEGER else n.INTEGER
    if name == "int":
        type = specifiers.checked_type(cx, n.Base.INTEGER, constants.integer(others[0]) if others else None)
    return [(keyword, values.cast(value, type) if value.type is values.BOZ else value) for keyword, value in actuals]


def _named(cx: Context, name: str, actuals: Actuals, function: bool) -> Resolved | n.Expr | n.Stmt:
    candidates, entity = targets.specifics(cx, name, function), cx.scope.find(name)
    if made := standins.replacement(cx, name, entity, actuals, function):
        return _bind(cx, targets.of_routine(cx, made), actuals, function)
    if candidates and (found := _choose(cx, candidates, actuals, function)):
        return found
    if isinstance(entity, TypeDef) and function:
        return records.construct(cx, records.resolve(entity), actuals)
    if supplied := libraries.supplied_name(cx, name, entity):
        return libraries.resolve(cx, supplied, entity, actuals, function)
    if intrinsic := _intrinsic_name(name, entity, function):
        if entity is None:
            _require_unhidden(cx, name, "intrinsic", bool(_OFTEN_HIDDEN.fullmatch(name)))
        if not intrinsics.is_intrinsic(intrinsic):
            hint = standins.options_hint(intrinsic, standins.can_drop(cx, name))
            raise cx.refuse(f"the intrinsic '{intrinsic}' cannot be translated", hint)
        if function:
            return _intrinsic_function(cx, intrinsic, actuals)
        return intrinsics.resolve_call(intrinsic, actuals, cx.library.options.default_real, cx.pos)
    if candidates:
        raise _no_specific(cx, name, actuals)
    if entity is None and cx.library.external(name):
        _require_unhidden(cx, name, "external procedure", function)
    return _bind(cx, targets.of_name(cx, name, entity, function), actuals, function)


def _value(cx: Context, found: Resolved | n.Expr | n.Stmt) -> n.Expr:
    if not isinstance(found, Resolved):
        assert isinstance(found, n.Expr)
        return found
    assert found.result
    args = list(found.args)
    for i, dummy in enumerate(found.interface.args if found.interface else ()):
        if (value := args[i]) is None:
            continue
        if id(value) in cx.library.parents and (dummy.intent != "in" or dummy.target):
            if dummy.target or not cx.copy_parent:
                raise cx.unsupported("a parent component as an argument that a function may change or point to")
            args[i] = cx.copy_parent(value)
        if arguments.is_lone_scalar(dummy, value):
            if arguments.may_change(dummy, value) or not arguments.may_have_one_element(dummy):
                hint = "Pass an array."
                raise cx.refuse(f"a scalar is passed for the array argument '{dummy.name}'", hint)
            args[i] = scalars.as_array(cx, dummy, value)
    return n.FunctionCall(found.callee, tuple(args), found.result, found.rank)


def _actuals(cx: Context, name: str, given: Sequence[Argument], function: bool) -> Actuals:
    """A callee without source is the first thing to report: one option then takes care of its arguments too."""
    try:
        return arguments.lower(cx, given)
    except Refusal:
        entity = cx.scope.find(name)
        generic = any(isinstance(found, Generic | TypeDef) for found in cx.scope.lookup(name))
        generic |= bool(libraries.supplied_name(cx, name, entity))
        if not generic and not _intrinsic_name(name, entity, function) and not standins.replaced(cx.library, name):
            targets.of_name(cx, name, entity, function)
        raise


def function(cx: Context, name: str, given: Sequence[Argument]) -> n.Expr:
    if standins.dropped(cx, name):
        hint = f"Give it a value with --replace {name}=package.module:function."
        raise cx.refuse(f"the function '{name}' is ignored, but its value is needed here", hint)
    return _value(cx, _named(cx, name, _actuals(cx, name, given, True), True))


def subroutine(cx: Context, name: str, given: Sequence[Argument], more: Actuals) -> Resolved | n.Stmt:
    found = _named(cx, name, _actuals(cx, name, given, False) + more, False)
    assert not isinstance(found, n.Expr)
    return found


def is_method(cx: Context, on: n.Expr, name: str) -> bool:
    fields = on.type.derived.fields if on.type.derived else ()
    return bool(records.specifics(cx, on.type, name)) or any(f.name == name and f.type is n.PROCEDURE for f in fields)


def method(cx: Context, on: n.Expr, name: str, actuals: Actuals, function: bool) -> Resolved:
    """`on%name(...)`: a type-bound procedure, or a component that points to a procedure."""
    candidates = targets.bound_specifics(cx, on, name)
    if any(name in ancestor.generics for ancestor in records.lineage(cx, on.type)):
        if found := _choose(cx, candidates, actuals, function):
            return found
        raise _no_specific(cx, name, actuals)
    if candidates:
        return _bind(cx, candidates[0](), actuals, function)
    pointer = records.component(cx, on, name)
    if not isinstance(pointer, n.Component) or pointer.type is not n.PROCEDURE:
        raise cx.refuse(f"the component '{name}' is not a procedure")
    entity = cx.library.components[pointer.field]
    interface = records.component_interface(entity, pointer.field)
    target = targets.of_variable(pointer, pointer.field, interface)
    return _bind(
        cx, replace(target, passed=targets.passed_object(cx, interface, entity.attributes, on)), actuals, function
    )


def method_function(cx: Context, on: n.Expr, name: str, given: Sequence[Argument]) -> n.Expr:
    return _value(cx, method(cx, on, name, arguments.lower(cx, given), True))


def defined(cx: Context, generic: str, operands: list[n.Expr]) -> Resolved | None:
    """A defined operation or assignment, from an interface or bound to an operand's type."""
    function = generic != "assignment(=)"
    for index, operand in enumerate(operands):
        candidates = targets.bound_specifics(cx, operand, generic)
        others: Actuals = [(None, other) for i, other in enumerate(operands) if i != index]
        placed = [c for c in candidates if (passed := c().passed) and passed[0] == index]
        if found := _choose(cx, placed, others, function):
            return found
    return _choose(cx, targets.specifics(cx, generic, function), [(None, operand) for operand in operands], function)


def operation(cx: Context, op: str, operands: list[n.Expr]) -> n.Expr:
    if found := defined(cx, f"operator({op})", operands):
        return _value(cx, found)
    if handles := libraries.compared(op, operands):
        return handles
    if isinstance(entity := cx.scope.find(f"operator({op})"), Missing):
        raise entity.refusal
    given = " and ".join(values.describe(operand.type, operand.rank) for operand in operands)
    raise cx.refuse(f"the operator {op} is not defined for {given}")
