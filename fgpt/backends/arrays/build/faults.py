"""STOP and run-time checks, at the points that are active."""

from dataclasses import replace

from fgpt.backends.arrays import make
from fgpt.backends.arrays import nodes as a
from fgpt.backends.arrays.build import texts
from fgpt.backends.arrays.build.builder import Builder
from fgpt.backends.arrays.plan import io
from fgpt.ir import build, constants
from fgpt.ir import nodes as n
from fgpt.ir.affine import linear
from fgpt.ir.analysis.lowered_ranges import terms

STOPPED = replace(make.member(make.MODEL, "stop"), traced=True)


def for_trips(b: Builder, function: str, value: a.Expr, loop: n.Do) -> None:
    """At the start or the end of a loop whose faults are held."""
    code = [STOPPED] * ("stop" in b.effects.of(loop).actions)
    b.emit(make.action(function, value, *code), *code)


def _trips(b: Builder, mask: a.Expr | None) -> a.Expr | None:
    """Which of its axes is that of such a loop."""
    return next((make.literal(mask.axes.index(x)) for x in b.scope.order.trips or () if mask and x in mask.axes), None)


def stop(b: Builder, stmt: n.Stop) -> None:
    known, mask = constants.evaluate(stmt.code), b.active
    message = f"{stmt.pos.site}: {'ERROR STOP' if stmt.error else 'STOP'}"
    message += f" {str(known).rstrip()}" if known is not None else ""
    shown = stmt.code and known is None and io.is_printable(b, stmt.code)
    code = [texts.item(b, stmt.code)] if stmt.code and (shown or (known is not None and not b.jax)) else []
    by_point = bool(stmt.code and shown and b.of(stmt.code).lanes)
    if b.jax:
        number, where = a.Global(message), b.all_points() if by_point else mask or make.TRUE
        if b.scope.order.held:
            b.emit(make.action("ft.hold_stop", b.all_points(), number, *code))
        exact = [make.call("ft.stop_message", number, where, *code)] if code else []
        b.emit(make.action("ft.stop", STOPPED, mask or make.TRUE, number, *exact, trips=_trips(b, mask)), STOPPED)
        b.out.append(a.Note(message, trailing=True))
        return
    text: a.Expr = make.literal(message)
    code = [make.call("ft.first_value", b.all_points(), *code)] if by_point else code
    if shown:
        spelled = make.call("ft.trim", make.call("str", *code))
        text = make.elementwise("+", n.STRING, make.literal(message + " "), spelled)
    jump = a.Jump("raise", make.call("ft.FortranStop", text, *code))
    b.out.append(a.If(make.any_point(mask), (jump,)) if mask else jump)


def check(b: Builder, stmt: n.Check) -> None:
    """What is one known value is tested first, by Python: the rest may use arrays that are absent."""
    message = make.literal(f"{stmt.pos.site}: {stmt.message}")
    alternatives = [list(map(_plainer, terms(each, "and"))) for each in terms(stmt.condition, "or")]
    known = [[term for term in each if b.of(term).fixed] for each in alternatives]
    with b.doubting():
        if known == alternatives:
            first = alternatives[0]
            shared = next((k for k in range(len(first)) if any(x[k : k + 1] != [first[k]] for x in alternatives)), 0)
            rest = build.connect("or", (build.connect("and", each[shared:]) for each in alternatives))
            _fail_if(b, [*first[:shared], rest], [], message)
            return
        for each, switches in zip(alternatives, known, strict=True):
            _fail_if(b, switches, [term for term in each if term not in switches], message)


def _plainer(test: n.Expr) -> n.Expr:
    """`last > first - 1` is `last >= first`."""
    if isinstance(test, n.Binary) and test.op == ">" and test.right.type.base is n.Base.INTEGER and not test.rank:
        right = linear(test.right, False)
        if right.terms and right.constant == -1:
            return build.binary(">=", test.left, (right + 1).expr(test.right.type))
    return test


def _fail_if(b: Builder, switches: list[n.Expr], others: list[n.Expr], message: a.Expr) -> None:
    with b.collecting() as out:
        fails = b.active
        for term in others:
            fails = make.both(fails, b.value(term))
        switch = build.connect("and", [*_entered(b, fails), *switches])
        test = b.value(switch)
        b.emit(make.action("ft.fail_if", fails or test, message, trips=_trips(b, fails)))
    b.out += [a.If(test, tuple(out))] if fails and switch != build.TRUE else out


def _entered(b: Builder, fails: a.Expr | None) -> list[n.Expr]:
    """What is the same in every lane of a loop is worked out even if there are none."""
    trips = [build.trips(x.start, x.stop, x.step) for x in b.scope.lanes if not fails or x.axis not in fails.axes]
    return [build.binary(">", count, 0) for count in trips if not b.is_natural(linear(count) - 1)]
