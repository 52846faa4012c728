"""Where Python and NumPy differ from Fortran, the JAX does as they do."""

import numpy as np
import pytest
from oracle import SMOOTH, check, import_package
from rewrite.edited import Package

# Each group is one program, which adds up its expressions with different weights.
EXPRESSIONS = {
    "integers": """
        k // 3; k % 4; k // -2; k % -3; k / 2; 7 // 2 + 7 / 2; x // 0.75; x % -0.75; 2 ** -1; k**2; (k << 2) & 12; ~k
        int(x[0]) + round(x[3]) + math.floor(x[4]) + math.ceil(x[7]); (n * 100000) * (n * 100000) % 977
        (x > 0) + (x > 1); (x > 0) * 2 - 1; (x > 0).sum(); -n // 5
    """,
    "rounding": """
        np.round(x); np.floor(x); np.ceil(x); np.trunc(x); np.sign(x); np.fmod(x, 0.75); x.astype(int); np.abs(k)
        x.astype(np.float32) * 0.1; np.float32(0.1) * x; np.clip(x, -1, 2); x.clip(max=0.5); np.copysign(2, x)
    """,
    "functions": """
        np.expm1(x * 1e-9) * 1e9; np.log1p(x * x * 1e-9) * 1e9; np.cbrt(x); np.arctan2(x, 2); np.hypot(x, 1)
        np.log2(4 + x); np.deg2rad(x); math.erf(x[1]) + math.log(8, 2) + math.pi; np.power(2, x); np.exp(k / 9)
        np.isnan(np.maximum(np.sqrt(x), 0.5)); np.isnan(np.sqrt(x).max()); np.isfinite(1 / x); np.argmax(np.sqrt(x))
        np.logical_and(x > 0, k); np.interp(x, [-1, 0.2, 2], [3, 1, 5]); abs(complex(x[0], 1) * 1j)
    """,
    "reductions": """
        a.sum(axis=0)[2]; a.prod(axis=-1)[1]; (a - a.mean(axis=1, keepdims=True)).ravel(); a.min(axis=0)[3]; a.argmax()
        np.cumsum(x); a.cumsum(axis=0).flatten(); (a @ a.T)[1, 2]; (a @ x[:4])[1]; np.dot(x[:3], a)[3]; x @ x
        np.linalg.norm(x); np.count_nonzero(x > 0); (a > 0).any(axis=0).sum(); max(x) + min(x[0], 0.5, x[1]) + sum(x)
        sum(x[i] ** 2 for i in range(2, n, 3)); np.sum(x, where=x > 0); np.outer(x[:3], x[:4]).ravel()
    """,
    "shapes": """
        a.T.ravel(); a[::-1, ::-1].reshape(-1); np.roll(x, 2); np.roll(a, -1, axis=0).ravel(); np.flip(x)
        np.concatenate([x[5:], x[:5]]); np.stack([x[:6], x[6:]], axis=1).ravel(); np.diff(a, axis=0)[1, 2]
        x[k % n - n]; a[[0, 2], [1, 3]].sum(); a[:, [3, 0, 1, 1]].ravel(); (a[:, None, :] * a[..., None])[2, 1, 3]
        np.array([x[0], 1, n])[2]; np.array([v * v for v in x]); np.linspace(x[0], 2, n); np.full(n, x[2]); a.size
    """,
    "logic": """
        x[0] if x[1] > 0 else n; 0 < x[0] < 2; n > 20 and x[20] > 0; x[1] > 0 or x[2] > 0; k[0] or 5; not x[0]
        n in (3, 12); a.shape == (3, 4); m.soil.history is not None and m.soil.history[0] > 0; (1.0, 2.0, 4.0)[k[0] % 3]
    """,
}


@pytest.mark.parametrize("group", EXPRESSIONS)
def test_expressions(group):
    parts = [part.strip() for line in EXPRESSIONS[group].strip().split("\n") for part in line.split(";")]
    lines = [f"y += {1 + number / 7} * np.float64({part})" for number, part in enumerate(parts)]
    Package().body("\n".join(["k = (3 * x).astype(np.int32)", "a = x.reshape(3, 4)", *lines])).check(gradients=False)


PROGRAMS = {
    "names_are_references": """
        a = x.copy()
        b = a
        first = a[0]
        b += 1
        b = b + 1
        b[0] = 50.0
        y[:] = a * b + first
        y[0], y[1] = y[1], y[0]
        y = np.zeros(n)
    """,
    "repeated_indices": """
        k = (x > 0).astype(int)
        y[k] += 1.0
        np.add.at(y, k + 2, x)
        y[[4, 5]] = x[:2]
    """,
    "values_are_read_before_any_is_written": """
        a, k = x[:9].reshape(3, 3).copy(), int(x[0] > 0)
        a[k] = a[1] - a[2 * k]
        a[:] = a.T + a
        a[k] = a[:, 1] * a[k, 0]
        a[:, ::-1] += a
        a[a.T > 0] = a[1, 1]
        y[:9] = a.ravel()
    """,
    "loop_variables": """
        for k in range(n - 1, 2, -3):
            y[k] = k
            k = 0
        for j in reversed(range(2, 6)):
            y[j] += y[j + 1]
        for u, v in zip(x, x[1:]):
            y[0] += u * v
        for weight, part in [(2, y[:3]), (3.5, y[3:])]:
            part *= weight
        y[1] = j + k
    """,
    "integers_do_not_overflow": """
        factorial, seed = 1, 7
        for i in range(n):
            if x[i] > -2.9:
                factorial *= i + 3
                seed = (seed * 1103515245 + 12345) % 2**31
        y[0], y[1] = factorial, seed
    """,
    "scalar_becomes_array": """
        total, previous = 0.0, None
        for row in x.reshape(3, 4):
            if previous is not None:
                total += row * previous
            previous = row
        y[:4] = total
    """,
    "sizes_that_depend_on_the_data": """
        top = int(np.argmax(x))
        part = x[:top] ** 2
        y[:top] = part
        y[top:] = part.sum()
        for k in range(top, n):
            y[k] += x[k - top - 1] + x[k : k + 2].sum()
    """,
    "negative_indices_that_depend_on_the_size": """
        for k in range(n - 15, 5):
            y[k] = 0.5 * y[k - 1] + x[k]
    """,
    "shape_that_depends_on_the_path": """
        part = x[:3] if x[0] > 0 else x[2:7] * 2
        y[: len(part)] = part
    """,
    "order_of_evaluation": """
        a = x.copy()
        y[:] = a * 2 + double(a) + a
        y[0] = a[0] + double(a)
    """,
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_program(name):
    Package().body(PROGRAMS[name], "def double(a):\n    a *= 2\n    return a[1]").check(gradients=False)


def test_raise_and_assert():
    body = 'assert x[0] < 5, "too wet"\nif (x < -5).any():\n    raise ValueError("too dry")\ny[:] = x[:n - 1].sum()'
    package = import_package(Package().body(body).translate())
    assert package.Model().probe(x=np.ones(3)).y[0] == 2
    for value, message in ((9.0, "probe.py:11.*too wet"), (-9.0, "probe.py:13.*ValueError: too dry")):
        with pytest.raises(package.FortranStop, match=message):
            package.Model().probe(x=np.full(3, value))


def test_sizes_that_disagree_are_an_error():
    package = import_package(Package().body("y[:] = x + m.soil.store").translate())
    assert package.Model().probe(x=SMOOTH[0]).y == pytest.approx(SMOOTH[0] + 1)
    with pytest.raises(package.FortranStop, match="probe.py:11.*shapes do not match"):
        package.Model().probe(x=np.ones(5))


def test_python_integers_are_exact_or_an_error():
    growing = [
        "(k * 6364136223846793005 + 1) % 1000",
        "int(x[1] * 1e20)",
        "k**30",
        "k << 70",
        "sum(k * 2**57 for _ in range(n))",
        "len(range(k * 2**29))",
    ]
    branches = "".join(f"if x[0] == {number}:\n    y[0] = {expression}\n" for number, expression in enumerate(growing))
    exact = "j = ft.i32(x[2])\ny[1] = (j + j + 1) % 1000 + (j >> 40) + (-j - j) // 3"
    fibonacci = "a, b = 1, k\nfor _ in range(int(x[3])):\n    a, b = b, a + b\ny[2] = b"
    package = import_package(Package().body(f"k = int(x[1])\n{branches}{exact}\n{fibonacci}").translate())

    def call(branch, terms=70):
        return package.Model().probe(x=np.array([branch, 7, 2**31 - 1, terms, *[0.0] * 8])).y

    np.testing.assert_array_equal(call(-1)[1:3], [(2**32 - 1) % 1000 + (2 - 2**32) // 3, 2346823138900038])
    for arguments in [*((number,) for number in range(len(growing))), (-1, 99)]:
        with pytest.raises(package.FortranStop, match=r"probe.py:\d+.*(too large|32 bits)"):
            call(*arguments)


SHORT = """subroutine probe(n, x, y)
real(8) :: x(n), y(n), w(3), v(8)
w = 1; v = 2; y = 0
call column(n, x, y, w)
call column(n, x, y, v(6))
do i = -count(x > 0), n + count(x > 0)
  if (i < 1 .or. i > n) cycle
  y(i) = y(i) + x(i)*sum(w) + sum(v)
end do
end
subroutine column(n, x, y, w)
real(8) :: x(n), y(n), w(6), r
do i = 1, n
  r = 0
  do k = 1, 3
    r = r/2 + sin(k*x(i))
  end do
  if (x(i) > 0) w(2) = r
  if (x(i) > 50) w(5) = r
  y(i) = y(i) + r
end do
end
"""


@pytest.mark.slow
def test_a_view_or_a_slice_may_be_longer_than_its_array():
    model = check(SHORT, "rewrite").model("rewrite")
    with pytest.raises(RuntimeError, match="outside the array|beyond the array"):
        np.asarray(model.probe(n=12, x=np.full(12, 99.0)).y)
