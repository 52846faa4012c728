"""Statements that write a variable to a snapshot ("put") or set it from one ("get")."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from fgpt.frontend.source.tree import Unit
from fgpt.ir import nodes as n
from fgpt.ir.errors import Position
from fgpt.ir.intrinsics.libraries import is_supplied
from fgpt.replay.instrument.workspace import Workspace
from fgpt.replay.variables import Variables

_CODES = {n.Base.INTEGER: "i", n.Base.REAL: "r", n.Base.COMPLEX: "c", n.Base.LOGICAL: "l", n.Base.CHARACTER: "s"}
_INTRINSICS = ("all", "trim", "allocated", "associated", "lbound", "present", "storage_size", "ubound")


@dataclass(frozen=True)
class Item:
    name: str  # in the snapshot
    code: str  # the Fortran that designates it
    symbol: n.Symbol  # its type, rank and attributes


def indented(lines: Iterable[str]) -> list[str]:
    return ["  " + line for line in lines]


def guarded(condition: str, lines: Iterable[str]) -> list[str]:
    return [f"if ({condition}) then", *indented(lines), "end if"]


class Transfers:
    """Adds to modules the procedures that reach their private parts."""

    support = "fgpt_snapshots"  # the module that the added code uses

    def __init__(self, workspace: Workspace, variables: Variables, actions: tuple[str, ...]) -> None:
        self.workspace, self.variables, self.actions = workspace, variables, actions
        self._visitors: dict[tuple[str, n.DerivedType], str] = {}
        self.recognisers: dict[n.DerivedType, str] = {}
        self._opened: set[Unit] = set()
        self._contained: list[tuple[str, Position, list[str]]] = []

    def scope(self, unit: Unit | None) -> "Scope":
        return Scope(self, unit)

    def visitor(self, action: str, derived: n.DerivedType) -> str:
        """The public procedure that transfers the components of one record."""
        if (action, derived) not in self._visitors:
            name = self._visitors[action, derived] = f"fgpt_{action}_{len(self._visitors) + 1}_{derived.name[:40]}"
            copy, unit = self.workspace.module(derived.owner, derived.pos)
            scope = self.scope(unit)
            word = "type" if derived.sequence or derived.bind_c else "class"
            body = scope.components(action, "fgpt_record", derived)
            if unit.kind == "module":
                copy.insert(unit.contains_statement or unit.end, [f"public :: {name}"])
            lines = [f"{word}({derived.name}) :: fgpt_record", *scope.block(body)]
            head = f"recursive subroutine {name}(fgpt_record)"
            self.contain(derived.owner, derived.pos, [head, *indented(lines), "end subroutine"])
        return self._visitors[action, derived]

    def recognise(self, derived: n.DerivedType) -> None:
        """Let the support module make and transfer an object of this type, whose name the caller may not have."""
        if derived in self.recognisers:
            return
        name = self.recognisers[derived] = f"fgpt_class_{len(self.recognisers) + 1}"
        visits = [f"if (fgpt_action == '{a}') call {self.visitor(a, derived)}(fgpt_record)" for a in self.actions]
        body = [
            f"use {self.support}",
            "intrinsic :: associated",
            *guarded(f"fgpt_is_wanted('{derived.name}')", [f"allocate ({derived.name} :: fgpt_mold)"]),
            "if (.not. associated(fgpt_object)) return",
            "select type (fgpt_record => fgpt_object)",
            f"type is ({derived.name})",
            *indented([f"fgpt_type_name = '{derived.name}'", *visits, "call fgpt_visited()"]),
            "end select",
        ]
        self.contain(
            derived.owner, derived.pos, [f"recursive subroutine {name}() bind(c)", *indented(body), "end subroutine"]
        )

    def contain(self, module: str, pos: Position, procedure: list[str]) -> None:
        self._contained.append((module, pos, procedure))

    def finish(self) -> None:
        """The procedures go in last, since a CONTAINS must follow every added declaration."""
        for module, pos, procedure in self._contained:
            copy, unit = self.workspace.module(module, pos)
            if not unit.contains_statement and unit not in self._opened:
                copy.insert(unit.end, ["contains"])
            self._opened.add(unit)
            copy.insert(unit.end, procedure)


class Scope:
    """One BLOCK of added code. It declares all that it uses, so the names around it do not matter."""

    def __init__(self, transfers: Transfers, unit: Unit | None) -> None:
        self.transfers = transfers
        top = unit and transfers.workspace.top(unit)
        self._home = (top.name if top.kind == "program" else top.module) if top else ""  # a program may become one
        self._uses: dict[str, None] = {}
        self._indices = 0

    def imported(self, module: str, name: str, alias: str = "") -> str:
        """How to refer here to something that a module declares."""
        if module == self._home:
            return name
        self._uses[f"use {module}, only: {f'{alias} => ' if alias else ''}{name}"] = None
        return alias or name

    def block(self, body: list[str], declarations: Iterable[str] = ()) -> list[str]:
        lines = [f"use {self.transfers.support}", *self._uses]
        if used := [name for name in _INTRINSICS if any(re.search(rf"\b{name}\(", line) for line in body)]:
            lines.append(f"intrinsic :: {', '.join(used)}")
        if self._indices:
            lines.append(f"integer :: {', '.join(f'fgpt_i{i + 1}' for i in range(self._indices))}")
        return ["block", *indented([*lines, *declarations, *body]), "end block"]

    def put(self, items: Iterable[Item]) -> list[str]:
        return [line for item in items for line in self._put(item)]

    def get(self, items: Iterable[Item]) -> list[str]:
        return [line for item in items for line in self._get(item)]

    def _put(self, item: Item) -> list[str]:
        name, code, symbol = item.name, item.code, item.symbol
        if self.transfers.variables.varies(symbol):
            first = (
                f"{code}({', '.join(f'lbound({code}, {k + 1})' for k in range(symbol.rank))})" if symbol.rank else code
            )
            some = f"all(ubound({code}) >= lbound({code}))" if symbol.rank else ".true."
            lines = [f"fgpt_type_name = '{self.transfers.variables.types(symbol)[0].name}'"]
            lines += [f"if ({some}) call fgpt_visit('name', {first})"]
            lines += [f"call fgpt_type('{name}', trim(fgpt_type_name){_bounds(item)})", *self._each("put", item)]
        elif symbol.type.derived:
            lines = [f"call fgpt_type('{name}', '{symbol.type.derived.name}'{_bounds(item)})", *self._each("put", item)]
        else:
            lines = [f"call fgpt_head({_description(item)})", self._data(code)]
        for test in filter(None, [existence(item), f"present({code})" * symbol.optional]):
            lines = [f"if ({test}) then", *indented(lines), "else", f"  call fgpt_none('{name}')", "end if"]
        return lines

    def _data(self, code: str) -> str:
        return f"write (fgpt_out) {code}"

    def _get(self, item: Item) -> list[str]:
        code, symbol = item.code, item.symbol
        fits = f"fgpt_fits({_description(item)})"
        lines = (
            guarded(fits, self._each("get", item)) if symbol.type.derived else [f"if ({fits}) read (fgpt_in) {code}"]
        )
        exists = existence(item)
        if not exists:
            return lines
        free = f"nullify ({code})" if symbol.pointer else f"deallocate ({code})"
        # Storage of the right shape is kept, and with it whatever points there.
        varies = self.transfers.variables.varies(symbol)
        differs = ".true." if _is_deferred(symbol) or varies else f"fgpt_differs({_bounds(item).removeprefix(', ')})"
        make = guarded(f"fgpt_given() .and. .not. {exists}", self._make(item))
        body = [*guarded(exists, [f"if ({differs}) {free}"]), *make, *guarded(exists, lines)]
        return guarded(f"fgpt_find('{item.name}')", body)

    def _make(self, item: Item) -> list[str]:
        """Allocate it with the bounds, length and type that the support module has found."""
        code, symbol, derived = item.code, item.symbol, item.symbol.type.derived
        extents = ", ".join(f"fgpt_lower({i + 1}):fgpt_upper({i + 1})" for i in range(symbol.rank))
        wanted = "character(fgpt_length) :: " * _is_deferred(symbol) + (f"{code}({extents})" if extents else code)
        if not (derived and self.transfers.variables.varies(symbol)):
            return [f"allocate ({wanted})"]
        declared = self.imported(derived.owner, derived.name, alias_of(derived))
        allocate = f"  allocate ({wanted}, source=fgpt_mold)"
        return ["call fgpt_make()", "select type (fgpt_mold)", f"class is ({declared})", allocate, "end select"]

    def _each(self, action: str, item: Item) -> list[str]:
        """Visit every element of a derived type."""
        assert item.symbol.type.derived
        indices = [f"fgpt_i{self._indices + i + 1}" for i in range(item.symbol.rank)]
        self._indices += len(indices)
        listed = ", ".join(indices)
        element = f"{item.code}({listed})" if indices else item.code
        lines = [
            f"call fgpt_into('{item.name}'{f', [{listed}]' if indices else ''})",
            *(self._object(action, element, item) or self._record(action, element, item.symbol.type.derived)),
            "call fgpt_back()",
        ]
        for axis, index in enumerate(indices, 1):
            lines = [
                f"do {index} = lbound({item.code}, {axis}), ubound({item.code}, {axis})",
                *indented(lines),
                "end do",
            ]
        return lines

    def _object(self, action: str, code: str, item: Item) -> list[str]:
        if not self.transfers.variables.varies(item.symbol):
            return []
        for derived in self.transfers.variables.types(item.symbol):
            self.transfers.recognise(derived)
        return [f"call fgpt_visit('{action}', {code})"]

    def _record(self, action: str, code: str, derived: n.DerivedType) -> list[str]:
        home = self.transfers.variables.program.modules.get(derived.owner)
        if not home or is_supplied(home):  # a procedure's own type hides nothing, nor does a handle of MPI
            return self.components(action, code, derived)
        return [f"call {self.imported(derived.owner, self.transfers.visitor(action, derived))}({code})"]

    def components(self, action: str, code: str, derived: n.DerivedType) -> list[str]:
        inherited = derived.parent.fields if derived.parent else ()
        fields = [field for field in self.transfers.variables.fields(derived) if field not in inherited]
        items = [Item(field.name, f"{code}%{field.name}", field) for field in fields]
        lines = self._record(action, code, derived.parent) if derived.parent else []
        return lines + (self.put(items) if action == "put" else self.get(items))


def alias_of(derived: n.DerivedType) -> str:
    return f"fgpt_{derived.owner[:28]}_{derived.name[:28]}"


def _is_deferred(symbol: n.Symbol) -> bool:
    return symbol.type.base is n.Base.CHARACTER and symbol.type.length is None


def existence(item: Item) -> str:
    return f"allocated({item.code})" if item.symbol.allocatable else f"associated({item.code})" * item.symbol.pointer


def _bounds(item: Item) -> str:
    return f", lbound({item.code}), ubound({item.code})" if item.symbol.rank else ""


def _description(item: Item) -> str:
    base = item.symbol.type.base
    kind = "'t', 0" if base is n.Base.DERIVED else f"'{_CODES[base]}', storage_size({item.code})"
    return f"'{item.name}', {kind}{_bounds(item)}"
