"""Each Fortran procedure beside the code that was generated from it."""

import ast
import re
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path, PurePath

from fgpt.replay.reports.results import Listing
from fgpt.replay.variables import Variables
from fgpt.tools.verify.divergence import origin

_FORTRAN = re.compile(r"^( *)[a-z ]*\b(subroutine|function) (\w+)\(.*?^\1end \2 \3$", re.M | re.S)


def collect(variables: Variables, generated: Mapping[str, Mapping[str, str | bytes]]) -> list[Listing]:
    """`generated` has the files of each target."""
    found: dict[str, dict[str, str]] = {}
    for target, files in generated.items():
        for file, name, code in _definitions(files):
            if procedure := origin(variables, PurePath(file).stem, name):
                own = found.setdefault(procedure.key, {})
                own[target] = f"{own[target]}\n\n{code}" if target in own else code

    @cache
    def lines(file: str) -> list[str]:
        return Path(file).read_bytes().decode(errors="replace").replace("\r", "").split("\n")

    return [
        Listing(
            p.key,
            p.pos.file,
            p.pos.line,
            "\n".join(lines(p.pos.file)[p.pos.line - 1 : p.end.line]),
            found.get(p.key, {}),
        )
        for p in variables.procedures
        if p.pos.file and p.pos.file == p.end.file
    ]


def _definitions(files: Mapping[str, str | bytes]) -> Iterator[tuple[str, str, str]]:
    for file, content in files.items():
        if "/" in file or file == "model.py" or not file.endswith((".py", ".f90")):
            continue
        code = content if isinstance(content, str) else content.decode(errors="replace")
        if file.endswith(".f90"):
            yield from ((file, match[3], match[0]) for match in _FORTRAN.finditer(code))
        else:
            lines = code.split("\n")
            for node in ast.parse(code).body:
                if isinstance(node, ast.FunctionDef):
                    yield file, node.name, "\n".join(lines[node.lineno - 1 : node.end_lineno])
