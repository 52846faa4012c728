"""What every loop and branch does with its carried values, and what a body knows of the loops around it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any

from .lists import Values, chosen, present, spread
from .text import Text, encode, is_text
from .values import as_array, conform, per_device


@dataclass(frozen=True)
class Scope:
    conditional: bool = False  # the code being traced may run many times, or never
    live: Any = True  # false in the members of a vmap that have left an enclosing loop


scope: ContextVar[Scope] = ContextVar("scope", default=Scope())  # noqa: B039 (a Scope is immutable)


@contextmanager
def inside(**changes: Any) -> Iterator[None]:
    """Marks the tracing of a body."""
    token = scope.set(replace(scope.get(), conditional=True, **changes))
    try:
        yield
    finally:
        scope.reset(token)


class Carry:
    """Carried values as arrays. Absent arguments and unallocated arrays are None, and stay out of the loop."""

    def __init__(self, values: Values) -> None:
        self.given = present(values)
        self.texts = tuple(map(is_text, chosen(values, self.given)))
        self.arrays = [per_device(encode(x) if is_text(x) else as_array(x)) for x in chosen(values, self.given)]

    def unpack(self, arrays: Values) -> tuple[Any, ...]:
        return tuple(spread(self.given, [Text(x) if text else x for x, text in zip(arrays, self.texts, strict=True)]))

    def pack(self, values: Values) -> list[Any]:
        """What a body returned, with the dtypes and shapes that went in."""
        if present(values) != self.given:
            raise TypeError("a loop or branch on run-time values cannot change whether an array is allocated")
        return [
            per_device(conform(encode(value, like.shape[-1]) if is_text(value) else value, like))
            for value, like in zip(chosen(values, self.given), self.arrays, strict=True)
        ]
