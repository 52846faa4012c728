"""How models, records and arguments are pytrees: what is static belongs to the structure, the rest are leaves."""

from __future__ import annotations

from collections.abc import Callable, Container, Hashable, Mapping
from typing import Any

import jax
import numpy as np

from ...model.records import Public
from ...model.variables import Variable, is_object_array, length_of
from ..operations.text import Text


def is_concrete(value: Any) -> bool:
    if isinstance(value, jax.core.Tracer):
        return False
    return isinstance(value, np.ndarray | np.generic | jax.Array | int | float | complex)


def is_ready(variable: Variable, value: Any) -> bool:
    """Whether it is a leaf as it stands. Most are, and a short call would spend most of its time finding that out."""
    kind = value.aval if isinstance(value, jax.Array) else None
    return kind is not None and kind.dtype.type is variable.type and not (kind.weak_type or variable.static)


class _Fixed:
    """A static value that compares by content, so that equal ones share compiled code."""

    def __init__(self, value: Any) -> None:
        self.value = np.asarray(value)[()] if isinstance(value, jax.Array) else value
        self.key = _key(self.value)

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Fixed) and self.key == other.key

    def __repr__(self) -> str:
        return repr(self.value)

    def __reduce__(self) -> Any:
        return _Fixed, (self.value,)


def _key(value: Any) -> object:
    if is_object_array(value):
        return value.shape, tuple(map(_key, value.flat)), None if value.size else length_of(value)
    if is_concrete(value):
        array = np.asarray(value)
        return array.dtype, array.shape, array.tobytes()
    return (type(value), value) if isinstance(value, Hashable) else id(value)


class _Node:
    """Stands for a value that is no pytree by itself; unflattening gives back the value."""

    def __init__(self, children: list[Any], build: Callable[[Any, list[Any]], Any], structure: Hashable) -> None:
        self.flat = children, (build, structure)


jax.tree_util.register_pytree_node(_Node, lambda node: node.flat, lambda how, children: how[0](how[1], list(children)))


def _build_ragged(shape: tuple[int, ...], items: list[Any]) -> Any:
    array = np.empty(len(items), object)
    for i, item in enumerate(items):
        array[i] = item
    return array.reshape(shape)


def function_node(function: Any) -> _Node:
    """A callable pytree: its weights are leaves, but not the plain functions in it."""
    leaves, tree = jax.tree.flatten(function)
    fixed = tuple(_Fixed(leaf) if callable(leaf) or isinstance(leaf, str) else None for leaf in leaves)
    return _Node([leaf for leaf, kept in zip(leaves, fixed, strict=True) if not kept], _build_function, (tree, fixed))


def _build_function(structure: Any, weights: list[Any]) -> Any:
    (tree, fixed), rest = structure, iter(weights)
    return tree.unflatten([kept.value if kept else next(rest) for kept in fixed])


Structure = tuple[tuple[str, _Fixed | None], ...]


def _split(
    variables: Mapping[str, Variable], values: Mapping[str, Any], leaves: Container[str], paths: tuple[str, ...] = ()
) -> tuple[tuple[Any, ...], Structure]:
    """`leaves` were leaves when the values were unflattened. jit flattens its results again, and counts on that.

    `paths` are the fields that are static in this record, though perhaps not in all of its type.
    """
    children: list[Any] = []
    structure: list[tuple[str, _Fixed | None]] = []
    for name, value in values.items():
        if is_ready(variable := variables[name], value) and name not in paths:
            children.append(value)
            structure.append((name, None))
            continue
        static = variable.static is True or name in paths
        static = static and not variable.is_record and is_concrete(value) and name not in leaves
        static = static or (variable.type is str and not _holds_text(value))
        if static or (type(value) is bool and variable.intent == "out"):
            structure.append((name, _Fixed(value)))
            continue
        if variable.type is Callable:
            value = function_node(value)
        elif isinstance(value, Public) and (inner := _inner_paths(variable, name, paths)):
            value = value._of(value._fields() | {"_leaves": vars(value).get("_leaves", ()), "_paths": inner})
        elif is_object_array(value):
            value = _Node(list(value.flat), _build_ragged, value.shape)
        children.append(value)
        structure.append((name, None))
    return tuple(children), tuple(structure)


def _inner_paths(variable: Variable, name: str, paths: tuple[str, ...]) -> tuple[str, ...]:
    own = variable.static if isinstance(variable.static, tuple) else ()
    return (*own, *(path.partition(".")[2] for path in paths if path.startswith(f"{name}.")))


def _holds_text(value: Any) -> bool:
    return any(map(_holds_text, value.flat)) if is_object_array(value) else isinstance(value, Text)


def _join(structure: Structure, children: Any) -> dict[str, Any]:
    rest = iter(children)
    return {name: fixed.value if fixed else next(rest) for name, fixed in structure}


def _leaves(structure: Structure) -> set[str]:
    return {name for name, fixed in structure if not fixed}


def with_static_fields(value: Any) -> Any:
    """A record whose static fields are static again, even if a jitted function computed them."""
    return (
        value._of({k: with_static_fields(part) for k, part in value._fields().items()})
        if isinstance(value, Public)
        else value
    )


def register(cls: type[Public]) -> None:
    def flatten(record: Any) -> Any:
        if "_flat" not in vars(record):  # it never changes, and every call of a method flattens the model
            marks = (vars(record).get(name, ()) for name in ("_leaves", "_paths"))
            vars(record)["_flat"] = _split(cls._variables, record._fields(), *marks)
        return record._flat

    def unflatten(structure: Structure, children: Any) -> Any:
        return cls._of(_join(structure, children) | {"_leaves": _leaves(structure)})

    def flatten_with_keys(record: Any) -> Any:
        children, structure = flatten(record)
        keys = [jax.tree_util.GetAttrKey(name) for name, fixed in structure if not fixed]
        return list(zip(keys, children, strict=True)), structure

    jax.tree_util.register_pytree_with_keys(cls, flatten_with_keys, unflatten, flatten)


@jax.tree_util.register_pytree_node_class
class Bundle:
    """Values by name, split as their declarations say: arguments, results, or changes to a group."""

    def __init__(self, variables: Mapping[str, Variable], values: dict[str, Any], leaves: Container[str] = ()) -> None:
        self.variables, self.values, self.leaves = variables, values, leaves

    def tree_flatten(self) -> Any:
        children, structure = _split(self.variables, self.values, self.leaves)
        return children, (_Fixed(self.variables), structure)

    @classmethod
    def tree_unflatten(cls, how: Any, children: Any) -> Bundle:
        return cls(how[0].value, _join(how[1], children), _leaves(how[1]))


def real_variables(model: Public) -> dict[str, Any]:
    """All that has a derivative in a model or record, as nested dicts that `.replace(**...)` takes back."""
    found = {}
    for name, value in model._fields().items():
        variable = model._variables[name]
        if isinstance(value, Public):
            if inner := real_variables(value):
                found[name] = inner
        elif variable.type is Callable:
            leaves = jax.tree.leaves(value)
            if leaves and all(map(_is_inexact, leaves)):
                found[name] = value
        elif not variable.static and _is_inexact(value):
            found[name] = value
    return found


def _is_inexact(value: Any) -> bool:
    return isinstance(value, float) or (hasattr(value, "dtype") and jax.numpy.issubdtype(value.dtype, np.inexact))
