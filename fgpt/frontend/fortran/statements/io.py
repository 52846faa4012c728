"""Input and output statements."""

from fgpt.frontend.fortran import expressions
from fgpt.frontend.fortran.declarations import records
from fgpt.frontend.fortran.names.scopes import Context, NamelistGroup
from fgpt.frontend.fortran.statements.flow import Flow
from fgpt.frontend.fortran.syntax import Syntax, listed, name, rule
from fgpt.frontend.fortran.types import operands, values
from fgpt.ir import build
from fgpt.ir import nodes as n

ACTIONS = {
    f"{word.title()}_Stmt": "write" if word == "print" else word
    for word in ("read", "write", "print", "open", "close", "inquire", "rewind", "backspace", "endfile", "flush")
}
_FORMATTED = ("formatted", "sequential", "append")  # as FORM=, or as ACCESS= without it
_BRANCHES = {"end": ("==", -1), "eor": ("==", -2), "err": (">", 0)}


def _parts(node: Syntax) -> tuple[dict[str, Syntax], Syntax]:
    """The specifiers by name, and the list of items."""
    items = node.items
    match rule(node):
        case "Print_Stmt":
            return {"unit": "*", "fmt": items[0]}, items[1]
        case "Read_Stmt" if items[0] is None:
            return {"unit": "*", "fmt": items[1]}, items[2]
        case "Inquire_Stmt" if items[0] is None:
            return {"iolength": items[1]}, items[2]
        case "Read_Stmt" | "Write_Stmt":
            specs, listing = items[0], items[-1]
        case "Inquire_Stmt":
            specs, listing = items[0], None
        case _ if items[1] is None:
            return {"unit": items[0]}, None
        case _:
            specs, listing = items[1], None
    unnamed = iter(("unit", "fmt"))
    return {(spec.items[0] or next(unnamed, "")).lower(): spec.items[1] for spec in listed(specs)}, listing


def _is_star(node: Syntax) -> bool:
    return (isinstance(node, str) or rule(node) in ("Io_Unit", "Format")) and str(node) == "*"


def _label(node: Syntax) -> int | None:
    return int(str(node)) if rule(node) in ("Label", "Int_Literal_Constant") else None


def _format(cx: Context, node: Syntax) -> n.Expr:
    if _is_star(node):
        return values.string("*")
    if (label := _label(node)) is None:
        return operands.typed(cx, node, n.Base.CHARACTER, scalar=False)
    if label not in cx.scope.unit.formats:
        raise cx.refuse(f"there is no FORMAT statement with the label {label}")
    text = cx.scope.unit.formats[label].text
    return values.string(text[text.index("(") :].strip())


def _namelist(cx: Context, node: Syntax) -> n.Namelist | None:
    group = cx.scope.find(name(node)) if rule(node) == "Name" else None
    if not isinstance(group, NamelistGroup):
        return None
    home = Context(group.scope, cx.pos)
    variables = []
    for member in group.members:
        variable = _transferable(home, expressions.named(home, member))
        if not isinstance(variable, n.Var):
            raise cx.refuse(f"'{member}' in the namelist '{group.name}' is not a variable")
        variables.append(variable)
    lowers = tuple(tuple(build.lower(each, axis) for axis in range(each.rank)) for each in variables)
    return n.Namelist(group.name, tuple(group.members), tuple(variables), lowers)


def _transferable(cx: Context, value: n.Expr) -> n.Expr:
    if value.type.base is n.Base.PROCEDURE:
        raise cx.refuse("a procedure cannot be read or written")
    if value.type.base is n.Base.DERIVED:
        records.require_whole(cx, value.type)
        generics = [f"{verb}({form}formatted)" for verb in ("read", "write") for form in ("", "un")]
        if any(cx.scope.lookup(generic) or records.specifics(cx, value.type, generic) for generic in generics):
            raise cx.unsupported("defined input or output")
    return value


def _item(cx: Context, node: Syntax, reading: bool) -> n.Expr | n.ImpliedDo:
    if rule(node) != "Io_Implied_Do":
        return _transferable(cx, expressions.variable(cx, node) if reading else expressions.lower(cx, node))
    variable, *limits = node.items[1].items
    index = expressions.counter(cx, variable)
    items = tuple(_item(cx, item, reading) for item in listed(node.items[0]))
    return n.ImpliedDo(items, index, *operands.limits(cx, limits, index.type))


def statement(cx: Context, flow: Flow, node: Syntax) -> list[n.Stmt]:
    action = ACTIONS[rule(node)]
    given, listing = _parts(node)
    namelist = _namelist(cx, given.get("nml") or given.get("fmt"))
    if "nml" in given and not namelist:
        raise cx.refuse("NML= does not name a namelist group")
    specifiers: dict[str, n.Expr] = {}
    for keyword, value in given.items():
        if keyword == "unit" and _is_star(value):
            specifiers[keyword] = build.integer(5 if action == "read" else 6)
        elif keyword not in _BRANCHES and not (namelist and keyword in ("fmt", "nml")):
            specifiers[keyword] = _format(cx, value) if keyword == "fmt" else expressions.lower(cx, value)
    opening = _byte_order(cx, flow, action, given, specifiers)
    branches = _branches(cx, flow, given, specifiers)
    items = tuple(_item(cx, item, action == "read") for item in listed(listing))
    return [*opening, n.Io(action, _listed(specifiers), items, namelist), *branches]


def _listed(specifiers: dict[str, n.Expr]) -> tuple[n.Specifier, ...]:
    return tuple(n.Specifier(*pair) for pair in specifiers.items())


def _byte_order(
    cx: Context, flow: Flow, action: str, given: dict[str, Syntax], specifiers: dict[str, n.Expr]
) -> list[n.Stmt]:
    """OPEN spells out the byte order. A transfer that may have to connect its unit gets an OPEN before it."""
    if cx.library.options.byte_order == "little":
        return []
    order, unit = values.string("big_endian"), str(given.get("unit") or given.get("newunit")).lower()
    if action == "open":
        flow.opened.add(unit)
        form = specifiers.get("form") or specifiers.get("access")
        if form and not (isinstance(form, n.Literal) and str(form.value).lower().rstrip() in _FORMATTED):
            specifiers.setdefault("convert", order)
    elif action in ("read", "write") and unit not in flow.opened and not given.keys() & {"fmt", "nml", "rec", "pos"}:
        # To a unit that is connected already, this does nothing.
        opening = {"unit": specifiers["unit"], "form": values.string("unformatted"), "convert": order}
        return [n.Io("open", _listed(opening), pos=cx.pos)]
    return []


def _branches(cx: Context, flow: Flow, given: dict[str, Syntax], specifiers: dict[str, n.Expr]) -> list[n.Stmt]:
    taken = [keyword for keyword in _BRANCHES if keyword in given]
    if not taken:
        return []
    status = specifiers.get("iostat") or specifiers.setdefault("iostat", n.Var(flow.temporary("status", n.INTEGER, cx)))

    def when(op: str, code: int, then: n.Stmt) -> n.Stmt:
        return n.If(n.Binary(op, status, n.Literal(code, status.type)), (then,))

    made = [when(*_BRANCHES[keyword], flow.goto(cx, int(str(given[keyword])))) for keyword in taken]
    if "iostat" not in given:  # what no label catches still stops the program
        made.append(when("/=", 0, n.Stop(values.string("input or output failed"), error=True, pos=cx.pos)))
    return made
