"""Subscripts that cannot be proved in range are checked as the program runs.

A check moves out of the loops that surely reach it, and so mostly compares sizes once. A real element that only
goes on into arithmetic reads as NaN instead, since models often read one past the end for a value they never use.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, TypeGuard

from fgpt.ir import build, intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.affine import Linear, linear
from fgpt.ir.analysis.dependence import LoopClass
from fgpt.ir.analysis.effects import SHAPE_INQUIRIES, Effect, Effects, pairs
from fgpt.ir.analysis.entry_facts import CallFacts, call_facts, entry_facts
from fgpt.ir.analysis.ranges import Conditions, Facts, Loop, Walker, is_changed
from fgpt.ir.analysis.regions import declared
from fgpt.ir.declarations import declared_symbols, sizes
from fgpt.ir.passes.checks.hiding import Hiding
from fgpt.ir.passes.checks.relevance import Use, operands
from fgpt.ir.passes.checks.rooms import rooms_of, takes_room
from fgpt.ir.passes.checks.strays import follow_strays
from fgpt.ir.passes.checks.tables import steady_tables
from fgpt.ir.passes.loops.counters import after_each_trip

_REMAINDERS = ("mod", "modulo")
_Overrun = dict[n.Symbol, str]  # the arrays that a read evidently leaves, each with its file and line
_Checked = tuple[n.Procedure | None, list[CallFacts], _Overrun, bool]


def check_subscripts(
    program: n.Program, effects: Effects, loops: dict[tuple[str, str], LoopClass], fortran: bool
) -> n.Program:
    """In `fortran`, unlike a NumPy package, an overrun may have a value, and an integer division by zero has none."""
    hiding, tables = (Hiding(effects), steady_tables(effects)) if fortran else (None, {})

    def checked(procedure: n.Procedure, facts: Facts) -> _Checked:
        checker = _Checker(effects, hiding, rooms_of(procedure), tables.get(procedure.key, []))
        checker.note_calls(sizes(declared_symbols(procedure)))
        checker.facts = facts
        new = walk.changed(procedure, body=checker.body(procedure.body))
        return None if new is procedure else new, checker.calls, checker.overrun, checker.asked

    incoming, procedures = defaultdict[str, list[CallFacts]](list), dict(program.procedures)
    overrun: _Overrun = {}
    for key in reversed(effects.order):  # callers first
        closed = key not in program.entries and key not in effects.recursive
        facts = entry_facts(incoming.pop(key, []) if closed else [])
        given, compute = ("subscripts", facts, tables.get(key)), cache(partial(checked, procedures[key], facts))
        new, made, left, asked = effects.kept(procedures[key], given, compute)
        if asked and hiding:  # only then does the result depend on the rest of the program
            new, made, left, _ = effects.kept(procedures[key], (given, hiding.key(procedures[key])), compute)
        procedures[key] = new or procedures[key]
        overrun |= left
        for call in made:
            incoming[call.callee].append(call)
    program = build.with_procedures(program, procedures)
    return follow_strays(program, effects, overrun, loops) if overrun and fortran else program


def check_statement(stmt: n.Stmt, effects: Effects) -> n.Body:
    """For one that is made later, from statements that had no checks yet. It comes last, after those that it needs."""
    return _Checker(effects, None, {}, []).body((stmt,))


def below_zero(form: Linear) -> n.Expr:
    """The test, as a person would write it."""
    above = Linear(0, {term: -factor for term, factor in form.terms.items() if factor < 0})
    if not above.terms:
        return _compared("<", form - form.constant, Linear(-form.constant))
    return _compared(">", above, form + above)


def _at_least_zero(form: Linear) -> n.Expr:
    return below_zero(form * -1 - 1)


def _compared(op: str, left: Linear, right: Linear) -> n.Expr:
    wide = abs(right.constant) >= 2**31 or any(term.type.kind == 8 for term in (*left.terms, *right.terms))
    type = n.INTEGER8 if wide else n.INTEGER
    return n.Binary(op, left.expr(type), right.expr(type))


@dataclass(frozen=True)
class _Hoisted:
    """A check that stands before `loop`: `margin` must not be negative, if the loops make any trips."""

    loop: Loop
    margin: Linear
    conditions: Conditions
    check: n.Check


class _Checker(Walker):
    def __init__(
        self, effects: Effects, hiding: Hiding | None, rooms: dict[n.Symbol, n.Var], tables: list[n.Symbol]
    ) -> None:
        super().__init__(effects)
        self.hiding, self.rooms, self.tables = hiding, rooms, tables
        self.calls: list[CallFacts] = []
        self.overrun: _Overrun = {}
        self.asked = False  # whether it has needed `hiding`
        self.stmt: n.Stmt = n.Comment("")
        self.checks: list[n.Check] = []  # of the current statement
        self.hoisted: list[_Hoisted] = []
        self.implied: set[n.Symbol] = set()  # the counters of the implied DOs round the current expression
        self.stored: set[int] = set()  # the designators that the current statement changes
        self.handed: set[int] = set()  # those that it passes on with their room

    def statement(self, stmt: n.Stmt) -> n.Body:
        if isinstance(stmt, (n.Comment, n.Check)):
            return (self.inside(stmt),)
        if isinstance(stmt, n.While):
            self.forget_loop(stmt)
        count, self.checks = len(self.hoisted), []
        new = self._where(stmt, Use()) if isinstance(stmt, n.Where) else self._header(stmt, Use())
        checks = self.checks
        if isinstance(stmt, n.While):  # its test runs again before each trip
            del self.hoisted[count:]
            return *_merged(checks), after_each_trip(self.inside(new), _merged(checks))
        new = self.inside(new)
        if len(self.hoisted) == count and not checks:
            return (new,)
        for each in self.hoisted[count:]:
            if not any(is_changed(form, self.effects.of(stmt)) for form in (each.margin, *each.conditions)):
                self.facts.add(each.margin, each.conditions)
        if len(self.hoisted) > count:
            self.facts.wake()
        checks += [each.check for each in self.hoisted[count:] if each.loop not in self.loops]
        self.hoisted[count:] = [each for each in self.hoisted[count:] if each.loop in self.loops]
        return *_merged(checks), new

    def note_calls(self, tree: Any) -> None:
        for call in walk.calls(tree):
            if callee := self.effects.callee(call):
                self.calls.append(call_facts(call, callee, self.facts, self.effects))

    def _header(self, stmt: n.Stmt, use: Use) -> n.Stmt:
        self.stmt = stmt
        self.note_calls(walk.header(stmt))
        self.stored = {id(access.expr) for access in self.effects.accesses(stmt) if access.write}
        self.handed = {
            id(actual.base if isinstance(actual, n.View) else actual)
            for call, callee in (self.effects.called(walk.header(stmt)) if self.rooms else ())
            for formal, actual in pairs(call, callee)
            if takes_room(formal, actual, callee, self.effects.program)
        }
        sure, self.sure = self.sure, 0 if isinstance(stmt, n.While) else self.sure
        new = walk.map_expressions(stmt, lambda expr: self._expression(expr, use))
        self.sure = sure
        return new

    def _where(self, stmt: n.Stmt, use: Use) -> n.Stmt:
        """The checks of a whole construct stand before it, so they cannot use what it changes."""
        new = self._header(stmt, use)
        if not isinstance(new, n.Where):
            return new
        count, written = len(self.checks), self.effects.of(stmt).writes.keys()
        body, otherwise = (
            tuple(self._where(inner, use._replace(masks=(*use.masks, mask))) for inner in part)
            for part, mask in ((new.body, new.mask), (new.otherwise, build.negate(new.mask)))
        )
        steady = [
            c
            for c in self.checks[count:]
            if not any(_is_vector(v) and v.symbol in written for v in walk.find(c, n.Var))
        ]
        self.checks[count:] = steady
        return walk.changed(new, body=body, otherwise=otherwise)

    def _expression(self, node: Any, use: Use) -> Any:
        if not self.rooms or node.__class__ not in (n.Var, n.Index) or walk.root(node) not in self.rooms:
            return self._checked(node, use)
        self.handed.add(id(getattr(node, "base", None)))  # only the part is used
        new = self._checked(node, use)
        shows = node.type.base in n.REALS and id(node) not in self.stored and not use.decides  # as a NaN
        if not shows and id(node) not in self.handed:
            self._room(node, use)
        return new

    def _checked(self, node: Any, use: Use) -> Any:
        cls = node.__class__
        if cls is n.Var or cls is n.Literal or (cls is n.Intrinsic and node.name in SHAPE_INQUIRIES):
            return node
        if cls is n.ImpliedDo:
            outside, self.implied = self.implied, self.implied | {node.var.symbol}
            self.facts.forget(effect := Effect(writes={node.var.symbol: None}))
            with self.counting(node, effect):
                node = walk.changed(node, items=tuple(self._expression(item, use) for item in node.items))
            self.implied = outside
            return node
        uses = operands(node, use)
        new = walk.map_children(node, lambda child: self._expression(child, uses.get(id(child), use)))
        if cls is n.Index and not node.type.derived:  # the parts of a record stand beside it
            return new if self._is_within(new) else self._index(new, use, id(node) in self.stored)
        if cls is n.Substring:
            self._substring(new, use)
        elif (cls is n.Binary and node.op == "/" or cls is n.Intrinsic and node.name in _REMAINDERS) and self.hiding:
            self._division(new, use)
        return new

    def _room(self, part: n.Expr, use: Use) -> None:
        """The dummy may be longer than its argument."""
        section = walk.as_section(part)
        array = section.base
        assert isinstance(array, n.Var)
        spans = [
            _ends(each, *build.bounds(array, axis))
            if isinstance(each, n.Range)
            else (linear(intrinsics.make("maxval", each) if each.rank else each),) * 2
            for axis, each in enumerate(section.subscripts)
        ]
        room = linear(self.rooms[array.symbol])
        margin = room - 1 - linear(build.offset_of(n.Index(array, tuple(last.expr() for _, last in spans))))
        # Mostly the argument is long enough, which settles the check as JAX traces.
        conditions = (linear(build.size(array)) - room - 1, *(last - first for first, last in spans))
        if part.type.base in n.REALS and (masks := [mask for mask in use.masks if mask.rank == part.rank]):
            use = use.where(intrinsics.make("any", build.connect("and", [*masks, n.Binary("/=", part, part)])), False)
        if not self._is_proved(margin, conditions, use):
            message = f"a subscript of {array.symbol.name} is beyond the array that is passed for it"
            self._require(margin, frozenset(conditions), use, message)

    def _is_within(self, index: n.Index) -> bool:
        """A quick test for the commonest case: an element whose subscripts the facts keep in range."""
        if index.rank or not isinstance(index.base, n.Var):
            return False
        for (low, high), part in zip(declared(index.base.symbol).spans, index.subscripts, strict=True):
            place = linear(part)  # type: ignore[arg-type]
            if not (self.facts.at_most(low, place) and self.facts.at_most(place, high)):
                return False
        return True

    def _substring(self, part: n.Substring, use: Use) -> None:
        size, symbol = (
            linear(intrinsics.make("len", part.base.base if isinstance(part.base, n.Index) else part.base)),
            walk.root(part),
        )
        first, last = linear(part.start or build.ONE), linear(part.stop) if part.stop else size
        message = f"a substring of {walk.full_name(symbol) if symbol else 'a string'} is out of range"
        for margin in (first - 1, size - last):  # one with no characters may have any bounds
            if not self._is_proved(margin, (last - first,), use):
                self._require(margin, frozenset([last - first]), use, message)

    def _division(self, division: Any, use: Use) -> None:
        dividend, divisor = (division.left, division.right) if isinstance(division, n.Binary) else division.args
        if divisor.type.base is not n.Base.INTEGER:
            return
        if not divisor.rank and any(self._is_proved(linear(divisor) * sign - 1, (), use) for sign in (1, -1)):
            return
        fails = build.connect("and", [*use.masks, build.binary("==", divisor, 0)])
        tests = [intrinsics.make("any", fails) if fails.rank else fails]
        if dividend.rank and not fails.rank:
            tests.append(build.binary(">", intrinsics.make("size", dividend), 0))
        if not walk.symbols(tests).keys() & self.implied:
            self.checks.append(n.Check(use.guarded(tests), "an integer is divided by zero", pos=self.stmt.pos))

    def _index(self, index: n.Index, use: Use, stored: bool) -> n.Index:
        soft = index.type.base in (n.Base.REAL, n.Base.COMPLEX) and not stored and not use.decides
        symbol = walk.root(index)
        message = f"a subscript of {walk.full_name(symbol) if symbol else 'an array'} is out of range"
        foreign = bool(symbol and symbol.foreign_bounds)
        below = (
            f"{message}. If it does not count from 1, pass --lower-bound {symbol.name}" if symbol and foreign else ""
        )
        ends = [build.bounds(index.base, axis) for axis in range(len(index.subscripts))]
        sections = [_ends(part, *ends[axis]) for axis, part in enumerate(index.subscripts) if _is_cut(part)]
        # A section with no elements may have any subscripts.
        filled = frozenset(last - first for first, last in sections)
        nan: dict[int, None] = {}
        # Past any axis but the last, gfortran reads another element of the array. A table can give that very one.
        inner = range(len(ends) - 1 if self.hiding else 0)
        table = bool(symbol and soft and (symbol in self.tables or symbol.storage is n.Storage.PARAMETER))
        for axis, ((low, high), part) in enumerate(zip(ends, index.subscripts, strict=True)):
            if isinstance(part, n.Expr) and part.rank:
                if soft and not foreign and (table or axis not in inner or not self._may_be_lost()):
                    nan[axis] = None
                else:
                    self._vector(part, low, high, use, message)
                continue
            first, last = _ends(part, low, high) if isinstance(part, n.Range) else (linear(part), linear(part))
            # Python itself refuses any subscript along an axis with no elements.
            known = (linear(high) - linear(low), *filled)
            for margin, text in ((first - linear(low), below or message), (linear(high) - last, message)):
                if filled and isinstance(part, n.Expr) and self._surely_leaves(margin):
                    nan[axis] = None  # Python would refuse it even where the section is empty
                if not self._is_proved(margin, known, use):
                    lenient = soft and isinstance(part, n.Expr) and text is message and not self._is_plain(part, margin)
                    evident = soft and not use.guards and self._surely_leaves(margin)
                    lenient = lenient and (evident or table or axis not in inner or not self._may_be_lost())
                    if lenient or (not self._require(margin, filled, use, text) and soft):
                        nan[axis] = None
                        if symbol and evident and not (table and axis in inner):
                            self.overrun.setdefault(symbol, self.stmt.pos.site)
        runs_on = table and any(axis in inner for axis in nan)
        return replace(index, or_nan=n.RUNS_ON if runs_on else tuple(nan)) if nan else index

    def _may_be_lost(self) -> bool:
        """Whether a NaN that this statement reads might never show."""
        self.asked = True
        return bool(self.hiding and self.hiding.hidden_after(self.stmt))

    def _is_proved(self, margin: Linear, known: tuple[Linear, ...], use: Use) -> bool:
        if not margin.terms and (margin.constant >= 0 or not use.guards):
            return margin.constant >= 0
        if margin in known or self.facts.proves(margin):
            return True
        facts = self.facts.given(*known)
        for guard in use.guards:
            facts.assume(guard)
        return facts.proves(margin)

    def _is_plain(self, subscript: n.Expr, margin: Linear) -> bool:
        """A counter that runs past an array on its own means that the sizes do not fit, which is an error."""
        sure = self.loops[len(self.loops) - self.sure :]
        counts = any(loop.counter and linear(subscript) == linear(n.Var(loop.counter)) for loop in sure)
        return counts and not self.facts.proves(self.least(margin) * -1 - 1)

    def _surely_leaves(self, margin: Linear) -> bool:
        """Whether it is negative on some trip that comes here."""
        for loop in reversed(self.loops[len(self.loops) - self.sure :]):
            if loop.dense and (least := loop.least(margin)) is not None:
                margin = least
        return self.facts.proves(margin * -1 - 1)

    def _require(self, margin: Linear, conditions: Conditions, use: Use, message: str) -> bool:
        """Add a check, as far out as it can stand. False if it can stand nowhere."""
        outermost = None
        for loop in reversed(self.loops[len(self.loops) - self.sure :] if not use.guards else []):
            least = loop.least(margin)
            if least is None or loop.low is None or loop.high is None or (least != margin and not loop.dense):
                break
            if any(is_changed(condition, loop.effect) for condition in conditions):
                break
            margin, conditions, outermost = least, conditions | {loop.high - loop.low}, loop
        if Linear().at_most(margin):
            return True
        conditions = frozenset(c for c in conditions if c.value is None or c.value < 0)
        tests = [*map(_at_least_zero, self._needed(conditions, margin)), *[below_zero(margin)] * bool(margin.terms)]
        if (least := self.least(margin)) != margin and least.terms and not any(walk.find(list(least.terms), n.Index)):
            tests.insert(0, below_zero(least))  # sizes are known as JAX traces, so this mostly drops the rest
        check = n.Check(use.guarded(tests), message, pos=self.stmt.pos)
        if walk.symbols(check).keys() & self.implied:
            return False
        if outermost:
            self.hoisted.append(_Hoisted(outermost, margin, conditions, check))
            self.facts.add(margin)
        else:
            self.checks.append(check)
            if not use.guards:
                self.facts.add(margin, conditions)
        return True

    def _needed(self, conditions: Conditions, margin: Linear) -> list[Linear]:
        """Those that do not follow from a negative margin. An array that may be absent is asked for its size last."""
        absent = any(s.optional or s.allocatable for s in margin.symbols())
        facts = Facts().given(*[] if absent else [margin * -1 - 1])
        return sorted((c for c in conditions if not facts.proves(c)), key=lambda form: str(form.expr()))

    def _vector(self, subscript: n.Expr, low: n.Expr, high: n.Expr, use: Use, message: str) -> None:
        outside = n.Binary("or", build.binary("<", subscript, low), build.binary(">", subscript, high))
        masks = [mask if mask.rank == 1 else intrinsics.make("any", mask) for mask in use.masks]
        fails = intrinsics.make("any", build.connect("and", [*masks, outside]))
        if not walk.symbols(fails).keys() & self.implied:
            self.checks.append(n.Check(use.guarded([fails]), message, pos=self.stmt.pos))


def _is_cut(subscript: n.Expr | n.Range) -> TypeGuard[n.Range]:
    return isinstance(subscript, n.Range) and subscript != n.Range()


def _ends(section: n.Range, low: n.Expr, high: n.Expr) -> tuple[Linear, Linear]:
    """The least and the greatest subscript of a section that has any."""
    start, stop, step = section.start or low, section.stop or high, section.step or build.ONE
    stride = linear(step).value
    if stride not in (1, -1):
        stop = build.add(start, build.multiply(build.subtract(build.trips(start, stop, step), 1), step))
    if stride is None:
        pair = build.convert(start, stop.type), stop
        return linear(intrinsics.make("min", *pair)), linear(intrinsics.make("max", *pair))
    return (linear(start), linear(stop)) if stride > 0 else (linear(stop), linear(start))


def _is_vector(variable: n.Var) -> bool:
    return variable.rank > 0 and variable.type.base is n.Base.INTEGER


def _merged(checks: list[n.Check]) -> n.Body:
    """One check for each line and array."""
    groups: dict[tuple[Any, str], dict[n.Expr, None]] = {}
    for check in checks:
        groups.setdefault((check.pos, check.message), {})[check.condition] = None
    return tuple(n.Check(build.connect("or", tests), text, pos=pos) for (pos, text), tests in groups.items())
