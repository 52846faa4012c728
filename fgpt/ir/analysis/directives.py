"""`!$fgpt` comments above loops, and the options that say the same."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import PurePath

from lark import Lark, Token, Tree, UnexpectedInput

from fgpt.ir import nodes as n
from fgpt.ir.errors import NOWHERE, Position, refuse
from fgpt.ir.walk import bodies, loops_of, statements

_GRAMMAR = r"""
start: "$fgpt" clause (","? clause)*
clause: "max_iterations" "(" /[1-9][0-9]{0,8}/ ")" -> max_iterations
      | "implicit" -> implicit
      | "explicit" -> explicit
      | "independent" -> independent
%ignore /[ \t]+/
"""
SMOOTH = re.compile(r"\$fgpt\s+smooth\b", re.I)  # the smoothing pass reads these
_HINT = "Write !$fgpt and max_iterations(N), implicit, explicit or independent on the line above a loop."


@dataclass(frozen=True)
class Directives:
    max_iterations: int | None = None
    implicit: bool = False  # differentiate at the solution
    explicit: bool = False  # differentiate the trips taken, whatever the loop looks like
    independent: bool = False  # the user vouches that trips store to different elements


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr")


def _parsed(comment: n.Comment, found: Directives) -> Directives:
    try:
        tree = _parser().parse(comment.text.lower().partition("!")[0].strip())
    except UnexpectedInput:
        raise refuse(comment.pos, "this directive is not understood", _HINT) from None
    for clause in tree.children:
        assert isinstance(clause, Tree)
        numbers = [int(token) for token in clause.children if isinstance(token, Token)]
        found = replace(found, **{str(clause.data): numbers[0] if numbers else True})  # type: ignore[arg-type]
    return found


def find_directives(
    program: n.Program, implicit: Sequence[str] = (), explicit: Sequence[str] = ()
) -> dict[Position, Directives]:
    """By the position of the loop. GOTOs must be structured already."""
    found: dict[Position, Directives] = {}
    for procedure in program.procedures.values():
        for body in (
            procedure.body,
            *(part for stmt in statements(procedure.body, n.Comment) for part in bodies(stmt)),
        ):
            for place, stmt in enumerate(body):
                if (
                    isinstance(stmt, n.Comment)
                    and stmt.text.lower().startswith("$fgpt")
                    and not SMOOTH.match(stmt.text)
                ):
                    loop = next((s for s in statements(body[place:]) if not isinstance(s, n.Comment | n.Block)), None)
                    if not isinstance(loop, n.Do | n.While):
                        raise refuse(stmt.pos, "no loop follows this directive", _HINT)
                    found[loop.pos] = _parsed(stmt, found.get(loop.pos, Directives()))
    for option, names in (("implicit", implicit), ("explicit", explicit)):
        for name in names:
            loops = [loop for procedure in program.procedures.values() for loop in _named(name, procedure)]
            if not loops:
                hint = "Name a procedure, or FILE:LINE."
                raise refuse(NOWHERE, f"--{option} {name}: the entries reach no such iteration", hint)
            for loop, iterates in loops:
                old = found.get(loop.pos, Directives())
                if option == "explicit" or iterates:
                    found[loop.pos] = replace(old, **{option: True})
    return found


def directives_of(procedure: n.Procedure, found: dict[Position, Directives]) -> dict[str, Directives]:
    """Those of its loops, by their names."""
    return {loop.name: found[loop.pos] for loop in loops_of(procedure.body) if loop.pos in found} if found else {}


def _named(name: str, procedure: n.Procedure) -> list[tuple[n.Do | n.While, bool]]:
    """Each loop, and whether it may be meant as an iteration. A counted loop that cannot be left early is not."""
    loops = loops_of(procedure.body)
    if name.lower() in (procedure.name, procedure.key):
        left = {stmt.name for stmt in statements(procedure.body) if isinstance(stmt, n.Exit)}
        returning = [loop for loop in loops if any(isinstance(stmt, n.Return) for stmt in statements(loop.body))]
        return [(loop, isinstance(loop, n.While) or loop.name in left or loop in returning[-1:]) for loop in loops]
    return [(loop, True) for loop in loops if loop.pos.site == PurePath(name).name]
