"""The variables that a snapshot holds: their names, and which of them the entries read and write."""

from __future__ import annotations

from functools import cached_property

from fgpt.graphs import reached
from fgpt.ir import nodes as n
from fgpt.ir import walk
from fgpt.ir.analysis.effects import Effects
from fgpt.ir.declarations import copy_program
from fgpt.ir.passes.storage.static_locals import is_static, save_static_locals

BLANK_COMMON = "blank_common"


def name_of(symbol: n.Symbol) -> str:
    """`t` for an argument; `soil.theta` for state, after its module, procedure or COMMON block."""
    return f"{symbol.owner or BLANK_COMMON}.{symbol.name}" if symbol.is_state else symbol.name


def arguments(procedure: n.Procedure) -> dict[str, n.Symbol]:
    """The dummies and then the result, which goes by its function's name."""
    named = {symbol.name: symbol for symbol in procedure.args}
    return named | {procedure.name: procedure.result} if procedure.result else named


class Variables:
    def __init__(self, program: n.Program) -> None:
        self.program = program
        self.effects = Effects(program)
        self.procedures = [p for p in program.procedures.values() if p.unit != "block data" and not p.replacement]
        self.entries = [program.procedures[key] for key in program.entries]
        self.static_locals: set[str] = set()  # mostly work arrays, so they are recorded but are no results

    @classmethod
    def with_static_locals(cls, program: n.Program, all_locals: bool = False) -> Variables:
        """Locals that keep a value for the next call count as state too, though they have no SAVE."""
        static = [s for p in program.procedures.values() for s in p.locals if is_static(s, p, all_locals)]
        variables = cls(save_static_locals(copy_program(program), all_locals) if static else program)
        variables.static_locals = {f"{symbol.owner}.{symbol.name}" for symbol in static}
        return variables

    @cached_property
    def commons(self) -> list[n.Common]:
        """Each different view of each block."""
        views: dict[object, n.Common] = {}
        for common in (common for scope in self.program.scopes for common in scope.commons):
            views.setdefault((common.name, *((s.name, s.type, s.rank) for s in common.members)), common)
        return list(views.values())

    @cached_property
    def state(self) -> dict[str, n.Symbol]:
        """Where views of a COMMON block share a name, the first has it."""
        found = [s for module in self.program.modules.values() for s in module.symbols if s.is_state]
        found += [s for procedure in self.procedures for s in procedure.locals if s.storage is n.Storage.SAVED]
        found += [s for common in self.commons for s in common.members]
        named: dict[str, n.Symbol] = {}
        for symbol in found:
            named.setdefault(name_of(symbol), symbol)
        return named

    @cached_property
    def equivalenced(self) -> set[n.Symbol]:
        return {symbol for scope in self.program.scopes for symbol in walk.symbols(scope.equivalences)}

    @cached_property
    def ever_written(self) -> set[n.Symbol]:
        """Also what may be written under another name."""
        written = {s for procedure in self.procedures for s in self.effects.procedure(procedure).writes}
        written |= self.equivalenced
        for procedure in self.procedures:
            for stmt in walk.statements(procedure.body):
                if isinstance(stmt, n.Associate | n.PointerAssign | n.SelectType):
                    written.update(walk.symbols(walk.header(stmt)))
        return written

    def written(self, entry: n.Procedure) -> set[str]:
        writes = self.effects.procedure(entry).writes
        names = {name for name, s in arguments(entry).items() if s in writes or s is entry.result or s.intent == "out"}
        return names | {name_of(symbol) for symbol in writes if symbol.is_state}

    def read(self, entry: n.Procedure) -> set[str]:
        return {name_of(symbol) for symbol in self.effects.procedure(entry).reads}

    def has_outputs(self, entry: n.Procedure) -> bool:
        return entry.unit != "program" and bool(self.written(entry) - self.static_locals)

    @cached_property
    def used_fields(self) -> set[str]:
        """The names of the components that some statement sets or reads."""
        built = (node.type.derived for p in self.procedures for node in walk.find(p.body, n.Structure))
        whole = (field for derived in built if derived for field in derived.fields)
        return {field.name for field in (*self._mentioned_fields, *whole)}

    @cached_property
    def _mentioned_fields(self) -> set[n.Symbol]:
        return {node.field for p in self.procedures for node in walk.find(p.body, n.Component)}

    @cached_property
    def pointer_fields(self) -> set[str]:
        return {field.name for field in self._mentioned_fields if field.pointer}

    def fields(self, derived: n.DerivedType) -> list[n.Symbol]:
        """The components that are recorded. A pointer that the code never follows may point anywhere."""
        return [
            field
            for field in derived.fields
            if not self.obstacle(field)
            and not (field.pointer and field not in self._mentioned_fields)
            and not (field.pointer and any(derived in reachable_types(each) for each in self.types(field)))
        ]

    @cached_property
    def _extended(self) -> set[n.DerivedType]:
        return {derived.parent for scope in self.program.scopes for derived in scope.types if derived.parent}

    @cached_property
    def _open_families(self) -> set[n.DerivedType]:
        """The roots of those that an entry takes or gives, whose types a package tells apart."""
        given = [symbol for entry in self.entries for symbol in arguments(entry).values()]
        every = reached(given, lambda symbol: symbol.type.derived.fields if symbol.type.derived else ())
        return {[*walk.lineage(symbol.type.derived)][-1] for symbol in every if symbol.type.derived}

    def varies(self, symbol: n.Symbol) -> bool:
        """Whether its type is not known until the run."""
        derived = symbol.type.derived
        return symbol.type.polymorphic and (derived is None or derived.abstract or derived in self._extended)

    def types(self, symbol: n.Symbol) -> list[n.DerivedType]:
        """Those that it may have in a snapshot, the declared one first."""
        derived = symbol.type.derived
        if not derived or not self.varies(symbol):
            return [derived] if derived else []
        if [*walk.lineage(derived)][-1] not in self._open_families:
            return []
        known = (each for module in self.program.modules.values() for each in module.types if not each.abstract)
        return sorted((each for each in known if derived in walk.lineage(each)), key=lambda each: each is not derived)

    def obstacle(self, symbol: n.Symbol) -> str:
        """Why a snapshot cannot hold a variable, if it cannot."""
        derived = symbol.type.derived
        if symbol.type.base is n.Base.PROCEDURE:
            return "it is a procedure"
        if self.varies(symbol) and not self.types(symbol):
            return "its type is not known until the run"
        if symbol.type.base is n.Base.DERIVED and (derived is None or derived.name in ("c_ptr", "c_funptr")):
            return "it is an address"
        if symbol.type.base in (n.Base.INTEGER, n.Base.REAL, n.Base.COMPLEX) and symbol.type.kind > 8:
            return f"its kind is {symbol.type.kind}"
        return ""


def reachable_types(derived: n.DerivedType | None) -> list[n.DerivedType]:
    """It, its ancestors, and the types of their components at any depth."""
    return reached(filter(None, [derived]), lambda x: filter(None, [x.parent, *(f.type.derived for f in x.fields)]))
