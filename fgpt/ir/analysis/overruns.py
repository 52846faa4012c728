"""The evidence that arrays are used beyond their declarations: subscripts in doubt, and the sizes of arguments."""

from collections import Counter, defaultdict
from functools import cached_property, partial
from typing import Any

from fgpt.ir import build, constants, walk
from fgpt.ir import nodes as n
from fgpt.ir.affine import Linear, linear
from fgpt.ir.analysis.effects import Effects, by_storage, dummy_extents, pairs
from fgpt.ir.analysis.manager import analyse
from fgpt.ir.analysis.ranges import Walker

_SMALL = 64  # a dummy of a fixed size above this is not padded where its actual argument is shorter
_TYPICAL = 60  # stands for an unknown size
_CALLERS = 3  # how far up the calls a value is traced

Call = n.Call | n.FunctionCall
Counts = dict[tuple[int, int], tuple[n.Index, n.Expr]]  # by node and axis: how far a subscript may go


def is_contiguous(section: n.Index) -> bool:
    if not section.rank or not walk.is_whole(section.base):
        return False
    *whole, last = section.subscripts[: section.rank]
    return all(part == n.Range() for part in whole) and isinstance(last, n.Range) and last.step is None


def _is_one(bound: n.Expr | None) -> bool:
    return isinstance(bound, n.Literal) and bound.value == 1


# ---------------------------------------------------------------- sizes


def _spelled_size(node: Any) -> Any:
    whole = isinstance(node, n.Intrinsic) and node.name == "size" and not any(node.args[1:])
    return build.convert(build.size(node.args[0]), node.type) if whole and walk.is_whole(node.args[0]) else node


def _factors(expr: n.Expr) -> tuple[int, Counter[Linear]]:
    form = linear(expr)
    if form.constant or len(form.terms) != 1:
        return (1, Counter([form])) if form.terms else (form.constant, Counter())
    ((term, scale),) = form.terms.items()
    if isinstance(term, n.Binary) and term.op == "*":
        (a, left), (b, right) = _factors(term.left), _factors(term.right)
        return scale * a * b, left + right
    return scale, Counter([Linear(0, {term: 1})])


def _at_most(a: n.Expr, b: n.Expr) -> bool:
    if a == b:
        return True
    (few, own), (many, other) = _factors(a), _factors(b)
    return (own == other and few <= many) or linear(a).at_most(linear(b))


def _is_multiple(count: n.Expr, extent: n.Expr) -> bool:
    """Whether it looks like several times the extent, give or take a few elements."""
    if (known := linear(count).value) is not None:
        return linear(extent).value is not None and known > linear(extent).constant + 1
    (few, own), forms = _factors(extent), {linear(count), linear(count) - linear(count).constant}
    for many, other in (_factors(form.expr()) for form in forms):
        if few > 0 and many > 0 and not many % few and own <= other and (many > few or own != other):
            return few > 1 or bool(own)
    unknown = [{s for s in walk.symbols(each) if s.storage is not n.Storage.PARAMETER} for each in (count, extent)]
    typical = {s: build.integer(_TYPICAL, s.type) for s in unknown[0] if s.type.base is n.Base.INTEGER and not s.rank}
    more, less = (constants.integer(walk.substitute(each, typical)) for each in (count, extent))
    return bool(unknown[1] and more and less and more >= 2 * less > 2)  # such as `n` beside `n/3`


# ---------------------------------------------------------------- evidence


class _Subscripts(Walker):
    """Finds the subscripts of a procedure that may pass an upper bound."""

    def __init__(self, procedure: n.Procedure, effects: Effects) -> None:
        super().__init__(effects)
        self.counts: Counts = {}
        self.body(procedure.body)

    def statement(self, stmt: n.Stmt) -> n.Body:
        for index in walk.find(stmt if isinstance(stmt, (n.Where, n.Forall)) else walk.header(stmt), n.Index):
            if isinstance(index.base, (n.Var, n.Component)) and (symbol := walk.last_name(index)):
                self._index(index, symbol.storage is n.Storage.DUMMY and by_storage(symbol))
        return (self.inside(stmt),)

    def _index(self, index: n.Index, to_last_axis: bool) -> None:
        for axis, part in enumerate(index.subscripts if to_last_axis else index.subscripts[:-1]):
            last = part.stop if isinstance(part, n.Range) else part
            if last and last.rank:
                self.counts[id(index), axis] = index, last
            elif last and not self.facts.at_most(linear(last), linear(build.upper(index.base, axis))):
                most = self.least(linear(build.lower(index.base, axis)) - linear(last) - 1) * -1
                self.counts[id(index), axis] = index, most.expr()


class Uses:
    """The subscripts that may pass an upper bound, and what each dummy is given and handed on to."""

    def __init__(self, program: n.Program) -> None:
        self.program, self.effects = program, analyse(program).effects
        self.counts: Counts = {}
        self.doubtful: set[str] = set()  # the procedures in which a subscript may run on into the next axis
        self.sites: dict[n.Symbol, list[tuple[n.Expr, Call, n.Procedure]]] = defaultdict(list)
        self._sizes: dict[n.Symbol, list[tuple[n.Expr, n.Expr]]] = {}
        self.entered = {symbol for key in program.entries for symbol in program.procedures[key].args}
        self.dummies = [s for p in program.procedures.values() if not p.replacement for s in p.args if by_storage(s)]
        self.listed = walk.symbols(list(walk.find([p.body for p in program.procedures.values()], n.Namelist)))
        for procedure in program.procedures.values():
            self._survey(procedure)

    def _survey(self, procedure: n.Procedure) -> None:
        counts = partial(
            self.effects.answer, procedure, _Subscripts, lambda: _Subscripts(procedure, self.effects).counts
        )
        if self.effects.kept(procedure, "may overrun", lambda: bool(counts())):
            self.counts |= counts()
            if any(axis < len(index.subscripts) - 1 for (_, axis), (index, _) in counts().items()):
                self.doubtful.add(procedure.key)
        for call in walk.calls(procedure.body):
            if callee := self.effects.callee(call):
                for formal, actual in pairs(call, callee):
                    self.sites[formal].append((actual, call, callee))

    @cached_property
    def _values(self) -> dict[n.Symbol, list[n.Expr]]:
        """What is assigned to each integer."""
        found = defaultdict(list)
        for stmt in walk.statements(stmt for procedure in self.program.procedures.values() for stmt in procedure.body):
            if (
                isinstance(stmt, n.Assign)
                and isinstance(stmt.target, n.Var)
                and stmt.target.type.base is n.Base.INTEGER
            ):
                found[stmt.target.symbol].append(stmt.value)
        return found

    def exceeds(self, count: n.Expr, extent: n.Expr, depth: int = _CALLERS) -> bool:
        """Whether a count is evidently well above an extent, here or with the values that its variables are given."""
        if count == extent:
            return False
        count = walk.rewrite(count, _spelled_size, "size")
        if count.rank or _is_multiple(count, extent):
            return not count.rank
        used = walk.symbols((count, extent)) if depth else {}
        assigned = {s: self._values[s][0] for s in used if len(self._values.get(s, ())) == 1 and not s.rank}
        dummy = next((s for s in used if s in self.sites), None)
        ways = [assigned] if assigned else []
        for _, call, callee in self.sites[dummy][:8] if dummy else ():
            ways.append({f: a for f, a in pairs(call, callee) if f in used and a.rank == f.rank == 0})
        return any(
            self.exceeds(walk.substitute(count, way), walk.substitute(extent, way), depth - 1) for way in ways if way
        )

    def short_sections(self) -> dict[int, n.Expr]:
        """The first element of each contiguous section whose dummy evidently runs on into the rest of the array."""
        cut = (s for s in self.dummies if any(isinstance(actual, n.Index) for actual, _, _ in self.sites.get(s, ())))
        given = (pair for dummy in cut for pair in self._given(dummy))
        sections = [(actual, size) for actual, size in given if isinstance(actual, n.Index) and is_contiguous(actual)]
        return {
            id(actual): build.first_element(actual)
            for actual, size in sections
            if self.exceeds(size, build.size(actual))
        }

    def short_dummies(self, only_evident: bool) -> set[n.Symbol]:
        fixed = [s for s in self.dummies if s.dims[-1].upper and s not in self.listed]
        ones = {s for s in fixed if _is_one(s.dims[-1].lower) and _is_one(s.dims[-1].upper)}  # old code means `a(*)`
        others = [s for s in fixed if not (s.type.derived or s.changing_bounds or s in self.entered or s in ones)]
        overrun, evident = self._overrun()
        longer = set(ones)  # those whose actual argument may be
        while overrun and (
            more := {s for s in others if s not in longer and self._may_be_longer(s, longer, s in evident)}
        ):
            longer |= more
        shorter = {s for s in others if self._may_be_far_shorter(s)}
        return ((evident if only_evident else overrun) & longer) | shorter

    def _overrun(self) -> tuple[set[n.Symbol], set[n.Symbol]]:
        """The dummies that may be used past their last bound, and those of them that evidently are."""
        found, evident = set[n.Symbol](), set[n.Symbol]()
        for (_, axis), (index, count) in self.counts.items():
            if isinstance(index.base, n.Var) and axis == index.base.rank - 1:
                symbol, extent = index.base.symbol, build.extent(index.base, axis)
                found.add(symbol)
                token = isinstance(symbol.dims[-1].upper, n.Literal) and linear(extent).constant <= 3  # as in `c(2)`
                if (token and not count.rank and linear(count).terms) or self.exceeds(count, extent):
                    evident.add(symbol)
        open_ended = {s for s in self.dummies if s.dims[-1].assumed_size} | (self.sites.keys() - {*self.dummies})
        links = [
            (given, formal, actual, wanted)
            for formal in self.sites
            for actual, wanted in (self._given(formal) if by_storage(formal) else ())
            if (given := walk.root(actual)) and (isinstance(actual, n.Var) or not actual.rank)
        ]
        for symbol, formal, actual, wanted in links:
            if formal in open_ended or not actual.rank or not _at_most(wanted, build.size(actual)):
                found.add(symbol)
            if actual.rank and self.exceeds(wanted, build.size(actual)):
                evident.add(symbol)
        while more := {symbol for symbol, formal, _, _ in links if formal in found} - found:
            found |= more
        while more := {symbol for symbol, formal, actual, _ in links if actual.rank and formal in evident} - evident:
            evident |= more
        return found, evident

    def _given(self, dummy: n.Symbol) -> list[tuple[n.Expr, n.Expr]]:
        """Each actual argument, and the dummy's declared size there."""
        if dummy not in self._sizes:
            sites = self.sites.get(dummy, ())
            shapes = ((actual, filter(None, dummy_extents(dummy, call, callee))) for actual, call, callee in sites)
            self._sizes[dummy] = [(a, build.product(x for x in shape if not self._is_unit(x))) for a, shape in shapes]
        return self._sizes[dummy]

    def _is_unit(self, extent: n.Expr, depth: int = _CALLERS) -> bool:
        """Whether every caller makes it 1, as where code for a row of columns is given one at a time."""
        symbol = extent.symbol if isinstance(extent, n.Var) else None
        if not depth or symbol not in self.sites or symbol in self.entered or symbol in self._values:
            return linear(extent).value == 1
        return all(self._is_unit(actual, depth - 1) for actual, _, _ in self.sites[symbol])

    def _may_be_longer(self, dummy: n.Symbol, longer: set[n.Symbol], evident: bool) -> bool:
        """An element stands for all the rest of its array, which would tie loops together: that needs evidence."""
        if any(not actual.rank for actual, _ in self._given(dummy)):
            return evident
        return any(
            walk.root(actual) in longer or not _at_most(build.size(actual), size) for actual, size in self._given(dummy)
        )

    def _may_be_far_shorter(self, dummy: n.Symbol) -> bool:
        size = build.size(n.Var(dummy))
        wholes = [a.base if isinstance(a, n.Index) and not a.rank else a for a, _ in self._given(dummy)]
        return (linear(size).value or 0) > _SMALL and any(
            not _at_most(size, build.size(whole)) and (whole is actual or linear(build.size(whole)).value)
            for whole, (actual, _) in zip(wholes, self._given(dummy), strict=True)
        )
