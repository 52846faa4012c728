"""The short path for constant tables, which can have a hundred thousand numbers."""

import re

from fparser.two.utils import Base

SHORTEST = 3
_FIRST = re.compile(r"\s*[+-]?\s*(?=\.?[0-9])[0-9]*(\.[0-9]*)?(?:([ed])[+-]?[0-9]+)?(_\w+)?\s*", re.I)
_INTEGER = r"[0-9]++"
_REAL = r"(?:[0-9]++\.[0-9]*+|\.[0-9]++|[0-9]++(?=e))(?:e[+-]?[0-9]++)?+"
_DOUBLE = r"(?:[0-9]++\.?[0-9]*+|\.[0-9]++)d[+-]?[0-9]++"


class Literals(Base):  # type: ignore[misc]
    """Numbers of one type and kind, in place of an Ac_Value_List or a Data_Stmt_Value_List."""

    type: str  # "integer" or "real"
    kind: str | None  # what follows the underscore
    double: bool  # written with D
    texts: tuple[str, ...]  # as `int` and `float` accept them

    items = ()  # it holds no names

    def tostr(self) -> str:
        return ", ".join(self.texts)


def literals(text: str) -> Literals | None:
    """The table that `text` lists, if it is one."""
    first = _FIRST.match(text)
    if not first or text.count(",") + 1 < SHORTEST:
        return None
    double = first[2] in ("d", "D")
    number = _DOUBLE if double else _REAL if first[1] or first[2] else _INTEGER
    suffix = (first[3] or "").lower()
    item = rf"\s*+[+-]?\s*+{number}{suffix}\s*+"
    text = text.lower()
    if not re.fullmatch(f"{item}(?:,{item})*+", text):
        return None
    table: Literals = object.__new__(Literals)
    table.string, table.item, table.parent = "", None, None
    table.type, table.kind, table.double = "integer" if number is _INTEGER else "real", suffix[1:] or None, double
    table.texts = tuple("".join(text.replace(suffix, "").replace("d", "e").split()).split(","))
    return table
