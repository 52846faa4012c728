"""Gives `if`, `while` and checks their plainest form, and keeps them within the depth that Python can parse."""

from collections.abc import Iterator
from itertools import groupby, takewhile

from fgpt.backends.arrays import make
from fgpt.backends.arrays import nodes as a
from fgpt.ir import nodes as n

_DEEPEST = 30  # Python allows 100 levels of indentation, and its parser recurses on each `elif`
_ELIFS = 10  # count as one level


def straighten_control(body: a.Suite, jax: bool) -> a.Suite:
    out: list[a.Statement] = []
    for statement in body:
        if (test := _checked(statement)) and test in takewhile(bool, map(_checked, reversed(out))):
            continue  # a check just before it fails first
        match statement := a.map_suites(statement, lambda suite: straighten_control(suite, jax)):
            case a.If(test, (), otherwise) if otherwise:
                statement = a.If(make.negation(test), otherwise)
            case a.Loop(a.Literal(True), (a.If(test, (a.Jump("break"),), ()), *rest)):
                statement = a.Loop(make.negation(test), tuple(rest))
        out.append(statement)
    return tuple(out)


def _checked(statement: a.Statement) -> a.Expr | None:
    match statement:
        case a.Bind((), a.Call("ft.fail_if", operands=(test, _))) if not test.acts:
            return test
    return None


def flatten_branches(body: a.Suite, jax: bool) -> a.Suite:
    """If branches nest too deeply, they stand side by side, each under a flag that says whether it is taken."""
    return tuple(_flat(body, None)) if _depth(body) > _DEEPEST else body


def _depth(body: a.Suite) -> float:
    deepest = 0.0
    for first, *others in filter(None, map(a.suites, body)):
        rest = others[0] if others else ()
        step = 1 / _ELIFS if len(rest) == 1 and isinstance(rest[0], a.If) else 1
        deepest = max(deepest, 1 + _depth(first), step + _depth(rest))
    return deepest


def _flat(body: a.Suite, flag: a.Expr | None) -> Iterator[a.Statement]:
    for branching, run in groupby(body, lambda statement: isinstance(statement, a.If)):
        if not branching:
            plain = tuple(a.map_suites(statement, lambda suite: tuple(_flat(suite, None))) for statement in run)
            yield from [a.If(flag, plain)] if flag else plain
            continue
        for branch in run:
            assert isinstance(branch, a.If)
            taken, other = (a.Ref(a.Variable(("taken",), "named"), type=n.LOGICAL) for _ in range(2))
            yield a.Bind((taken,), make.both(flag, branch.test))
            yield from _flat(branch.body, taken)
            if branch.otherwise:
                yield a.Bind((other,), make.both(flag, make.negation(taken)))
                yield from _flat(branch.otherwise, other)
