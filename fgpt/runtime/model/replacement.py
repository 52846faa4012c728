"""Calls the user's function in place of a procedure that --replace names."""

import inspect
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .records import Public
from .variables import Record, Variable, copy, is_object_array, shape_of

Values = Mapping[str, Any]


def call_replacement(
    m: Any, name: str, inputs: Values, outputs: Values, lanes: int = 0, offered: int = 0
) -> tuple[Any, ...]:
    """The new value of each of `outputs`, which holds the old ones. Arrays have `lanes` batch axes in front.

    The last `offered` inputs are no arguments of the Fortran, and the function gets only those that it has names for.
    """
    if offered:
        known = inspect.signature(getattr(m.replaced, name)).parameters
        takes_all = any(parameter.kind is parameter.VAR_KEYWORD for parameter in known.values())
        unasked = [key for key in list(inputs)[-offered:] if key not in known and not takes_all]
        inputs = {key: value for key, value in inputs.items() if key not in unasked}
    if not lanes:
        return _call(m, name, inputs, outputs)
    arrays: list[Any] = []
    _map_arrays(arrays.append, [inputs, outputs])
    count = next((len(array) for array in arrays if len(array) != 1), 1)
    if not count:
        return tuple(outputs.values())

    def one(items: list[Any]) -> tuple[Any, ...]:
        # What is the same in every lane is not batched, so that a size stays a number under JAX.
        own = iter(items)
        given, old = _map_arrays(lambda array: array[0] if len(array) == 1 else next(own), [inputs, outputs])
        return call_replacement(m, name, given, old, lanes - 1)

    batched = [array for array in arrays if len(array) != 1]
    results: tuple[Any, ...] = m._boundary.map_lanes(one, [*batched, np.arange(count)])
    return results


def _map_arrays(change: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, list):
        return [_map_arrays(change, item) for item in value]
    if isinstance(value, Mapping):
        return {name: _map_arrays(change, item) for name, item in value.items()}
    if isinstance(value, Record):
        return type(value)(**_map_arrays(change, vars(value)))
    return change(value) if shape_of(value) else value


def _call(m: Any, name: str, inputs: Values, outputs: Values) -> tuple[Any, ...]:
    boundary, function = m._boundary, getattr(m.replaced, name)
    given = {key: None if x is None else boundary.outward(_declaration(x), copy(x)) for key, x in inputs.items()}
    unnamed = all(re.fullmatch(r"a\d+", key) for key in given)  # the procedure has no interface to name them
    returned = function(*given.values()) if unnamed else function(**given)
    if unnamed and name in outputs and not isinstance(returned, tuple | Mapping):
        # Nothing says whether such a function writes its arguments. A bare value says that it does not.
        returned = {**{key: given[key] for key in outputs if key != name}, name: returned}
    returned = _by_name(returned, name, outputs)
    results = []
    for key, old in outputs.items():
        new, label = returned.get(key), f"{key!r} from the replacement of {name}"
        if new is None and old is not None:
            raise TypeError(f"{label} is missing; the function must return {', '.join(outputs)}")
        if new is not None:
            variable = _declaration(old) if old is not None else _declaration(new, boundary.shown(shape_of(new)))
            new = boundary.inward(variable, new, label, "copy", False)
        results.append(new)
    return tuple(results)


def _by_name(returned: Any, name: str, outputs: Values) -> Values:
    if hasattr(returned, "_asdict") and set(outputs) <= set(returned._fields):
        returned = returned._asdict()
    if isinstance(returned, Mapping) or not outputs:
        return returned if outputs else {}
    values = (
        returned if isinstance(returned, tuple) or (isinstance(returned, list) and len(outputs) > 1) else [returned]
    )
    if len(values) != len(outputs):
        raise TypeError(f"the replacement of {name} must return {', '.join(outputs)}, but gave {len(values)} value(s)")
    return dict(zip(outputs, values, strict=True))


def _declaration(value: Any, shape: tuple[int, ...] | None = None) -> Variable:
    shape = shape_of(value) if shape is None else shape
    if isinstance(value, Record | Public):
        return Variable(getattr(value, "_internal", type(value)), shape)
    if isinstance(value, str) or is_object_array(value):
        return Variable(str, shape, length=max(map(len, np.asarray(value, object).flat), default=0))
    dtype = value.dtype if hasattr(value, "dtype") else np.dtype(np.int32 if type(value) is int else type(value))
    return Variable(dtype.type, shape, static=dtype.kind != "f" and isinstance(value, int | np.generic | np.ndarray))
