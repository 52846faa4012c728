"""Blanks mean nothing in fixed form. They are removed, then put back where free form needs them."""

import re

from fgpt.frontend.source.text import NAME, TYPE_SPEC, is_assignment, outline

SPECIAL = re.compile(r"""['"!;]|[0-9][ \t]*[hH]""")
_COUNT = re.compile(r"[0-9]{1,4}$")
_TYPE = r"(?:integer|real|complex|logical|character|doubleprecision|doublecomplex|byte)"
_SIZED_TYPE = re.compile(rf"(?:implicit|recursive|pure|elemental)*{_TYPE}\*$", re.I)
_CONSTRUCT = re.compile(rf"{NAME}:(?!:)")
_GUARD = re.compile(r"(?:if|where|forall)\( *\)")
_PREFIX = rf"(?:recursive|pure|impure|elemental|module|{TYPE_SPEC})"
_PROCEDURE = re.compile(
    rf"({_PREFIX}*)(?:(subroutine){NAME}(?:\( *\))?|(function){NAME}(?:\*[0-9]+)?\( *\))(?:(?:result|bind)\( *\))*"
)
_DUMMIES = re.compile(rf"[^(]*\((?:{NAME}(?:,{NAME})*)?\)", re.I)
_PHRASES = """
    allocatable, assign, asynchronous, abstract interface, backspace, block data, call, case default, class default,
    class is, common, contiguous, cycle, data, dimension, else if, else where, else, end associate, end block data,
    end block, end do, end enum, end file, end forall, end function, end if, end interface, end module, end procedure,
    end program, end select, end submodule, end subroutine, end type, end where, entry, enumerator, error stop, exit,
    external, final, flush, go to, implicit, import, interface, intrinsic, module procedure, module, optional, pause,
    pointer, print, private, procedure, program, protected, public, read, return, rewind, save, select case,
    select type, stop, target, type is, type, use, value, volatile
"""
_SPACED = {phrase.strip().replace(" ", ""): phrase.strip() for phrase in _PHRASES.split(",")}
_KEYWORD = re.compile("|".join(sorted(_SPACED, key=len, reverse=True)))
_DECLARATION = re.compile(TYPE_SPEC)
_DO = re.compile(r"do([0-9]*)")


def squeeze(text: str) -> str:
    return text.replace(" ", "").replace("\t", "").replace("\f", "")


def hollerith(code: str) -> tuple[int, int]:
    """Where the count starts and what it is, if an H after `code` begins a Hollerith constant; else a count of 0."""
    count = _COUNT.search(code[-4:])
    assert count
    start = len(code) - len(count[0])
    in_format = code[:7].lower() == "format("
    if in_format or (code[start - 1 : start] in tuple("(,/=*") and not _SIZED_TYPE.match(code, 0, start)):
        return start, int(count[0])
    return start, 0


def respace(text: str) -> str:
    """A statement without blanks, as free form would have it."""
    shape = outline(text)
    if is_assignment(shape):
        return text
    if match := _CONSTRUCT.match(shape):
        return f"{text[: match.end()]} {_keywords(text[match.end() :], shape[match.end() :])}"
    parts = []
    while match := _GUARD.match(shape):
        parts.append(text[: match.end()])
        text, shape = text[match.end() :], shape[match.end() :]
        if is_assignment(shape) or len(parts) == 2:
            return " ".join([*parts, text])
    return " ".join([*parts, _keywords(text, shape)]).rstrip()


def _keywords(text: str, shape: str) -> str:
    if (match := _PROCEDURE.fullmatch(shape)) and (match[2] or _DUMMIES.match(text, match.end(3))):
        ends = [prefix.end() for prefix in re.finditer(_PREFIX, match[1])] + [max(match.end(2), match.end(3))]
        return " ".join(text[start:end] for start, end in zip([0, *ends], [*ends, None], strict=True))
    if match := _DECLARATION.match(shape):
        return f"{text[: match.end()]} {text[match.end() :]}"
    if match := _DO.match(shape):
        return " ".join(filter(None, ("do", match[1], text[match.end() :])))
    if match := _KEYWORD.match(shape):
        rest = text[match.end() :]
        if match[0] == "assign":
            rest = re.sub("(?i)to", " to ", rest, count=1)
        if match[0] == "typeis" and not rest.startswith("("):
            return f"type {text[4:]}"
        return f"{_SPACED[match[0]]} {rest}".rstrip()
    return text
