"""Whether two trips of a loop may touch the same element of a variable, as far as its subscripts tell."""

from dataclasses import dataclass

from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.affine import Linear, linear
from fgpt.ir.analysis.effects import Access
from fgpt.ir.printer import show
from fgpt.ir.walk import paths, statements, variables


@dataclass(slots=True)
class Use:
    """An access with its subscripts, one for each axis of every name in it; None where they are not one value."""

    access: Access
    subscripts: tuple[Linear | None, ...]
    stmt: n.Stmt


def varies(loop: n.Do, use: Use, written: set[n.Symbol]) -> bool:
    """Whether a write may go to another place on each trip, other than by the counters of inner loops."""
    inner = {stmt.var.symbol for stmt in statements(loop.body) if isinstance(stmt, n.Do)}
    return use.access.write and any(s and s.symbols() & ({loop.var.symbol} | written - inner) for s in use.subscripts)


def first_conflict(loop: n.Do, uses: list[Use], written: set[n.Symbol]) -> tuple[Use, Use] | None:
    """A write, and a use that may touch the same element on another trip."""

    def in_row(use: Use) -> bool:
        """Then what it means depends on the loops around its statement."""
        return any(s and loop.var.symbol in s.symbols() and not written.isdisjoint(s.symbols()) for s in use.subscripts)

    distinct = {(use.subscripts, use.access.write, in_row(use) and id(use.stmt)): use for use in uses}.values()
    for write in distinct:
        for other in distinct if write.access.write else ():
            both = zip(write.subscripts, other.subscripts, strict=False)
            if not any(
                a and b and (_apart(loop, a, b, written) or _in_rows(loop, a, b, write, other, written))
                for a, b in both
            ):
                return write, other
    return None


def explained(write: Use, other: Use, uses: list[Use]) -> str:
    first, second = (show(use.access.expr or n.Var(use.access.symbol)) for use in (write, other))
    if other is write and (write.access.symbol.rank or all(use.access.write for use in uses)):
        return f"several trips may write the same {first}"
    if first == second:
        return f"{first} is carried from one trip to the next"
    return f"one trip writes {first} and another {'writes' if other.access.write else 'reads'} {second}"


def _apart(loop: n.Do, a: Linear, b: Linear, written: set[n.Symbol]) -> bool:
    """Whether two subscripts differ whenever they belong to different trips."""
    if a is b is linear(loop.var):
        return True
    first, second = a.split(loop.var.symbol), b.split(loop.var.symbol)
    if first is None or second is None or (first[1].symbols() | second[1].symbols()) & written:
        return False
    step, gap = linear(loop.step).value, (first[1] - second[1]).value
    if first[0] == second[0] and gap is not None:
        if first[0] == 0 or gap == 0:
            return (first[0] == 0) != (gap == 0)
        if gap % (first[0] * (step or 1)):
            return True
    if step is None or (linear(loop.start).symbols() | linear(loop.stop).symbols()) & written:
        return False
    low, high = (linear(end) for end in (loop.start, loop.stop)[:: 1 if step > 0 else -1])
    (a_low, a_high), (b_low, b_high) = (
        (rest + low * factor, rest + high * factor)[:: 1 if factor >= 0 else -1] for factor, rest in (first, second)
    )
    return (a_high + 1).at_most(b_low) or (b_high + 1).at_most(a_low)


def _in_rows(loop: n.Do, a: Linear, b: Linear, first: Use, second: Use, written: set[n.Symbol]) -> bool:
    """As `_apart`, for subscripts such as `(i - 1)*levels + k`, where inner counters keep to the trip's own row."""
    if written.isdisjoint(a.symbols() | b.symbols()):
        return False
    ends = [_ends(form, use.stmt, loop, written) for form, use in ((a, first), (b, second))]
    moving = [
        {term: factor for term, factor in form.terms.items() if loop.var.symbol in variables(term)} for form in (a, b)
    ]
    if not ends[0] or not ends[1] or moving[0] != moving[1] or len(moving[0]) != 1:
        return False
    ((term, factor),) = moving[0].items()
    sides = [term.left, term.right] if isinstance(term, n.Binary) and term.op == "*" else [term, build.ONE]
    counted, length = sorted(map(linear, sides), key=lambda side: loop.var.symbol not in side.symbols())
    if (counted - linear(loop.var)).symbols() & {loop.var.symbol} or loop.var.symbol in length.symbols():
        return False
    (a_low, a_high), (b_low, b_high) = ends[0], ends[1]
    return all((high - low + 1).at_most(length * abs(factor)) for high, low in ((a_high, b_low), (b_high, a_low)))


def _ends(form: Linear, stmt: n.Stmt, loop: n.Do, written: set[n.Symbol]) -> tuple[Linear, Linear] | None:
    """The least and the greatest value in one trip of the loop, from the bounds of those around the statement."""
    low = high = form
    ways = list(paths(loop.body, lambda each: each is stmt))
    for inner in reversed(ways[0][:-1]) if len(ways) == 1 else ():
        if isinstance(inner, n.Do) and (step := linear(inner.step).value):
            least, most = (linear(end) for end in (inner.start, inner.stop)[:: 1 if step > 0 else -1])
            below, above = low.split(inner.var.symbol), high.split(inner.var.symbol)
            if below is None or above is None:
                return None
            low = below[1] + (least if below[0] > 0 else most) * below[0]
            high = above[1] + (most if above[0] > 0 else least) * above[0]
    moved = (low - form).symbols() | (high - form).symbols()
    return (low, high) if written.isdisjoint(low.symbols() | high.symbols()) and loop.var.symbol not in moved else None
