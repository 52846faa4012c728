"""Unformatted transfers, in gfortran's layout: a sequential record lies between two 4-byte lengths."""

import io
import sys
from typing import IO, Any

import numpy as np

from .formatted import Editor
from .status import CORRUPT_FILE, END_OF_FILE, SHORT_RECORD, IoError
from .to_text import storage
from .units import File, encode


class UnformattedOutput(Editor):
    """Its items are whole arrays."""

    def __init__(self, file: File) -> None:
        super().__init__(file, file.modes)
        self.file = file
        self.parts: list[bytes] = []

    def item(self, value: Any) -> Any:
        if value.dtype == object:
            self.parts.append(encode("".join(value.flat)))
        else:
            numbers = value.astype(np.int32) if value.dtype == bool else value
            self.parts.append(storage(numbers.byteswap() if self.file.swap else numbers))
        return value

    def end(self) -> None:
        data = b"".join(self.parts)
        if self.file.access == "direct":
            self.file.write_direct(data, b"\0")
            return
        marker = len(data).to_bytes(4, sys.byteorder, signed=True) if self.file.access == "sequential" else b""
        marker = marker[::-1] if self.file.swap else marker
        self.file.stream.writelines((marker, data, marker))


class UnformattedInput(Editor):
    """Its items are whole arrays."""

    def __init__(self, file: File) -> None:
        super().__init__(file, file.modes)
        self.file = file
        self.source: IO[bytes] = file.stream
        if file.access != "stream":
            self.source = io.BytesIO(file.read_direct() if file.access == "direct" else self._record())

    def _record(self) -> bytes:
        parts: list[bytes] = []
        while True:  # a negative length says that the record goes on
            marker = self.file.stream.read(4)
            if not marker and not parts:
                self.file.past_end = True
                raise IoError(END_OF_FILE)
            length = self.file.marker(marker)
            parts.append(self.file.stream.read(min(abs(length), self.file.size())))
            if len(self.file.stream.read(4)) < 4:
                raise IoError(CORRUPT_FILE, "Unformatted file structure has been corrupted")
            if length >= 0:
                return b"".join(parts)

    def _read(self, size: int) -> bytes:
        data = self.source.read(size)
        if len(data) == size:
            return data
        if self.file.access == "stream":
            raise IoError(END_OF_FILE)
        raise IoError(SHORT_RECORD, "I/O past end of record on unformatted file")

    def item(self, value: Any) -> Any:
        if value.dtype == object:
            return np.array([self._read(len(old)).decode("latin-1") for old in value.flat], object).reshape(value.shape)
        dtype = np.dtype(np.int32 if value.dtype == bool else value.dtype)
        numbers = np.frombuffer(self._read(value.size * dtype.itemsize), dtype)
        return (numbers.byteswap() if self.file.swap else numbers).astype(value.dtype).reshape(value.shape)

    def end(self) -> None:
        """The record was read whole."""
