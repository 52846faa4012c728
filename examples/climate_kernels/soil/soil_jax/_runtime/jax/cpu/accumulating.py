"""Lets the loops of a gradient add to a cotangent where it lies. Each would fill an array of its own, to be added."""

from dataclasses import replace
from typing import Any

import jax
from jax.extend.core import Var
from jax.interpreters import ad

from ..loops.sweep import Sweep
from ..loops.while_loop import WhileLoop
from .graph import Node, known, needed, users_of
from .updates import in_order, later, unshaped


def accumulated(nodes: list[Node], results: list[Node]) -> list[Node]:
    """`results` is updated."""
    users, changed = users_of(nodes), False
    for total in (node for node in nodes if node.kind == "add_any"):
        for term, rest in (total.inputs, total.inputs[::-1]):
            if term.kind == "result" and users[term] == [total] and term not in results and term is not rest:
                loop = term.inputs[0]
                if (found := _adding(loop, term.detail)) and rest not in later(loop, users):
                    place, operation = found
                    loop.inputs = (*loop.inputs[:place], rest, *loop.inputs[place + 1 :])
                    loop.detail = loop.detail.replace(params={"operation": operation})
                    total.kind, total.inputs, total.detail, total.elementwise = "result", (loop,), term.detail, False
                    users[rest] = [*(user for user in users[rest] if user is not total), loop]
                    users[loop].append(total)
                    changed = True
                    break
    return needed(in_order(nodes), results) if changed else nodes


def _adding(node: Node, number: int) -> tuple[int, Sweep | WhileLoop] | None:
    """If that result of a loop starts from zeros: their place among its inputs, and a loop that adds it to those."""
    loop = node.detail.params.get("operation") if node.kind == "other" else None
    if not isinstance(loop, Sweep | WhileLoop):
        return None
    jaxpr: Any = loop.body.jaxpr
    place = loop.overwrites[number] if isinstance(loop, Sweep) else loop.captured + number
    if known(unshaped(node.inputs[place])) != 0:
        return None
    if isinstance(loop, WhileLoop) or number < loop.carries:
        old = jaxpr.invars[place + isinstance(loop, Sweep)]
        return (place, loop) if _is_only_added_to(jaxpr, old, number) else None
    *earlier, path = loop.write[: number - loop.carries + 1]
    old, new = jaxpr.invars[place + 1 + sum(each.behind for each in earlier)], jaxpr.outvars[number]
    if path.behind or _uses(jaxpr, old):
        return None
    add = jax.make_jaxpr(ad.add_jaxvals)(old.aval, old.aval).eqns[0].replace([old, new], [Var(old.aval)])
    outvars = [*jaxpr.outvars[:number], *add.outvars, *jaxpr.outvars[number + 1 :]]
    body = replace(loop.body, jaxpr=jaxpr.replace(eqns=[*jaxpr.eqns, add], outvars=outvars))
    return place, Sweep(body, loop.trips, loop.carries, loop.read, loop.write, loop.running, loop.limits)


def _uses(jaxpr: Any, value: Any) -> list[Any]:
    """The equations that take it, and the numbers of the results that it is."""
    results = [number for number, atom in enumerate(jaxpr.outvars) if atom is value]
    return results + [eqn for eqn in jaxpr.eqns for atom in eqn.invars if atom is value]


def _is_only_added_to(jaxpr: Any, value: Any, number: int) -> bool:
    """Whether all that a function does with a value is to add terms to it, which gives that result."""
    while len(uses := _uses(jaxpr, value)) == 1 and not isinstance(uses[0], int):
        if uses[0].primitive.name != "add_any":
            return False
        (value,) = uses[0].outvars
    return uses == [number]
