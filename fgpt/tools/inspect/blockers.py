"""What stops a translation, and the options that would lift it."""

import os
import re
import traceback
from collections.abc import Callable, Iterable
from functools import partial
from typing import TypeVar

from fgpt import refusals
from fgpt.backends.targets import generate
from fgpt.frontend.fortran.program import internal, switches
from fgpt.frontend.fortran.program.library import Library
from fgpt.frontend.fortran.program.link import Linker
from fgpt.ir import nodes as n
from fgpt.ir.errors import NOWHERE, Problem, Refusal, internal_error
from fgpt.tools.inspect.findings import Blocker

T = TypeVar("T")

_CAUSES = {
    "internal": re.compile("^internal error"),
    "syntax": re.compile("^syntax error"),
    "missing": re.compile("has no source|is not in the sources|cannot find the included file|^the parent of submodule"),
    "ambiguous": re.compile("is defined here and also at"),
}
_OPTION = re.compile(
    r"--(?:ignore|stop|replace|static|dynamic|fix) (?!or\b|the\b)[a-z][\w$.%]*(?:=[\w.]+(?::\w+)?)?(?<!\.)"
    r"|--cpp|--free-form"
)
_NO_SOURCE = re.compile(r"'([\w$]+)' has no source")


def attempt(work: Callable[[], T], problems: list[Problem]) -> T | None:
    """Even a fault in fgpt is a finding about one procedure, and leaves the rest of the report standing."""
    try:
        return work()
    except Refusal as refusal:
        problems += refusal.problems
    except Exception as error:
        if os.environ.get("FGPT_DEBUG") == "1":
            traceback.print_exc()
        problems.append(Problem(NOWHERE, *internal_error(error)))
    return None


def check(
    library: Library, keys: Iterable[str], target: str, strict: bool = True
) -> tuple[n.Program | None, list[Blocker]]:
    """As much of the procedures as can be read, and what is refused. Unless `strict`, only the first refusals."""
    problems: list[Problem] = []
    program, faults = attempt(
        lambda: switches.relink(library, *Linker(library).link(list(keys)), strict), problems
    ) or (None, {})
    if program:
        program = attempt(partial(internal.without_hosts, program), problems) or program
    if program and not faults and not problems:
        attempt(lambda: generate(program, target, library.options), problems)
    read = [problem for own in faults.values() for problem in own]
    if program and strict and (read or problems):
        every = refusals.completed([*read, *problems], program, target, library.options)
        problems = [problem for problem in every if problem not in read]
    found = [blocker(problem, key, program) for key, own in faults.items() for problem in own]
    return program, found + [blocker(problem, _holder(problem, program), program) for problem in problems]


def _holder(problem: Problem, program: n.Program | None) -> str:
    pos = problem.pos
    procedures = program.procedures.values() if program else ()
    around = [p for p in procedures if p.pos.file == pos.file and p.pos.line <= pos.line <= p.end.line]
    return max(around, key=lambda p: p.pos.line).key if around else ""


def blocker(problem: Problem, key: str = "", program: n.Program | None = None) -> Blocker:
    cause = next((name for name, pattern in _CAUSES.items() if pattern.search(problem.message)), "refused")
    options = _OPTION.findall(problem.hint)
    if "included file" in problem.message:
        options.append("-I DIR")
    if program and key and key not in program.entries and not missing_callee(problem.message):
        procedure = program.procedures.get(key)  # None where even its interface is at fault
        name = key.rpartition(".")[2]
        options += [f"--ignore {name}"] if not (procedure and procedure.result) else []
        options += [f"--replace {name}=package.module:function"] if procedure else []
    pos, unique = problem.pos, tuple(dict.fromkeys(options))
    return Blocker(key, pos.file, pos.line, pos.text.strip(), problem.message, problem.hint, unique, cause)


def missing_callee(message: str) -> str:
    match = _NO_SOURCE.match(message)
    return match[1] if match else ""
