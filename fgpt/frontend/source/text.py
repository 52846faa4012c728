"""Looking at a statement's text without parsing it."""

import re
from collections.abc import Callable
from functools import lru_cache, wraps
from typing import TypeVar

T = TypeVar("T")

NAME = r"[a-z][a-z0-9_$]*"
TYPE_SPEC = (  # in an outline
    r"(?:(?:integer|real|complex|logical|character)(?:\s*\*\s*[0-9]++|\s*(?:\*\s*)?\( *\))?+"
    r"|double\s*precision|double\s*complex|byte|(?:type|class)\s*\( *\))"
)
SPECIFICATION = re.compile(  # in an outline without blanks
    r"use|import|implicit|parameter|integer|real|double|complex|logical|character|byte|type(?!is\()|"
    r"class\(|procedure|interface|abstract|enum|endenum|public|private|protected|allocatable|asynchronous|"
    r"bind|codimension|contiguous|common|dimension|equivalence|external|intent|intrinsic|namelist|optional|pointer|"
    r"save|target|value|volatile|generic|structure|record|include"
)
WORD = re.compile(NAME)
GUARD = r"(if\s*\( *\)\s*)?"  # in an outline
CALL = re.compile(rf"{GUARD}call\s+(?:.*%\s*)?({NAME})\s*(?:\(( *)\))?")
RENAME = re.compile(rf"({NAME})\s*=>\s*({NAME})")
_STRING = re.compile(r"""'[^']*'|"[^"]*\"""")
_BRACKET = re.compile(r"[()\[\]]")
_ASSIGNMENT = re.compile(rf"{NAME}\s*(?:[(\[] *[)\]]\s*|%\s*{NAME}\s*)*=")


def remembered(read: Callable[[str], T]) -> Callable[[str], T]:
    """Code repeats itself, and one statement is looked at several times. Only long texts are read anew each time."""
    known = lru_cache(4096)(read)
    return wraps(read)(lambda text: known(text) if len(text) < 400 else read(text))


@remembered
def outline(text: str) -> str:
    """The text in lower case and at its length, with blanks for all that is inside quotes and brackets."""
    if "'" in text or '"' in text:
        text = _STRING.sub(lambda match: f"'{' ' * (len(match[0]) - 2)}'", text)
    text = text.lower()
    out = []
    depth = start = 0
    for match in _BRACKET.finditer(text):
        if match[0] in "([":
            depth += 1
            if depth == 1:
                out.append(text[start : match.end()])
                start = match.end()
        else:
            depth -= 1
            if depth == 0:
                out.append(" " * (match.start() - start))
                start = match.start()
    return "".join(out) + text[start:]


def is_assignment(shape: str) -> bool:
    """Whether an outline is that of `variable = ...` or `pointer => ...`. `do10i=1,5` is not."""
    match = _ASSIGNMENT.match(shape)
    return match is not None and "," not in shape[match.end() :]


def split(text: str, shape: str) -> list[str]:
    """The pieces of `text` between the commas of its outline."""
    pieces = []
    at = 0
    for piece in shape.split(","):
        pieces.append(text[at : at + len(piece)].strip())
        at += len(piece) + 1
    return pieces
