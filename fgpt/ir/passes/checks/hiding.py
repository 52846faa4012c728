"""The variables from which a NaN may get to a place where it turns into a plausible number or a choice."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

from fgpt.graphs import closure
from fgpt.ir import nodes as n
from fgpt.ir import walk
from fgpt.ir.analysis.effects import Effects, is_print
from fgpt.ir.declarations import sizes
from fgpt.ir.passes.checks.relevance import PASS_OVER_NAN, acting, flows

_Sources = dict[n.Symbol | None, list[n.Symbol]]  # of each variable; those of None are decided on directly


class Hiding:
    def __init__(self, effects: Effects) -> None:
        self.effects = effects

    @cached_property
    def _own(self) -> dict[str, _Sources]:
        procedures = self.effects.program.procedures.items()
        return {key: self.effects.kept(each, "hiding", partial(self._sources, each)) for key, each in procedures}

    @cached_property
    def _deciding(self) -> set[n.Symbol]:
        sources: _Sources = defaultdict(list)
        for own in self._own.values():
            for target, symbols in own.items():
                sources[target] += symbols
        return {*closure(sources[None], sources.__getitem__)}

    def hides(self, symbol: n.Symbol) -> bool:
        return symbol.type.base not in n.REALS or symbol in self._deciding

    def hidden_after(self, stmt: n.Stmt) -> bool:
        """Whether the statement hands a value on to such a variable."""
        return any(self.hides(target) for target, _ in flows([walk.header(stmt)], self.effects))

    def key(self, procedure: n.Procedure) -> bytes:
        """All that `hidden_after` says of its statements."""
        return bytes(target in self._deciding for target in self._own[procedure.key])

    def decided_by(self, tree: Any) -> Iterator[n.Symbol]:
        for node in walk.children(tree):
            passes = isinstance(node, n.Intrinsic) and node.name in (*PASS_OVER_NAN, "transfer")
            if passes or (isinstance(node, n.Expr) and node.type.base not in n.REALS):
                yield from self._operands(node)
            else:
                yield from self.decided_by(node)

    def _sources(self, procedure: n.Procedure) -> _Sources:
        found: _Sources = defaultdict(list)
        found[None] += procedure.args if procedure.replacement else self.decided_by(sizes(procedure.locals))
        for stmt in (stmts := acting(procedure)):
            plain = isinstance(stmt, n.Assign | n.Call) or (isinstance(stmt, n.Io) and is_print(stmt))
            found[None] += self.decided_by(stmt) if plain else self._operands(stmt)
        for target, value in flows(stmts, self.effects):
            found[target] += self._operands(value)
        return {target: [x for x in dict.fromkeys(each) if x.type.base in n.REALS] for target, each in found.items()}

    def _operands(self, tree: Any) -> list[n.Symbol]:
        results = [callee.result for _, callee in self.effects.called(tree) if callee.result]
        return [*results, *(access.symbol for access in self.effects.reads(tree))]
