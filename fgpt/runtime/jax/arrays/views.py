"""The JAX forms of `views`, whose offsets may be traced."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from ...arrays import views
from ..operations.stop import fail_if
from ..operations.text import Text, by_letter, is_chosen, is_text, same_width
from ..operations.values import any_jax, as_array


def _window(offset: Any, size: int, available: int) -> tuple[Any, Any, int]:
    """The stretch of the array that is nearest to a view: its start, how far the view lies beyond it, and its size."""
    count = min(size, available)
    start = jnp.clip(offset, 0, available - count)
    return start, jnp.clip(offset - start, -size, size), count


def _moved(piece: Any, by: Any, size: int, axis: int) -> Any:
    """`size` places from `by` on, with no value where the piece has none."""
    most = max(size, piece.shape[axis])
    return lax.dynamic_slice_in_dim(views.filled_out(piece, axis, most, 2 * most), most + by, size, axis)


def _row(array: Any, lanes: views.Lanes, *parts: tuple[Any, tuple[Any, ...]]) -> int:
    """The length of a grid's rows, if views with these offsets and shapes keep them whole. They can then be a lane."""
    if lanes[1] or not any_jax(array) or array.ndim < lanes[0] + 2 or not (row := array.shape[-1]):
        return 0
    return row * all(not any_jax(offset) and offset % row == 0 and shape[1:][-1:] == (row,) for offset, shape in parts)  # type: ignore[no-any-return]


def view(array: Any, offset: Any, shape: tuple[Any, ...], lanes: views.Lanes = (0, 0)) -> Any:
    if is_text(array) and is_chosen(array, offset):
        return by_letter(view, array, offset, shape, lanes)
    if row := _row(array, lanes, (offset, shape)):
        return views.view(array, offset // row, shape[:-1], (lanes[0], 1))
    if array is None or not any_jax(offset) or shape[0] is None:
        return views.view(array, offset, shape, lanes)
    line, axis, shape = views.flat(as_array(array), lanes), lanes[0], views.fitted(shape, 0)
    start, beyond, count = _window(offset, math.prod(shape), line.shape[axis])
    piece = _moved(lax.dynamic_slice_in_dim(line, start, count, axis), beyond, math.prod(shape), axis)
    return piece.reshape(*line.shape[:axis], *shape, *line.shape[axis + 1 :])


def _held(piece: Any, offset: Any, line: Any, axis: int, message: str) -> tuple[Any, Any]:
    size, available = piece.shape[axis], line.shape[axis]
    if not any_jax(offset):
        return views.held(piece, int(offset), available, axis, lambda bad: fail_if(bad, message))

    def is_within(first: Any, count: int, end: int) -> Any:
        places = (first + np.arange(count)).reshape(-1, *[1] * (line.ndim - axis - 1))
        return (places >= 0) & (places < end)

    fail_if(views.is_set(piece) & ~is_within(offset, size, available), message)
    start, beyond, count = _window(offset, size, available)
    old = lax.dynamic_slice_in_dim(line, start, count, axis)
    return start, jnp.where(is_within(-beyond, count, size), _moved(piece, -beyond, count, axis), old)


def unview(array: Any, *pieces: tuple[Any, Any], lanes: views.Lanes = (0, 0), site: str = "") -> Any:
    if array is None:
        return None
    if not is_chosen(array, *(part for pair in pieces for part in pair)):
        return views.unview(np.array(array if is_text(array) else as_array(array)), *pieces, lanes=lanes, site=site)
    if is_text(array):
        return _unview_text(array, pieces, lanes, site)
    if row := _row(array, lanes, *((offset, np.shape(piece)[lanes[0] :]) for offset, piece in pieces)):
        pieces, lanes = tuple((offset // row, piece) for offset, piece in pieces), (lanes[0], 1)
    old = new = views.flat(as_array(array), lanes)
    axis = lanes[0]
    if not any_jax(*(offset for offset, _ in pieces)):
        pieces = tuple(sorted(pieces, key=lambda pair: int(pair[0])))
    for offset, piece in pieces:
        offset, piece = _held(jnp.asarray(views.flat(piece, lanes)), offset, old, axis, views.overrun(site))
        if new is not old:
            before, now = (lax.dynamic_slice_in_dim(line, offset, piece.shape[axis], axis) for line in (old, new))
            piece = jnp.where(views.is_same(piece, before) & ~views.is_same(now, before), now, piece)
        new = lax.dynamic_update_slice_in_dim(new, piece, offset, axis)
    return new.reshape(np.shape(array))


def _unview_text(array: Any, pieces: Any, lanes: views.Lanes, site: str) -> Text:
    """The letters are one more lane."""
    array, *codes = same_width(array, *(piece for _, piece in pieces))
    pairs = zip((offset for offset, _ in pieces), codes, strict=True)
    return Text(unview(array, *pairs, lanes=(lanes[0], lanes[1] + 1), site=site))
