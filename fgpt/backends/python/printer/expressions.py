"""Expressions as text. Here named axes become transposes and `None` subscripts, and variables get their names."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from fgpt.backends.arrays import make
from fgpt.backends.arrays import nodes as a
from fgpt.backends.arrays.axes import Axes, union
from fgpt.backends.names import python_name
from fgpt.backends.python import literals
from fgpt.backends.python.printer.text import Reference
from fgpt.ir import nodes as n

TAKEN = ("np", "jnp", "ft", "types", "m", "range", "slice", "max", "len", "complex", "int", "bool", "str")
CHOICE, OR, AND, NOT, COMPARE, BIT_OR, BIT_AND, SUM, PRODUCT, UNARY, POWER, ATOM = range(12)
_LOADS = {"any": "safe", "nan": "or_nan", "next": "run_on"}
_LEVELS = {"or": OR, "and": AND, "|": BIT_OR, "&": BIT_AND, "+": SUM, "-": SUM, "*": PRODUCT, "/": PRODUCT, "**": POWER}
_LEVELS |= dict.fromkeys(("==", "!=", "<", "<=", ">", ">=", "is", "is not"), COMPARE)


class Code(NamedTuple):
    text: str
    level: int = ATOM  # of precedence

    def within(self, level: int) -> str:
        return self.text if self.level >= level else f"({self.text})"


class Expressions:
    jax = False

    def __init__(self) -> None:
        self.names: dict[a.Variable, str] = {a.MODEL: "m"}
        self.taken = set(TAKEN)
        self.references: dict[Reference, int] = {}
        self.tables = literals.Tables()

    def name(self, variable: a.Variable) -> str:
        if variable not in self.names:
            stem = variable.names[-1]
            wishes = [f"{name}_" if name in TAKEN else python_name(name) for name in variable.names]
            name, count = next((name for name in wishes if name not in self.taken), ""), 1
            while not name or name in self.taken:
                name = f"{stem}_{(count := count + 1)}"
            self.taken.add(name)
            self.names[variable] = name
        return self.names[variable]

    def reference(self, item: Reference) -> str:
        return f"\0{self.references.setdefault(item, len(self.references))}\0"

    def library(self, node: a.Expr) -> str:
        return "jnp" if node.traced else "np"

    def static(self, node: a.Expr) -> list[str]:
        """What makes the run-time support give a NumPy array."""
        return ["static=True"] * (self.jax and not node.traced)

    # ------------------------------------------------------------ axes

    def code(self, node: a.Expr) -> Code:
        return self.aligned(node, node.axes) if len(node.axes) > 1 else self._laid_out(node)[0]

    def text(self, node: a.Expr) -> str:
        return self.code(node).text

    def aligned(self, node: a.Expr, axes: Axes) -> Code:
        """Code that broadcasts correctly against a value with these axes, in any order."""
        code, have = self._laid_out(node)
        if not have or have == axes:
            return code
        order = [have.index(axis) for axis in axes if axis in have]
        if order != sorted(order):
            turn = "T" if order == sorted(order, reverse=True) else f"transpose({', '.join(map(str, order))})"
            code = Code(f"{code.within(ATOM)}.{turn}")
        index = "".join(":" if axis in have else "N" for axis in axes).lstrip("N").rstrip(":")
        return Code(f"{code.within(ATOM)}[{', '.join(index).replace('N', 'None')}]") if index else code

    def _laid_out(self, node: a.Expr) -> tuple[Code, Axes]:
        """The code, and the order of its axes in memory."""
        if isinstance(node, a.Rename):
            code, have = self._laid_out(node.operands[0])
            return code, tuple(node.order[node.operands[0].axes.index(axis)] for axis in have)
        return self._code(node), node.order if isinstance(node, a.Subscript) else node.axes

    # ------------------------------------------------------------ nodes

    def _code(self, node: a.Expr) -> Code:
        match node:
            case a.Ref(variable):
                return Code(self.name(variable))
            case a.Elementwise():
                return self._elementwise(node)
            case a.Literal(value):
                text = "None" if value is None else literals.plain(value, node.type)
                return Code(text, UNARY if text.startswith("-") else ATOM)
            case a.Subscript(_, outside):
                array = self.code(node.operands[0])
                array = Code(f"ft.{_LOADS[outside]}({array.text})") if outside else array
                return Code(array.within(ATOM) + self.index(node))
            case a.Member(name):
                member = name if isinstance(name, str) else self.reference(name)
                return Code(f"{self.code(node.operands[0]).within(ATOM)}.{member}")
            case a.Global(item):
                return Code(self.reference(item))
            case a.Call():
                return self._call(node)
            case a.Align(order):
                return self.aligned(node.operands[0], order)
            case a.Broadcast():
                return self._broadcast(node)
            case a.Choice():
                test, yes, no = (self.code(operand).within(OR) for operand in node.operands)
                return Code(f"{yes} if {test} else {no}", CHOICE)
            case a.Slice(operands=(start, stop, step)):
                given = [make.literal(0) if start is make.NONE else start, stop, *[step] * (step is not make.NONE)]
                return call("slice", map(self.text, given[start is step is make.NONE :]))
            case a.Pack(kind, keys):
                items = list(map(self.text, node.operands))
                if kind == "dict":
                    pairs = (f"{literals.string(key)}: {text}" for key, text in zip(keys, items, strict=True))
                    return Code("{" + ", ".join(pairs) + "}")
                return Code(f"[{', '.join(items)}]" if kind == "list" else as_tuple(items))
            case a.Spliced(counter, item, operands=(steps, inner)):
                loop = f"for {self.name(counter)} in {self.text(steps)}"
                if len(inner.operands) == 1 and not isinstance(inner.operands[0], a.Spliced):
                    return Code(f"*[{self.text(inner.operands[0])} {loop}]")
                return Code(f"*[{self.name(item)} {loop} for {self.name(item)} in {self.text(inner)}]")
            case a.Table(values, name):
                return Code(self.tables.source(values, node.type, name))
        assert isinstance(node, a.Library)
        return Code(literals.dtype_name(node.type) if node.name == "dtype" else node.name)

    def index(self, node: a.Subscript) -> str:
        parts = []
        for part in node.operands[1:]:
            if isinstance(part, a.Slice):
                ends = ["" if end is make.NONE else self.text(end) for end in part.operands]
                colon = " : " if any(" " in end for end in ends) else ":"
                parts.append(colon.join(ends if ends[2] else ends[:2]).strip().replace("  ", " "))
            else:
                parts.append(self.aligned(part, node.order).text)
        return f"[{', '.join(parts) or '...'}]"

    def _elementwise(self, node: a.Elementwise) -> Code:
        op, plain = node.op, not node.axes and not node.traced
        args = [self.aligned(operand, node.axes) if node.axes else self.code(operand) for operand in node.operands]
        if op in ("and", "or") and not plain:
            op = "&" if op == "and" else "|"
        if (level := _LEVELS.get(op)) is not None:
            gap = "" if op == "**" else " "
            first = args[0].within(level + (level in (COMPARE, POWER)))
            return Code(f"{first}{gap}{op}{gap}{args[1].within(level + 1)}", level)
        match op:
            case "negate":
                product = args[0].level == PRODUCT and _starts_real(node.operands[0]) and args[0].text[0] != "-"
                return Code(f"-{args[0].text}", PRODUCT) if product else Code(f"-{args[0].within(POWER)}", UNARY)
            case "not" if plain:
                return Code(f"not {args[0].within(NOT)}", NOT)
            case "not":  # `~True` is -2, and a value that may be traced may be a Python one too
                return (
                    Code(f"~{args[0].within(POWER)}", UNARY) if node.axes else call("jnp.logical_not", [args[0].text])
                )
            case "cast":
                dtype = literals.dtype(node.type)
                op = f"ft.{dtype.kind}{8 * dtype.itemsize}"
            case "where":
                scalars = node.type.base is n.Base.INTEGER and not union(*(x.axes for x in node.operands[1:]))
                strings = node.type.base is n.Base.CHARACTER
                op, args = ("ft.merge", [*args[1:], args[0]]) if scalars or strings else ("xp.where", args)
        return call(op.replace("xp.", f"{self.library(node)}."), (arg.text for arg in args))

    def _call(self, node: a.Call) -> Code:
        args, function = list(map(self.code, node.operands)), node.function
        count = len(args) - len(node.keywords)
        texts = [x.text for x in args[:count]]
        texts += [f"{key}={x.text}" for key, x in zip(node.keywords, args[count:], strict=True)]
        if not isinstance(function, str):
            return call(self.reference(function), texts)
        if function.startswith("."):
            return call(args[0].within(ATOM) + function.rstrip("."), texts[1:])
        return call(function.replace("xp.", f"{self.library(node)}."), texts)

    def _broadcast(self, node: a.Broadcast) -> Code:
        value, sizes = node.operands[0], iter(node.operands[1:])
        shape = as_tuple(["None" if axis in value.axes else self.text(next(sizes)) for axis in node.axes])
        if (number := make.constant(value)) is None:
            return call("ft.broadcast", [self.text(value), shape, *self.static(node)])
        zero = self.text(number) == self.text(make.zero(number.type))
        given = [shape, *[self.text(number)] * (not zero), *[literals.dtype_name(node.type)] * (node.type != n.REAL8)]
        function = "zeros" if zero else "full"
        constant = all(x.kind == "constant" for x in node.uses) and not any(isinstance(x, a.Call) for x in a.walk(node))
        if constant and not node.traced:  # so no length is below zero
            return call(f"np.{function}", given)
        return call(f"ft.{function}", [*given, *self.static(node)])


def _starts_real(product: a.Expr) -> bool:
    """Then the sign of its first factor is that of the whole, to the bit. An integer zero has none."""
    first = product.operands[0] if isinstance(product, a.Rename) or getattr(product, "op", "") in ("*", "/") else None
    return product.type.base is n.Base.REAL and (first is None or _starts_real(first))


def call(function: str, arguments: Iterable[str]) -> Code:
    return Code(f"{function}({', '.join(arguments)})")


def as_tuple(items: Sequence[str]) -> str:
    return f"({', '.join(items)}{',' * (len(items) == 1)})"
