"""Transfers under a format, and list-directed output."""

from typing import Any

import numpy as np

from . import formats, from_text, to_text
from .formats import DATA, MODES, REVERSION, Edit
from .status import BAD_FORMAT, END_OF_RECORD, IoError, Modes
from .units import Unit

_TYPES = {str: "CHARACTER", np.bool_: "LOGICAL", np.integer: "INTEGER", np.floating: "REAL"}
_WANTED = {"I": "INTEGER", "L": "LOGICAL", **dict.fromkeys(("F", "E", "EN", "ES", "D"), "REAL")}


class Editor:
    """One statement's way through its items. `item` gives the new value of one that is read."""

    size = 0  # how many characters were read
    count = 0  # of items so far, for messages

    def __init__(self, unit: Unit, modes: Modes) -> None:
        self.unit = unit
        self.modes = modes

    def item(self, value: Any) -> Any:
        raise NotImplementedError

    def end(self) -> None:
        raise NotImplementedError

    def abandon(self) -> None:
        """After an error."""
        self.unit.line = None


class _Formatted(Editor):
    def __init__(self, unit: Unit, modes: Modes, text: str, advance: bool) -> None:
        super().__init__(unit, modes)
        self.edits = formats.edits(formats.parse(text))
        self.advance = advance
        self.column = 0
        self.left = 0  # tabs count from here

    def item(self, value: Any) -> Any:
        self.count += 1
        if isinstance(value, np.complexfloating):
            parts = self._data(value.real), self._data(value.imag)
            return type(value)(complex(*parts))
        return self._data(value)

    def _data(self, value: Any) -> Any:
        for edit in self.edits:
            if edit.code in DATA:
                break
            self._control(edit)
        found = next((name for cls, name in _TYPES.items() if isinstance(value, cls)), None)
        if found and _WANTED.get(edit.code, found) != found and (edit.code, found) != ("L", "INTEGER"):
            message = f"Expected {_WANTED[edit.code]} for item {self.count} in formatted transfer, got {found}"
            raise IoError(BAD_FORMAT, message)
        return self.field(edit, value)

    def _control(self, edit: Edit) -> None:
        if edit.code == "'":
            self.literal(edit.text)
        elif edit.code == "/" or edit is REVERSION:
            self.next_record()
            self.column = self.left = 0
        elif edit.code == "$":
            self.advance = False
        elif edit.code in MODES:
            setattr(self.modes, *MODES[edit.code])
        elif edit.code == "P":
            self.modes.scale = edit.w or 0
        elif edit.w:
            moved = {"T": self.left + edit.w - 1, "TL": self.column - edit.w}.get(edit.code, self.column + edit.w)
            self.column = max(moved, self.left)

    def end(self) -> None:
        for edit in self.edits:
            if edit.code in DATA or edit.code == ":" or edit is REVERSION:
                break
            self._control(edit)
        if self.advance:
            self.next_record()
        else:
            self.stay()

    def field(self, edit: Edit, value: Any) -> Any:
        raise NotImplementedError

    def literal(self, text: str) -> None:
        raise NotImplementedError

    def next_record(self) -> None:
        raise NotImplementedError

    def stay(self) -> None:
        raise NotImplementedError


class FormattedOutput(_Formatted):
    line = ""

    def field(self, edit: Edit, value: Any) -> Any:
        self.literal(to_text.edited(edit, value, self.modes))
        return value

    def literal(self, text: str) -> None:
        if text:
            end = self.column + len(text)
            self.line, self.column = self.line[: self.column].ljust(self.column) + text + self.line[end:], end

    def next_record(self) -> None:
        line, self.line = self.line, ""
        self.unit.emit(line, advance=True)

    def stay(self) -> None:
        self.unit.emit(self.line.ljust(self.column), advance=False)


class FormattedInput(_Formatted):
    def __init__(self, unit: Unit, modes: Modes, text: str, advance: bool) -> None:
        super().__init__(unit, modes, text, advance)
        self.column = self.left = 0 if unit.line is None else unit.column

    def field(self, edit: Edit, value: Any) -> Any:
        width = edit.w or (len(value) if isinstance(value, str) else value.itemsize if edit.code == "A" else None)
        if width is None:
            raise IoError(BAD_FORMAT, "Positive width required in format")
        field = self.unit.current()[self.column : self.column + width]
        if edit.code != "A" and not isinstance(value, str) and self.modes.separator in field:
            field = field[: field.index(self.modes.separator)]  # a comma ends a number early
            width, self.column = len(field), self.column + 1
        self.column += width
        self.size += len(field)
        if len(field) < width and self.modes.pad == "no":
            raise IoError(END_OF_RECORD)
        new = from_text.from_field(edit, field, value, self.modes)
        if len(field) < width and not self.advance:
            raise ShortField(new)
        return new

    def literal(self, text: str) -> None:
        raise IoError(BAD_FORMAT, "Constant string in input format")

    def next_record(self) -> None:
        self.unit.current()
        self.unit.line = None

    def stay(self) -> None:
        self.unit.current()
        self.unit.column = self.column


class ShortField(IoError):
    """Non-advancing input met the end of the record. The item still gets its padded value."""

    def __init__(self, value: Any) -> None:
        super().__init__(END_OF_RECORD)
        self.value = value


class ListOutput(Editor):
    def __init__(self, unit: Unit, modes: Modes) -> None:
        super().__init__(unit, modes)
        self.fields: list[str] = []
        self.after_text = False

    def item(self, value: Any) -> Any:
        text = isinstance(value, str) and self.modes.delim in ("none", "unspecified")
        self.fields.append(("" if text and self.after_text else " ") + to_text.listed(value, self.modes))
        self.after_text = text
        return value

    def end(self) -> None:
        self.unit.emit("".join(self.fields), advance=True)
