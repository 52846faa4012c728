"""Gathers the functions and constants that the entries use into Python modules, and names them."""

from __future__ import annotations

import re
from pathlib import PurePath

from fgpt.backends.arrays import code as c
from fgpt.backends.arrays import limits, printing
from fgpt.backends.arrays.frame import TAKEN
from fgpt.backends.arrays.layout import Layout
from fgpt.backends.arrays.variants import Function
from fgpt.backends.python import literals
from fgpt.backends.python.methods import place
from fgpt.backends.python.names import python_name
from fgpt.ir import nodes as n

# Until all names are known, code refers to a function or constant by its number. No literal or comment has a NUL.
_REFERENCE = re.compile("\0([0-9]+)\0")
Item = Function | n.Symbol


class Files:
    def __init__(self, program: n.Program, jax: bool, layout: Layout) -> None:
        self.program, self.jax, self.layout = program, jax, layout
        self._numbers: dict[Item, int] = {}
        self._constants: dict[n.Symbol, tuple[c.Code, str]] = {}
        self.names: dict[Item, str] = {}

    def reference(self, item: Item) -> c.Code:
        return c.text(f"\0{self._numbers.setdefault(item, len(self._numbers))}\0")

    def constant(self, symbol: n.Symbol) -> c.Code | None:
        return self.reference(symbol) if symbol in self._constants else None

    def add_constant(self, symbol: n.Symbol, code: c.Code, user: n.Procedure) -> c.Code:
        self._constants[symbol] = (
            code,
            python_name(symbol.owner) if symbol.owner in self.program.modules else self.file(user),
        )
        return self.reference(symbol)

    def file(self, item: Item | n.Procedure) -> str:
        if isinstance(item, n.Symbol):
            return self._constants[item][1]
        procedure = item.procedure if isinstance(item, Function) else item
        if procedure.module:
            return python_name(procedure.module)
        stem = re.sub(r"[^a-z0-9_]", "_", PurePath(procedure.pos.file).stem.lower())
        return python_name(stem if stem[:1].isalpha() else f"file_{stem}")

    def write(self, entries: list[Function]) -> dict[str, str]:
        items = list(self._numbers)

        def callees(code: c.Code) -> list[Function]:
            return [item for k in _REFERENCE.findall(code.text) if isinstance(item := items[int(k)], Function)]

        for entry in entries:
            limits.require_few_copies(entry, callees)
        uses: dict[Function, list[Item]] = {}
        waiting = list(entries)
        while waiting:
            if (function := waiting.pop(0)) not in uses:
                source = "\n".join(printing.lines(function.body, "", wrap=None))
                uses[function] = [items[int(k)] for k in dict.fromkeys(_REFERENCE.findall(source))]
                waiting += [item for item in uses[function] if isinstance(item, Function)]
        used: list[Item] = [*uses, *{s: None for found in uses.values() for s in found if isinstance(s, n.Symbol)}]
        members: dict[str, list[Item]] = {}
        shadows: dict[Item, set[str]] = {item: set(TAKEN) for item in used}
        for function, found in uses.items():
            for item in found:
                if self.file(item) == self.file(function):
                    shadows[item] |= function.names
        taken: dict[str, set[str]] = {}
        for item in used:
            members.setdefault(self.file(item), []).append(item)
            self.names[item] = _unused(self._stem(item), shadows[item], taken.setdefault(self.file(item), set()))
        return {f"{name}.py": self._module(name, found, uses, items) for name, found in sorted(members.items())}

    def _stem(self, item: Item) -> str:
        if isinstance(item, n.Symbol):
            local = item.owner not in self.program.modules
            return python_name(f"{item.owner.rpartition('.')[2]}_{item.name}".lstrip("_") if local else item.name)
        host = item.procedure.host.rpartition(".")[2]
        return python_name(f"{host}_{item.procedure.name}" if host else item.procedure.name)

    def _module(self, name: str, members: list[Item], uses: dict[Function, list[Item]], items: list[Item]) -> str:
        functions = sorted(
            (f for f in members if isinstance(f, Function)), key=lambda f: (f.procedure.pos, f.procedure.key)
        )
        taken = {*TAKEN, *(self.names[item] for item in members)}.union(*(f.names for f in functions))
        others = sorted({self.file(item) for function in functions for item in uses[function]} - {name})
        aliases = {other: _unused(other, set(), taken) for other in others}

        def spell(match: re.Match[str]) -> str:
            item = items[int(match[1])]
            return self.names[item] if self.file(item) == name else f"{aliases[self.file(item)]}.{self.names[item]}"

        constants = []
        for symbol in sorted((s for s in members if isinstance(s, n.Symbol)), key=lambda s: (s.pos, s.name)):
            notes = (c.Note(symbol.comment, trailing=True),) if symbol.comment else ()
            constants += printing.lines(
                (c.Line(self._constants[symbol][0], (c.name(self.names[symbol]),)), *notes), "", str
            )
        texts = [
            printing.function(f, self.names[f], self.layout, lambda line: _REFERENCE.sub(spell, line))
            for f in functions
        ]
        for function, text in zip(functions, texts, strict=True):
            limits.require_parsable(text, function.procedure)
        body = "\n\n\n".join(filter(None, ["\n".join(constants), *texts]))
        libraries = {"jnp": "import jax.numpy as jnp", "np": "import numpy as np"}
        local = {"ft": "from . import _runtime as ft", "types": "from . import _types as types"}
        head = [
            [line for alias, line in group.items() if re.search(rf"\b{alias}\.", body)] for group in (libraries, local)
        ]
        head[1] += [f"from . import {other}" + f" as {alias}" * (alias != other) for other, alias in aliases.items()]
        parts = [self._title(name, members), *("\n".join(group) for group in head if group)]
        return "\n\n".join(parts) + ("\n\n" if constants else "\n\n\n") + body + "\n"

    def _title(self, name: str, members: list[Item]) -> str:
        module = next((module for module in self.program.modules.values() if python_name(module.name) == name), None)
        first = members[0].procedure.pos if isinstance(members[0], Function) else members[0].pos
        title = f"MODULE {module.name}{place(module.pos)}" if module else f"Procedures of {PurePath(first.file).name}"
        note = "Arrays have Fortran's axes reversed and count from 0. Loop counters keep their Fortran values."
        return literals.docstring("\n\n".join(filter(None, [f"{title}.", module.doc.strip() if module else "", note])))


def _unused(stem: str, shadows: set[str], taken: set[str]) -> str:
    name, count = stem, 1
    while name in taken or name in shadows:
        count += 1
        name = f"{stem}_{count}"
    taken.add(name)
    return name
