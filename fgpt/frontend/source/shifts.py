"""Which allocatables may count from other than 1, judged by name and from the text alone.

The ALLOCATE that decides it is often in start-up code that no entry reaches, and that is therefore never resolved.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

from fgpt.frontend.source.statement import Unit
from fgpt.frontend.source.text import CALL, GUARD, NAME, RENAME, TYPE_SPEC, WORD, is_assignment, outline, split

_MAY_MATTER = re.compile("alloc|=>", re.I)
_ALLOCATE = re.compile(rf"{GUARD}allocate\s*\(( *)\)")
_LAST_NAME = re.compile(rf"(?<![\w$])({NAME})\s*(?:\(( *)\))?$")
_WHOLE = rf"(?:{NAME}\s*(?:\([^()]*\))?\s*%\s*)*+({NAME})"
_COPY = re.compile(rf"(?:if\s*\(.*\)\s*)?{_WHOLE}\s*=>?\s*{_WHOLE}\s*$", re.I)
_LOWER_BOUND = re.compile(r"[\w)]\s*:(?!:)")
_POINTING = re.compile(rf"(?<![\w$])({NAME}\s*\( *\))\s*=>")
_DECLARATION = re.compile(rf"(?:{TYPE_SPEC}|dimension)(?:.*?::)?\s*")
_KEEPS_BOUNDS = re.compile(r"\b(?:allocatable|pointer)\b")
_MODEL = re.compile(r"(?:source|mold)\s*=")


def keys(unit: Unit) -> Iterator[str]:
    """For the index: `allocated NAME`, `shifted NAME`, `bounds FROM TO`, and `allocator` if by an argument.

    `low NAME` is declared or pointed with another lower bound, and `takes FROM TO` is an assignment of a whole array.
    """
    for statement in unit.statements:
        yield from _other_keys(statement.text)
        if not _MAY_MATTER.search(statement.text):
            continue
        text, shape = statement.text, outline(statement.text)
        if match := _ALLOCATE.match(shape):
            items = _items(text, match, 2)
            models = _whole(item for item in items if _MODEL.match(item.lower()))
            yield from (f"bounds {model} {name}" for model in models for name in _whole(items))
            yield from (f"allocated {found[1]}" for item in items if (found := _LAST_NAME.search(outline(item))))
            for name in filter(None, map(_shifted, items)):
                yield from (f"shifted {name}", *["allocator"] * (name in _dummies(unit)))
        elif (match := CALL.match(shape)) and match[2] == "move_alloc":
            names = _whole(_items(text, match, 3))
            yield from (f"bounds {a} {b}" for a in names for b in names)
        elif shape.startswith("use"):
            yield from (f"bounds {a} {b}" for pair in RENAME.findall(shape) for a, b in (pair, pair[::-1]))
    for inner in unit.contains:
        yield from keys(inner)


def _other_keys(text: str) -> Iterator[str]:
    if match := _COPY.match(text):
        yield f"takes {match[2].lower()} {match[1].lower()}"
    if not _LOWER_BOUND.search(text):
        return
    shape = outline(text)
    if match := _POINTING.search(shape):
        name = _shifted(text[match.start() : match.end(1)])
        yield from [f"low {name}", f"takes {name} {name}"] if name else []
    elif (match := _DECLARATION.match(shape)) and not is_assignment(shape):
        shared = any(_shifted(item) == "dimension" for item in split(text[: match.end()].rstrip(": "), match[0]))
        for item in split(text[match.end() :], shape[match.end() :]):
            word = WORD.match(item.lower())
            yield from [f"low {word[0]}"] if word and (shared or _shifted(item.partition("=")[0].strip())) else []


def names(known: Iterable[str], units: Iterable[Unit]) -> set[str]:
    """The variables and fields, given all keys of the index. `units` are read only where there is an allocator."""
    rows = [key.split() for key in known]
    found = {row[1] for row in rows if row[0] == "shifted"}
    flows = [(row[1], row[2]) for row in rows if row[0] == "bounds"]
    # Names are often shared, so an assignment counts only for what no ALLOCATE explains.
    low, allocated = ({row[1] for row in rows if row[0] == kind} for kind in ("low", "allocated"))
    flows += [(row[1], row[2]) for row in rows if row[0] == "takes" and row[2] not in allocated]
    found |= {target for source, target in flows if source in low}
    if ["allocator"] in rows:
        flows += [flow for unit in units for flow in _through_calls(unit)]
    return _spread(found, flows)


def receivers(shifted: set[str], units: Sequence[Unit]) -> set[str]:
    """The procedures to which a call may pass such a variable, itself or through dummies that keep its bounds."""
    texts = (statement.text.lower() for unit in units for statement in unit.all_statements())
    keeping = {word for text in texts if _KEEPS_BOUNDS.search(text) for word in WORD.findall(text)}
    flows = [(b, a) for unit in units for a, b in _through_calls(unit) if a.endswith("()") or a in keeping]
    return {name.removesuffix("()") for name in _spread(shifted, flows) if name.endswith("()")}


def _spread(found: set[str], flows: list[tuple[str, str]]) -> set[str]:
    while more := {target for source, target in flows if source in found} - found:
        found = found | more
    return found


def _through_calls(unit: Unit) -> Iterator[tuple[str, str]]:
    """From dummy arguments to their procedure, on to its other names, and from those to whole actual arguments."""
    yield from ((dummy, f"{unit.name}()") for dummy in _dummies(unit))
    generic = ""
    for statement in unit.statements:
        shape = outline(statement.text)
        if match := CALL.match(shape):
            yield from ((f"{match[2]}()", name) for name in _whole(_items(statement.text, match, 3)))
        elif shape.startswith(("use", "procedure", "generic")) and "=>" in shape:
            before, _, after = shape.partition("=>")
            pairs = [
                *RENAME.findall(shape),
                *((a, b) for a in WORD.findall(before)[-1:] for b in WORD.findall(after)),
            ]
            yield from ((f"{remote}()", f"{local}()") for local, remote in pairs)
        elif match := re.match(rf"(end\s*)?interface\b\s*({NAME})?", shape):
            generic = "" if match[1] else match[2]
        elif generic:
            yield from ((f"{word}()", f"{generic}()") for word in WORD.findall(shape))
    for inner in unit.contains:
        yield from _through_calls(inner)


def _items(text: str, match: re.Match[str], group: int) -> list[str]:
    inside = text[slice(*match.span(group))]
    return split(inside, outline(inside))


def _dummies(unit: Unit) -> list[str]:
    return WORD.findall(unit.header.text.lower().partition("(")[2])


def _whole(items: Iterable[str]) -> list[str]:
    return [match[1] for item in items if (match := _LAST_NAME.search(outline(item))) and match[2] is None]


def _shifted(item: str) -> str:
    match = _LAST_NAME.search(outline(item))
    if not match or match[2] is None or "=" in outline(item):
        return ""
    bounds = [outline(axis).partition(":") for axis in _items(item, match, 2)]
    return match[1] if any(colon and lower.strip() != "1" for lower, colon, _ in bounds) else ""
