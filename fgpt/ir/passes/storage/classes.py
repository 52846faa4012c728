"""CLASS goes. The types of a family that is used polymorphically merge into one, with a tag if several are in use."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from dataclasses import field as made
from functools import cached_property
from typing import Any

from fgpt.graphs import closure, reached
from fgpt.ir import build, constants, intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import SHAPE_INQUIRIES, callees, formals, pairs
from fgpt.ir.analysis.manager import analyse
from fgpt.ir.declarations import all_symbols, declared_symbols, derived_types, rewrite_procedure, sizes
from fgpt.ir.errors import Problem, Refusal, refuse
from fgpt.ir.names import fresh
from fgpt.ir.passes.calls.presence import presence_tests
from fgpt.ir.passes.calls.procedure_variables import Choices, dispatch
from fgpt.ir.passes.loops.scalarise import zero
from fgpt.ir.walk import lineage


@dataclass
class _Family:
    members: list[n.DerivedType]  # those that a value may have
    merged: n.DerivedType
    fields: tuple[n.Symbol, ...]
    tag: n.Symbol | None = None
    same: dict[n.Symbol, n.Symbol] = made(default_factory=dict)  # the field that stands for each of the members'
    names: dict[n.DerivedType, dict[str, str]] = made(default_factory=dict)  # and its name for each of their names

    def number(self, member: n.DerivedType | None) -> n.Expr:
        return build.integer(self.members.index(member) + 1 if member in self.members else 0)

    def test(self, record: n.Expr, members: list[n.DerivedType]) -> n.Expr:
        """Whether it has one of these types."""
        if self.tag is None or not members:
            return n.Literal(bool(members), n.LOGICAL)
        tag = _tag_of(record, self.tag)
        return build.connect("or", (n.Binary("==", tag, self.number(member)) for member in members))


def _tag_of(record: n.Expr, tag: n.Symbol) -> n.Expr:
    """All the elements of an array have one type."""
    first = (build.lower(record, k) if walk.last_name(record) else build.ONE for k in range(record.rank))
    return n.Component(n.Index(record, tuple(first)) if record.rank else record, tag)


def remove_classes(program: n.Program, in_entries: bool = True) -> n.Program:
    """Changes declarations in place. Afterwards no type has a parent or bindings.

    Without `in_entries`, it is refused where that would change the type of an entry's argument.
    """
    types = derived_types(program)
    families = _families(program, types)
    given = (s for key in program.entries for s in program.procedures[key].args if not in_entries)
    if mixed := [s for s in given if s.type.derived in families and families[s.type.derived].tag]:
        hint = "Name an entry that makes the object, or that takes its components."
        raise Refusal(Problem(s.pos, f"`{s.name}` belongs to a family of several types", hint) for s in mixed)
    if families:
        program = _Merger(program, families).run()
    for derived in types:
        derived.parent, derived.bindings, derived.abstract = None, {}, False
    return program


def _root(derived: n.DerivedType | None) -> n.DerivedType:
    return [*lineage(derived)][-1]


def _families(program: n.Program, types: list[n.DerivedType]) -> dict[n.DerivedType | None, _Family]:
    classes = [s for s in all_symbols(program) if s.type.base is n.Base.DERIVED and s.type.polymorphic]
    hint = "Declare its type, or leave the routine out with --ignore."
    if unlimited := [symbol for symbol in classes if not symbol.type.derived]:
        raise Refusal(Problem(s.pos, f"`{s.name}` is CLASS(*), which this target cannot take", hint) for s in unlimited)
    used = set(_instantiated(program, types)) if classes else set()
    families: dict[n.DerivedType | None, _Family] = {}
    for root in dict.fromkeys(_root(symbol.type.derived) for symbol in classes):
        related = [derived for derived in types if _root(derived) is root]
        members = [derived for derived in related if derived in used] or [root]
        family = _merged(members, root) if len(members) > 1 else _Family(members, members[0], members[0].fields)
        families |= dict.fromkeys(related, family)
    return families


def _merged(members: list[n.DerivedType], root: n.DerivedType) -> _Family:
    """Fields of different members that are declared alike become one."""
    tag = n.Symbol("type_tag", n.INTEGER, (), n.Storage.FIELD, root.name, tag=True, hidden=True, lasting=True)
    family, kept, taken = _Family(members, root, (), tag), dict[object, n.Symbol](), set[str]()
    for field in dict.fromkeys(field for member in members for field in member.fields):
        form = (field.name, field.type, field.type.length, field.dims, field.init, field.allocatable, field.pointer)
        family.same[field] = kept.setdefault((*form, field.lasting, field.shifted, field.fixed), field)
    family.fields, tag.init = (*kept.values(), tag), family.number(root)
    for field in family.fields:
        inner = reached([field], lambda f: f.type.derived.fields if f.type.derived and not _is_deferred(f) else ())
        if any(f.type.derived and _root(f.type.derived) is root and not _is_deferred(f) for f in inner):
            message = f"`{field.name}` is of the same polymorphic family as the type that holds it"
            raise refuse(field.pos, message, "Make it a POINTER.")
    given, counts = {field: field.name for field in family.same}, Counter(field.name for field in family.fields)
    for field in family.fields:
        field.name = fresh(f"{field.name}_{field.owner}" if counts[field.name] > 1 else field.name, taken)
    family.names = {member: {given[field]: family.same[field].name for field in member.fields} for member in members}
    return family


def _is_deferred(field: n.Symbol) -> bool:
    return field.allocatable or field.pointer


def _given(program: n.Program) -> list[n.Symbol]:
    """The arguments and results of the entries, and their components."""
    found = [symbol for key in program.entries for symbol in formals(program.procedures[key])]
    return reached(found, lambda symbol: symbol.type.derived.fields if symbol.type.derived else ())


def _instantiated(program: n.Program, types: list[n.DerivedType]) -> Iterator[n.DerivedType | None]:
    yield from (s.type.derived for s in all_symbols(program) if not s.type.polymorphic)
    for symbol in (symbol for symbol in _given(program) if symbol.type.polymorphic):
        yield from (derived for derived in types if symbol.type.derived in [*lineage(derived)] and not derived.abstract)
    for node in walk.walk([procedure.body for procedure in program.procedures.values()]):
        if isinstance(node, n.Structure):
            yield node.type.derived
        elif isinstance(node, n.Allocate) and not node.source:
            yield (node.type or node.target.type).derived


class _Merger:
    def __init__(self, program: n.Program, families: dict[n.DerivedType | None, _Family]) -> None:
        self.program, self.families = program, families
        self.moved = {family.merged: family for family in families.values()}
        self.same = {field: kept for family in self.moved.values() for field, kept in family.same.items()}

    def run(self) -> n.Program:
        for symbol in _given(self.program):
            if (family := self.families.get(symbol.type.derived)) and family.tag:
                others = (member for member in family.members if member is not family.merged)
                family.merged.variants = {m.name: (family.members.index(m) + 1, family.names[m]) for m in others}
        program = build.each_procedure(self.program, self._decide)
        program = _reached(program)
        symbols = list(all_symbols(self.program))
        symbols += [
            v.symbol for p in program.procedures.values() for s in walk.find(p.body, n.Associate) for v in s.names
        ]
        for symbol in symbols:
            if self._is_tagged(symbol) and (symbol.is_state or symbol.storage is n.Storage.FIELD) and not symbol.init:
                symbol.init = _blank(symbol.type)
        for symbol in dict.fromkeys(symbols):
            symbol.init = symbol.init and walk.rewrite(symbol.init, self._retyped)
            symbol.type = self._type(symbol.type)
        program = build.each_procedure(program, lambda p: rewrite_procedure(p, self._retyped))
        for merged, family in self.moved.items():
            merged.fields = family.fields
        modules = {name: replace(m, types=self._kept(m.types)) for name, m in program.modules.items()}
        program = build.each_procedure(program, lambda p: replace(p, types=self._kept(p.types)))
        return replace(program, modules=self._rehomed(modules))

    def _kept(self, types: tuple[n.DerivedType, ...]) -> tuple[n.DerivedType, ...]:
        return tuple(derived for derived in types if derived not in self.families or derived in self.moved)

    def _rehomed(self, modules: dict[str, n.Module]) -> dict[str, n.Module]:
        """The module of a family's root may now need the merged type, and what its components need."""
        homes = {derived: name for name, module in modules.items() for derived in module.types}
        wanted = [t for t, family in self.moved.items() if len({m.owner for m in (_root(t), *family.members)}) > 1]
        for derived in wanted:
            wanted += [inner for f in derived.fields if (inner := f.type.derived) and inner not in wanted]
        if not (wanted := [derived for derived in dict.fromkeys(wanted) if derived in homes]):
            return modules
        for field in (field for derived in wanted for field in derived.fields):
            field.dims, field.init = _without_names((field.dims, field.init))
        rest = {k: replace(m, types=tuple(t for t in m.types if t not in wanted)) for k, m in modules.items()}
        name = fresh("fgpt_types", set(modules))
        return {name: n.Module(name, types=tuple(wanted), doc="Types that stand for a whole family."), **rest}

    def _type(self, type: n.Type) -> n.Type:
        family = self.families.get(type.derived)
        return replace(type, derived=family.merged, polymorphic=False) if family else type

    def _is_tagged(self, symbol: n.Symbol) -> bool:
        family = self.families.get(symbol.type.derived)
        return bool(family and family.tag and not (symbol.type.polymorphic or symbol.allocatable or symbol.pointer))

    def _is_widened(self, type: n.Type) -> bool:
        """Whether a value of the type gains fields when the families merge."""
        if type.derived is None:
            return False
        family = self.families.get(type.derived)
        return bool(family and family.tag) or any(self._is_widened(f.type) for f in type.derived.fields)

    def _tagging(self, record: n.Expr, type: n.Type, stmt: n.Stmt | n.Procedure) -> list[n.Stmt]:
        family = self.families.get(type.derived)
        if family is None or family.tag is None:
            return []
        return [n.Assign(n.Component(record, family.tag), family.number(type.derived), pos=stmt.pos)]

    def _is_sliced(self, type: n.Type, value: n.Expr) -> bool:
        """Whether a TYPE takes what may be an extension of it, and so must see only a part."""
        family = self.families.get(type.derived)
        members = family.members if family and value.type.polymorphic and not type.polymorphic else ()
        return any(type.derived in [*lineage(member)][1:] for member in members)

    def _narrowed(self, target: n.Expr, value: n.Expr, stmt: n.Stmt) -> list[n.Stmt]:
        return self._tagging(target, target.type, stmt) if self._is_sliced(target.type, value) else []

    def _require_parts_only(self, procedure: n.Procedure) -> None:
        """A name for a part of an extension has all its components and its tag, so it must not be used whole."""
        for stmt in walk.statements(procedure.body):
            given = analyse(self.program).effects.arguments(walk.header(stmt))
            if isinstance(stmt, n.PointerAssign) and stmt.value and (pointer := walk.last_name(stmt.target)):
                given.append((pointer, stmt.value))
            for name, value in given:
                if self._is_sliced(name.type, value) and name in self._used_whole:
                    message = f"`{name.name}` is a TYPE that is used as a whole, and may get an extension of it here"
                    raise refuse(stmt.pos, message, "Give it a variable of that TYPE, and copy the components.")

    @cached_property
    def _used_whole(self) -> set[n.Symbol | None]:
        effects, passed = analyse(self.program).effects, defaultdict[n.Symbol | None, list[n.Symbol | None]](list)
        found: list[n.Symbol | None] = [symbol for symbol in all_symbols(self.program) if symbol.intent == "out"]
        for node in walk.walk([procedure.body for procedure in self.program.procedures.values()]):
            if isinstance(node, n.Call | n.FunctionCall) and (callee := effects.callee(node)):
                for formal, actual in pairs(node, callee):
                    passed[formal].append(walk.last_name(actual))
                    found += [formal] * formal.type.polymorphic
            elif not isinstance(node, n.Component | n.Index) and getattr(node, "name", "") not in (
                *SHAPE_INQUIRIES,
                "associated",
            ):
                found += map(walk.last_name, walk.children(node)[isinstance(node, n.PointerAssign) :])
        return set(closure(found, passed.__getitem__))

    def _choices(self, callee: n.Expr) -> Choices | None:
        if not isinstance(callee, n.Binding):
            return None
        family, bound = self.families[callee.object.type.derived], dict[str, list[n.DerivedType]]()
        for member in family.members:
            keys = (ancestor.bindings[callee.name] for ancestor in lineage(member) if callee.name in ancestor.bindings)
            if callee.object.type.derived in [*lineage(member)] and (key := next(keys, None)):
                bound.setdefault(key, []).append(member)
        return [(family.test(callee.object, members), key) for key, members in bound.items()]

    def _decide(self, procedure: n.Procedure) -> n.Procedure:
        """Everything that asks for a dynamic type, or gives one."""

        def statement(stmt: n.Stmt) -> list[n.Stmt]:
            if isinstance(stmt, n.Allocate) and stmt.target.type.derived in self.families:
                tagging = self._tagging(stmt.target, stmt.type or (stmt.source or stmt.target).type, stmt)
                if (
                    stmt.source
                    and stmt.source.type.polymorphic
                    and (tag := self.families[stmt.target.type.derived].tag)
                ):
                    tagging = [n.Assign(n.Component(stmt.target, tag), _tag_of(stmt.source, tag), pos=stmt.pos)]
                if stmt.source and not stmt.mold:
                    return [stmt, *self._narrowed(stmt.target, stmt.source, stmt)]
                return [replace(stmt, type=None), *tagging]
            if isinstance(stmt, n.Assign):
                return [stmt, *self._narrowed(stmt.target, stmt.value, stmt)]
            if isinstance(stmt, n.Io) and any(map(self._is_widened, _transferred(stmt))):
                raise refuse(stmt.pos, "this transfers a whole record of a polymorphic family", "List its components.")
            return self._select(stmt) if isinstance(stmt, n.SelectType) else [stmt]

        own = [s for s in declared_symbols(procedure) if s.storage is n.Storage.LOCAL and self._is_tagged(s)]
        start = [stmt for symbol in own for stmt in self._tagging(n.Var(symbol), symbol.type, procedure)]
        if procedure.key in self.program.entries:
            start += [stmt for dummy in procedure.args for stmt in self._from_caller(dummy)]
        body = walk.map_statements(walk.rewrite(procedure.body, self._same_type, "same_type_as"), statement)
        decided = dispatch(replace(procedure, body=(*start, *body)), self._choices)
        self._require_parts_only(decided)
        return decided

    def _same_type(self, node: Any) -> Any:
        match node:
            case n.Intrinsic("same_type_as", (n.Expr() as a, n.Expr() as b)) if a.type.derived in self.families:
                kinds = dict.fromkeys([*self.families[a.type.derived].members, a.type.derived, b.type.derived])
                return build.connect("or", (n.Binary("and", self._is(a, x), self._is(b, x)) for x in kinds if x))
        return node

    def _is(self, record: n.Expr, type: n.DerivedType) -> n.Expr:
        """What is not allocated or associated has its declared type."""
        declared, family = n.Literal(record.type.derived is type, n.LOGICAL), self.families.get(record.type.derived)
        if not family or not record.type.polymorphic:
            return declared
        there, held = presence_tests(record), family.test(record, [type] * (type in family.members))
        gone = [build.negate(build.connect("and", there))] * (bool(there) and declared == build.TRUE)
        return build.connect("or", [*gone, build.connect("and", [*there, held])])

    def _from_caller(self, dummy: n.Symbol) -> n.Body:
        """In Python, nothing else keeps a caller from giving a type of the same family that does not fit."""
        family, record, pos = self.families.get(dummy.type.derived), n.Var(dummy), dummy.pos
        if not family or not family.tag or not dummy.type.derived:
            return ()
        if dummy.intent == "out" and dummy.allocatable:
            return ()
        if dummy.intent == "out" and not dummy.type.polymorphic:
            body = tuple(self._tagging(record, dummy.type, self.program.procedures[dummy.owner]))
        else:
            kinds = [m for m in family.members if dummy.type.derived in (lineage(m) if dummy.type.polymorphic else [m])]
            tests = (n.Binary("/=", n.Component(record, family.tag), family.number(member)) for member in kinds)
            wrong = build.connect("and", tests)
            message = f"{dummy.name} must be of the type {' or '.join(member.name for member in kinds)}"
            body = (n.Check(intrinsics.make("any", wrong) if dummy.rank else wrong, message, pos=pos),)
        for test in reversed(presence_tests(record)) if body else ():
            body = (n.If(test, body, pos=pos),)
        return body

    def _select(self, stmt: n.SelectType) -> list[n.Stmt]:
        if walk.holds(stmt.selector, n.FunctionCall) and (stmt.default or stmt.cases):  # it is called only once
            dims, owner = (n.Dim(),) * stmt.selector.rank, (stmt.default or stmt.cases[0]).name.symbol.owner
            name = n.Var(n.Symbol("selected", stmt.selector.type, dims, owner=owner, pos=stmt.pos))
            return [
                n.Associate((name,), (stmt.selector,), (*self._select(replace(stmt, selector=name)),), pos=stmt.pos)
            ]
        family, chosen = self.families[stmt.selector.type.derived], dict[int, list[n.DerivedType]]()
        cases = [*stmt.cases, *filter(None, [stmt.default])]
        guards = [(case.name.type.derived, case.name.type.polymorphic) for case in stmt.cases]
        for member in family.members:
            fits = [(member, False), *((ancestor, True) for ancestor in lineage(member))]
            chosen.setdefault(next((guards.index(f) for f in fits if f in guards), len(guards)), []).append(member)
        chain: n.Body = ()
        for index in sorted(chosen.keys() & range(len(cases)), reverse=True):
            body = (n.Associate((cases[index].name,), (stmt.selector,), cases[index].body, pos=stmt.pos),)
            test = family.test(stmt.selector, chosen[index])
            chain = body if test == build.TRUE else (n.If(test, body, chain, pos=stmt.pos),)
        return list(chain)

    def _retyped(self, node: Any) -> Any:
        match node:
            case n.Component(base, field):
                return n.Component(base, self.same.get(field, field))
            case n.Var() | n.Index() | n.Paren():
                return replace(node)  # takes the new type of what it is made of
            case n.Structure(values, n.Type(derived=n.DerivedType() as derived)) if derived in self.families:
                family: _Family | None = self.families[derived]
                assert family
                fields = (self.same.get(field, field) for field in derived.fields)
                given: dict[n.Symbol | None, n.Expr | None] = dict(zip(fields, values, strict=True))
                given[family.tag] = family.number(derived)
                filled = (
                    given[f] if f in given else walk.rewrite((_initial(f),), self._retyped)[0] for f in family.fields
                )
                return n.Structure(tuple(filled), self._type(node.type))
            case n.FunctionCall() | n.ArrayConstructor() | n.Intrinsic() if node.type.derived:
                return replace(node, type=self._type(node.type))
        return node


def _transferred(stmt: n.Io) -> list[n.Type]:
    items = [*stmt.items, *(item for loop in walk.find(stmt.items, n.ImpliedDo) for item in loop.items)]
    items += stmt.namelist.variables if stmt.namelist else ()
    return [item.type for item in items if isinstance(item, n.Expr)]


def _blank(type: n.Type) -> n.Expr:
    if not type.derived:
        return zero(type)
    return n.Structure(tuple(map(_initial, type.derived.fields)), type)


def _initial(field: n.Symbol) -> n.Expr | None:
    return None if _is_deferred(field) else field.init or _blank(field.type)


def _without_names(tree: Any) -> Any:
    return walk.rewrite(tree, lambda e: (isinstance(e, n.Var) and constants.fold(e)) or e)


def _reached(program: n.Program) -> n.Program:
    """Without the bindings of types that no value has."""
    keys = [key for key, p in program.procedures.items() if key in program.entries or p.unit == "block data"]
    keys += callees([symbol.init for symbol in all_symbols(program)])
    every = program.procedures
    kept = set(closure(keys, lambda key: callees([every[key].body, sizes(declared_symbols(every[key]))])))
    return replace(program, procedures={key: p for key, p in every.items() if key in kept})
