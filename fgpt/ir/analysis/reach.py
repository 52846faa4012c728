"""How much of an array a call can reach. Old codes declare room for the largest grid that they foresee, or none.

A loop whose bounds the data chooses runs over all of its arrays, so this cuts the work as well as the storage.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from itertools import product
from typing import NamedTuple

from fgpt.ir import build, constants, intrinsics
from fgpt.ir import nodes as n
from fgpt.ir.affine import Linear, linear
from fgpt.ir.analysis.effects import Effects, dummy_extents, formals, has_shape, in_caller, pairs
from fgpt.ir.walk import bodies, children, find, header, holds, root, variables

Bound = tuple[Linear, ...] | None  # a value is at most the greatest of these. None if nothing is known.
Axis = tuple[n.Symbol, int]
Uses = Iterator[tuple[Axis, Linear | None]]  # the last subscript that each takes, or None if it may take all
Loops = Mapping[n.Symbol, n.Do]

_ROOMY = 16  # the least extent that is worth cutting
_CHANGES, _FORMS = 4, 8  # of one bound, before it is given up
_TYPICAL = 32  # what a size is taken to be, to choose between two bounds that both hold


class Cut(NamedTuple):
    """Axes that are declared with one upper bound, and what is enough for all of them."""

    declared: n.Expr
    enough: n.Expr
    axes: list[Axis]


class Reach:
    def __init__(self, effects: Effects) -> None:
        self.effects = effects
        self._of_dummies: dict[str, dict[Axis, Bound]] = {}

    def cuts(self, procedure: n.Procedure, is_fixed: Callable[[n.Expr], bool]) -> list[Cut]:
        """`is_fixed` tells the integers that have one known value throughout the call."""
        axes = [(x, axis) for x in procedure.locals for axis in range(x.rank) if _is_roomy(x, axis)]
        groups: dict[n.Expr, dict[Axis, Bound]] = defaultdict(dict)
        for (symbol, axis), bound in self._used(procedure, axes, is_fixed).items():
            low, high = build.bounds(n.Var(symbol), axis)
            if bound and not any(linear(high).at_most(form) for form in bound):
                groups[high][symbol, axis] = _greatest([*bound, linear(low)])
        found = []
        for declared, group in groups.items():
            # Arrays that end alike stay so, since formulas then need no padding.
            forms = _greatest([form for bound in group.values() for form in bound or ()])
            if any(form.terms for form in forms):
                most = intrinsics.make("max", *(form.expr() for form in sorted(forms, key=lambda x: not x.terms)))
                found.append(Cut(declared, intrinsics.make("min", declared, most), list(group)))
        return found

    def _used(self, procedure: n.Procedure, axes: list[Axis], is_fixed: Callable[[n.Expr], bool]) -> dict[Axis, Bound]:
        if not axes:
            return {}
        statements = list(_with_loops(procedure.body, {}))
        integers = _Integers(statements, self.effects, is_fixed)
        used: dict[Axis, Bound] = dict.fromkeys(axes, ())
        dims = (dim for symbol in (*formals(procedure), *procedure.locals) for dim in symbol.dims)
        places: list[tuple[n.Node, Loops]] = [(end, {}) for dim in dims for end in (dim.lower, dim.upper) if end]
        for node, loops in places + [(header(stmt), loops) for stmt, loops in statements]:
            checks = isinstance(node, n.Check) and node.message.startswith("a subscript of")
            for axis, last in self._subscripts(node, used, checks):
                if used.get(axis) is not None:
                    used[axis] = _either(used[axis], None if last is None else integers.most(last, loops))
        return used

    def _subscripts(self, node: n.Node, wanted: Mapping[Axis, Bound], checks: bool) -> Uses:
        inner = children(node)
        if isinstance(node, n.Call | n.FunctionCall) and (callee := self.effects.callee(node)):
            starts = (root(actual) for formal, actual in pairs(node, callee) if formal.rank and not actual.rank)
            yield from (((array, axis), None) for array in starts if array for axis in range(array.rank))
        match node:
            case n.Assign() if _only_fills(node):
                inner = [node.value]
            case n.Intrinsic("size", (n.Var(), *_)) if checks:  # a subscript that passed still does
                inner = []
            case n.View(n.Var(symbol) as array, offset, (n.Expr() as extent,)) if symbol.rank == 1:
                yield (symbol, 0), linear(build.lower(array, 0)) + linear(offset) + linear(extent) - 1
                inner = [offset, extent]
            case n.Index(n.Var(symbol), parts):
                yield from (((symbol, axis), _last(part)) for axis, part in enumerate(parts))
                inner = list(parts)
            case n.Call() | n.FunctionCall() if (callee := self.effects.callee(node)) and not callee.replacement:
                inner = []
                for formal, actual in pairs(node, callee):
                    if isinstance(actual, n.Var) and actual.rank == formal.rank > 0:
                        axes = [axis for axis in range(actual.rank) if wanted.get((actual.symbol, axis)) is not None]
                        yield from (x for axis in axes for x in self._passed(node, callee, formal, actual, axis))
                    else:
                        inner.append(actual)
            case n.Var(symbol):
                yield from (((symbol, axis), None) for axis in range(symbol.rank))
        for child in inner:
            yield from self._subscripts(child, wanted, checks)

    def of_dummy(self, callee: n.Procedure, formal: n.Symbol, axis: int) -> Bound:
        """The last subscript that it takes along an axis with no declared end, in terms of values on entry."""
        if callee.key not in self._of_dummies:
            self._of_dummies[callee.key] = {}  # for a recursive call
            effect = self.effects.of(callee.body)
            given = (*callee.args, *(x for x in effect.reads if x.is_state))
            scalars = {n.Var(x) for x in given if not x.rank and x not in effect.writes}
            arrays = (x for x in callee.args if not x.allocatable and not x.part_of)
            axes = [(x, k) for x in arrays for k, dim in enumerate(x.dims) if dim.lower and not dim.upper]
            self._of_dummies[callee.key] = self._used(callee, axes, scalars.__contains__)
        return self._of_dummies[callee.key].get((formal, axis))

    def _passed(
        self, call: n.Call | n.FunctionCall, callee: n.Procedure, formal: n.Symbol, actual: n.Var, axis: int
    ) -> Uses:
        end = formal.dims[axis].upper
        bound = (linear(end),) if end else self.of_dummy(callee, formal, axis)
        alike = has_shape(actual, [*dummy_extents(formal, call, callee)[:-1], None])
        if bound is None or not alike or not actual.symbol.dims[axis].lower:
            yield (actual.symbol, axis), None
            return
        for form in bound:
            moved = in_caller(form - linear(build.lower(n.Var(formal), axis)), call, callee)
            yield (actual.symbol, axis), moved and moved + linear(build.lower(actual, axis))


def _is_roomy(symbol: n.Symbol, axis: int) -> bool:
    dim = symbol.dims[axis]
    if symbol.storage is not n.Storage.LOCAL or symbol.part_of or not dim.upper or dim.upper.type != n.INTEGER:
        return False
    extent = constants.integer(build.extent(n.Var(symbol), axis)) or 0
    return symbol.type.base in (*n.NUMBERS, n.Base.LOGICAL) and extent >= _ROOMY and bool(linear(dim.upper).value)


def _with_loops(body: n.Body, loops: Loops) -> Iterator[tuple[n.Stmt, Loops]]:
    for stmt in body:
        yield stmt, loops
        if isinstance(stmt, n.Where):  # its arrays must keep the shape of its mask
            yield from ((n.Assign(x.target, x.target), loops) for x in find(stmt, n.Assign) if x.target.rank)
        for part in bodies(stmt):
            yield from _with_loops(part, {**loops, stmt.var.symbol: stmt} if isinstance(stmt, n.Do) else loops)


def _only_fills(stmt: n.Assign) -> bool:
    """Whether it gives one plain value to all of an array, however long that is."""
    whole = all(part == n.Range() for part in stmt.target.subscripts) if isinstance(stmt.target, n.Index) else True
    plain = not stmt.value.rank and not holds(stmt.value, n.Intrinsic, n.FunctionCall)
    return whole and plain and not holds(stmt.target, n.Component, n.Substring)


def _last(subscript: n.Expr | n.Range) -> Linear | None:
    if isinstance(subscript, n.Expr):
        return None if subscript.rank else linear(subscript)
    step = linear(subscript.step or build.ONE).value
    end = subscript.stop if (step or 0) > 0 else subscript.start if step else None
    return linear(end) if end else None


def _greatest(forms: list[Linear]) -> tuple[Linear, ...]:
    best: dict[Linear, int] = {}
    for form in forms:
        terms = form - form.constant
        best[terms] = max(best.get(terms, form.constant), form.constant)
    return tuple(terms + constant for terms, constant in best.items())


def _either(first: Bound, second: Bound) -> Bound:
    forms = None if first is None or second is None else _greatest([*first, *second])
    return None if forms is None or len(forms) > _FORMS or any(form.constant > 2**20 for form in forms) else forms


class _Integers:
    """Bounds on each local integer, or on all elements of one, that hold wherever in the procedure it is read."""

    def __init__(self, statements: list[tuple[n.Stmt, Loops]], effects: Effects, is_fixed: Callable[[n.Expr], bool]):
        self.is_fixed, assignments, others = is_fixed, [], set[n.Symbol]()
        for stmt, loops in statements:
            written = {access.symbol for access in effects.accesses(stmt) if access.write}
            if isinstance(stmt, n.Assign) and (symbol := root(stmt.target)) and symbol.type.base is n.Base.INTEGER:
                assignments.append((symbol, stmt.value, loops))
                written.discard(symbol)
            others |= written | ({stmt.var.symbol} if isinstance(stmt, n.Do) else set())
        own = [x for x in assignments if x[0].storage is n.Storage.LOCAL and not x[0].part_of and x[0] not in others]
        # Of the variable times a sign. One that is not set yet may count as zero.
        self.bounds: dict[tuple[n.Symbol, int], Bound] = {(x[0], sign): (Linear(),) for x in own for sign in (1, -1)}
        changes, changed = Counter[tuple[int, int]](), True
        while changed:
            changed = False
            for (symbol, value, loops), sign in product(own, (1, -1)):
                old = self.bounds[symbol, sign]
                if old and (new := _either(old, self.most(linear(value) * sign, loops))) != old:
                    changes[id(value), sign] += 1
                    self.bounds[symbol, sign], changed = None if changes[id(value), sign] > _CHANGES else new, True

    def most(self, form: Linear, loops: Loops) -> Bound:
        total: Bound = (Linear(form.constant),)
        for term, factor in form.terms.items():
            if not total or not (bound := self._of_term(term, 1 if factor > 0 else -1, loops)):
                return None
            total = _either((), tuple(so_far.plus(each, abs(factor)) for so_far in total for each in bound))
        return total

    def _of_term(self, term: n.Expr, sign: int, loops: Loops) -> Bound:
        match term:
            case n.Var(symbol) if loop := loops.get(symbol):
                step, around = linear(loop.step).value, {key: x for key, x in loops.items() if x is not loop}
                return self.most(linear(loop.stop if step * sign > 0 else loop.start) * sign, around) if step else None
            case _ if self.is_fixed(term):
                return (Linear(0, {term: sign}),)
            case n.Var(symbol) | n.Index(n.Var(symbol), _, ()):
                return self.bounds.get((symbol, sign))
            case n.Intrinsic("max" | "min" | "merge" as name, args):
                values = [x for x in args[: 2 if name == "merge" else None] if x]
                each = [self.most(linear(x) * sign, loops) for x in values]
                if name == "merge" or (name == "max") == (sign > 0):
                    return None if None in each else _either((), tuple(x for bound in each for x in bound or ()))
                known = [(self._looseness(x, bound), bound) for x, bound in zip(values, each, strict=True) if bound]
                return min(known, key=lambda pair: pair[0])[1] if known else None
        return None

    def _looseness(self, value: n.Expr, bound: tuple[Linear, ...]) -> tuple[bool, int]:
        """A size comes first, since the bound of a variable may still grow."""
        is_size = any(form.terms for form in bound) and not any((x, 1) in self.bounds for x in variables(value))
        return not is_size, max(form.constant + _TYPICAL * sum(form.terms.values()) for form in bound)
