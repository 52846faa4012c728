"""Calls a translated procedure for a method of the JAX model, as one jitted function."""

import dataclasses
import linecache
import re
import traceback
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import jax
import numpy as np

from ...model import entry
from ...model.labels import check_labels
from ...model.records import Model
from ...model.variables import Record, each, is_object_array
from ..derivatives.rules import protecting
from ..operations import hooks
from ..operations.values import is_traced
from .boundary import require_64_bits
from .calls import call_compiled, with_automatic_sharding
from .trees import Bundle, is_ready, with_static_fields
from .whole import call_whole

_ABSENT = (
    "{} is absent or not allocated. If the Fortran does not use it here: JAX computes both sides of a branch unless "
    "its condition is static, so translate with --static and the name of the switch."
)
_START_UP = "{0} runs in NumPy (NOTES.txt says why), so it {1}. Call it before jit, scan, grad or vmap."


class InNumpy(NamedTuple):
    function: Callable[..., Any]
    returns: tuple[str, ...]
    takes_state: bool


@dataclasses.dataclass(eq=False)
class Entry(entry.Entry):
    writes: tuple[str, ...] = ()  # the state that it may change, as "group.variable"
    stops: tuple[str, ...] = ()  # the message of each STOP, if it can reach one
    in_numpy: InNumpy | None = None  # for calls that nothing traces and JAX cannot compile
    start_up: bool = False  # NumPy takes every call that nothing traces, as it takes all if there is no `function`

    def __post_init__(self) -> None:
        def call(model: Model, arguments: Bundle) -> Any:
            return with_automatic_sharding(lambda *given: call_whole(partial(self._trace, *given)), model, arguments)

        call.__name__ = call.__qualname__ = self.name  # for profiles and JAX's messages
        self._messages = list(self.stops)  # and those of the checks that tracing cannot settle
        self.writes_state = bool(self.writes)
        self._compiled = partial(call_compiled, jitted := jax.jit(call), hooks.by_itself(jitted))
        self._not_compilable: set[Any] = set()  # the static values with which it reaches a statement that prevents it

    def _evaluate(self, model: Model, arguments: Bundle) -> Any:
        """The results, and the number of the STOP that was reached."""
        if self.function is None or (self.start_up and not _is_traced(model, arguments)):
            return self._start(model, arguments), None
        if not self._not_compilable or jax.tree.structure((model, arguments)) not in self._not_compilable:
            try:
                return self._compiled(model, arguments)
            except hooks.NotCompilable:
                self._not_compilable.add(jax.tree.structure((model, arguments)))
        traced = _is_traced(model, arguments)
        if self.in_numpy and not traced and not hooks.compiling():
            return self._run_in_numpy(model, arguments), None
        with protecting(derivatives=traced):
            return self._trace(model, arguments)

    def _start(self, model: Model, arguments: Bundle) -> Any:
        traced = _is_traced(model, arguments)
        if not traced and (self.start_up or not hooks.compiling()):
            with jax.ensure_compile_time_eval():  # a caller's jit stays out
                return self._run_in_numpy(model, arguments)
        if hooks.compiling():
            raise RuntimeError(_START_UP.format(self.name, "would happen once, while JAX traces the code"))
        try:  # it may well leave alone all that is traced
            return self._run_in_numpy(model, arguments)
        except (TypeError, ValueError, AttributeError) as error:
            raise TypeError(_START_UP.format(self.name, "cannot compute with traced values")) from error

    def __call__(self, model: Model, /, **given: Any) -> Any:
        require_64_bits()
        # Only dtypes are settled on every call. Shapes are checked while tracing, so once for each set of them.
        arguments = {name: value for name, value in given.items() if value is not None}
        others = {name: value for name, value in arguments.items() if not is_ready(self.variables[name], value)}
        check_labels(self, model._boundary, others)
        for name, value in others.items():
            if value is entry.REQUIRED:
                raise TypeError(f"{self.label(name)} is missing")
            if not entry.is_request(variable := self.variables[name], value):
                arguments[name] = with_static_fields(model._boundary.convert(variable, value, self.label(name)))
        results, stop = self._evaluate(model, Bundle(self.variables, arguments))
        outputs, changes = hooks.finish_entry(results, stop, self._messages)
        if changes:
            groups = model._fields()
            for name, changed in changes.items():
                groups[name] = groups[name]._of(groups[name]._fields() | changed.values)
            model = model._of(groups)
        return self.result(outputs.values, model)

    def _state(self, model: Model) -> SimpleNamespace:
        boundary = model._boundary
        m = SimpleNamespace(_boundary=boundary)
        for name, group in model._fields().items():
            state = {
                key: boundary.inward(variable, getattr(group, key), f"model.{name}.{key}", "copy", variable.static)
                for key, variable in group._variables.items()
            }
            setattr(m, name, group._internal(**state))
        return m

    def _trace(self, model: Model, arguments: Bundle) -> Any:
        m = self._state(model)

        def run() -> Any:
            try:
                outputs = self.run(
                    self, model._boundary, self.arguments(model._boundary, m, arguments.values, "copy"), m
                )
            except (TypeError, AttributeError) as error:
                if "None" in str(error) and (absent := _absent_variables(error)):
                    error.add_note(_ABSENT.format(" or ".join(absent)))
                raise
            return self._results(model, m, outputs)

        with np.errstate(all="ignore"):
            return hooks.run_entry(run, m, self._messages)

    def _run_in_numpy(self, model: Model, arguments: Bundle) -> Any:
        jax.effects_barrier()  # type: ignore[no-untyped-call]
        m = self._state(model)
        values = self.arguments(model._boundary, m, arguments.values, "copy")
        with np.errstate(all="ignore"):
            outputs = self.run(self.in_numpy, model._boundary, {k: _on_host(x) for k, x in values.items()}, _on_host(m))
        return self._results(model, m, outputs)

    def _results(self, model: Model, m: SimpleNamespace, outputs: dict[str, Any]) -> tuple[Bundle, dict[str, Bundle]]:
        """The outputs, and the changes to each group of variables."""
        boundary = model._boundary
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


def _on_host(value: Any) -> Any:
    """With NumPy arrays of its own. Records are changed in place."""
    if isinstance(value, Record | SimpleNamespace):
        vars(value).update({name: _on_host(part) for name, part in vars(value).items()})
    if is_object_array(value):
        return each(_on_host, value)
    return np.array(value)[()] if isinstance(value, jax.Array | np.ndarray) and not is_traced(value) else value
