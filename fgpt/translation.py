"""From sources to a generated folder: what `fgpt translate` and `fgpt.translate` both do."""

from __future__ import annotations

import gc
import pickle
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from fgpt import output
from fgpt.backends.targets import generate
from fgpt.cache import Store, fingerprint
from fgpt.config import FILE_NAME, PYTHON_TARGETS, Config
from fgpt.frontend.source.files import require_apart
from fgpt.frontend.source.tree import SourceTree
from fgpt.ir.errors import NOWHERE, Refusal, refuse
from fgpt.options import Options
from fgpt.stack import with_deep_stack


@dataclass(frozen=True)
class Generated:
    folder: Path
    files: dict[str, str | bytes]  # by path inside the folder
    differences: tuple[str, ...] = ()  # with `check`: a line for each file of the folder that is out of date


Output = tuple[dict[str, str | bytes], tuple[str, ...]]  # the generated files, and the sources as in `Program.files`


def translate(options: Options, target: str, folder: Path, check: bool = False, force: bool = False) -> Generated:
    options = replace(options, dump_ir=None) if check else options  # which writes nothing
    files, sources = with_deep_stack(lambda: (_from_package if options.reads_package else _reused)(options, target))
    require_apart(files, folder, options.sources)
    if check:
        return Generated(folder, files, tuple(output.differences(files, folder)))
    output.write(files, folder, force, sources=[*options.sources, *sources])
    return Generated(folder, files)


def _from_package(options: Options, target: str) -> Output:
    from fgpt.frontend.numpy.load import read

    source = read(options, target)
    return generate(source.program, target, source.options), source.program.files


def _reused(options: Options, target: str) -> Output:
    """What the last run gave, if no source has changed since."""
    tree = SourceTree(options)
    if not tree.is_large or options.dump_ir:
        return _from_fortran(tree, target)
    store, key = Store("output", options, target), fingerprint(tree.inputs())
    made: Output = pickle.loads(data) if (data := store.get(key)) else _from_fortran(tree, target)
    if not data:
        store.put(key, pickle.dumps(made))
    store.save()
    return made


def _from_fortran(tree: SourceTree, target: str) -> Output:
    from fgpt import refusals  # slow to import, and an unchanged run does without them
    from fgpt.frontend.fortran.load import Incomplete, load
    from fgpt.ir.cache import ProcedureCache

    with _rare_collections() if tree.is_large else nullcontext(lambda: None) as settle:
        options = tree.options
        keeps = tree.is_large and target in PYTHON_TARGETS and not options.dump_ir
        store = Store("passes", options, target) if keeps else None
        try:
            program = load(options, tree)
        except Incomplete as refusal:
            settle()
            raise Refusal(refusals.completed(refusal.problems, refusal.program, target, options, store)) from None
        settle()
        try:
            files = generate(replace(program, cache=store and ProcedureCache(store)), target, options)
        except Refusal as refusal:
            intact = load(options, tree) if store else program
            raise Refusal(refusals.completed(refusal.problems, intact, target, options, store)) from None
        if store:
            store.save()
    if target == "fortran":
        from fgpt.replay.standalone import replay_files

        files |= replay_files(program, files)
    return files, program.files


@contextmanager
def _rare_collections() -> Iterator[Callable[[], None]]:
    """At Python's usual pace, the search for garbage cycles among millions of nodes takes a third of the time.

    There is none until the given function is called. After that, each object is searched once, while it is still in
    the processor's cache. Nearly all cycles are closures that are garbage by then.
    """
    usual = gc.get_threshold()

    def spare(phase: str, _: object) -> None:
        if phase == "stop":
            gc.freeze()

    def settle() -> None:
        gc.freeze()
        gc.set_threshold(2000)

    gc.set_threshold(0)
    gc.callbacks.append(spare)
    try:
        yield settle
    finally:
        gc.callbacks.remove(spare)
        gc.unfreeze()
        gc.set_threshold(*usual)


def destination(options: Options, targets: tuple[str, ...], config: Config, folder: Path | None) -> tuple[str, Path]:
    """The one target, and the folder for it."""
    if not options.entries:
        hint = f"Pass --entry NAME, or set `entry` in {FILE_NAME}. `fgpt inspect SOURCES` lists the procedures."
        raise refuse(NOWHERE, "no entry to translate", hint)
    if len(targets) > 1:
        hint = f"Pass --to once. In {FILE_NAME}, a list of targets belongs under [verify]."
        raise refuse(NOWHERE, f"a folder holds one target, not {' and '.join(targets)}", hint)
    stored = {**config.data, **config.table("translate")}
    (target,) = targets
    # The file's folder is for the file's target: another target would replace what is there.
    if folder is None and "output" in stored and stored.get("to", "jax") in (target, [target]):
        folder = config.path(stored["output"])
    return target, folder or Path(re.sub(r"\W", "_", f"{options.entries[0].lower()}_{target}"))
