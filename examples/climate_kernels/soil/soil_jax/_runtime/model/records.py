"""Derived types, groups of module variables and the model, as users see them."""

import difflib
import inspect
from collections.abc import Mapping
from numbers import Integral
from typing import Any, ClassVar, Self

from .variables import Record, Variable


class Public:
    """A dataclass whose fields take the declared dtypes, and have their axes in the package's layout."""

    _variables: ClassVar[Mapping[str, Variable]]
    _internal: ClassVar[type[Record]]
    _boundary: ClassVar[Any]

    def __init__(self, /, *ordered: Any, **values: Any) -> None:
        if ordered:
            parameters = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in self._variables]
            values = inspect.Signature(parameters).bind_partial(*ordered, **values).arguments
        given = {name: self._adopt(name, value) for name, value in values.items()}
        for name, variable in self._variables.items():
            vars(self)[name] = given[name] if name in given else self._boundary.outward(variable, variable.new())

    @classmethod
    def array(cls, shape: int | tuple[int, ...]) -> Self:
        """An array of records with default values: one instance, whose fields have `shape` in front."""
        shape = cls._boundary.shown(tuple(shape) if isinstance(shape, tuple | list) else (shape,))
        records: Self = cls._boundary.outward(Variable(cls._internal, shape), cls._internal.array(shape))
        return records

    def replace(self, /, **changes: Any) -> Self:
        """A copy with some fields changed. A dict changes part of a field: `replace(canopy={"vcmax": 60.0})`."""
        kept = {name: self._boundary.keep(field, getattr(self, name)) for name, field in self._variables.items()}
        return self._of(kept | self._changed(changes))

    def __setattr__(self, name: str, value: Any) -> None:
        self._boundary.assign(self, name, value)

    def __reduce__(self) -> Any:
        return _rebuild, (getattr(self, "_internal", type(self)), self._fields())

    @classmethod
    def _of(cls, fields: Mapping[str, Any]) -> Self:
        """An instance with these fields, unchecked."""
        record = object.__new__(cls)
        vars(record).update(fields)
        return record

    @classmethod
    def _typed(cls, fields: Mapping[str, Any]) -> "Public":
        """The same, of the class that its tag stands for, if it is one of a family of types."""
        tag = fields.get("type_tag")
        known = isinstance(tag, Integral)
        return next((each for each in cls.__subclasses__() if known and vars(each)["_tag"] == tag), cls)._of(fields)

    def _fields(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name in self._variables}

    def _changed(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        changed = {}
        for name, value in changes.items():
            old = vars(self).get(name)
            if isinstance(old, Public) and isinstance(value, Mapping):
                changed[name] = old.replace(**value)
            else:
                changed[name] = self._adopt(name, value)
        return changed

    def _adopt(self, name: str, value: Any) -> Any:
        if name not in self._variables:
            near = difflib.get_close_matches(name.lower(), self._variables) or list(self._variables)[:20]
            raise AttributeError(f"{type(self).__name__} has no field {name!r}; it has {', '.join(near) or 'none'}")
        variable = self._variables[name]
        return self._boundary.keep(variable, self._boundary.convert(variable, value, f"{type(self).__name__}.{name}"))


class Model(Public):
    """The base of a package's `Model`. Its fields are the groups of module, COMMON and SAVE variables."""


def public(cls: type[Record]) -> Any:
    """The class through which users give and get values of a derived type."""
    return cls._public


def _rebuild(cls: Any, fields: Mapping[str, Any]) -> Any:
    return getattr(cls, "_public", cls)._of(fields)
