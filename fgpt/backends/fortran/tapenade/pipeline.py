"""The passes in order, and the folder that they end in."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

from fgpt.backends.fortran import build as files
from fgpt.backends.fortran import state
from fgpt.backends.fortran.presence import split_for_tapenade
from fgpt.backends.fortran.storage import with_lasting_locals, with_true_sizes
from fgpt.backends.fortran.tapenade import (
    control,
    heads,
    limits,
    optional,
    parts,
    reading,
    reallocation,
    signatures,
    storage,
)
from fgpt.backends.fortran.tapenade.commons import unify_commons
from fgpt.backends.fortran.tapenade.components import inline_components
from fgpt.backends.fortran.tapenade.dialect import TapenadePrinter
from fgpt.backends.fortran.tapenade.extents import mention_sizes
from fgpt.backends.fortran.tapenade.functions import Support, settle_constants
from fgpt.backends.fortran.tapenade.hints import Hints
from fgpt.backends.fortran.tapenade.inlining import Inliner
from fgpt.backends.fortran.tapenade.lowering import lower
from fgpt.backends.fortran.tapenade.subscripts import hold_elements, hold_inquiries
from fgpt.backends.fortran.units import Sources, print_program
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects
from fgpt.ir.names import fresh
from fgpt.ir.passes.arguments.overlapping import follow_overlap
from fgpt.ir.passes.arguments.repeated import merge_twins
from fgpt.ir.passes.calls.procedure_variables import remove_procedure_variables
from fgpt.ir.passes.control.associate import remove_associate
from fgpt.ir.passes.control.constructs import hoist_block_locals, remove_forall
from fgpt.ir.passes.pipeline import _each, _with_effects
from fgpt.ir.passes.storage.bounds import mark_changing_bounds
from fgpt.ir.passes.storage.classes import remove_classes
from fgpt.ir.passes.storage.pointers import remove_pointers
from fgpt.options import Options

# The messages with which Tapenade admits that its result is wrong or incomplete.
FATAL = r"\((AD0[169]|AD1[024-9]|AD2[02]|DF05|DF10|TC3[34])\)|Tool:|[Ss]yntax error|System:"
# Of those, what it says of complex constants, and of allocatable components that it has no need to save.
HARMLESS = r"operator: complexConstructor|\(SymbolTable\) cannot manage allocatable|BWD push/pop for allocatable"


@dataclass(frozen=True)
class Prepared:
    program: n.Program
    sources: Sources
    heads: list[heads.Head]

    def folder(self) -> dict[str, str | bytes]:
        head = " ".join(head.text(self.sources.names[head.key]) for head in self.heads)
        # Tapenade would garble these files, and does not need them.
        data = [name for name, text in self.sources.files.items() if text.splitlines()[-1].startswith("end block data")]
        values = {"head": head, "fatal": FATAL, "harmless": HARMLESS, "block_data": data}
        reads = reading.takes_input(self.program.procedures[key] for key in heads.reached(self.program, self.heads))
        return files.folder(self.program, self.sources, None, "tapenade/Makefile.j2", reads=reads, **values)


def generate(program: n.Program, options: Options) -> dict[str, str | bytes]:
    return prepare(program, options).folder()


def prepare(program: n.Program, options: Options) -> Prepared:
    hints = Hints()
    program = hints.take(with_lasting_locals(program, options), options.checkpoint)
    program = _direct(program)
    chosen = heads.choose(program, options)
    limits.check_commons(program, heads.reached(program, chosen))
    reading.check(program, [head.key for head in chosen])
    program = _scalar(program, heads.reached(program, chosen))
    differentiated = heads.reached(program, chosen)
    program = _each(program, lambda p: reallocation.keep_allocated(p) if p.key in differentiated else p)
    support = Support(program)
    program = hints.put(_each(support.apply(program), partial(hold_elements, module=support.module)), differentiated)
    limits.check(program, differentiated)
    program = heads.mention_state(mention_sizes(_each(program, control.simplify), differentiated), chosen)
    settle_constants(program)
    sources = print_program(program, expose=True, dialect=TapenadePrinter)
    if support.module in program.modules:
        sources = replace(sources, files={**sources.files, f"{support.module}.f90": support.text()})
    return Prepared(program, sources, chosen)


def _direct(program: n.Program) -> n.Program:
    """Every call names its procedure and gives all its arguments, and every variable goes by its own name."""
    program = _each(program, control.select_to_if, hoist_block_locals)
    program = remove_procedure_variables(remove_classes(unify_commons(program)))
    mark_changing_bounds(program, Effects(program))
    program = remove_pointers(_with_effects(_with_effects(program, remove_associate), split_for_tapenade))
    program = parts.lift(state.hoist(program, everything=True))
    return optional.specialise(_without_twins(with_true_sizes(inline_components(program))))


def _without_twins(program: n.Program) -> n.Program:
    """A call that passes the same storage twice gets a copy of its callee, which needs a name of its own."""
    merged = follow_overlap(program, Effects(program))
    merged = merge_twins(_each(merged, control.checks_to_stops), Effects(merged))
    taken = {procedure.name for procedure in program.procedures.values()}
    return _each(
        merged, lambda p: p if p.key in program.procedures else replace(p, name=fresh(f"{p.name}_same", taken))
    )


def _scalar(program: n.Program, differentiated: list[str]) -> n.Program:
    """Scalar arithmetic in loops, on arrays whose sizes are declared."""
    entries = program.entries
    program = _each(program, lambda procedure: signatures.make_entry_explicit(procedure, procedure.key in entries))
    sizes = signatures.Sizes(program)
    mark_changing_bounds(program, Effects(program))
    program = _with_effects(program, remove_forall)
    effects, written = Effects(program), list(program.procedures)
    inliner = Inliner(effects, sizes)

    def plain(procedure: n.Procedure) -> n.Procedure:
        active = procedure.key in differentiated
        procedure = lower(reading.show_writes(procedure) if active else procedure, effects, sizes, active)
        procedure = inliner.apply(procedure) if active else procedure
        return inliner.keep_freed(storage.make_automatic(procedure, effects, active))

    # Callees first: the shape of an allocatable result may turn out to be one that its callers can know.
    program = _each(_in_order(program, effects.order), plain)
    program = _in_order(program, written)
    program = signatures.finish(parts.outline(_each(program, reallocation.spell_reallocation, sizes.declare)), sizes)
    return _with_effects(program, hold_inquiries)


def _in_order(program: n.Program, keys: list[str]) -> n.Program:
    return replace(program, procedures={key: program.procedures[key] for key in keys})
