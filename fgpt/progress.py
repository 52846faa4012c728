"""How far a long run has come. Any layer may report it, and only the command line on a terminal shows it."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress

T = TypeVar("T")

_PATIENCE = 0.5  # seconds: a shorter run shows nothing


class _Terminal:
    def __init__(self) -> None:
        self.due = time.monotonic() + _PATIENCE
        self.display: Progress | None = None
        self.stages = 0

    def bars(self) -> Progress | None:
        if self.display is None and time.monotonic() >= self.due:
            from rich import console, progress  # slow to import, and only a terminal needs it

            columns = "{task.description}", progress.BarColumn(), progress.MofNCompleteColumn()
            self.display = progress.Progress(
                *columns, console=console.Console(stderr=True), transient=True, redirect_stdout=False
            )
            self.display.start()
        return self.display

    def clear(self) -> None:
        if self.display:
            self.display.stop()
        self.display = None


_terminal: _Terminal | None = None


@contextmanager
def shown() -> Iterator[None]:
    """Show the stages of this block on standard error, if that is a terminal."""
    global _terminal
    _terminal = _Terminal() if sys.stderr and sys.stderr.isatty() else None
    try:
        yield
    finally:
        if _terminal:
            _terminal.clear()
        _terminal = None


@contextmanager
def stage(what: str, total: int | None = None) -> Iterator[Callable[[], None]]:
    """Gives the function to call after each step. A stage inside another has a line below it."""
    if (terminal := _terminal) is None:
        yield lambda: None
        return
    task, done = None, -1

    def advance() -> None:
        nonlocal task, done
        done += 1
        if bars := terminal.bars():
            task = bars.add_task(what, total=total) if task is None else task
            bars.update(task, completed=done)

    terminal.stages += 1
    try:
        advance()
        yield advance
    finally:
        terminal.stages -= 1
        if not terminal.stages:
            terminal.clear()  # so that whatever is printed next has the terminal to itself
        elif terminal.display and task is not None:
            terminal.display.remove_task(task)


def track(items: Collection[T], what: str) -> Iterator[T]:
    """A stage whose steps are the items."""
    with stage(what, len(items)) as advance:
        for item in items:
            yield item
            advance()
