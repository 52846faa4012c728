"""Intrinsics that Tapenade does not know, or differentiates badly, become calls of small support functions.

Each gives the intrinsic's own value, bit for bit, plus a term that is zero but has the intrinsic's slope.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from fgpt.backends.fortran import build as files
from fgpt.ir import constants, intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.build import each_procedure
from fgpt.ir.declarations import all_symbols
from fgpt.ir.errors import Position, refuse
from fgpt.ir.names import fresh
from fgpt.ir.printer.expressions import ExpressionPrinter

MODULE = "fgpt_intrinsics"

_SMOOTH = "sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh exp log sqrt atan2 abs max min"
_STRINGS = "len len_trim trim adjustl adjustr index char achar ichar iachar"
_INQUIRIES = "size lbound ubound allocated associated present null"
KNOWN = frozenset(f"{_SMOOTH} {_STRINGS} {_INQUIRIES} sign mod nint floor int real reshape".split())

_TO_RADIANS, _TO_DEGREES, _ERF = "0.017453292519943295d0", "57.29577951308232d0", "1.1283791670955126d0"
# The slope by each argument ("" for none), then the calls that `u` and `v` stand for.
# `a` and `b` are the arguments, and `f` the value.
_SLOPES: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    **dict.fromkeys(("aint", "anint", "spacing"), ((), ())),
    **dict.fromkeys(("mod", "modulo"), (("1", "(f - a)/b"), ())),
    **dict.fromkeys(("fraction", "rrspacing", "set_exponent"), (("f/a",), ())),
    "erf": ((f"{_ERF}*exp(-a*a)",), ()),
    "erfc": ((f"-{_ERF}*exp(-a*a)",), ()),
    "erfc_scaled": ((f"2*a*f - {_ERF}",), ()),
    "gamma": (("f*u",), ("digamma(real(a, 8))",)),
    "log_gamma": (("u",), ("digamma(real(a, 8))",)),
    "log10": (("0.4342944819032518d0/a",), ()),
    "hypot": (("a/f", "b/f"), ()),
    "sign": (("u*v",), ("sign(one, a)", "sign(one, b)")),
    "scale": (("u",), ("scale(one, b)",)),
    "nearest": (("1",), ()),
    "sind": ((f"{_TO_RADIANS}*u",), ("cosd(a)",)),
    "cosd": ((f"-{_TO_RADIANS}*u",), ("sind(a)",)),
    "tand": ((f"{_TO_RADIANS}*(1 + f*f)",), ()),
    "asind": ((f"{_TO_DEGREES}/sqrt(1 - a*a)",), ()),
    "acosd": ((f"-{_TO_DEGREES}/sqrt(1 - a*a)",), ()),
    "atand": ((f"{_TO_DEGREES}/(1 + a*a)",), ()),
    "atan2d": ((f"{_TO_DEGREES}*b/(a*a + b*b)", f"-{_TO_DEGREES}*a/(a*a + b*b)"), ()),
    # Of complex numbers. Where the value is real, its change is the real part of slope times change.
    "cmplx": (("1", "(0d0, 1d0)"), ()),
    "aimag": (("(0d0, -1d0)",), ()),
    "abs": (("u/f",), ("conjg(a)",)),
    "power": (("b*a**(b - 1)", "f*log(a)"), ()),
    "exp": (("f",), ()),
    "log": (("1/a",), ()),
    "sqrt": (("1/(2*f)",), ()),
    "sin": (("cos(a)",), ()),
    "cos": (("-sin(a)",), ()),
    "tan": (("1 + f*f",), ()),
    "sinh": (("cosh(a)",), ()),
    "cosh": (("sinh(a)",), ()),
    "tanh": (("1 - f*f",), ()),
    "asin": (("1/cos(f)",), ()),
    "acos": (("-1/sin(f)",), ()),
    "atan": (("1/(1 + a*a)",), ()),
    "asinh": (("1/cosh(f)",), ()),
    "acosh": (("1/sinh(f)",), ()),
    "atanh": (("1/(1 - a*a)",), ()),
}
for _family in ("bessel_j", "bessel_y"):
    _SLOPES[f"{_family}0"] = ("-u",), (f"{_family}1(a)",)
    _SLOPES[f"{_family}1"] = ("(u - v)/2",), (f"{_family}0(a)", f"{_family}n(2, a)")
    _SLOPES[f"{_family}n"] = ("", "(sign(1, 2*a - 1)*u - v)/2"), (f"{_family}n(abs(a - 1), b)", f"{_family}n(a + 1, b)")

_VALUES = {"power": "a**b", "abs": "hypot(part, other)"}  # Tapenade takes any ABS for that of a real

Signature = tuple[str, tuple[n.Type | None, ...], n.Type]


@dataclass(frozen=True)
class _Argument:
    name: str
    frozen: str  # the local that holds its value without its derivative
    type: n.Type
    slope: str


class Support:
    """Collects the support functions that a program needs."""

    def __init__(self, program: n.Program) -> None:
        self.module = fresh(MODULE, {*program.modules, *(p.name for p in program.procedures.values())})
        self._taken = {"digamma"}
        self._functions: dict[Signature, n.Procedure] = {}

    def apply(self, program: n.Program) -> n.Program:
        """The program with calls of the support functions, which it holds with empty bodies."""
        program = each_procedure(program, lambda p: replace(p, body=walk.map_statements(p.body, self._statement)))
        procedures = program.procedures | {function.key: function for function in self._functions.values()}
        modules = {self.module: n.Module(self.module)} if self._functions else {}
        return replace(program, procedures=procedures, modules=modules | program.modules)

    def _statement(self, stmt: n.Stmt) -> n.Stmt:
        return walk.rewrite_own(stmt, lambda node: self._node(node, stmt.pos))

    def _node(self, e: Any, pos: Position) -> Any:
        match e:
            case n.Intrinsic("dim", (n.Expr() as x, n.Expr() as y)):
                zero = n.Literal(0.0 if e.type.base is n.Base.REAL else 0, e.type)
                return intrinsics.make("max", n.Binary("-", x, y), zero)
            case n.Intrinsic("conjg", (n.Expr() as z,)) if constants.evaluate(e) is None:  # Tapenade's is single
                part = n.Type(n.Base.REAL, e.type.kind)
                parts = n.Convert(z, part), n.Unary("-", self._call("aimag", (z,), part, pos))
                return self._call("cmplx", parts, e.type, pos)
            case n.Intrinsic("max" | "min", (first, *rest)) if len(rest) > 1 and first:
                return reduce(lambda a, b: self._node(replace(e, args=(a, b)), pos), filter(None, rest), first)
            case n.Intrinsic() if not _is_known(e):
                if (value := constants.fold(e)) is not None:
                    return value
                return e if e.rank or e.type.base is n.Base.CHARACTER else self._call(e.name, e.args, e.type, pos)
            case n.Convert(n.Literal() | n.Unary("-", n.Literal())) if e.type.base is not n.Base.COMPLEX:
                return constants.fold(e) or e
            case n.Binary("**", left, right) if e.type.base is n.Base.COMPLEX:
                return self._call("power", (left, right), e.type, pos)
            case n.Convert(operand) if e.type.base is n.Base.COMPLEX:
                if operand.type.base is n.Base.INTEGER:
                    operand = n.Convert(operand, n.Type(n.Base.REAL, e.type.kind))
                return self._call("cmplx", (operand,), e.type, pos)
            case n.Convert(operand) if e.type.base is n.Base.INTEGER and e.type.kind != 4 and not e.rank:
                return constants.fold(e) or self._call("int", (operand,), e.type, pos)
        return e

    def _call(self, name: str, args: Sequence[n.Expr | None], type: n.Type, pos: Position) -> n.Expr:
        varying = args[:1] if name == "transfer" else args
        if type.base in n.REALS and name not in _SLOPES and any(a and a.type.base in n.REALS for a in varying):
            raise refuse(pos, f"{name.upper()} of a real has no derivative", "Compute the value with arithmetic.")
        if any(arg and arg.rank for arg in args):
            raise refuse(pos, f"this use of {name.upper()} cannot be written for Tapenade", "Write it with a loop.")
        signature = name, tuple(arg and replace(arg.type, length=None) for arg in args), type
        given = tuple(arg for arg in args if arg)
        if signature not in self._functions:
            tagged = type if name in ("int", "cmplx", "transfer") else given[0].type
            own = fresh(f"{name}_{tagged.base.value[0]}{tagged.kind}", self._taken)
            key = f"{self.module}.{own}"
            dummies = tuple(n.Symbol("x", arg.type, storage=n.Storage.DUMMY, intent="in") for arg in given)
            self._functions[signature] = n.Procedure(key, own, dummies, n.Symbol("y", type), module=self.module)
        return n.FunctionCall(n.ProcedureRef(self._functions[signature].key), given, type, 0)

    def text(self) -> str:
        functions = [_described(signature, function.name) for signature, function in self._functions.items()]
        frozen = {t for _, types, type in self._functions if type.base in n.REALS for t in (type, *types) if t}
        return files.render(
            "tapenade/intrinsics.f90.j2",
            module=self.module,
            functions=functions,
            real_kinds=sorted({type.kind for type in frozen if type.base in n.REALS}),
            complex_kinds={type.kind for type in frozen if type.base is n.Base.COMPLEX},
            digamma=any("gamma" in name for name, _, _ in self._functions),
            spell=ExpressionPrinter().type_spec,
        )


def _is_known(call: n.Intrinsic) -> bool:
    types = [call.type, *(arg.type for arg in call.args if arg)]
    if call.name in _INQUIRIES.split():
        return True
    if any(type.base is n.Base.COMPLEX for type in types):
        return False
    if call.name in ("max", "min", "abs") and call.type.base is n.Base.INTEGER:
        return call.type.kind >= 4
    if call.name in ("mod", "sign") and call.type.base is n.Base.REAL:
        return call.name == "sign" and call.type.kind == 8
    plain_kind = not intrinsics.TABLE[call.name].takes_kind or call.type.kind == 4 or call.type.base is n.Base.CHARACTER
    return call.name in KNOWN and plain_kind and not (call.name == "index" and call.args[2])


def _arguments(name: str, types: Sequence[n.Type | None]) -> list[_Argument]:
    slopes = iter(_SLOPES.get(name, ((), ()))[0])
    found = [_Argument(x, a, type, next(slopes, "")) for x, a, type in zip("xyzw", "abcd", types, strict=False) if type]
    return [replace(arg, slope=arg.slope if arg.type.base in n.REALS else "") for arg in found]


def _described(signature: Signature, own: str) -> dict[str, object]:
    name, types, type = signature
    smooth = type.base in n.REALS
    args = _arguments(name if smooth else "", types)
    keywords = intrinsics.TABLE[name].params if None in types else ("",) * len(types)
    words = [word for word, given in zip(keywords, types, strict=False) if given]
    actuals = [f"{word}=" * bool(word) + (a.frozen if smooth else a.name) for word, a in zip(words, args, strict=True)]
    if name == "int" or (name in intrinsics.TABLE and intrinsics.TABLE[name].takes_kind):
        actuals.append(f"kind={type.kind}")
    others = _SLOPES[name][1] if smooth and name in _SLOPES else ()
    values = _VALUES if smooth else {}
    called = {name, *(other.partition("(")[0] for other in others)} - {*values, "digamma"}
    called |= {"hypot"} if name == "abs" and smooth else set()
    return {
        "name": own,
        "type": type,
        "smooth": smooth,
        "args": args,
        "value": values.get(name, f"{name}({', '.join(actuals)})"),
        "others": dict(zip("uv", others, strict=False)),
        "intrinsics": sorted(called),
        "slope_type": next((t for t in (type, *types) if t and t.base is n.Base.COMPLEX), type),
    }


def settle_constants(program: n.Program) -> None:
    """In place: declarations get values instead of calls of intrinsics, many of which Tapenade does not know."""

    def value(node: n.Node) -> n.Node:
        return (isinstance(node, n.Intrinsic | n.Convert) and constants.fold(node)) or node

    for symbol in all_symbols(program):
        symbol.init = symbol.init and walk.rewrite(symbol.init, value)
        symbol.dims = walk.rewrite(symbol.dims, value)
        if symbol.is_state or symbol.storage is n.Storage.FIELD:  # it copies these bounds to scopes that lack the names
            symbol.dims = walk.map_children(symbol.dims, lambda bound: constants.fold(bound) or bound)
