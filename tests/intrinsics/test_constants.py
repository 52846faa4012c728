"""Folding of what is not an intrinsic function, and the refusal of calls that are wrong."""

import numpy as np
import pytest

from fgpt.ir import constants, intrinsics
from fgpt.ir import nodes as n
from fgpt.ir.errors import Position, Refusal


def whole(value):
    return n.Literal(value, n.INTEGER)


def variable(type, *bounds, **more):
    dims = tuple(n.Dim(*(whole(b) if isinstance(b, int) else b for b in pair)) for pair in bounds)
    return n.Var(n.Symbol("v", type, dims, **more))


def parameter(init, *bounds, type=None):
    return variable(type or init.type, *bounds, storage=n.Storage.PARAMETER, init=init)


@pytest.mark.parametrize(
    ("left", "op", "right", "expected"),
    [(-7, "/", 2, -3), (2, "**", -1, 0), (-1, "**", -3, -1), (1, "/", 0, None), (0, "**", -1, None)],
)
def test_integer_arithmetic(left, op, right, expected):
    assert constants.integer(n.Binary(op, whole(left), whole(right))) == expected


def test_a_long_sum():
    total = whole(0)
    for k in range(5000):
        total = n.Binary("+", total, whole(k))
    assert constants.integer(total) == sum(range(5000))


def test_nested_implied_dos_and_sections():
    i, j = variable(n.INTEGER), variable(n.INTEGER)
    inner = n.ImpliedDo((n.Binary("*", i, j),), j, i, whole(1), whole(-1))
    table = parameter(n.ArrayConstructor((n.ImpliedDo((inner,), i, whole(1), whole(3), whole(1)),), n.INTEGER), (0, 5))
    assert constants.evaluate(table).tolist() == [1, 4, 2, 9, 6, 3]
    assert constants.evaluate(n.Index(table, (n.Range(whole(3), whole(0), whole(-3)),))).tolist() == [9, 1]
    assert constants.evaluate(n.Index(table, (n.Table(np.array([5, 5]), n.INTEGER),))).tolist() == [3, 3]
    assert constants.evaluate(n.Index(table, (whole(-1),))) is None
    assert constants.evaluate(i) is None


def test_records_and_strings():
    label = n.Symbol("label", n.Type(n.Base.CHARACTER, 1, whole(4)), storage=n.Storage.FIELD)
    sizes = variable(n.INTEGER, (0, 1), storage=n.Storage.FIELD).symbol
    type = n.Type(n.Base.DERIVED, derived=n.DerivedType("cell", "m", (label, sizes)))
    one = n.Structure((n.Literal("ab", n.STRING), whole(7)), type)
    cells = parameter(one, (1, 2))
    assert constants.evaluate(n.Substring(n.Component(cells, label), whole(2), None)).tolist() == ["b  ", "b  "]
    assert constants.integer(n.Index(n.Component(n.Index(cells, (whole(2),)), sizes), (whole(0),))) == 7
    assert constants.fold(one).values[1].values.tolist() == [7, 7]
    assert constants.fold(cells) is None


def test_inquiries_need_only_the_declaration():
    a = variable(n.REAL8, (-2, 5), (1, variable(n.INTEGER)), (3, 0))

    def ask(name, subject, *dim):
        return constants.integer(intrinsics.make(name, subject, *map(whole, dim)))

    assert [ask(name, a, 1) for name in ("size", "lbound", "ubound")] == [8, -2, 5]
    assert [ask(name, a, 2) for name in ("size", "lbound", "ubound")] == [None, 1, None]
    assert [ask(name, a, 3) for name in ("size", "lbound", "ubound")] == [0, 1, 0]
    assert (ask("ubound", n.Paren(a), 1), ask("size", a), ask("kind", a)) == (8, None, 8)
    assert ask("lbound", variable(n.REAL8, (None, None), allocatable=True), 1) is None


def test_ieee_values():
    def value(name):
        return intrinsics.make("ieee_value", variable(n.REAL4), whole(intrinsics.IEEE_CLASSES[name][0]))

    assert constants.fold(value("ieee_negative_inf")) == n.Literal(-np.inf, n.REAL4)
    assert constants.evaluate(intrinsics.make("ieee_is_nan", value("ieee_quiet_nan")))
    assert constants.evaluate(intrinsics.make("ieee_is_negative", value("ieee_negative_zero")))
    assert not constants.evaluate(intrinsics.make("ieee_is_finite", value("ieee_positive_inf")))


X, ROW = variable(n.REAL8), variable(n.REAL8, (1, 3))


@pytest.mark.parametrize(
    ("name", "actuals", "message"),
    [
        ("sqrt", [(None, whole(4))], "must be real or complex, not integer"),
        ("dsqrt", [(None, X), (None, X)], "DSQRT, it takes at most 1"),
        ("sum", [(None, ROW), ("axis", whole(1))], "no argument `axis`"),
        ("sum", [(None, ROW), (None, whole(2))], "DIM=2 is outside 1 to 1"),
        ("max", [(None, X)], "`a2` is missing"),
        ("max", [(None, ROW), (None, variable(n.REAL8, (1, 4)))], "different shapes"),
        ("real", [(None, X), (None, whole(16))], r"real\(kind=16\) is not supported"),
        ("int", [(None, X), (None, variable(n.INTEGER))], "KIND argument is not a constant"),
        ("cpu_time", [(None, X)], "a subroutine is used as a function"),
    ],
)
def test_wrong_calls_are_refused(name, actuals, message):
    with pytest.raises(Refusal, match=f"a.f90:3: error: .*{message}"):
        intrinsics.resolve(name, actuals, 4, Position("a.f90", 3))
