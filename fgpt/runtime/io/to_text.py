"""One value as text, character for character as gfortran writes it."""

import decimal
import math
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np

from .formats import Edit
from .status import Modes

_EXACT = decimal.Context(prec=decimal.MAX_PREC, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX)
_ROUNDING = {
    "up": decimal.ROUND_CEILING,
    "down": decimal.ROUND_FLOOR,
    "zero": decimal.ROUND_DOWN,
    "compatible": decimal.ROUND_HALF_UP,
}
# List-directed fields, by the size of the value in bytes.
_INTEGER_WIDTH = {1: 4, 2: 6, 4: 11, 8: 20}
_REAL_FIELD = {4: (16, 9, 2), 8: (25, 17, 3), 16: (30, 21, 4)}


def _fit(text: str, width: int | None) -> str:
    return text if not width else text.rjust(width) if len(text) <= width else "*" * width


def edited(edit: Edit, value: Any, modes: Modes) -> str:
    """The field of a data edit descriptor whose type suits `value`."""
    if edit.code == "A" or isinstance(value, str):
        text = value if isinstance(value, str) else storage(value).decode("latin-1")
        return text[: edit.w].rjust(edit.w) if edit.w else text
    if edit.code in "BOZ":
        bits = int.from_bytes(storage(value), "little")
        return _digits(format(bits, {"B": "b", "O": "o", "Z": "X"}[edit.code]), "", edit.w, edit.d)
    if edit.code == "L" or isinstance(value, np.bool_):
        return _fit("T" if value else "F", edit.w)
    if isinstance(value, np.integer):
        return _digits(str(abs(int(value))), _sign(value < 0, modes), edit.w, edit.d if edit.code == "I" else None)
    return _real(edit, value, modes)


def storage(value: Any) -> bytes:
    data: bytes = (value.astype(np.int32) if value.dtype == bool else value).tobytes()
    return data


def listed(value: Any, modes: Modes) -> str:
    """The field of list-directed output, without the separator before it."""
    if isinstance(value, str):
        quote = {"quote": '"', "apostrophe": "'"}.get(modes.delim)
        return quote + value.replace(quote, 2 * quote) + quote if quote else value
    if isinstance(value, np.bool_):
        return "T" if value else "F"
    if isinstance(value, np.integer):
        return edited(Edit("I", w=_INTEGER_WIDTH[value.itemsize]), value, modes)
    if isinstance(value, np.complexfloating):
        real, imaginary = (_listed_real(part, modes, in_complex=True).strip() for part in (value.real, value.imag))
        return f"({real}{modes.separator}{imaginary})".rjust(2 * _REAL_FIELD[value.real.itemsize][0] + 3)
    return _listed_real(value, modes, in_complex=False)


def _listed_real(value: Any, modes: Modes, in_complex: bool) -> str:
    w, d, e = _REAL_FIELD[value.itemsize]
    if not math.isfinite(value):
        return _special(value, 0 if in_complex else w, modes)
    return _general(value, w + in_complex, d, e, replace(modes, scale=1), fewer=0 if in_complex else 1)


def _sign(negative: Any, modes: Modes) -> str:
    return "-" if negative else "+" if modes.sign == "plus" else ""


def _digits(digits: str, sign: str, width: int | None, least: int | None) -> str:
    if least == 0 and digits == "0":
        return " " * (width or 1)
    return _fit(sign + digits.zfill(least or 0), width)


def _real(edit: Edit, value: Any, modes: Modes) -> str:
    w, d = edit.w or 0, edit.d or 0
    if not math.isfinite(value):
        return _special(value, w, modes)
    if edit.code == "F":
        return _fixed(value, w, d, modes.scale, modes)
    if edit.code != "G":
        return _exponential(edit.code, value, w, d, edit.e, modes)
    if w:
        return _general(value, w, d, edit.e, modes)
    w, digits, _ = _REAL_FIELD[value.itemsize]
    fewer = int(modes.scale > 0 and not d)
    return _general(value, w + d + 8, d or digits, 0, modes, fewer).strip()


def _special(value: Any, width: int, modes: Modes) -> str:
    if math.isnan(value):
        return _fit("NaN", width)
    sign = _sign(value < 0, modes)
    if not width or (width == 3 and sign == "+"):
        return (sign + "Inf")[-width:]
    return _fit(sign + ("Infinity" if width >= 8 + len(sign) else "Inf"), width)


def _rounded(value: Any, places: int, modes: Modes) -> str:
    """The digits of `|value| * 10**places`, rounded to a whole number."""
    scaled = Decimal(float(value)).scaleb(places, _EXACT)
    whole = scaled.to_integral_value(_ROUNDING.get(modes.round, decimal.ROUND_HALF_EVEN))
    return format(whole.copy_abs(), "f") if whole else "0"


def _assemble(value: Any, before: str, after: str, exponent: str, width: int, modes: Modes) -> str:
    """A zero before the point is written only if there is room."""
    sign = _sign(math.copysign(1, value) < 0, modes)
    text = ("," if modes.decimal == "comma" else ".") + after + exponent
    if not before and (len(sign + text) < width or not (width or after)):
        before = "0"
    return _fit(sign + before + text, width) if before or after else "*" * width


def _fixed(value: Any, width: int, places: int, scale: int, modes: Modes) -> str:
    digits = _rounded(value, places + scale, modes).lstrip("0").zfill(places)
    point = len(digits) - places
    return _assemble(value, digits[:point], digits[point:], "", width, modes)


def _exponential(code: str, value: Any, width: int, places: int, size: int | None, modes: Modes) -> str:
    scale = modes.scale
    if code in ("E", "D") and not -places < scale < places + 2:
        return "*" * width
    power = Decimal(float(value)).adjusted()  # of the first digit
    for _ in range(2):  # again if rounding carried into a new digit
        lead = 1 if code == "ES" else power % 3 + 1 if code == "EN" else scale
        after = places if code in ("ES", "EN") or scale <= 0 else places - scale + 1
        exponent = power + 1 - lead if value else 0
        digits = _rounded(value, after - exponent, modes)
        if len(digits) <= lead + after:
            break
        power += 1
    digits = digits.zfill(after + max(lead, 0))
    point = len(digits) - after
    letter, magnitude = "D" if code == "D" else "E", str(abs(exponent))
    if size is None and width:
        letter, magnitude = letter if len(magnitude) < 3 else "", magnitude.zfill(2)
    elif size and len(magnitude) > size and width:
        return "*" * width
    suffix = f"{letter}{'-' if exponent < 0 else '+'}{magnitude.zfill(size or 0)}"
    before = digits[:point] or ("" if width else "0")
    return _assemble(value, before, digits[point:], suffix if width or exponent else "", width, modes)


def _general(value: Any, width: int, digits: int, size: int | None, modes: Modes, fewer: int = 0) -> str:
    """F or E by magnitude. The thresholds are computed in the value's own precision, as gfortran's are."""
    real = type(value)
    magnitude = abs(value)
    half = real({"zero": 0.0, "up": value > 0, "down": value < 0}.get(modes.round, 0.5))
    with np.errstate(over="ignore"):
        powers = np.cumprod(np.array([1] + [10] * digits, real))
    shrink = 1 - half / powers[-1]
    if not digits or (magnitude and (magnitude < real(0.1 * float(shrink)) or half >= powers[-1] - magnitude)):
        return _exponential("E", value, width, digits - fewer, size, modes)
    places = digits - int(np.count_nonzero(magnitude >= powers * shrink)) if magnitude else digits - 1
    blanks = min(size + 2 if size else 4, width - 1)
    text = _fixed(value, width - blanks, max(places, 0), 0, modes)
    return "*" * width if text.startswith("*") else text + " " * blanks
