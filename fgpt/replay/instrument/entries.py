"""What capture and embed both ask of an entry, and the code that designates its arguments."""

import re
from collections.abc import Mapping, Sequence

from fgpt.ir import constants
from fgpt.ir import nodes as n
from fgpt.ir.errors import NOWHERE, Problem, Refusal
from fgpt.replay.instrument.transfer import Item
from fgpt.replay.instrument.workspace import Workspace
from fgpt.replay.variables import Variables, arguments

_EXTENT = re.compile(r"([A-Za-z][\w.]*)=([\w%+*/(), -]+)", re.A)
_WORDS = {"capture": ("captured", "recorded"), "embed": ("embedded", "handed to JAX")}


def read_extents(given: Sequence[str]) -> dict[str, str]:
    matches = {text: _EXTENT.fullmatch(text) for text in given}
    hint = "Write NAME=EXPRESSION, with integer arithmetic on the entry's variables, as in work=3*n."
    if bad := [Problem(NOWHERE, f"--extent cannot be {text!r}", hint) for text, match in matches.items() if not match]:
        raise Refusal(bad)
    return {match[1].lower(): match[2] for match in matches.values() if match}


def given_extent(entry: n.Procedure, symbol: n.Symbol, extents: Mapping[str, str]) -> str:
    return extents.get(f"{entry.name}.{symbol.name}", extents.get(symbol.name, ""))


def ends_at_one(symbol: n.Symbol) -> bool:
    """As `x(1)`, which old code writes for `x(*)`."""
    return bool(symbol.dims) and constants.integer(symbol.dims[-1].upper) == 1


def check_entries(variables: Variables, workspace: Workspace, extents: Mapping[str, str], command: str) -> None:
    problems, (done, moved) = [], _WORDS[command]
    for entry in variables.entries:
        found, hint = (
            workspace.unit(entry),
            f"{command.title()} a routine that {entry.name} calls, or one that calls it.",
        )
        internal = not found or workspace.top(found[1]).kind == "program"
        if not found or found[1].entries or internal:
            reason = (
                "it is internal"
                if internal and entry.unit != "program"
                else "it is a main program or has ENTRY statements"
            )
            problems.append(Problem(entry.pos, f"{entry.name} cannot be {done}: {reason}", hint))
        state = [variables.state[name] for name in sorted(variables.read(entry)) if name in variables.state]
        for symbol in (*arguments(entry).values(), *state):
            if reason := variables.obstacle(symbol):
                problems.append(Problem(symbol.pos, f"{symbol.name} cannot be {moved}: {reason}", hint))
            elif symbol.dims and symbol.dims[-1].assumed_size and not given_extent(entry, symbol, extents):
                advice = f"Give its last upper bound, as in --extent {symbol.name}=n."
                problems.append(Problem(symbol.pos, f"the size of {symbol.name} is not declared", advice))
    if problems:
        raise Refusal(problems)


def argument_items(entry: n.Procedure, extents: Mapping[str, str]) -> dict[n.Symbol, Item]:
    items = {}
    for name, symbol in arguments(entry).items():
        code = symbol.name
        if symbol.dims and (
            symbol.dims[-1].assumed_size or (ends_at_one(symbol) and given_extent(entry, symbol, extents))
        ):
            code += f"({':, ' * (symbol.rank - 1)}:{given_extent(entry, symbol, extents)})"
        items[symbol] = Item(name, code, symbol)
    return items
