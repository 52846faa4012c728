"""Carries values between users and procedures: checks, dtypes, axis order, and the padding of strings."""

import dataclasses
import inspect
import reprlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .labels import arranged, is_labelled
from .records import Model, Public
from .variables import (
    Record,
    Shape,
    Variable,
    each,
    from_bytes,
    is_object_array,
    length_of,
    shape_of,
    to_bytes,
    with_length,
)

Outer = tuple[Shape, ...]  # the shapes of the arrays of records that a value is a field of, outermost first
Static = bool | tuple[str, ...]

# By NumPy's kind of the declared dtype: which kinds convert to it, and what to call them.
_ACCEPTED = {"f": ("fiu", "real"), "c": ("cfiu", "complex"), "i": ("iu", "integer"), "b": ("b", "logical (bool)")}


class Boundary:
    """The boundary of a NumPy package. `layout` is the order in which users see axes: "fortran" or "c"."""

    def __init__(self, layout: str) -> None:
        self.layout = layout

    # ------------------------------------------------------------ classes

    def record(self, cls: type[Record]) -> Any:
        """Class decorator: makes a dataclass of the `Variable` annotations, and its twin for users."""
        cls._variables = inspect.get_annotations(cls)
        for name, variable in cls._variables.items():
            setattr(cls, name, dataclasses.field(default_factory=variable.new))
        namespace = {"__annotations__": dict(cls._variables), "__doc__": cls.__doc__, "__module__": cls.__module__}
        cls._public = self.publish(type(cls.__name__, (Public,), {**namespace, "_internal": cls}))
        return dataclasses.dataclass(cls, eq=False)

    def model(self, cls: type[Model]) -> Any:
        """Class decorator for the `Model`, whose annotations are its groups of variables."""
        return self.publish(cls)

    def publish(self, cls: Any) -> Any:
        cls._variables, cls._boundary = inspect.get_annotations(cls), self
        for name in cls._variables:
            setattr(cls, name, dataclasses.field())  # or a field named `array` would take the method for its default
        return dataclasses.dataclass(cls, init=False, eq=False)

    def assign(self, record: Public, name: str, value: Any) -> None:
        vars(record).update(record._changed({name: value}))

    # ------------------------------------------------------------ values as users hold them

    def convert(self, variable: Variable, value: Any, name: str) -> Any:
        """The value with the declared dtype or class. Its shape is checked on the way in."""
        if is_labelled(value):
            value = arranged(self, variable, value, name).data
        if variable.allocatable and (value is None or is_object_array(value)) and variable.type is not str:
            return each(lambda item: None if item is None else self._convert(variable, item, name), value)
        return None if value is None and variable.allocatable else self._convert(variable, value, name)

    def _convert(self, variable: Variable, value: Any, name: str) -> Any:
        if variable.is_record:
            return self._convert_record(variable.type._public, value, name)
        if variable.type is str:
            return self.convert_text(variable, value, name)
        if variable.type is Callable:
            if not (value is None or callable(value)):
                raise TypeError(f"{name} must be callable, not {reprlib.repr(value)}")
            return value
        array = self.as_array(variable, value, name)
        if array.dtype == variable.type:
            return array
        kinds, called = _ACCEPTED[np.dtype(variable.type).kind]
        if array.dtype.kind not in kinds and array.size:
            given = f"an array of {array.dtype}" if array.ndim else f"{type(value).__name__} {reprlib.repr(value)}"
            raise TypeError(f"{name} must be {called}, not {given}")
        return self.cast(array, variable.type, name)

    def convert_text(self, variable: Variable, value: Any, name: str) -> Any:
        return _convert_text(variable, value, name)

    def cast(self, array: Any, dtype: Any, name: str) -> Any:
        converted = array.astype(dtype)
        if converted.dtype.kind == "i" and (converted != array).any():
            raise out_of_range(name, dtype)
        return converted

    def as_array(self, variable: Variable, value: Any, name: str) -> Any:
        if isinstance(value, np.ma.MaskedArray) and np.ma.getmaskarray(value).any():
            raise TypeError(f"{name} has masked elements, which Fortran cannot see; fill them first")
        try:
            return np.asarray(value)
        except ValueError as error:
            raise ValueError(f"{name} is not a rectangular array") from error

    def _convert_record(self, cls: Any, value: Any, name: str) -> Any:
        if isinstance(value, cls):
            return value
        if isinstance(value, Mapping):
            return cls(**value)
        if not isinstance(value, list | tuple):
            raise TypeError(f"{name} must be a {cls.__name__} of this package, not {reprlib.repr(value)}")
        if not value:
            return cls.array(0)
        items = [self._convert_record(cls, item, name) for item in value]
        fields: dict[str, Any] = {}
        for key, field in cls._variables.items():
            fields[key] = [getattr(item, key) for item in items]
            if field.allocatable:
                boxes = np.empty((len(items), *shape_of(items[0])), object)
                for i, part in enumerate(fields[key]):
                    boxes[i] = part
                fields[key] = boxes
        return cls(**fields)

    def keep(self, variable: Variable, value: Any) -> Any:
        """A converted value as a record stores it: sharing no memory with the caller's, which calls would change."""
        if isinstance(value, Public):
            return value.replace()
        if is_object_array(value):
            return each(lambda item: self.keep(variable, item), value)
        if isinstance(value, np.ndarray):
            return np.array(value, order="F" if self.layout == "fortran" else "C")[()]
        return value

    # ------------------------------------------------------------ axes

    def shown(self, shape: tuple[Any, ...]) -> tuple[Any, ...]:
        """A shape of the procedures in the users' order, or the other way round."""
        return shape[::-1] if self.layout == "fortran" else shape

    def turn(self, array: Any, ranks: tuple[int, ...]) -> Any:
        """Change between the two orders. The axes of an array of records stay in front of its fields' own."""
        if self.layout != "fortran" or max(ranks, default=0) < 2:
            return array
        axes: list[int] = []
        for rank in ranks:
            axes += reversed(range(len(axes), len(axes) + rank))
        return self.transposed(array, tuple(axes))

    def transposed(self, array: Any, axes: tuple[int, ...]) -> Any:
        return array.transpose(axes)

    # ------------------------------------------------------------ into the procedures

    def inward(self, variable: Variable, value: Any, name: str, access: str, static: Static, outer: Outer = ()) -> Any:
        """`access` is "read", "copy" (procedures may write to a copy) or "share" (they may write to the value)."""
        value = self.convert(variable, value, name)
        front = tuple(extent for shape in outer for extent in self.shown(shape))
        ranks = tuple(map(len, outer))
        if variable.allocatable and front:
            if value is None:
                value = np.full(front, None)
            if not is_object_array(value) or value.shape != front:
                raise ValueError(f"{name} must be an object array of shape {front}, with an item for each record")
            return self.turn(each(lambda item: self.inward(variable, item, name, access, static), value), ranks)
        if value is None or variable.type is Callable:
            return value
        rank = len(variable.shape)
        shape = shape_of(value) if rank or not variable.is_record else front
        expected = (*front, *self.shown(variable.shape))
        if len(shape) != len(expected) or any(
            isinstance(wanted, int) and wanted != extent for wanted, extent in zip(expected, shape, strict=True)
        ):
            raise ValueError(f"{name} must {describe(expected)}, but it has shape {shape}")
        if variable.is_record:
            outer = (*outer, self.shown(shape[len(front) :]))
            fields = {
                key: self.inward(field, getattr(value, key), f"{name}.{key}", access, _within(static, key), outer)
                for key, field in variable.type._variables.items()
            }
            return variable.type(**fields)
        if variable.type is str:
            return self.turn(self.enter_text(variable, value, name, static is True), (*ranks, rank))
        return self.enter(self.turn(value, (*ranks, rank)), name, access, static is True)

    def enter(self, array: Any, name: str, access: str, static: bool) -> Any:
        """The last step for an array of numbers that is checked and has the procedures' axes."""
        if not array.ndim:
            return array[()]
        array = np.array(array, order="C", copy=access == "copy" or None)
        if access == "read":
            array = array.view()
            array.flags.writeable = False
        return array

    def enter_text(self, variable: Variable, value: Any, name: str, static: bool) -> Any:
        return padded(each(to_bytes, value), variable.length, name)

    def blank(self, variable: Variable, name: str) -> Any:
        """The value of an argument that is not passed."""
        return variable.new()

    # ------------------------------------------------------------ out of the procedures

    def outward(self, variable: Variable, value: Any, ranks: tuple[int, ...] = ()) -> Any:
        """`ranks` are those of the arrays of records that the value is a field of."""
        if variable.allocatable and any(ranks):
            return self.turn(each(lambda item: self.outward(variable, item), value), ranks)
        if value is None or variable.type is Callable:
            return value
        ranks = (*ranks, len(variable.shape))
        if variable.is_record:
            fields = variable.type._variables.items()
            return variable.type._public._typed({k: self.outward(f, getattr(value, k), ranks) for k, f in fields})
        if variable.type is str:
            return self.turn(self.leave_text(value, variable), ranks)
        return self.leave(self.turn(value, ranks), variable)

    def leave(self, value: Any, variable: Variable) -> Any:
        array = np.asarray(value, variable.type)
        return (array if array.flags.writeable else array.copy("K"))[()]

    def leave_text(self, value: Any, variable: Variable) -> Any:
        deferred = variable.allocatable and variable.length is None  # its length is part of its value
        return each(lambda text: from_bytes(text if deferred else text.rstrip(" ")), value)

    def map_lanes(self, function: Callable[[list[Any]], tuple[Any, ...]], arrays: list[Any]) -> tuple[Any, ...]:
        """Call the function for each index of the arrays' first axis, and stack its results."""
        results = [function(list(items)) for items in zip(*arrays, strict=True)]
        return tuple(map(_stack, zip(*results, strict=True)))


def out_of_range(name: str, dtype: Any) -> ValueError:
    return ValueError(f"{name} is out of range for {np.dtype(dtype)}")


def _stack(items: tuple[Any, ...]) -> Any:
    first = items[0]
    if isinstance(first, Record):
        return type(first)(*(_stack(tuple(getattr(item, name) for item in items)) for name in first._variables))
    return None if first is None else np.array(items, object if isinstance(first, str) else None)


def describe(shape: tuple[Any, ...]) -> str:
    extents = ", ".join("any" if extent is None else str(extent) for extent in shape)
    return f"have shape ({extents}{',' * (len(shape) == 1)})" if shape else "be a scalar"


def padded(text: Any, length: int | str | None, name: str) -> Any:
    """A string, or each of an array, filled with blanks to `length` if that is a number, or else to the longest."""
    if not isinstance(length, int):
        length = max(map(len, text.flat), default=length_of(text) or 0) if is_object_array(text) else len(text)
    width = length

    def pad(item: str) -> str:
        if len(item.rstrip(" ")) > width:
            raise ValueError(f"{name} holds at most {width} characters, but {reprlib.repr(item)} is longer")
        return item[:width].ljust(width)

    return with_length(each(pad, text), width)


def _convert_text(variable: Variable, value: Any, name: str) -> Any:
    def check(item: Any) -> Any:
        if variable.allocatable and (item is None or is_object_array(item)):
            return each(lambda inner: inner and check(inner), item)
        if not isinstance(item, str):
            raise TypeError(f"{name} must be a string, not {reprlib.repr(item)}")
        return str(item)

    listed = isinstance(value, list | tuple | np.ndarray) and not is_object_array(value)
    return each(check, np.asarray(value, object) if listed else value)


def _within(static: Static, field: str) -> Static:
    if isinstance(static, bool):
        return static
    return field in static or tuple(path.partition(".")[2] for path in static if path.startswith(field + "."))
