"""Work on single procedures that is kept between runs, under a fingerprint of all that it depends on.

Symbols, derived types and tables have identity, so each gets a name for the run. A fingerprint covers those names and
their declarations, and a stored value refers to them by name. Names that differ between runs only cause misses.
"""

import dataclasses
import io
import marshal
import pickle
from collections.abc import Callable, Iterable, Mapping, Set
from enum import Enum
from functools import cache
from hashlib import blake2b
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np

from fgpt.cache import Store
from fgpt.ir import nodes as n
from fgpt.ir.errors import Position
from fgpt.ir.walk import full_name

T = TypeVar("T")
Named = n.Symbol | n.DerivedType | n.Table
Mentioned = dict[Named, None]

_PLAIN = {str, int, bool, float, complex, bytes, type(None)}
_NAMED = {n.Symbol, n.DerivedType, n.Table}


def _named(name: str) -> Named:
    """Stands in a pickle for what has this name. `_Unpickler` looks it up instead."""
    raise NotImplementedError


class _Unpickler(pickle.Unpickler):
    named: Mapping[str, Named]

    def find_class(self, module: str, name: str) -> Any:
        return self.named.__getitem__ if name == _named.__name__ else super().find_class(module, name)


@cache
def _parts(cls: Any) -> Callable[[Any], Any]:
    if not dataclasses.is_dataclass(cls):
        return lambda item: item.__reduce_ex__(2)[1:3]
    return attrgetter(*(field.name for field in dataclasses.fields(cls)), "__class__.__name__")


class ProcedureCache:
    """For one translation of one program. `Effects.kept` is the way to use it."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._names: dict[Named, str] = {}
        self._named: dict[str, Named] = {}

    def get(self, fingerprint: bytes, key: object, compute: Callable[[], T]) -> T:
        """What `compute` gave in an earlier run, or else gives now."""
        place = fingerprint.hex() + (key if isinstance(key, str) else self.fingerprint(key).hex())
        if data := self.store.get(place):
            unpickler = _Unpickler(io.BytesIO(data))
            unpickler.named = self._named
            try:
                return unpickler.load()  # type: ignore[no-any-return]
            except KeyError:  # it refers to a variable that only its own run had named
                pass
        value, buffer = compute(), io.BytesIO()
        pickler = pickle.Pickler(buffer, pickle.HIGHEST_PROTOCOL)
        pickler.dispatch_table = {**dict.fromkeys(_NAMED, self._reference), n.Type: _type}
        try:
            pickler.dump(value)
        except KeyError:  # it refers to one that the fingerprint does not cover
            return value
        self.store.put(place, buffer.getvalue())
        return value

    def fingerprint(self, tree: object, others: Iterable[bytes] = ()) -> bytes:
        """Of plain data and IR, with the declarations of all that it mentions."""
        mentioned: Mentioned = {}
        digests = [self._digest(tree, mentioned), *others]
        for each in (waiting := list(mentioned)):
            digest, more = self._remembered(each)
            digests.append(digest)
            if not more.keys() <= mentioned.keys():
                waiting += [other for other in more if other not in mentioned]
                mentioned |= more
        return blake2b(b"".join(digests), digest_size=20).digest()

    def _remembered(self, item: Any) -> tuple[bytes, Mentioned]:
        """A statement or declaration keeps its digest, so that a pass costs only what it changes."""
        if item._digest is None:
            mentioned: Mentioned = {}
            parts = _parts(item.__class__)(item)
            plain = [part if part.__class__ in _PLAIN else ... for part in parts]  # most are, and need no search
            rest = [part for part in parts if part.__class__ not in _PLAIN]
            item._digest = self._digest([marshal.dumps(plain, 2), *rest], mentioned), mentioned
        return item._digest  # type: ignore[no-any-return]

    def _digest(self, tree: object, mentioned: Mentioned) -> bytes:
        words: list[object] = []
        stack, names = list[Any]([tree]), self._names
        while stack:
            item = stack.pop()
            cls = item.__class__
            if cls is n.Var or cls in _NAMED:
                mentioned[item := item.symbol if cls is n.Var else item] = None
                words.append([names.get(item) or self._name(item)])
            elif cls is n.Binary:
                words.append((item.op,))
                stack += (item.left, item.right)
            elif cls is n.Index:
                words.append((len(item.subscripts), item.or_nan))
                stack += (item.base, *item.subscripts)
            elif cls is n.Literal and item.value.__class__ in _PLAIN and not item.type.length:
                words.append([item.value, item.type.base._value_, item.type.kind])
            elif cls in _PLAIN:
                words.append(item)
            elif cls is tuple or cls is list:
                words.append((len(item),))
                stack += item
            elif cls is n.Type and not (item.length or item.derived):
                words.append((item.base._value_, item.kind, item.polymorphic))
            elif cls is n.Storage:
                words.append(item._value_)
            elif cls is dict:
                words.append(("dict", len(item)))
                stack += item.items()
            elif cls is Position:
                words.append((item.file, item.line, item.text))
            elif isinstance(item, n.Stmt):
                digest, more = self._remembered(item)
                words.append([digest])
                mentioned |= more
            elif isinstance(item, n.Annotated):
                stack += _parts(cls)(item)
            else:
                stack.append(self._spelled(item, mentioned))
        return blake2b(marshal.dumps(words, 2), digest_size=20).digest()  # later versions show which are shared

    def _spelled(self, item: Any, mentioned: Mentioned) -> object:
        if isinstance(item, Enum | type):
            return str(item)
        if isinstance(item, np.ndarray | np.generic):
            return item.dtype.str, item.shape, item.tolist() if item.dtype == object else item.tobytes()
        if isinstance(item, Mapping):
            return dict(item)
        if isinstance(item, Set):
            inner: Mentioned = {}
            digests = sorted(self._digest(each, inner) for each in item)
            mentioned |= dict.fromkeys(sorted(inner, key=self._names.__getitem__))
            return "set", *digests
        return type(item).__name__, _parts(item.__class__)(item)

    def _name(self, item: Named) -> str:
        if isinstance(item, n.Table):
            name = self._remembered(item)[0].hex()
        else:
            name = f"{item.owner} {full_name(item) if isinstance(item, n.Symbol) else item}"
        while name in self._named:
            name += "'"
        self._names[item], self._named[name] = name, item
        return name

    def _reference(self, item: Named) -> Any:
        is_new = item not in self._names and isinstance(item, n.Symbol) and item.temporary
        return item.__reduce_ex__(2) if is_new else (_named, (self._names[item],))


def _type(type: n.Type) -> Any:
    """Two types are told by their identity."""
    return "BOX" if type is n.BOX else "PROCEDURE" if type is n.PROCEDURE else type.__reduce_ex__(2)
