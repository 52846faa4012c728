"""What statements and procedures read, write and do, followed through calls.

A write through a pointer or an ASSOCIATE name counts as a write of that name alone; run the passes that
remove them first where that matters.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from fgpt.ir import build, intrinsics
from fgpt.ir import nodes as n
from fgpt.ir.affine import difference
from fgpt.ir.walk import bodies, find, header, last_name, parts, root, statements, substitute, walk

SHAPE_INQUIRIES = ("size", "shape", "lbound", "ubound", "len", "present", "allocated")
_IO_RESULTS = ("iostat", "iomsg", "size", "newunit")
_INQUIRE_INPUTS = ("unit", "file")


@dataclass(frozen=True)
class Access:
    """One use of a variable. `expr` is its designator, or None where a callee reaches it directly."""

    symbol: n.Symbol
    expr: n.Expr | None
    write: bool = False
    certain: bool = False  # a write that always happens, to all of `expr`
    callee: n.Procedure | None = None
    formal: n.Symbol | None = None  # what the callee calls it
    call: n.Call | n.FunctionCall | None = None


@dataclass
class Effect:
    """For a procedure, `reads` and `writes` hold only what callers can see: dummies, host variables and state."""

    reads: dict[n.Symbol, None] = field(default_factory=dict)
    writes: dict[n.Symbol, None] = field(default_factory=dict)
    reshapes: dict[n.Symbol, None] = field(default_factory=dict)  # allocated, deallocated or maybe reallocated
    # "stop", "print", "io" (any other I/O, or a clock), "loop", "iterate" (open-ended), "replaced", "unknown" (callee)
    actions: set[str] = field(default_factory=set)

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


def dummy_extents(formal: n.Symbol, call: n.Call | n.FunctionCall, callee: n.Procedure) -> list[n.Expr | None]:
    """The declared shape of a dummy in the caller's terms; None where the actual argument decides."""
    actuals = dict(pairs(call, callee))
    sizes = [build.trips(d.lower, d.upper, build.ONE) if d.lower and d.upper else None for d in formal.dims]
    return [substitute(size, actuals) if size else None for size in sizes]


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
    symbol = last_name(stmt.target)
    whole = isinstance(stmt.target, n.Var | n.Component)
    return bool(whole and symbol and symbol.allocatable and symbol.rank and stmt.value.rank)


class Effects:
    def __init__(self, program: n.Program) -> None:
        self.program = program
        self._procedures = {key: Effect() for key in program.procedures}
        self._cache: dict[int, tuple[n.Stmt, Effect]] = {}
        self.calls = {
            key: list(
                {r.key: None for s in statements(p.body) for r in _references(s) if isinstance(r, n.ProcedureRef)}
            )
            for key, p in program.procedures.items()
        }
        self.order, self.recursive = _callees_first(self.calls)
        while self._summarise() and self.recursive:
            self._cache.clear()

    def procedure(self, procedure: n.Procedure) -> Effect:
        return self._procedures[procedure.key]

    def callee(self, call: n.Call | n.FunctionCall) -> n.Procedure | None:
        """None where only the run decides."""
        return self.program.procedures.get(call.callee.key) if isinstance(call.callee, n.ProcedureRef) else None

    def of(self, tree: n.Stmt | n.Body) -> Effect:
        """The effect of statements and all that is nested in them. Do not change the result."""
        effect = Effect()
        if isinstance(tree, tuple):
            for stmt in tree:
                effect.merge(self.of(stmt))
            return effect
        if id(tree) not in self._cache:
            self._own(tree, effect)
            for inner in bodies(tree):
                effect.merge(self.of(inner))
            self._cache[id(tree)] = tree, effect
        return self._cache[id(tree)][1]

    def accesses(self, stmt: n.Stmt) -> Iterator[Access]:
        """The accesses of the statement itself, without those nested in it."""
        match stmt:
            case n.Assign(target, value):
                yield from self.reads(value)
                yield from self._write(target, certain=True)
            case n.Move(target, value):
                yield from self.reads(value)
                yield from self._write(target, certain=True)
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
                    yield from self.reads((stmt.dims, stmt.source))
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

    def reads(self, tree: Any) -> Iterator[Access]:
        """The accesses made by evaluating expressions."""
        stack, measured = [tree], set[n.Symbol]()
        while stack:
            match node := stack.pop():
                case None | n.Literal():
                    pass
                case n.Binary(_, left, right):
                    stack += (right, left)
                case tuple() | list():
                    stack += reversed(node)
                case n.Var() | n.Index() | n.Component() | n.Substring() | n.View() if symbol := root(node):
                    if symbol.storage is not n.Storage.PARAMETER:
                        yield Access(symbol, node)
                    stack.append(_subscripts(node))
                case n.FunctionCall():
                    yield from self._call(node)
                case n.Intrinsic(name, (n.Var(symbol), *rest)) if name in SHAPE_INQUIRIES and not symbol.allocatable:
                    stack += (rest, () if symbol in measured else symbol.dims)
                    measured.add(symbol)
                case n.ImpliedDo():
                    yield from (access for access in self.reads(node.items) if access.symbol is not node.var.symbol)
                    stack += (node.start, node.stop, node.step)
                case n.Node() | n.Dim():
                    stack += [part for part in vars(node).values() if isinstance(part, n.Node | tuple)]

    def _write(self, target: n.Expr | None, certain: bool = False) -> Iterator[Access]:
        if target is not None and (symbol := root(target)):
            yield from self.reads(_subscripts(target))
            yield Access(symbol, target, True, certain and not isinstance(target, n.Substring))
            yield from (Access(part, n.Var(part), True, certain) for part in parts(symbol))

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
        yield from self.reads(items)
        while items:
            item = items.pop()
            if isinstance(item, n.ImpliedDo):
                items += item.items
                yield from self._write(item.var)
            elif reading:
                yield from self._write(item)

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
            yield from self.reads(_subscripts(actual))
            if formal in effect.reads or (formal not in effect.writes and formal is not callee.result):
                yield Access(symbol, actual, callee=callee, formal=formal, call=call)
            if formal in effect.writes or formal is callee.result:
                yield Access(symbol, actual, True, callee=callee, formal=formal, call=call)
        own = set(formals(callee))
        for write, touched in ((False, effect.reads), (True, effect.writes)):
            yield from (Access(s, None, write, callee=callee, formal=s, call=call) for s in touched if s not in own)

    def _own(self, stmt: n.Stmt, effect: Effect) -> None:
        for access in self.accesses(stmt):
            (effect.writes if access.write else effect.reads)[access.symbol] = None
            if access.callee and access.formal in self.procedure(access.callee).reshapes:
                effect.reshapes[access.symbol] = None
        for node in _references(stmt):
            if not isinstance(node, n.ProcedureRef):
                callee = self.callee(node)
                effect.actions |= self.procedure(callee).actions if callee else {"unknown"}
        match stmt:
            case n.Stop():
                effect.actions.add("stop")
            case n.Io() if not is_internal_file(stmt) and stmt.action != "flush":
                effect.actions.add("print" if is_print(stmt) else "io")
            case n.IntrinsicCall("move_alloc"):
                effect.reshapes |= effect.writes
            case n.IntrinsicCall(name) if name not in ("mvbits", "flush", "_random_number", "_random_seed"):
                effect.actions.add("stop" if name in ("abort", "exit") else "io")
            case n.Allocate() | n.Deallocate() | n.Move() | n.Assign() if symbol := root(stmt.target):
                if not isinstance(stmt, n.Assign) or reallocates(stmt):
                    effect.reshapes[symbol] = None
            case n.Do():
                effect.actions.add("loop")
            case n.While() | n.Goto():
                effect.actions |= {"loop", "iterate"}

    def _summarise(self) -> bool:
        changed = False
        for key in self.order:
            procedure = self.program.procedures[key]
            inner = self.of(procedure.body)
            declared = (*formals(procedure), *procedure.locals)
            inner.reads |= {a.symbol: None for a in self.reads([(s.dims, s.type.length) for s in declared])}
            if procedure.replacement:
                inner.actions.add("replaced")
                inner.reads |= {s: None for s in procedure.args if s.intent != "out"}
                inner.writes |= {s: None for s in formals(procedure) if s.intent != "in"}
            for symbol in procedure.args:
                if symbol.intent == "out" and symbol.allocatable:
                    inner.writes[symbol] = inner.reshapes[symbol] = None
            own = {s for s in declared if s.storage is n.Storage.LOCAL} - set(formals(procedure))
            for stmt in statements(procedure.body):
                if isinstance(stmt, n.Block | n.Associate):
                    own |= {var.symbol for var in (stmt.locals if isinstance(stmt, n.Block) else stmt.names)}
            own = {s for s in own if not s.is_state}
            effect = Effect(
                {s: None for s in inner.reads if s not in own},
                {s: None for s in inner.writes if s not in own and not s.by_value},
                {s: None for s in inner.reshapes if s not in own},
                inner.actions,
            )
            changed |= effect != self._procedures[key]
            self._procedures[key] = effect
        return changed


def _subscripts(designator: n.Expr) -> list[Any]:
    found: list[Any] = []
    while not isinstance(designator, n.Var):
        assert isinstance(designator, n.Index | n.Component | n.Substring | n.View)
        if isinstance(designator, n.View):
            found.append((designator.offset, designator.extents))
        elif isinstance(designator, n.Index):
            found.append(designator.subscripts)
        elif isinstance(designator, n.Substring):
            found.append((designator.start, designator.stop))
        designator = designator.base
    return found


def _references(stmt: n.Stmt) -> list[n.Call | n.FunctionCall | n.ProcedureRef]:
    """In the statement itself. Kept with it, since most statements live through many passes."""
    if "_references" not in stmt.__dict__:
        kinds = (n.Call, n.FunctionCall, n.ProcedureRef)
        stmt.__dict__["_references"] = [node for node in walk(header(stmt)) if isinstance(node, kinds)]
    return stmt.__dict__["_references"]  # type: ignore[no-any-return]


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
    return list(done), recursive
