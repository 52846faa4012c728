"""From Fortran sources to the IR."""

from fgpt.frontend.fortran.calls import standins
from fgpt.frontend.fortran.program import switches
from fgpt.frontend.fortran.program.library import Library
from fgpt.frontend.fortran.program.link import Linker
from fgpt.frontend.fortran.program.reuse import Reuse
from fgpt.frontend.source import grammar
from fgpt.frontend.source.tree import SourceTree
from fgpt.ir import nodes as n
from fgpt.ir.errors import Refusal
from fgpt.options import Options


def load(options: Options, tree: SourceTree | None = None) -> n.Program:
    """The entries and all that they need. Raises one Refusal with every problem found."""
    tree = tree or SourceTree(options)
    with grammar.installed():  # once, since that is slow
        for restoring in (True, False):
            library = Library(options, tree)
            reuse = Reuse(library) if tree.is_large and not options.fix else None
            linker = Linker(library, reuse.restore) if reuse and restoring else Linker(library)
            keys, problems = library.entries(options.entries)
            program, faults = linker.link(keys)
            if not reuse or (reuse.keep(linker) and not (faults and linker.restored)):
                break
        program, faults = switches.relink(library, program, faults)
    problems += [problem for found in faults.values() for problem in found] + standins.unmatched(library)
    library.release()
    if problems:
        raise Refusal(problems)
    return program
