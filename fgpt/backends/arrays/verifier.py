"""Checks the form of array IR, as `nodes.py` declares it. Tests run this after every pass."""

from fgpt.backends.arrays import nodes as a
from fgpt.backends.arrays.axes import Axes, show, union

Bound = dict[a.Variable, Axes | None]  # the axes of each variable that may have a value; None if they are not known


def verify(function: a.Function, jax: bool) -> None:
    """Raises an AssertionError at the first fault."""
    _Verifier(function, jax).suite(function.body, {ref.variable: ref.axes for ref, _ in function.parameters})


class _Verifier:
    def __init__(self, function: a.Function, jax: bool) -> None:
        self.name, self.jax = function.procedure.key, jax

    def require(self, holds: object, fault: str) -> None:
        if not holds:
            raise AssertionError(f"{self.name}: {fault}")

    def suite(self, body: a.Suite, bound: Bound) -> None:
        for statement in body:
            for node in a.expressions(statement):
                self.expression(node, bound)
            match statement:
                case a.Bind(targets, value, unpack):
                    if len(targets) == 1 and not unpack and a.OBJECT not in (value.type, targets[0].type):
                        self.require(targets[0].axes == value.axes, "a variable is bound to a value of other axes")
                    bound |= {
                        x.variable: None if x.type is a.OBJECT else x.axes for x in targets if isinstance(x, a.Ref)
                    }
                case a.Store(target, value, mask):
                    given = union(value.axes, mask.axes if mask else ())
                    self.require(set(given) <= set(target.axes), f"({show(given)}) is stored in ({show(target.axes)})")
                case a.If(test, yes, no):
                    self.require(not test.axes and not test.traced, "Python branches on an array or a traced value")
                    other = dict(bound)
                    self.suite(yes, bound)
                    self.suite(no, other)
                    bound |= {x: axes if bound.get(x, axes) == axes else None for x, axes in other.items()}
                case a.Loop(test, inner, counter):
                    self.require(not test.axes and not test.traced, "Python loops on an array or a traced value")
                    bound |= {counter.variable: ()} if counter else {}
                    self.suite(inner, bound)
                case a.Def(variable, parameters, inner):
                    self.require(self.jax, "NumPy has a traced body")
                    self.suite(inner, bound | {ref.variable: ref.axes for ref in parameters})
                    bound[variable] = None

    def expression(self, node: a.Expr, bound: Bound) -> None:
        self.require(node.axes == union(node.axes), "axes are not sorted")
        self.require(self.jax or not node.traced or node.type is a.OBJECT, "NumPy has a traced value")
        match node:
            case a.Ref(variable):
                self.require(variable in bound, f"{variable.names[0]} is read before it is bound")
                same = node.type is a.OBJECT or bound[variable] in (None, node.axes)
                self.require(same, f"{variable.names[0]} is read with other axes than it has")
            case a.Elementwise(op) if op not in ("is", "is not"):
                self.require(node.axes == union(*(x.axes for x in node.operands)), f"{op} lacks its operands' axes")
                self.require(node.traced or not any(x.traced for x in node.operands), f"{op} hides a traced value")
            case a.Subscript(order, outside, operands=(_, *index)):
                self.require(union(order) == node.axes, "a subscript has other axes than its order")
                self.require(outside or not any(x.traced or x.axes for x in index), "a gather is taken for a slice")
            case a.Slice() | a.Broadcast():
                sizes = node.operands[isinstance(node, a.Broadcast) :]
                self.require(not any(x.traced or x.axes for x in sizes), "a shape is not one known value")
            case a.Spliced(counter):
                bound = bound | {counter: ()}
        for operand in node.operands:
            self.expression(operand, bound)
