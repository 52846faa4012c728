"""--fix: the variables and components that it names, and the values that it gives them."""

import re
from collections.abc import Iterator

from fgpt.frontend.fortran.names.scopes import suggestion
from fgpt.frontend.fortran.program.dead import Place, Setting
from fgpt.frontend.fortran.types import values
from fgpt.ir import constants
from fgpt.ir import nodes as n
from fgpt.ir.declarations import all_symbols
from fgpt.ir.errors import NOWHERE, Refusal, refuse

_TRUTHS = {"true": True, "t": True, "false": False, "f": False}


def settings(program: n.Program, name: str, text: str) -> dict[Place, Setting]:
    """For one option. It also marks the symbols, and makes the value their initial one."""
    option, found = f"{name}={text}", {}
    for place in _named(program, name):
        symbol = place[-1]
        symbol.fixed = _literal(symbol, option, text)
        found[place] = Setting(symbol.fixed, frozenset([option]))
        if len(place) == 1 and (symbol.init or symbol.storage is n.Storage.MODULE):
            symbol.init = symbol.fixed
    return found


def _named(program: n.Program, name: str) -> list[Place]:
    """Arguments of entries, state and components go before what is private to one procedure."""
    given = [symbol for key in program.entries for symbol in program.procedures[key].args]
    members = [symbol for scope in program.scopes for common in scope.commons for symbol in common.members]
    every = list(dict.fromkeys([*all_symbols(program), *members]))
    holders = [s for s in every if s in given or s.storage not in (n.Storage.DUMMY, n.Storage.FIELD)]
    last = re.split("[.%]", name)[-1]
    inside = [route for symbol in holders for route in routes((symbol,), last)]
    found = [p for p in dict.fromkeys([*((s,) for s in every if s.name == last), *inside]) if name in _spellings(p)]
    found = [p for p in found if p[0] in given or p[0].is_state or p[0].storage is n.Storage.FIELD] or found
    if not found:
        near = suggestion(last, sorted({symbol.name for symbol in every}))
        hint = near if last not in near.split() and near else "Write NAME, MODULE.NAME, ENTRY.NAME or RECORD%NAME."
        raise refuse(NOWHERE, f"--fix {name}: the entries use no variable or component of this name", hint)
    if len(owners := sorted({_spellings(p)[-1] for p in found if p[0] not in given})) > 1:
        message = f"--fix {name}: several variables have this name"
        raise refuse(found[0][-1].pos, message, f"Write {' or '.join(owners)}.")
    others = {route[-1] for route in inside if route not in found}  # components that other records have too
    return list(dict.fromkeys(place if place[-1] in others else place[-1:] for place in found))


def routes(place: Place, name: str) -> Iterator[Place]:
    """The components of that name, at any depth."""
    derived = place[-1].type.derived
    for field in derived.fields if derived and all(s.type.derived is not derived for s in place[:-1]) else ():
        yield from [(*place, field)] if field.name == name else routes((*place, field), name)


def _spellings(place: Place) -> list[str]:
    """The fullest is last."""
    first, path = place[0], "%".join(symbol.name for symbol in place)
    if first.storage is n.Storage.FIELD:
        return [path, f"{first.owner}%{path}"]
    return [path, f"{first.owner.rpartition('.')[2]}.{path}", f"{first.owner}.{path}".lstrip(".")]


def _literal(symbol: n.Symbol, option: str, text: str) -> n.Literal:
    def refusal(what: str, hint: str) -> Refusal:
        return refuse(symbol.pos, f"--fix {option}: {symbol.name} is {what}", hint)

    if symbol.storage is n.Storage.PARAMETER:
        raise refusal("a named constant already", "Leave the option out.")
    type, plain = symbol.type, text.strip().lower()
    if symbol.rank or symbol.allocatable or symbol.pointer or symbol.intent == "out":
        raise refusal("an array, allocatable, a pointer or a result", "Fix a plain scalar that is read.")
    try:
        match type.base:
            case n.Base.LOGICAL:
                return n.Literal(_TRUTHS[plain.strip(".")], type)
            case n.Base.INTEGER if abs(int(plain)) < 1 << (8 * type.kind - 1):
                return n.Literal(int(plain), type)
            case n.Base.REAL if re.fullmatch(r"[-+.\ded]+", plain):
                folded = constants.fold(n.Convert(n.Literal(float(plain.replace("d", "e")), n.REAL8), type))
                if isinstance(folded, n.Literal):
                    return folded
            case n.Base.CHARACTER:
                string = re.sub(r"""^(['"])(.*)\1$""", r"\2", text).encode().decode("latin-1")
                if len(string) <= (size := constants.integer(type.length) or len(string)):
                    return values.string(string.ljust(size))
    except (KeyError, ValueError):
        pass
    hint = "A logical is true or false. Write a number without a kind, and a string that fits."
    raise refusal(f"{values.describe(type)}, and cannot have this value", hint)
