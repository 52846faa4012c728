"""From a program to the procedures of a NumPy or JAX package, and their description."""

from collections.abc import Iterator
from dataclasses import replace

from fgpt.backends.arrays.plan.context import Context
from fgpt.backends.arrays.plan.scope import Request
from fgpt.backends.arrays.plan.texts import is_text
from fgpt.backends.names import python_name
from fgpt.backends.python import generics, labels, notes, obstacles
from fgpt.backends.python.entries import InNumpy, entry_request, function_of
from fgpt.backends.python.functions import Functions
from fgpt.backends.python.interface import Entry, Form, Record, Translation, Variable
from fgpt.backends.python.layout import Layout
from fgpt.backends.python.limits import require_small_types
from fgpt.backends.python.modules import Modules
from fgpt.backends.python.set_up import without_set_up
from fgpt.ir import constants
from fgpt.ir import nodes as n
from fgpt.ir.analysis.binding import BindingTimes
from fgpt.ir.analysis.start_up import left_allocated
from fgpt.ir.declarations import all_symbols
from fgpt.ir.errors import NOWHERE, Problem, Refusal, refuse
from fgpt.ir.passes.pipeline import Lowered, lower
from fgpt.ir.passes.storage.random_state import expose_generator
from fgpt.ir.walk import outermost, parts
from fgpt.options import Options

_COMPILED_START_UP = 300  # the most statements; see `Context.weight`


def translate(program: n.Program, target: str, options: Options) -> Translation:
    require_small_types(program)
    table, axes = generics.table(program), labels.find_axes(program)
    program = expose_generator(program) if target == "jax" else program
    lowered = lower(program, options, for_jax=target == "jax")
    try:
        translator, requests = _planned(lowered, target, options)
    except Refusal as refusal:
        raise Refusal(_explained(problem, lowered, options) for problem in refusal.problems) from None
    return replace(translator.run(requests), generics=table, axes=axes)


def _explained(problem: Problem, lowered: Lowered, options: Options) -> Problem:
    def helps(names: list[str]) -> bool:
        try:
            _planned(lowered, "jax", replace(options, static=(*options.static, *names)))
        except Refusal as refusal:
            return all(other.pos.line and other.pos != problem.pos for other in refusal.problems)
        return True

    if problem.hint or not problem.message.endswith(obstacles.CAUSE):
        return problem
    return obstacles.explained(problem, BindingTimes(lowered.analyses.flow, options.static, options.dynamic), helps)


def _planned(lowered: Lowered, target: str, options: Options) -> tuple["_Translator", dict[str, Request]]:
    """Each try after the first gives up something: compiling the first call, a traced counter, traced fields."""
    first = _Translator(lowered, lowered, target, options)
    try:
        return first, first.plan()
    except Refusal as refusal:
        if not first.times:
            raise
        problem = refusal
    tries: list[tuple[Lowered, dict[str, Problem], bool]] = []
    if program := without_set_up(first.times):
        tries.append((replace(lowered, program=program), {}, False))
    if first.may_yield():
        # The last try lets every entry yield, since what one advances may be what another has to know.
        everyone = dict.fromkeys(lowered.program.entries, problem.problems[0]) | first.setbacks
        tries += [(lowered, first.setbacks, False), (lowered, everyone, True)]
    for compiled, earlier, frozen in tries:
        translator = _Translator(lowered, compiled, target, options, earlier, frozen, first.times.start_up)
        try:
            return translator, translator.plan()
        except Refusal as refusal:
            problem = refusal if compiled is lowered else problem
    raise problem


class _Translator:
    def __init__(
        self,
        whole: Lowered,
        compiled: Lowered,
        target: str,
        options: Options,
        earlier: dict[str, Problem] | None = None,
        frozen: bool = False,
        start_up: set[str] | None = None,
    ) -> None:
        """The `earlier` setbacks are what went wrong with each entry while all that it advances was traced."""
        self.earlier, self.setbacks = earlier or {}, dict[str, Problem]()
        context = Context(compiled, target == "jax", options)
        self.context, self.target, self.program = context, target, context.program
        self.entries = [self.program.procedures[key] for key in self.program.entries]
        self.times = (
            BindingTimes(context.flow, options.static, options.dynamic, self.earlier, frozen, start_up)
            if context.jax
            else None
        )
        self.static = self.times.static_state() if self.times else set()
        self.notes: dict[str, str] = {}  # by entry, why it has no compiled form
        # JAX: the strings that are traced. A component stands for itself in every record of its type.
        self.chosen = set(map(_declaration, filter(is_text, self.times.dynamic))) if self.times else set()
        self.chosen |= {s for s in self.times.scratch if is_text(s) and not s.part_of} if self.times else set()
        context.needed = self.times.needed if self.times else set()
        self.functions, self.layout = Functions(context), Layout(whole.program)
        self.modules = Modules(self.program, self.layout, self.functions.printed)
        self.numpy = InNumpy(whole, options, self.layout)

    def plan(self) -> dict[str, Request]:
        """The request for each entry that has one. State that turns out to be set from traced values is traced."""
        while True:
            requests = self._requests()
            outcomes = map(self.functions.outcome, requests.values())
            traced = [s for outcome in outcomes for s, facts in outcome.facts.items() if facts.traced]
            texts = set(map(_declaration, filter(is_text, traced)))
            if self.static.isdisjoint(traced) and texts <= self.chosen:
                return requests
            self.static.difference_update(traced)
            self.chosen |= texts

    def may_yield(self) -> bool:
        """Whether another try could differ: some entry advances something, or uses files or clocks."""
        uses = (self.context.effects.procedure(entry).actions for entry in self.entries)
        return bool(self.times and (any(self.times.progress.values()) or any("io" in actions for actions in uses)))

    def run(self, requests: dict[str, Request]) -> Translation:
        for entry in self.entries:
            if any(form.form == "at once" for form in self._forms(requests.get(entry.key))):
                self.numpy.add(entry)
        files = self.modules.write(requests.values()) | self.numpy.write()
        if lines := {line: None for entry in self.entries for line in self._notes(entry, requests.get(entry.key))}:
            files[notes.FILE] = "\n".join(lines) + "\n"
        self.functions.write_dumps()
        replaced = [procedure for procedure in self.program.procedures.values() if procedure.replacement]
        state = [s for s in self.times.state if self._is_static(s, self.entries[0])] if self.times else []
        return Translation(
            self.target,
            files,
            tuple(self._entry(entry, requests.get(entry.key)) for entry in self.entries),
            self._records(),
            {
                group: tuple(_variable(s, name) for s, name in members.items())
                for group, members in self.layout.groups.items()
            },
            frozenset(self.layout.path(symbol) for symbol in state if not symbol.type.derived),
            tuple(self.modules.stops),
            {python_name(procedure.name): procedure.replacement for procedure in replaced},
            tuple(form for request in self.modules.functions for form in self.functions.printed(request).forms),
            chosen=frozenset(self.chosen),
        )

    def _records(self) -> tuple[Record, ...]:
        """A component that leads back to its own type is left out, which is right only if nothing uses it."""
        used = {
            field for symbol in all_symbols(self.program) for each in (symbol, *parts(symbol)) for field in each.parts
        }
        records: dict[n.DerivedType, Record] = {}
        for derived, name in self.layout.records.items():
            circular = [field for field in derived.fields if field.type.derived and field.type.derived not in records]
            for field in used.intersection(circular):
                raise refuse(field.pos, f"type {derived.name} contains itself", "Keep the data in allocatable arrays.")
            fields = (_variable(f, init=derived.defaults.get(f)) for f in derived.fields if f not in circular)
            records[derived] = Record(name, derived, tuple(fields))
        return tuple(records.values())

    def _forms(self, request: Request | None) -> Iterator[Form]:
        """Of all that it calls."""
        found, seen = [request] if request and self.times else [], {request}
        for each in found:
            printed = self.functions.printed(each)
            yield from printed.forms
            found += (new := [x for x in dict.fromkeys(printed.references) if isinstance(x, Request) and x not in seen])
            seen.update(new)

    def _notes(self, entry: n.Procedure, request: Request | None) -> Iterator[str]:
        yield from filter(None, [self.notes.get(entry.key)])
        if not self.times or entry.key in self.times.start_up or request is None:
            return
        written = self.context.effects.procedure(entry).writes
        if entry.key in self.earlier and (advanced := self.times.progress[entry.key] & self.static):
            yield notes.static_progress(entry, advanced, self.earlier[entry.key])
        elif changed := left_allocated(entry, self.context.effects) | (self.static & written.keys()):
            yield notes.first_call(entry, changed)
        yield from notes.slow_forms(entry, self._forms(request))

    def _is_static(self, symbol: n.Symbol, entry: n.Procedure) -> bool:
        if self.times is None or symbol.type.derived:
            return True
        if is_text(symbol):
            return _declaration(symbol) not in self.chosen
        return symbol in self.static if symbol.is_state else self.times.static_argument(symbol, entry)

    def _requests(self) -> dict[str, Request]:
        requests, problems = {}, list[Problem]()
        for entry in self.entries:
            try:
                if request := self._choose(entry):
                    requests[entry.key] = request
            except Refusal as refusal:
                problems += refusal.problems
                self.setbacks[entry.key] = refusal.problems[0]
        if problems:
            raise Refusal(problems)
        return requests

    def _choose(self, entry: n.Procedure) -> Request | None:
        """What only fills the model needs no compiling, and is left to NumPy alone if it reads files."""
        starts = self.times is not None and entry.key in self.times.start_up
        loading = self.times.loading.get(entry.key) if self.times else None
        if loading and self.numpy.add(entry):
            self.notes[entry.key] = notes.loading(entry, loading)
            return None
        request = self._request(entry)
        if obstacle := self.functions.outcome(request).obstacle:
            cause = obstacle.what + obstacles.CAUSE
            reads = self.times and entry.key in self.earlier and self.times.loading_of(entry)
            if not ((starts or reads) and self.numpy.add(entry)):
                raise refuse(entry.pos if obstacle.pos == NOWHERE else obstacle.pos, cause)
            self.notes[entry.key] = notes.numpy_only(entry, obstacle.pos, cause)
            return None
        if starts and (request.on_device or self.context.weight(entry, entry.body) > _COMPILED_START_UP):
            self.numpy.add(entry)
        return request

    def _request(self, entry: n.Procedure) -> Request:
        return entry_request(self.context, entry, lambda symbol: not self._is_static(symbol, entry))

    def _entry(self, entry: n.Procedure, request: Request | None) -> Entry:
        context, whole = self.context, self.numpy.context
        effect, exposed = whole.effects.procedure(entry), whole.flow.procedure(entry)[0]
        arguments = [symbol for symbol in entry.args if not symbol.part_of]
        for symbol in arguments:
            symbol.dims = context.lowered.declared.get(symbol, symbol.dims)
        leaves = [
            s for argument in arguments for s in (argument, *parts(argument)) if not s.type.derived or s.allocatable
        ]
        read = [s for s in effect.reads if s.is_state and (not s.type.derived or s.allocatable)]

        def paths(symbols: list[n.Symbol]) -> frozenset[tuple[str, ...]]:
            return frozenset(map(self.layout.path, symbols))

        static = [s for s in leaves if context.jax and not s.type.derived and self._is_static(s, entry)]
        return Entry(
            python_name(entry.name),
            replace(entry, args=tuple(arguments)),
            request and function_of(self.context, self.modules, request),
            tuple(map(_variable, arguments)),
            entry.result and _variable(entry.result),
            paths([s for s in leaves if s in exposed]),
            paths([s for s in leaves if s in effect.writes]),
            paths(read),
            paths([s for s in effect.writes if outermost(s).is_state]),
            paths(static),
            context.jax and "stop" in effect.actions,
            self.numpy.function(entry),
            bool(self.times and entry.key in self.times.start_up and entry.key in self.numpy.requests),
        )


def _declaration(symbol: n.Symbol) -> n.Symbol:
    """Of a part, the field of its type."""
    return next(field for field, part in symbol.part_of.parts.items() if part is symbol) if symbol.part_of else symbol


def _variable(symbol: n.Symbol, name: str = "", init: n.Expr | None = None) -> Variable:
    init = init or symbol.init
    value = constants.evaluate(init)
    if init is not None and value is None and not isinstance(init, n.Intrinsic):
        raise refuse(symbol.pos, f"the initial value of {symbol.name} cannot be worked out", "Set it in a procedure.")
    return Variable(name or python_name(symbol.name), symbol, value, symbol.hidden)
