"""The files that build a folder of generated Fortran."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import jinja2

from fgpt.backends.fortran.units import Sources
from fgpt.ir import nodes as n
from fgpt.ir import walk

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    undefined=jinja2.StrictUndefined,
    keep_trailing_newline=True,
    trim_blocks=True,
)


def render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(**values)


def folder(
    program: n.Program,
    sources: Sources,
    drivers: Mapping[str, str] | None = None,
    template: str = "Makefile.j2",
    **values: object,
) -> dict[str, str | bytes]:
    """The sources, `sources.txt` and a Makefile.

    `drivers` are more source files, in compile order and with the main program last. The Makefile links them with
    the rest into a program named after that file; `sources.txt` leaves them out. `template` may extend Makefile.j2.
    """
    makefile = render(
        template,
        needs={_stem(name): [_stem(other) for other in others] for name, others in sources.needs.items()},
        drivers=[_stem(name) for name in drivers or {}],
        mismatched=has_mismatched_calls(program),
        **values,
    )
    listing = "".join(f"{name}\n" for name in sources.files)
    return {**sources.files, **(drivers or {}), "sources.txt": listing, "Makefile": makefile}


def has_mismatched_calls(program: n.Program) -> bool:
    """Whether it passes an external procedure another type or rank than it declares, as old code does."""
    for procedure in program.procedures.values():
        for call in walk.walk(procedure.body):
            if isinstance(call, n.Call | n.FunctionCall) and isinstance(call.callee, n.ProcedureRef):
                callee = program.procedures[call.callee.key]
                if not (callee.module or callee.host or callee.elemental) and any(
                    map(_differs, call.args, callee.args)
                ):
                    return True
    return False


def _differs(actual: n.Expr | None, dummy: n.Symbol) -> bool:
    if actual is None or dummy.type.polymorphic:
        return False
    element = isinstance(actual, n.Index) and not actual.rank
    return actual.type != dummy.type or (bool(actual.rank) != bool(dummy.rank) and not element)


def _stem(name: str) -> str:
    return name.removesuffix(".f90")
