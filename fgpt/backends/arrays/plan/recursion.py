"""Python follows a recursion whatever the masks say, so only known values may end it."""

from typing import Any

from fgpt.backends.arrays.axes import Facts
from fgpt.backends.arrays.plan.place import Place
from fgpt.ir import build, constants
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import actuals
from fgpt.ir.walk import rewrite, root


def require_end(at: Place, call: n.Call | n.FunctionCall, callee: n.Procedure) -> None:
    if callee.key not in at.effects.recursive or at.procedure.key not in at.effects.reached([callee.key]):
        return
    if lanes := tuple(axis for axis in at.scope.axes if axis not in at.request.lanes):
        at.block("the depth of this recursion", Facts(lanes))  # each level would add its own
    elif at.scope.undecided and not (callee is at.procedure and _is_last(at, call)):
        at.block("the depth of this recursion", at.mask or Facts(traced=at.jax))


def _is_last(at: Place, call: n.Call | n.FunctionCall) -> bool:
    """Whether its arguments turn off a switch around it, so that the next level cannot get here."""
    given, written = actuals(call, at.procedure), at.effects.of(at.procedure.body).writes

    def passed(node: Any) -> Any:
        if not isinstance(node, n.Intrinsic) or node.name != "present" or not (formal := root(node.args[0])):
            return node
        source = root(given.get(formal))
        if formal not in given:
            return build.FALSE
        return node if source and (source.optional or source.allocatable) else build.TRUE

    def constant(node: Any) -> Any:
        known = isinstance(node, n.Var) and node.symbol in given and node.symbol not in written
        return (known and constants.fold(given[node.symbol])) or node

    return any(constants.fold(rewrite(rewrite(test, passed), constant)) == build.FALSE for test in at.scope.switches)
