"""Work that is kept between runs. A cache that is missing, damaged or cannot be written only costs time."""

from __future__ import annotations

import functools
import hashlib
import marshal
import os
import sys
import tempfile
import zlib
from contextlib import suppress
from pathlib import Path

_FILES = 256
_BYTES = 2**30  # in all; the files that were used longest ago are removed


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def fingerprint(*parts: object) -> str:
    """Of values whose `repr` tells them apart and is the same in every run, which that of a set is not."""
    return digest(ascii(parts).encode())


class Store:
    """The values of one kind of work on one project, in one file. A key must cover all that its value depends on.

    Saving keeps only what this run has asked for or added, so edits do not make the file grow.
    """

    def __init__(self, kind: str, *project: object) -> None:
        home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        self._path = Path(home, "fgpt", kind, fingerprint(os.getcwd(), project))
        self._stored = _read(self._path)
        self._current: dict[str, bytes] = {}

    def get(self, key: str) -> bytes | None:
        if (packed := self._current.get(key) or self._stored.get(key)) is None:
            return None
        self._current[key] = packed
        return zlib.decompress(packed)

    def put(self, key: str, value: bytes) -> None:
        self._current[key] = zlib.compress(value, 1)

    def discard(self, key: str) -> None:
        self._current.pop(key, None)

    def save(self) -> None:
        with suppress(OSError):
            if self._current == self._stored:
                self._path.touch()
            else:
                _write(self._path, marshal.dumps(self._current))
                self._stored = dict(self._current)


@functools.cache
def _version() -> bytes:
    """The version of every format here is the code that writes it."""
    from importlib.metadata import version  # slow to import, and a small program has no cache

    paths = sorted(path for path in Path(__file__).parent.rglob("*.*") if path.suffix != ".pyc" and path.is_file())
    code = [digest(path.read_bytes()) for path in paths]
    return fingerprint(code, sys.version, version("fparser"), version("numpy")).encode()


def _seal(body: bytes) -> bytes:
    return _version() + digest(body).encode() + b"\n"


def _read(path: Path) -> dict[str, bytes]:
    """Values may be pickles, which can run code, so a file that someone else could have written is not read."""
    with suppress(OSError), path.open("rb") as file:
        status = os.fstat(file.fileno())
        private = sys.platform == "win32" or (status.st_uid == os.getuid() and not status.st_mode & 0o022)
        if private and file.readline() == _seal(body := file.read()):
            return dict(marshal.loads(body))
    return {}


def _write(path: Path, body: bytes) -> None:
    root = path.parents[1]
    root.mkdir(0o700, parents=True, exist_ok=True)
    path.parent.mkdir(0o700, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:  # which only its owner can read
        file.writelines([_seal(body), body])
    os.replace(file.name, path)
    total = 0
    for count, old in enumerate(sorted(root.glob("*/*"), key=os.path.getmtime, reverse=True), 1):
        total += old.stat().st_size
        if count > _FILES or total > _BYTES:
            old.unlink()
