"""For JAX: a section that several statements read gets a name.

XLA would find that by itself, but only after reverse mode has given each use a whole array of cotangents.
"""

from collections import Counter
from collections.abc import Iterator
from functools import partial

from fgpt.backends.arrays import make
from fgpt.backends.arrays import nodes as a


def share_sections(body: a.Suite, jax: bool) -> a.Suite:
    if not jax:
        return body
    rest = [a.map_suites(statement, lambda suite: share_sections(suite, jax)) for statement in body]
    found = [Counter(_read(statement)) for statement in rest]
    total = Counter(section for each in found for section in each.elements())
    out: list[a.Statement] = []
    for place in range(len(rest)):
        for section in [section for section in found[place] if total[section] > 2]:
            users = _users(rest, found, place, section)
            if sum(found[user][section] for user in users) > 2:
                name = make.like(a.Ref(a.Variable((f"{a.holder(section).names[0]}_part",), "named")), section)
                out.append(a.Bind((name,), section))
                for user in users:
                    rest[user] = a.map_expressions(rest[user], partial(_replaced, section, name))
                    del found[user][section]
        out.append(rest[place])
    return tuple(out)


def _read(statement: a.Statement) -> Iterator[a.Expr]:
    """The sections that it is sure to evaluate."""
    stack = [statement.value] if isinstance(statement, a.Bind | a.Store) else []
    while stack:
        match node := stack.pop():
            case a.Subscript(_, "", operands=(a.Ref(), *index)) if any(isinstance(x, a.Slice) for x in index):
                yield from [node] * (bool(node.axes) and not node.acts)
            case a.Choice() | a.Spliced():
                pass
            case _ if node.axes or not isinstance(node, a.Elementwise):
                stack += node.operands[::-1]


def _users(body: list[a.Statement], found: list[Counter[a.Expr]], start: int, section: a.Expr) -> list[int]:
    """The statements that read it before its meaning changes."""
    users = []
    for place in range(start, len(body)):
        if a.suites(body[place]):
            break
        users += [place] * (section in found[place])
        if not section.uses.isdisjoint(body[place].changes):
            break
    return users


def _replaced(old: a.Expr, new: a.Expr, node: a.Expr) -> a.Expr:
    if not old.uses <= node.uses or isinstance(node, a.Spliced):
        return node
    return new if node == old else a.with_operands(node, (_replaced(old, new, operand) for operand in node.operands))
