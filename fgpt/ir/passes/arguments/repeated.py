"""One variable under two names in a call, as in `call add(a, a, b)`.

The standard forbids it if either is changed, but models do it, and gfortran passes one address twice. Such a call
gets a copy of the callee that uses only one of the names.
"""

from dataclasses import replace
from itertools import combinations

from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.affine import difference
from fgpt.ir.analysis.effects import Effects, dummy_extents, pairs
from fgpt.ir.analysis.overlap import overlap_test
from fgpt.ir.errors import refuse
from fgpt.ir.passes.control.associate import keeping_length
from fgpt.ir.walk import changed, holds, map_statements, rewrite, root, substitute, symbols

Repeats = tuple[tuple[n.Symbol, n.Symbol], ...]  # a dummy, and the dummy or module variable that stands for it


def merge_repeated_arguments(program: n.Program, effects: Effects) -> n.Program:
    copies: dict[tuple[str, Repeats], str] = {}
    while True:
        procedures = dict(program.procedures)

        def change(stmt: n.Stmt, effects: Effects = effects, procedures: dict[str, n.Procedure] = procedures) -> n.Stmt:
            callee = effects.callee(stmt) if isinstance(stmt, n.Call) else None
            if not isinstance(stmt, n.Call) or not callee or not (repeats := _repeats(stmt, callee, effects)):
                return stmt
            key = copies.setdefault((callee.key, repeats), f"{callee.key}~{len(copies)}")
            body = callee.body
            for dummy, kept in repeats:
                body = substitute(
                    body if dummy.allocatable else keeping_length(body, dummy, kept), {dummy: n.Var(kept)}
                )
            procedures.setdefault(key, replace(callee, key=key, body=body))
            return replace(stmt, callee=n.ProcedureRef(key))

        before = len(copies)
        for key, procedure in program.procedures.items():
            procedures[key] = changed(procedure, body=map_statements(procedure.body, change, n.Call))
        program = build.with_procedures(program, procedures)
        if len(copies) == before:
            return build.each_procedure(program, _settle_overlap)
        effects = Effects(program)


def _settle_overlap(procedure: n.Procedure) -> n.Procedure:
    """Now that dummies which are one variable have one name, the checks that waited for it can be spelled out."""

    def change(node: n.Node) -> n.Node | n.Body:
        match node:
            case n.Intrinsic("_overlap", (n.Expr() as a, n.Expr() as b)):
                return overlap_test(a, b)
            case n.Check(n.Binary("and", _, last) | last) if last == build.FALSE:
                return ()
        return node

    waits = holds(procedure, "_overlap")
    return changed(procedure, body=rewrite(procedure.body, change, "_overlap")) if waits else procedure


def _repeats(call: n.Call, callee: n.Procedure, effects: Effects) -> Repeats:
    effect = effects.procedure(callee)
    given = [(f, a) for f, a in pairs(call, callee) if root(a) and not f.by_value and f is not callee.result]
    whole = dict.fromkeys(a.symbol for _, a in given if isinstance(a, n.Var) and a.symbol.is_state)
    given = [(s, n.Var(s)) for s in whole if s in effect.reads or s in effect.writes] + given
    if len({actual for _, actual in given}) == len(given):
        return ()
    used = symbols(callee.body)
    given = [(formal, actual) for formal, actual in given if formal in used or formal.is_state]
    found: dict[n.Symbol, n.Symbol] = {}
    groups: dict[n.Expr, list[n.Symbol]] = {}
    for formal, actual in given:
        if formal.type.base is not n.Base.DERIVED:
            groups.setdefault(actual, []).append(formal)
    for group in groups.values():
        if len(group) < 2 or not any(formal in effect.writes for formal in group):
            continue
        if all(is_alike(a, b, call, callee) for a, b in combinations(group, 2)):
            kept = max(group, key=lambda formal: (formal.is_state, formal in effect.writes))
            found |= {formal: kept for formal in group if formal is not kept}
        elif group[0].rank and all(formal.type == group[0].type for formal in group):
            continue  # `follow_overlap` has seen to those of several shapes
        elif sum(formal in effect.reads or formal in effect.writes for formal in group) > 1:
            message = f"{callee.name} gets the same variable as {group[0].name} and as {group[1].name}, and changes it"
            raise refuse(call.pos, message, "Pass a copy for the one that is only read.")
    return tuple(found.items())


def is_alike(a: n.Symbol, b: n.Symbol, call: n.Call, callee: n.Procedure) -> bool:
    """Whether subscripts of the one mean the same elements of the other."""
    if (a.rank, a.type) != (b.rank, b.type):
        return False
    actuals = dict(pairs(call, callee))
    lowers = [[dim.lower and substitute(dim.lower, actuals) for dim in each.dims] for each in (a, b)]
    extents = [dummy_extents(each, call, callee)[:-1] for each in (a, b)]
    both = zip((*lowers[0], *extents[0]), (*lowers[1], *extents[1]), strict=True)
    return all(x is None or y is None or difference(x, y) == 0 for x, y in both)
