"""From a program to the procedures of a NumPy or JAX package, and their description."""

from __future__ import annotations

from dataclasses import replace

from fgpt.backends.arrays import values as v
from fgpt.backends.arrays.limits import require_small_types
from fgpt.backends.arrays.unit import Unit
from fgpt.backends.arrays.values import Facts
from fgpt.backends.arrays.variants import Request, Variant
from fgpt.backends.python.interface import Entry, Record, Translation, Variable
from fgpt.backends.python.names import python_name
from fgpt.ir import constants
from fgpt.ir import nodes as n
from fgpt.ir.analysis.binding import BindingTimes
from fgpt.ir.declarations import all_symbols
from fgpt.ir.errors import NOWHERE, Problem, Refusal, refuse
from fgpt.ir.passes.pipeline import lower
from fgpt.ir.passes.storage.random_state import expose_generator
from fgpt.ir.walk import outermost, parts
from fgpt.options import Options

_COMPILED_START_UP = 300  # the most statements; see `Unit.weight`
_HINT = (
    "JAX must know it when it traces the call. Name the inputs that it follows from with --static, "
    "drop the routine with --ignore, or use --to numpy."
)


def translate(program: n.Program, target: str, options: Options) -> Translation:
    require_small_types(program)
    program = expose_generator(program) if target == "jax" else program
    lowered = lower(program, options, for_jax=target == "jax")
    return _Translator(Unit(lowered, target == "jax", options), target).run()


class _Translator:
    def __init__(self, unit: Unit, target: str) -> None:
        self.unit, self.target = unit, target
        self.entries = [unit.program.procedures[key] for key in unit.program.entries]
        self.times = BindingTimes(unit.flow, unit.options.static, unit.options.dynamic) if unit.jax else None
        self.static = self.times.static_state() if self.times else set()
        self.direct: dict[str, Variant] = {}
        self.lost: set[n.Symbol] = set()
        unit.needed = self.times.needed if self.times else set()

    def run(self) -> Translation:
        unit = self.unit
        while True:
            variants = self._variants()
            traced = {s for variant in variants for s, facts in variant.outcomes.items() if facts.traced}
            for symbol in traced:
                if symbol.type.base is n.Base.CHARACTER:
                    self._give_up(symbol)
            if not traced & self.static:
                break
            self.static -= traced
        files: dict[str, str | bytes] = dict(
            unit.files.write([variant.function for variant in (*variants, *self.direct.values())])
        )
        used = "\n".join(map(str, files.values()))
        files |= {name: data for name, data in unit.tables.files.items() if name[len("_data/") : -len(".npy")] in used}
        replaced = [procedure for procedure in unit.program.procedures.values() if procedure.replacement]
        return Translation(
            self.target,
            files,
            tuple(map(self._entry, self.entries, variants)),
            self._records(),
            {
                group: tuple(_variable(s, name) for s, name in members.items())
                for group, members in unit.layout.groups.items()
            },
            frozenset(unit.layout.path(symbol) for symbol in self.static if not symbol.type.derived),
            tuple(unit.stops),
            {python_name(procedure.name): procedure.replacement for procedure in replaced},
        )

    def _give_up(self, string: n.Symbol) -> None:
        """JAX cannot return a string that the data chooses. The user may do without one, such as an error message."""
        plain = string.storage is n.Storage.DUMMY and not string.part_of and not string.allocatable
        if not (plain and self.times and string in self.times.dynamic):
            hint = (
                f"If it is only a message, pass --dynamic {string.name}, and it comes back as None. Or use --to numpy."
            )
            raise refuse(string.pos, f"the string {string.name} depends on the data", hint if plain else _HINT)
        self.lost.add(string)

    def _records(self) -> tuple[Record, ...]:
        """A component that leads back to its own type is left out, which is right only if nothing uses it."""
        used = {
            field
            for symbol in all_symbols(self.unit.program)
            for each in (symbol, *parts(symbol))
            for field in each.parts
        }
        records: dict[n.DerivedType, Record] = {}
        for derived, name in self.unit.layout.records.items():
            circular = [field for field in derived.fields if field.type.derived and field.type.derived not in records]
            for field in used.intersection(circular):
                raise refuse(field.pos, f"type {derived.name} contains itself", "Keep the data in allocatable arrays.")
            fields = (_variable(f, init=derived.defaults.get(f)) for f in derived.fields if f not in circular)
            records[derived] = Record(name, derived, tuple(fields))
        return tuple(records.values())

    def _is_eager(self, entry: n.Procedure) -> bool:
        return "io" in self.unit.effects.procedure(entry).actions or entry.unit == "program"

    def _is_static(self, symbol: n.Symbol, entry: n.Procedure) -> bool:
        if self.times is None or symbol.type.base is n.Base.CHARACTER or symbol.type.derived:
            return True
        return symbol in self.static if symbol.is_state else self.times.static_argument(symbol, entry)

    def _variants(self) -> list[Variant]:
        variants, problems = [], list[Problem]()
        for entry in self.entries:
            starts = self.times is not None and (entry.key in self.times.start_up or entry.unit == "program")
            try:
                # What only fills the model needs no compiling, and cannot be traced at all if it reads files.
                if starts and (self._is_eager(entry) or self.unit.weight(entry.body) > _COMPILED_START_UP):
                    self.direct[entry.key] = self._variant(entry, traced=False)
                variants.append(self._variant(entry, traced=not (starts and self._is_eager(entry))))
            except Refusal as refusal:
                problems += refusal.problems
            except v.Varies as error:
                if entry.key in self.direct:
                    variants.append(self.direct[entry.key])
                    continue
                pos = entry.pos if error.pos is NOWHERE else error.pos
                problems.append(Problem(pos, f"{error.what} depends on the data", _HINT))
        if problems:
            raise Refusal(problems)
        return variants

    def _variant(self, entry: n.Procedure, traced: bool) -> Variant:
        effect = self.unit.effects.procedure(entry)
        symbols = [*entry.args, *(s for s in {**effect.reads, **effect.writes} if s.is_state)]
        facts = tuple((s, Facts(traced=traced and not self._is_static(s, entry))) for s in symbols)
        return self.unit.variants.get(Request(entry.key, (), facts, entry=True))

    def _entry(self, entry: n.Procedure, variant: Variant) -> Entry:
        unit = self.unit
        effect, exposed = unit.effects.procedure(entry), unit.flow.procedure(entry)[0]
        arguments = [symbol for symbol in entry.args if not symbol.part_of]
        for symbol in arguments:
            symbol.dims = unit.lowered.declared.get(symbol, symbol.dims)
        leaves = [
            s for argument in arguments for s in (argument, *parts(argument)) if not s.type.derived or s.allocatable
        ]
        read = [s for s in effect.reads if s.is_state and (not s.type.derived or s.allocatable)]

        def paths(symbols: list[n.Symbol]) -> frozenset[tuple[str, ...]]:
            return frozenset(map(unit.layout.path, symbols))

        direct = self.direct.get(entry.key)
        static = [s for s in leaves if unit.jax and not s.type.derived and self._is_static(s, entry)]
        return Entry(
            python_name(entry.name),
            replace(entry, args=tuple(arguments)),
            unit.files.file(variant.function),
            unit.files.names[variant.function],
            variant.takes_state,
            tuple(map(_variable, arguments)),
            entry.result and _variable(entry.result),
            tuple(python_name(symbol.name) for symbol in unit.returned(entry)),
            paths([s for s in leaves if s in exposed]),
            paths([s for s in leaves if s in effect.writes]),
            paths(read),
            paths([s for s in effect.writes if outermost(s).is_state]),
            paths(static),
            unit.jax and "stop" in effect.actions,
            unit.jax and self._is_eager(entry),
            unit.files.names[direct.function] if direct and direct.takes_state == variant.takes_state else "",
            tuple(python_name(symbol.name) for symbol in arguments if symbol in self.lost),
        )


def _variable(symbol: n.Symbol, name: str = "", init: n.Expr | None = None) -> Variable:
    init = init or symbol.init
    value = constants.evaluate(init)
    if init is not None and value is None and not isinstance(init, n.Intrinsic):
        raise refuse(symbol.pos, f"the initial value of {symbol.name} cannot be worked out", "Set it in a procedure.")
    return Variable(name or python_name(symbol.name), symbol, value, symbol.hidden)
