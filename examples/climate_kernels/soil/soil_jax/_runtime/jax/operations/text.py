"""A string that the data chooses is an array of numbers, with one more axis for its letters."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ...model.variables import each, from_bytes, is_object_array, length_of, to_bytes, with_length
from .values import is_traced

# A letter is its byte less that of a blank, so that whatever fills an array with zeros fills it with blanks.
SHIFT, END = np.int16(32), np.int16(-33)  # END stands in the places after a string that is shorter than the axis
UNALLOCATED = np.int16(-34)  # in the first place of an allocatable string
LONGEST = 1024  # the room for a string whose length nothing limits


@jax.tree_util.register_pytree_node_class
class Text:
    """A string that depends on the data, or an array of them. `str(...)` or `np.asarray(...)` gives the text."""

    dtype = np.dtype(object)

    def __init__(self, codes: Any) -> None:
        self.codes = codes

    def tree_flatten(self) -> Any:
        return (self.codes,), None

    @classmethod
    def tree_unflatten(cls, _: None, children: Any) -> Text:
        return cls(*children)

    shape = property(lambda self: self.codes.shape[:-1])
    ndim = property(lambda self: self.codes.ndim - 1)
    width = property(lambda self: self.codes.shape[-1])
    T = property(lambda self: self.transpose(*reversed(range(self.ndim))))

    def transpose(self, *axes: Any) -> Text:
        return Text(self.codes.transpose(*np.ravel(axes).astype(int).tolist(), self.ndim))

    def copy(self) -> Text:
        return self

    def __getitem__(self, index: Any) -> Text:
        index = index if isinstance(index, tuple) else (index,)
        rest = () if any(item is ... for item in index) else (...,)
        return Text(self.codes[*index, *rest, :])

    def __iter__(self) -> Any:
        return map(Text, self.codes) if self.ndim else iter(str(self))

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.asarray(each(lambda text: text and from_bytes(text), decode(self.codes)), dtype or object)

    def __str__(self) -> str:
        return str(np.asarray(self)[()])

    def __format__(self, specification: str) -> str:
        return format(str(self), specification)

    def __repr__(self) -> str:
        known = not is_traced(self.codes) and getattr(self.codes, "dtype", None) == END.dtype
        return f"Text({np.asarray(self).tolist() if known else self.codes!r})"

    def __bool__(self) -> bool:
        return bool(np.asarray(self))

    def __contains__(self, part: str) -> bool:
        return part in (np.asarray(self)[()] or "")

    def __eq__(self, other: Any) -> Any:
        """As in Fortran, trailing blanks do not count."""
        if not is_text(other):
            return NotImplemented
        mine, theirs = map(blanked, same_width(self, other if isinstance(other, Text) else each(to_bytes, other)))
        return jnp.all(mine == theirs, -1)

    def __ne__(self, other: Any) -> Any:
        return ~(self == other) if is_text(other) else NotImplemented


def is_text(value: Any) -> bool:
    return isinstance(value, str | Text) or is_object_array(value)


def is_chosen(*values: Any) -> bool:
    """Whether the data decides any of these strings or numbers."""
    return any(isinstance(value, Text | jax.Array) for value in values)


def encode(value: Any, width: int = 0) -> Any:
    """The codes of any string or array of strings, in at least `width` places."""
    if isinstance(value, Text):
        more = max(width - value.width, 0)
        return jnp.pad(value.codes, [(0, 0)] * value.ndim + [(0, more)], constant_values=END) if more else value.codes
    if value is None:
        return np.array([UNALLOCATED, *[END] * (width - 1)])
    texts = np.asarray(value, object)
    width = max(width, length_of(value) or 0, *map(len, texts.flat))
    alike = len(set(texts.flat)) == 1  # then the compiled program holds it once
    codes = np.full((1 if alike else texts.size, width), END)
    for row, text in zip(codes, texts.flat, strict=False):
        row[: len(text)] = np.frombuffer(text.encode("latin-1"), np.uint8) - SHIFT
    return np.broadcast_to(codes[0], (*texts.shape, width)) if alike else codes.reshape(*texts.shape, width)


def decode(codes: Any) -> Any:
    codes = np.asarray(codes)
    texts = np.empty(codes.shape[:-1], object)
    for index in np.ndindex(texts.shape):
        letters = codes[index][codes[index] != END]
        if UNALLOCATED not in letters:
            texts[index] = (letters + SHIFT).astype(np.uint8).tobytes().decode("latin-1")
    return with_length(texts, codes.shape[-1])[()]


def same_width(*texts: Any) -> list[Any]:
    held = [Text(encode(text)) for text in texts]
    return [encode(text, max(each.width for each in held)) for text in held]


def blanked(codes: Any) -> Any:
    return jnp.where(codes == END, np.int16(0), codes)


def trimmed_length(codes: Any) -> Any:
    places = np.arange(1, codes.shape[-1] + 1, dtype=np.int32)
    return jnp.max(jnp.where((codes != 0) & (codes != END), places, 0), -1, initial=0)


def cut(codes: Any, length: Any) -> Any:
    """Each string ends after `length` letters."""
    return jnp.where(np.arange(codes.shape[-1], dtype=np.int32) < jnp.expand_dims(length, -1), codes, END)


def by_letter(function: Callable[..., Any], *args: Any, **keywords: Any) -> Text:
    """For a function that only moves the elements of arrays: the same with strings."""
    leaves, tree = jax.tree.flatten(args, is_text)

    def apply(*letters: Any) -> Any:
        rest = iter(letters)
        return function(*jax.tree.unflatten(tree, (next(rest) if is_text(x) else x for x in leaves)), **keywords)

    return Text(jax.vmap(apply, -1, -1)(*same_width(*filter(is_text, leaves))))
