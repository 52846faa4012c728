"""What capture and the driver both add: access to module, COMMON and saved variables, and the support module."""

from collections.abc import Iterable

from fgpt.frontend.source.tree import Unit
from fgpt.ir import constants
from fgpt.ir import nodes as n
from fgpt.replay import snapshot
from fgpt.replay.instrument.copies import free_form
from fgpt.replay.instrument.procedures import Hooks
from fgpt.replay.instrument.transfer import Item, Scope, Transfers, guarded, indented
from fgpt.replay.instrument.workspace import Folder, Workspace
from fgpt.replay.templating import render
from fgpt.replay.variables import Variables, name_of, reachable_types

TRACE_BYTES = 1 << 26


def type_text(type: n.Type, length: str = ":") -> str:
    """An intrinsic type. `length` stands for that of a string where it is not a constant."""
    if type.base is not n.Base.CHARACTER:
        return f"{type.base.value}({type.kind})"
    known = constants.integer(type.length)
    return f"character({length if known is None else max(known, 0)})"


class Instrumenter:
    """`actions` is ("put",) to record state, and ("get", "put") to set it as well."""

    def __init__(
        self, workspace: Workspace, variables: Variables, actions: tuple[str, ...], kind: type[Transfers] = Transfers
    ) -> None:
        self.workspace, self.variables, self.actions = workspace, variables, actions
        self.transfers = kind(workspace, variables, actions)
        self.hooks: dict[Unit, Hooks] = {}
        self._accessors: dict[str, list[str]] = {action: [] for action in actions}
        self._saved = 0

    def hooks_of(self, procedure: n.Procedure) -> Hooks | None:
        found = self.workspace.unit(procedure)
        return self.hooks.setdefault(found[1], Hooks(*found)) if found else None

    def scope(self, unit: Unit | None) -> Scope:
        return self.transfers.scope(unit)

    def folder(self, capture: object = None, template: str = "support.f90") -> Folder:
        """The instrumented files, after the support module."""
        for module in self.variables.program.modules.values():
            self._module(module)
        self._saved_variables()
        procedures = [line for action in self.actions for line in self._state(action)]
        for hooks in self.hooks.values():
            hooks.install(self.variables.program)
        self.transfers.finish()
        folder = self.workspace.folder()
        text = render(
            template,
            version=snapshot.VERSION,
            capture=capture,
            order="convert='native', " * (self.workspace.tree.options.byte_order != "little"),
            saved=max(self._saved, 1),
            accessors=[name for names in self._accessors.values() for name in names],
            unknown=snapshot.UNKNOWN_TYPE,
            recognisers=list(self.transfers.recognisers.values()),
            procedures=free_form(procedures).splitlines(),
            trace_bytes=TRACE_BYTES,
        )
        folder.add(f"{self.transfers.support}.f90", text, first=True)
        return folder

    def _items(self, symbols: Iterable[n.Symbol]) -> list[Item]:
        return [Item(name_of(s), s.name, s) for s in symbols if not self.variables.obstacle(s)]

    def _module(self, module: n.Module) -> None:
        homes: dict[Unit, list[Item]] = {}
        for item in self._items(s for s in module.symbols if s.storage is n.Storage.MODULE):
            homes.setdefault(self.workspace.module(module.name, item.symbol.pos)[1], []).append(item)
        for unit, items in homes.items():
            for action, names in self._accessors.items():
                # BIND(C) makes it reachable from the support module, which is compiled before it.
                names.append(f"fgpt_{action}_module_{len(names) + 1}")
                scope = self.scope(unit)
                body = scope.block(scope.put(items) if action == "put" else scope.get(items))
                lines = [f"subroutine {names[-1]}() bind(c)", *indented(body), "end subroutine"]
                self.transfers.contain(module.name, items[0].symbol.pos, lines)

    def _saved_variables(self) -> None:
        saved: dict[Unit, dict[n.Symbol, None]] = {}
        for procedure in self.variables.procedures:
            symbols = [s for s in procedure.locals if s.storage is n.Storage.SAVED]
            if symbols and (hooks := self.hooks_of(procedure)):
                # A table that nothing writes has the same values in the translation.
                changing = (s for s in symbols if s in self.variables.ever_written or hooks.unit.entries or not s.init)
                saved.setdefault(hooks.unit, {}).update(dict.fromkeys(changing))
        for unit, chosen in saved.items():
            if items := self._items(chosen):
                self._saved += 1
                hooks, scope = self.hooks[unit], self.scope(unit)
                first = (scope.get(items) if "get" in self.actions else []) + scope.put(items)
                hooks.entering += scope.block(guarded(f"fgpt_first({self._saved})", first))
                scope, fixed = self.scope(unit), ".true." if all(_has_fixed_size(s) for s in chosen) else ".false."
                again = guarded(f"fgpt_again({self._saved}, {fixed})", [*scope.put(items), "call fgpt_resume()"])
                hooks.leaving[:0] = scope.block(again)

    def _state(self, action: str) -> list[str]:
        """The support module's procedures for all the state. Each declares one view of a COMMON block."""
        calls = [f"call {name}()" for name in self._accessors[action]]
        views = []
        for common in self.variables.commons:
            members = [Item(name_of(s), f"v{i}", s) for i, s in enumerate(common.members, 1)]
            if any(item.symbol.type.derived or item.symbol.pointer for item in members):
                continue
            items = [item for item in members if self.variables.state[item.name] is item.symbol]
            scope, name = self.scope(None), f"{action}_common_{len(calls)}"
            body = [f"{type_text(item.symbol.type)} :: {item.code}{_constant_bounds(item.symbol)}" for item in members]
            body += [f"common /{common.name}/ {item.code}" for item in members]
            body += scope.put(items) if action == "put" else scope.get(items)
            views += [f"subroutine {name}()", *indented(body), "end subroutine"]
            calls.append(f"call {name}()")
        return [f"subroutine fgpt_{action}_state()", *indented(calls), "end subroutine", *views]


def _constant_bounds(symbol: n.Symbol) -> str:
    bounds = ", ".join(f"{constants.integer(dim.lower)}:{constants.integer(dim.upper)}" for dim in symbol.dims)
    return f"({bounds})" if bounds else ""


def _has_fixed_size(symbol: n.Symbol) -> bool:
    fields = (field for derived in reachable_types(symbol.type.derived) for field in derived.fields)
    return not any(s.allocatable or s.pointer for s in (symbol, *fields))
