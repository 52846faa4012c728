"""Matching actual arguments to dummy arguments."""

from collections.abc import Sequence

from fgpt.frontend.fortran.declarations import signatures
from fgpt.frontend.fortran.names.scopes import Context
from fgpt.frontend.fortran.syntax import Argument
from fgpt.frontend.fortran.types import values
from fgpt.frontend.fortran.types.values import Actuals, Bound, Mismatch
from fgpt.ir import build, constants, walk
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import by_storage


def lower(cx: Context, given: Sequence[Argument]) -> Actuals:
    return [(argument.keyword, cx.lower(argument.node)) for argument in given]


def place(procedure: n.Procedure, actuals: Actuals, passed: tuple[int, n.Expr] | None = None) -> Bound:
    """The actual argument for each dummy. `passed` is the object of a type-bound call, and its place."""
    found: dict[int, n.Expr] = dict([passed]) if passed else {}
    free = (i for i in range(len(procedure.args)) if not passed or i != passed[0])
    names = {dummy.name: i for i, dummy in enumerate(procedure.args)}
    for keyword, value in actuals:
        index = names.get(keyword) if keyword else next(free, None)
        if index is None and keyword:
            raise Mismatch(f"it has no argument '{keyword}'")
        if index is None:
            raise Mismatch(f"it takes {len(procedure.args) - bool(passed)} arguments, and is given {len(actuals)}")
        if index in found:
            raise Mismatch(f"its argument '{keyword}' is given twice")
        found[index] = value
    for index, dummy in enumerate(procedure.args):
        if index not in found and not dummy.optional:
            raise Mismatch(f"its argument '{dummy.name}' is missing")
    return tuple(found.get(index) for index in range(len(procedure.args)))


def without_nulls(procedure: n.Procedure, args: Bound) -> Bound:
    """NULL() leaves out an OPTIONAL argument that is neither a pointer nor allocatable."""
    plain = (dummy.optional and not dummy.pointer and not dummy.allocatable for dummy in procedure.args)
    return tuple(None if absent and a and values.is_null(a) else a for absent, a in zip(plain, args, strict=True))


def is_lone_scalar(dummy: n.Symbol, value: n.Expr) -> bool:
    """Old code passes a scalar for an array of one element. An element or a string starts a sequence instead."""
    sequence = value.rank or isinstance(value, n.Index) or value.type.base is n.Base.CHARACTER
    return by_storage(dummy) and not sequence


def may_change(dummy: n.Symbol, value: n.Expr) -> bool:
    root = walk.root(value)
    return root is not None and root.storage is not n.Storage.PARAMETER and "in" not in (dummy.intent, root.intent)


def check(cx: Context, procedure: n.Procedure, args: Bound, exact: bool = False, puns: bool = False) -> None:
    """Types, kinds and ranks must agree. With `exact`, as in choosing from a generic, no sequence association."""
    for dummy, value in zip(procedure.args, args, strict=True):
        if puns and value and is_pun(dummy, value):
            cx.library.punning.add(cx.scope.procedure)
            continue
        if value is None or values.is_null(value) and (dummy.pointer or dummy.allocatable or dummy.optional):
            continue
        ranks = dummy.rank == value.rank or procedure.elemental
        if not exact and by_storage(dummy):
            ranks = not is_lone_scalar(dummy, value) or not procedure.module
        if not values.accepts(dummy.type, value.type) or not ranks:
            wanted, given = values.describe(dummy.type, dummy.rank), values.describe(value.type, value.rank)
            raise Mismatch(f"its argument '{dummy.name}' is {wanted}, and is given {given}")
        if dummy.type is n.PROCEDURE:
            _check_procedure(cx, dummy, value, exact)
        elif not exact:
            _check_use(dummy, value)


def is_pun(dummy: n.Symbol, value: n.Expr) -> bool:
    """Whether an array is taken for one of another type that `program.puns` can convert it to."""
    bases = {dummy.type.base, value.type.base}
    kinds = (
        bases in ({n.Base.REAL, n.Base.COMPLEX}, {n.Base.REAL, n.Base.INTEGER}) and dummy.type.kind == value.type.kind
    )
    whole = walk.root(value)
    return kinds and by_storage(dummy) and not is_lone_scalar(dummy, value) and bool(whole and not whole.optional)


def may_have_one_element(dummy: n.Symbol) -> bool:
    return all(extent in (None, 1) for extent in values.declared_shape(dummy))


def regroups_characters(dummy: n.Symbol, value: n.Expr, function: bool) -> bool:
    """An array of strings that may have another length than the actual argument's cuts its characters up anew."""
    if dummy.type.base is not n.Base.CHARACTER or not by_storage(dummy):
        return False
    wanted, given = constants.integer(dummy.type.length), constants.length(value)
    if wanted is None:  # the later elements would be what follows a substring
        return isinstance(value, n.Substring) and not value.rank and not may_have_one_element(dummy)
    checked = given is None and not (function or dummy.optional)  # as the program runs
    return wanted != given and not (checked and all(extent == 1 for extent in values.declared_shape(dummy)))


def _check_use(dummy: n.Symbol, value: n.Expr) -> None:
    last = None if isinstance(value, n.Index | n.Substring) else walk.last_name(value)
    if dummy.allocatable and not (last and last.allocatable):
        raise Mismatch(f"its argument '{dummy.name}' must be ALLOCATABLE")
    root = walk.root(value)
    constant = root.storage is n.Storage.PARAMETER if root else not isinstance(value, n.Structure | n.FunctionCall)
    if dummy.intent in ("out", "inout") and constant:
        raise Mismatch(f"its argument '{dummy.name}' is INTENT({dummy.intent.upper()}), and must be a variable")


def _check_procedure(cx: Context, dummy: n.Symbol, value: n.Expr, exact: bool) -> None:
    given = signatures.of_value(cx.library, value)
    if given is None or not (dummy.interface or dummy.result_type):
        return
    wanted, result = dummy.result_type, given.result.type if given.result else None
    if wanted != result:
        raise Mismatch(f"its argument '{dummy.name}' has another result than '{given.name}'")
    if dummy.interface and not same_arguments(dummy.interface, given, exact):
        raise Mismatch(f"its argument '{dummy.name}' has other arguments than '{given.name}'")


def same_arguments(a: n.Procedure, b: n.Procedure, exact: bool = False) -> bool:
    def same(x: n.Symbol, y: n.Symbol) -> bool:
        sequences = not exact and by_storage(x) and by_storage(y)
        passing = (x.by_value, x.pointer, x.allocatable, by_storage(x))
        alike = passing == (y.by_value, y.pointer, y.allocatable, by_storage(y))
        return x.type == y.type and alike and (x.rank == y.rank or sequences)

    return len(a.args) == len(b.args) and all(map(same, a.args, b.args))


def without_interface(procedure: n.Procedure, actuals: Actuals) -> Bound:
    """The arguments as they arrive when the caller cannot see the procedure's interface."""
    if any(keyword for keyword, _ in actuals):
        raise Mismatch("keyword arguments need an explicit interface")
    if len(actuals) != len(procedure.args):
        raise Mismatch(f"it takes {len(procedure.args)} arguments, and is given {len(actuals)}")
    return tuple(arriving(dummy, value) for dummy, (_, value) in zip(procedure.args, actuals, strict=True))


def arriving(dummy: n.Symbol, value: n.Expr) -> n.Expr:
    if dummy.rank and not by_storage(dummy) or dummy.by_value or dummy.pointer or dummy.type.polymorphic:
        raise Mismatch(f"its argument '{dummy.name}' needs an explicit interface")
    if not dummy.rank and isinstance(value, n.Var) and value.rank:
        value = build.first_element(value)
    return value if dummy.rank or dummy.type.derived else first_component(value)


def first_component(value: n.Expr) -> n.Expr:
    """What lies at the address of a record, as where a handle wraps one integer. Any other value stays as it is."""
    fields = value.type.derived.fields if value.type.derived and not value.type.polymorphic else ()
    if not fields or value.rank or not walk.root(value) or fields[0].rank or fields[0].pointer or fields[0].allocatable:
        return value
    return value if fields[0].type.base is n.Base.CHARACTER else first_component(n.Component(value, fields[0]))


def rank(cx: Context, procedure: n.Procedure, args: Bound) -> int:
    """Of a call's result."""
    if procedure.elemental:
        return values.conform(cx, [value for value in args if value])
    return procedure.result.rank if procedure.result else 0
