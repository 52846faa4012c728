"""FGPT_MODEL: the user's function, which is given the model and returns the one to use."""

from __future__ import annotations

import pkgutil
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np


class Choice:
    """Calls the function once, and again only when the Fortran has changed a variable that it set."""

    def __init__(self, reference: str) -> None:
        self.reference = reference
        try:
            self.function = pkgutil.resolve_name(reference)
        except (ImportError, AttributeError, ValueError) as error:
            error.add_note(f"FGPT_MODEL is {reference!r}. It should name a function, as package.module:function.")
            raise
        self.changes: dict[object, _Change] = {}

    def __call__(self, model: Any, layout: object) -> Any:
        if layout in self.changes and (chosen := self.changes[layout].applied(model)) is not _STALE:
            return chosen
        # The function may keep what it is given, so that must not be the Fortran's memory.
        given = jax.tree.map(lambda leaf: jnp.array(leaf) if isinstance(leaf, np.ndarray | np.generic) else leaf, model)
        chosen = self.function(given)
        if type(chosen) is not type(model):
            raise TypeError(f"{self.reference} must return a model like the one it is given, not {type(chosen)}")
        self.changes[layout] = _Change(model, given, chosen)
        return self.changes[layout].applied(model)


_STALE = object()


class _Change:
    """What the function made of one value, of which it was given a copy."""

    def __init__(self, old: Any, given: Any, new: Any) -> None:
        self.old, self.new, self.content = old, new, None
        self.fields: dict[str, _Change] | None = None
        if _is_record(old) and _is_record(new):
            changes = (
                (name, _Change(value, getattr(given, name), getattr(new, name)))
                for name, value in old._fields().items()
                if getattr(given, name) is not getattr(new, name)
            )
            self.fields = {name: change for name, change in changes if change.matters}
            self.matters: bool = bool(self.fields)
            self.new = old._of(old._fields() | {name: change.new for name, change in self.fields.items()})
        else:
            self.content = _content(old)
            self.matters = isinstance(new, jax.Array) or _content(new) != self.content

    def applied(self, value: Any) -> Any:
        if value is self.old:
            return self.new
        if self.fields is None:
            return self.new if _content(value) == self.content else _STALE
        if not _is_record(value):
            return _STALE
        fields = {name: change.applied(getattr(value, name)) for name, change in self.fields.items()}
        return _STALE if any(each is _STALE for each in fields.values()) else value._of(value._fields() | fields)


def _is_record(value: Any) -> bool:
    return hasattr(value, "_variables")


def _content(value: Any) -> Any:
    if _is_record(value):
        return [_content(each) for each in value._fields().values()]
    if isinstance(value, np.ndarray | np.generic | jax.Array):
        array = np.asarray(value)
        return array.shape, [_content(each) for each in array.flat] if array.dtype == object else array.tobytes()
    return id(value) if callable(value) else value
