"""Calls a translated procedure for a method of the model."""

import dataclasses
import re
import traceback
from collections import namedtuple
from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np

from . import sizes
from .boundary import Boundary, describe, padded
from .labels import check_labels
from .records import Model, Public
from .variables import Variable, shape_of


class _Required:
    def __repr__(self) -> str:
        return "<required>"


REQUIRED: Any = _Required()  # Python wants a default for every parameter after the first that has one
_SITE = re.compile(r"(.* \(\S+:\d+\))")  # as the docstring of a procedure or a loop's body starts
_SHAPES_DIFFER = re.compile(r"broadcast|same shape|shape.mismatch", re.IGNORECASE)


@dataclasses.dataclass(eq=False)
class Entry:
    """A procedure of a NumPy package, called as `function([m,] *arguments)`."""

    name: str
    function: Callable[..., Any]
    variables: Mapping[str, Variable]  # a function's result, then the arguments in order
    returns: tuple[str, ...] = ()  # those that `function` returns; it changes the others in place
    takes_state: bool = False
    writes_state: bool = False

    def __call__(self, model: Model, /, **given: Any) -> Any:
        check_labels(self, model._boundary, given)
        groups = {name: _Group(model, name) for name in model._variables}
        # An argument may be a module variable's own array, which must not change under it.
        access = "copy" if self.writes_state else "read"
        try:
            with np.errstate(all="ignore"):
                m = SimpleNamespace(**groups, _boundary=model._boundary)
                outputs = self.run(self, model._boundary, self.arguments(model._boundary, m, given, access), m)
        finally:
            for group in groups.values():
                group._store()
        return self.result(outputs, model)

    def arguments(self, boundary: Boundary, m: Any, given: Mapping[str, Any], access: str) -> dict[str, Any]:
        """All of them as the function takes them, for the state `m` and those that the user gave."""
        return _Arguments(self, boundary, m, given, access).complete()

    def run(self, form: Any, boundary: Boundary, values: dict[str, Any], m: Any) -> dict[str, Any]:
        """The outputs by name. `form` has a `function`, and says what it `returns` and whether it `takes_state`."""
        try:
            returned = form.function(*[m] * form.takes_state, *values.values())
        except (TypeError, ValueError) as error:
            if misfit := self._misfit(error, boundary, values):
                raise ValueError(misfit) from error
            raise
        if form.returns:
            values.update(zip(form.returns, returned if len(form.returns) > 1 else [returned], strict=True))
        return {name: boundary.outward(self.variables[name], values[name]) for name in self._outputs}

    def _misfit(self, error: Exception, boundary: Boundary, values: dict[str, Any]) -> str:
        """No declaration ties assumed shapes together, so a wrong one shows only where the arrays meet."""
        frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
        docstrings = [str(text) for frame in frames for text in frame.f_code.co_consts[:1]]
        sites = [found[1] for text in docstrings if (found := _SITE.match(text))]
        given = [
            f"{name} {boundary.shown(shape_of(value))}"
            for name, value in values.items()
            if value is not None and None in self.variables[name].shape
        ]
        is_users = any(str(frame.f_globals.get("__name__")).endswith(".model.replacement") for frame in frames)
        if is_users or not (sites and given and _SHAPES_DIFFER.search(str(error))):
            return ""
        return (
            f"arrays of different shapes meet in {sites[-1]}. "
            f"Check the arguments of {self.name} whose shapes are not declared: {', '.join(given)}"
        )

    @cached_property
    def _outputs(self) -> tuple[str, ...]:
        return tuple(name for name, variable in self.variables.items() if variable.intent != "in")

    def result(self, outputs: Mapping[str, Any], model: Model) -> Any:
        names, values = self._outputs, [outputs[name] for name in self._outputs]
        if self.writes_state:
            return _result(self.name, (*names, "model"), (*values, model))
        if len(names) == 1 and self.variables[names[0]].intent == "result":
            return values[0]
        return _result(self.name, names, tuple(values))

    def label(self, argument: str) -> str:
        return f"argument {argument!r} of {self.name}"


def is_request(variable: Variable, value: Any) -> bool:
    """Whether the value only says if an OPTIONAL output is wanted."""
    return variable.optional and variable.intent == "out" and isinstance(value, bool)


@cache
def _result_class(name: str, fields: tuple[str, ...]) -> Any:
    def reduce(self: Any) -> Any:
        return _result, (name, fields, tuple(self))

    return type(f"{name}_result", (namedtuple("result", fields),), {"__reduce__": reduce, "__slots__": ()})


def _result(name: str, fields: tuple[str, ...], values: tuple[Any, ...]) -> Any:
    return _result_class(name, fields)(*values)


class _Group:
    """The variables of one group as procedures see them. Only those that a call touches cost anything."""

    def __init__(self, model: Model, name: str) -> None:
        self._name = name
        self._group: Public = getattr(model, name)

    def __getattr__(self, name: str) -> Any:
        group = self._group
        value = getattr(group, name)
        value = group._boundary.inward(group._variables[name], value, f"model.{self._name}.{name}", "share", False)
        setattr(self, name, value)
        return value

    def _store(self) -> None:
        """An error may leave a variable with a copy for each trip of a loop. It then keeps its value from before."""
        group = self._group
        for name, value in vars(self).items():
            rank = value.ndim if isinstance(value, np.ndarray) else 0
            if not name.startswith("_") and rank <= len(group._variables[name].shape):
                vars(group)[name] = group._boundary.outward(group._variables[name], value)


class _Arguments:
    """The arguments of one call: those given, the sizes that follow from them, and the rest at their defaults."""

    def __init__(self, entry: Entry, boundary: Boundary, m: Any, given: Mapping[str, Any], access: str) -> None:
        self.entry, self.boundary, self.m = entry, boundary, m
        self.variables = {name: variable for name, variable in entry.variables.items() if variable.intent != "result"}
        self.values: dict[str, Any] = {}
        self.origins: dict[str, str] = {}  # the array from whose shape a size was taken
        self.requested: list[str] = []
        for name, value in given.items():
            variable = self.variables[name]
            if value is REQUIRED:
                raise TypeError(f"{entry.label(name)} is missing")
            if is_request(variable, value):
                self.requested += [name] * value
            elif value is not None:
                how = access if variable.intent == "in" else "copy"
                self.values[name] = boundary.inward(variable, value, entry.label(name), how, variable.static)

    def complete(self) -> dict[str, Any]:
        given = list(self.values)
        while self._infer_one(given):
            pass
        for name in given:
            self._check(name)
        return {name: self[name] for name in self.variables}

    def __getitem__(self, name: str) -> Any:
        if name == "model":
            return self.m
        if name not in self.values:
            self.values[name] = self._default(name, self.variables[name])
        return self.values[name]

    def _formulas(self, name: str) -> Iterator[tuple[str, int]]:
        """Each formula in the declaration of a given argument, with the extent that it should come to."""
        for formula, extent in zip(self.variables[name].shape, shape_of(self.values[name]), strict=False):
            if isinstance(formula, str):
                yield formula, extent

    def _infer_one(self, given: list[str]) -> bool:
        for array in given:
            for formula, extent in self._formulas(array):
                unknown = [name for name in sizes.mentioned(formula) if name not in self.values and name != "model"]
                if len(unknown) != 1 or (name := unknown[0]) not in sizes.solvable(formula):
                    continue
                size = sizes.solve(formula, name, extent, self.__getitem__)
                if size is not None:
                    self.values[name], self.origins[name] = self.variables[name].type(size), array
                    return True
        return False

    def _extent(self, formula: Any, name: str) -> Any:
        if not isinstance(formula, str):
            return formula
        try:
            return max(sizes.evaluate(formula, self.__getitem__), 0)
        except (ArithmeticError, IndexError, TypeError) as error:
            raise type(error)(f"{self.entry.label(name)} has the extent {formula}: {error}") from None

    def _check(self, name: str) -> None:
        variable, shown = self.variables[name], self.boundary.shown
        for formula, extent in self._formulas(name):
            if self._extent(formula, name) != extent:
                wanted = tuple(self._extent(each, name) for each in variable.shape)
                taken = [
                    f"{size} from {array}" for size, array in self.origins.items() if size in sizes.mentioned(formula)
                ]
                raise ValueError(
                    f"{self.entry.label(name)} must {describe(shown(variable.shape))}, "
                    f"here {describe(shown(wanted)).removeprefix('have shape ')}"
                    f"{' with ' + ' and '.join(taken) if taken else ''}, "
                    f"but it has shape {shown(shape_of(self.values[name]))}"
                )
        if isinstance(variable.length, str):
            self.values[name] = padded(self.values[name], self._extent(variable.length, name), self.entry.label(name))

    def _default(self, name: str, variable: Variable) -> Any:
        label = self.entry.label(name)
        if name in self.requested and variable.allocatable:
            raise TypeError(f"{label} is allocatable; ask for it by passing an array, of any size")
        if variable.allocatable or (variable.optional and name not in self.requested):
            return None
        if variable.intent != "out" and variable.initial is None:
            raise TypeError(f"{label} is missing, and does not follow from the shapes of the others")
        if None in variable.shape or (variable.type is str and variable.length is None):
            raise TypeError(f"{label} must be given a value, since its size does not follow from the others")
        shape = tuple(self._extent(formula, name) for formula in variable.shape)
        sized = dataclasses.replace(variable, shape=shape, length=self._extent(variable.length, name))
        return self.boundary.blank(sized, label)
