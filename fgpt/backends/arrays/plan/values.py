"""The lanes of an expression, and whether JAX traces it. Planning and building get their answers here."""

from fgpt.backends.arrays.axes import FIXED, Facts
from fgpt.backends.arrays.plan.calls import of_function
from fgpt.backends.arrays.plan.constructors import of_constructor
from fgpt.backends.arrays.plan.intrinsics import of_intrinsic
from fgpt.backends.arrays.plan.place import Place
from fgpt.backends.arrays.plan.references import of_reference, of_view
from fgpt.backends.arrays.plan.texts import require_one
from fgpt.ir import intrinsics
from fgpt.ir import nodes as n
from fgpt.ir.errors import NOWHERE, refuse


class Reader(Place):
    def of(self, expr: n.Expr) -> Facts:
        if self.scope.elements and not is_elementwise(self, expr):
            with self.inside(elements=None):
                return self.of(expr)
        match expr:
            case n.Var() | n.Index():
                return of_reference(self, expr)
            case n.Literal() | n.Table():
                return FIXED
            case n.Binary(_, left, right):
                return self.of(left) | self.of(right)
            case n.Paren(operand) | n.Convert(operand) | n.Unary(_, operand):
                return self.of(operand)
            case n.Intrinsic():
                return of_intrinsic(self, expr)
            case n.Substring(base, start, stop):
                ends = FIXED | (start and self.of(start)) | (stop and self.of(stop))
                require_one(self, ends, "this substring")
                return self.of(base) | ends
            case n.FunctionCall():
                return of_function(self, expr)
            case n.ArrayConstructor():
                return of_constructor(self, expr)
            case n.View():
                return of_view(self, expr)
        raise refuse(NOWHERE, "this use of a derived type or procedure cannot be translated", "Simplify it.")


def is_elementwise(at: Place, expr: n.Expr) -> bool:
    """Whether the mask of a WHERE holds for its operands."""
    match expr:
        case n.Intrinsic(name):
            return name == "merge" or intrinsics.TABLE[name].category == "elemental"
        case n.FunctionCall():
            callee = at.effects.callee(expr)
            return bool(callee and callee.elemental and expr.rank)
    return isinstance(expr, n.Binary | n.Unary | n.Paren | n.Convert | n.Var | n.Literal)
