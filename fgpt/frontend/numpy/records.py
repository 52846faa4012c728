"""Records and the model. Each attribute is followed like a local name, and stored when the entry ends."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from fgpt.backends.names import python_name
from fgpt.frontend.numpy.builder import Builder
from fgpt.frontend.numpy.dtypes import convert, merge
from fgpt.frontend.numpy.errors import Unsupported
from fgpt.frontend.numpy.reader import Reader
from fgpt.frontend.numpy.values import PLACES, Axis, Opaque, Record, Value, describe, memory, number
from fgpt.ir import build, constants, intrinsics
from fgpt.ir import nodes as n
from fgpt.ir.affine import linear
from fgpt.ir.walk import substitute, symbols

_RAGGED = Opaque("an allocatable component of an array of records cannot be translated", "Use an ordinary array.")


def _fields(derived: n.DerivedType) -> dict[str, n.Symbol]:
    return {python_name(field.name): field for field in derived.fields}


def _element(designator: n.Expr, rank: int, outer: int) -> n.Expr:
    """A record's axes stand in front of those of its field, and so count after them."""
    moved = substitute(designator, {PLACES[k].symbol: PLACES[k + rank] for k in range(outer)} if rank else {})
    return n.Index(moved, tuple(build.add(place, 1) for place in PLACES[:rank])) if rank else moved


def given(r: Reader, designator: n.Expr, outer: Sequence[Axis] = (), inside: n.Expr | None = None) -> Any:
    """An argument, a variable of the model or a field, as it is on entry. `inside`: whether its record is there."""
    b, symbol = r.b, memory(designator)[-1]
    if symbol.allocatable and outer:
        return _RAGGED
    present = None
    if symbol.allocatable or symbol.optional:
        present = intrinsics.make("present" if symbol.optional else "allocated", designator)
    there = build.connect("and", filter(None, [inside, present]))
    axes = []
    for k, dim in enumerate(symbol.dims):
        size = dim.upper
        if size is None or not b.is_declarable(size):
            size = merge(build.inquiry("size", designator, k), build.ZERO, there)
        elif isinstance(size, n.Var | n.Component):
            b.facts.add(linear(size))
        axes.append(Axis.of(linear(size).expr()))
    element, everything = _element(designator, symbol.rank, len(outer)), (*axes, *outer)
    if not symbol.type.derived:
        return Value(element, everything, view=bool(everything), present=present).tidy()
    record = Record(memory(designator), tuple(_fields(symbol.type.derived)), symbol.type.derived, everything, present)
    for name, field in _fields(symbol.type.derived).items():
        r.names[record.key, name] = given(r, n.Component(element, field), everything, there)
    return record


def made(
    r: Reader, key: Hashable, derived: n.DerivedType, axes: Sequence[Axis], args: Sequence[Any], values: dict[str, Any]
) -> Record:
    """`Class(...)` or `Class.array(shape)`."""
    fields = _fields(derived)
    if len(args) > len(fields) or values.keys() - fields.keys() or (axes and (args or values)):
        raise Unsupported(f"these are not the fields of {derived.name}", "Name them as _types.py does.")
    values = dict(zip(fields, args, strict=False)) | values
    return _fresh(r, key, derived, axes, values, {})


def _fresh(
    r: Reader,
    key: Hashable,
    derived: n.DerivedType,
    outer: Sequence[Axis],
    values: dict[str, Any],
    initial: dict[n.Symbol, n.Expr | None],
) -> Record:
    for name, field in _fields(derived).items():
        start = initial.get(field) or field.init
        thing = values[name] if name in values else _default(r, (key, name), field, outer, start)
        r.bind((key, name), thing)
    return Record(key, tuple(_fields(derived)), derived, tuple(outer))


def _default(r: Reader, key: Hashable, field: n.Symbol, outer: Sequence[Axis], init: n.Expr | None) -> Any:
    if field.allocatable:
        return _RAGGED if outer else None
    axes = (*(Axis.of(dim.upper or 0) for dim in field.dims), *outer)
    if derived := field.type.derived:
        initial = dict(zip(derived.fields, init.values, strict=True)) if isinstance(init, n.Structure) else {}
        return _fresh(r, key, derived, axes, {}, initial)
    if isinstance(init, n.Table):
        return replace(r.b.table(init), axes=axes)
    if field.type.base is n.Base.CHARACTER:
        text = number((constants.evaluate(init) or "").ljust(constants.integer(field.type.length) or 0))
        return Opaque("an array of strings cannot be made") if axes else text
    return Value(init or convert(build.ZERO, field.type), axes)


def parts(r: Reader, key: Hashable, values: dict[str, Any]) -> Record:
    for name, thing in values.items():
        r.bind((key, name), thing)
    return Record(key, tuple(values))


# ---------------------------------------------------------------- at the end of an entry


@dataclass(frozen=True)
class Change:
    designator: n.Expr
    old: Any
    new: Any


class Results:
    """Gathers the variables that have new values, and then stores them all at once."""

    def __init__(self, r: Reader, start: dict[Any, Any]) -> None:
        self.r, self.start = r, start
        self.changes: list[Change] = []
        self._holders: dict[Hashable, str] = {}

    def add(self, name: str, designator: n.Expr, old: Any, new: Any, lasting: bool, renewed: bool = False) -> None:
        """`lasting`: it is part of the model. `renewed`: its record has just been allocated."""
        symbol = memory(designator)[-1]
        if isinstance(new, Opaque):
            if new is old:
                return
            raise Unsupported(new.reason, new.hint)
        if lasting:
            self._claim(name, new)
        _check(name, symbol, old, new)
        if not isinstance(old, Record):
            if new != old or renewed:
                self.changes.append(Change(designator, old, new))
            return
        if new != old and symbol.allocatable:
            self.changes.append(Change(designator, old, new))
            renewed = True
        if new is not None:
            assert old.type
            element = _element(designator, symbol.rank, len(old.axes) - symbol.rank)
            for field, part in _fields(old.type).items():
                before, after = self.start[old.key, field], self.r.names[new.key, field]
                self.add(f"{name}.{field}", n.Component(element, part), before, after, lasting, renewed)

    def _claim(self, name: str, thing: Any) -> None:
        """Two variables of the model that are one object in NumPy would be two in JAX."""
        if isinstance(thing, Record):
            places: set[Any] = {thing.key}
        elif isinstance(thing, Value) and thing.axes:
            places = self.r.b.aliases(thing)
            if any(self.r.b.read_only.get(path[0], ("",))[0].endswith("constant") for path in places):
                raise Unsupported(f"{name} would be a view of a constant", "Assign a .copy().")
        else:
            return
        if other := next((self._holders[place] for place in places if place in self._holders), None):
            raise Unsupported(f"{other} and {name} may be left as views of one array", "Assign a .copy().")
        self._holders[thing.key if isinstance(thing, Record) else memory(thing.element)] = name

    def store(self) -> None:
        b = self.r.b
        written = {memory(change.designator)[0] for change in self.changes}

        def held(expr: n.Expr) -> n.Expr:
            return b.hold(Value(expr), "size").element if written & symbols(expr).keys() else expr

        def safe(change: Change) -> Change:
            new = change.new
            if new is None:
                return change
            if isinstance(new, Value) and written & symbols(new.element).keys():
                new = b.hold(new, "new")
            axes = new.axes if new.axes == change.old.axes else tuple(Axis(held(x.size), x.room) for x in new.axes)
            return replace(change, new=replace(new, axes=axes, present=new.present and held(new.present)))

        for change in [safe(change) for change in self.changes]:
            _store(b, change.designator, change.old, change.new)


def _check(name: str, symbol: n.Symbol, old: Any, new: Any) -> None:
    if new is None and (symbol.allocatable or symbol.optional):
        return
    records = isinstance(old, Record) and isinstance(new, Record) and old.type is new.type
    values = isinstance(old, Value) and isinstance(new, Value) and new.mask is None and new.narrowest is None
    if not (records or values) or len(old.axes) != len(new.axes):
        raise Unsupported(f"{name} is declared as {describe(old)}, but ends as {describe(new)}", "Make them agree.")


def _store(b: Builder, designator: n.Expr, old: Any, new: Any) -> None:
    symbol = memory(designator)[-1]
    if not symbol.allocatable:
        if new is not None:
            with b.only_if(new.present):
                renewed = any(part.allocatable for part in memory(designator))
                b.store(replace(old, axes=new.axes) if renewed else old, new)
        return
    if isinstance(new, Value) and new.present is None and new.axes == old.axes and new.axes:
        b.store(old, new)
        return
    present = build.FALSE if new is None else new.present or build.TRUE
    with b.into() as filled:
        if isinstance(new, Value) and new.base is n.Base.CHARACTER and not new.axes:
            b.store(old, new)
        elif new is not None:
            b.emit(n.Allocate(designator, build.dims_of(axis.size for axis in new.axes)))
            if isinstance(new, Value):
                b.store(replace(old, axes=new.axes), new)
    freed = n.Deallocate(designator, pos=b.pos)
    if isinstance(present, n.Literal):
        b.out += filled or [freed]
    else:
        b.emit(n.If(present, tuple(filled), (freed,)))
