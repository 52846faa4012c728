"""The code that is added to the sources. It visits variables as a capture does, but lends them where they lie."""

from collections.abc import Iterable, Mapping

from fgpt.frontend.source.tree import Unit
from fgpt.ir import nodes as n
from fgpt.replay.instrument.entries import argument_items
from fgpt.replay.instrument.procedures import allow_output
from fgpt.replay.instrument.state import Instrumenter
from fgpt.replay.instrument.transfer import Item, Scope, Transfers, existence, guarded, indented
from fgpt.replay.instrument.workspace import Workspace
from fgpt.replay.variables import reachable_types
from fgpt.tools.embed.plan import ARGUMENTS, STATE, Plan


class _Loan(Scope):
    """A "put" says where the data is. A "get" only reallocates, since Python stores the results in place."""

    def _data(self, code: str) -> str:
        return f"call fgpt_lend({code})"

    def _get(self, item: Item) -> list[str]:
        code, symbol, exists = item.code, item.symbol, existence(item)
        fields = (field for derived in reachable_types(symbol.type.derived) for field in derived.fields)
        nested = self.transfers.variables.varies(symbol) or any(f.allocatable or f.pointer for f in fields)
        lines = self._each("get", item) if nested else []
        if exists:
            change = [f"if ({exists}) deallocate ({code})", *guarded("fgpt_given", self._make(item))]
            lines = guarded(f"fgpt_changes('{item.name}')", change) + (guarded(exists, lines) if lines else [])
        return guarded(f"present({code})", lines) if symbol.optional and lines else lines


class _Loans(Transfers):
    support = "fgpt_bridge"

    def scope(self, unit: Unit | None) -> Scope:
        return _Loan(self, unit)


class Lender(Instrumenter):
    def __init__(self, workspace: Workspace, plan: Plan, extents: Mapping[str, str]) -> None:
        super().__init__(workspace, plan.variables, ("get", "put"), _Loans)
        self.plan, self._lent = plan, set(plan.lent.values())
        for number, entry in enumerate(plan.entries):
            self._hand_over(entry, number, list(argument_items(entry, extents).values()))

    def _items(self, symbols: Iterable[n.Symbol]) -> list[Item]:
        return super()._items(symbol for symbol in symbols if symbol in self._lent)

    def _hand_over(self, entry: n.Procedure, number: int, items: list[Item]) -> None:
        hooks = self.hooks_of(entry)
        assert hooks
        scope = self.scope(hooks.unit)
        changing = (item for item in items if item.symbol.intent != "in")
        steps = _steps(_lend_all(scope, items), [*scope.get(changing), "call fgpt_get_state()"])
        hooks.entering += scope.block([f"call fgpt_enter({number})", *steps, "if (fgpt_done) return"])
        scope = self.scope(hooks.unit)
        compare = [f"call fgpt_leave({number})", *_steps(_lend_all(scope, items))]
        hooks.leaving += scope.block(guarded("fgpt_comparing", compare))

    def _saved_variables(self) -> None:
        """Nothing else can reach them, so their procedure lends them as it ends, and takes changes as it starts."""
        for channel, (procedure, symbols) in enumerate(self.plan.saves.items(), STATE + 1):
            hooks, items = self.hooks_of(procedure), self._items(symbols)
            assert hooks
            scope = self.scope(hooks.unit)
            steps = _steps(_lend(channel, scope.put(items)), scope.get(items))
            hooks.entering += scope.block(guarded(f"fgpt_settle({channel})", steps))
            scope = self.scope(hooks.unit)
            hooks.leaving[:0] = scope.block(_lend(channel, scope.put(items)))
        allow_output(self.workspace, list(self.hooks))


def _lend(channel: int, lines: list[str]) -> list[str]:
    return [f"call fgpt_open({channel})", *lines, "call fgpt_close()"]


def _lend_all(scope: Scope, arguments: list[Item]) -> list[str]:
    return _lend(ARGUMENTS, scope.put(arguments)) + _lend(STATE, ["call fgpt_put_state()"])


def _steps(lend: list[str], reallocate: list[str] | None = None) -> list[str]:
    first = guarded("fgpt_reallocating", [*reallocate, "cycle"]) if reallocate else []
    return ["do while (fgpt_next())", *indented([*first, *lend]), "end do"]
