"""Values and text as Python source. Values read back exactly, and text never becomes code.

The source may use `np` and `ft`.
"""

import hashlib
import io
import math
import re
from typing import Any

import numpy as np

from fgpt.ir import nodes as n

INLINE_LIMIT = 48  # elements; a larger table goes into a data file
DATA_FOLDER = "_data"


def dtype(type: n.Type) -> np.dtype[Any]:
    """How NumPy holds values of this type."""
    match type.base:
        case n.Base.INTEGER:
            return np.dtype(f"i{type.kind}")
        case n.Base.REAL:
            return np.dtype(f"f{type.kind}")
        case n.Base.COMPLEX:
            return np.dtype(f"c{2 * type.kind}")
        case n.Base.LOGICAL:
            return np.dtype(bool)
    return np.dtype(object)


def dtype_name(type: n.Type) -> str:
    """Such as `np.float64`."""
    return f"np.{dtype(type).type.__name__}"


def literal(value: Any, type: n.Type) -> str:
    """A scalar. It is a plain Python one for strings, logicals, default integers and 8-byte reals and complexes.

    Other kinds are cast, as in `ft.f32(0.1)`. The text may begin with a minus sign.
    """
    held = dtype(type)
    if held.name in ("object", "bool", "int32", "float64", "complex128"):
        return plain(value, type)
    return f"ft.{held.kind}{8 * held.itemsize}({plain(value, type)})"


def plain(value: Any, type: n.Type) -> str:
    """The shortest Python scalar that gives `value` once it is cast to `type`."""
    match type.base:
        case n.Base.CHARACTER:
            return string(value)
        case n.Base.LOGICAL:
            return str(bool(value))
        case n.Base.INTEGER:
            return str(int(value))
        case n.Base.COMPLEX:
            return f"complex({_real(value.real, type.kind)}, {_real(value.imag, type.kind)})"
    return _real(value, type.kind)


def _real(value: Any, kind: int) -> str:
    if math.isnan(value):
        return "np.nan"
    if math.isinf(value):
        return "np.inf" if value > 0 else "-np.inf"
    if kind == 4:
        short = float(str(np.float32(value)))
        with np.errstate(over="ignore"):
            if np.float32(short) == np.float32(value):  # Python rounds twice, which can miss
                value = short
    fixed = repr(float(value))
    scientific = np.format_float_scientific(float(value), trim="-", exp_digits=1).replace("e+", "e")
    return scientific if "e" in fixed or len(scientific) + 3 < len(fixed) else fixed


def string(text: str) -> str:
    """A string literal of ASCII characters."""
    return '"' + text.encode("unicode_escape").decode("ascii").replace('"', '\\"') + '"'


def comment(text: str) -> str:
    """One line that begins with `#`, and that neither Python nor a linter takes for an instruction."""
    line = _printable(text).strip()
    line = re.sub(r"coding(?=[:=])", "coding ", line)  # an encoding declaration changes how the file is read
    return f"# {re.sub(r'^(type|fmt|ruff|mypy|noqa):', lambda match: match[1] + ' :', line)}".rstrip()


def docstring(text: str, indent: str = "") -> str:
    """A quoted docstring. Every line but the first starts with `indent`."""
    lines = [_printable(line).rstrip() for line in text.strip().split("\n")]
    body = "\n".join([lines[0], *(indent + line if line else "" for line in lines[1:])])
    body = re.sub(r'"(?="|$)', r'\\"', body.replace("\\", "\\\\"))
    body = re.sub(r"coding(?=[:=])", "coding ", body)
    return f'"""{body}\n{indent}"""' if len(lines) > 1 else f'"""{body}"""'


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


class Tables:
    """Spells constant arrays. `files` collects the data files of the large ones, to go into the package."""

    def __init__(self) -> None:
        self.files: dict[str, str | bytes] = {}

    def source(self, values: Any, type: n.Type, name: str = "table") -> str:
        """An expression for a new NumPy array: `values`, which has Fortran's shape, with its axes reversed."""
        array = np.array(np.asarray(values, dtype(type)).T, order="C")
        held, strings = dtype_name(type), type.base is n.Base.CHARACTER
        if not array.size:
            return f"np.zeros({array.shape}, {held})"
        if array.size > 3 and not strings and array.tobytes() == array.flat[0].tobytes() * array.size:
            return f"np.full({array.shape}, {plain(array.flat[0], type)}, {held})"
        if array.size <= INLINE_LIMIT or strings:
            return f"np.array({_nested(array.tolist(), type)}, {held})"
        stream = io.BytesIO()
        np.save(stream, array, allow_pickle=False)
        # The digest keeps apart tables of one name, whichever collector holds them.
        stem = f"{re.sub(r'[^A-Za-z0-9_]', '_', name)}_{hashlib.sha256(stream.getvalue()).hexdigest()[:12]}"
        self.files[f"{DATA_FOLDER}/{stem}.npy"] = stream.getvalue()
        return f"ft.table({string(stem)})"


def _nested(values: Any, type: n.Type) -> str:
    if isinstance(values, list):
        return f"[{', '.join(_nested(value, type) for value in values)}]"
    return plain(values, type)
