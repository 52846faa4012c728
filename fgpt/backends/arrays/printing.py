"""Functions and statements as lines of Python."""

from __future__ import annotations

import re
from collections.abc import Callable

from fgpt.backends.arrays import code as c
from fgpt.backends.arrays.layout import Layout
from fgpt.backends.arrays.variants import Function
from fgpt.backends.python import literals
from fgpt.backends.python.methods import place
from fgpt.backends.python.wrapping import WIDTH, bracketed
from fgpt.ir import nodes as n
from fgpt.ir.printer import show

_STEP = "    "
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[()\[\]{}]|, | (?:and|or|if|else|[|&+*/-]|[<>=!]=|[<>]) ')
_BREAKS = ((", ",), (" if ", " else "), (" or ",), (" and ",), (" | ",), (" & ",), (" + ", " - "), (" * ", " / "))


def function(made: Function, name: str, layout: Layout, spell: Callable[[str], str]) -> str:
    parameters = [f"{each}: {_annotation(symbol, layout)}" if symbol else each for each, symbol in made.parameters]
    head = [bracketed(f"def {name}(", parameters, "):"), _STEP + literals.docstring(_documentation(made), _STEP)]
    return "\n".join([*head, *lines(made.body, _STEP, spell, may_be_empty=True)])


def _annotation(symbol: n.Symbol, layout: Layout) -> str:
    type = symbol.type
    plain = {n.Base.CHARACTER: "str", n.Base.LOGICAL: "bool"}.get(type.base, "int" if type == n.INTEGER else "")
    if type.derived:
        text = f"types.{layout.record_name(type.derived)}"
    else:
        text = plain if plain and (not symbol.rank or plain == "str") else literals.dtype_name(type)
    text = f"ft.Array[{text}, {symbol.rank}]" if symbol.rank else text
    return text + " | None" * (symbol.optional or symbol.allocatable)


def _documentation(made: Function) -> str:
    procedure = made.procedure
    kind = "PROGRAM" if procedure.unit == "program" else "FUNCTION" if procedure.result else "SUBROUTINE"
    paragraphs = [f"{kind} {procedure.name}{place(procedure.pos)}.", procedure.doc.strip("\n")]
    if made.over_points:
        paragraphs.append("It is called for many points at once: arguments have more axes than they are declared with.")
    shapes = [
        f"{name}: {_shape(symbol)} {symbol.comment.strip()}".replace(":  ", ": ")
        for name, symbol in made.parameters
        if symbol and (symbol.rank or symbol.comment.strip())
    ]
    return "\n\n".join(filter(str.strip, [*paragraphs, "\n".join(shapes)]))


def _shape(symbol: n.Symbol) -> str:
    def extent(dim: n.Dim) -> str:
        low = "" if dim.lower in (None, n.Literal(1, n.INTEGER)) else f"{show(dim.lower)}:"
        return low + (show(dim.upper) if dim.upper else "" if low else ":")

    return f"[{', '.join(map(extent, reversed(symbol.dims)))}]" if symbol.rank else ""


def lines(body: c.Suite, indent: str, wrap: Callable[[str], str] | None, may_be_empty: bool = False) -> list[str]:
    """`wrap` spells references; without it they stay as they are, and long lines too."""
    out: list[str] = []
    inner = indent + _STEP

    def add(opening: str, code: c.Code, closing: str = "") -> None:
        out.extend(_wrapped(indent, wrap(opening), wrap(code.text), closing) if wrap else [opening + code.text])

    previous: c.Statement | None = None
    for statement in body:
        match statement:
            case c.Note(text, trailing):
                note = literals.comment(text)
                if trailing and isinstance(previous, c.Line) and len(out[-1]) + len(note) + 2 <= WIDTH:
                    out[-1] += f"  {note}"
                else:
                    out.append(indent + note if note != "#" else "")
            case c.Line(code, targets, _, unpack):
                names = c.group(targets) if unpack and len(targets) == 1 else c.listed(targets)
                keyword = re.match(r"(return|raise) ", code.text) if not targets else None
                if keyword:
                    add(keyword[0], c.Code(code.text[keyword.end() :]))
                elif len(targets) > 1 and len(indent + names.text) > WIDTH - 30 and wrap:
                    *first, last = bracketed(indent + "(" + " " * WIDTH, [wrap(t.text) for t in targets], ")").split(
                        "\n"
                    )
                    out += [line.rstrip() for line in first]
                    add(last.strip() + " = ", code)
                else:
                    add(f"{names.text} = " if targets else "", code)
            case c.Branch():
                word = "if "
                while True:
                    add(word, statement.test, ":")
                    out += lines(statement.body, inner, wrap)
                    if len(statement.otherwise) != 1 or not isinstance(statement.otherwise[0], c.Branch):
                        break
                    word, statement = "elif ", statement.otherwise[0]
                if statement.otherwise:
                    out += [f"{indent}else:", *lines(statement.otherwise, inner, wrap)]
            case c.Loop(test, suite, counter):
                add(f"for {counter} in " if counter else "while ", test, ":")
                out += lines(suite, inner, wrap)
            case c.Def(name, parameters, suite):
                out += ["", bracketed(f"{indent}def {name}(", parameters, "):"), *lines(suite, inner, wrap), ""]
        previous = statement
    if not may_be_empty and all(isinstance(statement, c.Note) for statement in body):
        out.append(indent + "pass")
    return [line for i, line in enumerate(out) if line or (i and out[i - 1])]


def _wrapped(indent: str, opening: str, text: str, closing: str) -> list[str]:
    """Break at the loosest operators outside all brackets, or else inside the last pair of brackets."""
    line = indent + opening + text + closing
    if len(line) <= WIDTH or len(indent) > 60:
        return [line]
    places, start = _outline(text)
    if any(token in group for _, token in places for group in _BREAKS):
        return [f"{indent}{opening}(", *_filled(indent + _STEP, text), f"{indent}){closing}"]
    if start is None:
        return [line]
    return [indent + opening + text[:start], *_filled(indent + _STEP, text[start:-1]), indent + text[-1] + closing]


def _filled(indent: str, text: str) -> list[str]:
    """Lines for text that is already between brackets."""
    if len(indent + text) <= WIDTH or len(indent) > 60:
        return [indent + text]
    places, start = _outline(text)
    group = next((group for group in _BREAKS if any(token in group for _, token in places)), None)
    if group is None:
        if start is None:
            return [indent + text]
        return [indent + text[:start], *_filled(indent + _STEP, text[start:-1]), indent + text[-1]]
    cuts = [0, *(at + 1 for at, token in places if token in group), len(text)]
    out: list[str] = []
    joinable = False
    for piece in (text[a:b].strip() for a, b in zip(cuts, cuts[1:], strict=False)):
        if joinable and len(out[-1]) + 1 + len(piece) <= WIDTH:
            out[-1] += f" {piece}"
            continue
        comma = "," * piece.endswith(",")
        more = _filled(indent, piece.removesuffix(",")) if piece != text.strip() else [indent + piece.removesuffix(",")]
        out += [*more[:-1], more[-1] + comma]
        joinable = len(more) == 1
    return out


def _outline(text: str) -> tuple[list[tuple[int, str]], int | None]:
    """The operators outside all brackets, and where the inside of a pair that ends the text begins."""
    places, depth, start = [], 0, None
    for match in _TOKEN.finditer(text):
        token = match[0]
        if token in "([{":
            start = match.end() if not depth else start
            depth += 1
        elif token in ")]}":
            depth -= 1
        elif not depth:
            places.append((match.start(), token))
    return places, start if text[-1:] in (")", "]", "}") and start != len(text) - 1 else None
