"""The calls that the GPU and Tapenade targets split on an argument that may turn out absent."""

from __future__ import annotations

from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects
from fgpt.ir.passes.calls.presence import Choice, is_deferred, is_looped, split_calls
from fgpt.ir.walk import last_name


def split_for_offload(procedure: n.Procedure, effects: Effects) -> n.Procedure:
    """The calls that become loops, and those given a pointer: gfortran packs one even if it has no target."""
    return _split(procedure, effects, lambda _, actual: _is_array_pointer(actual))


def split_for_tapenade(procedure: n.Procedure, effects: Effects) -> n.Procedure:
    """The calls that become loops, every intrinsic, and every call that is given an allocatable or a pointer."""
    return _split(procedure, effects, lambda call, actual: isinstance(call, n.Intrinsic) or is_deferred(actual))


def _split(procedure: n.Procedure, effects: Effects, also: Choice) -> n.Procedure:
    return split_calls(procedure, effects, lambda call, _: is_looped(call, effects), also)


def _is_array_pointer(actual: n.Expr) -> bool:
    symbol = last_name(actual)
    return bool(symbol and symbol.pointer and symbol.rank)
