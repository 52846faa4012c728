"""Edits that make the original sources a reference: they build and run as the translation takes them to."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from fgpt.frontend.fortran.names import supplied
from fgpt.frontend.source.text import NAME, RENAME
from fgpt.ir import nodes as n
from fgpt.ir.intrinsics.libraries import LIBRARIES
from fgpt.ir.passes.storage.static_locals import is_off_stack
from fgpt.options import Options
from fgpt.replay.instrument.copies import free_form, labelled
from fgpt.replay.instrument.procedures import called, executable, is_pure
from fgpt.replay.instrument.workspace import USE, Workspace


def _named(patterns: Iterable[str], *names: str) -> bool:
    return any(fnmatchcase(name, pattern.lower()) for pattern in patterns for name in names)


def drop_ignored(workspace: Workspace, options: Options) -> None:
    """Calls of --ignore routines go, and those of --stop routines become ERROR STOP."""
    if not (options.ignore or options.stop):
        return
    keys: dict[str, list[str]] = {}  # what else a routine of each name is called
    for key, _, unit in workspace.units():
        keys.setdefault(unit.name, []).append(key)
        for match in filter(None, (USE.fullmatch(statement.text) for statement in unit.statements)):
            for local, remote in RENAME.findall((match[3] or "").lower()):
                keys.setdefault(local, []).append(remote)
    for _, copy, unit in workspace.units():
        for statement in unit.statements:
            guard, name = called(statement) or ("", "")
            if name and _named(options.stop, name, *keys.get(name, ())):
                copy.replace(statement, [labelled(statement, f"{guard}error stop '{name} was called'")])
            elif name and _named(options.ignore, name, *keys.get(name, ())):
                copy.replace(statement, [labelled(statement, "continue")])


def drop_missing_includes(workspace: Workspace) -> None:
    for copy in workspace.copies.values():
        for statement in copy.statements:
            library = LIBRARIES.get(supplied.included(statement))
            if statement.is_missing_file or (library and library not in workspace.libraries):
                copy.replace(statement, ())
                copy.flatten = True


def save_large_locals(workspace: Workspace, program: n.Program) -> None:
    """gfortran keeps them between calls. Without SAVE, the -finit flags would set them again at each."""
    done = set()
    for procedure in program.procedures.values():
        found = workspace.unit(procedure)
        if not found or procedure.recursive or procedure.unit != "procedure" or is_pure(found[1]):
            continue
        copy, unit = found
        for symbol in procedure.locals:
            own = symbol.storage in (n.Storage.LOCAL, n.Storage.SAVED) and symbol is not procedure.result
            if own and not symbol.init and is_off_stack(symbol, False) and (unit, symbol.name) not in done:
                done.add((unit, symbol.name))
                first = [*executable(unit, program), unit.contains_statement or unit.end][0]
                copy.insert(first, [f"save {symbol.name}"])


def hollow(workspace: Workspace, program: n.Program) -> None:
    """Procedures that the entries do not reach keep only their declarations, and external ones not even those."""
    reached = {found[1] for p in program.procedures.values() if (found := workspace.unit(p))}
    for key, copy, unit in workspace.units():
        if unit in reached or unit.kind not in ("subroutine", "function", "procedure"):
            continue
        if workspace.top(unit) is unit:
            dropped = list(unit.all_statements())
        else:
            dropped = executable(unit, program)
            if not copy.is_replaced(unit.header) and not is_pure(unit):
                copy.insert(unit.contains_statement or unit.end, [f"error stop 'fgpt took {key} to be unreachable'"])
        for statement in dropped:
            copy.replace(statement, ())


def missing_modules(workspace: Workspace) -> str:
    """A module for each that is used but absent, with the names asked of it. Reached code uses none of them."""
    calls = {call[1] for _, _, unit in workspace.units() for s in unit.statements if (call := called(s))}
    code = "\n".join(s.text.lower() for _, _, unit in workspace.units() for s in unit.statements)
    lines = []
    for module, statements in workspace.missing.items():
        lists = (match[3] or "" for match in map(USE.fullmatch, (s.text.lower() for s in statements)) if match)
        renames = [[part.strip() for part in item.split("=>")] for text in lists for item in text.split(",")]
        local_names = {names[-1]: names[0] for names in renames if re.fullmatch(NAME, names[-1])}
        lines.append(f"module {module}")
        for name, local in local_names.items():
            word = re.escape(local)
            if re.search(rf"\b(?:type|class)\s*\(\s*{word}\s*\)", code):
                lines += [f"type {name}", "end type"]
            elif local in calls:
                lines.append(f"external {name}")
            else:
                lines.append(f"integer, external :: {name}" if re.search(rf"\b{word} *\(", code) else f"integer {name}")
        lines.append("end module")
    return free_form(lines)


def missing_procedures(symbols: Iterable[str]) -> str:
    """Definitions for the linker. One that is called says so."""
    lines = []
    for number, symbol in enumerate(symbols):
        name = symbol.rpartition("_MOD_")[2].removesuffix("_")
        lines += [
            f"subroutine fgpt_missing_{number}() bind(c, name='{symbol}')",
            f"error stop '{name} is called, but is not among the sources'",
            "end subroutine",
        ]
    return free_form(lines)
