"""Values as the namelist groups that the model reads."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from fgpt.ir import constants, walk
from fgpt.ir import nodes as n
from fgpt.ir.errors import Position, Problem, Refusal, refuse
from fgpt.tools.export.values import Value, assignments, identity, literal

_SKIPPED = r"""![^\n]*|'[^']*'|"[^"]*\""""
_PER_LINE = 4


def write(program: n.Program, values: Sequence[Value], group: str, base: Path | None, notes: list[str]) -> str:
    """`group` takes the variables that no READ of the program has."""
    groups: dict[str, list[str]] = defaultdict(list)
    problems = []
    for value in values:
        reads = list(namelist_reads(program, value.chain[0]))
        if problem := value.flaw() or _obstacle(program, value, reads, group, notes):
            problems.append(problem)
            continue
        places = {stmt.namelist.group: name for _, stmt, name in reads if stmt.namelist}
        for key, name in (places or {group: value.chain[0].name}).items():
            groups[key] += _lines(name, value)
    if problems:
        raise Refusal(problems)
    text = base.read_bytes().decode("latin-1") if base else ""
    text += "\n" * (text[-1:] not in "\n")  # or gfortran would meet the end of the file
    for key, lines in groups.items():
        text = _added(text, key, "".join(f"  {line}\n" for line in lines), Position(str(base)))
    return text


def namelist_reads(program: n.Program, symbol: n.Symbol) -> Iterator[tuple[n.Procedure, n.Io, str]]:
    """With the name that the variable has in the file."""
    for procedure in program.procedures.values():
        for stmt in walk.statements(procedure.body, n.Io):
            if isinstance(stmt, n.Io) and stmt.action == "read" and stmt.namelist:
                for name, variable in zip(stmt.namelist.names, stmt.namelist.variables, strict=True):
                    if identity(variable.symbol) == identity(symbol):
                        yield procedure, stmt, name


def _obstacle(
    program: n.Program, value: Value, reads: list[tuple[n.Procedure, n.Io, str]], group: str, notes: list[str]
) -> Problem | None:
    if value.chain[0].storage is n.Storage.PARAMETER:
        return value.problem("is a PARAMETER, which no namelist can set", "Write it with --format patch.")
    if not reads and not group:
        hint = "Make the routine that reads it an entry, name its group with --group, or leave it out with --only."
        return value.problem("is in no namelist that the entries read", hint)
    if any(symbol.rank and symbol.shifted for symbol in value.chain[:-1]):
        return value.problem("is in an array whose lower bounds are not known", "Leave it out with --only.")
    for procedure, stmt in assignments(program, value.chain):
        order = [id(each) for each in walk.statements(procedure.body)]
        places = [order.index(id(read)) for reader, read, _ in reads if reader is procedure]
        if places and order.index(id(stmt)) < min(places):
            continue  # a default
        if places or identity(value.chain[0]) in map(identity, walk.symbols(stmt.value)):
            hint = "The model would not get the saved value. Work out the one to read, and leave this out with --only."
            return value.problem("is changed here, after it is read", hint, stmt.pos)
        notes.append(f"{stmt.pos}: note: {value.name} is set here too; see that the namelist is read later")
    return None


def _lines(name: str, value: Value) -> Iterator[str]:
    """Each record of an array has its own line, since a section of one cannot be read with a field's axes."""
    last = value.chain[-1]
    for index in np.ndindex(value.data.shape[: value.data.ndim - last.rank]):
        rest, parts = list(index), []
        for symbol, spelled in zip(value.chain, [name, *(field.name for field in value.chain[1:])], strict=True):
            own, rest = rest[: symbol.rank][::-1], rest[symbol.rank :]
            lows = [constants.integer(dim.lower) for dim in symbol.dims]
            places = [str(k + (1 if low is None else low)) for k, low in zip(own, lows, strict=False)]
            parts.append(spelled + f"({','.join(places)})" * bool(places))
        numbers = [literal(number, "") for number in np.ravel(value.data[index])]
        for start in range(0, len(numbers), _PER_LINE):
            yield f"{'  ' if start else '%'.join(parts) + ' = '}{', '.join(numbers[start : start + _PER_LINE])},"


def _added(text: str, group: str, lines: str, pos: Position) -> str:
    """At the end of the group, where they overrule what stands before."""
    starts = [m for m in re.finditer(rf"![^\n]*|[&$]({re.escape(group)})\b", text, re.I) if m[1]]
    if not starts:
        return text + f"&{group}\n{lines}/\n"
    ends = (m for m in re.compile(rf"{_SKIPPED}|([/&$])").finditer(text, starts[0].end()) if m[1])
    end = next(ends, None)
    if starts[1:] or not end or (end[1] == "&" and text[end.end() : end.end() + 3].lower() != "end"):
        raise refuse(pos, f"the group {group} must stand once in this file, and have an end", "Leave out --base.")
    return f"{text[: end.start()].rstrip()}\n{lines}{text[end.start() :]}"
