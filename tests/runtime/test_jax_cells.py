"""Arrays that are taken apart give the values of whole ones, and are cut only where they are updated."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from fgpt.runtime.jax.loops.control import when
from fgpt.runtime.jax.loops.scan import scan
from fgpt.runtime.jax.operations.indexing import at
from fgpt.runtime.jax.operations.operation import trace
from fgpt.runtime.jax.operations.unrolling import straightened


def taken_apart(function, *args):
    body, captured = trace(function, *args)
    return straightened(body)(*captured, *args)


def random_program(seed, shape):
    def index(random):
        starts = [random.integers(extent) for extent in shape]
        return tuple([slice(None), k, slice(k, k + 2)][random.integers(3)] for k in starts)

    def steps(random, a, b, depth):
        for _ in range(5):
            kind, here, seed = random.integers(7 if depth < 2 else 5), index(random), random.integers(1000)

            def inner(a, b, seed=seed):
                return steps(np.random.default_rng(seed), a, b, depth + 1)

            if kind < 2:
                a, b = b, at(a)[here].set(b[here] - a[here] / 2)
            elif kind == 2:
                a = jnp.maximum(a, b) - jnp.max(b, seed % len(shape), keepdims=True) / 2
            elif kind == 3:
                b = jnp.concatenate([a[:1], b[1:]]) + (a.T * 2).T[here].sum()
            elif kind == 4:
                b = jnp.stack([a, b])[seed % 2] - a[0]
            elif kind == 5:
                a, b = when(a[here] > 0, inner, a, b)
            else:
                a, b = scan(lambda _, a, b, inner=inner: inner(a, b), range([2, 9][seed % 2]), (a, b))
        return a, b

    return lambda a: steps(np.random.default_rng(seed), a, jnp.zeros_like(a), 0)


@pytest.mark.parametrize("seed", [*range(2), *(pytest.param(k, marks=pytest.mark.slow) for k in range(2, 16))])
def test_random_updates(seed):
    shape = [(3, 2, 10), (2, 3), (4, 11, 1), (3, 3, 2)][seed % 4]
    program, start = random_program(seed, shape), np.random.default_rng(seed).normal(size=shape)
    apart = jax.jit(lambda a: taken_apart(program, a))(start)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("fgpt.runtime.jax.operations.unrolling._gains", lambda _: False)
        np.testing.assert_allclose(apart, jax.jit(program)(start), rtol=1e-9, atol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(16))
def test_gradients_of_random_updates(seed):
    shape = [(3, 2, 10), (2, 3), (4, 11, 1), (3, 3, 2)][seed % 4]
    program, start = random_program(seed, shape), np.random.default_rng(seed).normal(size=shape)
    gradient = jax.grad(lambda a: sum(jnp.sum(x * x) for x in program(a)))
    (apart,) = jax.jit(lambda a: taken_apart(lambda a: [gradient(a)], a))(start)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("fgpt.runtime.jax.operations.unrolling._gains", lambda _: False)
        np.testing.assert_allclose(apart, jax.jit(gradient)(start), rtol=1e-9, atol=1e-9)


def test_the_cotangent_of_an_element_is_added_to_its_cell():
    def eliminated(a):
        for i, j in np.ndindex(3, 3):
            a = at(a)[i, j].set(a[i, j] - a[j, i] * a[i - 1, j])
        return jnp.sum(a * a)

    def apart(a):
        return taken_apart(lambda a: [jax.grad(eliminated)(a)], a)[0]

    start = np.random.default_rng(0).uniform(size=(3, 3, 10))
    np.testing.assert_allclose(jax.jit(apart)(start), jax.jit(jax.grad(eliminated))(start), rtol=1e-13)
    assert " pad[" not in str(jax.make_jaxpr(apart)(start))


def test_few_columns_stay_together():
    def layers(a):
        for k in range(1, 4):
            a = at(a)[k].set(jnp.sqrt(a[k] * a[k - 1] + 1))
        return [2 * a]

    sizes = {len(jax.make_jaxpr(lambda a: taken_apart(layers, a))(np.ones((4, n))).eqns) for n in (2, 8, 100)}
    assert len(sizes) == 1
