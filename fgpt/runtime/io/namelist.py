"""Namelist input and output."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from . import to_text
from .formatted import Editor
from .list_input import ListInput
from .status import BAD_VALUE, END_OF_FILE, IoError

_PART = r"[a-z][\w$]*(?:\s*\([^()]*\))*"
_OBJECT = re.compile(rf"({_PART}(?:\s*%\s*{_PART})*)\s*(?:=|(?P<bare>$|(?=!)))", re.I)
_END = re.compile(r"/|[&$]end\b|\$", re.I)
_WORD = re.compile(r"[^\s,=/(]*")
_SPECIAL_VALUE = re.compile(r"[+-]?(?:inf|infinity|nan)|t|f|true|false", re.I)
_SUBSCRIPT = re.compile(r"([+-]?[0-9]+)?(?:(:)([+-]?[0-9]+)?(?::([+-]?[1-9][0-9]*))?)?")
_FIELDS_A_LINE = 6  # the name is the first

_Index = tuple[int, ...]


@dataclass
class Member:
    """A variable of the group, or a field of one. Bounds are in Fortran's order."""

    bounds: list[range] = field(default_factory=list)
    fields: dict[str, Member] = field(default_factory=dict)
    values: Any = None  # without fields: the array, whose leading axes are those of the records around it

    def elements(self, chosen: Sequence[range] | None = None) -> Iterator[tuple[_Index, _Index]]:
        """In Fortran's order, the subscripts of each element and its index in `values`."""
        for backwards in itertools.product(*reversed(self.bounds if chosen is None else chosen)):
            yield backwards[::-1], tuple(i - axis.start for i, axis in zip(backwards, self.bounds[::-1], strict=True))

    def cells(self, outer: _Index) -> Iterator[tuple[Any, _Index]]:
        """The scalars of one element."""
        if not self.fields:
            yield self.values, outer
        for member in self.fields.values():
            for _, index in member.elements():
                yield from member.cells(outer + index)


def members(arrays: Mapping[str, tuple[Any, Any]]) -> Member:
    """`arrays` has each variable with its lower bounds; for `a%b` those are a tuple for each part."""
    group = Member()
    for name, (values, lower) in arrays.items():
        member, axis = group, 0
        for part, starts in zip(name.lower().split("%"), lower if "%" in name else [lower], strict=True):
            extents = values.shape[axis : axis + len(starts)][::-1]
            bounds = [range(int(start), int(start) + extent) for start, extent in zip(starts, extents, strict=True)]
            member, axis = member.fields.setdefault(part, Member(bounds)), axis + len(starts)
        member.values = values
    return group


class NamelistOutput(Editor):
    def transfer(self, name: str, group: Member) -> None:
        if self.modes.delim == "unspecified":
            self.modes = replace(self.modes, delim="quote")
        for line in (f"&{name.upper()}", *self._lines("", group, ()), " /"):
            self.unit.emit(line, advance=True)

    def _lines(self, prefix: str, record: Member, outer: _Index) -> Iterator[str]:
        for name, member in record.fields.items():
            if not member.fields:
                yield from self._values(f" {prefix}{name.upper()}=", np.ravel(member.values[(*outer, ...)]))
                continue
            for subscripts, index in member.elements():
                shown = f"({','.join(map(str, subscripts))})" if subscripts else ""
                yield from self._lines(f"{prefix}{name.upper()}{shown}%", member, outer + index)

    def _values(self, line: str, values: Any) -> Iterator[str]:
        runs = itertools.groupby(values, lambda value: value if isinstance(value, str) else value.tobytes())
        for number, (_, run) in enumerate(runs, 2):
            first, *others = run
            text = to_text.listed(first, self.modes)
            if isinstance(first, np.complexfloating):
                text = text.lstrip()
            elif isinstance(first, np.integer) or (others and isinstance(first, np.floating)):
                text = text.lstrip().ljust(len(text))
            line += (f" {len(others) + 1}*" if others else "") + text
            line += " " if isinstance(first, str) and self.modes.delim == "none" else self.modes.separator
            if number % _FIELDS_A_LINE == 0:
                yield line
                line = " "
        yield line

    def end(self) -> None:
        """The group is written whole."""


class NamelistInput(ListInput):
    _SPACE = re.compile(r"[ \t\r]*(?:!.*)?")
    _STOPS = ListInput._STOPS + "!"

    def transfer(self, name: str, group: Member) -> None:
        start = re.compile(rf"[^!]*?[&$]{re.escape(name)}(?=[\s,;/!]|$)", re.I)
        while not self.take(start):
            self.unit.line = None
        while True:
            while self.peek() in self.separators:
                self.unit.column += 1
            if self.take(_END):
                return
            match = self.take(_OBJECT)
            if not match:
                word = self.take(_WORD)
                raise IoError(BAD_VALUE, f"Cannot match namelist object name {word and word[0].lower()}")
            designator = "".join(match[1].lower().split())
            cells = self._select(group, designator.split("%"), ())
            if match["bare"] is not None:
                if self.peek() != "=":
                    raise IoError(BAD_VALUE, f"Equal sign must follow namelist object name {designator}")
                self.unit.column += 1
            self._read(designator, cells)

    def _read(self, designator: str, cells: list[tuple[Any, _Index, slice]]) -> None:
        self.after_value = False
        for values, index, part in cells:
            old = values[index]
            if not self.repeats and self._values_end(old):
                return
            try:
                new = self.item(old[part] if isinstance(old, str) else old)
            except IoError as error:
                if error.code == END_OF_FILE:
                    raise
                raise IoError(BAD_VALUE, f"Bad data for namelist object {designator}") from None
            if isinstance(old, str):
                if self.saved is not None and not self.quoted and not self.saved[0].isdigit():
                    raise IoError(BAD_VALUE, f"Cannot match namelist object name {self.saved.lower()}")
                new = old[: part.start or 0] + new + old[(part.start or 0) + len(new) :]
            values[index] = new
        if self.repeats:
            raise IoError(BAD_VALUE, f"Repeat count too large for namelist object {designator}")

    def _values_end(self, old: Any) -> bool:
        self.next_field()
        if self.look(_END):
            return True
        match = self.look(_OBJECT)
        if match and match["bare"] is not None:  # a word at the end of a line: a value, or a name before its `=`
            return isinstance(old, str) or not _SPECIAL_VALUE.fullmatch(match[1])
        return match is not None

    def _select(self, record: Member, parts: list[str], outer: _Index) -> list[tuple[Any, _Index, slice]]:
        name, *lists = parts[0].replace(")", "").split("(")
        member = record.fields.get(name)
        if member is None:
            raise IoError(BAD_VALUE, f"Cannot match namelist object name {name}")
        chosen = None
        if lists and member.bounds:
            subscripts = lists.pop(0)
            chosen = _section(subscripts, member.bounds, name)
            if ":" not in subscripts and not parts[1:] and not lists:
                # An extension: further values go to the section that starts at this element.
                chosen = [range(one.start, axis.stop) for one, axis in zip(chosen, member.bounds, strict=True)]
        indices = [outer + index for _, index in member.elements(chosen)]
        if parts[1:]:
            return [cell for index in indices for cell in self._select(member, parts[1:], index)]
        part = slice(None)
        if lists:
            if lists[1:] or member.fields or member.values.dtype != object or not indices:
                raise IoError(BAD_VALUE, f"Qualifier for a scalar or non-character namelist object {name}")
            (letters,) = _section(lists[0], [range(1, len(member.values[indices[0]]) + 1)], name)
            part = slice(letters[0] - 1, letters[-1])
        return [(values, index, part) for element in indices for values, index in member.cells(element)]


def _section(text: str, bounds: list[range], name: str) -> list[range]:
    subscripts = text.split(",")
    if len(subscripts) != len(bounds):
        raise IoError(BAD_VALUE, f"Bad number of index fields for namelist variable {name}")
    chosen = []
    for number, (subscript, axis) in enumerate(zip(subscripts, bounds, strict=True), 1):
        match = _SUBSCRIPT.fullmatch(subscript)
        if not match or not subscript:
            raise IoError(BAD_VALUE, f"Bad character in index for namelist variable {name}")
        first, last, step = int(match[1] or axis.start), int(match[3] or axis.stop - 1), int(match[4] or 1)
        if first not in axis or last not in axis:
            raise IoError(BAD_VALUE, f"Index {number} out of range for namelist variable {name}")
        chosen.append(range(first, last + (1 if step > 0 else -1), step) if match[2] else range(first, first + 1))
        if not chosen[-1]:
            raise IoError(BAD_VALUE, f"Bad range in index {number} for namelist variable {name}")
    return chosen
