"""What may stand in a program after each stage of lowering. Each form also keeps the rules of those before it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from fgpt.ir import nodes as n
from fgpt.ir import walk

Test = Callable[[n.Procedure], object]


@dataclass(frozen=True)
class Form:
    name: str
    gone: tuple[walk.Kind, ...] = ()  # the nodes and intrinsics that no longer stand in it
    faults: Mapping[str, Test] = field(default_factory=dict)  # and what else no procedure has, with the test for it

    def then(self, name: str, gone: tuple[walk.Kind, ...], faults: Mapping[str, Test]) -> Form:
        return Form(name, (*self.gone, *gone), {**self.faults, **faults})


def _uses(test: Callable[[n.Symbol], object]) -> Test:
    return lambda procedure: any(map(test, (*procedure.args, *walk.symbols(procedure.body))))


def _has(test: Callable[..., object], *kinds: walk.Kind) -> Test:
    return lambda procedure: any(map(test, walk.find(procedure.body, *kinds)))


# What the frontends give: all of `nodes`, with every name, kind and generic resolved.
TYPED = Form("typed")

# Control is IF, loops and blocks, which only EXIT, CYCLE and RETURN leave.
STRUCTURED = TYPED.then(
    "structured",
    (n.Goto, n.Label, n.Select, n.Status),
    {"a BLOCK with variables": _has(lambda block: block.locals, n.Block)},
)

# Every call names its procedure, and every variable has one name and storage of its own.
DIRECT = STRUCTURED.then(
    "direct",
    (n.Binding, n.SelectType, n.Associate, n.PointerAssign),
    {
        "a call through a variable": _has(lambda c: not isinstance(c.callee, n.ProcedureRef), n.Call, n.FunctionCall),
        "a CLASS variable": _uses(lambda symbol: symbol.type.polymorphic),
        "a pointer": _uses(lambda symbol: symbol.pointer),
        "COMMON or EQUIVALENCE": lambda procedure: procedure.commons or procedure.equivalences,
    },
)

# Each component that is used is a variable of its own, and allocatables count from 1.
FLAT = DIRECT.then(
    "flat",
    (n.Forall, n.Component, n.Structure, "move_alloc"),
    {"an ALLOCATE with more than extents": _has(lambda stmt: stmt.source or stmt.stat, n.Allocate)},
)

# What the array backends start from: every statement has one way out, and every loop has a name.
LOWERED = FLAT.then(
    "lowered",
    (n.Exit, n.Cycle, n.Return, n.Block),
    {"a loop without a name": _has(lambda loop: not loop.name, n.Do, n.While)},
)
