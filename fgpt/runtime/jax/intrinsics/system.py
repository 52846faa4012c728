"""Random numbers that are drawn each time the compiled code runs."""

from dataclasses import dataclass
from math import prod
from typing import Any

import jax
import numpy as np

from ...intrinsics.namespace import namespace, plain
from ..operations.hooks import compiling
from ..operations.host import EFFECTS, call_host
from ..operations.lists import Values
from ..operations.operation import Operation
from ..operations.values import as_array, per_device

_STEP = np.uint64(0x9E3779B97F4A7C15)


def _mixed(bits: Any) -> Any:
    """The output function of SplitMix64."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def random_number(seed: Any, harvest: Any) -> tuple[Any, Any]:
    """The next seed, and the numbers. They follow from a hash of the seed, whose last two words count the calls."""
    xp, like = namespace(seed), as_array(harvest)
    halves = seed.astype(np.uint32).astype(np.uint64)
    words = halves[::2] | (halves[1::2] << np.uint64(32))
    key = _mixed(_mixed(_mixed(words[0] + _STEP) + words[1]) + words[2])
    start = _mixed(key + words[3])
    bits = _mixed(_mixed(start + xp.arange(prod(like.shape), dtype=np.uint64) * _STEP) ^ key)
    digits = np.finfo(like.dtype).nmant + 1
    numbers = (bits >> np.uint64(64 - digits)).astype(like.dtype) * like.dtype.type(2.0**-digits)
    counter = (words[3] + _STEP) >> np.array([0, 32], np.uint64)
    return xp.concatenate([seed[:-2], counter.astype(np.uint32).astype(np.int32)]), plain(numbers.reshape(like.shape))


def random_seed(seed: Any, put: Any = None, get: Any = None) -> Any:
    """The new seed, and the new `get` if there is one. With neither argument, the operating system gives the seed."""
    size = len(seed)
    if any(len(array) < size for array in (put, get) if array is not None):
        raise ValueError(f"the array given to RANDOM_SEED must have at least {size} elements")
    if get is not None:
        return seed, namespace(seed, get).concatenate([seed.astype(get.dtype), get[size:]])
    if put is not None:
        return put[:size].astype(np.int32)
    return seed ^ (per_device(_Entropy(size)()[0]) if compiling() else _Entropy(size).draw()[0])


@dataclass(frozen=True, eq=False, repr=False)
class _Entropy(Operation):
    count: int

    effects = EFFECTS

    def draw(self) -> Values:
        return [np.random.default_rng().integers(0, 2**31, self.count, np.int32)]

    def compute(self, *args: Any) -> Values:
        return call_host(self.draw, self.types())

    def types(self, *args: Any) -> Values:
        return [jax.core.ShapedArray((self.count,), np.dtype(np.int32))]
