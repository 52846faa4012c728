"""Keeps generated code within the line length."""

import re
from collections.abc import Sequence

WIDTH = 120
STEP = "    "
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[()\[\]{}]|, | (?:and|or|if|else|[|&+*/-]|[<>=!]=|[<>]) ')
_BREAKS = ((", ",), (" if ", " else "), (" or ",), (" and ",), (" | ",), (" & ",), (" + ", " - "), (" * ", " / "))


def bracketed(opening: str, items: Sequence[str], closing: str) -> str:
    """A bracketed list on one line if it fits, or else filling the lines between its brackets."""
    line = opening + ", ".join(items) + closing
    if len(line) <= WIDTH:
        return line
    indent = opening[: len(opening) - len(opening.lstrip())]
    rows = [""]
    for item in items:
        if rows[-1] and len(indent + rows[-1] + item) + 5 > WIDTH:
            rows.append("")
        rows[-1] += f"{item}, "
    return "\n".join([opening, *(f"{indent}    {row.rstrip()}" for row in rows), indent + closing])


def wrapped(indent: str, opening: str, text: str, closing: str) -> list[str]:
    """Break at the loosest operators outside all brackets, or else inside the last pair of brackets."""
    line = indent + opening + text + closing
    if len(line) <= WIDTH or len(indent) > 60:
        return [line]
    places, start = _outline(text)
    if any(token in group for _, token in places for group in _BREAKS):
        return [f"{indent}{opening}(", *_filled(indent + STEP, text), f"{indent}){closing}"]
    if start is None:
        return [line]
    return [indent + opening + text[:start], *_filled(indent + STEP, text[start:-1]), indent + text[-1] + closing]


def _filled(indent: str, text: str) -> list[str]:
    """Lines for text that is already between brackets."""
    if len(indent + text) <= WIDTH or len(indent) > 60:
        return [indent + text]
    places, start = _outline(text)
    group = next((group for group in _BREAKS if any(token in group for _, token in places)), None)
    if group is None:
        if start is None:
            return [indent + text]
        return [indent + text[:start], *_filled(indent + STEP, text[start:-1]), indent + text[-1]]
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
