"""Intrinsic subroutines. Each returns the new values of the arguments that it sets, leaving out absent ones."""

import datetime
import time as clock
from typing import Any

import numpy as np

from .bits import ishft, maskr, merge_bits
from .casts import cast
from .namespace import plain, promote
from .strings import pad

_SEED_SIZE = 8  # gfortran's


class _Generator:
    """One stream for the process, as in Fortran. Its seed is its whole state, so that GET then PUT replays it."""

    def __init__(self) -> None:
        self.put(np.random.default_rng().integers(0, 2**31, _SEED_SIZE))

    def put(self, seed: Any) -> None:
        self.seed = np.asarray(seed)[:_SEED_SIZE].astype(np.int32)
        self.stream = np.random.default_rng(self.seed.view(np.uint32))
        self.used = False

    def get(self) -> Any:
        if self.used:
            self.put(self.stream.integers(0, 2**31, _SEED_SIZE))
        return self.seed


_generator = _Generator()


def _results(*pairs: tuple[Any, Any]) -> Any:
    """Each new value in the type of its argument, from pairs of the two."""
    results = []
    for old, new in pairs:
        if isinstance(old, str):
            results.append(pad(new, len(old)))
        elif np.ndim(old):
            results.append(np.concatenate([new, old[len(new) :]]).astype(old.dtype))
        elif old is not None:
            results.append(cast(new, promote(old)[1].dtype))
    return results[0] if len(results) == 1 else tuple(results)


def mvbits(source: Any, frompos: Any, size: Any, to: Any, topos: Any) -> Any:
    dtype = promote(source, to)[1].dtype
    return merge_bits(ishft(source, topos - frompos, dtype), to, ishft(maskr(size, dtype), topos, dtype))


def random_number(harvest: Any) -> Any:
    _, harvest = promote(harvest)
    _generator.used = True
    return plain(_generator.stream.random(harvest.shape, harvest.dtype))


def random_seed(size: Any = None, put: Any = None, get: Any = None) -> Any:
    if put is not None:
        _generator.put(put)
    elif size is None and get is None:
        _generator.put(_Generator().seed)
    return _results((size, _SEED_SIZE), (get, None if get is None else _generator.get()))


def cpu_time(time: Any) -> Any:
    return _results((time, clock.process_time()))


def system_clock(count: Any = None, count_rate: Any = None, count_max: Any = None) -> Any:
    """Milliseconds, or nanoseconds if all the arguments have 8 bytes."""
    wide = all(promote(x)[1].dtype.itemsize == 8 for x in (count, count_rate, count_max) if x is not None)
    rate, most = (10**9, 2**63 - 1) if wide else (1000, 2**31 - 1)
    return _results((count, clock.monotonic_ns() * rate // 10**9 % most), (count_rate, rate), (count_max, most))


def date_and_time(date: Any = None, time: Any = None, zone: Any = None, values: Any = None) -> Any:
    now = datetime.datetime.now().astimezone()
    offset = (now.utcoffset() or datetime.timedelta()) // datetime.timedelta(minutes=1)
    numbers = [now.year, now.month, now.day, offset, now.hour, now.minute, now.second, now.microsecond // 1000]
    return _results((date, f"{now:%Y%m%d}"), (time, f"{now:%H%M%S.%f}"[:10]), (zone, f"{now:%z}"), (values, numbers))
