"""Refuses what Python could not parse, or JAX could not compile."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import reduce
from operator import or_

from fgpt.backends.arrays.plan.scope import Request
from fgpt.backends.python.printer.text import Calls, Line, Printed
from fgpt.ir import nodes as n
from fgpt.ir.declarations import derived_types
from fgpt.ir.errors import refuse

_COMPONENTS = 50_000
_COPIES, _COPIES_PER_CALL = 1000, 16  # past both, a call tree grows by multiplying
_BLOCKS, _BRACKETS = 20, 200  # the most that Python takes inside each other


def require_parsable(source: str, procedure: n.Procedure, lines: Iterable[Line]) -> None:
    if all(line.depth < _BLOCKS and len(line.text) < 2 * _BRACKETS for line in lines):
        return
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


def require_few_copies(program: n.Program, entry: Request, printed: Callable[[Request], Printed]) -> None:
    """XLA compiles a copy of a procedure for each call, of each copy of its caller."""
    copies: dict[Request, Counter[str]] = {}
    sites = 0

    def within(calls: Calls) -> Counter[str]:
        nonlocal sites
        total: Counter[str] = Counter()
        for call in calls:
            if isinstance(call, list):
                total.update(reduce(or_, map(within, call)))
                continue
            sites += 1
            total.update({call.key: int(printed(call).traced)})
            total.update(below(call))
        return total

    def below(request: Request) -> Counter[str]:
        if request not in copies:
            copies[request] = Counter()  # for a recursive call
            copies[request] = within(printed(request).calls)
        return copies[request]

    for key, number in below(entry).most_common(1):
        if number > max(_COPIES, _COPIES_PER_CALL * sites):
            procedure = program.procedures[key]
            message = (
                f"JAX would compile {number} copies of {procedure.name}, one for each chain of calls that leads to it"
            )
            hint = "Where both arms of an IF call one procedure, let them set its arguments, and call it once after."
            raise refuse(procedure.pos, message, f"{hint} Or use --to numpy.")
