"""The traditional C preprocessor, as `gfortran -cpp` has it."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from fgpt.frontend.source.condition import is_true
from fgpt.frontend.source.files import Line, Reader, position, readable
from fgpt.frontend.source.macros import NAME, CppError, Macros, Scanner
from fgpt.frontend.source.statement import NOT_FOUND
from fgpt.ir.errors import NOWHERE, Problem, Refusal, refuse

# What gfortran 12 defines on a 64-bit little-endian machine, less the macros that describe code generation.
PREDEFINED = """
    __GFORTRAN__=1 _LANGUAGE_FORTRAN=1 __GNUC__=12 __GNUC_MINOR__=2 __GNUC_PATCHLEVEL__=0 __VERSION__="12.2.0"
    __GFC_INT_1__=1 __GFC_INT_2__=1 __GFC_INT_8__=1 __GFC_INT_16__=1 __GFC_REAL_10__=1 __GFC_REAL_16__=1
    __ORDER_LITTLE_ENDIAN__=1234 __ORDER_BIG_ENDIAN__=4321 __ORDER_PDP_ENDIAN__=3412
    __BYTE_ORDER__=__ORDER_LITTLE_ENDIAN__ __FLOAT_WORD_ORDER__=__ORDER_LITTLE_ENDIAN__
    _LP64=1 __LP64__=1 __CHAR_BIT__=8 __SIZEOF_SHORT__=2 __SIZEOF_INT__=4 __SIZEOF_LONG__=8 __SIZEOF_LONG_LONG__=8
    __SIZEOF_FLOAT__=4 __SIZEOF_DOUBLE__=8 __SIZEOF_LONG_DOUBLE__=16 __SIZEOF_POINTER__=8 __SIZEOF_SIZE_T__=8
    __STDC_HOSTED__=0 __FINITE_MATH_ONLY__=0
"""
_DIRECTIVE = re.compile(r"#(?:[ \t]|/\*.*?\*/)*(\w*)(.*)", re.S)
_HEADER = re.compile(r'\s*(?:"([^"]*)"|<([^>]*)>)')
_WITHOUT_EFFECT = ("", "warning", "line", "ident", "sccs", "assert", "unassert")
_HINT = "This file goes through the C preprocessor, as with `gfortran -cpp`. Mend the line, or check -D and -I."

_More = Callable[[], str | None]


@dataclass
class _Conditional:
    line: Line
    active: bool
    taken: bool  # no later branch can be active
    has_else: bool = False


def preprocess(reader: Reader, defines: Sequence[str]) -> tuple[Sequence[Line | Problem], Problem | None]:
    """The lines of the reader's file and the first fault in it, after which the lines only tell what it defines.

    A missing included file is no such fault, unless a later conditional asks for a macro that it may define.
    """
    preprocessor = _Preprocessor(reader, predefined(defines))
    preprocessor.run(reader.lines(reader.path), [])
    return preprocessor.out, preprocessor.problem


def predefined(defines: Sequence[str]) -> Macros:
    macros = Macros()
    for define in (*PREDEFINED.split(), *defines):
        name, equals, value = os.fsencode(define).decode("latin-1").partition("\n")[0].partition("=")
        try:
            macros.define(f"{name} {value if equals else 1}", lambda: None)
        except CppError as error:
            raise refuse(NOWHERE, f"-D {define}: {error}", "Write -D NAME or -D NAME=VALUE.") from None
    return macros


def _spliced(lines: list[Line]) -> Iterator[Line]:
    """A backslash at the end of a line joins it to the next."""
    parts: list[str] = []
    for index, line in enumerate(lines):
        text = line[0].rstrip(" \t\f\v")
        if text.endswith("\\") and index + 1 < len(lines):
            parts.append(text[:-1])
        elif parts:
            yield "".join(parts) + line[0], *lines[index - len(parts)][1:]
            parts = []
        else:
            yield line


class _Preprocessor:
    def __init__(self, reader: Reader, macros: Macros) -> None:
        self.reader = reader
        self.macros = macros
        self.out: list[Line | Problem] = []
        self.missing: Problem | None = None  # the first included file that was not found
        self.problem: Problem | None = None
        self.once: set[str] = set()

    def run(self, lines: list[Line], chain: list[str]) -> None:
        if os.path.realpath(lines[0][1]) in self.once:
            return
        chain = [*chain, lines[0][1]]
        stack: list[_Conditional] = []
        source = _spliced(lines)

        def more() -> str | None:
            line = next(source, None)
            return line and line[0]

        for line in source:
            text = line[0]
            self.macros.file, self.macros.line = os.fsencode(os.path.basename(line[1])).decode("latin-1"), line[2]
            try:
                if match := _DIRECTIVE.match(text):
                    self._directive(match[1], match[2], line, more, stack, chain)
                elif stack and not stack[-1].active:
                    if "/*" in text:  # a comment can hide a directive
                        Scanner(text, more, "").rest()
                elif self.problem is None and self.macros.touches(text):
                    self.out += [(part, *line[1:]) for part in self.macros.expand(text, more).split("\n")]
                else:
                    self.out.append(line)
            except CppError as error:
                self._fail(Problem(position(line), str(error), _HINT))
            except Refusal as refusal:
                if (problem := refusal.problems[0]).message.startswith(NOT_FOUND):
                    self.missing = self.missing or problem
                    self.out.append(problem)
                else:
                    self._fail(problem)
        if stack:
            self._fail(Problem(position(stack[-1].line), "this conditional has no #endif", _HINT))

    def _fail(self, problem: Problem) -> None:
        self.problem = self.problem or problem

    def _directive(
        self, name: str, text: str, line: Line, more: _More, stack: list[_Conditional], chain: list[str]
    ) -> None:
        active = not stack or stack[-1].active
        if name == "define" and active:
            self.macros.define(text, more)
            return
        header = _HEADER.match(text) if name == "include" else None
        text = Scanner(text[header.end() if header else 0 :], more, " ").rest()
        if name in ("if", "ifdef", "ifndef"):
            stack.append(_Conditional(line, active=False, taken=not active))
            self._branch(stack[-1], name, text)
        elif name in ("elif", "else", "endif"):
            if not stack:
                raise CppError(f"#{name} without #if")
            if name == "endif":
                stack.pop()
            elif stack[-1].has_else:
                raise CppError(f"#{name} after #else")
            else:
                self._branch(stack[-1], name, text)
        elif not active or name in _WITHOUT_EFFECT or name.isdigit():
            pass
        elif name == "undef":
            self.macros.table.pop(_macro_name(name, text), None)
        elif name == "include":
            self._include(header or _HEADER.match(self.macros.expand(text, more, directive=True)), line, chain)
        elif name == "pragma":
            if text.strip() == "once":
                self.once.add(os.path.realpath(line[1]))
        elif name == "error":
            raise CppError(f"#error {readable(text.strip())}")
        else:
            raise CppError(f"unknown directive #{readable(name)}")

    def _branch(self, conditional: _Conditional, name: str, text: str) -> None:
        conditional.has_else = name == "else"
        conditional.active = False
        if conditional.taken:
            return
        if self.missing and name != "else":
            asked = NAME.findall(
                self.macros.expand(text, lambda: None, directive=True) if name in ("if", "elif") else text
            )
            if any(word != "defined" and word not in self.macros.table for word in asked):
                self._fail(self.missing)
        if name in ("if", "elif"):
            conditional.active = is_true(self.macros.expand(text, lambda: None, directive=True), self.macros.table)
        else:
            conditional.active = name == "else" or (_macro_name(name, text) in self.macros.table) == (name == "ifdef")
        conditional.taken = conditional.active

    def _include(self, header: re.Match[str] | None, line: Line, chain: list[str]) -> None:
        if header is None:
            raise CppError('#include needs "FILE" or <FILE>')
        if self.problem is None:
            folders = [Path(line[1]).parent] if header[1] is not None else []
            self.run(self.reader.include(header[1] or header[2] or "", line, folders, chain), chain)


def _macro_name(directive: str, text: str) -> str:
    match = NAME.match(text.lstrip())
    if not match:
        raise CppError(f"#{directive} needs the name of a macro")
    return match[0]
