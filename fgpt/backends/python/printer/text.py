"""A function's text before the package has named what it refers to, and before its lines are wrapped."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from fgpt.backends.arrays.build.builder import Signature
from fgpt.backends.arrays.plan.scope import Request
from fgpt.backends.python.interface import Form
from fgpt.ir import nodes as n

# Of a function, a constant or state variable, the class of a derived type, or the message of a STOP.
Reference = Request | n.Symbol | n.DerivedType | str
# It stands in the text as its number between two NULs, which no literal or comment has.
REFERENCE = re.compile("\0([0-9]+)\0")
# The calls that a body makes. A pair stands for the two branches of an `if`.
Calls = tuple["Request | list[Calls]", ...]


class Line(NamedTuple):
    depth: int
    text: str = ""  # code that may be broken between its brackets; with no opening or closing either, an empty line
    opening: str = ""
    closing: str = ""
    comment: str = ""  # "own" for a comment on its own line, "trailing" for one that may join the line before


class Parameter(NamedTuple):
    name: str
    annotation: str = ""
    comment: str = ""


@dataclass(frozen=True)
class Printed:
    signature: Signature
    parameters: tuple[Parameter, ...]
    lines: tuple[Line, ...]
    references: tuple[Reference, ...]
    names: frozenset[str]  # of its own variables
    tables: dict[str, str | bytes]  # the data files that it reads
    calls: Calls
    traced: bool  # JAX: it is given traced values
    forms: tuple[Form, ...] = ()
