"""Writing a generated folder: whole or not at all, and never over the user's work.

A manifest in the folder records the digest of each file that fgpt wrote. That tells fgpt's own files, which it may
replace or remove, from edited and foreign ones.
"""

from __future__ import annotations

import contextlib
import importlib.util
import json
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath

from fgpt.cache import digest
from fgpt.ir.errors import Position, Problem, Refusal, refuse

MANIFEST = ".fgpt.json"
VERSION = 1

Files = Mapping[str, str | bytes]


def write(files: Files, folder: Path, force: bool = False, sources: Iterable[str | Path] = (), part: str = "") -> None:
    """Make `folder`, or a `part` of it, hold `files`. Foreign files stay, and not even `force` replaces `sources`."""
    try:
        wanted = _contents(files)
        recorded = _recorded(folder, force)
        rest = {name: old for name, old in recorded.items() if not name.startswith(part)}
        changes = _changes(wanted, [name for name in recorded if name not in rest], folder)
        protected = {Path(source).resolve() for source in sources}
        problems = [p for name in changes if (p := _objection(folder / name, recorded.get(name), force, protected))]
        if problems:
            raise Refusal(problems)
        if _read(folder / MANIFEST) != (manifest := _manifest(wanted, rest)):
            changes[MANIFEST] = manifest
        if changes:
            _apply(changes, folder)
    except OSError as error:
        hint = "Nothing was changed. Choose another folder with -o."
        raise refuse(Position(str(folder)), f"cannot write the output: {error.strerror}", hint) from error


def differences(files: Files, folder: Path) -> list[str]:
    """How `folder` differs from `files`, a line for each file."""
    changes = _changes(_contents(files), _recorded(folder, lenient=True), folder)
    return [
        f"{folder / name}: "
        + ("is no longer generated" if new is None else "differs" if (folder / name).exists() else "is missing")
        for name, new in changes.items()
    ]


def generated(folder: Path) -> list[str]:
    """The files that fgpt last wrote here."""
    return list(_recorded(folder, lenient=True))


def _contents(files: Files) -> dict[str, bytes]:
    return {name: text.encode() if isinstance(text, str) else text for name, text in sorted(files.items())}


def _read(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def _manifest(contents: Mapping[str, bytes], rest: dict[str, str]) -> bytes:
    digests = rest | {name: digest(content) for name, content in contents.items()}
    return (json.dumps({"version": VERSION, "files": digests}, indent=1) + "\n").encode()


def _recorded(folder: Path, lenient: bool) -> dict[str, str]:
    """The digests of the files that fgpt last wrote here."""
    text = _read(folder / MANIFEST)
    if text is None:
        return {}
    with contextlib.suppress(ValueError):
        match json.loads(text):
            case {"version": version, "files": dict(files)} if version == VERSION:
                if all((folder / name).parent.resolve().is_relative_to(folder.resolve()) for name in files):
                    return files
    if lenient:
        return {}
    raise refuse(
        Position(str(folder / MANIFEST)),
        "this list of generated files is damaged, or was written by a newer fgpt",
        "Pass --force to write the folder again.",
    )


def _changes(wanted: Mapping[str, bytes], recorded: Iterable[str], folder: Path) -> dict[str, bytes | None]:
    """The new content of each file that must change; None for one that must go."""
    stale = {name: None for name in recorded if name not in wanted and (folder / name).is_file()}
    return {**stale, **{name: content for name, content in wanted.items() if _read(folder / name) != content}}


def _objection(path: Path, recorded: str | None, force: bool, sources: set[Path]) -> Problem | None:
    pos = Position(str(path))
    if not path.exists() and not path.is_symlink():
        return None
    if path.resolve() in sources:
        return Problem(pos, "the output would replace this source file", "Choose another folder with -o.")
    if path.is_dir():
        return Problem(pos, "the output needs this name for a file", "Move the folder, or choose another with -o.")
    if force or recorded == digest(_read(path) or b""):
        return None
    message = "this file was edited after fgpt wrote it" if recorded else "fgpt did not write this file"
    return Problem(pos, message, "Move it, choose another folder with -o, or pass --force to lose it.")


def _apply(changes: Mapping[str, bytes | None], folder: Path) -> None:
    """Write everything aside first, so that a full disk changes nothing; then only rename."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    with tempfile.TemporaryDirectory(prefix=".fgpt-", dir=existing) as scratch:
        new, old = Path(scratch, "new"), Path(scratch, "old")
        for name, content in changes.items():
            if content is not None:
                (new / name).parent.mkdir(parents=True, exist_ok=True)
                (new / name).write_bytes(content)
        if existing != folder:
            _move_all([(new, folder)])
            return
        moves = [(folder / name, old / name) for name in changes if name != MANIFEST]
        moves = [(path, aside) for path, aside in moves if path.exists() or path.is_symlink()]
        _move_all(moves + [(new / name, folder / name) for name, content in changes.items() if content is not None])
    for name in changes:
        _tidy(folder, name)


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    with contextlib.ExitStack() as undo:
        for source, destination in moves:
            destination.parent.mkdir(parents=True, exist_ok=True)
            source.replace(destination)
            undo.callback(destination.replace, source)
        undo.pop_all()


def _tidy(folder: Path, name: str) -> None:
    """Drop bytecode, which Python trusts if the source kept its size and second, and folders left empty."""
    with contextlib.suppress(OSError):
        if name.endswith(".py"):
            Path(importlib.util.cache_from_source(str(folder / name))).unlink(missing_ok=True)
        for parent in PurePosixPath(name).parents[:-1]:
            (folder / parent).rmdir()
