"""Messages with values in them that the data chooses. Python makes them, but only when some point gets there."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ...io import transfer as numpy_io
from ...io.transfer import Lanes
from ...model.stop import FortranStop
from ..operations.on_demand import on_demand
from ..operations.stop import fail_if, message_with
from ..operations.text import END, Text, encode, is_chosen

UNKNOWN = "\ufffd"  # no Fortran string can hold it

jax.tree_util.register_dataclass(Lanes)


def written(old: Any, fmt: Any, *items: Any, where: Any = True, **specifiers: Any) -> Any:
    def write(mask: Any, *args: Any) -> Any:
        return numpy_io.written(*args, where=mask, **specifiers)

    args = (old, fmt, *items)
    chosen, by_point = is_chosen(*jax.tree.leaves(args)), any(isinstance(arg, Lanes) for arg in args)
    if not chosen and not is_chosen(where):
        return write(where, *args)
    if not chosen and not by_point:
        try:
            return write(True, *args)
        except FortranStop as error:  # such as a message that is too long, which counts only where it is written
            fail_if(where, str(error))
            return old
    points = np.shape(where) if by_point else ()
    *own, width = encode(old.value).shape[len(points) :] if isinstance(old, Lanes) else encode(old).shape
    return Text(on_demand(lambda *args: encode(write(*args), width), (*points, *own, width), END.dtype, where, *args))


def text_on_host(function: Callable[..., Any], length: int, where: Any, *args: Any) -> Text:
    """An elemental function that gives strings of this length, and has no form for the device."""
    shape = (*np.broadcast_shapes(*map(np.shape, args)), length)
    return Text(on_demand(lambda _, *args: encode(function(*args), length), shape, END.dtype, jnp.any(where), *args))


def stop_message(number: int, where: Any, code: Any) -> Any:
    """The number of a STOP's message, with the code of the first point that gets there."""
    add = message_with(number)
    if not isinstance(code, Lanes) and not is_chosen(code):
        return add(code)
    return on_demand(lambda mask, code: add(numpy_io.first_value(mask, code)), (), np.int32, where, code)


def unknown_text() -> str:
    """In place of an item of output that JAX cannot compute. Printing it is an error."""
    return UNKNOWN
