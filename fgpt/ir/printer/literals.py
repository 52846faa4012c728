"""Constants as Fortran text that reads back to exactly the same value."""

import math
import re
from typing import Any

import numpy as np

from fgpt.ir import nodes as n

# How tightly the outermost operator of a piece of text binds.
EQV, OR, AND, NOT, COMPARE, CONCAT, ADD, MULTIPLY, POWER, PRIMARY = range(10)

Text = tuple[str, int]


def literal(value: Any, type: n.Type) -> Text:
    suffix = "" if type.kind == 4 else f"_{type.kind}"
    match type.base:
        case n.Base.LOGICAL:
            return (".true." if value else ".false.") + suffix, PRIMARY
        case n.Base.CHARACTER:
            return _string(value)
        case n.Base.COMPLEX:
            parts = ", ".join(_real(float(part), type.kind) for part in (value.real, value.imag))
            return f"cmplx({parts}, {type.kind})" if "(" in parts else f"({parts})", PRIMARY
        case n.Base.INTEGER if int(value) == -(1 << 8 * type.kind - 1):
            return f"{int(value) + 1}{suffix} - 1{suffix}", ADD  # its magnitude does not fit the kind
    text = f"{int(value)}{suffix}" if type.base is n.Base.INTEGER else _real(float(value), type.kind)
    return text, ADD if text.startswith("-") else PRIMARY


def _real(value: float, kind: int) -> str:
    number = np.float32(value) if kind == 4 else np.float64(value)
    if not math.isfinite(value) or 0 < abs(value) < np.finfo(number).tiny:  # gfortran reads some subnormals as zero
        return f"transfer({number.view(f'i{number.itemsize}')}_{number.itemsize}, 1.0_{number.itemsize})"
    if value == 0 or 1e-3 <= abs(value) < 1e6:
        digits, exponent = np.format_float_positional(number, trim="0"), 0
    else:
        digits, power = np.format_float_scientific(number, trim="0").split("e")
        exponent = int(power)
    if kind == 8:
        return f"{digits}d{exponent}"
    return digits + (f"e{exponent}" if exponent else "") + ("" if kind == 4 else f"_{kind}")


def _string(value: str) -> Text:
    """Bytes outside printable ASCII become CHAR calls, so that the file's encoding cannot change them."""
    pieces = [
        "'" + plain.replace("'", "''") + "'" if plain else f"char({ord(other)})"
        for plain, other in re.findall(r"([ -~]+)|(.)", value, re.S)
    ]
    return "//".join(pieces) or "''", CONCAT if len(pieces) > 1 else PRIMARY
