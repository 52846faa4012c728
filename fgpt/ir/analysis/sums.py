"""Which accumulations of reals can be gathered after their loop and still round as the loop does."""

from fgpt.ir import nodes as n
from fgpt.ir.walk import root, statements


def is_plain_sum(loop: n.Do, total: n.Symbol) -> bool:
    """Whether each trip adds at most one term to `total`, so that the terms stand in the order of the trips."""
    updates = [stmt for stmt in statements(loop.body) if isinstance(stmt, n.Assign) and root(stmt.target) is total]
    inner = [stmt for each in statements(loop.body) if isinstance(each, n.Do | n.While) for stmt in statements([each])]
    if len(updates) != 1 or any(stmt is updates[0] for stmt in inner):
        return False
    value = updates[0].value
    while isinstance(value, n.Paren):
        value = value.operand
    return isinstance(value, n.Binary) and value.op in "+-" and updates[0].target in (value.left, value.right)
