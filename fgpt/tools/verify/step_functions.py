"""What in a program can make a result climb by small steps, between which the code's own derivative is 0."""

from fgpt.ir import nodes as n
from fgpt.ir import walk
from fgpt.replay.variables import Variables

_WHOLE = ("aint", "anint", "nint", "floor", "ceiling", "int", "mod", "modulo")


def rounds(variables: Variables) -> bool:
    """Whether it rounds reals to whole numbers. The source then asks for the steps, and their derivative is 0."""
    for node in walk.walk([procedure.body for procedure in variables.procedures]):
        match node:
            case n.Convert(operand, type) if type.base is n.Base.INTEGER and _is_real(operand):
                return True
            case n.Intrinsic(name, (first, *_)) if name in _WHOLE and first and _is_real(first):
                return True
    return False


def searches(variables: Variables) -> bool:
    """Whether a loop may close in on a value by comparisons. This errs towards yes, and trusts no other analysis."""
    for procedure in variables.procedures:
        if any(_feeds_back(loop.body, getattr(loop, "var", None)) for loop in walk.loops_of(procedure.body)):
            return True
        repeats = procedure.recursive or walk.holds(procedure, n.Goto)
        if repeats and _compares_reals(procedure.body):
            return True
    return False


def _feeds_back(body: n.Body, counter: n.Var | None) -> bool:
    """Whether a comparison of reals bears on a real that the next trip may read."""
    targets = (stmt.target for stmt in walk.find(body, n.Assign) if _is_real(stmt.target))
    carried = walk.holds(body, n.Call) or any(not (counter and counter in walk.walk(target)) for target in targets)
    return carried and (walk.holds(body, "sign") or _compares_reals(body))


def _compares_reals(body: n.Body) -> bool:
    return any(node.op in n.COMPARISONS and _is_real(node.left) for node in walk.find(body, n.Binary))


def _is_real(expr: n.Expr) -> bool:
    return expr.type.base is n.Base.REAL
