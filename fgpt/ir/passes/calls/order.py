"""Where a function changes what its own statement uses, the order of evaluation shows. This spells out gfortran's.

It makes each expression into statements that run ahead, such as those for arguments, and a formula. Each is evaluated
from left to right, but for subscripts and for what is passed by value.
"""

from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple

from fgpt.ir import build, constants, intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects, pairs
from fgpt.ir.errors import Position, Refusal, refuse
from fgpt.ir.passes.calls.functions import asks_presence

_FILES = n.Symbol("files", n.INTEGER)  # what every function with input or output changes
# These are C functions, which take values. The others of which the order is known are worked out ahead.
_IN_FORMULA = {"abs", "atan2", "hypot", "mod", "sign", "sqrt", "exp", "log", "log10", "erf", "erfc", "gamma", "nint"}
_IN_FORMULA |= {f"{a}{name}{h}" for name in ("sin", "cos", "tan") for a in ("", "a") for h in ("", "h")}
_AHEAD = {"max", "min", "dim", "floor", "ceiling"}


def order_operands(procedure: n.Procedure, effects: Effects) -> n.Procedure:
    scope = build.Scope(procedure)

    def statement(stmt: n.Stmt) -> n.Body:
        own = walk.header(stmt)
        if not (changed := _changed(own, effects)):
            return (stmt,)
        new = walk.rewrite_own(stmt, replace)  # so that no node stands in two places
        if not (step := _Order(effects, changed, stmt).first(walk.header(new))):
            return (stmt,)
        if isinstance(stmt, n.While):
            loop = build.tested_inside(stmt, stmt.name or scope.name("loop"))
            return (replace(loop, body=(*statement(loop.body[0]), *stmt.body)),)
        before: list[n.Stmt] = []
        value = _held(step, scope, before, stmt.pos)

        def visit(node: Any) -> Any:
            return value if node is step else walk.map_children(node, visit)

        return *body(tuple(before)), *statement(walk.map_expressions(new, visit))

    def body(stmts: n.Body) -> list[n.Stmt]:
        out: list[n.Stmt] = []
        for old in stmts:
            whole = isinstance(old, n.Where | n.Forall) or not walk.holds(old, n.FunctionCall)
            out += [old] if whole else statement(walk.map_bodies(old, body))
        return out

    def acting(tree: Any) -> list[tuple[Any, n.Procedure]]:
        called = ((call, callee) for call, callee in effects.called(tree) if _acts(callee, effects))
        return [(call, f) for call, f in called if _changed(call, effects) or "io" in effects.procedure(f).actions]

    functions = (callee for _, callee in effects.called(procedure.body) if callee.result)
    if not any(_acts(each, effects) for each in functions):
        return procedure
    for stmt in walk.statements(procedure.body):
        found = acting([*map(_uncounted, walk.walk(walk.header(stmt)))])
        if isinstance(stmt, n.Where):  # only an array that one function gives is sure to be evaluated once, first
            masked = [(call, callee) for call, callee in acting(stmt) if not (callee.elemental and call.rank)]
            scalars = [each.value for each in walk.find(stmt, n.Assign) if not each.value.rank]
            found += acting(scalars) + [(call, callee) for call, callee in masked if masked[1:] or not call.rank]
        for _, callee in found:
            message = f"{callee.name} has side effects, and gfortran may call it here out of turn, repeatedly or never"
            raise refuse(stmt.pos, message, "Assign its result to a variable first, or use a DO loop.")
    return scope.finish(body(procedure.body))


def _acts(function: n.Procedure, effects: Effects) -> bool:
    """A message before a STOP does not count."""
    effect = effects.procedure(function)
    return bool(effect.writes.keys() - {function.result}) or effect.actions & {"io", "stop"} == {"io"}


def _uncounted(node: n.Node) -> tuple[n.Expr | None, ...]:
    """The operands that gfortran evaluates only if it needs them, and each time that it does."""
    match node:
        case n.ArrayConstructor():
            return tuple(end for each in walk.find(node, n.ImpliedDo) for end in (each.start, each.stop, each.step))
        case n.Binary("**", base, power) if constants.integer(base) not in (None, -1):
            return (power,)
        case n.Intrinsic("modulo", args) if node.type.base is n.Base.REAL:
            return args
        case n.Intrinsic(name, args) if intrinsics.TABLE[name].category == "inquiry":
            once = (name == "size" and isinstance(args[0], n.FunctionCall)) or getattr(args[0], "name", "") == "trim"
            return args[once:]
    return ()


def _changed(tree: Any, effects: Effects) -> set[n.Symbol]:
    """By the functions in it."""
    calls = [*walk.find(tree, n.FunctionCall)]
    files = any("io" in effects.procedure(callee).actions for _, callee in effects.called(calls))
    return {access.symbol for access in effects.reads(calls) if access.write}.union([_FILES] * files)


def _held(step: n.Expr, scope: build.Scope, out: list[n.Stmt], pos: Position) -> n.Expr:
    if not _is_lazy(step):
        return scope.hold("value", step, out, pos)
    value = scope.variable("value", step.type)
    if isinstance(step, n.Binary):
        undecided = value if step.op == "and" else build.negate(value)
        out += [n.Assign(value, step.left, pos=pos), n.If(undecided, (n.Assign(value, step.right, pos=pos),), pos=pos)]
    else:
        *sides, mask = walk.children(step)
        out.append(n.If(mask, *((n.Assign(value, side, pos=pos),) for side in sides), pos=pos))  # type: ignore[arg-type]
    return value


def _is_lazy(node: n.Expr) -> bool:
    """Only one side of a MERGE is evaluated, and programs count on `present(a) .and. f(a)`."""
    if isinstance(node, n.Binary):
        return node.op in ("and", "or") and not node.rank and asks_presence(node.left)
    return isinstance(node, n.Intrinsic) and node.name == "merge" and _is_plain(node)


def _is_plain(node: n.Expr) -> bool:
    return not node.rank and node.type.base in (*n.NUMBERS, n.Base.LOGICAL)


class Steps(NamedTuple):
    """The calls and reads that an expression makes, each after those inside it."""

    ahead: tuple[n.Expr, ...] = ()
    formula: tuple[n.Expr, ...] = ()

    @property
    def now(self) -> "Steps":
        return Steps(self.ahead + self.formula)


def _joined(parts: Iterable[Steps], backwards: bool = False) -> Steps:
    parts = [*parts]
    formulas = (part.formula for part in parts[:: -1 if backwards else 1])
    return Steps(sum((part.ahead for part in parts), ()), sum(formulas, ()))


class _Order:
    """Of a statement whose functions change these variables."""

    def __init__(self, effects: Effects, changed: set[n.Symbol], stmt: n.Stmt) -> None:
        self.effects, self.changed, self.pos = effects, changed, stmt.pos
        self._unsure: list[Steps] = []  # gfortran may move each of these among the others

    def first(self, stmt: n.Stmt) -> n.Expr | None:
        """The first step that must come before a later one."""
        steps = self._statement(stmt).now.ahead
        for own in (each.now.ahead for each in self._unsure):
            others = [step for step in steps if not any(step is each for each in own)]
            if any(self._clash(one, other) for one in own for other in others):
                raise self._refusal()
        for place, step in enumerate(steps):
            lazy = _is_lazy(step) and _changed(step, self.effects)  # its parts get statements of their own
            if lazy or any(self._clash(step, later) for later in steps[place + 1 :]):
                return step
        return None

    def _refusal(self) -> Refusal:
        message = "a function changes what this statement also uses, and gfortran's order cannot be followed here"
        return refuse(self.pos, message, "Assign its result to a variable first.")

    def _listed(self, loop: n.ImpliedDo) -> Steps:
        """Nothing can be put before a trip of this, so it has its calls first, from left to right."""
        steps = _joined(self._value(item).now for item in loop.items).ahead
        places = {id(call): place for place, call in enumerate(walk.calls(loop))}
        for one, later in combinations(steps, 2):
            if places.get(id(one), len(places)) > places.get(id(later), len(places)) and self._clash(one, later):
                raise self._refusal()
        return Steps()

    def _clash(self, one: n.Expr, other: n.Expr) -> bool:
        ways = ((one, other), (other, one))
        if any(a is node for a, b in ways for node in walk.walk(b)):
            return False
        return any(_changed(a, self.effects) & self._used(b) for a, b in ways)

    def _used(self, node: n.Expr) -> set[n.Symbol]:
        return _changed(node, self.effects) | self.changed.intersection(x.symbol for x in self.effects.reads(node))

    def _step(self, node: Any, inside: Steps) -> Steps:
        return Steps(inside.ahead, (*inside.formula, *[node] * bool(self._used(node))))

    def _statement(self, stmt: n.Stmt) -> Steps:
        match stmt:
            case n.Assign(target, value) if target.rank:
                return _joined([self._place(target), self._value(value).now])
            case n.Assign(target, value):
                place, (ahead, formula) = self._place(target), self._value(value)
                last = len(formula) - (isinstance(value, n.FunctionCall) and any(step is value for step in formula))
                return Steps(place.ahead + ahead, formula[:last] + place.formula + formula[last:])
            case n.Call():
                return self._arguments(stmt)
            case n.Io() if stmt.action == "write":
                parts = [*(each.value for each in stmt.specifiers), *stmt.items]
                return _joined(self._item(part, any(part is item for item in stmt.items)).now for part in parts)
            case n.Io() | n.IntrinsicCall() | n.Allocate() | n.Deallocate() | n.PointerAssign() | n.Move():
                return self._in_any_order(map(self._address, walk.children(stmt)))
        return _joined(self._value(part).now for part in walk.children(stmt)[isinstance(stmt, n.Do) :])

    def _item(self, node: Any, listed: bool) -> Steps:
        """A WRITE has taken all of an item before it goes on."""
        steps = self._value(node) if listed else self._address(node)
        if isinstance(node, n.ImpliedDo):
            return self._in_any_order([self._step(node, steps)])
        return steps if not listed or _is_plain(node) else self._step(node, steps)

    def _in_any_order(self, parts: Iterable[Steps]) -> Steps:
        self._unsure += (parts := [*parts])
        return _joined(parts)

    def _address(self, node: Any) -> Steps:
        return self._place(node) if walk.root(node) else self._value(node).now

    def _place(self, node: Any) -> Steps:
        if not isinstance(node, n.Index | n.Component | n.Substring | n.View):
            return Steps() if isinstance(node, n.Var) else self._value(node)
        base, *rest = walk.children(node)
        if isinstance(node, n.Index) and not node.rank:
            own = _joined(map(self._value, rest[::-1]))
        else:
            own = self._in_any_order(_joined(self._value(x).now for x in _ends(part)) for part in rest)
        return (
            self._in_any_order([outer, own]) if any(outer := self._place(base)) and any(own) else _joined([outer, own])
        )

    def _arguments(self, call: n.Call | n.FunctionCall) -> Steps:
        callee = self.effects.callee(call)
        given = pairs(call, callee) if callee else []
        if callee and callee.elemental and any(actual.rank for _, actual in given):
            return _joined(self._value(actual).now for _, actual in given)
        if callee and callee.body and all(stmt.pos == callee.pos for stmt in callee.body):  # a statement function
            return self._in_any_order(self._value(actual).now for _, actual in given)
        return _joined((self._value(x) if formal.by_value else self._address(x) for formal, x in given), True)

    def _value(self, node: Any) -> Steps:
        parts = walk.children(node)
        if isinstance(node, n.ImpliedDo):
            return self._listed(node)
        if not isinstance(node, n.Expr) or not self._used(node):
            return Steps()
        if walk.root(node):
            return self._step(node, self._place(node)) if _is_plain(node) else self._place(node)
        if isinstance(node, n.FunctionCall):
            callee, inside = self.effects.callee(node), self._arguments(node)
            if node.rank and callee and callee.elemental:
                return inside
            steps = self._step(node, inside)
            return steps.now if node.rank or node.type.base is n.Base.CHARACTER else steps
        name = node.name if isinstance(node, n.Intrinsic) else ""
        category = intrinsics.TABLE[name].category if name else "elemental"
        if category == "inquiry":
            return _joined(self._value(part) for part in parts if not walk.root(part))
        if isinstance(node, n.ArrayConstructor):
            return self._step(node, _joined(self._value(part).now for part in parts)).now
        if category != "elemental" or any(isinstance(x, n.Expr) and x.type.base is n.Base.CHARACTER for x in parts):
            each = (self._value(part).now for part in parts)
            steps = self._step(node, self._in_any_order(each) if name and parts[1:] else _joined(each))
            return steps.now if category == "reduction" or node.rank else self._in_any_order([steps])
        if node.rank:  # its scalars come before its loop
            return _joined(self._value(part).now for part in parts)
        return self._scalar(node, name, [*map(self._value, parts)])

    def _scalar(self, node: n.Expr, name: str, parts: list[Steps]) -> Steps:
        if _is_lazy(node):
            ahead = _joined(parts).ahead if name else parts[0].ahead
            return self._step(node, Steps(ahead, parts[-1 if name else 0].formula))
        if name in _AHEAD and not (name == "dim" and walk.holds(node, n.Unary)):
            return _joined(parts).now
        whole = node.type.base is n.Base.INTEGER
        if name == "cmplx" or (whole and name in ("mod", "modulo")):
            return _joined(parts)
        if name in _IN_FORMULA and not (whole and parts[1:]):
            return _joined(parts, True)
        match node:
            case n.Binary("**"):
                return _joined([parts[0].now, parts[1]])
            case n.Binary() if not (all(map(any, parts)) and _is_regrouped(node)):
                return _joined(parts, _is_swapped(node))
            case n.Unary() | n.Paren() | n.Convert():
                return parts[0]
        return self._in_any_order(parts)


def _ends(subscript: n.Node) -> list[n.Node]:
    return walk.children(subscript) if isinstance(subscript, n.Range) else [subscript]


def _is_regrouped(node: n.Binary) -> bool:
    """gfortran takes `a - f()*(-2.0)` for a sum, and moves the signs of integers whatever parentheses say."""
    if node.left.type.base is n.Base.INTEGER:
        terms = (x for side in (node.left, node.right) if not walk.root(side) for x in walk.walk(side))
        return any(isinstance(term, n.Unary | n.Binary) and term.op == "-" for term in terms)
    known = isinstance(left := node.left, n.Unary) and not isinstance(left.operand, n.Binary | n.Intrinsic)
    return node.op in ("+", "-") and (_has_sign(node.right) or (_has_sign(left) and not known))


def _has_sign(term: n.Node) -> bool:
    if isinstance(term, n.Expr) and not term.rank and (value := constants.evaluate(term)) is not None:
        return isinstance(value, int | float) and value < 0
    inner = isinstance(term, n.Convert) or (isinstance(term, n.Binary) and term.op in ("*", "/"))
    inner |= isinstance(term, n.Intrinsic) and term.name == "merge"
    return isinstance(term, n.Unary) or (inner and any(map(_has_sign, walk.children(term))))


def _is_swapped(node: n.Binary) -> bool:
    """gfortran puts a plain variable last where the order is free, and takes `-a + b` for `b - a`."""
    bare = isinstance(node.left, n.Var) and node.left.symbol.storage is not n.Storage.DUMMY
    return (bare and node.op not in ("-", "/", "**")) or (node.op == "+" and isinstance(node.left, n.Unary))
