"""Keeps generated code within what Python can parse and JAX can compile."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import count, groupby

from fgpt.backends.arrays import code as c
from fgpt.backends.arrays.variants import Function
from fgpt.ir import nodes as n
from fgpt.ir.declarations import derived_types
from fgpt.ir.errors import refuse

_DEEPEST = 30  # Python allows 100 levels of indentation, and its parser recurses on each `elif`
_ELIFS = 10  # count as one level
_COMPONENTS = 50_000
_COPIES, _COPIES_PER_CALL = 1000, 16  # past both, a call tree grows by multiplying


def shallow(body: c.Suite, fresh: Callable[[int], str]) -> c.Suite:
    """If branches nest too deeply, they stand side by side, each under a flag that says whether it is taken."""
    return tuple(_flat(body, None, map(fresh, count()))) if _depth(body) > _DEEPEST else body


def _depth(body: c.Suite) -> float:
    deepest = 0.0
    for statement in body:
        if not isinstance(statement, c.Line | c.Note):
            rest: c.Suite = getattr(statement, "otherwise", ())
            step = 1 / _ELIFS if len(rest) == 1 and isinstance(rest[0], c.Branch) else 1
            deepest = max(deepest, 1 + _depth(statement.body), step + _depth(rest))
    return deepest


def _flat(body: c.Suite, flag: c.Code | None, names: Iterator[str]) -> Iterator[c.Statement]:
    for branching, run in groupby(body, lambda statement: isinstance(statement, c.Branch)):
        if not branching:
            plain = tuple(_flat_inside(statement, names) for statement in run)
            yield from [c.Branch(flag, plain)] if flag else plain
            continue
        for branch in run:
            assert isinstance(branch, c.Branch)
            taken = c.name(next(names))
            yield c.Line(c.binary("and", flag, branch.test) if flag else branch.test, (taken,))
            yield from _flat(branch.body, taken, names)
            if branch.otherwise:
                other, test = c.name(next(names)), c.unary("not", taken)
                yield c.Line(c.binary("and", flag, test) if flag else test, (other,))
                yield from _flat(branch.otherwise, other, names)


def _flat_inside(statement: c.Statement, names: Iterator[str]) -> c.Statement:
    match statement:
        case c.Loop(test, body, counter):
            return c.Loop(test, tuple(_flat(body, None, names)), counter)
        case c.Def(name, parameters, body):
            return c.Def(name, parameters, tuple(_flat(body, None, names)))
    return statement


def require_parsable(source: str, procedure: n.Procedure) -> None:
    try:
        compile(source, procedure.name, "exec", dont_inherit=True)
    except (SyntaxError, MemoryError) as error:
        if isinstance(error, SyntaxError) and "too many" not in error.msg:
            raise
        message = f"{procedure.name} is nested more deeply than Python allows"
        hint = "Python takes 20 loops inside each other. Move the inner ones into a procedure of their own."
        raise refuse(procedure.pos, message, hint) from None


def require_small_types(program: n.Program) -> None:
    """Each component is a variable of its own, and types that hold several of each other multiply them."""
    sizes: dict[n.DerivedType | None, int] = {}
    for derived in derived_types(program):
        sizes[derived] = sum(sizes.get(field.type.derived, 1) for field in derived.fields)
        if sizes[derived] > _COMPONENTS:
            message = f"type {derived.name} has over {_COMPONENTS} components, counting those of its components"
            raise refuse(derived.pos, message, "Make the components of one type an array.")


def require_few_copies(entry: Function, callees: Callable[[c.Code], list[Function]]) -> None:
    """XLA compiles a copy of a procedure for each call, of each copy of its caller."""
    copies: dict[Function, Counter[Function]] = {}
    calls = 0

    def within(body: c.Suite) -> Counter[Function]:
        nonlocal calls
        total: Counter[Function] = Counter()
        for statement in body:
            code = getattr(statement, "code", None) or getattr(statement, "test", None)
            for callee in callees(code) if code else ():
                calls += 1
                total.update({callee: int(callee.traced)})
                total.update(below(callee))
            if not isinstance(statement, c.Line | c.Note):
                total.update(within(statement.body) | within(getattr(statement, "otherwise", ())))
        return total

    def below(function: Function) -> Counter[Function]:
        if function not in copies:
            copies[function] = Counter()  # for a recursive call
            copies[function] = within(function.body)
        return copies[function]

    for function, number in below(entry).most_common(1):
        if number > max(_COPIES, _COPIES_PER_CALL * calls):
            name = function.procedure.name
            message = f"JAX would compile {number} copies of {name}, one for each chain of calls that leads to it"
            hint = "Where both arms of an IF call one procedure, let them set its arguments, and call it once after."
            raise refuse(function.procedure.pos, message, f"{hint} Or use --to numpy.")
