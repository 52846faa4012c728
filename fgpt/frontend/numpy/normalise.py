"""Rewrites the loops of a function, so that each ends on a flag that is set before a trip and not during one.

A `break` in the middle of a compiled loop costs a selection on everything that follows it.
"""

import ast
import copy
import itertools
from collections.abc import Iterator

from fgpt.frontend.numpy.liveness import Liveness, Search, reads

_LOOPS = (ast.For, ast.While)


def normalised(function: ast.FunctionDef) -> ast.FunctionDef:
    function = copy.deepcopy(function)
    function.body = _Rewriter(function).block(function.body)
    return function


def _jumps(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Those that leave this trip of the loop whose body it is."""
    for stmt in body:
        if isinstance(stmt, ast.Break | ast.Continue | ast.Return):
            yield stmt
        elif isinstance(stmt, _LOOPS):
            yield from (inner for inner in ast.walk(stmt) if isinstance(inner, ast.Return))
            yield from _jumps(stmt.orelse)
        else:
            yield from _jumps([*getattr(stmt, "body", []), *getattr(stmt, "orelse", [])])


def _before(kind: type, body: list[ast.stmt], extra: ast.stmt) -> list[ast.stmt]:
    """Put a statement before each `break` or `continue` of the loop whose body this is."""
    out: list[ast.stmt] = []
    for stmt in body:
        if isinstance(stmt, kind):
            out.append(copy.deepcopy(extra))
        elif isinstance(stmt, ast.If | ast.With):
            stmt.body = _before(kind, stmt.body, extra)
        if isinstance(stmt, ast.If):
            stmt.orelse = _before(kind, stmt.orelse, extra)
        out.append(stmt)
    return out


def _exit_test(body: list[ast.stmt]) -> tuple[int, ast.expr] | None:
    """The place of the first `if ...: break` that only assignments precede, and the test for going on."""
    for place, stmt in enumerate(body):
        match stmt:
            case ast.If(test, [ast.Break()], []):
                return place, ast.copy_location(ast.UnaryOp(ast.Not(), test), test)
        if not isinstance(stmt, ast.Assign):
            break
    return None


def _is_plain(expr: ast.expr) -> bool:
    """Whether it only combines masks, so that working it out once more can do no harm."""
    match expr:
        case ast.Call(ast.Attribute(inner, "any" | "all"), [], []) | ast.UnaryOp(ast.Not() | ast.Invert(), inner):
            return _is_plain(inner)
        case ast.BinOp(left, ast.BitAnd() | ast.BitOr(), right):
            return _is_plain(left) and _is_plain(right)
    return isinstance(expr, ast.Name)


def _names(*nodes: ast.AST) -> list[ast.Name]:
    return [name for node in nodes for name in ast.walk(node) if isinstance(name, ast.Name)]


def _set(flag: str, test: ast.expr) -> ast.stmt:
    truth = ast.UnaryOp(ast.Not(), ast.UnaryOp(ast.Not(), copy.deepcopy(test)))
    return ast.fix_missing_locations(ast.copy_location(ast.Assign([ast.Name(flag, ast.Store())], truth), test))


class _Rewriter:
    def __init__(self, function: ast.FunctionDef) -> None:
        self.live, self.numbers = Liveness(function), itertools.count()

    def _flag(self, stem: str) -> str:
        return stem + " " * (1 + next(self.numbers))  # no name of the user's has a blank

    def block(self, body: list[ast.stmt]) -> list[ast.stmt]:
        out: list[ast.stmt] = []
        for stmt in body:
            for part in ("body", "orelse"):
                if isinstance(stmt, ast.If | ast.With | ast.For | ast.While) and hasattr(stmt, part):
                    setattr(stmt, part, self.block(getattr(stmt, part)))
            out += self._loop(stmt) if isinstance(stmt, _LOOPS) else [stmt]
        return out

    def _loop(self, loop: ast.For | ast.While) -> list[ast.stmt]:
        if not loop.orelse:
            return self._for(loop) if isinstance(loop, ast.For) else self._while(loop)
        flag, otherwise, loop.orelse = self._flag("completed"), loop.orelse, []
        start, broken = (_set(flag, ast.copy_location(ast.Constant(value), loop)) for value in (True, False))
        loop.body = _before(ast.Break, loop.body, broken)
        last = ast.fix_missing_locations(ast.copy_location(ast.If(ast.Name(flag, ast.Load()), otherwise, []), loop))
        return [start, *self._loop(loop), last]

    def _while(self, loop: ast.While) -> list[ast.stmt]:
        flag, head, test = self._flag("going"), list[ast.stmt](), loop.test
        endless = isinstance(test, ast.Constant) and test.value is True
        continues = any(isinstance(jump, ast.Continue) for jump in _jumps(loop.body))
        if endless and not continues and (found := _exit_test(loop.body)):
            head, test, loop.body = loop.body[: found[0]], found[1], loop.body[found[0] + 1 :]
        elif endless:
            return [loop]
        loop.body = [*_before(ast.Continue, loop.body, _set(flag, test)), *copy.deepcopy(head), _set(flag, test)]
        loop.test = ast.copy_location(ast.Name(flag, ast.Load()), loop.test)
        return [*head, _set(flag, test), loop]

    def _for(self, loop: ast.For) -> list[ast.stmt]:
        """For `mask = a & b; if not mask.any(): break` at the start of a loop, which is how lanes leave one."""
        found = _exit_test(loop.body)
        counted = isinstance(loop.iter, ast.Call) and ast.unparse(loop.iter.func) == "range"
        if not found or not counted or len(list(_jumps(loop.body))) > 1:
            return [loop]
        head, test, own = loop.body[: found[0]], found[1], _names(loop.target)
        match head:
            case [ast.Assign([ast.Name() as mask], value)] if _is_plain(value):
                own.append(mask)
                test = _Replacer(mask.id, value).visit(copy.deepcopy(test))
            case [_, *_]:
                return [loop]
        # The counter and the mask would have other values after the loop.
        names = {name.id for name in own}
        if not _is_plain(test) or names & (reads(test) | self.live.after[loop]):
            return [loop]
        flag = self._flag("going")
        body = [*head, *loop.body[found[0] + 1 :], _set(flag, test)]
        search = ast.copy_location(Search(loop.target, loop.iter, body, []), loop)
        search.flag = flag
        return [_set(flag, test), search]


class _Replacer(ast.NodeTransformer):
    def __init__(self, name: str, value: ast.expr) -> None:
        self.name, self.value = name, value

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return copy.deepcopy(self.value) if node.id == self.name else node
