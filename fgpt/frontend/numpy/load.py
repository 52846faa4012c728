"""From a NumPy package to the IR."""

import ast
from dataclasses import dataclass, replace

from fgpt.backends.names import fortran_name
from fgpt.frontend.numpy import entries, signatures
from fgpt.frontend.numpy.declarations import Declarations
from fgpt.frontend.numpy.errors import Unsupported
from fgpt.frontend.numpy.sources import Class, Constant, Package
from fgpt.ir import nodes as n
from fgpt.ir.errors import Position, Problem, Refusal, refuse
from fgpt.options import Options

FORMAT = 1  # of the packages that can be read


@dataclass(frozen=True)
class Source:
    program: n.Program
    options: Options  # with the package's own layout
    undeclared: tuple[signatures.Signature, ...]  # the entries that the package's Model has no method for


def read(options: Options, target: str = "jax") -> Source:
    folder, *others = options.sources
    if others:
        raise refuse(Position(str(folder)), "a NumPy package must be the only source", "Leave the others out.")
    if target != "jax":
        raise refuse(Position(str(folder)), "a NumPy package can be translated only to JAX", "Pass --to jax.")
    if given := [name for name in ("ignore", "replace", "stop", "fix") if getattr(options, name)]:
        raise refuse(Position(str(folder)), f"--{given[0]} applies only to Fortran", "Edit the call in the package.")
    package = Package(folder)
    layout = _layout(package)
    if options.layout not in ("fortran", layout):
        raise refuse(Position(str(folder)), f"this package has --layout {layout}, and its JAX version keeps that")
    declarations = Declarations(package)
    procedures: dict[str, n.Procedure] = {}
    undeclared: list[signatures.Signature] = []
    problems: list[Problem] = []
    generics = signatures.generics(declarations, options.entries)
    for name in (each for entry in options.entries for each in generics.get(entry.lower(), [entry])):
        try:
            signature = signatures.find(declarations, name)
            undeclared += [signature] * (not signature.declared)
            procedure = entries.procedure(declarations, signature)
            procedures.setdefault(procedure.key, procedure)
        except Refusal as refusal:
            problems += refusal.problems
        except Unsupported as error:
            problems.append(Problem(Position(str(folder)), str(error), error.hint))
    if problems:
        raise Refusal(problems)
    members: dict[str, list[n.Symbol]] = {procedure.module: [] for procedure in procedures.values()}
    for group, variables in declarations.groups.items():
        members.setdefault(fortran_name(group), []).extend(variables.values())
    members = {name: members[name] for name in (*map(fortran_name, declarations.groups), *members)}
    for symbol in declarations.parameters.values():
        members.setdefault(symbol.owner, []).append(symbol)
    types = package.file("_types")
    records = [declarations.derived(x) for x in types.names.values() if isinstance(x, Class)]
    for made in (x.node for x in types.names.values() if isinstance(x, Constant)):
        if isinstance(made, ast.Call) and ast.unparse(made.func) == "ft.variant":
            name, tag, fields = map(ast.literal_eval, made.args[1:])
            names = {fortran_name(own): fortran_name(kept) for own, kept in fields.items()}
            declarations.derived(types.find(ast.unparse(made.args[0]))).variants[name] = (tag, names)
    modules = {name: n.Module(name, tuple(symbols)) for name, symbols in members.items()}
    first = next(iter(modules))
    modules[first] = replace(modules[first], types=tuple(dict.fromkeys([*records, *declarations.types.values()])))
    files = tuple(str(path) for path in sorted(folder.rglob("*.py")))
    program = n.Program(tuple(procedures), procedures, modules, files, generics=generics)
    return Source(program, replace(options, layout=layout), tuple(undeclared))


def _layout(package: Package) -> str:
    file = package.file("__init__")
    marks = {name: getattr(x.node, "value", None) for name, x in file.names.items() if isinstance(x, Constant)}
    if marks.get("_TARGET") != "numpy":
        raise refuse(file.pos(file.tree), "this is not a NumPy package", "Name one that `--to numpy` wrote.")
    if marks.get("_FORMAT") != FORMAT or marks.get("_LAYOUT") not in ("fortran", "c"):
        raise refuse(file.pos(file.tree), "this version of fgpt cannot read this package", "Use the one that wrote it.")
    return str(marks["_LAYOUT"])
