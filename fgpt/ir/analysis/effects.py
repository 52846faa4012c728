"""What statements and procedures read, write and do, followed through calls.

A write through a pointer or an ASSOCIATE name counts as a write of that name alone; run the passes that
remove them first where that matters.

What is found stays on each statement and procedure. So the effects of a new version of a program cost only as much
as the statements that a pass has changed, and the calls that lead to them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, TypeVar

from fgpt.graphs import closure
from fgpt.ir import build, intrinsics
from fgpt.ir import nodes as n
from fgpt.ir.affine import Linear, difference, linear
from fgpt.ir.analysis.logic import conjuncts
from fgpt.ir.declarations import declared_symbols, sizes
from fgpt.ir.walk import (
    bodies,
    calls,
    children,
    find,
    header,
    holds,
    last_name,
    map_children,
    parts,
    root,
    statements,
    subscripts_in,
    substitute,
    symbols,
)

T = TypeVar("T")

SHAPE_INQUIRIES = ("size", "shape", "lbound", "ubound", "len", "present", "allocated")
_PARAMETER = n.Storage.PARAMETER
_IO_RESULTS = ("iostat", "iomsg", "size", "newunit")
_INQUIRE_INPUTS = ("unit", "file")


@dataclass(slots=True)
class Access:
    """One use of a variable. `expr` is its designator, or None where a callee reaches it directly."""

    symbol: n.Symbol
    expr: n.Expr | None
    write: bool = False
    certain: bool = False  # a write that always happens, to all of `expr`
    callee: n.Procedure | None = None
    formal: n.Symbol | None = None  # what the callee calls it
    call: n.Call | n.FunctionCall | None = None


@dataclass(slots=True)
class Effect:
    """For a procedure, `reads` and `writes` hold only what callers can see: dummies, host variables and state."""

    reads: dict[n.Symbol, None] = field(default_factory=dict)
    writes: dict[n.Symbol, None] = field(default_factory=dict)
    reshapes: dict[n.Symbol, None] = field(default_factory=dict)  # allocated, deallocated or maybe reallocated
    # "stop", "print", "io" (any other I/O, or a clock), "loop", "iterate" (open-ended), "replaced", "unknown" (callee)
    actions: set[str] = field(default_factory=set)
    needs: dict[n.Symbol, set[n.Symbol]] = field(default_factory=dict)  # the dummies without which state is not written

    def merge(self, other: Effect) -> None:
        self.reads |= other.reads
        self.writes |= other.writes
        self.reshapes |= other.reshapes
        self.actions |= other.actions


def formals(procedure: n.Procedure) -> tuple[n.Symbol, ...]:
    """What a call's arguments stand for. A Call of a function has one more than it has dummies: the result."""
    return (*procedure.args, procedure.result) if procedure.result else procedure.args


def pairs(call: n.Call | n.FunctionCall, callee: n.Procedure) -> list[tuple[n.Symbol, n.Expr]]:
    return [(formal, actual) for formal, actual in zip(formals(callee), call.args, strict=False) if actual is not None]


def actuals(call: n.Call | n.FunctionCall, callee: n.Procedure) -> dict[n.Symbol, n.Expr]:
    """The same by dummy. Do not change the result."""
    if call._actuals is None or call._actuals[:2] != (callee.args, callee.result):
        call._actuals = callee.args, callee.result, dict(pairs(call, callee))
    return call._actuals[2]  # type: ignore[no-any-return]


def by_storage(formal: n.Symbol) -> bool:
    """Whether a dummy takes the elements of its actual argument in storage order."""
    return bool(formal.dims) and (formal.dims[-1].upper is not None or formal.dims[-1].assumed_size)


def dummy_extents(formal: n.Symbol, call: n.Call | n.FunctionCall, callee: n.Procedure) -> list[n.Expr | None]:
    """The declared shape of a dummy in the caller's terms; None where the actual argument decides."""
    return [size and at_call(size, call, callee) for size in build.declared_extents(formal)]


def at_call(expr: n.Expr, call: n.Call | n.FunctionCall, callee: n.Procedure) -> n.Expr:
    """A bound or length of the callee's in the caller's terms. A dummy array has a shape and bounds of its own."""
    given = actuals(call, callee)

    def array(dummy: n.Symbol, whole: bool = True) -> n.Expr:
        actual, extents = given[dummy], dummy_extents(dummy, call, callee)
        fits = not by_storage(dummy) or has_shape(actual, extents if whole else [*extents[:-1], None])
        if fits and (whole or root(actual)):
            return actual
        if isinstance(actual, n.Index) and not actual.rank:
            return n.View(actual.base, build.offset_of(actual), tuple(extents))
        return n.View(actual, build.ZERO, tuple(build.shape(actual) if fits else extents))

    def visit(node: Any) -> Any:
        match node:
            case n.Var(symbol) if symbol in given:
                return array(symbol) if symbol.rank else given[symbol]
            case n.Index(n.Var(symbol) as dummy, parts) if symbol in given:
                lowers = tuple(visit(build.lower(dummy, axis)) for axis in range(dummy.rank))
                return build.select(array(symbol, bool(node.rank)), map_children(parts, visit), lowers)
        return map_children(node, visit)

    return visit(expr)  # type: ignore[no-any-return]


def in_caller(form: Linear, call: n.Call | n.FunctionCall, callee: n.Procedure) -> Linear | None:
    """A sum of the callee's on entry, in the caller's terms. None if it uses what only the callee knows."""
    actuals = {formal: actual for formal, actual in pairs(call, callee) if not formal.rank}
    known = all(s in actuals or s.is_state or s.storage is n.Storage.PARAMETER for s in form.symbols())
    return linear(substitute(form.expr(), actuals)) if known else None


def has_shape(actual: n.Expr, extents: list[n.Expr | None]) -> bool:
    """Whether it provably has the extents that are given."""
    if actual.rank != len(extents):
        return False
    return all(size is None or difference(size, build.extent(actual, i)) == 0 for i, size in enumerate(extents))


def is_internal_file(stmt: n.Io) -> bool:
    unit = stmt.get("unit")
    return unit is not None and unit.type.base is n.Base.CHARACTER


def is_print(stmt: n.Io) -> bool:
    """A formatted WRITE that sets no variable."""
    plain = all(s.name in ("unit", "fmt", "advance") for s in stmt.specifiers)
    return stmt.action == "write" and plain and stmt.get("fmt") is not None and not is_internal_file(stmt)


def is_result(stmt: n.Io, name: str) -> bool:
    """Whether the statement sets the variable given for this specifier."""
    return name in _IO_RESULTS or (stmt.action == "inquire" and name not in _INQUIRE_INPUTS)


def reallocates(stmt: n.Assign) -> bool:
    symbol = last_name(stmt.target) if stmt.value.rank and isinstance(stmt.target, n.Var | n.Component) else None
    return bool(symbol and symbol.allocatable and symbol.rank)


class Known:
    """What has been found out about a statement or a procedure.

    It holds as long as its `stamp` does: no symbol has changed, and no procedure that it calls, however indirectly.
    """

    __slots__ = ("stamp", "accesses", "effect", "flow", "answers", "fingerprint")

    def __init__(self, stamp: object, effect: Effect | None = None) -> None:
        self.stamp, self.effect = stamp, effect
        self.accesses: list[Access] | None = None
        self.flow: Any = None
        self.answers: dict[object, Any] | None = None
        self.fingerprint = b""  # of a procedure and all that it calls, where work on it can be kept


_NOTHING = Known(None, Effect())  # of a procedure that is yet to be summarised


class Effects:
    def __init__(self, program: n.Program) -> None:
        self.program, self.edition = program, n.Declaration.edition
        self.calls = {key: _callees(procedure) for key, procedure in program.procedures.items()}
        self.order, self.recursive = _callees_first(self.calls)
        self._procedures = dict.fromkeys(program.procedures, _NOTHING)
        self._procedures |= {key: Known(None, Effect()) for key in self.recursive}  # so that no earlier stamp fits
        while self._summarise() and self.recursive:
            pass

    def procedure(self, procedure: n.Procedure) -> Effect:
        return self._procedures[procedure.key].effect  # type: ignore[return-value]

    def callee(self, call: n.Call | n.FunctionCall) -> n.Procedure | None:
        """None where only the run decides."""
        return self.program.procedures.get(call.callee.key) if isinstance(call.callee, n.ProcedureRef) else None

    def called(self, tree: Any) -> list[tuple[n.Call | n.FunctionCall, n.Procedure]]:
        """The calls in a tree that name their procedure, each with that."""
        return [(call, callee) for call in calls(tree) if (callee := self.callee(call))]

    def arguments(self, tree: Any) -> list[tuple[n.Symbol, n.Expr]]:
        """The dummies and actual arguments of all those calls."""
        return [pair for call, callee in self.called(tree) for pair in pairs(call, callee)]

    def reached(self, keys: list[str]) -> list[str]:
        """These procedures, and all that they call, however indirectly."""
        return closure(keys, self.calls.__getitem__)

    @cached_property
    def overlaid(self) -> set[n.Symbol]:
        """The variables that may have other names, by EQUIVALENCE or COMMON."""
        members = {s for scope in self.program.scopes for block in scope.commons for s in block.members}
        return members | {s for s in self.equivalenced if s.storage is not _PARAMETER}

    @cached_property
    def equivalenced(self) -> set[n.Symbol]:
        """The variables of EQUIVALENCE statements, and the other members of their COMMON blocks."""
        found = set(symbols([scope.equivalences for scope in self.program.scopes]))
        blocks = (block.members for scope in self.program.scopes for block in scope.commons)
        return found.union(*(members for members in blocks if found.intersection(members)))

    def known(self, stmt: n.Stmt) -> Known:
        known: Known | None = stmt._known
        if known is None or known.stamp is not self.edition:
            stamp = self._stamp(_callees(stmt))
            if known is None or known.stamp != stamp:
                known = stmt._known = Known(stamp)
        return known

    def answer(self, procedure: n.Procedure, question: object, find_out: Callable[[], T]) -> T:
        """Keeps the result of any analysis of a procedure, until it or one that it calls changes."""
        if procedure is not self.program.procedures.get(procedure.key):
            return find_out()
        known = self._procedures[procedure.key]
        answers = known.answers = known.answers or {}
        if question not in answers:
            answers[question] = find_out()
        return answers[question]  # type: ignore[no-any-return]

    def rewritten(self, procedure: n.Procedure, key: object, rewrite: Callable[[], n.Procedure]) -> n.Procedure:
        """As `kept`, for a pass. Only a procedure that it changes is stored."""
        return self.kept(procedure, key, lambda: None if (new := rewrite()) is procedure else new) or procedure

    def kept(self, procedure: n.Procedure, key: object, compute: Callable[[], T]) -> T:
        """Keeps a result for later runs. It may depend on the procedure, on those it calls, the options and `key`.

        `compute` must change nothing. The result is pickled, and symbols in it come back as this run's own.
        """
        current = procedure is self.program.procedures.get(procedure.key) and self.edition is n.Declaration.edition
        fingerprint = self._procedures[procedure.key].fingerprint if current else b""
        return self.program.cache.get(fingerprint, key, compute) if fingerprint else compute()

    def _stamp(self, keys: list[str]) -> object:
        return (self.edition, *map(self._procedures.get, keys)) if keys else self.edition

    def of(self, tree: n.Stmt | n.Body) -> Effect:
        """The effect of statements and all that is nested in them. Do not change the result."""
        if isinstance(tree, tuple):
            effect = Effect()
            for stmt in tree:
                effect.merge(self.of(stmt))
            return effect
        known = self.known(tree)
        if known.effect is None:
            effect = self._own(tree)
            for inner in bodies(tree):
                for stmt in inner:
                    effect.merge(self.of(stmt))
            known.effect = effect
        return known.effect

    def accesses(self, stmt: n.Stmt) -> list[Access]:
        """Those of the statement itself, without those nested in it. Do not change the result."""
        known = self.known(stmt)
        if known.accesses is None:
            known.accesses = list(self._accesses(stmt))
        return known.accesses

    def _accesses(self, stmt: n.Stmt) -> Iterator[Access]:
        match stmt:
            case n.Assign() | n.Move():
                yield from self.reads(stmt.value)
                yield from self._write(stmt.target, certain=True)
            case n.PointerAssign(target, value, bounds):
                yield from self.reads((value, bounds))
                yield from self._write(target)
            case n.Do():
                yield from self.reads((stmt.start, stmt.stop, stmt.step, stmt.running))
                yield from self._write(stmt.var, certain=True)
            case n.Call():
                yield from self._call(stmt)
            case n.IntrinsicCall(name, args):
                spec = intrinsics.TABLE[name]
                yield from self.reads(args)
                for param, arg in zip(spec.params, args, strict=False):
                    if arg is not None and (param in spec.writes or name == "move_alloc"):
                        yield from self._write(arg)
            case n.Allocate() | n.Deallocate():
                if isinstance(stmt, n.Allocate):
                    yield from self.reads((stmt.dims, stmt.source, stmt.type))
                yield from self._write(stmt.target, certain=True)
                yield from self._write(stmt.stat, certain=True)
            case n.Io():
                yield from self._io(stmt)
            case n.Check(condition):
                sized = {id(call.args[0]) for call in find(condition, n.Intrinsic) if call.name == "size"}
                yield from (access for access in self.reads(condition) if id(access.expr) not in sized)
            case n.Block():
                yield from self.reads([var.symbol.dims for var in stmt.locals])
            case _:
                yield from self.reads(header(stmt))

    def reads(self, tree: Any) -> list[Access]:
        """The accesses made by evaluating expressions."""
        found: list[Access] = []
        stack, measured = [tree], set[n.Symbol]()
        while stack:  # most of what is analysed passes here, so it avoids `match`, which is slow
            node = stack.pop()
            cls = node.__class__
            if cls is n.Var:
                if node.symbol.storage is not _PARAMETER:
                    found.append(Access(node.symbol, node))
            elif cls is n.Binary:
                stack += (node.right, node.left)
            elif cls is n.Literal or node is None:
                pass
            elif cls is tuple or cls is list:
                stack += node[::-1]
            elif symbol := root(node):
                if symbol.storage is not _PARAMETER:
                    found.append(Access(symbol, node))
                stack.append(subscripts_in(node))
            elif cls is n.FunctionCall:
                found += self._call(node)
            elif cls is n.Intrinsic and (symbol := _measured(node)):
                stack += (node.args[1:], () if symbol in measured else symbol.dims)
                measured.add(symbol)
            elif cls is n.ImpliedDo:
                found += [access for access in self.reads(node.items) if access.symbol is not node.var.symbol]
                stack += (node.start, node.stop, node.step)
            else:
                stack += children(node)[::-1]
        return found

    def _write(self, target: n.Expr | None, certain: bool = False) -> Iterator[Access]:
        if target is not None and (symbol := root(target)):
            yield from self.reads(subscripts_in(target))
            yield Access(symbol, target, True, certain and not isinstance(target, n.Substring))
            for part in parts(symbol) if symbol.parts else ():
                yield Access(part, n.Var(part), True, certain)

    def _io(self, stmt: n.Io) -> Iterator[Access]:
        reading = stmt.action == "read"
        for specifier in stmt.specifiers:
            if is_result(stmt, specifier.name):
                yield from self._write(specifier.value, certain=specifier.name != "iomsg")
            elif specifier.name == "unit" and is_internal_file(stmt) and not reading:
                yield from self._write(specifier.value, certain=specifier.value.rank == 0)
            else:
                yield from self.reads(specifier.value)
        items: list[n.Expr | n.ImpliedDo] = [*stmt.items, *(stmt.namelist.variables if stmt.namelist else ())]
        yield from self.reads((items, stmt.namelist and stmt.namelist.lowers))
        while items:
            item = items.pop()
            if isinstance(item, n.ImpliedDo):
                items += item.items
                yield from self._write(item.var)
            elif reading:  # what its subscripts read has been given, but for the counters, which have no value before
                yield from (access for access in self._write(item) if access.write)

    def _call(self, call: n.Call | n.FunctionCall) -> Iterator[Access]:
        callee = self.callee(call)
        if callee is None:
            yield from self.reads((call.callee, call.args))
            for actual in call.args:
                yield from self._write(actual)
            return
        effect = self.procedure(callee)
        for formal, actual in pairs(call, callee):
            symbol = root(actual)
            if symbol is None or symbol.storage is n.Storage.PARAMETER:
                yield from self.reads(actual)
                continue
            yield from self.reads(subscripts_in(actual))
            if formal in effect.reads or (formal not in effect.writes and formal is not callee.result):
                yield Access(symbol, actual, callee=callee, formal=formal, call=call)
            if formal in effect.writes or formal is callee.result:
                yield Access(symbol, actual, True, callee=callee, formal=formal, call=call)
        own, written = set(formals(callee)), effect.writes
        if effect.needs:
            given = {formal for formal, _ in pairs(call, callee)}
            written = {symbol: None for symbol in written if effect.needs.get(symbol, given) <= given}
        for write, touched in ((False, effect.reads), (True, written)):
            yield from (Access(s, None, write, callee=callee, formal=s, call=call) for s in touched if s not in own)

    def _own(self, stmt: n.Stmt) -> Effect:
        effect = Effect()
        for access in self.accesses(stmt):
            (effect.writes if access.write else effect.reads)[access.symbol] = None
            if access.callee and access.formal in self.procedure(access.callee).reshapes:
                effect.reshapes[access.symbol] = None
        for call in calls(header(stmt)) if holds(stmt, n.Call, n.FunctionCall) else ():
            callee = self.callee(call)
            effect.actions |= self.procedure(callee).actions if callee else {"unknown"}
        match stmt:
            case n.Assign() if not reallocates(stmt):
                pass
            case n.Stop():
                effect.actions.add("stop")
            case n.Io() if not is_internal_file(stmt) and stmt.action != "flush":
                effect.actions.add("print" if is_print(stmt) else "io")
            case n.IntrinsicCall("move_alloc"):
                effect.reshapes |= effect.writes
            case n.IntrinsicCall(name) if name not in ("mvbits", "flush", "_random_number", "_random_seed"):
                effect.actions.add("stop" if name in ("abort", "exit") else "io")
            case n.Allocate() | n.Deallocate() | n.Move() | n.Assign() if symbol := root(stmt.target):
                effect.reshapes[symbol] = None
            case n.Do():
                effect.actions.add("loop")
            case n.While() | n.Goto():
                effect.actions |= {"loop", "iterate"}
        return effect

    def _summarise(self) -> bool:
        """Whether any summary differs from that of the round before."""
        changed = False
        for key in self.order:
            procedure, before = self.program.procedures[key], self._procedures[key]
            stamp, known = self._stamp(self.calls[key]), procedure._known
            if known is None or known.stamp != stamp:
                known = self._renewed(procedure, stamp)
            if before is _NOTHING or before.effect != known.effect:
                changed, procedure._known, self._procedures[key] = True, known, known
        return changed

    def _renewed(self, procedure: n.Procedure, stamp: object) -> Known:
        known, cache = Known(stamp), self.program.cache
        # What is found round a recursion depends on where the search entered it, so that is never kept.
        others = (
            [self._procedures.get(key, _NOTHING).fingerprint for key in self.calls[procedure.key]] if cache else [b""]
        )
        if all(others):
            known.fingerprint = cache.fingerprint(procedure, others)
            known.effect = cache.get(known.fingerprint, "effects", lambda: self._summary(procedure))
        else:
            known.effect = self._summary(procedure)
        return known

    def _summary(self, procedure: n.Procedure) -> Effect:
        inner = self.of(procedure.body)
        declared = (*formals(procedure), *procedure.locals)
        inner.reads |= {a.symbol: None for a in self.reads(sizes(declared))}
        if procedure.replacement:
            inner.actions.add("replaced")
            inner.reads |= {s: None for s in procedure.args if s.intent != "out"}
            inner.writes |= {s: None for s in formals(procedure) if s.intent != "in"}
        for symbol in procedure.args:
            if symbol.intent == "out" and symbol.allocatable:
                inner.writes[symbol] = inner.reshapes[symbol] = None
        own = {s for s in declared if s.storage is n.Storage.LOCAL} - set(formals(procedure))
        for stmt in statements(procedure.body, n.Block, n.Associate):
            if isinstance(stmt, n.Block | n.Associate):
                own |= {v.symbol for v in (stmt.locals if isinstance(stmt, n.Block) else stmt.names)}
        own = {s for s in own if not s.is_state}
        return Effect(
            {s: None for s in inner.reads if s not in own},
            {s: None for s in inner.writes if s not in own and not s.by_value},
            {s: None for s in inner.reshapes if s not in own},
            inner.actions,
            self._needs(procedure, inner),
        )

    def _needs(self, procedure: n.Procedure, effect: Effect) -> dict[n.Symbol, set[n.Symbol]]:
        """`logical :: given = .false.` has SAVE, so `if (present(x)) given = .true.` would tie all calls together."""
        needs: dict[n.Symbol, set[n.Symbol]] = {}
        if any(symbol.optional for symbol in procedure.args) and any(symbol.is_state for symbol in effect.writes):
            for stmt in procedure.body:
                tested = _present(stmt.condition) if isinstance(stmt, n.If) and not stmt.otherwise else set()
                tested = set() if holds(header(stmt), n.FunctionCall) else tested.intersection(procedure.args)
                needs |= {s: needs.get(s, tested) & tested for s in self.of(stmt).writes if s.is_state}
        return {symbol: tested for symbol, tested in needs.items() if tested and not holds(procedure, n.Goto)}


def _present(condition: n.Expr) -> set[n.Symbol]:
    """The dummies that are present if it holds."""
    return {
        *symbols([part for part in conjuncts(condition) if isinstance(part, n.Intrinsic) and part.name == "present"])
    }


def _measured(call: n.Intrinsic) -> n.Symbol | None:
    """The variable of which it only asks what the declaration tells."""
    subject = call.args[0] if call.name in SHAPE_INQUIRIES else None
    return subject.symbol if isinstance(subject, n.Var) and not subject.symbol.allocatable else None


def _callees(tree: n.Stmt | n.Procedure) -> list[str]:
    if isinstance(tree, n.Stmt) and not holds(tree, n.ProcedureRef):
        return []
    if tree._callees is None:
        tree._callees = callees(tree if isinstance(tree, n.Stmt) else [tree.body, sizes(declared_symbols(tree))])
    return tree._callees


def callees(tree: Any) -> list[str]:
    """The keys of the procedures that are called or passed on."""
    return list({ref.key: None for ref in find(tree, n.ProcedureRef)})


def _callees_first(calls: dict[str, list[str]]) -> tuple[list[str], set[str]]:
    """The procedures in that order, and those that some chain of calls comes back to."""
    done: dict[str, None] = {}
    recursive: set[str] = set()
    path: list[str] = []

    def visit(key: str) -> None:
        if key in path:
            recursive.update(path[path.index(key) :])
        elif key not in done and key in calls:
            path.append(key)
            for callee in calls[key]:
                visit(callee)
            done[path.pop()] = None

    for key in calls:
        visit(key)
    # A cycle may also pass through a procedure that was done by then.
    onward = partial(closure, onward=lambda key: calls.get(key, []))
    return list(done), recursive | {key for key in onward(recursive) if key in onward(calls.get(key, []))}
