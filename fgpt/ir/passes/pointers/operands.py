"""Keeps a statement with many pointers from being repeated for every combination of their targets."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from math import prod
from typing import Any

from fgpt.ir import build, intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import formals, pairs
from fgpt.ir.analysis.overlap import are_apart, may_overlap, order_matters, overlap_test
from fgpt.ir.errors import refuse
from fgpt.ir.passes.calls.presence import optional_actuals, with_actual
from fgpt.ir.passes.pointers.roles import pointer_of
from fgpt.ir.passes.pointers.targets import Targets

_FEW, _MOST = 32, 512  # combinations
_FEWER = "Overlap is not followed in a call with so many pointers"


def _choices(tree: Any, targets: Targets) -> list[int]:
    refs = {ref for ref in walk.find(tree, n.Var, n.Component) if pointer_of(ref) in targets.roles.tagged}
    return [count for ref in refs if (count := len(targets.of(pointer_of(ref)))) > 1]


def copy_operands(procedure: n.Procedure, targets: Targets) -> n.Procedure:
    """What such a statement only reads through a pointer is copied beforehand, by a statement with one pointer."""
    scope, effects = build.Scope(procedure), targets.roles.effects

    def statement(stmt: n.Stmt) -> list[n.Stmt]:
        if isinstance(stmt, n.Call) and (refs := _copyable(stmt, targets)):
            before, call, after = _copy_pointers(stmt, refs, targets, scope)
            return [*_overlap_checks(stmt, refs, targets, procedure.key), *before, *statement(call), *after]
        if not isinstance(stmt, n.Assign | n.Call | n.If | n.Do):
            return [stmt]
        if len(choices := _choices(walk.header(stmt), targets)) < 2 or prod(choices) <= _FEW:
            return [stmt]
        out: list[n.Stmt] = []

        def visit(node: Any) -> Any:
            if isinstance(node, n.Call | n.FunctionCall):
                callee = effects.callee(node)
                written = effects.procedure(callee).writes if callee else {}
                given = dict(pairs(node, callee)) if callee else {}
                changed = (walk.root(given[symbol]) if symbol in given else symbol for symbol in written)
                if not callee or any(s and (s.target or s.pointer or s.type.derived) for s in changed):
                    return node  # it might change what it reads by another name
                kept = [a for f, a in given.items() if f in written or f.optional or f.pointer or f.target]
                return walk.map_children(node, lambda part: part if part in kept else visit(part))
            if isinstance(node, n.ImpliedDo) or (isinstance(node, n.Intrinsic) and node.name == "associated"):
                return node
            asks = isinstance(node, n.Intrinsic) and intrinsics.TABLE[node.name].category == "inquiry"
            subject = walk.last_name(node.args[0] if asks else node)
            if subject and _choices(node, targets) and not node.type.derived:
                return scope.hold(subject.name, node, out, stmt.pos)
            return node if asks or subject else walk.map_children(node, visit)

        new: n.Stmt
        if isinstance(stmt, n.Assign):
            new = walk.map_children(stmt, lambda part: visit(part) if part is stmt.value else part)
        else:
            new = visit(stmt) if isinstance(stmt, n.Call) else walk.map_expressions(stmt, visit)
        return [*out, new]

    def sequence(body: n.Body) -> list[n.Stmt]:
        nested = (old if isinstance(old, n.Where | n.Forall) else walk.map_bodies(old, sequence) for old in body)
        return [new for old in nested for new in statement(old)]

    return scope.finish(sequence(procedure.body)) if targets.first(procedure.body) else procedure


def _optional(tree: Any, targets: Targets) -> list[n.Expr]:
    """The pointers that count as absent if they have no target."""
    given = optional_actuals(tree, targets.roles.effects)
    return [actual for actual in dict.fromkeys(given) if pointer_of(actual) in targets.roles.tagged]


def _copyable(call: n.Call, targets: Targets) -> list[n.Expr]:
    """If a call has too many pointers, those whose targets the callee cannot also reach, or name, by one of its own."""
    roles, callee, refs = targets.roles, targets.roles.effects.callee(call), _optional(call, targets)
    if callee and 2 ** len(refs) <= _FEW and _is_too_many(call, targets):
        given = (actual for actual in call.args if actual and not actual.type.derived and _choices(actual, targets))
        refs = list(dict.fromkeys([*refs, *(actual for actual in given if pointer_of(actual) in roles.tagged)]))
    elif callee is None or 2 ** len(refs) <= _FEW:
        return []
    bodies = [roles.program.procedures[key].body for key in roles.below(callee.key)]
    inner = roles.tagged.intersection(map(pointer_of, walk.find(bodies, n.Var, n.Component)))
    reached = [target.designator for pointer in inner for target in targets.of(pointer) if target.designator]

    def is_apart(ref: n.Expr) -> bool:
        own = [alias.target for _, alias in targets.expand(ref)]
        return pointer_of(ref) not in inner and not any(may_overlap(a, b) for a in own for b in reached)

    kept = [actual for formal, actual in pairs(call, callee) if formal.pointer or (formal.target and inner)]
    return [ref for ref in refs if ref not in kept and is_apart(ref)]


def _overlap_checks(call: n.Call, copied: list[n.Expr], targets: Targets, key: str) -> Iterator[n.Stmt]:
    """A copy would hide a change that the callee makes under another name."""
    effects, callee = targets.roles.effects, targets.roles.effects.callee(call)
    assert callee
    effect = effects.procedure(callee)
    used = {**effect.reads, **effect.writes}
    given = [(f, a) for f, a in pairs(call, callee) if f in used and not f.by_value and walk.root(a)]
    given += [(s, n.Var(s)) for s in used if s not in formals(callee) and not s.pointer]
    cases = {formal: list(targets.expand(actual, key)) for formal, actual in given}
    for (f, one), (g, other) in combinations(given, 2):
        if (one in copied or other in copied) and (f in effect.writes or g in effect.writes):
            tests = [(*p, *q, test) for p, a in cases[f] for q, b in cases[g] if (test := _shares(a.target, b.target))]
            message = f"{callee.name} gets overlapping targets as {f.name} and {g.name}, and changes one. {_FEWER}"
            for each in tests if tests and order_matters(callee, f, g, effects) else ():
                yield n.Check(build.connect("and", each), message, pos=call.pos)


def _shares(a: n.Expr, b: n.Expr) -> n.Expr | None:
    roots = [symbol for symbol in map(walk.root, (a, b)) if symbol]
    if roots[0] is roots[1]:
        return None if are_apart(a, b) else overlap_test(a, b)
    if not all(s.is_state or s.storage is n.Storage.DUMMY for s in roots) or all(s.is_state for s in roots):
        return None
    tests = [intrinsics.make("_overlap", x, y) for x in _leaves(a) for y in _leaves(b) if x.type == y.type]
    return build.connect("or", tests) if tests else None


def _leaves(whole: n.Expr) -> Iterator[n.Expr]:
    """The parts of a record that lie in it or belong to it, down to intrinsic types."""
    if whole.type.derived is None:
        yield whole
        return
    for field in whole.type.derived.fields:
        if not field.pointer and not (field.allocatable and (whole.rank or field in walk.fields(whole))):
            yield from _leaves(n.Component(whole, field))


def _copy_pointers(
    call: n.Call, refs: list[n.Expr], targets: Targets, scope: build.Scope
) -> tuple[list[n.Stmt], n.Call, list[n.Stmt]]:
    """Each is passed as an allocatable, which is absent in the same way."""
    before, after, effects, pos = list[n.Stmt](), list[n.Stmt](), targets.roles.effects, call.pos
    written = [access.expr for access in effects.accesses(call) if access.write]
    for ref in refs:
        pointer, there = pointer_of(ref), intrinsics.make("associated", ref)
        copy = scope.variable(pointer.name, replace(pointer.type, length=None), pointer.dims, allocatable=True)
        fill: n.Stmt = n.Assign(copy, n.Paren(ref), pos=pos)
        store: n.Stmt = n.Assign(ref, copy, pos=pos)
        if ref in _optional(call, targets):
            fill, store = n.If(there, (fill,), (build.free(copy, pos),), pos=pos), n.If(there, (store,), pos=pos)
        before.append(fill)
        after += [store] * (ref in written)
        call = with_actual(replace(call, args=tuple(copy if a == ref else a for a in call.args)), ref, copy, effects)
    return before, call, after


def _is_too_many(stmt: n.Stmt, targets: Targets) -> bool:
    choices = _choices(stmt, targets) + [2] * len(_optional(stmt, targets))
    return len(choices) > 1 and prod(choices) > _MOST


def require_few_versions(stmt: n.Stmt, targets: Targets) -> None:
    if _is_too_many(stmt, targets):
        message = "this statement would be repeated for too many combinations of its pointers' targets"
        raise refuse(stmt.pos, message, "Split it, so that each statement uses a few of the pointers.")
