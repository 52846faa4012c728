"""One trip of a loop as a graph of values, whatever statements, jumps and small procedures spell it.

An array counts as one value, unless the loop only uses it at constant subscripts. An inner loop counts as one trip.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass
from functools import cached_property

from fgpt.ir import constants
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects, formals, pairs
from fgpt.ir.analysis.solvers.brackets import may_move_bracket, updated_reals
from fgpt.ir.walk import root, statements, substitute, symbols

Loop = n.Do | n.While
Cell = tuple[n.Symbol, tuple[int, ...]]  # a variable, and its constant subscripts
_Values = dict[Cell, "Value"]

# Besides a bit for each cell that the loop writes, a set of sources may hold these.
OPAQUE, INNER_COUNTER, BY_TRIP, COMPARED = 1, 2, 4, 8
_MARKS = 4
_ARITHMETIC = ("abs", "sqrt", "exp", "log", "log10", "max", "min", "scale")
_LARGEST_CALLEE, _LARGEST_SOLVER, _DEEPEST_CALL = 40, 300, 2


@dataclass(frozen=True)
class Site:
    """Where a value can be had: as `expr`, just before or after a statement of the loop."""

    stmt: n.Stmt
    expr: n.Expr
    after: bool = False


@dataclass(eq=False)
class Value:
    """`op` is an operator, one of `_ARITHMETIC`, or:

    "start"    what `cell` holds as the trip begins     "number"  `number`
    "choice"   of a condition and two values            "test"    whether the first operand is the greater
    "also"     the first operand, which may depend on the others too
    "opaque"   some function of its operands, called `name`
    """

    op: str
    operands: tuple[Value, ...] = ()
    real: bool = False
    name: str = ""
    number: float = 0.0
    cell: Cell | None = None
    site: Site | None = None
    smooth: int = 0  # the sources that its derivative comes from
    sources: int = 0  # all that it depends on
    held: int = 0  # the cells whose starting value it may be
    listed: bool = False  # it is one of a few constants

    @property
    def changes(self) -> bool:
        """Whether it depends on something that the loop writes."""
        return bool(self.sources >> _MARKS)

    def leaves(self) -> list[Value]:
        """The values that it is chosen from."""
        found, stack = {}, [self]
        while stack:
            if (value := stack.pop()) not in found:
                found[value] = value.op not in ("choice", "also")
                stack += value.operands[1:] if value.op == "choice" else value.operands[: value.op == "also"]
        return [value for value, is_leaf in found.items() if is_leaf]


def behind(values: Iterable[Value], smooth: bool = False) -> list[Value]:
    """These values and all that they are computed from; with `smooth`, only by way of reals."""
    found: dict[Value, None] = {}
    stack = list(values)
    while stack:
        if (value := stack.pop()) not in found:
            found[value] = None
            stack += [operand for operand in value.operands if operand.real or not smooth]
    return list(found)


class Trip:
    """The inner loops named in `closed` are not looked into."""

    def __init__(self, loop: Loop, procedure: n.Procedure, effects: Effects, closed: Container[str] = ()) -> None:
        self.loop, self.procedure, self.effects, self._closed = loop, procedure, effects, closed
        self.bits: dict[Cell, int] = {}
        self.starts: _Values = {}
        self.exits: list[Value] = []  # the conditions that decide whether the loop goes on
        self.uses: dict[n.Symbol, list[n.Expr | None]] = defaultdict(list)
        self._written = effects.of(loop).writes
        self._computed_with = 0
        self._swept: set[n.Symbol] = set()  # the arrays whose subscripts change from trip to trip
        self._jumps: dict[tuple[type, str], list[tuple[Value, _Values]]] = defaultdict(list)
        self._inner = {stmt.name for stmt in statements(loop.body) if isinstance(stmt, n.Do | n.While | n.Block)}
        self._callers: list[n.Procedure] = []
        self._stmt: n.Stmt = loop
        self._values: _Values = {}
        for stmt in statements([loop]):
            for access in effects.accesses(stmt):
                self.uses[access.symbol].append(access.expr)
        self._axes = {symbol: _constant_axes(self.uses[symbol]) for symbol in self._written if symbol.rank}
        self._path = self._number(1.0)  # the condition under which the present statement runs
        if isinstance(loop, n.While):
            self.exits.append(self._expression(loop.condition))
        going = self._arrive((n.Cycle, loop.name), self._body(loop.body))
        self.ends = {cell: value for cell, value in self._values.items() if going and cell[0] in self._written}

    @cached_property
    def handed_on(self) -> list[Cell]:
        """The real cells that one trip sets and the next uses."""
        used = self._computed_with
        for cell, value in self.ends.items():
            used |= value.held & ~self.bits.get(cell, 0)
        return [cell for cell, value in self.ends.items() if value.real and used & self.bits.get(cell, 0)]

    @cached_property
    def carried(self) -> list[Cell]:
        """Those that are in the same place on every trip."""
        return [cell for cell in self.handed_on if cell[0] not in self._swept]

    def element(self, cell: Cell) -> n.Index | None:
        """The one element that the loop uses of this part of an array, if so it is."""
        match list({use for use in self.uses[cell[0]] if use is None or self.cell(use) == cell}):
            case [n.Index() as only] if not only.rank and not symbols(only.subscripts).keys() & self._written:
                return only
        return None

    def part(self, array: n.Symbol) -> tuple[n.Expr | n.Range, ...]:
        """Subscripts for the row or level of an array that the loop keeps to; none if it has no such part."""
        uses = [use.subscripts if isinstance(use, n.Index) else (n.Range(),) * array.rank for use in self.uses[array]]
        fixed = [
            first if all(use[axis] == first for use in uses) and not symbols(first).keys() & self._written else None
            for axis, first in enumerate(uses[0])
        ]
        part = tuple(item if isinstance(item, n.Expr) and not item.rank else n.Range() for item in fixed)
        return part if any(isinstance(item, n.Expr) for item in part) else ()

    def mask(self, cells: Iterable[Cell]) -> int:
        return sum({self.bits.get(cell, 0) for cell in cells})

    def following(self, cells: Iterable[Cell]) -> int:
        """These cells, and the carried ones that take a derivative from them on some later trip."""
        found = self.mask(cells)
        while (more := found | self.mask(c for c in self.carried if self.ends[c].smooth & found)) != found:
            found = more
        return found

    # ------------------------------------------------------------ values

    def _new(self, op: str, *operands: Value, real: bool = False, name: str = "") -> Value:
        value = Value(op, operands, real, name, smooth=OPAQUE * (op == "opaque"))
        chosen = operands[1:] if op == "choice" else operands[:1] if op == "also" else ()
        value.listed = op != "opaque" and all(operand.listed for operand in chosen or operands)
        for operand in operands:
            value.sources |= operand.sources
            value.smooth |= operand.smooth * operand.real
            if operand in chosen:
                value.held |= operand.held
            else:
                self._computed_with |= operand.held
        value.sources |= COMPARED * (not real and any(operand.real for operand in operands))
        return value

    def _number(self, number: float, real: bool = False) -> Value:
        return Value("number", real=real, number=number, listed=True)

    def _choice(self, condition: Value, yes: Value, no: Value) -> Value:
        return yes if yes is no else self._new("choice", condition, yes, no, real=yes.real or no.real)

    def cell(self, designator: n.Expr) -> Cell:
        symbol = root(designator)
        assert symbol
        subscripts = designator.subscripts if isinstance(designator, n.Index) else ()
        return symbol, tuple(_constant(subscripts[axis]) or 0 for axis in self._axes.get(symbol, ()) if subscripts)

    def _start(self, cell: Cell) -> Value:
        if cell not in self.starts:
            symbol = cell[0]
            bit = self.bits.setdefault(cell, 1 << (len(self.bits) + _MARKS)) if symbol in self._written else 0
            value = Value("start", real=symbol.type.base is n.Base.REAL, cell=cell, smooth=bit, sources=bit, held=bit)
            self.starts[cell] = value
            if not bit and value.real and not symbol.rank and (usual := self._usual(symbol)) is not None:
                value.op, value.number = "number", usual
        return self.starts[cell]

    @cached_property
    def _settings(self) -> dict[n.Symbol | None, list[n.Expr]]:
        """What the procedure assigns to each variable, in order."""
        found = defaultdict(list)
        for stmt in statements(self.procedure.body):
            if isinstance(stmt, n.Assign):
                found[root(stmt.target)].append(stmt.value)
        return found

    def _usual(self, symbol: n.Symbol, depth: int = 0) -> float | None:
        """The value of a variable that serves as a constant, such as a half or the golden ratio."""
        given = self._settings[symbol] or [*filter(None, [symbol.init])]
        if len(given) != 1 or symbol.rank or symbol.type.base is not n.Base.REAL or depth > 3:
            return None
        known = {s: self._usual(s, depth + 1) for s in symbols(given[0])}
        literals = {s: n.Literal(number, s.type) for s, number in known.items() if number is not None}
        found = constants.evaluate(substitute(given[0], literals))
        return None if found is None else float(found)

    def _read(self, cell: Cell) -> Value:
        return self._values.get(cell) or self._start(cell)

    def _all_of(self, symbol: n.Symbol) -> list[Cell]:
        return list({self.cell(use or n.Var(symbol)): None for use in self.uses.get(symbol) or [None]})

    def _expression(self, expr: n.Expr) -> Value:
        value = self._evaluate(expr)
        if value.site is None and not self._callers and (value.op != "start" or not value.sources):
            value.site = Site(self._stmt, expr)
        return value

    def _evaluate(self, expr: n.Expr) -> Value:
        real = expr.type.base is n.Base.REAL
        match expr:
            case n.Literal(bool() | int() | float() as number):
                return self._number(float(number), real)
            case n.Var(symbol) if symbol.storage is n.Storage.PARAMETER and not symbol.rank:
                known = constants.fold(expr)
                return self._evaluate(known) if known else self._new("opaque", real=real, name=symbol.name)
            case n.Var() | n.Index() | n.View() if root(expr):
                return self._element(expr)
            case n.Paren(operand):
                return self._expression(operand)
            case n.Convert(operand):
                inner = self._expression(operand)
                if inner.real == real:
                    return inner
                return self._new("convert" if real or inner.listed else "opaque", inner, real=real)
            case n.Unary(op, operand):
                return self._new("not" if op == "not" else "negative", self._expression(operand), real=real)
            case n.Binary(op, left, right) if op != "//":
                sides = self._expression(left), self._expression(right)
                return self._compare(op, *sides) if op in n.COMPARISONS else self._new(op, *sides, real=real)
            case n.Intrinsic(name, args):
                return self._intrinsic(name, [self._expression(arg) for arg in args if arg], real)
            case n.FunctionCall():
                return self._function(expr)
        read = [self._read(cell) for symbol in symbols(expr) for cell in self._all_of(symbol)]
        return self._new("opaque", *read, real=real)

    def _element(self, designator: n.Expr) -> Value:
        cell = self.cell(designator)
        whole = self._read(cell)
        subscripts = designator.subscripts if isinstance(designator, n.Index) else ()
        places = [self._expression(item) for item in subscripts if isinstance(item, n.Expr)]
        if not any(place.sources & ~INNER_COUNTER for place in places):
            return whole
        value = self._new("also" if whole.sources else "opaque", whole, *places, real=whole.real)
        if any(not place.sources & COMPARED and place.changes for place in places):
            value.sources |= BY_TRIP
            self._swept.add(cell[0])
        return value

    def _compare(self, op: str, left: Value, right: Value) -> Value:
        if left.listed and right.listed:
            return self._new(op, left, right)
        if op in ("==", "/="):
            signs = "sign" in (left.name, right.name)
            if signs or left.real:
                return self._new(op, left, right)
            same = self._new("opaque", left, right, name="==")
            return same if op == "==" else self._new("not", same)
        return self._new("test", *((left, right) if op in (">", ">=") else (right, left)))

    def _intrinsic(self, name: str, args: list[Value], real: bool) -> Value:
        if name == "merge":
            return self._choice(args[2], args[0], args[1])
        if name == "sign":
            size = self._new("abs", args[0], real=real)
            positive = self._compare(">", args[1], self._number(0.0, real))
            return self._new("choice", positive, size, self._new("negative", size, real=real), real=real, name="sign")
        return self._new(name if name in _ARITHMETIC else "opaque", *args, real=real, name=name)

    # ------------------------------------------------------------ calls

    def _looks_into(self, callee: n.Procedure) -> bool:
        if callee.replacement or callee.key in self.effects.recursive:
            return False
        # One that updates reals may move a bracket, as a solver does that asks its caller for function values.
        largest = _LARGEST_SOLVER if updated_reals(callee, self.effects) and not self._callers else _LARGEST_CALLEE
        small = len(self._callers) < _DEEPEST_CALL and len(statements(callee.body)) <= largest
        return small or may_move_bracket(callee, self.effects)

    def _function(self, call: n.FunctionCall) -> Value:
        callee = self.effects.callee(call)
        if callee and callee.result and self._looks_into(callee):
            if call.type.base is n.Base.LOGICAL and (formula := _formula(call, callee)):
                return self._expression(formula)
            return self._inline(call, callee)[callee.result]
        read = [self._expression(arg) for arg in call.args if arg]
        read += [self._read(c) for a in self.effects.reads(call) if not a.expr for c in self._all_of(a.symbol)]
        return self._new("opaque", *read, real=call.type.base is n.Base.REAL, name=callee.key if callee else "")

    def _inline(self, call: n.Call | n.FunctionCall, callee: n.Procedure) -> dict[n.Symbol, Value]:
        """What the callee leaves in its dummies and its result."""
        given = {(formal, ()): self._expression(actual) for formal, actual in pairs(call, callee)}
        jumps, self._jumps, self._values = self._jumps, defaultdict(list), self._values | given
        self._callers.append(callee)
        path, self._path = self._path, self._number(1.0)
        self._arrive((n.Return, ""), self._body(callee.body))
        self._path = path
        self._callers.pop()
        found = {formal: self._read((formal, ())) for formal in formals(callee)}
        own = {*formals(callee), *(symbol for symbol in callee.locals if not symbol.is_state)}
        self._jumps, self._values = jumps, {cell: value for cell, value in self._values.items() if cell[0] not in own}
        return found

    def _call(self, stmt: n.Call) -> None:
        callee = self.effects.callee(stmt)
        if not callee or not self._looks_into(callee):
            self._opaque(stmt)
            return
        found, written = self._inline(stmt, callee), self.effects.procedure(callee).writes
        for formal, actual in pairs(stmt, callee):
            if root(actual) and (formal in written or formal is callee.result):
                self._store(actual, found[formal], stmt)

    def _opaque(self, stmt: n.Stmt) -> None:
        """All that the statement writes depends on all that it reads."""
        accesses = [access for inner in statements([stmt]) for access in self.effects.accesses(inner)]
        cells = {self.cell(a.expr or n.Var(a.symbol)): None for a in accesses if not a.write}
        read = self._new("opaque", *map(self._read, cells), real=True, name=getattr(stmt, "name", ""))
        for number, access in enumerate(a for a in accesses if a.write):
            value = self._new("opaque", read, real=access.symbol.type.base is n.Base.REAL, name=str(number))
            target = access.expr if access.expr and not isinstance(stmt, n.Do | n.While) else n.Var(access.symbol)
            self._store(target, value, stmt)

    def _store(self, target: n.Expr, value: Value, stmt: n.Stmt) -> None:
        if value.site is None and value.op != "start" and not self._callers:
            value.site = Site(stmt, target, after=True)
        self._values[self.cell(target)] = value

    # ------------------------------------------------------------ statements

    def _body(self, body: n.Body) -> bool:
        """Whether control can reach its end."""
        return all(self._statement(stmt) for stmt in body)

    def _statement(self, stmt: n.Stmt) -> bool:
        self._stmt = self._stmt if self._callers else stmt
        match stmt:
            case n.Assign(target, value):
                self._assign(target, self._expression(value))
            case n.If(condition) | n.Where(condition):
                test = self._expression(condition)
                if not self._callers and any(map(self._steers, (*stmt.body, *stmt.otherwise))):
                    self.exits.append(test)
                return self._branch(test, stmt.body, stmt.otherwise)
            case n.Block():
                return self._arrive((n.Exit, stmt.name), self._body(stmt.body))
            case n.Do() | n.While() if self._callers or stmt.name not in self._closed:
                return self._inner_loop(stmt)
            case n.Exit() | n.Cycle() | n.Return():
                self._jumps[type(stmt), getattr(stmt, "name", "")].append((self._path, self._values))
                self._values = dict(self._values)
                return False
            case n.Stop():
                return False
            case n.Call():
                self._call(stmt)
            case _:
                self._opaque(stmt)
        return True

    def _assign(self, target: n.Expr, value: Value) -> None:
        cell = self.cell(target)
        subscripts = target.subscripts if isinstance(target, n.Index) and not cell[1] else ()
        if subscripts and cell in self._values and any(_constant(item) is not None for item in subscripts):
            # One boundary element is set, and the others stay.
            value = self._new("also", self._values[cell], value, real=value.real)
        places = [self._expression(item) for item in subscripts if isinstance(item, n.Expr)]
        if any(place.changes for place in places):
            self._swept.add(cell[0])
        if chosen := [place for place in places if place.sources & COMPARED]:
            value = self._new("also", value, *chosen, real=value.real, name="scattered")
        self._values[cell] = value

    def _steers(self, stmt: n.Stmt) -> bool:
        return isinstance(stmt, n.Return) or (isinstance(stmt, n.Exit | n.Cycle) and stmt.name not in self._inner)

    def _branch(self, test: Value, body: n.Body, otherwise: n.Body) -> bool:
        before, path, pending = self._values, self._path, self._pending()
        self._values, self._path = dict(before), self._new("and", path, test)
        taken = self._values if self._body(body) else None
        onward = self._path
        self._values, self._path = before, self._new("and", path, self._new("not", test))
        going = self._body(otherwise)
        if self._pending() == pending:  # a way out of the whole loop does not narrow the path
            self._path = path
        elif taken is not None:
            self._path = self._new("or", onward, self._path) if going else onward
        return self._join(test, taken, going)

    def _pending(self) -> int:
        """How many jumps have yet to arrive within this trip."""
        again = (n.Cycle, self.loop.name)
        return sum(len(x) for key, x in self._jumps.items() if self._callers or key == again or key[1] in self._inner)

    def _join(self, test: Value, taken: _Values | None, going: bool) -> bool:
        """Go on with `taken` where the test holds, and elsewhere, if control is `going` on, with the present values."""
        if taken is not None and going:
            changed = [cell for cell in taken | self._values if taken.get(cell) is not self._values.get(cell)]
            for cell in changed:
                self._values[cell] = self._choice(test, taken.get(cell) or self._start(cell), self._read(cell))
        elif taken is not None:
            self._values = taken
        return going or taken is not None

    def _arrive(self, target: tuple[type, str], going: bool) -> bool:
        for path, values in reversed(self._jumps.pop(target, [])):
            self._path = self._new("or", path, self._path) if going else path
            going = self._join(path, values, going)
        return going

    def _inner_loop(self, loop: Loop) -> bool:
        before = dict(self._values)
        if isinstance(loop, n.Do):
            self._values[loop.var.symbol, ()] = Value("number", number=2.0, sources=INNER_COUNTER)
            going = self._body(loop.body)
        else:
            going = self._branch(self._expression(loop.condition), loop.body, ())
        exits = [path for path, _ in self._jumps[n.Exit, loop.name]]
        going = self._arrive((n.Exit, loop.name), self._arrive((n.Cycle, loop.name), going))
        if exits and isinstance(loop, n.Do):
            self._values[loop.var.symbol, ()] = self._new("also", self._values[loop.var.symbol, ()], *exits)
        changed = {cell: value for cell, value in self._values.items() if value.real and value is not before.get(cell)}
        if not _is_over_elements(loop):
            # Later trips may hand any of these values to any other.
            mixed = self._new("opaque", *changed.values(), *exits, real=True)
            mixed.smooth &= ~OPAQUE
            for cell, value in changed.items():
                self._values[cell] = self._new("also", value, mixed, real=True)
                if not cell[0].rank:
                    self._store(n.Var(cell[0]), self._values[cell], loop)
        return going


def _is_over_elements(loop: Loop) -> bool:
    targets = [stmt.target for stmt in statements(loop.body) if isinstance(stmt, n.Assign)]
    return isinstance(loop, n.Do) and loop.var.symbol in symbols(targets)


def _constant(subscript: n.Expr | n.Range) -> int | None:
    return constants.integer(subscript) if isinstance(subscript, n.Literal | n.Var) and not subscript.rank else None


def _constant_axes(uses: list[n.Expr | None]) -> list[int]:
    elements = [use.subscripts for use in uses if isinstance(use, n.Index)]
    if not elements or len(elements) < len(uses):
        return []
    return [axis for axis in range(len(elements[0])) if all(_constant(each[axis]) is not None for each in elements)]


def _formula(call: n.FunctionCall, callee: n.Procedure) -> n.Expr | None:
    """The call as an expression of the caller, if the function is one assignment on scalars."""
    match [stmt for stmt in callee.body if not isinstance(stmt, n.Comment | n.Return)]:
        case [n.Assign(_, value)] if not any(s.rank or s.parts or s.optional for s in callee.args) and not call.rank:
            return substitute(value, dict(pairs(call, callee)))
    return None
