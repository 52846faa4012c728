"""Format strings: parsing them, and the order in which their edit descriptors apply."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from .status import BAD_FORMAT, IoError

DATA = frozenset(("I", "B", "O", "Z", "F", "E", "EN", "ES", "D", "G", "L", "A"))
MODES = {
    "BN": ("blank", "null"),
    "BZ": ("blank", "zero"),
    "DC": ("decimal", "comma"),
    "DP": ("decimal", "point"),
    "RU": ("round", "up"),
    "RD": ("round", "down"),
    "RZ": ("round", "zero"),
    "RN": ("round", "nearest"),
    "RC": ("round", "compatible"),
    "RP": ("round", "processor_defined"),
    "SP": ("sign", "plus"),
    "SS": ("sign", "suppress"),
    "S": ("sign", "processor_defined"),
}
_NUMBER = r"[0-9][0-9 ]*+"
_TOKEN = re.compile(
    rf"""[\s,]*+ (?P<count>[+-]?\ *{_NUMBER}|\*)? \s*+ (?:
      (?P<text>(?:'[^']*')+|(?:"[^"]*")+)
    | (?P<plain>{"|".join(MODES)}|[()/:$XPH])
    | (?P<tab>T[LR]?) \s* (?P<columns>{_NUMBER})
    | (?P<data>E[NS]?|[IBOZFDGLA]) \s*
      (?P<w>{_NUMBER})? (?:\.\ *(?P<d>{_NUMBER}))?
    )""",
    re.I | re.X,
)
_EXPONENT = re.compile(rf"e *({_NUMBER})(?!\.)", re.I)
_DEEPEST = 100


@dataclass(frozen=True)
class Edit:
    code: str  # a descriptor's letters; "(" for a group, "'" for text
    repeat: int | None = 1  # None is `*`
    w: int | None = None  # also the number of X, T and P
    d: int | None = None
    e: int | None = None
    text: str = ""
    items: tuple[Edit, ...] = ()


REVERSION = Edit("reversion")


def _number(text: str | None) -> int | None:
    return None if text is None else int(text.replace(" ", ""))


@lru_cache(maxsize=1024)
def parse(text: str) -> tuple[Edit, ...]:
    """What follows the closing parenthesis is ignored."""
    if not text.lstrip().startswith("("):
        raise IoError(BAD_FORMAT, "Missing initial left parenthesis in format")
    return _group(text, text.index("(") + 1, 0)[0]


def _group(text: str, at: int, depth: int) -> tuple[tuple[Edit, ...], int]:
    items: list[Edit] = []
    while True:
        match = _TOKEN.match(text, at)
        if not match or depth > _DEEPEST:
            rest = text[at:].lstrip(" ,")
            what = f"Unexpected element '{rest[0]}' in format" if rest else "Unexpected end of format string"
            raise IoError(BAD_FORMAT, f"{what}\n{text}")
        at = match.end()
        code = (match["plain"] or match["tab"] or match["data"] or "'").upper()
        count = None if match["count"] == "*" else _number(match["count"] or "1")
        if (count is None and code != "(") or (count is not None and count < 1 and code != "P"):
            raise IoError(BAD_FORMAT, f"Bad repeat count in format\n{text}")
        if code == ")":
            return tuple(items), at
        if code == "(":
            inner, at = _group(text, at, depth + 1)
            items.append(Edit(code, count, items=inner))
        elif code == "'":
            quote = match["text"][0]
            items.append(Edit(code, count, text=match["text"][1:-1].replace(2 * quote, quote)))
        elif code == "H":
            items.append(Edit("'", text=text[at : at + (count or 0)]))
            at += count or 0
        elif code in ("X", "P") or match["tab"]:
            items.append(Edit(code, w=_number(match["columns"]) or count))
        else:
            exponent = _EXPONENT.match(text, at) if match["d"] and code[0] in "EG" else None
            at = exponent.end() if exponent else at
            edit = Edit(code, count, _number(match["w"]), _number(match["d"]), _number(exponent and exponent[1]))
            items.append(_complete(edit, text))


def _complete(edit: Edit, text: str) -> Edit:
    if edit.code in DATA and edit.code not in "AL" and edit.w is None:
        raise IoError(BAD_FORMAT, f"Nonnegative width required in format\n{text}")
    if edit.code in ("F", "E", "EN", "ES", "D", "G") and edit.d is None and (edit.code, edit.w) != ("G", 0):
        return Edit(edit.code, edit.repeat, edit.w, 0)  # as with -std=legacy
    return edit


def edits(items: tuple[Edit, ...]) -> Iterator[Edit]:
    """The descriptors without end, and REVERSION each time the closing parenthesis is reached."""
    yield from _expand(items)
    again = items[max((i for i, item in enumerate(items) if item.code == "("), default=0) :]
    while True:
        yield REVERSION
        if not _has_data(again):
            raise IoError(BAD_FORMAT, "Insufficient data descriptors in format after reversion")
        yield from _expand(again)


def _expand(items: tuple[Edit, ...]) -> Iterator[Edit]:
    for item in items:
        if item.repeat is None and not _has_data(item.items):
            raise IoError(BAD_FORMAT, "'*' requires at least one associated data descriptor")
        for _ in itertools.count() if item.repeat is None else range(item.repeat):
            if item.code == "(":
                yield from _expand(item.items)
            else:
                yield item


def _has_data(items: tuple[Edit, ...]) -> bool:
    return any(item.code in DATA or _has_data(item.items) for item in items)
