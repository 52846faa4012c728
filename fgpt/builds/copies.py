"""Finding the originals of files that a build compiled as copies, or on another machine."""

import filecmp
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fgpt.builds.sources import Compiled
from fgpt.ir.errors import refuse


def relocated(compiled: Sequence[Compiled], sources: Sequence[Path]) -> list[Compiled]:
    """Each file that is gone, or is a copy of one among `sources`, gives way to that one."""
    named = [file for source in sources for file in _files(source)]
    real = {os.path.realpath(file) for file in named}
    built = {os.path.realpath(each.path) for each in compiled}
    by_name: dict[str, list[Path]] = {}
    for file in named:
        if os.path.realpath(file) not in built:
            by_name.setdefault(file.name, []).append(file)
    return [
        each if os.path.realpath(each.path) in real else _moved(each, by_name.get(each.path.name, []))
        for each in compiled
    ]


def _files(source: Path) -> list[Path]:
    return sorted(Path(folder, name) for folder, _, names in os.walk(source) for name in names) or [source]


def _moved(each: Compiled, files: list[Path]) -> Compiled:
    old = each.path.absolute()
    if is_there := old.is_file():
        files = [file for file in files if file.is_file() and filecmp.cmp(file, old, shallow=False)]
    if not files:
        return each
    shared = {file: len(os.path.commonprefix([old.parts[::-1], file.absolute().parts[::-1]])) for file in files}
    best, *others = (file for file in files if shared[file] == max(shared.values()))
    if others and not is_there:
        message = f"the build compiles {each.path}, which is not there, and may be {best} or {others[0]}"
        raise refuse(each.pos, message, "Name SOURCES so that only one of them is among them.")
    was, now = old.parents[shared[best] - 1], best.absolute().parents[shared[best] - 1]

    def folder(path: Path) -> Path:
        """An included folder has moved along, as seen from the nearest folder that they share."""
        moved = Path(os.path.relpath(now / os.path.relpath(path, was)))
        return moved if moved.is_dir() and not path.is_dir() else path

    flags = replace(each.flags, include_dirs=[*map(folder, each.flags.include_dirs)])
    return replace(each, path=best, flags=flags, missing=None if is_there else each.path)
