"""Follows switches into the dummies and locals that take their values, and links what they leave on."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from fgpt import graphs
from fgpt.frontend.fortran.program import dead, fixed, guards
from fgpt.frontend.fortran.program.dead import Known, Place, Setting
from fgpt.frontend.fortran.program.library import Library
from fgpt.frontend.fortran.program.link import Faults, Linker, idle_hosts
from fgpt.frontend.fortran.statements.unread import Unread
from fgpt.frontend.fortran.types import values
from fgpt.ir import nodes as n
from fgpt.ir import walk
from fgpt.ir.analysis.effects import Effects, callees
from fgpt.ir.constants import integer
from fgpt.ir.declarations import declared_symbols, derived_types, sizes
from fgpt.ir.errors import Problem, Refusal

Given = dict[Place, Setting]  # what one statement gives a variable, by the components that lead to each switch


def relink(library: Library, program: n.Program, faults: Faults, strict: bool = True) -> tuple[n.Program, Faults]:
    """A program that was linked by its named constants alone, without what switches turn off.

    Where faults remain, a dummy or a local that only ever gets one constant counts as a switch too. Otherwise its
    procedure stays whole, as its reader expects. With `strict`, a --fix that these entries have no use for is refused.
    """
    if not (faults or library.options.fix) or not program.procedures.keys() >= set(program.entries):
        return program, faults
    roots: dict[Place, Setting] = {}
    problems = list[Problem]()
    for name, text in library.options.fix.items():
        try:
            roots |= fixed.settings(program, name, text)
        except Refusal as refusal:
            problems += refusal.problems
    if problems and strict:
        raise Refusal(problems)
    follower = _Follower(library, program, roots)
    for constants in (False, True):
        if faults and strict if constants else roots:
            found = Linker(library, known=follower.follow(constants)).link(program.entries)
            program, faults = found if not constants or found[1] != faults else (program, faults)
    if left_out := list(_unusable_types(program, faults)):
        found = Linker(library, known=follower.known, left_out=left_out).link(program.entries)
        program, faults = (program, faults) if found[1] else found
    if strict:
        faults = {key: tuple(follower.advised(key, problem) for problem in own) for key, own in faults.items()}
    return guards.at_entries(program, roots, follower.known) if roots and not faults else program, faults


def _unusable_types(program: n.Program, faults: Faults) -> Iterator[n.DerivedType]:
    """The extensions with a procedure that cannot be read. The program may not need them."""

    def called(key: str) -> list[str]:
        return callees(program.procedures[key].body) if key in program.procedures else []

    for type in derived_types(program) if faults else ():
        if type.parent and not faults.keys().isdisjoint(graphs.reached(filter(None, type.bindings.values()), called)):
            yield type


class _Follower:
    def __init__(self, library: Library, program: n.Program, roots: dict[Place, Setting]) -> None:
        self.program, self.roots = program, roots
        self.known = Known(library.options.tunable, dict(roots))
        self.bodies = {key: p.body for key in program.procedures if (p := library.lower(key).procedure)}
        self.bodies |= dict.fromkeys(idle_hosts(library, program.entries), ())
        self.effects = Effects(program)
        self.bound: dict[str, set[str]] = defaultdict(set)  # the procedures that a binding's name may stand for
        for type in derived_types(program):
            for name, key in type.bindings.items():
                self.bound[name].update(filter(None, [key]))
        for construct in walk.find(list(self.bodies.values()), n.Associate, n.SelectType):
            if isinstance(construct, n.Associate):
                self.known.aliases |= {a.symbol: b for a, b in zip(construct.names, construct.selectors, strict=True)}
            elif isinstance(construct, n.SelectType):
                cases = filter(None, (*construct.cases, construct.default))
                self.known.aliases |= {case.name.symbol: construct.selector for case in cases}

    def follow(self, constants: bool) -> Known:
        """Each round reaches less, and so finds more variables that get one value from everywhere."""
        self.known.lazy = constants
        while True:
            found = {place: setting for place, setting in self._agreed() if setting.options or constants}
            if found.keys() <= self.known.settings.keys():
                return self.known
            self.known.settings = found | self.known.settings

    def advised(self, key: str, problem: Problem) -> Problem:
        """With the option that would turn its line off, if there is one."""

        def is_at_fault(stmt: n.Stmt) -> bool:
            return isinstance(stmt, Unread) and problem in stmt.problems

        places = [(key, path) for path in walk.paths(self.bodies.get(key, ()), is_at_fault)]
        for _ in self.bodies:  # up through the callers, as long as there is one place
            if len(places) != 1:
                break
            key, path = places[0]
            if option := next(self._turning_off(path), ""):
                return replace(
                    problem, hint=f"{problem.hint} If you never use this branch, pass --fix {option}.".lstrip()
                )
            places = self.sites[key] if key not in self.program.entries else []
        return problem

    @cached_property
    def sites(self) -> dict[str, list[tuple[str, list[n.Stmt]]]]:
        """Where each procedure is called."""
        found = defaultdict(list)
        for key, body in self.bodies.items():
            for path in walk.paths(dead.live(body, self.known), lambda s: walk.holds(walk.header(s), n.ProcedureRef)):
                for callee in callees(walk.header(path[-1])):
                    found[callee].append((key, path))
        return found

    def _turning_off(self, path: list[n.Stmt]) -> Iterator[str]:
        """Settings of one switch under which the last statement is not reached."""
        for stmt in (stmt for stmt in path[:-1] if isinstance(stmt, n.If | n.Select)):
            tested = stmt.value if isinstance(stmt, n.Select) else stmt.condition
            equated = [each.left for each in walk.find(tested, n.Binary) if each.op in ("==", "/=")]
            for switch in walk.find(tested, n.Var, n.Component):
                place = self.known.place(switch)
                if switch.rank or not place or place in self.known.settings or not self._is_setting(place):
                    continue
                tried: Sequence[int] = ()
                if switch.type.base is n.Base.LOGICAL:
                    tried = (False, True)
                elif switch.type.base is n.Base.INTEGER and switch in (tested, *equated):
                    tried = range(10)
                for value in tried:
                    setting = {place: Setting(n.Literal(value, switch.type), frozenset())}
                    kept = dead.live((stmt,), replace(self.known, settings=self.known.settings | setting))
                    if not any(other is path[-1] for other in walk.statements(kept)):
                        owner = place[-1].owner.rpartition(".")[2] + (".", "%")[len(place) > 1]
                        text = str(value).lower() if isinstance(value, bool) else "VALUE"
                        yield f"{owner.lstrip('.')}{place[-1].name}={text}"

    def _is_setting(self, place: Place) -> bool:
        symbol = place[-1]
        plain = not (symbol.rank or symbol.pointer or symbol.allocatable or symbol.intent in ("out", "inout"))
        return plain and symbol.storage in (n.Storage.MODULE, n.Storage.COMMON, n.Storage.FIELD, n.Storage.DUMMY)

    def _agreed(self) -> Iterator[tuple[Place, Setting]]:
        given: dict[n.Symbol, list[Given]] = defaultdict(list)
        procedures = self.program.procedures

        def visit(key: str) -> list[str]:
            if key not in self.bodies:
                return []
            procedure, body = procedures[key], dead.live(self.bodies[key], self.known)
            tree = [body, sizes(declared_symbols(procedure))]
            for symbol, value in (*self._arguments(tree), *self._assignments(body)):
                given[symbol].append(self._given(symbol, value) if value else {})
            bound = (other for binding in walk.find(tree, n.Binding) for other in self.bound[binding.name])
            return [*callees(tree), *bound, procedure.host]

        graphs.reached(self.program.entries, visit)
        open_ = {symbol for key in self.program.entries for symbol in procedures[key].args}
        for symbol, (first, *others) in given.items():
            for path, setting in first.items() if symbol not in open_ else ():
                if all(path in other and other[path].value == setting.value for other in others):
                    options = setting.options.union(*(other[path].options for other in others))
                    yield (symbol, *path), Setting(setting.value, options)

    def _arguments(self, tree: object) -> Iterator[tuple[n.Symbol, n.Expr | None]]:
        """Dummies with their actual arguments; None where these are unknown."""
        procedures, called = self.program.procedures, set[int]()
        for call in walk.calls(tree):
            called.add(id(call.callee))
            keys = self.bound[call.callee.name] if isinstance(call.callee, n.Binding) else callees(call.callee)
            for callee in filter(None, map(procedures.get, keys)):
                pairs = zip(callee.args, call.args, strict=False)
                yield from ((dummy, value) for dummy, value in pairs if value and value != n.Var(dummy))
        for passed in walk.find(tree, n.ProcedureRef):
            if id(passed) not in called and passed.key in procedures:
                yield from ((dummy, None) for dummy in procedures[passed.key].args)

    def _assignments(self, body: n.Body) -> Iterator[tuple[n.Symbol, n.Expr | None]]:
        """What is stored in scalars that do not outlive a call; None where that is not a plain assignment."""
        for stmt in walk.statements(body):
            if isinstance(stmt, n.Assign) and isinstance(stmt.target, n.Var) and _is_local(stmt.target.symbol):
                yield stmt.target.symbol, stmt.value
            for access in self.effects.accesses(stmt):
                plain = isinstance(stmt, n.Assign) and access.expr is stmt.target and _is_local(access.symbol)
                if access.write and not plain and len(place := self.known.place(n.Var(access.symbol))) == 1:
                    yield from [(place[0], None)] * (not place[0].type.derived)

    def _given(self, symbol: n.Symbol, value: n.Expr) -> Given:
        if symbol.type.derived:
            place = self.known.place(value)
            inside = ((p, s) for p, s in self.known.settings.items() if place and p[: len(place)] == place)
            return {longer[len(place) :]: setting for longer, setting in inside}
        plain = not (symbol.rank or value.rank or symbol.target or symbol.pointer or symbol.allocatable)
        if not plain or symbol in self.effects.overlaid or not (decision := self.known.decide(value)):
            return {}
        known, used, _ = decision
        if isinstance(known.value, str):  # a dummy may be shorter than its argument
            size = integer(symbol.type.length) if symbol.type.length else len(known.value)
            if size is None:
                return {}
            known = values.string(known.value[:size].ljust(size))
        return {(): Setting(known, frozenset().union(*(setting.options for setting in used.values())))}


def _is_local(symbol: n.Symbol) -> bool:
    return symbol.storage is n.Storage.LOCAL and not symbol.type.derived
