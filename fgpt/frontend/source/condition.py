"""The value of the expression in `#if`, after macros have been expanded."""

import operator
from collections.abc import Callable, Container
from functools import cache

from lark import Lark, LarkError, Token, Tree

from fgpt.frontend.source.macros import CppError

_GRAMMAR = r"""
?start: choice | start "," choice -> comma
?choice: either | either "?" start ":" choice
?either: both | either "||" both
?both: bit_or | both "&&" bit_or
!?bit_or: bit_xor | bit_or "|" bit_xor -> binary
!?bit_xor: bit_and | bit_xor "^" bit_and -> binary
!?bit_and: equality | bit_and "&" equality -> binary
!?equality: order | equality ("==" | "!=") order -> binary
!?order: shift | order ("<" | ">" | "<=" | ">=") shift -> binary
!?shift: sum | shift ("<<" | ">>") sum -> binary
!?sum: product | sum ("+" | "-") product -> binary
!?product: unary | product ("*" | "/" | "%") unary -> binary
!?unary: atom | ("+" | "-" | "!" | "~") unary
?atom: NUMBER | CHARACTER | NAME | "(" start ")" | "defined" (NAME | "(" NAME ")") -> defined
NUMBER: /(0[xX][0-9a-fA-F]+|0[bB][01]+|0[0-7]*|[1-9][0-9]{0,19})[uUlL]{0,3}(?![\w.])/
CHARACTER: /'[^'\\]'/
NAME: /[A-Za-z_][A-Za-z0-9_]*/
%ignore /\s+/
"""
_Value = tuple[int, bool]  # a 64-bit integer, and whether it is unsigned
_COMPARISONS: dict[str, Callable[[int, int], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
}


def _divide(a: int, b: int) -> int:
    if b == 0:
        raise CppError("division by zero in #if")
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "|": operator.or_,
    "^": operator.xor,
    "&": operator.and_,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
    "%": lambda a, b: a - b * _divide(a, b),
}


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr")


def is_true(text: str, defined: Container[str]) -> bool:
    try:
        return _value(_parser().parse(text), defined)[0] != 0
    except LarkError:
        raise CppError("the condition is not an integer expression of C") from None
    except RecursionError:
        raise CppError("the condition nests too deeply") from None


def _wrap(value: int, unsigned: bool) -> _Value:
    return (value % 2**64 if unsigned else (value + 2**63) % 2**64 - 2**63), unsigned


def _value(node: Tree[Token] | Token, defined: Container[str]) -> _Value:
    if isinstance(node, Token):
        return _atom(node)
    parts = node.children
    if node.data == "defined":
        return int(str(parts[0]) in defined), False
    if node.data == "unary":
        value, unsigned = _value(parts[1], defined)
        if parts[0] == "!":
            return int(not value), False
        return _wrap({"+": value, "-": -value, "~": ~value}[str(parts[0])], unsigned)
    left = _value(parts[0], defined)
    if node.data == "choice":
        return _value(parts[1 if left[0] else 2], defined)
    if node.data == "either":
        return int(bool(left[0] or _value(parts[1], defined)[0])), False
    if node.data == "both":
        return int(bool(left[0] and _value(parts[1], defined)[0])), False
    right = _value(parts[-1], defined)
    return right if node.data == "comma" else _binary(str(parts[1]), left, right)


def _atom(token: Token) -> _Value:
    if token.type == "NAME":
        return 0, False
    if token.type == "CHARACTER":
        return ord(token[1]), False
    digits = token.lower().rstrip("ul")
    value = int(digits, 8 if digits.isdigit() and digits[0] == "0" else 0)
    return _wrap(value, "u" in token.lower())


def _binary(op: str, left: _Value, right: _Value) -> _Value:
    if op in ("<<", ">>"):
        count = max(-64, min(64, right[0] if op == "<<" else -right[0]))
        return _wrap(left[0] << count if count >= 0 else left[0] >> -count, left[1])
    unsigned = left[1] or right[1]
    a, b = _wrap(left[0], unsigned)[0], _wrap(right[0], unsigned)[0]
    if op in _COMPARISONS:
        return int(_COMPARISONS[op](a, b)), False
    return _wrap(_ARITHMETIC[op](a, b), unsigned)
