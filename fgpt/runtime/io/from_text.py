"""Text as one value, accepting what gfortran accepts."""

import re
from decimal import Decimal
from typing import Any

import numpy as np

from .formats import Edit
from .status import BAD_VALUE, OVERFLOW, IoError, Modes

_INTEGER = re.compile(r"[+-]?[0-9]{1,4000}")
_REAL = re.compile(r"([+-]?)([0-9]*)(\.[0-9]*)?(?:(?:[edq]|(?=[+-]))([+-]?[0-9]{1,9}))?", re.I)
_SPECIAL = re.compile(r"([+-]?(?:inf(?:inity)?|nan))(?:\([^)]*\))?", re.I)
_LOGICAL = re.compile(r" *\.?([tf])", re.I)
_BASES = {"B": (2, "[01]+"), "O": (8, "[0-7]+"), "Z": (16, "[0-9a-fA-F]+")}


def from_field(edit: Edit, field: str, old: Any, modes: Modes) -> Any:
    """The value of a field under a data edit descriptor whose type suits `old`."""
    if isinstance(old, str) and edit.code in "AG":
        return field[max(len(field) - len(old), 0) :].ljust(len(old))
    if edit.code == "A":
        return _from_storage(from_field(edit, field, " " * _size(old), modes).encode("latin-1"), old)
    if edit.code == "L" or isinstance(old, np.bool_):
        return type(old)(_required(logical(field), "Bad logical value"))
    text = field.lstrip(" ").replace(" ", "0" if modes.blank == "zero" else "")
    if text in ("+", "-") and not field.endswith(text):
        text = "0"
    if edit.code in _BASES:
        base, pattern = _BASES[edit.code]
        bits = int(_required(re.fullmatch(f"[+-]?{pattern}", text or "0"), "Bad value during integer read")[0], base)
        if abs(bits) >> 8 * _size(old):
            raise IoError(OVERFLOW, "Value overflowed during integer read")
        return _from_storage((bits % 256 ** _size(old)).to_bytes(_size(old), "little"), old)
    if isinstance(old, np.integer):
        number = _required(integer(text or "0"), "Bad value during integer read")
        return _required(fitted(number, old), "Value overflowed during integer read", OVERFLOW)
    value = real("" if text == "-" else text, type(old), modes, edit.d or 0)
    return _required(value, "Bad value during floating point read")


def _required(value: Any, message: str, code: int = BAD_VALUE) -> Any:
    if value is None:
        raise IoError(code, message)
    return value


def _size(old: Any) -> int:
    return len(old) if isinstance(old, str) else 4 if old.dtype == bool else int(old.itemsize)


def _from_storage(data: bytes, old: Any) -> Any:
    if isinstance(old, str):
        return data.decode("latin-1")
    return np.bool_(any(data)) if old.dtype == bool else np.frombuffer(data, old.dtype)[0]


def logical(text: str) -> np.bool_ | None:
    match = _LOGICAL.match(text)
    return np.bool_(match[1] in "tT") if match else None


def integer(text: str) -> int | None:
    return int(text) if _INTEGER.fullmatch(text) else None


def fitted(number: int, old: Any) -> Any:
    """`number` with the kind of `old`, or None if that cannot hold it."""
    limit = 1 << (8 * old.itemsize - 1)
    return type(old)(number) if -limit <= number < limit else None


def real(text: str, kind: Any, modes: Modes, places: int = 0) -> Any:
    """A number of the NumPy type `kind`, or None. Without a point, its last `places` digits are the fraction."""
    if modes.decimal == "comma":
        text = text.replace(",", ".")
    match = _REAL.fullmatch(text)
    if not match:
        special = _SPECIAL.fullmatch(text)
        return kind(special[1]) if special else None
    sign, whole, fraction, exponent = match.groups()
    power = (int(exponent) if exponent else -modes.scale) - (0 if fraction else places)
    exact = f"{sign}0{whole}{fraction or ''}e{power}"
    value = np.float64(exact)
    if kind is not np.float32:
        return kind(value)
    if int(value.view(np.int64)) & (2**28 - 1) == 0 and Decimal(exact) != Decimal(value):
        # The first rounding may have made a tie of the second: step back towards the number as written.
        value = np.nextafter(value, np.inf if Decimal(exact) > Decimal(value) else -np.inf)
    with np.errstate(over="ignore"):
        return np.float32(value)
