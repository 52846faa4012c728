"""Lists of arguments or results, and the flags that pick some of them out."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import jax
import jax.numpy as jnp

Values = Sequence[Any]
Flags = tuple[bool, ...]


def pieces(values: Values, *lengths: int) -> list[Any]:
    """Consecutive pieces of the given lengths, and the rest."""
    rest = iter(values)
    return [*(tuple(islice(rest, length)) for length in lengths), tuple(rest)]


def axes(batched: Flags) -> tuple[int | None, ...]:
    return tuple(0 if flag else None for flag in batched)


def present(values: Values) -> Flags:
    return tuple(value is not None for value in values)


def chosen(values: Values, flags: Flags) -> list[Any]:
    return [value for value, flag in zip(values, flags, strict=True) if flag]


def replaced(values: Values, flags: Flags, new: Values) -> list[Any]:
    """`values` with `new` in the flagged places."""
    source = iter(new)
    return [next(source) if flag else value for value, flag in zip(values, flags, strict=True)]


def spread(flags: Flags, values: Values) -> list[Any]:
    """`values` in the flagged places and None in the others."""
    return replaced([None] * len(flags), flags, values)


def filled(tangents: Values, like: Values) -> list[Any]:
    """With zeros for None."""
    return [jnp.zeros_like(value) if t is None else t for t, value in zip(tangents, like, strict=True)]


def batch_size(args: Values, batched: Flags) -> int:
    return len(args[batched.index(True)])


def with_axis(args: Values, batched: Flags, wanted: Flags | None = None) -> Values:
    """Give a batch axis to the arguments that lack one: to all, or to those `wanted`."""
    missing = tuple(not has and (wanted is None or wanted[place]) for place, has in enumerate(batched))
    return replaced(
        args, missing, [jax.lax.broadcast(arg, [batch_size(args, batched)]) for arg in chosen(args, missing)]
    )
