"""For JAX: a local list whose length is counted from the data is allocated at the most that the count can be.

Its declared upper bound becomes a variable that holds the true length, and `Symbol.padded` is set.
"""

from dataclasses import replace

from fgpt.ir import build, intrinsics
from fgpt.ir import nodes as n
from fgpt.ir.affine import linear
from fgpt.ir.analysis.effects import Effects, pairs, reallocates
from fgpt.ir.walk import find, map_statements, root, statements, symbols

Sizes = tuple[n.Expr, n.Expr]  # a length, and the most that it can be


def pad_lists(procedure: n.Procedure, effects: Effects) -> n.Procedure:
    if not any(symbol.allocatable for symbol in procedure.locals):
        return procedure
    padder = _Padder(procedure, effects)
    return padder.run() if padder.candidates else procedure


class _Padder:
    def __init__(self, procedure: n.Procedure, effects: Effects) -> None:
        self.procedure, self.effects, self.scope = procedure, effects, build.Scope(procedure)
        self.inside = list(statements(procedure.body))
        plain = [s for s in procedure.locals if s.allocatable and s.rank and s.storage is n.Storage.LOCAL]
        plain = [
            s for s in plain if s.type.base is not n.Base.CHARACTER or s.type.length
        ]  # or it would lose its length
        self.candidates = [symbol for symbol in plain if not symbol.type.derived and not self._escapes(symbol)]
        self.padded: set[n.Symbol] = set()

    def _escapes(self, symbol: n.Symbol) -> bool:
        for stmt in self.inside:
            callee = self.effects.callee(stmt) if isinstance(stmt, n.Call) else None
            given = pairs(stmt, callee) if isinstance(stmt, n.Call) and callee else []
            if any(formal.allocatable and actual == n.Var(symbol) for formal, actual in given):
                return True
            if isinstance(stmt, n.Move) and symbol in symbols(stmt):
                return True
        return False

    def _allocations(self, symbol: n.Symbol) -> list[n.Allocate | n.Assign]:
        sizing = (s for s in self.inside if isinstance(s, n.Allocate) or (isinstance(s, n.Assign) and reallocates(s)))
        return [stmt for stmt in sizing if stmt.target == n.Var(symbol)]

    def run(self) -> n.Procedure:
        while more := [
            s for s in self.candidates if s not in self.padded and any(map(self._sizes, self._allocations(s)))
        ]:
            self.padded.update(more)
        lengths = {
            symbol: self.scope.variable(f"{symbol.name}_length", n.INTEGER)
            for symbol in self.candidates
            if symbol in self.padded
        }
        sizes = {id(stmt): self._sizes(stmt) for symbol in lengths for stmt in self._allocations(symbol)}

        def change(stmt: n.Stmt) -> n.Stmt | list[n.Stmt]:
            if not isinstance(stmt, n.Allocate | n.Assign) or id(stmt) not in sizes:
                return stmt
            symbol, out = root(stmt.target), list[n.Stmt]()
            assert symbol
            if isinstance(stmt, n.Allocate):
                extents = [dim.upper or build.ZERO for dim in stmt.dims]
            elif keeps_shape(stmt.value, stmt.target):
                return replace(stmt, target=n.Index(stmt.target, (n.Range(),) * symbol.rank))
            else:
                extents = [build.extent(stmt.value, axis) for axis in range(symbol.rank)]
            length, most = sizes[id(stmt)] or (extents[-1], extents[-1])
            if isinstance(stmt, n.Assign) and symbol in symbols(stmt.value):
                return self._through_copy(stmt, symbol, lengths[symbol], build.dims_of([*extents[:-1], most]), length)
            out.append(n.Assign(lengths[symbol], build.convert(length, n.INTEGER), pos=stmt.pos))
            out.append(n.Allocate(stmt.target, build.dims_of([*extents[:-1], most]), pos=stmt.pos))
            whole = n.Index(stmt.target, (n.Range(),) * symbol.rank)
            return [*out, replace(stmt, target=whole)] if isinstance(stmt, n.Assign) else out

        body = map_statements(self.procedure.body, change)
        for symbol, length in lengths.items():
            symbol.dims, symbol.padded = (*symbol.dims[:-1], n.Dim(build.ONE, length)), True
        return self.scope.finish(body)

    def _through_copy(
        self, stmt: n.Assign, symbol: n.Symbol, length: n.Var, dims: tuple[n.Dim, ...], new: n.Expr
    ) -> list[n.Stmt]:
        count, every = self.scope.variable("length", n.INTEGER), (n.Range(),) * symbol.rank
        shape = (*(n.Dim(build.ONE),) * (symbol.rank - 1), n.Dim(build.ONE, count))
        copy = self.scope.variable(symbol.name, symbol.type, shape, allocatable=True, padded=True)
        return [
            n.Assign(count, build.convert(new, n.INTEGER), pos=stmt.pos),
            n.Allocate(copy, dims, pos=stmt.pos),
            replace(stmt, target=n.Index(copy, every)),
            n.Assign(length, count, pos=stmt.pos),
            n.Move(stmt.target, copy, pos=stmt.pos),
        ]

    def _sizes(self, stmt: n.Allocate | n.Assign) -> Sizes | None:
        """Of the last dimension, if it is counted."""
        length = self._length(stmt.value) if isinstance(stmt, n.Assign) else stmt.dims[-1].upper or build.ZERO
        most = self._most(length, 3)
        return (length, most) if most is not None and most != length else None

    def _length(self, value: n.Expr) -> n.Expr:
        if operands := build.array_operands(value):
            return self._length(operands[0])
        if isinstance(value, n.Intrinsic) and value.name == "pack" and not any(value.args[2:]):
            mask = value.args[1]
            return intrinsics.make("count", mask) if mask and mask.rank else build.extent(value, 0)
        return build.extent(value, value.rank - 1)

    def _most(self, length: n.Expr, depth: int) -> n.Expr | None:
        """The length with each count in it at its largest."""
        form = linear(length, fold=False)
        total = form - form
        for term, factor in form.terms.items():
            most = self._most_of(term, depth) if factor > 0 else None
            total += linear(most or term, fold=False) * factor
        return length if total == form - form.constant else (total + form.constant).expr()

    def _most_of(self, term: n.Expr, depth: int) -> n.Expr | None:
        match term:
            case n.Intrinsic("count", (n.Expr() as mask, None)):
                return self._most(self._length(mask), depth) if mask.rank == 1 else intrinsics.make("size", mask)
            case n.Intrinsic("size", (n.Var(symbol) as array, dim)) if symbol in self.padded:
                last = symbol.rank == 1 or dim == build.integer(symbol.rank)
                return capacity(array) if last else None
            case n.Intrinsic("max", (n.Expr() as a, n.Expr() as b)):
                return intrinsics.make("max", self._most(a, depth), self._most(b, depth))
            case n.Var(symbol) if depth and symbol.storage is n.Storage.LOCAL:
                return self._most_counted(symbol, depth - 1)
        return None

    def _most_counted(self, symbol: n.Symbol, depth: int) -> n.Expr | None:
        """Of `n = count(...)`, or of `n = 0` and then `n = n + 1` in one nest of loops."""
        sets = [s for s in self.inside if any(a.write and a.symbol is symbol for a in self.effects.accesses(s))]
        if not all(isinstance(stmt, n.Assign) for stmt in sets):
            return None
        values = [stmt.value for stmt in sets if isinstance(stmt, n.Assign)]
        most: n.Expr | None = None
        if len(values) == 1 and (most := self._most(values[0], depth)) == values[0]:
            return None
        if len(values) == 2 and linear(values[0]).value == 0 and (linear(values[1]) - linear(n.Var(symbol))).value == 1:
            loops = [
                s
                for s in self.inside
                if isinstance(s, n.Do | n.While) and any(x is sets[1] for x in statements(s.body))
            ]
            loops = [loop for loop in loops if not any(x is sets[0] for x in statements(loop.body))]
            most = build.ONE
            for loop in loops:
                if not isinstance(loop, n.Do):
                    return None
                most = build.multiply(most, build.at_least_zero(build.trips(loop.start, loop.stop, loop.step)))
        # The bound is worked out where the list is allocated, so it must mean the same there.
        written = self.effects.of(self.procedure.body).writes
        sized = {s for call in find(most, n.Intrinsic) if call.name == "size" for s in symbols(call)}
        return most if most and not any(s in written and s not in sized for s in symbols(most)) else None


def capacity(array: n.Var) -> n.Expr:
    """The last extent of the array that holds a padded variable."""
    return n.Intrinsic("size", (array, build.integer(-1)), n.INTEGER, 0)


def keeps_shape(value: n.Expr, target: n.Expr) -> bool:
    return value == target or any(keeps_shape(operand, target) for operand in build.array_operands(value))
