"""Formulas move into the sweeps that read them, with the same values and fewer work arrays."""

import jax.numpy as jnp
import numpy as np
import pytest
from tuning import compiled, seeds

from fgpt.runtime.jax.cpu import filling, sinking
from fgpt.runtime.jax.loops.scan import Level
from fgpt.runtime.jax.loops.scan import scan_levels as scan
from fgpt.runtime.jax.operations.indexing import at

LEVELS, COLUMNS = 40, 50
A, B = np.random.default_rng(0).uniform(-2, 2, (2, LEVELS, COLUMNS))


@pytest.fixture(autouse=True)
def small(monkeypatch):
    monkeypatch.setattr(sinking, "LEAST_BYTES", 1)
    monkeypatch.setattr(sinking, "LEAST", 1)
    monkeypatch.setattr(filling, "LEAST_BYTES", 1)


def work_arrays(function):
    return compiled(function, A, B).memory_analysis().temp_size_in_bytes // A.nbytes


def summed(steps, *levels):
    return scan(lambda k, x, *rows: (x / 2 + sum(rows),), steps, [jnp.zeros(COLUMNS)], levels)


FORMULAS = {
    "elementwise": lambda a, b: jnp.where(a > b, jnp.exp(-a * a), b / 3),
    "shifted": lambda a, b: a[1:] * b[:-1],
    "by level and by column": lambda a, b: a[:, :1] * b[0] + a,
    "constant": lambda a, b: jnp.full_like(a, 0.3),
    "one level short": lambda a, b: at(jnp.zeros((LEVELS + 1, COLUMNS)))[:-1].set(a * b),
    "one species": lambda a, b: (a * jnp.arange(3.0)[:, None, None] + b)[2],
}


@pytest.mark.parametrize("steps", [range(1, LEVELS - 1), range(LEVELS - 2, 0, -2)])
@pytest.mark.parametrize("name", FORMULAS)
def test_what_a_sweep_reads_is_not_stored(name, steps):
    def function(a, b):
        array = FORMULAS[name](a, b)
        return summed(steps, Level(array, 0), Level(array, -1))

    assert work_arrays(function) == 0


@pytest.mark.parametrize("steps", [range(LEVELS), range(LEVELS - 1, -1, -1), range(3, 30, 2)])
def test_a_work_array_that_only_the_sweep_needs_is_not_stored(steps):
    def function(a, b):
        def step(k, x, now, last, before):
            return x + now * last, now + last / 2 - before / 3

        return scan(step, steps, [a[0]], [], [Level(a * b, 0, behind=2)])[0]

    assert work_arrays(function) == 0


def test_a_costly_formula_that_is_read_often_is_stored():
    def function(a, b):
        array = jnp.sin(a) * jnp.cos(b)
        return summed(range(LEVELS), *(Level(array, offset) for offset in range(-2, 3)))

    assert work_arrays(function) >= 1


def test_a_sweep_that_ends_early_keeps_what_it_did_not_reach():
    def function(a, b):
        def step(k, going, x, a_k, work, b_k):
            return going & (k < 9), jnp.where(going, x + a_k * work, x), x, jnp.where(going, x, b_k)

        levels = [Level(a + b, 0)], [Level(a * b, 0), Level(2 * b, 0)]
        _, x, _, b = scan(step, range(LEVELS), [b[0] > 0, a[0]], *levels, running=0)
        return x, b

    assert work_arrays(function) == 0


def test_the_arrays_of_a_later_sweep_take_the_place_of_earlier_ones():
    def function(a, b):
        x = b[0]
        for _ in range(6):
            (a,) = scan(lambda k, a_k, new, old: (a_k + old / 2,), range(1, LEVELS), [], [Level(a, 0)], [zeros()])
            x += a.sum(0)
        return x

    def zeros():
        return Level(jnp.zeros_like(A), 0, behind=1)

    assert work_arrays(function) <= 3


def random_sweeps(seed):
    def function(a, b):
        random, arrays = np.random.default_rng(seed), [a, b, jnp.zeros_like(a), a[:, :1] * b[0]]

        def recent():
            return arrays[-min(len(arrays), random.geometric(0.3))]

        def offset():
            return int(random.integers(-2, 3))

        def step(k, x, p, q, now, last, other):
            return jnp.tanh(x + p * last - other), now * q / 4 + last / 2, x - other

        x = a[0]
        for _ in range(3):
            for _ in range(5):
                p, q = recent(), recent()
                choices = [
                    lambda p, q: jnp.where(p > q, p / 2, q - 1),
                    lambda p, q: p * q / (1 + q * q),
                    lambda p, q: at(p)[1:].set(q[:-1] / 2),
                    lambda p, q: at(p)[:-3].set(q[2:-1] - p[3:]),
                    lambda p, q: at(p)[:, 1:].set(q[:, :-1]),
                    lambda p, q: p - q[5],
                    lambda p, q: p[::-1] + q[:, 7:8],
                ]
                arrays.append(choices[random.integers(len(choices))](p, q))
            steps = [range(LEVELS), range(3, LEVELS - 5), range(LEVELS - 6, 3, -1), range(4, 35, 3)][random.integers(4)]
            read = [Level(recent(), offset()), Level(recent().T, offset(), axis=1)]
            x, *written = scan(step, steps, [x], read, [Level(recent(), offset(), behind=1), Level(recent(), offset())])
            arrays += written[: random.integers(3)]
        return x, recent()

    return function


@pytest.mark.parametrize("seed", seeds(4, 100))
def test_random_sweeps(seed):
    compiled(random_sweeps(seed), A, B)
