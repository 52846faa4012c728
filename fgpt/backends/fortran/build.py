"""The files that build a folder of generated Fortran."""

from pathlib import Path

import jinja2

from fgpt.backends.fortran.units import Sources
from fgpt.ir import nodes as n
from fgpt.ir import walk
from fgpt.ir.intrinsics import libraries

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    undefined=jinja2.StrictUndefined,
    keep_trailing_newline=True,
    trim_blocks=True,
)


def render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(**values)


def folder(program: n.Program, sources: Sources, template: str, **values: object) -> dict[str, str | bytes]:
    """The sources, `sources.txt` and a Makefile. `template` is Makefile.j2, or extends it."""
    needs = {Path(name).stem: [Path(other).stem for other in others] for name, others in sources.needs.items()}
    makefile = render(
        template, needs=needs, mismatched=has_mismatched_calls(program), libraries=libraries.used(program), **values
    )
    return {**sources.files, "sources.txt": "".join(f"{name}\n" for name in sources.files), "Makefile": makefile}


def has_mismatched_calls(program: n.Program) -> bool:
    """Whether it passes an external procedure another type or rank than it declares, as old code does."""
    bodies = [procedure.body for procedure in program.procedures.values()]
    if any(call.name.startswith(("mpi_", "nf_")) for call in walk.find(bodies, n.IntrinsicCall)):
        return True
    for call in walk.calls(bodies):
        callee = program.procedures[call.callee.key] if isinstance(call.callee, n.ProcedureRef) else None
        external = callee and not (callee.module or callee.host or callee.elemental)
        if callee and external and any(map(_differs, call.args, callee.args)):
            return True
    return False


def _differs(actual: n.Expr | None, dummy: n.Symbol) -> bool:
    if actual is None or dummy.type.polymorphic:
        return False
    element = isinstance(actual, n.Index) and not actual.rank
    return actual.type != dummy.type or (bool(actual.rank) != bool(dummy.rank) and not element)
