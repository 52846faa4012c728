"""One call of a JAX package as a function from real inputs to real outputs, with its derivatives."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from fgpt.backends.names import python_name
from fgpt.ir import nodes as n
from fgpt.replay.comparison.compare import matches
from fgpt.replay.drivers.loading import Package
from fgpt.replay.snapshot import Array, Snapshot, Value, Values, component, is_state, rebased, variable
from fgpt.replay.variables import Variables

Arrays = dict[str, Array]


def reals(values: Values, tops: Iterable[str], patterns: Sequence[str] = ()) -> Arrays:
    """The real values within the variables `tops`. A pattern may leave out a variable's module."""
    chosen = set(tops)
    return {
        name: value.data
        for name, value in values.items()
        if value and value.data.dtype.kind == "f" and value.data.size and variable(name) in chosen
        if not patterns or any(is_named(name, pattern) for pattern in patterns)
    }


def is_named(name: str, pattern: str) -> bool:
    return matches(component(name), pattern) or matches(component(name), f"*.{pattern}")


def with_arrays(call: Snapshot, arrays: Mapping[str, Any]) -> Snapshot:
    """The call with other values for some of its inputs."""
    changed = {name: replace(call.before.get(name) or Value(data), data=data) for name, data in arrays.items()}
    return Snapshot(call.entry, call.before | changed, call=call.call)


def differentiable(
    package: Package, variables: Variables, call: Snapshot, wrt: Sequence[str] = (), of: Sequence[str] = ()
) -> tuple[Arrays, Arrays]:
    """The real inputs that a recorded call may read and the package traces, and the real outputs."""
    entry = variables.program.procedures[call.entry]
    unset = {symbol.name for symbol in entry.args if symbol.intent == "out" or symbol.type.base is n.Base.PROCEDURE}
    declared = package.entry(call.entry).variables
    declared = {python_name(entry.name) if own.intent == "result" else name: own for name, own in declared.items()}

    def is_traced(name: str) -> bool:
        top, *fields = component(name).split("%")
        found = package.declared(top)
        declaration = found[2] if found else None if is_state(top) else declared.get(python_name(top))
        for at, field in enumerate(fields):
            if declaration is None or ".".join(map(python_name, fields[at:])) in (declaration.static or ()):
                return False
            declaration = declaration.type._variables.get(python_name(field))
        return declaration is not None and declaration.static is not True

    # An inout argument that is only partly written passes the rest through, so it counts whether read or not.
    tops = (variables.read(entry) | {symbol.name for symbol in entry.args}) - unset
    inputs = {name: data for name, data in reals(call.before, tops, wrt).items() if is_traced(name)}
    written = (
        name
        for name in variables.written(entry) - variables.static_locals
        if not is_state(name) or package.declared(name)
    )
    return inputs, {name: data for name, data in reals(call.after, written, of).items() if is_traced(name)}


class Function:
    """Each derivative is compiled once, for any values of the inputs."""

    def __init__(self, package: Package, model: Any, call: Snapshot, outputs: Iterable[str]) -> None:
        self.package, self.model, self.call, self.outputs = package, model, call, list(outputs)
        self.like: Values = {name: value for name, value in call.after.items() if value and value.type_name}

    def __call__(self, inputs: Arrays) -> Arrays:
        state = {variable(name) for name in self.outputs if is_state(name)}
        given = with_arrays(self.call, inputs)
        results = rebased(self.package.call(self.model, given, state)[1], self.like)
        values = given.before | results  # the translation does not return an argument that it proved unchanged
        return {name: value.data for name in self.outputs if (value := values[name])}

    @cached_property
    def forward(self) -> Any:
        """(inputs, a direction for each) -> the change in each output"""
        import jax

        return jax.jit(lambda inputs, directions: jax.jvp(self, (inputs,), (directions,))[1])

    @cached_property
    def reverse(self) -> Any:
        """(inputs, a weight for each output) -> the gradient by each input"""
        import jax

        return jax.jit(lambda inputs, weights: jax.vjp(self, inputs)[1](weights)[0])
