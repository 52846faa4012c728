"""Expressions: names, designators and operators."""

from fgpt.frontend.fortran import syntax
from fgpt.frontend.fortran.calls import resolution, targets
from fgpt.frontend.fortran.declarations import records, symbols
from fgpt.frontend.fortran.names.scopes import Builtin, Context, Declared, Missing
from fgpt.frontend.fortran.syntax import Argument, Part, Syntax, rule
from fgpt.frontend.fortran.types import literals, values
from fgpt.ir import constants, intrinsics
from fgpt.ir import nodes as n

_UNARY = {"Level_1_Expr", "Level_2_Unary_Expr", "And_Operand"}
_BINARY = {
    *("Mult_Operand", "Add_Operand", "Level_2_Expr", "Level_3_Expr", "Level_4_Expr"),
    *("Or_Operand", "Equiv_Operand", "Level_5_Expr", "Expr"),
}


def lower(cx: Context, node: Syntax) -> n.Expr:
    kind = rule(node)
    if kind == "Name":
        return named(cx, node.string.lower())
    if kind in _BINARY:
        spine = []
        while rule(node) in _BINARY:
            spine.append(node)
            node = node.items[0]
        value = lower(cx, node)
        for step in reversed(spine):
            value = binary(cx, syntax.operator(str(step.items[1])), value, lower(cx, step.items[2]))
        return value
    if kind in _UNARY:
        return _unary(cx, syntax.operator(str(node.items[0])), lower(cx, node.items[1]))
    if kind == "Parenthesis":
        inner = lower(cx, node.items[1])
        narrow = values.narrowed(inner)
        return n.Paren(inner) if narrow is inner else n.Convert(n.Paren(narrow), inner.type)
    if kind == "Array_Constructor":
        return literals.constructor(cx, node)
    if kind.endswith("_Constant"):
        return literals.literal(cx, node)
    if parts := syntax.reference(node):
        return reference(cx, parts)
    if kind in ("Array_Section", "Substring"):
        return _substring(cx, lower(cx, node.items[0]), syntax.arguments(node.items[1]))
    raise cx.refuse("an expression is expected here")


def variable(cx: Context, node: Syntax) -> n.Expr:
    """Something that a statement is about to change."""
    return definable(cx, lower(cx, node))


def counter(cx: Context, node: Syntax) -> n.Var:
    index = variable(cx, node)
    if not isinstance(index, n.Var) or index.rank or index.type.base is not n.Base.INTEGER:
        raise cx.refuse("the variable of a loop must be an integer scalar", "Count with an integer.")
    return index


def definable(cx: Context, target: n.Expr) -> n.Expr:
    base, through_pointer = target, False
    while isinstance(base, n.Index | n.Component | n.Substring):
        through_pointer |= isinstance(base, n.Component) and base.field.pointer
        base = base.base
    if isinstance(base, n.FunctionCall):
        raise cx.refuse("a function reference stands where a variable is needed", "If it is an array, declare it.")
    if not isinstance(base, n.Var) or base.symbol.storage is n.Storage.PARAMETER:
        raise cx.refuse("a variable is needed here")
    if base.symbol.intent == "in" and not (through_pointer or base.symbol.pointer):
        raise cx.refuse(f"'{base.symbol.name}' is INTENT(IN), and cannot be changed", "Make it INTENT(INOUT).")
    return target


# ---------------------------------------------------------------- names


def named(cx: Context, name: str) -> n.Expr:
    """A name alone."""
    entity = cx.scope.find(name)
    if isinstance(entity, Missing):
        raise entity.refusal
    if isinstance(entity, Builtin) and entity.value:
        return _standard_constant(cx, entity.value)
    if entity is None and not cx.scope.lookup(name):
        entity = cx.scope.implicitly(name, cx.pos)
    if isinstance(entity, Declared) and not targets.is_external(entity):
        return n.Var(symbols.symbol(entity))
    return targets.procedure_value(cx, name, entity)


def _standard_constant(cx: Context, value: n.Expr) -> n.Expr:
    is_integer = value.type.base is n.Base.INTEGER
    return values.cast(value, n.Type(n.Base.INTEGER, cx.library.options.default_integer)) if is_integer else value


def reference(cx: Context, parts: list[Part]) -> n.Expr:
    first = parts[0]
    if first.lists and not takes_subscripts(cx, first):
        if len(parts) > 1 or len(first.lists) > 1:
            cx.scope.find(first.name) or cx.scope.implicitly(first.name, cx.pos)
            named(cx, first.name)
            raise cx.refuse(f"'{first.name}' is not an array", "Declare its dimensions.")
        return resolution.function(cx, first.name, first.lists[0])
    value = _subscripted(cx, named(cx, first.name), first)
    for part in parts[1:]:
        if value.type.base is n.Base.COMPLEX and part.name in ("re", "im"):
            whole, value = value, intrinsics.resolve("real" if part.name == "re" else "aimag", [(None, value)])
            cx.library.halves[id(value)] = value, whole
        elif value.type.base is not n.Base.DERIVED and part.name in ("kind", "len"):
            value = values.intrinsic(cx, part.name, [(None, value)])
        elif part is parts[-1] and part.lists and resolution.is_method(cx, value, part.name):
            return resolution.method_function(cx, value, part.name, part.lists[0])
        else:
            outer, value = value, _subscripted(cx, records.component(cx, value, part.name), part)
            if outer.rank and _own_rank(value):
                raise cx.refuse("only one part of a reference may be an array")
    return value


def _own_rank(value: n.Expr) -> int:
    if isinstance(value, n.Index):
        return value.rank - (value.base.base.rank if isinstance(value.base, n.Component) else 0)
    return value.field.rank if isinstance(value, n.Component) else 0


def takes_subscripts(cx: Context, part: Part) -> bool:
    entity = cx.scope.find(part.name)
    if isinstance(entity, Declared) and (entity.dims or entity.symbol and entity.symbol.rank):
        return True
    if isinstance(entity, Builtin):
        return entity.value is not None
    return any(rule(argument.node) in syntax.RANGES for argument in part.lists[0])


def _subscripted(cx: Context, value: n.Expr, part: Part) -> n.Expr:
    lists = list(part.lists)
    rank = value.field.rank if isinstance(value, n.Component) else value.rank
    if lists and rank:
        given = lists.pop(0)
        if len(given) != rank or any(argument.keyword for argument in given):
            raise cx.refuse(f"'{part.name}' has rank {rank}, and is given {len(given)} subscripts")
        value = n.Index(value, tuple(_subscript(cx, argument.node) for argument in given))
        if isinstance(value.base, n.Table):
            value = constants.fold(value) or value
    if lists and (len(lists) > 1 or value.type.base is not n.Base.CHARACTER):
        raise cx.refuse(f"'{part.name}' is not an array", "Declare its dimensions.")
    return _substring(cx, value, lists[0]) if lists else value


def _position(cx: Context, node: Syntax) -> n.Expr:
    value = lower(cx, node)
    if value.type.base is n.Base.REAL:  # an old extension
        value = n.Convert(value, n.INTEGER)
    if value.type.base is not n.Base.INTEGER or value.rank > 1:
        raise cx.refuse(f"a subscript cannot be {values.describe(value.type, value.rank)}")
    return value


def _subscript(cx: Context, node: Syntax) -> n.Expr | n.Range:
    if rule(node) not in syntax.RANGES:
        return _position(cx, node)
    parts = [_position(cx, item) if item else None for item in node.items]
    if any(part and part.rank for part in parts):
        raise cx.refuse("the bounds of a section must be scalars")
    return n.Range(*parts)


def _substring(cx: Context, value: n.Expr, given: tuple[Argument, ...]) -> n.Expr:
    span = _subscript(cx, given[0].node) if len(given) == 1 else None
    if not isinstance(span, n.Range) or span.step or value.type.base is not n.Base.CHARACTER:
        raise cx.refuse("a substring is written name(first:last)")
    return n.Substring(value, span.start, span.stop)


# ---------------------------------------------------------------- operators


def _unary(cx: Context, op: str, operand: n.Expr) -> n.Expr:
    if op in ("+", "-") and operand.type.base in n.NUMBERS:
        if op == "-":
            return n.Unary("-", operand)
        return n.Paren(operand) if isinstance(operand, n.Var | n.Index | n.Component) else operand
    if op == ".not." and operand.type.base is n.Base.LOGICAL:
        return values.cast(n.Unary("not", values.narrowed(operand)), operand.type)
    return resolution.operation(cx, op, [operand])


def binary(cx: Context, op: str, left: n.Expr, right: n.Expr) -> n.Expr:
    a, b = left.type.base, right.type.base
    ordered = op in n.COMPARISONS and (op in ("==", "/=") or n.Base.COMPLEX not in (a, b))
    if left.rank and right.rank and left.rank != right.rank:
        return resolution.operation(cx, op, [left, right])
    if a in n.NUMBERS and b in n.NUMBERS and (op in n.ARITHMETIC or ordered):
        type = values.common_type(left.type, right.type)
        integer_power = op == "**" and b is n.Base.INTEGER and a is not n.Base.INTEGER
        left, right = values.cast(left, type), right if integer_power else values.cast(right, type)
    elif a is b is n.Base.LOGICAL and op.strip(".") in n.CONNECTIVES:
        type, op = values.common_type(left.type, right.type), op.strip(".")
        values.conform(cx, [left, right])
        left, right = values.narrowed(left), values.narrowed(right)
        common = values.common_type(left.type, right.type)
        return values.cast(n.Binary(op, values.cast(left, common), values.cast(right, common)), type)
    elif not (a is b is n.Base.CHARACTER and (ordered or op == "//")):
        return resolution.operation(cx, op, [left, right])
    values.conform(cx, [left, right])
    value, kind = n.Binary(op, left, right), cx.library.options.default_integer
    return n.Convert(value, n.Type(n.Base.LOGICAL, kind)) if ordered and kind != 4 else value
