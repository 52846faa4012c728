"""--tunable: a real PARAMETER becomes a variable of the model, and the constants made from it are computed anew."""

from collections.abc import Sequence
from dataclasses import replace

from fgpt.ir import build, constants
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects
from fgpt.ir.declarations import all_symbols
from fgpt.ir.errors import NOWHERE, refuse
from fgpt.ir.walk import substitute, symbols


def make_tunable(program: n.Program, names: Sequence[str]) -> n.Program:
    """Changes declarations in place: give it a copy."""
    if not names:
        return program
    every = list(dict.fromkeys(all_symbols(program)))
    chosen = {symbol for name in names for symbol in _named(name, every)}
    effects = Effects(program)
    written = {symbol for procedure in program.procedures.values() for symbol in effects.of(procedure.body).writes}
    derived: dict[n.Symbol, n.Expr] = {}
    while more := [s for s in every if s not in chosen and s not in derived and _uses(s.init, {*chosen, *derived})]:
        for symbol in more:
            assert symbol.init
            if symbol in written or symbol.storage is n.Storage.FIELD or symbol.type.derived:
                message = (
                    f"the initial value of {symbol.name} is made from a --tunable constant, and would not follow it"
                )
                raise refuse(symbol.pos, message, "Assign that value in a start-up routine.")
            derived[symbol] = symbol.init
    for symbol in every:
        if _uses((symbol.dims, symbol.type.length), {*chosen, *derived}):
            raise refuse(symbol.pos, f"the shape of {symbol.name} follows from a --tunable constant", "Tune another.")
    values = {symbol: constants.fold(n.Var(symbol)) for symbol in chosen}
    for symbol, value in values.items():
        symbol.init = value
        symbol.storage = n.Storage.MODULE if symbol.owner in program.modules else n.Storage.SAVED

    def change(procedure: n.Procedure) -> n.Procedure:
        scope, copies, start = build.Scope(procedure), dict[n.Symbol, n.Expr](), list[n.Stmt]()

        def compute(tree: object) -> None:
            for symbol in symbols(tree):
                if symbol in derived and symbol not in copies:
                    compute(derived[symbol])
                    copies[symbol] = scope.variable(symbol.name, symbol.type, symbol.dims)
                    start.append(n.Assign(copies[symbol], substitute(derived[symbol], copies), pos=symbol.pos))

        compute(procedure.body)
        kept = tuple(symbol for symbol in procedure.locals if symbol not in derived)
        return scope.finish((*start, *substitute(procedure.body, copies)), locals=kept)

    modules = {
        k: replace(m, symbols=tuple(s for s in m.symbols if s not in derived)) for k, m in program.modules.items()
    }
    return replace(build.each_procedure(program, change), modules=modules)


def _uses(tree: object, variables: set[n.Symbol]) -> bool:
    return not variables.isdisjoint(symbols(tree))


def _named(name: str, every: list[n.Symbol]) -> list[n.Symbol]:
    spellings = {s: (s.name, f"{s.owner}.{s.name}", f"{s.owner.rpartition('.')[2]}.{s.name}") for s in every}
    found = [s for s, ways in spellings.items() if name.lower() in ways and s.type.base is n.Base.REAL]
    constant = [symbol for symbol in found if symbol.storage is n.Storage.PARAMETER]
    if len(constant) > 1:
        choices = " or ".join(f"{symbol.owner}.{symbol.name}" for symbol in constant)
        raise refuse(constant[0].pos, f"--tunable {name}: several constants have this name", f"Write {choices}.")
    if not constant and not any(symbol.is_state for symbol in found):
        raise refuse(NOWHERE, f"--tunable {name}: the entries use no real PARAMETER of this name", "Check the name.")
    return constant
