"""A pointer becomes an integer that says which of its targets it has, and a statement that uses it an IF over those.

A procedure that reaches another's variable through a pointer takes that variable as an argument. Pointers that are
only ever allocated stay as they are.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from fgpt.ir import build, intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.declarations import all_symbols, declared_symbols, derived_types, fields_in
from fgpt.ir.errors import Position
from fgpt.ir.passes.calls.functions import hoist
from fgpt.ir.passes.calls.internal_procedures import pass_variables
from fgpt.ir.passes.calls.presence import optional_actuals, with_actual
from fgpt.ir.passes.control.associate import resolve
from fgpt.ir.passes.pointers import association, calls
from fgpt.ir.passes.pointers.heap import allocate_in_heap, release
from fgpt.ir.passes.pointers.operands import copy_operands, require_few_versions
from fgpt.ir.passes.pointers.roles import Roles, is_null, names, pointer_of, refusal
from fgpt.ir.passes.pointers.targets import OWN, Targets, chain, has_memory
from fgpt.ir.passes.storage.computed_sizes import allocate_sized

EXPIRED = -1  # the tag of a pointer to an argument of an entry that has returned


def remove_pointers(program: n.Program, across_calls: bool = True) -> n.Program:
    """Changes declarations in place. Without `across_calls`, a change to an interface or a type is refused."""
    if not any(symbol.pointer for symbol in all_symbols(program)):
        return program
    if across_calls:
        targets = _settled(calls.split_constructors(calls.return_by_argument(program)))
    else:
        targets = Targets(Roles(program), {})
        _require_local(targets)
    roles = targets.roles
    for pointer in (p for p in roles.interface if p in roles.tagged):
        raise refusal(pointer.pos, f"the entry may point `{pointer.name}` to another variable")
    for pointer in (p for p in roles.pointers if p in roles.stored and p in roles.copied):
        raise refusal(roles.copied[pointer].pos, f"after this copy two variables would share `{pointer.name}`")
    for stmt, event, _ in roles.exposed:
        if isinstance(event, n.IntrinsicCall):
            raise refusal(event.pos, f"line {stmt.pos.line} points to the memory that this variable had")
    unplaced = association.unplaced(targets)
    program = build.each_procedure(
        roles.program, lambda p: _Rewriter(copy_operands(p, targets), targets, unplaced).run()
    )
    program = _declared(program, targets)
    roots = {walk.root(target.designator) for target in targets.numbers if not target.relative}
    return _shared(program, {root for root in roots if root}) if across_calls else program


def _settled(program: n.Program) -> Targets:
    """Each thing that is found to be needed makes new pointer assignments, which may need more."""
    addresses: dict[n.Symbol, n.Var] = {}
    while True:
        roles = Roles(program)
        if unowned := roles.unowned():
            program = allocate_in_heap(roles, unowned)
        elif (program := calls.pass_copies(roles)) is roles.program:
            targets = Targets(roles, addresses)
            compared = association.unplaced(targets) if not targets.unowned else set()
            if unowned := targets.unowned or roles.for_heap({symbol for symbol in compared if symbol.pointer}):
                program = allocate_in_heap(roles, unowned)
            elif unplaced := {s for s in targets.unplaced | compared if not s.pointer and s not in addresses}:
                program = calls.pass_addresses(program, unplaced, addresses)
            elif (program := allocate_sized(program, targets.first)) is roles.program:
                return targets


def _require_local(targets: Targets) -> None:
    roles = targets.roles
    for procedure, stmt in roles.assignments:
        pointer, sources = pointer_of(stmt.target), walk.root(stmt.value)
        if any(p.storage in (n.Storage.FIELD, n.Storage.DUMMY) or p is procedure.result for p in roles.flows(pointer)):
            raise refusal(stmt.pos, "this pointer is an argument, a result or a component")
        if any(isinstance(target.designator, n.View) for target in targets.of(pointer)):
            raise refusal(stmt.pos, "it gives its target another shape")
        for root in (walk.root(target.designator) or sources for target in targets.of(pointer)):
            if root and not root.is_state and (pointer.is_state or not _sees(pointer.owner, root.owner)):
                raise refusal(stmt.pos, f"`{pointer.name}` outlives the call that knows `{root.name}`")
    for pointer in (p for p in roles.pointers if p in roles.tagged and p.storage in (n.Storage.FIELD, n.Storage.DUMMY)):
        raise refusal(pointer.pos, "this pointer is an argument, a result or a component")


def _sees(key: str, owner: str) -> bool:
    """Whether the one procedure is the other, or stands in it."""
    return f"{key}.".startswith(f"{owner}.")


def _declared(program: n.Program, targets: Targets) -> n.Program:
    """With each tagged pointer's variables in its place."""
    tagged = targets.roles.tagged

    def swapped(symbols: tuple[n.Symbol, ...]) -> tuple[n.Symbol, ...]:
        return tuple(new for old in symbols for new in (targets.symbols(old) if old in tagged else [old]))

    def filled(node: Any) -> Any:
        fields = node.type.derived.fields if isinstance(node, n.Structure) and node.type.derived else ()
        if not tagged.intersection(fields):
            return node
        given = dict(zip(fields, node.values, strict=True))
        return replace(node, values=tuple(given.get(field, field.init) for field in swapped(fields)))

    for symbol in targets.roles.symbols:
        if symbol.init and symbol.type.derived:
            symbol.init = walk.rewrite(symbol.init, filled, n.Structure)
    for block in (block for scope in program.scopes for block in scope.commons if tagged.intersection(block.members)):
        raise refusal(next(s.pos for s in block.members if s in tagged), "it is in a COMMON block")

    def procedure(p: n.Procedure) -> n.Procedure:
        body = walk.rewrite(p.body, filled, n.Structure)
        return walk.changed(p, args=swapped(p.args), locals=swapped(p.locals), body=body)

    types, program = derived_types(program), build.each_procedure(program, procedure)
    for derived in (derived for derived in types if tagged.intersection(derived.fields)):
        derived.fields = swapped(derived.fields)
    return replace(program, modules={k: replace(m, symbols=swapped(m.symbols)) for k, m in program.modules.items()})


def _shared(program: n.Program, roots: set[n.Symbol]) -> n.Program:
    """Each procedure gets to know the targets that it uses."""

    def with_saved(p: n.Procedure) -> n.Procedure:
        saved = [s for s in walk.symbols(p.body) if s in roots and s.storage is n.Storage.SAVED and s not in p.locals]
        return walk.changed(p, locals=(*p.locals, *(s for s in saved if not _sees(p.key, s.owner))))

    program = build.each_procedure(program, with_saved) if any(root.is_state for root in roots) else program
    own = {s: p.key for p in program.procedures.values() for s in declared_symbols(p) if not s.is_state}
    used = ((key, s) for key, p in program.procedures.items() for s in walk.symbols(p.body) if s in own)
    owners = {own[s] for key, s in used if not _sees(key, own[s]) and s.storage is not n.Storage.PARAMETER}
    return pass_variables(program, owners)


class _Rewriter:
    def __init__(self, procedure: n.Procedure, targets: Targets, unplaced: set[n.Symbol]) -> None:
        self.unplaced = unplaced
        self.procedure, self.targets, self.roles = procedure, targets, targets.roles
        self.scope, self.key = build.Scope(procedure), procedure.key
        self.checked: set[n.Expr] = set()  # pointers that every way here has already followed

    def run(self) -> n.Procedure:
        # One that nothing asks starts with no value, so that it gets one known value even in a branch of the data.
        own = [p for p in self.procedure.locals if p in self.roles.tagged and not p.is_state]
        own = [p for p in own if p in self.roles.asked or self.roles.flows(p)[1:]]
        # A pointer that is copied takes all its subscripts along, also those that its target has no use for.
        tags = ([s for s in self.targets.symbols(p) if s.tag][: None if self.roles.flows(p)[1:] else 1] for p in own)
        nulls = [n.Assign(n.Var(symbol), build.ZERO, pos=symbol.pos) for each in tags for symbol in each]
        expiry = list(self._expiry()) if self.key in self.roles.program.entries else []
        return self.scope.finish([*nulls, *expiry, *self._sequence(self.procedure.body)])

    def _sequence(self, body: n.Body) -> list[n.Stmt]:
        outer, self.checked = self.checked, set(self.checked)
        out = [new for old in body for new in self._statement(old)]
        self.checked = outer
        return out

    def _statement(self, stmt: n.Stmt) -> list[n.Stmt]:
        if not any(map(pointer_of, walk.find(stmt, n.Var, n.Component))):
            return [stmt]
        if isinstance(stmt, n.Assign) and association.compares(stmt.value) and not stmt.target.rank:
            same = self.scope.variable("same", stmt.target.type)
            found = association.comparison(replace(stmt, target=same), self.targets, self.key, self.unplaced)
            return [*found, *self._statement(replace(stmt, value=same))]
        if (hoisted := hoist(stmt, association.compares, self.scope))[0] is not stmt:
            return self._sequence(hoisted)
        if isinstance(stmt, n.PointerAssign | n.Allocate | n.Deallocate) and pointer_of(stmt.target):
            return [new for old in self._change(stmt) for new in self._uses(old)]
        return self._uses(stmt)

    def _uses(self, stmt: n.Stmt) -> list[n.Stmt]:
        if not isinstance(stmt, n.If | n.Do | n.While | n.Block):
            stmt = walk.rewrite(stmt, self._as_pointer)
            require_few_versions(stmt, self.targets)
            return self._branches(stmt)
        stmt = walk.rewrite_own(stmt, self._as_pointer)
        checks: list[n.Stmt] = []
        while ref := self.targets.first(header := walk.header(stmt)):
            cases = self.targets.cases(ref, self.key)
            if len(cases) != 1 or ref in optional_actuals(header, self.roles.effects):
                parts = [part for part in walk.children(stmt) if isinstance(part, n.Expr) and self.targets.first(part)]
                return checks + self._sequence(hoist(stmt, lambda node, parts=parts: node in parts, self.scope))  # type: ignore[misc]
            checks += self._check(ref, stmt) if not isinstance(stmt, n.While) else []
            stmt = walk.map_expressions(stmt, lambda e, alias={ref: cases[0][1]}: resolve(e, alias))  # type: ignore[misc]  # noqa: B006
        return [*checks, walk.map_bodies(stmt, self._sequence)]

    def _as_pointer(self, node: Any) -> Any:
        """For the uses of a pointer that do not look at its target."""
        targets, tagged = self.targets, self.roles.tagged
        match node:
            case n.Intrinsic("present", (n.Expr() as ref,)) if pointer_of(ref) in tagged:
                return replace(node, args=(targets.tag(ref),))
            case n.Intrinsic("associated", (n.Expr() as ref, *_)) if pointer_of(ref) in tagged:
                test = build.binary("/=", targets.tag(ref), 0)
                if pointer_of(ref) in self.roles.foreign:
                    other = build.binary("/=", targets.tag(ref), targets.numbers[OWN])
                    test = n.Binary("and", n.Paren(n.Binary("or", has_memory(targets.store(ref)), other)), test)
                return build.convert(n.Paren(test), node.type)
            case n.Call() | n.FunctionCall() if callee := self.roles.effects.callee(node):
                # One that was rewritten already has more arguments than its callee has dummies yet.
                given = list(zip(callee.args, node.args, strict=False))
                if any(f in tagged and (is_null(a) or pointer_of(a)) for f, a in given) and len(given) == len(
                    node.args
                ):
                    args = (new for f, a in given for new in (self._passed(f, a) if f in tagged else [a]))
                    return replace(node, args=tuple(args))
        return node

    def _passed(self, formal: n.Symbol, actual: n.Expr | None) -> list[n.Expr | None]:
        wanted = self.targets.symbols(formal)
        if actual is None or is_null(actual):
            return [actual and build.ZERO if symbol.tag else None for symbol in wanted]
        have = [self.targets.beside(actual, symbol) for symbol in self.targets.symbols(pointer_of(actual))]
        return [*have, *[build.ZERO] * (len(wanted) - len(have))]

    def _change(self, stmt: n.PointerAssign | n.Allocate | n.Deallocate) -> list[n.Stmt]:
        ref, targets, pos = stmt.target, self.targets, stmt.pos
        pointer = pointer_of(ref)
        if isinstance(stmt, n.Allocate):
            store = targets.store(ref) if pointer in self.roles.tagged else ref
            message = n.Literal(f"fgpt: the translation holds one allocation of {pointer.name} at a time", n.STRING)
            again = n.Stop(message, True, pos=pos) if id(stmt) in self.roles.guarded else n.Deallocate(store, pos=pos)
            needless = store is ref and id(stmt) not in self.roles.guarded
            out = [] if needless else [n.If(has_memory(store), (again,), pos=pos)]
            tagging = [] if store is ref else [n.Assign(targets.tag(ref), build.integer(targets.numbers[OWN]), pos=pos)]
            return [*out, replace(stmt, target=store), *tagging]
        if pointer not in self.roles.tagged:
            return [stmt]
        if isinstance(stmt, n.PointerAssign):
            return targets.assignment(stmt, self.scope)
        # What only the caller can have allocated stays: the caller's own pointer to it is undefined from now on.
        given = self.roles.foreign - self.roles.allocated
        found = ((tests, alias.target) for tests, alias in targets.expand(ref, self.key))
        arms = [(tests, [] if pointer_of(each) in given else release(each, pos)) for tests, each in found]
        freed = [*chain([arm for arm in arms if arm[1]], [n.Comment("")] * (len(arms) > 1), pos)]
        freed = [*walk.map_statements(freed, lambda s: () if isinstance(s, n.Comment) else s)]
        freed.append(n.Assign(targets.tag(ref), build.ZERO, pos=pos))
        if stmt.stat is None:
            return freed
        done, failed = (n.Assign(stmt.stat, build.integer(code, stmt.stat.type), pos=pos) for code in (0, 1))
        return [n.If(intrinsics.make("associated", ref), (*freed, done), (failed,), pos=pos)]

    def _branches(self, stmt: n.Stmt) -> list[n.Stmt]:
        if (ref := self.targets.first(stmt)) is None:
            return [stmt]
        cases = self.targets.cases(ref, self.key)
        counters = [loop.var for loop in walk.find(stmt, n.ImpliedDo)] + [i.var for i in walk.find(stmt, n.ForallIndex)]
        varies = ref.base.rank if isinstance(ref, n.Component) else 0
        varies = varies or bool(walk.symbols(ref).keys() & walk.symbols(counters).keys())
        if varies and len(cases) > 1:
            raise refusal(stmt.pos, "one statement follows it in many records")
        # One with no target counts as left out, if that is all that the statement wants of it.
        absent = with_actual(stmt, ref, None, self.roles.effects)
        otherwise = [] if ref in walk.find(absent, n.Var, n.Component) else self._branches(absent)
        checks = [] if otherwise or varies else self._check(ref, stmt)
        outer, arms = self.checked, []
        for test, alias in cases:
            self.checked = set(outer)
            arms.append(((test,), self._branches(_in_place(resolve(stmt, {ref: alias}), stmt))))
        self.checked = outer
        stop = n.Stop(n.Literal(f"fgpt: {pointer_of(ref).name} has no target", n.STRING), True, pos=stmt.pos)
        return checks + (chain(arms, otherwise, stmt.pos) or [stop])  # type: ignore[arg-type]

    def _check(self, ref: n.Expr, stmt: n.Stmt) -> list[n.Stmt]:
        """A pointer that another entry assigns has no target if the caller has left that call out."""
        if ref in self.checked or not self._comes_from_outside(pointer_of(ref)):
            return []
        self.checked.add(ref)
        message = f"{pointer_of(ref).name} has no target, or one that was an argument of an earlier call"
        return [n.Check(build.binary("<", self.targets.tag(ref), 1), message, pos=stmt.pos)]

    def _comes_from_outside(self, pointer: n.Symbol) -> bool:
        roles = self.roles
        return any(h.is_state or h in roles.interface for p in roles.sources(pointer) for h in roles.holders(p))

    def _expiry(self) -> Iterator[n.Stmt]:
        """The arguments of an earlier call are gone, although in Fortran a pointer might still reach them."""
        roles, targets = self.roles, self.targets
        gone = [t for t in targets.numbers if not t.relative and walk.root(t.designator) in roles.interface]
        bodies = [roles.program.procedures[key].body for key in roles.below(self.key)] if gone else []
        used = set(map(pointer_of, walk.find(bodies, n.Var, n.Component)))
        stale = {p: [t for t in gone if t in targets.of(p)] for p in roles.tagged & used if roles.is_lasting(p)}
        stale = {pointer: found for pointer, found in stale.items() if found}

        def within(ref: n.Expr, symbol: n.Symbol, pos: Position) -> list[n.Stmt]:
            out: list[n.Stmt] = []
            if symbol in stale:
                test = build.connect(
                    "or", (build.binary("==", targets.tag(ref), targets.numbers[t]) for t in stale[symbol])
                )
                out.append(n.If(test, (n.Assign(targets.tag(ref), build.integer(EXPIRED), pos=pos),), pos=pos))
            if symbol in roles.tagged and symbol not in roles.stored or not stale.keys() & fields_in(symbol.type):
                return out
            if isinstance(ref, n.Component) and targets.stores.get(symbol) in names(ref):
                raise refusal(self.procedure.pos, f"`{symbol.name}` may lead along a list that the caller gives")
            assert symbol.type.derived
            ref = targets.store(ref) if symbol in roles.tagged else ref
            at = [self.scope.variable("i", n.INTEGER) for _ in symbol.dims]
            record = n.Index(ref, tuple(at)) if at else ref
            inner = [s for field in symbol.type.derived.fields for s in within(n.Component(record, field), field, pos)]
            ends = [(i, build.lower(ref, k), build.upper(ref, k), build.ONE) for k, i in enumerate(at)]
            body = build.nest(ends, inner, pos)
            tests = [has_memory(ref)] * (symbol.allocatable or symbol.pointer)
            for test in tests + [intrinsics.make("present", ref)] * symbol.optional:
                body = (n.If(test, body, pos=pos),)
            return [*out, *body]

        for symbol in (s for s in roles.symbols if stale and (s.is_state or s in self.procedure.args)):
            yield from within(n.Var(symbol), symbol, self.procedure.pos)


def _in_place(new: n.Stmt, old: n.Stmt) -> n.Stmt:
    """Assignment through a pointer never gives its target another shape or length."""
    if not isinstance(new, n.Assign) or not isinstance(old, n.Assign) or new.target == old.target:
        return new
    symbol = walk.last_name(new.target) if walk.is_whole(new.target) and pointer_of(old.target) else None
    if not symbol or not symbol.allocatable:
        return new
    if symbol.rank:
        return replace(new, target=walk.as_section(new.target))
    return replace(new, target=n.Substring(new.target, None, None)) if symbol.type.base is n.Base.CHARACTER else new
