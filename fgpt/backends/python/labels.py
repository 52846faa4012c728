"""What xarray shows of a variable: the names of its axes, and the units and long name in its comment."""

import re
from collections import defaultdict
from collections.abc import Iterator

from fgpt.ir import constants, walk
from fgpt.ir import nodes as n
from fgpt.ir.errors import Position

Key = tuple[Position, str]  # a declaration, which stays the same when a pass copies its symbol
Found = dict[tuple[Key, int], str]

_DIMS = re.compile(r"\bdims\(\s*(\w+(?:\s*,\s*\w+)*)\s*\)")
_BRACKETED = re.compile(r"\[([^][]*)\]|\(((?:[^()]|\([^()]*\))*)\)")
_UNIT = re.compile(
    r"[kcmhdunM]?(m|g|s|pa|w|j|n|mol|bar|b|l|hz)[cn]?|k|c|sec|seconds?|min|h|hr|hours?|d|days?|yr|years?|rad|radians?|sr"
    r"|deg(ree)?s?_?[a-z]?|kelvin|met(er|re)s?|pp[mbt]v?|psu|percent|fraction|unitless|dimensionless|per",
    re.I,
)
_REMARK = re.compile(r"(?i)(in|out|in/?out|input|output|optional|ref\b.*|\+.*|[\d\s.,:-]{2,}|\d+)")
_WORDS = {"+": "plus", "-": "minus", "*": "times", "/": "over", "**": "pow"}


def described(comment: str) -> tuple[str, str]:
    """The long name and the units. Round brackets hold many things, so they count only if all in them is a unit."""
    text = _DIMS.sub("", comment)
    groups = [(group, (group[1] or group[2] or "").strip()) for group in _BRACKETED.finditer(text)]
    likely = [each for each in groups if each[0][1] and not _REMARK.fullmatch(each[1])]
    sure = [each for each in groups if _is_unit(each[1], square=bool(each[0][1]))]
    units = ""
    if (
        chosen := [each for each in sure if each[0][1]]
        or [each for each in likely if " " not in each[1]]
        or sure
        or likely
    ):
        group, units = chosen[-1]
        text = f"{text[: group.start()]} {text[group.end() :]}"
    return " ".join(text.split()).lstrip("!<>").strip(" ,;:"), units


def _is_unit(text: str, square: bool) -> bool:
    words = re.findall(r"[^\W\d]+", text)
    if not words:
        return text in ("-", "%") or (square and text == "1")
    # A small letter alone in round brackets, as in `t(k)`, is more often a subscript.
    return all(map(_UNIT.fullmatch, words)) and "," not in text and (square or text not in ("k", "j", "l", "n", "b"))


def _key(symbol: n.Symbol) -> Key:
    return symbol.pos, symbol.name


def axis_names(symbol: n.Symbol, found: Found) -> tuple[str, ...]:
    """In Fortran's order, and all different."""
    stated = _DIMS.search(symbol.comment)
    if stated and len(given := re.findall(r"\w+", stated[1].lower())) == symbol.rank == len(set(given)):
        return tuple(given)
    names: list[str] = []
    for axis in range(symbol.rank):
        name = _axis(symbol, axis, found)
        names.append(f"{name}_{axis + 1}" if name in names else name)
    return tuple(names)


def _axis(symbol: n.Symbol, axis: int, found: Found) -> str:
    return found.get((_key(symbol), axis)) or _span(symbol.dims[axis], found) or f"{symbol.name}_axis{axis + 1}"


def _span(dim: n.Dim, found: Found) -> str:
    """Empty if no name stands in its bounds."""
    if dim.upper is None or not any(walk.symbols(dim)):
        return ""
    upper = _spelled(dim.upper, found)
    match dim.lower:
        case None | n.Literal(1):
            return upper
        case n.Literal(0):
            return f"{upper}_plus_1"
    return f"{_spelled(dim.lower, found)}_to_{upper}"


def _spelled(expr: n.Expr, found: Found) -> str:
    match expr:
        case n.Intrinsic("size", (array, *rest)) if array and walk.is_whole(array) and (last := walk.last_name(array)):
            axis = constants.integer(rest[0]) if rest and rest[0] else 1 if array.rank == 1 else None
            if axis and axis <= last.rank:
                return _axis(last, axis - 1, found)
        case n.Var() | n.Component():
            return (expr.symbol if isinstance(expr, n.Var) else expr.field).name
        case n.Literal(value):
            return str(value).replace("-", "minus_")
        case n.Binary(op, left, right):
            return f"{_spelled(left, found)}_{_WORDS.get(op, 'by')}_{_spelled(right, found)}"
    head = [expr.name] if isinstance(expr, n.Intrinsic) else ["minus"] * isinstance(expr, n.Unary)
    return "_".join(head + [_spelled(part, found) for part in walk.children(expr) if isinstance(part, n.Expr)])


def find_axes(program: n.Program) -> Found:
    """Names for axes that are declared as `:`, where all the evidence of the best kind agrees."""
    votes: dict[tuple[Key, int], dict[int, set[str]]] = defaultdict(lambda: defaultdict(set))
    for key, procedure in program.procedures.items():
        for doubt, array, axis, name in _evidence(procedure, key in program.entries):
            if name and (symbol := walk.last_name(array)) and axis < symbol.rank and not symbol.dims[axis].upper:
                votes[_key(symbol), axis][doubt].add(name)
    best = {place: kinds[min(kinds)] for place, kinds in votes.items()}
    return {place: min(names) for place, names in best.items() if len(names) == 1}


def _evidence(procedure: n.Procedure, is_entry: bool) -> Iterator[tuple[int, n.Expr, int, str]]:
    """ALLOCATE statements; and in an entry, `nlev = size(t, 2)` and the loops that run along an axis."""
    for stmt in walk.statements(procedure.body, *(n.Allocate, n.Assign, n.Do)[: 3 if is_entry else 1]):
        match stmt:
            case n.Allocate(target, dims):
                yield from ((0, target, axis, _span(dim, {})) for axis, dim in enumerate(dims))
            case n.Assign(n.Var(size), n.Intrinsic("size", (array, dim, *_))) if array and walk.is_whole(array):
                if axis := constants.integer(dim) if dim else int(array.rank == 1):
                    yield 1, array, axis - 1, size.name
            case n.Do(counter, n.Literal(1), n.Var() | n.Component() as last, n.Literal(1)) if is_entry:
                for element in walk.find(stmt.body, n.Index):
                    for axis, subscript in enumerate(element.subscripts):
                        if subscript == counter:
                            yield 2, element.base, axis, _spelled(last, {})
