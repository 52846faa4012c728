"""`fgpt capture`: copies of a model's sources that record chosen calls of the entries."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from fgpt import output
from fgpt.frontend.fortran.load import load
from fgpt.frontend.source.files import require_apart
from fgpt.frontend.source.tree import SourceTree
from fgpt.ir import nodes as n
from fgpt.ir.errors import NOWHERE, refuse
from fgpt.ir.intrinsics import libraries
from fgpt.options import Options
from fgpt.replay.drivers.whole import whole_model
from fgpt.replay.instrument.entries import argument_items, check_entries, read_extents
from fgpt.replay.instrument.procedures import allow_output
from fgpt.replay.instrument.state import Instrumenter
from fgpt.replay.instrument.transfer import guarded
from fgpt.replay.instrument.workspace import Workspace
from fgpt.replay.variables import Variables

DEFAULT_FIRST = 10


@dataclass(frozen=True)
class _Choice:
    """What the support module needs to know."""

    first: int
    every: int
    calls: Sequence[int]
    entries: int
    digests: Mapping[str, str]

    @property
    def room(self) -> int:
        return max(len(self.calls), 256)


def capture(
    options: Options,
    folder: Path,
    first: int | None = None,
    every: int = 0,
    calls: Sequence[int] = (),
    extent: Sequence[str] = (),
    force: bool = False,
) -> dict[str, str | bytes]:
    """Write the folder. Each `extent` is NAME=EXPRESSION: the last upper bound of an assumed-size argument."""
    if not options.entries:
        raise refuse(NOWHERE, "no entry to capture", "Pass --entry NAME, or set `entry` in fgpt.toml.")
    first = DEFAULT_FIRST * (not every and not calls) if first is None else first
    if min(first, every, *(number - 1 for number in calls)) < 0 or max(first, every, *calls) >= 1 << 63:
        raise refuse(NOWHERE, "calls are counted from 1", "Give --first, --every and --calls positive numbers.")
    variables, tree = Variables.with_static_locals(load(options), options.save_locals), SourceTree(options)
    extents = read_extents(extent)
    workspace = Workspace(tree, tree.files)
    workspace.libraries.update(libraries.used(variables.program))
    check_entries(variables, workspace, extents, "capture")
    instrumenter = Instrumenter(workspace, variables, ("put",))
    for number, entry in enumerate(variables.entries, 1):
        _record(instrumenter, entry, number, extents)
    allow_output(workspace, list(instrumenter.hooks))
    choice = _Choice(first, every, sorted(set(calls)), len(variables.entries), workspace.digests(variables.program))
    files = whole_model(workspace, instrumenter.folder(choice), "The model, recording snapshots into $FGPT_SNAPSHOTS.")
    require_apart(files, folder, options.sources)
    output.write(files, folder, force, sources=[*tree.files, *(p for file in tree.files for p in tree.included(file))])
    return files


def _record(instrumenter: Instrumenter, entry: n.Procedure, number: int, extents: Mapping[str, str]) -> None:
    hooks = instrumenter.hooks_of(entry)
    assert hooks
    items = argument_items(entry, extents)
    # An intent(out) pointer has no defined status yet.
    before = [items[symbol] for symbol in entry.args if not (symbol.pointer and symbol.intent == "out")]
    after = [item for symbol, item in items.items() if symbol.intent != "in" and not symbol.by_value]
    scope = instrumenter.scope(hooks.unit)
    lines = [*scope.put(before), "call fgpt_put_state()"]
    hooks.entering += scope.block(guarded(f"fgpt_start({number}, '{entry.key}')", lines))
    scope = instrumenter.scope(hooks.unit)
    hooks.leaving += scope.block(
        guarded("fgpt_finish()", [*scope.put(after), "call fgpt_put_state()", "call fgpt_close()"])
    )
