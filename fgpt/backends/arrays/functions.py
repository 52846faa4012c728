"""Intrinsic functions."""

from __future__ import annotations

from dataclasses import replace
from functools import partial, reduce

from fgpt.backends.arrays import code as c
from fgpt.backends.arrays import expressions, texts
from fgpt.backends.arrays import values as v
from fgpt.backends.arrays.frame import Frame
from fgpt.backends.arrays.values import Value
from fgpt.ir import build, constants, intrinsics
from fgpt.ir import nodes as n
from fgpt.ir.analysis.binding import SHAPING_PARAMETERS
from fgpt.ir.errors import refuse
from fgpt.ir.walk import last_name

_TRUNCATING = ("nint", "floor", "ceiling", "aint", "anint", "mod", "modulo")


def intrinsic(frame: Frame, call: n.Intrinsic) -> Value:
    category = intrinsics.TABLE[call.name].category
    if call.name == "merge":
        return _merge(frame, call)
    if category == "elemental":
        return _elemental(frame, call)
    with frame.whole():
        if category == "inquiry":
            return _inquiry(frame, call)
        if category in ("reduction", "location"):
            return _reduction(frame, call)
        return _transformation(frame, call)


def _apply(call: n.Intrinsic, traced: bool, *args: c.Code | None, **keywords: c.Code | None) -> c.Code:
    given = list(args)
    while given and given[-1] is None:
        given.pop()
    function = intrinsics.python_name(call)
    function = f"ft.{call.name}" if traced and call.name in ("log", "log10") else function  # XLA's are slow or inexact
    function = f"j{function}" if traced and function.startswith("np.") else function
    if intrinsics.TABLE[call.name].dtype and call.type != n.INTEGER:
        keywords["dtype"] = v.dtype(call.type)
    return c.call(function, *(arg or c.NONE for arg in given), **keywords)


def _elemental(frame: Frame, call: n.Intrinsic) -> Value:
    args = [arg and expressions.value(frame, arg) for arg in call.args]
    given = [arg for arg in args if arg]
    strings = [arg for arg in given if arg.type.base is n.Base.CHARACTER]
    if call.type.base is not n.Base.CHARACTER and any(text.traced for text in strings):
        raise v.Varies("this string", traced=True)
    if (strings or call.type.base is n.Base.CHARACTER) and any(x.traced for x in given if x not in strings):
        raise v.Varies("this string", traced=True)
    if call.name not in ("max", "min", "sign") or not (call.type == n.REAL8 or len(given) == 2):
        given = list(map(v.strong, given))
    codes = iter(v.together(*given))
    code = _apply(call, any(arg.traced for arg in given), *(arg and next(codes) for arg in args))
    return v.result(code, call.type, *given)


def _merge(frame: Frame, call: n.Intrinsic) -> Value:
    first, second, test = call.args
    assert first and second and test
    condition = expressions.value(frame, test)
    plain = condition.fixed and not condition.axes
    with frame.using(unsure=frame.unsure or not call.rank):
        yes, no = expressions.value(frame, first), expressions.value(frame, second)
    if plain and yes.axes == no.axes:
        chosen = v.result(
            c.choice(condition.code, v.strong(yes).code, v.strong(no).code), call.type, condition, yes, no
        )
        return replace(chosen, view=yes.view or no.view)
    if call.type.base is n.Base.CHARACTER and condition.traced:
        return texts.chosen(frame, condition, yes, no)
    return v.select(condition, yes, no)


# ---------------------------------------------------------------- inquiries


def _inquiry(frame: Frame, call: n.Intrinsic) -> Value:
    subject = call.args[0]
    assert subject
    dim = intrinsics.argument(call, "dim")
    if call.name == "size" and isinstance(subject, n.Var) and dim == build.integer(-1):
        return _extent(frame.stored(subject.symbol), subject.rank - 1)
    if folded := expressions.fold(frame, call):
        return folded
    if call.name in ("present", "allocated") and isinstance(subject, n.Var):
        return Value(c.binary("is not", frame.peek(subject.symbol), c.NONE), call.type)
    if call.name == "len":
        return Value(_apply(call, False, expressions.value(frame, subject).code), call.type)
    if call.name not in ("size", "shape", "lbound", "ubound"):
        raise refuse(frame.stmt.pos, f"this use of {call.name.upper()} cannot be translated", "Keep a flag instead.")
    axis = constants.integer(dim)
    if axis is None:
        each = "size" if call.name == "shape" else call.name
        items: list[n.Expr] = [
            n.Intrinsic(each, (subject, build.integer(i + 1)), call.type, 0) for i in range(subject.rank)
        ]
        whole: n.Expr = n.ArrayConstructor(tuple(items), call.type)
        if dim:
            whole = n.Index(whole, (dim,))
        elif call.name == "size":
            whole = reduce(partial(n.Binary, "*"), items)
        return expressions.value(frame, whole)
    if call.name == "lbound":
        return v.literal(1, call.type)  # the bounds pass has resolved all others
    return _converted(_size(frame, subject, axis - 1), call.type)


def _size(frame: Frame, array: n.Expr, dimension: int) -> Value:
    if isinstance(array, n.Var):
        facts = frame.facts.get(array.symbol)
        if not (facts and facts.padded and dimension == array.rank - 1):
            return _extent(expressions.variable(frame, array.symbol), dimension)
    size = build.extent(array, dimension)
    if isinstance(size, n.Intrinsic) and size.args[0] is array:
        return _extent(expressions.value(frame, array), dimension)
    return expressions.value(frame, build.at_least_zero(size))


def _extent(array: Value, dimension: int) -> Value:
    position = c.text(array.axes.index(v.own(dimension)))
    return Value(c.subscript(c.attribute(array.code, "shape"), [position]), n.INTEGER)


def _converted(value: Value, type: n.Type) -> Value:
    return value if value.type == type else v.result(v.cast(value.code, type), type, value)


# ---------------------------------------------------------------- whole arrays


def _axis_argument(axes: v.Axes, reduced: v.Axes) -> c.Code | None:
    positions = [c.text(axes.index(axis)) for axis in reduced]
    return None if axes == reduced else positions[0] if len(positions) == 1 else c.group(positions)


def reduced(
    function: str, operand: Value, over: v.Axes, mask: Value | None = None, start: Value | None = None
) -> Value:
    operands = [operand, *filter(None, [mask, start])]
    axes = v.union(*(each.axes for each in operands))
    kept = tuple(axis for axis in axes if axis not in over)
    keywords = {"mask": mask and v.aligned(mask, axes), "start": start and v.aligned(start, kept)}
    code = c.call(function, v.aligned(operand, axes), axis=_axis_argument(axes, over), **keywords)
    return Value(code, operand.type, kept, any(each.traced for each in operands))


def _without(value: Value, dimension: int, rank: int) -> Value:
    """Renumber the own axes that are left after a reduction along one."""
    return v.relabelled(value, {v.own(j): v.own(j - 1) for j in range(dimension + 1, rank)})


def _reduction(frame: Frame, call: n.Intrinsic) -> Value:
    source = call.args[0]
    assert source
    test = intrinsics.argument(call, "mask") if intrinsics.TABLE[call.name].params[0] != "mask" else None
    mask = test and expressions.value(frame, test)
    if test and mask and (symbol := last_name(test)) and symbol.optional and mask.lanes:
        raise v.Varies("this optional mask", lanes=mask.lanes)
    operands = [expressions.value(frame, source)]
    if sought := intrinsics.argument(call, "value"):
        operands.append(v.strong(expressions.value(frame, sought)))
    everything = [*operands, *filter(None, [mask])]
    axes, traced = v.union(*(each.axes for each in everything)), any(each.traced for each in everything)
    operands[0] = frame.widened(operands[0], v.lanes_of(axes))
    dim, located = intrinsics.argument(call, "dim"), intrinsics.TABLE[call.name].category == "location"
    dimension = 0 if dim and source.rank == 1 else (constants.integer(dim) or 0) - 1
    if v.lanes_of(axes) and dimension < 0 and (dim or located):
        if dim or source.rank > 1:
            raise v.Ragged(f"this {call.name.upper()}", lanes=v.lanes_of(axes))
        along = intrinsics.TABLE[call.name].params.index("dim")
        scalar = replace(call, args=(*call.args[:along], build.ONE, *call.args[along + 1 :]), rank=0)
        return expressions.value(frame, n.ArrayConstructor((scalar,), call.type))
    over = (v.own(dimension),) if dimension >= 0 else v.own_axes(source.rank)
    axis = _axis_argument(axes, over)
    if dim and (dimension < 0 or (located and axis is None)):
        axis = expressions.fixed(frame, build.subtract(build.integer(source.rank), dim), "DIM")
    back = intrinsics.argument(call, "back")
    keywords = {"mask": mask and v.aligned(mask, axes), "back": back and expressions.fixed(frame, back, "BACK")}
    code = _apply(call, traced, *(v.aligned(each, axes) for each in operands), axis=axis, **keywords)
    constant = all(each.constant for each in everything)
    return Value(code, call.type, v.union(v.lanes_of(axes), v.own_axes(call.rank)), traced, constant=constant)


def _transformation(frame: Frame, call: n.Intrinsic) -> Value:
    if call.name == "null":
        return Value(c.NONE, call.type)
    args = [arg and v.strong(expressions.value(frame, arg)) for arg in call.args]
    if call.name == "transfer" and (mold := call.args[1]) and mold.type.base is not n.Base.CHARACTER:
        blank = c.call("np.zeros", c.text(1), v.dtype(mold.type)) if mold.rank else v.strong(v.zero(mold.type)).code
        args[1] = Value(blank, mold.type, constant=True)  # the mold need not have a value
    given = [arg for arg in args if arg]
    named = dict(zip(intrinsics.TABLE[call.name].params, args, strict=False))
    shaping = [arg for name, arg in named.items() if arg and name in SHAPING_PARAMETERS]
    if call.name == "pack" and not named.get("vector"):
        shaping += given[1:2]
    if call.name == "transfer":
        given = [given[0], *shaping]
    if any(not arg.fixed for arg in shaping):
        raise v.Ragged(f"the shape of this {call.name.upper()}", *shaping)
    if lanes := v.union(*(arg.lanes for arg in args if arg)):
        return _in_lanes(call, given, lanes)
    code = _apply(call, False, *(arg and arg.code for arg in args))
    view = given[0].view if call.name in ("reshape", "spread") else None
    constant, traced = all(arg.constant for arg in given), any(arg.traced for arg in given)
    if traced and call.name == "transfer" and n.Base.CHARACTER in (call.type.base, given[0].type.base):
        raise v.Varies("this string", traced=True)
    return Value(code, call.type, v.own_axes(call.rank), traced, constant=constant, view=view)


def _in_lanes(call: n.Intrinsic, args: list[Value], lanes: v.Axes) -> Value:
    if call.name == "transpose":
        return v.relabelled(args[0], {v.own(0): v.own(1), v.own(1): v.own(0)})
    if call.name not in ("dot_product", "matmul") or call.type.base not in (n.Base.REAL, n.Base.INTEGER):
        raise v.Ragged(f"this {call.name.upper()}", lanes=lanes)
    ranks = [len(arg.axes) - len(arg.lanes) for arg in args]
    inner = ranks[0] - 1
    left, right = args[0], v.relabelled(args[1], {v.own(j): v.own(j + inner) for j in range(ranks[1])})
    products = v.result(c.binary("*", *v.together(left, right)), call.type, left, right)
    return _without(reduced("ft.sum", products, (v.own(inner),)), inner, sum(ranks) - 1)
