"""From Fortran sources to the IR."""

from __future__ import annotations

from fgpt.frontend.fortran.calls import standins
from fgpt.frontend.fortran.program import link
from fgpt.frontend.fortran.program.library import Library
from fgpt.frontend.source.tree import SourceTree
from fgpt.ir import nodes as n
from fgpt.ir.errors import Refusal
from fgpt.options import Options


def load(options: Options, tree: SourceTree | None = None) -> n.Program:
    """The entries and all that they need. Raises one Refusal with every problem found."""
    library = Library(options, tree)
    keys, problems = library.entries(options.entries)
    program, faults = link.link(library, keys)
    problems += [problem for found in faults.values() for problem in found] + standins.unmatched(library)
    if problems:
        raise Refusal(problems)
    return program
