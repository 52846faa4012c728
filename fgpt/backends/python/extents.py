"""Turns the declared bounds of a variable into the formulas that `runtime.sizes` evaluates."""

from collections.abc import Mapping

from fgpt.backends.names import python_name
from fgpt.ir import constants
from fgpt.ir import nodes as n
from fgpt.runtime.model import sizes

Extent = int | str | None  # a number, a formula, or unknown outside the procedure

_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2, "**": 4}
_NEGATION, _ATOM = 3, 5
_ONE = n.Literal(1, n.INTEGER)


class _Unknown(Exception):
    """Only the procedure can work this out, for instance because it calls a function."""


class Extents:
    """`names` spells each variable that a bound may use; `fields` the fields whose names are not the usual."""

    def __init__(self, names: Mapping[n.Symbol, str], fields: Mapping[n.Symbol, str]) -> None:
        self.names, self.fields = names, fields

    def shape(self, symbol: n.Symbol) -> tuple[Extent, ...]:
        """In Fortran's order."""
        return tuple(self.formula(_span(dim.lower or _ONE, dim.upper)) if dim.upper else None for dim in symbol.dims)

    def length(self, symbol: n.Symbol) -> Extent:
        return self.formula(symbol.type.length) if symbol.type.length else None

    def formula(self, expr: n.Expr) -> Extent:
        if (value := constants.integer(expr)) is not None:
            return value
        try:
            return self._text(expr)
        except _Unknown:
            return None

    def _text(self, expr: n.Expr, context: int = 0) -> str:
        text, precedence = self._spell(expr)
        return f"({text})" if precedence < context else text

    def _spell(self, expr: n.Expr) -> tuple[str, int]:
        if (value := constants.integer(expr)) is not None:
            return str(value), _ATOM if value >= 0 else _NEGATION
        match expr:
            case n.Var(symbol) if symbol in self.names:
                return self.names[symbol], _ATOM
            case n.Paren(operand) | n.Convert(operand) if operand.type.base is expr.type.base:
                return self._spell(operand)
            case n.Unary("-", operand):
                return "-" + self._text(operand, _NEGATION + 1), _NEGATION
            case n.Binary(op, left, right) if op in _PRECEDENCE and not expr.rank:
                level = _PRECEDENCE[op]
                return f"{self._text(left, level + (op == '**'))} {op} {self._text(right, level + 1)}", level
            case n.Component(base, field):
                return f"{self._text(base)}.{self.fields.get(field) or python_name(field.name)}", _ATOM
            case n.Index(base, subscripts) if not expr.rank:
                return self._element(base, subscripts), _ATOM
            case n.Intrinsic():
                return self._intrinsic(expr)
        raise _Unknown

    def _element(self, base: n.Expr, subscripts: tuple[n.Expr | n.Range, ...]) -> str:
        offsets = []
        for subscript, dim in zip(subscripts, _dims(base), strict=True):
            if not isinstance(subscript, n.Expr) or dim.lower is None:
                raise _Unknown
            offsets.append(self._text(n.Binary("-", subscript, dim.lower)))
        if isinstance(base, n.Component) and isinstance(base.base, n.Index) or base.type.derived:
            raise _Unknown  # the subscripts of a record go on its fields
        return f"{self._text(base)}[{', '.join(reversed(offsets))}]"

    def _intrinsic(self, call: n.Intrinsic) -> tuple[str, int]:
        args = [arg for arg in call.args if arg is not None]
        if call.name in ("lbound", "ubound") and len(args) == 2 and (axis := constants.integer(args[1])):
            lower = _dims(args[0])[axis - 1].lower
            if lower is None:
                raise _Unknown
            size = n.Intrinsic("size", (args[0], args[1]), n.INTEGER, 0)
            return self._spell(lower if call.name == "lbound" else _shifted(n.Binary("+", size, lower), -1))
        reduces = call.name in ("sum", "product", "maxval", "minval")
        if call.name not in sizes.FUNCTIONS or call.rank or (reduces and len(args) > 1):
            raise _Unknown
        return f"{call.name}({', '.join(map(self._text, args))})", _ATOM


def _dims(array: n.Expr) -> tuple[n.Dim, ...]:
    if isinstance(array, n.Var):
        return array.symbol.dims
    if isinstance(array, n.Component) and array.field.rank:
        return array.field.dims
    raise _Unknown


def _span(lower: n.Expr, upper: n.Expr) -> n.Expr:
    start = constants.integer(lower)
    if start is None:
        return _shifted(n.Binary("-", upper, lower), 1)
    stop = constants.integer(upper)
    return _shifted(upper, 1 - start) if stop is None else n.Literal(max(stop - start + 1, 0), n.INTEGER8)


def _shifted(expr: n.Expr, by: int) -> n.Expr:
    if isinstance(expr, n.Binary) and expr.op in ("+", "-") and (last := constants.integer(expr.right)) is not None:
        return _shifted(expr.left, by + (last if expr.op == "+" else -last))
    return n.Binary("+" if by > 0 else "-", expr, n.Literal(abs(by), expr.type)) if by else expr
