"""Real sums and products keep their order: a kernel stores each trip's terms, and the host then adds them up."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from fgpt.backends.fortran.offload import places
from fgpt.backends.fortran.offload.fusion import Fusion
from fgpt.backends.fortran.offload.independence import depends_on_order
from fgpt.ir import nodes as n
from fgpt.ir.affine import linear
from fgpt.ir.analysis.dependence import reduction
from fgpt.ir.walk import as_section, bodies, find, jumps_out, map_statements, root, statements, substitute, symbols

_Update = tuple[n.Assign, tuple[n.Do | n.While, ...]]  # a statement, and the loops around it


@dataclass(frozen=True)
class Split:
    before: n.Body
    loop: n.Do  # it stores the terms
    after: n.Body  # these add them up


def split_sums(loop: n.Do, fusion: Fusion) -> Split | None:
    """None if the loop has no such total, does nothing else, or would need more room than its own arrays take."""
    updates, variables = _updates(loop, fusion), fusion.variables
    if not updates or _only_adds(loop):
        return None
    before: list[n.Stmt] = []
    free: list[n.Stmt] = []
    stores: dict[int, n.Body] = {}
    sums: dict[int, n.Stmt] = {}
    for stmt, around in updates:
        loops = [each for each in around if isinstance(each, n.Do) and fusion.is_steady(each, (loop,))][::-1]
        if len(loops) < len(around) or not _spans_an_array(loops, loop):
            return None
        dims = [n.Dim(a.start, a.stop) if (linear(a.step).value or 1) > 0 else n.Dim(a.stop, a.start) for a in loops]
        total, kept = stmt.target, []
        for op, term in _terms(stmt.value, stmt.target):
            stem = f"{places.joined_name(places.path(stmt.target))}_terms"
            array, allocate, release = variables.scratch(stem, term.type, dims, stmt.pos)
            before += allocate
            free += release
            if not _always_runs(stmt, loops):  # x + (-0.0) and x - 0.0 are x, even if that is a zero of either sign
                neutral: n.Expr = n.Literal(float(op == "*"), term.type)
                before.append(
                    n.Assign(as_section(array), n.Unary("-", neutral) if op == "+" else neutral, pos=stmt.pos)
                )
            element = n.Index(array, tuple(each.var for each in loops))
            kept.append(n.Assign(element, term, pos=stmt.pos))
            total = n.Binary(op, total, element)
        stores[id(stmt)] = (replace(kept[0], comment=stmt.comment), *kept[1:])
        sums[id(stmt)] = n.Assign(stmt.target, total, pos=stmt.pos)

    def adding(body: n.Body) -> Iterator[n.Stmt]:
        for stmt in body:
            inner = tuple(adding(sum(bodies(stmt), ())))
            if isinstance(stmt, n.Do) and inner:
                var = variables.shared(("sum", stmt.var.symbol), f"{stmt.var.symbol.name}_term", stmt.var.type)
                inner = substitute(inner, {stmt.var.symbol: var})
                inner = (n.Do(var, stmt.start, stmt.stop, stmt.step, inner, variables.name("terms"), pos=stmt.pos),)
            yield from (sums[id(stmt)],) if id(stmt) in sums else inner

    storing = replace(loop, body=map_statements(loop.body, lambda stmt: stores.get(id(stmt), stmt)))
    remark = n.Comment("fgpt: the host takes the terms in Fortran's order; see --reorder-sums")
    return Split(tuple(before), storing, (remark, *adding((loop,)), *free))


def _updates(loop: n.Do, fusion: Fusion) -> list[_Update]:
    """The statements that accumulate a real which the loop uses in no other way."""

    def visit(stmt: n.Stmt, around: tuple[n.Do | n.While, ...]) -> Iterator[_Update]:
        if isinstance(stmt, n.Assign) and not stmt.target.rank and stmt.target.type.base is n.Base.REAL:
            symbol, update = root(stmt.target), reduction(stmt)
            steady = written.keys().isdisjoint(symbols(stmt.target).keys() - {symbol})
            if symbol and update and steady and depends_on_order(stmt.target.type, update[0]):
                yield stmt, around
        for inner in sum(bodies(stmt), ()):
            yield from visit(inner, (*around, stmt) if isinstance(stmt, n.Do | n.While) else around)

    written = fusion.effects.of(loop).writes
    found = list(visit(loop, ()))
    own = {id(stmt): root(stmt.target) for stmt, _ in found}
    shared = set(fusion.touches.overlaid)
    for stmt in statements([loop]):
        shared |= {a.symbol for a in fusion.effects.accesses(stmt) if a.symbol is not own.get(id(stmt)) or a.callee}
    return [(stmt, around) for stmt, around in found if root(stmt.target) not in shared]


def _terms(value: n.Expr, total: n.Expr) -> list[tuple[str, n.Expr]]:
    """What is done to the total, in order: `s + a - b` adds a, and then subtracts b."""
    if isinstance(value, n.Paren):
        return _terms(value.operand, total)
    if not isinstance(value, n.Binary):
        return []
    earlier, term = (value.right, value.left) if value.right == total else (value.left, value.right)
    return [*_terms(earlier, total), (value.op, term)]


def _only_adds(loop: n.Do) -> bool:
    """Then the host may as well fetch the array itself."""
    work = [stmt for stmt in statements([loop]) if not isinstance(stmt, n.Do | n.Comment)]
    update = reduction(work[0]) if len(work) == 1 else None
    return bool(update and isinstance(update[1], places.DESIGNATORS))


def _spans_an_array(loops: list[n.Do], outer: n.Do) -> bool:
    counters = {loop.var.symbol for loop in loops}
    return len(loops) == 1 or any(counters <= symbols(element).keys() for element in find(outer.body, n.Index))


def _always_runs(stmt: n.Stmt, loops: list[n.Do]) -> bool:
    nested = zip((stmt, *loops), loops, strict=False)
    return all(any(each is inner for each in loop.body) and not jumps_out(loop.body) for inner, loop in nested)
