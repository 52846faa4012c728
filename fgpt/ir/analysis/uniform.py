"""Scratch that every trip of a loop fills in the same places before it reads any, whichever those places are."""

from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects, pairs
from fgpt.ir.analysis.flow import Flow
from fgpt.ir.walk import bodies, header, root, statements, symbols


def is_refilled(loop: n.Do, symbol: n.Symbol, flow: Flow) -> bool:
    effects = flow.effects
    varying = {*effects.of(loop).writes}
    writing = True
    for stmt in loop.body:
        effect = effects.of(stmt)
        if symbol in effect.writes and not (writing and _is_steady(stmt, symbol, varying, flow)):
            return False
        if symbol in effect.writes and symbol in effect.reads:
            return False
        writing &= symbol not in effect.reads
        if writing and any(isinstance(inner, n.Cycle) and inner.name == loop.name for inner in statements([stmt])):
            return False
        varying = (varying | effect.writes.keys()) - _set_alike(stmt, varying, effects)
    return True


def _is_steady(stmt: n.Stmt, symbol: n.Symbol, varying: set[n.Symbol], flow: Flow) -> bool:
    """Whether it writes the same elements of the variable on every trip."""
    effects = flow.effects
    if symbol not in effects.of(stmt).writes:
        return True
    if isinstance(stmt, n.Assign):
        return root(stmt.target) is symbol and varying.isdisjoint(symbols(stmt.target).keys() - {symbol})
    if isinstance(stmt, n.Call) and (callee := effects.callee(stmt)):
        return symbol.is_state and symbol in flow.procedure(callee)[1]
    if not isinstance(stmt, n.If | n.Do) or any(isinstance(s, n.Exit | n.Cycle) for s in statements([stmt])):
        return False
    if any(access.symbol in varying for access in effects.accesses(header(stmt)) if not access.write):
        return False
    inner = varying | effects.of(stmt).writes.keys()
    inner -= {stmt.var.symbol} if isinstance(stmt, n.Do) else set()
    return all(_is_steady(each, symbol, inner, flow) for body in bodies(stmt) for each in body)


def _set_alike(stmt: n.Stmt, varying: set[n.Symbol], effects: Effects) -> set[n.Symbol]:
    """The scalars that it gives the same value on every trip."""

    def is_alike(value: n.Expr) -> bool:
        return not any(access.symbol in varying for access in effects.reads(value))

    if isinstance(stmt, n.Assign):
        return {stmt.target.symbol} if isinstance(stmt.target, n.Var) and is_alike(stmt.value) else set()
    callee = effects.callee(stmt) if isinstance(stmt, n.Call) else None
    if not isinstance(stmt, n.Call) or callee is None:
        return set()
    actuals = dict(pairs(stmt, callee))
    inside = (
        varying | effects.of(callee.body).writes.keys() | {f for f, actual in actuals.items() if not is_alike(actual)}
    )
    for inner in callee.body:
        alike = _set_alike(inner, inside, effects) if isinstance(inner, n.Assign) else set()
        inside = (inside | effects.of(inner).writes.keys()) - alike
        if any(isinstance(each, n.Return) for each in statements([inner])):
            inside |= effects.of(callee.body).writes.keys() if inner is not callee.body[-1] else set()
            break
    return {
        actual.symbol for f, actual in actuals.items() if f not in inside and isinstance(actual, n.Var) and not f.rank
    }
