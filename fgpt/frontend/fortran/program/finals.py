"""Spells out the calls of FINAL procedures, in gfortran's order. The IR's types have none.

A finaliser that only clears its own object is left out. Where versions of gfortran differ, as on assignment, one that
does more than free memory is refused.
"""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import IntEnum
from typing import Any

from fgpt.frontend.fortran.calls import standins, targets
from fgpt.frontend.fortran.declarations import signatures
from fgpt.frontend.fortran.names.scopes import Context, Resolver
from fgpt.frontend.fortran.types import values
from fgpt.ir import build, intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.errors import Position, Refusal, refuse


class Work(IntEnum):
    NOTHING = 0
    FREEING = 1  # of what pointers point to, which shows only in the memory that is used
    MORE = 2


class Finalisers:
    """Those of the types that a program reaches."""

    def __init__(self, library: Resolver, types: Sequence[n.DerivedType]) -> None:
        self.library, self.types = library, types
        self.own = functools.cache(self._own)
        self.work = functools.cache(lambda type: max((work for _, work in self.below(type)), default=Work.NOTHING))

    def _own(self, type: n.DerivedType) -> dict[n.Procedure, Work]:
        definition, found = self.library.definitions[type], {}
        for name, pos in definition.finals.items():
            cx = Context(definition.scope, pos)
            callee = targets.procedure_value(cx, name, cx.scope.find(name))
            procedure = signatures.of_value(self.library, callee)
            if not procedure or len(procedure.args) != 1:
                raise cx.refuse(f"the FINAL procedure '{name}' must have one argument")
            found[procedure] = Work.NOTHING if self.is_ignored(procedure) else _work(self.library, procedure.key, ())
        return found

    def is_ignored(self, final: n.Procedure) -> bool:
        return standins.action(self.library, final.name, final.key) == "ignore"

    def family(self, type: n.Type) -> list[n.DerivedType]:
        """The dynamic types that it may have."""
        if type.polymorphic:
            return [other for other in self.types if values.extends(other, type.derived) and not other.abstract]
        return [type.derived] if type.derived else []

    def below(self, type: n.Type) -> Iterator[tuple[n.Procedure, Work]]:
        """The finalisers that an object may run, with those of its parents and components."""
        found = self.family(type)
        for derived in found:
            yield from self.own(derived).items()
            inner = (each for field in derived.fields if not field.pointer for each in self.family(field.type))
            found += [each for each in dict.fromkeys([derived.parent, *inner]) if each and each not in found]

    def refusal(self, pos: Position, type: n.Type, what: str) -> Refusal:
        name = max(self.below(type), key=lambda pair: pair[1])[0].name
        hint = f"If what {name} does is not needed, pass --ignore {name}."
        return refuse(pos, f"{what} may run the FINAL procedure '{name}', which cannot be followed here", hint)


def _work(library: Resolver, key: str, path: tuple[str, ...]) -> Work:
    """What a procedure does besides changing its arguments and locals."""
    procedure = None if key in path else library.running(key)
    if procedure is None:
        return Work.MORE
    if any(s.storage is n.Storage.LOCAL and _may_be_final(library, s.type) for s in walk.symbols(procedure.body)):
        return Work.MORE
    found = Work.NOTHING
    for node in walk.walk(procedure.body):
        match node:
            case n.Assign(target) | n.Deallocate(target) | n.PointerAssign(target) | n.Do(target):
                stat = node.stat if isinstance(node, n.Deallocate) else None
                if not _is_own(target, not isinstance(node, n.Assign)) or (stat and not _is_own(stat, False)):
                    return Work.MORE
                freed = isinstance(node, n.Deallocate) and walk.last_name(target)
                if freed and freed.pointer:
                    found = Work.MORE if _may_be_final(library, freed.type) else max(found, Work.FREEING)
            case n.Call(n.ProcedureRef(callee), args) | n.FunctionCall(n.ProcedureRef(callee), args):
                shared = any(walk.root(value) and not _is_own(value, False) for value in filter(None, args))
                found = Work.MORE if shared else max(found, _work(library, callee, (*path, key)))
            case n.Stmt() | n.FunctionCall() if not isinstance(node, _CONTROL):
                return Work.MORE
    return found


_CONTROL = (n.Comment, n.If, n.Select, n.While, n.Block, n.Exit, n.Cycle, n.Return, n.Goto, n.Label)


def _is_own(target: n.Expr, association: bool) -> bool:
    """Whether it is part of an argument or a local. With `association`, a pointer at its end stands for itself."""
    names = [node.field if isinstance(node, n.Component) else node.symbol for node in _parts(target)]
    return not names[-1].is_state and not any(symbol.pointer for symbol in names[association:])


def _parts(target: Any) -> Iterator[n.Component | n.Var]:
    while target is not None:
        yield from [target] * isinstance(target, n.Component | n.Var)
        target = getattr(target, "base", None)


def _may_be_final(library: Resolver, type: n.Type) -> bool:
    found = list(walk.lineage(type.derived))
    for derived in found:
        inner = (each for field in derived.fields if not field.pointer for each in walk.lineage(field.type.derived))
        found += [each for each in inner if each not in found]
    return type.polymorphic or any(library.definitions[derived].finals for derived in found)


class Finalising:
    """Rewrites one procedure. The variables that it adds stand in BLOCKs."""

    def __init__(self, finalisers: Finalisers, procedure: n.Procedure, mentioned: Iterable[n.Symbol]) -> None:
        self.finalisers, self.work, self.procedure = finalisers, finalisers.work, procedure
        self.mentioned = list(mentioned)
        self.added: list[n.Symbol] = []

    def body(self, body: n.Body, is_entry: bool) -> n.Body:
        procedure = self.procedure
        for dummy in procedure.args:
            if dummy.by_value or (is_entry and dummy.intent == "out" and not dummy.pointer):
                self.require_no_effect(dummy.pos, dummy.type, f"passing the argument '{dummy.name}'")
        body = walk.map_statements(body, self.statement)
        library = self.finalisers.library
        own = [s for s in self.mentioned if (e := library.declared.get(s)) and e.scope.kind == "procedure"]
        own = [s for s in own if s.owner == procedure.key and s is not procedure.result]
        return self.scoped(body, own, procedure.end) if procedure.unit == "procedure" else body

    def require_no_effect(self, pos: Position, type: n.Type, what: str) -> None:
        if self.work(type) is Work.MORE:
            raise self.finalisers.refusal(pos, type, what)

    def scoped(self, body: n.Body, symbols: Iterable[n.Symbol], pos: Position) -> n.Body:
        """Finalise variables wherever the statements are left. gfortran goes backwards through the alphabet."""
        chosen = [s for s in symbols if s.storage is n.Storage.LOCAL and not s.pointer and self.work(s.type)]
        chosen.sort(key=lambda symbol: symbol.name, reverse=True)
        if not chosen:
            return body
        labels = {label.number for label in walk.find(body, n.Label)}
        leaving = [*walk.jumps_out(body), *(j for j in walk.find(body, n.Goto) if j.number not in labels)]

        def calls() -> list[n.Stmt]:
            return [stmt for symbol in chosen for stmt in self.variable(n.Var(symbol), pos)]

        return (*walk.map_statements(body, lambda s: [*calls(), s] if s in leaving else s), *calls())

    def statement(self, stmt: n.Stmt) -> n.Stmt | list[n.Stmt]:
        own, pos = walk.header(stmt), stmt.pos
        for node in walk.find(own, n.FunctionCall, n.Structure, n.ArrayConstructor, n.Paren, n.Intrinsic):
            if not values.is_null(node):
                self.require_no_effect(pos, node.type, "a value of this type")
        for call in walk.find(own, n.FunctionCall):
            for value, _ in self.reset(call):
                self.require_no_effect(pos, value.type, "an INTENT(OUT) argument of a function")
        match stmt:
            case n.Assign(target):
                self.require_no_effect(pos, target.type, "this assignment")
            case n.Block(body, variables):
                return walk.changed(stmt, body=self.scoped(body, (each.symbol for each in variables), pos))
            case n.Deallocate(target):
                return [*self.variable(target, pos), stmt]
            case n.IntrinsicCall("move_alloc", (_, n.Expr() as target, *_)):
                return [*self.variable(target, pos), stmt]
            case n.Call():
                return [*(new for value, dummy in self.reset(stmt) for new in self.argument(value, dummy, pos)), stmt]
        return stmt

    def reset(self, call: n.Call | n.FunctionCall) -> list[tuple[n.Expr, n.Symbol]]:
        """The arguments that are INTENT(OUT), with their dummies."""
        library, callee = self.finalisers.library, call.callee
        given = [value for value in call.args if value and self.work(value.type)]
        if not given:
            return []
        interface = signatures.of_value(library, callee)
        if isinstance(callee, n.Binding) and callee.object.type.derived:
            interface = targets.bound_interface(library, callee.object.type.derived, callee.name)
        if interface is None:
            for value in given:
                self.require_no_effect(getattr(call, "pos", self.procedure.pos), value.type, "a call without interface")
            return []
        pairs = zip(call.args, interface.args, strict=False)
        found = [(v, dummy) for v, dummy in pairs if v in given and v and dummy.intent == "out" and not dummy.pointer]
        return sorted(found, key=lambda pair: not pair[1].allocatable)  # which the caller frees, before the call

    def argument(self, value: n.Expr, dummy: n.Symbol, pos: Position) -> list[n.Stmt]:
        narrowed = value.type.derived is not dummy.type.derived or value.type.polymorphic
        if (narrowed and not dummy.type.polymorphic) or value.rank != dummy.rank:
            self.require_no_effect(pos, value.type, "an INTENT(OUT) dummy of another type or rank")
            return []
        made = self.variable(value, pos)
        symbol = walk.root(value)
        if made and symbol and symbol.optional and isinstance(value, n.Var):
            return [n.If(intrinsics.make("present", value), tuple(made), pos=pos)]
        return made

    # ------------------------------------------------------------ one object

    def variable(self, value: n.Expr, pos: Position, path: tuple[n.Type, ...] = ()) -> list[n.Stmt]:
        """`path` holds the types of the records that it is a component of."""
        if not self.work(value.type):
            return []
        if value.type in path or (value.type.polymorphic and value.rank):
            self.require_no_effect(pos, value.type, "the end of a recursive record, or of a CLASS array,")
            return []
        path = (*path, value.type)
        if value.type.polymorphic:
            names = [
                self.symbol("object", n.Type(n.Base.DERIVED, derived=d)) for d in self.finalisers.family(value.type)
            ]
            cases = tuple(n.TypeCase(name, body) for name in names if (body := tuple(self.record(name, pos, path))))
            made: list[n.Stmt] = [n.SelectType(value, cases, pos=pos)] * bool(cases)
        else:
            made = self.record(value, pos, path)
        symbol = walk.last_name(value) if isinstance(value, n.Var | n.Component) else None
        if made and symbol and (symbol.allocatable or symbol.pointer):
            return [n.If(intrinsics.make("associated" if symbol.pointer else "allocated", value), tuple(made), pos=pos)]
        return made

    def record(self, value: n.Expr, pos: Position, path: tuple[n.Type, ...]) -> list[n.Stmt]:
        """For the type and then each ancestor: its own finaliser, and then its own components."""
        made: list[n.Stmt] = []
        for type in walk.lineage(value.type.derived):
            own = self.finalisers.own(type)
            fitting = [p for p in own if p.args[0].rank == value.rank] or [p for p in own if p.elemental]
            if fitting and not self.finalisers.is_ignored(fitting[0]):
                made += self.call(fitting[0], value, type, pos)
            made += self.each(value, pos, functools.partial(self.components, type, pos, path))
        return made

    def components(self, type: n.DerivedType, pos: Position, path: tuple[n.Type, ...], one: n.Expr) -> list[n.Stmt]:
        fields = (field for field in self.finalisers.library.definitions[type].fields if not field.pointer)
        return [stmt for field in fields for stmt in self.variable(n.Component(one, field), pos, path)]

    def call(self, final: n.Procedure, value: n.Expr, type: n.DerivedType, pos: Position) -> list[n.Stmt]:
        """An ancestor's finaliser works on a copy of the components that it knows."""
        callee = n.ProcedureRef(final.key)
        if type is value.type.derived:
            return [n.Call(callee, (value,), pos=pos)]
        if final.args[0].rank or final.args[0].target:
            self.require_no_effect(pos, value.type, "the end of an extended type")
            return []

        def on_copy(one: n.Expr) -> list[n.Stmt]:
            copy = self.symbol("parent", n.Type(n.Base.DERIVED, derived=type))
            pairs = [(n.Component(copy, field), n.Component(one, field)) for field in type.fields]
            steps = (*(_move(*pair, pos) for pair in pairs), n.Call(callee, (copy,), pos=pos))
            return [n.Block((*steps, *(_move(b, a, pos) for a, b in pairs)), (copy,), pos=pos)]

        return self.each(value, pos, on_copy)

    def each(self, value: n.Expr, pos: Position, make: Callable[[n.Expr], list[n.Stmt]]) -> list[n.Stmt]:
        """What `make` gives for a scalar, for each element."""
        if not value.rank:
            return make(value)
        counters = [self.symbol("element", n.INTEGER) for _ in range(value.rank)]
        alias = value if walk.is_whole(value) else self.symbol("elements", value.type, value.rank)
        if not (body := make(n.Index(alias, tuple(counters)))):
            return []
        axes = [(build.inquiry("lbound", alias, i), build.inquiry("ubound", alias, i)) for i in range(value.rank)]
        loops = build.nest([(i, *ends, build.ONE) for i, ends in zip(counters, axes, strict=True)], body, pos)
        if isinstance(alias, n.Var) and alias is not value:
            loops = (n.Associate((alias,), (value,), loops, pos=pos),)
        return [n.Block(loops, tuple(counters), pos=pos)]

    def symbol(self, stem: str, type: n.Type, rank: int = 0) -> n.Var:
        name = f"final_{stem}{len(self.added) + 1}"
        self.added.append(n.Symbol(name, type, (n.Dim(),) * rank, owner=self.procedure.key, pos=self.procedure.pos))
        return n.Var(self.added[-1])


def _move(target: n.Component, value: n.Component, pos: Position) -> n.Stmt:
    if target.field.allocatable:
        return intrinsics.resolve_call("move_alloc", [(None, value), (None, target)], pos=pos)
    return (n.PointerAssign if target.field.pointer else n.Assign)(target, value, pos=pos)
