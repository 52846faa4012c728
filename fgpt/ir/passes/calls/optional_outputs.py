"""Sets a scalar just before a call that replaces it through an OPTIONAL dummy.

PRESENT needs a value to ask about. Were that the old one, each trip of a loop would seem to take it from the last.
"""

from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import pairs
from fgpt.ir.analysis.flow import Flow
from fgpt.ir.passes.loops.scalarise import zero
from fgpt.ir.walk import changed, loops_of, map_statements, statements


def clear_optional_outputs(procedure: n.Procedure, flow: Flow) -> n.Procedure:
    looped = {id(call) for loop in loops_of(procedure.body) for call in statements(loop.body, n.Call)}

    def cleared(call: n.Stmt) -> n.Stmt | n.Body:
        if not isinstance(call, n.Call) or not (callee := flow.effects.callee(call)):
            return call
        outputs = [
            actual
            for formal, actual in pairs(call, callee)
            if formal.optional and isinstance(actual, n.Var) and _is_plain(actual.symbol) and not actual.symbol.optional
            if id(call) in looped or actual.symbol in procedure.args
            if all(use.formal is formal for use in flow.effects.accesses(call) if use.symbol is actual.symbol)
            if _is_plain(formal) and flow.replaces_given(callee, formal)
        ]
        return (*(n.Assign(output, zero(output.type), pos=call.pos) for output in outputs), call) if outputs else call

    return changed(procedure, body=map_statements(procedure.body, cleared, n.Call))


def _is_plain(symbol: n.Symbol) -> bool:
    return not (symbol.rank or symbol.allocatable or symbol.by_value) and symbol.type.base in (
        *n.NUMBERS,
        n.Base.LOGICAL,
    )
