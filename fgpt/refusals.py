"""Finds the refusals that the first ones hide: what they point at is cut out, and the rest is translated again."""

import os
import traceback
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from fgpt import progress
from fgpt.backends.targets import generate
from fgpt.cache import Store
from fgpt.frontend.fortran.syntax import words
from fgpt.ir import build, walk
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import callees
from fgpt.ir.cache import ProcedureCache
from fgpt.ir.declarations import all_symbols, copy_program, declared_symbols
from fgpt.ir.errors import NOWHERE, Position, Problem, Refusal
from fgpt.options import Options

_ROUNDS = 30
_MORE = Problem(NOWHERE, "there may be more refusals", "Deal with these, and run the command again.")


def completed(
    problems: Iterable[Problem], program: n.Program, target: str, options: Options, store: Store | None = None
) -> list[Problem]:
    """These problems, and those of the rest of the program. `store` keeps the work of one round for the next."""
    found = dict.fromkeys(problems)
    options, cutter = replace(options, dump_ir=None), _Cutter()
    program = cutter.cut(program, list(found))
    for _ in range(_ROUNDS):
        if not program.entries:
            return list(found)
        try:
            with progress.stage("Looking for further refusals"):
                generate(replace(copy_program(program), cache=store and ProcedureCache(store)), target, options)
            return list(found)
        except Refusal as refusal:
            found |= dict.fromkeys(problem for problem in refusal.problems if not cutter.is_echo(problem, program))
            before, program = program, cutter.cut(program, refusal.problems)
            if program is before:
                return list(found)
        except Exception:  # a program with holes may break rules that a whole one keeps
            if os.environ.get("FGPT_DEBUG") == "1":
                traceback.print_exc()
            return list(found)
    return [*found, _MORE]


class _Cutter:
    """Cuts more each time that a problem comes back: its statement, then its whole procedure."""

    def __init__(self) -> None:
        self.seen: set[Problem] = set()
        self.lacking: set[str] = set()  # the pointers and allocatables that a statement which is gone may have set

    def is_echo(self, problem: Problem, program: n.Program) -> bool:
        """Whether it may only come from what was cut, as may any that is about an option or about a whole entry."""
        for entry in (
            entry for entry in map(program.procedures.__getitem__, program.entries) if entry.pos == problem.pos
        ):
            if not any(f"{quote}{dummy.name}{quote}" in problem.message for dummy in entry.args for quote in "`'"):
                return True
        return not problem.pos.line or not self.lacking.isdisjoint(words(problem.pos.text))

    def cut(self, program: n.Program, problems: Sequence[Problem]) -> n.Program:
        located = [problem for problem in problems if problem.pos.line]
        lines = {_line(problem.pos) for problem in located}
        again = [problem.pos for problem in located if problem in self.seen]
        self.seen.update(located)
        declared = [(symbol, _line(symbol.pos)) for symbol in all_symbols(program)]
        refused = {s for p in located for s, line in declared if line == _line(p.pos) and s.name in _words(p.message)}
        deferred = {symbol.name for symbol, _ in declared if symbol.pointer or symbol.allocatable}
        texts = [problem.pos.text for problem in located]
        called = {key for procedure in program.procedures.values() for key in callees(procedure.body)}
        procedures = {}
        for key, procedure in program.procedures.items():
            hollow = any(_holds(procedure, pos) for pos in again)
            body = () if hollow else walk.map_statements(procedure.body, lambda s: _without(s, lines, refused))
            gone = {id(stmt) for stmt in walk.statements(procedure.body)} - set(map(id, walk.statements(body)))
            texts += [stmt.pos.text for stmt in walk.statements(procedure.body) if id(stmt) in gone]
            unwanted = _with_dependants(refused, declared_symbols(procedure))
            if unwanted != refused:
                body = walk.map_statements(body, lambda s: _without(s, lines, unwanted))  # noqa: B023
            args = procedure.args if key in called else [s for s in procedure.args if s not in unwanted]
            kept = tuple(symbol for symbol in procedure.locals if symbol not in unwanted)
            procedures[key] = walk.changed(procedure, body=body, args=tuple(args), locals=kept)
        self.lacking |= deferred.intersection(word for text in texts for word in words(text))
        entries = tuple(key for key in program.entries if key in procedures)
        program = build.with_procedures(program, procedures)
        return program if entries == program.entries else replace(program, entries=entries, generics={})


def _line(pos: Position) -> tuple[str, int]:
    return pos.file, pos.line


def _words(message: str) -> set[str]:
    return words(message.replace("'", " "))


def _holds(procedure: n.Procedure, pos: Position) -> bool:
    return procedure.pos.file == pos.file and procedure.pos.line <= pos.line <= procedure.end.line


def _with_dependants(refused: set[n.Symbol], declared: list[n.Symbol]) -> set[n.Symbol]:
    return refused | {s for s in declared if not refused.isdisjoint(walk.symbols((s.dims, s.type.length)))}


def _without(stmt: n.Stmt, lines: set[tuple[str, int]], refused: set[n.Symbol]) -> n.Stmt | Iterator[n.Stmt]:
    """A loop or a branch keeps its body, and labels stay."""
    own = walk.header(stmt)
    names = (*walk.symbols(own), *(part.field for part in walk.find(own, n.Component))) if refused else ()
    if isinstance(stmt, n.Label | n.Block) or (_line(stmt.pos) not in lines and refused.isdisjoint(names)):
        return stmt
    match stmt:
        case n.If() | n.While():
            return walk.changed(stmt, condition=build.TRUE)
        case n.Do(var):
            one = build.integer(1, var.type)
            return stmt if stmt.start == stmt.stop == stmt.step == one else replace(stmt, start=one, stop=one, step=one)
    return walk.find(stmt, n.Label)
