"""Data pointers go, for targets that have no addresses or cannot restore them.

A pointer becomes an integer that says which of its targets it has, and a statement that uses it an IF over those.
Pointers that are only ever allocated, and that outlive a call, stay as they are.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

from fgpt.ir import build, constants, intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects, pairs
from fgpt.ir.declarations import all_symbols
from fgpt.ir.errors import Position, Refusal, refuse
from fgpt.ir.passes.calls.functions import hoist
from fgpt.ir.passes.calls.presence import optional_actuals, with_actual
from fgpt.ir.passes.control.associate import Alias, lower_bounds, map_subscripts, resolve
from fgpt.ir.passes.storage.pointer_operands import copy_operands, count_statements, require_few_versions
from fgpt.ir.walk import is_whole

_HINT = "Use the target itself, ASSOCIATE, or an allocatable."
_MOVABLE = (n.Storage.LOCAL, n.Storage.MODULE, n.Storage.SAVED)


def remove_pointers(program: n.Program) -> n.Program:
    """Changes declarations in place."""
    if not any(symbol.pointer for symbol in all_symbols(program)):
        return program
    program = copy_operands(program, _pointers(program))
    lines = count_statements(program)
    while waiting := _pointers(program):
        program = _Group(program, _first_group(program, waiting)).run()
        require_few_versions(program, lines)
    for stmt in _found(program, n.PointerAssign):
        if stmt.value:
            raise _refusal(stmt.pos, "this pointer is an argument, a result or a component")
    for symbol in all_symbols(program):
        if symbol.pointer and symbol.init:
            raise _refusal(symbol.pos, "this pointer has an initial target")
    return program


def _refusal(pos: Position, reason: str) -> Refusal:
    return refuse(pos, f"fgpt cannot follow this pointer: {reason}", _HINT)


def _found(program: n.Program, *kinds: Any) -> list[Any]:
    return [*walk.find([procedure.body for procedure in program.procedures.values()], *kinds)]


def _whole(expr: n.Node | None) -> Any:
    return expr.symbol if isinstance(expr, n.Var) else None


def _pointers(program: n.Program) -> list[n.Symbol]:
    """Those that can go, and have to."""
    effects, results = Effects(program), {procedure.result for procedure in program.procedures.values()}
    calls = _found(program, n.Call, n.FunctionCall)
    passed = {_whole(a) for c in calls if (callee := effects.callee(c)) for f, a in pairs(c, callee) if f.pointer}
    assigned = {_whole(e) for s in _found(program, n.PointerAssign) if s.value for e in (s.target, s.value)}
    used = walk.symbols([procedure.body for procedure in program.procedures.values()])
    free = [s for s in used if s.pointer and s.storage in _MOVABLE and not s.init and s not in passed | results]
    return [s for s in free if s.storage is n.Storage.LOCAL or s in assigned]


def _first_group(program: n.Program, waiting: list[n.Symbol]) -> list[n.Symbol]:
    """Pointers that are assigned to each other or compared, and that point into no pointer which is still to go."""
    assignments = [stmt for stmt in _found(program, n.PointerAssign) if _whole(stmt.target) in waiting]
    links = [(stmt.target, stmt.value) for stmt in assignments]
    links += [call.args for call in _found(program, n.Intrinsic) if call.name == "associated"]
    for first in waiting:
        group = [first]
        for member in group:
            linked = (_whole(e) for link in links if n.Var(member) in link for e in link)
            group += [other for other in dict.fromkeys(linked) if other in waiting and other not in group]
        own = (stmt for stmt in assignments if _whole(stmt.target) in group and not _whole(stmt.value))
        if (inside := next((stmt for stmt in own if walk.root(stmt.value) in waiting), None)) is None:
            return group
    raise _refusal(inside.pos if inside else waiting[0].pos, "it moves along what it points to")


class _Group:
    def __init__(self, program: n.Program, members: list[n.Symbol]) -> None:
        self.program, self.members, self.effects = program, members, Effects(program)
        self.added: dict[n.Symbol, list[n.Symbol]] = {member: [] for member in members}
        self.which = {member: self._variable(member, "target", n.INTEGER) for member in members}
        self.places: list[tuple[Alias, list[n.Symbol]]] = []  # a target, and the subscripts in it that are held
        self.targets: dict[n.Symbol, dict[int, list[n.Var]]] = {member: {} for member in members}

    def _variable(self, pointer: n.Symbol, role: str, type: n.Type, **more: Any) -> n.Var:
        init = build.integer(0, type) if pointer.is_state and not more else None
        symbol = n.Symbol(
            f"{pointer.name}_{role}", type, storage=pointer.storage, owner=pointer.owner, init=init, **more
        )
        self.added[pointer].append(symbol)
        return n.Var(symbol)

    def run(self) -> n.Program:
        program = build.each_procedure(self.program, self._assignments)
        copies = [s for s in _found(program, n.PointerAssign) if _whole(s.target) in self.members]
        while more := [(s, k) for s in copies for k in self._of(s.value) if k not in self._of(s.target)]:
            for stmt, number in more:
                self._admit(stmt.target.symbol, number, stmt.pos)
        program = build.each_procedure(program, self._uses)

        def swapped(symbols: tuple[n.Symbol, ...]) -> tuple[n.Symbol, ...]:
            return tuple(new for old in symbols for new in self.added.get(old, [old]))

        program = build.each_procedure(program, lambda p: replace(p, locals=swapped(p.locals)))
        return replace(program, modules={k: replace(m, symbols=swapped(m.symbols)) for k, m in program.modules.items()})

    def _of(self, pointer: n.Expr | None) -> dict[int, list[n.Var]]:
        return self.targets.get(_whole(pointer), {})

    def _admit(self, pointer: n.Symbol, number: int, pos: Position) -> None:
        alias, held = self.places[number - 1]
        for symbol in walk.symbols([alias.target, alias.lowers]).keys() - held:
            outer = not pointer.is_state and f"{pointer.owner}.".startswith(f"{symbol.owner}.")
            if not (symbol.is_state or symbol.storage is n.Storage.PARAMETER or outer):
                raise _refusal(pos, f"`{pointer.name}` outlives the call that knows `{symbol.name}`")
        if number not in self.targets[pointer]:
            self.targets[pointer][number] = [self._variable(pointer, "at", symbol.type) for symbol in held]

    def _alias(self, pointer: n.Symbol, number: int) -> Alias:
        alias, held = self.places[number - 1]
        own = dict(zip(held, self.targets[pointer][number], strict=True))
        return Alias(walk.substitute(alias.target, own), walk.substitute(alias.lowers, own))

    # ------------------------------------------------------------ giving a pointer a target

    def _assignments(self, procedure: n.Procedure) -> n.Procedure:
        def change(stmt: n.Stmt) -> list[n.Stmt]:
            if not isinstance(stmt, n.PointerAssign | n.Allocate) or _whole(stmt.target) not in self.members:
                return [stmt]
            pointer = _whole(stmt.target)
            if isinstance(stmt, n.Allocate):
                return self._allocate(pointer, stmt)
            if stmt.value is None:
                return [n.Assign(self.which[pointer], build.ZERO, pos=stmt.pos)]
            if stmt.bounds and (_whole(stmt.value) in self.members or stmt.bounds[0].upper):
                raise _refusal(stmt.pos, "it gives its target another shape")
            if not walk.root(stmt.value):
                raise _refusal(stmt.pos, "its target comes from a function")
            if _whole(stmt.value) in self.members:
                return [stmt]
            _require_steady(stmt, procedure)
            lowers = tuple(dim.lower or build.ONE for dim in stmt.bounds) or lower_bounds(stmt.value)
            return self._point(pointer, Alias(stmt.value, lowers), stmt)

        return replace(procedure, body=walk.map_statements(procedure.body, change))

    def _allocate(self, pointer: n.Symbol, stmt: n.Allocate) -> list[n.Stmt]:
        store = self._variable(pointer, "data", pointer.type, dims=pointer.dims, allocatable=True, pos=pointer.pos)
        message = n.Literal(f"fgpt: the translation holds one allocation of {pointer.name} at a time", n.STRING)
        again = n.Stop(message, True, pos=stmt.pos) if len(self.members) > 1 else n.Deallocate(store, pos=stmt.pos)
        guard = n.If(intrinsics.make("allocated", store), (again,), pos=stmt.pos)
        return [guard, replace(stmt, target=store), *self._point(pointer, Alias(store, lower_bounds(store)), stmt)]

    def _point(self, pointer: n.Symbol, alias: Alias, stmt: n.Stmt) -> list[n.Stmt]:
        values: dict[n.Symbol, n.Expr] = {}

        def hold(part: n.Expr) -> n.Expr:
            steady = not pointer.is_state and all(s.intent == "in" for s in walk.symbols(part))
            if constants.evaluate(part) is not None or (steady and not any(walk.find(part, n.FunctionCall))):
                return part
            values[symbol := n.Symbol(f"held{len(values)}", part.type)] = part
            return n.Var(symbol)

        own = alias.lowers == lower_bounds(alias.target)
        target = map_subscripts(alias.target, hold)
        place = Alias(target, lower_bounds(target) if own else tuple(map(hold, alias.lowers))), list(values)
        self.places += [place] * (place not in self.places)
        number = self.places.index(place) + 1
        self._admit(pointer, number, stmt.pos)
        sets = [*zip(self.targets[pointer][number], values.values(), strict=True)]
        return [n.Assign(*pair, pos=stmt.pos) for pair in (*sets, (self.which[pointer], build.integer(number)))]

    # ------------------------------------------------------------ using it

    def _uses(self, procedure: n.Procedure) -> n.Procedure:
        scope = build.Scope(procedure)

        def mentioned(tree: Any) -> list[n.Symbol]:
            return [symbol for symbol in walk.symbols(tree) if symbol in self.members]

        def sequence(body: n.Body) -> list[n.Stmt]:
            return [new for old in body for new in statement(old)]

        def statement(stmt: n.Stmt) -> list[n.Stmt]:
            if not mentioned(stmt):
                return [stmt]
            if isinstance(stmt, n.PointerAssign) and _whole(stmt.target) in self.members:
                return self._copy(stmt)
            stmt = walk.map_expressions(stmt, lambda e: walk.rewrite(e, lambda node: self._associated(node, stmt.pos)))
            if not isinstance(stmt, n.If | n.Do | n.While | n.Block):
                return self._branches(stmt, mentioned(stmt))
            optional = mentioned(optional_actuals(walk.header(stmt), self.effects))
            if optional or any(len(self.targets[pointer]) != 1 for pointer in mentioned(walk.header(stmt))):
                parts = [part for part in walk.children(stmt) if isinstance(part, n.Expr) and mentioned(part)]
                return sequence(hoist(stmt, lambda node: node in parts, scope))
            aliases = {n.Var(p): self._alias(p, *self.targets[p]) for p in mentioned(walk.header(stmt))}
            return [walk.map_bodies(walk.map_expressions(stmt, lambda e: resolve(e, aliases)), sequence)]  # type: ignore[arg-type]

        nulls = [
            n.Assign(self.which[p], build.ZERO, pos=p.pos)
            for p in self.members
            if p in procedure.locals and not p.is_state
        ]
        return scope.finish([*nulls, *sequence(procedure.body)])

    def _copy(self, stmt: n.PointerAssign) -> list[n.Stmt]:
        mine, other = self._of(stmt.target), self._of(stmt.value)
        held = [pair for number in other for pair in zip(mine[number], other[number], strict=True)]
        which = self.which[_whole(stmt.target)], self.which[_whole(stmt.value)]
        return [n.Assign(*pair, pos=stmt.pos) for pair in (*held, which)]

    def _cases(self, expr: n.Expr) -> Iterator[tuple[n.Expr, Alias]]:
        if (pointer := _whole(expr)) not in self.members:
            yield build.TRUE, Alias(expr, ())
        for number in self._of(expr):
            yield build.binary("==", self.which[pointer], number), self._alias(pointer, number)

    def _associated(self, node: Any, pos: Position) -> Any:
        if not isinstance(node, n.Intrinsic) or node.name != "associated":
            return node
        pointer, target = (*node.args, None)[:2]
        if not pointer or _whole(pointer) not in self.members:
            return node
        if target is None:
            return build.binary("/=", self.which[_whole(pointer)], 0)
        both = product(self._cases(pointer), self._cases(target))
        tests = [(one, other, _same(a.target, b.target, pos)) for (one, a), (other, b) in both]
        return n.Paren(build.connect("or", (build.connect("and", t) for t in tests if build.FALSE not in t)))

    def _branches(self, stmt: n.Stmt, pointers: list[n.Symbol]) -> list[n.Stmt]:
        if not pointers:
            return [stmt]
        var = n.Var(pointers[0])
        # One with no target counts as left out, if that is all that the statement wants of it.
        absent = with_actual(stmt, var, None, self.effects)
        chain = [] if var.symbol in walk.symbols(absent) else self._branches(absent, pointers[1:])
        for test, alias in reversed([*self._cases(var)]):
            body = self._branches(resolve(stmt, {var: alias}), pointers[1:])
            if isinstance(stmt, n.Deallocate) and stmt.target == var:
                owned = getattr(_whole(alias.target), "allocatable", False) or getattr(
                    walk.last_name(alias.target), "pointer", False
                )
                body = [*body * owned, n.Assign(self.which[var.symbol], build.ZERO, pos=stmt.pos)]
            chain = [n.If(test, tuple(body), tuple(chain), pos=stmt.pos)] if chain else body
        if not chain and isinstance(stmt, n.PointerAssign) and stmt.value == var:
            return [replace(stmt, value=None)]
        return chain or [n.Stop(n.Literal(f"fgpt: {var.symbol.name} has no target", n.STRING), True, pos=stmt.pos)]


def _require_steady(stmt: n.PointerAssign, procedure: n.Procedure) -> None:
    """A pointer keeps its memory when the variable that it was taken from gets other memory."""
    assert stmt.value
    statements = list(walk.statements(procedure.body))
    loops = (s for s in statements if isinstance(s, n.Do | n.While) and stmt in walk.statements(s.body))
    names = {walk.last_name(part) for part in walk.find(stmt.value, n.Expr)}
    for later in statements[statements.index(next(loops, stmt)) :]:
        moved = later.args[:1] if isinstance(later, n.IntrinsicCall) and later.name == "move_alloc" else ()
        renewed = [later.target] if isinstance(later, n.Allocate | n.PointerAssign) else []
        if any(
            walk.last_name(e) in names
            for e in (*moved, *(e for e in renewed if getattr(walk.last_name(e), "pointer", False)))
        ):
            raise _refusal(later.pos, f"line {stmt.pos.line} points to the memory that this variable had")


def _same(a: n.Expr, b: n.Expr, pos: Position) -> n.Expr:
    """Whether two designators are the same storage."""
    if walk.last_name(a) is not walk.last_name(b) or walk.root(a) is not walk.root(b):
        if any(getattr(walk.last_name(e), "pointer", False) or e.type.derived for e in (a, b)) and not (
            _whole(a) and _whole(b)
        ):
            raise _refusal(pos, "fgpt cannot tell whether these are associated")
        return build.FALSE
    sizes = [build.binary(">", build.extent(a, axis), 0) for axis in range(a.rank)]
    if a == b:
        return build.connect("and", sizes)
    one, other = (n.Index(e, (n.Range(),) * e.rank) if is_whole(e) else e for e in (a, b))
    if not (isinstance(one, n.Index) and isinstance(other, n.Index) and one.base == other.base):
        raise _refusal(pos, "fgpt cannot tell whether these are associated")
    tests = [build.binary("==", build.extent(a, axis), build.extent(b, axis)) for axis in range(a.rank)]
    for axis, parts in enumerate(zip(one.subscripts, other.subscripts, strict=True)):
        starts, _, steps = zip(
            *(build.triplet(one.base, axis, p if isinstance(p, n.Range) else n.Range(p, p)) for p in parts), strict=True
        )
        tests += [build.binary("==", *starts), build.binary("==", *steps)]
    return build.connect("and", [*sizes, *tests])


def own_pointers(program: n.Program) -> n.Program:
    """The pointers that `remove_pointers` leaves are only ever allocated: they become allocatables."""
    owners = [symbol for symbol in all_symbols(program) if symbol.pointer]
    if not owners:
        return program

    def shares(type: n.Type, within: tuple[n.Type, ...] = ()) -> bool:
        fields = type.derived.fields if type.derived and type not in within else ()
        return any(field.pointer or shares(field.type, (*within, type)) for field in fields)

    for stmt in _found(program, n.Assign, n.Allocate):
        value = stmt.value if isinstance(stmt, n.Assign) else None if stmt.mold else stmt.source
        if (
            value
            and value.type.derived
            and shares(value.type)
            and (walk.root(value) or not isinstance(value, n.FunctionCall))
        ):
            fields = value.type.derived.fields
            if not isinstance(value, n.Structure) or any(
                given and f.pointer and walk.root(given) for f, given in zip(fields, value.values, strict=True)
            ):
                raise _refusal(stmt.pos, "after this copy two variables would share what their pointers point to")

    def change(node: Any) -> Any:
        match node:
            case n.PointerAssign(target):
                return n.Deallocate(target, pos=node.pos, comment=node.comment)
            case n.Intrinsic("associated", (pointer, *other)) if not any(other):
                return n.Intrinsic("allocated", (pointer,), node.type, 0)
            case n.Assign(n.Var() | n.Component() as target) if target.rank and walk.last_name(target) in owners:
                return replace(node, target=n.Index(target, (n.Range(),) * target.rank))  # never reallocated
        return node

    program = build.each_procedure(program, lambda p: replace(p, body=walk.rewrite(p.body, change)))
    for symbol in owners:
        symbol.pointer, symbol.allocatable = False, True
    return program
