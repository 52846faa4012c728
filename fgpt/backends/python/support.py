"""Copies into a package the run-time support that it uses."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from fgpt import runtime
from fgpt.backends.python.extracts import Extract, from_import

FOLDER = "_runtime/"

_USE = re.compile(r"ft\.(?<!\wft\.)(\w+)")  # a pattern that starts with plain letters is found far sooner
_INIT = '''"""Run-time support for the translated procedures, which know it as `ft`."""

# ruff: noqa
import sys

{}
# A pickled model or result may name these two files without their folder.
for _name in ("entry", "records"):
    sys.modules[f"{{__name__}}.{{_name}}"] = sys.modules[f"{{__name__}}.model.{{_name}}"]
'''
_LEFT_OUT = """

def __getattr__(name):
    raise AttributeError(
        f"ft.{name} is not in this package, which has only the run-time support that its generated code used. "
        f"To add the rest, run: fgpt complete {__path__[0].removesuffix('_runtime')}"
    )
"""


def used_names(texts: Iterable[str]) -> set[str]:
    return {name for text in texts for name in _USE.findall(text)}


def support(target: str, used: Iterable[str] | None = None) -> dict[str, str]:
    """The files that give a package these names of `ft`, or all of them. Words that are no such names are ignored."""
    exports, extract = runtime.exports(target), Extract(Path(runtime.__file__).parent)
    wanted = exports.keys() if used is None else exports.keys() & {*runtime.ALWAYS.split(), *used}
    by_module = defaultdict(list)
    for name in sorted(wanted):
        by_module[exports[name]].append(name)
        extract.add(exports[name], name)
    if target == "jax":
        # All are chosen before any is added, since the tuner has loops of its own.
        for module in [module for module, words in runtime.PLUG_INS.items() if extract.words & {*words.split()}]:
            extract.add(module)
    init = _INIT.format("".join(from_import(f".{module}", by_module[module]) for module in sorted(by_module)))
    files = {"__init__.py": init + _LEFT_OUT * (used is not None), **extract.files()}
    return {FOLDER + name: text for name, text in files.items()}


def target_of(package: Path) -> str:
    return "jax" if (package / FOLDER / "jax").is_dir() else "numpy"


def left_out(package: Path) -> set[str]:
    """The names of `ft` that a package on disk does not have."""
    init = package / FOLDER / "__init__.py"
    imports, advice, _ = (
        init.read_text("utf-8", "replace").partition("def __getattr__") if init.is_file() else ("", "", "")
    )
    names = re.findall(r"\w+", re.sub(r'from \S+ import|[#"].*', "", imports))
    return runtime.exports(target_of(package)).keys() - names if advice else set()


def missing(package: Path) -> list[str]:
    """Those that it uses all the same, since it was edited."""
    return sorted(left_out(package) & used_names(path.read_text("utf-8", "replace") for path in package.glob("*.py")))
