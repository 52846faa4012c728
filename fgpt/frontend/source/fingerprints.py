"""A digest of all the text that the meaning of a procedure can depend on, found without parsing it.

Fortran reaches another unit only by spelling its name, and then sees only its declarations. So a procedure depends on
its own text, on the declarations of the units that it names, on those that these name, and so on. Any word counts as
a name, and units of one name count as one: too many dependencies only cost time.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from fgpt.cache import fingerprint
from fgpt.frontend.source.statement import Statement, Unit
from fgpt.frontend.source.text import SPECIFICATION, WORD, is_assignment, outline

# These only pass names on. Whoever uses such a name spells it too.
_LISTS = re.compile(r"^\s*(?:public|private)\b.*|,\s*only\s*:(?!.*=>).*", re.M | re.I)


class Part(NamedTuple):
    name: str  # the key of a procedure for all its text, or the name of a unit for its declarations
    whole: bool
    digest: str
    words: str


def parts(top: Unit) -> Iterator[Part]:
    if module := top.module:
        yield _declarations(module, top, top.statements, "")
    for key, unit in top.procedures().items():
        yield _declarations(key.rpartition(".")[2], unit, _leading(unit), module, top.problem)
        every = list(unit.all_statements())
        layout = [
            (s.text, s.label, s.pos.file, s.pos.line, s.pos.text, s.comment, s.before, s.beside, s.problem)
            for s in every
        ]
        yield Part(key, True, fingerprint(layout), _words(_text(every), module))


def _leading(unit: Unit) -> list[Statement]:
    """A procedure's statements up to its last declaration. The header of an ENTRY can stand anywhere."""
    for count in range(len(unit.statements), 0, -1):
        text = unit.statements[count - 1].text
        if unit.entries or SPECIFICATION.match("".join(text.split()).lower()) and not is_assignment(outline(text)):
            return unit.statements[:count]
    return []


def _declarations(name: str, unit: Unit, statements: list[Statement], module: str, *more: object) -> Part:
    """Where they stand and their comments do not show in the code of their users."""
    text = _text([unit.header, *statements])
    inner = [(procedure.name, procedure.entries) for procedure in unit.contains]
    problems = [unit.problem, *(s.problem for s in (unit.header, *unit.statements) if s.problem)]
    words = _words(_LISTS.sub("", text), module)
    return Part(name, False, fingerprint(text, module, inner, problems, more), words)


def _text(statements: Sequence[Statement]) -> str:
    return "\n".join([statement.text for statement in statements])


def _words(text: str, module: str) -> str:
    return " ".join({*WORD.findall(text.lower()), module})


class Fingerprints:
    def __init__(self, found: Iterable[Part]) -> None:
        self._procedures: dict[str, list[Part]] = {}
        self._declarations: dict[str, list[Part]] = {}
        for part in found:
            (self._procedures if part.whole else self._declarations).setdefault(part.name, []).append(part)
        self._named: dict[str, set[str]] = {}
        self._closures: dict[str, str] = {}

    def of(self, key: str) -> str:
        """Empty for what is not an external or module procedure."""
        if not (own := self._procedures.get(key)):
            return ""
        return fingerprint(key, [part.digest for part in own], sorted(map(self._closure, self._names(own))))

    def _names(self, found: list[Part]) -> set[str]:
        return {word for part in found for word in part.words.split() if word in self._declarations}

    def _closure(self, start: str) -> str:
        if start not in self._closures:
            seen, waiting = {start}, [start]
            for name in waiting:
                if name not in self._named:
                    self._named[name] = self._names(self._declarations[name])
                waiting += self._named[name] - seen
                seen |= self._named[name]
            self._closures[start] = fingerprint(sorted(p.digest for name in seen for p in self._declarations[name]))
        return self._closures[start]
