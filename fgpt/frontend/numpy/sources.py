"""The files of a package: what each name at their top level stands for."""

from __future__ import annotations

import ast
import hashlib
import io
import json
import tokenize
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from fgpt.frontend.numpy.errors import SUBSET, Unsupported
from fgpt.frontend.numpy.liveness import Liveness, assigned
from fgpt.frontend.numpy.normalise import normalised
from fgpt.frontend.numpy.values import Library
from fgpt.ir.errors import Position, Problem, Refusal, refuse
from fgpt.output import MANIFEST

RUNTIME = "ft"


@dataclass(eq=False)
class Function:
    file: File
    source: ast.FunctionDef

    @cached_property
    def node(self) -> ast.FunctionDef:
        return normalised(self.source)

    @cached_property
    def liveness(self) -> Liveness:
        return Liveness(self.node)

    @cached_property
    def parameters(self) -> list[ast.arg]:
        arguments = self.source.args
        return [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs]

    @cached_property
    def locals(self) -> frozenset[str]:
        return assigned(self.node.body) | {parameter.arg for parameter in self.parameters}


@dataclass(eq=False)
class Constant:
    file: File
    name: str
    node: ast.expr


@dataclass(eq=False)
class Class:
    file: File
    node: ast.ClassDef


@dataclass(frozen=True)
class _Import:
    file: str
    name: str = ""


class File:
    def __init__(self, package: Package, name: str) -> None:
        self.package, self.name, self.path = package, name, package.folder / f"{name}.py"
        try:
            with tokenize.open(self.path) as stream:
                self.text = stream.read()
            self.lines = self.text.split("\n")
            self.tree = ast.parse(self.text)
        except SyntaxError as error:
            pos = Position(str(self.path), error.lineno or 0, error.text or "")
            raise refuse(pos, f"this is not valid Python: {error.msg}") from None
        except (OSError, ValueError) as error:
            raise refuse(Position(str(self.path)), f"cannot read this file: {error}") from None
        self.names: dict[str, Any] = {}
        if problems := [Problem(self.pos(x), why, SUBSET) for x in self.tree.body if (why := self._define(x))]:
            raise Refusal(problems)

    def pos(self, node: ast.AST) -> Position:
        line = getattr(node, "lineno", 1)
        return Position(str(self.path), line, self.lines[line - 1])

    @cached_property
    def comments(self) -> dict[int, str]:
        tokens = tokenize.generate_tokens(io.StringIO(self.text).readline)
        return {token.start[0]: token.string[1:].strip() for token in tokens if token.type == tokenize.COMMENT}

    def comments_above(self, line: int) -> list[str]:
        found = []
        while line > 1 and self.lines[line - 2].lstrip().startswith("#") and line - 1 in self.comments:
            line -= 1
            found.append(self.comments[line])
        return found[::-1]

    def _define(self, stmt: ast.stmt) -> str:
        """Why the statement cannot stand at the top level, if it cannot."""
        new: dict[str, Any] = {}
        match stmt:
            case ast.Expr(ast.Constant()) | ast.Pass():
                pass
            case ast.If(test, _, []) if ast.unparse(test) == "__name__ == '__main__'":
                pass
            case ast.Import() | ast.ImportFrom() if all(alias.name != "*" for alias in stmt.names):
                new = imports(stmt)
            case ast.FunctionDef(name):
                new[name] = Function(self, stmt)
            case ast.ClassDef(name):
                new[name] = Class(self, stmt)
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                new[name] = Constant(self, name, value)
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values) and all(
                isinstance(target, ast.Name) for target in targets
            ):
                new = {name: Constant(self, name, x) for name, x in zip(map(ast.unparse, targets), values, strict=True)}
            case _:
                return "only imports by name, definitions and `name = value` can stand outside a function"
        twice = [name for name in new if self.names.get(name, new[name]) != new[name]]
        self.names |= new
        return f"{twice[0]} is defined twice in this file" if twice else ""

    def find(self, name: str) -> Any:
        """A Function, Constant, Class, File or Library; None if the file does not define the name."""
        return self.package.resolved(self.names.get(name))


def imports(stmt: ast.Import | ast.ImportFrom) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for alias in stmt.names:
        if isinstance(stmt, ast.Import):
            top = alias.name.partition(".")[0]
            found[alias.asname or top] = Library(alias.name if alias.asname else top)
        elif stmt.level != 1:
            found[alias.asname or alias.name] = Library(f"{'.' * stmt.level}{stmt.module or ''}.{alias.name}")
        else:
            path = [*filter(None, [stmt.module]), alias.name]
            runtime = Library(".".join([RUNTIME, *path[1:]]))
            found[alias.asname or alias.name] = runtime if path[0] == "_runtime" else _Import(*path)
    return found


class Package:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.files: dict[str, File] = {}
        self._check_runtime()

    def file(self, name: str) -> File:
        if name not in self.files:
            self.files[name] = File(self, name)
        return self.files[name]

    def resolved(self, thing: Any) -> Any:
        seen = set()
        while isinstance(thing, _Import):
            if thing in seen or not (self.folder / f"{thing.file}.py").is_file():
                raise Unsupported(f"the package has no file {thing.file}.py that defines this", "Fix the import.")
            seen.add(thing)
            thing = self.file(thing.file).names.get(thing.name) if thing.name else self.file(thing.file)
        return thing

    def _check_runtime(self) -> None:
        """Its functions are known by name, so an edit to one would be lost."""
        try:
            digests = dict(json.loads((self.folder / MANIFEST).read_bytes())["files"])
        except (OSError, ValueError, KeyError, TypeError):
            return
        for path in sorted((self.folder / "_runtime").rglob("*.py")):
            digest = hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()
            if digests.get(path.relative_to(self.folder).as_posix(), digest) != digest:
                hint = f"Move the change into a function of your own. If it is only formatting, delete {MANIFEST}."
                raise refuse(Position(str(path)), "the run-time support has been edited, and is not translated", hint)
