"""Run-time checks, at the points that are active."""

from __future__ import annotations

from fgpt.backends.arrays import code as c
from fgpt.backends.arrays import expressions, references, statements
from fgpt.backends.arrays import values as v
from fgpt.backends.arrays.frame import Frame
from fgpt.backends.python import literals
from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.affine import linear


def check(frame: Frame, stmt: n.Check) -> None:
    """What is one known value is tested first, by Python: the rest may use arrays that are absent."""
    message = c.text(literals.string(f"{statements.site(stmt.pos)}: {stmt.message}"))
    with frame.using(unsure=True):
        alternatives = [_terms(each, "and") for each in _terms(stmt.condition, "or")]
        with frame.suite():
            known = [[t for t in terms if expressions.value(frame, t).fixed] for terms in alternatives]
        if known == alternatives:
            _emit(frame, [stmt.condition], [], message)
        else:
            for terms, switches in zip(alternatives, known, strict=True):
                _emit(frame, switches, [term for term in terms if term not in switches], message)


def _emit(frame: Frame, switches: list[n.Expr], others: list[n.Expr], message: c.Code) -> None:
    with frame.suite() as out:
        fails = frame.mask
        for term in others:
            fails = v.both(fails, expressions.value(frame, term))
        switch = build.connect("and", [*_entered(frame, fails), *switches])
        test = expressions.value(frame, switch).code
        frame.emit(c.call("ft.fail_if", fails.code if fails else test, message))
    frame.out += [c.Branch(test, tuple(out))] if fails and switch != build.TRUE else out


def _terms(condition: n.Expr, op: str) -> list[n.Expr]:
    if isinstance(condition, n.Paren):
        return _terms(condition.operand, op)
    if isinstance(condition, n.Binary) and condition.op == op:
        return [*_terms(condition.left, op), *_terms(condition.right, op)]
    return [condition]


def _entered(frame: Frame, fails: v.Value | None) -> list[n.Expr]:
    """What is the same in every lane of a loop is worked out even if there are none."""
    trips = [build.trips(x.start, x.stop, x.step) for x in frame.lanes if not fails or x.axis not in fails.axes]
    return [build.binary(">", count, 0) for count in trips if not references.is_natural(frame, linear(count) - 1)]
