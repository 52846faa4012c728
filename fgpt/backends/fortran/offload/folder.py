"""A plan as a folder of Fortran."""

from __future__ import annotations

from dataclasses import replace

from fgpt.backends.fortran import build
from fgpt.backends.fortran.offload.directives import Dialect, Speller, device_routine
from fgpt.backends.fortran.offload.plan import plan
from fgpt.backends.fortran.storage import start
from fgpt.backends.fortran.units import print_program
from fgpt.ir import nodes as n
from fgpt.ir.build import each_procedure
from fgpt.ir.printer import show
from fgpt.options import Options

# How gfortran links for an NVIDIA GPU. The driver compiles sm_80 code for any later card.
NVPTX_FLAGS = (
    "-foffload=nvptx-none",
    "-foffload-options=-lm",
    "-foffload-options=-latomic",  # for an OpenMP loop with several reductions
    "-foffload-options=nvptx-none=-misa=sm_80",
    "-no-pie",
)


def folder(program: n.Program, options: Options, dialect: Dialect) -> dict[str, str | bytes]:
    run = start(program, options)
    planned = plan(run, options.resident)

    def spelled(procedure: n.Procedure) -> n.Procedure:
        if procedure.key in planned.routines:
            return device_routine(procedure, dialect)
        return replace(procedure, body=Speller(dialect).body(procedure.body, {}))

    program = each_procedure(planned.program, spelled)
    run.dump.write("spell_directives", lambda: show(program))
    sources = print_program(program)
    return build.folder(program, sources, template="offload/Makefile.j2", target=dialect.name, nvptx=NVPTX_FLAGS)
