"""JAX takes no string for the result of a function, so those that an entry gives are pytrees with no leaves."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from ...model.records import Model
from ...model.variables import is_object_array
from .entry import Entry
from .trees import _Fixed


@jax.tree_util.register_static
class _String(str):
    __slots__ = ()


@jax.tree_util.register_pytree_node_class
class _Strings(np.ndarray):
    def tree_flatten(self) -> Any:
        return (), _Fixed(self)

    @classmethod
    def tree_unflatten(cls, fixed: _Fixed, _: Any) -> Any:
        return fixed.value

    def __array_wrap__(self, array: Any, *_: Any) -> Any:
        """What a comparison gives is a plain array."""
        return np.asarray(array)


class StringEntry(Entry):
    def result(self, outputs: Mapping[str, Any], model: Model) -> Any:
        texts = {name: _as_tree(value) for name, value in outputs.items() if self.variables[name].type is str}
        return super().result({**outputs, **texts}, model)


def _as_tree(text: Any) -> Any:
    return _String(text) if isinstance(text, str) else text.view(_Strings) if is_object_array(text) else text
