"""Which units each file of a tree defines, kept between runs for as long as the file's content stays the same."""

from __future__ import annotations

import json
import os
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from fgpt.frontend.source import files
from fgpt.ir.errors import Refusal
from fgpt.options import Options

_ENTRIES = 64  # of each kind; older ones are removed


def entry(kind: str, settings: object) -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(home, "fgpt", kind, files.digest(ascii(settings).encode()))


def store(path: Path, data: bytes) -> None:
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
            file.write(data)
        os.replace(file.name, path)
        for old in sorted(path.parent.iterdir(), key=os.path.getmtime)[:-_ENTRIES]:
            old.unlink()


@dataclass(frozen=True)
class Summary:
    inputs: dict[str, str]  # as in `files.Reader`
    keys: list[str]  # under which its units are looked up


class Index:
    """A cache that is missing, damaged or cannot be written only costs time."""

    def __init__(self, options: Options) -> None:
        # The version of the format is the code that writes it.
        code = [files.digest(path.read_bytes()) for path in sorted(Path(__file__).parent.glob("*.py"))]
        forms = options.cpp, options.free_form, options.fixed_line_length
        settings = (os.getcwd(), sorted(options.sources), options.include_dirs, options.defines, forms, code)
        self.path = entry("index", settings)
        self._digests: dict[str, str] = {}
        self._stored: dict[str, Summary] = {}
        with suppress(OSError, ValueError):
            checksum, _, body = self.path.read_bytes().partition(b"\n")
            if checksum.decode() == files.digest(body):
                self._stored = {name: Summary(**fields) for name, fields in json.loads(body).items()}

    def get(self, path: Path) -> Summary | None:
        summary = self._stored.get(str(path))
        if summary and summary.inputs and all(self._digest(name) == old for name, old in summary.inputs.items()):
            return summary
        return None

    def _digest(self, name: str) -> str:
        if name not in self._digests:
            try:
                self._digests[name] = files.digest(files.read_bytes(Path(name)))
            except Refusal:
                self._digests[name] = ""
        return self._digests[name]

    def store(self, summaries: dict[Path, Summary]) -> None:
        current = {str(path): summary for path, summary in summaries.items()}
        if current == self._stored:
            return
        body = json.dumps({name: vars(summary) for name, summary in current.items()}).encode()
        store(self.path, files.digest(body).encode() + b"\n" + body)
