"""Loops over points that only their error status ties together, and that may end at the first point with an error.

Each trip keeps the status that it sets. Afterwards the last one counts, up to the first trip that left the loop, and
what later trips wrote to arrays is put back.
"""

from dataclasses import dataclass, replace

from fgpt.backends.arrays.plan.context import Context, may_be_absent
from fgpt.backends.arrays.plan.names import plain
from fgpt.backends.arrays.plan.texts import is_text
from fgpt.ir import build, constants, intrinsics
from fgpt.ir import nodes as n
from fgpt.ir.affine import Linear, linear
from fgpt.ir.analysis.last_values import sets
from fgpt.ir.walk import bodies, find, map_bodies, statements, variables


@dataclass(frozen=True)
class Apart:
    before: n.Body
    loop: n.Do  # its trips are independent
    after: n.Body
    temporaries: list[n.Symbol]
    saved: list[n.Index]  # the sections that are put back


def take_apart(context: Context, procedure: n.Procedure, loop: n.Do) -> Apart | None:
    """None unless it is such a loop."""
    live, flow = context.liveness(procedure), context.flow
    kept = [symbol for symbol in context.effects.of(loop.body).writes if symbol in live.after(loop)]
    kept = [symbol for symbol in kept if not symbol.type.derived or symbol in context.effects.of(loop).reshapes]
    if loop.running or any(map(is_text, kept)):
        kept = [symbol for symbol in kept if not context.dependences.is_scratch(loop, symbol, procedure, True)]
    statuses = [symbol for symbol in kept if not symbol.rank]
    # A loop that ends early for another reason than an error may count on later trips never running.
    messages = [x for x in statuses if is_text(x) and (not loop.running or x in live.at_exit)]
    if not (messages or _ends_on_status(context, loop)) or loop.step != build.ONE or loop.var.type != n.INTEGER:
        return None
    exposed = flow.trip(loop).exposed.keys() - {getattr(loop.running, "symbol", None)}
    if any(x in exposed or x.optional or x.allocatable or may_be_absent(x) for x in statuses):
        return None
    if not all(_is_plain(context, procedure, stmt, symbol) for symbol in statuses for stmt in loop.body):
        return None
    parts = _Parts(context, procedure, loop)
    if loop.running and not all(parts.put_back(symbol) for symbol in kept if symbol.rank):
        return None
    made = parts.finish(statuses)
    live.add((*made.before, made.loop, *made.after), live.after(loop))
    for each in (made.loop, *(stmt for stmt in statements(made.after) if isinstance(stmt, n.Do))):
        context.classes[id(each)] = context.dependences.classify(each, procedure)
    kind = context.classes[id(made.loop)]
    return made if kind.independent and not (kind.last or kind.leftovers or kind.carried or kind.marked) else None


def _ends_on_status(context: Context, loop: n.Do) -> bool:
    """Whether only tests of an integer that a routine with loops has returned can end it."""
    if not isinstance(loop.running, n.Var):
        return False
    flag, effects = loop.running.symbol, context.effects
    tests = [x.condition for x in find(loop.body, n.If) if any(sets(stmt, flag) for stmt in (*x.body, *x.otherwise))]
    long = (call for call, callee in effects.called(loop.body) if "loop" in effects.procedure(callee).actions)
    given = {arg for call in long for arg in call.args if isinstance(arg, n.Var) and arg.type == n.INTEGER}
    statuses = {var.symbol for var in given if not var.rank} & effects.of(loop.body).writes.keys()
    return bool(tests) and all(variables(test) & statuses for test in tests)


def _is_plain(context: Context, procedure: n.Procedure, stmt: n.Stmt, symbol: n.Symbol) -> bool:
    """Whether each statement in it that may set the scalar surely does, and outside loops that run at once."""
    if symbol not in context.effects.of(stmt).writes:
        return True
    if not bodies(stmt):
        return symbol in (context.flow.statement(stmt).defined() or {})
    if isinstance(stmt, n.Do) and (stmt.var.symbol is symbol or context.loop_class(procedure, stmt).independent):
        return False
    return all(_is_plain(context, procedure, each, symbol) for body in bodies(stmt) for each in body)


class _Parts:
    def __init__(self, context: Context, procedure: n.Procedure, loop: n.Do) -> None:
        self.context, self.loop, self.scope = context, loop, build.Scope(procedure)
        self.count = build.at_least_zero(build.trips(loop.start, loop.stop, loop.step))
        self.number = build.add(build.subtract(loop.var, loop.start), 1)
        self.last = self.scope.variable("last_trip", n.INTEGER)
        self.before: list[n.Stmt] = [self._assign(self.last, self.count)] if loop.running else []
        self.after: list[n.Stmt] = []
        self.saved: list[n.Index] = []

    def _assign(self, target: n.Expr, value: n.Expr) -> n.Assign:
        return n.Assign(target, value, pos=self.loop.pos)

    def _own_part(self, array: n.Symbol) -> list[n.Expr | n.Range] | None:
        """Subscripts that cover all that one trip writes, and nothing that another does."""
        effects, counter = self.context.effects, self.loop.var.symbol
        writes = (x for stmt in statements(self.loop.body) for x in effects.accesses(stmt) if x.write)
        found = [self.context.dependences.subscripts(access) for access in writes if access.symbol is array]
        if any(len(each) != array.rank for each in found):
            return None

        def shared(forms: tuple[Linear | None, ...]) -> n.Expr | n.Range:
            form = forms[0] if len(set(forms)) == 1 else None
            varying = form is None or (form.symbols() - {counter}) & effects.of(self.loop).writes.keys()
            return n.Range() if form is None or varying else form.expr()

        part = [shared(forms) for forms in zip(*found, strict=True)]
        moving = [linear(x) for x in part if isinstance(x, n.Expr) and counter in linear(x).symbols()]
        return part if len(moving) == 1 and (moving[0] - linear(self.loop.var)).value is not None else None

    def put_back(self, array: n.Symbol) -> bool:
        """Whether that can be done."""
        loop, whole = self.loop, n.Var(array)
        if array in self.context.effects.of(loop).reshapes or (part := self._own_part(array)) is None:
            return False
        spread = [isinstance(x, n.Range) or loop.var.symbol in linear(x).symbols() for x in part]
        self.saved.append(n.Index(whole, tuple(n.Range() if flag else x for x, flag in zip(part, spread, strict=True))))
        saving: list[n.Stmt] = []
        old = self.scope.hold(f"{plain(array)}_before", self.saved[-1], saving, loop.pos)
        places = (
            x if isinstance(x, n.Range) else build.add(build.subtract(x, build.lower(whole, axis)), 1)
            for axis, x in enumerate(part)
            if spread[axis]
        )
        undo = self._assign(n.Index(whole, tuple(part)), n.Index(old, tuple(places)))
        late = n.If(build.binary(">", self.number, self.last), (undo,), pos=loop.pos)
        restoring = n.Do(loop.var, loop.start, loop.stop, loop.step, (late,))
        for out, stmts in ((self.before, saving), (self.after, [restoring])):
            there = n.Intrinsic("present" if array.optional else "allocated", (whole,), n.LOGICAL, 0)
            doubtful = array.optional or array.allocatable or may_be_absent(array)
            out += [n.If(there, tuple(stmts))] if doubtful else stmts
        return True

    def _keep(self, symbol: n.Symbol) -> list[n.Stmt]:
        """What a trip does when it has set this scalar. The value from before the loop stands as that of trip 0."""
        value, dims, type = n.Var(symbol), (n.Dim(build.ZERO, self.count),), symbol.type
        if is_text(symbol) and constants.length(value) is None:
            type = replace(type, length=intrinsics.make("len", value))
        values = self.scope.variable(f"{plain(symbol)}_each", type, dims)
        trips = self.scope.variable(f"{plain(symbol)}_trips", n.INTEGER, dims)
        self.before += [self._assign(values, value), self._assign(trips, build.ZERO)]
        counted = intrinsics.make("merge", trips, build.ZERO, build.binary("<=", trips, self.last))
        final = intrinsics.make("maxval", counted if self.loop.running else trips)
        self.after.append(self._assign(value, n.Index(values, (final,))))
        return [self._assign(n.Index(x, (self.number,)), new) for x, new in ((values, value), (trips, self.number))]

    def finish(self, statuses: list[n.Symbol]) -> Apart:
        loop, notes = self.loop, {symbol: self._keep(symbol) for symbol in statuses}

        def noting(body: n.Body) -> n.Body:
            """Every statement is new, since the analyses know statements by their identity."""
            out: list[n.Stmt] = []
            for stmt in body:
                out.append(replace(map_bodies(stmt, noting)))
                written = () if bodies(stmt) else self.context.effects.of(stmt).writes
                out += [replace(note) for symbol in written for note in notes.get(symbol, ())]
            return tuple(out)

        body = noting(loop.body)
        if loop.running:
            left = self._assign(self.last, intrinsics.make("min", self.last, self.number))
            body = (self._assign(loop.running, build.TRUE), *body, n.If(build.negate(loop.running), (left,)))
        inner = replace(loop, body=body, running=None)
        return Apart(tuple(self.before), inner, tuple(self.after), self.scope.added, self.saved)
