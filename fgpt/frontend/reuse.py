"""Generated files, kept for as long as the sources, the options and fgpt itself stay the same."""

from __future__ import annotations

import io
import json
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from fgpt.frontend.source import cache, files
from fgpt.frontend.source.tree import SourceTree

_WORTH_KEEPING = 2**16  # bytes of source
_CONTENTS = "contents.json"


@dataclass(frozen=True)
class Output:
    files: dict[str, str | bytes]
    sources: tuple[str, ...]  # as in `Program.files`


def reused(tree: SourceTree, target: str, make: Callable[[], Output]) -> Output:
    """What `make` gives, or gave in an earlier run."""
    if tree.size < _WORTH_KEEPING:
        return make()
    # The version of the format is the code that writes it.
    package = Path(__file__).parents[1]
    code = [files.digest(p.read_bytes()) for p in sorted(package.rglob("*.*")) if p.suffix != ".pyc" and p.is_file()]
    libraries = [version(name) for name in ("fparser", "numpy")]
    path = cache.entry("output", (Path.cwd(), tree.options, target, tree.inputs(), code, libraries))
    with suppress(OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error):
        return _unpack(path)
    output = make()
    cache.store(path, _pack(output))
    return output


def _pack(output: Output) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        is_text = {name: isinstance(content, str) for name, content in output.files.items()}
        archive.writestr(_CONTENTS, json.dumps([is_text, output.sources]))
        for number, content in enumerate(output.files.values()):
            archive.writestr(str(number), content)
    return buffer.getvalue()


def _unpack(path: Path) -> Output:
    """The archive's checksums show any damage."""
    with zipfile.ZipFile(path) as archive:
        is_text, sources = json.loads(archive.read(_CONTENTS))
        contents = {name: archive.read(str(number)) for number, name in enumerate(is_text)}
    return Output({name: data.decode() if is_text[name] else data for name, data in contents.items()}, tuple(sources))
