"""Takes from a tree of Python modules the top-level statements that some names need, with their comments.

The modules are our own and are formatted, so it is enough to look at their words. Parsing them would take longer
than translating a small program. A word counts as a use of its namesake, which at worst keeps too much.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from fgpt.backends.python.wrapping import WIDTH, bracketed

_TEXT = re.compile(r'''#.*|"""[\s\S]*?"""|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*\'''')
_STATEMENT = re.compile(r"^(?:#\n)*(?P<code>(?:@.*\n)*\w.*\n(?:\n*[ )\]}].*\n)*)", re.M)
_DEFINITION = re.compile(r"(?:@.*\n)*(?:def|class) (\w+)|((?:\w+ = )*[\w, ]+)(?::.*?)? \|?= ")
_IMPORT = re.compile(r"(?:from (?!__future__)(\S+) )?import \(?([^)]+)")


@dataclass(eq=False)
class Statement:
    text: str  # with the comment right above it
    before: str  # blank lines, and the comment that starts its section if one stands just above
    defines: dict[str, str]  # for each name, how an import spells it
    words: set[str]  # each a name, a name with its attributes, or attributes alone
    origin: str = ""  # of `from origin import ...`
    is_block: bool = False


def statements(source: str) -> Iterator[Statement]:
    def blanked(text: re.Match[str]) -> str:
        """With as many lines, and only the code that an f-string holds."""
        fields = re.findall(r"\{(.*)\}", text[0]) if source[text.start() - 1] == "f" else []
        return "#" if text[0][0] == "#" else " ".join(["0", *fields]) + "\n 0" * text[0].count("\n")

    code, lines = _TEXT.sub(blanked, source), source.splitlines(keepends=True)
    line = place = 0
    for found in _STATEMENT.finditer(code):
        start = line + code.count("\n", place, found.start())
        end = start + found[0].count("\n")
        text, before = "".join(lines[start:end]), "".join(lines[line:start])
        line, place = end, found.end()
        if imported := _IMPORT.match(found["code"]):
            items = re.findall(r"\w[\w.]*(?: as \w+)?", imported[2])
            yield Statement(text, before, {x.split()[-1].partition(".")[0]: x for x in items}, set(), imported[1] or "")
        else:
            block, targets = defined.groups("") if (defined := _DEFINITION.match(found["code"])) else ("", "")
            defines = dict.fromkeys(re.findall(r"\w+", block or targets), "")
            yield Statement(text, before, defines, set(re.findall(r"[\w.]+", found["code"])), is_block=bool(block))


class _Module:
    def __init__(self, root: Path, name: str) -> None:
        path = root.joinpath(*name.split("."))
        self.path = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
        self.statements = list(statements(self.path.read_text(encoding="utf-8")))
        self.definitions: dict[str, list[Statement]] = defaultdict(list)
        self.imported: dict[str, tuple[str, str]] = {}  # a module of the tree, and the name there unless it is whole
        for statement in self.statements:
            inner = statement.origin.lstrip(".")
            for defined, spelling in statement.defines.items():
                self.definitions[defined].append(statement)
                if level := len(statement.origin) - len(inner):
                    origin = [*self.path.relative_to(root).parts[:-level], *filter(None, inner.split("."))]
                    source, own = ".".join(origin), spelling.split()[0]
                    self.imported[defined] = (
                        (f"{source}.{own}", "") if root.joinpath(*origin).is_dir() else (source, own)
                    )
        used = {word.partition(".")[0] for s in self.statements for word in s.words if word not in s.defines}
        self.effects = [s for s in self.statements if all(x[0] == "_" and x not in used for x in s.defines)]


_module = cache(_Module)


class Extract:
    """The modules below `root`, cut down to what has been asked for. Of a module, only `module.name` may be used."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.words: set[str] = set()  # in all that is kept
        self._modules: dict[str, _Module] = {}
        self._names: set[tuple[str, str]] = set()  # those that are kept, each after its module
        self._kept: set[Statement] = set()

    def add(self, name: str, defined: str = "") -> None:
        """Keep a module's effects, and one of its definitions, with all that they need."""
        if name not in self._modules:
            self._modules[name] = _module(self.root, name)
            if "." in name:
                self.add(name.rpartition(".")[0])
            self._keep(name, self._modules[name].effects)
        module = self._modules[name]
        if defined in module.definitions and (name, defined) not in self._names:
            self._names.add((name, defined))
            self._keep(name, module.definitions[defined])
            if defined in module.imported:
                self.add(*module.imported[defined])

    def _keep(self, name: str, statements: list[Statement]) -> None:
        module = self._modules[name]
        self._kept.update(statements)
        for word in (word for statement in statements for word in statement.words):
            self.words.update(parts := word.split("."))
            if parts[0] in module.definitions:
                self.add(name, parts[0])
            if parts[1:] and parts[0] in module.imported and not module.imported[parts[0]][1]:
                self.add(module.imported[parts[0]][0], parts[1])

    def files(self) -> dict[str, str]:
        """The text of each module, by its path below the root."""
        return {m.path.relative_to(self.root).as_posix(): self._text(name) for name, m in sorted(self._modules.items())}

    def _text(self, name: str) -> str:
        parts, gap, heading, after_block = list[str](), "", "", False
        for statement in self._modules[name].statements:
            gap, heading = gap or statement.before[:1], statement.before.strip() or heading
            if statement in self._kept:
                items = [item for defined, item in statement.defines.items() if (name, defined) in self._names]
                is_cut = statement.origin and len(items) < len(statement.defines)
                parts += [f"\n\n{heading}\n" * bool(heading), "\n\n" if statement.is_block or after_block else gap]
                parts.append(from_import(statement.origin, items) if is_cut else statement.text)
                gap, heading, after_block = "", "", statement.is_block
        return "".join(parts)


def from_import(module: str, names: list[str]) -> str:
    line = f"from {module} import {', '.join(names)}"
    return (line if len(line) <= WIDTH else bracketed(f"from {module} import (", names, ")")) + "\n"
