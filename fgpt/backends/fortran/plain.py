"""`--to fortran`: the entries and exactly what they need, as standalone Fortran."""

from fgpt.backends.fortran import build
from fgpt.backends.fortran.storage import start
from fgpt.backends.fortran.units import print_program
from fgpt.ir import nodes as n
from fgpt.options import Options


def generate(program: n.Program, target: str, options: Options) -> dict[str, str | bytes]:
    program = start(program, options).program
    return build.folder(program, print_program(program), "Makefile.j2")
