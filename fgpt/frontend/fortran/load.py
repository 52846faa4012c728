"""From Fortran sources to the IR."""

from dataclasses import replace

from fgpt.frontend.fortran.calls import standins
from fgpt.frontend.fortran.program import entries, internal, switches
from fgpt.frontend.fortran.program.library import Library
from fgpt.frontend.fortran.program.link import Linker, idle_hosts
from fgpt.frontend.fortran.program.reuse import Reuse
from fgpt.frontend.source import grammar
from fgpt.frontend.source.tree import SourceTree
from fgpt.ir import nodes as n
from fgpt.ir.errors import Refusal
from fgpt.options import Options


class Incomplete(Refusal):
    """With as much of the program as could be read."""

    program: n.Program


def load(options: Options, tree: SourceTree | None = None) -> n.Program:
    """The entries and all that they need. Raises one Refusal with every problem found."""
    tree = tree or SourceTree(options)
    with grammar.installed():  # once, since that is slow
        for restoring in (True, False):
            library = Library(options, tree)
            keys, generics, problems = entries.resolve(library, options.entries)
            whole = not options.fix and not any(idle_hosts(library, keys))  # as any other run would read them
            reuse = Reuse(library) if tree.is_large and whole else None
            linker = Linker(library, reuse.restore) if reuse and restoring else Linker(library)
            program, faults = linker.link(keys)
            if not reuse or (reuse.keep(linker) and not (faults and linker.restored)):
                break
        program, faults = switches.relink(library, program, faults)
    problems += [problem for found in faults.values() for problem in found] + standins.unmatched(library)
    library.release()
    try:
        program = internal.without_hosts(replace(program, generics=generics))
    except Refusal as refusal:
        raise Refusal([*problems, *refusal.problems]) from None
    if problems:
        incomplete = Incomplete(problems)
        incomplete.program = program
        raise incomplete
    return program
