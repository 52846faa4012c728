"""The snapshot format: one call of an entry, with its arguments and state before and after.

`templates/support.f90.j2` is the Fortran side of this file, and docs/capture.md gives the layout.
"""

import math
import re
import struct
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from fgpt.ir.errors import Position, Refusal, refuse

Array = np.ndarray[Any, Any]

SUFFIX = ".fgpt"
VERSION = 1
STATE_ONLY = "-"  # in place of an entry: the driver only sets and reports the state
UNKNOWN_TYPE = "?"  # of a CLASS variable whose type is not among those of the sources
_MAGIC = b"FGPTSNAP"
_HEADER = "8siiqq"  # magic, 1 in the writer's byte order, version, size of the file, Adler-32 of all that follows
_HEADER_BYTES = struct.calcsize("<" + _HEADER)
_NUMPY_CODES = {"i": "i", "r": "f", "c": "c", "l": "i", "s": "S"}
_SUBSCRIPTS = re.compile(r"\([^)]*\)")


@dataclass(frozen=True)
class Value:
    """A variable or component. Of a derived type it has only the shape: the components are values of their own."""

    data: Array  # in Fortran's shape; strings are bytes
    lower: tuple[int, ...] = ()  # left out, every bound is 1
    type_name: str = ""  # of a derived type
    logical_kind: int = 4

    @property
    def bounds(self) -> tuple[int, ...]:
        return self.lower or (1,) * self.data.ndim

    def subscripts(self, index: tuple[int, ...]) -> str:
        """An element as Fortran writes it, from its index in `data`."""
        return f"({','.join(str(i + low) for i, low in zip(index, self.bounds, strict=True))})" if index else ""


# By name: `t`, `soil.theta`, `columns(3)%depth`. None stands for unallocated, disassociated or absent.
Values = dict[str, Value | None]


@dataclass
class Snapshot:
    entry: str = ""
    before: Values = field(default_factory=dict)
    after: Values = field(default_factory=dict)
    call: int = 0
    sources: dict[str, str] = field(default_factory=dict)  # a digest of each procedure and module, as captured
    seconds: float = 0.0  # the fastest of `repeat` runs by the driver
    repeat: int = 1
    rounding: Values = field(default_factory=dict)  # how far rounding may move each result, where that was measured


class Unfinished(Refusal):
    """The run that wrote a snapshot ended during the call."""


def records(type_name: str, shape: tuple[int, ...] = (), lower: tuple[int, ...] = ()) -> Value:
    return Value(np.broadcast_to(np.False_, shape), lower, type_name)


def variable(name: str) -> str:
    """`columns(3)%depth` belongs to `columns`."""
    return re.split(r"[(%]", name, maxsplit=1)[0]


def component(name: str) -> str:
    """`columns(3)%depth` is one of `columns%depth`."""
    return _SUBSCRIPTS.sub("", name)


def is_state(name: str) -> bool:
    return "." in name


def rebased(values: Values, like: Values) -> Values:
    """Python counts every array from 1. Here the records in arrays take the subscripts that they have in `like`."""
    renamed: dict[str, str] = {}
    found: Values = {}
    for name, value in values.items():  # a record comes before its components
        owner, mark, field = name.rpartition("%")
        new = renamed.get(owner, owner) + mark + field
        found[new] = value
        if value and value.type_name:
            other = like.get(new)
            other = other if other and not value.lower and other.data.shape == value.data.shape else value
            renamed |= {name + value.subscripts(i): new + other.subscripts(i) for i in np.ndindex(value.data.shape)}
    return found


def find(folder: Path) -> list[Path]:
    """The snapshots in a folder and its subfolders, by entry and call; or the one file named."""
    if folder.is_file():
        return [folder]
    found = sorted(folder.rglob("*" + SUFFIX))
    if not found:
        hint = "Run the program that `fgpt capture` wrote, with FGPT_SNAPSHOTS set to this folder."
        raise refuse(Position(str(folder)), "no snapshots here" if folder.is_dir() else "no such folder", hint)
    return found


def file_name(entry: str, call: int, copy: int = 0) -> str:
    return f"{entry}-{call:08}-{copy}{SUFFIX}"


def read(path: str | Path) -> Snapshot:
    snapshot = Snapshot()
    for section, name, value in items(Path(path)):
        if section in ("before", "after", "rounding"):
            getattr(snapshot, section)[name] = value
        elif value is not None and value.data.ndim == 0:
            plain = value.data.item()
            plain = plain.decode("latin-1") if isinstance(plain, bytes) else plain
            if section == "source":
                snapshot.sources[name] = plain
            elif section == "meta" and name in ("entry", "call", "seconds", "repeat"):
                setattr(snapshot, name, plain)
    return snapshot


def items(path: Path) -> Iterator[tuple[str, str, Value | None]]:
    """The section, name and value of each item, in the order written."""
    content = path.read_bytes()
    order = _check(path, content)
    at = _HEADER_BYTES

    def take(layout: str) -> tuple[Any, ...]:
        nonlocal at
        at += struct.calcsize(order + layout)
        return struct.unpack_from(order + layout, content, at - struct.calcsize(order + layout))

    try:
        while at < len(content):
            name, letter, size, rank = take(f"{take('i')[0]}scii")
            section, _, name = name.decode("latin-1").partition("/")
            code, lower, upper = letter.decode(), take(f"{rank}q"), take(f"{rank}q")
            shape = tuple(max(0, high - low + 1) for low, high in zip(lower, upper, strict=True))
            if code == "n":
                yield section, name, None
            elif code == "t":
                yield section, name, records(take(f"{size}s")[0].decode("latin-1"), shape, lower)
            else:
                data = _array(content, at, f"{order}{_NUMPY_CODES[code]}{size}", shape)
                at += size * math.prod(shape)
                yield section, name, Value(data != 0, lower, "", size) if code == "l" else Value(data, lower)
    except (struct.error, KeyError, TypeError, ValueError) as error:
        raise _damaged(path, f"an item near byte {at} cannot be read") from error


def _array(content: bytes, at: int, layout: str, shape: tuple[int, ...]) -> Array:
    dtype = np.dtype(layout)
    if dtype.itemsize == 0:
        return np.zeros(shape, "S1")
    flat = np.frombuffer(content, dtype, math.prod(shape), at)
    return flat.astype(dtype.newbyteorder("=")).reshape(shape, order="F")


def _check(path: Path, content: bytes) -> str:
    """The byte order of a whole, undamaged snapshot."""
    order = "<" if content[8:12] == b"\1\0\0\0" else ">"
    if content and not content.startswith(_MAGIC):
        raise _damaged(path, "it does not start as a snapshot does")
    if 0 < len(content) < _HEADER_BYTES:
        raise _damaged(path, "it is cut short")
    _, one, version, size, checksum = (
        struct.unpack_from(order + _HEADER, content) if content else (b"", 1, VERSION, 0, 0)
    )
    if one != 1:
        raise _damaged(path, "its byte order is unknown")
    if version != VERSION:
        hint = f"This fgpt reads version {VERSION}. Upgrade it, or capture again."
        raise refuse(Position(str(path)), f"this snapshot has format version {version}", hint)
    if size == 0:
        raise Unfinished(refuse(Position(str(path)), "the run ended before this call returned", "Remove it.").problems)
    if size != len(content):
        raise _damaged(path, f"it has {len(content)} bytes where {size} were written")
    if zlib.adler32(memoryview(content)[_HEADER_BYTES:]) != checksum:
        raise _damaged(path, "its checksum is wrong")
    return order


def _damaged(path: Path, reason: str) -> Refusal:
    return refuse(Position(str(path)), f"this snapshot is damaged: {reason}", "Remove it, or capture it again.")


def write(snapshot: Snapshot, path: Path) -> None:
    meta = {
        "entry": snapshot.entry.encode("latin-1"),
        "call": np.int64(snapshot.call),
        "repeat": np.int32(snapshot.repeat),
    }
    sections: dict[str, Mapping[str, Value | None]] = {
        "meta": {name: Value(np.array(value)) for name, value in meta.items()},
        "source": {name: Value(np.array(digest.encode())) for name, digest in snapshot.sources.items()},
        "before": snapshot.before,
        "after": snapshot.after,
        "rounding": snapshot.rounding,
    }
    body = b"".join(_item(f"{key}/{name}", value) for key, part in sections.items() for name, value in part.items())
    header = struct.pack("=" + _HEADER, _MAGIC, 1, VERSION, _HEADER_BYTES + len(body), zlib.adler32(body))
    path.write_bytes(header + body)


def _item(name: str, value: Value | None) -> bytes:
    lower, shape = (value.bounds, value.data.shape) if value else ((), ())
    if value is None:
        code, size, payload = "n", 0, b""
    elif value.type_name:
        code, size, payload = "t", len(value.type_name), value.type_name.encode("latin-1")
    else:
        code = {"i": "i", "f": "r", "c": "c", "b": "l", "S": "s"}[value.data.dtype.kind]
        data = value.data.astype(f"i{value.logical_kind}") if code == "l" else value.data
        size, payload = data.itemsize, data.tobytes("F")
    upper = (low + extent - 1 for low, extent in zip(lower, shape, strict=True))
    layout = f"=i{len(name)}scii{2 * len(shape)}q"
    head = struct.pack(layout, len(name), name.encode("latin-1"), code.encode(), size, len(shape), *lower, *upper)
    return head + payload
