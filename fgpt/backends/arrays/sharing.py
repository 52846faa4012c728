"""For JAX: a section that several statements read gets a name.

XLA would find that by itself, but only after reverse mode has given each use a whole array of cotangents.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace

from fgpt.backends.arrays import code as c

_SECTION = re.compile(r"(?<![\w.\])])([A-Za-z_]\w*)\[[\w :,+-]*:[\w :,+-]*\]")
_UNSAFE = re.compile(r'"|None| (if|and|or|for) ')  # text that is not code, or code that may not run


def share_sections(body: c.Suite, fresh: Callable[[str, str], str]) -> c.Suite:
    out: list[c.Statement] = []
    rest = list(body)
    while rest:
        first = rest[0]
        if not isinstance(first, c.Line | c.Note):
            inner = {k: share_sections(part, fresh) for k in ("body", "otherwise") if (part := getattr(first, k, None))}
            rest[0] = replace(first, **inner)  # type: ignore[arg-type]
        for match in _SECTION.finditer(first.code.text) if _is_plain(first) and isinstance(first, c.Line) else ():
            section = c.Code(match[0], uses=frozenset(re.findall(r"[A-Za-z_]\w*", match[0])))
            users = _users(rest, section)
            if sum(count for _, count in users) > 2:
                name = fresh(f"{match[1]}_part", match[0])
                out.append(c.Line(section, (c.name(name),), spare=True))
                for place, _ in users:
                    line = rest[place]
                    assert isinstance(line, c.Line)
                    text = _SECTION.sub(lambda m, old=match[0], new=name: new if m[0] == old else m[0], line.code.text)  # type: ignore[misc]
                    rest[place] = replace(line, code=replace(line.code, text=text, uses=line.code.uses | {name}))
        out.append(rest.pop(0))
    return tuple(out)


def _is_plain(statement: c.Statement) -> bool:
    return isinstance(statement, c.Line) and not _UNSAFE.search(statement.code.text.replace(", None]", "]"))


def _users(body: list[c.Statement], section: c.Code) -> list[tuple[int, int]]:
    """The lines that read it before its meaning changes, and how often each does."""
    found = []
    for place, statement in enumerate(body):
        if isinstance(statement, c.Note):
            continue
        if not isinstance(statement, c.Line):
            break
        if section.text in statement.code.text and _is_plain(statement):
            found.append((place, sum(match[0] == section.text for match in _SECTION.finditer(statement.code.text))))
        if any(target.uses & section.uses for target in statement.targets):
            break
    return found
