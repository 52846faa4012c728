"""The string intrinsics, for strings and subscripts that the data chooses. They run on the device."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np

from ...intrinsics import rearranging, strings
from ...intrinsics.namespace import Function
from ..operations.stop import fail_if
from ..operations.text import (
    END,
    LONGEST,
    SHIFT,
    UNALLOCATED,
    Text,
    blanked,
    cut,
    encode,
    is_chosen,
    is_text,
    same_width,
    trimmed_length,
)
from ..operations.values import any_jax

_TOO_LONG = f"a string whose length the data chooses would have more than {LONGEST} characters; declare its length"


def _in_place_of(plain: Function) -> Callable[[Function], Function]:
    """For a function that takes each string as its codes. Where nothing depends on the data, `plain` does the work."""

    def decorate(function: Function) -> Function:
        def apply(*args: Any, **kind: Any) -> Any:
            if not is_chosen(*args):
                return plain(*args, **kind)
            found = function(*(encode(arg) if is_text(arg) else arg for arg in args))
            return found if isinstance(found, Text) else found.astype(kind.get("dtype", np.int32))

        return apply

    return decorate


def _places(width: int) -> Any:
    return np.arange(width, dtype=np.int32)


def _across(number: Any) -> Any:
    """The same for all letters of a string."""
    return jnp.expand_dims(number, -1)


def _length(codes: Any) -> Any:
    return jnp.sum(codes != END, -1, np.int32)


def _letters(codes: Any, places: Any) -> Any:
    """Those at the places of each string, and END where it has none."""
    width, shape = codes.shape[-1], np.broadcast_shapes(codes.shape[:-1], places.shape[:-1])
    codes = jnp.broadcast_to(encode(Text(codes), width + 1), (*shape, width + 1))
    places = jnp.broadcast_to(jnp.where(places < 0, width, places), (*shape, places.shape[-1]))
    return jnp.take_along_axis(codes, places, -1, mode="clip")


def _found(matches: Any, back: Any) -> Any:
    """The place of the first or last match, from 1, and otherwise 0."""
    places, beyond = 1 + _places(matches.shape[-1]), matches.shape[-1] + 1
    last = jnp.max(jnp.where(matches, places, 0), -1, initial=0)
    return jnp.where(back, last, jnp.min(jnp.where(matches, places, beyond), -1, initial=beyond) % beyond)


def merge(tsource: Any, fsource: Any, mask: Any) -> Any:
    if (is_text(tsource) or is_text(fsource)) and is_chosen(tsource, fsource, mask):
        return Text(jnp.where(_across(mask), *same_width(tsource, fsource)))
    return rearranging.merge(tsource, fsource, mask)


def as_text(text: Any) -> Text:
    """An allocatable string, or None, in the form that may be allocated at some points and not at others."""
    return Text(encode(text))


def is_allocated(text: Any) -> Any:
    return encode(text, 1)[..., 0] != UNALLOCATED


def with_room(text: Any) -> Any:
    """For a loop or branch that may give the string any length, at its start and at its end."""
    codes = encode(text, LONGEST)
    fail_if(codes.shape[-1] > LONGEST and codes[..., LONGEST] != END, _TOO_LONG)
    return Text(codes[..., :LONGEST])


@_in_place_of(strings.pad)
def pad(codes: Any, length: Any) -> Text:
    return Text(blanked(encode(Text(codes), int(length))[..., : max(int(length), 0)]))


@_in_place_of(strings.trim)
def trim(codes: Any) -> Text:
    return Text(cut(codes, trimmed_length(codes)))


@_in_place_of(strings.concat)
def concat(left: Any, right: Any) -> Text:
    width = left.shape[-1] + right.shape[-1]
    places = _places(width) - _across(_length(left))
    return Text(jnp.where(places < 0, encode(Text(left), width), _letters(right, places)))


@_in_place_of(strings.repeat)
def repeat(codes: Any, ncopies: Any) -> Text:
    length = _length(codes)
    width = LONGEST if any_jax(ncopies) else codes.shape[-1] * int(np.max(ncopies, initial=0))
    fail_if(any_jax(ncopies) and length * ncopies > width, _TOO_LONG)
    return Text(cut(_letters(codes, _places(width) % _across(jnp.maximum(length, 1))), length * ncopies))


@_in_place_of(strings.substring)
def substring(codes: Any, start: Any, stop: Any) -> Text:
    start, stop = 1 if start is None else start, codes.shape[-1] if stop is None else stop
    if not any_jax(start, stop) and np.ndim(start) == np.ndim(stop) == 0:
        return Text(codes[..., max(start - 1, 0) : max(stop, 0)])
    return Text(cut(_letters(codes, _places(codes.shape[-1]) + _across(start - 1)), stop - start + 1))


@_in_place_of(strings.set_substring)
def set_substring(codes: Any, start: Any, stop: Any, value: Any) -> Text:
    start, stop = 1 if start is None else start, codes.shape[-1] if stop is None else stop
    places = _places(codes.shape[-1]) - _across(start - 1)
    inside = (places >= 0) & (places <= _across(stop - start)) & (codes != END)
    return Text(jnp.where(inside, blanked(_letters(value, places)), codes))


@_in_place_of(strings.adjustl)
def adjustl(codes: Any) -> Text:
    places = _places(codes.shape[-1]) + _across(_found(codes != 0, False) - 1)
    return Text(cut(blanked(_letters(codes, places)), _length(codes)))


@_in_place_of(strings.adjustr)
def adjustr(codes: Any) -> Text:
    places = _places(codes.shape[-1]) - _across(_length(codes) - trimmed_length(codes))
    return Text(cut(blanked(_letters(codes, places)), _length(codes)))


@_in_place_of(strings.compare)
def compare(left: Any, right: Any) -> Any:
    """One minimum finds the first letter that differs, and its last bit tells which way."""
    left, right = map(blanked, same_width(Text(left), Text(right)))
    equal = 2 * left.shape[-1]
    first = jnp.min(jnp.where(left == right, equal, 2 * _places(left.shape[-1]) + (left > right)), -1, initial=equal)
    return jnp.where(first == equal, 0, 2 * (first & 1) - 1)


@_in_place_of(strings.index)
def index(codes: Any, part: Any, back: Any = False) -> Any:
    starts, count = _places(codes.shape[-1] + 1), part.shape[-1]
    windows = encode(Text(codes), starts.size + count)[..., starts[:, None] + _places(count)]
    matches = jnp.all((windows == part[..., None, :]) | (part[..., None, :] == END), -1)
    return _found(matches & (starts <= _across(_length(codes))), back)


def _search(codes: Any, letters: Any, back: Any, wanted: bool) -> Any:
    return _found((jnp.any(codes[..., None] == letters[..., None, :], -1) == wanted) & (codes != END), back)


scan_ = _in_place_of(strings.scan_)(lambda codes, letters, back=False: _search(codes, letters, back, True))
verify = _in_place_of(strings.verify)(lambda codes, letters, back=False: _search(codes, letters, back, False))
len_trim, lengths = _in_place_of(strings.len_trim)(trimmed_length), _in_place_of(strings.lengths)(_length)
char = achar = _in_place_of(strings.achar)(lambda code: Text(_across(code.astype(np.uint8) - SHIFT)))
ichar = iachar = _in_place_of(strings.iachar)(lambda codes: blanked(encode(Text(codes), 1)[..., 0]) + SHIFT)
lge, lgt, lle, llt = strings.lexical_tests(compare)
