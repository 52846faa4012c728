"""The state of planning one procedure for one kind of caller."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from fgpt.backends.arrays.axes import FIXED, Axes, Facts
from fgpt.backends.arrays.plan import steps as s
from fgpt.backends.arrays.plan import storage
from fgpt.backends.arrays.plan.context import Context, is_member
from fgpt.backends.arrays.plan.rewrites import Rewrite, Rewrites
from fgpt.backends.arrays.plan.scope import Known, Obstacle, Outcome, Request
from fgpt.backends.arrays.plan.values import Reader
from fgpt.ir import nodes as n


class Planner(Reader):
    def __init__(self, context: Context, request: Request, outcome: Callable[[Request], Outcome], rewrites: Rewrites):
        super().__init__(context, request, outcome)
        self.rewrites = rewrites
        self.live = context.liveness(self.procedure)
        self.steps: list[s.Step] = []
        self.reshaped: set[n.Symbol] = set()
        self.heads: dict[int, Known] = {}  # what each loop settled on when it was last planned
        self._ruled_out: dict[tuple[int, str, Axes], Obstacle] = {}

    @abstractmethod
    def body(self, stmts: n.Body) -> None:
        """Plan statements, as far as the first obstacle."""

    @abstractmethod
    def plain(self, stmt: n.Stmt) -> None:
        """Plan a statement that has none inside it."""

    def add(self, kind: Callable[..., s.Step], *fields: Any) -> None:
        self.steps.append(kind(self.scope, self.facts, *fields))

    @contextmanager
    def collecting(self) -> Iterator[list[s.Step]]:
        """The steps of a body."""
        outer, self.steps = self.steps, []
        yield self.steps
        self.steps = outer

    def attempt(
        self, stmt: n.Stmt, form: str, plan: Callable[[], None], is_mine: Callable[[Obstacle], bool]
    ) -> Obstacle | None:
        """Plan a statement in one form. If that form itself makes an obstacle, plan nothing and give the obstacle."""
        key = (id(stmt), form, self.scope.axes)
        if key not in self._ruled_out and self.obstacle is None:
            facts, length = self.facts, len(self.steps)
            _, found = self.probe(plan)
            if found is None or not is_mine(found):
                self.obstacle = found
                return None
            self._ruled_out[key], self.facts = found, facts
            del self.steps[length:]
            self.heads.clear()
        return self._ruled_out.get(key)

    # ------------------------------------------------------------ variables

    def conform(self, symbol: n.Symbol, facts: Facts) -> None:
        old = self.facts.get(symbol, FIXED if is_member(symbol) else None)
        if old is None or old.lanes != facts.lanes:
            if facts.lanes and symbol.type.base is n.Base.DERIVED:
                self.block(symbol.name, Facts(facts.lanes))
            self.add(s.Widen, symbol, facts)
        self.learn(symbol, facts)

    def declare(self, symbol: n.Symbol) -> None:
        before = self.facts
        if storage.declare(self, symbol):
            self.steps.append(s.Declare(self.scope, before, symbol, self.facts[symbol]))

    def define(self, symbol: n.Symbol, value: n.Expr, within: n.Symbol | None, unless_stopped: bool = False) -> None:
        running = Facts(self.scope.order.trips or (), True) if unless_stopped else None
        facts = self.of(value) | (within and self.known(within)) | running
        self.add(s.Define, symbol, value, within, unless_stopped)
        self.learn(symbol, facts)

    def flag(self, stmt: n.Stmt, role: str, name: str, rank: int = 0) -> n.Symbol:
        return self.context.variable((id(stmt), role), name, n.LOGICAL, (n.Dim(),) * rank)

    def masked(self, mask: n.Symbol | None, waiting: Iterable[n.Symbol] = ()) -> AbstractContextManager[None]:
        scope = self.scope
        anchored = scope.anchored and not (mask or scope.mask)
        undecided = scope.undecided or mask not in (None, scope.mask)
        return self.inside(mask=mask, waiting=scope.waiting.union(waiting), anchored=anchored, undecided=undecided)

    def instead(self, rewrite: Rewrite) -> None:
        """Plan statements that stand in for one of the procedure's."""
        for symbol in rewrite.temporaries:
            self.declare(symbol)
        with self.inside(anchored=False):
            self.body(rewrite.body)
        self.drop(*rewrite.temporaries)
