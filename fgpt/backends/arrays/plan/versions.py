"""A procedure has one plan for each kind of call."""

from collections import Counter
from dataclasses import replace

from fgpt.backends.arrays.axes import Facts
from fgpt.backends.arrays.plan.context import Context
from fgpt.backends.arrays.plan.rewrites import Rewrites
from fgpt.backends.arrays.plan.scope import Outcome, Request
from fgpt.backends.arrays.plan.statements import ProcedurePlanner
from fgpt.backends.arrays.plan.steps import Plan
from fgpt.ir.errors import refuse

_MOST = 512


class Versions:
    def __init__(self, context: Context) -> None:
        self.context, self._rewrites = context, Rewrites(context)
        self._outcomes: dict[Request, Outcome] = {}
        self._plans: dict[Request, Plan] = {}
        self._counts: Counter[str] = Counter()
        self._assumed: dict[Request, Outcome] = {}  # of the plans that are being made
        self._recursed: set[Request] = set()

    def outcome(self, request: Request) -> Outcome:
        if request in self._assumed:
            self._recursed.add(request)
            return self._assumed[request]
        if request not in self._outcomes:
            found = self.context.kept(request, "outcome", lambda: self._plan(request).outcome)
            self._outcomes[request] = found
        return self._outcomes[request]

    def take(self, request: Request) -> Plan:
        """A plan is built once, and takes much memory."""
        if request not in self._plans:
            self._plan(request)
        return self._plans.pop(request)

    def _plan(self, request: Request) -> Plan:
        self._counts[request.key] += 1
        if self._counts[request.key] > _MOST:
            procedure = self.context.program.procedures[request.key]
            message = f"{procedure.name} would need over {_MOST} versions, one for each way its arguments vary"
            raise refuse(procedure.pos, message, "Where both arms of an IF call it, call it once after the IF.")
        try:
            plan = self._plans[request] = self._settle(request)
        finally:
            del self._assumed[request]
        return plan

    def _settle(self, request: Request) -> Plan:
        """A recursive call is first taken to leave nothing traced, and then what it was found to."""
        written = self.context.effects.procedure(self.context.program.procedures[request.key]).writes
        spread = {symbol: Facts(facts.lanes) for symbol, facts in request.facts if facts.lanes and symbol in written}
        assumed, earlier = Outcome(spread), len(self._outcomes)
        while True:
            self._assumed[request] = assumed
            plan = ProcedurePlanner(self.context, request, self.outcome, self._rewrites).plan()
            if request not in self._recursed:
                return plan
            joined = {symbol: facts.join(assumed.facts.get(symbol)) for symbol, facts in plan.outcome.facts.items()}
            if joined == assumed.facts and not plan.outcome.obstacle:
                return replace(plan, outcome=assumed)
            self._outcomes = dict(list(self._outcomes.items())[:earlier])  # the others rest on the assumption
            if plan.outcome.obstacle:
                return plan
            assumed = Outcome(joined, plan.outcome.reshaped)
