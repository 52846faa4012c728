"""Hand edits of a generated package. After each, the JAX values and gradients follow the NumPy."""

import numpy as np
import pytest
from oracle import SMOOTH, N, import_package
from rewrite.edited import Package

X = SMOOTH[0]


def test_changed_formula():
    Package().edit("soil.py", "water**2", "np.tanh(water)**3 / (1.0 + water * water)").check()


def test_new_locals_and_helper():
    package = Package().edit(
        "soil.py", "    return runoff", "    extra = damp(water, by=0.2)\n    return runoff + extra"
    )
    package.append(
        "soil.py",
        """
        def damp(value, scale=2.0, by=0.0):
            shifted = value - by
            return scale * np.exp(-shifted * shifted)
        """,
    ).check()


def test_new_routine_with_nested_loops():
    package = Package().body(
        """
        grid = np.zeros((3, 4))
        for j in range(3):
            for i in range(4):
                grid[j, i] = x[4 * j + i]
        smooth = np.zeros_like(grid)
        smoothed(grid, smooth)
        y[:] = smooth.ravel()
        """,
        """
        def smoothed(a, out):
            rows, columns = a.shape
            for j in range(rows):
                for i in range(1, columns - 1):
                    if a[j, i] > 0.1:
                        out[j, i] = math.log(a[j, i]) + a[j, i - 1] * a[j, i + 1]
                    else:
                        out[j, i] = a[j - 1, i] ** 2
        """,
    )
    package.check()
    assert "ft.scan" not in (package.translate() / "probe.py").read_text()  # the loops are vectorised


def test_new_argument():
    package = Package().edit("probe.py", "def probe(m, n: int,", "def probe(m, gain: np.float64, n: int,")
    package.edit("probe.py", "    if m.soil.history", "    y *= gain\n    if m.soil.history")
    package.edit("model.py", '"n": ft.Variable', '"gain": ft.Variable(np.float64),\n"n": ft.Variable')
    package.edit("model.py", "x=REQUIRED)", "x=REQUIRED, gain=REQUIRED)").edit("model.py", "x=x)", "x=x, gain=gain)")
    model = package.check(gain=1.7).Model()
    import jax

    assert jax.grad(lambda g: model.probe(x=X, gain=g).y.sum())(1.7) == pytest.approx(model.probe(x=X, gain=1).y.sum())


def test_new_module_variable():
    package = Package().edit("model.py", "rate: ft", "Offset: ft.Variable(np.float64, initial=0.75)\n    rate: ft")
    model = package.edit("soil.py", "water**2", "(water + m.soil.Offset)**2").check().Model()
    import jax

    slopes = jax.grad(lambda m: m.probe(x=X).y.sum(), allow_int=True)(model)
    assert slopes.soil.Offset == pytest.approx((X + 0.75).sum())


def test_new_constants():
    package = Package().edit("soil.py", "water**2", "water**2 * DEPTH + WEIGHTS[1] + LEVELS[2]")
    package.append("soil.py", "DEPTH = 2 * melt\nWEIGHTS = np.array([1.0, 0.25])\nLEVELS = np.linspace(0, DEPTH, 5)")
    package.check()
    tuned = import_package(package.translate(tunable=("melt",))).Model().replace(soil={"melt": 0.0})
    assert tuned.probe(x=X).y == pytest.approx(0.25 + X[0])


def test_new_field_of_a_record():
    package = Package().edit(
        "_types.py", "    water: ft", "    ice: ft.Variable(np.float64, initial=2.0)\n    water: ft"
    )
    fast = package.body(
        """
        top, cells = types.Layer(water=x[0]), types.Layer.array((n,))
        freeze(top)
        cells.heat[:, 1] = x
        y[:] = top.ice * top.water + cells.heat.sum(axis=1) * cells.ice
        """,
        """
        def freeze(layer):
            if layer.water < 0.5:
                layer.ice += layer.water
        """,
    ).check()
    assert fast.Layer().ice == 2.0


def test_allocation_on_first_call():
    Package().body(
        """
        if m.soil.history is None:
            m.soil.history = np.zeros(n)
        before = m.soil.history
        m.soil.history = 0.5 * before + x
        m.soil.history[0] += 1.0
        y[:] = before * x + m.soil.history
        """
    ).check()


EDITS = {
    "while_with_break": """
        for i in range(n):
            root, trips = 1.0, 0
            while trips < 50:
                step = (root * root - (2.0 + x[i] ** 2)) / (2.0 * root)
                root -= step
                trips += 1
                if abs(step) < 1e-13:
                    break
            y[i] = root
    """,
    "iteration_on_whole_arrays": """
        root = np.ones(n)
        while np.max(np.abs(root**3 - np.exp(x))) > 1e-13:
            root = root - (root**3 - np.exp(x)) / (3 * root**2)
        y[:] = root
    """,
    "search_with_else_and_continue": """
        total = 0
        for k in range(n):
            if x[k] < 0:
                continue
            total += x[k] ** 2
            if total > 14:
                break
        else:
            total = -total
        y[:] = total + k
    """,
    "masked_assignment": """
        wet = x > 0
        y[:] = x
        y[wet] = np.log(x[wet]) + x[wet] ** 0.3
        y[~wet] *= 2
        y[y < -3] = -3.0
        y[0] += x[wet].sum() + x[x < 1].mean()
    """,
    "selection_after_the_fact": """
        scale = 1.0 + x[0] ** 2
        ratio = scale / x
        root = np.sqrt(x) * ratio
        y[:] = np.where(x > 0, root + np.log(x), 0.0)
    """,
    "slices_and_views": """
        y[:] = x
        y[1:] += y[:-1]
        even = y[::2]
        even *= x[-1]
        y[::-1][:3] = x[-3:] ** 2
        y[-100:2] -= x[n - 2 : 100]
    """,
    "recurrence_and_state": """
        y[0] = x[0]
        for k in range(1, len(x)):
            y[k] = m.soil.rate * y[k - 1] + np.sin(x[k])
        m.soil.rate *= 0.9
        m.soil.store += y
        y += m.soil.store
    """,
    "two_buffers": """
        old, new = x.copy(), np.empty_like(x)
        for _ in range(9):
            for i in range(n):
                new[i] = 0.5 * old[i] + 0.25 * (old[i - 1] + old[(i + 1) % n]) ** 2 / 9
            old, new = new, old
        y[:] = old
    """,
}


@pytest.mark.parametrize("name", EDITS)
def test_edit(name):
    Package().body(EDITS[name]).check()


def test_early_returns():
    Package().body(
        """
        for i, value in enumerate(x):
            low, high = regime(value, x)
            y[i] = low + 2 * high
        """,
        """
        def regime(value, others):
            if value < -1:
                return 0, value
            for other in others:
                if other > value + 2:
                    return other * value, 1.0
            return math.exp(value), -value
        """,
    ).check()


def test_annotated_function_as_entry():
    package = Package().append(
        "soil.py",
        """
        def drain(m, water: ft.Array[np.float64, 2], dt: float):
            lost = 0.0
            for k in range(1, water.shape[0]):
                for i in range(water.shape[1]):
                    flow = dt * m.soil.rate * water[k - 1, i]
                    water[k - 1, i] -= flow
                    water[k, i] += flow
                    lost += flow
            return lost
        """,
    )
    out = import_package(package.translate(("drain",))).Model().drain(water=np.ones((N, 2)), dt=0.5)
    assert out.result == pytest.approx(0.25 * N)
    np.testing.assert_allclose(out.water, np.tile([0.75, 1.25], (N, 1)))
