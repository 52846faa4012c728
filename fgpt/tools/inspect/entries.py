"""What some entries reach: calls, state, static values, loops, cuts of derivatives, and blockers."""

import re
from collections.abc import Iterator
from dataclasses import astuple

from fgpt.backends.fortran.offload.plan import verdicts
from fgpt.backends.python.translate import translate
from fgpt.config import PYTHON_TARGETS
from fgpt.frontend.fortran.calls import standins
from fgpt.frontend.fortran.program.entries import resolve
from fgpt.frontend.fortran.program.library import Library
from fgpt.frontend.fortran.types import values
from fgpt.ir import nodes as n
from fgpt.ir.analysis.binding import BindingTimes
from fgpt.ir.analysis.effects import Effects, callees
from fgpt.ir.analysis.flow import Flow
from fgpt.ir.errors import Problem, Refusal
from fgpt.ir.passes.pipeline import Lowered, lower
from fgpt.ir.walk import find, full_name, outermost, statements
from fgpt.options import Options
from fgpt.tools.inspect import cuts
from fgpt.tools.inspect.blockers import attempt, blocker, check, missing_callee
from fgpt.tools.inspect.findings import Blocker, Form, Loop, Offload, Procedure, Static, Variable
from fgpt.tools.inspect.report import EntryReport

_IGNORED = re.compile(r" call of ([\w$]+) ignored")


def describe(options: Options, target: str) -> EntryReport:
    library = Library(options)
    keys, _, unknown = resolve(library, options.entries)
    if unknown:
        raise Refusal(unknown)
    program, blockers = check(library, keys, target)
    if idle := standins.unmatched(library):
        raise Refusal(idle)
    program = program or n.Program(tuple(keys), {}, {})
    problems: list[Problem] = []
    whole = all(key in program.procedures for key in program.entries) and program.entries
    lowered = attempt(lambda: lower(program, options), problems) if whole else None
    flow = Flow(Effects(lowered.program if lowered else program))
    static = attempt(lambda: tuple(_static(flow, options)), problems) if lowered else None
    return EntryReport(
        program.entries,
        target,
        tuple(_procedure(procedure, program, blockers) for procedure in program.procedures.values()),
        _state(flow),
        static,
        _loops(lowered) if lowered else None,
        cuts.find(program, lowered, options),
        # A program with statements left out may fail in ways that the whole one would not.
        tuple(sorted(set(blockers or map(blocker, problems)), key=lambda one: (one.file, one.line, astuple(one)))),
        _offload(program, options) if target in ("openacc", "openmp") and whole and not blockers else None,
        _plan(program, target, options) if target in PYTHON_TARGETS and whole and not blockers else None,
    )


def _procedure(procedure: n.Procedure, program: n.Program, blockers: list[Blocker]) -> Procedure:
    bound = [
        key
        for binding in find(procedure.body, n.Binding)
        for scope in program.scopes
        for type in scope.types
        if values.extends(type, binding.object.type.derived) and (key := type.bindings.get(binding.name))
    ]
    comments = (stmt.text for stmt in statements(procedure.body) if isinstance(stmt, n.Comment))
    missing = (missing_callee(one.message) for one in blockers if one.procedure == procedure.key)
    return Procedure(
        procedure.key,
        procedure.pos.file,
        procedure.pos.line,
        tuple(dict.fromkeys([*callees(procedure.body), *bound])),
        tuple(dict.fromkeys(filter(None, missing))),
        tuple(dict.fromkeys(match[1] for text in comments if (match := _IGNORED.fullmatch(text)))),
        procedure.replacement,
    )


def _name(symbol: n.Symbol) -> str:
    whole = outermost(symbol)
    owner = f"/{whole.owner}/" if whole.storage is n.Storage.COMMON else f"{whole.owner}."
    return owner + full_name(symbol)


def _state(flow: Flow) -> tuple[Variable, ...]:
    program = flow.effects.program
    found: dict[tuple[str, str], tuple[dict[str, None], dict[str, None]]] = {}
    for entry in filter(None, map(program.procedures.get, program.entries)):
        for place, symbols in enumerate((flow.procedure(entry)[0], flow.effects.procedure(entry).writes)):
            for symbol in symbols:
                if symbol.is_state and not symbol.hidden and not symbol.parts:
                    described = _name(symbol), values.describe(symbol.type, symbol.rank)
                    found.setdefault(described, ({}, {}))[place][entry.key] = None
    return tuple(Variable(*key, tuple(read), tuple(written)) for key, (read, written) in sorted(found.items()))


def _static(flow: Flow, options: Options) -> Iterator[Static]:
    times = BindingTimes(flow, options.static, options.dynamic)
    chosen = {name.lower() for name in options.static}

    def reason(symbol: n.Symbol) -> str:
        if chosen & {symbol.name, full_name(symbol), _name(symbol)}:
            return "--static names it"
        if symbol.type.base is n.Base.CHARACTER:
            return "it is a string"
        if symbol in times.needed:
            return "it decides a shape or a file"
        if symbol in times.wanted:
            return "it bounds an array or a loop"
        return "it is a switch" if symbol.type.base is n.Base.LOGICAL else "it is a setting"

    program = flow.effects.program
    for key in program.entries:
        entry = program.procedures[key]
        for symbol in entry.args:
            if not symbol.hidden and not symbol.parts and times.static_argument(symbol, entry):
                yield Static(full_name(symbol), key, reason(symbol))
    state = (symbol for symbol in times.static_state() if not symbol.hidden)
    yield from (Static(_name(symbol), "", reason(symbol)) for symbol in sorted(state, key=_name))


def _plan(program: n.Program, target: str, options: Options) -> tuple[Form, ...]:
    forms = (each for each in translate(program, target, options).forms if each.pos.line)
    found = {Form(key, pos.file, pos.line, pos.text.strip(), form, reason): None for key, pos, form, reason, _ in forms}
    return tuple(sorted(found, key=lambda each: (each.file, each.line)))


def _offload(program: n.Program, options: Options) -> tuple[Offload, ...]:
    return tuple(
        Offload(v.procedure, v.pos.file, v.pos.line, v.pos.text.strip(), v.place, v.reason)
        for v in verdicts(program, options.reorder_sums)
    )


def _loops(lowered: Lowered) -> tuple[Loop, ...]:
    found = {}
    for key, procedure in lowered.program.procedures.items():
        for loop in statements(procedure.body):
            if isinstance(loop, n.Do | n.While) and (kind := lowered.loops.get((key, loop.name))) and loop.pos.line:
                variable = full_name(kind.variable) if kind.variable else ""
                reductions = {full_name(symbol): op for symbol, op in kind.reductions.items()}
                place = key, loop.pos.file, loop.pos.line, loop.pos.text.strip()
                found[*place, kind.kind, kind.reason] = Loop(*place, kind.kind, variable, kind.reason, reductions)
    return tuple(sorted(found.values(), key=lambda loop: (loop.file, loop.line)))
