"""The values of a saved state that are to be written, with the declarations that they belong to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np

from fgpt.backends.names import python_name
from fgpt.backends.python.layout import Layout
from fgpt.ir import constants, walk
from fgpt.ir import nodes as n
from fgpt.ir.declarations import all_symbols
from fgpt.ir.errors import NOWHERE, Position, Problem, refuse
from fgpt.ir.intrinsics.values import dtype
from fgpt.ir.passes.pipeline import lower
from fgpt.options import Options
from fgpt.runtime.model.saving import read_state

Chain = tuple[n.Symbol, ...]  # a variable, and the fields that lead to a part of it


@dataclass(frozen=True, eq=False)
class Value:
    name: str  # as in Python, without `model.`
    chain: Chain
    data: Any  # with the axes of the procedures; None unless it is an array of numbers

    def problem(self, why: str, hint: str, pos: Position | None = None) -> Problem:
        return Problem(pos or self.chain[0].pos, f"{self.name} {why}", hint)

    def flaw(self) -> Problem | None:
        """Why no Fortran text could stand for it."""
        last, extents = self.chain[-1], [x for symbol in self.chain for x in constants.shape(n.Var(symbol))[::-1]]
        if self.data is None:
            return self.problem("is not a number or an array of numbers", "Leave it out with --only.")
        same = "Give the options that the package was translated with, and the state of one model."
        if self.data.dtype != dtype(last.type):
            return self.problem(f"is {self.data.dtype} in the state, but not in the sources", same)
        if self.data.ndim != len(extents) or any(
            a not in (None, b) for a, b in zip(extents, self.data.shape, strict=True)
        ):
            return self.problem("has another shape in the state than in the sources", same)
        if not np.isfinite(self.data).all():
            return self.problem("is NaN or infinite", "Look at the calibration that gave it.")
        return None


def identity(symbol: n.Symbol) -> tuple[str, str]:
    """The same for the copies that passes make, and for each scope's view of a COMMON variable of that name."""
    return symbol.owner, symbol.name


def declarations(program: n.Program) -> list[n.Symbol]:
    return [*all_symbols(program), *(s for scope in program.scopes for block in scope.commons for s in block.members)]


def assignments(program: n.Program, chain: Chain) -> Iterator[tuple[n.Procedure, n.Assign]]:
    """Those that set this part of a variable."""
    for procedure in program.procedures.values():
        for stmt in walk.statements(procedure.body, n.Assign):
            if isinstance(stmt, n.Assign) and (root := walk.root(stmt.target)) and identity(root) == identity(chain[0]):
                fields = [part.field for part in walk.find(stmt.target, n.Component)]
                if all(field in chain for field in fields):
                    yield procedure, stmt


def read_values(file: Path, program: n.Program, options: Options) -> dict[str, Value]:
    try:
        groups, arrays = read_state(file)
    except (OSError, ValueError) as error:
        raise refuse(Position(str(file)), str(error), "Write it with the package's save_state(model, file).") from None
    declared = {identity(s): s for s in sorted(declarations(program), key=lambda s: s.init is not None)}
    layout, found = Layout(lower(program, options).program), {}

    def add(name: str, chain: Chain, stored: Any) -> None:
        stored = stored if isinstance(stored, dict) else {}
        if (derived := chain[-1].type.derived) and "fields" in stored:
            for field in derived.fields:
                key = python_name(field.name)
                add(f"{name}.{key}", (*chain, field), stored["fields"].get(key))
        else:
            found[name] = Value(name, chain, arrays.get(stored.get("array", "")))

    for group, members in layout.groups.items():
        stored = groups.get(group, {}).get("fields", {})
        for symbol, name in members.items():
            if name in stored and not symbol.hidden:
                add(f"{group}.{name}", (declared.get(identity(symbol), symbol),), stored.pop(name))
    # What is left would be dropped in silence.
    left = (f"{group}.{name}" for group, stored in groups.items() for name in stored["fields"])
    known = {f"{group}.{name}" for group, members in layout.groups.items() for name in members.values()}
    if unknown := [name for name in left if name not in known and _is_real(arrays.get(f"model.{name}"))]:
        message = f"the state has {', '.join(unknown[:20])}, which these entries and options do not give"
        raise refuse(Position(str(file)), message, "Give each --entry and --tunable that made the package.")
    return found


def _is_real(data: Any) -> bool:
    return data is not None and data.dtype.kind in "fc"


def initial(chain: Chain) -> Any:
    """With the axes of the procedures, or a scalar for all elements. None if it is not known."""
    value = None
    for symbol in chain:
        if isinstance(value, np.ndarray):
            return None
        value = value.get(symbol.name) if isinstance(value, dict) else None
        value = constants.evaluate(symbol.init) if value is None else value
    return np.asarray(0 if value is None else value, dtype(chain[-1].type)).T


def is_same(data: Any, other: Any) -> bool:
    """To the bit."""
    if other is None or other.shape != data.shape[data.ndim - other.ndim :]:
        return False
    return bool(np.broadcast_to(other, data.shape).tobytes() == data.tobytes())


def chosen(values: dict[str, Value], only: Sequence[str], since: dict[str, Value] | None) -> list[Value]:
    """Those that are named; or the reals that differ from the earlier state, or else from their initial values."""

    def matches(name: str, pattern: str) -> bool:
        pattern = pattern.lower().replace("%", ".")
        return any(fnmatchcase(name, form.format(pattern)) for form in ("{}", "*.{}", "{}.*", "*.{}.*"))

    def before(value: Value) -> Any:
        return initial(value.chain) if since is None else since[value.name].data if value.name in since else None

    for pattern in (pattern for pattern in only if not any(matches(name, pattern) for name in values)):
        raise refuse(NOWHERE, f"--only {pattern}: the state has no such variable", "Name it as MODULE.NAME.")
    if only:
        return [value for value in values.values() if any(matches(value.name, pattern) for pattern in only)]
    return [value for value in values.values() if _is_real(value.data) and not is_same(value.data, before(value))]


def literal(number: Any, suffix: str | None = None) -> str:
    """The shortest text that gives these bits, also if it is first read with a higher precision.

    Without a `suffix` it is a constant of the number's own kind.
    """
    if number.dtype.kind == "c":
        return f"({literal(number.real, suffix)}, {literal(number.imag, suffix)})"
    if number.dtype.kind == "b":
        return ".true." if number else ".false."
    if number.dtype.kind == "i":
        return f"{number}{'_8' * (suffix is None and number.itemsize == 8)}"
    text = str(number) if number.dtype.type(float(str(number))) == number else repr(float(number))
    if suffix is not None or number.itemsize == 4:
        return text + (suffix or "")
    return text.replace("e", "d") if "e" in text else f"{text}d0"
