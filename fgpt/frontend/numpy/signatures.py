"""How an entry is called: as `ENTRIES` in model.py declares it, or else as its function is annotated."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from fgpt.backends.names import fortran_name
from fgpt.frontend.numpy.declarations import Declarations
from fgpt.frontend.numpy.errors import Unsupported
from fgpt.frontend.numpy.sources import Constant, Function
from fgpt.frontend.numpy.values import Library
from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.errors import Position, refuse

_ENTRY = ("name", "function", "variables", "returns", "takes_state", "writes_state")


@dataclass
class Signature:
    name: str
    function: Function
    arguments: dict[str, n.Symbol]
    takes_state: bool
    result: tuple[str, n.Symbol] | None = None
    returns: tuple[str, ...] = ()
    written: frozenset[str] = frozenset()  # the arguments that the method gives back
    writes_state: bool = False
    declared: bool = True  # otherwise the outputs follow from what the function does


def find(declarations: Declarations, name: str) -> Signature:
    file = declarations.file
    table = file.names.get("ENTRIES")
    if not isinstance(table, Constant) or not isinstance(table.node, ast.Dict):
        raise refuse(file.pos(file.tree), "there is no dict ENTRIES", "Restore it.")
    entries = {
        declarations.value(file, key): x for key, x in zip(table.node.keys, table.node.values, strict=True) if key
    }
    module, _, own = name.lower().rpartition(".")
    for key, node in entries.items():
        if own in (key.lower(), fortran_name(key).lower()):
            signature = _declared(declarations, key, node)
            if module in ("", fortran_name(signature.function.file.name).lower()):
                return signature
    package = declarations.package
    stems = [path.stem for path in sorted(package.folder.glob("[!_.]*.py")) if module in ("", path.stem.lower())]
    found = [
        thing
        for stem in stems
        for key, thing in package.file(stem).names.items()
        if isinstance(thing, Function) and key.lower() == own
    ]
    if len(found) != 1:
        hint = "Write FILE.NAME." if found else f"Its entries are {', '.join(entries)}."
        raise refuse(
            Position(str(package.folder)), f"the package has {len(found) or 'no'} functions named {name}", hint
        )
    return _annotated(declarations, found[0])


def generics(declarations: Declarations, names: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """Those of the names that `GENERICS` has, with their specifics."""
    call = getattr(declarations.file.names.get("GENERICS"), "node", None)
    try:
        found = dict(ast.literal_eval(call.args[-1])) if isinstance(call, ast.Call) else {}
        every = {fortran_name(generic): tuple(map(fortran_name, specifics)) for generic, specifics in found.items()}
    except (ValueError, TypeError, AttributeError, IndexError):
        raise refuse(declarations.file.pos(declarations.file.tree), "GENERICS cannot be read", "Restore it.") from None
    return {name: every[name] for name in map(str.lower, names) if name in every}


def _declared(declarations: Declarations, name: str, node: ast.expr) -> Signature:
    file = declarations.file
    given = {}
    if isinstance(node, ast.Call):
        given = dict(zip(_ENTRY, node.args, strict=False)) | {str(k.arg): k.value for k in node.keywords}
    variables = given.pop("variables", None)
    spec = {key: declarations.value(file, value) for key, value in given.items()}
    if not isinstance(variables, ast.Dict) or not isinstance(spec.get("function"), Function):
        raise refuse(file.pos(node), f"{name} must be an ft.Entry of a function of this package", "Restore it.")
    found = {}
    for label, value in zip(variables.keys, variables.values, strict=True):
        own = str(label and declarations.value(file, label))
        found[own] = declarations.declare(file, own, value, n.Storage.DUMMY, fortran_name(name))
    arguments = {key: declared.symbol for key, declared in found.items() if declared.intent != "result"}
    signature = Signature(name, spec["function"], arguments, bool(spec.get("takes_state")))
    for key, declared in found.items():
        symbol = declared.symbol
        declarations.shape(declared, arguments)
        if declared.intent == "result":
            symbol.storage, signature.result = n.Storage.LOCAL, (key, symbol)
        elif declared.has_initial and declared.intent == "inout" and not _is_nonzero(symbol.init):
            symbol.init = None  # as without INTENT: it may be left out, and then starts as zeros
        else:
            symbol.intent, symbol.hidden = declared.intent, declared.has_initial
    signature.returns, signature.writes_state = tuple(spec.get("returns", ())), bool(spec.get("writes_state"))
    signature.written = frozenset(key for key in arguments if found[key].intent != "in")
    if unknown := [key for key in signature.returns if key not in found]:
        raise refuse(file.pos(node), f"{unknown[0]} is returned, but is not declared", "Add an ft.Variable for it.")
    _check_method(declarations, name, arguments)
    return signature


def _is_nonzero(init: n.Expr | None) -> bool:
    return isinstance(init, n.Table) or (isinstance(init, n.Literal) and bool(init.value))


def _check_method(declarations: Declarations, name: str, arguments: dict[str, n.Symbol]) -> None:
    """The JAX method is written from the declaration, so anything more in the NumPy one would be lost."""
    file = declarations.file
    for method in declarations.model.node.body:
        if not isinstance(method, ast.FunctionDef) or method.name != name:
            continue
        names = [parameter.arg for parameter in method.args.args[1:]]
        body = method.body[bool(ast.get_docstring(method)) :]
        defaults = {ast.unparse(default) for default in method.args.defaults} - {"None", "REQUIRED"}
        match body:
            case [ast.Return(ast.Call(ast.Subscript(ast.Name("ENTRIES"), ast.Constant(key)), [ast.Name()], keywords))]:
                forwarded = sorted((k.arg, ast.unparse(k.value)) for k in keywords) == sorted((x, x) for x in names)
                if key == name and forwarded and not defaults and not method.decorator_list:
                    if unknown := [key for key in names if key not in arguments]:
                        raise refuse(file.pos(method), f"{unknown[0]} is not declared", "Add it in ENTRIES.")
                    return
        hint = "Move the rest into the function. A default value is the initial= of the argument in ENTRIES."
        raise refuse(file.pos(method), f"the method {name} must only pass its arguments on to ENTRIES", hint)


def _annotated(declarations: Declarations, function: Function) -> Signature:
    file, name = function.file, function.source.name
    parameters = function.parameters
    takes_state = bool(parameters) and parameters[0].arg == "m" and parameters[0].annotation is None
    arguments = {}
    for parameter in parameters[takes_state:]:
        symbol = n.Symbol(fortran_name(parameter.arg), n.REAL8, (), n.Storage.DUMMY, name, pos=file.pos(parameter))
        try:
            _annotate(declarations, function, symbol, parameter.annotation)
        except Unsupported:
            hint = "Annotate it as float, int, bool, np.float64 or ft.Array[np.float64, RANK]."
            raise refuse(symbol.pos, f"the type of {parameter.arg} is not known", hint) from None
        arguments[parameter.arg] = symbol
    defaults = [*function.source.args.defaults, *filter(None, function.source.args.kw_defaults)]
    if given := [default for default in defaults if ast.unparse(default) != "None"]:
        hint = "Declare the entry in ENTRIES, with initial=."
        raise refuse(file.pos(given[0]), "an argument of an entry cannot have a default other than None", hint)
    return Signature(name, function, arguments, takes_state, declared=False)


def _annotate(declarations: Declarations, function: Function, symbol: n.Symbol, node: ast.expr | None) -> None:
    def value(part: ast.expr) -> Any:
        return declarations.value(function.file, part)

    match node:
        case ast.BinOp(inner, ast.BitOr(), ast.Constant(None)):
            symbol.optional = True
            _annotate(declarations, function, symbol, inner)
        case ast.Subscript(kind, ast.Tuple([inner, ast.Constant(int() | str() as shape)])) if value(kind) == Library(
            "ft.Array"
        ):
            rank = shape if isinstance(shape, int) else _rank(shape)
            symbol.dims = (n.Dim(build.ONE),) * rank
            symbol.type = declarations.type(value(inner))
        case ast.Name() | ast.Attribute():
            symbol.type = n.INTEGER if value(node) == Library("int") else declarations.type(value(node))
        case _:
            raise Unsupported("")


def _rank(shape: str) -> int:
    """Of a shape such as "max(n, 1), ncol"."""
    depths = accumulate((character == "(") - (character == ")") for character in shape)
    return 1 + sum(character == "," and not depth for character, depth in zip(shape, depths, strict=True))
