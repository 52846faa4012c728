"""Make what each trip of a loop takes from the one before in a loop of its own, so that the rest can run at once."""

from dataclasses import replace

from fgpt.ir import build, intrinsics
from fgpt.ir import nodes as n
from fgpt.ir.analysis.slicing import Slice


def distribute(loop: n.Do, ahead: Slice, scope: build.Scope) -> tuple[n.Body, n.Do, n.Do]:
    """What comes first, the loop that notes the values that each trip starts with, and the one that takes those."""
    count = build.at_least_zero(build.trips(loop.start, loop.stop, loop.step))
    number, pos = build.add(build.subtract(loop.var, loop.start), 1), loop.pos
    scope.added += ahead.temporaries
    steps: tuple[list[n.Stmt], ...] = [], [], []
    for symbol in ahead.carried:
        value, values = n.Var(symbol), scope.array(f"{symbol.name}_each", symbol.type, symbol.rank + 1)
        dims = build.dims_of([*map(build.at_least_zero, build.shape(value)), count])
        own = n.Index(values, (*[n.Range()] * symbol.rank, number))
        each = n.Allocate(values, dims, pos=pos), n.Assign(own, value, pos=pos), n.Assign(value, own, pos=pos)
        for out, stmt in zip(steps, each, strict=True):
            out.append(n.If(intrinsics.make("present", value), (stmt,), pos=pos) if symbol.optional else stmt)
    first, noting, taking = steps
    early = n.Do(loop.var, loop.start, loop.stop, loop.step, (*noting, *ahead.body), pos=pos)
    return tuple(first), early, replace(loop, body=(*taking, *loop.body))
