"""Macros as the traditional preprocessor expands them: text is substituted, then scanned again."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from fgpt.frontend.source import limits

NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_PIECE = re.compile(r"""[A-Za-z_][A-Za-z0-9_]*|\\[\\"']|/\*|[ \t\f\v]+|.""", re.S)
_DEFINITION = re.compile(rf"\s*({NAME.pattern})(?:\(([^)]*)(\)?))?(.*)", re.S)
_SELF_NESTING = 20  # how deep a macro with arguments may appear in itself, as in GCC
_BUILT_IN = ("__LINE__", "__FILE__", "__DATE__", "__TIME__")


class CppError(Exception):
    """A fault on the line being preprocessed."""


@dataclass(frozen=True)
class Macro:
    parameters: tuple[str, ...] | None
    body: tuple[str | int, ...]  # text, and the numbers of parameters


@dataclass
class _Context:
    text: str
    macro: str = ""
    at: int = 0


class Scanner:
    """Hands out the pieces of one line, without C comments. `more` gives the next line where one is needed."""

    def __init__(self, text: str, more: Callable[[], str | None], comment: str) -> None:
        self.stack = [_Context(text)]
        self.more = more
        self.comment = comment  # what a comment becomes
        self.quote = ""

    def next(self) -> str | None:
        while self.stack[-1].at >= len(self.stack[-1].text):
            if len(self.stack) == 1:
                return None
            self.stack.pop()
        top = self.stack[-1]
        match = _PIECE.match(top.text, top.at)
        assert match
        piece, top.at = match[0], match.end()
        if piece in ("'", '"') and self.quote in ("", piece):
            self.quote = "" if self.quote else piece
        elif piece == "/*" and not self.quote:
            while (end := top.text.find("*/", top.at)) < 0:
                if len(self.stack) > 1 or not self.next_line():
                    raise CppError("a C comment starts with /* and never ends")
            top.at = end + 2
            return self.comment
        return piece

    def next_line(self) -> bool:
        text = self.more()
        if text is not None:
            self.stack[0].text, self.stack[0].at = text, 0
        return text is not None

    def rest(self) -> str:
        return "".join(iter(self.next, None))


class Macros:
    def __init__(self) -> None:
        self.table: dict[str, Macro] = dict.fromkeys(_BUILT_IN, Macro(None, ()))
        self.file = ""
        self.line = 0
        self._produced = 0

    def define(self, text: str, more: Callable[[], str | None]) -> None:
        match = _DEFINITION.fullmatch(text)
        if not match or match[3] == "":
            raise CppError("a macro needs a name, and a closing parenthesis after any parameters")
        parameters = None
        if match[2] is not None:
            parameters = tuple(name.strip() for name in match[2].split(",")) if match[2].strip() else ()
            if not all(NAME.fullmatch(name) or name == "..." for name in parameters):
                raise CppError("the parameters of a macro must be names")
        # A comment separates pieces and then vanishes, which is how `a/**/b` pastes.
        pieces = [piece for piece in iter(Scanner(match[4], more, "").next, None) if piece]
        while pieces and pieces[-1].isspace():
            pieces.pop()
        start = next((i for i, piece in enumerate(pieces) if not piece.isspace()), 0)
        names = parameters or ()
        self.table[match[1]] = Macro(parameters, tuple(names.index(p) if p in names else p for p in pieces[start:]))

    def touches(self, text: str) -> bool:
        return "/*" in text or not self.table.keys().isdisjoint(NAME.findall(text))

    def expand(self, text: str, more: Callable[[], str | None], directive: bool = False) -> str:
        scanner = Scanner(text, more, " " if directive else "")
        out: list[str] = []
        start = self._produced
        operand = False  # of `defined`
        piece = scanner.next()
        while piece is not None:
            macro = None if scanner.quote or operand else self.table.get(piece)
            if directive and NAME.match(piece):
                operand = piece == "defined"
            if macro is None:
                out.append(piece)
            elif macro.parameters is None:
                self._push(scanner, piece, macro, [], start)
            else:
                name = piece
                gap, piece = _skip_space(scanner, directive)
                if piece != "(":
                    out += [name, gap]
                    continue
                self._push(scanner, name, macro, _arguments(scanner, name, macro, directive), start)
            piece = scanner.next()
        return "".join(out)

    def _push(self, scanner: Scanner, name: str, macro: Macro, arguments: list[str], start: int) -> None:
        active = [context.macro for context in scanner.stack]
        if name in (active if macro.parameters is None else active[:-_SELF_NESTING]):
            raise CppError(f"the macro {name} expands to itself")
        if len(active) > limits.MACRO_DEPTH:
            raise CppError(f"macros nest deeper than {limits.MACRO_DEPTH}")
        self._produced += 1 + sum(len(p if isinstance(p, str) else arguments[p]) for p in macro.body)
        if self._produced - start > limits.MACRO_GROWTH or self._produced > limits.MACRO_TOTAL:
            raise CppError(
                f"macros grow past the limit of {limits.MACRO_GROWTH} characters a line or {limits.MACRO_TOTAL} a file"
            )
        text = self._built_in(name) if name in _BUILT_IN and not macro.body else _substitute(macro, arguments)
        scanner.stack.append(_Context(text, name))

    def _built_in(self, name: str) -> str:
        if name == "__LINE__":
            return str(self.line)
        if name == "__FILE__":
            return '"' + re.sub(r'(["\\])', r"\\\1", self.file) + '"'
        return '"??? ?? ????"' if name == "__DATE__" else '"??:??:??"'  # GCC's text for an unknown time


def _skip_space(scanner: Scanner, directive: bool) -> tuple[str, str | None]:
    """The space after a macro's name, which may span lines, and the piece that ends it."""
    gap = []
    while True:
        piece = scanner.next()
        if piece is None and not directive and scanner.next_line():
            gap.append("\n")
        elif piece is None or piece.strip():
            return "".join(gap), piece
        else:
            gap.append(piece)


def _arguments(scanner: Scanner, name: str, macro: Macro, directive: bool) -> list[str]:
    pieces: list[list[str]] = [[]]
    depth = 1
    while True:
        piece = scanner.next()
        if piece is None:
            if directive or not scanner.next_line():
                raise CppError(f"the arguments of the macro {name} never end")
            piece = " "
        if not scanner.quote:
            depth += (piece == "(") - (piece == ")")
            if depth == 0:
                break
            if depth == 1 and piece == ",":
                pieces.append([])
                continue
        pieces[-1].append(piece)
    arguments = ["".join(argument) for argument in pieces]
    expected = len(macro.parameters or ())
    if len(arguments) != expected and (expected or arguments != [""]):
        raise CppError(f"the macro {name} takes {expected} arguments, not {len(arguments)}")
    return arguments


def _substitute(macro: Macro, arguments: list[str]) -> str:
    out = []
    quoted = False
    for piece in macro.body:
        if isinstance(piece, str):
            quoted ^= piece == '"'
            out.append(piece)
        else:
            out.append(arguments[piece].replace('"', '\\"') if quoted else arguments[piece])
    return "".join(out)
