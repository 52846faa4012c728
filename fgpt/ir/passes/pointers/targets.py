"""The targets that each tagged pointer may have, and the integers that say which one it has now.

A target is a designator with placeholders for the subscripts that were taken when the pointer was assigned. All the
records of a type share the list for a component.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from fgpt.ir import build, constants, intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import formals
from fgpt.ir.errors import Position
from fgpt.ir.passes.control.associate import Alias, lower_bounds, map_subscripts, resolve
from fgpt.ir.passes.pointers.roles import Roles, names, pointer_of, prefixes, refusal

_DEEPEST = 24  # parts of a designator
Tests = tuple[n.Expr, ...]  # each may be evaluated only if those before it hold


@dataclass(frozen=True)
class Target:
    designator: n.Expr | None  # None for the pointer's own memory
    lowers: tuple[n.Expr, ...] | None = None  # None for those that the designator has
    held: int = 0  # how many placeholders it has
    relative: bool = False  # it starts from the record that holds the pointer


OWN = Target(None)


class Targets:
    def __init__(self, roles: Roles, addresses: dict[n.Symbol, n.Var]) -> None:
        self.roles, self.addresses = roles, addresses
        self.numbers: dict[Target, int] = {OWN: 1} if roles.stored else {}
        self._of: dict[frozenset[n.Symbol], dict[Target, None]] = {roles.group(p): {OWN: None} for p in roles.stored}
        self.stores = {p: replace(p, pointer=False, allocatable=True, intent=None, parts={}) for p in roles.stored}
        self.owners = {store: pointer for pointer, store in self.stores.items()}
        self._companion = cache(self._new_companion)
        self._placeholder = cache(lambda k: n.Symbol(f"held{k}", n.INTEGER))
        self._record = cache(lambda type: n.Var(n.Symbol("record", type)))
        self.unowned: set[n.Symbol] = set()  # pointers whose memory turns out to outlive them
        self.unplaced: set[n.Symbol] = set()  # dummies of which it turns out to matter which variable they are
        self._settled = False
        while not self._settled and not self.unowned:
            self._settled = True
            for procedure, stmt in roles.assignments:
                self.assignment(stmt, build.Scope(procedure))
            for formal, actual in roles.passed:
                if formal in roles.tagged and pointer_of(actual) and not roles.shares(formal, actual):
                    self._inherit(formal, pointer_of(actual), formal.pos)

    def of(self, pointer: n.Symbol) -> dict[Target, None]:
        return self._of.setdefault(self.roles.group(pointer), {})

    # ------------------------------------------------------------ the variables that stand for a pointer

    def symbols(self, pointer: n.Symbol) -> list[n.Symbol]:
        """Its store if it has one, its tag, and the subscripts that it holds."""
        count = max((target.held for target in self.of(pointer)), default=0)
        return [*filter(None, [self.stores.get(pointer)]), *(self._companion(pointer, k) for k in range(count + 1))]

    def _new_companion(self, pointer: n.Symbol, k: int) -> n.Symbol:
        name = f"{pointer.name}_{'target' if k == 0 else 'at' if k == 1 else f'at{k}'}"
        # What a caller gives for a component is its own memory.
        init = build.integer(k == 0 and pointer in self.roles.foreign) if self.roles.is_lasting(pointer) else None
        hidden = pointer.storage not in (n.Storage.LOCAL, n.Storage.MODULE, n.Storage.SAVED)
        more: dict[str, Any] = {"optional": pointer.optional, "lasting": pointer.lasting, "hidden": hidden}
        return n.Symbol(name, n.INTEGER, (), pointer.storage, pointer.owner, init, tag=True, pos=pointer.pos, **more)

    def beside(self, ref: n.Expr, symbol: n.Symbol) -> n.Expr:
        return n.Component(ref.base, symbol) if isinstance(ref, n.Component) else n.Var(symbol)

    def tag(self, ref: n.Expr, k: int = 0) -> n.Expr:
        return self.beside(ref, self._companion(pointer_of(ref), k))

    def store(self, ref: n.Expr) -> n.Expr:
        return self.beside(ref, self.stores[pointer_of(ref)])

    # ------------------------------------------------------------ what a reference may be

    def first(self, tree: Any) -> Any:
        """A reference to a tagged pointer that has no other in it."""
        for node in walk.find(tree, n.Var, n.Component):
            if pointer_of(node) in self.roles.tagged:
                return self.first(walk.children(node)) or node
        return None

    def cases(self, ref: n.Expr, key: str | None = None) -> list[tuple[n.Expr, Alias]]:
        """A test and an alias for each target. With the `key` of a procedure, only those that exist while it runs."""
        found = (target for target in self.of(pointer_of(ref)) if key is None or self._exists(target, key))
        return [(build.binary("==", self.tag(ref), self.numbers[each]), self._alias(ref, each)) for each in found]

    def _exists(self, target: Target, key: str) -> bool:
        root = None if target.relative else walk.root(target.designator)
        return root is None or root.is_state or key in self.roles.below(root.owner)

    def _alias(self, ref: n.Expr, target: Target) -> Alias:
        values = {self._placeholder(k): self.tag(ref, k) for k in range(1, target.held + 1)}
        if target.relative and isinstance(ref, n.Component):
            values[self._record(ref.base.type).symbol] = ref.base
        designator = walk.substitute(target.designator, values) if target.designator else self.store(ref)
        own = lower_bounds(designator)
        return Alias(designator, own if target.lowers is None else walk.substitute(target.lowers, values))

    def expand(self, designator: n.Expr, key: str | None = None) -> Iterator[tuple[Tests, Alias]]:
        """All that it may be, in terms with no tagged pointer."""
        if (ref := self.first(designator)) is None:
            yield (), Alias(designator, lower_bounds(designator))
            return
        for test, alias in self.cases(ref, key):
            rest = [((), alias)] if ref == designator else self.expand(resolve(designator, {ref: alias}), key)
            yield from (((test, *tests), each) for tests, each in rest)

    def absolute(self, alias: Alias, key: str | None = None) -> Iterator[tuple[Tests, Alias]]:
        """The same in terms of the caller's variables, if it is part of a dummy whose address is given."""
        root = walk.root(alias.target)
        if root not in self.addresses:
            yield (), alias
            return
        address = Alias(self.addresses[root], lower_bounds(n.Var(root)))
        own = alias.lowers == lower_bounds(alias.target) and alias.target != n.Var(root)
        for tests, each in self.expand(_rebased(alias.target, address), key):
            yield tests, each if own and walk.is_whole(alias.target) else Alias(each.target, alias.lowers)

    # ------------------------------------------------------------ giving a pointer a target

    def assignment(self, stmt: n.PointerAssign, scope: build.Scope) -> list[n.Stmt]:
        """References in the record that holds the pointer are left as they are."""
        ref, value, pos, key = stmt.target, stmt.value, stmt.pos, scope.procedure.key
        if value is None:
            return [n.Assign(self.tag(ref), build.ZERO, pos=pos)]
        if not walk.root(value):
            raise refusal(pos, "its target comes from a function that is an entry, or is replaced")
        source, arms = pointer_of(value), list[tuple[Tests, list[n.Stmt]]]()
        otherwise: list[n.Stmt] = []
        cases = list(self.expand(value, key))
        if source in self.roles.tagged and not stmt.bounds:
            count = self._inherit(pointer_of(ref), source, pos)
            otherwise = self._set([(self.tag(ref, k), self.tag(value, k)) for k in range(count, -1, -1)], stmt, scope)
            special = [build.integer(self.numbers[t]) for t in self.of(source) if t is OWN or t.relative]
            cases = [case for case in cases if case[0][-1].right in special]  # type: ignore[attr-defined]
        null = n.Assign(self.tag(ref), build.ZERO, pos=pos)
        for tests, alias in cases:
            pointed = self._aim(ref, _with_bounds(alias, stmt.bounds), tests != (), stmt, scope)
            owner = pointer_of(alias.target) or self.owners.get(walk.last_name(alias.target))  # type: ignore[arg-type]
            unsure = owner and (owner not in self.roles.tagged or owner in self.roles.foreign)
            if unsure and source and self.roles.asked.intersection(self.roles.flows(pointer_of(ref))):
                pointed = [n.If(has_memory(alias.target), tuple(pointed), (null,), pos=pos)]
            arms.append((tests, pointed))
        return chain(arms, otherwise, pos) if arms or otherwise else [null] * (value != ref)

    def _inherit(self, pointer: n.Symbol, source: n.Symbol, pos: Position) -> int:
        shared = [target for target in self.of(source) if target is not OWN and not target.relative]
        for target in shared:
            self._admit(pointer, target, pos)
        return max((target.held for target in shared), default=0)

    def _aim(self, ref: n.Expr, alias: Alias, indirect: bool, stmt: n.Stmt, scope: build.Scope) -> list[n.Stmt]:
        pointer = pointer_of(ref)
        lone = pointer not in self.roles.copied and len(self.roles.group(pointer)) == 1
        if isinstance(ref, n.Component) and lone and ref.base in prefixes(alias.target)[:-1] and not ref.base.rank:
            return self._point(ref, alias, indirect, stmt, scope, relative=True)
        found = self.absolute(alias, scope.procedure.key)
        arms = [(tests, self._point(ref, each, indirect or tests != (), stmt, scope)) for tests, each in found]
        return chain(arms, [], stmt.pos)

    def _point(
        self, ref: Any, alias: Alias, indirect: bool, stmt: n.Stmt, scope: build.Scope, relative: bool = False
    ) -> list[n.Stmt]:
        pointer, values = pointer_of(ref), list[n.Expr]()
        private = all(p.storage is n.Storage.LOCAL and p.owner == pointer.owner for p in self.roles.flows(pointer))
        private &= pointer.owner == scope.procedure.key

        def hold(part: n.Expr) -> n.Expr:
            if part.rank:
                raise refusal(stmt.pos, "its target has a vector subscript")
            steady = all(s.intent == "in" and not s.pointer for s in walk.symbols(part))
            steady &= private and not walk.holds(part, n.FunctionCall, n.Component)
            # What comes through another pointer is always held, or `p => p(2:)` would have no end of targets.
            if not indirect and (steady or constants.evaluate(part) is not None):
                return part if steady else constants.fold(part) or part
            values.append(build.convert(part, n.INTEGER))
            return n.Var(self._placeholder(len(values)))

        designator = alias.target
        if relative:
            designator = _rebased(designator, Alias(self._record(ref.base.type), ()), ref.base)
        designator = map_subscripts(designator, hold)
        lowers = None if alias.lowers == lower_bounds(alias.target) else tuple(map(hold, alias.lowers))
        target = Target(designator, lowers, len(values), relative)
        self._admit(pointer, target, stmt.pos)
        sets = [(self.tag(ref, k), value) for k, value in enumerate(values, 1)]
        return self._set([*sets, (self.tag(ref), build.integer(self.numbers[target]))], stmt, scope)

    def _set(self, sets: list[tuple[n.Expr, n.Expr]], stmt: n.Stmt, scope: build.Scope) -> list[n.Stmt]:
        """All at once, as `p => p%next` needs."""
        out: list[n.Stmt] = []
        written, ready = set[n.Symbol | None](), []
        for target, value in sets:
            used = {walk.last_name(node) for node in walk.find(value, n.Var, n.Component)}
            ready.append(
                (target, scope.hold("at", value, out, stmt.pos) if used & written or self.first(value) else value)
            )
            written.add(walk.last_name(target))
        return [*out, *(n.Assign(target, value, pos=stmt.pos) for target, value in ready if target != value)]

    def _admit(self, pointer: n.Symbol, target: Target, pos: Position) -> None:
        if target in self.of(pointer):
            return
        assert target.designator
        if len(prefixes(target.designator)) > _DEEPEST:
            raise refusal(pos, "it moves along a list that the sources do not build")
        self.numbers.setdefault(target, len(self.numbers) + 1)
        self.of(pointer)[target], self._settled = None, False
        roles, root = self.roles, walk.root(target.designator)
        if target.relative or not root:
            return
        stores = [self.owners.get(s, s) for s in names(target.designator) if s.pointer or s in self.owners]
        if root.is_state:  # a variable that is allocated again and again, to fill a registry
            filed = pointer.storage is n.Storage.FIELD and stores and stores[-1] is self.owners.get(root, root)
            self.unowned |= roles.for_heap({stores[-1]}) if filed else set()
            return
        procedure = roles.program.procedures[root.owner]
        again = root.owner in roles.effects.recursive and (pointer.storage, pointer.owner) != (
            n.Storage.LOCAL,
            root.owner,
        )
        if not again and not any(roles.escapes(member, root.owner) for member in roles.group(pointer)):
            return
        if root in procedure.args and not root.pointer and root not in self.owners and not root.by_value:
            self.unplaced |= {root} if root.owner not in roles.program.entries else set()
        elif stores and (movable := roles.for_heap({stores[-1]})):
            self.unowned |= movable
        elif again or (stores and root not in roles.interface) or root in formals(procedure)[len(procedure.args) :]:
            raise refusal(pos, f"`{pointer.name}` outlives the call that knows `{root.name}`")


def has_memory(owner: n.Expr) -> n.Expr:
    return intrinsics.make("associated" if pointer_of(owner) else "allocated", owner)


def chain(arms: list[tuple[Tests, list[n.Stmt]]], otherwise: list[n.Stmt], pos: Position) -> list[n.Stmt]:
    """The first arm whose tests hold. If nothing stands for `otherwise`, some arm is sure to."""
    groups: dict[Tests, list[tuple[Tests, list[n.Stmt]]]] = {}
    for tests, body in arms:
        groups.setdefault(tests[:1], []).append((tests[1:], body))
    out = otherwise
    for head, group in reversed(groups.items()):
        body = chain(group, otherwise, pos) if head else group[0][1]
        out = [n.If(head[0], tuple(body), tuple(out), pos=pos)] if head and out else body
    return out


def _rebased(designator: Any, alias: Alias, start: n.Expr | None = None) -> Any:
    """With an alias in place of its variable, or of the part that it starts with. Subscripts stay as they are."""
    if designator == start or isinstance(designator, n.Var):
        return alias.target
    if isinstance(designator, n.Index) and isinstance(designator.base, n.Var):
        return alias.select(designator.subscripts)
    return replace(designator, base=_rebased(designator.base, alias, start))


def _with_bounds(alias: Alias, bounds: tuple[n.Dim, ...]) -> Alias:
    lowers = tuple(dim.lower or build.ONE for dim in bounds) or alias.lowers
    extents = tuple(
        build.trips(low, dim.upper, build.ONE) for low, dim in zip(lowers, bounds, strict=False) if dim.upper
    )
    if not extents:
        return Alias(alias.target, lowers)
    if len(extents) == alias.target.rank == 1:
        return Alias(Alias(alias.target, (build.ONE,)).select((n.Range(build.ONE, extents[0]),)), lowers)
    if isinstance(alias.target, n.View):
        return Alias(replace(alias.target, extents=extents), lowers)
    return Alias(n.View(alias.target, build.ZERO, extents), lowers)
