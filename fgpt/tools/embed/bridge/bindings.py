"""Ties the package's values to the Fortran's memory. A binding is made once for each layout, and serves many calls."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from .channels import MEMORY, Item, Places

Array = np.ndarray[Any, Any]
Path = tuple[str, ...]
_DTYPES = {"i": "i", "r": "f", "c": "c", "l": "i", "s": "V"}


class Unsupported(RuntimeError):
    """The call cannot be carried out exactly."""


class Allocation(NamedTuple):
    """What an allocatable must become."""

    exists: bool = False
    lower: tuple[int, ...] = ()
    shape: tuple[int, ...] = ()
    length: int = 0  # of a string
    type_name: str = ""


@dataclass
class Results:
    values: list[tuple[Leaf, Any]] = field(default_factory=list)
    allocations: dict[str, Allocation] = field(default_factory=dict)  # what must change before they all fit


@dataclass(frozen=True)
class Site:
    """Where a variable or field stands in the package, and what the entry does with it."""

    reversed: bool  # the package shows axes in C's order
    spellings: Mapping[str, str]  # Fortran's names of fields and classes, where they differ
    reads: frozenset[Path]
    writes: frozenset[Path]
    path: Path = ()
    static: bool = False

    def inside(self, name: str, declaration: Any = None) -> Site:
        return replace(self, path=(*self.path, name), static=self.static or bool(declaration and declaration.static))

    def meets(self, paths: frozenset[Path]) -> bool:
        return any(path[: len(self.path)] == self.path[: len(path)] for path in paths)

    def shown(self, axes: Any) -> Any:
        return axes[::-1] if self.reversed else axes

    def fortran(self, name: str) -> str:
        return self.spellings.get(name, name)


def boxed(value: Any) -> Array:
    box = np.empty((), object)
    box[()] = value
    return box


class Leaf:
    """Data of an intrinsic type. `items` has one for each of the records that it is a field of."""

    def __init__(self, declaration: Any, items: Array, site: Site) -> None:
        self.items, self.item = items, (item := items.flat[0])
        self.site, self.written, self.used = site, site.meets(site.writes), site.meets(site.reads | site.writes)
        self.dtype = np.dtype(f"{_DTYPES[item.code]}{item.size}")
        self.shape = (*items.shape, *site.shown(item.shape))
        self._own = slice(item.place + 1, item.place + 1 + len(item.shape))
        # Records are evenly spaced, so a field of them all is one array.
        steps = np.minimum(np.eye(items.ndim, dtype=int), np.array(items.shape, int) - 1)
        self._next = [items[tuple(step)].place for step in steps]
        self._is_empty = 0 in (*self.shape, item.size)
        wanted = {"l": np.bool_, "s": str}.get(item.code, self.dtype.type)
        if np.dtype(declaration.type) != np.dtype(wanted) or len(declaration.shape) != len(item.shape):
            raise Unsupported(f"{item.name} has another kind or rank than was translated. Use the flags of the build.")

    def view(self, places: Places) -> Array:
        if self._is_empty:
            return np.zeros(self.shape, self.dtype)
        address, strides = places[self.item.place], self.site.shown(places[self._own])
        if self._next:
            strides = [*(places[other] - address for other in self._next), *strides]
        return np.ndarray(self.shape, self.dtype, MEMORY, address - 1, strides)

    def read(self, places: Places) -> Any:
        view = self.view(places)
        if self.item.code == "l":
            return view != 0
        if self.item.code == "s":
            texts = [text.tobytes().decode("utf-8", "surrogateescape") for text in view.flat]
            return np.array(texts, object).reshape(self.shape)[()]
        # JAX keeps a static value for as long as the code that it compiled for it.
        return view[()] if not self.shape else view.copy() if self.site.static else view

    def stored(self, value: Any) -> Array:
        """A result in the form that the Fortran holds it in."""
        array = np.asarray(value, object if isinstance(value, str) else None)
        if array.shape != self.shape:
            raise Unsupported(f"{self.item.name} came back with the shape {array.shape}, not {self.shape}")
        if self.item.code != "s":
            return array
        texts = b"".join(encoded(text).ljust(self.item.size)[: self.item.size] for text in array.flat)
        return np.ndarray(self.shape, self.dtype, texts)

    def store(self, places: Places, value: Array) -> None:
        view = self.view(places)
        # Old code passes constants, in memory that cannot be written, for arguments that this call leaves alone.
        if view.nbytes > 1 << 12 or view.tobytes() != value.astype(self.dtype, copy=False).tobytes():
            view[...] = value

    def collect(self, value: Any, results: Results) -> None:
        results.values.append((self, self.stored(value)))

    def leaves(self) -> Iterator[Leaf]:
        yield self


def encoded(text: str) -> bytes:
    return str(text).encode("utf-8", "surrogateescape")


class Allocatable:
    """One for each of the records that it is a field of. An optional argument and a pointer count too."""

    def __init__(self, declaration: Any, items: Array, site: Site) -> None:
        self.declaration, self.items, self.site = declaration, items, site
        self.parts = {
            index: _bound(declaration, boxed(item), site) for index, item in np.ndenumerate(items) if item.code != "n"
        }

    def read(self, places: Places) -> Any:
        values = np.empty(self.items.shape, object)
        for index, part in self.parts.items():
            values[index] = part.read(places)
        return values[()]

    def collect(self, values: Any, results: Results, lower: list[Any]) -> None:
        for index, item in np.ndenumerate(self.items):
            value = values[index] if index else values
            value = np.asarray(value)[()] if hasattr(value, "codes") else value  # a string that the data chose
            wanted = self._allocation(value, item, [1 if low is None else int(np.asarray(low)[index]) for low in lower])
            if wanted != _allocation_of(item):
                results.allocations[item.name] = wanted
            elif value is not None:
                self.parts[index].collect(value, results)

    def _allocation(self, value: Any, item: Item, lower: list[int]) -> Allocation:
        declaration, length, type_name = self.declaration, 0, ""
        if value is None:
            return Allocation()
        if declaration.is_record:
            shape = _records_shape(value) if declaration.shape else ()
            tags = np.ravel(getattr(value, "type_tag", ()))[:1].tolist()
            cls = next((each for each in _variants(declaration) if [each._tag] == tags), declaration.type._public)
            type_name = self.site.fortran(cls.__name__)
        else:
            shape = np.shape(value)
        if declaration.type is str:
            texts = np.asarray(value, object).flat
            length = declaration.length if declaration.length else max(map(len, map(encoded, texts)), default=0)
        shape = self.site.shown(shape)
        bounds = tuple(low if extent else 1 for low, extent in zip(lower, shape, strict=True))
        return Allocation(True, bounds, shape, length, type_name)

    def leaves(self) -> Iterator[Leaf]:
        for part in self.parts.values():
            yield from part.leaves()


def _allocation_of(item: Item) -> Allocation:
    return Allocation(item.code != "n", item.lower, item.shape, item.size * (item.code == "s"), item.type_name)


def _records_shape(records: Any) -> tuple[int, ...]:
    for name, declaration in records._variables.items():
        value = getattr(records, name)
        if declaration.allocatable:
            return tuple(np.shape(value))
        shape = _records_shape(value) if declaration.is_record else np.shape(value)
        return tuple(shape[: len(shape) - len(declaration.shape)])
    return ()


def _variants(declaration: Any) -> list[Any]:
    """The classes for the extensions of a type."""
    return list(declaration.type._public.__subclasses__())


class Members:
    """The fields of a record, the variables of a module, or the arguments of an entry."""

    def __init__(self, declarations: Mapping[str, Any], items: Mapping[str, Array], site: Site) -> None:
        self.parts: dict[str, Leaf | Allocatable | Record] = {}
        self.constants: dict[str, Any] = {}
        self._bounds: dict[str, list[str]] = {}
        for name, each in items.items():
            declaration, inner = declarations[name], site.inside(name, declarations[name])
            if declaration.allocatable:
                self.parts[name] = Allocatable(declaration, each, inner)
                self._bounds[name] = [f"{site.fortran(name)}_lbound{k + 1}" for k in range(len(declaration.shape))]
                self._give_bounds(declarations, each, self._bounds[name], inner)
            elif each.flat[0].code != "n":
                self.parts[name] = _bound(declaration, each, inner)
        self.written = [name for name in self.parts if site.inside(name).meets(site.writes)]

    def _give_bounds(self, declarations: Mapping[str, Any], items: Array, names: list[str], site: Site) -> None:
        for axis, name in enumerate(names):
            lower = np.array([item.lower[axis] if item.lower else 1 for item in items.flat], np.int32)
            if name in declarations:
                self.constants[name] = lower.reshape(items.shape)[()]
            elif (lower != 1).any() and site.meets(site.reads | site.writes):
                raise Unsupported(
                    f"{items.flat[np.argmax(lower != 1)].name} does not count from 1, as the translation takes it to. "
                    "Embed it with --lower-bound and its name."
                )

    def read(self, places: Places) -> dict[str, Any]:
        return self.constants | {name: part.read(places) for name, part in self.parts.items()}

    def collect(self, values: Mapping[str, Any], results: Results) -> None:
        for name in self.written:
            part = self.parts[name]
            if isinstance(part, Allocatable):
                part.collect(values[name], results, [values.get(bound) for bound in self._bounds[name]])
            else:
                part.collect(values[name], results)

    def leaves(self) -> Iterator[Leaf]:
        for part in self.parts.values():
            yield from part.leaves()


class Record:
    """A derived type. An array of them is one record, whose fields have the array's axes in front."""

    def __init__(self, declaration: Any, items: Array, site: Site) -> None:
        first, self.cls = items.flat[0], declaration.type._public
        elements = np.empty((*items.shape, *site.shown(first.shape)), object)
        for index, item in np.ndenumerate(items):
            own = np.array(item.elements, object).reshape(item.shape, order="F")
            elements[(*index, ...)] = own.T if site.reversed else own
        if first.type_name == "?":
            raise Unsupported(f"{first.name} has a type that the entry does not know. Add its file to the sources.")
        variant = next((v for v in _variants(declaration) if site.fortran(v.__name__) == first.type_name), None)
        names = variant._own if variant else {name: name for name in self.cls._variables}
        fields = {
            kept: np.array([each[site.fortran(name)] for each in elements.flat], object).reshape(elements.shape)
            for name, kept in names.items()
            if elements.size and site.fortran(name) in elements.flat[0]
        }
        self.members = Members(self.cls._variables, fields, site)
        if others := self.cls._variables.keys() - fields.keys() - self.members.constants.keys():
            blank = (variant or self.cls).array(elements.shape)
            self.members.constants |= {name: getattr(blank, name) for name in others}

    def read(self, places: Places) -> Any:
        values = self.members.read(places)
        return self.cls._of({name: values[name] for name in self.cls._variables})

    def collect(self, value: Any, results: Results) -> None:
        self.members.collect(vars(value), results)

    def leaves(self) -> Iterator[Leaf]:
        return self.members.leaves()


def _bound(declaration: Any, items: Array, site: Site) -> Leaf | Record:
    return Record(declaration, items, site) if declaration.is_record else Leaf(declaration, items, site)
