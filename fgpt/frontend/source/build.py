"""Making fparser's nodes from their parts."""

from typing import Any

from fparser.two import Fortran2003 as f


class Malformed(Exception):
    """The text is not Fortran that fgpt reads. Its arguments, if any, are a message and a hint."""


def node(cls: Any, *items: Any) -> Any:
    made = object.__new__(cls)
    made.string, made.item, made.parent, made.items = "", None, None, items
    return made


def word(cls: Any, text: str) -> Any:
    """A node that is only its text, such as a name."""
    made = node(cls)
    made.string = text
    return made


def sequence(cls: Any, items: list[Any]) -> Any:
    made = node(cls, *items)
    made.separator = {f.Data_Ref: "%", f.Prefix: " "}.get(cls, ",")
    return made
