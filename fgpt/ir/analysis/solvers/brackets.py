"""The sign of a search in procedures that are too large, too deep or recursive for the graph of a trip."""

from collections import defaultdict

from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects
from fgpt.ir.walk import bodies, find, statements


def trial_points(procedure: n.Procedure) -> list[n.Symbol]:
    """The reals that a comparison sends to one place or another, as it does the middle of a bracket."""
    places: dict[n.Expr | None, set[object]] = defaultdict(set)
    for branch in find(procedure.body, n.If, n.Where):
        for stmt in (stmt for body in bodies(branch) for stmt in body if isinstance(stmt, n.Assign)):
            places[stmt.value].add(stmt.target)
    for choice in (call for call in find(procedure.body, n.Intrinsic) if call.name == "merge"):
        places[choice.args[0]].add(choice.args[1])
        places[choice.args[1]].add(choice.args[0])
    chosen = (value.symbol for value, found in places.items() if isinstance(value, n.Var) and len(found) > 1)
    return [s for s in chosen if s.type.base is n.Base.REAL and s.storage is not n.Storage.PARAMETER]


def may_move_bracket(procedure: n.Procedure, effects: Effects) -> bool:
    """Whether it updates two reals, and it or one that it calls has a trial point. It must not be recursive."""

    def find_out() -> bool:
        callees = (effects.program.procedures[key] for key in effects.calls[procedure.key])
        below = (callee for callee in callees if callee.key not in effects.recursive)
        return bool(trial_points(procedure)) or any(may_move_bracket(callee, effects) for callee in below)

    return len(updated_reals(procedure, effects)) > 1 and effects.answer(procedure, may_move_bracket, find_out)


def updated_reals(procedure: n.Procedure, effects: Effects) -> list[n.Symbol]:
    effect = effects.procedure(procedure)
    return [s for s in effect.writes if s in effect.reads and s.type.base is n.Base.REAL and s.intent != "out"]


def searches_by_recursion(procedure: n.Procedure, effects: Effects) -> bool:
    """Whether it is recursive, and has a trial point that is made from two of its real arguments."""
    points = trial_points(procedure) if procedure.key in effects.recursive else []
    ends = {symbol for symbol in procedure.args if symbol.type.base is n.Base.REAL}
    settings = (effects.of(stmt) for stmt in statements(procedure.body if points else ()) if isinstance(stmt, n.Assign))
    return any(effect.writes.keys() & points and len(effect.reads.keys() & ends) > 1 for effect in settings)
