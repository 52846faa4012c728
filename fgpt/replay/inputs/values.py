"""The values that each call gets: given by the user, carried from an earlier call, or seeded random ones."""

import difflib
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from fgpt.ir import constants, walk
from fgpt.ir import nodes as n
from fgpt.ir.errors import Problem, Refusal, refuse
from fgpt.ir.intrinsics.values import dtype
from fgpt.replay.inputs.constraints import Roles
from fgpt.replay.inputs.physical import physical_range
from fgpt.replay.inputs.specs import Spec
from fgpt.replay.snapshot import Array, Snapshot, Value, Values, component, is_state, records, variable
from fgpt.replay.variables import Variables, name_of

REALS = (0.1, 2.0)  # positive, for roots and logarithms, and on both sides of 1
MAX_ELEMENTS = 1 << 28
_TEXT_LENGTH = 16
_ACCEPTED = {"f": "fiu", "c": "cfiu", "i": "iuf", "b": "b", "O": "US"}  # NumPy's kinds, for each declared kind
Shape = tuple[int, ...]


def unknown_inputs(specs: Mapping[str, Spec], variables: Variables) -> list[Problem]:
    """The inputs that name no argument, component or state variable."""

    def names(name: str, symbol: n.Symbol, depth: int = 0) -> Iterator[str]:
        yield name
        types = variables.types(symbol) if depth < 8 else []
        for field in dict.fromkeys(field for derived in types for field in variables.fields(derived)):
            yield from names(f"{name}%{field.name}", field, depth + 1)

    state = [name for key, symbol in variables.state.items() for name in names(key, symbol)]
    known = list(state)
    for entry in variables.entries:
        own = [name for symbol in entry.args for name in names(symbol.name, symbol)]
        known += [*own, *(f"{entry.name}.{name}" for name in (*own, *state))]
    problems = []
    for key in sorted(specs.keys() - set(known)):
        close = [name for name in state if name.endswith("." + key)] or difflib.get_close_matches(key, known, 1)
        hint = (
            f"Did you mean '{close[0]}'?" if close else "Write `argument`, `argument%component` or `module.variable`."
        )
        problems.append(Problem(specs[key].pos, f"the entries have no input '{specs[key].key}'", hint))
    return problems


class Inputs:
    """For one sequence of calls. Tell it what each call left, with `update`, before asking for the next."""

    def __init__(
        self,
        variables: Variables,
        specs: Mapping[str, Spec],
        calls: Sequence[n.Procedure],
        size: int,
        seed: Sequence[int],
        physical: bool = False,
    ) -> None:
        self.variables, self.specs, self.size, self.seed = variables, specs, size, seed
        self.roles = Roles(variables)
        self.physical = physical
        self.random: dict[str, tuple[float, float]] = {}  # the inputs that nobody gave, with the range of reals
        self.state: Values = {}
        self.carried: dict[str, tuple[n.Symbol, Values]] = {}
        self.implied: dict[str, int] = {}
        self._calls = calls
        self._made = 0
        self.again = 0

    def update(self, recorded: Snapshot) -> None:
        fresh = {variable(name) for name in recorded.after}
        self.state = {name: value for name, value in self.state.items() if variable(name) not in fresh}
        self.state |= {name: value for name, value in recorded.after.items() if is_state(name)}
        if entry := self.variables.program.procedures.get(recorded.entry):
            written = self.variables.written(entry)
            self.carried |= {s.name: (s, _part(recorded.after, s.name)) for s in entry.args if s.name in written}

    def next(self, again: int = 0) -> Snapshot:
        """A repeat gets other random reals and logicals, so that a value kept from an earlier call shows."""
        self.again = again
        if not self._made:
            for entry in dict.fromkeys(self._calls):
                _Call(self, entry, {}).imply_sizes()
        entry = self._calls[self._made]
        due = {name: symbol for name, symbol in self.variables.state.items() if self._is_due(name, symbol, entry)}
        self._made += 1
        return Snapshot(entry.key, _Call(self, entry, due).values(), call=self._made)

    def _is_due(self, name: str, symbol: n.Symbol, entry: n.Procedure) -> bool:
        """State is set just before the first call that reads it, which is after one that only allocates it."""
        given = {variable(key) for key in self.specs}
        if f"{entry.name}.{name}" in given:
            return True
        if name not in given and not self.is_unset(symbol):
            return False
        readers = [at for at, call in enumerate(self._calls) if name in self.variables.read(call)]
        return self._made == (readers[0] if readers else 0 if name in given else -1)

    def is_unset(self, symbol: n.Symbol) -> bool:
        """Whether only the rest of the model would give it a value."""
        variables, family = self.variables, [symbol]
        if symbol.fixed:  # the original starts with another value
            return True
        if symbol.storage is n.Storage.COMMON:
            views = (common for scope in variables.program.scopes for common in scope.commons)
            family = [member for common in views if common.name == symbol.owner for member in common.members]
        if any(s.init or s in variables.ever_written for s in family) or symbol.storage is n.Storage.SAVED:
            return False
        wanted = symbol.type.base in (n.Base.REAL, n.Base.COMPLEX, n.Base.DERIVED) or symbol in self.roles.sizes
        return (wanted or symbol.allocatable or symbol in self.roles.of_mpi) and not variables.obstacle(symbol)


def _part(values: Values, name: str) -> Values:
    return {key: value for key, value in values.items() if variable(key) == name}


class _Call:
    def __init__(self, inputs: Inputs, entry: n.Procedure, state: Mapping[str, n.Symbol]) -> None:
        self.inputs, self.entry = inputs, entry
        self.symbols = {**{symbol.name: symbol for symbol in entry.args}, **state}
        self._values: Values = {}
        self._busy: set[str] = set()

    def values(self) -> Values:
        problems: list[Problem] = []
        for name in self.symbols:
            try:
                self._value(name)
            except Refusal as refusal:
                problems += refusal.problems
        if problems:
            raise Refusal(problems)
        return self._values

    def _spec(self, name: str) -> Spec | None:
        specs = self.inputs.specs
        return specs.get(f"{self.entry.name}.{name}") or specs.get(name)

    def _value(self, name: str) -> Value | None:
        top = variable(name)
        if top in self.symbols and top not in self._busy:
            self._busy.add(top)
            symbol = self.symbols[top]
            self._values |= self._carried(top, symbol)
            if top not in self._values:
                self._fill(top, np.array(top, object), symbol, symbol.intent == "out")
        return self._values.get(name, self.inputs.state.get(name))

    def _carried(self, name: str, symbol: n.Symbol) -> Values:
        earlier, values = self.inputs.carried.get(name, (None, {}))
        if earlier is None or symbol.intent == "out" or f"{self.entry.name}.{name}" in self.inputs.specs:
            return {}
        value = values.get(name)
        if (earlier.type.base, earlier.type.kind, earlier.rank) != (symbol.type.base, symbol.type.kind, symbol.rank):
            return {}
        if value is None:
            return values if symbol.allocatable else {}
        extents = zip(self._declared(symbol)[1], value.data.shape, strict=True)
        alike = earlier.type.derived is symbol.type.derived and all(a in (None, b) for a, b in extents)
        return values if alike and (value.data.dtype.kind != "S" or symbol.type.length == earlier.type.length) else {}

    # ------------------------------------------------------------ shapes

    def _integer(self, expr: n.Expr | None, lookup: Callable[[str], Value | None] | None = None) -> int | None:
        def known(node: Any) -> Any:
            name = _designated(node)
            value = (lookup or self._value)(name) if name and not node.type.derived else None
            if value is None:
                return walk.map_children(node, known)
            data = value.data.astype(str).astype(object) if value.data.dtype.kind == "S" else value.data
            return n.Table(data, node.type) if data.ndim else n.Literal(data.item(), node.type)

        return None if expr is None else constants.integer(known(expr))

    def _declared(self, symbol: n.Symbol) -> tuple[Shape, list[int | None]]:
        """The lower bounds and the extents, as far as the declaration fixes them."""
        lower = tuple(1 if (low := self._integer(dim.lower)) is None else low for dim in symbol.dims)
        upper = [self._integer(dim.upper) for dim in symbol.dims]
        return lower, [None if high is None else max(high - low + 1, 0) for low, high in zip(lower, upper, strict=True)]

    def imply_sizes(self) -> None:
        """An integer argument that nobody gave takes the value that fits the arrays that were given."""
        implied = self.inputs.implied

        def given(name: str) -> Value | None:
            data = spec.data if (spec := self._spec(name)) else None
            data = np.array(implied[name]) if data is None and name in implied else data
            return None if data is None or data.dtype.kind not in "iu" else Value(data)

        arrays = [(s, spec.data) for s in self.entry.args if (spec := self._spec(s.name)) and spec.data is not None]
        for symbol, data in arrays * 2:
            for dim, extent in zip(symbol.dims, data.shape if data.ndim == symbol.rank else (), strict=False):
                unknown = [
                    s for s in walk.symbols(dim) if (s in self.entry.args or s.is_state) and not given(name_of(s))
                ]
                if len(unknown) > 1:  # in its:ite, the first is 1
                    unknown = [s for s in unknown if s in self.inputs.roles.sizes]
                if len(unknown) != 1 or unknown[0].rank or unknown[0].type.base is not n.Base.INTEGER:
                    continue
                name = name_of(unknown[0])
                at_0, at_1 = (self._extent_with(dim, name, guess, given) for guess in (0, 1))
                if at_0 is not None and at_1 is not None and at_1 != at_0:
                    implied[name] = (extent - at_0) // (at_1 - at_0)

    def _extent_with(self, dim: n.Dim, name: str, guess: int, given: Callable[[str], Value | None]) -> int | None:
        def lookup(other: str) -> Value | None:
            unset = Value(np.array(1)) if other in self.symbols and not self.symbols[other].rank else None
            return Value(np.array(guess)) if other == name else given(other) or unset

        low, high = self._integer(dim.lower, lookup), self._integer(dim.upper, lookup)
        return None if low is None or high is None else high - low + 1

    def _shape(self, name: str, symbol: n.Symbol, outer: Shape, current: Value | None) -> tuple[Shape, Shape]:
        lower, declared = self._declared(symbol)
        spec = self._spec(name)
        wanted: Sequence[int] = ()
        if spec and spec.shape is not None:
            wanted = [self._size(extent, spec) for extent in spec.shape]
        elif spec and spec.data is not None and spec.data.ndim:
            wanted = spec.data.shape[len(outer) :] if spec.data.ndim == len(outer) + symbol.rank else spec.data.shape
        if spec and wanted:
            if len(wanted) != symbol.rank or any(a not in (None, b) for a, b in zip(declared, wanted, strict=True)):
                shape = ", ".join(":" if extent is None else str(extent) for extent in declared)
                message = f"{name} is given with shape {tuple(wanted)}, but {self.entry.name} has it as ({shape})"
                raise refuse(spec.pos, message, "Shapes are shown in Fortran's order. Check the sizes, and --layout.")
            return current.bounds if current and current.data.shape == tuple(wanted) else lower, tuple(wanted)
        if current:
            return current.bounds, current.data.shape
        like = self._like(name, symbol.rank)
        return lower, tuple(like[axis] if extent is None else extent for axis, extent in enumerate(declared))

    def _like(self, name: str, rank: int) -> Shape:
        """An array whose shape nothing fixes is shaped like the given ones."""
        shapes = []
        for key, spec in self.inputs.specs.items():
            if spec.data is not None and variable(key) in self.symbols and "%" not in key:
                shapes.append(spec.data.shape)
        shapes += [value.data.shape for key, value in self._values.items() if value and key == variable(key) != name]
        fitting = [shape for shape in shapes if len(shape) == rank] or [shape for shape in shapes if len(shape) > rank]
        return fitting[0] if fitting else (self.inputs.size,) * rank

    def _size(self, extent: int | str, spec: Spec) -> int:
        if isinstance(extent, int):
            return extent
        value, other = self._value(extent.lower()), self._spec(extent.lower())
        data = value.data if value else other.data if other else None
        if data is None or data.ndim or data.dtype.kind != "i":
            hint = "Name an integer argument or `module.variable`, or give a number."
            raise refuse(spec.pos, f"'{extent}' in the shape of {spec.key} is not a known integer", hint)
        return max(int(data), 0)

    # ------------------------------------------------------------ values

    def _fill(self, name: str, elements: Array, symbol: n.Symbol, blank: bool) -> None:
        """Set a variable, or a component in every record. `elements` has their names."""
        spec = None if blank and symbol.storage is n.Storage.FIELD else self._spec(name)
        current = self.inputs.state.get(next(elements.flat, ""))
        mentioned = spec or any(component(key).startswith(name + "%") for key in self.inputs.specs)
        if spec and spec.absent and not (symbol.optional or symbol.allocatable or symbol.pointer):
            raise refuse(spec.pos, f"{name} cannot be absent", "It is not OPTIONAL, ALLOCATABLE or POINTER.")
        empty = blank or (not mentioned and symbol in self.inputs.roles.unallocated and not current)
        if (spec and spec.absent) or ((symbol.allocatable or symbol.pointer) and empty):
            self._values |= dict.fromkeys(elements.flat)
            return
        if is_state(name) and not mentioned and not self.inputs.is_unset(self.symbols[variable(name)]):
            for element in elements.flat:  # only other components were given
                kept = self.inputs.state.items()
                self._values |= {k: v for k, v in kept if k == element or k.startswith((element + "%", element + "("))}
            return
        lower, shape = self._shape(name, symbol, elements.shape, current)
        if np.prod([*elements.shape, *shape], dtype=float) > MAX_ELEMENTS:
            hint = "Give smaller sizes with --size or [inputs]."
            raise refuse(symbol.pos, f"{name} would have shape {shape}, over {MAX_ELEMENTS} elements", hint)
        if symbol.type.derived:
            derived = self._dynamic_type(symbol, spec)
            whole = records(derived.name, shape, lower)
            self._values |= dict.fromkeys(elements.flat, whole)
            ends = np.array([whole.subscripts(index) + "%" for index in np.ndindex(shape)], object).reshape(shape)
            for field in self.inputs.variables.fields(derived):
                inner = np.asarray(np.add.outer(elements, ends) + field.name, object)
                self._fill(f"{name}%{field.name}", inner, field, blank)
            return
        data = self._data(name, symbol, (*elements.shape, *shape), None if blank else spec, blank)
        for index in np.ndindex(elements.shape):
            self._values[elements.item(index)] = Value(data[(*index, ...)], lower, "", symbol.type.kind)

    def _dynamic_type(self, symbol: n.Symbol, spec: Spec | None) -> n.DerivedType:
        """The one that is named, or else each in turn, from sample to sample."""
        types = self.inputs.variables.types(symbol)
        if not spec or spec.data is None or not self.inputs.variables.varies(symbol):
            return types[self.inputs.seed[-1] % len(types)]
        if found := next((each for each in types if each.name == str(spec.data).lower()), None):
            return found
        hint = f"Name one of its types: {', '.join(each.name for each in types)}."
        raise refuse(spec.pos, f"{spec.key} cannot be of the type {spec.data}", hint)

    def _data(self, name: str, symbol: n.Symbol, shape: Shape, spec: Spec | None, blank: bool) -> Array:
        wanted = dtype(symbol.type)
        again = self.inputs.again if wanted.kind in "fc" else 0
        random = np.random.default_rng([*self.inputs.seed, zlib.crc32(name.encode()), *[again] * bool(again)])
        data: Any
        if spec and (spec.data is not None or spec.between):
            data = spec.data if spec.data is not None else _ranged(spec, shape, wanted.kind == "i", random)
            _check(spec, data, wanted, shape)
        elif symbol.fixed or (symbol.storage is n.Storage.FIELD and symbol.init and not symbol.pointer):
            data = constants.evaluate(symbol.fixed or symbol.init)
        elif blank or wanted.kind == "O":
            data = "" if wanted.kind == "O" else 0
        elif symbol in self.inputs.roles.of_mpi:
            data = self.inputs.roles.of_mpi[symbol]
        elif wanted.kind == "i" and not symbol.rank:
            data = self.inputs.implied.get(name, self.inputs.size if symbol in self.inputs.roles.sizes else 1)
        else:
            ends = self.inputs.random[name] = (self.inputs.physical and physical_range(symbol)) or REALS
            data = (
                random.integers(0, 2, shape) + (wanted.kind == "i")
                if wanted.kind in "ib"
                else random.uniform(*ends, shape)
            )
            data = (data + self.inputs.again) % 2 if wanted.kind == "b" else data
            data = data + 1j * random.uniform(*REALS, shape) if wanted.kind == "c" else data
        if wanted.kind != "O":
            return np.broadcast_to(data, shape).astype(wanted)
        text = np.asarray(data)
        text = text if text.dtype.kind == "S" else np.strings.encode(text.astype(str), "utf-8" if spec else "latin-1")
        longest = int(np.strings.str_len(text).max(initial=0))
        length = self._integer(symbol.type.length) or longest or _TEXT_LENGTH
        if spec and longest > length:
            raise refuse(spec.pos, f"{name} holds at most {length} characters", "Shorten the text.")
        return np.broadcast_to(np.strings.ljust(text, length), shape).astype(f"S{length}")


def _ranged(spec: Spec, shape: Shape, whole: bool, random: np.random.Generator) -> Array:
    assert spec.between
    low, high = np.log(spec.between) if spec.log else spec.between
    if spec.axis > len(shape):
        raise refuse(spec.pos, f"{spec.key} has no dimension {spec.axis}", f"Its rank is {len(shape)}.")
    if spec.axis:
        data = np.linspace(low, high, shape[spec.axis - 1]).reshape(-1, *[1] * (len(shape) - spec.axis))
    else:
        margin = 0.499 * (whole and not spec.log)  # so that the ends are as likely as the rest
        data = random.uniform(low - margin, high + margin, shape)
    data = np.exp(data) if spec.log else np.asarray(data)
    return np.rint(data) if whole else data


def _check(spec: Spec, data: Array, wanted: np.dtype, shape: Shape) -> None:
    with np.errstate(all="ignore"):
        fits = data.dtype.kind in _ACCEPTED[wanted.kind] and (wanted.kind != "i" or (data.astype(wanted) == data).all())
    if not fits:
        kind = "text" if wanted.kind == "O" else wanted.name
        raise refuse(spec.pos, f"the values given for {spec.key} are not {kind}", "Give values of its Fortran type.")
    if spec.data is not None and data.shape != shape[len(shape) - data.ndim :]:
        raise refuse(
            spec.pos, f"{spec.key} is given with shape {data.shape}, where {shape} is needed", "Check the sizes."
        )


def _designated(node: n.Node) -> str:
    """The name of a variable or a component of a scalar, in a snapshot."""
    if isinstance(node, n.Component):
        return (base := _designated(node.base)) and f"{base}%{node.field.name}"
    return name_of(node.symbol) if isinstance(node, n.Var) and node.symbol.storage is not n.Storage.PARAMETER else ""
