"""Calls a translated procedure for a method of the JAX model, as one jitted function."""

import dataclasses
import linecache
import re
import traceback
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import jax
import numpy as np

from ...model import entry
from ...model.records import Model
from ...model.variables import Record, each, is_object_array
from ..derivatives.rules import protecting
from ..operations import hooks
from ..operations.values import is_traced
from .boundary import require_64_bits
from .calls import call_compiled
from .trees import Bundle, with_static_fields
from .whole import call_whole

_ABSENT = (
    "{} is absent or not allocated. If the Fortran does not use it here: JAX computes both sides of a branch unless "
    "its condition is static, so translate with --static and the name of the switch."
)
_START_UP = (
    "{0} is start-up that reads files, so it runs in NumPy and cannot compute with traced values. Call it before "
    "jit, grad or vmap, or translate with --dynamic {0}."
)


@dataclasses.dataclass(eq=False)
class Entry(entry.Entry):
    writes: tuple[str, ...] = ()  # the state that it may change, as "group.variable"
    stops: tuple[str, ...] = ()  # the message of each STOP, if it can reach one
    direct: Callable[..., Any] | None = None  # the same in NumPy, for calls that nothing traces and JAX cannot compile
    start_up: bool = False  # NumPy runs it whenever nothing is traced; with no `direct`, it has no other form

    def __post_init__(self) -> None:
        def call(model: Model, arguments: Bundle) -> Any:
            return call_whole(partial(self._trace, self.function, model, arguments))

        call.__name__ = call.__qualname__ = self.name  # for profiles and JAX's messages
        self._messages = list(self.stops)  # and those of the checks that tracing cannot settle
        self.writes_state = bool(self.writes)
        self._compiled = partial(call_compiled, jax.jit(call))
        self._not_compilable: set[Any] = set()  # the static values with which it reaches a statement that prevents it

    def _evaluate(self, model: Model, arguments: Bundle) -> Any:
        if self.start_up and not (self.direct and _is_traced(model, arguments)):
            return self._start(model, arguments)
        if not self._not_compilable or jax.tree.structure((model, arguments)) not in self._not_compilable:
            try:
                return self._compiled(model, arguments)
            except hooks.NotCompilable:
                self._not_compilable.add(jax.tree.structure((model, arguments)))
        traced = _is_traced(model, arguments)
        if self.direct and not traced:
            return self._trace(_in_numpy(self.direct), model, arguments)
        with protecting(derivatives=traced):
            return self._trace(self.function, model, arguments)

    def _start(self, model: Model, arguments: Bundle) -> Any:
        run = partial(self._trace, _in_numpy(self.direct or self.function), model, arguments)
        if not _is_traced(model, arguments):
            with jax.ensure_compile_time_eval():  # a caller's jit stays out
                return run()
        try:  # it may well leave alone all that is traced
            with protecting(derivatives=True):
                return run()
        except (TypeError, ValueError) as error:
            raise TypeError(_START_UP.format(self.name)) from error

    def __call__(self, model: Model, /, **given: Any) -> Any:
        require_64_bits()
        # Only dtypes are settled on every call. Shapes are checked while tracing, so once for each set of them.
        arguments = {}
        for name, value in given.items():
            if value is entry.REQUIRED:
                raise TypeError(f"{self.label(name)} is missing")
            if value is not None:
                variable = self.variables[name]
                request = entry.is_request(variable, value)
                arguments[name] = value if request else model._boundary.convert(variable, value, self.label(name))
        bundle = Bundle(self.variables, {name: with_static_fields(value) for name, value in arguments.items()})
        results, stop = self._evaluate(model, bundle)
        outputs, changes = hooks.finish_entry(results, stop, self._messages)
        if changes:
            groups = model._fields()
            for name, changed in changes.items():
                groups[name] = groups[name]._of(groups[name]._fields() | changed.values)
            model = model._of(groups)
        return self.result(outputs.values, model)

    def _trace(self, function: Callable[..., Any], model: Model, arguments: Bundle) -> Any:
        boundary = model._boundary
        m = SimpleNamespace(_boundary=boundary)
        for name, group in model._fields().items():
            state = {
                key: boundary.inward(variable, getattr(group, key), f"model.{name}.{key}", "copy", variable.static)
                for key, variable in group._variables.items()
            }
            setattr(m, name, group._internal(**state))
        with np.errstate(all="ignore"):
            return hooks.run_entry(partial(self._results, function, model, m, arguments), m, self._messages)

    def _results(
        self, function: Callable[..., Any], model: Model, m: SimpleNamespace, arguments: Bundle
    ) -> tuple[Bundle, dict[str, Bundle]]:
        """The outputs, and the changes to each group of variables."""
        boundary = model._boundary
        try:
            outputs = self.run(function, boundary, m, arguments.values, "copy")
        except (TypeError, AttributeError) as error:
            if "None" in str(error) and (absent := _absent_variables(error)):
                error.add_note(_ABSENT.format(" or ".join(absent)))
            raise
        changes: dict[str, Bundle] = {}
        for path in self.writes:
            name, key = path.split(".")
            variables = getattr(model, name)._variables
            changed = changes.setdefault(name, Bundle(variables, {}))
            changed.values[key] = boundary.outward(variables[key], getattr(getattr(m, name), key))
        return Bundle(self.variables, outputs), changes


def _absent_variables(error: Exception) -> list[str]:
    """Those that are None in the translated statement that failed. An error in a user's function has none."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    places = traceback.extract_tb(error.__traceback__)
    modules, runtime = [str(frame.f_globals.get("__name__")) for frame in frames], __name__.rsplit(".", 3)[0]
    own = [depth for depth, module in enumerate(modules) if module.rpartition(".")[0] == runtime.rpartition(".")[0]]
    if not own or f"{runtime}.model.replacement" in modules[own[-1] :]:
        return []
    place, scope = places[own[-1]], SimpleNamespace(**frames[own[-1]].f_locals)
    lines = linecache.getlines(place.filename)[(place.lineno or 1) - 1 : place.end_lineno]
    absent: dict[str, None] = {}
    for path in re.findall(r"[A-Za-z_][\w.]*", "".join(lines)):
        names = path.split(".")
        value: Any = scope
        for count, name in enumerate(names, 1):
            if isinstance(value, Record | SimpleNamespace) and (value := getattr(value, name, False)) is None:
                absent[".".join(names[:count]).removeprefix("m.")] = None
    return list(absent)


def _is_traced(*trees: Any) -> bool:
    return any(map(is_traced, jax.tree.leaves(trees)))


def _in_numpy(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args: function(*map(_on_host, args))


def _on_host(value: Any) -> Any:
    """With NumPy arrays in place of JAX ones. Records are changed in place."""
    if isinstance(value, Record | SimpleNamespace):
        vars(value).update({name: _on_host(part) for name, part in vars(value).items()})
    if is_object_array(value):
        return each(_on_host, value)
    return np.asarray(value)[()] if isinstance(value, jax.Array) and not is_traced(value) else value
