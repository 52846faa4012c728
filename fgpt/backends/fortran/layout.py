"""Lines to free-form text within 132 columns."""

import re
import textwrap
from collections.abc import Iterable, Iterator

from fgpt.ir.printer.statements import Line

WIDTH = 120
LIMIT = 132
_DEEPEST = 24  # deeper nests are not indented further, so that a line always has room

# Where a statement may be continued, best first. Strings are matched so as to be passed over.
_BREAKS = re.compile(
    r"'[^']*'?|(, |(?<= )(?=[-+] |\.(?:and|or)\. |// ))|( |(?<=[\w)])(?=\*(?!\*)|/(?![/)=])|//)|\((?!/))"
)


def text(lines: Iterable[Line]) -> str:
    return "".join(f"{row.rstrip()}\n" for line in lines for row in _rows(line))


def _rows(line: Line) -> Iterator[str]:
    indent = "  " * min(line.depth, _DEEPEST)
    if line.sentinel:
        mark = f"{indent}!{line.sentinel} "
        rows = _continued(line.code, mark, f"{mark[:-1]}& ")
    else:
        rows = _continued(line.code, indent, indent + "    ") if line.code else []
    if line.comment is None:
        yield from rows or [""]
        return
    comments = list(_comments(line.comment, LIMIT - len(indent)))
    if rows and not line.sentinel and len(comments) == 1 and len(rows[-1]) + len(comments[0]) < LIMIT:
        rows[-1] += " " + comments.pop()
    yield from (indent + comment for comment in comments)
    yield from rows


def _comments(comment: str, width: int) -> Iterator[str]:
    for row in comment.expandtabs().splitlines() or [""]:
        row = "".join(c if c.isprintable() else " " for c in row).rstrip()
        for piece in [row] if len(row.encode()) <= width - 2 else _wrapped_comment(row, width - 2):
            # After a blank, `$omp`, `$ x = 1` and `DIR$` are plain text. A final backslash would join lines under cpp.
            yield ("! " if re.match(r"[\w$]", piece) else "!") + re.sub(r"\\$", r"\\ .", piece)


def _wrapped_comment(row: str, width: int) -> list[str]:
    """Compilers count bytes, not characters."""
    while any(len(piece.encode()) > LIMIT - 2 for piece in textwrap.wrap(row, width)):
        width = width * 3 // 4
    return textwrap.wrap(row, width - 2)


def _continued(code: str, first: str, later: str) -> list[str]:
    rows: list[str] = []
    prefix, start, quoted = first, 0, False
    while len(prefix) + len(code) - start > WIDTH:
        room = WIDTH - len(prefix) - 2
        piece = "'" * quoted + code[start : start + room + 1]
        good = fair = 0
        for match in _BREAKS.finditer(piece):
            end = match.end() - quoted
            if match.lastindex and end < room:
                good, fair = (end, end) if match.lastindex == 1 else (good, end)
        if cut := good if good > room // 2 else fair if fair > room // 3 else 0:
            rows.append(f"{prefix}{code[start : start + cut].rstrip()} &")
            prefix, quoted = later, False
        else:  # inside a long string or name: an ampersand on both sides joins the halves exactly
            cut = room - (code[start + room - 1 : start + room + 1] == "''")
            rows.append(f"{prefix}{code[start : start + cut]}&")
            prefix = later.rstrip(" ") if later.strip() else f"{later}&"
            quoted ^= code.count("'", start, start + cut) % 2 == 1
        start += cut
    return [*rows, prefix + code[start:]]
