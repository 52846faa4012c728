"""Which procedures of a tree the NumPy backend accepts."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

from fgpt import progress
from fgpt.frontend.fortran.program.library import Library
from fgpt.frontend.source.tree import Unit
from fgpt.graphs import reached
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import callees, formals
from fgpt.ir.errors import Problem
from fgpt.options import Options
from fgpt.tools.inspect.blockers import attempt, blocker, check
from fgpt.tools.inspect.findings import Blocker, Row
from fgpt.tools.inspect.report import Survey


def survey(options: Options, only: Collection[Path] | None = None) -> Survey:
    """Of the procedures in `only`, or in all the sources."""
    # These name variables of particular entries.
    library = Library(replace(options, static=(), dynamic=(), tunable=(), implicit=(), explicit=(), wrt=(), of=()))
    tree = library.tree
    tops = [top for top in tree.units() if only is None or tree.file_of(top) in only]
    listed = [(key, unit) for top in tops for key, unit in top.procedures().items()]
    found: dict[str, list[Blocker]] = {}
    accepted: set[str] = set()
    # Callers go first: one that translates settles most of what it reaches, so the time stays close to linear.
    for key in progress.track(_callers_first(library, dict(listed)), "Translating procedures"):
        if key in accepted and _can_be_entry(library.lower(key).procedure):
            found[key] = []
            continue
        program, found[key] = check(library, [key], "numpy", strict=False)
        if program and not found[key] and not options.fix:  # a callee alone may reach more
            accepted.update(program.procedures)
    places: dict[Blocker, int] = {}

    def row(key: str, unit: Unit) -> Row:
        own_first = sorted(found[key], key=lambda one: one.procedure != key)
        numbers = tuple(places.setdefault(one, len(places)) for one in own_first)
        return Row(key, unit.header.pos.file, unit.header.pos.line, _status(found[key], key in accepted), numbers)

    rows = tuple(row(key, unit) for key, unit in listed)
    return Survey(len(tree.files if only is None else only), rows, tuple(places), tuple(map(blocker, tree.problems())))


def _status(blockers: list[Blocker], accepted: bool) -> str:
    if not blockers:
        return "translates"
    if any(one.cause in ("missing", "ambiguous") for one in blockers):
        return "needs source"
    return "in callers" if accepted else "blocked"


def _can_be_entry(procedure: n.Procedure | None) -> bool:
    """Whether its arguments are all of the sorts that need no caller to make sense of them."""
    symbols = formals(procedure) if procedure else ()
    every = reached(symbols, lambda symbol: symbol.type.derived.fields if symbol.type.derived else ())
    return bool(procedure) and not any(
        s.pointer or s.type.polymorphic or s.type.base is n.Base.PROCEDURE for s in every
    )


def _callers_first(library: Library, keys: Iterable[str]) -> list[str]:
    wanted = dict.fromkeys(keys)
    faults: list[Problem] = []  # they show again when the procedure is checked

    def called(key: str) -> list[str]:
        procedure = attempt(lambda: library.lower(key).procedure, faults)
        return callees(procedure.body) if procedure else []

    order = reached(progress.track(list(wanted), "Reading procedures"), called)
    return [key for key in reversed(order) if key in wanted]
