"""A generic name as a method of the model: it calls the specific procedure that takes the arguments."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .boundary import Boundary
from .entry import REQUIRED, Entry, is_request
from .variables import Variable, shape_of

Method = Callable[..., Any]
Classes = Mapping[str, tuple[str, ...]]  # by argument, the types of a family that it may have


def add_generics(model: Any, entries: Mapping[str, Entry], generics: Mapping[str, Mapping[str, Classes]]) -> Any:
    """Give the class `model` a method for each generic name. It may take the place of a specific's own."""
    methods = {
        generic: _dispatcher(generic, [(getattr(model, name), entries[name], own) for name, own in specifics.items()])
        for generic, specifics in generics.items()
    }
    for generic, method in methods.items():
        setattr(model, generic, method)
    return methods


def _dispatcher(generic: str, specifics: list[tuple[Method, Entry, Classes]]) -> Method:
    def call(self: Any, /, *args: Any, **keywords: Any) -> Any:
        fitting, reasons = [], []
        for method, entry, classes in specifics:
            try:
                given = inspect.signature(method).bind(self, *args, **keywords)
                given.apply_defaults()
                fitting.append((_misfit(self._boundary, entry, classes, given.arguments), classes, method))
            except (TypeError, ValueError) as error:
                reasons.append(f"\n  {entry.name}: {error}")
        if not fitting:
            raise TypeError(f"no procedure of {generic} takes these arguments:{''.join(reasons)}")
        # Of the procedures of a type and of its extensions, the one that overrides the others stands first.
        cost, classes, method = min(fitting, key=lambda each: each[0])
        if len(rivals := [each[2].__name__ for each in fitting if each[:2] == (cost, classes)]) > 1:
            raise TypeError(f"these arguments of {generic} fit {' and '.join(rivals)} alike; call one by its name")
        return method(self, *args, **keywords)

    call.__name__ = generic
    call.__doc__ = "\n\n".join(
        [f"The generic {generic}. The types and ranks of the arguments choose among these."]
        + [f"{entry.name}: {inspect.getdoc(method)}" for method, entry, _ in specifics]
    )
    return call


def _misfit(boundary: Boundary, entry: Entry, classes: Classes, arguments: Mapping[str, Any]) -> tuple[int, ...]:
    """How far the arguments are from the declarations."""
    costs, omitted = [], 0
    for name, value in list(arguments.items())[1:]:
        variable = entry.variables[name]
        if value is REQUIRED:
            raise TypeError(f"{name} is missing")
        if value is None or is_request(variable, value):
            omitted += value is None and not variable.optional
            continue
        converted = boundary.convert(variable, value, name)
        if (rank := len(shape_of(converted))) != len(variable.shape):
            raise TypeError(f"{name} must have rank {len(variable.shape)}, not {rank}")
        if name in classes and _dynamic_type(converted) not in classes[name]:
            raise TypeError(f"{name} must be a {' or a '.join(classes[name])}")
        costs.append(_conversion(variable, value))
    return *map(costs.count, (3, 2, 1)), omitted


def _dynamic_type(record: Any) -> str:
    """A record that a traced call has given has the class of its whole family, and may not know its type yet."""
    tag = getattr(record, "type_tag", None)
    if tag is None or "_tag" in vars(type(record)):
        return type(record).__name__
    return type(record._typed({**vars(record), "type_tag": int(np.ravel(tag)[0])})).__name__


def _conversion(variable: Variable, value: Any) -> int:
    """0 for the same type and kind, 1 for a Python number of that type, 2 for another kind, 3 for another type."""
    if not (isinstance(variable.type, type) and issubclass(variable.type, np.generic)):
        return 0
    wanted = np.dtype(variable.type)
    own = hasattr(value, "dtype") and not getattr(value, "weak_type", False)
    given = value.dtype if hasattr(value, "dtype") else np.asarray(value).dtype
    given = given if own or given.kind != "i" else np.dtype(np.int32)
    return 0 if given == wanted else 1 + own if given.kind == wanted.kind else 3
