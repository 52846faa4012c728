"""The function for one plan: its parameters, each of its steps, and its results."""

from fgpt.backends.arrays import make
from fgpt.backends.arrays import nodes as a
from fgpt.backends.arrays.axes import FIXED, Facts, without
from fgpt.backends.arrays.build import calls, expressions, faults, io, loops, storage, stores, texts
from fgpt.backends.arrays.build.builder import Builder
from fgpt.backends.arrays.plan import steps as s
from fgpt.backends.arrays.plan.context import may_be_absent
from fgpt.ir import nodes as n
from fgpt.ir.walk import outermost, root


class FunctionBuilder(Builder):
    def build(self, plan: s.Plan) -> a.Function:
        """It has parameters for the model and the mask, whether or not it turns out to use them."""
        self.scope, self.facts = plan.scope, plan.start
        symbols = [*self.context.parameters(self.procedure, plan.request.entry), *filter(None, [plan.scope.mask])]
        parameters = [(ref, symbol) for symbol in symbols if isinstance(ref := self.place(symbol), a.Ref)]
        self._measure_lanes()
        body = self.suite(plan.steps)
        self.facts = plan.end
        returned = [self.stored(symbol) for symbol in self.context.returned(self.procedure)]
        end = [a.Jump("return", make.group(returned) if returned[1:] else returned[0])] if returned else []
        start = [a.Bind((make.like(a.Ref(x), value),), value) for x, value in self.invariants.items()]
        body = (*start, *body, *end)
        return a.Function(self.procedure, ((make.MODEL, None), *parameters), body, plan.scope.on_device)

    def _measure_lanes(self) -> None:
        """The caller's lanes have no argument for their lengths: any value that has them tells."""

        def may_be_none(symbol: n.Symbol) -> bool:
            return symbol.allocatable or outermost(symbol).optional or may_be_absent(symbol)

        for axis in self.request.lanes:
            holder = min((symbol for symbol, facts in self.facts.items() if axis in facts.lanes), key=may_be_none)
            points = self.temporary(axis, "points", kind="named")
            self.invariants[points] = make.extent(self.stored(holder), axis)
            self.sizes[axis] = a.Ref(points, type=n.INTEGER)

    def value(self, expr: n.Expr) -> a.Expr:
        return expressions.value(self, expr)

    def suite(self, steps: s.Steps, before: a.Suite = ()) -> a.Suite:
        with self.collecting() as out:
            out += before
            for step in steps:
                self.scope, self.facts = step.scope, step.facts
                self._step(step)
                assert self.obstacle is None, f"the plan overlooks that {self.obstacle.what} varies"
        return tuple(out)

    def _step(self, step: s.Step) -> None:
        match step:
            case s.Plain():
                self._statement(step)
            case s.Remark(text=text, trailing=trailing):
                self.out.append(a.Note(text, trailing))
            case s.Define():
                self._define(step)
            case s.Declare(symbol=symbol, new=new):
                storage.declare(self, symbol, new)
            case s.Widen(symbol=symbol, new=new):
                old = self.peek(symbol) if may_be_absent(symbol) else self.stored(symbol)
                old = texts.by_allocation(symbol, old) if new.lanes else old
                self.poke(symbol, self.spread(old, new.lanes, new.traced))
            case s.Copy():
                self._copy(step)
            case s.Switch():
                self._switch(step)
            case s.Leave(condition=condition):
                self.out.append(a.If(make.negation(make.any_point(self.value(condition))), (a.Jump("break"),)))
            case s.Vector():
                loops.vector(self, step)
            case s.Repeat():
                loops.repeat(self, step)
            case s.Scan():
                loops.scan(self, step)
            case s.Iterate():
                loops.iterate(self, step)
            case s.Skip():
                loops.skip(self, step)
            case s.FirstPoint(symbol=symbol):
                loops.first_point(self, symbol)
            case s.Silence(condition=condition):
                left = make.both(self.active, make.negation(self.value(condition)))
                left = self.spread(left, self.scope.axes)
                if self.scope.order.held:
                    self.emit(make.action("ft.hold_exit", left))
                if self.scope.order.trips:
                    faults.for_trips(self, "ft.release_faults", left, self.scope.lanes[-1].loop)
            case s.NoDerivative():
                loops.no_derivative(self, step)

    def _statement(self, step: s.Plain) -> None:
        match stmt := step.stmt:
            case n.Assign():
                stores.assign(self, stmt)
            case n.Call():
                calls.subroutine(self, stmt)
            case s.Unprepared():
                io.unprepared(self, stmt)
            case n.Check():
                faults.check(self, stmt)
            case n.Stop():
                faults.stop(self, stmt)
            case n.Allocate() | n.Deallocate() if symbol := root(stmt.target):
                storage.change(self, stmt, step.after.get(symbol, FIXED))
            case n.Move() if symbol := root(stmt.target):
                storage.move(self, stmt, step.after[symbol])
            case n.Io():
                io.statement(self, stmt)
            case n.IntrinsicCall():
                io.intrinsic_call(self, stmt)
            case s.UserCall():
                calls.call_user(self)
        # Later code is written for the planned axes, and would broadcast others without a word.
        for symbol in self.writes(stmt) if self.facts is not step.facts or step.after is not step.facts else ():
            built, planned = self.known(symbol), step.after.get(symbol, FIXED)
            agree = symbol.part_of or (built.lanes == planned.lanes and planned.traced >= built.traced)
            assert agree or symbol.type.derived, f"{symbol.name} is ({built}), and was planned as ({planned})"

    def _define(self, step: s.Define) -> None:
        value = make.both(step.within and self.stored(step.within), self.unshared(self.value(step.value)))
        if step.unless_stopped:
            trips = self.scope.order.trips or ()
            running = make.call("ft.running", faults.STOPPED, *map(self.sizes.__getitem__, trips))
            value = make.both(value, make.typed(running, n.LOGICAL, Facts(trips, True)))
        self.bind(step.symbol, make.strong(value))

    def _copy(self, step: s.Copy) -> None:
        value = self.peek(step.source)
        if step.lane:
            axis, position = step.lane[0], self.value(step.lane[1])
            operands = (value, *[make.ALL] * value.axes.index(axis), position)
            axes, traced = without(value.axes, [axis]), value.traced or position.traced
            value = a.Subscript(
                axes, "any" * bool(position.uses), operands=operands, type=value.type, axes=axes, traced=traced
            )
        self.poke(step.symbol, value)

    def _switch(self, step: s.Switch) -> None:
        with self.doubting(step.unsure):
            test = make.any_point(self.value(step.condition))
        self.out.append(a.If(test, self.suite(step.body), self.suite(step.otherwise)))
