"""Moves SAVE variables and COMMON blocks out of procedures, into modules.

The printer declares whatever a module lists there and nowhere else, so listing it is all that a move takes.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from fgpt.ir import constants, walk
from fgpt.ir import nodes as n
from fgpt.ir.declarations import declared_symbols
from fgpt.ir.names import fresh


def settled(expr: n.Expr) -> n.Expr:
    """A constant expression that names no variable, as KIND(X) does, so that it may stand in any scope."""
    indices = {loop.var.symbol for loop in walk.find(expr, n.ImpliedDo)}
    if all(symbol.storage is n.Storage.PARAMETER or symbol in indices for symbol in walk.symbols(expr)):
        return expr
    return constants.fold(expr) or expr


def saved(procedure: n.Procedure) -> list[n.Symbol]:
    return [s for s in dict.fromkeys(declared_symbols(procedure)) if s.storage is n.Storage.SAVED]


def shared_by_entries(program: n.Program) -> set[n.Symbol]:
    """The SAVE variables that belong to several ENTRYs of one procedure."""
    owners = Counter(symbol for procedure in program.procedures.values() for symbol in saved(procedure))
    return {symbol for symbol, count in owners.items() if count > 1}


def hoist(program: n.Program, everything: bool) -> n.Program:
    """With `everything`, all state; otherwise only the SAVE variables that the ENTRYs of a procedure share."""
    procedures = [p for p in program.procedures.values() if p.unit != "block data"]
    mover, shared = _Mover(program), shared_by_entries(program)
    for procedure in procedures:
        mover.move(procedure, procedure.module, [s for s in saved(procedure) if everything or s in shared], ())
    for procedure in procedures if everything else ():
        # One scope can hold only one view of a block, so each procedure's views get a module of their own.
        mover.move(procedure, "", [], procedure.commons)
    return replace(program, modules=mover.modules)


class _Mover:
    def __init__(self, program: n.Program) -> None:
        self.modules = dict(program.modules)
        self.taken = {*program.modules, *(p.name for p in program.procedures.values())}
        self.taken |= {c.name for p in program.procedures.values() for c in p.commons}
        self.placed: set[object] = set()
        for module in program.modules.values():
            self.placed |= {*module.symbols, *module.types, *(s for c in module.commons for s in c.members)}

    def move(self, procedure: n.Procedure, home: str, symbols: list[n.Symbol], commons: Iterable[n.Common]) -> None:
        blocks = tuple(common for common in commons if self.placed.isdisjoint(common.members))
        members = [symbol for common in blocks for symbol in common.members]
        moved: list[n.Symbol | n.DerivedType] = []
        for symbol in (*symbols, *members):
            self._add(symbol, moved)
        groups: list[tuple[n.Expr, ...]] = []
        while joined := [
            g for g in procedure.equivalences if g not in groups and any(walk.root(item) in moved for item in g)
        ]:
            groups += joined
            for symbol in walk.symbols(joined):
                self._add(symbol, moved)
        if not moved:
            return
        home = home or fresh(f"{procedure.name}_state", self.taken)
        module = self.modules.get(home) or n.Module(home, doc=f"What {procedure.name} keeps between calls.")
        self.modules[home] = replace(
            module,
            symbols=(*module.symbols, *(s for s in moved if isinstance(s, n.Symbol) and s not in members)),
            types=(*module.types, *(t for t in moved if isinstance(t, n.DerivedType))),
            commons=(*module.commons, *blocks),
            equivalences=(*module.equivalences, *groups),
        )

    def _add(self, entity: n.Symbol | n.DerivedType | None, moved: list[n.Symbol | n.DerivedType]) -> None:
        """The entity, after the local types and constants that its declaration uses."""
        if entity is None or entity in self.placed:
            return
        self.placed.add(entity)
        if isinstance(entity, n.DerivedType):
            self._add(entity.parent, moved)
        for symbol in entity.fields if isinstance(entity, n.DerivedType) else (entity,):
            self._add(symbol.type.derived, moved)
            bounds = [bound for dim in symbol.dims for bound in (dim.lower, dim.upper)]
            for needed in walk.symbols([settled(e) for e in (*bounds, symbol.type.length, symbol.init) if e]):
                if needed.storage is n.Storage.PARAMETER:
                    self._add(needed, moved)
        moved.append(entity)
