"""What the Fortran lends: a description of its variables, and where they lie. bridge.c is the other side."""

from __future__ import annotations

import ctypes
import struct
from dataclasses import dataclass, field

import numpy as np

Places = tuple[int, ...]  # each item's address, and then its strides
ARGUMENTS, STATE = 0, 1  # each later channel has the SAVE variables of one procedure

# Arrays are views of this, with their address for an offset. It starts at 1, since a null buffer is none.
MEMORY = memoryview((ctypes.c_char * (1 << 62)).from_address(1))


class Channel(ctypes.Structure):
    _fields_ = (
        *((f"{part}_{what}", ctypes.c_int64) for part in ("layout", "places") for what in ("at", "size", "room")),
        ("lent", ctypes.c_int64),  # the Fortran has the latest values
        ("owed", ctypes.c_int64),  # Python has them
    )

    def layout(self) -> bytes:
        """Names, types and bounds, which seldom change from call to call."""
        return MEMORY[self.layout_at - 1 :][: self.layout_size].tobytes()

    def places(self) -> Places:
        return struct.unpack_from(f"{self.places_size >> 3}q", MEMORY, self.places_at - 1)


@dataclass
class Item:
    """A variable or a component."""

    name: str  # as in `columns(3)%depth`
    code: str  # i, r, c, l or s for an intrinsic type, t for a derived one, n for what is unallocated or absent
    size: int  # of an element, in bytes
    lower: tuple[int, ...]
    shape: tuple[int, ...]
    place: int
    type_name: str
    elements: list[dict[str, Item]] = field(default_factory=list)  # of a derived type, in array element order

    def element_name(self, number: int) -> str:
        index = np.unravel_index(number, self.shape, order="F") if self.shape else ()
        subscripts = ",".join(str(i + low) for i, low in zip(index, self.lower, strict=True))
        return f"{self.name}({subscripts})" if subscripts else self.name


def parse(layout: bytes) -> dict[str, Item]:
    """The variables by name."""
    scopes: list[tuple[str, dict[str, Item]]] = [("", {})]
    at = place = 0
    while at < len(layout):
        code, at = chr(layout[at]), at + 1
        prefix, items = scopes[-1]
        if code == "(":
            record = next(reversed(items.values()))
            record.elements.append({})
            scopes.append((record.element_name(len(record.elements) - 1) + "%", record.elements[-1]))
        elif code == ")":
            scopes.pop()
        else:
            length, size, rank = struct.unpack_from("3i", layout, at)
            body = struct.Struct(f"={2 * rank}i{length}s{size if code == 't' else 0}s")
            *bounds, name, type_name = body.unpack_from(layout, at + 12)
            at += 12 + body.size
            lower, name = tuple(bounds[:rank]), name.decode()
            shape = tuple(max(high - low + 1, 0) for low, high in zip(lower, bounds[rank:], strict=True))
            items[name] = Item(prefix + name, code, size, lower, shape, place, type_name.decode())
            place += 0 if code in "tn" else 1 + rank
    return scopes[0][1]
