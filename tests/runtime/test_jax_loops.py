"""ft.scan, ft.iterate and ft.when against the same loops in Python, under every transformation."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from fgpt.runtime.jax.derivatives.rules import call_protected
from fgpt.runtime.jax.loops import sweep as sweeping
from fgpt.runtime.jax.loops.control import iterate, when
from fgpt.runtime.jax.loops.scan import Level
from fgpt.runtime.jax.loops.scan import scan_levels as scan

jax.config.update("jax_enable_x64", True)
X = np.array([0.3, 1.7, 2.9, 0.9])


def close(actual, expected):
    jax.tree.map(
        lambda a, e: np.testing.assert_allclose(a, e, rtol=1e-11, atol=1e-13, equal_nan=False), actual, expected
    )


def orders(function, x):
    """The value, and first and second derivatives in every order of the two modes."""
    direction = jnp.cos(jnp.arange(x.size)).reshape(x.shape)

    def scalar(x):
        return jnp.sum(jnp.sin(function(x)))

    def forward(f):
        return lambda x: jax.jvp(f, (x,), (direction,))[1]

    gradient = jax.grad(scalar)
    along = jax.grad(lambda x: jnp.vdot(gradient(x), direction))
    return function(x), forward(function)(x), gradient(x), forward(gradient)(x), jax.grad(forward(scalar))(x), along(x)


def agree(function, reference, x):
    close(jax.jit(lambda x: orders(function, x))(x), orders(reference, jnp.asarray(x)))


def agree_in_batches(function, reference, batch):
    def gradient(f):
        return jax.grad(lambda x: jnp.sum(f(x) ** 2))

    @jax.jit
    def batched(batch):
        return jax.vmap(function)(batch), jax.vmap(gradient(function))(batch), gradient(jax.vmap(function))(batch)

    gradients = np.array([gradient(reference)(x) for x in batch])
    close(batched(batch), (np.array([reference(jnp.asarray(x)) for x in batch]), gradients, gradients))


def sweep(steps, offset, axis):
    """A recurrence two levels deep, as a scan and in Python. Trips outside the arrays are masked."""

    def update(total, source, old, last, before):
        new = jnp.sin(source) + 0.5 * old + 0.3 * last * total - 0.2 * before
        return total + 0.1 * new, new

    def scanned(a):
        def body(k, total, absent, source, old, last, before):
            on = (k + offset >= 0) & (k + offset < 7)
            last, before = (
                jnp.where((at >= 0) & (at < 7), value, 0)
                for at, value in ((k + offset - steps.step, last), (k + offset - 2 * steps.step, before))
            )
            more, new = update(total, source, old, last, before)
            return jnp.where(on, more, total), absent, new

        b = jnp.moveaxis(a, 0, axis)
        total, _, b = scan(body, steps, (np.ones(2), None), [Level(b, offset, axis)], [Level(b, offset, axis, 2)])
        return jnp.moveaxis(b, axis, 0) * total

    def looped(a):
        rows, total = dict(enumerate(a)), np.ones(2)
        for at in (k + offset for k in steps if k + offset in rows):
            behind = (rows.get(at - j * steps.step, 0) for j in (1, 2))
            total, rows[at] = update(total, a[at], rows[at], *behind)
        return jnp.stack(list(rows.values())) * total

    return scanned, looped


LEVELS = np.linspace(-1, 2, 14).reshape(7, 2)


@pytest.mark.parametrize(
    ("steps", "offset", "axis"),
    [
        (range(1, 8), -1, 0),
        (range(5, 1, -1), 0, 1),
        (range(-3, 12, 2), 0, 0),
        (range(9, -6, -3), 1, 1),
        (range(9, 12), 0, 0),
    ],
)
def test_scan_follows_any_range(steps, offset, axis):
    def both(function):
        return jax.jit(lambda a: (function(a), jax.grad(lambda a: jnp.sum(function(a) ** 2))(a)))(LEVELS)

    close(*map(both, sweep(steps, offset, axis)))


@pytest.mark.slow
def test_scan_composes():
    agree(*sweep(range(6, 1, -1), -1, 0), LEVELS)
    agree_in_batches(*sweep(range(2, 6), 0, 1), np.stack([LEVELS, -LEVELS]))


def test_gradients_store_only_the_carries_that_they_need():
    def scratch(step):
        gradient = jax.grad(lambda x: scan(lambda k, y: (step(x, y),), range(100), (x,))[0].sum())
        return jax.jit(gradient).lower(np.ones(1000)).compile().memory_analysis().temp_size_in_bytes

    assert scratch(lambda x, y: y + jnp.sin(x)) < 100 * 1000 < scratch(lambda x, y: y * jnp.sin(x))


def test_a_large_carry_is_recomputed_from_snapshots(monkeypatch):
    def loss(x):
        def body(k, y, old, last):
            return y + 1e-3 * jnp.sin(y * x + jnp.where(k < 100, last, 0)), old * y[0]

        y, levels = scan(body, range(1, 2000), (x,), write=[Level(x, 0, behind=1)])
        return y.sum() + levels.sum()

    x = np.linspace(1, 2, 100)
    stored = jax.jit(jax.grad(loss)).lower(x).compile()
    monkeypatch.setattr(sweeping, "HISTORY_BYTES", 1000)
    recomputed = jax.jit(jax.grad(lambda x: loss(x))).lower(x).compile()
    close(recomputed(x), stored(x))
    assert recomputed.memory_analysis().temp_size_in_bytes < stored.memory_analysis().temp_size_in_bytes / 10


def test_scan_types_and_edges():
    def body(k, count, total, _):
        assert (k.dtype, count.dtype, total.dtype) == (np.int64, np.int32, np.float64)
        return k - 2**40, 3, 1.5

    count, total, empty = scan(body, range(2**40, 2**40 + 3), (0, 0.0), write=[Level(np.zeros((0, 2)), 0)])
    assert (count, count.dtype, total, total.dtype, empty.shape) == (2, np.int32, 3, np.float64, (0, 2))
    assert scan(None, range(0), (1, None), write=[Level("untouched", 0)]) == (1, None, "untouched")


def test_a_carry_cannot_become_allocated():
    with pytest.raises(TypeError, match="allocated"):
        scan(lambda k, work: (np.zeros(2),), range(2), (None,))


def decay(x, **options):
    """Each point takes its own number of trips, and a finished one would give NaN."""

    def body(active, y):
        y = jnp.where(active, step(y, x), y) if x.ndim else step(y, x)
        return active & (y > 0.5), y

    return iterate(body, x > 0.5, x, **options)[0]


def step(y, x):
    return 0.7 * y + 0.01 * x * jnp.sqrt(y - 0.5)


def decay_in_python(x):
    if x.ndim:
        return jnp.stack([decay_in_python(item) for item in x])
    y = x
    while y > 0.5:
        y = step(y, x)
    return y


def test_iterate_on_points():
    agree(decay, decay_in_python, X)
    agree_in_batches(decay, decay_in_python, np.stack([X, X / 2, X / 10]))


def test_iterate_on_a_scalar_keeps_finished_members():
    agree_in_batches(decay, decay_in_python, X)
    close(jax.jit(jax.jacfwd(jax.vmap(decay)))(X), jax.jacfwd(decay_in_python)(jnp.asarray(X)))


def wander(x, trips, **options):
    def body(_, y, count):
        return count + 1 < trips, y + 0.01 * jnp.sin(x * y + count), count + 1

    return iterate(body, trips > 0, x, 0, **options)[0]


@pytest.mark.parametrize(("most", "counts"), [(1, [0, 1]), (40, range(41)), (4096, [1, 16, 17, 18, 46, 700, 4096])])
def test_reverse_mode_retraces_any_number_of_trips(most, counts):
    both = jax.jit(lambda trips: [mode(lambda x: wander(x, trips, bound=most))(0.4) for mode in (jax.grad, jax.jacfwd)])
    for trips in counts:
        close(*both(trips))


def test_outrunning_the_bound_is_an_error():
    gradient = jax.jit(jax.grad(lambda x, trips: wander(x, trips, bound=5, site="soil.f90:12")))
    assert np.isfinite(gradient(0.4, 5))
    with pytest.raises(Exception, match=r"soil.f90:12: the loop took 6 trips.*--max-iterations.*max_iterations\(6\)"):
        gradient(0.4, 6).block_until_ready()
    close(wander(0.4, jnp.int32(6), bound=5), wander(0.4, jnp.int32(6)))


def test_a_finished_member_does_not_hang_an_inner_loop():
    def count_steps(size):
        def outer(_, size, count):
            _, count = iterate(lambda _, s, n: (s + size < 4, s + size, n + 1), True, 0, count)
            return size > 1, size - 1, count

        return iterate(outer, size > 0, size, 0)[1]

    assert jax.vmap(count_steps)(np.array([1, 3], np.int32)).tolist() == [4, 8]


def test_bodies_run_once_however_deep_and_may_be_impure():
    calls = []

    def nest(x, depth):
        if not depth:
            return jnp.sin(x)
        scale = x

        def body(*args):
            calls.append(depth)
            return nest(args[-1], depth - 1) * scale

        if depth % 3 == 0:
            (y,) = scan(lambda k, y: (body(y),), range(2), (x,))
        elif depth % 3 == 1:
            _, y = iterate(lambda _, n, y: (n < 1, n + 1, body(y)), True, 0, x, limit=2)
        else:
            (y,) = when(x > -5, lambda y: (body(y),), x)
        scale = None
        return y

    def in_python(x, depth):
        y = x
        for _ in range(1 if depth % 3 == 2 else 2):
            y = (in_python(y, depth - 1) if depth > 1 else jnp.sin(y)) * x
        return y

    batch = np.array([1.0, 1.05])
    close(
        jax.jit(jax.vmap(jax.grad(lambda x: nest(x, 4))))(batch),
        [jax.grad(in_python)(x, 4) for x in batch] * np.ones(2),
    )
    assert calls == [4, 3, 2, 1]


def test_when_stays_a_branch_under_vmap():
    def function(x):
        return call_protected(lambda x: [branch(x)], x)[0]

    def branch(x):
        on = x > 2
        return when(on, lambda y, absent: (jnp.where(on, jnp.log(y - 2), y), absent), x, None)[0]

    def reference(x):
        return jnp.stack([jnp.log(item - 2) if item > 2 else item for item in x])

    agree_in_batches(function, reference, np.stack([X, X / 2]))
    assert "cond" in str(jax.make_jaxpr(jax.vmap(function))(np.stack([X, X])))
    assert when(np.zeros(3, bool), None, 1, 2) == (1, 2)
