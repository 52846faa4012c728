"""ft.at and ft.take against NumPy's own indexing."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from fgpt.runtime.jax.operations.indexing import at, take

jax.config.update("jax_enable_x64", True)
A = np.arange(60.0).reshape(3, 4, 5)
ROWS, COLUMNS = np.array([[2], [0]]), np.array([3, 0, 1])
S = np.s_
INDICES = [
    S[...], S[:], S[1], S[-1, 2, 3], S[:, 1:3], S[::-1, ::2, 4:0:-3], S[2, None, :, 1::2], S[..., 0], S[1:1],
    S[:, 2:1:-1], S[ROWS, COLUMNS], S[ROWS, :, COLUMNS], S[:, ROWS, COLUMNS], S[1, ::-1, COLUMNS],
    S[None, ..., COLUMNS], S[:, 1, None, COLUMNS], S[:, ROWS, ..., COLUMNS], S[ROWS, 1, None],
]  # fmt: skip


def traced(index, zero):
    """`index` with its integers and arrays known only at run time."""
    items = index if isinstance(index, tuple) else (index,)
    return tuple(item + zero if isinstance(item, int | np.ndarray) and np.all(item >= 0) else item for item in items)


@pytest.mark.parametrize("index", INDICES, ids=str)
def test_indexing_is_numpys(index):
    random = np.random.default_rng(0)
    old = A[index]
    value, mask = random.normal(size=old.shape[-1:]), random.random(old.shape) < 0.6
    expected = [old]
    for new in (value, np.where(mask, value, old), old + value, old + mask * value):
        expected.append(A.copy())
        expected[-1][index] = new

    def run(a, index, mask):
        place = at(a)[index]
        return [take(a, index), place.set(value), place.set(value, mask), place.add(value), place.add(value, mask)]

    concrete = run(A, index, mask)
    assert not any(isinstance(result, jax.Array) for result in concrete)
    compiled = jax.jit(lambda a, zero, mask: (run(a, index, mask), run(A, traced(index, zero), mask)))(A, 0, mask)
    for results in (concrete, *compiled):
        for result, wanted in zip(results, expected, strict=True):
            np.testing.assert_array_equal(result, wanted, strict=True)


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit], ids=["numpy", "jit"])
def test_subscripts_at_masked_points_disturb_nothing(wrap):
    a, wild = np.arange(4.0), np.array([3, 2**31 - 1, -(2**31), 4, 0], np.int32)
    mask = np.array([True, False, False, False, True])

    @wrap
    def run(a, wild, mask):
        place = at(a)[wild]
        return (
            place.set(9, mask),
            place.add(9, mask),
            at(a)[wild[3]].set(9, mask[3]),
            take(a, (wild,)),
            take(a, wild[1]),
        )

    assert [np.asarray(r).tolist() for r in run(a, wild, mask)] == [
        [9, 1, 2, 9],
        [9, 1, 2, 12],
        [0, 1, 2, 3],
        [3, 3, 0, 3, 0],
        3,
    ]


@pytest.mark.parametrize("convert", [np.asarray, jnp.asarray])
def test_values_are_cast_and_repeated_additions_count(convert):
    counts = at(convert(np.zeros(3, np.int32)))[np.array([1, 1, 2])].add(1.9)
    assert (counts.tolist(), counts.dtype) == ([0, 2, 1], np.int32)


def test_strings():
    names = np.array(["ab", "cd"], object)
    assert at(names)[1].set("xy").tolist() == ["ab", "xy"]
    assert take(names, (7,)) == "cd"


def test_derivatives_under_vmap():
    def ours(a, j):
        return jnp.sum(at(a)[j, COLUMNS].set(take(a, (0, COLUMNS - j)) ** 2, j <= COLUMNS) ** 2)

    def theirs(a, j):
        new = jnp.where(j <= COLUMNS, a[0, COLUMNS - j] ** 2, a[j, COLUMNS])
        return jnp.sum(a.at[j, COLUMNS].set(new) ** 2)

    np.testing.assert_allclose(*(jax.jit(jax.vmap(jax.grad(f)))(A, np.arange(3)) for f in (ours, theirs)))
