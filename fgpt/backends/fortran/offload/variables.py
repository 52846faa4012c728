"""The variables that offloading adds to a procedure."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from fgpt.backends.fortran.offload.places import is_inquiry, is_path, map_paths, names
from fgpt.ir import build, constants
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects
from fgpt.ir.errors import Position
from fgpt.ir.walk import find, map_children, root, statements, substitute


class _Unsettled(Exception):
    pass


class Variables(build.Scope):
    """Each asks for its plain name: the printer drops those that end up unused, and numbers those that clash."""

    def __init__(self, procedure: n.Procedure, effects: Effects) -> None:
        super().__init__(procedure)
        self.effects = effects
        self._shared: dict[object, n.Var] = {}

    def variable(self, stem: str, type: n.Type, dims: tuple[n.Dim, ...] = (), **attributes: Any) -> n.Var:
        symbol = n.Symbol(stem, type, dims, owner=self.procedure.key, pos=self.procedure.pos, hidden=True, **attributes)
        self.added.append(symbol)
        return n.Var(symbol)

    def shared(self, key: object, stem: str, type: n.Type, dims: tuple[n.Dim, ...] = (), **attributes: Any) -> n.Var:
        """The same variable for the same key."""
        if key not in self._shared:
            self._shared[key] = self.variable(stem, type, dims, **attributes)
        return self._shared[key]

    def scratch(self, stem: str, type: n.Type, dims: Sequence[n.Dim], pos: Position) -> tuple[n.Var, n.Body, n.Body]:
        """An array, and the statements to put before and after its use if its size is not known on entry."""
        if (known := self.on_entry(dims)) is not None:
            return self.variable(stem, type, known), (), ()
        array = self.variable(stem, type, (n.Dim(),) * len(dims), allocatable=True)
        return array, (n.Allocate(array, tuple(dims), pos=pos),), (n.Deallocate(array, pos=pos),)

    def on_entry(self, dims: Sequence[n.Dim]) -> tuple[n.Dim, ...] | None:
        """The same bounds in a form that a declaration can use; None if they have none."""
        try:
            return map_children(tuple(dims), self._settled)
        except _Unsettled:
            return None

    @cached_property
    def _definitions(self) -> dict[n.Symbol, n.Expr | None]:
        """What the procedure writes, with the value of each local that is set in one place only."""
        everything = list(statements(self.procedure.body))
        counts = Counter(a.symbol for stmt in everything for a in self.effects.accesses(stmt) if a.write)
        found: dict[n.Symbol, n.Expr | None] = dict.fromkeys(counts)
        for stmt in everything:
            if isinstance(stmt, n.Assign) and isinstance(stmt.target, n.Var) and counts[stmt.target.symbol] == 1:
                found[stmt.target.symbol] = stmt.value if stmt.target.symbol.storage is n.Storage.LOCAL else None
        return found

    def _settled(self, expr: Any, seen: tuple[n.Symbol, ...] = ()) -> Any:
        if isinstance(expr, n.Expr) and constants.integer(expr) is not None and not any(find(expr, n.Intrinsic)):
            return expr
        if is_inquiry(expr) and expr.name in ("size", "lbound", "ubound"):
            if not any(s.allocatable or s.pointer or s.optional for s in names(expr.args[0])):
                return replace(expr, args=(expr.args[0], *(arg and self._settled(arg, seen) for arg in expr.args[1:])))
        elif is_path(expr):
            symbol = names(expr)[0]
            plain = not any(s.allocatable or s.pointer or s.optional or s.target for s in names(expr))
            if plain and symbol not in seen and (value := self._definitions.get(symbol)) and isinstance(expr, n.Var):
                return self._settled(value, (*seen, symbol))
            visible = symbol.storage in (n.Storage.DUMMY, n.Storage.MODULE) and symbol.intent != "out"
            if plain and visible and symbol not in self._definitions:
                return expr
        elif (
            isinstance(expr, n.Unary | n.Paren)
            or (isinstance(expr, n.Convert) and expr.operand.type.base is n.Base.INTEGER)
            or (isinstance(expr, n.Binary) and (expr.op in ("+", "-", "*") or constants.integer(expr.right)))
            or (isinstance(expr, n.Intrinsic) and expr.name in ("max", "min"))
        ):
            return map_children(expr, lambda part: self._settled(part, seen))
        raise _Unsettled


def with_own_symbols(
    procedure: n.Procedure,
    replaced: Mapping[n.Expr, n.Expr] | None = None,
    changes: Mapping[n.Symbol, dict[str, Any]] | None = None,
) -> n.Procedure:
    """A copy whose declarations can change. `replaced` is by path; `changes` holds new attributes."""
    own = [s for s in (*procedure.args, procedure.result, *procedure.locals) if s and not s.is_state]
    copies = {s: replace(s, **(changes or {}).get(s, {})) for s in own}
    renamed = {old: n.Var(new) for old, new in copies.items()}

    def swap(place: n.Expr) -> n.Expr:
        if replaced and place in replaced:
            return replaced[place]
        return n.Component(swap(place.base), place.field) if isinstance(place, n.Component) else place

    def tree(item: Any) -> Any:
        return item and substitute(map_paths(item, swap), renamed)

    for copy in copies.values():
        copy.dims, copy.init = tree(copy.dims), tree(copy.init)
        copy.type = replace(copy.type, length=tree(copy.type.length))
    return replace(
        procedure,
        args=tuple(copies[s] for s in procedure.args),
        result=procedure.result and copies[procedure.result],
        locals=tuple(copies.get(s, s) for s in procedure.locals),
        body=tree(procedure.body),
        equivalences=tree(procedure.equivalences),
    )


def element_count(symbol: n.Symbol) -> int | None:
    """None unless it is a constant."""
    total = 1
    for axis, dim in enumerate(symbol.dims):
        size = constants.integer(build.extent(n.Var(symbol), axis)) if dim.upper else None
        if size is None:
            return None
        total *= max(size, 0)
    return total


def is_local(symbol: n.Symbol | None, procedure: n.Procedure) -> bool:
    """Whether only this call of the procedure can see it, and only by its name."""
    return bool(symbol and symbol.storage is n.Storage.LOCAL and not symbol.target and symbol is not procedure.result)


def is_constant(expr: n.Expr) -> bool:
    symbol = root(expr)
    return symbol is not None and symbol.storage is n.Storage.PARAMETER
