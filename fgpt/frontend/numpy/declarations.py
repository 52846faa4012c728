"""The `ft.Variable(...)` declarations of model.py and _types.py, as symbols."""

import ast
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fgpt.backends.names import fortran_name
from fgpt.frontend.numpy.dtypes import dtype_of, type_of
from fgpt.frontend.numpy.errors import Unsupported
from fgpt.frontend.numpy.operators import NAMES
from fgpt.frontend.numpy.sources import Class, Constant, File, Package
from fgpt.frontend.numpy.values import Library, number
from fgpt.ir import build, intrinsics
from fgpt.ir import nodes as n
from fgpt.ir.errors import Refusal, refuse
from fgpt.ir.intrinsics.values import dtype

_PARAMETERS: tuple[str, ...] = ("type", "shape", "intent", "initial", "length", "optional", "allocatable", "static")
_PARAMETERS += ("chosen", "axes", "units", "long_name")
_ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "**": np.float_power}
_ARRAYS: dict[str, Any] = {f"numpy.{f}": getattr(np, f) for f in ("array", "zeros", "ones", "full", "linspace")}
_NUMBERS = {"numpy.nan": np.nan, "numpy.inf": np.inf, "numpy.pi": np.pi, "math.pi": np.pi}
_HINT = "Write it as the other declarations are, with plain numbers, strings and np.array(...)."


@dataclass
class Declared:
    symbol: n.Symbol
    shape: tuple[int | str | None, ...]
    length: int | str | None
    intent: str
    has_initial: bool


class Declarations:
    def __init__(self, package: Package) -> None:
        self.package = package
        self.types: dict[Class, n.DerivedType] = {}
        self.groups: dict[str, dict[str, n.Symbol]] = {}
        self.parameters: dict[Constant, n.Symbol] = {}
        self.defaults: dict[ast.expr, Constant] = {}  # of the parameters of functions
        self.file = package.file("model")
        model = self.file.names.get("Model")
        if not isinstance(model, Class):
            raise refuse(self.file.pos(self.file.tree), "there is no class Model", "Restore it.")
        self.model = model
        for name, node in _members(model, methods=True).items():
            group = self.value(self.file, next(iter(node.args), node))
            if not isinstance(group, Class):
                raise refuse(self.file.pos(node), f"{name} must be a group of variables", "Move it into a group.")
            self.groups[name] = self._symbols(group, n.Storage.MODULE, fortran_name(name))

    def _symbols(self, record: Class, storage: n.Storage, owner: str) -> dict[str, n.Symbol]:
        found = {name: self.declare(record.file, name, node, storage, owner) for name, node in _members(record).items()}
        for name, declared in found.items():
            if not declared.symbol.allocatable and not all(type(extent) is int for extent in declared.shape):
                raise refuse(declared.symbol.pos, f"the shape of {name} must be numbers", "Or add allocatable=True.")
            self.shape(declared, {})
        return {name: declared.symbol for name, declared in found.items()}

    def derived(self, record: Class) -> n.DerivedType:
        if record not in self.types:
            if [ast.unparse(base) for base in record.node.bases] != ["ft.Record"]:
                raise Unsupported(f"{record.node.name} is not an ft.Record", "Declare it as those of _types.py are.")
            name = re.sub(r"(?<!^)[A-Z]", lambda letter: f"_{letter[0]}", record.node.name).lower()
            self.types[record] = derived = n.DerivedType(name, "types", pos=record.file.pos(record.node))
            derived.fields = tuple(self._symbols(record, n.Storage.FIELD, name).values())
        return self.types[record]

    def parameter(self, found: Constant, type: n.Type, dims: tuple[n.Dim, ...], init: n.Expr) -> n.Symbol:
        owner, pos = fortran_name(found.file.name), found.file.pos(found.node)
        symbol = n.Symbol(found.name, type, dims, n.Storage.PARAMETER, owner, init, pos=pos)
        return self.parameters.setdefault(found, symbol)

    def table(self, node: ast.Call) -> n.Table:
        """`ft.table("name")`."""
        match node.args:
            case [ast.Constant(str(name))] if name.isidentifier() or name.isalnum():
                try:
                    values = np.load(self.package.folder / "_data" / f"{name}.npy", allow_pickle=False)
                except (OSError, ValueError, EOFError) as error:
                    raise Unsupported(f"cannot read the table {name}: {error}", "Restore it in _data.") from None
                return n.Table(values.T, type_of(values.dtype))
        raise Unsupported("the name of a table must be written out")

    # ------------------------------------------------------------ one declaration

    def value(self, file: File, node: ast.expr) -> Any:
        """What is written with literals and a few of NumPy's functions."""
        try:
            return self._value(file, node)
        except (Unsupported, TypeError, ValueError, ArithmeticError, RecursionError) as error:
            raise refuse(file.pos(node), f"this declaration cannot be read: {error}", _HINT) from None

    def _value(self, file: File, node: ast.expr) -> Any:
        found: Any = None
        match node:
            case ast.Constant(value):
                return value
            case ast.Tuple(items) | ast.List(items):
                return tuple(self._value(file, item) for item in items)
            case ast.Dict(keys, values):
                return {
                    key and self._value(file, key): self._value(file, x) for key, x in zip(keys, values, strict=True)
                }
            case ast.UnaryOp(ast.USub(), inner):
                return -self._value(file, inner)
            case ast.BinOp(left, op, right) if apply := _ARITHMETIC.get(NAMES.get(type(op), "")):
                return apply(self._value(file, left), self._value(file, right)).tolist()
            case ast.Name(name):
                found = file.find(name) or Library(name)
            case ast.Attribute(base, name):
                owner = self._value(file, base)
                found = Library(f"{owner.name}.{name}") if isinstance(owner, Library) else None
                found = owner.find(name) if isinstance(owner, File) else found
            case ast.Call(function, args, keywords):
                callee = self._value(file, function)
                if callee == Library("ft.table"):
                    return self.table(node).values.T
                if make := {**_ARRAYS, "complex": complex}.get(getattr(callee, "name", "")):
                    given = [self._value(file, part) for part in (*args, *(keyword.value for keyword in keywords))]
                    given = [dtype(dtype_of(x)) if isinstance(x, Library) else x for x in given]
                    named = {str(keyword.arg): x for keyword, x in zip(keywords, given[len(args) :], strict=True)}
                    return make(*given[: len(args)], **named)
        if found is None:
            raise ValueError(f"{ast.unparse(node)} is not a constant")
        if isinstance(found, Constant):
            return self._value(found.file, found.node)
        return _NUMBERS.get(found.name, found) if isinstance(found, Library) else found

    def declare(self, file: File, name: str, node: ast.expr, storage: n.Storage, owner: str) -> Declared:
        pos = file.pos(node)
        if not isinstance(node, ast.Call) or self.value(file, node.func) != Library("ft.Variable"):
            raise refuse(pos, f"{name} must be declared with ft.Variable(...)", _HINT)
        given = dict(zip(_PARAMETERS, node.args, strict=False)) | {str(k.arg): k.value for k in node.keywords}
        if "type" not in given or given.keys() - set(_PARAMETERS):
            raise refuse(pos, f"ft.Variable takes {', '.join(_PARAMETERS)}", _HINT)
        spec = {key: self.value(file, value) for key, value in given.items()}
        shape, intent = spec.get("shape", ()), spec.get("intent", "in")
        try:
            if spec["type"] == Library("ft.Callable"):
                raise Unsupported("a package made with --replace cannot be read", "Call the function from the code.")
            if not isinstance(shape, tuple) or intent not in ("in", "out", "inout", "result"):
                raise Unsupported(f"the shape or the intent of {name} is not valid", _HINT)
            symbol = n.Symbol(fortran_name(name), self.type(spec["type"]), (n.Dim(),) * len(shape), storage, owner)
            symbol.pos, symbol.optional = pos, bool(spec.get("optional"))
            symbol.allocatable = bool(spec.get("allocatable"))
            # The backend reads the labels from a comment, as it does for Fortran.
            axes = f"dims({', '.join(reversed(spec['axes']))})" if "axes" in spec else ""
            units = f"[{spec['units']}]" if "units" in spec else ""
            symbol.comment = " ".join(filter(None, [spec.get("long_name"), units, axes]))
            symbol.init = _initial(spec.get("initial"), symbol.type, shape)
        except Unsupported as error:
            raise refuse(pos, str(error), error.hint) from None
        except (TypeError, ValueError, OverflowError) as error:
            raise refuse(pos, f"the initial value of {name} does not fit: {error}", _HINT) from None
        return Declared(symbol, shape, spec.get("length"), intent, spec.get("initial") is not None)

    def type(self, named: Any) -> n.Type:
        return n.Type(n.Base.DERIVED, derived=self.derived(named)) if isinstance(named, Class) else dtype_of(named)

    def shape(self, declared: Declared, arguments: dict[str, n.Symbol]) -> None:
        """Give a symbol its bounds and its length, which may use the other arguments."""
        symbol = declared.symbol

        def extent(formula: int | str | None) -> n.Expr | None:
            try:
                return None if formula is None else self._formula(ast.parse(str(formula), mode="eval").body, arguments)
            except (SyntaxError, KeyError, Refusal):
                raise refuse(symbol.pos, f"the extent {formula!r} cannot be read", "Use other arguments.") from None

        if not symbol.allocatable:
            symbol.dims = tuple(n.Dim(build.ONE, extent(formula)) for formula in reversed(declared.shape))
        symbol.type = replace(symbol.type, length=extent(declared.length))

    def _formula(self, node: ast.expr, arguments: dict[str, n.Symbol]) -> n.Expr:
        def part(inner: ast.expr) -> n.Expr:
            return self._formula(inner, arguments)

        match node:
            case ast.Constant(int(value)):
                return build.integer(value)
            case ast.Name(name):
                return n.Var(arguments[name])
            case ast.Attribute(ast.Attribute(ast.Name("model"), group), name):
                return n.Var(self.groups[group][name])
            case ast.Attribute(base, name) if derived := (record := part(base)).type.derived:
                return n.Component(record, {field.name: field for field in derived.fields}[fortran_name(name)])
            case ast.Subscript(base, key):
                places = key.elts if isinstance(key, ast.Tuple) else [key]
                return n.Index(part(base), tuple(build.add(part(place), 1) for place in reversed(places)))
            case ast.UnaryOp(ast.USub(), inner):
                return n.Unary("-", part(inner))
            case ast.BinOp(left, op, right) if NAMES[type(op)] in _ARITHMETIC:
                return build.binary(NAMES[type(op)], part(left), part(right))
            case ast.Call(ast.Name(name), args):
                return intrinsics.make(name, *map(part, args))
        raise KeyError(node)


def _members(record: Class, methods: bool = False) -> dict[str, ast.Call]:
    found = {}
    for stmt in record.node.body:
        match stmt:
            case ast.AnnAssign(ast.Name(name), ast.Call() as declaration, None):
                found[name] = declaration
            case ast.Expr(ast.Constant()) | ast.Pass():
                pass
            case _ if not (methods and isinstance(stmt, ast.FunctionDef)):
                hint = "Write `name: ft.Variable(np.float64, initial=1.0)`."
                raise refuse(record.file.pos(stmt), f"{record.node.name} can only declare variables", hint)
    return found


def _initial(value: Any, type: n.Type, shape: tuple[Any, ...]) -> n.Expr | None:
    if value is None:
        return None
    if type.derived:
        fields = {field: _initial(value.get(field.name), field.type, ()) for field in type.derived.fields}
        if any(part and part.rank not in (0, field.rank) for field, part in fields.items()):
            raise Unsupported("the records of an array cannot start with different values", "Set them in a function.")
        return n.Structure(tuple(part or field.init for field, part in fields.items()), type)
    array = np.array(value, dtype(type))
    if not array.ndim:
        return number(value).element if isinstance(value, str) else n.Literal(array.item(), type)
    fixed = shape and all(isinstance(extent, int) for extent in shape)
    return n.Table((np.broadcast_to(array, shape) if fixed else array).T.copy(), type)
