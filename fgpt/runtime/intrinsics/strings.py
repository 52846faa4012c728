"""Fortran's strings: a `str` with a code point for each byte, or an object array of them."""

import builtins
import operator
from typing import Any

import numpy as np

from ..model.variables import is_object_array, length_of, with_length
from .casts import to_integer
from .namespace import Function, each


def _elemental(function: Function, result: Any = object) -> Function:
    def apply(*values: Any) -> Any:
        if any(getattr(value, "ndim", 0) for value in values):
            found = each(function, result, *values)
            return _measured(found, function, values) if result is object else found
        return function(*(value.item() if hasattr(value, "item") else value for value in values))

    return apply


def _measured(texts: Any, function: Function, values: tuple[Any, ...]) -> Any:
    """If there are no results, one that is made from blanks tells their length."""
    if texts.size:
        return with_length(texts, builtins.len(texts.flat[0]))
    samples: list[Any] = []
    for value in values:
        if not is_object_array(value):
            samples.append(0 if np.ndim(value) else value)
        elif (length := length_of(value)) is not None or function is _pad:
            samples.append(" " * (length or 0))
        else:
            return texts
    return with_length(texts, builtins.len(function(*samples)))


def _counting(function: Function) -> Function:
    """An elemental function with an integer result of any kind."""
    apply = _elemental(function, np.int32)
    return lambda *values, dtype=np.int32: to_integer(apply(*values), dtype)


def _pad(text: str, length: int) -> str:
    return text[: max(length, 0)].ljust(length)


def _substring(text: str, start: int | None, stop: int | None) -> str:
    return text[max((start or 1) - 1, 0) : None if stop is None else max(stop, 0)]


def _set_substring(text: str, start: int | None, stop: int | None, value: str) -> str:
    size, offset = builtins.len(_substring(text, start, stop)), max((start or 1) - 1, 0)
    return text[:offset] + _pad(value, size) + text[offset + size :]


def _compare(a: str, b: str) -> int:
    a, b = a.ljust(builtins.len(b)), b.ljust(builtins.len(a))
    return (a > b) - (a < b)


def _extreme(a: str, b: str, side: int) -> str:
    return b.ljust(builtins.len(a)) if _compare(b, a) == side else a.ljust(builtins.len(b))


def _search(wanted: bool) -> Function:
    def search(text: str, letters: str, back: bool = False) -> int:
        places = [place for place, letter in enumerate(text, 1) if (letter in letters) == wanted] or [0]
        return places[-1 if back else 0]

    return _counting(search)


def lexical_tests(compare: Function) -> list[Function]:
    """LGE, LGT, LLE and LLT."""
    tests = (operator.ge, operator.gt, operator.le, operator.lt)
    return [lambda a, b, test=test: test(compare(a, b), 0) for test in tests]


pad, concat = _elemental(_pad), _elemental(operator.add)
substring, set_substring = _elemental(_substring), _elemental(_set_substring)
compare = _elemental(_compare, np.int32)
extreme_string = _elemental(_extreme)
lge, lgt, lle, llt = lexical_tests(compare)
adjustl = _elemental(lambda text: text.lstrip(" ").ljust(builtins.len(text)))
adjustr = _elemental(lambda text: text.rstrip(" ").rjust(builtins.len(text)))
char = achar = _elemental(lambda code: chr(code % 256))
ichar = iachar = _counting(lambda letter: ord(letter[:1] or " "))
len_trim = _counting(lambda text: builtins.len(text.rstrip(" ")))
lengths = _counting(builtins.len)  # LEN, where it differs between points
trim = _elemental(lambda text: text.rstrip(" "))
repeat = _elemental(lambda text, ncopies: text * ncopies)
index = _counting(lambda text, part, back=False: 1 + (text.rfind(part) if back else text.find(part)))
scan_, verify = _search(True), _search(False)


def len(string: Any, dtype: Any = np.int32) -> Any:
    if (length := length_of(string)) is None:
        raise ValueError("LEN of this empty array of strings is not known; ALLOCATE it with a length")
    return to_integer(length, dtype)


def selected_char_kind(name: str) -> int:
    return {"ascii": 1, "default": 1, "iso_10646": 4}.get(trim(name).lower(), -1)
