"""What cannot be translated as a file's own command compiles it."""

import re
from collections.abc import Sequence
from pathlib import Path

from fgpt.frontend.source.statement import Unit
from fgpt.ir.errors import Problem
from fgpt.options import Options

_STRING = re.compile(r"""'[^']*'|"[^"]*\"""")
_DOUBLE = re.compile(
    r"\bdouble\s*(precision|complex)|(?<![\w$.])(\d+\.?\d*|\.\d+)d[+-]?\d|[a-z]\.\d*\.?\d+d[+-]?\d"
    r"|\b(dble|dfloat|dprod|dcmplx)\s*\(",
    re.I,
)
_DIRECT = re.compile(r"""(?=.*\bopen\s*\()(?=.*\brecl\s*=)(?=.*\baccess\s*=)(?!.*['"]formatted)""", re.I)
_WIDE = (
    "double precision has 16 bytes here: the build has -fdefault-real-8 without -fdefault-double-8",
    "Pass --default-real 8 to give it 8 bytes. Results then differ from the build's by rounding.",
)
_WORDS = (
    "RECL counts units of 4 bytes here: the build has Intel's compiler without -assume byterecl",
    "fgpt counts bytes. If the length comes from INQUIRE (IOLENGTH=), pass --ignore-flag nobyterecl.",
)

Reading = tuple[Options, Sequence[Unit]]


def mark(unit: Unit, options: Options) -> None:
    for statement in unit.all_statements() if options.wide_double or options.counts_words else ():
        is_format = statement.label is not None and statement.text.lower().startswith("format")
        if options.wide_double and not is_format and _DOUBLE.search(_STRING.sub("''", statement.text)):
            statement.problem = statement.problem or Problem(statement.pos, *_WIDE)
        elif options.counts_words and _DIRECT.match(statement.text):
            statement.problem = statement.problem or Problem(statement.pos, *_WORDS)


def difference(path: Path, first: Reading, second: Reading) -> Problem | None:
    """Why two commands do not make the same of a file."""
    one, other = ([(s.text, s.problem) for u in units for s in u.all_statements()] for _, units in (first, second))
    if one == other:
        return None
    macros = sorted({*first[0].defines} ^ {*second[0].defines})
    flags = " ".join(f"-D{macro}" for macro in macros) or "its included files or its form"
    message = f"{path.name} is compiled here and at {first[0].command}, and the two differ in {flags}"
    hint = "Give a log of the one target that you mean, such as that of `make TARGET`, or settle a macro with -D."
    return Problem(second[0].command, message, hint)
