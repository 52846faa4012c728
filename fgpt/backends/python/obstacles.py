"""What to do about a value that JAX must know and that the data chooses."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from fgpt import graphs
from fgpt.ir import nodes as n
from fgpt.ir import walk
from fgpt.ir.analysis.binding import BindingTimes, is_real
from fgpt.ir.analysis.effects import callees
from fgpt.ir.declarations import declared_symbols, sizes
from fgpt.ir.errors import Position, Problem

CAUSE = " depends on the data"
_MOST_NAMES = 6
Site = tuple[n.Procedure, list[object], list[n.Stmt]]  # what a line evaluates, and the constructs around it


def explained(problem: Problem, times: BindingTimes, helps: Callable[[list[str]], bool]) -> Problem:
    """With a hint that names what to change. `helps` tries whether --static with some names lifts it."""
    program = times.effects.program
    sites = [site for procedure in program.procedures.values() for site in _sites(procedure, problem.pos)]
    own = [symbol for _, trees, _ in sites for symbol in walk.symbols(trees)]
    counts = [symbol for symbol in own if not is_real(symbol)]
    conditions = [symbol for each, _, around in sites for symbol in _conditions(program, each.key, around, set())]
    ways, inputs = [], list[str]()
    for seeds in (counts, counts + conditions, own + conditions):
        if (names := _inputs(times, seeds)) and names != inputs:
            inputs = names
            if len(names) <= _MOST_NAMES and helps(names):
                flags = " ".join(f"--static {name}" for name in names)
                ways.append(f"pass {flags}, which compiles anew for each value and has no derivative")
                break
    shaped = re.fullmatch(rf"the shape of (\w+){CAUSE}", problem.message)
    for procedure in dict.fromkeys(site[0] for site in sites):
        if shaped and any(s.name == shaped[1] and _takes_bound(s) for s in procedure.locals):
            ways.insert(0, f"give its greatest extent with --bound {procedure.name}.{shaped[1]}=N")
        if procedure.key not in program.entries and not procedure.result:
            needed = times.effects.procedure(procedure).writes  # without its results, others would be wrong
            way = "give your own with --replace {}=MODULE:FUNCTION" if needed else "drop the routine with --ignore {}"
            ways.append(way.format(procedure.name))
    more = f" and {len(inputs) - _MOST_NAMES} more" * (len(inputs) > _MOST_NAMES)
    origin = f", but it follows from {', '.join(inputs[:_MOST_NAMES])}{more}" * bool(inputs)
    advice = "; ".join([*dict.fromkeys(ways), f"{'or ' * bool(ways)}use --to numpy"])
    return replace(problem, hint=f"JAX must know it when it traces the call{origin}. {advice[0].upper()}{advice[1:]}.")


def _takes_bound(symbol: n.Symbol) -> bool:
    return bool(symbol.rank) and not (symbol.is_state or symbol.part_of or symbol.temporary or symbol.type.derived)


def _sites(procedure: n.Procedure, pos: Position) -> Iterator[Site]:
    if declared := [symbol for symbol in declared_symbols(procedure) if symbol.pos == pos]:
        yield procedure, sizes(declared), []
    for *around, stmt in walk.paths(procedure.body, lambda stmt: stmt.pos == pos):
        yield procedure, [walk.header(stmt)], around


def _conditions(program: n.Program, key: str, around: list[n.Stmt], seen: set[str]) -> Iterator[n.Symbol]:
    """What decides whether the line runs, here and in the callers."""
    yield from walk.symbols([walk.header(stmt) for stmt in around])
    if key not in seen:
        seen.add(key)
        for caller in program.procedures.values():
            for path in walk.paths(caller.body, lambda stmt: key in callees(walk.header(stmt))):
                yield from _conditions(program, caller.key, path[:-1], seen)


def _inputs(times: BindingTimes, seeds: list[n.Symbol]) -> list[str]:
    """The traced arguments and module variables that these follow from."""
    behind = set(graphs.reached(seeds, lambda symbol: times.sources.get(symbol, ())))
    program, static, names = times.effects.program, times.static_state(), set()
    for entry in (program.procedures[key] for key in program.entries if key not in times.loading):
        for symbol in behind & times.flow.procedure(entry)[0]:
            known = (
                symbol in static
                if symbol.is_state
                else symbol not in entry.args or times.static_argument(symbol, entry)
            )
            if not known and not symbol.hidden and not symbol.parts:
                names.add(walk.full_name(symbol))
    return sorted(names)
