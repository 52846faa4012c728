"""Source positions, and the refusals that point at them."""

import traceback
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True, order=True)
class Position:
    """A line of an original file, with its text so that a refusal can show it."""

    file: str = ""
    line: int = 0
    text: str = ""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file or "fgpt"

    @property
    def site(self) -> str:
        """For generated code, which must not depend on where the sources lie."""
        return f"{Path(self.file).name}:{self.line}"


NOWHERE = Position()


@dataclass(frozen=True, order=True)
class Problem:
    """One reason why the input cannot be used, and the way forward."""

    pos: Position
    message: str
    hint: str = ""

    def __str__(self) -> str:
        lines = [f"{self.pos}: error: {self.message}"]
        if self.pos.text.strip():
            lines.append(f"    {self.pos.text.strip()[:200]}")
        if self.hint:
            lines.append(f"  {self.hint}")
        return "\n".join(lines)


class Refusal(Exception):
    """The input cannot be used. The command line prints it and exits with status 2."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(sorted(set(problems)))
        groups = alike(self.problems, lambda problem: (problem.message, problem.hint))
        super().__init__("\n".join(line for shown, rest in groups for line in [*map(str, shown), *rest]))


def alike(items: Iterable[T], key: Callable[[T], Hashable]) -> Iterator[tuple[list[T], list[str]]]:
    """For each kind of finding: the first few, and a line for the rest. A missing module can cause thousands."""
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    for group in groups.values():
        yield (group, []) if len(group) <= 5 else (group[:3], [f"  The same in {len(group) - 3} more places."])


def refuse(pos: Position, message: str, hint: str = "") -> Refusal:
    """A refusal with one problem, to be raised."""
    return Refusal([Problem(pos, message, hint)])


def internal_error(error: Exception) -> tuple[str, str]:
    """The message and the hint for an exception that is not a refusal."""
    frame = traceback.extract_tb(error.__traceback__, -1)[0]
    return (
        f"internal error: {type(error).__name__}: {str(error)[:500]} ({Path(frame.filename).name}:{frame.lineno})",
        "This is a fault in fgpt. Please report it, with the output of the same command under FGPT_DEBUG=1.",
    )
