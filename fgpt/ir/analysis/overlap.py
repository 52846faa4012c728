"""Whether designators share storage, and so whether an array statement can run one element at a time."""

from typing import Any

from fgpt.ir import build, intrinsics
from fgpt.ir import nodes as n
from fgpt.ir.affine import difference, linear
from fgpt.ir.analysis.effects import SHAPE_INQUIRIES, Effects
from fgpt.ir.walk import (
    as_section,
    bodies,
    children,
    fields,
    find,
    is_whole,
    last_name,
    root,
    statements,
    subscripts_in,
    symbols,
)


def may_overlap(a: n.Expr, b: n.Expr | None) -> bool:
    """Unless they are of different variables or components."""
    if b is None or not root(a) or root(a) is not root(b):
        return False
    return all(x is y for x, y in zip(fields(a), fields(b), strict=False))


def are_apart(a: n.Expr, b: n.Expr) -> bool:
    """Also where they are in different rows or columns of one array."""
    first, second = as_section(a), as_section(b)
    both = zip(first.subscripts, second.subscripts, strict=True) if first.base == second.base else ()
    scalars = ((x, y) for x, y in both if isinstance(x, n.Expr) and isinstance(y, n.Expr) and not (x.rank or y.rank))
    return not may_overlap(a, b) or any(difference(x, y) for x, y in scalars)


def overlap_test(a: n.Expr, b: n.Expr) -> n.Expr:
    """It holds if two designators have an element in common. With unequal strides, if they only lie in one range."""
    a, b = (each.base if isinstance(each, n.View) else each for each in (a, b))
    if are_apart(a, b):
        return build.FALSE
    tests = []
    for axis in zip(_triplets(a), _triplets(b), strict=False):
        ends = [_ends(*triplet) for triplet in axis]
        tests += [build.binary("<=", low, high) for low, _ in ends for _, high in ends if low != high]
        steps = {step for start, stop, step in axis if start != stop}
        if len(steps) == 1 and build.ONE not in steps:
            gap = build.subtract(axis[0][0], axis[1][0])
            tests.append(build.binary("==", intrinsics.make("mod", gap, build.convert(steps.pop(), gap.type)), 0))
    return build.connect("and", dict.fromkeys(tests))


def _triplets(designator: n.Expr) -> list[tuple[n.Expr, n.Expr, n.Expr]]:
    """For each axis of each of its names."""
    if isinstance(designator, n.Substring | n.View):
        return _triplets(designator.base)
    name = designator.base if isinstance(designator, n.Index) else designator
    symbol = last_name(name)
    parts = designator.subscripts if isinstance(designator, n.Index) else [n.Range()] * (symbol.rank if symbol else 0)
    ranges = (p if isinstance(p, n.Range) else n.Range() if p.rank else n.Range(p, p) for p in parts)
    outer = _triplets(name.base) if isinstance(name, n.Component) else []
    return [*outer, *(build.triplet(name, axis, part) for axis, part in enumerate(ranges))]


def _ends(start: n.Expr, stop: n.Expr, step: n.Expr) -> tuple[n.Expr, n.Expr]:
    if (stride := linear(step).value) is None:
        return intrinsics.make("min", start, stop), intrinsics.make("max", start, stop)
    return (start, stop) if stride > 0 else (stop, start)


def are_aligned(a: n.Expr, b: n.Expr) -> bool:
    """Whether two sections have either all their elements in common, in the same order, or none."""
    first, second = as_section(a), as_section(b)
    if first.base != second.base or (not is_whole(first.base) and a != b):
        return False
    for axis, (x, y) in enumerate(zip(first.subscripts, second.subscripts, strict=True)):
        if isinstance(x, n.Range) and isinstance(y, n.Range):
            ends = (build.triplet(first.base, axis, part) for part in (x, y))
            if x != y and any(difference(p, q) != 0 for p, q in zip(*ends, strict=True)):
                return False
        elif isinstance(x, n.Range) or isinstance(y, n.Range) or x.rank or y.rank:
            return False
    return True


def interferes(target: n.Expr, tree: Any, effects: Effects, elementwise: bool = True) -> bool:
    """Whether storing one element of the target may change what the tree gives for another."""
    return is_read_unseen(target, tree, effects) or _reads_others(target, tree, effects, elementwise)


def is_read_unseen(target: n.Expr, tree: Any, effects: Effects) -> bool:
    """By a function that the tree calls, or under another name. A copy of the variable would not help there."""
    symbol, shared = root(target), effects.equivalenced
    calls = list(find(tree, n.FunctionCall))
    hidden = {access.symbol for access in effects.reads(calls) if access.expr is None}
    if any(effects.callee(call) is None for call in calls) or symbol in hidden:
        return True
    return symbol in shared and any(a.symbol in shared and a.symbol is not symbol for a in effects.reads(tree))


def _reads_others(target: n.Expr, tree: Any, effects: Effects, elementwise: bool) -> bool:
    inside = children(tree)
    if root(tree):
        if not (are_apart(target, tree) or (elementwise and are_aligned(target, tree))):
            return True
        inside, elementwise = subscripts_in(tree), False
    elif isinstance(tree, n.Intrinsic) and tree.name in SHAPE_INQUIRIES and is_whole(tree.args[0]):
        inside = [*subscripts_in(tree.args[0]), *inside[1:]]
    elif isinstance(tree, n.Intrinsic | n.FunctionCall | n.ArrayConstructor):
        elementwise &= is_elementwise(tree, effects)
    return any(_reads_others(target, part, effects, elementwise) for part in inside)


def is_elementwise(expr: n.Expr, effects: Effects) -> bool:
    """Whether each element of its value comes from the same element of its operands."""
    if isinstance(expr, n.FunctionCall):
        callee = effects.callee(expr)
        return bool(callee and callee.elemental)
    if isinstance(expr, n.Intrinsic):
        return intrinsics.TABLE[expr.name].category == "elemental"
    return isinstance(expr, n.Unary | n.Binary | n.Paren | n.Convert)


def reads_only_itself(target: n.Expr, tree: n.Node) -> bool:
    """Whether every mention of the target's variable is the target itself."""
    mentions = sum(var.symbol is root(target) for var in find(tree, n.Var))
    subscripted = any(index.base == target for index in find(tree, n.Index))
    return not subscripted and mentions == sum(node == target for node in find(tree, type(target)))


def order_matters(callee: n.Procedure, a: n.Symbol, b: n.Symbol, effects: Effects) -> bool:
    """Whether it may use one of the two after it has changed the other, or asks if they overlap."""
    written: set[n.Symbol] = set()
    for stmt in statements(callee.body):
        whole = effects.of(stmt)
        scalar = isinstance(stmt, n.Assign) and not stmt.target.rank and not any(find(stmt, n.FunctionCall))
        if isinstance(stmt, n.Do | n.While | n.Where) or not (bodies(stmt) or scalar):
            written.update(whole.writes.keys() & {a, b})
        touched = {access.symbol for access in effects.accesses(stmt)}
        if (a in written and b in touched) or (b in written and a in touched):
            return True
        written.update(whole.writes.keys() & {a, b} if scalar else ())
    return any({a, b} <= symbols(test).keys() for test in find(callee.body, n.Intrinsic) if test.name == "_overlap")
