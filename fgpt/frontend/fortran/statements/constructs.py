"""The header statements of constructs."""

from collections.abc import Callable
from dataclasses import replace

from fgpt.frontend.fortran import expressions
from fgpt.frontend.fortran.names.scopes import Context, Scope
from fgpt.frontend.fortran.statements.flow import Flow
from fgpt.frontend.fortran.statements.unread import Unread
from fgpt.frontend.fortran.syntax import Syntax, listed, name, rule
from fgpt.frontend.fortran.types import operands, specifiers, values
from fgpt.ir import build, constants, intrinsics, walk
from fgpt.ir import nodes as n

Finish = Callable[[n.Body, str], n.Stmt]  # makes the loop, given its body and name


def loop(cx: Context, flow: Flow, control: Syntax) -> tuple[Scope, Finish]:
    condition, counted, _, concurrent = (*control.items, None)[:4] if control else (None,) * 4
    if concurrent:
        return _concurrent(cx, flow, concurrent)
    if counted and (variable := expressions.variable(cx, counted[0])).type.base is n.Base.REAL and not variable.rank:
        return cx.scope, _real_loop(cx, flow, variable, operands.limits(cx, counted[1], variable.type))
    if counted:
        index = expressions.counter(cx, counted[0])
        limits = operands.limits(cx, counted[1], index.type)
        return cx.scope, lambda body, name: n.Do(index, *limits, body, name)
    test = operands.condition(cx, condition) if condition else build.TRUE
    return cx.scope, lambda body, name: n.While(test, body, name)


def _real_loop(cx: Context, flow: Flow, variable: n.Expr, limits: tuple[n.Expr, ...]) -> Finish:
    """As gfortran runs it: the trips are counted first, and the step is added after each, even the last."""
    start, stop, step = held = [n.Var(flow.temporary(name, variable.type, cx)) for name in ("first", "last", "step")]
    trip, trips = (n.Var(flow.temporary(name, n.INTEGER, cx)) for name in ("trip", "trips"))
    upwards = n.Binary(">", step, n.Literal(0.0, variable.type))
    empty = intrinsics.make("merge", n.Binary("<", stop, start), n.Binary(">", stop, start), upwards)
    count = n.Binary("+", n.Convert(n.Binary("/", n.Paren(n.Binary("-", stop, start)), step), n.INTEGER), build.ONE)
    pairs = [
        *zip(held, limits, strict=True),
        (variable, start),
        (trips, intrinsics.make("merge", build.ZERO, count, empty)),
    ]
    setup = [n.Assign(target, value, pos=cx.pos) for target, value in pairs]
    advance = n.Assign(variable, n.Binary("+", variable, step), pos=cx.pos)

    def finish(body: n.Body, name: str) -> n.Stmt:
        later = n.If(n.Binary(">", trip, build.ZERO), (advance,), pos=cx.pos)
        work = n.If(n.Binary("<", trip, trips), body, pos=cx.pos)
        return n.Block((*setup, n.Do(trip, build.ZERO, trips, build.ONE, (later, work), name, pos=cx.pos)))

    return finish


def _concurrent(cx: Context, flow: Flow, header: Syntax) -> tuple[Scope, Finish]:
    within, controls, guard = indices(cx, flow, header)

    def finish(body: n.Body, name: str) -> n.Stmt:
        body = (n.If(guard, body, pos=cx.pos),) if guard else body
        for index in controls:  # the first index is innermost, as in memory; only CYCLE can refer to the name
            body = (n.Do(index.var, index.start, index.stop, index.step, body, name, True, pos=cx.pos),)
            name = ""
        return body[0]

    return within.scope, finish


def indices(cx: Context, flow: Flow, header: Syntax) -> tuple[Context, tuple[n.ForallIndex, ...], n.Expr | None]:
    """The indices and mask of FORALL or DO CONCURRENT, and the context in which they are seen."""
    found = []
    for triplet in listed(header.items[0]):
        variable, *limits = triplet.items
        type = specifiers.index_type(cx, name(variable))
        found.append(n.ForallIndex(n.Var(flow.temporary(name(variable), type, cx)), *operands.limits(cx, limits, type)))
    within = cx.nested(*(index.var.symbol for index in found))
    return within, tuple(found), operands.condition(within, header.items[1]) if header.items[1] else None


def mask(cx: Context, node: Syntax) -> n.Expr:
    value = operands.typed(cx, node, n.Base.LOGICAL, scalar=False)
    if not value.rank:
        raise cx.refuse("the mask of WHERE must be an array", "Use IF.")
    return value


def where(cx: Context, mask: n.Expr, body: n.Body, otherwise: n.Body) -> n.Where:
    for one in (*body, *otherwise):
        here = Context(cx.scope, one.pos)
        if isinstance(one, n.Assign | n.Where):
            masked = one.target if isinstance(one, n.Assign) else one.mask
            if mask.rank and masked.rank != mask.rank and masked is not build.TRUE:
                raise here.refuse(f"an array of rank {mask.rank} is needed under this mask")
            values.conform(here, [mask, masked])
        elif not isinstance(one, n.Comment | n.Label | Unread):
            raise here.unsupported("a statement other than intrinsic assignment in WHERE")
    return n.Where(mask, body, otherwise)


def selector(cx: Context, node: Syntax) -> n.Expr:
    value = expressions.lower(cx, node)
    if value.rank or value.type.base not in (n.Base.INTEGER, n.Base.LOGICAL, n.Base.CHARACTER):
        raise cx.refuse("SELECT CASE needs an integer, logical or character scalar")
    return value


def case_values(cx: Context, node: Syntax, selected: n.Expr | None) -> tuple[n.Expr | n.Range, ...] | None:
    """None for CASE DEFAULT."""
    listing = node.items[0].items[0]
    if listing is None or selected is None:
        return None

    def value(item: Syntax) -> n.Expr:
        given = operands.typed(cx, item, selected.type.base)
        if constants.evaluate(given) is None:
            raise cx.refuse("a CASE value must be a constant")
        return values.convert(cx, given, selected.type)

    return tuple(
        n.Range(*(bound and value(bound) for bound in item.items)) if rule(item) == "Case_Value_Range" else value(item)
        for item in listed(listing)
    )


def _alias(cx: Context, own: str, selected: n.Expr, type: n.Type) -> n.Symbol:
    if id(selected) in cx.library.parents or id(selected) in cx.library.halves:
        raise cx.unsupported("a name for this part of a variable")
    return n.Symbol(own, type, (n.Dim(),) * selected.rank, owner=cx.scope.owner, pos=cx.pos)


def associations(cx: Context, node: Syntax) -> dict[n.Symbol, n.Expr]:
    pairs = [(name(item.items[0]), expressions.lower(cx, item.items[2])) for item in listed(node.items[1])]
    return {_alias(cx, own, selected, selected.type): selected for own, selected in pairs}


def type_selector(cx: Context, node: Syntax) -> tuple[str, n.Expr]:
    selected = expressions.lower(cx, node.items[1])
    if not selected.type.polymorphic or not node.items[0] and not walk.root(selected):
        raise cx.refuse("SELECT TYPE needs a polymorphic variable")
    return name(node.items[0] or node.items[1]), selected


def guard(cx: Context, node: Syntax, own: str, selected: n.Expr) -> n.Symbol:
    word, spec, _ = node.items
    type = specifiers.type_of(cx, spec) if spec else selected.type
    return _alias(cx, own, selected, replace(type, polymorphic=word.upper().startswith("CLASS")))
