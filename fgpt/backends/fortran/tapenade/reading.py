"""READ in the code that is differentiated.

Tapenade does not see that a namelist sets its variables. It takes any other READ to set all its items, though a null
value, a slash or an error leaves the rest as they were. So assignments around the statement tell it what happens.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from fgpt.backends.fortran.tapenade.heads import is_continuous
from fgpt.ir import build, constants, intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects, is_internal_file, is_result, pairs
from fgpt.ir.errors import Position, refuse
from fgpt.ir.passes.loops.scalarise import zero
from fgpt.ir.walk import is_whole

# A real that still has this value was not read. To compare with its old value would not do: a file may repeat that.
_UNREAD = {4: float(np.float32(-7.3908514e37)), 8: -7.390851332151607e307}
Leaf = Callable[[n.Expr, n.Expr], list[n.Stmt]]


def show_writes(procedure: n.Procedure) -> n.Procedure:
    scope = build.Scope(procedure)
    # A status that only chooses a branch need not be saved: Tapenade records the choice.
    computing = [walk.header(s) for s in walk.statements(procedure.body) if not isinstance(s, n.If | n.Io | n.Stop)]
    tested = {symbol for symbol in procedure.locals if not symbol.is_state} - walk.symbols(computing).keys()

    def change(stmt: n.Stmt) -> list[n.Stmt]:
        before: list[n.Stmt] = []
        after: list[n.Stmt] = []
        for variable in _written(stmt, tested) if isinstance(stmt, n.Io) else ():
            first, last = _around(variable, scope, stmt.pos)
            before += first
            after += last
        return [*before, stmt, *after]

    return scope.finish(walk.map_statements(procedure.body, change))


def takes_input(procedures: Iterable[n.Procedure]) -> bool:
    """Whether they read, or draw random numbers. Tapenade takes such statements for dead code in an adjoint."""
    found = walk.statements(stmt for procedure in procedures for stmt in procedure.body)
    return any(
        (isinstance(stmt, n.Io) and stmt.action in ("read", "inquire"))
        or (isinstance(stmt, n.IntrinsicCall) and bool(intrinsics.TABLE[stmt.name].writes))
        for stmt in found
    )


def _items(items: Iterable[n.Expr | n.ImpliedDo]) -> Iterator[n.Expr]:
    for item in items:
        yield from _items(item.items) if isinstance(item, n.ImpliedDo) else [item]


def _written(stmt: n.Io, tested: set[n.Symbol]) -> list[n.Expr]:
    """Variables that do not overlap, and that mean the same before and after the statement."""
    found = [s.value for s in stmt.specifiers if is_result(stmt, s.name) and walk.root(s.value) not in tested]
    if stmt.action == "read":
        found += stmt.namelist.variables if stmt.namelist else _items(stmt.items)
    moving = {walk.root(item) for item in found} | {loop.var.symbol for loop in walk.find(stmt.items, n.ImpliedDo)}
    strings = [item for item in found if item.type.base is n.Base.CHARACTER]
    if stmt.namelist:  # Tapenade saves the strings of any other statement itself
        strings = [item for item in strings if constants.integer(item.type.length) is None]
    found = [_steady(item, moving) for item in found if item not in strings]
    for item in list(found):
        others = (other for other in found if other != item and _outermost(other) == _outermost(item))
        found = [_outermost(item) if x == item else x for x in found] if any(others) else found
    return [x for x in dict.fromkeys(found) if not any(y != x and y in _bases(x) for y in found)]


def _bases(designator: n.Expr) -> list[n.Expr]:
    """From the designator down to the whole variable."""
    return [designator, *(_bases(designator.base) if isinstance(designator, n.Index | n.Component) else ())]


def _outermost(designator: n.Expr) -> n.Expr:
    """Without its first subscripts and all that follows them."""
    return next((part.base for part in reversed(_bases(designator)) if isinstance(part, n.Index)), designator)


def _steady(designator: n.Expr, moving: set[n.Symbol | None]) -> n.Expr:
    for part in reversed(_bases(designator)):
        subscripts = part.subscripts if isinstance(part, n.Index) else ()
        if moving & walk.symbols(subscripts).keys() or any(walk.find(subscripts, n.FunctionCall)):
            return _bases(part)[1]
    return designator


def _around(variable: n.Expr, scope: build.Scope, pos: Position) -> tuple[list[n.Stmt], list[n.Stmt]]:
    """Tapenade saves a variable where it is assigned, and drops the derivative of one that is given a constant."""
    symbol = walk.last_name(variable)
    assert symbol
    old = scope.array(f"{symbol.name}_old", variable.type, variable.rank)

    def mark(new: n.Expr, old: n.Expr) -> list[n.Stmt]:
        return [n.Assign(new, _unread(new.type) if is_continuous(new.type) else old, pos=pos)]

    def restore(new: n.Expr, old: n.Expr) -> list[n.Stmt]:
        if not is_continuous(new.type):
            return []
        real = replace(new.type, base=n.Base.REAL)
        return [n.If(n.Binary("==", build.convert(new, real), _unread(real)), (n.Assign(new, old, pos=pos),), pos=pos)]

    before: list[n.Stmt] = [n.Assign(old, n.Paren(variable) if variable.rank else variable, pos=pos)]
    if variable.rank and not variable.type.derived:  # only this tells Tapenade that all the old values are gone
        before.append(n.Assign(variable, (_unread if is_continuous(variable.type) else zero)(variable.type), pos=pos))
    if not variable.rank or variable.type.derived or not is_continuous(variable.type):
        before += _leaves(variable, old, mark, scope, pos)
    after = _leaves(variable, old, restore, scope, pos)
    if not (symbol.allocatable and is_whole(variable)):
        return before, after
    # A namelist may list an array that is not allocated.
    there, sizes = intrinsics.make("allocated", variable), [scope.variable("size", n.INTEGER) for _ in symbol.dims]
    found = tuple(n.Assign(size, build.extent(variable, axis), pos=pos) for axis, size in enumerate(sizes))
    made: list[n.Stmt] = [n.If(there, found, tuple(n.Assign(size, build.ZERO, pos=pos) for size in sizes), pos=pos)]
    if sizes:
        made.append(n.Allocate(old, build.dims_of(sizes), pos=pos))
        before[0] = n.Assign(walk.as_section(old), variable, pos=pos)
    return [*made, n.If(there, tuple(before), pos=pos)], [n.If(there, tuple(after), pos=pos)]


def _unread(type: n.Type) -> n.Literal:
    return n.Literal(complex(_UNREAD[type.kind]) if type.base is n.Base.COMPLEX else _UNREAD[type.kind], type)


def _leaves(new: n.Expr, old: n.Expr, leaf: Leaf, scope: build.Scope, pos: Position) -> list[n.Stmt]:
    """`leaf` for each pair of scalars of an intrinsic type."""
    if new.rank:
        at, ones = tuple(scope.variable("i", n.INTEGER) for _ in range(new.rank)), (build.ONE,) * new.rank
        body = _leaves(build.select(new, at, ones), build.select(old, at, ones), leaf, scope, pos)
        loops = [(i, build.ONE, build.extent(new, axis), build.ONE) for axis, i in enumerate(at)]
        return list(build.nest(loops, body, pos)) if body else []
    if not new.type.derived:
        return leaf(new, old)
    fields = (field for field in new.type.derived.fields if not (field.allocatable or field.pointer))
    return [s for f in fields for s in _leaves(n.Component(new, f), n.Component(old, f), leaf, scope, pos)]


# ---------------------------------------------------------------- reals that go through a file


def check(effects: Effects, entries: Iterable[str]) -> None:
    """Refuses to read back reals that the same call has computed and written: their derivatives would be lost."""
    program = effects.program
    reads = (stmt for p in program.procedures.values() for stmt in walk.find(p.body, n.Io) if stmt.action == "read")
    for key in entries if any(map(_reals, reads)) else ():
        _Files(effects).follow(program.procedures[key].body, {})


def _reals(stmt: n.Io) -> list[n.Expr]:
    items = stmt.namelist.variables if stmt.namelist else _items(stmt.items)
    return [item for item in items if is_continuous(item.type)]


class _Files:
    """Follows the statements in order. A unit or a file is known by its value, or by the expression that gives it."""

    def __init__(self, effects: Effects) -> None:
        self.effects = effects
        self.opened: dict[Hashable, Hashable] = {}
        self.written: dict[Hashable, Position] = {}
        self.seen: set[Hashable] = set()
        self.transferring: set[str] = set()  # the procedures that lead to an OPEN, or a READ or WRITE of reals
        for key in effects.order * 2:  # twice, for recursion
            own = any(s.action == "open" or _reals(s) for s in walk.find(effects.program.procedures[key].body, n.Io))
            self.transferring |= {key} if own or self.transferring.intersection(effects.calls[key]) else set()

    def follow(self, body: n.Body, actuals: Mapping[n.Symbol, n.Expr]) -> None:
        state = id(body), *(frozenset(table.items()) for table in (actuals, self.opened, self.written))
        if state in self.seen:
            return
        self.seen.add(state)
        for stmt in body:
            for call, callee in self.effects.called(walk.header(stmt)):
                if callee.key in self.transferring:
                    names = [(f, x) for f, x in pairs(call, callee) if not is_continuous(f.type) and not f.rank]
                    recursive = callee.key in self.effects.recursive
                    self.follow(callee.body, {} if recursive else {f: walk.substitute(x, actuals) for f, x in names})
            if isinstance(stmt, n.Io) and stmt.get("unit" if not stmt.get("newunit") else "newunit"):
                self._statement(stmt, actuals)
            for inner in walk.bodies(stmt) * (2 if isinstance(stmt, n.Do | n.While) else 1):
                self.follow(inner, actuals)

    def _statement(self, stmt: n.Io, actuals: Mapping[n.Symbol, n.Expr]) -> None:
        def known(name: str) -> Hashable:
            given = stmt.get(name) and walk.substitute(stmt.get(name), actuals)
            while isinstance(given, n.Intrinsic) and given.name in ("trim", "adjustl"):
                given = given.args[0]
            return given and (constants.fold(given) or given)

        unit: Hashable = walk.root(walk.substitute(stmt.get("unit"), actuals)) if is_internal_file(stmt) else None
        unit = unit or known("newunit") or known("unit")
        if stmt.action == "open":
            self.opened[unit] = known("file") or stmt.pos
        file = self.opened.get(unit, unit)
        reals = _reals(stmt)
        if stmt.action == "write" and any(is_continuous(access.symbol.type) for access in self.effects.reads(reals)):
            self.written[file] = stmt.pos
        elif stmt.action == "read" and reals and file in self.written:
            through = "text" if is_internal_file(stmt) else "a file"
            message = f"a real that passes through {through} loses its derivative"
            raise refuse(stmt.pos, message, f"It is written at line {self.written[file].line}. Assign it instead.")
