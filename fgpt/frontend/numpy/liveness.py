"""Which local names of a function may still be read, before and after each statement."""

import ast
from collections.abc import Iterable

Names = frozenset[str]


class Search(ast.For):
    """A `for` loop that also ends, before a trip, once the variable `flag` is false."""

    flag: str


def reads(*nodes: ast.AST | None) -> Names:
    found = (name for node in nodes if node for name in ast.walk(node) if isinstance(name, ast.Name))
    return frozenset(name.id for name in found if isinstance(name.ctx, ast.Load))


def assigned(nodes: Iterable[ast.AST]) -> Names:
    found = [inner for node in nodes for inner in ast.walk(node)]
    own = {name for loop in found if isinstance(loop, ast.comprehension) for name in ast.walk(loop.target)}
    names = (name for name in found if isinstance(name, ast.Name) and name not in own)
    return frozenset(name.id for name in names if not isinstance(name.ctx, ast.Load))


class Liveness:
    def __init__(self, function: ast.FunctionDef) -> None:
        self.before: dict[ast.stmt, Names] = {}
        self.after: dict[ast.stmt, Names] = {}
        self.at_head: dict[ast.stmt, Names] = {}  # of a loop: where it decides whether to go round again
        self._block(function.body, frozenset(), (frozenset(), frozenset()))

    def _block(self, body: list[ast.stmt], live: Names, loop: tuple[Names, Names]) -> Names:
        for stmt in reversed(body):
            self.after[stmt] = live
            self.before[stmt] = live = self._statement(stmt, live, loop)
        return live

    def _statement(self, stmt: ast.stmt, live: Names, loop: tuple[Names, Names]) -> Names:
        match stmt:
            case ast.If(test, body, otherwise):
                return reads(test) | self._block(body, live, loop) | self._block(otherwise, live, loop)
            case ast.For() | ast.While():
                counted = isinstance(stmt, ast.For)
                own = assigned([stmt.target]) if isinstance(stmt, ast.For) else frozenset()
                source = reads(stmt.iter if isinstance(stmt, ast.For) else stmt.test)
                head = live | ({stmt.flag} if isinstance(stmt, Search) else frozenset() if counted else source)
                head |= self._block(stmt.orelse, live, loop) | self.at_head.get(stmt, frozenset())
                while not (more := self._block(stmt.body, head, (head, live)) - own) <= head:
                    head |= more
                self.at_head[stmt] = head
                return head | source
            case ast.With(_, body):
                return self._block(body, live, loop)
            case ast.Continue():
                return loop[0]
            case ast.Break():
                return loop[1]
            case ast.Return() | ast.Raise():
                return reads(stmt)
            case ast.AugAssign(target):
                return live | reads(stmt) | assigned([target])
            case ast.AnnAssign(value=None):
                return live
        return (live - assigned([stmt])) | reads(stmt)
