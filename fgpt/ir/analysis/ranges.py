"""What is known of integers at each point of a procedure: from loop bounds, tests and assignments."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace

from fgpt.ir import build, walk
from fgpt.ir import nodes as n
from fgpt.ir.affine import Linear, linear
from fgpt.ir.analysis.effects import Effect, Effects

_STEPS = 120  # the most that one proof may try
_DEPTH = 8
OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "/=", "/=": "=="}
_NATURAL = ("size", "len", "abs", "count", "maxloc", "minloc", "findloc")
_PLACES = ("len_trim", "index", "scan", "verify")  # in a string

Conditions = frozenset[Linear]


def is_changed(form: Linear, effect: Effect) -> bool:
    """Whether the effect may change its value. An array's size changes only when it is allocated."""
    return any(_is_changed(term, effect) for term in form.terms)


def _is_changed(term: n.Expr, effect: Effect) -> bool:
    if isinstance(term, n.Var):
        return term.symbol in effect.writes
    if (array := _sized(term)) and _is_reshaped(array, effect):
        return True
    return not effect.writes.keys().isdisjoint(_inputs(term)) or bool(effect.writes and _is_opaque(term))


def _sized(term: n.Expr) -> n.Symbol | None:
    array = term.args[0] if isinstance(term, n.Intrinsic) and term.name == "size" else None
    return array.symbol if isinstance(array, n.Var) else None


def _inputs(term: n.Expr) -> frozenset[n.Symbol]:
    """The variables whose values it uses."""
    return frozenset(walk.symbols(walk.children(term)[1:])) if _sized(term) else walk.variables(term)


def _is_opaque(term: n.Expr) -> bool:
    """A function may read anything."""
    return walk.holds(term, n.FunctionCall)


def _is_reshaped(array: n.Symbol | None, effect: Effect) -> bool:
    return array is not None and (array in effect.reshapes or _is_reshaped(array.part_of, effect))


class Facts:
    """Sums that are at least zero. Some are so only where their conditions, other such sums, hold."""

    def __init__(self, same: Mapping[n.Expr, Linear] | None = None) -> None:
        self._same = same or {}  # terms that equal a sum of others throughout the procedure
        self._by_term: dict[n.Expr, tuple[Linear, ...]] = {}
        self._waiting: dict[Conditions, tuple[Linear, ...]] = {}
        self._steps = 0
        self._inputs: set[n.Symbol] = set()  # all that any fact has ever used, so that most writes need no search
        self._opaque = False
        self._orders: dict[tuple[int, int], tuple[bool, Linear, Linear]] = {}  # answers, until the facts change

    def given(self, *forms: Linear) -> Facts:
        """A copy that knows more."""
        new = Facts(self._same)
        new._by_term, new._waiting = dict(self._by_term), dict(self._waiting)
        new._inputs, new._opaque, new._orders = self._inputs, self._opaque, self._orders
        for form in forms:
            new.add(form)
        return new

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_steps": 0, "_orders": {}}

    def is_copy_of(self, other: Facts) -> bool:
        return self._orders is other._orders

    def plain(self, form: Linear) -> Linear:
        """With one name for terms that are known to be the same."""
        for term in [term for term in form.terms if term in self._same] if self._same else ():
            form += (self._same[term] - Linear(0, {term: 1})) * form.terms[term]
        return form

    def add(self, form: Linear, conditions: Conditions = frozenset()) -> None:
        form, self._orders = self.plain(form), {}
        for term in [term for each in (form, *conditions) for term in each.terms]:
            if isinstance(term, n.Var):
                self._inputs.add(term.symbol)
            else:
                self._inputs |= _inputs(term)
                self._opaque |= _is_opaque(term)
        if conditions:
            self._waiting[conditions] = (*self._waiting.get(conditions, ()), form)
            return
        for term in form.terms:
            known = self._by_term.get(term, ())
            self._by_term[term] = known if form in known else (form, *known)

    def wake(self) -> None:
        """Take in what waited for conditions that hold now."""
        for conditions in [each for each in self._waiting if all(map(self.proves, each))]:
            for form in self._waiting.pop(conditions):
                self.add(form)

    def assume(self, condition: n.Expr, true: bool = True) -> None:
        match condition:
            case n.Paren(operand) | n.Convert(operand) if operand.type.base is n.Base.LOGICAL:
                self.assume(operand, true)
            case n.Unary("not", operand):
                self.assume(operand, not true)
            case n.Binary("and" | "or" as op, left, right) if (op == "and") == true:
                self.assume(left, true)
                self.assume(right, true)
            case n.Binary(op, left, right) if op in OPPOSITE and left.type.base is n.Base.INTEGER:
                if not condition.rank:
                    self._compare(op if true else OPPOSITE[op], linear(left) - linear(right))

    def _compare(self, op: str, gap: Linear) -> None:
        if op == "/=":
            op = ">" if self.proves(gap) else "<" if self.proves(gap * -1) else op
        forms = {">": [gap - 1], ">=": [gap], "<": [gap * -1 - 1], "<=": [gap * -1], "==": [gap, gap * -1]}
        for form in forms.get(op, ()):
            self.add(form)

    def forget(self, effect: Effect) -> list[Linear]:
        """Drop what the effect may make false, and return it."""
        if not (self._opaque or effect.reshapes) and effect.writes.keys().isdisjoint(self._inputs):
            return []
        stale = [term for term in self._by_term if _is_changed(term, effect)]
        dropped = list({form: None for term in stale for form in self._by_term.pop(term)})
        for term in {term for form in dropped for term in form.terms} & self._by_term.keys():
            self._by_term[term] = tuple(form for form in self._by_term[term] if form not in dropped)
        self._orders = {} if dropped else self._orders
        self._waiting = {
            conditions: tuple(form for form in forms if not is_changed(form, effect))
            for conditions, forms in self._waiting.items()
            if not any(is_changed(condition, effect) for condition in conditions)
        }
        return dropped

    def assign(self, variable: n.Var, value: n.Expr) -> None:
        """Where the new value comes from the old, a stand-in for the old keeps what was known of that."""
        dropped = self.forget(Effect(writes={variable.symbol: None}))
        if variable.symbol in walk.symbols(value):
            old = n.Var(replace(variable.symbol, temporary=True))
            value = walk.substitute(value, {variable.symbol: old})
            for form in dropped:
                if parts := form.split(variable.symbol):
                    self.add(parts[1] + linear(old) * parts[0])
        self._compare("==", linear(variable) - linear(value))

    def join(self, ends: list[Facts], effect: Effect) -> None:
        """Become what holds after either branch of an IF that has this effect."""
        dropped = self.forget(effect)
        written = [n.Var(s) for s in effect.writes if s.type.base is n.Base.INTEGER and not s.rank]
        learnt = [form for end in ends for variable in written for form in end._by_term.get(variable, ())]
        for form in dict.fromkeys([*dropped, *learnt]):
            if all(end.proves(form) for end in ends):
                self.add(form)

    def proves(self, form: Linear) -> bool:
        """Whether it is surely at least zero."""
        form, self._steps = self.plain(form), _STEPS
        for known in self._by_term.get(next(iter(form.terms)), ()) if form.terms else ():
            if known.constant <= form.constant and known.terms == form.terms:
                return True
        return self._proves(form, ())

    def at_most(self, low: Linear, high: Linear) -> bool:
        """Whether surely `low <= high`. Subscripts ask this of the same few sums again and again."""
        key = id(low), id(high)
        if key not in self._orders:
            self._orders[key] = self.proves(high - low), low, high
        return self._orders[key][0]

    def _proves(self, form: Linear, used: tuple[Linear, ...]) -> bool:
        """Every term has to go, so it is enough to try the ways to remove one of them."""
        if not form.terms:
            return form.constant >= 0
        self._steps -= 1
        if self._steps < 0 or len(used) > _DEPTH:
            return False
        options = []
        for term, factor in form.terms.items():
            if not (bounds := self._bounds(term, factor, used)):
                return False
            options.append((bounds, term))
        bounds, term = min(options, key=lambda option: len(option[0]))

        def without(bound: Linear) -> Linear:
            return (form * abs(bound.terms[term])).plus(bound, -abs(form.terms[term]))

        ways = sorted([[(without(b), b) for b in way] for way in bounds], key=lambda way: len(way[0][0].terms))
        return any(all(self._proves(rest, (*used, bound)) for rest, bound in way) for way in ways)

    def _bounds(self, term: n.Expr, factor: int, used: tuple[Linear, ...]) -> list[list[Linear]]:
        """Lower bounds of a term with a positive factor, or else upper ones. One of each list holds."""
        found = [[f] for f in self._by_term.get(term, ()) if f.terms[term] * factor > 0 and f not in used]
        if isinstance(term, n.Var):
            return found
        sign, own = (1 if factor > 0 else -1), Linear(0, {term: 1})
        return [
            [(own - self.plain(limit)) * sign for limit in way] for way in self._limits(term, factor > 0, used)
        ] + found

    def _limits(self, term: n.Expr, lower: bool, used: tuple[Linear, ...]) -> list[list[Linear]]:
        match term:
            case n.Intrinsic("max" | "min" as name, args):
                values = [linear(arg) for arg in args if arg]
                return [[value] for value in values] if (name == "max") == lower else [values]
            case n.Intrinsic("merge", (n.Expr() as yes, n.Expr() as no, _)):
                return [[linear(yes), linear(no)]]
            case n.Intrinsic("mod" | "modulo" as name, (n.Expr() as a, n.Expr() as p)):
                if not self._proves(self.plain(linear(p) - 1), used):
                    return []
                natural = lower and (name == "modulo" or self._proves(self.plain(linear(a)), used))
                return [[Linear()]] if natural else [] if lower else [[linear(p) - 1]]
            case n.Intrinsic("lbound" | "ubound" as name, (n.Var(array), n.Expr())) if array.allocatable:
                # Lowering has made every allocatable count from 1.
                return [[Linear(1) if name == "lbound" else linear(n.Intrinsic("size", term.args, term.type, 0))]]
            case n.Intrinsic(name) if lower and name in _NATURAL:
                return [[Linear()]]
            case n.Intrinsic(name, (n.Expr() as text, *_)) if name in _PLACES:
                return [[Linear() if lower else linear(n.Intrinsic("len", (text,), term.type, 0))]]
            case n.Binary("/", a, b) if (linear(b).value or 0) > 0 and self._proves(self.plain(linear(a)), used):
                if not lower:
                    return [[linear(a)]]
                return [[Linear(int(self._proves(self.plain(linear(a) - linear(b)), used)))]]
        return []


@dataclass(eq=False)
class Loop:
    """A loop round the current statement. Its counter lies from `low` to `high`, where those stay the same."""

    effect: Effect
    counter: n.Symbol | None = None
    low: Linear | None = None
    high: Linear | None = None
    dense: bool = False  # the counter takes each of those values

    def least(self, form: Linear) -> Linear | None:
        """The least value on any trip, in terms that the loop does not change."""
        factor, rest = (form.split(self.counter) if self.counter else None) or (0, form)
        end = self.low if factor > 0 else self.high
        if is_changed(rest, self.effect) or (factor and end is None):
            return None
        return rest + end * factor if factor and end is not None else rest


class Walker:
    """Goes through structured code with the facts that hold. A subclass acts in `statement`."""

    def __init__(self, effects: Effects) -> None:
        self.effects = effects
        self.facts = Facts()
        self.loops: list[Loop] = []
        self.sure = 0  # how many of the innermost loops reach the current statement on every trip

    def statement(self, stmt: n.Stmt) -> n.Body:
        """What takes the statement's place. Call `inside` once, after looking at its own expressions."""
        return (self.inside(stmt),)

    def body(self, body: n.Body) -> n.Body:
        out: list[n.Stmt] = []
        sure = self.sure
        for stmt in body:
            out += self.statement(stmt)
            if self.sure and walk.holds(stmt, n.Cycle, n.Exit) and any(map(_is_local, walk.jumps_out([stmt]))):
                self.sure = 0
        self.sure = sure
        return tuple(out)

    def inside(self, stmt: n.Stmt) -> n.Stmt:
        """Walk what is nested in the statement, and move the facts past it."""
        effect = self.effects.of(stmt)
        match stmt:
            case n.Assign():
                if isinstance(stmt.target, n.Var) and stmt.target.type.base is n.Base.INTEGER and not stmt.target.rank:
                    self.facts.assign(stmt.target, stmt.value)
                else:
                    self.facts.forget(effect)
            case n.If():
                return self._branches(stmt, effect)
            case n.Do() | n.While():
                return self._loop(stmt, effect)
            case n.Check(condition):
                self.facts.assume(condition, False)
            case n.Block():
                with self.within(self.facts.given(), self.sure):
                    stmt = walk.map_bodies(stmt, self.body)
                self.facts.forget(effect)
            case n.Select() | n.SelectType() | n.Associate():
                self.facts.forget(effect)
                stmt = walk.map_bodies(stmt, self._apart)
            case _:
                self.facts.forget(effect)
        if isinstance(stmt, n.Allocate):
            for axis, dim in enumerate(stmt.dims):
                if dim.upper and not is_changed(linear(dim.upper), effect):
                    self.facts.add(linear(build.upper(stmt.target, axis)) - linear(dim.upper))
        return stmt

    @contextmanager
    def within(self, facts: Facts, sure: int, *loops: Loop) -> Iterator[None]:
        outside = self.facts, self.sure, self.loops
        self.facts, self.sure, self.loops = facts, sure, [*self.loops, *loops]
        try:
            yield
        finally:
            self.facts, self.sure, self.loops = outside

    def _apart(self, body: n.Body) -> n.Body:
        with self.within(self.facts.given(), 0):
            return self.body(body)

    def _branches(self, stmt: n.If, effect: Effect) -> n.Stmt:
        parts, ends = [], []
        for taken, part in ((True, stmt.body), (False, stmt.otherwise)):
            with self.within(self.facts.given(), 0):
                self.facts.assume(stmt.condition, taken)
                parts.append(self.body(part))
                ends += [self.facts] * falls_through(part)
        if len(ends) == 1:
            self.facts = ends[0]
        else:
            self.facts.join(ends, effect)
        return walk.changed(stmt, body=parts[0], otherwise=parts[1])

    def forget_loop(self, loop: n.Do | n.While) -> None:
        """Keep what holds on every trip. A count that only rises keeps its lower bounds, and the reverse."""
        effect = self.effects.of(loop)
        for form in self.facts.forget(effect):
            moving = [(term, factor) for term, factor in form.terms.items() if _is_changed(term, effect)]
            if all(self._drift(loop, term) * factor > 0 for term, factor in moving):
                self.facts.add(form)

    def _drift(self, loop: n.Do | n.While, term: n.Expr) -> int:
        """1 if the loop only adds to this variable, -1 if it only takes away, and otherwise 0."""
        if not isinstance(term, n.Var):
            return 0
        signs = set()
        for stmt in walk.statements([loop]):
            if isinstance(stmt, n.Assign) and stmt.target == term:
                step = (linear(stmt.value) - linear(term)).value or 0
                signs.add((step > 0) - (step < 0))
            elif stmt.var == term if isinstance(stmt, n.Do) else self._sets(stmt, term.symbol):
                return 0
        return signs.pop() if len(signs) == 1 else 0

    def _sets(self, stmt: n.Stmt, symbol: n.Symbol) -> bool:
        return not walk.bodies(stmt) and symbol in self.effects.of(stmt).writes

    def _loop(self, stmt: n.Do | n.While, effect: Effect) -> n.Stmt:
        self.forget_loop(stmt)
        if isinstance(stmt, n.While):
            with self.within(self.facts.given(), 0, Loop(effect)):
                self.facts.assume(stmt.condition)
                return walk.changed(stmt, body=self.body(stmt.body))
        whole = all(isinstance(jump, n.Cycle) and jump.name == stmt.name for jump in walk.jumps_out(stmt.body))
        with self.counting(stmt, effect, whole and not stmt.running):
            return walk.changed(stmt, body=self.body(stmt.body))

    @contextmanager
    def counting(self, loop: n.Do | n.ImpliedDo, effect: Effect, whole: bool = True) -> Iterator[None]:
        """Inside a counted loop, which is `whole` if it makes all its trips."""
        step, counter = linear(loop.step).value, linear(loop.var)
        ends = [linear(loop.start), linear(loop.stop)][:: -1 if (step or 0) < 0 else 1]
        low, high = (end if step and not is_changed(end, effect) else None for end in ends)
        known = [] if low is None else [counter - low]
        known += [] if high is None else [high - counter]
        known += [known[0] + known[1]] if len(known) == 2 else []
        around = Loop(effect, loop.var.symbol, low, high, step in (1, -1))
        with self.within(self.facts.given(*known), self.sure + 1 if whole else 0, around):
            self.facts.wake()
            yield

    def least(self, form: Linear) -> Linear:
        """A lower bound that is free of as many counters as can be."""
        for loop in reversed(self.loops):
            if loop.counter in form.symbols():
                form = loop.least(form) or form
        return form


def falls_through(body: n.Body) -> bool:
    return not any(isinstance(stmt, (n.Exit, n.Cycle, n.Return, n.Stop)) for stmt in body)


def _is_local(jump: n.Stmt) -> bool:
    return not isinstance(jump, n.Return)
