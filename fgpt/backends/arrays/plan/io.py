"""Which input and output can happen under a mask or in many lanes, and what it does to the variables that it sets."""

from collections.abc import Sequence

from fgpt.backends.arrays.axes import FIXED, TRACED, Facts
from fgpt.backends.arrays.plan import constructors, stores
from fgpt.backends.arrays.plan.place import Place
from fgpt.backends.arrays.plan.steps import Unprepared
from fgpt.backends.arrays.plan.texts import is_ragged
from fgpt.ir import intrinsics
from fgpt.ir import nodes as n
from fgpt.ir.analysis import outside
from fgpt.ir.analysis.effects import is_internal_file, is_print, is_result
from fgpt.ir.errors import refuse
from fgpt.ir.walk import find, full_name, root


def kind(at: Place, stmt: n.Io) -> str:
    """ "print" and "string" are one call of the run-time support. A "transfer" goes item by item."""
    if is_on_host(at, stmt):
        return "host"
    if not stmt.namelist and not _keeps_counter(at, stmt):
        if is_print(stmt):
            return "print"
        if stmt.action == "write" and is_internal_file(stmt):
            traced = (at.mask or FIXED).traced or any(at.known(x).traced for x in at.effects.of(stmt).reads)
            return "transfer" if stmt.get("iostat") and not traced else "string"
    return "transfer" if stmt.action in ("read", "write") else "flush" if stmt.action == "flush" else "file"


def _keeps_counter(at: Place, stmt: n.Io) -> bool:
    live = at.context.liveness(at.procedure)
    return any(loop.var.symbol in live.after(stmt) for loop in find(stmt.items, n.ImpliedDo))


def items(at: Place, stmt: n.Io) -> Sequence[n.Expr | n.ImpliedDo]:
    """With a section for each implied DO that is one, since a file's worth of single elements is slow."""
    return stmt.items if _keeps_counter(at, stmt) else [outside.as_section(item) for item in stmt.items]


def is_on_host(at: Place, stmt: n.Stmt) -> bool:
    """JAX: whether compiled code calls back for it each time that it runs."""
    return at.scope.on_device and outside.is_outside(stmt) and not why_at_once(at, stmt)


def why_at_once(at: Place, stmt: n.Stmt) -> str:
    """JAX: why a statement of traced code can only happen as it is traced, which keeps that code from being jitted."""
    if isinstance(stmt, Unprepared):
        return f"{stmt.message}, under a condition or in a loop that JAX traces"
    if not at.scope.on_device or not isinstance(stmt, n.Io | n.IntrinsicCall) or not outside.is_outside(stmt):
        return ""
    if needed := _needed(at, stmt):
        return f"JAX must know {full_name(needed)} when it traces, and this {outside.title(stmt)} sets it"
    if isinstance(stmt, n.Io) and (outside.goes_by_item(stmt) or _keeps_counter(at, stmt)):
        return f"this {outside.title(stmt)} " + ("takes a namelist" if stmt.namelist else "goes item by item")
    return ""


def _needed(at: Place, stmt: n.Stmt) -> n.Symbol | None:
    counters = {loop.var.symbol for loop in find(stmt, n.ImpliedDo)}
    return next((x for x in at.effects.of(stmt).writes if x in at.context.needed and x not in counters), None)


def can_repeat(at: Place, loop: n.Do | n.While) -> bool:
    """Whether JAX can compile it as a loop. A derivative runs the trips again, and a file would have moved on."""
    each = outside.reached(loop, at.effects)
    return not any(outside.is_input(stmt) or _needed(at, stmt) or not at.scope.on_device for stmt in each)


def _on_host(at: Place, stmt: n.Io) -> None:
    if at.scope.axes:
        at.block("whether this input or output happens", Facts(at.scope.axes))
    results = [each.value for each in stmt.specifiers if is_result(stmt, each.name)]
    given = [each.value for each in stmt.specifiers if not is_result(stmt, each.name)]
    for var in stmt.namelist.variables if stmt.namelist else ():
        for dim in var.symbol.dims:
            at.require_fixed(dim.lower, "this bound")
    _require_kinds(stmt)
    for item in constructors.items(at, [*given, *items(at, stmt), *results]):
        at.of(item)
    for target in (*(constructors.items(at, items(at, stmt)) if stmt.action == "read" else ()), *results):
        stores.store(at, target, TRACED, at.mask)


def statement(at: Place, stmt: n.Io) -> None:
    form, scope = kind(at, stmt), at.scope
    if form == "print":
        if scope.axes and not (scope.order.held or scope.order.single):
            at.block("this output", Facts(scope.axes))
        for item in constructors.items(at, [*(s.value for s in stmt.specifiers if s.name != "advance"), *stmt.items]):
            is_printable(at, item)
        at.require_fixed(stmt.get("advance"), "ADVANCE=")
    elif form == "string":
        _write_string(at, stmt)
    elif form == "host":
        _on_host(at, stmt)
    elif form != "flush":
        if scope.mask or scope.axes:
            at.block("whether this input or output happens", at.mask, Facts(scope.axes))
        for each in (each for each in stmt.specifiers if not is_result(stmt, each.name)):
            names = {"unit": "this unit", "fmt": "this format"} if form == "transfer" else {}
            if each.name != "unit" or not starts_blank(at, stmt):
                at.require_fixed(each.value, names.get(each.name, f"{each.name.upper()}="))
        if form == "transfer":
            _transfer(at, stmt)
        for each in (each for each in stmt.specifiers if is_result(stmt, each.name)):
            stores.store(at, each.value, FIXED, None)


def is_printable(at: Place, expr: n.Expr) -> bool:
    """Output that JAX cannot compute is shown as unknown: most of it reports trouble, and never happens."""
    _, obstacle = at.probe(lambda: at.of(expr))
    if obstacle and (obstacle.ragged or not obstacle.traced):
        at.obstacle = at.obstacle or obstacle
    return obstacle is None


def _write_string(at: Place, stmt: n.Io) -> None:
    unit = stmt.get("unit")
    assert unit
    stores.store(at, unit, of_written(at, stmt), at.mask)
    if status := stmt.get("iostat"):
        stores.store(at, status, FIXED, at.mask)


def starts_blank(at: Place, stmt: n.Io) -> bool:
    """Whether it replaces all of a string that the data has chosen, of which it needs only the known length."""
    unit = stmt.get("unit")
    if stmt.action != "write" or not unit or not is_internal_file(stmt):
        return False
    return not (unit.rank or is_ragged(at, unit) or at.of(unit).fixed)


def of_written(at: Place, stmt: n.Io) -> Facts:
    """The text of an internal WRITE."""
    unit = stmt.get("unit")
    assert unit
    found = FIXED if starts_blank(at, stmt) else at.of(unit)
    for item in constructors.items(at, [*filter(None, [stmt.get("fmt")]), *stmt.items]):
        found |= at.of(item)
    for each in (each for each in stmt.specifiers if each.name not in ("unit", "fmt", "iostat", "iomsg")):
        at.require_fixed(each.value, f"{each.name.upper()}=")
    return Facts(at.scope.axes, found.traced) | at.mask if found.lanes else Facts(traced=found.traced)


def _require_kinds(stmt: n.Io) -> None:
    odd = any(x.type.base is n.Base.LOGICAL and x.type.kind != 4 for x in find(stmt.items, n.Expr))
    if odd and not stmt.get("fmt"):
        raise refuse(stmt.pos, "unformatted I/O of a logical of this kind is not supported", "Use the default kind.")


def _transfer(at: Place, stmt: n.Io) -> None:
    _require_kinds(stmt)
    for var in stmt.namelist.variables if stmt.namelist else ():
        for dim in var.symbol.dims:
            at.require_fixed(dim.lower, "this bound")
        if stmt.action == "read" and not var.type.derived:
            stores.store(at, var, at.known(var.symbol), None)
    _transfer_items(at, stmt, items(at, stmt))
    if stmt.action == "write" and is_internal_file(stmt) and (unit := stmt.get("unit")):
        if any(at.known(s).traced for s in at.effects.of(stmt).reads):
            at.block("what this statement writes", TRACED)
        stores.store(at, unit, FIXED, None)


def _transfer_items(at: Place, stmt: n.Io, items: Sequence[n.Expr | n.ImpliedDo]) -> None:
    for item in items:
        if isinstance(item, n.Expr):
            facts = at.of(item)
            if stmt.action == "read":
                stores.store(at, item, facts if item.rank else FIXED, None)
            continue
        for bound in (item.start, item.stop, item.step):
            at.require_fixed(bound, "the length of this implied DO")
        live = at.context.liveness(at.procedure).after(stmt)
        kept = {s: at.known(s) for s in at.writes(stmt) if s in at.facts or s in live}
        for symbol, facts in kept.items():
            at.conform(symbol, facts)  # the loop may make no trip
        at.learn(item.var.symbol, FIXED)
        _transfer_items(at, stmt, item.items)
        at.facts = {**at.facts, **{s: facts.join(at.known(s)) for s, facts in kept.items()}, item.var.symbol: FIXED}


def output_places(stmt: n.IntrinsicCall) -> dict[int, n.Expr]:
    spec = intrinsics.TABLE[stmt.name]
    return {place: arg for place, arg in enumerate(stmt.args) if arg and spec.params[place] in spec.writes}


def outputs(stmt: n.IntrinsicCall) -> list[n.Expr]:
    return list(output_places(stmt).values())


def of_outputs(at: Place, stmt: n.IntrinsicCall) -> Facts:
    """Compiled code reads a clock each time that it runs."""
    given = [at.of(arg) for arg in stmt.args if arg]
    if intrinsics.TABLE[stmt.name].reproducible:
        found = FIXED
        for facts in given:
            found |= facts
        return found
    if stmt.name == "_random_number":
        return Facts(traced=given[0].traced)
    if stmt.name == "_random_seed" and len(given) > 1:
        return Facts(traced=any(facts.traced for facts in given[stmt.args[1] is not None :]))
    static = any(root(arg) in at.context.needed for arg in outputs(stmt))
    return Facts(traced=at.scope.on_device and not static)


def intrinsic_call(at: Place, stmt: n.IntrinsicCall) -> None:
    masked = stmt.name.startswith("_") or is_on_host(at, stmt)  # the former draw from the model's own generator
    if not intrinsics.TABLE[stmt.name].reproducible and (at.scope.axes or (at.mask and not masked)):
        at.block(f"whether {stmt.name.lstrip('_').upper()} is called", at.mask, Facts(at.scope.axes))
    if why_at_once(at, stmt):
        for arg in (arg for arg in stmt.args if arg not in outputs(stmt)):
            at.require_fixed(arg, f"this argument of {outside.title(stmt)}")
    facts = of_outputs(at, stmt)
    for target in outputs(stmt):
        stores.store(at, target, facts, at.mask)
