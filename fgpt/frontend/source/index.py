"""What each file of a tree defines, kept between runs for as long as the file's content stays the same."""

from __future__ import annotations

import pickle
from dataclasses import dataclass
from pathlib import Path

from fgpt.cache import Store, digest
from fgpt.frontend.source import files
from fgpt.ir.errors import Refusal
from fgpt.options import Options


@dataclass(frozen=True)
class Summary:
    inputs: dict[str, str]  # as in `files.Reader`
    keys: list[str]  # under which its units are looked up


class Index:
    def __init__(self, options: Options) -> None:
        forms = options.cpp, options.free_form, options.fixed_line_length
        self.store = Store("index", sorted(options.sources), options.include_dirs, options.defines, forms)
        self._digests: dict[str, str] = {}

    def get(self, path: Path) -> Summary | None:
        summary: Summary | None = pickle.loads(data) if (data := self.store.get(str(path))) else None
        if summary and summary.inputs and all(self._digest(name) == old for name, old in summary.inputs.items()):
            return summary
        return None

    def put(self, path: Path, summary: Summary) -> None:
        self.store.put(str(path), pickle.dumps(summary))

    def _digest(self, name: str) -> str:
        if name not in self._digests:
            try:
                self._digests[name] = digest(files.read_bytes(Path(name)))
            except Refusal:
                self._digests[name] = ""
        return self._digests[name]
