"""Tables that are made on first use, deep in a loop or a branch, are made when the entry starts."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

from fgpt.ir import build, constants, walk
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects, formals, reallocates
from fgpt.ir.analysis.manager import Analyses, analyse
from fgpt.ir.analysis.varying import Varying
from fgpt.ir.declarations import sizes, with_own_symbols
from fgpt.ir.passes.sizes.early import note_uses, put_back, remade

_QUIET = {"loop", "iterate"}


@dataclass(frozen=True)
class _Guard:
    procedure: n.Procedure
    stmt: n.If


def fill_tables_first(program: n.Program) -> n.Program:
    while True:
        analyses = analyse(program)
        guards = defaultdict[n.Expr, list[_Guard]](list)
        for procedure in program.procedures.values():
            for stmt in walk.find(procedure.body, n.If):
                if _subject(stmt.condition) and _subject(stmt.condition) in analyses.effects.of(stmt.body).writes:
                    guards[stmt.condition].append(_Guard(procedure, stmt))
        deep = _deep(analyses, {id(g.stmt) for each in guards.values() for g in each}) if guards else set()
        moved = (_moved(analyses, each, deep) for each in guards.values() if any(id(g.stmt) in deep for g in each))
        if (new := next(filter(None, moved), None)) is None:
            return program
        program = new


def _subject(condition: n.Expr) -> n.Symbol | None:
    """The variable of the model that a test such as `first`, `calls == 0` or `.not. allocated(table)` asks."""
    match condition:
        case n.Var(symbol) | n.Unary("not", n.Var(symbol) | n.Intrinsic("allocated", (n.Var(symbol),))):
            return symbol if symbol.is_state else None
        case n.Binary(op, n.Var(symbol), mark) if op in n.COMPARISONS and constants.integer(mark) is not None:
            return symbol if symbol.storage is n.Storage.SAVED else None  # one of a module may be an error status
    return None


def _outcome(test: n.Expr, stmt: n.Stmt) -> bool | None:
    """What the test gives after a statement that sets its variable to a constant."""
    if not isinstance(stmt, n.Assign) or not isinstance(stmt.target, n.Var) or stmt.target.symbol is not _subject(test):
        return None
    value = None if reallocates(stmt) else constants.evaluate(walk.substitute(test, {stmt.target.symbol: stmt.value}))
    return None if value is None else bool(value)


def _deep(analyses: Analyses, guards: set[int]) -> set[int]:
    """The guards that stand in a loop, or in a branch that the data chooses, here or in a caller."""
    program, effects, found = analyses.program, analyses.effects, set[int]()
    varying = Varying(analyses.flow, program.procedures)

    @cache
    def procedure(key: str, deep: bool) -> None:
        if key not in effects.recursive:
            body(program.procedures[key].body, deep)

    def body(stmts: n.Body, deep: bool) -> None:
        for stmt in stmts:
            if id(stmt) in guards:
                found.update([id(stmt)] * deep)
                body(stmt.otherwise, deep)  # type: ignore[attr-defined]
                continue
            for _, callee in effects.called(walk.header(stmt)):
                procedure(callee.key, deep)
            inner = deep or isinstance(stmt, n.Do | n.While) or varying.by_data(walk.header(stmt))
            for part in walk.bodies(stmt):
                body(part, inner)
            deep |= inner and bool(walk.jumps_out([stmt]))

    for key in program.entries:
        procedure(key, False)
    return found


def _moved(analyses: Analyses, guards: list[_Guard], deep: set[int]) -> n.Program | None:
    """None unless doing it early can change nothing but when it is done."""
    program, effects = analyses.program, analyses.effects
    doing = [_doing(guard, guards, analyses) for guard in guards]
    if len({guard.stmt.body for guard in doing}) > 1 or not all(_is_apart(guard, analyses) for guard in guards):
        return None
    if not _switches_off(doing[0].stmt, effects):
        return None
    first = next((guard for guard, other in zip(guards, doing, strict=True) if guard is other), guards[0])
    every, inner = {id(g.stmt) for g in guards}, {id(s) for g in guards for s in walk.statements(g.stmt.body)}
    effect, gone = effects.of(first.stmt.body), every & deep
    helpers = set(effects.reached([callee.key for guard in guards for _, callee in effects.called(guard.stmt.body)]))
    tables = {symbol for symbol in effect.writes if symbol.is_state}
    inputs = {symbol for symbol in effect.reads if symbol.is_state} - tables
    users = {guard.procedure.key for guard in guards if id(guard.stmt) in gone}
    entries = [key for key in program.entries if users.intersection(effects.reached([key]))]

    def changing(keys: list[str], symbols: set[n.Symbol]) -> list[n.Stmt]:
        bodies = (program.procedures[key].body for key in effects.reached(keys) if key not in helpers)
        outer = (stmt for body in bodies for stmt in walk.statements(body) if id(stmt) not in inner)
        return [s for s in outer if any(a.write and a.expr and a.symbol in symbols for a in effects.accesses(s))]

    later = (s for key in effects.reached(entries) for s in walk.statements(program.procedures[key].body))
    uses = (a for s in later if id(s) not in inner and id(s) not in every for a in effects.accesses(s))
    if not any(a.symbol in tables and a.expr and not a.write for a in uses):
        return None
    unguarded = _Unguarded(analyses, every, tables, first.stmt.condition)
    makers = [stmt for stmt in changing([*program.entries], tables) if not unguarded.undoes(stmt)]
    unguarded.empty -= {*effects.of(tuple(makers)).reshapes} - {_subject(first.stmt.condition)}
    if changing(entries, tables | inputs) or any(s.allocatable for s in inputs) or any(map(unguarded.reads, entries)):
        return None
    # Other entries can tell that it has been made early, if they use it with no guard.
    others = [key for key in program.entries if key not in entries]
    others = [key for key in others if unguarded.reads(key) or not all(map(unguarded.undoes, changing([key], tables)))]
    fill, subject = _outlined(first, analyses), _subject(first.stmt.condition)
    assert subject
    call, guard = n.Call(n.ProcedureRef(fill.key), (), pos=fill.pos), fill.body[0]
    assert isinstance(guard, n.If)
    program = replace(program, procedures={**program.procedures, fill.key: fill})
    starts: dict[str, n.Stmt] = dict.fromkeys(entries, call)
    fixed = not any(symbol.allocatable or symbol.type.base not in (*n.NUMBERS, n.Base.LOGICAL) for symbol in tables)
    # What a caller can see may be there to tell it what has happened, as a flag for an error is.
    shown = fixed and any(symbol.storage is not n.Storage.SAVED for symbol in tables)
    if not inputs and not others and not shown:
        return _started(_replaced(program, gone, ()), starts)
    if (inputs or others) and not effect.actions <= _QUIET:  # whether it stops may depend on when it is done
        return None
    if fixed and not any(callee in entries for callees in effects.calls.values() for callee in callees):
        return put_back(analyse(program).effects, gone, every - gone, fill, entries)
    if shown:
        return None

    again = remade(program, fill, subject, not changing([*program.entries], tables)) if inputs else {}
    if again is None:
        return None
    flag = _flag(subject, [symbol for symbol in effect.writes if symbol.is_state])
    unused, remake = n.Var(flag), [n.Call(n.ProcedureRef(key), (), pos=fill.pos) for key in again][:1]
    otherwise = tuple(n.If(unused, (stmt,), pos=fill.pos) for stmt in remake)
    guard = replace(guard, body=(*guard.body, n.Assign(unused, build.TRUE, pos=fill.pos)), otherwise=otherwise)
    message = "another entry uses what is made here before any call has needed it. Make it in a set-up routine"
    early = build.connect("and", [unused, build.negate(guard.condition)])
    starts |= dict.fromkeys(others, n.Check(early, message, pos=fill.pos))
    program = _replaced(program, every - gone, (call, n.Assign(unused, build.FALSE, pos=fill.pos)))
    changed = note_uses(analyse(program).effects, gone, flag) | again | {fill.key: replace(fill, body=(guard,))}
    return _started(_declared(replace(program, procedures=program.procedures | changed), flag, subject), starts)


def _replaced(program: n.Program, guards: set[int], instead: n.Body) -> n.Program:
    def visit(stmt: n.Stmt) -> n.Stmt | n.Body:
        if id(stmt) in guards:
            return tuple(map(replace, instead))
        return walk.map_bodies(stmt, lambda body: walk.map_children(body, visit))

    return build.each_procedure(program, lambda p: walk.changed(p, body=walk.map_children(p.body, visit)))


def _started(program: n.Program, starts: dict[str, n.Stmt]) -> n.Program:
    own = {key: program.procedures[key] for key in starts}
    changed = {key: replace(p, body=(replace(starts[key]), *p.body)) for key, p in own.items()}
    return replace(program, procedures=program.procedures | changed)


def _flag(subject: n.Symbol, tables: list[n.Symbol]) -> n.Symbol:
    top, name = walk.outermost(subject), walk.full_name(subject).replace("%", "_")
    comment = "Whether it was made before any call needed it."
    return n.Symbol(
        f"{name}_unused", n.LOGICAL, (), top.storage, top.owner, hidden=True, early=tuple(tables), comment=comment
    )


def _declared(program: n.Program, flag: n.Symbol, subject: n.Symbol) -> n.Program:
    """With the flag beside the variable that the guards ask."""
    top = walk.outermost(subject)
    modules = {k: replace(m, symbols=(*m.symbols, flag)) for k, m in program.modules.items() if top in m.symbols}
    program = replace(program, modules=program.modules | modules)
    return build.each_procedure(program, lambda p: replace(p, locals=(*p.locals, flag)) if top in p.locals else p)


def _acting(body: n.Body) -> list[n.Stmt]:
    return [stmt for stmt in body if not isinstance(stmt, n.Comment | n.Return)]


def _doing(guard: _Guard, guards: list[_Guard], analyses: Analyses) -> _Guard:
    """The one that does the work, where this one only calls a routine that tests again."""
    match _acting(guard.stmt.body):
        case [n.Call(args=()) as call] if callee := analyses.effects.callee(call):
            found = (other for other in guards if _acting(callee.body) == [other.stmt])
            return next(found, _Guard(callee, replace(guard.stmt, body=callee.body)))
    return guard


def _is_apart(guard: _Guard, analyses: Analyses) -> bool:
    """Whether it only fills variables of the model from others, or else stops."""
    stmt, procedure = guard.stmt, guard.procedure
    effect = analyses.effects.of(stmt.body)
    own = {symbol for symbol in (*effect.reads, *effect.writes) if not symbol.is_state}
    given = {*formals(procedure), *analyses.flow.body(stmt.body).exposed, *analyses.liveness(procedure).after(stmt)}
    sized = any(s.storage is not n.Storage.PARAMETER for s in walk.symbols(sizes(own)))
    usual = analyses.effects.of(walk.map_statements(stmt.body, lambda s: walk.map_bodies(s, _unless_fatal)))
    quiet = usual.actions <= _QUIET and not walk.jumps_out(stmt.body) and not stmt.otherwise
    return quiet and not own & given and not sized and not any(symbol.part_of for symbol in own)


def _unless_fatal(body: n.Body) -> n.Body:
    return () if any(isinstance(stmt, n.Stop) for stmt in body) and not walk.jumps_out(body) else body


def _switches_off(guard: n.If, effects: Effects) -> bool:
    """Whether the last thing that it does to its test is to make it fail."""
    subject, last = _subject(guard.condition), False
    for stmt in guard.body:
        if walk.root(getattr(stmt, "target", None)) is subject and isinstance(stmt, n.Allocate | n.Deallocate):
            last = isinstance(stmt, n.Allocate)
        elif isinstance(stmt, n.Assign) and walk.root(stmt.target) is subject and subject and subject.allocatable:
            last = last or isinstance(stmt.target, n.Var)
        elif subject and not subject.allocatable and subject in effects.of(stmt).writes:
            last = _outcome(guard.condition, stmt) is False
    return last


class _Unguarded:
    """Finds reads of the tables that could come before any guard, and so would see them empty."""

    def __init__(self, analyses: Analyses, guards: set[int], tables: set[n.Symbol], test: n.Expr) -> None:
        self.effects, self.guards, self.tables, self.test = analyses.effects, guards, tables, test
        self.empty = {symbol for symbol in tables if symbol.allocatable}  # those that only a guard allocates
        self.summary = cache(self._summary)

    def reads(self, key: str) -> bool:
        return self.summary(key)[0]

    def undoes(self, stmt: n.Stmt) -> bool:
        """Whether it only frees the tables or switches the guards on again, as a model does when it ends."""
        if isinstance(stmt, n.If):
            return bool(_acting(stmt.body)) and all(map(self.undoes, _acting((*stmt.body, *stmt.otherwise))))
        if isinstance(stmt, n.Assign):
            return bool(_outcome(self.test, stmt))
        return isinstance(stmt, n.Deallocate) and walk.root(stmt.target) in self.tables

    def _summary(self, key: str) -> tuple[bool, bool]:
        procedure = self.effects.program.procedures[key]
        if key in self.effects.recursive:
            return not self.tables.isdisjoint(self.effects.procedure(procedure).reads), False
        return self._body(procedure.body)

    def _body(self, body: n.Body) -> tuple[bool, bool]:
        """Whether it may read one first, and whether it surely passes a guard."""
        sure = True
        for stmt in body:
            if id(stmt) in self.guards:
                return False, sure
            if self.undoes(stmt) and not walk.jumps_out([stmt]):
                continue
            called = [self.summary(callee.key) for _, callee in self.effects.called(walk.header(stmt))]
            if any(self._own(stmt)) or any(reads for reads, _ in (*called, *map(self._body, walk.bodies(stmt)))):
                return True, False
            if isinstance(stmt, n.Call) and called[0][1]:
                return False, sure
            sure &= not walk.jumps_out([stmt])
        return False, False

    def _own(self, stmt: n.Stmt) -> Iterator[bool]:
        """What is not allocated cannot be read, only asked about."""
        yield from (a.symbol in self.tables - self.empty for a in self.effects.accesses(stmt) if a.expr)
        asked = (call.args[0] for call in walk.find(walk.header(stmt), n.Intrinsic) if call.name == "allocated")
        yield from (walk.root(array) in self.tables for array in asked)


def _outlined(guard: _Guard, analyses: Analyses) -> n.Procedure:
    program, exposed = analyses.program, analyses.flow.body(guard.stmt.body).exposed
    procedure, subject = guard.procedure, _subject(guard.stmt.condition)
    assert subject
    used = walk.symbols(guard.stmt)
    declared = tuple(s for s in procedure.locals if s in used or s.is_state or s.storage is n.Storage.PARAMETER)
    name, pos = f"on_first_use_{subject.name}", guard.stmt.pos
    # An assignment that allocates a table says so, since JAX must then know the test.
    made_anew = (s for s in guard.stmt.body if isinstance(s, n.Assign) and reallocates(s))
    frees = [build.free(s.target, pos) for s in made_anew if walk.root(s.target) not in exposed]
    filling = replace(guard.stmt, body=(*frees, *guard.stmt.body))
    key = f"{procedure.key}~{name}{len(program.procedures)}"
    made = n.Procedure(key, name, locals=declared, body=(filling,), module=procedure.module, pos=pos, end=pos)
    return with_own_symbols(replace(made, host=procedure.host), constants=False)
