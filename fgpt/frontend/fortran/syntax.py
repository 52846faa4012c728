"""A plain view of fparser's nodes, and the little that is read straight from a statement's text."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

from fgpt.frontend.source import text as source

Syntax: TypeAlias = Any  # an fparser node

_STRING = re.compile(r"'[^']*'|\"[^\"]*\"")
_WORD = re.compile(r"(?<![\w$])[a-z][\w$]*")
_SPELLINGS = {".eq.": "==", ".ne.": "/=", ".lt.": "<", ".le.": "<=", ".gt.": ">", ".ge.": ">=", ".xor.": ".neqv."}

_NAMES = {"Name", "Type_Name", "Intrinsic_Name"}
_APPLIED = {"Part_Ref", "Structure_Constructor", "Function_Reference", "Intrinsic_Function_Reference"}
_SUBSTRINGS = {"Array_Section", "Substring"}
_SELECTED = {"Data_Ref", "Procedure_Designator", "Data_Pointer_Object", "Proc_Component_Ref"}
_KEYWORDED = {"Actual_Arg_Spec", "Component_Spec"}
RANGES = {"Subscript_Triplet", "Substring_Range"}


class Argument(NamedTuple):
    keyword: str | None
    node: Syntax


class Part(NamedTuple):
    """One name of `a(i)%b(j)(1:2)`, with the parenthesised lists after it."""

    name: str
    lists: tuple[tuple[Argument, ...], ...] = ()


def rule(node: Syntax) -> str:
    return type(node).__name__


def name(node: Syntax) -> str:
    return str(node).lower()


def listed(node: Syntax) -> list[Syntax]:
    """The items of a list that may be missing or a single item."""
    if node is None:
        return []
    return list(node.items) if rule(node).endswith("_List") else [node]


def operator(text: str) -> str:
    text = text.lower().replace(" ", "")
    return _SPELLINGS.get(text, text)


def generic_name(node: Syntax) -> str:
    """A name, or `operator(==)` in one spelling."""
    text = name(node).replace(" ", "")
    if text.startswith("."):
        return f"operator({operator(text)})"
    return f"operator({operator(text[9:-1])})" if text.startswith("operator(") else text


def arguments(node: Syntax) -> tuple[Argument, ...]:
    return tuple(
        Argument(name(item.items[0]), item.items[1]) if rule(item) in _KEYWORDED else Argument(None, item)
        for item in listed(node)
    )


def reference(node: Syntax) -> list[Part] | None:
    """Variables, calls and constructors in one form: without declarations, fparser only guesses which is which."""
    kind = rule(node)
    if kind in _NAMES:
        return [Part(name(node))]
    if kind in _APPLIED or kind in _SUBSTRINGS:
        parts = reference(node.items[0])
        return parts and [*parts[:-1], Part(parts[-1].name, (*parts[-1].lists, arguments(node.items[1])))]
    if kind in _SELECTED:
        return [part for item in node.items if not isinstance(item, str) for part in reference(item) or ()]
    return None


def first_names(nodes: Iterable[Syntax]) -> list[str]:
    """The variables that these designators are parts of."""
    return [parts[0].name for node in nodes if (parts := reference(node))]


def references(node: Syntax) -> Iterator[Part]:
    """The first part of every reference in a statement. The name of a CALL counts as having a list."""
    stack = [node]
    while stack:
        item = stack.pop()
        if isinstance(item, list | tuple):
            stack += item
        elif rule(item) == "Call_Stmt" and rule(item.items[0]) == "Name":
            yield Part(name(item.items[0]), (arguments(item.items[1]),))
            stack.append(item.items[1])
        elif parts := reference(item):
            yield parts[0]
            stack += [argument.node for part in parts for one in part.lists for argument in one]
        elif rule(item) in _KEYWORDED:
            stack.append(item.items[1])
        else:
            stack += getattr(item, "items", ())


def code(text: str) -> str:
    """Lower case, with strings emptied."""
    return _STRING.sub("''", text).lower()


def words(text: str) -> set[str]:
    return set(every_word(text))


def every_word(text: str) -> list[str]:
    return _WORD.findall(code(text))


@source.remembered
def outline(text: str) -> str:
    """The statement in lower case without blanks, and with nothing inside its brackets."""
    return "".join(source.outline(text).split())
