"""The passes in order, and the folder that they end in."""

from dataclasses import dataclass, replace

from fgpt.backends.fortran import build as files
from fgpt.backends.fortran import state
from fgpt.backends.fortran.storage import find_true_sizes, start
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
from fgpt.backends.fortran.tapenade.common_subscripts import check_common_subscripts
from fgpt.backends.fortran.tapenade.commons import unify_commons
from fgpt.backends.fortran.tapenade.components import inline_components
from fgpt.backends.fortran.tapenade.dialect import TapenadePrinter
from fgpt.backends.fortran.tapenade.extents import mention_sizes
from fgpt.backends.fortran.tapenade.functions import Support, settle_constants
from fgpt.backends.fortran.tapenade.hints import Hints
from fgpt.backends.fortran.tapenade.inlining import Inliner
from fgpt.backends.fortran.tapenade.lowering import lower
from fgpt.backends.fortran.tapenade.statuses import without_allocate_stat
from fgpt.backends.fortran.tapenade.subscripts import hold_elements, hold_inquiries
from fgpt.backends.fortran.units import Sources, print_program
from fgpt.ir import nodes as n
from fgpt.ir.names import fresh
from fgpt.ir.passes.arguments.overlapping import follow_overlap
from fgpt.ir.passes.arguments.packing import pack_arguments
from fgpt.ir.passes.arguments.repeated import merge_repeated_arguments
from fgpt.ir.passes.calls.order import order_operands
from fgpt.ir.passes.calls.procedure_variables import remove_procedure_variables
from fgpt.ir.passes.control.associate import remove_associate
from fgpt.ir.passes.control.constructs import hoist_block_locals, remove_forall, remove_select
from fgpt.ir.passes.loops.scatters import add_in_turn
from fgpt.ir.passes.pointers.removal import remove_pointers
from fgpt.ir.passes.runner import Runner
from fgpt.ir.passes.storage.bounds import mark_changing_bounds
from fgpt.ir.passes.storage.classes import remove_classes
from fgpt.ir.passes.storage.computed_sizes import compute_sizes
from fgpt.ir.passes.storage.empty_bounds import bound_empty_axes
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
        return files.folder(self.program, self.sources, "tapenade/Makefile.j2", reads=reads, **values)


def generate(program: n.Program, target: str, options: Options) -> dict[str, str | bytes]:
    return prepare(program, options).folder()


def prepare(program: n.Program, options: Options) -> Prepared:
    run, hints = start(program, options), Hints()
    run.whole(hints.take, options.checkpoint)
    _make_direct(run)
    chosen = heads.choose(run.program, run.flow, options)
    run.whole(limits.check_commons, run.effects, heads.reached(run.program, chosen))
    reading.check(run.effects, [head.key for head in chosen])
    _make_scalar(run, heads.reached(run.program, chosen))
    differentiated = heads.reached(run.program, chosen)
    run.each(check_common_subscripts, run.effects, differentiated)
    run.each(reallocation.keep_allocated, differentiated)
    support = Support(run.program)
    run.whole(support.apply, in_place=True)
    run.each(hold_elements, support.module)
    run.whole(hints.put, differentiated)
    limits.check(run.program, run.effects, differentiated)
    run.each(control.simplify)
    run.whole(mention_sizes, run.effects, differentiated)
    run.whole(heads.mention_state, run.effects, heads.reached(run.program, chosen))
    settle_constants(run.program)
    sources = print_program(run.program, expose=True, dialect=TapenadePrinter)
    if support.module in run.program.modules:
        sources = replace(sources, files={**sources.files, f"{support.module}.f90": support.text()})
    return Prepared(run.program, sources, chosen)


def _make_direct(run: Runner) -> None:
    """Every call names its procedure and gives all its arguments, and every variable goes by its own name."""
    run.each(remove_select, False)
    run.each(bound_empty_axes, in_place=True)
    run.each(hoist_block_locals)
    run.whole(unify_commons, in_place=True)
    run.whole(compute_sizes, in_place=True)
    run.whole(remove_classes, False, in_place=True)
    run.whole(remove_procedure_variables, in_place=True)
    run.whole(mark_changing_bounds, run.effects, in_place=True)
    run.each(remove_associate, run.effects)
    run.each(optional.split_on_presence, run.effects)
    run.whole(remove_pointers, False, in_place=True)
    run.whole(state.hoist, True, in_place=True)
    run.whole(parts.lift, in_place=True)
    run.whole(inline_components, run.effects, in_place=True)
    find_true_sizes(run)
    originals = run.program.procedures
    taken = {procedure.name for procedure in originals.values()}

    def name_copies(p: n.Procedure) -> n.Procedure:
        """A call that passes the same storage twice gets a copy of its callee, which needs a name of its own."""
        return p if p.key in originals else replace(p, name=fresh(f"{p.name}_same", taken))

    run.each(order_operands, run.effects)
    run.each(pack_arguments, run.effects)
    run.each(add_in_turn, run.effects)
    run.whole(follow_overlap, run.effects)
    run.each(control.checks_to_stops)
    run.whole(merge_repeated_arguments, run.effects)
    run.each(name_copies)
    run.whole(optional.specialise, in_place=True)


def _make_scalar(run: Runner, differentiated: list[str]) -> None:
    """Scalar arithmetic in loops, on arrays whose sizes are declared."""
    run.each(signatures.make_entry_explicit, run.program.entries, in_place=True)
    sizes, run.form = signatures.Sizes(run.program), None  # their new dummies are listed only at the end
    run.whole(mark_changing_bounds, run.effects, in_place=True)
    run.each(remove_forall, run.effects)
    run.each(without_allocate_stat, run.effects)
    effects, written = run.effects, list(run.program.procedures)
    inliner = Inliner(effects, sizes)

    def write_loops(procedure: n.Procedure) -> n.Procedure:
        active = procedure.key in differentiated
        procedure = lower(reading.show_writes(procedure) if active else procedure, effects, sizes, active)
        procedure = inliner.apply(procedure) if active else procedure
        return inliner.keep_freed(storage.make_automatic(procedure, effects, active))

    # Callees first: the shape of an allocatable result may turn out to be one that its callers can know.
    run.program = _in_order(run.program, effects.order)
    run.each(write_loops, in_place=True)
    run.program = _in_order(run.program, written)
    run.each(reallocation.spell_reallocation)
    run.each(sizes.declare, in_place=True)
    run.whole(parts.outline, in_place=True)
    run.whole(signatures.finish, run.effects, sizes, in_place=True)
    run.each(hold_inquiries, run.effects)


def _in_order(program: n.Program, keys: list[str]) -> n.Program:
    return replace(program, procedures={key: program.procedures[key] for key in keys})
