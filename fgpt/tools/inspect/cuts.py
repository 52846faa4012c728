"""Where a derivative is cut: it comes out finite there, but misses how the result really depends on the input.

The analysis follows variables, not their elements or the order of statements, so it may name a place too many.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from fgpt.graphs import reached
from fgpt.ir import intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.analysis.directives import Directives
from fgpt.ir.analysis.effects import Effects
from fgpt.ir.analysis.solvers.convergence import tolerances
from fgpt.ir.analysis.solvers.trip import Trip
from fgpt.ir.errors import Position
from fgpt.ir.passes.derivatives import smoothing
from fgpt.ir.passes.derivatives.solvers import FixedPoint, Root, Solvers, Underivable, mark_solvers, may_iterate
from fgpt.ir.passes.pipeline import Lowered
from fgpt.ir.printer import show
from fgpt.options import Options
from fgpt.tools.inspect.findings import Cut

Graph = dict[n.Symbol, set[n.Symbol]]  # from a variable to those that its value is computed from

_ROUNDING = ("nint", "floor", "ceiling", "aint", "anint")


def find(program: n.Program, lowered: Lowered | None, options: Options) -> tuple[Cut, ...]:
    effects = Effects(program)
    active = _active(effects, options)
    found: dict[Cut, None] = {}
    for procedure in program.procedures.values():
        found |= dict.fromkeys(_roundings(procedure, effects, active))
    found |= dict.fromkeys(_solvers(lowered, active) if lowered else ())
    # A search has the derivative of its solution, whatever its comparisons are.
    searches = {(cut.file, cut.line) for cut in found if cut.kind in ("bisection", "search")}
    settled = set(smoothing.widths(program, options.smooth) if lowered else ())
    for procedure in lowered.jumping.procedures.values() if lowered else ():
        for loop in (loop for loop in walk.loops_of(procedure.body) if (loop.pos.file, loop.pos.line) in searches):
            settled |= {stmt.pos for stmt in walk.statements(loop.body)}
    found |= dict.fromkeys(_jumps(effects, settled, active, options))
    return tuple(sorted(found, key=lambda cut: (cut.file, cut.line)))


def _is_smooth(type: n.Type) -> bool:
    return type.base in (n.Base.REAL, n.Base.COMPLEX, n.Base.DERIVED)


def _rounded(node: n.Node) -> n.Expr | None:
    if isinstance(node, n.Convert) and node.type.base is n.Base.INTEGER and _is_smooth(node.operand.type):
        return node.operand
    return node.args[0] if isinstance(node, n.Intrinsic) and node.name in _ROUNDING else None


def _carriers(expr: n.Node | None) -> set[n.Symbol]:
    """The variables whose derivatives go into that of an expression."""
    found = set()
    stack = [expr]
    while stack:
        node = stack.pop()
        if node is None or _rounded(node) or (isinstance(node, n.Expr) and not _is_smooth(node.type)):
            continue
        if symbol := walk.root(node):
            found.add(symbol)
        elif not (isinstance(node, n.Intrinsic) and intrinsics.TABLE[node.name].category == "inquiry"):
            stack += walk.children(node)
    return found


def _sources(body: n.Body, effects: Effects, smooth: bool) -> Graph:
    """With `smooth`, only the dependences that a derivative follows."""
    graph: Graph = defaultdict(set)
    for stmt in walk.statements(body):
        if isinstance(stmt, n.Associate):
            for name, selector in zip(stmt.names, stmt.selectors, strict=True):
                graph[name.symbol] |= _carriers(selector)
                graph[walk.root(selector) or name.symbol].add(name.symbol)
        accesses = list(effects.accesses(stmt))
        read = {a.symbol for a in accesses if not a.write and (not smooth or _is_smooth(a.symbol.type))}
        if smooth and isinstance(stmt, n.Assign) and not any(access.callee for access in accesses):
            read = _carriers(stmt.value)
        for access in accesses:
            if access.write and (not smooth or _is_smooth(access.symbol.type)):
                graph[access.symbol] |= read
    return graph


def _behind(start: Iterable[n.Symbol], graph: Graph) -> set[n.Symbol]:
    return set(reached(start, lambda symbol: graph.get(symbol, ())))


def _active(effects: Effects, options: Options) -> set[n.Symbol]:
    """All that may depend smoothly on a real argument of an entry, on state or on a tunable constant."""
    program = effects.program
    users: Graph = defaultdict(set)
    inputs = set()
    tunable = {name.lower().rpartition(".")[2] for name in options.tunable}
    for key, procedure in program.procedures.items():
        mentioned = walk.symbols(procedure.body)
        inputs |= {s for s in mentioned if s.is_state or (s.storage is n.Storage.PARAMETER and s.name in tunable)}
        inputs |= {s for s in procedure.args if key in program.entries and s.intent != "out"}
        for target, sources in _sources(procedure.body, effects, smooth=True).items():
            for source in sources:
                users[source].add(target)
        for formal, actual in effects.arguments(procedure.body):
            for source in _carriers(actual):
                users[source].add(formal)
        if not all(map(effects.callee, walk.calls(procedure.body))):
            # A procedure argument: any that is passed on may be meant.
            inputs |= {s for other in _passed(program) for s in other.args}
    wanted = {name.lower().rpartition(".")[2].partition("%")[0] for name in options.wrt}
    return _behind((s for s in inputs if _is_smooth(s.type) and (not wanted or s.name in wanted)), users)


def _passed(program: n.Program) -> Iterator[n.Procedure]:
    for procedure in program.procedures.values():
        for call in walk.calls(procedure.body):
            for actual in call.args:
                if isinstance(actual, n.ProcedureRef) and actual.key in program.procedures:
                    yield program.procedures[actual.key]


def _cut(procedure: n.Procedure, stmt: n.Stmt, kind: str, message: str, hint: str) -> Cut:
    return Cut(procedure.key, stmt.pos.file, stmt.pos.line, stmt.pos.text.strip(), kind, message, hint)


def _roundings(procedure: n.Procedure, effects: Effects, active: set[n.Symbol]) -> Iterator[Cut]:
    for stmt in walk.statements(procedure.body):
        for node in () if isinstance(stmt, n.Io) else walk.walk(walk.header(stmt)):
            if (value := _rounded(node)) and _carriers(value) & active:
                text = show(value)
                text = text if len(text) <= 60 else text[:57] + "..."
                if _is_interpolated(procedure, effects, stmt, node, value):
                    message = f"{text} is rounded, and the remainder carries its derivative"
                    yield _cut(procedure, stmt, "interpolation", message, "")
                else:
                    message = f"{text} is rounded, so what follows from it has derivative 0"
                    yield _cut(procedure, stmt, "rounding", message, "Interpolate between the neighbouring values.")


def _is_interpolated(procedure: n.Procedure, effects: Effects, stmt: n.Stmt, rounding: n.Node, value: n.Expr) -> bool:
    """Whether the procedure takes the difference of the value and something that follows from its rounding."""
    every, smooth = (_sources(procedure.body, effects, flag) for flag in (False, True))
    index = walk.root(stmt.target) if isinstance(stmt, n.Assign) else None
    origin = _behind(_carriers(value), smooth)

    def is_stepped(side: n.Expr) -> bool:
        follows = index in _behind(walk.symbols(side), every) or rounding in walk.walk(side)
        return follows and not _behind(_carriers(side), smooth) & _carriers(value)

    return any(
        is_stepped(a) and _behind(_carriers(b), smooth) & origin
        for node in walk.find(procedure.body, n.Binary)
        if node.op == "-" and _is_smooth(node.type)
        for a, b in ((node.left, node.right), (node.right, node.left))
    )


def _jumps(effects: Effects, settled: set[Position], active: set[n.Symbol], options: Options) -> Iterator[Cut]:
    """Comparisons that choose a real, with a parameter whose derivative does not go into the values chosen."""
    procedures = effects.program.procedures.values()
    tunable = {name.lower().rpartition(".")[2] for name in options.tunable}
    # What is computed from its own old value is no parameter, but what start-up only sets is one.
    written = {s for p in procedures for s, sources in _sources(p.body, effects, smooth=True).items() if s in sources}
    graph: Graph = defaultdict(set)
    for procedure in procedures:
        for target, sources in _sources(procedure.body, effects, smooth=True).items():
            graph[target] |= sources
        for formal, actual in effects.arguments(procedure.body):
            graph[formal] |= _carriers(actual)
    graph = {target: sources for target, sources in graph.items() if target not in written}
    inputs = {s for p in procedures if p.key in effects.program.entries for s in p.args if not s.rank}

    def parameters(sources: Iterable[n.Symbol]) -> set[n.Symbol]:
        found = (s for s in _behind(sources, graph) if s in active and s not in written)
        return {s for s in found if s.is_state or s in inputs or s.name in tunable}

    for procedure in procedures:
        for stmt in walk.statements(procedure.body):
            if stmt.pos in settled or not (found := smoothing.threshold(stmt)):
                continue
            node, (left, right, *_) = found
            if isinstance(node, n.Intrinsic) and node.name != "sign":
                continue  # a kink has a slope on either side
            own = _sources((stmt,), effects, smooth=True)
            chosen = {source for each in own.values() for source in each}
            if isinstance(node, n.Intrinsic) and isinstance(stmt, n.Assign):
                chosen = _carriers(walk.rewrite(stmt.value, lambda x: x.args[0] if x == node else x))  # noqa: B023
            hidden = parameters(_carriers(left) | _carriers(right)) - parameters(chosen)
            if own and hidden:
                names = sorted(symbol.name for symbol in hidden)
                listed = ", ".join(names[:5]) + f" and {len(names) - 5} more" * (len(names) > 5)
                why = smoothing.obstacle(stmt, effects)
                hint = f"It cannot be smoothed, since {why}." if why else f"Smooth it: --smooth {stmt.pos}=WIDTH."
                yield _cut(procedure, stmt, "jump", f"this threshold hides {listed} from the gradient", hint)


def _solvers(lowered: Lowered, active: set[n.Symbol]) -> Iterator[Cut]:
    """Searches and iterations that a derivative reaches, and what becomes of it there."""
    names = {(symbol.owner, symbol.name) for symbol in active}
    effects, solvers = Effects(lowered.jumping), Solvers()
    for key, procedure in lowered.jumping.procedures.items():
        mark_solvers(procedure, effects, lowered.directives, solvers)
        for loop in reversed(walk.loops_of(procedure.body)):
            if not any((s.owner, s.name) in names for read in effects.of(loop).reads for s in [walk.outermost(read)]):
                continue
            if lowered.directives.get(loop.pos, Directives()).explicit:
                continue
            match solvers.get((key, loop.name)):
                case Root(extremum=extremum):
                    goal = "an extremum" if extremum else "a root"
                    message = f"this loop seeks {goal} by comparisons, and is differentiated at its solution"
                    yield _cut(procedure, loop, "bisection", message, f"If it does not, pass --explicit {loop.pos}.")
                case FixedPoint(marked=False):
                    message = "where this converges within a few trips, the derivative is that of its solution"
                    hint = f"For that of the trips taken, pass --explicit {loop.pos}."
                    yield _cut(procedure, loop, "iteration", message, hint)
                case Underivable(obstacle=obstacle):
                    message = f"a derivative through this search raises an error, since {obstacle}"
                    yield _cut(procedure, loop, "search", message, "Write it as a plain bisection, or --replace it.")
                case None if may_iterate(loop, effects) and tolerances(Trip(loop, procedure, effects)):
                    message = "the derivative is that of the trips taken, which are too few if this starts converged"
                    hint = f"If it may, differentiate it at its solution with --implicit {loop.pos}."
                    yield _cut(procedure, loop, "iteration", message, hint)
