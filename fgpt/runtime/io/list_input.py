"""List-directed input, which namelist input builds on."""

import re
from typing import Any

import numpy as np

from . import from_text
from .formatted import Editor
from .status import BAD_VALUE, IoError, Modes
from .units import Unit

_REPEAT = re.compile(r"([0-9]{1,9})\*")
_NUMBER = re.compile(r"[+-]?(?:[.,]?[0-9]|inf|nan)", re.I)


class ListInput(Editor):
    _SPACE = re.compile(r"[ \t\r]*")
    _STOPS = " \t\r/;"  # end a value, as does a comma unless it is the decimal symbol

    def __init__(self, unit: Unit, modes: Modes) -> None:
        super().__init__(unit, modes)
        self.separators = ";" + modes.separator
        self._word = re.compile(f"[^{self._STOPS}{modes.separator}]*")
        self.started = False
        self.finished = False  # by a slash
        self.after_value = False  # and before its separator
        self.repeats = 0
        self.saved: str | None = None
        self.quoted = False

    def peek(self) -> str:
        """The next character that is not blank, in this record or a later one."""
        self.started = True
        while True:
            self.take(self._SPACE)
            if character := self.unit.current()[self.unit.column : self.unit.column + 1]:
                return character
            self.unit.line = None

    def look(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        return pattern.match(self.unit.current(), self.unit.column)

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        match = self.look(pattern)
        if match:
            self.unit.column = match.end()
        return match

    def next_field(self) -> str:
        """Pass the separator of the last value, and give the first character of what follows."""
        if self.peek() in self.separators and self.after_value:
            self.unit.column += 1
        self.after_value = False
        return self.peek()

    def item(self, value: Any) -> Any:
        self.count += 1
        if not self.repeats and not self.finished:
            self.finished = self.next_field() == "/"
        if self.finished:
            return value
        if not self.repeats:
            repeat = self.take(_REPEAT)
            self.repeats = int(repeat[1]) if repeat else 1
            if not self.repeats:
                raise IoError(BAD_VALUE, f"Zero repeat count in item {self.count} of list input")
            self.saved, self.after_value = self._value(value), True
        self.repeats -= 1
        return value if self.saved is None else self._convert(self.saved, value)

    def _value(self, old: Any) -> str | None:
        """The text of the value that starts here, or None for a null value."""
        first = self.unit.current()[self.unit.column : self.unit.column + 1]
        self.quoted = first in ("'", '"') and isinstance(old, str)
        if self.quoted:
            self.unit.column += 1
            return self._through(re.compile(f"((?:[^{first}]|{first}{first})*+)({first})?")).replace(2 * first, first)
        if first == "(" and isinstance(old, np.complexfloating):
            return self._through(re.compile(r"([^)]*)(\))?"))
        match = self.take(self._word)
        return (match and match[0]) or None

    def _through(self, pattern: re.Pattern[str]) -> str:
        """Text up to a closing character, which may be in a later record."""
        parts = []
        while match := self.take(pattern):
            parts.append(match[1])
            if match[2]:
                break
            self.unit.line = None
        return "".join(parts)

    def _convert(self, text: str, old: Any) -> Any:
        if isinstance(old, str):
            return text[: len(old)].ljust(len(old))
        if self.quoted:
            text = "'"
        if isinstance(old, np.bool_):
            value, message = from_text.logical(text), "Bad logical value while reading item {}"
        elif isinstance(old, np.integer):
            number = from_text.integer(text)
            value = None if number is None else from_text.fitted(number, old)
            message = (
                "Bad integer for item {} in list input" if number is None else "Integer overflow while reading item {}"
            )
        elif isinstance(old, np.floating):
            value, message = self._real(text, old), "Bad real number in item {} of list input"
        else:
            parts = [self._real(part.strip(), old.real) for part in text[1:].split(self.modes.separator)]
            sound = text[0] == "(" and len(parts) == 2 and all(part is not None for part in parts)
            value, message = type(old)(complex(*parts)) if sound else None, "Bad complex value in item {} of list input"
        if value is None:
            raise IoError(BAD_VALUE, message.format(self.count))
        return value

    def _real(self, text: str, old: Any) -> Any:
        return from_text.real(text, type(old), self.modes) if _NUMBER.match(text) else None

    def end(self) -> None:
        if not self.started:
            self.unit.current()
        self.unit.line = None
