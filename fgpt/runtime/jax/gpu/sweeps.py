"""A sweep whose trips XLA can count, so that the GPU never waits for the host between two levels."""

from functools import partial
from itertools import chain
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from ..loops.paths import Path, nth
from ..loops.sweep import Sweep
from ..operations.lists import Values, pieces
from ..operations.operation import Function
from ..operations.unrolling import straightened
from ..operations.values import counted, per_device
from .forms import on_gpu, trips_per_launch

_WORTH_LEAVING = 512  # trips. A shorter search runs to its end: among many points, one nearly always needs that.


@on_gpu.register
def _sweep(loop: Sweep, alone: bool, *args: Any) -> Values:
    if loop.running is not None and (loop.trips > _WORTH_LEAVING or loop.body.size == np.inf):
        return loop.compute(*args)
    body, (_, carry, _, targets) = straightened(loop.body), loop.split(args)
    routes = list(zip(loop.write, targets, strict=True))
    if not all(_fills(*route) for route in routes):
        return loop.run(args, partial(_trip_by_trip, loop.trips), body)
    count = min(trips_per_launch(loop.body), loop.trips)
    groups, rest = divmod(loop.trips, count)
    behind = [path.load(array, -lag) for path, array in routes for lag in range(1, 1 + path.behind)]
    state, run = [*carry, *(_begun(*route, alone) for route in routes), *behind], partial(_group, loop, body, args)
    state = counted(groups, lambda group, state: run(group * count, count, state), state)
    return (run(np.int64(groups * count), rest, state) if rest else state)[: len(carry) + len(targets)]


def _trip_by_trip(trips: int, step: Function, state: Values) -> Values:
    return [*state[:2], *counted(trips, lambda trip, now: step(True, trip, *now)[2:], state[2:])]


def _group(loop: Sweep, body: Function, args: Values, first: Any, count: int, state: Values) -> Values:
    """Some trips, and one store into each array. Old slices come from the arrays as they were, so XLA copies none."""
    captured, _, sources, targets = loop.split(args)
    carry, arrays, *behind, _ = pieces(state, loop.carries, len(targets), *(path.behind for path in loop.write))
    found = []
    for trip in (first + later for later in range(count)):
        read = [path.load(array, trip) for path, array in zip(loop.read, sources, strict=True)]
        windows = [[path.load(array, trip), *old] for path, array, old in zip(loop.write, targets, behind, strict=True)]
        carry, new = pieces(body(*captured, trip, *carry, *read, *chain(*windows)), loop.carries)
        behind = [[value, *old][:-1] for value, old in zip(new, behind, strict=True)]
        found.append(new)
    stored = []
    for path, array, values in zip(loop.write, arrays, zip(*found, strict=True), strict=True):
        step = path.positions.step
        block, start = jnp.stack(values[::step], path.axis), nth(path.positions, first + (count - 1) * (step < 0))
        stored.append(lax.dynamic_update_slice_in_dim(array, block, start, path.axis, allow_negative_indices=False))
    return [*carry, *stored, *chain(*behind)]


def _fills(path: Path, array: Any) -> bool:
    """Whether the sweep writes most of the array, one slice after the other."""
    return abs(path.positions.step) == 1 and path.stays_in(array) and 2 * len(path.positions) > array.shape[path.axis]


def _begun(path: Path, array: Any, alone: bool) -> Any:
    """A new array with only the slices that the sweep leaves alone. XLA would not share out an empty one."""
    new: Any = lax.empty if alone else jnp.zeros
    begun = per_device(new(array.shape, array.dtype))
    for start, stop in ((0, min(path.positions)), (max(path.positions) + 1, array.shape[path.axis])):
        if start < stop:
            kept = lax.slice_in_dim(array, start, stop, axis=path.axis)
            begun = lax.dynamic_update_slice_in_dim(begun, kept, start, path.axis)
    return begun
