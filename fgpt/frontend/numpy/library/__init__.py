"""The functions of Python, NumPy and the run-time support that can be translated, by their full names."""

import difflib
import inspect
import math
import sys
from collections.abc import Sequence
from typing import Any

from fgpt.frontend.numpy.builder import Builder
from fgpt.frontend.numpy.errors import Unsupported
from fgpt.frontend.numpy.library import arrays, basics, elementwise, reductions, runtime  # noqa: F401 (they register)
from fgpt.frontend.numpy.library.table import FUNCTIONS, Method
from fgpt.frontend.numpy.values import number
from fgpt.ir.errors import Refusal

__all__ = ["BUILTINS", "CONSTANTS", "Method", "call", "check"]

BUILTINS = frozenset({name for name in FUNCTIONS if "." not in name} | {"str"})
CONSTANTS: dict[str, Any] = {
    f"{module}.{name}": number(getattr(math, name))
    for module in ("math", "numpy")
    for name in ("pi", "e", "inf", "nan")
}
CONSTANTS |= {"math.tau": number(math.tau), "numpy.newaxis": None}
CONSTANTS |= {f"sys.float_info.{name}": number(getattr(sys.float_info, name)) for name in ("epsilon", "max", "min")}
_ELSEWHERE = ("ft.Parts", "ft.table")


def check(name: str) -> None:
    if name not in FUNCTIONS and name not in _ELSEWHERE:
        close = difflib.get_close_matches(name, FUNCTIONS, 1, 0.9)
        error = Unsupported(f"{name} cannot be translated")
        error.hint = f"Did you mean {close[0]}?" if close else error.hint
        raise error


def call(b: Builder, name: str, args: Sequence[Any], keywords: dict[str, Any]) -> Any:
    check(name)
    try:
        inspect.signature(FUNCTIONS[name]).bind(b, *args, **keywords)
    except TypeError as error:
        raise Unsupported(f"{name} cannot be translated with these arguments: {error}") from None
    try:
        return FUNCTIONS[name](b, *args, **keywords)
    except Refusal as refusal:
        raise Unsupported(refusal.problems[0].message) from None
