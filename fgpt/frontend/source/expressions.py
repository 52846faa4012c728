"""Expressions as fparser's nodes, in linear time.

fparser tries every rule on every substring, so its time is exponential in the depth of parentheses and its stack
grows with the length of a sum. It also lacks gfortran's sign after an operator, as in `x*-y`.
"""

import re
from typing import Any

from fparser.two import Fortran2003 as f

from fgpt.frontend.source import limits
from fgpt.frontend.source.build import Malformed, node, sequence, word
from fgpt.frontend.source.tables import literals
from fgpt.frontend.source.text import remembered

_KIND = r"(?:_(?:[0-9]+|[a-z][a-z0-9_$]*))?"
_TOKEN = re.compile(
    rf"""\s*(?:
      (?P<boz>[bozx](?:'[0-9a-f]+'|"[0-9a-f]+")|(?:'[0-9a-f]+'|"[0-9a-f]+")[bozx]\b)
    | (?P<string>(?:[a-z0-9][a-z0-9_]*_)?(?:(?:'[^']*')+|(?:"[^"]*")+))
    | (?P<name>[a-z][a-z0-9_$]*)
    | (?P<real>(?:(?:[0-9]+\.(?![a-z]+\.)[0-9]*|\.[0-9]+)(?:[edq][+-]?[0-9]+)?|[0-9]+[edq][+-]?[0-9]+){_KIND})
    | (?P<integer>[0-9]+{_KIND})
    | (?P<logical>\.(?:true|false)\.{_KIND})
    | (?P<symbol>\.[a-z]+\.|\*\*|\(\s*/|/\s*\)|//|[=/<>]=|=>|\S)
    | (?P<end>$))""",
    re.I | re.X | re.A,
)
_TYPE_SPEC = re.compile(r"\s*([a-z][\w$ *]*(?:\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\))?)\s*::", re.I)
_TABLE_END = re.compile(r"[]/(\[]")
_NOT, _SUM, _POWER, _DEFINED_UNARY = 5, 8, 10, 11
_COMPARISONS = ("==", "/=", "<", "<=", ">", ">=", ".EQ.", ".NE.", ".LT.", ".LE.", ".GT.", ".GE.")
_BINARY = {
    **dict.fromkeys((".EQV.", ".NEQV.", ".XOR."), (2, f.Level_5_Expr)),
    ".OR.": (3, f.Equiv_Operand),
    ".AND.": (4, f.Or_Operand),
    **dict.fromkeys(_COMPARISONS, (6, f.Level_4_Expr)),
    "//": (7, f.Level_3_Expr),
    **dict.fromkeys("+-", (_SUM, f.Level_2_Expr)),
    **dict.fromkeys("*/", (9, f.Add_Operand)),
    "**": (_POWER, f.Mult_Operand),
}
_NUMBERS = {"integer": f.Int_Literal_Constant, "real": f.Real_Literal_Constant, "logical": f.Logical_Literal_Constant}
_BOZ = {"B": f.Binary_Constant, "O": f.Octal_Constant, "Z": f.Hex_Constant}


_name = remembered(lambda text: word(f.Name, text))


def expression(text: str) -> Any:
    parser = Parser(text)
    result = parser.expression()
    parser.expect("")
    return result


class Parser:
    """Reads from `text`, one token ahead."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.depth = 0
        self.seek(0)

    def seek(self, at: int) -> None:
        match = _TOKEN.match(self.text, at)
        assert match and match.lastgroup
        kind = match.lastgroup
        token = match[kind]
        if kind == "symbol" and len(token) > 1:
            token = "".join(token.upper().split())
        self.kind, self.token = kind, token
        self.start, self.end = match.span(kind)

    def take(self) -> str:
        token = self.token
        self.seek(self.end)
        return token

    def accept(self, token: str) -> bool:
        found = self.token == token
        if found:
            self.seek(self.end)
        return found

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self._unexpected()

    def _unexpected(self) -> Malformed:
        if self.token == "[":
            return Malformed("coarrays are not supported", "Keep them out of the code that the entry reaches.")
        return Malformed(f"syntax error at `{self.token[:40]}`" if self.token else "syntax error: it ends too soon")

    def name(self) -> Any:
        if self.kind != "name":
            raise self._unexpected()
        return _name(self.take())

    def _defined_operator(self) -> bool:
        return self.kind == "symbol" and self.token[1:].endswith(".") and self.token not in _BINARY

    def expression(self, lowest: int = 0) -> Any:
        """Operators that bind less tightly than `lowest` are left to the caller."""
        self.depth += 1
        if self.depth > limits.NESTING:
            raise Malformed(f"an expression nests deeper than {limits.NESTING}", "Split it into several statements.")
        if self.token in ("+", "-"):
            # After `*` or `**` a sign takes only the next factor: `a**-b*c` is `(a**(-b))*c`.
            left = node(f.Level_2_Unary_Expr, self.take(), self.expression(max(lowest, _SUM + 1)))
        elif self.token == ".NOT.":
            left = node(f.And_Operand, self.take(), self.expression(_NOT))
        elif self._defined_operator():
            left = node(f.Level_1_Expr, self.take(), self.expression(_DEFINED_UNARY))
        else:
            left = self.primary()
        while True:
            level, cls = _BINARY.get(self.token) or (1 if self._defined_operator() else -1, f.Expr)
            if level < lowest:
                self.depth -= 1
                return left
            operator = self.take().replace(".XOR.", ".NEQV.")
            left = node(cls, left, operator, self.expression(level if level == _POWER else level + 1))

    def primary(self) -> Any:
        if self.kind == "name":
            return self.designator()
        if cls := _NUMBERS.get(self.kind):
            value, _, kind = self.take().partition("_")
            return node(cls, value.upper(), kind or None)
        if self.kind == "string":
            token = self.take()
            start = token.index(token[-1])
            return self._substring(node(f.Char_Literal_Constant, token[start:], token[:start][:-1] or None))
        if self.kind == "boz":
            token = self.take().upper().replace("X", "Z")
            token = token if token[0] in _BOZ else token[-1] + token[:-1]
            return word(_BOZ[token[0]], token)
        if self.token in ("(/", "["):
            return self._constructor()
        self.expect("(")
        return self._parenthesis(self.expression())

    def _parenthesis(self, first: Any) -> Any:
        if self.accept(","):
            result = node(f.Complex_Literal_Constant, first, self.expression())
        else:
            result = node(f.Parenthesis, "(", first, ")")
        self.expect(")")
        return result

    def designator(self) -> Any:
        parts: list[Any] = []
        while True:
            part = self.name()
            if self.token not in ("(", "%") and not parts:
                return part
            if self.accept("("):
                part = node(f.Part_Ref, part, sequence(f.Section_Subscript_List, self._arguments()))
            parts.append(part)
            if not self.accept("%"):
                return self._substring(sequence(f.Data_Ref, parts) if len(parts) > 1 else part)

    def _substring(self, parent: Any) -> Any:
        if not self.accept("("):
            return parent
        start = self._bound()
        self.expect(":")
        stop = self._bound()
        self.expect(")")
        return node(f.Array_Section, parent, node(f.Substring_Range, start, stop))

    def _bound(self) -> Any:
        return None if self.token in (":", ",", ")") else self.expression()

    def _arguments(self) -> list[Any]:
        """Subscripts or actual arguments, up to the closing parenthesis."""
        items: list[Any] = []
        while not self.accept(")"):
            if items:
                self.expect(",")
            if self.token in ("*", "&"):
                self.take()
                items.append(node(f.Alt_Return_Spec, word(f.Label, self._label())))
                continue
            if self.token == "%":
                raise Malformed("%VAL, %REF and %LOC are not supported", "Use an interface with VALUE, or --replace.")
            item = None if self.token == ":" else self.expression()
            if isinstance(item, f.Name) and self.accept("="):
                item = node(f.Actual_Arg_Spec, item, self.expression())
            elif self.accept(":"):
                item = node(f.Subscript_Triplet, item, self._bound(), self.expression() if self.accept(":") else None)
            items.append(item)
        return items

    def _label(self) -> str:
        if not self.token.isdecimal():
            raise self._unexpected()
        return self.take()

    def _constructor(self) -> Any:
        opening, closing = self.token, "]" if self.token == "[" else "/)"
        spec = _TYPE_SPEC.match(self.text, self.end)
        start = spec.end() if spec else self.end
        end = _TABLE_END.search(self.text, start)
        values: Any = end and end[0] == closing[0] and literals(self.text[start : end.start()])
        self.seek(end.start() if end and values else start)
        if not values:
            items = [] if self.token == closing and spec else [self._value()]
            while self.accept(","):
                items.append(self._value())
            values = sequence(f.Ac_Value_List, items) if items else None
        self.expect(closing)
        inside = node(f.Ac_Spec, f.Type_Spec(spec[1].strip()), values) if spec else values
        return node(f.Array_Constructor, opening, inside, closing)

    def _value(self) -> Any:
        if self.token != "(" or not self._is_implied_do():
            return self.expression()
        self.take()
        items = [self._value()]
        while self.accept(","):
            items.append(self._value())
        variable = items.pop()
        if not isinstance(variable, f.Name) or not items:
            raise self._unexpected()
        self.expect("=")
        bounds = [self.expression()]
        while len(bounds) < 2 or (len(bounds) < 3 and self.token == ","):
            self.expect(",")
            bounds.append(self.expression())
        self.expect(")")
        return node(f.Ac_Implied_Do, sequence(f.Ac_Value_List, items), node(f.Ac_Implied_Do_Control, variable, bounds))

    def _is_implied_do(self) -> bool:
        """Whether the parenthesis that opens here has an `=` of its own."""
        depth = 0
        for match in _TOKEN.finditer(self.text, self.start):
            token = match["symbol"] or " "
            depth += (token[0] in "([") - (token[-1] in ")]")
            if depth == 0 or (depth == 1 and token == "="):
                break
        return depth == 1
