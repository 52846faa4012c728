"""Arguments that are overlapping parts of one array, where the callee changes one and then uses the other.

The standard forbids it, but gfortran passes addresses, so the change shows through. Where the overlap is likely, the
call gets a copy of the callee that works on the array itself. Where it is only possible, a check guards the call.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.affine import Linear, difference, linear
from fgpt.ir.analysis.effects import Effects, by_storage, dummy_extents, has_shape, in_caller, pairs, reallocates
from fgpt.ir.analysis.flow import Flow
from fgpt.ir.analysis.overlap import may_overlap, order_matters, overlap_test
from fgpt.ir.analysis.regions import Span, region_of
from fgpt.ir.errors import refuse
from fgpt.ir.passes.arguments.repeated import is_alike
from fgpt.ir.passes.arguments.sequence import holding_section
from fgpt.ir.passes.control.associate import Alias, lower_bounds, resolve
from fgpt.ir.passes.loops.scalarise import scalarise
from fgpt.ir.walk import as_section, changed, map_statements, rewrite, root, symbols

_MOST_COPIES = 200
_HINT = "Pass a copy for the one that is only read."


@dataclass(frozen=True)
class _Name:
    """A dummy and its actual argument, or a module variable that the callee reaches by itself."""

    formal: n.Symbol
    actual: n.Expr


def follow_overlap(program: n.Program, effects: Effects, views: bool = False) -> n.Program:
    """With `views`, also where the parts differ in shape or nothing tells how far they reach. Fortran has no views."""
    procedures, waiting = dict(program.procedures), list(program.procedures)
    copies: dict[Any, str] = {}
    while waiting:
        calls = _Calls(effects, Flow(effects), procedures, copies, views)
        for key in waiting:
            body = map_statements(procedures[key].body, calls.statement, n.Call)
            procedures[key] = changed(procedures[key], body=body)
        waiting = [key for key in procedures if key not in effects.program.procedures]
        program = build.with_procedures(program, dict(procedures))
        effects = Effects(program) if waiting else effects
    return program


@dataclass
class _Calls:
    effects: Effects
    flow: Flow
    procedures: dict[str, n.Procedure]
    copies: dict[Any, str]
    views: bool

    def statement(self, call: n.Stmt) -> n.Stmt | n.Body:
        callee = self.effects.callee(call) if isinstance(call, n.Call) else None
        if not isinstance(call, n.Call) or callee is None or callee.replacement:
            return call
        followed: dict[n.Symbol, n.Expr] = {}
        unknown: dict[n.Symbol | None, None] = {}  # the arrays of which nothing tells whether the parts overlap
        checks = list(self._substrings(call, callee)) if self.views else []
        same: list[tuple[n.Expr, _Name, _Name]] = []
        for a, b in self._pairs(call, callee):
            spans = self._spans(a, b, call, callee)
            tests = _overlap(*spans) if spans else []
            if tests is None or not order_matters(callee, a.formal, b.formal, self.effects):
                continue
            message = f"{callee.name} gets overlapping parts of one array as {a.formal.name} and {b.formal.name}"
            if (equal := _same_place(a, b)) and is_alike(a.formal, b.formal, call, callee):
                same.append((equal, a, b))
            elif a.actual == b.actual or _is_likely(a, b, spans):
                for name in (name for name in (a, b) if not name.formal.is_state):
                    if (section := _as_section(name, call, callee, self.views)) is None:
                        raise refuse(call.pos, f"{message}, and changes it", _HINT)
                    followed[name.formal] = section
            elif spans:
                checks.append(n.Check(build.connect("and", tests), f"{message}, and changes it", pos=call.pos))
            elif self.views:
                unknown[root(a.actual)] = None
        for array in unknown:
            followed |= _rests(array, call, callee)
        return *checks, *self._called(call, callee, followed, same)

    def _substrings(self, call: n.Call, callee: n.Procedure) -> Iterator[n.Stmt]:
        """Parts of one string are copied in and out, so they must not overlap."""
        effect = self.effects.procedure(callee)
        given = [*pairs(call, callee), *((s, n.Var(s)) for s in {**effect.reads, **effect.writes} if s.is_state)]
        texts = [(f, a) for f, a in given if a.type.base is n.Base.CHARACTER and f is not callee.result]
        for (f, a), (g, b) in combinations(texts, 2):
            cut = a != b and n.Substring in (type(a), type(b)) and may_overlap(a, b)
            if cut and order_matters(callee, f, g, self.effects):
                ends = [(getattr(x, "start", None) or build.ONE, getattr(x, "stop", None)) for x in (a, b)]
                tests = (build.binary("<=", first, last) for first, _ in ends for _, last in ends if last)
                message = f"{callee.name} gets overlapping parts of one string as {f.name} and {g.name}. {_HINT[:-1]}"
                yield n.Check(build.connect("and", [overlap_test(a, b), *tests]), message, pos=call.pos)

    def _called(
        self,
        call: n.Call,
        callee: n.Procedure,
        followed: dict[n.Symbol, n.Expr],
        same: list[tuple[n.Expr, _Name, _Name]],
    ) -> n.Body:
        if followed or len(same) > 1:
            for name in (name for _, *names in same for name in names):
                if section := _as_section(name, call, callee, self.views):
                    followed[name.formal] = section
            return (self._on_arrays(call, callee, followed),) if followed else (call,)
        for equal, a, b in same:  # with one designator twice, it is a call for `merge_repeated_arguments`
            repeated = replace(call, args=tuple(a.actual if actual is b.actual else actual for actual in call.args))
            return (n.If(equal, (repeated,), (call,), pos=call.pos),)
        return (call,)

    def _pairs(self, call: n.Call, callee: n.Procedure) -> Iterator[tuple[_Name, _Name]]:
        effect = self.effects.procedure(callee)
        groups: dict[n.Symbol, list[_Name]] = {}
        for formal, actual in pairs(call, callee):
            base = actual.base if isinstance(actual, n.Index) else actual
            used = formal in effect.reads or formal in effect.writes
            plain = formal.type.base is not n.Base.DERIVED and not formal.by_value and formal is not callee.result
            if isinstance(base, n.Var) and base.rank and used and plain and not _is_gathered(actual):
                groups.setdefault(base.symbol, []).append(_Name(formal, actual))
        for array, names in groups.items():
            names += [_Name(array, n.Var(array))] * (
                array.is_state and (array in effect.reads or array in effect.writes)
            )
            for a, b in combinations(names, 2):
                repeated = a.actual == b.actual and is_alike(a.formal, b.formal, call, callee)
                if not repeated and (a.formal in effect.writes or b.formal in effect.writes):
                    yield a, b

    def _spans(self, a: _Name, b: _Name, call: n.Call, callee: n.Procedure) -> tuple[list[Span], list[Span]] | None:
        """What the callee may reach under each name: along each axis, or else in storage order. None if unknown."""
        if not any(by_storage(name.formal) and not name.actual.rank for name in (a, b)):
            boxes = [self._box(name, call, callee) for name in (a, b)]
            return (boxes[0], boxes[1]) if boxes[0] and boxes[1] else None
        runs = [self._run(name, call, callee) for name in (a, b)]
        return ([runs[0]], [runs[1]]) if runs[0] and runs[1] else None

    def _box(self, name: _Name, call: n.Call, callee: n.Procedure) -> list[Span] | None:
        array = root(name.actual)
        assert array
        region, exact = region_of(array, name.actual)
        if name.formal.is_state:
            used = [self._used(name.formal, axis, call, callee) for axis in range(array.rank)]
            return [narrow or whole for narrow, whole in zip(used, region.spans, strict=True)]
        return list(region.spans) if exact else None

    def _run(self, name: _Name, call: n.Call, callee: n.Procedure) -> Span | None:
        formal, array = name.formal, n.Var(root(name.actual) or name.formal)
        offset = build.offset_of(build.first_element(name.actual))
        if not formal.rank:
            return linear(offset), linear(offset)
        if formal.rank > 1 or (name.actual.rank and array.rank > 1) or not region_of(array.symbol, name.actual)[1]:
            return None
        used, low = self._used(formal, 0, call, callee), in_caller(linear(build.lower(n.Var(formal), 0)), call, callee)
        return (linear(offset) + used[0] - low, linear(offset) + used[1] - low) if used and low else None

    def _used(self, formal: n.Symbol, axis: int, call: n.Call, callee: n.Procedure) -> Span | None:
        """The subscripts that the callee may use, in the caller's terms."""
        summary = self.flow.body(callee.body)
        spans = [region.spans[axis] for found in (summary.exposed, summary.changed) for region in found.get(formal, ())]
        whole = region_of(formal, None)[0].spans[axis]
        low = next((a for a, _ in spans if all(a.at_most(other) for other, _ in spans)), whole[0])
        high = next((b for _, b in spans if all(other.at_most(b) for _, other in spans)), whole[1])
        first, last = (in_caller(end, call, callee) for end in (low, high))
        return (first, last) if first and last else None

    def _on_arrays(self, call: n.Call, callee: n.Procedure, sections: dict[n.Symbol, n.Expr]) -> n.Call:
        """The call of a copy that takes the arrays themselves, and the subscripts of each section."""
        added = _Added(callee)
        aliases: dict[n.Expr, Alias] = {
            n.Var(f): Alias(added.section(f.name, s), lower_bounds(n.Var(f))) for f, s in sections.items()
        }
        form = callee.key, tuple(sections), tuple(added.form)
        key = self.copies.setdefault(form, f"{callee.key}~overlap{len(self.copies)}")
        if len(self.copies) > _MOST_COPIES:
            raise refuse(call.pos, "too many calls pass overlapping parts of one array", _HINT)

        def given(node: Any) -> Any:
            asks = isinstance(node, n.Intrinsic) and node.name == "present" and node.args[0] in aliases
            return build.TRUE if asks else node

        def in_order(stmt: n.Stmt) -> n.Stmt | n.Body:
            """gfortran makes no copy of the value, since it takes the two names to be apart. Targets may not be."""
            if not isinstance(stmt, n.Assign) or not stmt.target.rank or reallocates(stmt):
                return stmt
            target = root(stmt.target)
            others = names & symbols(stmt.value).keys() - {target} if target in names else ()
            mixes = any(target and not (_may_alias(target) and _may_alias(other)) for other in others)
            moved = isinstance(stmt.target, n.Var) and isinstance(stmt.value, n.Var)  # as one block of memory
            return scalarise(stmt, scope, self.effects) if mixes and not moved else stmt

        if key not in self.procedures:
            scope, names = (
                build.Scope(callee),
                {*sections, *(s for s in map(root, sections.values()) if s and s.is_state)},
            )
            body = resolve(rewrite(map_statements(callee.body, in_order), given), aliases)
            self.procedures[key] = scope.finish(body, key=key, args=(*callee.args, *added.actuals))
        own = len(callee.args)
        args = (*call.args[:own], *added.actuals.values(), *call.args[own:])
        return replace(call, callee=n.ProcedureRef(key), args=args)


class _Added:
    """The further dummies of a copy. Calls that give the same `form` can share one."""

    def __init__(self, callee: n.Procedure) -> None:
        self.callee = callee
        self.actuals: dict[n.Symbol, n.Expr] = {}
        self.form: list[object] = []
        self.wholes: dict[n.Expr, n.Expr] = {}
        self.places: dict[tuple[n.Expr, int], list[n.Symbol]] = {}  # the subscripts along each axis

    def dummy(self, name: str, actual: n.Expr) -> n.Symbol:
        dims = (n.Dim(build.ONE),) * actual.rank
        symbol = n.Symbol(name, actual.type, dims, n.Storage.DUMMY, self.callee.key, pos=self.callee.pos)
        self.actuals[symbol] = actual
        self.form.append((name, actual.type, actual.rank))
        return symbol

    def section(self, name: str, section: n.Expr) -> n.Expr:
        if isinstance(section, n.View):
            extents = tuple(size and self.number(f"{name}_extent", size) for size in section.extents)
            base = self.section(name, section.base) if isinstance(section.base, n.Index) else self.whole(section.base)
            self.form.append(("view", *(size is None for size in extents)))
            return n.View(base, self.number(f"{name}_offset", section.offset), extents)
        array = section.base if isinstance(section, n.Index) else section
        whole, parts = self.whole(array), list[n.Expr | n.Range]()
        for axis, part in enumerate(as_section(section).subscripts):
            if isinstance(part, n.Range):
                (low, high), step = build.bounds(array, axis), part.step or build.ONE
                start, stop = part.start or low, part.stop or high
                first, last = (
                    self.place(f"{name}_first", array, axis, start),
                    self.place(f"{name}_last", array, axis, stop),
                )
                known = linear(step).value
                self.form.append(("step", known))
                parts.append(n.Range(first, last, part.step and (step if known else n.Var(self.dummy("step", step)))))
            else:
                parts.append(self.place(f"{name}_at", array, axis, part))
        return n.Index(whole, tuple(parts))

    def whole(self, array: n.Expr) -> n.Expr:
        symbol = root(array)
        assert symbol
        direct = symbol.is_state and isinstance(array, n.Var)
        if array not in self.wholes:
            self.wholes[array] = array if direct else n.Var(self.dummy(symbol.name, array))
        self.form.append(symbol if direct else [*self.wholes].index(array))
        return self.wholes[array]

    def number(self, name: str, value: n.Expr) -> n.Expr:
        self.form.append(known := linear(value).value)
        return n.Var(self.dummy(name, value)) if known is None else build.integer(known)

    def place(self, name: str, array: n.Expr, axis: int, subscript: n.Expr) -> n.Expr:
        """One that lies a fixed distance from another is written so, which later calls can then see."""
        shift = build.subtract(build.lower(self.wholes[array], axis), build.bounds(array, axis)[0])
        subscript, known = build.add(subscript, shift), self.places.setdefault((array, axis), [])
        for number, other in enumerate(known):
            if (gap := difference(subscript, self.actuals[other])) is not None:
                self.form.append((number, gap))
                return build.add(n.Var(other), gap)
        known.append(self.dummy(name, subscript))
        return n.Var(known[-1])


def _may_alias(symbol: n.Symbol) -> bool:
    return symbol.target and (symbol.is_state or not (by_storage(symbol) or symbol.contiguous))


def _starts(actual: n.Expr) -> list[n.Expr]:
    return [part for part in build.first_element(actual).subscripts if isinstance(part, n.Expr)]


def _is_gathered(actual: n.Expr) -> bool:
    return any(isinstance(part, n.Expr) and part.rank for part in as_section(actual).subscripts)


def _overlap(a: list[Span], b: list[Span]) -> list[n.Expr] | None:
    """The tests that the two have an element in common. None if they never do."""
    gaps = [high - low for one, other in zip(a, b, strict=True) for low, _ in (one, other) for _, high in (one, other)]
    if any(gap.at_most(Linear(-1)) for gap in gaps):
        return None
    return [build.binary(">=", gap.expr(), 0) for gap in dict.fromkeys(gaps) if not Linear().at_most(gap)]


def _same_place(a: _Name, b: _Name) -> n.Expr | None:
    """For two that can only overlap whole, such as `u(:, old)` and `u(:, new)`: the test that they do."""
    if (
        a.formal.is_state
        or b.formal.is_state
        or any(by_storage(name.formal) and not name.actual.rank for name in (a, b))
    ):
        return None
    differing = [
        (x, y) for x, y in zip(as_section(a.actual).subscripts, as_section(b.actual).subscripts, strict=True) if x != y
    ]
    scalars = [(x, y) for x, y in differing if isinstance(x, n.Expr) and isinstance(y, n.Expr)]
    return build.connect("and", (build.binary("==", x, y) for x, y in scalars)) if scalars == differing else None


def _is_likely(a: _Name, b: _Name, spans: tuple[list[Span], list[Span]] | None) -> bool:
    if any(name.formal.is_state or not name.formal.rank for name in (a, b)):
        return True
    if any(not name.actual.rank and name.formal.rank > 1 for name in (a, b)) and spans is None:
        return False  # blocks of one matrix, side by side
    shifts = [(linear(x) - linear(y)).value for x, y in zip(_starts(a.actual), _starts(b.actual), strict=True)]
    by_elements = any(by_storage(name.formal) and not name.actual.rank for name in (a, b))
    return None not in shifts and not (by_elements and len(shifts) > 1 and spans is None)


def _as_section(name: _Name, call: n.Call, callee: n.Procedure, views: bool) -> n.Expr | None:
    """The elements that a dummy stands for, in its own shape."""
    formal, actual = name.formal, name.actual
    if formal.allocatable or (formal.optional and any(s.optional for s in symbols(actual))):
        return None
    extents = dummy_extents(formal, call, callee)
    if not by_storage(formal) or has_shape(actual, extents):
        return actual
    element, first = build.first_element(actual), as_section(actual).subscripts[0]
    if formal.rank == 1 and element.base.rank == 1 and not (isinstance(first, n.Range) and first.step):
        start = _starts(actual)[0]
        return n.Index(element.base, (n.Range(start, extents[0] and build.subtract(build.add(start, extents[0]), 1)),))
    if section := None if actual.rank else holding_section(element, extents, proved=views):
        return section
    if actual.rank:
        return n.View(actual, build.ZERO, tuple(extents)) if views else None
    return n.View(element.base, build.offset_of(element), tuple(extents)) if views else None


def _rests(array: n.Symbol | None, call: n.Call, callee: n.Procedure) -> dict[n.Symbol, n.Expr]:
    """The same for all the dummies that get parts of an array, where it is not known how far they are used."""
    assert array
    given, whole = {f: a for f, a in pairs(call, callee) if root(a) is array and not _is_gathered(a)}, n.Var(array)
    found: dict[n.Symbol, n.Expr] = {}
    for formal, actual in given.items():
        extents = [*dummy_extents(formal, call, callee)[:-1], None]
        if by_storage(formal) and not actual.rank and array.rank > 1 and has_shape(whole, extents):  # a block
            found[formal] = n.Index(whole, tuple(map(n.Range, _starts(actual))))
        elif section := _as_section(_Name(formal, actual), call, callee, True):
            found[formal] = section
        else:
            raise refuse(call.pos, f"{callee.name} may get overlapping parts of {array.name}, and changes it", _HINT)
    return found
