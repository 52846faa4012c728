"""A missing INCLUDE may say more of a variable that is declared beside it: COMMON, SAVE or DATA."""

from collections.abc import Iterator
from dataclasses import replace

from fgpt.frontend.fortran.names.scopes import Resolver
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects
from fgpt.ir.analysis.flow import Flow
from fgpt.ir.errors import Problem
from fgpt.ir.passes.storage.static_locals import read_first


def doubts(library: Resolver, program: n.Program) -> Iterator[tuple[str, Problem]]:
    """That cannot matter to a variable which gets its value here, in a program without COMMON."""
    beside = [
        (scope, symbol, entity.scope.absent[0])
        for scope in program.scopes
        for symbol in (scope.symbols if isinstance(scope, n.Module) else scope.locals)
        if (entity := library.declared.get(symbol)) and entity.scope.absent
        if not (symbol.init or symbol.allocatable)
    ]
    if not beside:
        return
    flow = Flow(Effects(program))
    written = {symbol for p in program.procedures.values() for symbol in flow.effects.of(p.body).writes}
    shares = any(scope.commons for scope in program.scopes)
    for scope, symbol, problem in beside:
        if shares or symbol not in written or (isinstance(scope, n.Procedure) and symbol in read_first(scope, flow)):
            message = f"{problem.message}, which may give a value or a COMMON block to a variable declared beside it"
            yield getattr(scope, "key", ""), replace(problem, message=message)
