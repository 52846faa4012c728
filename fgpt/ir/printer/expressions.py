"""Expressions and types as Fortran text."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from fgpt.ir import intrinsics
from fgpt.ir import nodes as n
from fgpt.ir.printer.literals import ADD, AND, COMPARE, CONCAT, EQV, MULTIPLY, NOT, OR, POWER, PRIMARY, Text, literal

_LEVELS = {"eqv": EQV, "neqv": EQV, "or": OR, "and": AND, "//": CONCAT, "+": ADD, "-": ADD}
_LEVELS |= {"*": MULTIPLY, "/": MULTIPLY, "**": POWER} | dict.fromkeys(n.COMPARISONS, COMPARE)
_CONVERTERS = {n.Base.INTEGER: "int", n.Base.REAL: "real", n.Base.COMPLEX: "cmplx", n.Base.LOGICAL: "logical"}
_NUMERIC = (n.Base.INTEGER, n.Base.REAL, n.Base.COMPLEX)


def is_one(expr: n.Expr | None) -> bool:
    return isinstance(expr, n.Literal) and expr.value == 1


class ExpressionPrinter:
    """Prints each name as the IR has it. A backend that must rename overrides the first five methods."""

    def name(self, entity: n.Symbol | n.DerivedType) -> str:
        return entity.name

    def procedure_name(self, key: str) -> str:
        return key.rpartition(".")[2]

    def intrinsic_name(self, name: str) -> str:
        return name

    def component_name(self, field: n.Symbol) -> str:
        return field.name

    def call(self, callee: n.Expr, args: Sequence[n.Expr | None]) -> str:
        return f"{self.expr(callee)}({', '.join(self.optional(arg) for arg in args)})"

    # ------------------------------------------------------------ expressions

    def expr(self, expr: n.Node, level: int = EQV) -> str:
        """The text, in parentheses if it binds less tightly than `level`."""
        text, own = self._text(expr)
        return text if own >= level else f"({text})"

    def optional(self, expr: n.Node | None) -> str:
        return "" if expr is None else self.expr(expr)

    def joined(self, items: Iterable[n.Node]) -> str:
        return ", ".join(self.expr(item) for item in items)

    def arguments(self, args: Sequence[n.Expr | None], keywords: Sequence[str]) -> str:
        """By position up to the first absent one, then by keyword."""
        gap = next((i for i, arg in enumerate(args) if arg is None), len(args))
        return ", ".join(
            (f"{keywords[i]}=" if i > gap else "") + self.expr(arg) for i, arg in enumerate(args) if arg is not None
        )

    def intrinsic(self, name: str, args: Sequence[n.Expr | None], extra: str = "") -> str:
        keywords = intrinsics.TABLE[name].params if any(arg is None for arg in args) else ()
        if name in ("maxloc", "minloc", "findloc") and not keywords:  # KIND stands before BACK
            return self.intrinsic(name, [*args[:-1], None], f", back={self.optional(args[-1])}{extra}")
        return f"{self.intrinsic_name(name)}({self.arguments(args, keywords)}{extra})"

    def constant(self, value: Any, type: n.Type) -> Text:
        text, level = literal(value, type)
        if "(" not in text:
            return text, level
        calls = r"'[^']*'|\b(char|cmplx|transfer)(?=\()"
        return re.sub(calls, lambda m: self.intrinsic_name(m[1]) if m[1] else m[0], text), level

    def loop_range(self, start: n.Expr, stop: n.Expr, step: n.Expr, separator: str = ", ") -> str:
        return separator.join(self.expr(e) for e in ((start, stop) if is_one(step) else (start, stop, step)))

    def _text(self, e: n.Node) -> Text:
        match e:
            case n.Literal():
                return self.constant(e.value, e.type)
            case n.Binary():
                return self._binary(e)
            case n.Unary(op="not"):
                return f".not. {self.expr(e.operand, COMPARE)}", NOT
            case n.Unary():
                return f"-{self.expr(e.operand, MULTIPLY)}", ADD
            case n.Convert() if e.type.base not in _CONVERTERS:
                return self._text(e.operand)
        return self._primary(e), PRIMARY

    def _primary(self, e: n.Node) -> str:
        match e:
            case n.Var():
                return self.name(e.symbol)
            case n.Index():
                return f"{self.expr(e.base, PRIMARY)}({self.joined(e.subscripts)})"
            case n.Range():
                step = "" if e.step is None or is_one(e.step) else f":{self.expr(e.step)}"
                return f"{self.optional(e.start)}:{self.optional(e.stop)}{step}"
            case n.Component():
                return f"{self.expr(e.base, PRIMARY)}%{self.component_name(e.field)}"
            case n.Substring():
                return f"{self.expr(e.base, PRIMARY)}({self.optional(e.start)}:{self.optional(e.stop)})"
            case n.Paren():
                return f"({self.expr(e.operand)})"
            case n.Convert():
                return self._convert(e)
            case n.Intrinsic():
                default = 1 if e.type.base is n.Base.CHARACTER else 4
                explicit = intrinsics.TABLE[e.name].takes_kind and e.type.kind != default
                return self.intrinsic(e.name, e.args, f", kind={e.type.kind}" if explicit else "")
            case n.ProcedureRef():
                return self.procedure_name(e.key)
            case n.Binding():
                return f"{self.expr(e.object)}%{e.name}"
            case n.FunctionCall():
                return self.call(e.callee, e.args)
            case n.ImpliedDo():
                return f"({self.joined(e.items)}, {self.expr(e.var)} = {self.loop_range(e.start, e.stop, e.step)})"
            case n.ArrayConstructor():
                typed = not e.items or (e.type.base is n.Base.CHARACTER and e.type.length is not None)
                return self.constructor(self.joined(e.items), self.type_name(e.type) if typed else "")
            case n.Table():
                return self._table(e)
            case n.View():  # only in messages
                return self._primary(e.base)
            case n.Structure():
                values = (f"{self.intrinsic_name('null')}()" if v is None else self.expr(v) for v in e.values)
                if e.type.derived and e.type.derived.parent:  # gfortran miscounts where an ancestor has no components
                    pairs = zip(e.type.derived.fields, list(values), strict=True)
                    values = (f"{self.component_name(field)}={text}" for field, text in pairs)
                return f"{self.type_name(e.type)}({', '.join(values)})"
            case n.Unary() | n.Binary():  # passes may subscript any array
                return f"({self.expr(e)})"
        raise TypeError(f"not an expression: {e!r}")

    def constructor(self, items: str, type: str = "") -> str:
        return f"[{type} :: {items}]" if type else f"[{items}]"

    def _table(self, table: n.Table) -> str:
        values = table.values.ravel(order="F").tolist()
        type = "" if values else self.type_name(table.type, "0")
        if table.type.base is n.Base.CHARACTER and len({len(value) for value in values}) > 1:
            values = [value.ljust(max(map(len, values))) for value in values]
        text = self.constructor(", ".join(self.constant(value, table.type)[0] for value in values), type)
        if table.rank == 1:
            return text
        return f"{self.intrinsic_name('reshape')}({text}, {self.constructor(', '.join(map(str, table.values.shape)))})"

    def _convert(self, e: n.Convert) -> str:
        name, kind = _CONVERTERS[e.type.base], e.type.kind
        if e.operand.type.base is n.Base.LOGICAL and e.type.base is n.Base.INTEGER:
            one, zero = literal(1, e.type)[0], literal(0, e.type)[0]
            return f"{self.intrinsic_name('merge')}({one}, {zero}, {self.expr(e.operand)})"
        operand = self.expr(e.operand)
        if e.operand.type.base is n.Base.INTEGER and e.type.base is n.Base.LOGICAL:
            operand = f"{self.expr(e.operand, CONCAT)} /= 0"
        plain = kind == 4 and not (name == "real" and e.operand.type.base is n.Base.COMPLEX)
        suffix = "" if plain else f", kind={kind}" if name == "cmplx" else f", {kind}"
        return f"{self.intrinsic_name(name)}({operand}{suffix})"

    def _binary(self, e: n.Binary) -> Text:
        level = _LEVELS[e.op]
        if level == POWER:
            return f"{self.expr(e.left, PRIMARY)}**{self.expr(e.right, POWER)}", level
        # A sum of hundreds of terms is a deep tree: walk down its left side without recursion.
        tail: list[str] = []
        left: n.Expr = e
        while isinstance(left, n.Binary) and _LEVELS[left.op] == level and not (tail and level == COMPARE):
            sign = left.op if level == MULTIPLY else f" .{left.op}. " if left.op.isalpha() else f" {left.op} "
            tail.append(sign + self.expr(self.operand(left.right, left.left), level + 1))
            left = self.operand(left.left, left.right)
        return self.expr(left, level + (level == COMPARE)) + "".join(reversed(tail)), level

    def operand(self, operand: n.Expr, other: n.Expr) -> n.Expr:
        """Without a conversion that mixed arithmetic with `other` would make anyway."""
        if not isinstance(operand, n.Convert) or isinstance(other, n.Convert) or operand.type != other.type:
            return operand
        old, new = operand.operand.type, operand.type
        widens = old.base is new.base and old.base in _NUMERIC and old.kind < new.kind
        return operand.operand if widens or (old.base, new.base) == (n.Base.INTEGER, n.Base.REAL) else operand

    # ------------------------------------------------------------ types

    def type_name(self, type: n.Type, unknown_length: str = "*") -> str:
        """As ALLOCATE, TYPE IS and constructors spell it."""
        if type.derived:
            return self.name(type.derived)
        if type.base is n.Base.DERIVED:
            return "*"
        if type.base is n.Base.CHARACTER:
            return f"character(len={self.optional(type.length) or unknown_length})"
        return str(type.base.value) + ("" if type.kind in (0, 4) else f"({type.kind})")

    def type_spec(self, type: n.Type, unknown_length: str = "*") -> str:
        """As a declaration spells it."""
        text = self.type_name(type, unknown_length)
        if type.base is not n.Base.DERIVED:
            return text
        return f"class({text})" if type.polymorphic or not type.derived else f"type({text})"

    def shape(self, dims: Sequence[n.Dim]) -> str:
        def bounds(dim: n.Dim) -> str:
            lower = "" if is_one(dim.lower) else self.optional(dim.lower)
            upper = "*" if dim.assumed_size else self.optional(dim.upper)
            return f"{lower}:{upper}" if lower or not upper else upper

        return f"({', '.join(map(bounds, dims))})" if dims else ""

    def attributes(self, symbol: n.Symbol) -> list[str]:
        """Those that mean the same in every scope."""
        flags = {
            "parameter": symbol.storage is n.Storage.PARAMETER,
            f"intent({symbol.intent})": symbol.intent,
            "value": symbol.by_value,
            "optional": symbol.optional,
            "allocatable": symbol.allocatable,
            "pointer": symbol.pointer,
            "target": symbol.target,
            "contiguous": symbol.contiguous,
        }
        return [name for name, given in flags.items() if given]


def assigned(value: n.Expr, type: n.Type) -> n.Expr:
    """Without a conversion that assignment to `type` would make anyway."""
    implied = (
        isinstance(value, n.Convert) and value.type == type and {type.base, value.operand.type.base} <= {*_NUMERIC}
    )
    return value.operand if implied and isinstance(value, n.Convert) else value
