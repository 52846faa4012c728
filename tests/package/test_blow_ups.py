"""Sources that are short but multiply, or nest deeply: each gets a right result or a quick refusal."""

import pytest
from oracle import INPUTS, Probe, assert_close, check

from fgpt.ir.errors import Refusal

HEAD = (
    "subroutine probe(n, x, y)\ninteger, intent(in) :: n\nreal(8), intent(in) :: x(n)\nreal(8), intent(out) :: y(n)\n"
)


def routine(body):
    return f"{HEAD}{body}\nend subroutine\n"


def lines(text, count):
    return "".join(text.format(k=k, next=k + 1, level=6 * k / count - 3) + "\n" for k in range(count))


def chain(count):
    arms = lines("else if (x(i) < {level}d0) then\nt = {k}*x(i)\nif (mod({k}, 7) == 0) cycle", count)
    return f"real(8) t\ny = 0\ndo i = 1, n\nif (x(i) < -9) then\nt = 0\n{arms}else\nt = -1\nend if\ny(i) = t\nend do"


def select(count):
    cases = lines("case ({k})\ny(i) = {k}*x(i)", count)
    return f"do i = 1, n\nselect case (nint(50*x(i)) + 150)\n{cases}case default\ny(i) = -1\nend select\nend do"


def calls(arguments, first, second, count=14):
    head = "real(8) function f{}(" + arguments + ")\nimplicit real(8) (a-z)\n"
    text = f"do i = 1, n\ny(i) = f{count}(x(i){', 1d0' * arguments.count(',')})\nend do\ncontains\n"
    text += head.format(0) + f"f0 = {arguments.replace(',', '+')}\nend function\n"
    for k in range(count):
        arms = f"if (t > 0) then\nf{k + 1} = f{k}({first(k)})\nelse\nf{k + 1} = f{k}({second(k)})\nend if\n"
        text += head.format(k + 1) + arms + "end function\n"
    return text


POINTERS = (
    "real(8), target :: u(n), v(n)\n"
    + lines("real(8), pointer :: p{k}(:)", 16)
    + "u = x\nv = 2*x\n"
    + lines("p{k} => u\nif (x(1) > {level}) p{k} => v", 16)
)
ALL = ", ".join(f"p{k}" for k in range(16))
SIZES = "real(8) :: w0(n)\n" + lines("real(8) :: w{next}(min(size(w{k}), 2*size(w{k}) - 1))", 30)
TYPES = "type t0\nreal v\nend type\n" + lines("type t{next}\ntype(t{k}) a, b\nend type", 17)
DOUBLING = calls("t", lambda _: "t - 1", lambda _: "t + 2")
NAMES = ",".join(["t", *(f"a{k}" for k in range(1, 15))])
RIGHT = {
    "sizes": SIZES + "w30 = x\ny = w30",
    "pointers": POINTERS + f"p3 = {ALL.replace(',', ' +')}\ny = u + v",
    "chain": chain(40),
    "nest": "y = 0\ndo i = 1, n\n"
    + lines("if (x(i) > {level}) then\ny(i) = y(i) + 1", 105)
    + "end if\n" * 105
    + "end do",
    "calls": DOUBLING,
}


@pytest.mark.parametrize("name", RIGHT)
def test_numpy_is_right(name):
    check(routine(RIGHT[name]), "numpy")


@pytest.mark.slow
@pytest.mark.parametrize("body", [*list(RIGHT.values())[:-1], chain(300), select(300)], ids=len)
def test_both_targets_are_right(body, target):
    probe = Probe(routine(body))
    assert_close(target, probe.model(target).probe(x=INPUTS[0]).y, probe.expected(INPUTS[0])[0], 1e-12)


@pytest.mark.parametrize(
    ("body", "target", "message"),
    [
        (DOUBLING, "jax", "16384 copies of f0"),
        ("y = 0\n" + lines("do k{k} = 1, n\ny = y/2 + x", 24) + "end do\n" * 24, "numpy", "nested more deeply"),
        (POINTERS + f"read (*, *) {ALL}", "numpy", "too many combinations"),
        (TYPES + f"type(t17) w\ny = w{'%a' * 17}%v", "numpy", "components"),
        pytest.param(
            calls(NAMES, lambda k: NAMES.replace(f"a{k + 1},", "t,"), lambda _: NAMES),
            "numpy",
            "versions",
            marks=pytest.mark.slow,
        ),
    ],
    ids=lambda value: value[:20],
)
def test_refusals(body, target, message):
    with pytest.raises(Refusal, match=rf"probe.f90:\d+: error: .*{message}"):
        Probe(routine(body)).folder(target)
