"""From Fortran sources to the IR."""

from __future__ import annotations

from fgpt.frontend.fortran.library import Library
from fgpt.frontend.source.tree import SourceTree
from fgpt.ir import nodes as n
from fgpt.options import Options


def load(options: Options, tree: SourceTree | None = None) -> n.Program:
    """The entries and all that they need. Raises one Refusal with every problem found."""
    return Library(options, tree).program(options.entries)
